//! Delve, gdb and pprof on Gannet's executables. `dlv` and `gdb` must be on the path.

use std::collections::BTreeSet;
use std::fs::File;
use std::process::Command;

use crate::support::{Project, Run, assert_has, optional_program};

const TOUR: &str = include_str!("../../../../tests/debugging/tour.go");
const PRESSURE: &str = include_str!("../../../../tests/debugging/pressure.go");
const HOT: &str = include_str!("../../../../tests/debugging/hot.go");
const SHAPES: &str = include_str!("../../../../tests/debugging/shapes.go");

/// On a busy machine, preempting signals repeat breakpoints and take the blame in profiles.
const NO_SIGNALS: &str = "asyncpreemptoff=1";

/// A built program whose lines are known by their markers.
struct Program {
    project: Project,
    source: &'static str,
}

impl Program {
    fn build(source: &'static str, flags: &[&str]) -> Self {
        let project = Project::new(&[("main.go", source)]);
        project.gannet("build -o program").args(flags).ok();
        Self { project, source }
    }

    fn unoptimized(source: &'static str) -> Self {
        Self::build(source, &["-gcflags=all=-N -l"])
    }

    /// `text`, with each marker replaced by the place of its line.
    fn place(&self, text: &str) -> String {
        let markers = self.source.lines().zip(1..).filter_map(|(line, number)| {
            Some((line.split_once("// @")?.1, format!("main.go:{number}")))
        });
        markers
            .fold(text.to_owned(), |text, (word, place)| text.replace(&format!("@{word}@"), &place))
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args(["120", name]).current_dir(&self.project.root);
        command.env("TERM", "dumb").env("XDG_CONFIG_HOME", self.project.beside("config"));
        command.env("GODEBUG", NO_SIGNALS);
        command
    }

    /// Runs a script in which each line is a command, or after `=> ` the next thing to be printed.
    #[track_caller]
    fn follow(&self, script: &str, run: impl FnOnce(&[&str]) -> String) {
        let script = self.place(script);
        let (expected, commands): (Vec<_>, Vec<_>) =
            script.lines().map(str::trim).partition(|line| line.starts_with("=> "));
        let output = run(&commands);
        let mut rest = &output[..];
        for part in expected.iter().map(|line| &line[3..]) {
            let found = rest.split_once(part);
            rest = found.unwrap_or_else(|| panic!("no `{part}` in its turn:\n{output}")).1;
        }
    }

    #[track_caller]
    fn delve(&self, script: &str) {
        let Some(_) = optional_program("dlv") else { return };
        self.follow(script, |commands| {
            let text = format!("config source-list-line-count 0\n{}\nexit\n", commands.join("\n"));
            self.project.write("script", &text);
            let input = File::open(self.project.root.join("script")).unwrap();
            let arguments = ["exec", "--allow-non-terminal-interactive", "./program"];
            self.tool("dlv").args(arguments).stdin(input).ok()
        });
    }

    #[track_caller]
    fn gdb(&self, script: &str) {
        let Some(_) = optional_program("gdb") else { return };
        self.follow(script, |commands| self.run_gdb(&commands.join("\n")));
    }

    fn run_gdb(&self, script: &str) -> String {
        self.project.write("script", script);
        let trust = format!("add-auto-load-safe-path {}", crate::support::GOROOT.display());
        self.tool("gdb").args(["-nx", "-batch", "-iex", &trust, "-x", "script", "./program"]).ok()
    }
}

