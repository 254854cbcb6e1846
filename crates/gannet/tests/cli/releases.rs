//! What the go command does differently in each release, and a cache that both share.

use std::path::Path;

use serde_json::Value;

use crate::support::{GANNET, Project, Run, TINY, assert_has, both_releases, test_file};
use crate::verdicts::{ACCEPTED, assert_refused, assert_verdict, uncompiled};

fn on(root: &Path, files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(files);
    project.use_distribution(root);
    project
}

#[test]
fn one_cache_keeps_the_programs_and_test_results_of_each_release_apart() {
    let Some([old, new]) = both_releases() else { return };
    let mut project = Project::new(&[
        ("main.go", "package main\nimport \"runtime\"\nfunc main() { print(runtime.Version()) }\n"),
        ("p/p_test.go", &test_file("runtime", "t.Log(runtime.Version())")),
    ]);
    for is_warm in [false, true] {
        for (root, release) in [(&old, "go1.26"), (&new, "go1.27")] {
            project.use_distribution(root);
            assert_has(&project.build_and_run("-trimpath"), release);
            assert_has(&project.gannet("run .").ok(), release);
            let tested = project.gannet("test -v ./p").ok();
            assert_has(&tested, release);
            assert_eq!(tested.contains("(cached)"), is_warm, "{tested}");
            assert!(!is_warm || project.gannet("build -why -o program").ok().is_empty());
        }
    }
}

#[test]
fn the_language_is_that_of_the_release_at_most() {
    let Some([old, new]) = both_releases() else { return };
    let files = [("p.go", "package p\n")];
    assert_refused(&mut on(&old, &files).gannet("build -gcflags=-lang=go1.27"), "up to go1.26");
    on(&new, &files).gannet("build -gcflags=-lang=go1.27").ok();
    assert_refused(&mut on(&new, &files).gannet("build -gcflags=-lang=go1.28"), "up to go1.27");
}

#[test]
fn a_removed_godebug_setting_may_keep_its_last_value_from_go_1_27() {
    let Some(roots) = both_releases() else { return };
    let mut project = uncompiled(&[("p.go", "package p\n")]);
    let (removed, unknown) = ("was removed in Go 1.2", "there is no GODEBUG setting");
    for (setting, verdicts) in [
        ("x509sha1=0", [removed, ACCEPTED]),
        ("x509sha1=1", [removed, removed]),
        ("gotypesalias=0", [ACCEPTED, removed]),
        ("gotypesalias=1", [ACCEPTED, ACCEPTED]),
        ("asynctimerchan=0", [ACCEPTED, ACCEPTED]),
        ("asynctimerchan=2", [ACCEPTED, removed]),
        ("x509sslcertoverrideplatform=0", [unknown, ACCEPTED]),
        ("default=go1.27", ["a later release than go1.26", ACCEPTED]),
    ] {
        project.write("go.mod", &format!("module m\ngo 1.26\ngodebug {setting}\n"));
        for (root, verdict) in roots.iter().zip(verdicts) {
            project.use_distribution(root);
            assert_verdict(&project, "list", &[], verdict);
        }
    }
}

#[test]
fn a_program_gets_the_godebug_defaults_of_its_go_line() {
    let Some([_, new]) = both_releases() else { return };
    let project = on(&new, &[("main.go", TINY)]);
    for line in ["1.20", "1.26", "1.27"] {
        project.write("go.mod", &format!("module m\ngo {line}\n"));
        project.gannet("build -o program").ok();
        let info = project.go("version -m program").ok();
        let ours = info.lines().find_map(|line| line.strip_prefix("\tbuild\tDefaultGODEBUG="));
        assert_eq!(ours.unwrap_or(""), project.go("list -f {{.DefaultGODEBUG}}").ok().trim());
        assert_eq!(ours.is_none(), line == "1.27");
    }
}

