//! `why`.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use gannet_build::{Graph, ModuleVersion, Modules, Result, Session, fail, with_modules};

use super::list::{LOAD_MODULE_GRAPH, with_replacement};
use crate::arguments::{Arguments, WhyFlags};
use crate::terminal::print;

pub fn why(session: &Session, arguments: &Arguments<WhyFlags>) -> Result<u8> {
    if arguments.common.operands.is_empty() {
        fail!("name a module or a package, as in `gannet why golang.org/x/text`");
    }
    let of_module =
        |path: &str| with_modules(session, &LOAD_MODULE_GRAPH, |it| requirements(it, path));
    let mut text = String::new();
    for path in &arguments.common.operands {
        if let Some(lines) = of_module(path)? {
            text += &lines;
            continue;
        }
        let named = session.load(std::slice::from_ref(path), false).map_err(|cause| {
            let advice = "`gannet list -m all` shows the modules of the build";
            gannet_build::Error::Message(format!(
                "nothing requires {path}; {advice}\n\tas a package: {cause}"
            ))
        })?;
        let own = session.load(&["work".to_owned()], true)?;
        for package in named.roots.iter().map(|&id| &named.packages[id]) {
            text += &chain(&own, &package.import_path);
            if let Some(module) = package.module.as_ref().filter(|module| !module.is_main()) {
                text += &of_module(&module.id.path)?.unwrap_or_default();
            }
        }
    }
    print(&text).map(|()| 0)
}

/// The shortest chain of imports to `path` from another package of the main modules, or else from
/// their tests.
fn chain(graph: &Graph, path: &str) -> String {
    let tests: Vec<_> = graph.tests.iter().flat_map(|test| test.variants.clone()).collect();
    let is_wanted = |id| graph.packages[id].import_path == path;
    for starts in [&graph.roots, &tests] {
        let mut pending: VecDeque<_> =
            starts.iter().copied().filter(|&id| !is_wanted(id)).collect();
        let mut importers: BTreeMap<_, _> = pending.iter().map(|&id| (id, None)).collect();
        while let Some(id) = pending.pop_front() {
            if is_wanted(id) {
                let above = std::iter::successors(importers[&id], |importer| importers[importer]);
                let lines =
                    above.map(|it| format!("\timported by {}\n", graph.packages[it].label()));
                return format!("{path}\n{}", String::from_iter(lines));
            }
            for import in &graph.packages[id].imports {
                importers.entry(import.package).or_insert_with(|| {
                    pending.push_back(import.package);
                    Some(id)
                });
            }
        }
    }
    format!("{path}\n\tnothing in the main module imports it\n")
}

/// What requires the module `path`, if that is in the build.
fn requirements(modules: &Modules<'_>, path: &str) -> Result<Option<String>> {
    if modules.main_modules().any(|module| module.id.path == path) {
        return Ok(Some(format!("{path} is a main module\n")));
    }
    let selection = modules.tidy_selection()?;
    let Some(version) = selection.versions.get(path) else { return Ok(None) };
    let chosen = ModuleVersion { path: path.to_owned(), version: version.clone() };
    let mut edges: Vec<_> = selection.edges.iter().filter(|(_, to)| to.path == path).collect();
    edges.sort_by(|a, b| {
        b.1.compare_version(&a.1).then_with(|| a.0.to_string().cmp(&b.0.to_string()))
    });
    let mut text = with_replacement(modules, &chosen)? + "\n";
    for (from, to) in edges {
        let mark = if *to == chosen { " (selected)" } else { "" };
        _ = writeln!(text, "\t{from} requires {}{mark}", to.version);
    }
    Ok(Some(text))
}
