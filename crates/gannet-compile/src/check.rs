//! The first step: parsing and type checking.

use gannet_base::{Diagnostic, Imports, Source};
use gannet_types::{Config, Package};

use crate::Input;

/// A package without errors. It is `Send`.
pub struct Checked {
    /// What the caller said about it. The files have moved into `package`.
    pub input: Input,
    /// Its types and typed trees.
    pub package: Package,
}

/// Parses and type-checks a package. Reads only `Package`, `Names` and `Declaration` items.
pub fn check(mut input: Input, imports: &dyn Imports) -> Result<Checked, Vec<Diagnostic>> {
    let files = std::mem::take(&mut input.files);
    let config = Config {
        path: input.path,
        import_map: &input.import_map,
        release: input.options.target.release,
        language: input.language,
        is_std: input.is_std,
        is_complete: input.is_complete,
        trim_path: &input.trim_path,
    };
    let sources = files.into_iter().map(|file| Source::new(file.path, file.text));
    let package = gannet_types::check(config, sources, imports)?;
    Ok(Checked { input, package })
}

impl Checked {
    /// The first tier of the interface: `Package`, `Names`, `Declaration`, `GenericBody` and `ShortBody` items.
    pub fn declarations(&self) -> Vec<u8> {
        self.package.export()
    }
}
