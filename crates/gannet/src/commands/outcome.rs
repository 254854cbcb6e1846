//! Prints what a build had to say, in the go command's layouts.

use gannet_build::{Build, Error, Graph, Package, PackageId, Result, current_directory};
use serde_json::json;

use crate::failure::describe_in;
use crate::render::Style;
use crate::terminal::print;

/// How a build's output is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each package's output follows a `# path` line.
    ByPackage,
    /// The events of `go build -json`, on standard output.
    Events,
    /// Errors alone.
    Errors,
    /// One JSON object for each error, on standard output.
    JsonErrors,
}

impl Layout {
    /// The layout of a command that the go command has too.
    pub fn of(json: bool) -> Self {
        if json { Self::Events } else { Self::ByPackage }
    }

    pub fn describe(self, error: &Error) -> String {
        describe_in(error, if self == Self::Events { Style::Plain } else { Style::for_stderr() })
    }

    /// Prints what the tools said of a package that was built.
    pub fn print_remarks(self, label: &str, text: &str) -> Result<()> {
        match self {
            _ if text.is_empty() => {}
            Self::Events => print(&output_event(label, &format!("# {label}\n{text}")))?,
            Self::ByPackage => eprint!("# {label}\n{text}"),
            Self::Errors | Self::JsonErrors => eprint!("{text}"),
        }
        Ok(())
    }

    /// Prints why `label` failed. Tools that read events learn that `culprit` is to blame.
    pub fn print_failure(self, label: &str, culprit: &str, text: &str) -> Result<()> {
        if self != Self::Events {
            return self.print_remarks(label, text);
        }
        let text = format!("# {label}\n{text}");
        let lines = text.split_inclusive('\n').map(|line| output_event(culprit, line));
        let end = format!("{{\"ImportPath\":{},\"Action\":\"build-fail\"}}\n", json!(culprit));
        print(&lines.chain([end]).collect::<String>())
    }
}

/// The keys are in the go command's order, on which scripts rely.
fn output_event(label: &str, text: &str) -> String {
    let (label, text) = (json!(label), json!(text));
    format!("{{\"ImportPath\":{label},\"Action\":\"build-output\",\"Output\":{text}}}\n")
}

/// The package that an error of `package` is blamed on: that one, or an import that is missing.
pub fn culprit(graph: &Graph, package: &Package, error: &Error) -> String {
    let exists = |path: &str| graph.packages.as_slice().iter().any(|it| it.import_path == path);
    package.failed_import(error).filter(|path| !exists(path)).map_or(package.label(), String::from)
}

/// Prints what the compiler and the tools had to say. Gives whether all went well.
pub fn print_outcome(build: &Build<'_>, graph: &Graph, layout: Layout) -> Result<bool> {
    print_listings(build, graph, layout)?;
    print_failures(build, graph, layout, |_| true)
}

pub fn print_listings(build: &Build<'_>, graph: &Graph, layout: Layout) -> Result<()> {
    for (id, listing) in build.listings() {
        let here = format!("{}/", current_directory()?);
        let relative =
            |line: &str| line.strip_prefix(&here).map_or(line.into(), |it| format!("./{it}"));
        let listing: String = listing.split_inclusive('\n').map(relative).collect();
        layout.print_remarks(&graph.packages[id].label(), &listing)?;
    }
    Ok(())
}

/// Prints the errors of the packages that are `wanted`. Gives whether they have none.
pub fn print_failures(
    build: &Build<'_>,
    graph: &Graph,
    layout: Layout,
    wanted: impl Fn(PackageId) -> bool,
) -> Result<bool> {
    // A package and its copy for tests share most of their files, and so of their errors.
    let mut seen = gannet_base::IndexSet::default();
    let failures = build.failures().filter(|&(id, _)| wanted(id));
    let failures: Vec<_> = failures
        .map(|(id, error)| ((id, culprit(graph, &graph.packages[id], error)), error))
        .collect();
    for group in failures.chunk_by(|a, b| a.0 == b.0 || a.0.0 == b.0.0 && layout != Layout::Events)
    {
        let mut text = String::new();
        for error in group.iter().flat_map(|(_, error)| split(error)) {
            let is_source = matches!(error, Error::Source(_));
            let is_json = is_source && layout == Layout::JsonErrors;
            let lines =
                if is_json { describe_in(&error, Style::Json) } else { layout.describe(&error) };
            // A tool shows the events of one failed build alone, so each has to be whole.
            if is_source && layout != Layout::Events && !seen.insert(lines.clone()) {
                continue;
            }
            if is_json { print(&lines)? } else { text += &lines }
        }
        let is_internal = group.iter().any(|(_, error)| matches!(error, Error::Internal(_)));
        let layout =
            if is_internal && layout != Layout::Events { Layout::ByPackage } else { layout };
        let (id, culprit) = &group[0].0;
        layout.print_failure(&graph.packages[*id].label(), culprit, &text)?;
    }
    Ok(failures.is_empty())
}

fn split(error: &Error) -> Vec<Error> {
    match error {
        Error::Source(all) => all.iter().map(|one| Error::Source(vec![one.clone()])).collect(),
        other => vec![other.clone()],
    }
}
