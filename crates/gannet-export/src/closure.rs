//! The exported declarations of one package, with all that they mention in any package.

use gannet_base::{Imports, IndexMap, IndexSet, ItemKind, Name};

use crate::spelling::{Declaration, Object, whole_package};

/// All that goes into the export data of one package.
pub struct Closure<'a> {
    pub(crate) path: Name,
    /// Its exported declarations, sorted.
    pub(crate) exported: Vec<Object>,
    /// Each declaration, and its positions, which have yet to be decoded.
    pub(crate) declarations: IndexMap<Object, (Declaration, &'a [u8])>,
    /// The path and name of each package that is mentioned.
    pub(crate) packages: IndexMap<Name, &'a [u8]>,
    /// A hash of it all, but for positions.
    pub shape: [u8; 32],
}

impl<'a> Closure<'a> {
    /// That of the package `path`. Nothing if `spellings` lacks an item.
    pub fn of(path: Name, spellings: &'a dyn Imports) -> Option<Self> {
        let names = str::from_utf8(spellings.item(whole_package(path, ItemKind::Names))?).ok()?;
        let object = |name| Object { package: Some(path), name: Name::new(name) };
        let exported: Vec<_> = names.split_terminator(' ').map(object).collect();
        let mut wanted: IndexSet<_> = exported.iter().copied().collect();
        let (mut declarations, mut paths) = (IndexMap::default(), IndexSet::from_iter([path]));
        let mut hasher = blake3::Hasher::new();
        while let Some(&object) = wanted.get_index(declarations.len()) {
            let item = spellings.item(object.key()?)?;
            let (declaration, places) = postcard::take_from_bytes::<Declaration>(item).ok()?;
            hasher.update(&item[..item.len() - places.len()]);
            wanted.extend(declaration.mentions());
            paths.extend(object.package.into_iter().chain(declaration.foreign_packages()));
            declarations.insert(object, (declaration, places));
        }
        let mut packages = IndexMap::default();
        for path in paths {
            let name = spellings.item(whole_package(path, ItemKind::Package))?;
            hasher.update(name).update(b" ");
            packages.insert(path, name);
        }
        Some(Self { path, exported, declarations, packages, shape: hasher.finalize().into() })
    }

    /// The paths of the packages that it mentions, its own first.
    pub fn packages(&self) -> impl Iterator<Item = Name> {
        self.packages.keys().copied()
    }
}
