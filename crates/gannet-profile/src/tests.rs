use std::io::Write;

use super::*;

fn profile(stacks: &[(i64, Vec<(&str, u32)>)]) -> Profile {
    Profile::read(&pprof::write(stacks)).unwrap()
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    let mut stream = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    stream.write_all(bytes).unwrap();
    stream.finish().unwrap()
}

#[test]
fn a_recursion_counts_once_and_instances_share_an_entry() {
    let profile = profile(&[
        (1, vec![("p.F[go.shape.int]", 2), ("p.F[go.shape.int]", 5), ("p.F[go.shape.[]int]", 5)]),
        (3, vec![("a.b/c%2ev2.(*T).M", 1), ("p.F[go.shape.string]", 7)]),
        (-9, vec![("p.G", 1)]),
    ]);
    assert_eq!(Vec::from_iter(profile.names()), ["a.b/c%2ev2.(*T).M", "p.F[]"]);
    assert!(profile.functions("a.b/c.v2").is_some() && !profile.is_dense);
    let (quarter, function) = (WHOLE / 4, &profile.functions("p").unwrap()["p.F[]"]);
    assert_eq!(
        (function.weights, function.grain),
        (Weights { own: quarter, total: WHOLE }, quarter)
    );
    let lines = function.lines.iter().map(|(line, it)| (*line, it.own, it.total));
    assert_eq!(
        Vec::from_iter(lines),
        [(2, quarter, quarter), (5, 0, quarter), (7, 0, 2 * quarter)]
    );
    let calls = function.calls.iter().map(|it| (it.line, it.callee.as_str(), it.weight));
    assert_eq!(
        Vec::from_iter(calls),
        [(5, "p.F[]", quarter), (7, "a.b/c%2ev2.(*T).M", 2 * quarter)]
    );
}

#[test]
fn a_packages_part_ignores_noise_and_other_packages() {
    let with = |count, other| profile(&[(count, vec![("p.F", 1)]), (400, vec![(other, 1)])]);
    assert_eq!(with(70, "q.G").part("p"), with(85, "r.H").part("p"));
    assert_ne!(with(70, "q.G").part("p"), with(20, "q.G").part("p"));
    assert!(with(20_000, "q.G").part("q").is_dense);
    assert_eq!(with(20_000, "q.G").part("r"), Profile::default());
}

#[test]
fn a_function_goes_to_the_package_that_compiles_it() {
    let functions = [
        ("main.run", "/app/main.go", "main", "main.run"),
        ("main.run.func2", "/app/main.go", "main", "main.run.func2"),
        ("main.run.func2.1", "/app/main.go", "main", "main.run.func2.1"),
        ("main.run.adder.func3", "/app/main.go", "main", "main.adder.func1"),
        ("main.T.M.func2", "/app/main.go", "main", "main.T.M.func2"),
        ("main.(*T).M.func2", "/app/main.go", "main", "main.(*T).M.func2"),
        ("x/lib.F", "/mod/lib@v1.0.0/a.go", "x/lib", "x/lib.F"),
        ("main.idle.All[go.shape.int].func4", "/mod/lib@v1.0.0/b.go", "x/lib", "x/lib.All[].func1"),
        ("main.run.(*L).Each.func5", "/mod/lib@v1.0.0/b.go", "x/lib", "x/lib.(*L).Each.func1"),
        ("other.linked", "/mod/lib@v1.0.0/b.go", "x/lib", "other.linked"),
        ("x/lib.F.byvalue3", "", "x/lib", "x/lib.F"),
    ];
    let settled = names::settle(&functions.map(|it| (it.0, it.1)));
    assert_eq!(settled, functions.map(|it| (it.2.to_owned(), it.3.to_owned())));
}

#[test]
fn the_go_commands_form_has_calls_but_no_lines() {
    let text = "GO PREPROFILE V1\nmain.main\nmain.f\n3 30\nmain.f\nmain.g\n1 10\n";
    let profile = Profile::read(text.as_bytes()).unwrap();
    let function = &profile.functions("main").unwrap()["main.f"];
    assert_eq!(function.calls, [Call { line: 1, callee: "main.g".into(), weight: WHOLE / 4 }]);
    assert_eq!((function.weights.own, function.lines.len()), (WHOLE / 2, 0));
    assert!(Profile::read(&text.as_bytes()[..text.len() - 4]).is_err());
}

#[test]
fn a_file_that_is_cut_or_foreign_is_refused() {
    let plain = pprof::write(&[(5, vec![("p.F", 1), ("p.G", 2)])]);
    let packed = compressed(&plain);
    assert_eq!(Profile::read(&packed).unwrap(), Profile::read(&plain).unwrap());
    for bytes in [&plain, &packed] {
        (1..bytes.len()).for_each(|end| assert!(Profile::read(&bytes[..end]).is_err(), "{end}"));
    }
    for bytes in [&b"package main\n"[..], b"\x7fELF\x02\x01", &compressed(b"some text")] {
        assert!(matches!(Profile::read(bytes), Err(Error::Foreign)));
    }
    let at = plain.windows(7).position(|it| it == b"samples").unwrap();
    let other = [&plain[..at], b"objects", &plain[at + 7..]].concat();
    assert!(matches!(Profile::read(&other), Err(Error::OtherKind(kind)) if kind == "objects"));
    assert!(Profile::read(b"").unwrap().is_empty());
}
