//! The flags of each command but `test`.

use gannet_build::{CachePart, Question, Result, fail, split_words};

use super::flag::{Flag, Words};
use super::{Common, Flags, Taken};

/// Takes `--watch`, which the go command is never given.
pub(super) fn take_watch(watch: &mut bool, flag: &Flag<'_, '_>) -> Result<Taken> {
    *watch = flag.switch()?;
    Ok(Taken::AsOwn)
}

#[derive(Default)]
pub struct BuildFlags {
    /// `-o`.
    pub output: Option<String>,
    pub json: bool,
    pub watch: bool,
}

impl Flags for BuildFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "o" => self.output = flag.text()?,
            "json" => self.json = flag.switch()?,
            "watch" => return take_watch(&mut self.watch, flag),
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn finish(&mut self, common: &mut Common) -> Result<()> {
        allow_libraries(common)
    }
}

/// Only `build` and `install` make libraries.
fn allow_libraries(common: &mut Common) -> Result<()> {
    if common.settings.library.is_some() {
        common.hand_over("buildmode", None);
    }
    Ok(())
}

#[derive(Default)]
pub struct CheckFlags {
    /// `--tests`.
    pub with_tests: bool,
    pub json: bool,
    pub watch: bool,
}

impl Flags for CheckFlags {
    const FALLS_BACK: bool = false;

    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "tests" => self.with_tests = flag.switch()?,
            "json" => self.json = flag.switch()?,
            "watch" => return take_watch(&mut self.watch, flag),
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }
}

#[derive(Default)]
pub struct CleanFlags {
    /// What is to be removed from the cache.
    pub parts: Vec<CachePart>,
    /// `-n`.
    pub is_dry_run: bool,
    pub has_unknown_flag: bool,
}

impl CleanFlags {
    fn choose(&mut self, part: CachePart, is_wanted: bool) {
        self.parts.retain(|&known| known != part);
        self.parts.extend(is_wanted.then_some(part));
    }
}

impl Flags for CleanFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "cache" => self.choose(CachePart::Entries, flag.switch()?),
            "testcache" => self.choose(CachePart::TestResults, flag.switch()?),
            "fuzzcache" => self.choose(CachePart::FuzzCorpus, flag.switch()?),
            "n" => self.is_dry_run = flag.switch()?,
            // The go command sees to these.
            "i" | "r" | "modcache" => _ = flag.switch()?,
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn take_unknown(&mut self, _: &str, _: &mut Flag<'_, '_>, _: &mut Common) -> Result<()> {
        self.has_unknown_flag = true;
        Ok(())
    }
}

#[derive(Default)]
pub struct ExplainFlags {
    /// `--func`.
    pub function: Option<String>,
    /// `--html`.
    pub page: Option<String>,
    pub json: bool,
}

impl ExplainFlags {
    /// What the compiler is asked.
    pub fn question(&self) -> Question {
        Question { function: self.function.clone(), with_code: self.page.is_some() }
    }
}

impl Flags for ExplainFlags {
    const FALLS_BACK: bool = false;

    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "func" => self.function = Some(flag.value()?),
            "html" => self.page = Some(flag.value()?),
            "json" => self.json = flag.switch()?,
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn finish(&mut self, common: &mut Common) -> Result<()> {
        if self.page.is_some() && self.function.is_none() {
            fail!("--html shows one function; name it with --func");
        }
        // Remarks have to name the real files.
        (common.settings.question, common.settings.trim_path) = (Some(self.question()), false);
        Ok(())
    }
}

#[derive(Default)]
pub struct InstallFlags {
    pub json: bool,
}

