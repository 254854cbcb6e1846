//! What the linker puts in an executable, what it leaves out, and what it refuses.

use crate::support::{Project, Run, TINY, assert_has, both_releases};

/// Builds the program, and checks that Gannet's own linker did.
fn link(project: &Project, flags: &str) {
    assert_has(&project.gannet(&format!("build -x -o program {flags}")).ok(), "# gannet: linked");
}

fn symbols(project: &Project) -> String {
    project.go("tool nm program").ok()
}

const SERVER: &str = r#"package main
import ("crypto/fips140"; "crypto/sha256"; "fmt"; "net"; "os/user"; "reflect"; "sort")
type cell struct{ n int }
var version = "unset"
func main() {
	me, _ := user.LookupId("0")
	port, _ := net.LookupPort("tcp", "http")
	fmt.Println(me.Uid, port, version, fips140.Enabled(), sha256.Sum256(nil)[0])
	// The library has some of these types too, and they must be the same ones.
	for _, slice := range []any{[]cell{}, []string{}, []sort.IntSlice{}, []*[]error{}} {
		t := reflect.TypeOf(slice)
		fmt.Print(reflect.SliceOf(t.Elem()) == t, ";")
	}
}"#;

#[test]
fn the_librarys_c_and_its_checksum_are_linked_in_every_mode() {
    let Some(releases) = both_releases() else { return };
    for (root, flags) in releases.iter().flat_map(|root| [(root, ""), (root, "-buildmode=pie")]) {
        let mut project = Project::new(&[("main.go", SERVER)]);
        project.use_distribution(root);
        link(&project, &format!("{flags} -ldflags=-X=main.version=1.2"));
        for _ in 0..2 {
            let printed =
                project.command("program", "").env("GODEBUG", "fips140=on,netdns=cgo").ok();
            assert_eq!(printed, "0 80 1.2 true 227\ntrue;true;true;true;", "{root:?} {flags}");
            assert_eq!(project.command("/usr/bin/env", "strip program").ok(), "");
        }
    }
}

#[test]
fn tools_read_the_executable() {
    let project = Project::new(&[("main.go", TINY)]);
    link(&project, "-ldflags=-buildid=ours");
    assert_eq!(project.go("tool buildid program").ok(), "ours\n");
    assert_has(&project.go("version -m program").ok(), "\tpath\texample.com/m\n");
    assert_has(&symbols(&project), " T main.main\n");
    assert_has(&project.go("tool objdump -s ^main.main$ program").ok(), "main.go:3");
    let all = project
        .command("/usr/bin/env", "readelf --all --wide --debug-dump=info,frames,line program")
        .ok();
    assert_has(&all, " main.main\n");
    assert!(
        !all.contains("readelf: "),
        "{}",
        all.lines().find(|it| it.contains("readelf: ")).unwrap()
    );

    link(&project, "-ldflags=-s");
    let sections = project.command("/usr/bin/env", "readelf --sections --wide program").ok();
    assert!(
        sections.contains(".gopclntab")
            && !sections.contains(".symtab")
            && !sections.contains(".debug")
    );
}

#[test]
fn only_methods_that_can_be_called_are_kept() {
    let main = |call: &str| {
        let methods = ["Called() int", "Named() int", "Idle() int", "hidden() int", "Same() int8"];
        let methods =
            methods.map(|it| format!("//go:noinline\nfunc (*T) {it} {{ return 1 }}\n")).concat();
        format!(
            "package main\nimport \"reflect\"\ntype T struct{{}}\n{methods}var value any = &T{{}}\n\
             func main() {{ v := reflect.ValueOf(value); _ = v; {call}\n\
             if it, ok := value.(interface{{ Same() int }}); ok {{ it.Same() }}\n\
             println(value.(interface{{ Called() int }}).Called()) }}"
        )
    };
    for (call, kept) in [
        ("", &["Called"][..]),
        ("v.MethodByName(\"Named\").Call(nil)", &["Called", "Named"]),
        ("v.Method(1).Call(nil)", &["Called", "Idle", "Named", "Same"]),
    ] {
        let project = Project::new(&[("main.go", &main(call))]);
        assert_eq!(project.build_and_run(""), "1\n");
        let listing = symbols(&project);
        let mut found =
            Vec::from_iter(listing.lines().filter_map(|it| Some(it.split_once("main.(*T).")?.1)));
        found.sort_unstable();
        assert_eq!(found, kept);
    }
}

