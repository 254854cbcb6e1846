//! `list -export` and `list -compiled`, with which editors and linters load packages.
//!
//! The go command describes the packages, as it does for `list -json`. Gannet adds the fields for
//! which that would run its compiler.

mod entry;
mod template;

use std::collections::BTreeMap;
use std::process::Stdio;

use gannet_build::{Context, Error, Graph, PackageId, Result, Session, fail};
use serde::{Deserialize, Serialize};

use self::entry::{Entry, FIELDS};
use super::in_parallel;
use crate::arguments::{Arguments, ListFlags};
use crate::failure::describe_in;
use crate::render::Style;
use crate::terminal::print;

/// The fields that Gannet needs for itself.
const NEEDED: &str = "Dir,ImportPath,ForTest,DepOnly,GoFiles,CgoFiles,Error";
const NAMED_FILES: &str = "command-line-arguments";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PackageError {
    import_stack: Option<Vec<String>>,
    pos: String,
    err: String,
}

pub fn list(session: &mut Session, arguments: &Arguments<ListFlags>) -> Result<u8> {
    let flags = &arguments.flags;
    if flags.json.is_some() && flags.template.is_some() {
        fail!("give -f or -json, not both");
    }
    // Whether a package is stale is a question about the go command's own cache.
    let all =
        || FIELDS.split(' ').filter(|it| !it.starts_with("Stale")).collect::<Vec<_>>().join(",");
    let fields =
        if flags.json.as_ref().is_some_and(Vec::is_empty) { all() } else { NEEDED.to_owned() };
    let overrides = ["-compiled=false", "-f=", &format!("-json={fields}")];
    let (text, is_listed) = ask_go(session, arguments, &overrides)?;
    let mut entries = Entry::parse_all(&text)?;
    if entries.is_empty() {
        return Ok(u8::from(!is_listed));
    }

    session.settings.keeps_going = true;
    let graph = load(session, arguments, &entries)?;
    let mut listing =
        Listing { session, graph: &graph, entries: Vec::new(), errors: BTreeMap::new() };
    listing.adopt(&mut entries);
    if flags.compiled && flags.json.is_some() {
        listing.add_compiled_files(!flags.finds);
    }
    if flags.export {
        listing.add_export_data()?;
    }
    let is_clean = listing.errors.is_empty() || flags.keeps_going;
    if flags.keeps_going && flags.json.is_some() {
        listing.add_errors();
    } else {
        listing.errors.values().for_each(|text| eprint!("{text}"));
    }

    let is_printed = match (&flags.json, &flags.template) {
        (Some(wanted), _) => print(&String::from_iter(entries.iter().map(|it| it.print(wanted)))),
        (None, None) => print(&String::from_iter(
            entries.iter().map(|it| it.get::<String>("ImportPath") + "\n"),
        )),
        // The go command has said what is wrong, and would only say it again.
        (None, Some(_)) if !is_listed => Ok(()),
        (None, Some(text)) => {
            let marked = format!("-f={}", template::marked(text, &entries));
            let (output, has_run) = ask_go(session, arguments, &[&marked])?;
            print(&template::filled(&output, &entries))?;
            return Ok(u8::from(!(has_run && is_clean)));
        }
    };
    is_printed.map(|()| u8::from(!(is_listed && is_clean)))
}

/// Runs `go list` with the user's flags and then `overrides`. Gives its output, and whether it
/// succeeded.
fn ask_go(
    session: &Session,
    arguments: &Arguments<ListFlags>,
    overrides: &[&str],
) -> Result<(String, bool)> {
    let (common, mut command) = (&arguments.common, session.toolchain.go());
    command.args(common.flags_for_go()?).arg("-export=false").args(overrides);
    command.arg("--").args(&common.operands);
    let output = command.stderr(Stdio::inherit()).output().cannot("run", "the go command")?;
    Ok((String::from_utf8_lossy(&output.stdout).into_owned(), output.status.success()))
}

/// The import path of a package, without what says whose copy it is.
fn plain_path(entry: &Entry) -> String {
    entry.get::<String>("ImportPath").split(" [").next().unwrap_or_default().to_owned()
}

/// Loads the packages of which something has to be made.
fn load(session: &Session, arguments: &Arguments<ListFlags>, entries: &[Entry]) -> Result<Graph> {
    let flags = &arguments.flags;
    // Only the generated program of a test has its file outside its directory.
    let is_generated = |entry: &Entry| {
        entry.get::<Vec<String>>("GoFiles").iter().any(|it| gannet_build::system::is_rooted(it))
    };
    let is_named = |it: &Entry| !it.has("DepOnly") && !it.has("ForTest") && !is_generated(it);
    let wanted =
        entries.iter().filter(|it| if flags.export { is_named(it) } else { it.has("CgoFiles") });
    let mut paths: Vec<_> = wanted.filter(|entry| entry.has("Dir")).map(plain_path).collect();
    if paths.iter().any(|path| path == NAMED_FILES) {
        paths.clone_from(&arguments.common.operands);
    }
    if paths.is_empty() {
        return Ok(Graph::default());
    }
    session.load(&paths, flags.export && flags.with_tests)
}

