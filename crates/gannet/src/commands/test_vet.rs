//! `test -vet`: has the stock `go vet` look at the packages before their tests run.

use gannet_build::{Error, Graph, PackageId, Result, Session, process};

use crate::arguments::Arguments;

/// What vet says of each package under test that it finds fault with.
pub fn complaints(
    session: &Session,
    arguments: &Arguments,
    graph: &Graph,
) -> Result<Vec<(PackageId, String)>> {
    let Some(analyses) = &arguments.vet else { return Ok(Vec::new()) };
    let vet = |operands: &[String]| {
        let mut command = session.go("vet");
        command.args(session.settings.race.then_some("-race"));
        command.args(analyses.split(',').filter(|&it| it != "all").map(|it| format!("-{it}")));
        command.args(operands);
        match process::run_tool(command) {
            Err(Error::Tool(text)) => Ok(Some(without_headings(&text))),
            other => other.map(|_| None),
        }
    };
    let Some(text) = vet(&arguments.operands)? else { return Ok(Vec::new()) };
    if let [only] = &graph.tests[..] {
        return Ok(vec![(only.package, text)]);
    }
    // The go command has cached its findings, so asking again for each package is quick.
    let mut found = Vec::new();
    for test in &graph.tests {
        let path = std::slice::from_ref(&graph.packages[test.package].import_path);
        found.extend(vet(path)?.map(|text| (test.package, text)));
    }
    if found.is_empty() { Err(Error::Tool(text)) } else { Ok(found) }
}

fn without_headings(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.starts_with("# ")).collect()
}
