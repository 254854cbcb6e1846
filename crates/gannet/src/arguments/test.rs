//! The flags of `test`, and the command line that they make for a test's executable.

use std::time::Duration;

use gannet_build::{Result, VetRequest, absolute, current_directory, fail, split_words};

use super::commands::take_watch;
use super::flag::{Flag, Words, is_among};
use super::{Common, Flags, Taken};
use crate::duration;

/// The flags of package `testing` that take no value, and those that take one.
const SWITCHES: &str = "artifacts benchmem failfast fullpath short v";
const OPTIONS: &str = "bench benchtime blockprofile blockprofilerate count cpu cpuprofile fuzz \
    fuzzminimizetime fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction \
    outputdir parallel run shuffle skip timeout trace";
/// The flags that write a file for one package. All but the last need the executable to be read.
const PROFILES: [&str; 5] = ["blockprofile", "cpuprofile", "memprofile", "mutexprofile", "trace"];
const ANALYSES: &str = "appends asmdecl assign atomic bool bools buildtag buildtags cgocall \
    composites copylocks defers directive errorsas framepointer hostport httpresponse ifaceassert \
    loopclosure lostcancel methods nilfunc printf rangeloops shift sigchanyzer slog stdmethods \
    stdversion stringintconv structtag testinggoroutine tests timeformat unmarshal unreachable \
    unsafeptr unusedresult waitgroup";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Whether package `testing` has this flag, with or without its prefix.
pub fn is_test_flag(name: &str) -> bool {
    let name = name.strip_prefix("test.").unwrap_or(name);
    is_among(name, SWITCHES) || is_among(name, OPTIONS)
}

/// What the command line says about tests.
#[derive(Default)]
pub struct TestFlags {
    /// `-c`.
    pub compile_only: bool,
    /// `-o`.
    pub output: Option<String>,
    /// `-exec`: the program through which executables are started.
    pub launcher: Vec<String>,
    pub json: bool,
    pub watch: bool,
    /// Where one run of `--watch` lists the files that the tests read, for the watcher.
    pub watch_report: Option<String>,
    /// `-coverprofile`.
    pub coverage_profile: Option<String>,
    /// `-vet`, unless it is empty.
    vet: Option<String>,
    /// The last value of each flag of package `testing`, in its plainest spelling.
    values: Vec<(String, String)>,
    /// Those of them that only `GOFLAGS` sets.
    defaults: Vec<(String, String)>,
    /// What the command line has for the executable, in its order.
    words: Vec<String>,
    /// The first flag that only the test can know.
    unknown_flag: Option<String>,
}

impl Flags for TestFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, common: &mut Common) -> Result<Taken> {
        match flag.name {
            "c" => self.compile_only = flag.switch()?,
            "o" => self.output = flag.text()?,
            "exec" => self.launcher = split_words(&flag.value()?)?,
            "vet" => self.vet = analyses(flag.value()?)?,
            "args" if flag.attached.is_none() => self.words.extend(&mut *flag.rest),
            "coverprofile" | "test.coverprofile" => {
                (self.coverage_profile, common.settings.cover) = (flag.text()?, true)
            }
            "json" => self.json = flag.switch()?,
            "watch" => return take_watch(&mut self.watch, flag),
            "watch-report" => {
                self.watch_report = Some(flag.value()?);
                return Ok(Taken::AsOwn);
            }
            name if is_test_flag(name) => {
                let name = name.strip_prefix("test.").unwrap_or(name);
                let value = plain_value(name, flag)?;
                self.words.push(word(name, &value));
                self.defaults.retain(|(known, _)| known != name);
                self.values.retain(|(known, _)| known != name);
                self.values.push((name.to_owned(), value));
            }
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn take_unknown(&mut self, word: &str, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<()> {
        self.words.push(word.to_owned());
        self.unknown_flag.get_or_insert_with(|| word.to_owned());
        // The next word may be this flag's value, and must not end the flags.
        if flag.attached.is_none()
            && flag.rest.clone().next().is_some_and(|it| !it.starts_with('-'))
        {
            self.words.extend(flag.rest.next());
        }
        Ok(())
    }

    /// The packages stand together, before any unknown flag. Later words are the executable's.
    fn take_operand(
        &mut self,
        word: &str,
        rest: &mut Words<'_>,
        is_late: bool,
        common: &mut Common,
    ) {
        if is_late || self.unknown_flag.is_some() || word == "--" {
            self.words.extend([word.to_owned()].into_iter().chain(rest));
        } else {
            common.operands.push(word.to_owned());
        }
    }

    fn end_defaults(&mut self) {
        self.words.clear();
        self.defaults.clone_from(&self.values);
    }

    fn finish(&mut self, common: &mut Common) -> Result<()> {
        common.settings.fuzz = self.flag("fuzz").is_some();
        if let (Some(word), true) = (&self.unknown_flag, self.compile_only) {
            fail!("`{word}` can only be a flag of the test, which -c does not run");
        }
        Ok(())
    }
}

impl TestFlags {
    /// The value of one of package `testing`'s flags, unless it is unset, empty or switched off.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let (_, value) = self.values.iter().find(|(known, _)| known == name)?;
        let is_off = value.is_empty() || value == "false" && is_among(name, SWITCHES);
        (!is_off).then_some(value)
    }

    /// What vet is to look for, unless it is not to run.
    pub fn vet(&self) -> Option<VetRequest> {
        let flags = match self.vet.as_deref() {
            Some("off") => return None,
            Some("all") => Some(Vec::new()),
            list => list.map(|list| list.split(',').map(|name| format!("-{name}")).collect()),
        };
        Some(VetRequest { tool: None, flags, is_for_tests: true })
    }

    /// A flag that is set and that works with one package only.
    pub fn profile(&self) -> Option<&'static str> {
        PROFILES.into_iter().find(|name| self.flag(name).is_some())
    }