struct Listing<'a> {
    session: &'a Session,
    graph: &'a Graph,
    /// Those that the go command could load, each with Gannet's package if there is one.
    entries: Vec<(&'a mut Entry, Option<PackageId>)>,
    /// What went wrong in cgo or in the checker.
    errors: BTreeMap<PackageId, String>,
}

impl<'a> Listing<'a> {
    fn adopt(&mut self, entries: &'a mut [Entry]) {
        let by_label: BTreeMap<_, _> =
            self.graph.packages.iter().rev().map(|(id, package)| (package.label(), id)).collect();
        for entry in entries.iter_mut().filter(|entry| !entry.has("Error")) {
            let exact = by_label.get(&entry.get::<String>("ImportPath"));
            let id = exact.or_else(|| by_label.get(&plain_path(entry))).copied();
            self.entries.push((entry, id));
        }
    }

    fn note(errors: &mut BTreeMap<PackageId, String>, graph: &Graph, id: PackageId, error: &Error) {
        let label = graph.packages[id].label();
        errors.insert(id, format!("# {label}\n{}", describe_in(error, Style::Plain)));
    }

    fn add_compiled_files(&mut self, with_imports: bool) {
        let Self { session, graph, .. } = *self;
        let ids: Vec<_> =
            self.entries.iter().map(|(entry, id)| id.filter(|_| entry.has("CgoFiles"))).collect();
        let generated = in_parallel(&ids, session.jobs(), |_, id| {
            id.map(|id| (id, session.cgo_files(graph, id)))
        });
        for ((entry, _), generated) in self.entries.iter_mut().zip(generated) {
            let mut files: Vec<String> = entry.get("GoFiles");
            match generated {
                Some((id, Err(error))) => {
                    Self::note(&mut self.errors, graph, id, &error);
                    continue;
                }
                Some((id, Ok(paths))) => {
                    files.extend(paths.into_iter().map(String::from));
                    if with_imports {
                        add_cgo_imports(entry, graph, id);
                    }
                }
                None => {}
            }
            if !files.is_empty() && plain_path(entry) != "unsafe" {
                entry.set("CompiledGoFiles", &files);
            }
        }
    }

    fn add_export_data(&mut self) -> Result<()> {
        let ids: Vec<_> = self.entries.iter().filter_map(|&(_, id)| id).collect();
        let mut files = BTreeMap::new();
        for (id, file) in self.session.export_files(self.graph, &ids)? {
            match file {
                Ok(file) => _ = files.insert(id, file),
                Err(error) => Self::note(&mut self.errors, self.graph, id, &error),
            }
        }
        for (entry, id) in &mut self.entries {
            if let Some(file) = id.and_then(|id| files.get(&id)) {
                entry.set("Export", &file.path);
                entry.set("BuildID", &file.build_id);
            }
        }
        Ok(())
    }

    /// Under `-e`, errors are fields of the package and of its importers.
    fn add_errors(&mut self) {
        let error_of = |id| {
            let err = self.errors.get(&id)?.clone();
            Some(PackageError { import_stack: None, pos: String::new(), err })
        };
        for (entry, id) in self.entries.iter_mut().filter(|_| !self.errors.is_empty()) {
            let Some(id) = id.filter(|_| !entry.has("Export")) else { continue };
            let imports = self.graph.dependencies(&[id]).into_iter().filter(|&it| it != id);
            let added: Vec<_> = imports.filter_map(error_of).collect();
            if !added.is_empty() {
                entry.set("DepsErrors", &[entry.get("DepsErrors"), added].concat());
            }
            if let Some(error) = error_of(id) {
                entry.set("Error", &error);
                entry.set("Incomplete", &true);
            }
        }
    }
}

/// Adds the imports of the files that cgo makes.
fn add_cgo_imports(entry: &mut Entry, graph: &Graph, id: PackageId) {
    let package = &graph.packages[id];
    let (mut imports, mut map): (Vec<String>, BTreeMap<String, String>) =
        (entry.get("Imports"), entry.get("ImportMap"));
    for path in ["unsafe", "runtime/cgo", "syscall"] {
        let import = package.imports.iter().find(|import| import.written == path);
        let Some(label) = import.map(|it| graph.packages[it.package].label()) else { continue };
        if !package.go_files.iter().any(|file| file.imports(path)) {
            map.extend((label != path).then(|| (path.to_owned(), label.clone())));
            imports.push(label);
        }
    }
    entry.set("Imports", &imports);
    if !map.is_empty() {
        entry.set("ImportMap", &map);
    }
}
