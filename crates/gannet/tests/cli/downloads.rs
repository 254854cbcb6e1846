//! Modules that come from a proxy, which here is a directory.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Project, Run, TINY, assert_has, both_releases, files_below, wait_until};
use crate::toolchains::{in_modules, link_distribution};
use crate::verdicts::{assert_refused, script};

/// Publishes a module of one package. Git is the tool at hand that writes zip files.
fn publish(project: &Project, path: &str, version: &str, lines: &str, source: &str) {
    let (manifest, stem) =
        (format!("module {path}\ngo 1.21\n{lines}\n"), format!("../proxy/{path}/@v"));
    project.write("../draft/go.mod", &manifest);
    project.write("../draft/p.go", source);
    project.write(&format!("{stem}/list"), version);
    project.write(&format!("{stem}/{version}.mod"), &manifest);
    project.write(&format!("{stem}/{version}.info"), &format!("{{\"Version\": \"{version}\"}}"));
    let git = |line: &str| {
        Command::new("git").current_dir(project.beside("draft")).args(line.split(' ')).ok()
    };
    git("init -q");
    let empty = git("write-tree");
    let files = "--add-file=go.mod --add-file=p.go";
    git(&format!(
        "archive -o {stem}/{version}.zip --prefix={path}@{version}/ {files} --prefix= {}",
        empty.trim()
    ));
}

fn gannet(project: &Project, line: &str) -> Command {
    let mut command = project.gannet(line);
    command.env("GOPROXY", format!("file://{}", project.beside("proxy").display()));
    command.env("GOMODCACHE", project.root.join("../modules")).env("GOBIN", project.beside("bin"));
    command.envs([("GOSUMDB", "off"), ("GOFLAGS", "-modcacherw")]);
    command
}

#[test]
fn a_published_program_is_built_only_as_its_author_did() {
    let project = Project::new(&[]);
    publish(&project, "a.b/plain", "v1.0.0", "", TINY);
    publish(&project, "a.b/second", "v1.0.0", "", TINY);
    publish(&project, "a.b/lib", "v1.0.0", "", "package p\n");
    publish(&project, "a.b/patched", "v1.0.0", "replace a.b/lib => ./lib", TINY);
    publish(&project, "a.b/picky", "v1.0.0", "exclude a.b/lib v0.1.0", TINY);
    for (arguments, message) in [
        ("a.b/patched@v1.0.0", "uses `replace`"),
        ("a.b/picky@latest", "uses `exclude`"),
        ("a.b/lib@v1.0.0", "is not a program"),
        ("a.b/plain@v1.0.0 a.b/second@v1.0.0", "in another module"),
        ("a.b/plain@v1.0.0 a.b/plain@latest", "each needs the same"),
        ("-later a.b/plain@v1.0.0", "support -later, and GANNET_FALLBACK=off"),
        ("cmd/gofmt@v1.0.0", "a full import path"),
        ("-modfile=go.mod a.b/plain@v1.0.0", "-modfile has no meaning"),
    ] {
        assert_refused(&mut gannet(&project, &format!("install {arguments}")), message);
    }
    assert!(!project.beside("bin").exists());
    gannet(&project, "install a.b/plain/...@latest").ok();
    assert_eq!(project.command("../bin/plain", "").ok(), "hello\n");
    let said = gannet(&project, "install a.b/plain@v1.0.0 a.b/plain/none...@v1.0.0").ok();
    assert_has(&said, "a.b/plain/none... matches no packages");
    assert!(
        !project.beside("modules/a.b/plain@v1.0.0").metadata().unwrap().permissions().readonly()
    );
}

