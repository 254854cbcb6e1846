//! An incremental build compiles little, and gives the bytes of a clean one.

use std::fs;

use crate::support::{Project, Run, assert_has};

#[test]
fn only_what_a_change_reaches_is_compiled() {
    let library = "package lib\nimport \"runtime\"\nconst Used, Unused = 1, 2\n\
        //go:noinline\nfunc Slow() int { return 10 }\n\
        //go:noinline\nfunc Line() int { _, _, line, _ := runtime.Caller(0); return line }\n\
        func Inlined() int { _, _, line, _ := runtime.Caller(0); return line }\n";
    let main = "package main\nimport \"example.com/m/lib\"\nfunc main() { println(lib.Used, lib.Slow(), lib.Line()) }\n";
    let project = Project::new(&[("lib/lib.go", library), ("main.go", main)]);
    assert_eq!(project.build_and_run(""), "1 10 7\n");
    let edit = |text: &str| {
        project.write("lib/lib.go", text);
        let reasons = project.gannet("build -why -o program").ok();
        reasons + &project.command("program", "").ok()
    };
    let own = "example.com/m/lib: lib.go changed\n";
    assert_eq!(edit(library), "1 10 7\n");
    assert_eq!(project.gannet("build -x -o program").ok(), "", "no tool runs");
    assert_eq!(edit(&library.replace("1, 2", "1, 3")), format!("{own}1 10 7\n"));
    assert_eq!(edit(&library.replace("10", "11")), format!("{own}1 11 7\n"));
    assert_eq!(edit(&format!("\n\n{library}")), format!("{own}1 10 9\n"));
    let importer = "example.com/m: the declaration of example.com/m/lib.Used changed\n";
    assert_eq!(edit(&library.replace("1, 2", "4, 2")), format!("{own}{importer}4 10 7\n"));
    assert_eq!(edit(library), "1 10 7\n", "an earlier state is still in the cache");

    project.write("main.go", &main.replace("Line", "Inlined"));
    assert_eq!(project.build_and_run(""), "1 10 8\n");
    assert_eq!(
        edit(&format!("\n{library}")),
        format!("{own}1 10 9\n"),
        "an inlined line moves too"
    );
}

#[test]
fn moving_lines_compiles_no_importer_but_shows_in_its_tracebacks() {
    let low = "package low\nimport \"runtime\"\n\
        func Here() (string, int) { _, file, line, _ := runtime.Caller(0); return file, line }\n\
        type List[T any] []T\n\
        //go:noinline\nfunc (List[T]) Where() (string, int) {\n\
        _, file, line, _ := runtime.Caller(0); return file, line }\n";
    let middle = "package middle\nimport \"example.com/m/low\"\n\
        func Here() (string, int) { return low.Here() }\n";
    let main = "package main\nimport (\"example.com/m/low\"; \"example.com/m/middle\")\n\
        func show(file string, line int) { println(file[len(file)-4:], line) }\n\
        func main() { show(middle.Here()); show(low.List[int]{}.Where()) }\n";
    let mut project =
        Project::new(&[("low/a.go", low), ("middle/m.go", middle), ("main.go", main)]);
    assert_eq!(project.build_and_run(""), "a.go 3\na.go 7\n");
    let rebuild = |project: &Project| {
        project.gannet("build -why -o program").ok() + &project.command("program", "").ok()
    };
    let moved =
        low.replace("\ntype", "\n// A\n// comment\ntype").replace("\nfunc Here", "\n\nfunc Here");
    project.write("low/a.go", &moved);
    assert_eq!(rebuild(&project), "example.com/m/low: a.go changed\na.go 4\na.go 10\n");
    fs::rename(project.root.join("low/a.go"), project.root.join("low/b.go")).unwrap();
    assert_eq!(rebuild(&project), "example.com/m/low: b.go was added\nb.go 4\nb.go 10\n");

    project.use_runtime_cache();
    project.gannet("build -o clean").ok();
    assert!(project.read("program") == project.read("clean"));
}

/// Without inlining, `Set` puts its argument in a heap object. A caller that relied on the other copy
/// would have left it on a stack that moves.
#[test]
fn a_caller_gets_the_copy_of_an_instance_that_it_relied_on() {
    let library = "package lib\ntype box[T any] struct{ p *T }\n\
        func wrap[T any](p *T) *box[T] { return &box[T]{p} }\n\
        //go:noinline\nfunc grow(n int) { if n > 0 { grow(n - 1) } }\n\
        //go:noinline\nfunc Set[T any](p *T, to T) { b := wrap(p); grow(10000); *b.p = to }\n\
        //go:noinline\nfunc Use() int { n := 1; Set(&n, 7); return n }\n";
    let main = "package main\nimport \"example.com/m/lib\"\n\
        func main() { n := lib.Use(); lib.Set(&n, n+1); println(n) }\n";
    let project = Project::new(&[("lib/lib.go", library), ("main.go", main)]);
    assert_eq!(project.build_and_run("-gcflags=-l"), "8\n");
}

