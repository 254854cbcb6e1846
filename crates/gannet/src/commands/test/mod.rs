//! `test`: builds the tests of each package, runs them side by side, and prints them in order.

mod coverage;
mod events;
mod execute;
mod order;
mod run;
mod vet;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8PathBuf;
use gannet_build::{
    Build, Context, Destination, Goal, Graph, Package, PackageId, Program, Purpose, Result,
    Session, Test, absolute, fail,
};

use self::coverage::Coverage;
use self::events::Events;
use self::order::{Order, Turn};
use self::run::{Prepared, TestRun};
use super::build::{Output, warn_of_unused_flags};
use super::in_parallel;
use super::outcome::{Layout, culprit, print_outcome};
use crate::arguments::Arguments;
use crate::signals::{self, Running};
use crate::terminal::print;

pub fn test(session: &Session, arguments: &Arguments) -> Result<u8> {
    let (graph, options) = (Graph::load(session, &arguments.operands, true)?, &arguments.test);
    // Unlike `go build`, `go test` takes `..` in its paths by spelling.
    let output = Output::of(arguments, |text| absolute(&session.directory, text));
    check_request(session, arguments, &graph, &output)?;
    graph.prepare_stamps(session, false)?;
    warn_of_unused_flags(arguments, &graph)?;
    let roots: Vec<_> = graph.tests.iter().map(Test::root).collect();
    let build = Build::run(session, &graph, &roots, Goal::Compile);
    let layout = if has_build_events(arguments) { Layout::Events } else { Layout::ByPackage };
    print_outcome(&build, &graph, layout)?;
    let tests = Tests {
        session,
        arguments,
        graph: &graph,
        build: &build,
        layout,
        complaints: vet::complaints(session, arguments, &graph, &build)?,
        output,
        words: options.for_executable(arguments.json)?,
        converter: arguments.json.then(|| build_tool(session, "cmd/test2json")).transpose()?,
        coverage: Coverage::new(session, arguments, &graph, &build)?,
        is_over: AtomicBool::new(false),
        files_read: Mutex::default(),
    };
    let is_set_up = tests.report_setup_failures()?;
    if !options.compile_only {
        signals::leave_to(Running::Tests);
    }
    let passed = tests.run_all()?;
    tests.coverage.as_ref().map_or(Ok(()), Coverage::finish)?;
    if let Some(path) = &arguments.watch_report {
        let files = tests.files_read.into_inner().unwrap_or_default();
        std::fs::write(path, files.join("\n")).cannot("write", path)?;
    }
    // In a long list, a failure may have scrolled away.
    let is_list = !arguments.operands.is_empty() && !arguments.json && !session.settings.fuzz;
    if is_list && if options.compile_only { passed && !is_set_up } else { !passed || !is_set_up } {
        print("FAIL\n")?;
    }
    Ok(u8::from(!passed || !is_set_up))
}

/// Refuses flags that do not go with these packages.
fn check_request(
    session: &Session,
    arguments: &Arguments,
    graph: &Graph,
    output: &Output,
) -> Result<()> {
    let (options, fuzz) = (&arguments.test, session.settings.fuzz);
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

/// A `GODEBUG` setting keeps build errors out of the events, for tools that do not expect them.
fn has_build_events(arguments: &Arguments) -> bool {
    let settings = std::env::var("GODEBUG").unwrap_or_default();
    let value = settings.rsplit(',').find_map(|it| it.strip_prefix("gotestjsonbuildtext="));
    arguments.json && value != Some("1")
}

/// The distribution has the source of some of its tools, but no executable.
fn build_tool(session: &Session, path: &str) -> Result<Utf8PathBuf> {
    let plain = &session.for_tools()?;
    let graph = Graph::load(plain, &[path.to_owned()], false)?;
    let build = Build::run(plain, &graph, &graph.roots, Goal::Compile);
    if let Some((_, error)) = build.failures().next() {
        return Err(error.clone());
    }
    // The cache may be trimmed or cleaned while the tool is still needed.
    let (program, copy) =
        (build.program(graph.roots[0], Purpose::Run)?, session.scratch_directory()?.join("tool"));
    if std::fs::copy(program.link(&Destination::Cache)?.path, &copy).is_err() {
        program.link(&Destination::File(copy.clone()))?;
    }
    Ok(copy)
}

/// What the tests of all packages share.
struct Tests<'a> {
    session: &'a Session,
    arguments: &'a Arguments,
    graph: &'a Graph,
    build: &'a Build<'a>,
    layout: Layout,
    /// What vet says of the packages that it finds fault with.
    complaints: BTreeMap<PackageId, String>,
    output: Output,
    /// The arguments of each executable.
    words: Vec<String>,
    /// The `test2json` program, under `-json`.
    converter: Option<Utf8PathBuf>,
    coverage: Option<Coverage<'a>>,
    /// A test has failed under `-failfast`.
    is_over: AtomicBool,
    /// What `--watch` is to follow.
    files_read: Mutex<Vec<String>>,
}

