//! Input that is damaged, badly saved or huge gets an answer, quickly and without a crash.

use gannet_syntax::{MAX_CHAIN, MAX_NESTING};

use crate::support::{LATEST_LANGUAGE, World, errors, packages, test_files, with_full_stack};

const NONE: [&str; 0] = [];

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, wanted: &str) {
    let errors = errors(text.as_ref());
    assert!(matches!(&errors[..], [only] if only.contains(wanted)), "{wanted}: {errors:?}");
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

#[test]
fn the_cause_is_named_when_a_file_is_badly_saved() {
    let utf16: Vec<u8> = "package p\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_refused([&[0xff, 0xfe], &utf16[..]].concat(), "1:1: this file is UTF-16");
    assert_refused(utf16, "1:1: this file is UTF-16");
    assert_refused(
        b"package p\n// caf\xe9\n",
        "2:7: byte 0xE9 is not valid UTF-8 here; the file may be in Latin-1",
    );
    assert_refused("package p\nvar s = \"\0\"\n", "2:10: the file holds a NUL byte");
    assert_refused(
        "package p\n\u{feff}var x int\n",
        "2:1: a byte-order mark is allowed only at the start",
    );
    assert_refused("package p\rvar x int\r", "1:10: the lines of this file end in a lone carriage");
    assert_refused("// A comment.\rpackage p\r\n", "1:14: the lines of this file end in a lone");
    assert_refused("package p\nvar s = “hi”\n", "2:9: curly quote");
    assert_refused("package p\nvar\u{a0}x int\n", "2:4: non-breaking space");
    let conflict = "package p\n<<<<<<< HEAD\nvar x = 1\n=======\nvar x = 2\n>>>>>>> other\n";
    assert_refused(conflict, "2:1: the file has a merge-conflict marker");
}

#[test]
fn messages_name_bytes_and_runes_as_the_file_does() {
    for name in ["rune", "int32", "byte", "uint8"] {
        assert_refused(
            format!("package p\nvar x []{name}\nvar y bool = x\n"),
            &format!("([]{name})"),
        );
    }
}

#[test]
fn identifiers_follow_unicode_15_0() {
    assert_eq!(errors("package p\nvar größe, \u{31350}, x٣ int\n".as_bytes()), NONE);
    assert_refused("package p\nvar \u{2ebf0} int\n", "2:5: character");
}

#[test]
fn line_directives_move_errors() {
    let text = "package p\n//line a.go:10\nvar _ = x\nvar _ = /*line :20:5*/y\nvar _ = z\n";
    let places: Vec<_> = errors(text.as_bytes()).iter().map(|it| it[..4].to_owned()).collect();
    assert_eq!(places, ["10:0", "20:5", "21:9"]);
}

#[test]
fn nesting_is_allowed_up_to_the_limit_and_refused_past_it() {
    let shapes = [
        ("var _ = ", "(", "1", ")"),
        ("var _ = ", "- ", "1", ""),
        ("func f(int) int { return 0 }; var _ = ", "f(", "1", ")"),
        ("type T []T; var _ = T", "{", "", "}"),
        ("type T ", "*", "int", ""),
        ("type T ", "struct{ x ", "int", "}"),
        ("type T[P any] struct{ p P }; var _ ", "T[", "int", "]"),
        ("type T struct{ t *T }; var t T; var _ = t", "", "", ".t"),
        ("func _() ", "{", "", "}"),
        ("func _() {", "for { switch { default:", "", "} }"),
    ];
    with_full_stack(|| {
        for (start, open, middle, close) in shapes {
            let end = if start.ends_with('{') { "}" } else { "" };
            let text = |depth: usize| {
                format!(
                    "package p\n{start}{}{middle}{}{end}\n",
                    open.repeat(depth),
                    close.repeat(depth)
                )
            };
            let allowed = (MAX_NESTING as usize - 5)
                / open.matches('{').count().max(1)
                / (1 + open.matches("f(").count());
            assert_eq!(errors(text(allowed).as_bytes()), NONE, "{start}{open}");
            assert_refused(text(MAX_NESTING as usize * 20), "nested too deeply");
        }
    });
}

#[test]
fn chains_are_allowed_up_to_the_limit_and_refused_past_it() {
    let sum =
        |links: usize| format!("package p\nvar s uint\nvar _ int = 1<<s{}\n", " + 1".repeat(links));
    let arms = |links: usize| {
        format!("package p\nfunc _(x bool) {{ if x {{}}{} }}\n", " else if x {}".repeat(links))
    };
    let limit = MAX_CHAIN as usize;
    with_full_stack(|| {
        assert_eq!(errors(sum(limit - 100).as_bytes()), NONE);
        assert_eq!(errors(arms(limit - 100).as_bytes()), NONE);
        assert_refused(sum(limit), "nested too deeply");
        assert_refused(arms(limit), "nested too deeply");
    });
}

#[test]
fn long_chains_of_declarations_end() {
    with_full_stack(|| {
        let forward = |count| {
            numbered(count, |i| format!("var v{i} = v{} + 1\n", i + 1))
                + &format!("var v{count} = 0\n")
        };
        assert_eq!(errors(format!("package p\n{}", forward(5_000)).as_bytes()), NONE);
        let too_long = errors(format!("package p\n{}", forward(100_000)).as_bytes());
        assert!(too_long[0].contains("too many declarations"), "{too_long:?}");
        for declaration in ["type t@ struct{ x t# }", "type t@ = []t#", "type t@ [1]t#"] {
            let line = |i: usize| {
                declaration.replace('@', &(i + 1).to_string()).replace('#', &i.to_string()) + "\n"
            };
            let backward = |count| {
                format!("package p\ntype t0 int\n{}var x t{count}\n", numbered(count, line))
            };
            assert_eq!(errors(backward(5_000).as_bytes()), NONE);
            assert_refused(backward(30_000), "types are nested too deeply");
        }
    });
}

#[test]
fn doubling_costs_what_its_text_does() {
    let doubled = |line: &str| {
        numbered(40, |i| {
            line.replace('@', &(i + 1).to_string()).replace('#', &i.to_string()) + "\n"
        })
    };
    let structs = doubled("type t@ struct{ a, b t# }");
    assert_eq!(
        errors(
            format!("package p\ntype t0 byte\n{structs}func _(x *t40) bool {{ return *x == *x }}")
                .as_bytes()
        ),
        NONE
    );
    let aliases = doubled("type T@[P any] = func(T#[P], T#[P])");
    let uses = "func F[P any](T40[P]) {}\nfunc _(x T40[int]) { F(x); var _ int = x }";
    assert_refused(format!("package p\ntype T0[P any] = []P\n{aliases}{uses}"), "expected int");
    let strings = doubled("const s@ = s# + s#");
    assert_refused(
        format!("package p\nconst s0 = `ab`\n{strings}"),
        "constant strings exceed the limit",
    );
    with_full_stack(|| {
        let instances = doubled("type T@[P any] struct{ x T#[T#[P]] }");
        assert_refused(format!("package p\ntype T0[P any] struct{{ x P }}\n{instances}"), "too ");
        let nested = doubled("type T@[P any] = T#[T#[P]]");
        assert_refused(format!("package p\ntype T0[P any] = []P\n{nested}"), "too ");
    });
}

/// Splits text into words and single other characters, which is near enough to Go's tokens.
fn pieces(text: &str) -> Vec<&[u8]> {
    text.as_bytes()
        .chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
        .collect()
}

#[test]
fn mutated_programs_get_located_errors_and_no_panic() {
    let texts: Vec<_> =
        test_files().iter().flat_map(|(_, text)| packages(text)).map(|(_, text)| text).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for text in texts.iter().cycle().take(10_000) {
        let original = pieces(text);
        let mut mutant = original.clone();
        for _ in 0..random.usize(1..6) {
            let (at, other) =
                (random.usize(..mutant.len()), original[random.usize(..original.len())]);
            let is_word = |piece: &[u8]| piece[0].is_ascii_alphanumeric();
            match random.u32(..20) {
                0 => mutant.insert(at, other),
                1 if mutant.len() > 1 => _ = mutant.remove(at),
                2 => mutant[at] = other,
                _ => mutant[at..]
                    .iter_mut()
                    .filter(|it| is_word(it) && is_word(other))
                    .take(1)
                    .for_each(|it| *it = other),
            }
        }
        let mutant = mutant.concat();
        let check = || World::default().check("p", LATEST_LANGUAGE, &mutant).map(drop);
        match std::panic::catch_unwind(check)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&mutant)))
        {
            Ok(()) => accepted += 1,
            Err(errors) => {
                let lines = 1..=mutant.split(|&byte| byte == b'\n').count() as u32;
                assert!(
                    errors.iter().all(|it| lines.contains(&it.place.location.line)),
                    "{errors:?}"
                );
                refused += 1;
            }
        }
    }
    assert!(accepted > 100 && refused > 100, "{accepted} accepted, {refused} refused");
}
