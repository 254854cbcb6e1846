//! `-race`, `-cover` and `-fuzz`.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::support::{GANNET, GOROOT, Project, Run, assert_has, files_below};

const RACY: &str = r#"package main

import "sync"

var shared struct{ a, b int }

func set(p *int) { *p = 1 }

//go:norace
func unwatched() { shared.b++ }

func main() {
	// The detector can miss two accesses that both fault in the same page of its shadow memory.
	shared.a = 0
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() {
			unwatched()
			set(&shared.a)
			shared.a = 2 // The store in set is dead, and still the one that is reported.
		})
	}
	group.Wait()
}
"#;

const POINTERS: &str = include_str!("../../../../tests/debugging/pointers.go");

const SIGN: &str = "\u{feff}package sign\r\n\r\nvar Zero = Of(0)\r\n\r\nfunc Of[T int](x T) T {\r\n\
    \tif x < 0 {\r\n\t\treturn -1\r\n\t}\r\n\treturn min(x, 1)\r\n}\r\n";
const SIGN_TEST: &str = "package sign\nimport \"testing\"\nfunc TestOf(t *testing.T) { Of(1) }\n";
const SIGN_USER: &str =
    "package main\nimport \"example.com/m/sign\"\nfunc main() { sign.Of(-1) }\n";

fn signs() -> Project {
    Project::new(&[
        ("sign/sign.go", SIGN),
        ("sign/sign_test.go", SIGN_TEST),
        ("main.go", SIGN_USER),
        ("types/types.go", "package types\ntype T int\n"),
    ])
}

/// A command that may not fall back on the go command.
fn gannet(project: &Project, line: &str) -> Command {
    let mut command = project.gannet(line);
    command.env("GANNET_FALLBACK", "off");
    command
}

fn text(project: &Project, name: &str) -> String {
    String::from_utf8(project.read(name)).unwrap()
}

#[test]
fn a_race_is_reported_where_the_source_has_it() {
    let project = Project::new(&[("main.go", RACY)]);
    gannet(&project, "build -race -o program").ok();
    let report = project.command("program", "").exits_with(66);
    assert_has(&report, "main.set()");
    assert_has(&report, "main.go:7 ");
    assert!(!report.contains("main.unwatched"), "{report}");
    project.write("main.go", &RACY.replace("\t\t})\n", "\t\t})\n\t\tgroup.Wait()\n"));
    assert_eq!(gannet(&project, "run -race .").ok(), "");
    assert_has(&gannet(&project, "build -race").env("CGO_ENABLED", "0").exits_with(1), "needs cgo");
}

/// The name of each of these tests says whether it has a race.
#[test]
fn the_races_in_the_distributions_tests_are_found_and_no_others() {
    let mut files = files_below(&GOROOT.join("src/runtime/race/testdata"));
    // One of them runs the go command, and another listens on the network.
    let is_left_out = |name: &str| name.ends_with("cgo_test.go") || name.ends_with("io_test.go");
    files.retain(|file| {
        file.to_str().is_some_and(|it| it.ends_with("_test.go") && !is_left_out(it))
    });
    let project = Project::new(&[]);
    gannet(&project, "test -race -c -o races").args(files).ok();
    let run = |flags: &str| {
        // One stream for both outputs keeps each report with its test.
        let mut command = project.command("/bin/sh", "-c");
        command.arg(format!("./races {flags} 2>&1")).env("GOMAXPROCS", "1");
        command.env("GORACE", "suppress_equal_stacks=0 suppress_equal_addresses=0").exits_with(1)
    };
    let output = run("-test.v");
    let logs = output.split("=== RUN   Test").filter(|log| !log.contains("--- SKIP"));
    let logs: Vec<_> = logs.filter_map(|log| log.split_once('\n')).collect();
    assert!(logs.len() > 350 && output.contains("ALL TESTS COMPLETE"), "{output}");
    for (name, log) in logs {
        let has_race = log.contains("DATA RACE");
        assert!(!(has_race && name.starts_with("NoRace")), "{name}: {log}");
        // The detector itself misses a few now and then, with the stock compiler too.
        if !has_race && name.starts_with("Race") {
            assert_has(&run(&format!("-test.run '^Test{name}$' -test.count 20")), "DATA RACE");
        }
    }
}

#[test]
fn misuse_of_unsafe_pointers_is_fatal_where_checks_are_on() {
    let project = Project::new(&[("main.go", POINTERS)]);
    let build = |flags: &str| gannet(&project, &format!("build -o program {flags}")).ok();
    for flags in ["-race", "-gcflags=-d=checkptr"] {
        build(flags);
        project.command("program", "none").ok();
        project.command("program", "local").ok();
        for (misuse, message) in [
            ("misaligned", "misaligned pointer conversion"),
            ("wide", "converted pointer straddles"),
            ("sliced", "converted pointer straddles"),
            ("beyond", "pointer arithmetic"),
            ("added", "pointer arithmetic"),
            ("stale", "pointer arithmetic"),
            ("slice", "unsafe.Slice result straddles"),
            ("string", "unsafe.String result straddles"),
        ] {
            assert_has(&project.command("program", misuse).exits_with(2), message);
        }
    }
    build("-gcflags=-d=checkptr=2");
    assert_has(&project.command("program", "local").exits_with(2), "converted pointer straddles");
    build("-race -gcflags=-d=checkptr=0");
    project.command("program", "stale").ok();
}

