//! One function for each command. Each gives the exit status.

mod build;
mod clean;
mod env;
mod explain;
mod generate;
mod layers;
mod list;
mod listing;
pub mod mmu;
mod outcome;
mod service;
mod shim;
mod test;
mod tool;
mod vet;
mod watch;
mod why;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};

use camino::Utf8Path;
use gannet_build::{Error, Result, Session, current_toolchain};

pub use self::clean::clean;
pub use self::env::env;
pub use self::generate::generate;
pub use self::shim::shim;
pub use self::tool::tool;
use self::watch::{Tests, watch, watch_program};
use crate::arguments::{
    Arguments, BuildFlags, CheckFlags, Common, ExplainFlags, InstallFlags, LayersFlags, ListFlags,
    RunFlags, TestFlags, Verbosity, VetFlags, WhyFlags,
};
use crate::terminal::{Terminal, print};
use crate::{delegate, failure, signals};

pub fn build(arguments: &Arguments<BuildFlags>) -> Result<u8> {
    if arguments.flags.watch {
        return watch(&arguments.common, Tests::Ignored);
    }
    in_session(&arguments.common, |session| build::build(session, arguments))
}

pub fn check(arguments: &Arguments<CheckFlags>) -> Result<u8> {
    if arguments.flags.watch {
        let tests = if arguments.flags.with_tests { Tests::Compiled } else { Tests::Ignored };
        return watch(&arguments.common, tests);
    }
    in_session(&arguments.common, |session| build::check(session, arguments))
}

pub fn explain(arguments: &Arguments<ExplainFlags>) -> Result<u8> {
    in_session(&arguments.common, |session| explain::explain(session, arguments))
}

pub fn install(arguments: &Arguments<InstallFlags>) -> Result<u8> {
    in_session(&arguments.common, |session| build::install(session, arguments))
}

pub fn layers(arguments: &Arguments<LayersFlags>) -> Result<u8> {
    in_session(&arguments.common, |session| layers::layers(session, arguments))
}

pub fn list(arguments: &Arguments<ListFlags>) -> Result<u8> {
    let Arguments { common, flags } = arguments;
    let pass_through = || delegate::pass_through(&common.words_for_go);
    match list::Answer::to(arguments) {
        list::Answer::Own => in_session(common, |session| list::list(session, arguments)),
        list::Answer::OfGo => pass_through(),
        list::Answer::Joint => match in_session(common, |it| listing::list(it, arguments)) {
            // Without export data, the go command compiles no Go either.
            Err(Error::Unsupported(_)) if !flags.export => pass_through(),
            status => status,
        },
    }
}

pub fn run(arguments: &Arguments<RunFlags>) -> Result<u8> {
    if arguments.flags.watch {
        return watch_program(arguments);
    }
    match in_session(&arguments.common, |session| build::run(session, arguments)) {
        Err(Error::Unsupported(reason)) if arguments.flags.watch_output.is_some() => {
            Err(Error::Message(format!("{reason}, and the go command has no --watch")))
        }
        status => status,
    }
}

pub fn test(arguments: &Arguments<TestFlags>) -> Result<u8> {
    if arguments.flags.watch {
        let tests = if arguments.flags.compile_only { Tests::Compiled } else { Tests::Run };
        return watch(&arguments.common, tests);
    }
    in_session(&arguments.common, |session| test::test(session, arguments))
}

pub fn vet(arguments: &Arguments<VetFlags>) -> Result<u8> {
    in_session(&arguments.common, |session| vet::vet(session, arguments))
}

pub fn why(arguments: &Arguments<WhyFlags>) -> Result<u8> {
    in_session(&arguments.common, |session| why::why(session, arguments))
}

/// Does `work` with the user's toolchain and settings, and shows its progress.
fn in_session(common: &Common, work: impl FnOnce(&mut Session) -> Result<u8>) -> Result<u8> {
    signals::handle()?;
    if let Some(reason) = common.unsupported() {
        return Err(Error::Unsupported(reason));
    }
    let terminal = Terminal::new(common.verbosity, common.timings.is_some());
    let status = catch_unwind(AssertUnwindSafe(|| {
        let (settings, environment) = (common.settings.clone(), common.environment.clone());
        let mut session = Session::new(settings, environment, terminal.clone())?;
        work(&mut session)
    }));
    terminal.clear();
    if let Some((timings, path)) = terminal.timings.as_ref().zip(common.timings.as_ref()) {
        timings.write(path)?;
    }
    status.unwrap_or_else(|_| Err(failure::last_panic()))
}

/// `gannet version`.
pub fn version() -> Result<u8> {
    print(&format!(
        "gannet version {} {}\n",
        env!("CARGO_PKG_VERSION"),
        gannet_build::system::HOST.join("/")
    ))?;
    let line = match current_toolchain(&*Terminal::new(Verbosity::default(), false)) {
        Err(Error::Unsupported(reason)) => format!("using the go command: {reason}\n"),
        other => other.map(|go| format!("using {} in {}\n", go.version, go.root))?,
    };
    print(&line).map(|()| 0)
}

/// The command that starts an executable, through the `-exec` program if there is one.
fn launch(
    session: &Session,
    common: &Common,
    launcher: &[String],
    executable: &Utf8Path,
    words: &[String],
) -> Command {
    let launcher = session.launcher(launcher);
    let mut start = launcher.iter().map(String::as_str).chain([executable.as_str()]);
    let mut command = Command::new(start.next().unwrap_or_default());
    command.args(start).args(words);
    if common.verbosity.commands {
        eprintln!("{}", gannet_build::process::shell_line(&command));
    }
    command.env("PATH", shim::search_path(&session.toolchain.root, delegate::is_named_go()));
    command
}

/// How a program ended, in the words that Go programmers know.
fn describe_exit(status: ExitStatus) -> String {
    match gannet_build::system::fatal_signal(status) {
        Some(signal) => format!("signal: {signal}"),
        None => format!("exit status {}", status.code().unwrap_or_default()),
    }
}

/// Calls `work` on each item, on at most `jobs` threads, and gives the results in order.
fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(usize, &T) -> R + Sync,
) -> Vec<R> {
    let next = std::sync::atomic::AtomicUsize::new(0);
    let worker = || {
        let take = || {
            Some(next.fetch_add(1, std::sync::atomic::Ordering::Relaxed))
                .filter(|&at| at < items.len())
        };
        std::iter::from_fn(take).map(|at| (at, work(at, &items[at]))).collect::<Vec<_>>()
    };
    let mut results = std::thread::scope(|scope| {
        let helpers: Vec<_> = (1..jobs.min(items.len())).map(|_| scope.spawn(worker)).collect();
        let mut results = worker();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(at, _)| at);
    results.into_iter().map(|(_, result)| result).collect()
}