    /// Whether the executable is of use to the user afterwards.
    pub fn keeps_executable(&self) -> bool {
        self.compile_only || self.profile().is_some_and(|name| name != "trace")
    }

    /// Benchmarks and fuzzing take as long as they like, and so are shown as they go.
    pub fn is_open_ended(&self) -> bool {
        self.flag("bench").or(self.flag("fuzz")).is_some()
    }

    /// Whether what a test prints is wanted even if it passes.
    pub fn shows_passes(&self) -> bool {
        let mut flags = self.words.iter().take_while(|word| *word != "--");
        self.flag("v").or(self.flag("list")).is_some()
            || flags.any(|word| is_among(word, "-h -help --help"))
    }

    /// The time that a package's tests may take together.
    pub fn timeout(&self) -> Option<Duration> {
        match self.flag("timeout") {
            Some(text) => duration::parse(text).map(Duration::from_nanos),
            None => Some(DEFAULT_TIMEOUT),
        }
    }

    /// The arguments of a test's executable. Gannet's come first, as the user's may end the flags.
    pub fn for_executable(&self) -> Result<Vec<String>> {
        let mut words = Vec::from_iter(self.json.then(|| word("v", "test2json")));
        let defaults = self.defaults.iter().filter(|(name, _)| !(self.json && name == "v"));
        words.extend(defaults.map(|(name, value)| word(name, value)));
        if self.flag("timeout").is_none() {
            words.push(word("timeout", &duration::spell(DEFAULT_TIMEOUT)));
        }
        if self.profile().or(self.flag("artifacts")).is_some() && self.flag("outputdir").is_none() {
            words.push(word("outputdir", current_directory()?.as_str()));
        }
        words.extend_from_slice(&self.words);
        Ok(words)
    }
}

fn word(name: &str, value: &str) -> String {
    format!("-test.{name}={value}")
}

/// Values are checked here, since a remembered pass never shows them to the executable.
fn plain_value(name: &str, flag: &mut Flag<'_, '_>) -> Result<String> {
    Ok(match name {
        "v" if flag.attached == Some("test2json") => flag.value()?,
        _ if is_among(name, SWITCHES) => flag.switch()?.to_string(),
        "count" | "parallel" => flag.number()?.to_string(),
        "timeout" => {
            let text = flag.value()?;
            let Some(time) = duration::parse_signed(&text) else {
                fail!("-timeout needs a time with a unit, as in 30s or 5m, not `{text}`");
            };
            let sign = if time < 0 { "-" } else { "" };
            format!("{sign}{}", duration::spell(Duration::from_nanos(time.unsigned_abs())))
        }
        "shuffle" => match flag.value()? {
            text if text == "on" || text == "off" || text.parse::<i64>().is_ok() => text,
            text => fail!("-shuffle is on, off or a number, not `{text}`"),
        },
        "outputdir" => match flag.text()? {
            Some(text) => absolute(&current_directory()?, text).into(),
            None => String::new(),
        },
        _ => flag.value()?,
    })
}

fn analyses(list: String) -> Result<Option<String>> {
    match list.split(',').find(|name| !is_among(name, ANALYSES)) {
        _ if list.is_empty() => Ok(None),
        Some(name) if list != "all" && list != "off" => {
            fail!("-vet is off, all or a list of analyses, and `{name}` is not an analysis")
        }
        _ => Ok(Some(list)),
    }
}
