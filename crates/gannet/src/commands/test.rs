//! `test`: builds the tests of each package, runs them side by side, and prints them in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use camino::Utf8PathBuf;
use gannet_build::{
    Build, Destination, Goal, Graph, PackageId, Purpose, Result, Session, Test, fail,
};

use super::build::{Output, layout};
use super::in_parallel;
use super::test_coverage::Coverage;
use super::test_run::{Sink, TestRun};
use crate::arguments::Arguments;
use crate::failure::{describe, print_for_package, print_outcome};
use crate::terminal::print;

/// The flags whose output is of no use without the executable.
const PROFILES: [&str; 5] = ["blockprofile", "cpuprofile", "memprofile", "mutexprofile", "trace"];

pub fn test(session: &Session, arguments: &Arguments) -> Result<u8> {
    let graph = Graph::load(session, &arguments.operands, true)?;
    let output = Output::of(session, arguments);
    let profile = PROFILES.into_iter().find(|name| arguments.test_flag(name).is_some());
    match (&output, profile, graph.tests.len()) {
        (.., 0) => fail!("there are no packages to test"),
        (_, Some(name), 2..) => fail!("-{name} works with one package at a time"),
        (.., 2..) if session.settings.fuzz => fail!("-fuzz works with one package at a time"),
        _ if session.settings.fuzz
            && (profile.is_some() || arguments.coverage_profile.is_some()) =>
        {
            fail!("-fuzz does not work with -{}", profile.unwrap_or("coverprofile"))
        }
        (Output::File(path), _, 2..) if path != "/dev/null" => {
            fail!("with several packages, -o must name a directory")
        }
        _ => {}
    }
    let roots: Vec<_> = graph.tests.iter().map(|test| test.main.unwrap_or(test.package)).collect();
    let build = Build::run(session, &graph, &roots, Goal::Compile);
    print_outcome(&build, &graph, layout(arguments))?;
    let mut rejected = Vec::new();
    for (id, text) in super::test_vet::complaints(session, arguments, &graph)? {
        // A package that does not compile has had its errors printed.
        if graph.tests.iter().any(|it| it.package == id && build.is_built(it.main.unwrap_or(id))) {
            print_for_package(&graph, id, &text, layout(arguments), true)?;
            rejected.push(id);
        }
    }
    let converter = (arguments.json && !arguments.compile_only)
        .then(|| build_tool(session, "cmd/test2json"))
        .transpose()?;
    let keeps_executable = arguments.compile_only || profile.is_some();
    let tests = Tests {
        session,
        arguments,
        graph: &graph,
        build: &build,
        rejected,
        output,
        keeps_executable,
        converter,
        coverage: Coverage::new(session, arguments, &graph, &build)?,
    };
    let passed = tests.run_all()?;
    tests.coverage.as_ref().map_or(Ok(()), Coverage::finish)?;
    if !passed && !arguments.operands.is_empty() && !arguments.json && !arguments.compile_only {
        print("FAIL\n")?;
    }
    Ok(u8::from(!passed))
}

/// The distribution has the source of some of its tools, but no executable.
pub fn build_tool(session: &Session, path: &str) -> Result<Utf8PathBuf> {
    let session = &session.for_tools()?;
    let graph = Graph::load(session, &[path.to_owned()], false)?;
    let build = Build::run(session, &graph, &graph.roots, Goal::Compile);
    if let Some((_, error)) = build.failures().next() {
        return Err(error.clone());
    }
    build.program(graph.roots[0], Purpose::Run)?.link(&Destination::Cache)
}

struct Tests<'a> {
    session: &'a Session,
    arguments: &'a Arguments,
    graph: &'a Graph,
    build: &'a Build<'a>,
    /// The packages that vet finds fault with.
    rejected: Vec<PackageId>,
    output: Output,
    keeps_executable: bool,
    /// The `test2json` program, under `-json`.
    converter: Option<Utf8PathBuf>,
    coverage: Option<Coverage<'a>>,
}

