//! `gannet clean`.

use std::fs;
use std::process::Command;

use crate::support::{Project, Run, TINY, assert_has, files_below, test_file};

/// The go command's own cache is not the tests' to empty.
fn clean(project: &Project, flags: &str) -> Command {
    let mut command = project.gannet(&format!("clean {flags}"));
    command.env("GOCACHE", project.beside("go-cache")).env("GOBIN", project.beside("bin"));
    command
}

#[test]
fn executables_go_and_the_cache_stays() {
    let mut project = Project::new(&[("main.go", TINY)]);
    let cache = project.use_runtime_cache();
    project.gannet("install").env("GOBIN", project.beside("bin")).ok();
    project.gannet("build").ok();
    let (entries, built) = (files_below(&cache), project.root.join("m"));
    assert_has(&clean(&project, "-n").ok(), "rm -f ");
    assert!(built.exists());
    clean(&project, "").ok();
    assert!(!built.exists() && project.beside("bin/m").exists());
    clean(&project, "-i").ok();
    assert!(!project.beside("bin/m").exists());
    assert_eq!(files_below(&cache), entries);
}

#[test]
fn the_fuzz_corpus_goes_only_when_it_is_named() {
    let mut project = Project::new(&[("p.go", "package p\n")]);
    let cache = project.use_empty_cache();
    let input = cache.join("fuzz/example.com/m/FuzzIt/0123");
    fs::create_dir_all(input.parent().unwrap()).unwrap();
    fs::write(&input, "go test fuzz v1\nint(1)\n").unwrap();
    project.gannet("build").env("GANNET_CACHE_SIZE", "1").ok();
    project.gannet("build -tags=again").ok();
    let all = files_below(&cache);
    assert_has(
        &clean(&project, "-n -cache -fuzzcache").ok(),
        &format!("rm -rf {}/fuzz\n", cache.display()),
    );
    clean(&project, "-cache=false -fuzzcache=0").ok();
    clean(&project, "-cache -fuzzcache .").exits_with(1);
    clean(&project, "-cache -fuzzcache -nonsense").exits_with(2);
    assert_eq!(files_below(&cache), all);
    clean(&project, "-cache").ok();
    assert_eq!(files_below(&cache), [input]);
    clean(&project, "-fuzzcache").ok();
    assert!(files_below(&cache).is_empty());
}

#[test]
fn results_of_tests_can_go_alone() {
    let mut project = Project::new(&[("p_test.go", &test_file("", ""))]);
    project.use_runtime_cache();
    project.gannet("test .").ok();
    assert_has(&project.gannet("test .").ok(), "(cached)");
    clean(&project, "-testcache").ok();
    let text = project.gannet("test -why .").ok();
    assert!(!text.contains("(cached)") && text.lines().count() == 1, "{text}");
}
