//! `vet`.

use std::collections::BTreeMap;
use std::fmt::Write;

use camino::Utf8Path;
use gannet_build::{Error, Package, Result, Session, fail, relative};
use serde::Deserialize;

use super::outcome::Layout;
use crate::arguments::{Arguments, VetFlags};
use crate::failure::describe;
use crate::terminal::print;

/// What one analysis says of one package.
#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Findings(Vec<Finding>),
    Failure { error: String },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Finding {
    posn: String,
    end: String,
    message: String,
    related: Vec<Finding>,
}

pub fn vet(session: &Session, arguments: &Arguments<VetFlags>) -> Result<u8> {
    let (graph, flags) = (session.load(&arguments.common.operands, true)?, &arguments.flags);
    if graph.tests.is_empty() {
        fail!("there are no packages to vet");
    }
    let roots: Vec<_> = graph.tests.iter().flat_map(|test| test.packages()).copied().collect();
    let all = graph.dependencies(&roots).into_iter().flat_map(|id| &graph.packages[id].errors);
    let errors: gannet_base::IndexSet<_> = all.map(describe).collect();
    errors.iter().for_each(|text| eprint!("{text}"));
    let mut is_clean = errors.is_empty();

    for (id, outcome) in session.vet(&graph, &Vec::from_iter(&graph.tests), &flags.request)? {
        let (package, layout) = (&graph.packages[id], Layout::ByPackage);
        let report = match outcome {
            Ok(report) => report,
            Err(error) => {
                let text = describe_failure(session, package, layout, &error);
                layout.print_remarks(&heading(package, &error), &text)?;
                is_clean = false;
                continue;
            }
        };
        layout
            .print_remarks(&package.import_path, &shortened(session, package, &report.printed))?;
        if flags.json {
            print(&report.output)?;
        } else if !report.output.is_empty() {
            let text = findings(session, &report.output, flags.context)?;
            eprint!("{text}");
            is_clean &= text.is_empty();
        }
    }
    Ok(u8::from(!is_clean))
}

/// What follows `# ` above an error.
pub fn heading(package: &Package, error: &Error) -> String {
    match (error, &package.tested) {
        (Error::Tool(_), Some(_)) => format!("{0}\n# [{0}]", package.import_path),
        (Error::Tool(_), None) => package.import_path.clone(),
        _ => package.label(),
    }
}

/// The lines for a package that the tool failed, or that it could not be run for.
pub fn describe_failure(
    session: &Session,
    package: &Package,
    layout: Layout,
    error: &Error,
) -> String {
    match error {
        Error::Tool(_) => shortened(session, package, &layout.describe(error)),
        _ => layout.describe(error),
    }
}

/// The tool's text, with the way to the package's directory wherever a word starts with that.
fn shortened(session: &Session, package: &Package, text: &str) -> String {
    let (long, short) = (&package.directory, short_path(session, &package.directory));
    let mut text = format!("\n{text}");
    for before in ['\n', ' ', '\t'] {
        text = text.replace(&format!("{before}{long}/"), &format!("{before}{short}/"));
    }
    text.split_off(1)
}

/// The way to `path` from the current directory, unless that is longer.
fn short_path(session: &Session, path: &Utf8Path) -> String {
    let way = relative(&session.directory, path);
    let way = way.strip_prefix("./").unwrap_or(&way);
    if path.is_absolute() && way.len() < path.as_str().len() { way } else { path.as_str() }
        .to_owned()
}

/// The lines for the findings in the tool's JSON.
fn findings(session: &Session, json: &str, context: Option<usize>) -> Result<String> {
    let Ok(tree) = serde_json::from_str::<BTreeMap<String, BTreeMap<String, Answer>>>(json) else {
        fail!("the vet tool's answer is not the JSON that was asked for:\n{json}");
    };
    let mut text = String::new();
    for answer in tree.values().flat_map(BTreeMap::values) {
        match answer {
            Answer::Failure { error } => _ = writeln!(text, "{error}"),
            Answer::Findings(all) => {
                for finding in all {
                    finding.write(&mut text, session, "", context);
                    finding
                        .related
                        .iter()
                        .for_each(|it| it.write(&mut text, session, "\t", context));
                }
            }
        }
    }
    Ok(text)
}

/// The file, line and column of a position.
fn split_position(text: &str) -> Option<(&str, usize, &str)> {
    let (rest, column) = text.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some((file, line.parse().ok()?, column))
}

impl Finding {
    fn write(&self, text: &mut String, session: &Session, indent: &str, context: Option<usize>) {
        let Self { posn, end, message, .. } = self;
        let Some((file, first, column)) = split_position(posn) else {
            _ = writeln!(text, "{posn}: {indent}{message}");
            return;
        };
        let short = short_path(session, file.into());
        _ = writeln!(text, "{short}:{first}:{column}: {indent}{message}");
        let Some(context) = context else { return };
        let last = split_position(end).map_or(first, |it| it.1);
        let source = std::fs::read(file).unwrap_or_default();
        for (number, line) in (1..).zip(String::from_utf8_lossy(&source).split('\n')) {
            if (first.saturating_sub(context)..=last.saturating_add(context)).contains(&number) {
                _ = writeln!(text, "{number}\t{line}");
            }
        }
    }
}
