//! `go.mod`, `go.work` and `vendor/modules.txt`: the verdict on each must be the go command's.

use std::fs;

use crate::support::{Project, Run, TINY, assert_has};
use crate::verdicts::{ACCEPTED, assert_verdict, uncompiled};

const LIST: &str = "list -x -deps";
const LIB: &str = "require a.b/lib v1.0.0\n";

fn importing(path: &str) -> String {
    format!("package p\nimport _ \"{path}\"\n")
}

/// Modules beside the project: `lib`, a `fork` of it, `outer` that imports it, and `modern`.
fn with_neighbours() -> Project {
    uncompiled(&[
        ("../lib/go.mod", "module a.b/lib\ngo 1.21\n"),
        ("../lib/p.go", "package p\n"),
        ("../fork/go.mod", "module a.b/lib\ngo 1.21\n"),
        ("../fork/p.go", &importing("unicode/utf16")),
        ("../outer/go.mod", &format!("module a.b/outer\ngo 1.21\n{LIB}")),
        ("../outer/p.go", &importing("a.b/lib")),
        ("../modern/go.mod", "module a.b/modern\ngo 1.25\n"),
        ("../modern/p.go", "package p\n"),
    ])
}

fn write_module(project: &Project, go: &str, imported: &str, lines: &str) {
    let replaced = ["lib", "outer", "modern"].map(|it| format!("replace a.b/{it} => ../{it}\n"));
    project.write("go.mod", &format!("module a.b/m\ngo {go}\n{}{lines}\n", replaced.concat()));
    project.write("p.go", &importing(imported));
}

#[test]
fn each_line_of_go_mod_is_checked() {
    let project = with_neighbours();
    for (line, message) in [
        ("require \"a.b/lib\" \"v1.0.0\"", ACCEPTED),
        ("replace a.b/lib => ../lib", ACCEPTED),
        ("require a.b/unused v2.0.0+incompatible", ACCEPTED),
        ("require a.b/m v1.0.0", ACCEPTED),
        ("retract (\nv1.0.0\n[v1.1.0, v1.2.0]\n)", ACCEPTED),
        ("toolchain go1.23.1-custom", ACCEPTED),
        ("godebug (\npanicnil=1\ndefault=go1.21\n)", ACCEPTED),
        ("replace a.b/lib => ../fork", "replaced by both"),
        ("replace a.b/x => a.b/y", "this should read `replace"),
        ("replace a.b/x => ./y v1.0.0", "this should read `replace"),
        ("replace a.b/x => a.b/y/v2 v1.0.0", "that path is for v2"),
        ("require a.b/x v1.0.0\nreplace a.b/x => ../lib", "stands for both"),
        ("go 1.22", "second `go` line"),
        ("module a.b/other", "second `module` line"),
        ("use ../fork", "go.mod has no directive `use`"),
        ("toolchain banana", "this should read `toolchain"),
        ("toolchain default", "adds nothing"),
        ("toolchain go1.22.0", "adds nothing"),
        ("godebug default=go1.99", "a later release"),
        ("godebug nonsense=1", "go.mod:7: there is no GODEBUG setting `nonsense`"),
        ("godebug x509sha1=1", "was removed"),
        ("require a.b/x v2.0.0", "that path is for v0 or v1"),
        ("require a.b/x/v1 v1.0.0", "valid major version"),
        ("require a.b/x v1.2", "not an exact version"),
        ("require `a.b/x` v1.0.0", "double quotes"),
        ("require a.b/lib v1.1.0", "two versions of a.b/lib"),
        ("exclude a.b/lib v1.0.0", "both requires and excludes"),
        ("retract v2.0.0", "that path is for v0 or v1"),
        ("retract [v1.0.0 v1.1.0]", "this should read `retract"),
        ("tool a.b/lib/../x", "not a valid import path"),
        ("/* note */", "not /*"),
    ] {
        write_module(&project, "1.22.0", "a.b/lib", &format!("{LIB}{line}"));
        assert_verdict(&project, LIST, &[], message);
    }
    for (text, message) in
        [("module go\n", "not a valid module"), ("module m\ngo 1\n", "Go version")]
    {
        project.write("go.mod", text);
        assert_verdict(&project, LIST, &[], message);
    }
}

