//! The flags for a package's C, from the environment and from its `#cgo` lines.
//!
//! Building a package must not run code of its author's choosing, which a compiler plugin or a
//! response file would. So a `#cgo` line may hold only flags that are known to be harmless, or that
//! the user allows in `CGO_CFLAGS_ALLOW` and its like.

use std::process::Command;
use std::sync::LazyLock;

use gannet_syntax::constraint::{evaluate, from_old_syntax};
use regex_lite::Regex;
use serde::Serialize;

use crate::load::has_tag;
use crate::process::query;
use crate::{Error, Package, Result, Session, fail};

/// Each kind of flag, as a `#cgo` line names it, with its value when the environment has none.
const KINDS: [(&str, &str); 5] = [
    ("CPPFLAGS", ""),
    ("CFLAGS", "-O2 -g"),
    ("CXXFLAGS", "-O2 -g"),
    ("FFLAGS", "-O2 -g"),
    ("LDFLAGS", "-O2 -g"),
];

/// Flags that take the next word as their value.
const TAKES_OPERAND: [&str; 14] = [
    "-D",
    "-U",
    "-I",
    "-L",
    "-l",
    "-x",
    "-include",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "--sysroot",
    "-target",
    "-Wl,-rpath",
];

/// Flags for the compiler or the linker that name no program, plugin or output file.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"-[DUIL][^-@].*|-l[^-@][^@]*|--sysroot=[^-@].*|--?(std|stdlib|target)=[\w+.:-]+|-x[\w+-]+",
        r"-O\w*|-g[\w-]*|-m[\w.+=,-]+|-W[\w+=-]*|-Wp,-[DU]\w+(=[^@,]*)?|-Wa,-m[\w=-]+|--param=[\w=-]+",
        r"-f[\w+-]+(=[\w.,+-]*)?|-f(debug|file|macro)-prefix-map=[^@]+",
        r"-(w|v|ansi|pedantic(-errors)?|pipe|pthreads?|rdynamic|shared|pie|no-pie|-?static[\w+-]*)",
        r"-Wl(,(-z,[\w=-]+|-e,\w+|-[EsS]|-O\d|-B\w+|-(R|rpath|rpath-link)[=,]?[^-@,][^,]*|--?(no-)?(as-needed|undefined|allow-[a-z-]+|export-dynamic|(start|end)-group|whole-archive|gc-sections|(push|pop)-state|static|warn-[a-z-]+|(en|dis)able-new-dtags|(wrap|hash-style|build-id|unresolved-symbols)[=,][\w-]+)))+",
        r"[\w./][^@]*\.(a|o|so(\.\d+)*)",
    ];
    Regex::new(&format!("^(?:{})$", forms.join("|"))).expect("the syntax is right")
});

/// Of the flags that start with `-f` or `-m`, those that load code or write files.
const HARMFUL: [&str; 12] = [
    "plugin",
    "-fdump",
    "-fprofile",
    "-fuse-ld",
    "-fmodule",
    "-fopt-info",
    "-fsave",
    "-fdeps",
    "-fcompare-debug",
    "-fdiagnostics-add",
    "-fdiagnostics-set",
    "-mllvm",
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
        Ok(flags)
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
        if matches!(line.split_whitespace().next(), Some("noescape" | "nocallback")) {
            return Ok(());
        }
        let Some((head, text)) = line.split_once(':') else {
            fail!("this should read `#cgo [tags] KIND: flags`");
        };
        let (tags, kind) = head.trim().rsplit_once([' ', '\t']).unwrap_or(("", head.trim()));
        let formula =
            if tags.contains(['&', '|', '(']) { tags.to_owned() } else { from_old_syntax(tags) };
        if !tags.is_empty() && evaluate(&formula, &|tag| has_tag(session, tag)) != Some(true) {
            return Ok(());
        }
        let directory = package.directory.as_str();
        let mut words = split_shell_words(text)?;
        words.iter_mut().for_each(|word| *word = word.replace("${SRCDIR}", directory));
        if kind != "pkg-config" {
            make_paths_absolute(&mut words, directory);
            check(session, kind, &words)?;
        } else if let Some(word) = words.iter().find(|word| !is_pkg_config_word(word)) {
            fail!("`{word}` is not allowed in `#cgo pkg-config`");
        }
        self.list(kind)?.extend(words);
        Ok(())
    }

    /// Adds the flags of the libraries that `#cgo pkg-config` lines name.
    pub fn ask_pkg_config(&mut self, session: &Session, package: &Package) -> Result<()> {
        let names = std::mem::take(&mut self.pkg_config);
        let (options, names): (Vec<_>, Vec<_>) = names.iter().partition(|it| it.starts_with("--"));
        for (question, kind) in [("--cflags", "CPPFLAGS"), ("--libs", "LDFLAGS")] {
            if !names.is_empty() {
                let program = session.environment.get("PKG_CONFIG").unwrap_or("pkg-config".into());
                let mut command = Command::new(program);
                command.current_dir(&package.directory).arg(question).args(&options).arg("--");
                let words = split_shell_words(&query(command.args(&names))?)?;
                check(session, if kind == "LDFLAGS" { kind } else { "CFLAGS" }, &words)?;
                self.list(kind)?.extend(words);
            }
        }
        Ok(())
    }
}

