//! Whatever happens to the cache, the next build is right.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Project, Run, assert_has, files_below, wait_until};

const FILES: [(&str, &str); 2] = [
    (
        "main.go",
        "package main\nimport \"example.com/m/lib\"\nfunc main() { println(lib.Answer()) }\n",
    ),
    ("lib/lib.go", "package lib\nfunc Answer() int { return 42 }\n"),
];

fn size(cache: &Path) -> u64 {
    files_below(cache).iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[test]
fn damaged_entries_are_made_again() {
    let mut project = Project::new(&FILES);
    let cache = project.use_runtime_cache();
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..4 {
        project.build_and_run("");
        for file in files_below(&cache) {
            let mut bytes = fs::read(&file).unwrap();
            // The first round damages everything, and the others a part.
            match random.usize(..3 + 9 * round) {
                0 => fs::remove_file(file).unwrap(),
                1 => fs::write(file, &bytes[..bytes.len() / 2]).unwrap(),
                2 if !bytes.is_empty() => {
                    let at = random.usize(..bytes.len());
                    bytes[at] ^= 1;
                    fs::write(file, bytes).unwrap();
                }
                _ => {}
            }
        }
        project.write("main.go", &FILES[0].1.replace("Answer()", &format!("Answer() + {round}")));
        assert_eq!(project.build_and_run(""), format!("{}\n", 42 + round));
    }
}

#[test]
fn the_record_of_a_whole_build_stands_for_its_packages_until_one_is_forced() {
    let mut project = Project::new(&FILES);
    let cache = project.use_runtime_cache();
    project.build_and_run("");
    let recent = || files_below(&cache.join("entries-v1/recent"));
    let earlier = recent();
    let is_single = |file: &&PathBuf| {
        file.extension().is_some_and(|it| it == "record") && !earlier.contains(file)
    };
    files_below(&cache).iter().filter(is_single).for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(project.gannet("build -why -o program").ok(), "");
    project.write("lib/lib.go", &FILES[1].1.replace("42", "43"));
    assert_eq!(project.build_and_run(""), "43\n");
    project.gannet("build -a ./lib").ok();
    assert_eq!(recent(), [] as [PathBuf; 0]);
}

#[test]
fn an_executable_that_was_tampered_with_is_linked_again() {
    let project = Project::new(&FILES);
    project.build_and_run("");
    project.write("program", "\x7fELF");
    assert_eq!(project.build_and_run(""), "42\n");
}

#[test]
fn builds_that_are_killed_or_run_at_once_agree() {
    let mut project = Project::new(&FILES);
    project.gannet("build -o reference").ok();
    let cache = project.use_empty_cache();
    let mut killed =
        project.gannet("build -o killed").env("TMPDIR", project.beside("")).spawn().unwrap();
    wait_until(|| files_below(&cache).len() > 60);
    killed.kill().unwrap();
    killed.wait().unwrap();
    let builds = [1, 8]
        .map(|jobs| project.gannet(&format!("build -p {jobs} -o with-{jobs}")).spawn().unwrap());
    assert_eq!(builds.map(|mut build| build.wait().unwrap().code()), [Some(0); 2]);
    assert!(
        ["with-1", "with-8"].iter().all(|name| project.read(name) == project.read("reference"))
    );
}

#[test]
fn a_write_that_fails_halfway_leaves_nothing_wrong() {
    let mut project = Project::new(&FILES);
    project.use_runtime_cache();
    project.write("lib/big.go", &format!("package lib\nvar Big = \"{}\"\n", "x".repeat(100_000)));
    // A limit on the size of files fails a write just as a full disk does.
    let mut limited = project.command("/bin/sh", "-c");
    limited.args(["trap '' XFSZ; ulimit -f 16; exec \"$0\" build", crate::support::GANNET]);
    assert_has(&limited.exits_with(1), "cannot write to the cache");
    assert_eq!(project.build_and_run(""), "42\n");
}

#[test]
fn the_cache_keeps_to_its_limit_and_can_be_emptied() {
    let mut project = Project::new(&FILES);
    let cache = project.use_runtime_cache();
    assert!(size(&cache) > 500_000);
    project.gannet("build").env("GANNET_CACHE_SIZE", "500kB").ok();
    assert!(size(&cache) <= 500_000);
    assert_eq!(project.build_and_run(""), "42\n");
    fs::write(cache.join("notes"), "the user's").unwrap();
    project.gannet("clean -cache").env("GOCACHE", project.beside("go-cache")).ok();
    assert_eq!(files_below(&cache), [cache.join("notes")]);
}

#[test]
fn with_trimpath_another_checkout_reuses_everything() {
    let (first, second) = (Project::named("first", &FILES), Project::named("second", &FILES));
    first.gannet("build -trimpath -o program").ok();
    assert_eq!(second.gannet("build -trimpath -why -o program").ok(), "");
    assert!(first.read("program") == second.read("program"));
}

#[test]
fn a_cache_program_shares_results() {
    let helper = Project::new(&[("main.go", include_str!("cache_program.go"))]);
    helper.gannet("build -o helper").ok();
    let program =
        format!("{} {}", helper.root.join("helper").display(), helper.beside("store").display());
    let mut project = Project::new(&FILES);
    let mut build = || {
        project.use_empty_cache();
        project.gannet("build -why -o program").env("GOCACHEPROG", &program).ok()
    };
    assert_has(&build(), "example.com/m/lib: it is not in the cache\n");
    assert_eq!(build(), "");
    assert_eq!(project.command("program", "").ok(), "42\n");
}
