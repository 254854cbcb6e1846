//! Help, completions and advice, and the commands that answer questions.

use crate::support::{Project, Run, TINY, assert_has, test_file};

#[test]
fn each_command_has_help_and_takes_the_flags_that_it_shows() {
    let project = Project::new(&[]);
    let overview = project.gannet("help").ok();
    let lines = overview.lines().skip_while(|&line| line != "Commands:").skip(1);
    for name in lines.map_while(|line| line.split_whitespace().next()) {
        let page = project.gannet(&format!("help {name}")).ok();
        assert_has(&page, &format!("Usage: gannet {name}"));
        if name != "help" {
            assert_eq!(project.gannet(&format!("{name} --help")).ok(), page);
        }
        for line in page.lines().filter(|line| line.starts_with("  -")) {
            let flag = line.split_whitespace().next().unwrap();
            // The flag takes the first `-h` as its value, if it wants one.
            let output = project.gannet(&format!("{name} {flag} -h -h")).output().unwrap();
            let text = String::from_utf8(output.stderr).unwrap();
            assert!(!text.contains("there is no flag"), "{name} {flag}: {text}");
        }
    }
}

#[test]
fn a_slip_gets_advice_that_works() {
    let project = Project::new(&[("cmd/app/main.go", TINY)]);
    assert_has(&project.gannet("biuld").exits_with(2), "did you mean `build`?");
    assert_has(&project.gannet("build -trimpth").exits_with(2), "did you mean `-trimpath`?");
    assert_has(&project.gannet("run cmd/app").exits_with(1), "./cmd/app");
    assert_eq!(project.gannet("run ./cmd/app").ok(), "hello\n");
    assert_has(&project.gannet("build cmd/app/...").ok(), "./cmd/app/...");
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let project = Project::new(&[]);
    let script = project.gannet("completion bash").ok();
    let complete = |words: &str| {
        let ask = format!(
            "{script}\nCOMP_WORDS=(gannet {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
            _gannet; echo \"${{COMPREPLY[@]}}\""
        );
        project.command("/bin/bash", "-c").arg(ask).ok()
    };
    assert_eq!(complete("ex"), "explain\n");
    assert_eq!(complete("test -trim"), "-trimpath\n");
    assert_eq!(complete("run --wa"), "--watch\n");
    assert_has(&project.gannet("completion csh").exits_with(1), "bash, zsh and fish");
}

#[test]
fn env_has_the_settings_of_both_tools() {
    let project = Project::new(&[]);
    assert_eq!(project.gannet("env GANNET_CACHE_SIZE GOOS").ok(), "2GB\nlinux\n");
    assert_eq!(project.gannet("env GANNET_CACHE_SIZE").env("GANNET_CACHE_SIZE", "").ok(), "10GB\n");
    let all = project.gannet("env").ok();
    assert_has(&all, "GANNET_CACHE_SIZE='2GB'\n");
    assert_has(&all, "GOOS='linux'\n");
    assert_has(&project.gannet("env -json").ok(), "\t\"GANNET_FALLBACK\": \"\",\n");
    assert_has(&project.gannet("env -w GANNET_CACHE=/x").exits_with(1), "in the environment");
}

#[test]
fn why_finds_the_imports_that_lead_to_a_package() {
    let project = Project::new(&[
        ("p/p.go", "package p\nimport _ \"strings\"\n"),
        ("p/p_test.go", &test_file("", "")),
    ]);
    assert_eq!(
        project.gannet("why unicode").ok(),
        "unicode\n\timported by strings\n\timported by example.com/m/p\n"
    );
    assert_has(&project.gannet("why testing").ok(), "[example.com/m/p.test]");
    assert_has(&project.gannet("why net").ok(), "nothing in the main module imports it");
}

#[test]
fn explain_finds_a_function_or_a_test_by_its_bare_name() {
    let project = Project::new(&[
        ("p.go", "package p\ntype T struct{}\nfunc (*T) Get(s []int, i int) int { return s[i] }\n"),
        ("p_test.go", &test_file("", "t.Log(new(int))")),
    ]);
    for name in ["Get", "T.Get"] {
        assert_has(&project.gannet(&format!("explain --func {name}")).ok(), "p.go:3:");
    }
    assert_has(&project.gannet("explain --func TestIt").ok(), "p_test.go:3:");
    project.gannet("explain --func et").exits_with(1);
}
