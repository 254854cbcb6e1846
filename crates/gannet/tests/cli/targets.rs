//! Building for other systems and processors.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Project, Run, TINY, assert_has, optional_program, test_file};

fn build_for(project: &Project, target: &str, line: &str) -> Command {
    let (system, architecture) = target.split_once('/').unwrap();
    let mut command = project.gannet(line);
    command.envs([("GOOS", system), ("GOARCH", architecture), ("GANNET_FALLBACK", "off")]);
    command.envs([("CGO_ENABLED", ""), ("CC", ""), ("GANNET_PREVIEW", "")]);
    command
}

/// The mnemonics of the function `name` in a listing.
fn mnemonics<'a>(listing: &'a str, name: &str) -> Vec<&'a str> {
    let lines = listing.lines().skip_while(|line| !line.starts_with(&format!("main.{name} ")));
    let own = lines.skip(1).take_while(|line| line.starts_with('\t'));
    own.filter_map(|line| line.split_whitespace().nth(2)).collect()
}

#[test]
fn one_cache_serves_several_targets() {
    let project = Project::new(&[("main.go", TINY)]);
    for (target, file, start) in [("linux/arm64", "m", "\x7fELF"), ("windows/amd64", "m.exe", "MZ")]
    {
        build_for(&project, target, "build").ok();
        assert!(project.read(file).starts_with(start.as_bytes()));
        let (system, architecture) = target.split_once('/').unwrap();
        let settings = format!("GOARCH={architecture}\n\tbuild\tGOOS={system}\n");
        assert_has(&project.go(&format!("version -m {file}")).ok(), &settings);
    }
    assert_eq!(project.build_and_run(""), "hello\n");
    assert_eq!(build_for(&project, "linux/arm64", "build -why").ok(), "");
}

#[test]
fn a_target_that_is_not_built_for_is_named() {
    let project = Project::new(&[("p.go", "package p\n")]);
    let refusal = |target| build_for(&project, target, "build").exits_with(1);
    assert_has(&refusal("windows/arm64"), "does not build for windows/arm64");
    assert_has(&refusal("freebsd/amd64"), "does not build for GOOS=freebsd");
    assert_has(&refusal("darwin/arm64"), "GOOS=darwin without GANNET_PREVIEW=darwin");
    let mut wrong = build_for(&project, "linux/arm64", "build");
    assert_has(&wrong.env("GOARM64", "v7").exits_with(1), "GOARM64 must be v8.0 to v8.9");
}

#[test]
fn cgo_for_another_machine_asks_for_its_compiler() {
    let project = Project::new(&[("p.go", "package p\nimport \"C\"\n")]);
    let text = build_for(&project, "linux/arm64", "build").env("CGO_ENABLED", "1").exits_with(1);
    assert_has(&text, "cgo for linux/arm64 needs a C compiler for that target");
}

#[test]
fn programs_for_another_machine_are_installed_apart() {
    let project = Project::new(&[("main.go", TINY)]);
    let install = || build_for(&project, "windows/amd64", "install");
    install().env("GOPATH", project.beside("path")).env("GOBIN", "").ok();
    assert!(project.beside("path/bin/windows_amd64/m.exe").is_file());
    assert_has(&install().env("GOBIN", project.beside("bin")).exits_with(1), "GOBIN");
}

