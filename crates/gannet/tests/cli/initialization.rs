//! What the linker and other packages can see of how a package is initialized.

use crate::support::{Project, Run};

const LIBRARY: &str = "package lib
    type Text string
    func Name(suffix string) string { return join(\"lib\", suffix) }
    func join(a, b string) string { return a + b }
    func (t Text) Twice() string { return string(t + t) }";

/// Declarations of a variable `V`, whether `-X` sets it, and whether it does without inlining.
const STRINGS: [(&str, bool, bool); 18] = [
    ("var V = \"a\"", true, true),
    ("func f() string { return \"a\" }; var V = f()", true, false),
    ("func f(s string) string { return s + \"b\" }; var V = f(\"a\")", true, false),
    ("func f() string { if false { println() }; return \"a\" }; var V = f()", true, false),
    ("func f(int) string { return \"a\" }; var n int; var V = f(n + 1)", true, false),
    ("func f[T any](x T) T { return x }; var V = f(\"a\")", true, false),
    ("var V = func() string { return \"a\" }()", true, false),
    ("var V = lib.Name(\"a\")", true, false),
    ("var V = lib.Text(\"a\").Twice()", true, false),
    ("func f() (s string) { return \"a\" }; var V = f()", false, false),
    ("func f() string { s := \"a\"; return s }; var V = f()", false, false),
    ("func f() string { return \"a\" }; var V = f() + \"b\"", false, false),
    ("func f(s lib.Text) string { return string(s) + \"b\" }; var V = f(\"a\")", false, false),
    ("func f(int) string { return \"a\" }; var n = 1; var V = f(1 / n)", false, false),
    ("var V = lib.Name(lib.Name(\"a\"))", false, false),
    ("//go:noinline\nfunc f() string { return \"a\" }; var V = f()", false, false),
    ("var s = \"a\"; var V = s", false, false),
    ("var s = \"a\"; func f() string { return s }; var V = f()", false, false),
];

#[test]
fn the_linker_sets_the_strings_that_it_sets_for_the_stock_compiler() {
    let project = Project::new(&[("lib/lib.go", LIBRARY)]);
    let (mut imports, mut prints, mut flags) = (String::new(), String::new(), String::new());
    for (index, (declarations, ..)) in STRINGS.iter().enumerate() {
        let start = "package p; import \"example.com/m/lib\"; var _ lib.Text";
        let source = format!("{start}\n{declarations}\nvar Copy = V");
        project.write(&format!("p{index}/p.go"), &source);
        imports += &format!("import p{index} \"example.com/m/p{index}\"\n");
        prints += &format!("println(p{index}.V == \"set\", p{index}.Copy == p{index}.V)\n");
        flags += &format!(" -X example.com/m/p{index}.V=set");
    }
    project.write("main.go", &format!("package main\n{imports}func main() {{\n{prints}}}"));
    for (line, inlines) in
        [("build -o program", true), ("build -o program -gcflags=./...=-l", false)]
    {
        let expected = STRINGS.map(|it| format!("{} true\n", if inlines { it.1 } else { it.2 }));
        for mut build in [project.go(line), project.gannet(line)] {
            build.arg(format!("-ldflags={flags}")).ok();
            assert_eq!(project.command("program", "").ok(), expected.concat(), "{build:?}");
        }
    }
}

#[test]
fn a_value_that_came_from_an_import_follows_its_edits() {
    let main = "package main; import \"example.com/m/lib\"
        var name = lib.Name(\"!\")
        func main() { println(name) }";
    let project = Project::new(&[("main.go", main), ("lib/lib.go", LIBRARY)]);
    assert_eq!(project.build_and_run(""), "lib!\n");
    project.write("lib/lib.go", &LIBRARY.replace("a + b", "b + a"));
    assert_eq!(project.build_and_run(""), "!lib\n");
    project.write("lib/lib.go", &LIBRARY.replace("return a + b", "print(1); return a"));
    assert_eq!(project.build_and_run(""), "1lib\n");
}

/// `a` waits for `z`, and so goes after `b`, only if `z` has code to run.
#[test]
fn a_package_with_nothing_to_run_holds_back_no_importer() {
    let project = Project::new(&[
        (
            "main.go",
            "package main; import (_ \"example.com/m/a\"; _ \"example.com/m/b\"); func main() {}",
        ),
        ("a/a.go", "package a; import _ \"example.com/m/y\"; func init() { print(\"a\") }"),
        ("b/b.go", "package b; func init() { print(\"b\") }"),
        ("y/y.go", "package y; import _ \"example.com/m/z\""),
    ]);
    for (declarations, order) in [
        ("", "ab"),
        ("func init() { print(\"z\") }", "bza"),
        ("func init() { if false { println() } }", "ab"),
        ("var M = map[int]int{}", "ba"),
        ("var x = 1; var Y = x; var _ any = new(int)", "ab"),
        ("var x = \"a\"; var Y = x", "ba"),
        ("func f(n int) *[]int { return &[]int{n} }; var P = f(1)", "ab"),
    ] {
        project.write("z/z.go", &format!("package z; {declarations}"));
        assert_eq!(project.build_and_run(""), order, "{declarations}");
        assert_eq!(project.go("run .").ok(), order, "{declarations}");
    }
}

#[test]
fn addresses_and_copies_are_there_before_any_package_is_initialized() {
    let early = "package early; import _ \"unsafe\"
        //go:linkname words main.words
        var words [3]uintptr
        var Seen = words";
    let main = "package main; import (\"unsafe\"; \"example.com/m/early\")
        var target [2]int
        var pointer, number = unsafe.Pointer(&target), uintptr(7)
        //go:linkname words
        var words = [3]uintptr{uintptr(unsafe.Pointer(&target[1])), uintptr(pointer), number}
        func main() { println(early.Seen == words, words[0]-words[1], words[2]) }";
    let project = Project::new(&[("main.go", main), ("early/early.go", early)]);
    assert_eq!(project.build_and_run(""), "true 8 7\n");
}

#[test]
fn a_map_that_nothing_uses_is_left_out_unless_making_it_has_effects() {
    let entries =
        |name: &str| format!("1: func() string {{ return \"<{name}>\" }}, 2: nil, 3: nil, 4: nil");
    let library = format!(
        "package lib
        type Table map[int]func() string
        func loud() int {{ print(\"loud \"); return 5 }}
        var Used, Unused, Loud = Table{{{}}}, Table{{{}}}, Table{{{}, loud(): nil}}",
        entries("used"),
        entries("unused"),
        entries("loud"),
    );
    let main = "package main; import \"example.com/m/lib\"; func main() { print(lib.Used[1]()) }";
    let project = Project::new(&[("main.go", main), ("lib/lib.go", &library)]);
    assert_eq!(project.build_and_run(""), "loud <used>");
    let executable = project.read("program");
    assert!(!executable.windows(8).any(|bytes| bytes == b"<unused>"));
}
