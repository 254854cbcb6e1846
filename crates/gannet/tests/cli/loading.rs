//! Packages and modules: the lists must be the go command's, and mistakes must be named.

use std::fmt::Write;
use std::fs;

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::uncompiled;

#[track_caller]
fn assert_lists_alike(project: &Project, line: &str) {
    assert_eq!(project.gannet(line).ok(), project.go(line).ok(), "{line}");
}

#[test]
fn the_distribution_is_listed_as_go_lists_it() {
    let project = uncompiled(&[]);
    for patterns in
        ["std", "cmd", "cmd/...", "-deps cmd/go", "-deps net/...", "-tags purego -deps crypto/..."]
    {
        assert_lists_alike(&project, &format!("list {patterns}"));
    }
}

#[test]
fn constraints_and_patterns_choose_the_files_that_go_does() {
    let project = uncompiled(&[
        ("go.mod", "module example.com/m\n\ngo 1.26\n\nignore ./skipped\n"),
        ("main.go", TINY),
        ("a/a.go", "package a\nimport _ \"example.com/m/a-b\"\n"),
        ("a/a_windows.go", "package a\nimport _ \"bufio\"\n"),
        ("a/tagged.go", "//go:build extra && go1.21\n\npackage a\nimport _ \"sort\"\n"),
        ("a/old.go", "// +build !linux\n\npackage a\nimport _ \"html\"\n"),
        ("a/a_test.go", "package a_test\nimport _ \"container/ring\"\n"),
        ("a/deep/d.go", "package deep\n"),
        ("a-b/b.go", "package b\n"),
        ("excluded/e_plan9.go", "package excluded\n"),
        ("only/o_test.go", "package only\n"),
        ("skipped/s.go", "package skipped\n"),
        ("_hidden/h.go", "package hidden\n"),
        ("testdata/t.go", "package testdata\n"),
        ("nested/go.mod", "module example.com/nested\n"),
        ("nested/n.go", "package nested\n"),
    ]);
    for patterns in [
        "./...",
        "example.com/m/a...",
        "-deps ./a",
        "-deps -tags extra ./a",
        "all",
        "-deps main.go",
    ] {
        assert_lists_alike(&project, &format!("list {patterns}"));
    }
}

#[test]
fn workspaces_and_vendor_directories_are_read() {
    let manifest = "module example.com/m\ngo 1.26\nrequire example.com/lib v1.0.0\nreplace example.com/lib => ../lib\n";
    let project = uncompiled(&[
        ("go.mod", manifest),
        ("main.go", "package main\nimport _ \"example.com/lib/p\"\nfunc main() {}\n"),
        ("../lib/go.mod", "module example.com/lib\ngo 1.22\n"),
        ("../lib/p/p.go", "package p\nimport _ \"cmp\"\n"),
    ]);
    assert_lists_alike(&project, "list -deps");
    assert_lists_alike(&project, "list -m all");

    project.go("mod vendor").ok();
    project.write("vendor/example.com/lib/p/p.go", "package p\nimport _ \"unicode\"\n");
    assert_has(&project.gannet("list -deps").ok(), "\nunicode\n".trim_start());
    assert_lists_alike(&project, "list ./... ./vendor/...");
    project.write("go.mod", &manifest.replace("v1.0.0", "v1.1.0"));
    assert_has(
        &project.gannet("list").exits_with(1),
        "example.com/lib v1.1.0 is required but not vendored",
    );

    project.write("go.mod", "module example.com/m\ngo 1.26\n");
    project.write("../go.work", "go 1.26\nuse (\n\t./project\n\t./lib\n)\n");
    assert_lists_alike(&project, "list -deps");
    assert_lists_alike(&project, "list -m");
}

const MODULES: usize = 7;
const VERSIONS: [&str; 4] = ["v0.9.0", "v1.0.0-rc.1", "v1.0.0", "v1.10.0"];

fn random_module(random: &mut fastrand::Rng) -> String {
    format!("example.com/M{} {}", random.usize(..MODULES), VERSIONS[random.usize(..VERSIONS.len())])
}

fn random_manifest(random: &mut fastrand::Rng, path: &str, most: usize) -> String {
    let mut text = format!("module {path}\ngo {}\n", ["1.16", "1.17", "1.20"][random.usize(..3)]);
    for _ in 0..random.usize(..=most) {
        writeln!(text, "require {}", random_module(random)).unwrap();
    }
    text
}

