//! Every flag is honoured, refused, or passed over with a notice.

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::{ACCEPTED, assert_verdict, uncompiled};

#[test]
fn goflags_may_hold_the_flags_of_any_command_and_no_others() {
    let project = uncompiled(&[("p.go", "package p\n")]);
    for (flags, message) in [
        ("-count=1 -test.short -u -droprequire=x -vettool=x -testcache", ACCEPTED),
        ("-trimpth", "-trimpth"),
        ("-help", "-help"),
        ("-why", "command line"),
        ("trimpath", "only flags"),
        ("-tags", "needs a value"),
        ("-race=yes", "true or false"),
    ] {
        assert_verdict(&project, "build", &[("GOFLAGS", flags)], message);
    }
    assert_has(&project.gannet("list").env("GOFLAGS", "-json").ok(), "\"ImportPath\"");
}

#[test]
fn a_flag_that_goes_unused_is_mentioned() {
    let project = Project::new(&[("main.go", TINY)]);
    let build = |flags: &str| project.gannet(&format!("build -o /dev/null {flags}"));
    assert_eq!(build("-installsuffix=cgo").ok(), "");
    assert_has(&build("-gccgoflags=-O2").ok(), "-gccgoflags is for");
    assert_has(&build("-pkgdir=x").env("GANNET_FALLBACK", "off").exits_with(1), "-pkgdir");
}

#[test]
fn a_coverage_pattern_reaches_what_the_counters_need() {
    let project = Project::new(&[("main.go", TINY)]);
    project.gannet("build -coverpkg=bufio -o program").ok();
    let program = project.read("program");
    let counter = b"bufio.goCover_0_";
    assert!(program.windows(counter.len()).any(|bytes| bytes == counter));
}
