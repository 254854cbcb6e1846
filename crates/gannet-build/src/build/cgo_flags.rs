//! The flags for a package's C, from the environment and from its `#cgo` lines.

use std::process::Command;

use gannet_host::process::query;
use gannet_host::{Error, Result, fail};
use gannet_load::{Package, is_plain_operand};
use gannet_syntax::constraint::{evaluate, from_old_syntax};
use gannet_target::Release;
use regex_lite::Regex;
use serde::Serialize;

use super::cgo_allowed::{COMPILER, Exceptions, LINKER, PKG_CONFIG};
use crate::Session;

/// Each kind of flag, as a `#cgo` line names it, with its value when the environment has none.
const KINDS: [(&str, &str); 5] = [
    ("CPPFLAGS", ""),
    ("CFLAGS", "-O2 -g"),
    ("CXXFLAGS", "-O2 -g"),
    ("FFLAGS", "-O2 -g"),
    ("LDFLAGS", "-O2 -g"),
];

#[derive(Default, Serialize)]
pub struct CgoFlags {
    pub preprocessor: Vec<String>,
    pub c: Vec<String>,
    pub cxx: Vec<String>,
    pub fortran: Vec<String>,
    pub linker: Vec<String>,
    pkg_config: Vec<String>,
}

impl CgoFlags {
    pub fn of(session: &Session, package: &Package) -> Result<Self> {
        let mut flags = Self::default();
        for (kind, default) in KINDS {
            *flags.list(kind)? = session.environment.words(&format!("CGO_{kind}"), default)?;
        }
        for file in &package.go_files {
            for line in &file.cgo {
                let added = flags.add_line(session, package, &line.text);
                added.map_err(|error| error.located(package.location(file, line)))?;
            }
        }
        flags.ask_pkg_config(session, package)?;
        Ok(flags)
    }

    /// Whether the program is to be linked by the C linker, even if only standard packages use cgo.
    pub fn prefers_c_linker(&self, release: Release) -> bool {
        release >= Release::Go1_27 && self.asks_for_c_linker() || self.compiles_for_c_linker()
    }

    /// Go's linker takes no flags, so it would not heed these.
    fn asks_for_c_linker(&self) -> bool {
        const STATIC: [&str; 5] =
            ["-static", "--static", "-Wl,-static", "-Wl,--static", "-Wl,-Bstatic"];
        let mut all = [&self.c, &self.cxx, &self.fortran, &self.linker].into_iter().flatten();
        all.any(|flag| STATIC.contains(&flag.as_str()))
            || LINKER.first_refused(&self.linker, &Exceptions::default()).is_some()
    }

    /// Whether the objects may hold something that only the C linker understands.
    fn compiles_for_c_linker(&self) -> bool {
        [&self.preprocessor, &self.c, &self.cxx, &self.fortran]
            .into_iter()
            .flatten()
            .any(|flag| flag.starts_with("-flto") || flag.starts_with("-fplugin"))
            || [&self.c, &self.cxx, &self.fortran]
                .into_iter()
                .any(|flags| COMPILER.first_refused(flags, &Exceptions::default()).is_some())
    }

    /// Checks the flags that `go:cgo_ldflag` directives in cgo's output give to the final link.
    /// Those beyond `expected` could only have been smuggled in through the package's source.
    pub fn check_directives(session: &Session, text: &[u8], expected: &[&str]) -> Result<()> {
        check(session, "LDFLAGS", &unexpected_flags(&String::from_utf8_lossy(text), expected))
    }

    fn list(&mut self, kind: &str) -> Result<&mut Vec<String>> {
        Ok(match kind {
            "CPPFLAGS" => &mut self.preprocessor,
            "CFLAGS" => &mut self.c,
            "CXXFLAGS" => &mut self.cxx,
            "FFLAGS" => &mut self.fortran,
            "LDFLAGS" => &mut self.linker,
            "pkg-config" => &mut self.pkg_config,
            _ => fail!("`{kind}` is not a kind of flag that #cgo can set"),
        })
    }

