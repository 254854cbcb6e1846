//! The go command's settings: the environment, then the user's `go env -w` file, then `go.env`.

use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_target::System;
use rustc_hash::FxHashMap;

use crate::files::{absolute, find_program};
use crate::system::{Folder, HOME, HOST, folder, is_rooted, slashed, split_paths};
use crate::{Context, Error, Result, Toolchain, fail, split_words};

/// The values of `GOFLAGS`, `GOPATH`, `CC` and their like.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    saved: FxHashMap<String, String>,
    forced: FxHashMap<&'static str, &'static str>,
    /// The distribution whose `go.env` was read.
    pub(crate) installed: Option<Toolchain>,
}

impl Environment {
    /// The settings of the user who runs Gannet.
    pub fn of_user() -> Self {
        let mut environment = Self::default();
        let file = variable("GOENV").map(Utf8PathBuf::from);
        let file = file.or_else(|| Some(folder(Folder::Settings)?.join("go/env")));
        if let Some(file) = file.filter(|file| file != "off") {
            environment.add_defaults(&file);
        }
        environment.installed = Toolchain::locate(&environment);
        if let Some(file) = environment.installed.as_ref().map(|it| it.root.join("go.env")) {
            environment.add_defaults(&file);
        }
        environment
    }

    /// Takes from a file of `NAME=value` lines the settings that have no value yet. Of two lines
    /// for one name, the later counts.
    pub(crate) fn add_defaults(&mut self, file: &Utf8Path) {
        let bytes = fs::read(file).unwrap_or_default();
        let text = crate::decode(&bytes);
        for (name, value) in text.lines().rev().filter_map(|line| line.split_once('=')) {
            self.saved.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }

    /// What [`set`](Self::set) has overridden, for a go command to see too.
    pub fn overrides(&self) -> impl Iterator<Item = (&str, &str)> {
        self.forced.iter().map(|(&name, &value)| (name, value))
    }

    /// Refuses the values that the go command refuses, whether or not this build would use them.
    pub fn check(&self) -> Result<()> {
        let go_path = self.get("GOPATH").unwrap_or_default();
        if let Some(entry) = split_paths(&go_path).find(|it| it != "" && !it.is_absolute()) {
            fail!("each entry of GOPATH must be an absolute path, but one is {entry}");
        }
        for name in ["CC", "CXX", "FC"] {
            // It is run in each package's directory, where that path would be the package's file.
            let program = self.words(name, "")?.into_iter().next().unwrap_or_default();
            if program.contains(std::path::is_separator) && !is_rooted(&program) {
                fail!("{name} must be a bare name or an absolute path, but it is {program}");
            }
        }
        Ok(())
    }

    /// Overrides whatever the user has set.
    pub fn set(&mut self, name: &'static str, value: &'static str) {
        self.forced.insert(name, value);
    }

    /// A setting, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<String> {
        let saved = || self.saved.get(name).filter(|value| !value.is_empty()).cloned();
        self.forced
            .get(name)
            .map(|&value| value.to_owned())
            .or_else(|| variable(name))
            .or_else(saved)
    }

    /// A setting split into words, or the words of `default`.
    pub fn words(&self, name: &str, default: &str) -> Result<Vec<String>> {
        split_words(self.get(name).as_deref().unwrap_or(default))
    }

    /// The entries of `GOPATH`, or its default.
    pub fn go_paths(&self) -> Vec<Utf8PathBuf> {
        match self.get("GOPATH") {
            Some(list) => split_paths(&list).filter(|it| *it != "").collect(),
            None => Vec::from_iter(variable(HOME).map(|home| Utf8PathBuf::from(home).join("go"))),
        }
    }

    /// The first entry of `GOPATH`.
    fn go_path(&self) -> Option<Utf8PathBuf> {
        let is_blank = |list: String| split_paths(&list).next().is_some_and(|it| it == "");
        self.go_paths().into_iter().next().filter(|_| !self.get("GOPATH").is_some_and(is_blank))
    }

    /// Where the go command keeps downloaded modules.
    pub fn module_cache(&self) -> Result<Utf8PathBuf> {
        self.directory_in_go_path("GOMODCACHE", "pkg/mod")
    }

    /// Where `install` puts executables.
    pub fn install_directory(&self) -> Result<Utf8PathBuf> {
        self.directory_in_go_path("GOBIN", "bin")
    }

    fn directory_in_go_path(&self, name: &str, default: &str) -> Result<Utf8PathBuf> {
        match self.get(name).map(Utf8PathBuf::from).or_else(|| Some(self.go_path()?.join(default)))
        {
            Some(path) if path.is_absolute() => Ok(absolute(&path, "")),
            Some(path) => fail!("{name} must be an absolute path, but it is {path}"),
            None => fail!("none of {name}, GOPATH and {HOME} is set"),
        }
    }

    /// Whether packages may use cgo: as `CGO_ENABLED` says, or else if there is a C compiler.
    pub fn cgo_enabled(&self) -> bool {
        let [compiler, _] = System::named(HOST[0]).unwrap_or(System::Linux).c_compilers();
        match self.get("CGO_ENABLED").as_deref() {
            Some("0") => false,
            Some("1") => true,
            _ => self.get("CC").is_some() || find_program(compiler).is_some(),
        }
    }
}

/// A variable of this process's environment, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether `GODEBUG` gives the go command's own setting `key` this value.
pub fn has_godebug(key: &str, value: &str) -> bool {
    let all = variable("GODEBUG").unwrap_or_default();
    all.rsplit(',').find_map(|it| it.strip_prefix(key)?.strip_prefix('=')) == Some(value)
}

/// The directory that holds Gannet's cache.
pub fn cache_directory() -> Result<Utf8PathBuf> {
    let of_go = || variable("GOCACHE").map(Utf8PathBuf::from).filter(|path| path.is_absolute());
    match (variable("GANNET_CACHE"), folder(Folder::Caches).or_else(of_go)) {
        (Some(named), _) => Ok(absolute(&current_directory()?, named)),
        (None, Some(caches)) => Ok(caches.join("gannet")),
        (None, None) => {
            fail!("there is no place for the cache: set GANNET_CACHE, GOCACHE or {HOME}")
        }
    }
}

/// The current directory, spelled as the shell spells it if that is through a symbolic link.
pub fn current_directory() -> Result<Utf8PathBuf> {
    let actual = env::current_dir().cannot("find", "the current directory")?;
    let logical = variable("PWD").map(|path| absolute("/".into(), path));
    if let Some(path) = logical.filter(|path| path.canonicalize().is_ok_and(|path| path == actual))
    {
        return Ok(path);
    }
    Utf8PathBuf::from_path_buf(actual).map(slashed).map_err(|path| {
        Error::Message(format!("the name of the directory {} is not UTF-8", path.display()))
    })
}
