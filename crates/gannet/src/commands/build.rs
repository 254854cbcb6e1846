//! `build`, `install`, `run` and `check`.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_build::process::Tracked;
use gannet_build::{
    Build, Destination, Error, Goal, Graph, Library, Package, PackageId, Purpose, Result, Session,
    fail, is_build_output,
};

use super::outcome::{Layout, print_outcome};
use super::{describe_exit, in_parallel, launch};
use crate::arguments::{
    Arguments, BuildFlags, CheckFlags, Common, InstallFlags, RunFlags, is_among,
};
use crate::signals::{self, Running};

pub fn check(session: &Session, arguments: &Arguments<CheckFlags>) -> Result<u8> {
    let graph = session.load(&arguments.common.operands, arguments.flags.with_tests)?;
    let tests = graph.tests.iter().flat_map(|test| &test.variants);
    let roots: Vec<_> = graph.roots.iter().chain(tests).copied().collect();
    let build = Build::run(session, &graph, &roots, Goal::Check);
    let layout = if arguments.flags.json { Layout::JsonErrors } else { Layout::Errors };
    print_outcome(&build, &graph, layout).map(|is_clean| u8::from(!is_clean))
}

pub fn build(session: &Session, arguments: &Arguments<BuildFlags>) -> Result<u8> {
    let (common, layout) = (&arguments.common, Layout::of(arguments.flags.json));
    let loaded = session.load(&common.operands, false).and_then(|it| session.with_profiles(it));
    // Freeing it would be a good part of a build that has nothing to do.
    let graph = ManuallyDrop::new(reported(common, layout, loaded)?);
    let roots = wanted_roots(common, &graph)?;
    // `..` stays in the path, as only the system knows where it leads after a link.
    let output = Output::of(arguments.flags.output.as_deref(), |text| session.directory.join(text));
    let programs = roots.iter().filter(|&&id| graph.packages[id].is_program());
    let is_broken = || roots.iter().any(|&id| !graph.packages[id].errors.is_empty());
    let is_one_program = graph.roots.len() == 1 && roots.len() == 1;
    check_library(session, &graph, &roots)?;
    let mut targets = match (&output, &roots[..]) {
        _ if common.wants_programs && arguments.flags.output.is_some() && !is_one_program => {
            fail!("with -o, -buildmode=exe needs one package, which must be a program")
        }
        (Output::Directory(_), _) if programs.clone().next().is_none() && !is_broken() => {
            fail!("-o names a directory, but no package is a program")
        }
        (Output::Directory(directory), _) => programs_into(session, &graph, directory)?,
        (Output::File(path), &[only]) => vec![(only, Destination::File(path.clone()))],
        (Output::File(path), _) => {
            fail!("-o names the file {path}, but there are {} packages", roots.len())
        }
        (Output::Unnamed, _) if graph.roots.len() == 1 => {
            programs_into(session, &graph, &session.directory)?
        }
        _ => programs.map(|&id| (id, Destination::Discard)).collect(),
    };
    if let ([(_, Destination::File(path))], Some(Library::Archive), false) =
        (&mut targets[..], session.settings.library, matches!(output, Output::File(_)))
    {
        *path = format!("{path}.a").into();
    }
    build_and_link(session, common, layout, &graph, &roots, &targets)
}

pub fn install(session: &mut Session, arguments: &Arguments<InstallFlags>) -> Result<u8> {
    let (common, layout) = (&arguments.common, Layout::of(arguments.flags.json));
    let graph = reported(common, layout, load_any_version(session, &common.operands))?;
    let roots = wanted_roots(common, &graph)?;
    check_library(session, &graph, &roots)?;
    let targets = place_programs(&graph, |package| session.install_target(&graph, package))?;
    let status = build_and_link(session, common, layout, &graph, &roots, &targets)?;
    if status == 0 && graph.is_of_go_path {
        session.install_archives(&graph, &roots)?;
    }
    // The executable of an earlier `build` here would be stale, and could be run by mistake.
    if let (0, [], [(only, Destination::File(installed))]) =
        (status, &common.operands[..], &targets[..])
    {
        let package = &graph.packages[*only];
        let built = package.directory.join(session.file_name(package.executable_name()));
        let is_apart = built.canonicalize().ok() != installed.canonicalize().ok();
        if is_apart && is_build_output(&built) {
            _ = std::fs::remove_file(built);
        }
    }
    Ok(status)
}

