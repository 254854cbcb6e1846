//! Which revision of the main module is being built.
//!
//! Only the repository around the current directory is ever stamped. It is asked once, before the
//! first link, so that the command's own outputs do not count as modifications.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::process::query;
use gannet_host::{Error, Result, fail, find_program, has_godebug};
use gannet_load::{Graph, Package};

use super::vcs_version::module_version;
use crate::Session;

/// Each version control program, and what marks the root of its checkouts.
const MARKS: [(&str, &str); 6] = [
    ("hg", ".hg/"),
    ("git", ".git/"),
    ("svn", ".svn/"),
    ("bzr", ".bzr/"),
    ("fossil", ".fslckout"),
    ("fossil", "_FOSSIL_"),
];

#[derive(PartialEq, Eq)]
struct Repository {
    root: Utf8PathBuf,
    program: &'static str,
}

impl Repository {
    /// The nearest one. Two kinds on the way up are refused: one may have been planted in a
    /// download, with a configuration that runs code.
    fn around(directory: &Utf8Path) -> Result<Option<Self>> {
        let marked = |root: &Utf8Path, mark: &str| {
            root.join(mark).metadata().is_ok_and(|it| it.is_dir() == mark.ends_with('/'))
        };
        let mut all = directory.ancestors().flat_map(|root| {
            let found = MARKS.into_iter().filter(move |(_, mark)| marked(root, mark));
            found.map(|(program, _)| Self { root: root.to_owned(), program })
        });
        let Some(nearest) = all.next() else { return Ok(None) };
        let other = all.find(|other| other.program != nearest.program || other.program != "git");
        match other.filter(|_| !has_godebug("allowmultiplevcs", "1")) {
            Some(Self { root, program }) => fail!(
                "{} is under {}, and {root} under {program}; use -buildvcs=false",
                nearest.root,
                nearest.program
            ),
            None => Ok(Some(nearest)),
        }
    }

    /// The one whose revision describes `main`, if it is to be stamped.
    fn of(session: &Session, main: &Package, by_default: bool) -> Result<Option<Self>> {
        let is_demanded = session.settings.stamp_vcs == Some(true);
        let is_wanted = session.settings.stamp_vcs.unwrap_or(by_default);
        let Some(module) = main.module.as_ref().filter(|module| is_wanted && module.is_main())
        else {
            return Ok(None);
        };
        let here = Self::around(&session.directory)?.filter(|Self { root, program }| {
            (module.directory.starts_with(root) || root.starts_with(&module.directory))
                && (is_demanded || find_program(program).is_some())
        });
        let Some(Self { root, program }) = &here else { return Ok(None) };
        for directory in [&main.directory, &module.directory] {
            match Self::around(directory)? {
                other if other == here => {}
                Some(_) if !is_demanded => return Ok(None),
                _ => fail!("{directory} is not in the repository at {root}; use -buildvcs=false"),
            }
        }
        if *program != "git" {
            return Err(Error::Unsupported(format!(
                "Gannet does not stamp a revision of {program}"
            )));
        }
        Ok(here)
    }
}

impl Session {
    /// Reads the repository for the programs among the roots, before anything is built or written.
    pub fn prepare_stamps(&self, graph: &Graph, by_default: bool) -> Result<()> {
        let tests = graph.tests.iter().filter_map(|test| test.main);
        let mains = graph.roots.iter().copied().chain(tests).map(|id| &graph.packages[id]);
        for main in mains.filter(|package| package.is_program()) {
            if let Some(repository) = Repository::of(self, main, by_default)? {
                Checkout::of(self, &repository.root)?;
            }
        }
        Ok(())
    }
}

/// The state of a Git checkout.
#[derive(Clone)]
pub struct Checkout {
    /// Empty before the first commit, as is `time`.
    pub commit: String,
    pub time: String,
    pub is_modified: bool,
}

impl Checkout {
    fn of<'a>(session: &'a Session, root: &Utf8Path) -> Result<&'a Self> {
        let read = || {
            let is_modified = !git(root, &["status", "--porcelain"])?.is_empty();
            let format = ["log", "-1", "--format=%H %cd", "--date=format-local:%Y-%m-%dT%H:%M:%SZ"];
            let log = git(root, &format).or_else(|it| is_modified.then(String::new).ok_or(it))?;
            let (commit, time) = log.trim().split_once(' ').unwrap_or_default();
            Ok(Self { commit: commit.to_owned(), time: time.to_owned(), is_modified })
        };
        session.checkout.get_or_init(read).as_ref().or_else(|error| {
            let cause = error.to_string();
            fail!("cannot read the state of {root}; use -buildvcs=false\n\t{}", cause.trim())
        })
    }
}

pub struct Revision {
    pub checkout: Checkout,
    /// The module's version, from a tag or made up from the last one.
    pub version: Option<String>,
}

impl Revision {
    /// What the program `main` is to record. `by_default` answers for `-buildvcs=auto`.
    pub fn of(session: &Session, main: &Package, by_default: bool) -> Result<Option<Self>> {
        let repository = Repository::of(session, main, by_default)?;
        let Some((Repository { root, .. }, module)) = repository.zip(main.module.as_ref()) else {
            return Ok(None);
        };
        let checkout = Checkout::of(session, &root)?.clone();
        let version = module_version(session, &root, &checkout, &module.id.path).map(|version| {
            let separator = if version.contains('+') { '.' } else { '+' };
            if checkout.is_modified { format!("{version}{separator}dirty") } else { version }
        });
        Ok(Some(Self { checkout, version }))
    }
}

pub fn git(root: &Utf8Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    command.current_dir(root).env("TZ", "UTC").args(["-c", "log.showsignature=false"]);
    query(command.args(arguments))
}
