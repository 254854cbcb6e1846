//! `explain`.

use std::fmt::Write;

use camino::Utf8Path;
use gannet_base::{Location, Remark};
use gannet_build::{Build, Context, Explanation, Goal, Question, Result, Session, fail};
use serde_json::{Value, json};

use super::outcome::{Layout, print_outcome};
use crate::arguments::{Arguments, ExplainFlags};
use crate::page;
use crate::render::{position, printable};
use crate::terminal::print;

pub fn explain(session: &Session, arguments: &Arguments<ExplainFlags>) -> Result<u8> {
    explain_among(session, arguments, false)
}

/// Tests are compiled only if the function that is asked for is nowhere else.
fn explain_among(
    session: &Session,
    arguments: &Arguments<ExplainFlags>,
    with_tests: bool,
) -> Result<u8> {
    let graph = session.with_profiles(session.load(&arguments.common.operands, with_tests)?)?;
    let tests = graph.tests.iter().flat_map(|test| test.variants.clone());
    let roots = if with_tests { tests.collect() } else { graph.roots.clone() };
    let build = Build::run(session, &graph, &roots, Goal::Compile);
    if !print_outcome(&build, &graph, Layout::ByPackage)? {
        return Ok(1);
    }
    let mut all: Vec<&Explanation> = roots.iter().flat_map(|&id| build.explanations(id)).collect();
    all.sort_by_key(|it| {
        (it.location.file.as_str(), it.location.line, it.function.name().as_str())
    });
    all.dedup_by_key(|it| it.function);
    if let (Some(name), []) = (&arguments.flags.function, &all[..]) {
        if !with_tests {
            return explain_among(session, arguments, true);
        }
        fail!(
            "these packages have no function {name}; write it as in f, T.Method or lib.T.Method, \
             and for a generic one name a package that uses it"
        );
    }
    if let Some(path) = &arguments.flags.page {
        return write_page(&all, &arguments.flags.question(), path).map(|()| 0);
    }
    for explanation in all {
        print(&match arguments.flags.json {
            true => explanation
                .remarks
                .iter()
                .map(|it| format!("{}\n", object(explanation, it)))
                .collect(),
            false => text(explanation, &session.directory),
        })?;
    }
    Ok(0)
}

fn write_page(all: &[&Explanation], question: &Question, path: &str) -> Result<()> {
    let named: Vec<_> = all.iter().filter(|it| question.names(it.function)).collect();
    let [explanation] = named[..] else {
        let names: Vec<_> = all.iter().map(|it| it.function.name().as_str()).collect();
        fail!("a page shows one function; name one of:\n\t{}", names.join("\n\t"));
    };
    let file = explanation.location.file;
    let source = std::fs::read(file.as_str()).cannot("read", file)?;
    std::fs::write(path, page::render(explanation, &String::from_utf8_lossy(&source)))
        .cannot("write", path)
}

fn text(explanation: &Explanation, directory: &Utf8Path) -> String {
    let line =
        |location, message| printable(&format!("{}: {message}", position(location, directory)));
    let mut text = format!("# {}\n", printable(explanation.function.name().as_str()));
    for remark in &explanation.remarks {
        _ = writeln!(text, "{}", line(remark.location, &remark.message));
        for (location, step) in &remark.steps {
            let is_same = *location == remark.location;
            _ = writeln!(
                text,
                "\t{}",
                if is_same { printable(step) } else { line(*location, step) }
            );
        }
    }
    text
}

fn object(explanation: &Explanation, remark: &Remark) -> Value {
    let located = |Location { file, line, column }, message| json!({"file": file, "line": line, "column": column, "message": message});
    let mut object = located(remark.location, &remark.message);
    object["function"] = json!(explanation.function.name());
    object["topic"] = json!(remark.topic);
    object["cost"] = json!(remark.is_cost);
    object["notes"] =
        remark.steps.iter().map(|(location, step)| located(*location, step)).collect();
    object
}
