//! Reads the log in which package `testing` notes the variables and files that a test looks at.

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::absolute;
use gannet_load::Package;
use serde::{Deserialize, Serialize};

use crate::Session;

/// The runtime reads these before the log begins.
const RUNTIME_SETTINGS: [&str; 6] =
    ["GODEBUG", "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GORACE", "GOTRACEBACK"];

/// Something that a test looked at.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Observed {
    Variable(String),
    Metadata(Utf8PathBuf),
    Contents(Utf8PathBuf),
}

impl Observed {
    pub fn path(&self) -> Option<&Utf8Path> {
        match self {
            Self::Variable(_) => None,
            Self::Metadata(path) | Self::Contents(path) => Some(path),
        }
    }

    /// Its path, unless that is of a directory that was not read.
    pub fn file(&self) -> Option<&Utf8Path> {
        self.path().filter(|path| matches!(self, Self::Contents(_)) || !path.is_dir())
    }
}

/// The variables, the working directories, and the files of its own module that a test used.
pub struct TestLog {
    pub(crate) observed: BTreeSet<Observed>,
    /// The module's directory as it was named, and with its links resolved.
    roots: [Utf8PathBuf; 2],
}

impl TestLog {
    /// Reads the file that `-test.testlogfile` named, unless it is cut short.
    pub fn read(session: &Session, package: &Package, log: &Utf8Path) -> Option<Self> {
        let root = match (&package.module, &package.workspace) {
            (Some(module), _) => &module.directory,
            (_, Some(workspace)) => workspace,
            _ if package.in_distribution => &session.toolchain.root,
            _ => &package.directory,
        };
        let observed = RUNTIME_SETTINGS.map(|name| Observed::Variable(name.to_owned())).into();
        let mut this = Self { observed, roots: [root.clone(), resolved(root)] };
        let (text, mut directory) = (fs::read_to_string(log).ok()?, package.directory.clone());
        for line in text.strip_prefix("# test log\n")?.split_inclusive('\n') {
            let (action, name) = line.strip_suffix('\n')?.split_once(' ')?;
            // `..` stays in the path, as only the system knows where it leads after a link.
            let path = directory.join(name);
            this.observed.insert(match action {
                "getenv" => Observed::Variable(name.to_owned()),
                "stat" => Observed::Metadata(path),
                "open" => Observed::Contents(path),
                "chdir" => {
                    directory.clone_from(&path);
                    Observed::Metadata(path)
                }
                _ => return None,
            });
        }
        let entered: BTreeSet<_> =
            text.lines().filter_map(|it| it.strip_prefix("chdir ")).collect();
        let mut observed = std::mem::take(&mut this.observed);
        observed.retain(|it| {
            it.path().is_none_or(|path| entered.contains(path.as_str()) || this.is_followed(path))
        });
        Some(Self { observed, ..this })
    }

    /// The files that the test opened or examined, and the directories that it read.
    pub fn files(&self) -> impl Iterator<Item = &Utf8Path> {
        self.observed.iter().filter_map(Observed::file)
    }

    pub(crate) fn is_followed(&self, path: &Utf8Path) -> bool {
        let is_inside = |path: Utf8PathBuf| self.roots.iter().any(|root| path.starts_with(root));
        is_inside(absolute("/".into(), path)) || is_inside(resolved(path))
    }
}

/// A path without links, in as much of it as exists.
fn resolved(path: &Utf8Path) -> Utf8PathBuf {
    let found = path.ancestors().find_map(|start| {
        Some(absolute(&start.canonicalize_utf8().ok()?, path.strip_prefix(start).ok()?))
    });
    found.unwrap_or_else(|| path.to_owned())
}