    fn add_line(&mut self, session: &Session, package: &Package, line: &str) -> Result<()> {
        if let ["noescape" | "nocallback", _] = Vec::from_iter(line.split_whitespace())[..] {
            return Ok(());
        }
        let Some((head, text)) = line.split_once(':') else {
            fail!("this should read `#cgo [tags] KIND: flags`");
        };
        let (tags, kind) = head.trim().rsplit_once([' ', '\t']).unwrap_or(("", head.trim()));
        let formula =
            if tags.contains(['&', '|', '(']) { tags.to_owned() } else { from_old_syntax(tags) };
        if !tags.is_empty()
            && evaluate(&formula, &|tag| session.load_context().has_tag(tag)) != Some(true)
        {
            return Ok(());
        }
        let directory = package.directory.as_str();
        let mut words = split_shell_words(text)?;
        for word in &mut words {
            let is_plain =
                |c: char| !c.is_ascii() || c.is_alphanumeric() || " !$%+,-./:=@^_~".contains(c);
            if word.is_empty() || !word.replace("${SRCDIR}", "").chars().all(is_plain) {
                fail!(
                    "`{word}` is not allowed in a #cgo line, as it is empty or has special characters"
                );
            }
            *word = word.replace("${SRCDIR}", directory);
        }
        self.list(kind)?;
        if kind != "pkg-config" {
            make_paths_absolute(&mut words, directory);
            check(session, kind, &words)?;
        } else {
            words.retain(|word| word != "--");
            let options: Vec<_> =
                words.iter().filter(|it| !is_plain_operand(it)).cloned().collect();
            if let Some(word) = PKG_CONFIG.first_refused(&options, &Exceptions::default()) {
                fail!("`{word}` is not allowed in `#cgo pkg-config`");
            }
        }
        self.list(kind)?.extend(words);
        Ok(())
    }

    /// Adds the flags of the libraries that `#cgo pkg-config` lines name.
    fn ask_pkg_config(&mut self, session: &Session, package: &Package) -> Result<()> {
        let words = std::mem::take(&mut self.pkg_config);
        if words.is_empty() {
            return Ok(());
        }
        let (names, options): (Vec<_>, Vec<_>) = words.iter().partition(|it| is_plain_operand(it));
        let program = session.environment.words("PKG_CONFIG", "pkg-config")?;
        let Some((program, own)) = program.split_first() else { fail!("PKG_CONFIG is blank") };
        for (question, kind) in [("--cflags", "CPPFLAGS"), ("--libs", "LDFLAGS")] {
            let mut command = Command::new(program);
            command.current_dir(&package.directory).args(own).arg(question).args(&options);
            let words = split_shell_words(&query(command.arg("--").args(&names))?)?;
            check(session, if kind == "LDFLAGS" { kind } else { "CFLAGS" }, &words)?;
            self.list(kind)?.extend(words);
        }
        Ok(())
    }
}

fn unexpected_flags(source: &str, expected: &[&str]) -> Vec<String> {
    let directives = source.lines().filter_map(|line| line.split_once("//go:cgo_ldflag"));
    let mut flags: Vec<_> =
        directives.map(|(_, it)| it.trim().trim_matches('"').to_owned()).collect();
    let starts_there = |&at: &usize| flags[at..].iter().take(expected.len()).eq(expected);
    if let Some(at) = (0..flags.len()).find(starts_there) {
        flags.drain(at..at + expected.len());
    }
    flags
}

fn make_paths_absolute(words: &mut [String], directory: &str) {
    let mut follows_flag = false;
    for word in words {
        let is_flag = word.starts_with("-I") || word.starts_with("-L");
        let start = if follows_flag { Some(0) } else { (is_flag && word.len() > 2).then_some(2) };
        follows_flag = is_flag && word.len() == 2;
        if let Some(start) = start.filter(|&start| !gannet_host::system::is_rooted(&word[start..]))
        {
            let path = gannet_host::absolute(directory.into(), &word[start..]);
            word.replace_range(start.., path.as_str());
        }
    }
}

fn check(session: &Session, kind: &str, words: &[String]) -> Result<()> {
    let setting = |suffix: &str| {
        let name = format!("CGO_{kind}_{suffix}");
        let regex = session.environment.get(&name).map(|text| Regex::new(&format!("^(?:{text})$")));
        regex.transpose().map_err(|cause| Error::Message(format!("{name} is not valid: {cause}")))
    };
    let exceptions = Exceptions { allow: setting("ALLOW")?, disallow: setting("DISALLOW")? };
    let allowed = if kind == "LDFLAGS" { LINKER } else { COMPILER };
    match allowed.first_refused(words, &exceptions) {
        Some(word) => fail!("`{word}` is not allowed in {kind}; to allow it, set CGO_{kind}_ALLOW"),
        None => Ok(()),
    }
}

/// Splits at spaces, except within quotes or after a backslash.
fn split_shell_words(text: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    if quote.is_some() {
        fail!("a quote is not closed in: {}", text.trim());
    }
    words.extend(word);
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linker_flags_that_cgo_was_not_given_are_found() {
        let source =
            ["-a", "-O2", "-g", "-g"].map(|it| format!("//go:cgo_ldflag \"{it}\"\n")).concat();
        assert_eq!(unexpected_flags(&source, &["-O2", "-g"]), ["-a", "-g"]);
        assert_eq!(unexpected_flags(&source, &["-g", "-x"]).len(), 4);
    }

    #[test]
    fn words_are_split_as_a_shell_would() {
        let words = split_shell_words(r#"-I'a b' -I"c"\ d '' e"#).unwrap();
        assert_eq!(words, ["-Ia b", "-Ic d", "", "e"]);
    }
}
