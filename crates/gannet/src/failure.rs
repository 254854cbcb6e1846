//! Words the errors of a build, and prints them in the go command's layout.

use std::backtrace::Backtrace;
use std::sync::{Mutex, PoisonError};

use gannet_build::{Build, Error, Graph, PackageId, Result, current_directory};
use serde_json::json;

use crate::render::{Style, render};
use crate::terminal::print;

/// The message of each panic so far, and where in Gannet it happened.
static PANICS: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

/// Keeps a panic on the compiler's threads quiet until its package's failure is printed.
pub fn note_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message =
            message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned();
        let mut origin =
            panic.location().map(|location| format!("\tat {location}\n")).unwrap_or_default();
        // With RUST_BACKTRACE set, the nearest callers within the compiler follow.
        let backtrace = Backtrace::capture().to_string();
        let callers =
            backtrace.lines().filter_map(|line| Some(line.split_once("/crates/gannet-")?.1));
        let callers = callers.take_while(|place| !place.starts_with("build/")).skip(1).take(10);
        origin.extend(callers.map(|place| format!("\tfrom crates/gannet-{place}\n")));
        PANICS.lock().unwrap_or_else(PoisonError::into_inner).push((message, origin));
    }));
}

/// The error for a panic that nothing else caught.
pub fn last_panic() -> Error {
    let panics = PANICS.lock().unwrap_or_else(PoisonError::into_inner);
    Error::Internal(panics.last().map(|(message, _)| message.clone()).unwrap_or_default())
}

/// An error as lines for standard error.
pub fn describe(error: &Error) -> String {
    describe_in(error, Style::for_stderr())
}

fn describe_in(error: &Error, style: Style) -> String {
    match error {
        Error::Source(diagnostics) => {
            let directory = current_directory().unwrap_or_default();
            diagnostics.iter().map(|diagnostic| render(diagnostic, style, &directory)).collect()
        }
        Error::Tool(output) => format!("{}\n", output.trim_end()),
        Error::Internal(message) => {
            // The compiler may have put the name of the function around the first message.
            let panics = PANICS.lock().unwrap_or_else(PoisonError::into_inner);
            let origin = panics.iter().find(|(first, _)| message.contains(first));
            format!(
                "gannet: internal error: {message}\n{}\
                 \tThis is a bug in Gannet {}. Please report it, with the code that shows it.\n",
                origin.map_or("", |(_, origin)| origin),
                env!("CARGO_PKG_VERSION"),
            )
        }
        other => format!("gannet: {other}\n"),
    }
}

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

/// Prints what the compiler and the tools had to say. Gives whether all went well.
pub fn print_outcome(build: &Build<'_>, graph: &Graph, layout: Layout) -> Result<bool> {
    for (id, listing) in build.listings() {
        let here = format!("{}/", current_directory()?);
        let relative =
            |line: &str| line.strip_prefix(&here).map_or(line.into(), |it| format!("./{it}"));
        let listing: String = listing.split_inclusive('\n').map(relative).collect();
        print_for_package(graph, id, &listing, layout, false)?;
    }
    // A package and its copy for tests share most of their files, and so of their errors.
    let mut seen = gannet_base::IndexSet::default();
    let failures: Vec<_> = build.failures().collect();
    for group in failures.chunk_by(|a, b| a.0 == b.0) {
        let mut text = String::new();
        for error in group.iter().flat_map(|(_, error)| split(error)) {
            let style = match (layout, &error) {
                (Layout::JsonErrors, Error::Source(_)) => Style::Json,
                (Layout::Events, _) => Style::Plain,
                _ => Style::for_stderr(),
            };
            let lines = describe_in(&error, style);
            match style {
                _ if !seen.insert(lines.clone()) && matches!(error, Error::Source(_)) => {}
                Style::Json => print(&lines)?,
                _ => text += &lines,
            }
        }
        let is_internal = group.iter().any(|(_, error)| matches!(error, Error::Internal(_)));
        let layout =
            if is_internal && layout != Layout::Events { Layout::ByPackage } else { layout };
        print_for_package(graph, group[0].0, &text, layout, true)?;
    }
    Ok(failures.is_empty())
}

fn split(error: &Error) -> Vec<Error> {
    match error {
        Error::Source(all) => all.iter().map(|one| Error::Source(vec![one.clone()])).collect(),
        other => vec![other.clone()],
    }
}

/// Prints some output of one package, and perhaps that it has failed.
pub fn print_for_package(
    graph: &Graph,
    id: PackageId,
    text: &str,
    layout: Layout,
    has_failed: bool,
) -> Result<()> {
    let label = graph.packages[id].label();
    match layout {
        Layout::Events => {
            let output = format!("# {label}\n{text}");
            print(&format!(
                "{}\n",
                json!({"ImportPath": label, "Action": "build-output", "Output": output})
            ))?;
            if has_failed {
                print(&format!("{}\n", json!({"ImportPath": label, "Action": "build-fail"})))?;
            }
        }
        Layout::ByPackage if !text.is_empty() => eprint!("# {label}\n{text}"),
        _ => eprint!("{text}"),
    }
    Ok(())
}
