//! `//go:embed` and `//go:debug`: the verdict on each must be the go command's.

use std::os::unix::fs::symlink;

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::{ACCEPTED, assert_refused, assert_verdict, uncompiled};

#[test]
fn only_what_an_embed_pattern_matches_is_judged() {
    let project = uncompiled(&[
        ("site/page.txt", ""),
        (".git/config", ""),
        ("tools/go.mod", "module a.b/tools\n"),
        ("odd/aux.txt", ""),
        ("quiet/.a:b", ""),
        ("quiet/é.txt", ""),
        ("twins/a.txt", ""),
        ("twins/A.txt", ""),
        ("-dash.txt", ""),
    ]);
    symlink("site/page.txt", project.root.join("link.txt")).unwrap();
    symlink("quiet", project.root.join("way")).unwrap();
    for (pattern, setting, message) in [
        ("*/page.txt", "", ACCEPTED),
        ("all:quiet", "", ACCEPTED),
        ("link.txt", "embedfollowsymlinks=1", ACCEPTED),
        ("link.txt", "", "not a regular file"),
        ("way", "embedfollowsymlinks=1", "not a regular file"),
        ("way/é.txt", "", "way is a symbolic link"),
        ("*/config", "", "cannot hold the name .git"),
        ("*/go.mod", "", "in another module"),
        ("odd", "", "cannot hold that name"),
        ("twins", "", "differ only in case"),
        ("-dash.txt", "", "may not start that way"),
    ] {
        project.write(
            "p.go",
            &format!("package p\nimport \"embed\"\n//go:embed {pattern}\nvar f embed.FS\n"),
        );
        assert_verdict(&project, "list -buildvcs=false", &[("GODEBUG", setting)], message);
    }
}

#[test]
fn a_debug_directive_must_mean_what_it_says() {
    let project = uncompiled(&[]);
    for (lines, message) in [
        ("default=go1.21\n//go:debug panicnil=1", ACCEPTED),
        ("default=1.21", "should name a release"),
        ("default=go1.99", "a later release"),
        ("panicnil", "of the form key=value"),
        ("panicnil=1,tlssha1=1", "of the form key=value"),
        ("panicnil=1\n//go:debug panicnil=1", "p.go:2:1: `panicnil` is set a second time"),
    ] {
        project.write("p.go", &format!("//go:debug {lines}\n\npackage p\n"));
        assert_verdict(&project, "build", &[], message);
    }
}

#[test]
fn an_old_module_gets_the_defaults_that_go_gives_it() {
    let project = Project::new(&[("go.mod", "module m\ngo 1.16\n"), ("main.go", TINY)]);
    project.gannet("build").ok();
    let stock = project.go("list -f {{.DefaultGODEBUG}}").ok();
    assert_has(&project.go("version -m m").ok(), &format!("DefaultGODEBUG={stock}"));
}

#[test]
fn lone_carriage_returns_are_named_after_a_constraint_too() {
    let project = uncompiled(&[("p.go", "//go:build linux\r\rpackage p\r")]);
    for line in ["check", "build", "install ./...", "build -buildmode=exe", "test", "run ."] {
        assert_refused(&mut project.gannet(line), "carriage return");
    }
}

#[test]
fn a_c_type_gets_no_methods_through_an_alias() {
    let source = "package p\n// typedef int T;\nimport \"C\"\ntype A = C.T\n";
    let project = Project::new(&[("p.go", source)]);
    project.gannet("check").ok();
    project.write("p.go", &format!("{source}func (*A) m() {{}}\n"));
    assert_refused(&mut project.gannet("check"), "it is a C type");
}
