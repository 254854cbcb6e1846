//! Finds the Go distribution that supplies the standard library, the assembler, cgo and the linker.

use std::fs;
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use crate::cache::cache_directory;
use crate::files::find_program;
use crate::process::{query, run_tool};
use crate::{Environment, Error, Event, Reporter, Result};

/// The `N` of the one release, Go 1.N, whose formats Gannet writes.
pub const GO_RELEASE: u32 = 26;

/// What to ask another go command for. Any patch release will do.
const TOOLCHAIN_TO_FETCH: &str = "go1.26.3";

/// An installed Go 1.26 distribution.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// `GOROOT`.
    pub root: Utf8PathBuf,
    /// Its release, such as `go1.26.3`.
    pub version: String,
}

impl Toolchain {
    /// Takes `GOROOT` or the `go` on `PATH` if it is the right release, and else obtains one.
    pub fn find(environment: &Environment, reporter: &dyn Reporter) -> Result<Self> {
        let mut search = Search { reporter, tried: Vec::new() };
        let on_path = find_program("go");
        let found =
            (environment.get("GOROOT").and_then(|root| search.accept("GOROOT", root.into())))
                .or_else(|| search.beside(on_path.as_deref()))
                .or_else(|| search.obtained_before())
                .or_else(|| search.obtain(on_path.as_deref()));
        found.ok_or_else(|| {
            Error::Message(format!(
                "Gannet needs Go 1.{GO_RELEASE} for its standard library and linker, and found none:\n\t{}\n\
                 Install Go 1.{GO_RELEASE} from https://go.dev/dl/ and put its `go` on PATH, or set GOROOT.",
                search.tried.join("\n\t")
            ))
        })
    }

    /// The directory of the standard library's packages.
    pub fn source(&self) -> Utf8PathBuf {
        self.root.join("src")
    }

    /// The distribution's go command.
    pub fn go(&self) -> Command {
        let mut command = Command::new(self.root.join("bin/go"));
        command.env("GOROOT", &self.root);
        command
    }

    pub(crate) fn tool_path(&self, name: &str) -> Utf8PathBuf {
        self.root.join("pkg/tool/linux_amd64").join(name)
    }
}

struct Search<'a> {
    reporter: &'a dyn Reporter,
    /// Where Gannet looked, and what it found there.
    tried: Vec<String>,
}

impl Search<'_> {
    fn accept(&mut self, origin: &str, root: Utf8PathBuf) -> Option<Toolchain> {
        let text = fs::read_to_string(root.join("VERSION")).unwrap_or_default();
        let version = text.split_whitespace().next().unwrap_or_default().to_owned();
        let toolchain = Toolchain { root: crate::files::absolute("/".into(), root), version };
        let patch = toolchain.version.strip_prefix(&format!("go1.{GO_RELEASE}"));
        let problem = if toolchain.version.is_empty() {
            "is not a Go distribution".to_owned()
        } else if patch.is_none_or(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            format!("holds {}", toolchain.version)
        } else if !toolchain.tool_path("link").is_file() {
            "has no linker for linux/amd64".to_owned()
        } else {
            return Some(toolchain);
        };
        self.tried.push(format!("{origin}: {} {problem}", toolchain.root));
        None
    }

    fn beside(&mut self, go: Option<&Utf8Path>) -> Option<Toolchain> {
        let Some(go) = go else {
            self.tried.push("PATH: there is no `go`".to_owned());
            return None;
        };
        let resolved = go.canonicalize_utf8().ok()?;
        let root = resolved.ancestors().nth(2).filter(|root| root.join("VERSION").is_file());
        // Version managers put a script on PATH, which has to be asked.
        let root = root.map(Utf8Path::to_owned).or_else(|| ask_for_root(go, "local"))?;
        self.accept("PATH", root)
    }

    fn obtained_before(&mut self) -> Option<Toolchain> {
        let root = fs::read_to_string(obtained_directory()?.join("root")).ok()?;
        self.accept("obtained earlier", root.into())
    }

    fn obtain(&mut self, go: Option<&Utf8Path>) -> Option<Toolchain> {
        let home = obtained_directory()?;
        let toolchain =
            go.and_then(|go| self.through_go(go)).or_else(|| self.through_conda(&home))?;
        // If this cannot be saved, the next run asks again and finds the download in place.
        _ = fs::create_dir_all(&home)
            .and_then(|()| fs::write(home.join("root"), toolchain.root.as_str()));
        Some(toolchain)
    }

    fn through_go(&mut self, go: &Utf8Path) -> Option<Toolchain> {
        self.reporter
            .report(Event::Notice(&format!("obtaining {TOOLCHAIN_TO_FETCH} through {go}")));
        let Some(root) = ask_for_root(go, TOOLCHAIN_TO_FETCH) else {
            self.tried.push(format!("GOTOOLCHAIN: {go} could not download {TOOLCHAIN_TO_FETCH}"));
            return None;
        };
        self.accept("GOTOOLCHAIN", root)
    }

    fn through_conda(&mut self, home: &Utf8Path) -> Option<Toolchain> {
        let Some(micromamba) = find_program("micromamba") else {
            self.tried.push("conda-forge: there is no `micromamba` on PATH".to_owned());
            return None;
        };
        let prefix = home.join("conda");
        let notice = format!("obtaining Go 1.{GO_RELEASE} from conda-forge, into {prefix}");
        self.reporter.report(Event::Notice(&notice));
        let mut command = Command::new(micromamba);
        command.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel=conda-forge",
        ]);
        command.args(["--prefix", prefix.as_str(), &format!("go-nocgo=1.{GO_RELEASE}")]);
        if let Err(error) = run_tool(command) {
            self.tried.push(format!("conda-forge: {}", error.to_string().trim()));
            return None;
        }
        self.accept("conda-forge", prefix.join("go"))
    }
}

fn ask_for_root(go: &Utf8Path, toolchain: &str) -> Option<Utf8PathBuf> {
    let mut command = Command::new(go);
    command.args(["env", "GOROOT"]).env("GOTOOLCHAIN", toolchain).env_remove("GOROOT");
    query(command.current_dir("/").stderr(Stdio::inherit())).ok().map(|root| root.trim().into())
}

/// Where a distribution that Gannet obtained is noted. Cleaning the cache leaves it alone.
fn obtained_directory() -> Option<Utf8PathBuf> {
    Some(cache_directory().ok()?.join(format!("go1.{GO_RELEASE}")))
}
