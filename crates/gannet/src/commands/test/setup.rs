//! What can be wrong with `test` before anything is compiled.

use std::collections::BTreeMap;

use gannet_build::{Graph, Package, Result, Session, Test, fail};

use super::sink::Sinks;
use crate::arguments::{Arguments, TestFlags};
use crate::commands::build::Output;
use crate::commands::outcome::culprit;

/// Refuses flags that do not go with these packages.
pub fn check_request(
    session: &Session,
    arguments: &Arguments<TestFlags>,
    graph: &Graph,
    output: &Output,
) -> Result<()> {
    let (options, fuzz) = (&arguments.flags, session.settings.fuzz);
    let packages: Vec<_> = graph.tests.iter().map(|test| &graph.packages[test.package]).collect();
    let profile = options.profile();
    match (output, profile, &packages[..]) {
        (.., []) => fail!("there are no packages to test"),
        (_, Some(name), [_, _, ..]) => fail!("-{name} works with one package at a time"),
        (.., [_, _, ..]) if fuzz => fail!("-fuzz works with one package at a time"),
        _ if fuzz && (profile.is_some() || options.coverage_profile.is_some()) => {
            fail!("-fuzz does not work with -{}", profile.unwrap_or("coverprofile"))
        }
        (.., [only]) if fuzz && !is_own(session, only) => fail!(
            "-fuzz writes failing inputs beside the package, and {} is outside the main module",
            only.import_path
        ),
        (Output::File(_), _, [_, _, ..]) => {
            fail!("with several packages, -o must name a directory")
        }
        (Output::Discarded, ..) => return Ok(()),
        (Output::Unnamed, ..) if !options.compile_only => return Ok(()),
        _ => {}
    }
    let mut owners = BTreeMap::new();
    for package in packages.iter().filter(|package| !package.directory.as_str().is_empty()) {
        let (name, path) = (package.test_executable_name(), &package.import_path);
        if let Some(other) = owners.insert(name.clone(), path) {
            fail!("the tests of both {other} and {path} would be written to {name}");
        }
    }
    Ok(())
}

fn is_own(session: &Session, package: &Package) -> bool {
    match &package.module {
        Some(module) => module.is_main(),
        None => {
            !package.in_distribution || session.directory.starts_with(session.toolchain.source())
        }
    }
}

/// Reports the tests that could not be loaded, and gives the others.
pub fn loaded_tests<'a>(graph: &'a Graph, sinks: &Sinks) -> Result<Vec<&'a Test>> {
    let has_errors = graph.packages.as_slice().iter().any(|package| !package.errors.is_empty());
    let mut loaded = Vec::new();
    for test in &graph.tests {
        let path = &graph.packages[test.package].import_path;
        let all = if has_errors { graph.dependencies(&[test.root()]) } else { Vec::new() };
        let mut faults = Vec::new();
        for id in all {
            let is_uncallable = test.has_bad_signature && test.variants.contains(&id);
            let package = &graph.packages[id];
            faults.extend(package.errors.iter().map(|error| {
                match culprit(graph, package, error) {
                    own if is_uncallable && own == package.label() => {
                        (format!("{path}.test"), error)
                    }
                    culprit => (culprit, error),
                }
            }));
        }
        let Some((first, _)) = faults.first() else {
            loaded.push(test);
            continue;
        };
        for group in faults.chunk_by(|a, b| a.0 == b.0) {
            let text: String =
                group.iter().map(|(_, error)| sinks.layout.describe(error)).collect();
            sinks.layout.print_failure(path, &group[0].0, &text)?;
        }
        let mut sink = sinks.open(path, None)?;
        sink.write(format!("FAIL\t{path} [setup failed]\n"))?;
        sinks.close(sink, "fail", Some(first))?;
    }
    Ok(loaded)
}