#[test]
fn run_and_test_find_the_program_that_runs_a_targets_executables() {
    let Some(qemu) = optional_program("qemu-aarch64") else { return };
    let test = test_file("runtime", "if runtime.GOARCH != \"arm64\" { t.Fail() }");
    let script = format!("#!/bin/sh\nexec {} \"$@\"\n", qemu.display());
    let project = Project::new(&[
        ("main.go", TINY),
        ("p/p_test.go", &test),
        ("bin/go_linux_arm64_exec", &script),
    ]);
    let launcher = project.root.join("bin/go_linux_arm64_exec");
    std::fs::set_permissions(launcher, std::fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:{}", project.root.display(), std::env::var("PATH").unwrap());
    let run = |line| build_for(&project, "linux/arm64", line).env("PATH", &path).ok();
    assert_eq!(run("run ."), "hello\n");
    assert_eq!(run("run -exec true ."), "");
    assert_has(&run("test -cover -json ./p"), "\"Action\":\"pass\"");
}

/// An emulator orders memory more strongly than the processor does, so it would miss these.
#[test]
fn atomic_operations_on_arm64_acquire_and_release() {
    let source = "package main
        import \"sync/atomic\"
        func load(p *int32) int32 { return atomic.LoadInt32(p) }
        func store(p *int64) { atomic.StoreInt64(p, 0) }
        func add(p *int64) { atomic.AddInt64(p, 1) }
        func swap(p *int32) int32 { return atomic.SwapInt32(p, 1) }
        func cas(p *int64) bool { return atomic.CompareAndSwapInt64(p, 1, 2) }
        func main() {}";
    let project = Project::new(&[("main.go", source)]);
    let list = |version| {
        build_for(&project, "linux/arm64", "build -gcflags=-S").env("GOARM64", version).ok()
    };
    let (oldest, newer) = (list("v8.0"), list("v8.1"));
    assert_eq!(mnemonics(&oldest, "load"), ["ldar", "ret"]);
    assert_eq!(mnemonics(&oldest, "store"), ["stlr", "ret"]);
    for (name, update) in [("add", "ldaddal"), ("swap", "swpal"), ("cas", "casal")] {
        let [oldest, newer] = [&oldest, &newer].map(|listing| mnemonics(listing, name));
        assert!([update, "ldaxr", "stlxr"].iter().all(|it| oldest.contains(it)), "{oldest:?}");
        assert!(newer.contains(&update) && !newer.contains(&"ldaxr"), "{newer:?}");
    }
    let runtime = build_for(&project, "linux/arm64", "build -gcflags=runtime=-S runtime").ok();
    let allocator = runtime.split("\nruntime.mallocgcSmallScanNoHeader ").nth(1).unwrap();
    assert_has(allocator.split("\nruntime.").next().unwrap(), " dmb st\n");
}

#[test]
fn no_wrapper_copy_or_frame_is_spent_where_none_is_needed() {
    let source = "package main
        import \"strings\"
        type entry struct { level int8; names [4]string }
        var sink func(entry)
        func find(s string) int { return strings.IndexByte(s, 'x') }
        func pass(name string) { sink(entry{1, [4]string{2: name}}) }
        func give(name string) entry { return entry{1, [4]string{2: name}} }
        func first(s string) (n int) { if len(s) < 4 { n = 7 } else { n = find(s) }; return }
        func main() {}";
    let project = Project::new(&[("main.go", source)]);
    let listing = build_for(&project, "linux/amd64", "build -gcflags=-S").ok();
    // Only a call of assembly is followed by the clearing of the zero register.
    assert!(mnemonics(&listing, "find").contains(&"xorps"), "{listing}");
    assert!(!listing.contains("xmm14") && !listing.contains("xmm0"), "{listing}");
    let first = mnemonics(&listing, "first");
    let place_of = |wanted| first.iter().position(|&it| it == wanted).unwrap();
    assert!(place_of("ret") < place_of("push"), "{first:?}");
}

#[test]
fn on_arm64_only_a_conversion_keeps_a_product_from_being_fused() {
    let source = "package main
        func fused(a, b, c float64) float64 { t := a * b; return c - t }
        func rounded(a, b, c float32) float32 { return float32(a*b) + c }
        func scale(x []float64, a float64) { for i := range x { x[i] = a*x[i] + 1 } }
        func main() {}";
    let project = Project::new(&[("main.go", source)]);
    let listing = build_for(&project, "linux/arm64", "build -gcflags=-S").ok();
    assert_eq!(mnemonics(&listing, "fused"), ["fmsub", "ret"]);
    assert_eq!(mnemonics(&listing, "rounded"), ["fmul", "fadd", "ret"]);
    let scale = mnemonics(&listing, "scale");
    assert!(scale.contains(&"fmla") && !scale.contains(&"fmul"), "{scale:?}");
}

#[test]
fn the_preview_builds_for_darwin_with_debug_information_that_can_be_read() {
    let reader = "package main
        import (\"debug/dwarf\"; \"debug/macho\"; \"os\")
        func must[T any](value T, err error) T { if err != nil { panic(err) }; return value }
        func main() {
            data := must(must(macho.Open(os.Args[1])).DWARF())
            var outer [2]uint64
            inlined, entries := 0, data.Reader()
            for entry := must(entries.Next()); entry != nil; entry = must(entries.Next()) {
                for _, span := range must(data.Ranges(entry)) {
                    if entry.Tag == dwarf.TagSubprogram { outer = span }
                    if entry.Tag != dwarf.TagInlinedSubroutine { continue }
                    if inlined++; span[0] < outer[0] || span[1] > outer[1] { panic(entry.Offset) }
                }
            }
            println(inlined > 1000)
        }";
    let project = Project::new(&[("main.go", TINY), ("reader/main.go", reader)]);
    for target in ["darwin/arm64", "darwin/amd64"] {
        build_for(&project, target, "build").env("GANNET_PREVIEW", "darwin").ok();
        assert_eq!(project.gannet("run ./reader m").ok(), "true\n");
    }
}

/// Its unwinder gives return addresses as they are, and `runtime.FuncForPC` is asked about them.
#[test]
fn on_windows_the_address_after_an_inlined_panic_is_of_the_function_with_the_frame() {
    let source = "package main
        func fail(cause any) { panic(cause) }
        func check(cause any) { if cause != nil { fail(cause) } }
        func main() {}";
    let project = Project::new(&[("main.go", source)]);
    let listing = build_for(&project, "windows/amd64", "build -gcflags=-S").ok();
    let lines = listing.lines().skip_while(|line| !line.starts_with("main.check "));
    let around: Vec<_> = lines.skip_while(|line| !line.contains("gopanic")).take(2).collect();
    assert!(around[0].contains("main.go:2") && around[1].contains("main.go:3"), "{listing}");
}
