//! Reads a command line in the go command's syntax, where one dash and two mean the same.

mod build;
mod defaults;
mod flag;
mod test;

use gannet_build::{CachePart, Environment, Result, Settings, fail, split_flag};

pub use self::build::Profile;
pub use self::defaults::default_flags;
pub use self::flag::is_among;
use self::flag::{Flag, Words};
use self::test::TestOptions;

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

/// The flags of `go list` that Gannet's own `list` lacks.
const GO_LIST_FLAGS: &str = "compiled e export f find json retracted reuse test u versions";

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
    /// Where one run of `test --watch` lists the files that the tests read, for the watcher.
    pub watch_report: Option<String>,
    pub json: bool,
    /// `-pgo`.
    pub profile: Profile,
    pub has_gccgo_flags: bool,
    /// `-buildmode=exe`.
    pub wants_programs: bool,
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
    pub test: TestOptions,
    /// What `clean` is to remove from the cache.
    pub cleaned: Vec<CachePart>,
    /// `clean -n`.
    pub is_dry_run: bool,
    /// The flags that ask for something that Gannet lacks, and how each asks.
    lacking: Vec<(String, String)>,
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

impl Arguments {
    /// Reads the [`default_flags`], and then `words`, of which the first is the verb.
    pub fn parse(
        verb: Verb,
        environment: Environment,
        defaults: &[String],
        words: &[String],
    ) -> Result<Self> {
        let mut arguments = Self { verb, environment, ..Self::default() };
        for (name, attached) in defaults.iter().filter_map(|word| split_flag(word)) {
            if let Err(error) = arguments.take(name, attached, &mut [].iter().cloned()) {
                fail!("in GOFLAGS: {error}");
            }
            arguments.is_for_go |= verb == Verb::List && is_among(name, GO_LIST_FLAGS);
        }
        arguments.test.end_defaults();
        let mut rest = words[1..].iter().cloned();
        arguments.keep(&words[..1], Taken::AsGoDoes);
        let mut operands_are_over = false;
        while rest.len() > 0 {
            let start = words.len() - rest.len();
            let taken = arguments.take_next(&mut rest, &mut operands_are_over)?;
            arguments.keep(&words[start..words.len() - rest.len()], taken);
        }
        arguments.settings.fuzz = arguments.test.flag("fuzz").is_some();
        if let (Some(word), true) = (&arguments.test.unknown_flag, arguments.test.compile_only) {
            fail!("`{word}` can only be a flag of the test, which -c does not run");
        }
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
            Some(("args", None)) if is_test => self.test.words.extend(rest),
            Some((name, attached)) => {
                *operands_are_over |= !self.operands.is_empty();
                match self.take(name, attached, rest)? {
                    Taken::No if is_test => {
                        *operands_are_over = true;
                        self.test.words.push(word.clone());
                        self.test.unknown_flag.get_or_insert_with(|| word.clone());
                        // The next word may be this flag's value, and must not end the flags.
                        let value = rest
                            .clone()
                            .next()
                            .filter(|it| attached.is_none() && !it.starts_with('-'));
                        self.test.words.extend(value.and_then(|_| rest.next()));
                    }
                    Taken::No if matches!(self.verb, Verb::List | Verb::Clean) => {
                        self.is_for_go = true
                    }
                    // A published program may ask for a later release, which has that flag.
                    Taken::No
                        if self.verb == Verb::Install
                            && rest.clone().any(|it| it.contains('@')) =>
                    {
                        self.hand_over(name, Some(format!("-{name}")))
                    }
                    Taken::No => {
                        fail!("there is no flag -{name} for this command; see `gannet --help`")
                    }
                    taken => return Ok(taken),
                }
            }
            None if is_test && (*operands_are_over || word == "--") => {
                self.test.words.extend([word].into_iter().chain(rest));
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
        let is_taken = self.verb == Verb::Test && self.test.take(&mut flag)?
            || self.take_for_verb(&mut flag)?
            || self.take_for_build(&mut flag)?;
        Ok(if is_taken { Taken::AsGoDoes } else { Taken::No })
    }

    fn take_own(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        match (flag.name, self.verb) {
            ("why", _) => self.verbosity.reasons = flag.switch()?,
            ("timings", _) => self.timings = Some(flag.value()?),
            ("watch", Verb::Build | Verb::Check | Verb::Test) => self.watch = flag.switch()?,
            ("watch-report", Verb::Test) => self.watch_report = Some(flag.value()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_for_verb(&mut self, flag: &mut Flag<'_, '_>) -> Result<bool> {
        match (flag.name, self.verb) {
            ("h" | "help", _) => self.help = true,
            ("o", Verb::Build | Verb::Test) => self.output = flag.text()?,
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
            ("cache", Verb::Clean) => self.clean(CachePart::Entries, flag.switch()?),
            ("testcache", Verb::Clean) => self.clean(CachePart::TestResults, flag.switch()?),
            ("fuzzcache", Verb::Clean) => self.clean(CachePart::FuzzCorpus, flag.switch()?),
            ("n", Verb::Clean) => self.is_dry_run = flag.switch()?,
            // The go command sees to these.
            ("i" | "r" | "modcache", Verb::Clean) => _ = flag.switch()?,
            ("coverprofile" | "test.coverprofile", Verb::Test) => {
                self.test.coverage_profile = flag.text()?;
                self.settings.cover = true;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn clean(&mut self, part: CachePart, is_wanted: bool) {
        self.cleaned.retain(|&known| known != part);
        self.cleaned.extend(is_wanted.then_some(part));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn try_parse(defaults: &str, line: &str) -> Result<Arguments> {
        let split = |text: &str| Vec::from_iter(text.split_whitespace().map(String::from));
        let words = split(line);
        let verb = Verb::named(&words[0]).unwrap();
        Arguments::parse(verb, Environment::default(), &split(defaults), &words)
    }

    fn parse(line: &str) -> Arguments {
        try_parse("", line).unwrap()
    }

    fn for_executable(defaults: &str, line: &str) -> String {
        let arguments = try_parse(defaults, line).unwrap();
        arguments.test.for_executable(arguments.json).unwrap().join(" ").replace("-test.", "-")
    }

    #[test]
    fn test_flags_may_follow_the_packages() {
        let line = "test -v ./a ./b -run X --timings t -mine 3 -count=1 -args -v";
        assert_eq!(parse(line).operands, ["./a", "./b"]);
        assert_eq!(for_executable("", line), "-timeout=10m0s -v=true -run=X -mine 3 -count=1 -v");
        assert_eq!(
            parse(line).words_for_go.join(" "),
            "test -v ./a ./b -run X -mine 3 -count=1 -args -v"
        );
    }

    #[test]
    fn test_flags_reach_the_executable_in_their_plainest_form() {
        let line = "test -test.v=0 -short=T -count 0x1_0 -timeout 90s -bench .";
        assert_eq!(
            for_executable("", line),
            "-v=false -short=true -count=16 -timeout=1m30s -bench=."
        );
        assert_eq!(
            for_executable("-v -count=2 -run=A -timeout=0", "test -json -run B"),
            "-v=test2json -count=2 -timeout=0s -run=B"
        );
        assert_eq!(parse("test -run false -v=f").test.flag("run"), Some("false"));
    }

    #[test]
    fn wrong_values_are_refused() {
        let flags = "-timeout=5 -timeout= -count=x -count=1_ -parallel=0x-1 -v=2 -short=yes \
            -shuffle=true -vet=prinft -vet=all,printf -vet=printf, -p=0";
        for flag in flags.split(' ') {
            assert!(try_parse("", &format!("test {flag}")).is_err(), "{flag}");
            assert!(try_parse(flag, "test").is_err(), "{flag}");
        }
        assert!(try_parse("", "test -mine -c").is_err() && try_parse("-tags", "build").is_err());
    }

    #[test]
    fn only_the_last_value_of_a_flag_can_hand_a_command_over() {
        let reason = |line| parse(line).unsupported();
        assert_eq!(reason("build -buildmode=plugin -buildmode=exe -pkgdir="), None);
        assert_eq!(
            reason("build -asan -msan -msan=false").unwrap(),
            "Gannet does not support -asan"
        );
    }

    #[test]
    fn the_words_after_a_program_are_its_own() {
        let arguments = parse("run -msan -msan=false . -x --watch");
        assert_eq!(arguments.operands, [".", "-x", "--watch"]);
        assert!(arguments.unsupported().is_none() && !arguments.verbosity.commands);
    }
}
