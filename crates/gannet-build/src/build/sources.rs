//! Makes sure that what is compiled is what went into the cache key.

use crate::load::ScannedFile;
use crate::{Digest, Error, Package, Result, Session, Stamp};

/// The contents of a file, which must still be those that were hashed.
pub fn read_scanned(session: &Session, package: &Package, file: &ScannedFile) -> Result<Vec<u8>> {
    if let Some(text) = &package.generated {
        return Ok(text.clone().into_bytes());
    }
    let bytes = session.files.read(&package.directory.join(&file.name))?;
    if Digest::of_bytes(&bytes) == file.digest { Ok(bytes) } else { Err(changed(package, file)) }
}

/// Runs outside tools that read `files` for themselves, and fails if any of them was touched.
///
/// Comparing contents is not enough, since an edit may have been undone by the time the tools end.
pub fn while_unchanged<'a, T>(
    session: &Session,
    package: &Package,
    files: impl IntoIterator<Item = &'a ScannedFile>,
    run_tools: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let stamp =
        |file: &ScannedFile| Stamp::of(session.files.actual(&package.directory.join(&file.name)));
    let before: Vec<_> = files.into_iter().map(|file| (file, stamp(file))).collect();
    let result = run_tools()?;
    for (file, known) in before {
        read_scanned(session, package, file)?;
        if stamp(file) != known {
            return Err(changed(package, file));
        }
    }
    Ok(result)
}

fn changed(package: &Package, file: &ScannedFile) -> Error {
    let path = package.directory.join(&file.name);
    Error::Message(format!("{path} changed during the build; run it again"))
}
