//! What the linker's flags say.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gannet_target::Target;
use gannet_target::link::{MODULE_INFO, ROOT, VERSION};
use serde::Serialize;

use crate::{Error, Result};

/// How to link one program.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) target: Target,
    /// The directory that `$GOROOT` stands for in the names of files, or nothing.
    pub(crate) root: String,
    pub(crate) has_symbols: bool,
    pub(crate) has_dwarf: bool,
    pub(crate) compresses_dwarf: bool,
    pub(crate) checks_linknames: bool,
    /// `-linkmode=internal`.
    pub(crate) is_internal: bool,
    pub(crate) build_id: String,
    /// The variables that are set, in order.
    pub(crate) strings: Vec<(String, Vec<u8>)>,
    /// The plain names of the functions that a profile has samples in.
    hot: BTreeSet<String>,
}

impl Options {
    /// The options when there are no flags. `version` names the toolchain, and `modules` is the text that
    /// `go version -m` shows.
    pub fn new(target: Target, root: &str, version: &str, modules: Vec<u8>) -> Self {
        let mut strings = vec![(VERSION.into(), version.into()), (MODULE_INFO.into(), modules)];
        strings.extend((!root.is_empty()).then(|| (ROOT.into(), root.into())));
        Self {
            target,
            root: root.to_owned(),
            has_symbols: true,
            has_dwarf: true,
            compresses_dwarf: true,
            checks_linknames: true,
            is_internal: false,
            build_id: String::new(),
            strings,
            hot: BTreeSet::new(),
        }
    }

    /// Puts the functions with these plain names together, at the start of their layer's code.
    pub fn with_hot_code<'a>(self, names: impl Iterator<Item = &'a str>) -> Self {
        Self { hot: names.map(String::from).collect(), ..self }
    }

    /// Whether the function with this name goes among the hot ones.
    pub(crate) fn is_hot<'a>(&self, name: impl FnOnce() -> Cow<'a, str>) -> bool {
        !self.hot.is_empty() && self.hot.contains(&*gannet_profile::plain_name(&name()))
    }

    /// Applies the flags of Go's linker. Any that this one lacks, and any mistake, is left to that one.
    pub fn with_flags(mut self, flags: &[String]) -> Result<Self> {
        let (mut words, mut omits_dwarf) = (flags.iter(), None);
        let mode = if self.target.is_movable { "pie" } else { "exe" };
        while let Some(word) = words.next() {
            let lacked = || Error::Unsupported(format!("the flag {word} is not one of Gannet's"));
            let flag = word.strip_prefix("--").or(word.strip_prefix('-')).ok_or_else(lacked)?;
            let (name, attached) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let switch = || match attached {
                None | Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(true),
                Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(false),
                _ => Err(lacked()),
            };
            let mut value = || attached.or_else(|| Some(words.next()?.as_str())).ok_or_else(lacked);
            match name {
                "s" => self.has_symbols = !switch()?,
                "w" => omits_dwarf = Some(switch()?),
                "compressdwarf" => self.compresses_dwarf = switch()?,
                "checklinkname" => self.checks_linknames = switch()?,
                "race" if switch()? == self.target.race => {}
                "buildid" => self.build_id = value()?.to_owned(),
                "buildmode" if value()? == mode => {}
                "linkmode" => {
                    self.is_internal = match value()? {
                        "internal" => true,
                        "auto" => false,
                        _ => return Err(lacked()),
                    }
                }
                // These matter only where the system's linker runs, or archives are searched for.
                "extld" | "extldflags" | "installsuffix" => _ = value()?,
                "X" => {
                    let (variable, text) = value()?.split_once('=').ok_or_else(lacked)?;
                    let (path, name) = variable.rsplit_once('.').ok_or_else(lacked)?;
                    self.strings.push((format!("{}.{name}", escape(path)), text.into()));
                }
                _ => return Err(lacked()),
            }
        }
        self.has_dwarf = !omits_dwarf.unwrap_or(!self.has_symbols);
        Ok(self)
    }

    /// The last value that the variable `name` is set to.
    pub(crate) fn string(&self, name: &str) -> &[u8] {
        self.strings.iter().rfind(|it| it.0 == name).map_or(&[], |it| &it.1)
    }

    /// The name of a source file, as the program knows it.
    pub(crate) fn expand<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        match name.strip_prefix(b"$GOROOT/") {
            Some(rest) if !self.root.is_empty() => {
                [self.root.as_bytes(), b"/", rest].concat().into()
            }
            _ => name.into(),
        }
    }

    /// All of them that a part depends on.
    pub(crate) fn shape(&self) -> impl Serialize {
        let toolchain = (self.target, &self.root, self.string(VERSION));
        (toolchain, self.has_symbols, self.has_dwarf, self.compresses_dwarf, &self.hot)
    }
}

/// An import path as it is in the names of symbols.
fn escape(path: &str) -> String {
    let last = path.rfind('/').unwrap_or(0);
    let spell = |(at, byte): (usize, u8)| match byte {
        b'.' if at >= last => format!("%{byte:02x}"),
        ..=b' ' | b'%' | b'"' | 0x7f.. => format!("%{byte:02x}"),
        _ => char::from(byte).to_string(),
    };
    path.bytes().enumerate().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options> {
        let flags = Vec::from_iter(line.split(' ').map(String::from));
        Options::new(Target::default(), "", "go1.26", Vec::new()).with_flags(&flags)
    }

    #[test]
    fn stripping_drops_dwarf_unless_told_not_to() {
        let kept = |line| parse(line).map(|it| (it.has_symbols, it.has_dwarf)).unwrap();
        assert_eq!(
            ["-s", "-w", "-w=0 --s", "-s -s=false"].map(kept),
            [(false, false), (true, false), (false, true), (true, true)]
        );
    }

    #[test]
    fn the_last_value_of_a_variable_counts() {
        let options = parse("-X a.b/c.v2.V=1 -X=a.b/c.v2.V=x=y").unwrap();
        assert_eq!(options.string("a.b/c%2ev2.V"), b"x=y");
    }

    #[test]
    fn other_flags_and_mistakes_are_left_to_another_linker() {
        for line in ["-B=0x12", "-linkmode external", "-buildmode=pie", "-X", "-X=v=1", "-s=2", "s"]
        {
            assert!(matches!(parse(line), Err(Error::Unsupported(_))), "{line}");
        }
    }
}
