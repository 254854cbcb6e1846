//! The go command's cache of downloaded modules, read only as far as `go.sum` vouches for it.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::Utf8PathBuf;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::manifest::{Manifest, ModuleVersion, Role};
use super::version::is_canonical;
use crate::{Error, Result, fail};

pub struct Store {
    root: Result<Utf8PathBuf>,
    /// The checksums listed for each module version, and for each `version/go.mod`.
    sums: FxHashMap<ModuleVersion, Vec<String>>,
}

impl Store {
    pub fn new(root: Result<Utf8PathBuf>) -> Self {
        Self { root, sums: FxHashMap::default() }
    }

    /// Trusts the lines of a `go.sum` file.
    pub fn add_sums(&mut self, text: &str) {
        for line in text.lines() {
            if let [path, version, sum] = line.split_whitespace().collect::<Vec<_>>()[..] {
                self.sums
                    .entry(ModuleVersion::new(path, version))
                    .or_default()
                    .push(sum.to_owned());
            }
        }
    }

    /// Whether `go.sum` lists the module's files.
    pub fn lists(&self, module: &ModuleVersion) -> bool {
        self.sums.contains_key(module)
    }

    /// A module's `go.mod`.
    pub fn manifest(&self, module: &ModuleVersion) -> Result<Manifest> {
        let path = self.download(module, "mod")?;
        let bytes = fs::read(&path).map_err(|_| not_downloaded(module))?;
        let listing = format!("{:x}  go.mod\n", Sha256::digest(&bytes));
        let sum = format!("h1:{}", BASE64_STANDARD.encode(Sha256::digest(listing)));
        self.verify(
            &ModuleVersion::new(&module.path, &format!("{}/go.mod", module.version)),
            &sum,
        )?;
        Manifest::parse(&path, &String::from_utf8_lossy(&bytes), Role::Dependency)
    }

    /// The directory of a module's files, and their checksum.
    pub fn files(&self, module: &ModuleVersion) -> Result<(Utf8PathBuf, String)> {
        let sum = fs::read_to_string(self.download(module, "ziphash")?);
        let sum = sum.map_err(|_| not_downloaded(module))?.trim().to_owned();
        let name = format!("{}@{}", escape(&module.path), escape(&module.version));
        let directory = self.root.clone()?.join(name);
        if !directory.is_dir() || self.download(module, "partial")?.exists() {
            return Err(not_downloaded(module));
        }
        self.verify(module, &sum)?;
        Ok((directory, sum))
    }

    fn download(&self, module: &ModuleVersion, extension: &str) -> Result<Utf8PathBuf> {
        if module.path.split('/').any(|element| matches!(element, "" | "." | "..")) {
            fail!("`{}` is not a module path", module.path);
        }
        if !is_canonical(&module.version) {
            return Err(Error::NeedsGo(format!(
                "{module} is not an exact version; run `go mod tidy`"
            )));
        }
        let (path, version) = (escape(&module.path), escape(&module.version));
        Ok(self.root.clone()?.join(format!("cache/download/{path}/@v/{version}.{extension}")))
    }

    fn verify(&self, module: &ModuleVersion, actual: &str) -> Result<()> {
        let listed = self.sums.get(module).into_iter().flatten();
        let mut listed = listed.filter(|sum| sum.starts_with("h1:")).peekable();
        if listed.peek().is_none() {
            return Err(Error::NeedsGo(format!(
                "go.sum has no entry for {module}; run `go mod tidy`"
            )));
        }
        match listed.find(|sum| *sum != actual) {
            Some(sum) => fail!(
                "the checksum of {module} does not match go.sum, so it will not be used\n\
                 \tdownloaded: {actual}\n\tgo.sum:     {sum}"
            ),
            None => Ok(()),
        }
    }
}

fn not_downloaded(module: &ModuleVersion) -> Error {
    Error::NeedsGo(format!("{module} has not been downloaded; run `go mod download`"))
}

/// The spelling that is safe on a file system that ignores case.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        escaped.extend(c.is_ascii_uppercase().then_some('!'));
        escaped.push(c.to_ascii_lowercase());
    }
    escaped
}