#[test]
fn alike_instances_are_merged_where_no_debugger_could_tell() {
    let main = "package main\ntype a struct{ n int }\ntype b struct{ s string }\n\
        //go:noinline\nfunc last[T any](all []T) T { return all[len(all)-1] }\n\
        //go:noinline\nfunc boxed[T any](it T) any { return it }\n\
        func main() { _, isA := boxed(last([]*a{{1}})).(*a); _, isB := boxed(last([]*b{{\"\"}})).(*b); println(isA, isB) }";
    let project = Project::new(&[("main.go", main)]);
    for (flags, copies) in [("", 2), ("-ldflags=-w", 1)] {
        assert_eq!(project.build_and_run(flags), "true true\n");
        let count = |name| symbols(&project).matches(name).count();
        assert_eq!((count("main.last["), count("main.boxed[")), (copies, 2));
    }
}

#[test]
fn tables_that_outgrow_their_room_go_after_the_variables() {
    // The loader needs 24 bytes for each of these.
    let pointers = "&n,".repeat(400_000);
    let main = format!(
        "package main\nvar n = 7\nvar all = [...]*int{{{pointers}}}\nfunc main() {{ println(*all[n*50000]) }}"
    );
    let project = Project::new(&[("main.go", &main)]);
    assert_eq!(project.build_and_run("-buildmode=pie"), "7\n");
    let sections = project.command("/usr/bin/env", "readelf --sections --wide program").ok();
    assert!(sections.find(".gopclntab") > sections.find(".noptrbss"), "{sections}");
}

#[test]
fn a_shared_librarys_symbol_can_be_imported_without_cgo() {
    let main = "package main\nimport \"unsafe\"\n\
        //go:cgo_import_dynamic libc_abs abs \"libc.so.6\"\n//go:linkname libc_abs libc_abs\nvar libc_abs byte\n\
        var address = unsafe.Pointer(&libc_abs)\nfunc call(int32) int32\n\
        func main() { println(call(-5), address != nil) }";
    // The loader looks the function up on this stack, the first time.
    let assembly = "TEXT ·call(SB), 0, $16384-12\n\tMOVL n+0(FP), DI\n\tMOVQ SP, BX\n\tLEAQ 16000(SP), AX\n\
        \tANDQ $-16, AX\n\tMOVQ AX, SP\n\tCALL libc_abs(SB)\n\tMOVQ BX, SP\n\tMOVL AX, ret+8(FP)\n\tRET\n";
    let project = Project::new(&[("main.go", main), ("call_amd64.s", assembly)]);
    link(&project, "");
    assert_eq!(project.command("program", "").ok(), "5 true\n");
}

#[test]
fn a_program_that_cannot_be_linked_is_told_why() {
    let declared = "package main\nfunc f()\nvar count int\nfunc main() { f(); println(count) }";
    let function = |frame, body| format!("TEXT ·f(SB), 4, ${frame}-0\n\t{body}\n\tRET\n");
    let data = "DATA ·table(SB)/8, $1\nGLOBL ·table(SB), 0, $8\n";
    for (assembly, flags, message) in [
        (function(0, "CALL ·absent(SB)"), "", "main.f: relocation target main.absent not defined"),
        (
            function(0, "") + "TEXT runtime·rt0_go(SB), 4, $0\n\tRET\n",
            "",
            "runtime.rt0_go, in runtime and again in main",
        ),
        (function(1000, ""), "", "nosplit stack over 792 byte limit"),
        (function(8, "CALL ·f(SB)"), "", "any amount for main.f -> main.f"),
        (
            function(0, "MOVQ ·table(SB), AX") + data,
            "",
            "main.table may hold pointers and has no Go type",
        ),
        (function(0, ""), "-ldflags=-X=main.count=1", "main.count: cannot set with -X"),
    ] {
        let project = Project::new(&[("main.go", declared), ("f_amd64.s", &assembly)]);
        assert_has(&project.gannet(&format!("build -o program {flags}")).exits_with(1), message);
        assert!(!project.root.join("program").exists());
    }
}

#[test]
fn go_s_linker_is_left_what_needs_it() {
    let with_c = "package main\n// int one(void) { return 1; }\nimport \"C\"\nfunc main() { println(C.one()) }";
    for (main, flags, reason, printed) in [
        (TINY, "-ldflags=-B=0x1234", "the flag -B=0x1234 is not one of Gannet's", "hello\n"),
        (with_c, "", "example.com/m has C", "1\n"),
    ] {
        let project = Project::new(&[("main.go", main)]);
        let log = project.gannet(&format!("build -x -o program {flags}")).ok();
        assert_has(&log, &format!("Go's linker links this, as {reason}\n"));
        assert_eq!(project.command("program", "").ok(), printed);
    }
}
