//! The choice of a Go distribution: which one is used, where it comes from, and what is said if it is
//! damaged or not to be had.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{GOROOT, Project, Run, assert_has, both_releases};
use crate::verdicts::{ACCEPTED, assert_refused, assert_verdict, script, uncompiled};

/// Makes a distribution beside the project of links to that in `real`, but for what is there already.
pub fn link_distribution(project: &Project, name: &str, real: &Path) -> PathBuf {
    let root = project.beside(name);
    fs::create_dir_all(&root).unwrap();
    for entry in fs::read_dir(real).unwrap().flatten() {
        _ = symlink(entry.path(), root.join(entry.file_name()));
    }
    root
}

/// As [`link_distribution`], but it says that it is `version`.
fn renamed(project: &Project, name: &str, real: &Path, version: &str) -> PathBuf {
    project.write(&format!("../{name}/VERSION"), version);
    link_distribution(project, name, real)
}

/// Where the go command keeps a toolchain, if `modules` is the module cache.
pub fn in_modules(version: &str) -> String {
    format!("modules/golang.org/toolchain@v0.0.1-{version}.linux-amd64")
}

/// Gannet, with nothing on `PATH` but the directory `bin`, and with a module cache of its own.
fn alone(project: &Project, line: &str) -> Command {
    let mut command = project.gannet(line);
    command.env("PATH", project.beside("bin")).env("GOMODCACHE", project.beside("modules"));
    command.env_remove("GOROOT").env("GOTOOLCHAIN", "auto");
    command
}

#[test]
fn a_toolchain_that_is_asked_for_is_used_or_the_build_fails() {
    let project = uncompiled(&[("p.go", "package p\n")]);
    for (setting, line, message) in [
        ("local", "toolchain go1.27.999", ACCEPTED),
        ("path", "toolchain go1.25.1", ACCEPTED),
        ("path", "toolchain go1.27.999", "there is no `go1.27.999`"),
        ("auto", "toolchain go1.27.999", "go1.27.999 is asked for by a toolchain line"),
        ("auto", "toolchain go1.27.999", "could not download go1.27.999: go: download"),
        ("go1.26.999+path", "", "go1.26.999 is asked for by GOTOOLCHAIN"),
        ("go1.25.999+path", "", "go1.25.999 is asked for"),
        ("path", "toolchain go1.99.0", "go1.99.0 is asked for"),
    ] {
        project.write("go.mod", &format!("module m\ngo 1.25\n{line}\n"));
        assert_verdict(&project, "list", &[("GOTOOLCHAIN", setting)], message);
    }
}

#[test]
fn the_lines_and_the_setting_choose_a_release_without_any_go_process() {
    let Some([old, new]) = both_releases() else { return };
    let project = uncompiled(&[
        ("p.go", "package p\n"),
        ("new.go", "//go:build go1.27 && goexperiment.jsonv2\n\npackage p\nimport _ \"cmp\"\n"),
    ]);
    script(&project, "root/bin/go", "exit 1");
    let root = renamed(&project, "root", &old, "go1.26.2");
    renamed(&project, &in_modules("go1.27.0"), &new, "go1.27.0");
    renamed(&project, &in_modules("go1.26.9"), &old, "go1.26.9");
    for (setting, lines, version) in [
        ("auto", "go 1.26", "go1.26.2"),
        ("auto", "go 1.27", "go1.27.0"),
        ("auto", "go 1.26\ntoolchain go1.26.9", "go1.26.9"),
        ("auto", "go 1.26\ntoolchain go1.27.0", "go1.27.0"),
        ("local", "go 1.26\ntoolchain go1.27.0", "go1.26.2"),
        ("go1.27.0", "go 1.26", "go1.27.0"),
        ("go1.26.9+auto", "go 1.27", "go1.27.0"),
    ] {
        project.write("go.mod", &format!("module m\n{lines}\n"));
        let run =
            |line| alone(&project, line).env("GOROOT", &root).env("GOTOOLCHAIN", setting).ok();
        assert_has(&run("version"), &format!("using {version} in"));
        assert_eq!(run("list -deps"), if version == "go1.27.0" { "cmp\nm\n" } else { "m\n" });
    }
}

