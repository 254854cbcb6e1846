//! Names that a build refuses: those that differ only in case, which not every file system can
//! hold side by side, and those that a tool would take for a flag or a response file.

use std::borrow::Cow;

use gannet_host::{Error, Result, fail};
use rustc_hash::FxHashMap;

use crate::{Graph, Package, Variant};

/// Whether no tool takes this word for anything but an operand.
pub fn is_plain_operand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric() || "._/".contains(c) || !c.is_ascii())
}

/// Finds each name that an earlier one matches but for case.
#[derive(Default)]
struct Folded<'a>(FxHashMap<Cow<'a, str>, &'a str>);

impl<'a> Folded<'a> {
    fn add(&mut self, name: &'a str) -> Result<()> {
        let is_folded = name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        let key = if is_folded { name.into() } else { name.to_uppercase().to_lowercase().into() };
        match *self.0.entry(key).or_insert(name) {
            other if other != name => fail!("{other} and {name} differ only in case"),
            _ => Ok(()),
        }
    }
}

/// Checks some of a package's files, each given by its path from the package's directory.
pub fn check_files<'a>(package: &Package, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let (directory, mut folded) = (&package.directory, Folded::default());
    if directory.as_str().contains(['\n', '\r']) {
        fail!("the name of the directory {directory:?} has a line break");
    }
    for name in names {
        if !is_plain_operand(name) || name.starts_with("_cgo_") {
            fail!("{}: a name may not start that way", directory.join(name));
        }
        folded.add(name).or_else(|error| fail!("in {directory}, {error}"))?;
    }
    Ok(())
}

pub fn check_import_paths(graph: &mut Graph) {
    let mut folded = Folded::default();
    let mut errors = Vec::new();
    for id in graph.packages.ids().filter(|&id| graph.packages[id].variant == Variant::Plain) {
        let path = &graph.packages[id].import_path;
        errors.extend(folded.add(path).err().map(|error| (id, error)));
        if !path.rsplit('/').next().is_some_and(is_plain_operand) {
            errors.push((id, Error::Message(format!("{path}: a name may not start that way"))));
        }
    }
    errors.into_iter().for_each(|(id, error)| graph.packages[id].errors.push(error));
}
