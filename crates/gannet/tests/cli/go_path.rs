//! GOPATH mode, beside the go command.

use std::process::Command;

use crate::support::{Project, Run, assert_has, test_file};
use crate::verdicts::{ACCEPTED, assert_refused, assert_verdict};

/// A package whose constant `Where` is `place`.
fn placed(name: &str, place: &str) -> String {
    format!("package {name}\nconst Where = \"{place}\"\n")
}

/// A program that prints the `Where` of each of its imports.
fn printer(imports: &[&str]) -> String {
    let lines = imports.iter().enumerate().map(|(at, path)| format!("import p{at} \"{path}\"\n"));
    let places = Vec::from_iter((0..imports.len()).map(|at| format!("p{at}.Where"))).join(", ");
    format!("package main\n{}func main() {{ println({places}) }}\n", String::from_iter(lines))
}

/// Its `GOPATH` is the directories `one` and `twö 2`. The `go.mod` above them counts for nothing.
fn go_path(project: &Project) -> String {
    format!("{0}/one:{0}/twö 2", project.root.display())
}

fn within(project: &Project, directory: &str, mut command: Command) -> Command {
    command.current_dir(project.root.join(directory)).env("GOPATH", go_path(project));
    command.envs([("GO111MODULE", "off"), ("GOBIN", ""), ("GANNET_FALLBACK", "off")]);
    command
}

#[test]
fn imports_go_to_the_nearest_vendor_folder_and_then_through_the_list() {
    let project = Project::new(&[
        ("one/src/app/cmd/main.go", &printer(&["a", "b", "c", "d", "e", "m/v2/p"])),
        ("one/src/app/go.mod", "module app\n"),
        ("one/src/app/cmd/vendor/a/a.go", &placed("a", "near")),
        ("one/src/app/vendor/a/a.go", &placed("a", "far")),
        ("one/src/app/vendor/b/b.go", &placed("b", "far")),
        ("one/src/app/vendor/c/README", "A folder without Go files hides nothing."),
        ("one/src/vendor/c/c.go", &placed("c", "top")),
        ("one/src/d/d.go", &placed("d", "one")),
        ("twö 2/src/d/d.go", &placed("d", "two")),
        ("twö 2/src/e/e.go", &placed("e", "two")),
        ("twö 2/src/m/go.mod", "module \"m/v2\"\r\n"),
        ("twö 2/src/m/p/p.go", "package p // import \"m/v2/p\"\nconst Where = \"v2\"\n"),
    ]);
    for (directory, line) in [("", "run app/cmd"), ("one/src/app/cmd", "run main.go")] {
        let printed = within(&project, directory, project.gannet(line)).ok();
        assert_eq!(printed, "near far top one two v2\n");
    }
    for (directory, line) in
        [("", "list app/... d/... m/..."), ("twö 2", "list ./src/..."), ("one/src", "list ./...")]
    {
        let [ours, stock] = [project.gannet(line), project.go(line)];
        // The go command takes an import comment to the letter when it is not imported.
        project.write("twö 2/src/m/p/p.go", &placed("p", "v2"));
        assert_eq!(within(&project, directory, ours).ok(), within(&project, directory, stock).ok());
    }
}

#[test]
fn imports_are_refused_as_the_go_command_refuses_them() {
    let project = Project::new(&[
        ("one/src/a/internal/x/x.go", &placed("x", "")),
        ("one/src/a/vendor/v/v.go", &placed("v", "")),
        ("one/src/a/inside/main.go", &printer(&["a/internal/x", "v"])),
        ("twö 2/src/a/elsewhere/main.go", &printer(&["a/internal/x"])),
        ("one/src/long/main.go", &printer(&["a/vendor/v"])),
        ("one/src/hidden/main.go", &printer(&["v"])),
        ("one/src/relative/main.go", &printer(&["../moved"])),
        ("one/src/moved/m.go", "package m /* import \"new/home\" */\nconst Where = 0\n"),
    ]);
    let list = go_path(&project);
    for (line, message) in [
        ("list -deps a/inside", ACCEPTED),
        ("list -deps a/elsewhere", "it is internal to"),
        ("list -deps long", "goes by its own path, v"),
        ("list -deps hidden", "cannot find the package v in any of"),
        ("list -deps relative", "has to write the full import path"),
        ("list moved", "must be imported as new/home"),
        ("list -mod=mod a/inside", "-mod needs modules"),
        ("list -m", "no modules in GOPATH mode"),
        ("install example.com/tool@v1.0.0", "needs modules"),
    ] {
        assert_verdict(&project, line, &[("GO111MODULE", "off"), ("GOPATH", &list)], message);
    }
}

#[test]
fn outside_gopath_imports_may_be_relative_and_no_pass_is_remembered() {
    let project = Project::new(&[
        ("../loose é/main.go", &printer(&["./p"])),
        ("../loose é/p/p.go", &placed("p", "beside")),
        ("../loose é/p/p_test.go", &test_file("", "")),
    ]);
    for mode in ["off", "auto"] {
        let gannet = |line| {
            let mut command = within(&project, "../loose é", project.gannet(line));
            command.env("GO111MODULE", mode);
            command
        };
        assert_eq!(gannet("run .").ok(), "beside\n");
        let tested = gannet("test ./p").ok();
        assert!(tested.contains("/loose_é/p\t") && !tested.contains("cached"), "{tested}");
        assert_refused(&mut gannet("install"), "set GOBIN");
    }
}

#[test]
fn install_writes_into_the_entry_that_has_the_package() {
    let main = "package main\nimport \"lib\"\n\
        func main() { defer func() { println(lib.Where, recover() == nil) }(); panic(nil) }\n";
    let exported = "package main\nimport \"C\"\n//export F\nfunc F() {}\nfunc main() {}\n";
    let project = Project::new(&[
        ("one/src/lib/lib.go", &placed("lib", "lib")),
        ("twö 2/src/tool/v2/main.go", main),
        ("twö 2/src/c/lib/main.go", exported),
    ]);
    within(&project, "", project.gannet("install lib tool/...")).ok();
    // Programs get the defaults of Go 1.20, in which `panic(nil)` recovers as nil.
    assert_eq!(project.command("twö 2/bin/v2", "").ok(), "lib true\n");
    let folder = gannet_build::system::HOST.join("_");
    let archive = project.read(&format!("one/pkg/{folder}/lib.a"));
    assert_has(&String::from_utf8_lossy(&archive), "Where");

    let header = format!("twö 2/pkg/{folder}_x_shared/c/lib.h");
    for _ in 0..2 {
        within(&project, "", project.gannet("install -buildmode=c-archive -installsuffix x c/lib"))
            .ok();
        assert_has(&String::from_utf8_lossy(&project.read(&header)), "void F(");
        assert!(project.read(&header.replace(".h", ".a")).starts_with(b"!<arch>\n"));
        std::fs::remove_file(project.root.join(&header)).unwrap();
    }
}
