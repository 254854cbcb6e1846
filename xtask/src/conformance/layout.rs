//! Lays a test's loose files out as the packages of a module named `test`.
//!
//! The tests were written for a bare compiler. There `a.go` is imported as `./a`, a main package
//! needs no `main` function, and a function needs no body.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gannet_base::{Name, Source};
use gannet_syntax::{Decl, File, Ident, List, Options};

use super::discover::{Case, TYPE_CHECK};
use crate::tools::name_of;

pub struct GoFile {
    pub name: String,
    pub source: Source,
    pub tree: File,
    text: Vec<u8>,
}

pub struct Package {
    pub directory: String,
    pub files: Vec<GoFile>,
}

impl GoFile {
    fn read(path: &Path, case: &Case) -> Result<Self> {
        let mut text = fs::read(path)?;
        if case.action == TYPE_CHECK {
            // Only the type checker's own harness has this builtin. A constant is nearly as strict.
            let statement = regex_lite::Regex::new(r"(?m)^(\s*)assert\(")?;
            let call = regex_lite::Regex::new(r"\bassert\(")?;
            let original = String::from_utf8(text)?;
            text = call
                .replace_all(&statement.replace_all(&original, "${1}const _ = bool("), "bool(")
                .as_bytes()
                .into();
        }
        let mut source = Source::new(Name::new(""), text.clone());
        let options = Options { header_only: false, keep_comments: true };
        let tree = gannet_syntax::parse_as(case.release, &mut source, options);
        let mut file = Self { name: name_of(path).replace("_test.", "_t."), source, tree, text };
        if case.action.ends_with("dir") {
            for import in file.tree.imports.clone() {
                if let Some(rest) = import.path.as_str().strip_prefix("./") {
                    file.replace(&format!("\"./{rest}\""), &format!("\"test/{rest}\""));
                }
            }
        }
        Ok(file)
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.text)
    }

    fn replace(&mut self, old: &str, new: &str) {
        self.text = self.text().replace(old, new).into_bytes();
    }

    fn package_name(&self) -> &'static str {
        self.tree.package.map_or("", |name| name.name.as_str())
    }

    fn declares(&self, name: &str) -> bool {
        let is_among =
            |list: List<Ident>| self.tree[list].iter().any(|it| it.name.as_str() == name);
        self.tree.decls.iter().any(|decl| match decl {
            Decl::Func(function) => {
                function.receiver.is_none() && function.name.name.as_str() == name
            }
            Decl::Type(declared) => declared.name.name.as_str() == name,
            Decl::Var(declared) => is_among(declared.names),
            Decl::Const(declared) => is_among(declared.names),
        })
    }
}

impl Package {
    pub fn is_main(&self) -> bool {
        self.files.iter().any(|file| file.package_name() == "main")
    }

    pub fn lacks_bodies(&self) -> bool {
        let mut decls = self.files.iter().flat_map(|file| &file.tree.decls);
        decls.any(|decl| matches!(decl, Decl::Func(function) if function.body.is_none()))
    }

    /// Makes a main package into one that is not linked.
    pub fn make_library(&mut self) {
        self.files.iter_mut().for_each(|file| file.replace("package main", "package library"));
    }

    pub fn write(&self, module: &Path, case: &Case) -> Result<()> {
        let directory = module.join(&self.directory);
        fs::create_dir_all(&directory)?;
        for file in &self.files {
            fs::write(directory.join(&file.name), &file.text)?;
        }
        if self.lacks_bodies() && !case.is_complete {
            fs::write(directory.join("empty.s"), "")?;
        }
        Ok(())
    }

    /// Adds a file with these imports, and with a `main` function if the package has none.
    pub fn complete_program(&self, module: &Path, imports: &[&Self]) -> Result<()> {
        let imports: String =
            imports.iter().map(|it| format!("import _ \"test/{}\"\n", it.directory)).collect();
        let main = if self.files.iter().any(|file| file.declares("main")) {
            ""
        } else {
            "func main() {}\n"
        };
        if !(imports.is_empty() && main.is_empty()) {
            fs::create_dir_all(module.join(&self.directory))?;
            fs::write(
                module.join(&self.directory).join("zz_rest.go"),
                format!("package main\n{imports}{main}"),
            )?;
        }
        Ok(())
    }
}

/// Groups the Go files among `paths` by package. Each package is named after its first file.
pub fn packages(paths: &[PathBuf], case: &Case) -> Result<Vec<Package>> {
    let mut packages: Vec<Package> = Vec::new();
    for path in paths.iter().filter(|path| path.extension().is_some_and(|it| it == "go")) {
        let file = GoFile::read(path, case)?;
        let belongs = |package: &&mut Package| {
            case.action == TYPE_CHECK
                || !case.has_separate_files
                    && package.files[0].package_name() == file.package_name()
        };
        match packages.iter_mut().find(belongs) {
            Some(package) => package.files.push(file),
            None => packages
                .push(Package { directory: name_of(&path.with_extension("")), files: vec![file] }),
        }
    }
    Ok(packages)
}
