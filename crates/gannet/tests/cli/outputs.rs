//! Where executables go, and what they may and may not replace.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::script;

#[test]
fn only_what_a_build_makes_is_overwritten() {
    let project = Project::new(&[("main.go", TINY)]);
    project.build_and_run("");
    for text in ["#!/bin/sh\n", "MZ is a postcode\n", "!<arbitrary\n"] {
        project.write("program", text);
        assert_has(&project.gannet("build -o program").exits_with(1), "will not overwrite");
        assert_eq!(project.read("program"), text.as_bytes());
    }
    project.write("program", "");
    assert_eq!(project.build_and_run(""), "hello\n");
}

#[test]
fn a_path_with_dots_leads_where_the_system_takes_it() {
    let project = Project::named("disk/project", &[("main.go", TINY)]);
    let link = project.beside("link");
    symlink(&project.root, &link).unwrap();
    project.gannet("build -o ../out/app").current_dir(&link).env("PWD", &link).ok();
    assert!(project.beside("disk/out/app").exists() && !project.beside("out").exists());
}

#[test]
fn a_file_in_a_locked_directory_is_rewritten() {
    let project = Project::new(&[("main.go", TINY)]);
    project.gannet("build -o bin/app").ok();
    let set_mode =
        |mode| fs::set_permissions(project.root.join("bin"), Permissions::from_mode(mode));
    set_mode(0o555).unwrap();
    project.write("main.go", &TINY.replace("hello", "new"));
    project.unprivileged("build -o bin/app").ok();
    set_mode(0o755).unwrap();
    assert_eq!(project.command("bin/app", "").ok(), "new\n");
}

#[test]
fn an_executable_gets_the_group_of_a_shared_directory() {
    let project = Project::new(&[("main.go", TINY), ("shared/.keep", "")]);
    let shared = project.root.join("shared");
    if chown(&shared, None, Some(4242)).is_err() {
        return eprintln!("skipping this test, as only root can choose any group");
    }
    fs::set_permissions(&shared, Permissions::from_mode(0o2775)).unwrap();
    project.gannet("build -o shared/").ok();
    assert_eq!(shared.join("m").metadata().unwrap().gid(), 4242);
    assert_eq!(project.command("shared/m", "").ok(), "hello\n");
}

#[test]
fn the_link_is_made_again_when_its_settings_or_tools_change() {
    let project =
        Project::new(&[("main.go", "package main\nimport _ \"runtime/cgo\"\nfunc main() {}\n")]);
    let mark = project.root.join("linked");
    let body =
        format!("case \"$*\" in */go.o*) touch '{}';; esac; exec gcc \"$@\"", mark.display());
    let line = format!("build -o program -ldflags=-extld={}", script(&project, "linker", &body));
    let links_outside = |mode| {
        project.gannet(&line).env("GO_EXTLINK_ENABLED", mode).ok();
        fs::remove_file(&mark).is_ok()
    };
    assert_eq!(["0", "1", "1"].map(links_outside), [false, true, false]);
    script(&project, "linker", &format!("# A new release.\n{body}"));
    assert!(links_outside("1"));
}

#[test]
fn programs_of_one_name_are_not_lost_in_silence() {
    let project = Project::new(&[
        ("a/tool/main.go", TINY),
        ("b/tool/main.go", &TINY.replace("hello", "last")),
        ("lib/lib.go", "package lib\n"),
    ]);
    assert_has(&project.gannet("build -o out/ ./...").ok(), "and not example.com/m/a/tool");
    assert_eq!(project.command("out/tool", "").ok(), "last\n");
    assert_eq!(project.gannet("run ./b/...").ok(), "last\n");
    assert_has(
        &project.gannet("build -buildmode=exe -o x ./lib").exits_with(1),
        "must be a program",
    );
}

#[test]
fn install_takes_away_the_executable_of_an_earlier_build() {
    let project = Project::new(&[("main.go", TINY)]);
    project.gannet("build").ok();
    project.gannet("install").env("GOBIN", &project.root).ok();
    assert!(project.root.join("m").exists());
    project.gannet("install").env("GOBIN", project.beside("bin")).ok();
    assert!(!project.root.join("m").exists() && project.beside("bin/m").exists());
}
