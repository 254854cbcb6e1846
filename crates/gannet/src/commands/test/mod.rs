//! `test`: builds the tests of each package, runs them side by side, and prints them in order.

mod coverage;
mod events;
mod execute;
mod order;
mod run;
mod setup;
mod sink;
mod vet;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use camino::Utf8PathBuf;
use gannet_build::process::lock;
use gannet_build::{
    Build, Context, Destination, Goal, Graph, LOOKUPS, PackageId, Program, Purpose, Result,
    Session, Test, absolute,
};

use self::coverage::Coverage;
use self::order::{Order, Turn};
use self::run::{Prepared, TestRun};
use self::sink::Sinks;
use self::vet::Verdicts;
use super::build::{Output, warn_of_unused_flags};
use super::in_parallel;
use super::outcome::{Layout, print_failures, print_listings};
use super::vet::{describe_failure, heading};
use crate::arguments::{Arguments, TestFlags};
use crate::signals::{self, Running};
use crate::terminal::print;

pub fn test(session: &Session, arguments: &Arguments<TestFlags>) -> Result<u8> {
    let graph = session.with_profiles(session.load(&arguments.common.operands, true)?)?;
    let options = &arguments.flags;
    // Unlike `go build`, `go test` takes `..` in its paths by spelling.
    let output = Output::of(options.output.as_deref(), |text| absolute(&session.directory, text));
    setup::check_request(session, arguments, &graph, &output)?;
    session.check_plugins(&graph, &Vec::from_iter(graph.tests.iter().map(Test::root)))?;
    session.prepare_stamps(&graph, false)?;
    warn_of_unused_flags(&arguments.common);
    let sinks = Sinks::new(session, arguments)?;
    let loaded = setup::loaded_tests(&graph, &sinks)?;
    let verdicts = Verdicts::default();
    let passed = std::thread::scope(|scope| {
        scope.spawn(|| verdicts.reach(session, &graph, &loaded, options.vet()));
        build_and_run(session, arguments, &graph, &loaded, sinks, output, &verdicts)
    })?;
    let is_good = loaded.len() == graph.tests.len() && !passed.contains(&false);
    // In a long list, a failure may have scrolled away.
    let is_list = !arguments.common.operands.is_empty() && !options.json && !session.settings.fuzz;
    // The go command gives up before this line if it cannot write an executable.
    let is_lost = |(test, passed): (&&Test, &bool)| test.main.is_some() && !passed;
    if is_list && !is_good && !(options.compile_only && loaded.iter().zip(&passed).any(is_lost)) {
        print("FAIL\n")?;
    }
    Ok(u8::from(!is_good))
}

/// Gives whether each passed.
fn build_and_run(
    session: &Session,
    arguments: &Arguments<TestFlags>,
    graph: &Graph,
    loaded: &[&Test],
    sinks: Sinks,
    output: Output,
    verdicts: &Verdicts,
) -> Result<Vec<bool>> {
    let roots: Vec<_> = loaded.iter().map(|test| test.root()).collect();
    let build = Build::run(session, graph, &roots, Goal::Compile);
    print_listings(&build, graph, sinks.layout)?;
    if sinks.layout != Layout::Events {
        print_failures(&build, graph, sinks.layout, |_| true)?;
    }
    let tests = Tests {
        session,
        arguments,
        graph,
        build: &build,
        sinks,
        verdicts,
        output,
        words: arguments.flags.for_executable()?,
        coverage: Coverage::new(session, arguments, graph, &build)?,
        is_over: AtomicBool::new(false),
        files_read: Mutex::default(),
        announced: Mutex::default(),
    };
    if !arguments.flags.compile_only {
        signals::leave_to(Running::Tests);
    }
    let passed = tests.run_all(loaded)?;
    tests.coverage.as_ref().map_or(Ok(()), Coverage::finish)?;
    if let Some(path) = &arguments.flags.watch_report {
        let files = tests.files_read.into_inner().unwrap_or_default();
        std::fs::write(path, files.join("\n")).cannot("write", path)?;
    }
    Ok(passed)
}

/// The distribution has the source of some of its tools, but no executable.
fn build_tool(session: &Session, path: &str) -> Result<Utf8PathBuf> {
    let plain = &session.for_tools()?;
    let graph = plain.load(&[path.to_owned()], false)?;
    let build = Build::run(plain, &graph, &graph.roots, Goal::Compile);
    if let Some((_, error)) = build.failures().next() {
        return Err(error.clone());
    }
    // The cache may be trimmed or cleaned while the tool is still needed.
    let (program, copy) =
        (build.program(graph.roots[0], Purpose::Run)?, session.scratch_directory()?.join("tool"));
    if std::fs::copy(program.link_in_cache()?.path, &copy).is_err() {
        program.link(&Destination::File(copy.clone()))?;
    }
    Ok(copy)
}

/// What the tests of all packages share.
struct Tests<'a> {
    session: &'a Session,
    arguments: &'a Arguments<TestFlags>,
    graph: &'a Graph,
    build: &'a Build<'a>,
    sinks: Sinks,
    verdicts: &'a Verdicts,
    output: Output,
    /// The arguments of each executable.
    words: Vec<String>,
    coverage: Option<Coverage<'a>>,
    /// A test has failed under `-failfast`.
    is_over: AtomicBool,
    /// What `--watch` is to follow.
    files_read: Mutex<Vec<String>>,
    /// The packages whose errors, if any, have been printed as events.
    announced: Mutex<BTreeSet<PackageId>>,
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

