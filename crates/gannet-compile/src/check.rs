//! The first step: parsing and type checking.

use gannet_base::{Diagnostic, Imports, Source};
use gannet_types::{Config, Package};

use crate::{EncodedRecords, Input, Records};

/// A package without errors. It is `Send`.
pub struct Checked {
    /// What the caller said about it. The files have moved into `package`.
    pub input: Input,
    /// Its types and typed trees.
    pub package: Package,
    pub(crate) records: Option<Records>,
}

/// Parses and type-checks a package. Reads only `Package`, `Names` and `Declaration` items.
pub fn check(input: Input, imports: &dyn Imports) -> Result<Checked, Vec<Diagnostic>> {
    check_again(input, imports, None)
}

/// Like [`check`]. With `records`, both steps take from them what they can, and make new ones.
pub fn check_again(
    mut input: Input,
    imports: &dyn Imports,
    records: Option<Records>,
) -> Result<Checked, Vec<Diagnostic>> {
    input.options.has_dense_profile = input.profile.part(input.path.as_str()).is_dense;
    let records =
        records.filter(|_| !input.options.shows_positions()).map(|it| it.for_input(&input));
    let files = std::mem::take(&mut input.files);
    let config = Config {
        path: input.path,
        import_map: &input.import_map,
        release: input.options.target.release,
        language: input.language,
        is_std: input.is_std,
        is_complete: input.is_complete,
        is_only_checked: input.is_only_checked,
        trim_path: &input.trim_path,
    };
    let sources = files.into_iter().map(|file| Source::new(file.path, file.text));
    let earlier = records.as_ref().map(Records::checked);
    let package = gannet_types::check_again(config, sources, imports, earlier)?;
    Ok(Checked { input, package, records })
}

impl Checked {
    /// The first tier of the interface: `Package`, `Names`, `Declaration`, `GenericBody` and `ShortBody` items.
    pub fn declarations(&self) -> Vec<u8> {
        self.package.export()
    }

    /// Whether some body is taken from the records. Then the two steps depend on all that they read of
    /// their imports' first tier last time, though they need not read it again.
    pub fn repeats_a_body(&self) -> bool {
        self.records.as_ref().is_some_and(|it| it.has_any(&self.package.body_records))
    }

    /// For the next [`Records`] of a package that is only checked.
    pub fn records(&self) -> Option<EncodedRecords> {
        self.records.as_ref().map(|records| records.encode(&self.package.body_records))
    }
}
