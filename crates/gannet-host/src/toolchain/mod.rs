//! Finds the Go distribution that supplies the standard library, the assembler, cgo and the linker.

mod choice;
mod path;
mod search;
mod version;

use std::fs;
use std::process::Command;

use camino::Utf8PathBuf;
use gannet_target::Release;

pub use self::choice::Wishes;
use self::path::{GoOnPath, go_command};
pub use self::path::{check_depth, is_being_probed};
use self::search::Search;
pub use self::version::GoVersion;
use crate::system::{HOST, is_executable, program_file, slashed};
use crate::{Environment, Error, Reporter, Result};

/// Where a distribution has its tools.
fn tools_folder() -> String {
    format!("pkg/tool/{}", HOST.join("_"))
}

/// A Go distribution on this machine.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// `GOROOT`.
    pub root: Utf8PathBuf,
    /// Its name, such as `go1.26.3`.
    pub version: String,
}

/// The go command that the user would get without Gannet, or else the distribution's.
pub fn stock_go(reporter: &dyn Reporter) -> Result<Command> {
    if let Some(go) = GoOnPath::find("go") {
        return Ok(go_command(&go.program));
    }
    let environment = Environment::of_user();
    match Toolchain::installed(&environment)?.filter(|installed| !installed.is_too_old()) {
        Some(installed) => Ok(installed.go()),
        None => Ok(Search::new(&environment, reporter).stand_in(None)?.go()),
    }
}

/// The release of a toolchain such as `go1.26.3`, if Gannet compiles for it.
pub fn release_of(name: &str) -> Option<Release> {
    Release::from_minor(GoVersion::of_toolchain(name)?.minor)
}

/// The releases that Gannet compiles for, as in `Go 1.26 or 1.27`.
pub fn supported_releases() -> String {
    format!("Go {}", Release::ALL.map(|release| format!("1.{}", release.minor())).join(" or "))
}

impl Toolchain {
    /// The one that `GOROOT` names, or that of the `go` on `PATH`, or one that Gannet has obtained.
    /// It may be of any release, or be no distribution at all.
    pub(crate) fn locate(environment: &Environment) -> Option<Self> {
        let named = environment.get("GOROOT").map(Utf8PathBuf::from);
        let root = named.or_else(|| Some(GoOnPath::find("go")?.root));
        root.map(Self::at).or_else(search::obtained_before)
    }

    /// What [`locate`](Self::locate) found, unless `GOROOT` is wrong.
    fn installed(environment: &Environment) -> Result<Option<Self>> {
        match &environment.installed {
            Some(it) if it.version.is_empty() && environment.get("GOROOT").is_some() => {
                let root = &it.root;
                crate::fail!("GOROOT is {root}, which is not a Go distribution: it has no VERSION")
            }
            installed => Ok(installed.clone()),
        }
    }

    fn at(root: Utf8PathBuf) -> Self {
        let text = fs::read_to_string(root.join("VERSION")).unwrap_or_default();
        let version = text.split_whitespace().next().unwrap_or_default().to_owned();
        Self { root: crate::files::absolute("/".into(), root), version }
    }

    /// Whether it is from before the first release that Gannet compiles for.
    fn is_too_old(&self) -> bool {
        GoVersion::of_toolchain(&self.version).is_some_and(|it| it.minor < Release::ALL[0].minor())
    }

    /// The first thing that it lacks, of those that every build needs.
    fn damage(&self) -> Option<String> {
        let mut tools = ["asm", "link"].into_iter();
        if let Some(name) = tools.find(|name| !is_executable(&self.tool_path(name))) {
            return Some(format!("it has no executable {}/{name}", tools_folder()));
        }
        let mut files = ["src/runtime/runtime.go", "pkg/include/textflag.h"].into_iter();
        files.find(|name| !self.root.join(name).is_file()).map(|name| format!("it has no {name}"))
    }

    /// The error for a distribution that is not what its name says, because of `cause`.
    pub fn damaged(&self, cause: &str) -> Error {
        let Self { root, version } = self;
        let remedy = if root.as_str().contains(search::MODULE) {
            "Run `go clean -modcache` to have it downloaded again."
        } else {
            "Install it again, from https://go.dev/dl/."
        };
        Error::Message(format!("{version} in {root} is damaged: {}\n\t{remedy}", cause.trim()))
    }

    /// Its release, without the patch level.
    pub fn release(&self) -> Release {
        release_of(&self.version).expect("it was chosen")
    }

    /// Its release, with the patch level.
    pub fn go_version(&self) -> GoVersion {
        GoVersion::of_toolchain(&self.version).expect("it was chosen")
    }

    /// The directory of the standard library's packages.
    pub fn source(&self) -> Utf8PathBuf {
        slashed(self.root.join("src"))
    }

    /// The distribution's go command.
    pub fn go(&self) -> Command {
        let mut command = go_command(&self.go_path());
        command.env("GOROOT", &self.root);
        command
    }

    fn go_path(&self) -> Utf8PathBuf {
        self.root.join(program_file("bin/go"))
    }

    /// The directory of the assembler, the linker and their like.
    pub fn tools(&self) -> Utf8PathBuf {
        self.root.join(tools_folder())
    }

    /// One of the [tools](Self::tools).
    pub fn tool_path(&self, name: &str) -> Utf8PathBuf {
        self.tools().join(program_file(name))
    }
}
