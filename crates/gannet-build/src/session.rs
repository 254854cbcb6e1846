//! Everything that the steps of one command share.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{Cache, Digest, Reach};
use gannet_compile::{CounterMode, STACK_SIZE};
use gannet_host::process::{Scratch, run_tool, shell_line};
use gannet_host::{
    Context, Environment, Error, Event, Files, GoVersion, Reporter, Result, Stamp, Timing,
    Toolchain, current_directory, fail, has_godebug, release_of, variable,
};
use gannet_modules::{ModuleMode, Root};

use crate::Settings;
use crate::build::Checkout;
use crate::settings::CompilerFlags;

/// The toolchain, cache, settings and threads of one command.
pub struct Session {
    /// The build flags.
    pub settings: Settings,
    /// The go command's settings.
    pub environment: Environment,
    /// The Go distribution.
    pub toolchain: Toolchain,
    /// The current directory.
    pub directory: Utf8PathBuf,
    pub(crate) files: Files,
    pub(crate) module_cache: Option<Utf8PathBuf>,
    pub(crate) cache: Cache,
    pub(crate) pool: rayon::ThreadPool,
    pub(crate) linker: gannet_link::Linker,
    pub(crate) cgo_enabled: bool,
    pub(crate) platform: gannet_target::Platform,
    /// The line that the linker wants at the top of each object. It names the release too.
    pub(crate) object_header: String,
    /// The state of the repository around the current directory, from before any output was written.
    pub(crate) checkout: OnceLock<Result<Checkout>>,
    pub(crate) reporter: Arc<dyn Reporter>,
    scratch: OnceLock<Result<Scratch>>,
    scratch_count: AtomicUsize,
}

