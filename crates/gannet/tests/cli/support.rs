//! A throwaway project, and the commands to run in it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::sync::LazyLock;

use tempfile::TempDir;

pub const GANNET: &str = env!("CARGO_BIN_EXE_gannet");

/// The program that needs the least: only the runtime.
pub const TINY: &str = "package main\n\nfunc main() { println(\"hello\") }\n";

/// The distribution that tests use unless they choose one.
pub static GOROOT: LazyLock<PathBuf> =
    LazyLock::new(|| distribution("local").expect("there is a Go distribution"));

/// What Gannet takes for this value of `GOTOOLCHAIN`, without a download.
fn distribution(toolchain: &str) -> Option<PathBuf> {
    let mut command = Command::new(GANNET);
    command.arg("version").envs([("GOTOOLCHAIN", toolchain), ("GOPROXY", "off")]);
    let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
    Some(text.split_once(" in ")?.1.trim_end().into())
}

/// A Go 1.26 and a Go 1.27, if this machine has both. `.ci/run` obtains them, and insists on them.
pub fn both_releases() -> Option<[PathBuf; 2]> {
    let installed = fs::read_to_string(GOROOT.join("VERSION")).unwrap();
    let find = |release: &str, name| match installed.starts_with(release) {
        true => Some(GOROOT.clone()),
        false => optional(name, distribution(name)),
    };
    Some([find("go1.26", "go1.26.3")?, find("go1.27", "go1.27.3")?])
}

/// A cache for all tests, filled once so that they do not each compile the standard library.
static SHARED_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    command(GANNET.as_ref(), "/".as_ref(), &cache)
        .args(["build", "testing/internal/testdeps"])
        .ok();
    cache
});

/// A cache that holds the runtime and nothing else.
static RUNTIME_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime-cache");
    _ = fs::remove_dir_all(&cache);
    command(GANNET.as_ref(), "/".as_ref(), &cache).args(["build", "runtime"]).ok();
    cache
});

fn command(program: &Path, directory: &Path, cache: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory).env("GANNET_CACHE", cache).env("GANNET_CACHE_SIZE", "2GB");
    command.envs([("GOENV", "off"), ("GOFLAGS", ""), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")]);
    command.envs([("GOWORK", ""), ("GOCACHEPROG", ""), ("GANNET_FALLBACK", "")]);
    command
}

/// A module named `example.com/m` in a temporary directory.
pub struct Project {
    pub root: PathBuf,
    cache: Option<PathBuf>,
    goroot: Option<PathBuf>,
    scratch: TempDir,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::named("project", files)
    }

    pub fn named(directory: &str, files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project =
            Self { root: scratch.path().join(directory), cache: None, goroot: None, scratch };
        project.write("go.mod", "module example.com/m\n\ngo 1.26\n");
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// From now on both tools work with the distribution in `root`.
    pub fn use_distribution(&mut self, root: &Path) {
        self.goroot = Some(root.to_owned());
    }

    /// Gives the project a cache of its own, which starts empty.
    pub fn use_empty_cache(&mut self) -> PathBuf {
        let cache = self.beside("cache");
        _ = fs::remove_dir_all(&cache);
        self.cache.insert(cache).clone()
    }

    /// Gives the project a cache of its own, which starts with the runtime.
    pub fn use_runtime_cache(&mut self) -> PathBuf {
        self.cache.insert(self.new_runtime_cache("cache")).clone()
    }

    /// Makes a cache beside the project that holds the runtime and nothing else.
    pub fn new_runtime_cache(&self, name: &str) -> PathBuf {
        let cache = self.beside(name);
        _ = fs::remove_dir_all(&cache);
        for file in files_below(&RUNTIME_CACHE) {
            let copy = cache.join(file.strip_prefix(&*RUNTIME_CACHE).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
        cache
    }

    /// A path outside the module, which goes away with it.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.root.join(name)).unwrap()
    }

    /// Any program, with the words of `line` as its arguments.
    pub fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let cache = self.cache.as_ref().unwrap_or_else(|| &SHARED_CACHE);
        let mut command = command(&self.root.join(program), &self.root, cache);
        command.args(line.split_whitespace()).envs(self.goroot.iter().map(|it| ("GOROOT", it)));
        command
    }

    pub fn gannet(&self, line: &str) -> Command {
        self.command(GANNET, line)
    }

    /// Gannet, bound by the permissions of files even if the tests run as root.
    pub fn unprivileged(&self, line: &str) -> Command {
        if self.root.metadata().unwrap().uid() != 0 {
            return self.gannet(line);
        }
        let rights = "--inh-caps=-dac_override --bounding-set=-dac_override";
        let mut command = self.command("/usr/bin/env", &format!("setpriv {rights}"));
        command.arg(GANNET).args(line.split_whitespace());
        command
    }

    pub fn go(&self, line: &str) -> Command {
        self.command(self.goroot.as_ref().unwrap_or(&GOROOT).join("bin/go"), line)
    }

    /// Builds the program in the module's root, and gives what it prints.
    pub fn build_and_run(&self, flags: &str) -> String {
        self.gannet(&format!("build -o program {flags}")).ok();
        self.command("program", "").ok()
    }
}

/// A test file of package `p` with one test, which imports `testing` and the words of `imports`.
pub fn test_file(imports: &str, body: &str) -> String {
    let imports: String = imports.split_whitespace().map(|it| format!("; \"{it}\"")).collect();
    format!("package p\nimport (\"testing\"{imports})\nfunc TestIt(t *testing.T) {{ {body} }}\n")
}

/// Sends a child the signal of this name.
pub fn signal(child: &Child, name: &str) {
    Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).ok();
}

/// Ways to run a command. Each gives its standard output followed by its standard error.
pub trait Run {
    fn exits_with(&mut self, code: i32) -> String;

    #[track_caller]
    fn ok(&mut self) -> String {
        self.exits_with(0)
    }
}

impl Run for Command {
    #[track_caller]
    fn exits_with(&mut self, code: i32) -> String {
        let Output { status, stdout, stderr } = self.output().unwrap();
        let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        assert_eq!(status.code(), Some(code), "{self:?} printed:\n{text}");
        text
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// Every file below a directory, sorted.
pub fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else {
        return Vec::from_iter(path.exists().then(|| path.to_owned()));
    };
    let mut files: Vec<_> =
        entries.flatten().flat_map(|entry| files_below(&entry.path())).collect();
    files.sort();
    files
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 300, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

/// A program that not every machine has. `.ci/run` installs these, and insists on them.
pub fn optional_program(name: &str) -> Option<PathBuf> {
    optional(name, gannet_build::find_program(name).map(PathBuf::from))
}

fn optional(name: &str, found: Option<PathBuf>) -> Option<PathBuf> {
    if found.is_none() {
        assert!(std::env::var_os("GANNET_TEST_ALL").is_none(), "{name} is not installed");
        eprintln!("skipping the rest of this test, as {name} is not installed");
    }
    found
}