#[test]
fn the_events_of_go_1_27_say_what_kind_of_output_they_carry() {
    let Some([_, new]) = both_releases() else { return };
    let body = r#"t.Log("plain \x0f\x16\x1b"); t.Error("first\nsecond")"#;
    let project = on(&new, &[("p_test.go", &test_file("", body))]);
    let printed = project.gannet("test -json .").exits_with(1);
    let events: Vec<Value> = printed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    for (text, kind) in [
        ("=== RUN   TestIt\n", Some("frame")),
        (": plain \x0f\x16\x1b\n", None),
        (": first\n", Some("error")),
        (" second\n", Some("error-continue")),
    ] {
        let event =
            events.iter().find(|it| it["Output"].as_str().is_some_and(|it| it.ends_with(text)));
        assert_eq!(event.expect(&printed)["OutputType"].as_str(), kind, "{printed}");
    }
    assert_eq!(events.last().unwrap()["Action"], "fail");
    assert_has(&project.gannet("test .").exits_with(1), "    p_test.go:3: first\n        second\n");
}

#[test]
fn a_test_records_the_modules_that_only_it_imports() {
    let Some([_, new]) = both_releases() else { return };
    let manifest = "module m\ngo 1.27\nrequire a.b/lib v1.0.0\nreplace a.b/lib => ./lib\n";
    let project = on(
        &new,
        &[
            ("go.mod", manifest),
            ("lib/go.mod", "module a.b/lib\n"),
            ("lib/lib.go", "package lib\nfunc F() {}\n"),
            ("p_test.go", &test_file("a.b/lib", "lib.F()")),
        ],
    );
    project.gannet("test -c").ok();
    assert_has(&project.go("version -m m.test").ok(), "\tdep\ta.b/lib\tv1.0.0\n");
}

#[test]
fn static_among_cgos_linker_flags_is_heeded_from_go_1_27() {
    let Some([_, new]) = both_releases() else { return };
    let source = "package main\nimport _ \"runtime/cgo\"\nfunc main() { println(\"hello\") }\n";
    let project = on(&new, &[("main.go", source)]);
    for (flag, is_static) in [("-g", false), ("-static", true)] {
        project.gannet("build -o program").env("CGO_LDFLAGS", flag).ok();
        assert_eq!(project.command("program", "").ok(), "hello\n");
        let headers = project.command("/usr/bin/env", "readelf -lW program").ok();
        assert_eq!(!headers.contains("INTERP"), is_static, "{headers}");
    }
}

#[test]
fn response_files_are_read_and_written_in_the_form_of_each_release() {
    let Some([old, new]) = both_releases() else { return };
    let flags: String = (0..3000).map(|n| format!(" -Wl,-rpath,/no/such/place/{n}")).collect();
    let source = format!("package p\n// #cgo LDFLAGS:{flags} \"-L/a b\"\nimport \"C\"\n");
    for (root, text) in [(old, "-p\np\n@inner\n"), (new, "-p 'p' \"@inner\"")] {
        let name = if text.contains('"') { r"a\ b.go" } else { "a b.go" };
        let project = on(&root, &[("c/c.go", &source), ("a b.go", "package p\n")]);
        project.gannet("check ./c").ok();
        project.write("outer", text);
        project.write("inner", name);
        let compile = || {
            let mut command = project.command(GANNET, "");
            command.arg(root.join("pkg/tool/linux_amd64/compile")).args(["-o", "p.a", "@outer"]);
            command
        };
        compile().ok();
        assert!(project.read("p.a").starts_with(b"!<arch>\n"));
        project.write("inner", "@outer");
        assert_refused(&mut compile(), "includes itself");
    }
}

#[test]
fn a_trace_of_go_1_27_can_be_measured() {
    let Some([_, new]) = both_releases() else { return };
    let project = on(&new, &[("p_test.go", &test_file("runtime", "runtime.GC()"))]);
    project.gannet("test -trace trace").ok();
    let rows: Value =
        serde_json::from_str(&project.gannet("mmu trace --json --window=1us").ok()).unwrap();
    assert_eq!(rows[0]["mmu"], 0.0, "the world was stopped for longer than that");
}
