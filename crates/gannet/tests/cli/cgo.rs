//! cgo: which flags a package may ask for, and that no input of its C is left out of the key.

use std::process::Command;

use crate::support::{Project, Run, assert_has};
use crate::verdicts::{assert_refused, script};

fn program(preamble: &str) -> String {
    format!(
        "package main\n\n/*\n{preamble}\n*/\nimport \"C\"\n\nfunc main() {{ println(C.answer()) }}\n"
    )
}

fn answering(value: &str) -> String {
    format!("int answer(void) {{ return {value}; }}\n")
}

#[test]
fn a_flag_that_is_not_listed_is_refused_before_any_tool_sees_it() {
    let project = Project::new(&[]);
    for (line, message) in [
        ("LDFLAGS: -Wl,--wrap,-plugin a.so", "`-Wl,--wrap,-plugin` is not allowed in LDFLAGS"),
        ("CFLAGS: -fno-such-thing", "`-fno-such-thing` is not allowed in CFLAGS"),
        ("CFLAGS: -DA=(1)", "special characters"),
        ("pkg-config: --log-file=a b", "`--log-file=a` is not allowed"),
        ("pkg-config: @b", "`@b` is not allowed"),
        ("FLAGS: -O2", "not a kind of flag"),
    ] {
        project.write("main.go", &program(&format!("#cgo {line}\n{}", answering("1"))));
        assert_refused(&mut project.gannet("check"), message);
    }
    project.write("main.go", &program(&format!("#cgo CFLAGS: -fwrapv -O1\n{}", answering("1"))));
    let check = || project.gannet("check");
    check().env("CGO_CFLAGS_ALLOW", "-fw.*").ok();
    assert_refused(
        check().env("CGO_CFLAGS_ALLOW", "-.*").env("CGO_CFLAGS_DISALLOW", "-O1"),
        "`-O1`",
    );
}

#[test]
fn a_very_long_list_of_flags_reaches_cgo() {
    let flags: String = (0..6000).map(|n| format!(" -Wl,-rpath,/no/such/place/{n}")).collect();
    let source = program(&format!("#cgo LDFLAGS:{flags}\n{}", answering("1")));
    Project::new(&[("main.go", &source)]).gannet("check").ok();
}

#[test]
fn a_header_anywhere_and_the_answer_of_pkg_config_are_inputs() {
    let preamble = format!(
        "#cgo pkg-config: --define-prefix found\n#include \"my dir/a.h\"\n{}",
        answering("A + B")
    );
    let project =
        Project::new(&[("main.go", &program(&preamble)), ("my dir/a.h", "#define A 1\n")]);
    let config =
        script(&project, "config", "[ $1 = --static ] && [ $2 = --cflags ] && echo -DB=$B; true");
    let run = |line: &str, b| {
        project.gannet(line).env("PKG_CONFIG", format!("{config} --static")).env("B", b).ok()
    };
    assert_eq!(run("run .", "10"), "11\n");
    assert_eq!(run("run -why .", "10"), "11\n");
    assert_eq!(run("run .", "20"), "21\n");
    project.write("my dir/a.h", "#define A 2\n");
    assert_eq!(run("run .", "20"), "22\n");
}

#[test]
fn a_library_that_is_linked_is_an_input() {
    let source = program("#cgo LDFLAGS: ${SRCDIR}/lib/a.o\nint answer(void);");
    let project = Project::named("lib@v1.0.0", &[("main.go", &source)]);
    for value in ["1", "2"] {
        project.write("lib/a.c", &answering(value));
        Command::new("gcc").args(["-c", "a.c"]).current_dir(project.root.join("lib")).ok();
        assert_eq!(project.build_and_run(""), format!("{value}\n"));
    }
}

#[test]
fn the_compiler_of_each_language_is_an_input() {
    let cxx = format!("extern \"C\" {}", answering("RELEASE"));
    let project = Project::new(&[("main.go", &program("int answer(void);")), ("a.cc", &cxx)]);
    for release in ["8", "9"] {
        let compiler = script(&project, "cxx", &format!("exec gcc -DRELEASE={release} \"$@\""));
        assert_eq!(project.gannet("run .").env("CXX", compiler).ok(), format!("{release}\n"));
    }
}

#[test]
fn an_overlay_replaces_a_header_for_the_c_and_the_go() {
    let source =
        program("#include \"a.h\"\nint answer(void);").replace("C.answer()", "C.answer(), C.A");
    let project = Project::new(&[
        ("main.go", &source),
        ("a.h", "#define A 1\n"),
        ("a.c", &format!("#include \"a.h\"\n{}", answering("A"))),
        ("../unsaved.h", "#define A 2\n"),
        ("../overlay.json", r#"{"Replace": {"a.h": "../unsaved.h"}}"#),
    ]);
    assert_eq!(project.build_and_run("-overlay ../overlay.json"), "2 2\n");
}

#[test]
fn a_header_that_is_edited_and_restored_while_it_is_read_poisons_nothing() {
    let project = Project::new(&[
        ("main.go", &program("int answer(void);")),
        ("a.cc", &format!("#include \"deep/a.h\"\nextern \"C\" {}", answering("A"))),
        ("deep/a.h", "#define A 42\n"),
    ]);
    let body = "case \"$*\" in *a.cc*) if mkdir ../edited 2>/dev/null; then\n\
        sed -i s/42/13/ deep/a.h; trap 'sed -i s/13/42/ deep/a.h' EXIT\nfi;; esac\ngcc \"$@\"";
    let compiler = script(&project, "cxx", body);
    let run = || {
        let mut command = project.gannet("run .");
        command.env("CXX", &compiler);
        command
    };
    assert_has(&run().exits_with(1), "deep/a.h changed during the build");
    assert_eq!(run().ok(), "42\n");
}

#[test]
fn trimpath_hides_the_place_of_any_header_in_the_tree() {
    let main = "package main\n// #cgo CFLAGS: -I../c\n// #include \"where.h\"\nimport \"C\"\n\
        func main() { println(C.GoString(C.where())) }\n";
    let header = "static const char *where(void) { return __FILE__; }\n";
    let project = Project::new(&[
        ("go.mod", "module example.com/m\ngo 1.26\nrequire a.b/v v1.0.0\n"),
        ("app/main.go", main),
        ("c/where.h", header),
        ("vendor/modules.txt", "# a.b/v v1.0.0\n## explicit\na.b/v/app\n"),
        ("vendor/a.b/v/app/main.go", main),
        ("vendor/a.b/v/c/where.h", header),
    ]);
    assert_eq!(project.build_and_run("-trimpath ./app"), "/_/example.com/m/c/where.h\n");
    assert_eq!(project.build_and_run("-trimpath a.b/v/app"), "/_/vendor/a.b/v/c/where.h\n");
}
