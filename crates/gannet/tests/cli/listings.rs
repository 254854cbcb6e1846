//! The directories whose entries are remembered between builds.

use std::time::Duration;

use crate::support::Run;
use crate::verdicts::uncompiled;

#[test]
fn a_file_that_comes_or_goes_in_an_installed_directory_is_noticed() {
    let importing = |path| format!("package p\nimport _ \"{path}\"\n");
    let project = uncompiled(&[
        ("gains/a.go", "package p\n"),
        ("loses/a.go", "package p\n"),
        ("loses/b.go", &importing("unicode/utf8")),
        ("edited/a.go", &importing("math/bits")),
    ]);
    let imports = || {
        let listed = project.gannet("list -deps ./...").env("GOMODCACHE", &project.root).ok();
        ["unicode/utf8", "unicode/utf16", "math/bits", "cmp"]
            .map(|it| listed.lines().any(|line| line == it))
    };
    // Nothing is remembered of what has just changed.
    std::thread::sleep(Duration::from_millis(3100));
    assert_eq!([imports(), imports()], [[true, false, true, false]; 2]);
    project.write("gains/b.go", &importing("unicode/utf16"));
    project.write("edited/a.go", &importing("cmp"));
    std::fs::remove_file(project.root.join("loses/b.go")).unwrap();
    assert_eq!(imports(), [false, true, false, true]);
}
