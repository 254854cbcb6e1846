//! The self-checking programs of `tests/programs`, and the README's example.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Project, Run, assert_has, files_below};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The number that follows `prefix` at the start of a line of `text`.
fn minor_version(text: &str, prefix: &str) -> Option<u32> {
    let rest = text.lines().find_map(|line| line.strip_prefix(prefix))?;
    rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// Each program must print `ok`: as it is, and with the variables of each of its `// env:` lines.
/// One that starts with `//go:build go1.N` runs only on that release and later ones.
fn run_all(flags: &str) {
    let programs = files_below(&in_repository("tests/programs"));
    assert!(!programs.is_empty());
    let release = minor_version(&Project::new(&[]).gannet("version").ok(), "using go1.");
    assert!(release.is_some());
    for path in programs {
        let source = fs::read_to_string(&path).unwrap();
        if minor_version(&source, "//go:build go1.") > release {
            continue;
        }
        if flags.contains("-N") && source.contains("\n// needs: optimization\n") {
            continue;
        }
        let project = Project::new(&[("main.go", &source)]);
        project.gannet(&format!("build -o program {flags}")).ok();
        let settings = source.lines().filter_map(|line| line.strip_prefix("// env: "));
        for setting in [""].into_iter().chain(settings) {
            let variables = setting.split_whitespace().filter_map(|word| word.split_once('='));
            let output = project.command("program", "").envs(variables).ok();
            assert_eq!(output, "ok\n", "{} with `{setting}`", path.display());
        }
    }
}

#[test]
fn optimized_programs_pass_the_verifiers_and_their_own_checks() {
    run_all("-gcflags=all=-d=verify");
}

#[test]
fn unoptimized_programs_pass_their_own_checks() {
    run_all("-gcflags=-N");
}

#[test]
fn the_example_solves_its_puzzle() {
    let source = fs::read_to_string(in_repository("examples/sudoku/main.go")).unwrap();
    let output = Project::new(&[("main.go", &source)]).gannet("run .").ok();
    assert_has(&output, "The sparsest of 200 puzzles has 22 clues:");
    assert_has(&output, " 3 . 6 | . . . | . . .     3 9 6 | 4 7 1 | 2 5 8\n");
}

/// The top of this loop is written after its bottom.
#[test]
fn every_store_of_a_turned_loop_has_a_write_barrier() {
    let source = "package main
        type node struct{ last, next *node }
        func link(n, v *node) {
            for {
                n.last = v
                if v = v.next; v.next == nil { break }
                n.next = v
                n = v.last
            }
            println()
        }
        func main() {}";
    let listing = Project::new(&[("main.go", source)]).gannet("build -gcflags=-S").ok();
    let guards = listing.lines().filter(|line| line.contains("runtime.writeBarrier"));
    let lines: Vec<_> = guards.filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert!(lines.contains(&"main.go:5") && lines.contains(&"main.go:7"), "{listing}");
}

/// Mocking libraries write a jump over the start of a function.
#[test]
fn without_inlining_a_function_can_be_replaced_while_the_program_runs() {
    let source = "package main
        import (\"syscall\"; \"unsafe\")
        var calls int
        func real() { panic(\"not mocked\") }
        func mock() { calls++ }
        func code(f func()) unsafe.Pointer { return **(**unsafe.Pointer)(unsafe.Pointer(&f)) }
        func main() {
            start := code(real)
            page := unsafe.Slice((*byte)(unsafe.Add(start, -int(uintptr(start)%4096))), 8192)
            syscall.Mprotect(page, syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC)
            *(*byte)(start) = 0xe9
            *(*int32)(unsafe.Add(start, 1)) = int32(uintptr(code(mock)) - uintptr(start) - 5)
            calls = 1
            real()
            println(calls)
        }";
    assert_eq!(Project::new(&[("main.go", source)]).build_and_run("-gcflags=-l"), "2\n");
}

/// They also look the runtime's own functions up by name.
#[test]
fn without_inlining_the_runtime_keeps_its_small_functions() {
    let source = "package main
        import \"runtime\"
        func main() {
            pc, _, _, _ := runtime.Caller(0)
            for ; runtime.FuncForPC(pc) != nil; pc-- {
                if f := runtime.FuncForPC(pc); f.Entry() == pc { println(f.Name()) }
            }
        }";
    let names = Project::new(&[("main.go", source)]).build_and_run("-gcflags=all=-l");
    assert_has(&names, "\nruntime.lock\n");
    assert_has(&names, "\nruntime.acquirem\n");
}

#[test]
fn a_long_chain_of_calls_is_inlined_in_pieces() {
    let links = (1..=200).map(|n| format!("func f{n}(x int) int {{ return f{}(x) }}\n", n - 1));
    let source = format!(
        "package main\nvar base = 41\nfunc f0(x int) int {{ return x + base }}\n{}\
         func main() {{ println(f200(1)) }}",
        links.collect::<String>()
    );
    let project = Project::new(&[("main.go", &source)]);
    assert_has(&project.gannet("explain .").ok(), "too long a chain of inlined calls");
    assert_eq!(project.build_and_run(""), "42\n");
}
