//! What every command takes: operands, and the flags of a build.

use gannet_build::{
    CounterMode, Environment, Library, ModuleMode, ProfileChoice, Result, Settings, absolute,
    current_directory, fail, split_flag, split_words,
};

use super::Taken;
use super::flag::Flag;
use crate::delegate::is_own_program;

/// What to say during a build.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verbosity {
    /// `-v`.
    pub packages: bool,
    /// `-x`.
    pub commands: bool,
    /// `-why`.
    pub reasons: bool,
}

/// The part of a command line that does not depend on the command.
#[derive(Default)]
pub struct Common {
    pub environment: Environment,
    pub settings: Settings,
    pub verbosity: Verbosity,
    /// The packages or files. For `run`, the program's arguments follow them.
    pub operands: Vec<String>,
    pub timings: Option<String>,
    pub help: bool,
    pub has_gccgo_flags: bool,
    /// `-buildmode=exe`.
    pub wants_programs: bool,
    /// The flags that ask for something that Gannet lacks, and how each asks.
    lacking: Vec<(String, String)>,
    /// The command line without Gannet's own flags.
    pub words_for_go: Vec<String>,
    /// The command line without `--watch`.
    pub words_for_once: Vec<String>,
}

impl Common {
    pub(super) fn new(environment: Environment) -> Self {
        Self { environment, ..Self::default() }
    }

    /// Notes the words of one flag or operand, for the commands that Gannet may start.
    pub(super) fn keep(&mut self, words: &[String], taken: Taken) {
        if taken != Taken::AsOwn {
            self.words_for_go.extend_from_slice(words);
        }
        if taken != Taken::AsOwn || !matches!(split_flag(&words[0]), Some(("watch", _))) {
            self.words_for_once.extend_from_slice(words);
        }
    }

    pub(super) fn take(&mut self, flag: &mut Flag<'_, '_>) -> Result<Taken> {
        match flag.name {
            "why" => self.verbosity.reasons = flag.switch()?,
            "timings" => self.timings = Some(flag.value()?),
            _ => return self.take_as_go_does(flag),
        }
        Ok(Taken::AsOwn)
    }