impl<'a> Tests<'a> {
    /// Gives whether each passed.
    fn run_all(&'a self, tests: &[&'a Test]) -> Result<Vec<bool>> {
        let options = &self.arguments.flags;
        // Benchmarks need the machine to themselves.
        let is_serial = options.is_open_ended() && !options.compile_only;
        let jobs = if is_serial { 1 } else { self.session.jobs() };
        let is_live = jobs == 1 || tests.len() == 1;
        if self.session.looks_abroad() && !options.compile_only {
            in_parallel(tests, LOOKUPS, |_, test| self.look_ahead(test));
        }
        let order = Order::default();
        let results = in_parallel(tests, jobs, |index, test| {
            let mut held = Vec::new();
            let passed = self.run_one(test, order.turn(index), (!is_live).then_some(&mut held));
            order.print(index, held).and(passed)
        });
        results.into_iter().collect()
    }

    fn look_ahead(&'a self, test: &'a Test) -> Option<()> {
        let main = test.main.filter(|&main| self.build.is_built(main))?;
        TestRun::new(self, test, &self.build.program(main, Purpose::Run).ok()?).look_ahead()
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
        if self.arguments.flags.json {
            // The packages' first events are in order, whatever comes after.
            turn.wait();
        }
        if self.sinks.layout == Layout::Events && !self.build.is_built(test.root()) {
            self.announce_failures(test)?;
        }
        match readiness {
            _ if self.has_stopped() => return Ok(false),
            Readiness::Written => return Ok(true),
            Readiness::Broken(_) if self.arguments.flags.compile_only && test.main.is_some() => {
                return Ok(false);
            }
            _ => {}
        }
        let path = &self.graph.packages[test.package].import_path;
        let mut sink = self.sinks.open(path, held)?;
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
                let stops = !passed && self.arguments.flags.flag("failfast").is_some();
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
        self.sinks.close(sink, action, culprit.as_deref()).map(|()| action != "fail")
    }

    /// The package that keeps `test` from being built. One that is broken without its test files too
    /// is blamed as it is, so that its errors come once.
    fn first_failure(&self, test: &Test) -> PackageId {
        let plain = self.build.first_failure(test.package);
        plain.or_else(|| self.build.first_failure(test.root())).unwrap_or(test.root())
    }

    /// The events of a failed build come just before the first package that needs it.
    fn announce_failures(&self, test: &Test) -> Result<()> {
        let (mut announced, first) = (lock(&self.announced), self.first_failure(test));
        let mut needed = self.graph.dependencies(&[first, test.root()]);
        needed.retain(|id| *id == first || first != test.package || !test.variants.contains(id));
        needed.retain(|&id| announced.insert(id));
        print_failures(self.build, self.graph, Layout::Events, |id| needed.contains(&id)).map(drop)
    }

    /// Does all that does not count towards the time of a package's tests.
    fn prepare(&'a self, test: &'a Test) -> Result<Readiness<'a>> {
        let label = |id: PackageId| self.graph.packages[id].label();
        let broken = |id, text: &str| {
            // A linker that was stopped by an interrupt has nothing to say.
            if !signals::was_interrupted() {
                self.sinks.layout.print_failure(&label(id), &label(id), text)?;
            }
            Ok(Readiness::Broken(label(id)))
        };
        if !self.build.is_built(test.root()) {
            return Ok(Readiness::Broken(label(self.first_failure(test))));
        }
        let link = || match test.main {
            Some(main) => {
                self.link(test, main).or_else(|it| broken(main, &self.sinks.layout.describe(&it)))
            }
            None => Ok(Readiness::NoTests),
        };
        // The link need not wait for vet, unless it leaves a file that the user keeps.
        let is_kept =
            self.arguments.flags.keeps_executable() || !matches!(self.output, Output::Unnamed);
        let linked = (!is_kept).then(link).transpose()?;
        match self.vet(test)? {
            Some(culprit) => Ok(Readiness::Broken(culprit)),
            None => linked.map_or_else(link, Ok),
        }
    }

    /// Prints what vet holds against `test`. Gives the first package at fault, if there is one.
    fn vet(&self, test: &Test) -> Result<Option<String>> {
        let (faults, layout) = (self.verdicts.against(self.graph, test)?, self.sinks.layout);
        for &(id, error) in faults.iter().filter(|_| !signals::was_interrupted()) {
            let package = &self.graph.packages[id];
            let text = describe_failure(self.session, package, layout, error);
            layout.print_failure(&heading(package, error), &package.label(), &text)?;
        }
        Ok(faults.first().map(|&(id, _)| self.graph.packages[id].label()))
    }

    fn link(&'a self, test: &'a Test, main: PackageId) -> Result<Readiness<'a>> {
        let (options, package) = (&self.arguments.flags, &self.graph.packages[test.package]);
        let name = self.session.file_name(&package.test_executable_name());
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
        self.sinks
            .layout
            .print_remarks(&self.graph.packages[test.root()].label(), &linked.printed)?;
        Ok(linked.path)
    }
}
