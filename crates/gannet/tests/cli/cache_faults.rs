//! Builds go on, and stay right, whatever others do to the cache and the source meanwhile.

use std::process::Command;

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::script;

#[test]
fn a_read_only_cache_serves_old_and_new_code() {
    let mut project = Project::new(&[("main.go", TINY)]);
    let cache = project.use_runtime_cache();
    project.gannet("build -o first").ok();
    Command::new("chmod").args(["-R", "a-w"]).arg(&cache).ok();
    assert_eq!(project.unprivileged("build -o second").ok(), "");
    project.write("main.go", &TINY.replace("hello", "new"));
    let text = project.unprivileged("run .").ok();
    Command::new("chmod").args(["-R", "u+w"]).arg(&cache).ok();
    assert_has(&text, "is read-only, so nothing is kept\nnew\n");
}

#[test]
fn a_build_outlasts_a_cache_that_is_emptied_again_and_again() {
    let mut project = Project::new(&[("main.go", TINY)]);
    let cache = project.use_runtime_cache();
    let mut build = project.gannet("build -o program").spawn().unwrap();
    while build.try_wait().unwrap().is_none() {
        let mut clean = project.gannet("clean -cache");
        clean.env("GOCACHE", cache.join("of-go")).ok();
    }
    assert!(build.wait().unwrap().success());
    assert_eq!(project.command("program", "").ok(), "hello\n");
}

#[test]
fn an_edit_that_is_undone_while_a_tool_runs_is_not_kept() {
    let main =
        "package main\n// int answer(void);\nimport \"C\"\nfunc main() { println(C.answer()) }\n";
    let project =
        Project::new(&[("main.go", main), ("answer.c", "int answer(void) { return 42; }\n")]);
    let body = "case \"$*\" in *answer.c*) if mkdir ../edited; then\n\
        sed -i s/42/13/ answer.c; trap 'sed -i s/13/42/ answer.c' EXIT\nfi 2>/dev/null;; esac\ngcc \"$@\"";
    let compiler = script(&project, "cc", body);
    let build = || {
        let mut command = project.gannet("build -o program");
        command.env("CC", &compiler);
        command
    };
    assert_has(&build().exits_with(1), "answer.c changed during the build");
    build().ok();
    assert_eq!(project.command("program", "").ok(), "42\n");
}

#[test]
fn what_assembly_includes_is_an_input_wherever_it_is() {
    let assembly = "#include \"own.h\"\nTEXT ·sum(SB), 4, $0-8\n\tMOVQ $(A+B), AX\n\tMOVQ AX, ret+0(FP)\n\tRET\n";
    let own = |value| format!("#include \"../common/b.inc\"\n#define A {value}\n");
    let project = Project::new(&[
        ("app/main.go", "package main\nfunc sum() int\nfunc main() { println(sum()) }\n"),
        ("app/sum.s", assembly),
        ("app/own.h", &own(10)),
        ("other/own.h", &own(20)),
        ("common/b.inc", "#define B 1\n"),
        ("overlay.json", r#"{"Replace": {"app/own.h": "other/own.h"}}"#),
    ]);
    assert_eq!(project.build_and_run("./app"), "11\n");
    project.write("common/b.inc", "#define B 2\n");
    assert_eq!(project.build_and_run("./app"), "12\n");
    assert_eq!(project.build_and_run("-overlay overlay.json ./app"), "22\n");
}

/// Builds with a `GOCACHEPROG` helper that says `greeting`, and runs `answer` for each request.
fn with_helper(greeting: &str, answer: &str) -> (Project, Command) {
    let mut project = Project::new(&[("p.go", "package p\n")]);
    project.use_empty_cache();
    let body = format!(
        "echo '{greeting}'\nwhile read -r line; do case $line in '{{'*)\n\
        id=${{line#*'\"ID\":'}}; id=${{id%%[!0-9]*}}; echo \"$line\" >> requests\n{answer};; esac; done"
    );
    let mut command = project.gannet("build");
    command.env("GOCACHEPROG", script(&project, "helper", &body));
    (project, command)
}

const GREETING: &str = r#"{"KnownCommands": ["get", "put", "close"]}"#;

#[test]
fn a_helper_may_write_json_in_any_way_that_go_reads() {
    let greeting = r#"{"id": 0, "knownCommands": ["get", "put"], "err": null, "extra": 1}"#;
    let (project, mut build) =
        with_helper(greeting, r#"echo "{\"id\": $id, \"miss\": true, \"DiskPath\": null}""#);
    assert_eq!(build.ok(), "");
    assert_has(&String::from_utf8(project.read("requests")).unwrap(), "\"put\"");
}

#[test]
fn a_helper_that_fails_is_named_and_holds_nothing_up() {
    for (answer, message) in [
        ("exit 1", "ended early"),
        (r#"echo '{"ID": 999}'"#, "request 999 that was not made"),
        ("echo nonsense", "no answer"),
        (r#"echo "{\"ID\": $id, \"Err\": \"over quota\"}""#, "failed to get: over quota"),
        (r#"echo "{\"ID\": $id, \"DiskPath\": \"absent\"}""#, "named the file `absent`"),
    ] {
        let (_project, mut build) = with_helper(GREETING, answer);
        let text = build.ok();
        assert_has(&text, message);
        assert_eq!(text.matches("GOCACHEPROG").count(), 1, "{text}");
    }
    let (_project, mut build) = with_helper(r#"{"KnownCommands": []}"#, ":");
    assert_has(&build.exits_with(1), "did not list its commands");
}

#[test]
fn a_helper_may_live_on_after_it_has_shut_its_output() {
    // It stays until the project is removed.
    let answer = r#"echo "{\"ID\": $id, \"Miss\": true}"
        case $line in *close*) exec >&- 2>&-; while [ -e go.mod ]; do sleep 0.1; done; esac"#;
    let (_project, mut build) = with_helper(GREETING, answer);
    assert_eq!(build.ok(), "");
}
