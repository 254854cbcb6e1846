//! Reads the modules and packages of a session, and runs the go command where they need it.

use std::process::Stdio;

use gannet_host::process::{Tracked, shell_line};
use gannet_host::{Error, Event, Result, fail, split_flag};
use gannet_load::{Graph, LoadContext};
use gannet_modules::{ModuleContext, Modules};

use crate::Session;

/// Runs `work` on the modules around the current directory. If it needs a download or an edit of
/// `go.mod`, has the go command see to that by running it with `go_arguments`, and tries once more.
pub fn with_modules<T>(
    session: &Session,
    go_arguments: &[&str],
    work: impl Fn(&Modules<'_>) -> Result<T>,
) -> Result<T> {
    let attempt = |go_succeeded| {
        let modules = Modules::read(session.module_context(), go_succeeded)?;
        modules.go_path.as_ref().map_or(Ok(()), |_| session.refuse_module_flags())?;
        work(&modules)
    };
    match attempt(None) {
        Err(Error::NeedsGo(_)) if !session.settings.only_looks => {}
        other => return other,
    }
    let mut command = session.go(go_arguments[0]);
    command.arg("-buildvcs=false").args(session.settings.race.then_some("-race"));
    command.args(&go_arguments[1..]).stdout(Stdio::null());
    session.report(Event::Command(&shell_line(&command)));
    // If it fails over one package, it has still fetched what the others need.
    attempt(Some(Tracked::spawn(&mut command)?.wait()?.success()))
}

impl Session {
    /// Loads the packages that `patterns` name and all that they import, with their tests if asked.
    pub fn load(&self, patterns: &[String], with_tests: bool) -> Result<Graph> {
        let mut go_arguments = vec!["list", "-deps"];
        go_arguments.extend(with_tests.then_some("-test"));
        go_arguments.push("--");
        go_arguments.extend(patterns.iter().map(String::as_str));
        with_modules(self, &go_arguments, |modules| {
            let load = || Graph::load(&self.load_context(), modules, patterns, with_tests);
            self.timed("load", "", || self.pool.install(load))
        })
    }

    /// Gives the packages of `graph` the profiles that `-pgo` asks for, as they are to be compiled.
    pub fn with_profiles(&self, mut graph: Graph) -> Result<Graph> {
        graph.add_profiles(&self.settings.profile, &self.files).map(|()| graph)
    }

    /// `GOFLAGS` may have them, as it serves for builds with modules too.
    fn refuse_module_flags(&self) -> Result<()> {
        let (settings, defaults) = (&self.settings, self.environment.words("GOFLAGS", "")?);
        let flags = [
            ("mod", settings.module_mode.is_some()),
            ("modfile", settings.module_file.is_some()),
            ("modcacherw", settings.writable_modules),
        ];
        let is_default =
            |name| defaults.iter().any(|it| split_flag(it).is_some_and(|it| it.0 == name));
        match flags.into_iter().find(|&(name, is_set)| is_set && !is_default(name)) {
            Some((name, _)) => {
                fail!("-{name} needs modules, and this is GOPATH mode; see GO111MODULE")
            }
            None => Ok(()),
        }
    }

    fn module_context(&self) -> ModuleContext<'_> {
        ModuleContext {
            directory: &self.directory,
            environment: &self.environment,
            files: &self.files,
            toolchain: &self.toolchain,
            module_mode: self.settings.module_mode,
            module_file: self.settings.module_file.as_deref(),
        }
    }

    pub(crate) fn load_context(&self) -> LoadContext<'_> {
        let settings = &self.settings;
        LoadContext {
            directory: &self.directory,
            files: &self.files,
            toolchain: &self.toolchain,
            module_cache: self.module_cache.as_deref(),
            cache: &self.cache,
            reporter: &*self.reporter,
            tags: &settings.tags,
            experiments: self.object_header.rsplit_once("X:").map_or("", |(_, list)| list),
            platform: self.platform,
            cgo_enabled: self.cgo_enabled,
            keeps_going: settings.keeps_going,
            race: settings.race,
            fuzz: settings.fuzz,
            coverage: settings.coverage_mode(),
            covered_packages: &settings.covered_packages,
            is_library: settings.library.is_some(),
            linker_flags: &settings.linker_flags,
        }
    }
}