#[test]
fn a_wrapper_that_is_named_for_a_toolchain_is_asked_once() {
    let Some([old, new]) = both_releases() else { return };
    let project = uncompiled(&[("go.mod", "module m\ngo 1.27.1\n"), ("p.go", "package p\n")]);
    let root = renamed(&project, "sdk", &new, "go1.27.1");
    let log = project.beside("log");
    script(&project, "bin/go1.27.1", &format!("echo asked >> {log:?}; echo {root:?}"));
    for _ in 0..2 {
        assert_eq!(alone(&project, "list").env("GOROOT", &old).ok(), "m\n");
    }
    assert_eq!(fs::read_to_string(log).unwrap(), "asked\n");
}

#[test]
fn a_later_release_goes_to_the_go_command() {
    let project = uncompiled(&[("p.go", "package p\n")]);
    script(&project, "root/bin/go", "echo stock \"$@\"");
    let root = renamed(&project, "root", &GOROOT, "go1.99.1");
    let run = |line| alone(&project, line).env("PATH", root.join("bin")).ok();
    for part in ["stock build\n", "holds go1.99.1", "so the go command takes over"] {
        assert_has(&run("build"), part);
    }
    assert_has(&run("version"), "using the go command");
    assert_refused(alone(&project, "build").env("GOROOT", &root), "holds go1.99.1");
}

#[test]
fn an_old_go_command_switches_as_it_would_by_itself() {
    let Some([old, new]) = both_releases() else { return };
    let project = uncompiled(&[("go.mod", "module m\ngo 1.26.1\n")]);
    script(&project, "root/bin/go", "exit 1");
    let root = renamed(&project, "root", &old, "go1.24.0");
    renamed(&project, &in_modules("go1.26.1"), &old, "go1.26.1");
    renamed(&project, &in_modules("go1.27.2"), &new, "go1.27.2");
    let version = || alone(&project, "version").env("PATH", root.join("bin")).ok();
    assert_has(&version(), "using go1.26.1 in");
    project.write("go.mod", "module m\ngo 1.24\n");
    assert_has(&version(), "using go1.27.2 in");
}

#[test]
fn with_no_go_the_newest_release_that_is_to_be_had_is_obtained_once() {
    let Some([old, new]) = both_releases() else { return };
    for (download, release) in [(format!("echo {new:?}"), "go1.27"), ("exit 1".into(), "go1.26")] {
        let project = uncompiled(&[]);
        script(&project, "packaged/bin/go", &download);
        let packaged = link_distribution(&project, "packaged", &old);
        let install = format!("/bin/mkdir -p \"$5\" && /bin/ln -s {packaged:?} \"$5/go\"");
        script(&project, "bin/micromamba", &install);
        let first = alone(&project, "version").ok();
        for part in [&format!("using {release}"), "from conda-forge", "obtaining go1.27"] {
            assert_has(&first, part);
        }
        let second = alone(&project, "version").ok();
        assert!(first.starts_with(&second) && !second.contains("obtaining"), "{second}");
    }
}

#[test]
fn a_damaged_distribution_is_named_with_its_fault() {
    let Some([old, new]) = both_releases() else { return };
    let name = in_modules("go1.27.1");
    let refused = |damage: &dyn Fn(&Project), cause: &str| {
        let project = uncompiled(&[("go.mod", "module m\ngo 1.27.1\n"), ("p.go", "package p\n")]);
        project.write(&format!("../{name}/VERSION"), "go1.27.1");
        damage(&project);
        let root = link_distribution(&project, &name, &new);
        let said = alone(&project, "build").env("GOROOT", &old).exits_with(1);
        for part in [&format!("go1.27.1 in {} is damaged", root.display()), cause, "-modcache"] {
            assert_has(&said, part);
        }
    };
    let tool = |project: &Project, tool: &str, body: &str| {
        script(project, &format!("{name}/pkg/tool/linux_amd64/{tool}"), body);
        link_distribution(project, &format!("{name}/pkg"), &new.join("pkg"));
    };
    refused(&|project| project.write(&format!("../{name}/VERSION"), ""), "its VERSION says \"\"");
    refused(&|project| tool(project, "asm", ""), "no executable pkg/tool/linux_amd64/link");
    let crashing =
        |project: &Project| ["asm", "link"].into_iter().for_each(|it| tool(project, it, "exit 3"));
    refused(&crashing, "asm: exit status: 3");
    let mixed =
        |project: &Project| symlink(old.join("pkg"), project.beside(&name).join("pkg")).unwrap();
    refused(&mixed, "its assembler is that of go1.26");
}
