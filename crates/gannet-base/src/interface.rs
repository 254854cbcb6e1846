//! What a package tells its importers: a table of items that are read one at a time.
//!
//! An item's bytes mean the same in any table. They name other items by key, and the item lists
//! those keys. So an importer pays only for what it reads, a build can record the hash of each item
//! that was read, and a table can be made self-contained by copying in what its items refer to.

use crate::Name;

/// The tier and purpose of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    /// The package's name, imports and other facts about it as a whole. Its name is empty.
    Package,
    /// The exported names of the package, for dot imports and spelling hints. Its name is empty.
    Names,
    /// A package-level constant, variable, function or type, the last with its methods. It holds
    /// no positions, so that it survives the moving of lines.
    Declaration,
    /// The typed body of a generic function or method.
    GenericBody,
    /// What the back end knows about a symbol, or about the package when the name is empty.
    Code,
    /// No bytes: refers to the `Code` items of the `Declaration` of the same name.
    CodeOfDeclaration,
}

/// The name of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemKey {
    /// The import path of the package that wrote it.
    pub package: Name,
    /// What it is.
    pub kind: ItemKind,
    /// Which one it is.
    pub name: Name,
}

/// The items of the packages that one package imports, directly or not.
pub trait Imports: Sync {
    /// The bytes of the item `key`, if there is one.
    fn item(&self, key: ItemKey) -> Option<&[u8]>;
}

/// Collects items into the bytes of an [`Interface`].
#[derive(Default)]
pub struct InterfaceWriter {}

impl InterfaceWriter {
    /// Adds an item. `refs` are the items that a reader of this one may go on to ask for.
    pub fn add(&mut self, _key: ItemKey, _bytes: &[u8], _refs: &[ItemKey]) {
        todo!()
    }

    /// The encoded table.
    pub fn finish(self) -> Vec<u8> {
        todo!()
    }
}

/// An encoded table of items.
pub struct Interface {}

/// One item of an [`Interface`].
pub struct Item {}