/// How far a package got before its turn.
enum Readiness<'a> {
    /// The package of this name could not be built.
    Broken(String),
    NoTests,
    /// Nothing is left to do, under `-c`.
    Written,
    Runnable(Box<(TestRun<'a>, Prepared)>),
}

/// Where one package's output goes.
enum Sink<'a> {
    Stdout,
    /// It waits its turn.
    Held(&'a mut Vec<u8>),
    Events(Events),
}

impl Sink<'_> {
    fn write(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        match self {
            Self::Stdout => return print(&text),
            Self::Held(held) => held.extend(text.as_ref()),
            Self::Events(events) => events.write(text.as_ref())?,
        }
        Ok(())
    }
}

impl<'a> Tests<'a> {
    /// The package that kept these tests from being loaded.
    fn setup_culprit(&self, test: &Test) -> Option<String> {
        let all =
            (!self.build.is_built(test.root())).then(|| self.graph.dependencies(&[test.root()]))?;
        let mut packages = all.into_iter().map(|id| &self.graph.packages[id]);
        packages.find_map(|it| Some(culprit(self.graph, it, it.errors.first()?)))
    }

    /// These come before any test has run. Gives whether there were none.
    fn report_setup_failures(&self) -> Result<bool> {
        let mut is_clean = true;
        for test in &self.graph.tests {
            let Some(culprit) = self.setup_culprit(test) else { continue };
            let path = &self.graph.packages[test.package].import_path;
            let mut sink = self.open_sink(path, None)?;
            sink.write(format!("FAIL\t{path} [setup failed]\n"))?;
            self.close_sink(sink, "fail", Some(&culprit))?;
            is_clean = false;
        }
        Ok(is_clean)
    }

    /// Gives whether all passed.
    fn run_all(&self) -> Result<bool> {
        let options = &self.arguments.test;
        let tests: Vec<_> =
            self.graph.tests.iter().filter(|test| self.setup_culprit(test).is_none()).collect();
        // Benchmarks need the machine to themselves.
        let is_serial = options.is_open_ended() && !options.compile_only;
        let jobs = if is_serial { 1 } else { self.session.jobs() };
        let is_live = jobs == 1 || tests.len() == 1;
        let order = Order::default();
        let results = in_parallel(&tests, jobs, |index, test| {
            let mut held = Vec::new();
            let passed = self.run_one(test, order.turn(index), (!is_live).then_some(&mut held));
            order.print(index, held).and(passed)
        });
        results.into_iter().try_fold(true, |all, passed| Ok(passed? && all))
    }

    fn has_stopped(&self) -> bool {
        self.is_over.load(Ordering::Relaxed) || signals::was_interrupted()
    }

