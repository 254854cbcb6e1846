//! What the command line asks of a build.

use gannet_compile::{CounterMode, Options};
use gannet_host::{Error, Result, fail, flag_value, split_flag};
use gannet_load::PackageFlags;
use gannet_modules::ModuleMode;
use gannet_target::Release;

/// The build flags.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// `-a`: compile every package, whatever the cache holds.
    pub rebuild_all: bool,
    /// `-p`: how many threads and tools run at once.
    pub jobs: Option<usize>,
    /// `-work`: keep the scratch directory.
    pub keep_work: bool,
    /// `-tags`.
    pub tags: Vec<String>,
    /// `-trimpath`: record import paths in place of directories.
    pub trim_path: bool,
    /// `-buildmode=c-archive` or `-buildmode=c-shared`.
    pub library: Option<crate::Library>,
    /// `-buildmode=pie`, or a library: the code must run at any address.
    pub pie: bool,
    /// `-buildmode=exe`.
    pub exe: bool,
    /// `-installsuffix`.
    pub install_suffix: Option<String>,
    /// `-race`.
    pub race: bool,
    /// `-cover`, or a flag that implies it.
    pub cover: bool,
    /// `-covermode`.
    pub counter_mode: Option<CounterMode>,
    /// The patterns of `-coverpkg`.
    pub covered_packages: Vec<String>,
    /// `test -fuzz`.
    pub fuzz: bool,
    /// `-buildvcs`, unless it is `auto`.
    pub stamp_vcs: Option<bool>,
    /// `-mod`.
    pub module_mode: Option<ModuleMode>,
    /// `-modfile`.
    pub module_file: Option<String>,
    /// `-modcacherw`: downloaded modules stay writable.
    pub writable_modules: bool,
    /// `-overlay`.
    pub overlay: Option<String>,
    /// The go command is not to be run for downloads or for edits of `go.mod`.
    pub only_looks: bool,
    /// A pattern that cannot be loaded becomes a package with an error, as it does for tests.
    pub keeps_going: bool,
    /// What to explain in the packages that are named.
    pub question: Option<gannet_compile::Question>,
    /// `-pgo`.
    pub profile: gannet_load::ProfileChoice,
    /// `-gcflags`.
    pub compiler_flags: PackageFlags,
    /// `-asmflags`.
    pub assembler_flags: PackageFlags,
    /// `-ldflags`.
    pub linker_flags: PackageFlags,
}

impl Settings {
    /// How coverage counters count, if there are to be any.
    pub fn coverage_mode(&self) -> Option<CounterMode> {
        let default = if self.race { CounterMode::Atomic } else { CounterMode::Set };
        self.cover.then(|| self.counter_mode.unwrap_or(default))
    }
}

/// The meaning of the compiler's flags.
#[derive(Clone, Debug, Default)]
pub(crate) struct CompilerFlags {
    pub options: Options,
    language: Option<u32>,
    pub is_std: bool,
    pub is_complete: bool,
    pub trim_path: Vec<(String, String)>,
}

impl CompilerFlags {
    /// Reads a list that holds flags alone.
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut flags = Self::default();
        let mut words = words.iter().cloned();
        while let Some(word) = words.next() {
            flags.take(&word, &mut words)?;
        }
        Ok(flags)
    }

    /// Reads one flag, whose value may be the first of `rest`.
    pub fn take(&mut self, word: &str, rest: &mut impl Iterator<Item = String>) -> Result<()> {
        let Some((name, attached)) = split_flag(word) else {
            fail!("`{word}` is not a compiler flag");
        };
        let is_on = !matches!(attached, Some("0" | "false"));
        let mut value = || flag_value(name, attached, rest);
        match name {
            "N" => self.options.no_optimize = is_on,
            // A level above 1 asks for more inlining, not for none.
            "l" => self.options.no_inline = matches!(attached, None | Some("1" | "true")),
            "m" => self.options.list_remarks = is_on,
            "S" => self.options.list_assembly = is_on,
            "dwarf" => self.options.no_dwarf = !is_on,
            "shared" => self.options.target.is_movable = is_on,
            "race" => self.options.target.race = is_on,
            "std" => self.is_std = is_on,
            "complete" => self.is_complete = is_on,
            "d" => value()?.split(',').try_for_each(|switch| self.take_switch(switch))?,
            "lang" => self.language = Some(parse_language(&value()?)?),
            "trimpath" => self.trim_path.extend(value()?.split(';').filter_map(parse_rewrite)),
            // These ask for what Gannet does anyway, or permit what it need not do.
            "e" | "B" | "C" | "L" | "dwarflocationlists" | "nolocalimports" | "pack" => {}
            "c" | "goversion" | "installsuffix" => _ = value()?,
            _ => return Err(Error::Unsupported(format!("Gannet has no compiler flag -{name}"))),
        }
        Ok(())
    }

    /// The `N` of `-lang=go1.N`, which may not be later than `release`.
    pub fn language(&self, release: Release) -> Result<Option<u32>> {
        match self.language {
            Some(minor) if minor > release.minor() => {
                fail!("-lang=go1.{minor} is not a language version up to {release}")
            }
            language => Ok(language),
        }
    }

    fn take_switch(&mut self, switch: &str) -> Result<()> {
        let unknown = || Error::Unsupported(format!("Gannet has no compiler switch -d={switch}"));
        self.options.set_switch(switch).ok_or_else(unknown)
    }

    /// The flag that `GOCOMPILEDEBUG` stands for.
    pub fn from_environment() -> Result<Option<String>> {
        let flag = gannet_host::variable("GOCOMPILEDEBUG").map(|all| format!("-d={all}"));
        match Self::parse(flag.as_slice()) {
            Err(error) => {
                Err(Error::Unsupported(format!("{error}, which GOCOMPILEDEBUG asks for")))
            }
            Ok(_) => Ok(flag),
        }
    }
}

fn parse_language(text: &str) -> Result<u32> {
    match text.strip_prefix("go").and_then(gannet_host::GoVersion::parse) {
        Some(version) => Ok(version.minor),
        None => fail!("-lang={text} is not a language version such as go1.26"),
    }
}

fn parse_rewrite(rule: &str) -> Option<(String, String)> {
    let (from, to) = rule.rsplit_once("=>").unwrap_or((rule, ""));
    (!from.is_empty()).then(|| (from.to_owned(), to.to_owned()))
}