fn is_pkg_config_word(word: &str) -> bool {
    let is_option = word == "--static" || word.starts_with("--define-variable=");
    is_option || !word.starts_with(['-', '@'])
}

fn make_paths_absolute(words: &mut [String], directory: &str) {
    let mut follows_flag = false;
    for word in words {
        let is_flag = word.starts_with("-I") || word.starts_with("-L");
        let start = if follows_flag { Some(0) } else { (is_flag && word.len() > 2).then_some(2) };
        follows_flag = is_flag && word.len() == 2;
        if let Some(start) = start.filter(|&start| !word[start..].starts_with('/')) {
            word.insert_str(start, &format!("{directory}/"));
        }
    }
}

fn check(session: &Session, kind: &str, words: &[String]) -> Result<()> {
    let setting = |suffix: &str| {
        let name = format!("CGO_{kind}_{suffix}");
        let regex = session.environment.get(&name).map(|text| Regex::new(&format!("^(?:{text})$")));
        regex.transpose().map_err(|cause| Error::Message(format!("{name} is not valid: {cause}")))
    };
    match first_refused(words, setting("ALLOW")?.as_ref(), setting("DISALLOW")?.as_ref()) {
        Some(word) => fail!("`{word}` is not allowed in {kind}; to allow it, set CGO_{kind}_ALLOW"),
        None => Ok(()),
    }
}

fn first_refused<'a>(
    words: &'a [String],
    allow: Option<&Regex>,
    deny: Option<&Regex>,
) -> Option<&'a str> {
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let is_operand = |next: &str| {
            let next = if word.starts_with("-Wl,") {
                next.strip_prefix("-Wl,").filter(|it| !it.contains(','))
            } else {
                Some(next)
            };
            next.is_some_and(|next| !next.starts_with(['-', '@']))
        };
        let is_harmful = ["-f", "-m"].iter().any(|start| word.starts_with(start))
            && HARMFUL.iter().any(|part| word.contains(part));
        let is_accepted = allow.is_some_and(|regex| regex.is_match(word))
            || if TAKES_OPERAND.contains(&word) {
                words.next().is_some_and(is_operand)
            } else {
                HARMLESS.is_match(word) && !is_harmful
            };
        if !is_accepted || deny.is_some_and(|regex| regex.is_match(word)) {
            return Some(word);
        }
    }
    None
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

    fn refused(text: &str) -> Option<String> {
        first_refused(&split_shell_words(text).unwrap(), None, None).map(str::to_owned)
    }

    #[test]
    fn everyday_flags_pass() {
        let text = r#"-std=gnu99 -DNAME='"a b"' -I /a -Wno-error -fno-stack-protector -march=x86-64
            -lm -L/a -Wl,-rpath,$ORIGIN -Wl,-z,relro,--as-needed /lib/libz.a -pthread"#;
        assert_eq!(refused(text), None);
    }

    #[test]
    fn flags_that_run_code_are_refused() {
        for flag in [
            "-fplugin=a.so",
            "-B/tmp",
            "@file",
            "-Wl,-plugin,a.so",
            "-specs=a",
            "-wrapper",
            "-Wp,-MD,a",
        ] {
            assert_eq!(refused(flag).as_deref(), Some(flag));
        }
        assert_eq!(refused("-I @file").as_deref(), Some("-I"));
    }
}
