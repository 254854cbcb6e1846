//! The `go` on `PATH`, which may be a distribution's, a version manager's script, or Gannet itself.
//!
//! Gannet must never take itself for the go command. A link to it is known by its inode. A copy or
//! a wrapper has to be asked, in a way that Gannet [recognizes](is_being_probed) and declines.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};

use crate::environment::variable;
use crate::process::query;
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
        let identity = |path: &str| std::fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
        let own = identity("/proc/self/exe");
        let mut others =
            crate::files::find_programs(name).filter(|it| identity(it.as_str()) != own);
        others.find_map(|program| {
            let resolved = program.canonicalize_utf8().ok()?;
            let root = resolved.ancestors().nth(2).filter(|root| root.join("src/runtime").is_dir());
            let root = root.map(Utf8Path::to_owned).or_else(|| ask_for_root(&program, "local"))?;
            Some(Self { program, root })
        })
    }
}

/// Where `go` has the distribution that this value of `GOTOOLCHAIN` names. It may download it.
pub fn ask_for_root(go: &Utf8Path, toolchain: &str) -> Option<Utf8PathBuf> {
    let mut command = Command::new(go);
    command.args(["env", "GOROOT"]).env("GOTOOLCHAIN", toolchain).env_remove("GOROOT");
    command.env(PROBE, "1").current_dir("/").stderr(Stdio::inherit());
    query(&mut command).ok().map(|root| root.trim().into())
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
