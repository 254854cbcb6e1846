//! Gives packages the profiles that guide their compilation.
//!
//! A program's profile guides all that it imports, and its tests too. Where one command builds programs
//! with different profiles, each gets its own copies of those packages.

use std::sync::Arc;

use camino::Utf8PathBuf;
use gannet_host::{Error, Files, Result};
use gannet_profile::Profile;
use rustc_hash::FxHashMap;

use crate::{Graph, Package, PackageId};

/// The values of `-pgo`.
#[derive(Clone, Debug, Default)]
pub enum ProfileChoice {
    /// The `default.pgo` beside each program, if there is one.
    #[default]
    Automatic,
    /// None.
    Off,
    /// The file at this absolute path, for every package.
    File(Utf8PathBuf),
}

/// A profile that has been read.
#[derive(Debug)]
pub struct ProfileFile {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// What it says.
    pub contents: Profile,
}

impl ProfileFile {
    /// Reads the file at `path`.
    pub fn read(files: &Files, path: Utf8PathBuf) -> Result<Self> {
        match Profile::read(&files.read(&path)?) {
            Ok(contents) => Ok(Self { path, contents }),
            Err(why) => Err(Error::Message(format!(
                "cannot use the profile {path}: {why}; replace it, or build with -pgo=off"
            ))),
        }
    }
}

impl ProfileChoice {
    /// Where the profile for `root` is, or would be.
    pub fn path_for(&self, root: &Package) -> Option<Utf8PathBuf> {
        match self {
            Self::Automatic => root.is_program().then(|| root.directory.join("default.pgo")),
            Self::Off => None,
            Self::File(path) => Some(path.clone()),
        }
    }
}

impl Graph {
    /// Reads the profiles of the roots, and gives them to the packages that they guide.
    pub fn add_profiles(&mut self, choice: &ProfileChoice, files: &Files) -> Result<()> {
        let is_wanted =
            |path: &Utf8PathBuf| matches!(choice, ProfileChoice::File(_)) || files.is_file(path);
        let paths =
            self.roots.iter().map(|&id| choice.path_for(&self.packages[id]).filter(is_wanted));
        let paths: Vec<_> = paths.collect();
        let is_shared = paths.iter().all(|path| *path == paths[0]);
        for (index, path) in paths.into_iter().enumerate() {
            let Some(path) = path else { continue };
            let profile = Arc::new(ProfileFile::read(files, path)?);
            if is_shared {
                self.packages
                    .as_mut_vec()
                    .iter_mut()
                    .for_each(|it| it.profile = Some(profile.clone()));
                break;
            }
            self.copy_for_root(index, &profile);
        }
        Ok(())
    }

    /// Replaces the root with this index, its tests and all that they import by copies with `profile`.
    fn copy_for_root(&mut self, index: usize, profile: &Arc<ProfileFile>) {
        let root = self.roots[index];
        let test = self.tests.iter_mut().find(|test| test.package == root);
        let of_test =
            test.into_iter().flat_map(|test| test.variants.iter().chain(&test.main).copied());
        let own: Vec<_> = [root].into_iter().chain(of_test).collect();
        let (program, mut copies) = (self.packages[root].import_path.clone(), FxHashMap::default());
        for id in self.dependencies(&own) {
            let mut copy =
                Package { profile: Some(Arc::clone(profile)), ..self.packages[id].clone() };
            copy.for_program = (!own.contains(&id)).then(|| program.clone());
            copy.imports.iter_mut().for_each(|import| import.package = copies[&import.package]);
            copies.insert(id, self.packages.push(copy));
        }
        let replace = |id: &mut PackageId| *id = copies[id];
        replace(&mut self.roots[index]);
        if let Some(test) = self.tests.iter_mut().find(|test| test.package == root) {
            test.variants
                .iter_mut()
                .chain(&mut test.main)
                .chain([&mut test.package])
                .for_each(replace);
        }
    }
}

impl Package {
    /// The part of its profile that concerns it.
    pub fn own_profile(&self) -> Profile {
        self.profile.as_ref().map(|it| it.contents.part(self.symbol_path())).unwrap_or_default()
    }
}
