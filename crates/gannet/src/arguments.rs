//! Reads a command line in the go command's syntax, where one dash and two mean the same.

use gannet_build::{
    CounterMode, Environment, ModuleMode, Result, Settings, fail, flag_value, split_flag,
};

/// The commands that Gannet carries out itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verb {
    #[default]
    Build,
    Check,
    Clean,
    Explain,
    Install,
    Layers,
    List,
    Run,
    Test,
    Why,
}

impl Verb {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "build" => Self::Build,
            "check" => Self::Check,
            "clean" => Self::Clean,
            "explain" => Self::Explain,
            "install" => Self::Install,
            "layers" => Self::Layers,
            "list" => Self::List,
            "run" => Self::Run,
            "test" => Self::Test,
            "why" => Self::Why,
            _ => return None,
        })
    }
}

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

/// The test executable's flags that take no value, and those that take one.
const TEST_SWITCHES: &str = "artifacts benchmem failfast fullpath short v";
const TEST_OPTIONS: &str = "bench benchtime blockprofile blockprofilerate count cpu cpuprofile \
    fuzz fuzzminimizetime fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction \
    outputdir parallel run shuffle skip timeout trace";

/// A whole command line.
#[derive(Default)]
pub struct Arguments {
    pub verb: Verb,
    pub environment: Environment,
    pub settings: Settings,
    pub verbosity: Verbosity,
    /// The packages or files. For `run`, the program's arguments follow them.
    pub operands: Vec<String>,
    pub output: Option<String>,
    pub timings: Option<String>,
    /// The program through which `run` and `test` start executables.
    pub launcher: Vec<String>,
    pub help: bool,
    pub watch: bool,
    pub json: bool,
    /// `check --tests`.
    pub with_tests: bool,
    /// `list -deps`.
    pub with_dependencies: bool,
    /// `list -m`.
    pub lists_modules: bool,
    /// `explain --func`.
    pub function: Option<String>,
    /// `explain --html`.
    pub page: Option<String>,
    /// `layers --rules`.
    pub rules: Option<String>,
    /// `layers --init`.
    pub writes_rules: bool,
    /// `layers --svg`.
    pub picture: Option<String>,
    /// `test -c`.
    pub compile_only: bool,
    /// `test -coverprofile`.
    pub coverage_profile: Option<String>,
    /// The analyses that `test -vet` asks for.
    pub vet: Option<String>,
    /// The flags of package `testing`, by name.
    pub test_flags: Vec<(String, String)>,
    /// What goes to a test executable as it is.
    pub test_arguments: Vec<String>,
    /// Why Gannet cannot carry this out.
    pub unsupported: Option<String>,
    /// It asks `list` or `clean` for something that only the go command does.
    pub is_for_go: bool,
    /// The command line without Gannet's own flags.
    pub words_for_go: Vec<String>,
    /// The command line without `--watch`.
    pub words_for_once: Vec<String>,
}

/// What became of a flag.
#[derive(PartialEq, Eq)]
enum Taken {
    AsGoDoes,
    AsOwn,
    No,
}

type Words<'a> = std::iter::Cloned<std::slice::Iter<'a, String>>;

impl Arguments {
    /// Reads `GOFLAGS`, and then `words`, of which the first is the verb.
    pub fn parse(verb: Verb, words: &[String]) -> Result<Self> {
        let mut arguments = Self { verb, environment: Environment::of_user(), ..Self::default() };
        for word in arguments.environment.words("GOFLAGS", "")? {
            let Some((name, attached)) = split_flag(&word) else {
                fail!("GOFLAGS may hold only flags, but it has `{word}`");
            };
            arguments.take(name, attached, &mut [].iter().cloned())?;
        }
        let mut rest = words[1..].iter().cloned();
        arguments.keep(&words[..1], Taken::AsGoDoes);
        let mut operands_are_over = false;
        while rest.len() > 0 {
            let start = words.len() - rest.len();
            let taken = arguments.take_next(&mut rest, &mut operands_are_over)?;
            arguments.keep(&words[start..words.len() - rest.len()], taken);
        }
        arguments.settings.fuzz = arguments.test_flag("fuzz").is_some();
        if arguments.page.is_some() && arguments.function.is_none() {
            fail!("--html shows one function; name it with --func");
        }
        Ok(arguments)
    }

    fn keep(&mut self, words: &[String], taken: Taken) {
        if taken != Taken::AsOwn {
            self.words_for_go.extend_from_slice(words);
        }
        if taken != Taken::AsOwn || !matches!(split_flag(&words[0]), Some(("watch", _))) {
            self.words_for_once.extend_from_slice(words);
        }
    }