impl Flags for InstallFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "json" => self.json = flag.switch()?,
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn take_unknown(
        &mut self,
        _: &str,
        flag: &mut Flag<'_, '_>,
        common: &mut Common,
    ) -> Result<()> {
        // A published program may ask for a later release, which has that flag.
        if !flag.rest.clone().any(|word| word.contains('@')) {
            return flag.refuse(common, &[]);
        }
        common.hand_over(flag.name, Some(format!("-{}", flag.name)));
        Ok(())
    }

    fn finish(&mut self, common: &mut Common) -> Result<()> {
        allow_libraries(common)
    }
}

#[derive(Default)]
pub struct LayersFlags {
    /// `--rules`.
    pub rules: Option<String>,
    /// `--init`.
    pub writes_rules: bool,
    /// `--svg`.
    pub picture: Option<String>,
    pub json: bool,
}

impl Flags for LayersFlags {
    const FALLS_BACK: bool = false;

    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "rules" => self.rules = Some(flag.value()?),
            "init" => self.writes_rules = flag.switch()?,
            "svg" => self.picture = Some(flag.value()?),
            "json" => self.json = flag.switch()?,
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }
}

#[derive(Default)]
pub struct ListFlags {
    /// `-deps`.
    pub with_dependencies: bool,
    /// `-m`.
    pub lists_modules: bool,
    pub export: bool,
    pub compiled: bool,
    /// `-e`.
    pub keeps_going: bool,
    /// `-find`.
    pub finds: bool,
    /// `-test`.
    pub with_tests: bool,
    /// `-f`.
    pub template: Option<String>,
    /// The fields that `-json` names. Without any, it asks for all.
    pub json: Option<Vec<String>>,
    /// A flag asks about other versions of modules, or is one that Gannet does not know.
    pub has_other_flag: bool,
}

impl Flags for ListFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "deps" => self.with_dependencies = flag.switch()?,
            "m" => self.lists_modules = flag.switch()?,
            "export" => self.export = flag.switch()?,
            "compiled" => self.compiled = flag.switch()?,
            "e" => self.keeps_going = flag.switch()?,
            "find" => self.finds = flag.switch()?,
            "test" => self.with_tests = flag.switch()?,
            "f" => self.template = flag.text()?,
            "json" => match (flag.switch(), flag.attached) {
                (Ok(false), _) => self.json = None,
                (Err(_), Some(names)) => {
                    self.json.get_or_insert_default().extend(names.split(',').map(String::from))
                }
                _ => _ = self.json.get_or_insert_default(),
            },
            "retracted" | "u" | "versions" => self.has_other_flag |= flag.switch()?,
            "reuse" => self.has_other_flag |= flag.text()?.is_some(),
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    fn take_unknown(&mut self, _: &str, _: &mut Flag<'_, '_>, _: &mut Common) -> Result<()> {
        self.has_other_flag = true;
        Ok(())
    }
}

#[derive(Default)]
pub struct RunFlags {
    /// `-exec`: the program through which the executable is started.
    pub launcher: Vec<String>,
    pub json: bool,
    pub watch: bool,
    /// The directory in which one build of `--watch` leaves the executable, for the watcher to run.
    pub watch_output: Option<String>,
}

impl Flags for RunFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        match flag.name {
            "exec" => self.launcher = split_words(&flag.value()?)?,
            "json" => self.json = flag.switch()?,
            "watch" => return take_watch(&mut self.watch, flag),
            "watch-output" => self.watch_output = Some(flag.value()?),
            _ => return Ok(Taken::No),
        }
        Ok(Taken::AsGoDoes)
    }

    /// The first operand ends the flags.
    fn take_operand(&mut self, word: &str, rest: &mut Words<'_>, _: bool, common: &mut Common) {
        common.operands.extend((word != "--").then(|| word.to_owned()).into_iter().chain(rest));
    }
}

#[derive(Default)]
pub struct WhyFlags;

impl Flags for WhyFlags {
    const FALLS_BACK: bool = false;

    fn take(&mut self, _: &mut Flag<'_, '_>, _: &mut Common) -> Result<Taken> {
        Ok(Taken::No)
    }
}
