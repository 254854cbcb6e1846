//! Names that cross a package's bounds: `go:linkname`, and the header for assembly.

use crate::support::{Project, Run, assert_has};

fn with_linkname(imports: &str, declarations: &str) -> Project {
    let main =
        format!("package main\nimport (_ \"unsafe\"; {imports})\n{declarations}\nfunc main() {{}}");
    Project::new(&[("main.go", &main)])
}

#[test]
fn only_what_the_standard_library_offers_can_be_pulled_in() {
    for (imports, symbol, params, is_accepted) in [
        ("", "runtime.gcenable", "", false),
        ("", "runtime.coroswitch", "", false),
        ("_ \"time\"", "time.(*Time).sec", "", false),
        ("", "runtime.nanotime", "", true),
        // Package reflect offers this method by a declaration without a body.
        ("_ \"reflect\"", "reflect.(*rtype).Name", "", true),
        ("\"time\"", "time.(*Time).sec", "...*time.Time", true),
    ] {
        let declarations =
            format!("//go:linkname f {symbol}\nfunc f({params})\nfunc Call() {{ f() }}");
        let project = with_linkname(imports, &declarations);
        for mut build in [project.go("build"), project.gannet("build")] {
            let output = build.exits_with(i32::from(!is_accepted));
            assert_eq!(output.contains(&format!("invalid reference to {symbol}")), !is_accepted);
        }
        project.gannet("build -ldflags=-checklinkname=0").ok();
    }
}

#[test]
fn directives_that_pull_nothing_in_are_accepted() {
    let unused = "//go:linkname f runtime.gcenable\nfunc f()\n//go:linkname\nfunc g() {}";
    with_linkname("", unused).gannet("build").ok();
}

#[test]
fn two_variables_cannot_share_a_symbol() {
    let project = with_linkname("", "//go:linkname a main.b\nvar a int\nvar b = 1");
    assert_has(&project.gannet("build").exits_with(1), "gives two variables the symbol main.b");
}

#[test]
fn a_directive_of_one_word_keeps_the_escapes_of_the_path() {
    let library = "package lib; import _ \"unsafe\"\n//go:linkname f\nfunc f() int { return 7 }";
    let main = "package main; import (_ \"unsafe\"; _ \"example.com/m/lib.v2\")
        //go:linkname f example.com/m/lib%2ev2.f
        func f() int
        func main() { println(f()) }";
    let project = Project::new(&[("main.go", main), ("lib.v2/lib.go", library)]);
    assert_eq!(project.build_and_run(""), "7\n");
}

#[test]
fn assembly_knows_aliases_and_whole_constants() {
    let main = "package main
        type cell[T any] struct { tag int32; value T }
        type instance = cell[int64]
        type literal = struct{ a, b, c int16 }
        const text, float, wide = \"é\\u00ad\\\"\", 2.0, 1<<70 + 5
        var stored [5]byte
        func layout() (a, b int)
        func main() { println(layout()); println(string(stored[:]) == text) }";
    let assembly = "#include \"go_asm.h\"
        #ifdef const_float
        a float has no place in the header
        #endif
        DATA ·stored(SB)/5, $const_text
        GLOBL ·stored(SB), 16, $5
        TEXT ·layout(SB), 4, $0-16
            MOVQ $instance_value, a+0(FP)
            MOVQ $literal__size, b+8(FP)
            RET
        ";
    let project = Project::new(&[("main.go", main), ("layout_amd64.s", assembly)]);
    assert_eq!(project.build_and_run(""), "8 6\ntrue\n");
    project.write("layout_amd64.s", &assembly.replace("literal__size", "const_wide"));
    assert_has(&project.gannet("build").exits_with(1), "1180591620717411303429");
}
