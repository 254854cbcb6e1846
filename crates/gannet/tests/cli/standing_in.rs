//! Gannet under the name `go`, and the commands whose children get it under that name.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{GOROOT, Project, Run, assert_has, test_file};

/// Says which compiler built it, and what its arguments are.
const WHO: &str = "package main\nimport (\"fmt\"; \"os\"; \"runtime/debug\")\nfunc main() {\n\
    info, _ := debug.ReadBuildInfo()\n\
    fmt.Printf(\"%s %q\\n\", info.Settings[len(info.Settings)-1].Key, os.Args[1:])\n\
    if len(os.Args) > 2 && os.Args[1] == \"fail\" { os.Exit(7) }\n}\n";

fn shim(project: &Project) -> PathBuf {
    let directory = project.beside("the shim");
    let printed = project.gannet("shim").arg(&directory).ok();
    assert_eq!(printed.trim_end(), directory.to_str().unwrap());
    directory
}

/// Runs `script` with the link first on `PATH`.
fn with_shim(project: &Project, script: &str) -> Command {
    let path =
        format!("{}:{}:/usr/bin:/bin", shim(project).display(), GOROOT.join("bin").display());
    let mut command = project.command("/usr/bin/timeout", "300 sh -c");
    command.arg(script).env("PATH", path).env("GANNET_FALLBACK", "off");
    command
}

#[test]
fn the_link_is_made_and_removed_and_nothing_else_is() {
    let project = Project::new(&[("bin/go", "precious")]);
    let directory = shim(&project);
    assert_eq!(shim(&project), directory);
    project.gannet("shim --remove").arg(&directory).ok();
    assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
    for line in ["shim bin", "shim --remove bin"] {
        assert_has(&project.gannet(line).exits_with(1), "is not a link to Gannet");
    }
    assert_eq!(project.read("bin/go"), b"precious");
    let printed = project.gannet("shim").env("XDG_DATA_HOME", project.beside("data")).ok();
    assert_eq!(printed.trim_end(), project.beside("data/gannet/bin").to_str().unwrap());
}

#[test]
fn under_the_name_go_it_answers_as_go_does() {
    let project = Project::new(&[("main.go", WHO)]);
    for line in ["version", "env GOROOT GOMOD GOVERSION", "help mod tidy", "mod graph", "list -m"] {
        assert_eq!(with_shim(&project, &format!("go {line}")).ok(), project.go(line).ok());
    }
    assert_eq!(with_shim(&project, "go biuld").exits_with(2), project.go("biuld").exits_with(2));
    assert_eq!(with_shim(&project, "go run . a").ok(), "gannet.version [\"a\"]\n");
}

#[test]
fn a_test_that_runs_go_gets_what_ran_it() {
    let body =
        "out, _ := exec.Command(\"go\", \"run\", \"..\").CombinedOutput(); t.Log(string(out))";
    let project = Project::new(&[("main.go", WHO), ("p/p_test.go", &test_file("os/exec", body))]);
    assert_has(&with_shim(&project, "go test -v ./p").ok(), "gannet.version []");
}

#[test]
fn generate_runs_what_go_does() {
    let directives = "package p\n\
        //go:generate echo $GOFILE:$GOLINE ${GOPACKAGE}x $DOLLAR \"a\\tb\" $GOOS $ABSENT.\r\n\
        //go:generate -command say echo said\n\
        //go:generate\tsay it\n\
        // go:generate echo no\n\
        //go:generate sh -c \"basename $PWD\"\n";
    let project = Project::new(&[
        ("p/b.go", directives),
        ("p/a_test.go", "package p_test\n//go:generate echo $GOPACKAGE\n"),
        ("p/c.go", "//go:build generate\n\npackage p\n//go:generate echo tagged\nnot Go\n"),
        ("p/d.go", "//go:build never\n\npackage p\n//go:generate echo never\n"),
    ]);
    for flags in ["./...", "-n ./p", "-x -v p/b.go", "-run say ./p", "-skip FILE|sh ./p"] {
        let line = format!("generate {flags}");
        assert_eq!(project.gannet(&line).ok(), project.go(&line).ok(), "{line}");
    }
    project.write("p/b.go", "package p\n//go:generate false\n//go:generate echo after\n");
    let text = project.gannet("generate p/b.go").exits_with(1);
    assert_eq!(text, "p/b.go:2: running \"false\": exit status 1\n");
}

#[test]
fn generators_and_tools_are_built_by_gannet() {
    let project = Project::new(&[
        ("go.mod", "module example.com/m\n\ngo 1.26\n\ntool example.com/m/who\n"),
        ("who/main.go", WHO),
        ("p.go", "package p\n//go:generate go run ./who 1\n//go:generate go tool who 2\n"),
    ]);
    assert_eq!(project.gannet("generate").ok(), "gannet.version [\"1\"]\ngannet.version [\"2\"]\n");
    assert_has(&project.gannet("tool who fail -x").exits_with(7), r#"["fail" "-x"]"#);
    assert_eq!(project.gannet("tool").ok(), project.go("tool").ok());
    assert_eq!(project.gannet("tool link -V").ok(), project.go("tool link -V").ok());
    assert_has(&project.gannet("tool absent").exits_with(1), "there is no tool `absent`");

    let path = project.gannet("tool -n test2json").ok();
    assert_has(&project.go("version -m").arg(path.trim_end()).ok(), "gannet.version");
}
