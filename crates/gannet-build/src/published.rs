//! Packages that are named as `path@version`, apart from any module around the current directory.
//!
//! The go command downloads them for a module that is made up in a scratch directory.

use std::fs;

use gannet_host::{Context, Result, fail};
use gannet_load::godebug::UNSTATED_DEFAULTS;
use gannet_load::{Graph, Package, is_clean_import_pattern};
use gannet_modules::{Manifest, Module, Role, Root, has_host};

use crate::Session;

impl Session {
    /// Loads the programs that `arguments` name, all from one version of one module.
    pub fn load_published(&mut self, arguments: &[String]) -> Result<Graph> {
        let patterns = patterns_of(arguments)?;
        if self.environment.get("GO111MODULE").is_some_and(|mode| mode == "off") {
            fail!("a package with a version needs modules, which GO111MODULE=off rules out");
        }
        let is_inherited =
            self.environment.get("GOFLAGS").is_some_and(|it| it.contains("-modfile"));
        if self.settings.module_file.take().is_some() && !is_inherited {
            fail!("-modfile has no meaning for a package with a version");
        }
        self.directory = self.scratch_directory()?;
        (self.settings.module_mode, self.settings.overlay) = (None, None);
        self.environment.set("GOWORK", "off");
        self.environment.set("GOFLAGS", "-mod=mod");
        let manifest = self.directory.join("go.mod");
        fs::write(&manifest, format!("module _\n\ngo 1.{}\n", self.toolchain.release().minor()))
            .cannot("write", &manifest)?;
        let mut command = self.go("get");
        // The first argument chooses the module. A later wildcard may match nothing in it.
        let later = arguments[1..].iter().filter(|argument| !argument.contains("..."));
        command.arg("--").arg(&arguments[0]).args(later);
        self.run(command)?;
        if let Some(go) = Root::Module(manifest).wishes(&self.files).go {
            self.require_go(go)?;
        }

        let mut graph = self.load(&patterns, false)?;
        let is_wanted = |it: &Package| {
            it.is_program() || it.is_named_exactly || it.name.is_empty() && it.has_code()
        };
        graph.roots.retain(|&root| is_wanted(&graph.packages[root]));
        let Some(&first) = graph.roots.first() else { return Ok(graph) };
        let module = graph.packages[first].module.clone();
        for package in graph.roots.iter().map(|&root| &graph.packages[root]) {
            let path = &package.import_path;
            if package.module.as_ref().map(|it| &it.id) != module.as_ref().map(|it| &it.id) {
                fail!("{path} is in another module than {}", graph.packages[first].import_path);
            } else if !package.is_program() && package.errors.is_empty() {
                fail!("{path} is not a program: that takes a package named main");
            }
        }
        module.as_deref().map_or(Ok(()), check_standalone)?;
        let language = module.and_then(|module| module.go).map_or(UNSTATED_DEFAULTS, |go| go.minor);
        graph.debug_defaults = Some((language, Vec::new()));
        Ok(graph)
    }
}

fn patterns_of(arguments: &[String]) -> Result<Vec<String>> {
    let version = arguments.iter().find_map(|argument| Some(argument.split_once('@')?.1));
    let pattern_of = |argument: &String| {
        let Some((path, _)) = argument.split_once('@').filter(|it| Some(it.1) == version) else {
            fail!("if one argument has a version, as in path@latest, then each needs the same");
        };
        if version == Some("") || !is_clean_import_pattern(path) || !has_host(path) {
            fail!(
                "{argument} should be a full import path and a version, as example.com/tool@latest"
            );
        }
        Ok(path.to_owned())
    };
    arguments.iter().map(pattern_of).collect()
}

/// Some directives count only in a main module. Without them this would not be its author's build.
fn check_standalone(module: &Module) -> Result<()> {
    let file = module.directory.join("go.mod");
    let Ok(bytes) = fs::read(&file) else { return Ok(()) };
    let manifest = Manifest::parse(&file, &bytes, Role::Main(&module.directory))?;
    let verb = match (&manifest.replace[..], &manifest.exclude[..]) {
        ([], []) => return Ok(()),
        ([], _) => "exclude",
        _ => "replace",
    };
    fail!("the go.mod of {} uses `{verb}`, so it must be built from a checkout", module.id)
}
