//! The classes of characters. Each Go release follows one version of Unicode.

use gannet_target::Release;
use unicode_general_category::get_general_category;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// The category of `character` in Unicode 17.0, or none if the version of `release` lacks it. No
/// character of 15.0 has since changed in a way that matters here.
fn category(character: char, release: Release) -> GeneralCategory {
    use unicode_general_category::GeneralCategory::Unassigned;
    match release {
        Release::Go1_26 if get_general_category(character) == Unassigned => {
            GeneralCategory::Unassigned
        }
        Release::Go1_26 | Release::Go1_27 => character.general_category(),
    }
}

pub(crate) fn is_letter(character: char, release: Release) -> bool {
    use GeneralCategory::*;
    character == '_'
        || matches!(
            category(character, release),
            UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
        )
}

pub(crate) fn is_letter_or_digit(character: char, release: Release) -> bool {
    is_letter(character, release) || category(character, release) == GeneralCategory::DecimalNumber
}

/// Whether other packages can use the identifier `name`.
#[inline]
pub fn is_exported(name: &str) -> bool {
    name.starts_with(|first: char| {
        first.is_ascii_uppercase()
            || !first.is_ascii() && first.general_category() == GeneralCategory::UppercaseLetter
    })
}

/// Whether `character` is a letter, mark, number, punctuation or symbol, or the plain space.
#[inline]
pub fn is_printable(character: char, release: Release) -> bool {
    use GeneralCategory::*;
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    !matches!(
        category(character, release),
        Control
            | Format
            | Surrogate
            | PrivateUse
            | Unassigned
            | SpaceSeparator
            | LineSeparator
            | ParagraphSeparator
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Letters, digits, printable characters and capitals, as each release's `unicode` package counts them.
    #[test]
    fn each_release_has_its_own_characters() {
        for (release, expected) in [
            (Release::Go1_26, [136104, 680, 148997, 1831]),
            (Release::Go1_27, [145672, 770, 159612, 1886]),
        ] {
            let count = |test: &dyn Fn(char) -> bool| {
                ('\0'..=char::MAX).filter(|&it| it != '_' && test(it)).count()
            };
            let counts = [
                count(&|it| is_letter(it, release)),
                count(&|it| is_letter_or_digit(it, release) && !is_letter(it, release)),
                count(&|it| is_printable(it, release)),
                count(&|it| is_letter(it, release) && is_exported(it.encode_utf8(&mut [0; 4]))),
            ];
            assert_eq!(counts, expected, "{release}");
        }
    }
}
