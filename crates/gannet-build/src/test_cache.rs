//! Remembers the output of tests that passed.
//!
//! Package `testing` can log each environment variable and file that a test looks at. A result
//! stands while the executable, its arguments and all those answers are the same. Files outside the
//! package's module are not followed.

use std::os::unix::fs::MetadataExt;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::cache::Reach;
use crate::files::absolute;
use crate::{Digest, Program, Result, Session};

/// The place in the cache for one test executable with one list of arguments.
pub struct TestCache<'a> {
    session: &'a Session,
    key: Digest,
    directory: &'a Utf8Path,
    root: &'a Utf8Path,
}

/// Something that a test looked at.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Observed {
    Variable(String),
    Metadata(Utf8PathBuf),
    Contents(Utf8PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Passed {
    observed: Vec<(Observed, Digest)>,
    output: Vec<u8>,
}

impl<'a> TestCache<'a> {
    /// The place for `program` when it is run with `arguments`.
    pub fn new(program: &'a Program<'_>, arguments: &[String]) -> Self {
        let (session, package) = program.context();
        let directory = &package.directory;
        let root = match &package.module {
            Some(module) => &module.directory,
            None if directory.starts_with(&session.toolchain.root) => &session.toolchain.root,
            None => directory,
        };
        Self {
            session,
            key: Digest::of(&("test", program.key, directory, arguments)),
            directory,
            root,
        }
    }

    /// What the test printed when it passed, if nothing that it looked at has changed.
    pub fn get(&self) -> Option<Vec<u8>> {
        let passed: Passed = self.session.cache.get(self.key, Reach::Local)?;
        let is_same = passed.observed.iter().all(|(what, digest)| what.digest() == *digest);
        (is_same && !self.session.settings.rebuild_all).then_some(passed.output)
    }

    /// Remembers a pass. `log` is the file that `-test.testlogfile` named.
    pub fn put(&self, log: &Utf8Path, output: Vec<u8>) -> Result<()> {
        let Some(observed) = fs::read_to_string(log).ok().and_then(|text| self.read_log(&text))
        else {
            return Ok(());
        };
        let observed = observed.into_iter().map(|what| (what.digest(), what));
        let observed = observed.map(|(digest, what)| (what, digest)).collect();
        self.session.cache.put(self.key, Reach::Local, &Passed { observed, output })
    }

    fn read_log(&self, text: &str) -> Option<Vec<Observed>> {
        let mut directory = self.directory.to_owned();
        // The runtime reads this one without logging it.
        let mut observed = vec![Observed::Variable("GODEBUG".to_owned())];
        for line in text.strip_prefix("# test log\n")?.lines() {
            let (action, name) = line.split_once(' ')?;
            let path = absolute(&directory, name);
            match action {
                "getenv" => observed.push(Observed::Variable(name.to_owned())),
                "chdir" => directory = path,
                "stat" | "open" if !path.starts_with(self.root) => {}
                "stat" => observed.push(Observed::Metadata(path)),
                "open" => observed.push(Observed::Contents(path)),
                _ => return None,
            }
        }
        observed.sort();
        observed.dedup();
        Some(observed)
    }
}

impl Observed {
    fn digest(&self) -> Digest {
        let facts = |it: fs::Metadata| (it.size(), it.mode(), it.mtime(), it.mtime_nsec());
        match self {
            Self::Variable(name) => Digest::of(&env::var_os(name)),
            Self::Contents(path) if path.is_file() => {
                Digest::of(&fs::read(path).ok().map(|bytes| Digest::of_bytes(&bytes)))
            }
            Self::Contents(path) if path.is_dir() => {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                let entries =
                    entries.map(|entry| (entry.file_name(), entry.metadata().ok().map(facts)));
                let mut entries: Vec<_> = entries.collect();
                entries.sort();
                Digest::of(&entries)
            }
            Self::Metadata(path) | Self::Contents(path) => Digest::of(&(
                path.metadata().ok().map(facts),
                path.symlink_metadata().ok().map(facts),
            )),
        }
    }
}