pub fn run(session: &mut Session, arguments: &Arguments<RunFlags>) -> Result<u8> {
    let (common, layout) = (&arguments.common, Layout::of(arguments.flags.json));
    let (patterns, program_arguments) = program_and_arguments(&common.operands)?;
    if let Some(name) = patterns.iter().find(|name| name.ends_with("_test.go")) {
        fail!("{name} is a test file, which `gannet test` runs");
    }
    let graph = reported(common, layout, load_any_version(session, patterns))?;
    let mut roots = graph.roots.clone();
    roots.retain(|&id| graph.packages[id].is_program() || !is_wildcard(&patterns[0]));
    let [main] = roots[..] else {
        fail!("{} matches {} programs, and `run` needs one", patterns[0], roots.len());
    };
    session.check_plugins(&graph, &[main])?;
    warn_of_unused_flags(common);
    let build = Build::run(session, &graph, &[main], Goal::Compile);
    if !print_outcome(&build, &graph, layout)? {
        return Ok(1);
    }
    if !graph.packages[main].is_program() {
        fail!("{} is not a program: that takes a package named main", patterns[0]);
    }
    let program = build.program(main, Purpose::Run)?;
    if let Some(directory) = &arguments.flags.watch_output {
        let name = session.file_name(graph.packages[main].executable_name());
        let path = Utf8Path::new(directory).join(name);
        let linked = program.link(&Destination::File(path))?;
        return layout.print_remarks(&graph.packages[main].label(), &linked.printed).map(|()| 0);
    }
    let start = |executable: &Utf8Path| {
        Tracked::spawn(&mut launch(
            session,
            common,
            &arguments.flags.launcher,
            executable,
            program_arguments,
        ))
    };
    // The cache may be trimmed at any time, and a launcher may take its time.
    let is_direct = session.launcher(&arguments.flags.launcher).is_empty();
    let linked =
        if is_direct { program.link_in_cache() } else { program.link(&Destination::Scratch) }?;
    layout.print_remarks(&graph.packages[main].label(), &linked.printed)?;
    let child = match start(&linked.path) {
        Err(_) if is_direct => start(&program.link(&Destination::Scratch)?.path),
        started => started,
    }?;
    signals::leave_to(Running::Program);
    let status = child.wait()?;
    if !status.success() {
        eprintln!("{}", describe_exit(status));
    }
    Ok(u8::from(!status.success()))
}

/// The operands of `run`: those that name the program, and the program's own.
pub fn program_and_arguments(operands: &[String]) -> Result<(&[String], &[String])> {
    if operands.is_empty() {
        fail!("name the program to run, as in `gannet run .` or `gannet run main.go`");
    }
    let file_count = operands.iter().take_while(|operand| operand.ends_with(".go")).count();
    Ok(operands.split_at(file_count.max(1)))
}

/// What `-o` names.
pub enum Output {
    Unnamed,
    /// `/dev/null`, or `NUL` on Windows.
    Discarded,
    File(Utf8PathBuf),
    Directory(Utf8PathBuf),
}

impl Output {
    pub fn of(named: Option<&str>, resolve: impl Fn(&str) -> Utf8PathBuf) -> Self {
        match named.map(|text| (text, resolve(text))) {
            None => Self::Unnamed,
            Some((text, _)) if gannet_build::system::is_null_device(text) => Self::Discarded,
            Some((text, path)) if text.ends_with(std::path::is_separator) || path.is_dir() => {
                Self::Directory(path)
            }
            Some((_, path)) => Self::File(path),
        }
    }
}

/// Says so where a flag asks for something that this build goes without.
pub fn warn_of_unused_flags(common: &Common) {
    if common.has_gccgo_flags {
        eprintln!("gannet: -gccgoflags is for -compiler=gccgo alone; use -gcflags or -ldflags");
    }
}

fn is_wildcard(pattern: &str) -> bool {
    pattern.contains("...") || is_among(pattern, "all cmd std tool work")
}

/// The named packages that are to be built. A wildcard may name some that hold only tests.
fn wanted_roots(common: &Common, graph: &Graph) -> Result<Vec<PackageId>> {
    graph.require_sources()?;
    let is_wanted = |package: &Package| {
        package.is_program()
            || !package.errors.is_empty()
            // Without a name it has no package clause, which the compiler has yet to report.
            || package.has_code() && (package.name.is_empty() || !common.wants_programs)
    };
    Ok(graph.roots.iter().copied().filter(|&id| is_wanted(&graph.packages[id])).collect())
}

