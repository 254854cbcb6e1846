//! An edit costs the functions that it reaches, and gives the bytes of a clean build.

use std::fmt::Write;
use std::fs;

use crate::support::{Project, Run, assert_has, files_below};

const BUILD: &str = "build -gcflags=-d=work -o program";

/// A program that has been edited once, and so has records of its functions.
struct Edited {
    project: Project,
    text: String,
}

impl Edited {
    fn new(text: &str, others: &[(&str, &str)]) -> Self {
        let mut project = Project::new(others);
        project.use_runtime_cache();
        for text in [&format!("{text}// At first.\n"), text] {
            project.write("main.go", text);
            project.gannet(BUILD).ok();
        }
        Self { project, text: text.to_owned() }
    }

    /// Replaces a part of the text. Gives the work done, and what the program then prints.
    #[track_caller]
    fn edit(&mut self, old: &str, new: &str) -> (String, String) {
        assert_has(&self.text, old);
        self.text = self.text.replacen(old, new, 1);
        self.project.write("main.go", &self.text);
        self.rebuild()
    }

    #[track_caller]
    fn rebuild(&self) -> (String, String) {
        let listing = self.project.gannet(BUILD).ok();
        let work = listing.lines().filter_map(|line| line.strip_prefix("optimized main."));
        let mut work: Vec<_> = work.collect();
        work.sort_unstable();
        // `-a` would compile the runtime too.
        let mut clean = self.project.gannet("build -p 1 -gcflags=-d=work -o clean");
        clean.env("GANNET_CACHE", self.project.new_runtime_cache("clean")).ok();
        assert!(self.project.read("program") == self.project.read("clean"));
        (work.join(" "), self.project.command("program", "").ok())
    }
}

fn done(work: &str, printed: &str) -> (String, String) {
    (work.to_owned(), format!("{printed}\n"))
}

#[test]
fn only_the_functions_that_an_edit_reaches_are_compiled() {
    let mut program = Edited::new(
        "package main\nimport \"runtime\"\nconst base = 100\ntype pair struct{ a, b int }\n\
        func small() int { return 1 }\n\
        //go:noinline\nfunc inlines() int { n := small(); return n + 10 }\n\
        //go:noinline\nfunc apart() int { n := base; return n }\n\
        //go:noinline\nfunc second(p *pair) int { n := p.b; return n }\n\
        //go:noinline\nfunc line() int { _, _, n, _ := runtime.Caller(0); return n }\n\
        var p = &pair{a: 2, b: 3}\n\
        func main() { println(inlines(), apart(), second(p), line()) }\n",
        &[],
    );
    assert_eq!(program.edit("n + 10", "n + 20"), done("inlines", "21 100 3 13"));
    assert_eq!(program.edit("return 1", "return 2"), done("inlines small", "22 100 3 13"));
    assert_eq!(program.edit("= 100", "= 200"), done("apart", "22 200 3 13"));
    assert_eq!(program.edit("a, b int", "b, a int"), done("second", "22 200 3 13"));
    assert_eq!(program.edit("\nconst", "\n\n// Moves.\nconst"), done("", "22 200 3 15"));
    assert_eq!(program.edit("\nvar p", "\nfunc added() {}\nvar p"), done("added", "22 200 3 15"));

    program.project.write("main.go", &program.text.replace("n + 20", "n + 30"));
    let listing = program.project.gannet(BUILD).ok();
    let lowered: Vec<_> = listing.lines().filter(|line| line.starts_with("lowered")).collect();
    assert_eq!(lowered, ["lowered main.inlines"]);
}

#[test]
fn a_caller_follows_what_its_callee_lets_escape() {
    let mut program = Edited::new(
        "package main\nvar kept *int\nvar other = new(int)\n\
        //go:noinline\nfunc keep(p *int) { kept = other; *p++ }\n\
        //go:noinline\nfunc user() { n := 6; keep(&n) }\n\
        //go:noinline\nfunc trample(depth int) int { var a [64]int; a[depth] = depth; return a[1] }\n\
        func main() { user(); trample(3); println(*kept) }\n",
        &[],
    );
    let (work, printed) = program.edit("kept = other", "kept = p");
    assert_has(&work, "keep");
    assert_has(&work, "user");
    assert_eq!(printed, "7\n");
}

