//! Libraries for C programs, and programs that open plugins.

use crate::support::{Project, Run, TINY};
use crate::verdicts::assert_refused;

const LIBRARY: &str = "package main\nimport \"C\"\nimport \"runtime\"\n\
    var base int\nfunc init() { base = 30 }\n\
    func deep(n int) int { if n == 0 { runtime.GC(); return 0 }; return deep(n-1) + 1 }\n\
    //export Add\nfunc Add(n C.int) C.int {\n\
    result := make(chan int)\ngo func() { result <- deep(int(n)) }()\n\
    return C.int(<-result + base)\n}\nfunc main() { panic(\"main ran\") }\n";

const CALLER: &str = "#include <pthread.h>\n#include <stdio.h>\n#include \"libadd.h\"\n\
    static void *other(void *it) { printf(\"%d\\n\", Add(10000)); return it; }\n\
    int main(void) { pthread_t thread; printf(\"%d\\n\", Add(12));\n\
    pthread_create(&thread, 0, other, 0); return pthread_join(thread, 0); }\n";

#[test]
fn c_calls_a_library_of_either_kind_through_its_header() {
    let project = Project::new(&[("add/main.go", LIBRARY), ("caller.c", CALLER)]);
    for (mode, file) in [("c-archive", "libadd.a"), ("c-shared", "libadd.so")] {
        // The second time, all comes from the cache.
        for _ in 0..2 {
            _ = std::fs::remove_file(project.root.join("libadd.h"));
            let line = format!("build -buildmode={mode} -o {file} ./add");
            assert_eq!(project.gannet(&line).env("GANNET_FALLBACK", "off").ok(), "");
        }
        project.command("/usr/bin/env", &format!("gcc -o caller caller.c ./{file} -pthread")).ok();
        assert_eq!(project.command("caller", "").ok(), "42\n10030\n");
    }
    project.gannet("build -buildmode=c-archive ./add").ok();
    assert!(project.root.join("add.a").is_file() && project.root.join("add.h").is_file());
}

#[test]
fn a_library_is_made_of_one_program() {
    let project = Project::new(&[("a/main.go", TINY), ("p/p.go", "package p\n")]);
    for packages in ["./p", "./..."] {
        let mut build = project.gannet(&format!("build -buildmode=c-shared {packages}"));
        assert_refused(&mut build, "needs one package, which must be named main");
    }
    let mut build = project.gannet("build -buildmode=c-shared -o a.so ./a");
    assert_refused(build.env("CGO_ENABLED", "0"), "needs cgo");
    assert_refused(&mut project.gannet("install -buildmode=c-shared ./a"), "GANNET_FALLBACK=off");
}

#[test]
fn a_program_that_opens_plugins_is_left_to_the_go_command() {
    let project = Project::new(&[
        ("main.go", "package main\nimport _ \"example.com/m/host\"\nfunc main() {}\n"),
        ("host/a.go", "package host\nimport \"plugin\"\nvar _, _ = plugin.Open(\"a.so\")\n"),
        ("host/a_test.go", "package host\nimport \"testing\"\nfunc TestIt(*testing.T) {}\n"),
    ]);
    for line in ["build", "run .", "test ./host"] {
        assert_refused(&mut project.gannet(line), "example.com/m/host opens plugins");
    }
    assert_eq!(project.gannet("build ./host").ok(), "");
    assert_eq!(project.gannet("run .").env("CGO_ENABLED", "0").ok(), "");
}
