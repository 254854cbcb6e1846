//! Where distributions other than the installed one come from: `PATH`, the module cache, a download
//! by some go command, and conda-forge. What has been found once is found again without a process.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_target::Release;

use super::choice::Choice;
use super::path::{GoOnPath, ask_for_root};
use super::{Toolchain, release_of, supported_releases};
use crate::GoVersion;
use crate::cache_directory;
use crate::files::find_program;
use crate::process::run_tool;
use crate::system::{HOST, is_executable};
use crate::{Environment, Error, Event, Reporter, Result};

/// How the directory of a toolchain starts, in the module cache.
pub const MODULE: &str = "golang.org/toolchain@v0.0.1-";
/// And how it ends.
fn ending() -> String {
    format!(".{}", HOST.join("-"))
}

/// What to download where any toolchain will do: one of each release, the newest first.
const DOWNLOADS: [&str; Release::ALL.len()] = ["go1.27.3", "go1.26.3"];

pub struct Search<'a> {
    environment: &'a Environment,
    reporter: &'a dyn Reporter,
    /// Where Gannet looked, and what it found there.
    tried: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(environment: &'a Environment, reporter: &'a dyn Reporter) -> Self {
        Self { environment, reporter, tried: Vec::new() }
    }

    /// The toolchain that `installed` would switch to. It has yet to be checked.
    pub fn switch(mut self, installed: &Toolchain, choice: &Choice) -> Result<Toolchain> {
        let found = self.at_hand(choice).or_else(|| self.download(installed, choice));
        found.ok_or_else(|| {
            Error::Message(format!(
                "the toolchain {} is asked for by {}, and is not to be had; \
                 GOTOOLCHAIN=local would use {}\n\t{}",
                choice.name,
                choice.origin,
                installed.version,
                self.tried.join("\n\t")
            ))
        })
    }

    /// What to use where no Go is installed, or one that is too old. That one would make `choice`.
    pub fn stand_in(mut self, choice: Option<&Choice>) -> Result<Toolchain> {
        let (environment, installed) = (self.environment, self.environment.installed.as_ref());
        let origin = if environment.get("GOROOT").is_some() { "GOROOT" } else { "PATH" };
        let problem = installed.map(|it| format!("{origin}: {} holds {}", it.root, it.version));
        self.tried.extend(problem.clone());
        let found = (choice.and_then(|choice| self.at_hand(choice)))
            .or_else(|| (origin == "GOROOT" || installed.is_none()).then(|| self.on_path())?)
            .or_else(obtained_before)
            .or_else(|| self.download(installed?, choice?))
            .or_else(|| self.obtain());
        let Some(found) = found else {
            crate::fail!(
                "Gannet needs {} for its standard library and linker, and found none:\n\t{}\n\
                 Install Go from https://go.dev/dl/ and put its `go` on PATH, or set GOROOT.",
                supported_releases(),
                self.tried.join("\n\t")
            );
        };
        if let Some(problem) = problem.filter(|_| origin == "GOROOT") {
            self.reporter.report(Event::Notice(&format!("{problem}, so {} is used", found.root)));
        }
        Ok(found)
    }

    fn on_path(&mut self) -> Option<Toolchain> {
        let Some(go) = GoOnPath::find("go") else {
            self.tried.push("PATH: there is no `go`".to_owned());
            return None;
        };
        self.accept("PATH", Toolchain::at(go.root))
    }

    fn accept(&mut self, origin: &str, toolchain: Toolchain) -> Option<Toolchain> {
        let Some(problem) = problem_with(&toolchain) else { return Some(toolchain) };
        self.tried.push(format!("{origin}: {problem}"));
        None
    }

    fn at_hand(&mut self, choice: &Choice) -> Option<Toolchain> {
        let name = &choice.name;
        // A program of this name always stands for the same distribution, so it is asked only once.
        let root_of = |program: &Utf8Path| {
            let known = noted(name).filter(|it| it.version == *name && it.damage().is_none());
            let ask = || ask_for_root(program, "local").ok().inspect(|root| note(name, root));
            known.map(|it| it.root).or_else(ask)
        };
        if let Some(go) = GoOnPath::find_asking(name, root_of) {
            return Some(Toolchain::at(go.root));
        }
        self.tried.push(format!("PATH: there is no `{name}`"));
        choice.may_download.then(|| self.downloaded(name))?
    }

    fn download(&mut self, installed: &Toolchain, choice: &Choice) -> Option<Toolchain> {
        choice.may_download.then(|| self.through_go(&installed.go_path(), &choice.name))?
    }

    /// A toolchain that a go command has put in the module cache. Its last steps make `go` executable
    /// and put each `go.mod` in place.
    fn downloaded(&self, name: &str) -> Option<Toolchain> {
        let folder = format!("{MODULE}{name}{}", ending());
        let found = Toolchain::at(self.environment.module_cache().ok()?.join(folder));
        (is_executable(&found.go_path()) && found.root.join("src/go.mod").is_file())
            .then_some(found)
    }

    /// The latest toolchain of Go 1.`minor` in the module cache.
    pub fn latest_downloaded(&self, minor: u32) -> Option<Toolchain> {
        let (parent, start) = MODULE.split_once('/')?;
        let entries = self.environment.module_cache().ok()?.join(parent).read_dir_utf8().ok()?;
        let all = entries.flatten().filter_map(|entry| {
            let name = entry.file_name().strip_prefix(start)?.strip_suffix(&ending())?;
            let version = GoVersion::of_toolchain(name).filter(|it| it.minor == minor)?;
            Some((version, self.downloaded(name).filter(|it| problem_with(it).is_none())?))
        });
        all.max_by_key(|&(version, _)| version).map(|(_, toolchain)| toolchain)
    }

    /// The newest release that is to be had.
    fn obtain(&mut self) -> Option<Toolchain> {
        let go = GoOnPath::find("go").map(|go| go.program);
        let mut found = (DOWNLOADS.iter().find_map(|name| self.any_patch_of(name, go.as_deref())))
            .or_else(|| self.through_conda())?;
        // Now there is a go command, which may be able to fetch what nothing else could.
        if go.is_none() && release_of(&found.version) < release_of(DOWNLOADS[0]) {
            let go = found.go_path();
            found = self.any_patch_of(DOWNLOADS[0], Some(&go)).unwrap_or(found);
        }
        note(&found.release().to_string(), &found.root);
        Some(found)
    }

    fn any_patch_of(&mut self, name: &str, go: Option<&Utf8Path>) -> Option<Toolchain> {
        self.latest_downloaded(release_of(name)?.minor()).or_else(|| {
            let fetched = self.through_go(go?, name)?;
            self.accept("GOTOOLCHAIN", fetched)
        })
    }

    fn through_go(&mut self, go: &Utf8Path, name: &str) -> Option<Toolchain> {
        self.reporter.report(Event::Notice(&format!("obtaining {name} through {go}")));
        let cause = match ask_for_root(go, name).map(Toolchain::at) {
            // Before Go 1.21, the go command knew nothing of other toolchains.
            Ok(own) if own.is_too_old() => format!("it is {}", own.version),
            Ok(fetched) => return Some(fetched),
            Err(error) => error.to_string().trim().lines().last().unwrap_or("it failed").to_owned(),
        };
        self.tried.push(format!("GOTOOLCHAIN: {go} could not download {name}: {cause}"));
        None
    }

    fn through_conda(&mut self) -> Option<Toolchain> {
        let Some(micromamba) = find_program("micromamba") else {
            self.tried.push("conda-forge: there is no `micromamba` on PATH".to_owned());
            return None;
        };
        let prefix = cache_directory().ok()?.join("conda-go");
        let notice = format!("obtaining {} from conda-forge, into {prefix}", supported_releases());
        self.reporter.report(Event::Notice(&notice));
        let [oldest, .., newest] = Release::ALL.map(Release::minor);
        let mut command = Command::new(micromamba);
        command.args(["create", "--yes", "--quiet", "--prefix", prefix.as_str()]);
        command.args(["--override-channels", "--channel=conda-forge"]);
        command.arg(format!("go-nocgo>=1.{oldest},<1.{}.0a0", newest + 1));
        if let Err(error) = run_tool(command) {
            self.tried.push(format!("conda-forge: {}", error.to_string().trim()));
            return None;
        }
        self.accept("conda-forge", Toolchain::at(prefix.join("go")))
    }
}

