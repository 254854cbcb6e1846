//! The flags of `generate` and `tool`.

use gannet_build::{Error, Result};
use regex_lite::Regex;

use super::flag::{Flag, Words, is_among};
use super::{Common, Flags, Taken};

#[derive(Default)]
pub struct GenerateFlags {
    /// `-run`.
    wanted: Option<Regex>,
    /// `-skip`.
    skipped: Option<Regex>,
    /// `-n`.
    pub is_dry_run: bool,
}

impl GenerateFlags {
    /// Whether this directive is to be run.
    pub fn wants(&self, line: &str) -> bool {
        self.wanted.as_ref().is_none_or(|it| it.is_match(line))
            && !self.skipped.as_ref().is_some_and(|it| it.is_match(line))
    }
}

impl Flags for GenerateFlags {
    const FALLS_BACK: bool = false;

    fn take(&mut self, flag: &mut Flag<'_, '_>, common: &mut Common) -> Result<Taken> {
        let name = flag.name;
        let regex = |text: String| {
            Regex::new(&text).map_err(|cause| Error::Message(format!("-{name} `{text}`: {cause}")))
        };
        match name {
            "run" => self.wanted = flag.text()?.map(regex).transpose()?,
            "skip" => self.skipped = flag.text()?.map(regex).transpose()?,
            "n" => self.is_dry_run = flag.switch()?,
            "v" => common.verbosity.packages = flag.switch()?,
            "x" => common.verbosity.commands = flag.switch()?,
            _ => return Ok(Taken::No),
        }
        // The go command only lists the files, and is not to see these.
        Ok(Taken::AsOwn)
    }
}

#[derive(Default)]
pub struct ToolFlags {
    /// `-n`.
    pub is_dry_run: bool,
    /// `GOFLAGS` has been read.
    is_on_command_line: bool,
}

impl Flags for ToolFlags {
    fn take(&mut self, flag: &mut Flag<'_, '_>, common: &mut Common) -> Result<Taken> {
        match flag.name {
            "n" => self.is_dry_run = flag.switch()?,
            name if is_among(name, "C h help mod modcacherw modfile overlay timings why") => {
                return Ok(Taken::No);
            }
            _ if self.is_on_command_line => flag.refuse(common, &[])?,
            // Those flags are for the user's own programs.
            _ => {}
        }
        Ok(Taken::AsGoDoes)
    }

    /// The tool's name ends the flags.
    fn take_operand(&mut self, word: &str, rest: &mut Words<'_>, _: bool, common: &mut Common) {
        common.operands.extend((word != "--").then(|| word.to_owned()).into_iter().chain(rest));
    }

    fn end_defaults(&mut self) {
        self.is_on_command_line = true;
    }
}