    fn take_as_go_does(&mut self, flag: &mut Flag<'_, '_>) -> Result<Taken> {
        let settings = &mut self.settings;
        match flag.name {
            "h" | "help" => self.help = true,
            "a" => settings.rebuild_all = flag.switch()?,
            "v" => self.verbosity.packages = flag.switch()?,
            "x" => self.verbosity.commands = flag.switch()?,
            "work" => settings.keep_work = flag.switch()?,
            "trimpath" => settings.trim_path = flag.switch()?,
            "p" => match usize::try_from(flag.number()?) {
                Ok(jobs @ 1..) => settings.jobs = Some(jobs),
                _ => fail!("-p needs a number above zero"),
            },
            "tags" => settings.tags = tags(&flag.value()?)?,
            "gcflags" => settings.compiler_flags.add(&flag.value()?)?,
            "asmflags" => settings.assembler_flags.add(&flag.value()?)?,
            "ldflags" => settings.linker_flags.add(&flag.value()?)?,
            "gccgoflags" => self.has_gccgo_flags = flag.text()?.is_some(),
            "installsuffix" => settings.install_suffix = flag.text()?,
            "pgo" => settings.profile = profile(&flag.value()?)?,
            "overlay" => settings.overlay = flag.text()?,
            "modfile" => settings.module_file = flag.text()?,
            "mod" => settings.module_mode = module_mode(&flag.value()?)?,
            "modcacherw" => settings.writable_modules = flag.switch()?,
            "buildvcs" if matches!(flag.attached, Some("auto" | "")) => settings.stamp_vcs = None,
            "buildvcs" => settings.stamp_vcs = Some(flag.switch()?),
            "buildmode" => {
                let mode = flag.value()?;
                (settings.pie, self.wants_programs) = (mode == "pie", mode == "exe");
                settings.exe = mode == "exe";
                settings.library = Library::named(&mode);
                settings.pie |= settings.library.is_some();
                let is_other = !matches!(&*mode, "default" | "exe" | "pie");
                let limit =
                    if settings.library.is_some() { " outside `build` and `install`" } else { "" };
                self.hand_over("buildmode", is_other.then(|| format!("-buildmode={mode}{limit}")));
            }
            "compiler" => {
                let name = flag.value()?;
                self.hand_over("compiler", (name != "gc").then(|| format!("-compiler={name}")));
            }
            "race" => settings.race = flag.switch()?,
            "cover" => settings.cover = flag.switch()?,
            "covermode" => {
                (settings.counter_mode, settings.cover) = (counter_mode(&flag.value()?)?, true)
            }
            "coverpkg" => {
                let list = flag.value()?;
                let patterns = list.split(',').filter(|it| !it.is_empty()).map(String::from);
                (settings.covered_packages, settings.cover) = (patterns.collect(), true);
            }
            name @ ("msan" | "asan" | "linkshared" | "n") => {
                self.hand_over(name, flag.switch()?.then(|| format!("-{name}")))
            }
            "toolexec" => {
                // Gannet runs its own tools in any case.
                let other = flag.text()?.filter(|program| !is_own_program(program));
                self.hand_over("toolexec", other.map(|_| "-toolexec".to_owned()))
            }
            name @ ("pkgdir" | "debug-actiongraph" | "debug-runtime-trace" | "debug-trace") => {
                self.hand_over(name, flag.text()?.map(|_| format!("-{name}")))
            }
            "C" => fail!("-C must be the first flag"),
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    /// Notes what the flag `name` asks for that Gannet lacks. Only its last value counts.
    pub(super) fn hand_over(&mut self, name: &str, lacking: Option<String>) {
        self.lacking.retain(|(known, _)| known != name);
        self.lacking.extend(lacking.map(|text| (name.to_owned(), text)));
    }

    /// The command and its flags, for a go command that has to be given further flags.
    pub fn flags_for_go(&self) -> Result<&[String]> {
        let Some(start) = self.words_for_go.strip_suffix(&self.operands[..]) else {
            fail!("the flags of `{}` go before its packages", self.words_for_go[0]);
        };
        Ok(start.strip_suffix(&["--".to_owned()]).unwrap_or(start))
    }

    /// Why Gannet cannot carry this command out.
    pub fn unsupported(&self) -> Option<String> {
        self.lacking.first().map(|(_, text)| format!("Gannet does not support {text}"))
    }
}

fn profile(text: &str) -> Result<ProfileChoice> {
    Ok(match text {
        "auto" => ProfileChoice::Automatic,
        "off" => ProfileChoice::Off,
        "" => fail!("-pgo is auto, off or the name of a CPU profile"),
        path => ProfileChoice::File(absolute(&current_directory()?, path)),
    })
}

/// Tags are separated by commas, or else by spaces.
fn tags(list: &str) -> Result<Vec<String>> {
    if !list.contains([' ', '\'']) {
        return Ok(list.split(',').filter(|it| !it.is_empty()).map(String::from).collect());
    }
    if list.contains(',') {
        fail!("separate the tags in `{list}` by commas alone, or by spaces alone");
    }
    split_words(list)
}

fn counter_mode(text: &str) -> Result<Option<CounterMode>> {
    match text {
        "" | "set" | "count" | "atomic" => Ok(CounterMode::named(text)),
        _ => fail!("-covermode is set, count or atomic, not `{text}`"),
    }
}

fn module_mode(text: &str) -> Result<Option<ModuleMode>> {
    Ok(match text {
        "" => None,
        "readonly" => Some(ModuleMode::Readonly),
        "vendor" => Some(ModuleMode::Vendor),
        "mod" => Some(ModuleMode::Update),
        _ => fail!("-mod is readonly, vendor or mod, not `{text}`"),
    })
}