#[test]
fn a_published_program_is_built_with_the_release_that_it_needs() {
    let Some([old, new]) = both_releases() else { return };
    let mut project = Project::new(&[]);
    publish(&project, "a.b/late", "v1.0.0", "", TINY);
    // This go command stands for one that switches to a later toolchain, and downloads it.
    let later = format!("GOROOT={new:?} {:?}", new.join("bin/go"));
    script(&project, "root/bin/go", &format!("{later} \"$@\" && {later} mod edit -go=1.27.0"));
    project.use_distribution(&link_distribution(&project, "root", &old));
    let version = fs::read_to_string(new.join("VERSION")).unwrap();
    link_distribution(&project, &in_modules(version.lines().next().unwrap()), &new);
    let mut install = gannet(&project, "install a.b/late@v1.0.0");
    install.envs([("GOTOOLCHAIN", "auto"), ("GANNET_FALLBACK", "off")]).ok();
    assert_has(&project.command(new.join("bin/go"), "version ../bin/late").ok(), "late: go1.27");
}

#[test]
fn a_change_to_a_downloaded_module_is_seen_though_its_files_are_remembered() {
    let main = "package main\nimport \"a.b/lib\"\nfunc main() { println(lib.N) }\n";
    let mut project = Project::new(&[("main.go", main)]);
    let cache = project.use_runtime_cache();
    publish(&project, "a.b/lib", "v1.0.0", "", "package lib\nvar N = 1\n");
    gannet(&project, "mod tidy").ok();
    let source = project.beside("modules/a.b/lib@v1.0.0/p.go");
    fs::set_permissions(&source, fs::Permissions::from_mode(0o644)).unwrap();
    // Only files that are a few seconds old are remembered.
    let is_shelf = |file: &PathBuf| file.extension().is_some_and(|it| it == "shelf");
    let has_source = |file| fs::read(file).unwrap().windows(5).any(|it| it == b"\x04p.go");
    wait_until(|| {
        assert_eq!(gannet(&project, "run .").ok(), "1\n");
        files_below(&cache).into_iter().filter(is_shelf).any(has_source)
    });
    fs::write(&source, "package lib\nvar N = 2\n").unwrap();
    fs::write(source.with_file_name("q.go"), "package lib\nfunc init() { N *= 10 }\n").unwrap();
    assert_eq!(gannet(&project, "run .").ok(), "20\n");
}

#[test]
fn a_module_whose_path_only_starts_an_import_needs_no_go_mod() {
    let project = Project::new(&[
        ("p.go", "package p\nimport _ \"a.b/conf/v2\"\n"),
        ("old/p.go", "package p\nimport _ \"a.b/conf\"\n"),
    ]);
    publish(&project, "a.b/conf", "v1.0.0", "", "package p\n");
    publish(&project, "a.b/conf/v2", "v2.0.0", "", "package p\n");
    gannet(&project, "mod tidy").ok();
    fs::remove_dir_all(project.beside("modules")).unwrap();
    gannet(&project, "list").ok();
    assert_eq!(gannet(&project, "list -x -deps").ok(), "a.b/conf/v2\nexample.com/m\n");
}

#[test]
fn a_fault_in_go_sum_fails_only_the_packages_that_need_the_module() {
    let test = "package p\nimport \"testing\"\nfunc TestA(*testing.T) {}\n";
    let project = Project::new(&[
        ("needs/p.go", "package p\nimport _ \"a.b/lib\"\n"),
        ("plain/p_test.go", test),
    ]);
    publish(&project, "a.b/lib", "v1.0.0", "", "package p\n");
    gannet(&project, "mod tidy").ok();
    let sums = String::from_utf8(project.read("go.sum")).unwrap();
    for (text, message) in [
        (String::new(), "go.sum has no entry for a.b/lib v1.0.0; run `go mod tidy`"),
        (sums.replacen("h1:", "h1:x", 1), "\n\tgo.sum:     h1:x"),
        (format!("<<<<<<< HEAD\n{sums}"), "go.sum:1: this should read"),
    ] {
        project.write("go.sum", &text);
        let said = gannet(&project, "test ./gone ./...").exits_with(1);
        for part in [message, "FAIL\t./gone [setup failed]", "ok  \texample.com/m/plain"] {
            assert_has(&said, part);
        }
    }
}