    /// Gives whether it passed. Its output goes to `held`, or else straight out.
    fn run_one(
        &'a self,
        test: &'a Test,
        turn: Turn<'_>,
        held: Option<&mut Vec<u8>>,
    ) -> Result<bool> {
        if self.has_stopped() {
            return Ok(false);
        }
        let readiness = self.prepare(test)?;
        if self.arguments.json {
            // The packages' first events are in order, whatever comes after.
            turn.wait();
        }
        match readiness {
            _ if self.has_stopped() => return Ok(false),
            Readiness::Written => return Ok(true),
            Readiness::Broken(_) if self.arguments.test.compile_only && test.main.is_some() => {
                return Ok(false);
            }
            _ => {}
        }
        let path = &self.graph.packages[test.package].import_path;
        let mut sink = self.open_sink(path, held)?;
        drop(turn);
        let is_counted = self.coverage.as_ref().is_some_and(|it| it.has_statements(test.package));
        let (action, culprit) = match readiness {
            Readiness::Broken(culprit) => {
                sink.write(format!("FAIL\t{path} [build failed]\n"))?;
                ("fail", Some(culprit))
            }
            Readiness::Runnable(runnable) => {
                let (run, prepared) = *runnable;
                let passed = run.finish(prepared, &mut sink)?;
                let stops = !passed && self.arguments.test.flag("failfast").is_some();
                self.is_over.fetch_or(stops, Ordering::Relaxed);
                (if passed { "pass" } else { "fail" }, None)
            }
            _ if is_counted => {
                sink.write(format!("\t{path}\t\tcoverage: 0.0% of statements\n"))?;
                ("pass", None)
            }
            _ => {
                sink.write(format!("?   \t{path}\t[no test files]\n"))?;
                ("skip", None)
            }
        };
        self.close_sink(sink, action, culprit.as_deref()).map(|()| action != "fail")
    }

    /// Does all that does not count towards the time of a package's tests.
    fn prepare(&'a self, test: &'a Test) -> Result<Readiness<'a>> {
        let label = |id: PackageId| self.graph.packages[id].label();
        let broken = |id, text: &str| {
            // A linker that was stopped by an interrupt has nothing to say.
            if !signals::was_interrupted() {
                self.layout.print_failure(&label(id), &label(id), text)?;
            }
            Ok(Readiness::Broken(label(id)))
        };
        if !self.build.is_built(test.root()) {
            let failed = self.build.first_failure(test.root());
            return Ok(Readiness::Broken(label(failed.unwrap_or(test.root()))));
        }
        if let Some(text) = self.complaints.get(&test.package) {
            return broken(test.variants.first().copied().unwrap_or(test.package), text);
        }
        let Some(main) = test.main else { return Ok(Readiness::NoTests) };
        self.link(test, main).or_else(|error| broken(main, &self.layout.describe(&error)))
    }

    fn link(&'a self, test: &'a Test, main: PackageId) -> Result<Readiness<'a>> {
        let (options, package) = (&self.arguments.test, &self.graph.packages[test.package]);
        let name = package.test_executable_name();
        let destination = match &self.output {
            Output::Discarded if options.compile_only => Destination::Discard,
            Output::File(path) => Destination::File(path.clone()),
            Output::Directory(directory) => Destination::File(directory.join(name)),
            Output::Unnamed if options.keeps_executable() => {
                Destination::File(self.session.directory.join(name))
            }
            Output::Unnamed | Output::Discarded => Destination::Scratch,
        };
        let purpose =
            if matches!(destination, Destination::Scratch) { Purpose::Run } else { Purpose::Keep };
        let program = self.build.program(main, purpose)?;
        if options.compile_only {
            return self.make(test, &program, &destination).map(|_| Readiness::Written);
        }
        let mut run = TestRun::new(self, test, &program);
        let prepared = run.prepare(&program, &destination)?;
        Ok(Readiness::Runnable(Box::new((run, prepared))))
    }

    /// Links the executable of `test`, and gives its path.
    fn make(&self, test: &Test, program: &Program<'_>, to: &Destination) -> Result<Utf8PathBuf> {
        let linked = program.link(to)?;
        self.layout.print_remarks(&self.graph.packages[test.root()].label(), &linked.printed)?;
        Ok(linked.path)
    }

    fn open_sink<'s>(&self, path: &str, held: Option<&'s mut Vec<u8>>) -> Result<Sink<'s>> {
        match &self.converter {
            Some(converter) => Events::start(converter, path).map(Sink::Events),
            None => Ok(held.map_or(Sink::Stdout, Sink::Held)),
        }
    }

    fn close_sink(&self, sink: Sink<'_>, action: &str, culprit: Option<&str>) -> Result<()> {
        let Sink::Events(events) = sink else { return Ok(()) };
        events.close(action, culprit.filter(|_| self.layout == Layout::Events))
    }
}
