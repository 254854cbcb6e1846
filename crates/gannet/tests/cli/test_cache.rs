//! A pass is remembered only while the test would pass again.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{Project, Run, assert_has, test_file};

fn with_test(body: &str) -> Project {
    Project::new(&[("p/p_test.go", &test_file("os", body)), ("p/data/input", "good")])
}

fn is_remembered(command: &mut Command) -> bool {
    command.ok().contains("(cached)")
}

/// Runs the tests until their pass is remembered, makes a change, and expects them to fail.
#[track_caller]
fn assert_noticed(project: &Project, change: impl FnOnce()) {
    assert_eq!([(); 2].map(|()| is_remembered(&mut project.gannet("test ./p"))), [false, true]);
    change();
    assert_has(&project.gannet("test ./p").exits_with(1), "--- FAIL");
}

const READ: &str = "if text, _ := os.ReadFile(name); string(text) != \"good\" { t.Fail() }";

#[test]
fn a_change_of_mode_or_a_lost_directory_is_noticed() {
    let project = with_test(
        "f, _ := os.Open(\"data/input\"); if i, _ := f.Stat(); i.Mode()&1 != 0 { t.Fail() }",
    );
    let input = project.root.join("p/data/input");
    assert_noticed(&project, || fs::set_permissions(input, Permissions::from_mode(0o755)).unwrap());
    let project = with_test("if os.Chdir(\"data\") != nil { t.Fail() }");
    assert_noticed(&project, || fs::remove_dir_all(project.root.join("p/data")).unwrap());
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed() {
    let project = with_test(&format!("name := \"data/input\"; {READ}"));
    let input = project.root.join("p/data/input");
    let time = input.metadata().unwrap().modified().unwrap();
    assert_noticed(&project, || {
        fs::write(&input, "evil").unwrap();
        File::open(&input).unwrap().set_modified(time).unwrap();
    });
}

#[test]
fn a_file_is_followed_by_whatever_path_it_is_read() {
    let project = with_test(&format!("name := os.Getenv(\"INPUT\"); {READ}"));
    let link = project.beside("link");
    symlink(&project.root, &link).unwrap();
    symlink(project.root.join("p/data"), project.beside("data")).unwrap();
    let (direct, linked) =
        (project.root.join("p/data/input"), project.beside("data/../data/input"));
    for (directory, input) in [(&link, direct), (&project.root, linked)] {
        let test = || {
            let mut command = project.gannet("test ./p");
            command.current_dir(directory).env("PWD", directory).env("INPUT", &input);
            command
        };
        project.write("p/data/input", "good");
        assert_eq!([is_remembered(&mut test()), is_remembered(&mut test())], [false, true]);
        project.write("p/data/input", "bad");
        test().exits_with(1);
    }
}

#[test]
fn a_test_that_changes_or_removes_its_input_runs_again() {
    for action in ["os.WriteFile(name, nil, 0o666)", "os.Remove(name)"] {
        let project = with_test(&format!("name := \"data/input\"; {READ}; {action}"));
        project.gannet("test ./p").ok();
        assert_has(&project.gannet("test ./p").exits_with(1), "--- FAIL");
    }
}

#[test]
fn a_test_that_cleans_up_after_itself_is_remembered_in_the_end() {
    let project = with_test("os.WriteFile(\"scratch\", nil, 0o666); os.Remove(\"scratch\")");
    assert_eq!(
        [(); 3].map(|()| is_remembered(&mut project.gannet("test ./p"))),
        [false, false, true]
    );
}

#[test]
fn flags_and_settings_of_the_runtime_are_conditions_of_a_pass() {
    let project = with_test("os.Getpid()");
    let run = |line: &str| is_remembered(&mut project.gannet(line));
    assert_eq!([run("test ./p"), run("test ./p -timeout=600s -outputdir=..")], [false, true]);
    assert!(!run("test ./p -timeout=9m"));
    assert!(!is_remembered(project.gannet("test ./p").env("GOMAXPROCS", "3")));
    assert_eq!([run("test p/p_test.go"), run("test p/p_test.go")], [false, false]);
}

#[test]
fn a_coverage_profile_is_remembered_with_all_the_packages_that_it_counts() {
    let project = Project::new(&[
        ("a/a.go", "package p\nfunc F() { println() }\n"),
        ("a/a_test.go", &test_file("", "F()")),
        ("b/b.go", "package b\nfunc G() { println() }\n"),
    ]);
    let run = || project.gannet("test -coverpkg=./... -coverprofile=profile ./...").ok();
    assert_has(&run(), "s\tcoverage: 50.0%");
    let first = project.read("profile");
    assert_has(&run(), "(cached)\tcoverage: 50.0%");
    assert_eq!(project.read("profile"), first);
    project.write("b/b.go", "package b\nfunc G() { println(); println(); println() }\n");
    assert_has(&run(), "s\tcoverage: 25.0%");
}
