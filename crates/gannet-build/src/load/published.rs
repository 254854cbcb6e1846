//! Packages that are named as `path@version`, apart from any module around the current directory.
//!
//! The go command downloads them for a module that is made up in a scratch directory.

use std::fs;

use super::pattern::Pattern;
use super::{Graph, Package};
use crate::modules::{Manifest, Module, Role, Root, has_host};
use crate::{Context, Result, Session, fail};

/// The release whose `GODEBUG` defaults a published program gets if it has no `go` line.
const UNSTATED_DEFAULTS: u32 = 20;

impl Graph {
    /// Loads the programs that `arguments` name, all from one version of one module.
    pub fn load_published(session: &mut Session, arguments: &[String]) -> Result<Self> {
        let patterns = patterns_of(session, arguments)?;
        let is_inherited =
            session.environment.get("GOFLAGS").is_some_and(|it| it.contains("-modfile"));
        if session.settings.module_file.take().is_some() && !is_inherited {
            fail!("-modfile has no meaning for a package with a version");
        }
        session.directory = session.scratch_directory()?;
        (session.settings.module_mode, session.settings.overlay) = (None, None);
        session.environment.set("GOWORK", "off");
        session.environment.set("GOFLAGS", "-mod=mod");
        let manifest = session.directory.join("go.mod");
        fs::write(&manifest, format!("module _\n\ngo 1.{}\n", session.toolchain.release().minor()))
            .cannot("write", &manifest)?;
        let mut command = session.go("get");
        command.arg("--").args(arguments);
        session.run(command)?;
        if let Some(go) = Root::Module(manifest).wishes(&session.files).go {
            session.require_go(go)?;
        }

        let mut graph = Self::load(session, &patterns, false)?;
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

fn patterns_of(session: &Session, arguments: &[String]) -> Result<Vec<String>> {
    let version = arguments.iter().find_map(|argument| Some(argument.split_once('@')?.1));
    let pattern_of = |argument: &String| {
        let Some((path, _)) = argument.split_once('@').filter(|it| Some(it.1) == version) else {
            fail!("if one argument has a version, as in path@latest, then each needs the same");
        };
        let is_path = matches!(Pattern::parse(path, &session.directory), Pattern::ImportPath(_));
        if version == Some("") || !is_path || !has_host(path) || path != super::pattern::clean(path)
        {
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
