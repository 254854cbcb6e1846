//! Settings from the environment and its files, and the choice of a Go distribution.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::{GANNET, GOROOT, Project, Run, assert_has};
use crate::toolchains::link_distribution;
use crate::verdicts::{ACCEPTED, assert_refused, assert_verdict, script, uncompiled};

/// A package whose imports show which of the tags `a` and `b` is set.
fn tagged() -> Project {
    uncompiled(&[
        ("p.go", "package p\n"),
        ("a.go", "//go:build a\n\npackage p\nimport _ \"cmp\"\n"),
        ("b.go", "//go:build b\n\npackage p\nimport _ \"unicode\"\n"),
    ])
}

#[test]
fn the_users_file_goes_before_the_distributions_and_its_last_line_wins() {
    let project = tagged();
    project.write("../root/go.env", "GOFLAGS=-tags=a\n");
    let root = link_distribution(&project, "root", &GOROOT);
    let list = || {
        let mut command = project.gannet("list -deps");
        command.env("GOROOT", &root).env("GOENV", project.beside("env"));
        command
    };
    assert_eq!(list().ok(), "cmp\nexample.com/m\n");
    fs::write(project.beside("env"), b"# Ren\xe9\r\nGOFLAGS=-tags=a\r\nGOFLAGS=-tags=b\r\n")
        .unwrap();
    assert_eq!(list().ok(), "unicode\nexample.com/m\n");
    project.write("../root/go.env", "GOFIPS140=latest\n");
    assert_refused(&mut list(), "GOFIPS140=latest");
}

#[test]
fn a_setting_is_never_passed_over() {
    let project = tagged();
    for (setting, message) in [
        (("GOPATH", "/a:b"), "GOPATH"),
        (("CC", "./cc"), "CC must be"),
        (("GOTOOLCHAIN", "1.26"), "GOTOOLCHAIN=1.26 should be"),
        (("GOROOT", "/no/such"), "not a Go distribution"),
        (("GO111MODULE", "auto"), ACCEPTED),
        (("GO111MODULE", "yes"), "GO111MODULE must be"),
    ] {
        assert_verdict(&project, "list", &[setting], message);
    }
    for (name, value) in
        [("GOSSAFUNC", "f"), ("GOCOMPILEDEBUG", "loopvar=1"), ("GODEBUG", "installgoroot=all")]
    {
        assert_refused(project.gannet("build").env(name, value), name);
    }
    for switch in ["chekptr", "checkptr=3", "range=9", "verify,ssa/check_bce/debug=1"] {
        let name = switch.trim_start_matches("verify,");
        assert_refused(&mut project.gannet(&format!("build -gcflags=-d={switch}")), name);
    }
}

#[test]
fn gocompiledebug_is_a_flag_for_every_package() {
    let project = uncompiled(&[("p.go", "package p\nfunc F(x int) int { return x + 1 + 2 }\n")]);
    let build = |switch| project.gannet("build -why").env("GOCOMPILEDEBUG", switch).ok();
    build("");
    assert_eq!(build("verify"), "example.com/m: the set of flags changed\n");
    assert_eq!(build("verify"), "");
}

#[test]
fn the_cache_is_in_gocache_where_there_is_no_home() {
    let project = tagged();
    let mut command = project.gannet("build");
    for name in ["HOME", "XDG_CACHE_HOME", "GANNET_CACHE"] {
        command.env_remove(name);
    }
    command.env("GOCACHE", project.beside("go-cache")).ok();
    assert!(project.beside("go-cache/gannet").is_dir());
}

#[test]
fn gannet_may_be_named_go() {
    let project = tagged();
    fs::create_dir(project.beside("link")).unwrap();
    symlink(GANNET, project.beside("link/go")).unwrap();
    script(&project, "wrapper/go", &format!("exec {GANNET} \"$@\""));
    let named_go = |program: &Path, line: &str| -> Command {
        let mut command = project.command(program, line);
        let path = [project.beside("link"), project.beside("wrapper"), GOROOT.join("bin")];
        command.env("PATH", std::env::join_paths(path).unwrap()).env_remove("GOROOT");
        command
    };
    for go in ["link/go", "wrapper/go"].map(|name| project.beside(name)) {
        assert_eq!(named_go(&go, "env GOOS").ok(), "linux\n");
        assert_eq!(named_go(&go, "why example.com/m").ok(), "example.com/m is a main module\n");
    }
    assert_has(&named_go(&project.beside("link/go"), "version").ok(), "go version go1.");

    script(&project, "root/bin/go", &format!("exec {GANNET} \"$@\""));
    let root = link_distribution(&project, "root", &GOROOT);
    assert_refused(project.gannet("env").env("PATH", root.join("bin")), "keeps starting Gannet");
}
