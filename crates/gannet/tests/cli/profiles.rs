//! Profile-guided builds.

use crate::support::{GANNET, Project, Run, TINY, assert_has, test_file};

const MAIN: &str = r#"package main

import (
	"example.com/m/idle"
	"example.com/m/lib"
)

func main() {
	total := idle.One()
	for _, shape := range lib.Shapes() {
		total += lib.Measure(shape)
	}
	for _, step := range lib.Steps(total) {
		total = lib.Apply(step, total)
	}
	println(total, lib.Weigh(lib.Shapes()))
}
"#;

const LIB: &str = r#"package lib

type Shape interface{ Area() int }
type square struct{ side int }
type line struct{}

func (s *square) Area() int { return s.side * s.side }
func (*line) Area() int     { return 1 }

//go:noinline
func Shapes() []Shape { return []Shape{&square{3}, &line{}, &square{4}} }

//go:noinline
func Steps(n int) []func(int) int {
	return []func(int) int{func(x int) int { n++; return x + n }, func(x int) int { return -x }}
}

//go:noinline
func Measure(s Shape) int {
	return s.Area()
}

//go:noinline
func Apply(f func(int) int, x int) int {
	return f(x)
}

//go:noinline
func Weigh[T any](all []T) int {
	return any(all[0]).(Shape).Area()
}
"#;

const OUTPUT: &str = "-55 9\n";
const SQUARE: &str = "example.com/m/lib.(*square).Area";
const LINE: &str = "example.com/m/lib.(*line).Area";
const MEASURE: &str = "example.com/m/lib.Measure";

fn project() -> Project {
    let idle = "package idle\n\nfunc One() int { return 1 }\n";
    Project::new(&[("main.go", MAIN), ("lib/lib.go", LIB), ("idle/idle.go", idle)])
}

/// Writes a profile in which each callee is called on the first line of its caller's body.
fn write_profile(project: &Project, name: &str, calls: &[(i64, &str, &str)]) {
    let stacks =
        calls.iter().map(|&(count, caller, callee)| (count, vec![(callee, 0), (caller, 1)]));
    let bytes = gannet_profile::pprof::write(&Vec::from_iter(stacks));
    std::fs::write(project.root.join(name), bytes).unwrap();
}

fn guard(callee: &str) -> String {
    format!("of the time in {callee} here, so the call tests for that and inlines it")
}

#[test]
fn likely_callees_are_inlined_and_others_still_run() {
    let project = project();
    let literal = "example.com/m/lib.Steps.func1";
    let calls = [
        (50, MEASURE, SQUARE),
        (50, "example.com/m/lib.Apply", literal),
        (50, "example.com/m/lib.Weigh[go.shape.interface { Area() int }]", LINE),
    ];
    write_profile(&project, "default.pgo", &calls);
    assert_eq!(project.build_and_run("-gcflags=example.com/...=-d=verify"), OUTPUT);
    let text = project.gannet("explain -pgo=default.pgo . ./lib").ok();
    [SQUARE, literal].into_iter().for_each(|callee| assert_has(&text, &guard(callee)));
    assert_has(&project.gannet("explain --func Weigh").ok(), &guard(LINE));
    assert!(!project.gannet("explain -pgo=off . ./lib").ok().contains("profile"));

    project.write("lib/lib.go", &LIB.replace("return s.Area()", "\n\n\treturn s.Area()"));
    assert_has(&project.gannet("explain -pgo=default.pgo ./lib").ok(), &guard(SQUARE));
}

#[test]
fn the_build_information_names_the_profile() {
    let project = Project::new(&[("main.go", TINY), ("default.pgo", ""), ("é 2.pgo", "")]);
    let recorded = |flags: &[&str]| {
        assert_eq!(project.gannet("build -o program").args(flags).ok(), "");
        let text = project.go("version -m program").ok();
        text.lines().find_map(|line| Some(line.split_once("-pgo=")?.1.to_owned()))
    };
    assert!(recorded(&[]).is_some_and(|it| it.starts_with('/') && it.ends_with("/default.pgo")));
    assert!(recorded(&["-pgo=é 2.pgo"]).is_some_and(|it| it.ends_with("/é 2.pgo\"")));
    assert_eq!(recorded(&["-trimpath"]).as_deref(), Some("default.pgo"));
    assert_eq!(recorded(&["-pgo=off"]), None);
}

#[test]
fn a_bad_profile_is_an_error_and_another_programs_is_harmless() {
    let project = project();
    let calls = [(9, "main.main", "absent.F"), (9, MEASURE, "main.main"), (9, MEASURE, "os.Exit")];
    write_profile(&project, "default.pgo", &calls);
    assert_eq!(project.build_and_run(""), OUTPUT);

    let whole = project.read("default.pgo");
    std::fs::write(project.root.join("cut.pgo"), &whole[..whole.len() - 3]).unwrap();
    for name in ["cut.pgo", "main.go", "absent.pgo"] {
        assert_has(&project.gannet(&format!("build -pgo={name}")).exits_with(1), name);
    }
    project.write("default.pgo", "not a profile");
    assert_has(&project.gannet("build").exits_with(1), "default.pgo: it is not in pprof's format");
    assert_eq!(project.build_and_run("-pgo=off"), OUTPUT);
}

