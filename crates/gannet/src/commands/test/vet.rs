//! `test -vet`: has the stock `go vet` look at the packages before their tests run.

use std::collections::BTreeMap;

use gannet_build::{Build, Error, Graph, PackageId, Result, Session, process};

use crate::arguments::{Arguments, TestFlags};

/// What vet says of each package under test that was built and that it finds fault with.
pub fn complaints(
    session: &Session,
    arguments: &Arguments<TestFlags>,
    graph: &Graph,
    build: &Build<'_>,
) -> Result<BTreeMap<PackageId, String>> {
    let tests = graph.tests.iter().filter(|test| build.is_built(test.root()));
    let packages: Vec<_> = tests.map(|test| test.package).collect();
    let Some(analyses) = arguments.flags.vet.as_ref().filter(|_| !packages.is_empty()) else {
        return Ok(BTreeMap::new());
    };
    let vet = |packages: &[PackageId]| {
        let mut command = session.go("vet");
        // With `-json` from `GOFLAGS`, vet would never fail.
        command.arg("-json=false").args(session.settings.race.then_some("-race"));
        command.args(analyses.split(',').filter(|&it| it != "all").map(|it| format!("-{it}")));
        for package in packages.iter().map(|&id| &graph.packages[id]) {
            let path = std::slice::from_ref(&package.import_path);
            command.args(if package.is_named_files() { &arguments.common.operands } else { path });
        }
        match process::run_tool(command) {
            Err(Error::Tool(text)) => Ok(Some(without_headings(&text))),
            other => other.map(|_| None),
        }
    };
    let Some(text) = vet(&packages)? else { return Ok(BTreeMap::new()) };
    if let [only] = packages[..] {
        return Ok([(only, text)].into());
    }
    // The go command has cached its findings, so asking again for each package is quick.
    let mut found = BTreeMap::new();
    for package in packages {
        found.extend(vet(&[package])?.map(|text| (package, text)));
    }
    if found.is_empty() { Err(Error::Tool(text)) } else { Ok(found) }
}

fn without_headings(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.starts_with("# ")).collect()
}
