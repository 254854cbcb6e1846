//! `build`, `run`, `install` and `check`, and their flags.

use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;

use crate::support::{GANNET, GOROOT, Project, Run, TINY, assert_has, files_below, wait_until};

const SHOW_FILE: &str = "package main\nimport \"runtime\"\n\
    func main() { _, file, line, _ := runtime.Caller(0); println(file, line) }\n";

#[test]
fn run_passes_arguments_and_reports_the_status() {
    let source =
        "package main\nimport \"os\"\nfunc main() { println(os.Args[1]); os.Exit(len(os.Args)) }\n";
    let project = Project::new(&[("main.go", source)]);
    assert_eq!(project.gannet("run . -x b").exits_with(1), "-x\nexit status 3\n");
    assert_eq!(project.gannet("run main.go a").exits_with(1), "a\nexit status 2\n");
}

#[test]
fn executables_get_the_names_that_go_gives() {
    let project = Project::new(&[("main.go", TINY), ("cmd/tool/v2/main.go", TINY)]);
    project.gannet("build").ok();
    project.gannet("build main.go").ok();
    project.gannet("build -C cmd -o ../out/ ./...").ok();
    project.gannet("install ./...").env("GOBIN", project.root.join("bin")).ok();
    for name in ["m", "main", "out/tool", "bin/m", "bin/tool"] {
        assert_eq!(project.command(name, "").ok(), "hello\n");
    }
}

#[test]
fn a_failed_build_harms_no_file() {
    let project = Project::new(&[("main.go", TINY)]);
    assert_has(&project.gannet("build -o main.go").exits_with(1), "will not overwrite");
    assert_eq!(project.build_and_run(""), "hello\n");
    project.gannet("build -o /dev/null").ok();
    project.write("main.go", "package main\n\nfunc main() { absent() }\n");
    assert_has(
        &project.gannet("build -o program").exits_with(1),
        "# example.com/m\n./main.go:3:15: ",
    );
    project.gannet("build -o /dev/null").exits_with(1);
    assert_eq!(project.command("program", "").ok(), "hello\n");
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());
}

