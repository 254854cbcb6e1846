//! Empties parts of the cache, while other builds may be writing to it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use gannet_host::{Context, Result, cache_directory};

use crate::{TEST_RESULTS, entries_directory};

/// The file whose time is that of the last `clean -testcache`.
const TESTS_CLEANED: &str = "tests-cleaned";

/// What `clean` can remove from the cache directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CachePart {
    /// All that can be made again, the results of tests included.
    Entries,
    /// The results of tests.
    TestResults,
    /// The inputs that fuzzing has found. They cannot be made again, so they are never trimmed.
    FuzzCorpus,
}

impl CachePart {
    /// The directory that holds this part.
    pub fn directory(self) -> Result<Utf8PathBuf> {
        Ok(match self {
            Self::Entries => entries_directory()?,
            Self::TestResults => entries_directory()?.join(TEST_RESULTS),
            Self::FuzzCorpus => cache_directory()?.join("fuzz"),
        })
    }

    /// Removes all that it holds now.
    pub fn remove(self) -> Result<()> {
        let directory = self.directory()?;
        remove_tree(directory.as_ref()).cannot("remove", directory)?;
        if self == Self::TestResults {
            let (parent, mark) = (cache_directory()?, cache_directory()?.join(TESTS_CLEANED));
            let file = fs::create_dir_all(parent).and_then(|()| fs::File::create(&mark));
            file.and_then(|file| file.set_modified(SystemTime::now())).cannot("write", mark)?;
        }
        Ok(())
    }

    /// Whether the results of tests have been removed since `time`. A shared result from before
    /// then cannot be removed, and must not count.
    pub fn were_tests_cleaned_since(time: SystemTime) -> bool {
        let mark = cache_directory().ok().and_then(|it| it.join(TESTS_CLEANED).metadata().ok());
        mark.is_some_and(|mark| mark.modified().is_ok_and(|cleaned| cleaned >= time))
    }
}

/// What another process removes or adds meanwhile is no error. A link to a directory, or a mount
/// point, is emptied and stays.
pub(super) fn remove_tree(directory: &Path) -> io::Result<()> {
    let remove = || {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => remove_tree(&entry.path())?,
                _ => except_missing(fs::remove_file(entry.path()))?,
            }
        }
        _ = fs::remove_dir(directory);
        Ok(())
    };
    except_missing(remove())
}

fn except_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
