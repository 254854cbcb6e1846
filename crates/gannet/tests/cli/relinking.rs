//! A link reuses the libraries' part, gives the same bytes as a clean one, and never harms what is there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use crate::support::{GANNET, Project, Run, TINY, assert_has, both_releases, files_below};

fn link_results(cache: &Path) -> Vec<PathBuf> {
    files_below(&cache.join("entries-v1/links"))
}

fn program(declarations: &str, body: &str) -> String {
    format!(
        "package main\nimport \"runtime\"\n{declarations}\nfunc main() {{ runtime.GC(); {body} }}\n"
    )
}

#[test]
fn an_edit_keeps_the_libraries_part_and_history_does_not_show() {
    let named = "type name string; func (n name) Error() string { return string(n) }; var kept any";
    // The program, what it prints, and whether it uses more of the runtime than those before it.
    let edits = [
        (program(named, "kept = 1; println(\"one\", 1)"), "one 1\n", true),
        (program(named, "kept = 1; println(\"a longer text\", 2)"), "a longer text 2\n", false),
        (program(named, "kept = [][3]*name{}; println(\"type\", 3)"), "type 3\n", false),
        (program(named, "kept = name(\"n\"); println(kept.(error).Error(), 4)"), "n 4\n", false),
        (
            program(named, "println(runtime.NumGoroutine(), runtime.Stack(nil, true))"),
            "1 0\n",
            true,
        ),
    ];
    let Some(releases) = both_releases() else { return };
    for (root, mode) in releases.iter().zip(["pie", "exe"]) {
        let mut project = Project::new(&[]);
        project.use_distribution(root);
        let (cache, flags) = (project.use_runtime_cache(), format!("-buildmode={mode}"));
        for (text, printed, is_more) in &edits {
            project.write("main.go", text);
            let before = link_results(&cache).len();
            assert_eq!(project.build_and_run(&flags), *printed);
            assert_eq!(link_results(&cache).len() > before, *is_more, "{text}");

            fs::remove_dir_all(cache.join("entries-v1/links")).unwrap();
            project.gannet(&format!("build -p 1 -o clean {flags}")).ok();
            assert!(project.read("program") == project.read("clean"), "{text}");
        }
    }
}

#[test]
fn a_damaged_result_or_archive_is_made_again() {
    let mut project = Project::new(&[("main.go", TINY)]);
    let cache = project.use_runtime_cache();
    project.gannet("build -o first").ok();
    let flip = |bytes: &mut Vec<u8>| bytes.iter_mut().skip(7).step_by(1000).for_each(|it| *it ^= 1);
    let damages: [fn(&mut Vec<u8>); 3] = [flip, |bytes| bytes.truncate(100), Vec::clear];
    for (index, damage) in damages.into_iter().enumerate() {
        let is_archive =
            |path: &PathBuf| index == 0 && fs::read(path).unwrap().starts_with(b"!<arch>");
        let archives = files_below(&cache).into_iter().filter(is_archive);
        for path in archives.chain(link_results(&cache)) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        project.gannet(&format!("build -o {index}")).ok();
        assert!(project.read("first") == project.read(&index.to_string()));
    }
}

#[test]
fn the_linkers_results_keep_to_their_share_of_the_cache() {
    let mut project = Project::new(&[("main.go", TINY)]);
    let cache = project.use_runtime_cache();
    for index in 0..12 {
        // Each variable that is set makes another part.
        let flags = format!("-ldflags=-X=runtime.buildVersion=v{index}");
        project.gannet(&format!("build -o program {flags}")).env("GANNET_CACHE_SIZE", "60MB").ok();
    }
    let sizes = Vec::from_iter(link_results(&cache).iter().map(|it| it.metadata().unwrap().len()));
    assert!((2..13).contains(&sizes.len()) && sizes.iter().sum::<u64>() <= 12_000_000, "{sizes:?}");
}

#[test]
fn a_link_that_cannot_be_written_leaves_the_old_executable() {
    let project = Project::new(&[("main.go", TINY)]);
    assert_eq!(project.build_and_run(""), "hello\n");
    project.write("main.go", &TINY.replace("hello", "cannot be written"));
    // Archives of this size can be stored, and no executable can.
    let mut limited = project.command("/bin/sh", "-c");
    limited.args(["trap '' XFSZ; ulimit -f 512; exec \"$0\" build -o program", GANNET]);
    assert_has(&limited.exits_with(1), "cannot write");
    assert_eq!(project.command("program", "").ok(), "hello\n");
    assert_eq!(project.build_and_run(""), "cannot be written\n");
}

#[test]
fn a_program_that_is_running_is_not_written_into() {
    let waits = |word| {
        format!(
            "package main\nimport \"os\"\nfunc main() {{ os.Stdin.Read(make([]byte, 1)); println(\"{word}\") }}"
        )
    };
    let project = Project::new(&[("main.go", &waits("old"))]);
    project.gannet("build -o program").ok();
    let running =
        project.command("program", "").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn();
    project.write("main.go", &waits("new"));
    assert_eq!(project.build_and_run(""), "new\n");
    assert_eq!(running.unwrap().wait_with_output().unwrap().stderr, b"old\n");
}