#[test]
fn check_goes_on_after_a_package_fails() {
    let project = Project::new(&[
        ("a/a.go", "package a\nvar A int = \"\"\n"),
        ("b/b.go", "package b\n\nvar B string = 1\n"),
        ("c/c.go", "package c\n"),
        ("c/c_test.go", "package c\nvar C = absent\n"),
    ]);
    let places = |line| {
        let text = project.gannet(line).exits_with(1);
        let errors = text.lines().filter(|line| !line.starts_with('\t'));
        errors.map(|line| line.split(": ").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(places("check ./..."), ["a/a.go:2:13", "b/b.go:3:16"]);
    assert_eq!(places("check --tests ./b ./c"), ["b/b.go:3:16", "c/c_test.go:2:9"]);
    assert_eq!(project.gannet("check ./c").ok(), "");
}

#[test]
fn files_and_paths_may_be_as_people_save_them() {
    let files = [
        ("go.mod", "\u{feff}module example.com/m\r\n\r\ngo 1.26\r\n"),
        (
            "été 1.go",
            &format!("\u{feff}//go:build linux\r\n\r\n{}", SHOW_FILE.replace('\n', "\r\n")),
        ),
        ("no.go", "\u{feff}//go:build windows\r\n\r\npackage other"),
    ];
    let project = Project::named("it's a \"dossier\" é$x", &files);
    assert_eq!(project.build_and_run(""), format!("{}/été 1.go 5\n", project.root.display()));
    assert_eq!(project.build_and_run("-trimpath"), "example.com/m/été 1.go 5\n");
}

#[test]
fn flags_reach_the_tools() {
    let project = Project::new(&[
        ("main.go", "package main\nvar version string\nfunc main() { println(version, kind) }\n"),
        ("plain.go", "//go:build !extra\npackage main\nconst kind = \"plain\"\n"),
        ("extra.go", "//go:build extra\npackage main\nconst kind = \"extra\"\n"),
        ("../other.go", "package main\nconst kind = \"overlaid\"\n"),
        ("../overlay.json", r#"{"Replace": {"plain.go": "", "new.go": "../other.go"}}"#),
    ]);
    assert_eq!(project.build_and_run("-tags extra -ldflags=-X=main.version=v7"), "v7 extra\n");
    assert_eq!(project.build_and_run("-overlay ../overlay.json -gcflags=-N"), " overlaid\n");
    assert_eq!(project.gannet("run .").env("GOFLAGS", "-tags=extra -count=1").ok(), " extra\n");
    assert_has(&project.gannet("build -nonsense").exits_with(2), "there is no flag -nonsense");
}

#[test]
fn build_information_is_what_go_records() {
    let project = Project::new(&[
        (
            "go.mod",
            "module example.com/m\ngo 1.22\ngodebug tlssha1=0\nrequire a.b/lib v1.0.0\nreplace a.b/lib => ./lib\n",
        ),
        ("main.go", "//go:debug panicnil=1\npackage main\nimport _ \"a.b/lib\"\nfunc main() {}\n"),
        ("lib/go.mod", "module a.b/lib\n"),
        ("lib/lib.go", "package lib\n"),
    ]);
    let git = |line: &str| {
        let mut command = Command::new("git");
        command.current_dir(&project.root).args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
        ]);
        command.args(line.split(' ')).ok()
    };
    for line in
        ["init -q", "add .", "commit -qm first", "tag v1.2.3", "commit -qm second --allow-empty"]
    {
        git(line);
    }
    project.gannet("build -tags=a,b -o ../program").ok();
    let ours = project.go("version -m ../program").ok();
    assert_has(&ours, "\tmod\texample.com/m\tv1.2.4-0.");
    project.go("build -tags=a,b -o ../program").ok();
    let stamp = format!("\tbuild\tgannet.version={}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(ours, project.go("version -m ../program").ok() + &stamp);
}

#[test]
fn assembly_and_embedded_files_are_built() {
    let source = "package main\nimport \"embed\"\n//go:embed data\nvar data embed.FS\nconst offset = 40\n\
        func add(int) int\nfunc main() {\n\tall, _ := data.ReadDir(\"data\")\n\
        \ttext, _ := data.ReadFile(\"data/a b.txt\")\n\tprintln(add(2), len(all), string(text))\n}\n";
    let assembly = "#include \"go_asm.h\"\nTEXT ·add(SB), 4, $0-16\n\tMOVQ x+0(FP), AX\n\
        \tADDQ $const_offset, AX\n\tMOVQ AX, ret+8(FP)\n\tRET\n";
    let files = [
        ("main.go", source),
        ("add_amd64.s", assembly),
        ("data/a b.txt", "one"),
        ("data/.hidden", ""),
    ];
    let project = Project::new(&files);
    assert_eq!(project.build_and_run(""), "42 1 one\n");
    project.write("data/a b.txt", "two");
    project.write("main.go", &source.replace("40", "50"));
    assert_eq!(project.build_and_run(""), "52 1 two\n");
}

#[test]
fn assembly_of_only_comments_allows_functions_without_bodies_and_runs_no_tool() {
    let main = "package main\nimport _ \"unsafe\"\n//go:linkname now runtime.nanotime\nfunc now() int64\n\
        func unused()\nfunc main() { println(now() > 0) }\n";
    let project = Project::new(&[("main.go", main), ("empty.s", "// Nothing.\n\n")]);
    assert!(!project.gannet("build -x -o program").ok().contains("empty.s"));
    assert_eq!(project.command("program", "").ok(), "true\n");
    project.write("empty.s", "// Something.\nnonsense\n");
    assert_has(&project.gannet("build").exits_with(1), "empty.s");
}

#[test]
fn cgo_calls_both_ways_and_links_either_way() {
    let source = "package main\n\n// #cgo linux CFLAGS: -DBASE=6\n// #cgo windows CFLAGS: -DBASE=0\n\
        // int twice(void);\nimport \"C\"\n\n//export seven\nfunc seven() C.int { return 7 }\n\
        func main() { println(C.twice()) }\n";
    let c = "#include \"_cgo_export.h\"\nint twice(void) { return BASE * seven(); }\n";
    let project = Project::new(&[("main.go", source), ("twice.c", c)]);
    assert_eq!(project.build_and_run(""), "42\n");
    assert_eq!(project.build_and_run("-ldflags=-linkmode=internal"), "42\n");
    project.write("main.go", &source.replace("-DBASE=6", "-fplugin=x.so"));
    assert_has(&project.gannet("build").exits_with(1), "main.go:3: `-fplugin=x.so` is not allowed");
}

/// With this import the system's linker sees every function, and two instances here have one name.
#[test]
fn a_program_that_imports_plugin_links() {
    let source = "package main\nimport _ \"plugin\"\ntype ID int\n\
        //go:noinline\nfunc twice[T ~int](x T) T { return 2 * x }\n\
        func main() { println(twice(1), twice(ID(2))) }\n";
    assert_eq!(Project::new(&[("main.go", source)]).build_and_run(""), "2 4\n");
}

#[test]
fn a_position_independent_executable_runs() {
    assert_eq!(Project::new(&[("main.go", TINY)]).build_and_run("-buildmode=pie"), "hello\n");
}

#[test]
fn what_gannet_does_not_target_goes_to_go_with_a_notice() {
    let project = Project::new(&[("p.go", "package p\n")]);
    let for_arm = || {
        let mut command = project.gannet("build -why");
        command.env("GOARCH", "arm");
        command
    };
    let notice = "gannet: Gannet does not build for GOARCH=arm, so the go command takes over\n";
    assert_eq!(for_arm().ok(), notice);
    assert_has(&for_arm().env("GANNET_FALLBACK", "off").exits_with(1), "GANNET_FALLBACK=off");
    assert_eq!(project.gannet("env GOARCH").ok(), "amd64\n");
}

#[test]
fn a_missing_distribution_is_explained() {
    let mut project = Project::new(&[("../old/VERSION", "go1.21.0\n")]);
    project.use_empty_cache();
    let text = project
        .gannet("build")
        .env("GOROOT", project.beside("old"))
        .env("GOMODCACHE", project.beside("modules"))
        .env("PATH", "")
        .exits_with(1);
    for part in ["old holds go1.21.0", "PATH: there is no `go`", "https://go.dev/dl/"] {
        assert_has(&text, part);
    }
    project.gannet("list unsafe").env("GOROOT", &*GOROOT).env("PATH", "").ok();
}

#[test]
fn the_go_command_can_use_gannet_as_its_compiler() {
    let project = Project::new(&[
        (
            "main.go",
            "package main\nimport \"example.com/m/a\"\nfunc main() { println(a.New(20).Next().Get()) }\n",
        ),
        (
            "a/a.go",
            "package a\nimport \"example.com/m/b\"\nfunc New(n int) b.Box[int] { return b.Box[int]{n * 2} }\n",
        ),
        (
            "b/b.go",
            "package b\ntype Box[T ~int] struct{ V T }\nfunc (b Box[T]) Get() T { return b.V }\n\
            func (b Box[T]) Next() Box[T] { return Box[T]{b.V + T(step())} }\nfunc step() int { return 2 }\n",
        ),
    ]);
    let mut command = project.go("run");
    command.env("GOCACHE", project.beside("go-cache")).arg(format!("-toolexec='{GANNET}'"));
    assert_eq!(command.arg(".").ok(), "42\n");

    project.write(
        "c/c.go",
        "package c\nimport \"example.com/m/a\"\nvar X = a.New(1).V\nvar Y = X != 1 || X != 2\n",
    );
    let go = |line| {
        let mut command = project.go(line);
        command.env("GOCACHE", project.beside("go-cache"));
        command.env("GOFLAGS", format!("'-toolexec={GANNET}'"));
        command
    };
    assert_has(&go("vet ./c").exits_with(1), "suspect or");
    assert_has(&go("test ./c").exits_with(1), "suspect or");
    go("build -o program").ok();
    assert_has(&go("version -m program").ok(), "\tbuild\tgannet.version=");
}

#[test]
fn timings_are_a_chrome_trace() {
    let project = Project::new(&[("main.go", TINY)]);
    project.gannet("build --timings trace.json").ok();
    let trace: serde_json::Value = serde_json::from_slice(&project.read("trace.json")).unwrap();
    let names: Vec<_> =
        trace["traceEvents"].as_array().unwrap().iter().map(|event| &event["name"]).collect();
    assert_eq!(
        names,
        [
            "load",
            "check example.com/m",
            "generate example.com/m",
            "object example.com/m",
            "link example.com/m"
        ]
    );
}

fn interrupt(mut child: std::process::Child) -> Option<i32> {
    crate::support::signal(&child, "INT");
    child.wait().unwrap().code()
}

#[test]
fn watch_runs_again_after_an_edit() {
    let project = Project::new(&[("p.go", "package p\n")]);
    let log = project.beside("log");
    let child =
        project.gannet("check --watch").stderr(File::create(&log).unwrap()).spawn().unwrap();
    let has = |part| fs::read_to_string(&log).unwrap().contains(part);
    wait_until(|| has("ok; waiting"));
    project.write("q.go", "package p\nvar _ = absent\n");
    wait_until(|| has("failed; waiting"));
    assert!(has("q.go:2:9: "));
    assert_eq!(interrupt(child), Some(130));
}

#[test]
fn an_interrupt_stops_the_children_and_cleans_up() {
    let test = "package p\nimport (\"os\"; \"strconv\"; \"testing\"; \"time\")\nfunc TestWait(*testing.T) {\n\
        \tos.WriteFile(\"new\", []byte(strconv.Itoa(os.Getpid())), 0o666)\n\tos.Rename(\"new\", \"pid\")\n\
        \ttime.Sleep(time.Hour)\n}\n";
    let project = Project::new(&[("p_test.go", test), ("../temporary/.keep", "")]);
    let child = project.gannet("test").env("TMPDIR", project.beside("temporary")).spawn().unwrap();
    wait_until(|| project.root.join("pid").exists());
    assert_eq!(interrupt(child), Some(1));
    let executable = format!("/proc/{}/exe", String::from_utf8(project.read("pid")).unwrap());
    wait_until(|| Path::new(&executable).read_link().is_err());
    assert_eq!(files_below(&project.beside("temporary")).len(), 1);
}
