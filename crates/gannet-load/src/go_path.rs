//! The rules for imports that only GOPATH mode has, or in which it differs.

use camino::Utf8Path;
use gannet_host::{Error, Result, fail};
use gannet_modules::{GoPath, is_directory_path, is_local_path, way_down};

use crate::{NAMED_FILES, Package};

impl Package {
    /// Whether GOPATH mode has made up its import path from its directory.
    pub fn is_local(&self) -> bool {
        self.module.is_none() && is_local_path(&self.import_path)
    }
}

/// Checks the import that `importer` writes as `written`.
pub fn check_import(importer: &Package, target: &Package, written: &str) -> Result<()> {
    let is_free = importer.is_local() || importer.import_path.starts_with(NAMED_FILES);
    if is_directory_path(written) && !is_free {
        fail!("cannot import {written:?}: a package in GOPATH has to write the full import path");
    }
    let path = &target.import_path;
    let Some(depth) = path.rsplit('/').position(|element| element == "internal") else {
        return Ok(());
    };
    let owner = target.directory.ancestors().nth(depth + 1).unwrap_or(Utf8Path::new("/"));
    if way_down(owner, &importer.directory).is_none() {
        fail!("cannot import {path}: it is internal to {owner}");
    }
    Ok(())
}

/// A comment such as `package p // import "m/p"` allows the package no other path, unless it is vendored.
pub fn check_import_comments(go_path: &GoPath<'_>, package: &Package) -> Option<Error> {
    let path = &package.import_path;
    if format!("/{path}").contains("/vendor/") {
        return None;
    }
    package.go_files.iter().find_map(|file| {
        let comment = file.import_comment.as_ref().filter(|it| it.text != *path)?;
        if go_path.without_major(&comment.text).is_some_and(|it| it == *path) {
            return None;
        }
        let message = format!("this package must be imported as {}, not {path}", comment.text);
        Some(Error::Message(message).located(package.location(file, comment)))
    })
}