    /// Takes the next word, and any that belong to it.
    fn take_next(&mut self, rest: &mut Words<'_>, operands_are_over: &mut bool) -> Result<Taken> {
        let word = rest.next().unwrap_or_default();
        let is_test = self.verb == Verb::Test;
        match split_flag(&word) {
            Some(("args", None)) if is_test => self.test_arguments.extend(rest),
            Some((name, attached)) => {
                *operands_are_over |= !self.operands.is_empty();
                match self.take(name, attached, rest)? {
                    Taken::No if is_test => {
                        *operands_are_over = true;
                        self.test_arguments.push(word.clone());
                        // The next word may be this flag's value, and must not end the flags.
                        let value = rest
                            .clone()
                            .next()
                            .filter(|it| attached.is_none() && !it.starts_with('-'));
                        self.test_arguments.extend(value.and_then(|_| rest.next()));
                    }
                    Taken::No if matches!(self.verb, Verb::List | Verb::Clean) => {
                        self.is_for_go = true
                    }
                    Taken::No => {
                        fail!("there is no flag -{name} for this command; see `gannet --help`")
                    }
                    taken => return Ok(taken),
                }
            }
            None if is_test && (*operands_are_over || word == "--") => {
                self.test_arguments.extend([word].into_iter().chain(rest));
            }
            None if word == "--" => self.operands.extend(rest),
            None if self.verb == Verb::Run => self.operands.extend([word].into_iter().chain(rest)),
            None => self.operands.push(word),
        }
        Ok(Taken::AsGoDoes)
    }

    fn take(&mut self, name: &str, attached: Option<&str>, rest: &mut Words<'_>) -> Result<Taken> {
        let mut flag = Flag { name, attached, rest };
        if self.take_own(&mut flag)? {
            return Ok(Taken::AsOwn);
        }
        let is_taken = self.verb == Verb::Test && self.take_for_tests(&mut flag)?
            || self.take_for_verb(&mut flag)?
            || self.take_for_build(&mut flag)?;
        Ok(if is_taken { Taken::AsGoDoes } else { Taken::No })
    }