#[test]
fn an_unchanged_body_is_checked_again_when_its_names_mean_something_else() {
    let text = "package main\nimport \"example.com/m/lib\"\ntype inner struct{ n int }\n\
        type outer struct{ inner }\nfunc (inner) name() string { return \"inner\" }\n\
        func show() { var o outer; println(o.name(), len(\"abc\"), lib.N, o.n) }\n\
        func main() { show() }\n";
    let mut program = Edited::new(text, &[("lib/lib.go", "package lib\nconst N = 1\n")]);
    let method = "func (outer) name() string { return \"outer\" }\nfunc main";
    assert_eq!(program.edit("func main", method).1, "outer 3 1 0\n");
    let hider = "func len(string) int { return 9 }\nfunc main";
    assert_eq!(program.edit("func main", hider).1, "outer 9 1 0\n");
    // `show` is skipped here, and must still count as reading `lib.N`.
    assert_eq!(program.edit("{ show() }", "{ show(); _ = 0 }").1, "outer 9 1 0\n");
    program.project.write("lib/lib.go", "package lib\nconst N = 2\n");
    assert_eq!(program.rebuild().1, "outer 9 2 0\n");

    for (old, new, message) in [
        ("{ n int }", "{ m int }", "main.go:6:"),
        ("import \"example.com/m/lib\"", "", "`lib`"),
        ("func main", "var v = func() int { cycle(); return 0 }()\nfunc main", "`cycle`"),
    ] {
        program.project.write("main.go", &program.text.replace(old, new));
        assert_has(&program.project.gannet(BUILD).exits_with(1), message);
    }
}

#[test]
fn a_skipped_body_still_orders_initializers_and_uses_its_imports() {
    let mut program = Edited::new(
        "package main\nimport \"math/bits\"\ntype t struct{}\n\
        var first = get()\nvar second = count(7)\n\
        func get() int { n := t{}.read(); return n }\n\
        func (t) read() int { n := second; return n }\n\
        //go:noinline\nfunc count(x uint) int { n := bits.OnesCount(x); return n }\n\
        func main() { println(first) }\n",
        &[],
    );
    assert_eq!(program.edit("count(7)", "count(15)").1, "4\n");
    program.project.write("main.go", &program.text.replace("count(15)", "get()"));
    assert_has(&program.project.gannet(BUILD).exits_with(1), "`second`");
}

/// Enough functions for idle threads to help, which all want the same copies, itabs and instances.
fn large_program() -> String {
    let mut text = "package main\nimport \"runtime\"\ntype pair struct{ a, b int }\n\
        type summer interface{ sum() int }\nfunc (p pair) sum() int { return p.a + p.b }\n\
        var sink any\nfunc twice(n int) int { return 2 * n }\n\
        func apply[T any](all []T, f func(T) T) (last T) { defer func() {}(); return f(all[0]) }\n\
        func each[T any](n int, x T, f func(T) T) T { if n > 0 { return each(n-1, f(x), f) }; return x }\n\
        func walk(p *pair, n int) int { if n > 0 { return walk(&pair{p.b, p.a}, n-1) }; return p.a }\n"
        .to_owned();
    for n in 0..700 {
        let local = if n % 100 == 0 { "type local struct{ pair }; sink = local{}" } else { "" };
        _ = writeln!(
            text,
            "//go:noinline\nfunc f{n}(n int) int {{\n{local}\n\
            var frame runtime.Frame; sink = map[[{}]int]*runtime.Func{{{{}}: frame.Func}}\n\
            const k = {n}; sink = pair{{n, k}}; p := pair{{{n}, n}}\n\
            return sink.(summer).sum() + each(1, n, twice) + walk(&p, 2) + apply([]int{{0}}, twice)\n}}",
            n % 5 + 1
        );
    }
    let calls: String = (0..700).map(|n| format!("n += f{n}(1); ")).collect();
    text + &format!("func main() {{ n := 0; {calls}println(n) }}\n")
}

#[test]
fn a_large_package_is_ready_for_its_first_edit_at_any_thread_count() {
    let text = large_program();
    let mut project = Project::new(&[("main.go", &text)]);
    project.use_runtime_cache();
    project.gannet("build -p 8 -gcflags=-d=work -o program").ok();
    let mut program = Edited { project, text };
    assert_eq!(program.edit("k = 350", "k = 351"), done("f350", "491401"));
    // The first to ask for a copy makes it, so now another must.
    let (work, printed) = program.edit("each(1, n, twice) + walk(&p, 2)", "2*n + p.a");
    assert!(work.split(' ').count() < 20, "{work}");
    assert_eq!(printed, "491401\n");
    assert_eq!(program.edit("k = 351", "k = 352"), done("f350", "491402"));
}

#[test]
fn lost_records_cost_only_time() {
    let text = "package main\n//go:noinline\nfunc z() int { n := 1; return n }\n\
        func main() { println(z()) }\n";
    let mut program = Edited::new(text, &[]);
    let blobs = files_below(&program.project.beside("cache"));
    let is_ours = |bytes: &[u8]| bytes.windows(6).any(|it| it == b"main.z");
    for blob in blobs.iter().filter(|it| it.extension().is_some_and(|it| it == "blob")) {
        if is_ours(&fs::read(blob).unwrap()) {
            fs::write(blob, "damaged").unwrap();
        }
    }
    assert_eq!(program.edit(":= 1", ":= 2"), done("main z", "2"));
    assert_eq!(program.edit(":= 2", ":= 3"), done("z", "3"));
}
