//! An incremental build compiles little, and gives the bytes of a clean one.

use std::fs;

use crate::support::{Project, Run};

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
    assert!(edit(&format!("\n{library}")).ends_with("\n1 10 9\n"), "an inlined line moves too");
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
