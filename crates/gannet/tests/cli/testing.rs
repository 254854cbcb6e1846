//! `gannet test`.

use crate::support::{Project, Run, assert_has};

const LIBRARY: &str = "package a\nvar Calls int\nfunc double(n int) int { return 2 * n }\n";

/// Replaces each time by `T`.
fn without_times(text: &str) -> String {
    let is_time =
        |word: &str| word.trim_end().strip_suffix('s').is_some_and(|it| it.parse::<f64>().is_ok());
    let words = text.split_inclusive(['\t', '\n']);
    words.map(|word| if is_time(word) { "T\n" } else { word }).collect()
}

#[test]
fn every_kind_of_test_function_runs() {
    let project = Project::new(&[
        ("a/a.go", LIBRARY),
        (
            "a/a_test.go",
            "package a\nimport \"testing\"\nvar Double = double\n\
            func TestMain(m *testing.M) { Calls = 10; m.Run() }\n\
            func BenchmarkIt(b *testing.B) { for b.Loop() { double(1) } }\n\
            func FuzzIt(f *testing.F) { f.Add(1); f.Fuzz(func(*testing.T, int) {}) }\n",
        ),
        // The package between them must see the same variable as the tests.
        ("b/b.go", "package b\nimport \"example.com/m/a\"\nfunc Call() { a.Calls++ }\n"),
        (
            "a/x_test.go",
            "package a_test\nimport (\"fmt\"; \"example.com/m/a\"; \"example.com/m/b\")\n\
            func Example() {\n\tb.Call()\n\tfmt.Println(a.Double(a.Calls))\n\t// Output: 22\n}\n",
        ),
    ]);
    let text = project.gannet("test ./a -v -bench . -benchtime 1x").ok();
    for part in ["--- PASS: Example ", "--- PASS: FuzzIt/seed#0", "\nBenchmarkIt", "\nPASS\nok  \t"]
    {
        assert_has(&text, part);
    }
    assert_has(&project.gannet("test -run None ./a").ok(), "s [no tests to run]\n");
    project.gannet("test -c ./a").ok();
    assert_eq!(project.command("a.test", "-test.list Ex").ok(), "Example\n");
}

#[test]
fn outcomes_are_worded_as_go_words_them() {
    let test = |body: &str| {
        format!("package main\nimport \"testing\"\nfunc TestIt(t *testing.T) {{ {body} }}\n")
    };
    let project = Project::new(&[
        ("broken/a_test.go", &test("absent()")),
        ("failing/a_test.go", &test("t.Error(\"no\")")),
        ("none/a.go", "package none\n"),
        ("passing/main.go", "package main\nfunc main() { panic(1) }\n"),
        ("passing/a_test.go", &test("println(\"hidden\")")),
        ("unloadable/a_test.go", "package a\nimport _ \"absent\"\n"),
    ]);
    let output = project.gannet("test ./...").output().unwrap();
    let wanted = "FAIL\texample.com/m/unloadable [setup failed]\n\
        FAIL\texample.com/m/broken [build failed]\n--- FAIL: TestIt (0.00s)\n    a_test.go:3: no\nFAIL\n\
        FAIL\texample.com/m/failing\tT\n?   \texample.com/m/none\t[no test files]\n\
        ok  \texample.com/m/passing\tT\nFAIL\n";
    let text = without_times(&String::from_utf8_lossy(&output.stdout));
    let lines = |text: &str| {
        text.lines().map(|line| line.split(" (").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!((lines(&text), output.status.code()), (lines(wanted), Some(1)));
    let local = project.gannet("test -C passing").ok();
    assert_eq!(without_times(&local), "hidden\nPASS\nok  \texample.com/m/passing\tT\n");
    assert_has(&project.gannet("test -C failing").exits_with(1), "\nFAIL\nexit status 1\nFAIL\t");
}

#[test]
fn a_pass_is_remembered_until_something_that_it_read_changes() {
    let test = "package p\nimport (\"os\"; \"testing\")\n\
        func TestIt(t *testing.T) { os.ReadFile(\"testdata/input\"); os.Getenv(\"MODE\") }\n";
    let project = Project::new(&[("p_test.go", test), ("testdata/input", "1")]);
    let is_cached = |line, mode| project.gannet(line).env("MODE", mode).ok().contains("(cached)");
    assert_eq!([is_cached("test .", "a"), is_cached("test .", "a")], [false, true]);
    assert_eq!([is_cached("test -count=1 .", "a"), is_cached("test .", "b")], [false, false]);
    project.write("testdata/input", "2");
    assert_eq!([is_cached("test .", "b"), is_cached("test .", "b")], [false, true]);
}

#[test]
fn json_output_has_an_event_for_each_step() {
    let test = "package p\nimport \"testing\"\nfunc TestGood(*testing.T) {}\nfunc TestBad(*testing.T) { panic(1) }\n";
    let project = Project::new(&[("p_test.go", test)]);
    let text = project.gannet("test -json .").exits_with(1);
    let events = text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let steps = events.filter(|event| event["Action"] != "output");
    let steps = steps.map(|event| {
        format!("{} {}", event["Action"].as_str().unwrap(), event["Test"].as_str().unwrap_or("-"))
    });
    assert_eq!(
        Vec::from_iter(steps),
        ["start -", "run TestGood", "pass TestGood", "run TestBad", "fail TestBad", "fail -"]
    );
}
