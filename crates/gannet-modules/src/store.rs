//! The go command's cache of downloaded modules, read only as far as `go.sum` vouches for it.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::{Error, Result, decode, fail};
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use crate::manifest::{Manifest, ModuleVersion, Role};
use crate::names::is_import_path;

pub struct Store {
    root: Result<Utf8PathBuf>,
    /// The checksums listed for each module version, and for each `version/go.mod`.
    sums: FxHashMap<ModuleVersion, Vec<String>>,
    /// The first line of those files that cannot be read. It matters once a checksum is needed.
    damage: Option<Error>,
}

impl Store {
    pub fn new(root: Result<Utf8PathBuf>) -> Self {
        Self { root, sums: FxHashMap::default(), damage: None }
    }

    /// Trusts the lines of a `go.sum` file.
    pub fn add_sums(&mut self, file: &Utf8Path, bytes: &[u8]) {
        for (number, line) in (1..).zip(decode(bytes).lines()) {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                [path, version, sum] => {
                    self.sums
                        .entry(ModuleVersion::new(path, version))
                        .or_default()
                        .push(sum.into());
                }
                _ => {
                    let message = "this should read `MODULE VERSION CHECKSUM`; run `go mod tidy`";
                    self.damage.get_or_insert(Error::at(file.as_str(), number, 0, message));
                }
            }
        }
    }

    /// Whether `go.sum` lists the module's files.
    pub fn lists(&self, module: &ModuleVersion) -> bool {
        self.sums.contains_key(module)
    }

    /// A module's `go.mod`.
    pub fn manifest(&self, module: &ModuleVersion) -> Result<Manifest> {
        let entry = ModuleVersion::new(&module.path, &format!("{}/go.mod", module.version));
        let listed = self.listed_sums(&entry)?;
        let path = self.download(module, "mod")?;
        let bytes = fs::read(&path).map_err(|_| not_downloaded(module))?;
        let listing = format!("{:x}  go.mod\n", Sha256::digest(&bytes));
        verify(
            &entry,
            &listed,
            &format!("h1:{}", BASE64_STANDARD.encode(Sha256::digest(listing))),
        )?;
        Manifest::parse(&path, &bytes, Role::Dependency)
    }

    /// The directory of a module's files, and their checksum.
    pub fn files(&self, module: &ModuleVersion) -> Result<(Utf8PathBuf, String)> {
        let listed = self.listed_sums(module)?;
        let sum = fs::read_to_string(self.download(module, "ziphash")?);
        let sum = sum.map_err(|_| not_downloaded(module))?.trim().to_owned();
        let name = format!("{}@{}", escape(&module.path), escape(&module.version));
        let directory = self.root.clone()?.join(name);
        // A crash during a download may leave the checksum's file empty or full of zeros.
        if !directory.is_dir()
            || !sum.starts_with("h1:")
            || self.download(module, "partial")?.exists()
        {
            return Err(not_downloaded(module));
        }
        verify(module, &listed, &sum)?;
        Ok((directory, sum))
    }

    fn download(&self, module: &ModuleVersion, extension: &str) -> Result<Utf8PathBuf> {
        if !is_import_path(&module.path) {
            fail!("`{}` is not a module path", module.path);
        }
        let (path, version) = (escape(&module.path), escape(&module.version));
        Ok(self.root.clone()?.join(format!("cache/download/{path}/@v/{version}.{extension}")))
    }

    fn listed_sums(&self, module: &ModuleVersion) -> Result<Vec<&str>> {
        self.damage.clone().map_or(Ok(()), Err)?;
        let all = self.sums.get(module).into_iter().flatten().map(String::as_str);
        let listed: Vec<_> = all.filter(|sum| sum.starts_with("h1:")).collect();
        if listed.is_empty() {
            let message = format!("go.sum has no entry for {module}; run `go mod tidy`");
            return Err(Error::NeedsGo(message));
        }
        Ok(listed)
    }
}

fn verify(module: &ModuleVersion, listed: &[&str], actual: &str) -> Result<()> {
    match listed.iter().find(|&&sum| sum != actual) {
        Some(sum) => fail!(
            "the checksum of {module} does not match go.sum, so it will not be used\n\
             \tdownloaded: {actual}\n\tgo.sum:     {sum}"
        ),
        None => Ok(()),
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