/// Writes a module proxy of `go.mod` files into a directory, and a main module that uses it.
fn random_graph(seed: u64) -> Project {
    let mut random = fastrand::Rng::with_seed(seed);
    let project = uncompiled(&[]);
    for (module, version) in
        (0..MODULES).flat_map(|module| VERSIONS.map(|version| (module, version)))
    {
        let stem = format!("../proxy/example.com/!m{module}/@v/{version}");
        project.write(
            &format!("{stem}.mod"),
            &random_manifest(&mut random, &format!("example.com/M{module}"), 2),
        );
        project.write(&format!("{stem}.info"), &format!("{{\"Version\": \"{version}\"}}"));
    }
    let mut manifest = random_manifest(&mut random, "example.com/m", 4);
    writeln!(
        manifest,
        "exclude {}\nreplace {} => ../local",
        random_module(&mut random),
        random_module(&mut random)
    )
    .unwrap();
    project.write("go.mod", &manifest);
    project.write("../local/go.mod", &random_manifest(&mut random, "example.com/local", 2));
    project
}

fn with_proxy(project: &Project, mut command: std::process::Command) -> std::process::Command {
    command.env("GOPROXY", format!("file://{}", project.beside("proxy").display()));
    command.env("GOMODCACHE", project.beside("modules")).env("GOSUMDB", "off");
    command
}

#[test]
fn random_module_graphs_select_the_versions_that_go_does() {
    for seed in 0..40 {
        let project = random_graph(seed);
        with_proxy(&project, project.go("list -mod=mod -m all")).ok();
        if seed % 3 == 0 {
            let other =
                random_manifest(&mut fastrand::Rng::with_seed(!seed), "example.com/other", 3);
            project.write("../other/go.mod", &other);
            project.write("../go.work", "go 1.26\nuse ./project\nuse ./other\n");
        }
        let stock = with_proxy(&project, project.go("list -m all")).output().unwrap();
        // With -x, a call of the go command would show in the output.
        let ours = with_proxy(&project, project.gannet("list -x -m all")).ok();
        assert_eq!(ours, String::from_utf8_lossy(&stock.stdout), "seed {seed}");
    }
}

#[test]
fn a_module_is_downloaded_by_go_and_checked_against_go_sum() {
    let project = random_graph(0);
    project.write("go.mod", "module example.com/m\ngo 1.26\nrequire example.com/M1 v1.0.0\n");
    project.write("../proxy/example.com/!m1/@v/v1.0.0.mod", "module example.com/M1\n");
    let run = |line| with_proxy(&project, project.gannet(line));
    assert_has(&run("list -m all").exits_with(1), "example.com/M1");
    assert_eq!(run("list -mod=mod -m all").ok(), "example.com/m\nexample.com/M1 v1.0.0\n");
    let explained = "example.com/M1 v1.0.0\n\texample.com/m requires v1.0.0 (selected)\n";
    assert_eq!(run("why example.com/M1").ok(), explained);

    let downloaded = project.beside("modules/cache/download/example.com/!m1/@v/v1.0.0.mod");
    fs::write(downloaded, "module example.com/M1\n// Changed.\n").unwrap();
    assert_has(&run("list -m all").exits_with(1), "does not match go.sum");
}

#[test]
fn an_import_cycle_is_shown_as_its_path() {
    let project = uncompiled(&[
        ("a/a.go", "package a\n\nimport _ \"example.com/m/b\"\n"),
        ("b/b.go", "package b\nimport _ \"example.com/m/a\"\n"),
    ]);
    let text = project.gannet("check ./a").exits_with(1);
    assert_has(
        &text,
        "a/a.go:3:10: import cycle: example.com/m/a -> example.com/m/b -> example.com/m/a\n",
    );
    assert_has(&text, "b/b.go:2:10: example.com/m/b imports example.com/m/a");
}

#[test]
fn each_mistake_in_loading_is_located() {
    let cases = [
        (
            "import _ \"example.com/m/none\"",
            "p.go:2:10: cannot find the package example.com/m/none",
        ),
        ("import _ \"other.org/x\"", "run `go get other.org/x`"),
        ("import _ \"./lib\"", "p.go:2:10: cannot import \"./lib\""),
        ("import _ \"internal/goos\"", "it is internal to the standard library"),
        ("import _ \"example.com/m/lib/internal\"", "it is internal to example.com/m/lib"),
        ("import _ \"example.com/m/tool\"", "it is a program"),
        (
            "import _ \"embed\"\n//go:embed none*\nvar s string",
            "p.go:3:1: no file matches the pattern `none*`",
        ),
    ];
    let project =
        uncompiled(&[("lib/internal/i.go", "package internal\n"), ("tool/main.go", TINY)]);
    for (line, message) in cases {
        project.write("p.go", &format!("package p\n{line}\n"));
        assert_has(&project.gannet("list").exits_with(1), message);
    }
    project.write("p.go", "package p\n");
    project.write("q.go", "package q\n");
    assert_has(
        &project.gannet("list").exits_with(1),
        "q.go:1:9: package q is in the directory of package p",
    );
    project.write("go.mod", "module example.com/m\n<<<<<<< HEAD\n");
    assert_has(&project.gannet("list").exits_with(1), "go.mod:2: a merge conflict");
}
