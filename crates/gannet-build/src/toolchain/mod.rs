//! Finds the Go distribution that supplies the standard library, the assembler, cgo and the linker.

mod choice;
mod path;

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_target::Release;

use self::path::{GoOnPath, ask_for_root, go_command};
pub use self::path::{check_depth, is_being_probed};
use crate::cache::cache_directory;
use crate::files::{find_program, is_executable};
use crate::modules::GoVersion;
use crate::process::run_tool;
use crate::{Environment, Event, Reporter, Result, fail};

/// The `N` of the release, Go 1.N, that is obtained if none is installed.
const GO_RELEASE: u32 = 26;

/// What to ask another go command for. Any patch release will do.
const TOOLCHAIN_TO_FETCH: &str = "go1.26.3";

/// An installed Go distribution.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// `GOROOT`.
    pub root: Utf8PathBuf,
    /// Its release, such as `go1.26.3`.
    pub version: String,
}

/// The go command that the user would get without Gannet, or else the distribution's.
pub fn stock_go(reporter: &dyn Reporter) -> Result<Command> {
    match GoOnPath::find("go") {
        Some(go) => Ok(go_command(&go.program)),
        None => Ok(Toolchain::find(&Environment::of_user(), reporter)?.go()),
    }
}

impl Toolchain {
    /// Takes `GOROOT` or the `go` on `PATH` if it is the right release, and else obtains one.
    pub fn find(environment: &Environment, reporter: &dyn Reporter) -> Result<Self> {
        let named = environment.get("GOROOT").map(|root| Self::at(root.into()));
        if let Some(named) = named.as_ref().filter(|named| named.version.is_empty()) {
            fail!("GOROOT is {}, which is not a Go distribution", named.root);
        }
        let mut search = Search { reporter, tried: Vec::new() };
        let found = (environment.installed.clone())
            .or_else(|| search.installed(environment))
            .or_else(|| search.obtain());
        let Some(found) = found else {
            fail!(
                "Gannet needs Go 1.{GO_RELEASE} for its standard library and linker, and found none:\n\t{}\n\
                 Install Go 1.{GO_RELEASE} from https://go.dev/dl/ and put its `go` on PATH, or set GOROOT.",
                search.tried.join("\n\t")
            );
        };
        if let Some(problem) = named.and_then(|named| named.problem()) {
            reporter
                .report(Event::Notice(&format!("GOROOT: {problem}, so {} is used", found.root)));
        }
        Ok(found)
    }

    /// As [`find`](Self::find), but it downloads nothing and says nothing.
    pub(crate) fn installed(environment: &Environment) -> Option<Self> {
        struct Silent;
        impl Reporter for Silent {
            fn report(&self, _: Event<'_>) {}
        }
        Search { reporter: &Silent, tried: Vec::new() }.installed(environment)
    }

    fn at(root: Utf8PathBuf) -> Self {
        let text = fs::read_to_string(root.join("VERSION")).unwrap_or_default();
        let version = text.split_whitespace().next().unwrap_or_default().to_owned();
        Self { root: crate::files::absolute("/".into(), root), version }
    }

    /// Why Gannet cannot use it.
    fn problem(&self) -> Option<String> {
        let Self { root, version } = self;
        if version.is_empty() {
            Some(format!("{root} is not a Go distribution"))
        } else if release_of(version).is_none() {
            Some(format!("{root} holds {version}"))
        } else {
            (!self.tool_path("link").is_file())
                .then(|| format!("{root} has no linker for linux/amd64"))
        }
    }

    /// Its release, without the patch level.
    pub fn release(&self) -> Release {
        release_of(&self.version).expect("it was accepted")
    }

    pub(crate) fn go_version(&self) -> GoVersion {
        GoVersion::of_toolchain(&self.version).expect("it was accepted")
    }

    /// The directory of the standard library's packages.
    pub fn source(&self) -> Utf8PathBuf {
        self.root.join("src")
    }

    /// The distribution's go command.
    pub fn go(&self) -> Command {
        let mut command = go_command(&self.root.join("bin/go"));
        command.env("GOROOT", &self.root);
        command
    }

    pub(crate) fn tool_path(&self, name: &str) -> Utf8PathBuf {
        self.root.join("pkg/tool/linux_amd64").join(name)
    }
}

/// The release of a toolchain such as `go1.26.3`, if Gannet compiles for it.
pub(crate) fn release_of(name: &str) -> Option<Release> {
    Release::from_minor(GoVersion::of_toolchain(name)?.minor)
}

struct Search<'a> {
    reporter: &'a dyn Reporter,
    /// Where Gannet looked, and what it found there.
    tried: Vec<String>,
}

impl Search<'_> {
    fn installed(&mut self, environment: &Environment) -> Option<Toolchain> {
        (environment.get("GOROOT").and_then(|root| self.accept("GOROOT", root.into())))
            .or_else(|| self.on_path("go"))
            .or_else(|| self.obtained_before())
    }

    fn accept(&mut self, origin: &str, root: Utf8PathBuf) -> Option<Toolchain> {
        let toolchain = Toolchain::at(root);
        let Some(problem) = toolchain.problem() else { return Some(toolchain) };
        self.tried.push(format!("{origin}: {problem}"));
        None
    }

    fn on_path(&mut self, name: &str) -> Option<Toolchain> {
        let Some(go) = GoOnPath::find(name) else {
            self.tried.push(format!("PATH: there is no `{name}`"));
            return None;
        };
        self.accept("PATH", go.root)
    }

    /// A release that a go command has put in the module cache. Its last step makes `go` executable.
    fn downloaded(&mut self, environment: &Environment, name: &str) -> Option<Toolchain> {
        let module = format!("golang.org/toolchain@v0.0.1-{name}.linux-amd64");
        let root = environment.module_cache().ok()?.join(module);
        let is_whole = is_executable(&root.join("bin/go")) && root.join("src/go.mod").is_file();
        is_whole.then(|| self.accept("GOMODCACHE", root))?
    }

    fn obtained_before(&mut self) -> Option<Toolchain> {
        let root = fs::read_to_string(obtained_directory()?.join("root")).ok()?;
        self.accept("obtained earlier", root.into())
    }

    fn obtain(&mut self) -> Option<Toolchain> {
        let home = obtained_directory()?;
        let toolchain = (GoOnPath::find("go"))
            .and_then(|go| self.through_go(&go.program, TOOLCHAIN_TO_FETCH))
            .or_else(|| self.through_conda(&home))?;
        // If this cannot be saved, the next run asks again and finds the download in place.
        _ = fs::create_dir_all(&home)
            .and_then(|()| fs::write(home.join("root"), toolchain.root.as_str()));
        Some(toolchain)
    }

    fn through_go(&mut self, go: &Utf8Path, name: &str) -> Option<Toolchain> {
        self.reporter.report(Event::Notice(&format!("obtaining {name} through {go}")));
        let Some(root) = ask_for_root(go, name) else {
            self.tried.push(format!("GOTOOLCHAIN: {go} could not download {name}"));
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

/// Where a distribution that Gannet obtained is noted. Cleaning the cache leaves it alone.
fn obtained_directory() -> Option<Utf8PathBuf> {
    Some(cache_directory().ok()?.join(format!("go1.{GO_RELEASE}")))
}
