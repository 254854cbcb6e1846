//! The meaning of rules, their mistakes, and the rules that are written for given imports.

use gannet_base::{Location, Name, Source};
use gannet_layers::{Package, Rules, describe};

fn parse(text: &[u8]) -> Result<Rules, Vec<String>> {
    Rules::parse(Source::new(Name::new("rules"), text.to_vec())).map_err(|diagnostics| {
        let lines = diagnostics.iter().map(|it| {
            let Location { line, column, .. } = it.place.location;
            let notes: String = it.notes.iter().map(|note| format!("; {}", note.message)).collect();
            format!("{line}:{column}: {}{notes}", it.message)
        });
        lines.collect()
    })
}

fn package(path: &str, imports: impl IntoIterator<Item = impl Into<String>>) -> Package {
    let location = Location { file: Name::new("a.go"), line: 1, column: 1 };
    let imports = imports.into_iter().map(|path| (path.into(), location)).collect();
    Package { path: path.to_owned(), is_checked: true, imports }
}

/// The packages that start with `m/` are those of the module.
fn allows(rules: &Rules, importer: &str, imported: &str) -> bool {
    let mut packages = vec![package(importer, [imported])];
    packages.extend(imported.starts_with("m/").then(|| package(imported, [""; 0])));
    rules.violations(&packages).is_empty()
}

#[test]
fn the_order_is_transitive_and_the_closest_name_stands_for_a_package() {
    let text =
        "NONE < m/a, m/b, os; # the base\nm/a < CORE < m/c/..., m/d;\nos, m/c/... < m/c/main;";
    let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for text in [text, &saved_on_windows, &text.replace('\n', "\r")] {
        let rules = parse(text.as_bytes()).unwrap();
        let allowed =
            "m/c m/a, m/c/x m/c/y, m/c/main m/a, m/c/main m/c/x, m/c/main os, m/a fmt, m/new fmt";
        let forbidden = "m/a m/b, m/a m/d, m/d m/b, m/d m/c, m/c/x os, m/c/x m/c/main, m/cc m/a, \
                         m/new os, m/new m/other, m/d m/new";
        for (list, expected) in [(allowed, true), (forbidden, false)] {
            for (importer, imported) in list.split(", ").filter_map(|pair| pair.split_once(' ')) {
                assert_eq!(allows(&rules, importer, imported), expected, "{importer} {imported}");
            }
        }
    }
}

#[test]
fn mistakes_are_located() {
    let cases: [(&[u8], &str); 12] = [
        (b"NONE < a", "1:9: expected `;`, `,`, `<` or `!<` after `a`, found the end of the file"),
        (b"NONE < a\nb < c;", "2:1: expected `;`, `,`, `<` or `!<` after `a`, found `b`"),
        (b"a;", "1:2: expected `,`, `<` or `!<` after `a`, found `;`"),
        (b"NONE < a, ;", "1:11: expected a name after `,`, found `;`"),
        (b"NONE < ./a;", "1:8: `./a` is not a name"),
        (b"NONE < a/.../b;", "1:8: `a/.../b` is not a name"),
        (b"# caf\xe9", "1:6: this is not valid UTF-8"),
        (b"a < b;", "1:1: `a` is not defined"),
        (b"a < b;\nb < a;", "1:1: `a` is used before it is defined; it is defined here"),
        (b"NONE < a < b < a;", "1:16: `a` is defined twice; the other definition is here"),
        (b"NONE < a < NONE;", "1:12: `NONE` is the bottom of the order, and cannot be defined"),
        (
            b"a !< c; c !< a;\nNONE < a < b < c;",
            "1:6: `a !< c` is false: the rules let c import a; they say a < b < c",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(parse(text).err().unwrap(), [expected]);
    }
}

#[test]
fn rules_past_the_limit_are_refused() {
    let chain = |count| (0..count).map(|n| format!(" < n{n}")).collect::<String>();
    let rules = parse(format!("NONE{};", chain(30_000)).as_bytes()).unwrap();
    assert!(allows(&rules, "n29999", "n0") && !allows(&rules, "n0", "n29999"));
    let errors = parse(format!("NONE{};", chain(30_001)).as_bytes()).err().unwrap();
    assert!(errors[0].ends_with("at most 30000 names"), "{errors:?}");
}

#[test]
fn described_rules_allow_exactly_what_is_reached_today() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let mut paths: Vec<_> = (0..12).map(|n| format!("m/package{n}")).collect();
        random.shuffle(&mut paths);
        let (mut packages, mut reached) = (Vec::new(), Vec::<u32>::new());
        for (index, path) in paths.iter().enumerate() {
            let imports: Vec<_> = (0..index).filter(|_| random.u8(..4) == 0).collect();
            reached.push(imports.iter().fold(1 << index, |set, &it| set | reached[it]));
            packages.push(package(path, imports.iter().map(|&it| &*paths[it]).chain(["fmt"])));
        }
        let rules = parse(describe(&packages).as_bytes()).unwrap();
        for (importer, reached) in paths.iter().zip(reached) {
            for (index, imported) in paths.iter().enumerate() {
                assert_eq!(allows(&rules, importer, imported), reached >> index & 1 == 1);
            }
        }
    }
}
