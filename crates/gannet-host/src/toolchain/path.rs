//! The `go` on `PATH`, which may be a distribution's, a version manager's script, or Gannet itself.
//!
//! Gannet must never take itself for the go command. A link to it is known by its inode. A copy or
//! a wrapper has to be asked, in a way that Gannet [recognizes](is_being_probed) and declines.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::environment::variable;
use crate::process::query;
use crate::system::{Status, canonicalize, own_image};
use crate::{Result, fail};

/// Set while a program named `go` is asked where its distribution is.
const PROBE: &str = "GANNET_PROBE";
/// Counts the go commands that Gannet has started above this process.
const DEPTH: &str = "GANNET_GO_DEPTH";
/// More than `go generate` and its like ever nest.
const MAX_DEPTH: u32 = 16;

/// A go command that is not Gannet.
#[derive(Clone, Debug)]
pub struct GoOnPath {
    pub program: Utf8PathBuf,
    /// Its `GOROOT`.
    pub root: Utf8PathBuf,
}

impl GoOnPath {
    /// The first program of this name that belongs to a distribution.
    pub fn find(name: &str) -> Option<Self> {
        Self::find_asking(name, |program| ask_for_root(program, "local").ok())
    }

    /// As [`find`](Self::find). `root_of` is for a program that lies outside any distribution.
    pub fn find_asking(
        name: &str,
        root_of: impl Fn(&Utf8Path) -> Option<Utf8PathBuf>,
    ) -> Option<Self> {
        let own = own_image().ok().and_then(Status::of).map(|it| it.identity);
        let mut others = crate::files::find_programs(name)
            .filter(|it| Status::of(it).map(|it| it.identity) != own);
        others.find_map(|program| {
            let resolved = Utf8PathBuf::try_from(canonicalize(&program).ok()?).ok()?;
            let root = resolved.ancestors().nth(2).filter(|root| is_distribution(root));
            let root = root.map(Utf8Path::to_owned).or_else(|| root_of(&program))?;
            Some(Self { program, root })
        })
    }
}

/// One that has lost either is still taken for a distribution, so that the damage is reported.
fn is_distribution(root: &Utf8Path) -> bool {
    ["src/runtime", &super::tools_folder()].iter().any(|part| root.join(part).is_dir())
}

/// Where `go` has the distribution that this value of `GOTOOLCHAIN` names. It may download it.
pub fn ask_for_root(go: &Utf8Path, toolchain: &str) -> Result<Utf8PathBuf> {
    let mut command = Command::new(go);
    command.args(["env", "GOROOT"]).env("GOTOOLCHAIN", toolchain).env_remove("GOROOT");
    // A version manager chooses by the current directory, which has no say in a download.
    if toolchain != "local" {
        command.current_dir("/");
    }
    query(command.env(PROBE, "1")).map(|root| root.trim().into())
}

/// Whether another Gannet started this one, in the hope that it was the go command.
pub fn is_being_probed() -> bool {
    variable(PROBE).is_some()
}

fn depth() -> u32 {
    variable(DEPTH).and_then(|text| text.parse().ok()).unwrap_or(0)
}

/// A command for a `go`, which is counted in case it leads back to Gannet after all.
pub fn go_command(program: &Utf8Path) -> Command {
    let mut command = Command::new(program);
    command.env(DEPTH, depth().saturating_add(1).to_string());
    command
}

/// Ends a chain in which Gannet and a `go` start each other.
pub fn check_depth() -> Result<()> {
    if depth() >= MAX_DEPTH {
        fail!("the go command keeps starting Gannet; GOROOT/bin/go must be Go's own");
    }
    Ok(())
}