#[test]
fn a_new_profile_compiles_only_what_it_touches() {
    let mut project = project();
    project.use_runtime_cache();
    let build =
        |project: &Project| project.gannet("build -why -gcflags=./lib=-d=work -o program").ok();
    build(&project);
    write_profile(&project, "default.pgo", &[(50, MEASURE, SQUARE)]);
    let text = build(&project);
    assert_has(&text, "its part of the profile was added");
    assert!(!text.contains("idle") && !text.contains("runtime"), "{text}");

    write_profile(&project, "default.pgo", &[(55, MEASURE, SQUARE)]);
    assert!(!build(&project).contains("profile"));
    write_profile(&project, "default.pgo", &[(50, MEASURE, LINE)]);
    let text = build(&project);
    assert_has(&text, &format!("optimized {MEASURE}"));
    assert!(!text.contains("optimized example.com/m/lib.Apply"), "{text}");

    write_profile(&project, "default.pgo", &[(50, "example.com/m/lib.Weigh[int]", LINE)]);
    assert_has(&build(&project), "the profile of example.com/m/lib.Weigh[] changed");
    let rebuilt = project.read("program");
    project.use_empty_cache();
    build(&project);
    assert!(rebuilt == project.read("program"), "a clean build differs");
}

#[test]
fn each_program_and_its_tests_get_its_own_profile() {
    let project = project();
    let test = test_file("", "if false { main() }").replacen("package p\n", "package main\n", 1);
    for (name, callee) in [("a", SQUARE), ("b", LINE)] {
        project.write(&format!("{name}/main.go"), MAIN);
        project.write(&format!("{name}/main_test.go"), &test);
        write_profile(&project, &format!("{name}/default.pgo"), &[(50, MEASURE, callee)]);
    }
    project.gannet("build -o together/ ./...").ok();
    project.gannet("test -c -o together/ ./a ./b").ok();
    for (name, path) in [("a", "./a"), ("b", "./b"), ("m", ".")] {
        project.gannet(&format!("build -o alone {path}")).ok();
        assert!(
            project.read("alone") == project.read(&format!("together/{name}")),
            "{name} differs"
        );
    }
    assert_has(&project.go("version -m together/b.test").ok(), "b/default.pgo");
    project.gannet("test ./...").ok();
    let listed = project.gannet("list -deps ./a ./b .").ok();
    for label in ["lib [example.com/m/a]\n", "lib [example.com/m/b]\n", "m/lib\n", "m/a\n"] {
        assert_has(&listed, label);
    }
}

#[test]
fn functions_with_samples_lie_together() {
    let project = project();
    let ends = ["example.com/m/lib.Shapes", "example.com/m/lib.Apply"];
    write_profile(&project, "default.pgo", &[(50, ends[0], ends[1])]);
    project.gannet("build -o program").ok();
    let symbols = project.go("tool nm -n program").ok();
    let mut names =
        symbols.lines().filter_map(|line| line.split_once(" T example.com/")).map(|it| it.1);
    assert_eq!([names.next(), names.next()], [Some("m/lib.Shapes"), Some("m/lib.Apply")]);
}

#[test]
fn a_profile_that_the_runtime_wrote_is_followed() {
    let source = r#"package main
import ("os"; "runtime/pprof"; "time")
var step = func(x int) int { for i := range 1000 { x = x*x + i }; return x }
func work(x int) int {
	for start := time.Now(); time.Since(start) < time.Second; {
		for range 100 { x = step(x) }
	}
	return x
}
func main() {
	if len(os.Args) > 1 { step = nil }
	file, _ := os.Create("default.pgo")
	pprof.StartCPUProfile(file)
	defer pprof.StopCPUProfile()
	println(work(1) * 0)
}
"#;
    let project = Project::new(&[("main.go", source)]);
    for mut command in [project.go("run -pgo=off ."), project.gannet("run .")] {
        assert_eq!(command.ok(), "0\n");
        assert_has(&project.gannet("explain --func main.work").ok(), &guard("main.init.func1"));
    }
}

#[test]
fn the_go_command_can_pass_a_profile_on() {
    let project = project();
    write_profile(&project, "default.pgo", &[(50, MEASURE, SQUARE)]);
    let mut command = project.go("run -gcflags=./lib=-m");
    command.env("GOCACHE", project.beside("go-cache")).arg(format!("-toolexec='{GANNET}'"));
    let text = command.arg(".").ok();
    assert_has(&text, &guard(SQUARE));
    assert_has(&text, OUTPUT);
}
