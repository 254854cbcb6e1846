//! `list`.

use std::fmt::Write;

use gannet_build::{ModuleVersion, Modules, Result, Session, fail, with_modules};

use crate::arguments::{Arguments, ListFlags};
use crate::failure::describe;
use crate::terminal::print;

pub const LOAD_MODULE_GRAPH: [&str; 3] = ["list", "-m", "all"];

/// Who answers a `list`.
pub enum Answer {
    Own,
    /// The go command does, as it needs to compile nothing.
    OfGo,
    /// Gannet [adds to](super::listing) the go command's answer.
    Joint,
}

impl Answer {
    pub fn to(Arguments { common, flags }: &Arguments<ListFlags>) -> Self {
        let is_detailed = flags.json.is_some() || flags.template.is_some();
        let has_options = flags.compiled || flags.keeps_going || flags.finds || flags.with_tests;
        let is_plain = !(is_detailed || has_options || flags.export || flags.has_other_flag);
        match (flags.lists_modules, &common.operands[..]) {
            (true, []) | (false, _) if is_plain => Self::Own,
            (true, [only]) if is_plain && only == "all" => Self::Own,
            (true, _) => Self::OfGo,
            // The go command refuses this pair.
            _ if flags.export && flags.finds => Self::OfGo,
            _ if flags.export || flags.compiled && flags.json.is_some() => Self::Joint,
            _ => Self::OfGo,
        }
    }
}

pub fn list(session: &Session, arguments: &Arguments<ListFlags>) -> Result<u8> {
    if arguments.flags.lists_modules {
        let with_all = !arguments.common.operands.is_empty();
        let text =
            with_modules(session, &LOAD_MODULE_GRAPH, |modules| list_modules(modules, with_all))?;
        return print(&text).map(|()| 0);
    }
    let graph = session.with_profiles(session.load(&arguments.common.operands, false)?)?;
    let all = graph.dependencies(&graph.roots);
    let errors: String =
        all.iter().flat_map(|&id| &graph.packages[id].errors).map(describe).collect();
    if !errors.is_empty() {
        eprint!("{errors}");
        return Ok(1);
    }
    let shown = if arguments.flags.with_dependencies { &all } else { &graph.roots };
    print(&shown.iter().map(|&id| graph.packages[id].label() + "\n").collect::<String>())
        .map(|()| 0)
}

fn list_modules(modules: &Modules<'_>, with_all: bool) -> Result<String> {
    if let Some(absence) = modules.absence() {
        fail!("{absence}");
    }
    let mut text: String =
        modules.main_modules().map(|module| format!("{}\n", module.id)).collect();
    if with_all {
        for (path, version) in &modules.tidy_selection()?.versions {
            let id = ModuleVersion { path: path.clone(), version: version.clone() };
            _ = writeln!(text, "{}", with_replacement(modules, &id)?);
        }
    }
    Ok(text)
}

pub fn with_replacement(modules: &Modules<'_>, id: &ModuleVersion) -> Result<String> {
    Ok(modules.replacement_of(id)?.map_or_else(|| id.to_string(), |to| format!("{id} => {to}")))
}