impl Session {
    /// Prepares for a build, or says why it is not one that Gannet targets.
    pub fn new(
        mut settings: Settings,
        mut environment: Environment,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Self> {
        let platform = check_target(&environment)?;
        environment.check()?;
        for flags in settings.compiler_flags.all() {
            CompilerFlags::parse(flags)?;
        }
        if let Some(flag) = CompilerFlags::from_environment()? {
            settings.compiler_flags.add_for_all(&flag);
        }
        let directory = current_directory()?;
        let files = match &settings.overlay {
            Some(path) => Files::with_overlay(path.as_ref(), &directory)?,
            None => Files::default(),
        };
        if environment.module_cache().is_ok_and(|it| files.overlaid_below(&it).next().is_some()) {
            fail!("an overlay may not replace the files of downloaded modules, in GOMODCACHE");
        }
        let root = Root::find(&environment, &files, &directory)?;
        let toolchain = choose_toolchain(&mut environment, root, &files, &*reporter)?;
        let mut session = Self {
            cache: Cache::open(&environment, reporter.clone())?,
            module_cache: environment.module_cache().ok(),
            pool: thread_pool(settings.jobs)?,
            linker: gannet_link::Linker::default(),
            cgo_enabled: crate::platform::cgo_enabled(&environment, platform),
            platform,
            object_header: String::new(),
            checkout: OnceLock::new(),
            scratch: OnceLock::new(),
            scratch_count: AtomicUsize::new(0),
            settings,
            environment,
            toolchain,
            directory,
            files,
            reporter,
        };
        session.check_instruments()?;
        session.object_header = session.ask_for_object_header()?;
        session.check_library()?;
        if session.settings.keep_work {
            session.scratch_directory()?;
        }
        Ok(session)
    }

    /// A session like it, for building a module's tool that has to run on this machine.
    pub fn for_host(&self) -> Result<Self> {
        Self::new(self.settings.clone(), self.host_environment(), self.reporter.clone())
    }

    /// A session without build flags, for building the distribution's own tools.
    pub fn for_tools(&self) -> Result<Self> {
        let settings = Settings { jobs: self.settings.jobs, ..Settings::default() };
        let session = Self::new(settings, self.host_environment(), self.reporter.clone())?;
        // From there, the user's modules have no say.
        let toolchain = self.toolchain.clone();
        let session = Self { directory: toolchain.source(), toolchain, ..session };
        Ok(Self { object_header: session.ask_for_object_header()?, ..session })
    }

    fn check_instruments(&self) -> Result<()> {
        match (self.settings.race, self.settings.coverage_mode()) {
            (true, _) if !self.cgo_enabled => {
                fail!("-race needs cgo: a C compiler, and CGO_ENABLED=1")
            }
            (true, _)
                if self.settings.pie
                    && self.settings.library.is_none()
                    && !self.platform.system.prefers_movable(true) =>
            {
                fail!("-race does not work with -buildmode=pie")
            }
            (true, Some(mode)) if mode != CounterMode::Atomic => {
                fail!("with -race, -covermode must be atomic and not {}", mode.name())
            }
            _ => Ok(()),
        }
    }

    /// What its programs are linked for.
    pub(crate) fn target(&self) -> gannet_target::Target {
        gannet_target::Target {
            release: self.toolchain.release(),
            system: self.platform.system,
            architecture: self.platform.architecture,
            is_movable: self.is_movable(),
            race: self.settings.race,
            ..Default::default()
        }
    }

    /// How many tasks run at once.
    pub fn jobs(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// A new empty directory, which lasts as long as the session.
    pub fn scratch_directory(&self) -> Result<Utf8PathBuf> {
        let scratch = self.scratch.get_or_init(|| {
            let parent = crate::process::temporary_directory(&self.environment)?;
            let scratch = Scratch::new(&parent, self.settings.keep_work)?;
            if self.settings.keep_work {
                self.report(Event::WorkKept(scratch.path.as_str()));
            }
            Ok(scratch)
        });
        let number = self.scratch_count.fetch_add(1, Ordering::Relaxed);
        let path = scratch.as_ref().map_err(Error::clone)?.path.join(number.to_string());
        fs::create_dir(&path).cannot("make", &path)?;
        Ok(path)
    }

    pub(crate) fn report(&self, event: Event<'_>) {
        self.reporter.report(event);
    }

    /// Runs one step, and reports how long it took.
    pub(crate) fn timed<T>(
        &self,
        step: &'static str,
        package: &str,
        work: impl FnOnce() -> T,
    ) -> T {
        let start = Instant::now();
        let result = work();
        self.report(Event::Timed(Timing { step, package, start, phases: &[] }));
        result
    }

    /// A command for one of the distribution's tools.
    pub(crate) fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(self.toolchain.tool_path(name));
        command.env("GOROOT", &self.toolchain.root);
        command.envs(self.platform.variables());
        // The tools live too briefly for a collection to pay.
        command.env("GOGC", "off").env("GOMEMLIMIT", "700MiB");
        command
    }

    /// A go command that sees the same modules and files as this build.
    pub fn go(&self, verb: &str) -> Command {
        let (settings, mut command) = (&self.settings, self.toolchain.go());
        command.current_dir(&self.directory).envs(self.environment.overrides());
        command.arg(verb).arg(format!("-tags={}", settings.tags.join(",")));
        command.args(settings.module_mode.map(|mode| match mode {
            ModuleMode::Readonly => "-mod=readonly",
            ModuleMode::Vendor => "-mod=vendor",
            ModuleMode::Update => "-mod=mod",
        }));
        command.args(settings.module_file.iter().map(|file| format!("-modfile={file}")));
        command.args(settings.writable_modules.then_some("-modcacherw"));
        command.args(settings.overlay.iter().map(|file| format!("-overlay={file}")));
        command
    }

    /// Runs a tool, and gives what it printed.
    pub(crate) fn run(&self, command: Command) -> Result<String> {
        self.report(Event::Command(&shell_line(&command)));
        let program = command.get_program().to_owned();
        run_tool(command).map_err(|error| self.blame_toolchain(program.as_ref()).unwrap_or(error))
    }

    /// The error for one of the distribution's tools that cannot even say its version.
    fn blame_toolchain(&self, program: &Path) -> Option<Error> {
        let mut command =
            program.starts_with(self.toolchain.tools()).then(|| Command::new(program))?;
        command.arg("-V");
        Some(self.toolchain.damaged(&run_tool(command).err()?.to_string()))
    }

    /// Goes on with the toolchain for a published module that has this `go` line.
    pub(crate) fn require_go(&mut self, go: GoVersion) -> Result<()> {
        self.toolchain = self.toolchain.clone().at_least(go, &self.environment, &*self.reporter)?;
        self.object_header = self.ask_for_object_header()?;
        Ok(())
    }

    /// The header depends on how the distribution was configured, so the assembler is asked once.
    fn ask_for_object_header(&self) -> Result<String> {
        let (toolchain, assembler) = (&self.toolchain, self.toolchain.tool_path("asm"));
        let place = (&toolchain.version, &assembler, Stamp::of(&assembler));
        let key = Digest::of(&("object header", place, self.platform));
        if let Some(header) = self.cache.get(key, Reach::Local) {
            return Ok(header);
        }
        let header = object_header(self.tool("asm"), &self.scratch_directory()?)
            .map_err(|error| self.blame_toolchain(assembler.as_ref()).unwrap_or(error))?;
        let name = toolchain_named_in(&header);
        if release_of(name) != Some(toolchain.release()) {
            return Err(toolchain.damaged(&format!("its assembler is that of {name}")));
        }
        self.cache.put(key, Reach::Local, &header)?;
        Ok(header)
    }
}

/// The distribution that a build in the current directory would use.
pub fn current_toolchain(reporter: &dyn Reporter) -> Result<Toolchain> {
    let (mut environment, files) = (Environment::of_user(), Files::default());
    let root = Root::find(&environment, &files, &current_directory()?)?;
    choose_toolchain(&mut environment, root, &files, reporter)
}

fn choose_toolchain(
    environment: &mut Environment,
    root: Option<Root>,
    files: &Files,
    reporter: &dyn Reporter,
) -> Result<Toolchain> {
    // Without modules, the go command never switches.
    if environment.get("GO111MODULE").is_some_and(|mode| mode == "off") {
        environment.set("GOTOOLCHAIN", "local");
    }
    let wishes = || root.as_ref().map(|root| root.wishes(files)).unwrap_or_default();
    Toolchain::choose(environment, wishes, reporter)
}

/// The toolchain that an object's header names, or a tool's answer to `-V`.
pub(crate) fn toolchain_named_in(line: &str) -> &str {
    line.split_whitespace().find(|word| word.starts_with("go1")).unwrap_or("an unknown release")
}

/// The first line of the object that `assembler` makes of an empty file, working in `directory`.
pub(crate) fn object_header(mut assembler: Command, directory: &Utf8Path) -> Result<String> {
    let (source, object) = (directory.join("_empty.s"), directory.join("_empty.o"));
    fs::write(&source, "").cannot("write", &source)?;
    assembler.args(["-p", "main", "-o", object.as_str(), source.as_str()]);
    run_tool(assembler)?;
    let bytes = fs::read(&object).cannot("read", &object)?;
    Ok(String::from_utf8_lossy(&bytes).lines().next().unwrap_or_default().to_owned())
}

/// The pool on which every package, and every function of each, is compiled.
pub(crate) fn thread_pool(jobs: Option<usize>) -> Result<rayon::ThreadPool> {
    let wanted =
        jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    // Stacks are mostly never touched, but a limit on memory counts them whole.
    let affordable = gannet_host::system::memory_limit() / 4 / STACK_SIZE;
    let builder = rayon::ThreadPoolBuilder::new().num_threads(wanted.min(affordable).max(1));
    let pool = builder.stack_size(STACK_SIZE).build();
    pool.map_err(|cause| Error::Message(format!("cannot start threads: {cause}")))
}

pub(crate) fn check_target(environment: &Environment) -> Result<gannet_target::Platform> {
    let supported: [(&str, &[&str]); 2] = [("GOEXPERIMENT", &[]), ("GOFIPS140", &["off"])];
    for (name, values) in supported {
        if let Some(value) = environment.get(name).filter(|value| !values.contains(&value.as_str()))
        {
            return Err(Error::Unsupported(format!("Gannet does not build for {name}={value}")));
        }
    }
    if variable("GOSSAFUNC").is_some() {
        let reason = "Gannet's answer to GOSSAFUNC is `gannet explain --func NAME --html FILE`";
        return Err(Error::Unsupported(reason.to_owned()));
    }
    if has_godebug("installgoroot", "all") {
        return Err(Error::Unsupported("Gannet does not support GODEBUG=installgoroot".to_owned()));
    }
    crate::platform::platform(environment)
}