#[test]
fn a_profile_counts_each_block_of_each_package() {
    let project = signs();
    let output = gannet(&project, "test -covermode=count -coverprofile=profile ./...").ok();
    assert_has(&output, "\texample.com/m\t\tcoverage: 0.0% of statements\n");
    assert_has(
        &output,
        "s\tcoverage: 66.7% of statements\n?   \texample.com/m/types\t[no test files]",
    );
    // From Go 1.27, a block starts at its first statement and not at its brace.
    let [main, first, second] = match gannet(&project, "version").ok().contains("using go1.26") {
        true => ["3.13,3.28", "5.23,6.11", "6.11,8.3"],
        false => ["3.15,3.28", "6.2,6.11", "7.3,8.1"],
    };
    assert_eq!(
        text(&project, "profile"),
        format!(
            "mode: count\n\
         example.com/m/main.go:{main} 1 0\n\
         example.com/m/sign/sign.go:{first} 1 2\n\
         example.com/m/sign/sign.go:{second} 1 0\n\
         example.com/m/sign/sign.go:9.2,9.18 1 2\n"
        )
    );
    let output = gannet(&project, "test -covermode=atomic -coverpkg=./... ./...").ok();
    assert_has(&output, "coverage: 50.0% of statements in ./...\n");
    gannet(&project, "test -cover ./sign").ok();
    assert_has(&gannet(&project, "test -cover ./sign").ok(), "(cached)\tcoverage: 66.7%");
}

#[test]
fn a_mistake_is_located_as_without_counters() {
    let project = Project::new(&[("main.go", "package main\nfunc main() { missing() }\n")]);
    assert_has(&gannet(&project, "build -cover").exits_with(1), "main.go:2:15: `missing` is not");
    project.write("main.go", "package main\nfunc main() { ) }\n");
    assert_has(&gannet(&project, "build -cover").exits_with(1), "./main.go:2:15: ");
}

#[test]
fn a_program_writes_its_counters_where_it_is_told() {
    let project = signs();
    project.write("twice.h", "static int twice(int x) { return 2 * x; }\n");
    project.write(
        "c.go",
        "package main\n// #include \"twice.h\"\nimport \"C\"\nfunc init() { C.twice(1) }\n",
    );
    gannet(&project, "build -cover -o program").ok();
    fs::create_dir(project.root.join("counters")).unwrap();
    project.command("program", "").env("GOCOVERDIR", "counters").ok();
    let output = gannet(&project, "run cmd/covdata percent -i counters").ok();
    assert_eq!(output.matches("coverage: 100.0% of statements").count(), 2, "{output}");
}

/// The go command writes the packages in the order in which their tests end.
#[test]
fn profiles_of_standard_packages_are_those_of_the_go_command() {
    let project = Project::new(&[]);
    let packages = "container/list container/ring encoding/ascii85 encoding/csv html";
    gannet(&project, &format!("test -covermode=count -coverprofile=own {packages}")).ok();
    project.go(&format!("test -vet=off -covermode=count -coverprofile=stock {packages}")).ok();
    let [own, stock] = ["own", "stock"].map(|name| text(&project, name));
    let [own, stock] = [&own, &stock].map(|profile| BTreeSet::from_iter(profile.lines()));
    assert!(own.len() > 300);
    assert_eq!(own.symmetric_difference(&stock).next(), None);
}

/// Three given bytes are one in 16 million inputs, unless each is found on its own.
#[test]
fn fuzzing_is_guided_by_the_branches_taken() {
    let target = r#"package m
import "testing"
func FuzzMagic(f *testing.F) {
	f.Add(byte(0), byte(0), byte(0))
	f.Fuzz(func(t *testing.T, a, b, c byte) {
		if a == 'G' && b == 'o' && c == '!' {
			t.Fatal("found")
		}
	})
}
"#;
    let project = Project::new(&[("m_test.go", target)]);
    let output = gannet(&project, "test -fuzz Magic -fuzztime 2000000x").exits_with(1);
    assert_has(&output, "Failing input written to testdata/fuzz/FuzzMagic/");
    assert!(!output.contains("not built with coverage"), "{output}");
    assert_has(&gannet(&project, "test").exits_with(1), "m_test.go:7: found");
}

#[test]
fn the_go_command_can_ask_for_races_and_coverage() {
    let project = signs();
    project
        .write("main.go", &SIGN_USER.replace("import", "import _ \"example.com/m/racy\"\nimport"));
    // Atomic counters would order the goroutines, so this package gets none.
    project.write(
        "racy/racy.go",
        &RACY.replace("package main", "package racy").replace("main()", "init()"),
    );
    // The go command's own coverage cannot cope with a byte-order mark.
    project.write("sign/sign.go", SIGN.trim_start_matches('\u{feff}'));
    let mut build = project.go("build -race -coverpkg=.,./sign -o program");
    build.arg(format!("-toolexec='{GANNET}'")).env("GOCACHE", project.beside("go-cache")).ok();
    assert_has(&project.command("program", "").env("GOCOVERDIR", ".").exits_with(66), "racy.go:7 ");
    assert_has(&gannet(&project, "run cmd/covdata percent -i .").ok(), "coverage: 100.0%");
}
