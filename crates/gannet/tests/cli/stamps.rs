//! What an executable records of its revision must be what the go command records.

use std::fs;
use std::process::Command;

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::{assert_refused, script};

/// Runs each of some commands, which semicolons separate.
fn git(project: &Project, lines: &str) {
    for line in lines.split("; ") {
        let mut command = Command::new("git");
        command.current_dir(&project.root).env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        command.args(line.split(' ')).ok();
    }
}

fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files);
    git(&project, "init -q; add .; commit -qm first");
    project
}

/// The version and the revision's settings of an executable.
fn stamp(project: &Project, executable: &str) -> String {
    let info = project.go(&format!("version -m {executable}")).ok();
    let lines = info.lines().filter(|line| line.starts_with("\tmod") || line.contains("\tvcs"));
    lines.collect()
}

#[track_caller]
fn assert_stamped(project: &Project, directory: &str, part: &str) {
    // The go command remembers a commit's version there, and would not see a new tag.
    _ = fs::remove_dir_all(project.beside("modules"));
    let [ours, stock] = [Project::gannet, Project::go].map(|tool| {
        let mut command = tool(project, &format!("build -C {directory} -ldflags=-w -o"));
        command.arg(project.beside("program")).env("GOMODCACHE", project.beside("modules")).ok();
        stamp(project, "../program")
    });
    assert_eq!(ours, stock);
    assert_has(&ours, part);
}

#[test]
fn the_version_comes_from_the_tags_that_the_module_could_be_fetched_by() {
    let project = committed(&[("main.go", TINY)]);
    git(
        &project,
        "tag v1.0.0; commit -qm second --allow-empty; tag v1.3.0+build7; tag v2.0.0; tag v1.5",
    );
    assert_stamped(&project, ".", "\tv1.3.1-0.");
    git(&project, "tag v1.3.5; tag -a -m note v1.4.0");
    assert_stamped(&project, ".", "\tv1.4.0\t");
    git(&project, "rm -q --cached go.mod; commit -qm third; tag v3.0.0");
    assert_stamped(&project, ".", "\tv3.0.0+incompatible.dirty\t");
}

#[test]
fn a_module_in_a_folder_has_tags_of_its_own() {
    let project = committed(&[
        ("tools/go.mod", "module example.com/m/tools\ngo 1.26\n"),
        ("tools/main.go", TINY),
        ("v2/go.mod", "module example.com/m/v2\ngo 1.26\n"),
        ("v2/main.go", TINY),
        ("stray/go.mod", "module example.com/elsewhere\ngo 1.26\n"),
        ("stray/main.go", TINY),
    ]);
    git(&project, "tag v1.9.0; tag tools/v1.2.0");
    assert_stamped(&project, "tools", "\tv1.2.0\t");
    assert_stamped(&project, "v2", "\tv2.0.0-");
    assert_stamped(&project, "stray", "\t(devel)\t");
}

#[test]
fn a_commands_own_outputs_are_no_modification() {
    let test = "package main\nimport \"testing\"\nfunc TestA(*testing.T) {}\n";
    let project = committed(&[("a/main.go", TINY), ("b/main.go", TINY), ("b/b_test.go", test)]);
    project.gannet("test -c -o ../plain.test ./b").ok();
    assert!(!stamp(&project, "../plain.test").contains("vcs"));
    project.gannet("test -c -buildvcs -o ../stamped.test ./b").ok();
    project.gannet("build -p 1 -o bin/ ./...").ok();
    for executable in ["../stamped.test", "bin/a", "bin/b"] {
        assert_has(&stamp(&project, executable), "vcs.modified=false");
    }
}

#[test]
fn only_one_plain_repository_is_stamped() {
    let project = Project::new(&[("main.go", TINY), (".git", "gitdir: ../gone\n")]);
    let build = |flags| project.gannet(&format!("build -o ../program {flags}"));
    build("-buildvcs=true").ok();
    fs::remove_file(project.root.join(".git")).unwrap();

    project.write("inner/main.go", TINY);
    git(&project, "init -q; -C inner init -q");
    build("./inner").ok();
    assert!(!stamp(&project, "../program").contains("vcs"));
    assert_refused(&mut build("-buildvcs=true ./inner"), "is not in the repository");
    project.write(".hg/requires", "");
    assert_refused(&mut build(""), "under git; use -buildvcs=false");

    fs::remove_dir_all(project.root.join(".git")).unwrap();
    script(&project, "bin/hg", "exit 1");
    let with_hg = |path| {
        build("")
            .env("GOROOT", &*crate::support::GOROOT)
            .env("PATH", path)
            .env("GANNET_FALLBACK", "off")
            .output()
            .unwrap()
    };
    assert!(with_hg(project.beside("none")).status.success());
    let said = with_hg(project.beside("bin")).stderr;
    assert_has(&String::from_utf8_lossy(&said), "a revision of hg, and GANNET_FALLBACK=off");
}

#[test]
fn a_program_can_read_that_gannet_built_it() {
    let source = "package main\nimport \"runtime/debug\"\nfunc main() {\n\
        \tinfo, _ := debug.ReadBuildInfo()\n\tagain, err := debug.ParseBuildInfo(info.String())\n\
        \tlast := again.Settings[len(again.Settings)-1]\n\tprintln(last.Key, last.Value, err == nil)\n}\n";
    let (project, version) = (Project::new(&[("main.go", source)]), env!("CARGO_PKG_VERSION"));
    assert_eq!(project.build_and_run(""), format!("gannet.version {version} true\n"));
    assert_has(
        &project.go("version -m program").ok(),
        &format!("\tbuild\tgannet.version={version}\n"),
    );
}