/// A tool that reads events has to learn from them that the packages could not be loaded.
fn reported(common: &Common, layout: Layout, loaded: Result<Graph>) -> Result<Graph> {
    if let (Layout::Events, Err(error @ (Error::Message(_) | Error::Source(_)))) = (layout, &loaded)
    {
        let named = Some(common.operands.join(" ")).filter(|it| !it.is_empty());
        let named = named.as_deref().unwrap_or(".");
        Layout::Events.print_failure(named, named, &Layout::Events.describe(error))?;
    }
    loaded
}

fn load_any_version(session: &mut Session, patterns: &[String]) -> Result<Graph> {
    if patterns.iter().any(|pattern| {
        pattern.contains('@') && !pattern.starts_with(['.', '/']) && !pattern.ends_with(".go")
    }) {
        return session.load_published(patterns).and_then(|it| session.with_profiles(it));
    }
    session.with_profiles(session.load(patterns, false)?)
}

/// A library for C is made of one program.
fn check_library(session: &Session, graph: &Graph, roots: &[PackageId]) -> Result<()> {
    let is_broken = roots.iter().any(|&id| !graph.packages[id].errors.is_empty());
    let is_one_program =
        graph.roots.len() == 1 && matches!(roots, &[only] if graph.packages[only].is_program());
    match session.settings.library.filter(|_| !is_broken && !is_one_program) {
        Some(library) => {
            fail!("-buildmode={} needs one package, which must be named main", library.mode())
        }
        None => Ok(()),
    }
}

fn programs_into(
    session: &Session,
    graph: &Graph,
    directory: &Utf8Path,
) -> Result<Vec<(PackageId, Destination)>> {
    place_programs(graph, |it| Ok(directory.join(session.file_name(it.executable_name()))))
}

/// Of several programs that `file_of` gives one file, the last gets it.
fn place_programs(
    graph: &Graph,
    file_of: impl Fn(&Package) -> Result<Utf8PathBuf>,
) -> Result<Vec<(PackageId, Destination)>> {
    let mut targets = Vec::new();
    let mut owners = BTreeMap::new();
    for &id in graph.roots.iter().rev().filter(|&&id| graph.packages[id].is_program()) {
        let package = &graph.packages[id];
        let (path, file) = (&package.import_path, file_of(package)?);
        let owner = *owners.entry(file.clone()).or_insert(path);
        if owner != path {
            eprintln!("gannet: warning: {file} is {owner}, and not {path} of the same name");
        }
        targets
            .push((id, if owner == path { Destination::File(file) } else { Destination::Discard }));
    }
    targets.reverse();
    Ok(targets)
}

fn build_and_link(
    session: &Session,
    common: &Common,
    layout: Layout,
    graph: &Graph,
    roots: &[PackageId],
    targets: &[(PackageId, Destination)],
) -> Result<u8> {
    session.check_plugins(graph, roots)?;
    session.prepare_stamps(graph, true)?;
    warn_of_unused_flags(common);
    let build = Build::run(session, graph, roots, Goal::Compile);
    let mut is_clean = print_outcome(&build, graph, layout)?;
    let results = in_parallel(targets, session.jobs(), |_, (id, destination)| match destination {
        _ if !build.is_built(*id) || !graph.packages[*id].has_code() => Ok(String::new()),
        Destination::File(path) if !graph.packages[*id].is_program() => {
            build.write_archive(*id, path).map(|()| String::new())
        }
        Destination::File(path) if session.settings.library.is_some() => {
            let linked = build.program(*id, Purpose::Keep)?.link(destination)?;
            build.write_header(*id, path).map(|()| linked.printed)
        }
        _ => Ok(build.program(*id, Purpose::Keep)?.link(destination)?.printed),
    });
    for ((id, _), result) in targets.iter().zip(results) {
        let label = graph.packages[*id].label();
        is_clean &= result.is_ok();
        match result {
            Ok(printed) => layout.print_remarks(&label, &printed)?,
            Err(error) => layout.print_failure(&label, &label, &layout.describe(&error))?,
        }
    }
    Ok(u8::from(!is_clean))
}
