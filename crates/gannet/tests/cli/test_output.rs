//! What `gannet test` prints and what it hands to the tests, beside `go test`.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Project, Run, assert_has, signal, test_file, wait_until};

fn outcomes() -> Project {
    let main =
        |body: &str| test_file("os", "") + &format!("func TestMain(m *testing.M) {{ {body} }}\n");
    Project::new(&[
        ("bad/a.go", "package p\nvar _ = absent\n"),
        ("early/a_test.go", &main("print(\"bye\"); os.Exit(0)")),
        (
            "failing/a_test.go",
            &test_file("", "t.Run(\"inner\", func(t *testing.T) { t.Error(1) })"),
        ),
        ("half/a_test.go", &test_file("os", "print(\"half a line\"); os.Exit(3)")),
        (
            "killed/a_test.go",
            &test_file("syscall", "println(1); syscall.Kill(syscall.Getpid(), 9); select {}"),
        ),
        ("late/a_test.go", &main("m.Run(); os.Exit(2)")),
        ("missing/a_test.go", "package p\nimport _ \"absent/pkg\"\n"),
        ("passing/a_test.go", &test_file("", "t.Log(\"fine\")")),
        ("plugin/a.go", "package main\n"),
        ("user/a_test.go", "package p\nimport _ \"example.com/m/bad\"\n"),
    ])
}

/// The standard output and status of a command, without times and without the compilers' words.
fn transcript(mut command: Command) -> (Vec<String>, Option<i32>) {
    let output = command.output().unwrap();
    let lines = String::from_utf8_lossy(&output.stdout).into_owned();
    let lines = lines.lines().filter(|line| !line.contains("\"build-output\""));
    let plain = |line: &str| {
        // What is left of an event's time depends on the zone, and on how many digits it has.
        let line = line
            .strip_prefix("{\"Time\":")
            .and_then(|it| it.split_once(','))
            .map_or(line, |it| it.1);
        line.replace(|it: char| it.is_ascii_digit() || it == '.', "")
    };
    (lines.map(plain).collect(), output.status.code())
}

#[track_caller]
fn assert_as_go(project: &Project, line: &str) {
    let line = format!("{line} -vet=off -count=1 -p=1");
    let [mut ours, mut stock] = [project.gannet(&line), project.go(&line)].map(transcript);
    // The go command reports a failed compilation whenever it comes to it.
    for (lines, _) in [&mut ours, &mut stock] {
        lines.sort_by_key(|line| !line.contains("\"build-fail\""));
        let builds = lines.partition_point(|line| line.contains("\"build-fail\""));
        lines[..builds].sort();
    }
    assert_eq!(ours, stock, "{line}");
}

#[test]
fn every_ending_is_printed_as_go_prints_it() {
    let project = outcomes();
    assert_as_go(&project, "test ./... ./gone");
    assert_as_go(&project, "test -C half");
    assert_as_go(&project, "test -C passing -run None");
    assert_as_go(&project, "test -failfast ./bad ./failing ./passing ./missing");
    assert_as_go(&project, "test ./passing -failfast=0 -v=0 -list=.");
}

#[test]
fn every_package_has_the_events_that_go_gives_it() {
    assert_as_go(&outcomes(), "test -json ./... ./gone");
}

#[test]
fn packages_start_in_order_and_a_remembered_pass_has_events_too() {
    let names = ["a", "b", "c", "d"];
    let project = Project::new(&[("b/b.go", "package p\n"), ("d/d.go", "package p\n")]);
    ["a", "c"].iter().for_each(|it| project.write(&format!("{it}/a_test.go"), &test_file("", "")));
    for is_remembered in [false, true] {
        let text = project.gannet("test -json -p=4 ./...").ok();
        let events: Vec<Value> = text.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
        let started = events.iter().filter(|it| it["Action"] == "start").map(|it| &it["Package"]);
        assert!(started.eq(&names.map(|it| Value::from(format!("example.com/m/{it}")))), "{text}");
        assert_eq!(events.iter().filter(|it| it["Action"] == "pass").count(), 4);
        assert_eq!(text.contains("(cached)"), is_remembered);
    }
}

#[test]
fn a_package_starts_only_once_it_is_linked() {
    let project = Project::new(&[("a_test.go", &test_file("", ""))]);
    let text = project.gannet("test -json -ldflags=-v .").ok();
    let starts = text.find("\"Action\":\"start\"").unwrap();
    assert!(text.rfind("\"build-output\"").unwrap() < starts, "{text}");
}