#[test]
fn go_mod_must_account_for_what_is_imported() {
    let project = with_neighbours();
    let outer = "require a.b/outer v1.0.0\n";
    for (go, imported, lines, message) in [
        ("1.22", "a.b/outer", &*format!("{outer}{LIB}"), ACCEPTED),
        ("1.22", "a.b/outer", outer, "does not list a.b/lib"),
        ("1.22", "a.b/lib", outer, "does not list a.b/lib"),
        ("1.22", "a.b/outer", &format!("{outer}require a.b/lib v0.9.0"), "needs the later"),
        ("1.22", "a.b/modern", "require a.b/modern v1.0.0", "needs go 1.25"),
        ("1.22", "unsafe", "require a.b/modern v1.0.0", ACCEPTED),
        ("1.16", "unsafe", "require a.b/modern v1.0.0", "needs go 1.25"),
    ] {
        write_module(&project, go, imported, lines);
        assert_verdict(&project, LIST, &[], message);
    }
    project.write("../lib/go.mod", "module a.b/lib\n");
    project.write("../outer/go.mod", &format!("module a.b/outer\n{LIB}"));
    for (imported, message) in [("a.b/outer", ACCEPTED), ("a.b/lib", "does not list a.b/lib")] {
        write_module(&project, "1.16", imported, outer);
        assert_verdict(&project, LIST, &[], message);
    }
    project.gannet("list -mod=mod").ok();
    assert_verdict(&project, LIST, &[], ACCEPTED);
}

#[test]
fn a_workspace_and_its_flags_are_checked() {
    let project = with_neighbours();
    write_module(&project, "1.24", "a.b/lib", LIB);
    project.write("other.mod", "module a.b/m\n");
    for (text, flag, message) in [
        ("go 1.24\nuse ./project", "-mod=readonly", ACCEPTED),
        ("go 1.24\nuse (\n./project\n./lib\n)\nreplace a.b/lib v0.1.0 => ./fork", "", ACCEPTED),
        ("go 1.24\nuse ./project", "-mod=mod", "-mod=mod has no meaning"),
        ("go 1.24\nuse ./project", "-modfile=other.mod", "-modfile has no meaning"),
        ("go 1.24\ruse ./project\r", "", "lone carriage return"),
        ("go 1.24", "", "go.work uses no module"),
        ("go 1.24\nuse ./lib", "", "none of the modules that go.work uses"),
        ("go 1.21\nuse ./project", "", "earlier go line"),
        ("use ./project", "", "earlier go line"),
        ("go 1.24\nuse ./project\nuse ./project/", "", "twice"),
        ("go 1.24\nuse ./project\nuse ./lib\nuse ./fork", "", "uses the module a.b/lib twice"),
        ("go 1.24\nuse ./project\nuse ./none", "", "none/go.mod"),
        ("go 1.24\nuse ./project\nreplace a.b/m => ./fork", "", "replaces every version"),
        ("go 1.24\nuse ./project\nrequire a.b/lib v1.0.0", "", "go.work has no directive"),
        ("go 1.24\nuse ./project\ngodebug nonsense=1", "", "no GODEBUG setting"),
    ] {
        project.write("../go.work", text);
        assert_verdict(&project, &format!("{LIST} {flag}"), &[], message);
    }
    assert_verdict(&project, LIST, &[("GOWORK", "../go.work")], "an absolute path");
    assert_verdict(&project, "list -modfile=go.txt", &[("GOWORK", "off")], "end in .mod");
}

#[test]
fn the_workspace_settles_what_replaces_a_module() {
    let project = with_neighbours();
    write_module(&project, "1.24", "a.b/lib", LIB);
    for from in ["a.b/lib", "a.b/lib v1.0.0"] {
        project
            .write("../peer/go.mod", &format!("module a.b/peer\n{LIB}replace {from} => ../fork\n"));
        let work = "go 1.24\nuse ./project\nuse ./peer\n";
        project.write("../go.work", work);
        assert_verdict(&project, LIST, &[], "choose one in go.work");
        for (chosen, listed) in [("fork", "unicode/utf16\n"), ("lib", "")] {
            project.write("../go.work", &format!("{work}replace a.b/lib => ./{chosen}\n"));
            assert_eq!(project.gannet(LIST).ok(), format!("{listed}a.b/lib\na.b/m\n"));
        }
    }
}

#[test]
fn a_comment_may_be_in_any_encoding() {
    let project = with_neighbours();
    write_module(&project, "1.24", "a.b/lib", LIB);
    project.write("../go.work", "go 1.24\nuse ./project\n");
    for name in ["go.mod", "../lib/go.mod", "../go.work"] {
        fs::write(project.root.join(name), [&project.read(name)[..], b"// Ren\xe9\r\n"].concat())
            .unwrap();
    }
    assert_verdict(&project, LIST, &[], ACCEPTED);
}

