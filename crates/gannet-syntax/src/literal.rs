//! The spelling of literals: what is well formed, and what it means.

use std::borrow::Cow;

use crate::LiteralKind;

/// The length and kind of the number that starts `text`, or its length and what is wrong with it.
pub(crate) fn scan_number(text: &[u8]) -> (usize, Result<LiteralKind, &'static str>) {
    let at = |index: usize| text.get(index).map_or(0, u8::to_ascii_lowercase);
    let (radix, prefix) = match (text[0], at(1)) {
        (b'0', b'x') => (16, 2),
        (b'0', b'o') => (8, 2),
        (b'0', b'b') => (2, 2),
        _ => (10, 0),
    };
    let is_digit = |byte: u8| byte.is_ascii_digit() || radix == 16 && byte.is_ascii_hexdigit();
    let skip = |from: usize, is_digit: &dyn Fn(u8) -> bool| {
        from + text[from..].iter().take_while(|&&byte| is_digit(byte) || byte == b'_').count()
    };
    let whole_end = skip(prefix, &is_digit);
    let has_point = at(whole_end) == b'.';
    let mantissa_end = if has_point { skip(whole_end + 1, &is_digit) } else { whole_end };
    let marker = Some(at(mantissa_end)).filter(|marker| b"ep".contains(marker));
    let mut end = mantissa_end;
    if marker.is_some() {
        end = skip(end + 1 + usize::from(b"+-".contains(&at(end + 1))), &|it| it.is_ascii_digit());
    }
    let kind = match at(end) {
        _ if text.get(end) == Some(&b'i') => LiteralKind::Imaginary,
        _ if end > whole_end => LiteralKind::Float,
        _ => LiteralKind::Int,
    };
    let is_old_octal = radix == 10 && text[0] == b'0' && kind == LiteralKind::Int;
    let has_digit_from =
        |limit: u8| text[prefix..whole_end].iter().any(|it| (limit..=b'9').contains(it));
    let separates = |index: usize| {
        let is_digit =
            |it: u8| if index < mantissa_end { is_digit(it) } else { it.is_ascii_digit() };
        (index == prefix || is_digit(text[index - 1])) && is_digit(at(index + 1))
    };
    let mistake = if !text[prefix..mantissa_end].iter().any(|&byte| is_digit(byte)) {
        "this number has no digits"
    } else if matches!(radix, 2 | 8) && end > whole_end {
        "a binary or octal number cannot have a fraction or an exponent"
    } else if radix == 2 && has_digit_from(b'2') {
        "a binary number has only the digits 0 and 1"
    } else if (radix == 8 || is_old_octal) && has_digit_from(b'8') {
        "an octal number has only the digits 0 to 7, and a leading 0 makes a number octal"
    } else if radix == 16 && has_point && marker.is_none() {
        "a hexadecimal fraction needs a `p` exponent"
    } else if radix == 10 && marker == Some(b'p') {
        "only a hexadecimal number can have a `p` exponent"
    } else if marker.is_some() && !text[mantissa_end..end].iter().any(u8::is_ascii_digit) {
        "this number's exponent has no digits"
    } else if (1..end).any(|index| text[index] == b'_' && !separates(index)) {
        "`_` in a number must stand between two digits"
    } else {
        return (end + usize::from(kind == LiteralKind::Imaginary), Ok(kind));
    };
    (end, Err(mistake))
}

/// What an escape sequence stands for.
pub(crate) enum Escaped {
    Byte(u8),
    Character(char),
}

/// Reads the escape sequence whose backslash starts `text`. Returns its meaning and length.
pub(crate) fn scan_escape(text: &[u8], quote: u8) -> Result<(Escaped, usize), &'static str> {
    let number = |from: usize, len: usize, radix: u32| {
        let digits = text.get(from..from + len)?;
        digits.iter().try_fold(0, |sum, &it| Some(sum * radix + char::from(it).to_digit(radix)?))
    };
    let character = |len: usize| {
        let code = number(2, len, 16).ok_or("`\\u` needs four hexadecimal digits, `\\U` eight")?;
        let character = char::from_u32(code).ok_or("this escape is not a Unicode code point")?;
        Ok((Escaped::Character(character), 2 + len))
    };
    let byte = match text.get(1).copied().unwrap_or(0) {
        b'a' => 7,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 11,
        b'u' => return character(4),
        b'U' => return character(8),
        b'x' => {
            let value = number(2, 2, 16).ok_or("`\\x` needs two hexadecimal digits")?;
            return Ok((Escaped::Byte(value as u8), 4));
        }
        b'0'..=b'7' => {
            let value = number(1, 3, 8).ok_or("an octal escape needs three octal digits")?;
            let value = u8::try_from(value).map_err(|_| "an octal escape cannot exceed `\\377`")?;
            return Ok((Escaped::Byte(value), 4));
        }
        byte if byte == quote || byte == b'\\' => byte,
        _ => return Err("unknown escape sequence; a backslash itself is written `\\\\`"),
    };
    Ok((Escaped::Byte(byte), 2))
}

/// The bytes that a well-formed string literal stands for. `literal` includes the quotes.
pub fn string_value(literal: &[u8]) -> Cow<'_, [u8]> {
    let mut rest = &literal[1..literal.len() - 1];
    let special = if literal[0] == b'`' { b'\r' } else { b'\\' };
    if !rest.contains(&special) {
        return Cow::Borrowed(rest);
    }
    if special == b'\r' {
        return rest.iter().copied().filter(|&byte| byte != b'\r').collect();
    }
    let mut value = Vec::with_capacity(rest.len());
    while let Some(at) = rest.iter().position(|&byte| byte == b'\\') {
        value.extend_from_slice(&rest[..at]);
        let (escaped, len) = scan_escape(&rest[at..], b'"').unwrap_or((Escaped::Byte(b'\\'), 1));
        match escaped {
            Escaped::Byte(byte) => value.push(byte),
            Escaped::Character(it) => value.extend(it.encode_utf8(&mut [0; 4]).bytes()),
        }
        rest = &rest[at + len..];
    }
    value.extend_from_slice(rest);
    Cow::Owned(value)
}

/// The number that a well-formed rune literal stands for. `literal` includes the quotes.
pub fn rune_value(literal: &[u8]) -> u32 {
    let inside = &literal[1..];
    match (inside[0], scan_escape(inside, b'\'')) {
        (b'\\', Ok((Escaped::Byte(byte), _))) => byte.into(),
        (b'\\', Ok((Escaped::Character(character), _))) => character.into(),
        _ => String::from_utf8_lossy(inside).chars().next().map_or(0, u32::from),
    }
}