const DELVE_AT_ENTRY: &str = r#"break main.describe
    continue
    print label
    => "hello"
    print numbers
    => []int len: 3, cap: 3, [1,2,3]
    print ages
    => "ann": 31
    print point
    => main.Point {X: 1, Y: 2, Name: "p"}
    print scale
    => 1.5
    stack
    => main.describe
    => @call@
    => runtime.main
    goroutines
    => main.wait (
    print main.Origin.Name
    => "origin"
    print main.Anything
    => interface {}([2]int8) [1,2]
    "#;

const GDB_AT_ENTRY: &str = r#"break main.describe
    run
    print label
    => = "hello"
    print numbers
    => = []int = {1, 2, 3}
    print ages
    => = map[string]int = {["ann"] = 31}
    print point
    => = {X = 1, Y = 2, Name = "p"}
    backtrace
    => main.describe (label="hello"
    => main.main () at
    => @call@
    info goroutines
    => waiting  runtime.gopark
    "#;

#[test]
fn delve_steps_through_unoptimized_code_and_reads_every_variable() {
    let rest = r#"next
        => @describe@
        next
        => @loop@
        next
        => @add@
        next
        => @loop@
        stepout
        => ~r0: 25
        break @bump@
        continue
        locals
        => shape = main.Shape(main.Square) {Side: 3}
        => color = Green (1)
        => moved = 42
        print large[3]
        => 7
        step
        => @closure@
        next
        => @captured@
        print hits + total + by
        => 27
        stepout
        next
        => @shadow@
        locals
        => (label) = "hello"
        => label = 5
        step
        => main.Square.Area() ./@Area@
        print s
        => main.Square {Side: 3}
        break main.Largest
        continue
        => main.Largest[string]() ./@Largest@
        stepout
        => ~r0: "c"
        next
        next
        => @range@
        next
        => main.main-range1() ./@body@
        next
        => @continue@
        break @sum@
        continue
        print word
        => "c"
        set sum = 100
        break @divide@
        continue
        stepout
        => err: error(*errors.errorString)
        => s: "no quotient"
        break @case@
        continue
        print v
        => [2]int8 [1,2]
        call leaf(3)
        => ~r0: 18
        print sum
        => 101"#;
    Program::unoptimized(TOUR).delve(&format!("{DELVE_AT_ENTRY}{rest}"));
}

#[test]
fn gdb_steps_through_unoptimized_code() {
    let rest = "break @add@
        continue
        next
        => // @loop
        next
        => // @add
        info locals
        => n = 2
        => total = 2
        clear @add@
        break @shadow@
        continue
        print label
        => = 5
        print moved
        => = 42
        print large[3]
        => = 7
        info locals
        => label = 5
        => hits = 27";
    Program::unoptimized(TOUR).gdb(&format!("{GDB_AT_ENTRY}{rest}"));
}

#[test]
fn debuggers_read_parameters_and_inlined_calls_in_optimized_code() {
    let program = Program::build(TOUR, &[]);
    let delve =
        "break @leaf@\ncontinue\nstack\n=> in main.leaf\n=> in main.describe\n=> in main.main";
    program.delve(&format!("{DELVE_AT_ENTRY}{delve}"));
    let gdb = "break @leaf@\ncontinue\nbacktrace\n=> #0  main.leaf\n=> #1  main.describe";
    program.gdb(&format!("{GDB_AT_ENTRY}{gdb}"));
}

#[test]
fn a_variable_of_optimized_code_is_right_or_unavailable_at_every_instruction() {
    let Some(_) = optional_program("gdb") else { return };
    let script = "break *'main.work'\nrun\nset scheduler-locking on\nset $steps = 0
        while $steps++ < 300 && !$_caller_is(\"main.main\", 0)
            if $_caller_is(\"main.same[int]\", 0) || $_caller_is(\"main.same[float64]\", 0)
                up-silently
            end
            info args
            info locals
            stepi
        end";
    let output = Program::build(PRESSURE, &[]).run_gdb(script);
    let mut seen = BTreeSet::new();
    for (name, value) in output.lines().filter_map(|line| line.split_once(" = ")) {
        if let Ok(number) = name[1..].parse::<u32>()
            && value != "<optimized out>"
        {
            assert_eq!(value.split(' ').next(), Some(&number.to_string()[..]), "{name} is wrong");
            seen.insert(number);
        }
    }
    assert!((1..=14).all(|number| seen.contains(&number)), "only {seen:?} were ever available");
}

#[test]
fn only_executables_that_are_kept_have_debug_information() {
    let project = Project::new(&[("main.go", crate::support::TINY)]);
    let has_dwarf = |flags: &str| {
        project.gannet(&format!("build -o program {flags}")).ok();
        project.read("program").windows(11).any(|bytes| bytes == b".debug_info")
    };
    assert!(has_dwarf("") && !has_dwarf("-ldflags=-w") && !has_dwarf("-ldflags=-s"));
    assert!(has_dwarf("-gcflags=-dwarf=false"));
    assert_eq!(project.command("program", "").ok(), "hello\n");
}

#[test]
fn profiles_and_traces_name_the_lines_of_inlined_functions() {
    let program = Program::build(HOT, &[]);
    program.project.command("program", "").env("GODEBUG", NO_SIGNALS).ok();
    let first_row = |profile: &str| {
        let top = program.project.go(&format!("tool pprof -top -lines program {profile}")).ok();
        top.lines().skip_while(|line| !line.contains("flat%")).nth(1).expect(&top).to_owned()
    };
    let (processor, heap) = (first_row("cpu.out"), first_row("heap.out"));
    assert_has(&processor, "main.mix ");
    assert_has(&processor, &program.place("@hot@ (inline)"));
    assert_has(&heap, "main.block[go.shape.[1024]uint8] ");
    assert_has(&heap, &program.place("@allocation@ (inline)"));
    // A trace names a function only where a stack holds it, and a new goroutine's holds no wrapper.
    let trace = String::from_utf8_lossy(&program.project.read("trace.out")).into_owned();
    assert!(trace.contains("main.signal") && !trace.contains("main.main.gowrap"));
}

#[test]
fn a_heap_profile_names_the_functions_and_lines_that_a_stock_builds_does() {
    let project = Project::new(&[("main.go", SHAPES)]);
    let places = |mut build: Command| {
        build.ok();
        project.command("program", "").ok();
        let raw = project.go("tool pprof -raw heap.out").ok();
        let places = raw.lines().filter_map(|line| line.split_once(" main.")?.1.rsplit_once(" s="));
        places
            .map(|it| it.0.to_owned())
            .filter(|it| !it.starts_with("main "))
            .collect::<BTreeSet<_>>()
    };
    let own = places(project.gannet("build -o program"));
    assert_eq!(own, places(project.go("build -o program")));
    assert!(own.len() >= 18, "{own:?}");
}

#[test]
fn tracebacks_group_arguments_and_doubt_those_that_were_never_stored() {
    let source = "package main
        type pair struct{ a, b int32 }
        //go:noinline
        func fail() { if doomed { panic(0) } }
        var doomed = true
        //go:noinline
        func show(p pair, list [2]int, unused int8) int32 { fail(); return p.a + p.b }
        func main() { show(pair{1, 2}, [2]int{3, 4}, 5) }";
    let output = Project::new(&[("main.go", source)]).gannet("run .").exits_with(1);
    let line = output.lines().find(|line| line.starts_with("main.show(")).expect(&output);
    assert!(
        line.starts_with("main.show({0x1, 0x2}, {0x3, 0x4}, 0x") && line.ends_with("?)"),
        "{line}"
    );
}

#[test]
fn the_checksum_of_the_fips_module_covers_its_go_code() {
    let source = "package main
        import \"crypto/sha256\"
        func main() { println(sha256.Sum256(nil)[0]) }";
    let project = Project::new(&[("main.go", source)]);
    project.gannet("build -buildmode=pie -o program").ok();
    assert_eq!(project.command("program", "").env("GODEBUG", "fips140=on").ok(), "227\n");
    let symbols = project.go("tool nm -n program").ok();
    let module =
        symbols.split_once("go:textfipsstart").and_then(|it| it.1.split_once("go:textfipsend"));
    assert_has(module.expect(&symbols).0, "crypto/internal/fips140/sha256.(*Digest).Write");
}

#[test]
fn a_check_ahead_of_the_first_call_finds_no_argument_stored() {
    let source = "package main
        //go:noinline
        func pause() { println() }
        //go:noinline
        func pick(list *[2]int, at, extra int) int { item := list[at]; pause(); return item + extra }
        func main() { pick(new([2]int), 5, 7) }";
    let output = Project::new(&[("main.go", source)]).gannet("run .").exits_with(1);
    let line = output.lines().find(|line| line.starts_with("main.pick(")).expect(&output);
    assert!(line.ends_with("?)"), "{line}");
}