impl Tests<'_> {
    /// Gives whether all passed.
    fn run_all(&self) -> Result<bool> {
        let (arguments, tests) = (self.arguments, &self.graph.tests);
        // Benchmarks need the machine to themselves.
        let jobs = if arguments.test_flag("bench").is_some() { 1 } else { self.session.jobs() };
        let is_live = jobs == 1 || tests.len() == 1;
        let has_failed = AtomicBool::new(false);
        // The index of the next package to print, and the output of those that are waiting.
        let queue = Mutex::new((0, BTreeMap::new()));
        let results = in_parallel(tests, jobs, |index, test| {
            let mut held = Vec::new();
            if !(has_failed.load(Ordering::Relaxed) && arguments.test_flag("failfast").is_some()) {
                let passed = self.run_one(test, if is_live { None } else { Some(&mut held) })?;
                has_failed.fetch_or(!passed, Ordering::Relaxed);
            }
            let (next, waiting) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.insert(index, held);
            while let Some(text) = waiting.remove(next) {
                *next += 1;
                print(&text)?;
            }
            Ok(())
        });
        results.into_iter().collect::<Result<()>>().map(|()| !has_failed.into_inner())
    }

    /// Gives whether it passed. Its output goes to `held`, or else straight out.
    fn run_one(&self, test: &Test, held: Option<&mut Vec<u8>>) -> Result<bool> {
        let package = &self.graph.packages[test.package];
        let path = &package.import_path;
        let mut sink = Sink::new(held, self.converter.as_deref(), path)?;
        let root = test.main.unwrap_or(test.package);
        let outcome = match test.main {
            _ if !self.build.is_built(root) || self.rejected.contains(&test.package) => None,
            None if self.coverage.as_ref().is_some_and(|it| it.has_statements(test.package)) => {
                sink.write(format!("\t{path}\t\tcoverage: 0.0% of statements\n"))
                    .map(|()| Some(true))?
            }
            None => sink.write(format!("?   \t{path}\t[no test files]\n")).map(|()| Some(true))?,
            Some(main) => match self.link_and_run(test, &mut sink) {
                Ok(passed) => Some(passed),
                Err(error) => {
                    print_for_package(
                        self.graph,
                        main,
                        &describe(&error),
                        layout(self.arguments),
                        true,
                    )?;
                    None
                }
            },
        };
        if outcome.is_none() && !self.arguments.compile_only {
            let all = self.graph.dependencies(&[root]);
            let is_loaded = all.iter().all(|&id| self.graph.packages[id].errors.is_empty());
            sink.write_failure(&format!(
                "{path} [{} failed]",
                if is_loaded { "build" } else { "setup" }
            ))?;
        }
        sink.finish().map(|()| outcome == Some(true))
    }

    fn link_and_run(&self, test: &Test, sink: &mut Sink<'_>) -> Result<bool> {
        let Self { session, arguments, graph, .. } = *self;
        let main = test.main.expect("the package has tests");
        let package = &graph.packages[test.package];
        let name = format!("{}.test", package.executable_name());
        let destination = match &self.output {
            Output::File(path) if path == "/dev/null" && !arguments.compile_only => {
                Destination::Scratch
            }
            Output::File(path) => Destination::File(path.clone()),
            Output::Directory(directory) => Destination::File(directory.join(name)),
            Output::Unnamed if self.keeps_executable => {
                Destination::File(session.directory.join(name))
            }
            Output::Unnamed => Destination::Scratch,
        };
        let purpose =
            if matches!(destination, Destination::Scratch) { Purpose::Run } else { Purpose::Keep };
        let program = self.build.program(main, purpose)?;
        if arguments.compile_only {
            return program.link(&destination).map(|_| true);
        }
        let coverage = self.coverage.as_ref().map(|coverage| (coverage, test.package));
        let (program, destination) = (&program, &destination);
        TestRun { session, arguments, package, program, destination, coverage }.run(sink)
    }
}