#[test]
fn build_errors_are_events_with_their_keys_in_order() {
    let project = outcomes();
    let text = project.gannet("build -json ./bad").exits_with(1);
    let start = r##"{"ImportPath":"example.com/m/bad","Action":"build-output","Output":"# example.com/m/bad\n"}"##;
    assert_eq!((text.lines().next(), text.lines().count()), (Some(start), 3));
    let text = project.gannet("build -json ./gone").exits_with(1);
    assert_has(&text, r#"{"ImportPath":"./gone","Action":"build-fail"}"#);
    let mut as_text = project.gannet("test -json ./bad");
    let text = as_text.env("GODEBUG", "gotestjsonbuildtext=1").exits_with(1);
    assert!(!text.contains("FailedBuild") && !text.contains("build-fail"), "{text}");
}

#[test]
fn benchmarks_leave_the_tests_their_time_limit_and_help_is_shown() {
    let test = test_file("", "_, has := t.Deadline(); println(\"limited:\", has)");
    let project = Project::new(&[("a_test.go", &test)]);
    assert_has(&project.gannet("test -bench=. .").ok(), "limited: true");
    assert_has(&project.gannet("test . -args -h").ok(), "-test.timeout");
    assert_has(&project.gannet("test -timeout 5 .").exits_with(2), "with a unit");
    assert_has(&project.gannet("test -c -colour=red").exits_with(2), "-colour");
}

#[test]
fn an_interrupted_test_has_its_say() {
    let body = "os.WriteFile(\"ready\", nil, 0o666); for { syscall.Pause() }";
    let project =
        Project::new(&[("a/a_test.go", &test_file("os syscall", body)), ("b/b.go", "package p\n")]);
    let child = project.gannet("test -json -p=1 ./a ./b").stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| project.root.join("a/ready").exists());
    signal(&child, "QUIT");
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert_has(&text, "SIGQUIT");
    assert_has(text.lines().last().unwrap(), r#""Action":"fail","Package":"example.com/m/a""#);
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn requests_that_would_lose_or_misplace_a_file_are_refused() {
    let project = Project::new(&[
        (
            "go.mod",
            "module example.com/m\ngo 1.26\nrequire a.b/lib v1.0.0\nreplace a.b/lib => ./lib\n",
        ),
        ("lib/go.mod", "module a.b/lib\n"),
        ("lib/a_test.go", &test_file("", "")),
        ("one/util/a_test.go", &test_file("", "")),
        ("two/util/a_test.go", &test_file("", "")),
    ]);
    assert_has(&project.gannet("test -c ./...").exits_with(1), "written to util.test");
    assert_has(&project.gannet("test -o out/ ./...").exits_with(1), "written to util.test");
    assert_has(&project.gannet("test -fuzz=. a.b/lib").exits_with(1), "outside the main module");
    assert_has(&project.gannet("test -fuzz=. strconv").exits_with(1), "outside the main module");
    project.gannet("test -c one/util/a_test.go").ok();
    assert!(project.root.join("p.test").exists());
}

#[test]
fn failed_builds_have_the_events_and_last_line_that_go_gives() {
    let project = Project::new(&[
        ("a/a.go", "package p\nvar _ = absent\n"),
        ("a/a_test.go", &test_file("", "")),
        ("b/a_test.go", &test_file("", "absent()")),
        ("c/a.go", "package p\nimport _ \"example.com/m/a\"\n"),
        ("d/a_test.go", "package p\nimport \"testing\"\nfunc TestIt(*testing.B) {}\n"),
    ]);
    let events = |text: String| {
        let event = |line: &str| serde_json::from_str::<Value>(line).unwrap();
        let fields = ["Action", "ImportPath", "Package", "FailedBuild"];
        Vec::from_iter(text.lines().map(event).map(|it| fields.map(|name| it[name].to_string())))
    };
    for line in ["test -json ./d", "test -json ./a", "test -json -p 1 ./b ./c"] {
        assert_eq!(
            events(project.gannet(line).exits_with(1)),
            events(project.go(line).exits_with(1))
        );
    }
    for line in ["test -c ./b", "test -c ./c", "test -c ./c ./d", "test -c ./b ./c"] {
        let fails = |text: String| text.lines().any(|line| line == "FAIL");
        assert_eq!(
            fails(project.gannet(line).exits_with(1)),
            fails(project.go(line).exits_with(1))
        );
    }
}
