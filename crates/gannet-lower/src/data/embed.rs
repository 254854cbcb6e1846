//! The contents of variables under `go:embed`.

use std::collections::BTreeSet;

use gannet_abi::{DataExt, package_prefix};
use gannet_base::{Data, Diagnostic, Section, Sym};
use gannet_types::{Entity, Type, TypeKind};
use sha2::{Digest, Sha256};

use crate::data::statics::put_slice;
use crate::lowerer::Lowerer;

/// The size of one file's record: its name, its contents and half of their SHA-256.
const FILE_RECORD_SIZE: u64 = 48;

impl<'a> Lowerer<'a> {
    /// Writes the files that `patterns` match into `data`, the definition of `var`.
    pub(crate) fn embed(&mut self, var: Entity, patterns: &[String], data: &mut Data) {
        let entity = self.catalog.cx.entity(var);
        let (ty, pos) = (entity.ty, entity.pos);
        if let Err(message) = self.try_embed(var, ty, patterns, data) {
            self.body.errors.push(Diagnostic::at(self.catalog.cx.location(pos), message));
        }
    }

    fn try_embed(
        &mut self,
        var: Entity,
        ty: Type,
        patterns: &[String],
        data: &mut Data,
    ) -> Result<(), String> {
        let files = self.matched_files(patterns)?;
        match (self.catalog.kind(ty), &files[..]) {
            (TypeKind::Struct(_), _) => self.embed_tree(var, &files, data),
            (TypeKind::Slice(element), &[(_, bytes)]) => {
                let array = self.catalog.intern(TypeKind::Array(element, bytes.len() as u64));
                let owner = self.own_name(var);
                let mut copy = self.anonymous_variable(&owner, 1, array);
                copy.put(0, bytes);
                put_slice(data, 0, copy.sym, bytes.len() as u64);
                self.define(copy);
            }
            (_, &[(_, bytes)]) => self.put_string(data, 0, bytes),
            _ => {
                return Err(format!(
                    "a string or []byte holds one file, but {} match",
                    files.len()
                ));
            }
        }
        Ok(())
    }

    /// The name of `var` with its package's prefix, whatever a directive calls it.
    fn own_name(&mut self, var: Entity) -> String {
        let prefix = package_prefix(self.catalog.cx.package.path);
        format!("{prefix}.{}", self.catalog.cx.entity(var).name)
    }

    fn matched_files(&self, patterns: &[String]) -> Result<Vec<(&'a str, &'a [u8])>, String> {
        let mut names = BTreeSet::new();
        for pattern in patterns {
            let found = self.config.embed_patterns.iter().find(|(known, _)| known == pattern);
            names.extend(
                &found
                    .ok_or_else(|| format!("the build gave no files for the pattern {pattern}"))?
                    .1,
            );
        }
        let files = self.config.embed_files.iter().filter(|(name, _)| names.contains(name));
        Ok(files.map(|(name, bytes)| (name.as_str(), &bytes[..])).collect())
    }

    /// An `embed.FS` points to a slice of its files and their directories, sorted by directory first.
    fn embed_tree(&mut self, var: Entity, files: &[(&str, &[u8])], data: &mut Data) {
        let directories: BTreeSet<&str> = files
            .iter()
            .flat_map(|(name, _)| name.match_indices('/').map(|(end, _)| &name[..=end]))
            .collect();
        let mut entries: Vec<_> = files.iter().map(|&(name, bytes)| (name, Some(bytes))).collect();
        entries.extend(directories.into_iter().map(|name| (name, None)));
        entries.sort_by_key(|&(name, _)| {
            let path = name.trim_end_matches('/');
            path.rsplit_once('/').unwrap_or((".", path))
        });

        let mut table = Data::new(Sym::data(&(self.own_name(var) + ".files")), Section::ReadOnly);
        table.push_own_slice(24, entries.len());
        for (name, bytes) in entries {
            let start = table.size;
            table.push(&[0; FILE_RECORD_SIZE as usize]);
            self.put_string(&mut table, start, name.as_bytes());
            if let Some(bytes) = bytes {
                self.put_string(&mut table, start + 16, bytes);
                table.put(start + 32, &Sha256::digest(bytes)[..16]);
            }
        }
        data.put_address(0, table.sym, 0);
        self.define(table);
    }
}
