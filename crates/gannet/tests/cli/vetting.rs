//! `vet`, and the vet step of `test`, beside the go command's.

use std::process::Command;

use crate::support::{GANNET, GOROOT, Project, Run, assert_has, test_file};
use crate::verdicts::script;

const WRAPPER: &str = "package log\nimport \"fmt\"\ntype Logger struct{}\n\
    func (Logger) Say(format string, args ...any) { fmt.Printf(format, args...) }\n";

/// `user` calls a wrapper of `Printf` that is two packages away.
fn mistakes() -> Project {
    Project::new(&[
        ("log/log.go", WRAPPER),
        ("middle/a.go", "package middle\nimport \"example.com/m/log\"\nvar Log log.Logger\n"),
        (
            "user/a.go",
            "package user\nimport \"example.com/m/middle\"\nfunc F() { middle.Log.Say(\"%d\", \"\") }\n",
        ),
        ("inner/a_test.go", &test_file("", "t.Logf(\"%d\", \"text\")")),
        ("outer/a.go", "package p\n"),
        ("outer/a_test.go", "package p_test\nfunc f(x int) bool { return x != 1 || x != 2 }\n"),
        ("other/a.go", "package p\nfunc f(x int) { x = x }\n"),
        ("passing/a_test.go", &test_file("", "")),
        ("tagged/a.go", "package p\n"),
        ("tagged/b.go", "//go:build never\n\npackage p\n\n//go:build late\n"),
    ])
}

/// The lines that a command prints, sorted and without times, and its status.
fn said(mut command: Command) -> (Vec<String>, Option<i32>) {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let timeless = |line: &str| if line.starts_with("ok") { "ok" } else { line }.to_owned();
    let mut lines: Vec<_> = text.lines().map(timeless).collect();
    lines.sort();
    (lines, output.status.code())
}

#[track_caller]
fn assert_as_go(project: &Project, line: &str) {
    assert_eq!(said(project.gannet(line)), said(project.go(line)), "{line}");
}

#[test]
fn tests_get_the_verdicts_that_go_gives() {
    let project = mistakes();
    assert_has(&project.gannet("test ./user").exits_with(1), "Say format %d has arg");
    for flags in ["", "-vet=off", "-vet=assign,bools", "-vet=all"] {
        assert_as_go(&project, &format!("test {flags} ./..."));
    }
    project.gannet("test -c ./inner").exits_with(1);
    assert!(!project.root.join("inner.test").exists());
    let events = project.gannet("test -json ./inner").exits_with(1);
    assert_has(&events, r#""FailedBuild":"example.com/m/inner [example.com/m/inner.test]""#);
}

#[test]
fn vet_reports_what_go_vet_does() {
    let project = mistakes();
    let tool = GOROOT.join("pkg/tool/linux_amd64/vet");
    let tool = script(&project, "tool", &format!("exec {} \"$@\"", tool.display()));
    for flags in ["", "-c=1", "-json", "-printf=false", "-printf.funcs F -assign"] {
        assert_as_go(&project, &format!("vet {flags} ./..."));
    }
    assert_as_go(&project, &format!("vet -bools -vettool {tool} ./outer"));
    assert_has(&project.gannet("vet -absent").exits_with(2), "no flag -absent");
    project.write("log/log.go", "package log\nvar X int = absent\n");
    assert_has(&project.gannet("vet ./user").exits_with(1), "log/log.go:2:13: ");
}

#[test]
fn gannet_as_its_own_toolexec_changes_nothing() {
    let project = mistakes();
    let mut vet = project.gannet("vet ./other");
    vet.env("GOFLAGS", format!("-toolexec={GANNET}"));
    assert_has(&vet.env("GANNET_FALLBACK", "off").exits_with(1), "self-assignment");
}

#[test]
fn an_edit_has_only_what_it_touches_vetted_again() {
    let project = mistakes();
    project
        .write("user/a.go", "package user\nimport \"example.com/m/middle\"\nvar _ = middle.Log\n");
    let vetted = || {
        let text = project.gannet("test -x ./log ./middle ./user").ok();
        let runs = text.lines().filter(|line| line.ends_with("vet.cfg"));
        let directories = runs.filter_map(|line| line.split_once("/project/")?.1.split(' ').next());
        directories.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(vetted(), "log middle user");
    assert_eq!(vetted(), "");
    project.write("log/log.go", &format!("\n\n{WRAPPER}func helper() {{}}\n"));
    assert_eq!(vetted(), "log");
    project.write("log/log.go", &format!("{WRAPPER}func Unrelated() {{}}\n"));
    assert_eq!(vetted(), "log middle");
}

#[test]
fn a_verdict_follows_the_body_of_a_wrapper_and_files_that_are_left_out() {
    let project = mistakes();
    project.write("log/log.go", &WRAPPER.replace("format, args...", "\"%v\", args"));
    project.gannet("test ./user").ok();
    project.write("log/log.go", WRAPPER);
    project.gannet("test ./user").exits_with(1);
    project.gannet("test ./other").ok();
    project.write("other/b.go", "//go:build never\n\npackage p\n\n//go:build late\n");
    assert_has(&project.gannet("test ./other").exits_with(1), "other/b.go:5:1: misplaced");
}

#[test]
fn the_test_data_of_vet_itself_gets_the_same_reports() {
    let project = Project::new(&[]);
    let directory = GOROOT.join("src/cmd/vet/testdata");
    assert_as_go(&project, &format!("vet -C {} ./unsafeptr ./asm ./print", directory.display()));
    // These two are modules of their own, for older releases.
    for (module, finding) in [
        ("rangeloop", "rangeloop.go:13:12: loop variable i captured by func literal"),
        ("stdversion", "stdversion.go:5:17: reflect.TypeFor requires go1.22 or later"),
    ] {
        let line = format!("vet -C {} .", directory.join(module).display());
        assert_has(&project.go(&line).exits_with(1), finding);
        assert_has(&project.gannet(&line).exits_with(1), finding);
    }
}