/// Why Gannet cannot use it.
fn problem_with(toolchain: &Toolchain) -> Option<String> {
    let Toolchain { root, version } = toolchain;
    match release_of(version) {
        None if version.is_empty() => Some(format!("{root} is not a Go distribution")),
        None => Some(format!("{root} holds {version}")),
        Some(_) => Some(format!("{version} in {root} is damaged: {}", toolchain.damage()?)),
    }
}

/// The newest distribution that Gannet has obtained, and that is still whole.
pub fn obtained_before() -> Option<Toolchain> {
    let all = Release::ALL.iter().rev().filter_map(|release| noted(&release.to_string()));
    all.into_iter().find(|toolchain| problem_with(toolchain).is_none())
}

/// The file that says where a release or toolchain is. Cleaning the cache leaves it alone.
fn note_file(name: &str) -> Option<Utf8PathBuf> {
    Some(cache_directory().ok()?.join(name).join("root"))
}

fn noted(name: &str) -> Option<Toolchain> {
    Some(Toolchain::at(fs::read_to_string(note_file(name)?).ok()?.into()))
}

/// If this cannot be saved, the next run asks again and finds the download in place.
fn note(name: &str, root: &Utf8Path) {
    let Some(file) = note_file(name) else { return };
    _ = fs::create_dir_all(file.with_file_name("")).and_then(|()| fs::write(&file, root.as_str()));
}
