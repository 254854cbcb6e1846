//! Makes sure that what is compiled is what went into the cache key.

use gannet_cache::Checksum;
use gannet_host::{Error, Files, Result, Stamp};

use crate::{Package, ScannedFile};

impl Package {
    /// The contents of one of its files, which must still be those that were hashed.
    pub fn contents(&self, files: &Files, file: &ScannedFile) -> Result<Vec<u8>> {
        if let Some(text) = &self.generated {
            return Ok(text.clone().into_bytes());
        }
        let bytes = files.read(&self.directory.join(&file.name))?;
        if Checksum::of(&bytes) == file.sum { Ok(bytes) } else { Err(self.changed(file)) }
    }

    /// Runs outside tools that read `sources` for themselves, and fails if any of them was touched.
    ///
    /// Comparing contents is not enough, since an edit may have been undone by the time the tools end.
    pub fn while_unchanged<'a, T>(
        &self,
        files: &Files,
        sources: impl IntoIterator<Item = &'a ScannedFile>,
        run_tools: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let stamp = |file: &ScannedFile| Stamp::of(files.actual(&self.directory.join(&file.name)));
        let before: Vec<_> = sources.into_iter().map(|file| (file, stamp(file))).collect();
        let result = run_tools()?;
        for (file, known) in before {
            self.contents(files, file)?;
            if stamp(file) != known {
                return Err(self.changed(file));
            }
        }
        Ok(result)
    }

    fn changed(&self, file: &ScannedFile) -> Error {
        let path = self.directory.join(&file.name);
        Error::Message(format!("{path} changed during the build; run it again"))
    }
}
