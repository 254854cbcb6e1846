//! `build`, `install`, `run` and `check`.

use camino::Utf8PathBuf;
use gannet_build::process::Tracked;
use gannet_build::{
    Build, Destination, Goal, Graph, PackageId, Purpose, Result, Session, absolute, fail,
};

use super::{describe_exit, in_parallel, launch};
use crate::arguments::Arguments;
use crate::failure::{Layout, describe, print_for_package, print_outcome};
use crate::signals;

pub fn check(session: &Session, arguments: &Arguments) -> Result<u8> {
    let graph = Graph::load(session, &arguments.operands, arguments.with_tests)?;
    let tests = graph.tests.iter().flat_map(|test| &test.variants);
    let roots: Vec<_> = graph.roots.iter().chain(tests).copied().collect();
    let build = Build::run(session, &graph, &roots, Goal::Check);
    let layout = if arguments.json { Layout::JsonErrors } else { Layout::Errors };
    print_outcome(&build, &graph, layout).map(|is_clean| u8::from(!is_clean))
}

pub fn build(session: &Session, arguments: &Arguments) -> Result<u8> {
    let graph = Graph::load(session, &arguments.operands, false)?;
    let has_wildcard = arguments.operands.iter().any(|operand| operand.contains("..."));
    if let ([only], false) = (&graph.roots[..], has_wildcard) {
        let package = &graph.packages[*only];
        if package.name.is_empty() && package.errors.is_empty() && !package.has_code() {
            fail!("{} holds only tests", package.directory);
        }
    }
    let output = Output::of(session, arguments);
    let programs = graph.roots.iter().filter(|&&id| graph.packages[id].is_program());
    let targets = match (&output, &graph.roots[..]) {
        (Output::Directory(_), _) if programs.clone().next().is_none() => {
            fail!("-o names a directory, but no package is a program")
        }
        (Output::Directory(directory), _) => programs_into(&graph, directory),
        (Output::File(path), &[only]) => vec![(only, Destination::File(path.clone()))],
        (Output::File(path), _) if path != "/dev/null" => {
            fail!("-o names the file {path}, but there are {} packages", graph.roots.len())
        }
        (Output::Unnamed, [_]) => programs_into(&graph, &session.directory),
        _ => programs.map(|&id| (id, Destination::Discard)).collect(),
    };
    build_and_link(session, arguments, &graph, &targets)
}

pub fn install(session: &mut Session, arguments: &Arguments) -> Result<u8> {
    let directory = session.environment.install_directory()?;
    let graph = load(session, &arguments.operands)?;
    build_and_link(session, arguments, &graph, &programs_into(&graph, &directory))
}

pub fn run(session: &mut Session, arguments: &Arguments) -> Result<u8> {
    let operands = &arguments.operands;
    if operands.is_empty() {
        fail!("name the program to run, as in `gannet run .` or `gannet run main.go`");
    }
    let file_count = operands.iter().take_while(|operand| operand.ends_with(".go")).count();
    let (patterns, program_arguments) = operands.split_at(file_count.max(1));
    let graph = load(session, patterns)?;
    let [main] = graph.roots[..] else {
        fail!("{} matches {} packages, and `run` needs one", patterns[0], graph.roots.len());
    };
    let build = Build::run(session, &graph, &[main], Goal::Compile);
    if !print_outcome(&build, &graph, layout(arguments))? {
        return Ok(1);
    }
    if !graph.packages[main].is_program() {
        fail!("{} is not a program: that takes a package named main", patterns[0]);
    }
    let executable = build.program(main, Purpose::Run)?.link(&Destination::Cache)?;
    let mut command = launch(arguments, &executable);
    command.args(program_arguments).env("PATH", super::test_run::path_with_go(session));
    let child = Tracked::spawn(&mut command)?;
    signals::leave_to_program();
    let status = child.wait()?;
    if !status.success() {
        eprintln!("{}", describe_exit(status));
    }
    Ok(u8::from(!status.success()))
}

/// What `-o` names.
pub enum Output {
    Unnamed,
    File(Utf8PathBuf),
    Directory(Utf8PathBuf),
}

impl Output {
    pub fn of(session: &Session, arguments: &Arguments) -> Self {
        let Some(text) = arguments.output.as_ref().filter(|text| !text.is_empty()) else {
            return Self::Unnamed;
        };
        let path = absolute(&session.directory, text);
        if text.ends_with('/') || path.is_dir() { Self::Directory(path) } else { Self::File(path) }
    }
}

pub fn layout(arguments: &Arguments) -> Layout {
    if arguments.json { Layout::Events } else { Layout::ByPackage }
}

fn load(session: &mut Session, patterns: &[String]) -> Result<Graph> {
    if patterns.iter().any(|pattern| {
        pattern.contains('@') && !pattern.starts_with(['.', '/']) && !pattern.ends_with(".go")
    }) {
        return Graph::load_published(session, patterns);
    }
    Graph::load(session, patterns, false)
}

fn programs_into(graph: &Graph, directory: &Utf8PathBuf) -> Vec<(PackageId, Destination)> {
    let programs = graph.roots.iter().filter(|&&id| graph.packages[id].is_program());
    let file = |id| Destination::File(directory.join(graph.packages[id].executable_name()));
    programs.map(|&id| (id, file(id))).collect()
}

fn build_and_link(
    session: &Session,
    arguments: &Arguments,
    graph: &Graph,
    targets: &[(PackageId, Destination)],
) -> Result<u8> {
    let build = Build::run(session, graph, &graph.roots, Goal::Compile);
    let mut is_clean = print_outcome(&build, graph, layout(arguments))?;
    let results = in_parallel(targets, session.jobs(), |_, (id, destination)| match destination {
        _ if !build.is_built(*id) || !graph.packages[*id].has_code() => Ok(()),
        Destination::File(path) if !graph.packages[*id].is_program() => {
            build.write_archive(*id, path)
        }
        _ => build.program(*id, Purpose::Keep)?.link(destination).map(drop),
    });
    for ((id, _), result) in targets.iter().zip(results) {
        if let Err(error) = result {
            is_clean = false;
            print_for_package(graph, *id, &describe(&error), layout(arguments), true)?;
        }
    }
    Ok(u8::from(!is_clean))
}
