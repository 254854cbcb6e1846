//! `--watch`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Child;

use crate::support::{Project, Run, assert_has, signal, test_file, wait_until};

struct Watch {
    child: Child,
    log: PathBuf,
}

impl Watch {
    fn start(project: &Project, line: &str) -> Self {
        let log = project.beside("log");
        let file = File::create(&log).unwrap();
        let child =
            project.gannet(line).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { child, log }
    }

    /// Waits until the last run has ended in `ok` or `failed`.
    #[track_caller]
    fn expect(&self, verdict: &str) {
        let end = format!("gannet: {verdict}; waiting for changes\n");
        wait_until(|| fs::read_to_string(&self.log).unwrap().ends_with(&end));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        signal(&self.child, "TERM");
        _ = self.child.wait();
    }
}

#[test]
fn it_recovers_from_packages_that_cannot_be_loaded() {
    let project = Project::new(&[("go.mod", "module example.com/m\nrequier a.b/c v1.0.0\n")]);
    let watch = Watch::start(&project, "check --watch ./lib");
    watch.expect("failed");
    project.write("go.mod", "module example.com/m\n");
    project.write("lib/lib.go", "package lib\n");
    watch.expect("ok");
    project.write("../go.work", "go 1.26\nuse ./absent\n");
    watch.expect("failed");
    project.write("../go.work", "go 1.26\nuse ./project\n");
    watch.expect("ok");
}

#[test]
fn it_follows_an_overlay_and_its_files() {
    let project = Project::new(&[
        ("p.go", "package p\n"),
        ("../other/p.go", "package p\n"),
        ("../overlay.json", r#"{"Replace": {"p.go": "../other/p.go"}}"#),
    ]);
    let watch = Watch::start(&project, "build --watch -overlay ../overlay.json");
    watch.expect("ok");
    project.write("../other/p.go", "package p\nvar _ = absent\n");
    watch.expect("failed");
    project.write("../overlay.json", "{}");
    watch.expect("ok");
}

#[test]
fn it_follows_the_data_that_tests_read() {
    let body = "for _, name := range []string{\"testdata/deep/a\", \"../fixtures/b\"} {\n\
        if text, _ := os.ReadFile(name); string(text) != \"good\" { t.Fail() }\n}";
    let files = [
        ("p/p_test.go", &*test_file("os", body)),
        ("p/testdata/deep/a", "bad"),
        ("fixtures/b", "good"),
    ];
    let project = Project::new(&files);
    let watch = Watch::start(&project, "test -C p --watch");
    watch.expect("failed");
    project.write("p/testdata/deep/a", "good");
    watch.expect("ok");
    project.write("fixtures/b", "bad");
    watch.expect("failed");
}

#[test]
fn it_is_refused_in_goflags() {
    let project = Project::new(&[("p.go", "package p\n")]);
    let text = project.gannet("build").env("GOFLAGS", "--watch").exits_with(1);
    assert_has(&text, "give `--watch` on the command line");
}

#[test]
fn a_service_is_restarted_after_each_good_build() {
    let service = |name: &str| {
        format!(
            "package main\nimport (\"os\"; \"os/signal\"; \"syscall\")\nfunc main() {{\n\
            stop := make(chan os.Signal, 1); signal.Notify(stop, syscall.SIGTERM)\n\
            println(\"up\", {name}, os.Args[1]); <-stop; println(\"down\", {name})\n}}\n"
        )
    };
    let project = Project::new(&[("main.go", &service("1"))]);
    let watch = Watch::start(&project, "run --watch . -port");
    let log = || fs::read_to_string(project.beside("log")).unwrap();
    wait_until(|| log().contains("up 1 -port\n"));
    project.write("main.go", &service("absent"));
    watch.expect("failed");
    assert!(!log().contains("down"));
    project.write("main.go", &service("2"));
    wait_until(|| log().contains("up 2 -port\n"));
    assert!(log().find("down 1").unwrap() < log().find("up 2").unwrap());
}