#[test]
fn an_instance_is_optimized_once_and_the_same_for_each_user() {
    let generic = "package generic\n//go:noinline\nfunc Sum[T int | byte](all []T) (sum T) { for _, x := range all { sum += x }; return }\n";
    let user = |name| {
        format!(
            "package {name}\nimport \"example.com/m/generic\"\nvar X = generic.Sum([]int{{1, 2}})\n"
        )
    };
    let main = "package main\nimport (\"example.com/m/a\"; \"example.com/m/b\")\nfunc main() { println(a.X + b.X) }\n";
    let files = [
        ("generic/g.go", generic),
        ("a/a.go", &user("a")),
        ("b/b.go", &user("b")),
        ("main.go", main),
    ];
    let mut project = Project::new(&files);
    project.use_runtime_cache();
    project.gannet("build -p 1 --timings trace -o together").ok();
    let trace: serde_json::Value = serde_json::from_slice(&project.read("trace")).unwrap();
    let events = trace.as_array().or(trace["traceEvents"].as_array()).unwrap();
    assert_eq!(events.iter().filter(|event| event["args"].get("instances").is_some()).count(), 1);

    project.use_runtime_cache();
    for line in ["build ./b", "build ./a", "build -o apart"] {
        project.gannet(line).ok();
    }
    assert!(project.read("together") == project.read("apart"));
}

#[test]
fn too_many_instances_are_refused() {
    let level = |n| format!("func f{n}[T any]() {{ f{0}[[1]T](); f{0}[*T]() }}\n", n + 1);
    let levels: String = (0..40).map(level).collect();
    let main =
        format!("package main\n{levels}func f40[T any]() {{}}\nfunc main() {{ f0[int]() }}\n");
    let printed = Project::new(&[("main.go", &main)]).gannet("build").exits_with(1);
    assert_has(&printed, "main.go:18:1: package main needs more than 100000 instances");
}

const PACKAGES: usize = 4;

/// The choices from which one package's text is made.
#[derive(Clone, Copy, Default)]
struct Choices([usize; 9]);

impl Choices {
    /// The package's own file. It imports the one before it, and perhaps the first.
    fn source(self, index: usize) -> String {
        let [blank_lines, constant, body, field, generic, import, escapes, method, _] = self.0;
        let (imports, inner, call) = match index {
            0 => (String::new(), "int8".to_owned(), "0".to_owned()),
            _ => (
                format!("import before \"example.com/m/p{}\"\n", index - 1),
                "before.T".to_owned(),
                "before.Small(n) + before.Pick(n, before.K) + before.Keep(&n) + before.Make().Size()".to_owned(),
            ),
        };
        let first =
            if index > 1 && import % 2 == 1 { "import _ \"example.com/m/p0\"\n" } else { "" };
        let field = ["byte", "int", "[3]string", "*int"][field % 4];
        let keep = if escapes % 2 == 1 { "kept = p; " } else { "" };
        let receiver = if method % 2 == 1 { "*T" } else { "T" };
        format!(
            "package p{index}\n{}{imports}{first}import \"unsafe\"\nconst K = {constant}\n\
             type T struct {{ A {field}; B {inner} }}\nvar kept *int\nvar Extra = 1\n\
             func (t {receiver}) Size() int {{ return int(unsafe.Sizeof(T{{}})) }}\n\
             func Make() *T {{ return new(T) }}\n\
             func Small(n int) int {{ return n*{body} + Extra + {call} }}\n\
             //go:noinline\nfunc Keep(p *int) int {{ {keep}return *p }}\n\
             func Pick[N ~int](a, b N) N {{ if a > b {{ return a - {generic} }}; return b }}\n",
            "\n".repeat(blank_lines),
        )
    }

    fn write(self, project: &Project, index: usize) {
        project.write(&format!("p{index}/p.go"), &self.source(index));
        let extra = format!("p{index}/extra.go");
        if self.0[8] % 2 == 1 {
            project.write(
                &extra,
                &format!("package p{index}\nfunc init() {{ Extra = {} }}\n", self.0[8]),
            );
        } else {
            _ = fs::remove_file(project.root.join(extra));
        }
    }
}

#[test]
fn random_edits_give_the_executable_of_a_clean_build() {
    let main = "package main\nimport \"example.com/m/p3\"\n\
        func main() { var sized interface{ Size() int } = p3.Make(); println(p3.Small(5), sized.Size()) }\n";
    let mut project = Project::new(&[("main.go", main)]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut packages = [Choices::default(); PACKAGES];
    (0..PACKAGES).for_each(|index| packages[index].write(&project, index));
    let kept = project.beside("kept-cache");
    fs::rename(project.use_runtime_cache(), &kept).unwrap();
    for step in 0..30 {
        let index = random.usize(..PACKAGES);
        packages[index].0[step % 9] += random.usize(..2) * 2 + 1;
        packages[index].write(&project, index);
        project.gannet("build -p 8 -o incremental").env("GANNET_CACHE", &kept).ok();
        project.use_runtime_cache();
        project.gannet("build -p 1 -o clean").ok();
        assert!(project.read("incremental") == project.read("clean"), "step {step} differs");
    }
}