#[test]
fn a_vendor_directory_must_match_go_mod() {
    let project = uncompiled(&[
        ("p.go", &importing("a.b/lib")),
        ("vendor/a.b/lib/p.go", &importing("a.b/lib/extra")),
        ("vendor/a.b/lib/extra/p.go", "package p\n"),
    ]);
    let partial = "# a.b/lib v1.0.0\n## explicit\na.b/lib\n";
    let whole = &format!("{partial}a.b/lib/extra\n");
    let replace = "replace a.b/x => ./x";
    for (go, line, listing, pattern, message) in [
        ("1.22", "", partial, "", ACCEPTED),
        ("1.23", "", partial, "", "it is not vendored"),
        ("1.23", "", whole, "./vendor/a.b/lib/extra", ACCEPTED),
        ("1.22", "", partial, "./vendor/a.b/lib/extra", "not in vendor/modules.txt"),
        ("1.23", "", whole, "-mod=readonly ./vendor/a.b/lib/extra", "does not use"),
        ("1.23", "", &format!("{whole}# a.b/idle v1.0.0\n## explicit\n"), "", ACCEPTED),
        ("1.23", "", &whole.replace("## explicit\n", ""), "", "required but not vendored"),
        ("1.13", "", &whole.replace("## explicit\n", ""), "-mod=vendor", ACCEPTED),
        ("1.13", "", "# a.b/lib v1.1.0\na.b/lib\n", "-mod=vendor", "required but not vendored"),
        ("1.23", replace, &format!("{whole}# a.b/x => ./x\n"), "", ACCEPTED),
        ("1.23", replace, whole, "", "the replacement of a.b/x has changed"),
        ("1.23", "", &format!("{whole}# a.b/x => ./x\n"), "", "the replacement of a.b/x"),
        ("1.23", "", &whole.replace("explicit", "explicit; go 1.99"), "", "a later Go"),
    ] {
        project.write("go.mod", &format!("module a.b/m\ngo {go}\n{LIB}{line}\n"));
        project.write("vendor/modules.txt", listing);
        assert_verdict(&project, &format!("{LIST} {pattern}"), &[], message);
    }
}

#[test]
fn imports_and_file_names_follow_the_rules_of_go() {
    let project = uncompiled(&[
        ("lib/p.go", "package p\n"),
        ("Lib/p.go", "package p\n"),
        ("aux/p.go", "package p\n"),
        ("a~1/p.go", "package p\n"),
        ("+plus/p.go", "package p\n"),
        ("deep/vendor/v/p.go", "package p\n"),
        ("twins/p.go", "package p\n"),
        ("twins/P_plan9.go", "package p\n"),
        ("twins/p_plan9.go", "package p\n"),
        ("dash/p.go", "package p\n"),
        ("dash/-p_test.go", "package p\n"),
        ("_hidden.go", TINY),
        ("_draft/-p.go", "package p\n"),
        ("testdata/p.go", "//go:build linux\n//go:build amd64\n\npackage p\n"),
    ]);
    for (paths, message) in [
        ("lib", ACCEPTED),
        ("lib Lib", "differ only in case"),
        ("twins", "differ only in case"),
        ("aux", "not a valid import path"),
        ("a~1", "not a valid import path"),
        ("+plus", "may not start that way"),
        ("dash", "may not start that way"),
        ("deep/vendor/v", "goes by its own path"),
    ] {
        let imports = paths.split(' ').map(|path| format!("import _ \"example.com/m/{path}\"\n"));
        project.write("p.go", &format!("package p\n{}", String::from_iter(imports)));
        assert_verdict(&project, LIST, &[], message);
    }
    assert_verdict(&project, "list example.com//m/./lib/", &[], ACCEPTED);
    assert_verdict(&project, "list ./testdata/... ./_draft/...", &[], ACCEPTED);
    assert_verdict(&project, "list ./testdata", &[], "only one //go:build line");
    assert_verdict(&project, "list _hidden.go", &[], "left out of builds");
}

#[test]
fn a_wildcard_minds_a_bad_directory_name_only_if_a_package_is_there() {
    let project =
        Project::new(&[("p.go", "package p\n"), ("my tool/p.go", "//go:build x\n\npackage p\n")]);
    assert_verdict(&project, "list ./...", &[], ACCEPTED);
    assert_verdict(&project, "list -tags x ./...", &[], "not a valid import path");
    let said = project.gannet("test -tags x ./...").exits_with(1);
    assert_has(&said, "example.com/m\t[no test files]");
}

#[test]
fn the_tools_of_a_test_are_built_apart_from_the_users_module() {
    let project =
        Project::new(&[("p.go", "package p\n"), ("vendor/modules.txt", "# a.b/x => ./x\n")]);
    assert_has(&project.gannet("test -json -mod=readonly").ok(), "no test files");
}

#[test]
fn a_package_of_tests_alone_is_built_only_as_one_of_many() {
    let project = uncompiled(&[("only/p_test.go", "package p\n")]);
    for verb in ["build", "install"] {
        assert_verdict(&project, &format!("{verb} ./... builtin unsafe"), &[], ACCEPTED);
        assert_verdict(&project, &format!("{verb} ./only ./..."), &[], "holds only tests");
    }
}