    fn take_own(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        match (flag.name, self.verb) {
            ("why", _) => self.verbosity.reasons = flag.switch()?,
            ("timings", _) => self.timings = Some(flag.value()?),
            ("watch", Verb::Build | Verb::Check | Verb::Test) => self.watch = flag.switch()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_for_verb(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        match (flag.name, self.verb) {
            ("h" | "help", _) => self.help = true,
            ("o", Verb::Build | Verb::Test) => self.output = Some(flag.value()?),
            ("exec", Verb::Run | Verb::Test) => {
                self.launcher = gannet_build::split_words(&flag.value()?)?
            }
            ("json", Verb::Build | Verb::Check | Verb::Install | Verb::Run | Verb::Test) => {
                self.json = flag.switch()?
            }
            ("tests", Verb::Check) => self.with_tests = flag.switch()?,
            ("deps", Verb::List) => self.with_dependencies = flag.switch()?,
            ("m", Verb::List) => self.lists_modules = flag.switch()?,
            ("func", Verb::Explain) => self.function = Some(flag.value()?),
            ("html", Verb::Explain) => self.page = Some(flag.value()?),
            ("rules", Verb::Layers) => self.rules = Some(flag.value()?),
            ("init", Verb::Layers) => self.writes_rules = flag.switch()?,
            ("svg", Verb::Layers) => self.picture = Some(flag.value()?),
            ("json", Verb::Explain | Verb::Layers) => self.json = flag.switch()?,
            ("c", Verb::Test) => self.compile_only = flag.switch()?,
            ("vet", Verb::Test) => {
                self.vet = Some(flag.value()?).filter(|it| it != "off" && !it.is_empty())
            }
            ("coverprofile" | "test.coverprofile", Verb::Test) => {
                self.coverage_profile = Some(flag.value()?).filter(|it| !it.is_empty());
                self.settings.cover = true;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_for_tests(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        let name = flag.name.strip_prefix("test.").unwrap_or(flag.name);
        let is_in = |list: &str| list.split_whitespace().any(|known| known == name);
        let value = match flag.attached {
            Some(value) if is_in(TEST_SWITCHES) => value.to_owned(),
            None if is_in(TEST_SWITCHES) => "true".to_owned(),
            _ if is_in(TEST_OPTIONS) => flag.value()?,
            _ => return Ok(false),
        };
        self.test_flags.retain(|(known, _)| known != name);
        self.test_flags.push((name.to_owned(), value));
        Ok(true)
    }

    fn take_for_build(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        let settings = &mut self.settings;
        match flag.name {
            "a" => settings.rebuild_all = flag.switch()?,
            "v" => self.verbosity.packages = flag.switch()?,
            "x" => self.verbosity.commands = flag.switch()?,
            "work" => settings.keep_work = flag.switch()?,
            "trimpath" => settings.trim_path = flag.switch()?,
            "p" => match flag.value()?.parse() {
                Ok(jobs @ 1..) => settings.jobs = Some(jobs),
                _ => fail!("-p needs a number above zero"),
            },
            "tags" => {
                let list = flag.value()?;
                settings.tags =
                    list.split([',', ' ']).filter(|it| !it.is_empty()).map(String::from).collect();
            }
            "gcflags" => settings.compiler_flags.add(&flag.value()?)?,
            "asmflags" => settings.assembler_flags.add(&flag.value()?)?,
            "ldflags" => settings.linker_flags.add(&flag.value()?)?,
            "overlay" => settings.overlay = Some(flag.value()?).filter(|it| !it.is_empty()),
            "modfile" => settings.module_file = Some(flag.value()?).filter(|it| !it.is_empty()),
            "mod" => settings.module_mode = module_mode(&flag.value()?)?,
            "buildvcs" if flag.attached == Some("auto") => settings.stamp_vcs = None,
            "buildvcs" => settings.stamp_vcs = Some(flag.switch()?),
            "buildmode" => {
                let mode = flag.value()?;
                settings.pie = mode == "pie";
                self.refuse(
                    &format!("buildmode={mode}"),
                    !matches!(&*mode, "default" | "exe" | "pie"),
                );
            }
            "compiler" => self.refuse("compiler", flag.value()? != "gc"),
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
            "msan" | "asan" | "linkshared" | "n" => self.refuse(flag.name, flag.switch()?),
            "toolexec" => self.refuse(flag.name, !flag.value()?.is_empty()),
            // These do not change what a program does.
            "modcacherw" => _ = flag.switch()?,
            "installsuffix" | "gccgoflags" | "pgo" => _ = flag.value()?,
            "C" => fail!("-C must be the first flag"),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn refuse(&mut self, flag: &str, is_asked_for: bool) {
        let reason = format!("Gannet does not support -{flag}");
        if is_asked_for {
            self.unsupported = Some(reason);
        } else {
            self.unsupported.take_if(|known| *known == reason);
        }
    }

    /// The value of one of package `testing`'s flags, unless it is unset, empty or false.
    pub fn test_flag(&self, name: &str) -> Option<&str> {
        let (_, value) = self.test_flags.iter().find(|(known, _)| known == name)?;
        Some(value.as_str()).filter(|value| !matches!(*value, "" | "false"))
    }
}

struct Flag<'a, 'w> {
    name: &'a str,
    attached: Option<&'a str>,
    rest: &'a mut Words<'w>,
}

impl Flag<'_, '_> {
    fn value(&mut self) -> Result<String> {
        flag_value(self.name, self.attached, self.rest)
    }

    fn switch(&self) -> Result<bool> {
        match self.attached.map(str::to_lowercase).as_deref() {
            None | Some("1" | "t" | "true") => Ok(true),
            Some("0" | "f" | "false") => Ok(false),
            Some(other) => fail!("-{} is true or false, not `{other}`", self.name),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Arguments {
        let words: Vec<_> = line.split(' ').map(String::from).collect();
        Arguments::parse(Verb::named(&words[0]).unwrap(), &words).unwrap()
    }

    #[test]
    fn test_flags_may_follow_the_packages() {
        let arguments = parse("test -v ./a ./b -run X --timings t -mine 3 -count=1 -args -v");
        assert_eq!(arguments.operands, ["./a", "./b"]);
        assert_eq!(arguments.test_arguments, ["-mine", "3", "-v"]);
        assert_eq!(
            (arguments.test_flag("run"), arguments.test_flag("count")),
            (Some("X"), Some("1"))
        );
        assert_eq!(
            arguments.words_for_go.join(" "),
            "test -v ./a ./b -run X -mine 3 -count=1 -args -v"
        );
    }

    #[test]
    fn the_words_after_a_program_are_its_own() {
        let arguments = parse("run -msan -msan=false . -x --watch");
        assert_eq!(arguments.operands, [".", "-x", "--watch"]);
        assert!(arguments.unsupported.is_none() && !arguments.verbosity.commands);
    }
}
