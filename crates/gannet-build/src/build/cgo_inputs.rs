//! What a package's C depends on beyond its own files and flags: the tools, and the headers and
//! libraries that they read.

use std::fs;
use std::process::Command;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{Digest, Reach};
use gannet_host::process::query;
use gannet_host::system::Status;
use gannet_host::{Result, Stamp, fail, find_programs};
use serde::{Deserialize, Serialize};

use super::cgo_allowed::is_linker_input;
use crate::Session;

/// The variables by which a C compiler finds other files, or makes other code.
const VARIABLES: [&str; 8] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
];

/// The hash of cgo, of the `compilers`, and of the environment that they heed.
pub fn tools_digest(session: &Session, compilers: &[&Vec<String>]) -> Result<Digest> {
    // A wrapper such as ccache stands in for a program that is further along `PATH`.
    let words = || compilers.iter().copied().flatten();
    let all: Vec<_> = words().flat_map(|word| find_programs(word)).collect();
    let cgo = session.toolchain.tool_path("cgo");
    let stamps: Vec<_> = all.iter().chain([&cgo]).map(Stamp::of).collect();
    let key = Digest::of(&("C tools", compilers, &stamps));
    let tools = match session.cache.get::<Digest>(key, Reach::Local) {
        Some(known) => known,
        None => {
            let version = |words: &&Vec<String>| {
                let mut command = Command::new(&words[0]);
                query(command.args(&words[1..]).arg("--version").env("LC_ALL", "C")).ok()
            };
            let programs = words().filter_map(|word| find_programs(word).next()).chain([cgo]);
            let contents: Vec<_> = programs.map(|path| Digest::of_file(path).ok()).collect();
            let tools = Digest::of(&(Vec::from_iter(compilers.iter().map(version)), contents));
            if stamps.iter().flatten().all(|stamp| stamp.is_settled()) {
                session.cache.put(key, Reach::Local, &tools)?;
            }
            tools
        }
    };
    Ok(Digest::of(&(compilers, tools, VARIABLES.map(gannet_host::variable))))
}

/// Files, each with its hash if it exists. One below the package's directory is named from there.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs(Vec<(Utf8PathBuf, Option<Digest>)>);

impl Inputs {
    /// Hashes those of `paths` that have changed since they were last asked about together.
    pub fn of(session: &Session, directory: &Utf8Path, paths: Vec<Utf8PathBuf>) -> Result<Self> {
        if paths.is_empty() {
            return Ok(Self::default());
        }
        let key = Digest::of(&("C inputs", directory, &paths));
        let known: Vec<(Option<Stamp>, Option<Digest>)> =
            session.cache.get(key, Reach::Local).unwrap_or_default();
        let look = |(index, path): (usize, &Utf8PathBuf)| {
            let path = directory.join(path);
            let stamp = Stamp::of(&path);
            match known.get(index) {
                Some(&entry) if stamp.is_some() && entry.0 == stamp => entry,
                _ => (stamp.filter(|stamp| stamp.is_settled()), Digest::of_file(&path).ok()),
            }
        };
        let now: Vec<_> = paths.iter().enumerate().map(look).collect();
        if now != known {
            session.cache.put(key, Reach::Local, &now)?;
        }
        let own = |path: Utf8PathBuf| path.strip_prefix(directory).map_or(path.clone(), Into::into);
        Ok(Self(paths.into_iter().map(own).zip(now.into_iter().map(|it| it.1)).collect()))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Utf8PathBuf> {
        self.0.iter().map(|(path, _)| path)
    }

    /// Whether any of the files exists.
    pub fn has_files(&self) -> bool {
        self.0.iter().any(|(_, digest)| digest.is_some())
    }

    /// Fails if a file was touched after `mark` was, as the tools may then have read something else.
    pub fn check_older(&self, directory: &Utf8Path, mark: Status) -> Result<()> {
        // A time that has yet to come is that of a file server's clock, and says nothing.
        let now = SystemTime::now();
        for path in self.paths().map(|path| directory.join(path)) {
            if Status::of(&path)
                .is_some_and(|it| mark.changed < it.changed && it.changed_at() <= now)
            {
                fail!("{path} changed during the build; run it again");
            }
        }
        Ok(())
    }
}

/// The files that the linker's flags name, and those that `-l` may find through `-L`.
pub fn library_paths(flags: &[String]) -> Vec<Utf8PathBuf> {
    let values = |option: &'static str| {
        flags.iter().enumerate().filter_map(move |(at, flag)| match flag.strip_prefix(option)? {
            "" => flags.get(at + 1).map(String::as_str),
            value => Some(value),
        })
    };
    let files = |name: &str| match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None => vec![format!("lib{name}.a"), format!("lib{name}.so")],
    };
    let searched = values("-l")
        .flat_map(files)
        .flat_map(|file| values("-L").map(move |directory| Utf8Path::new(directory).join(&file)));
    let named = flags.iter().filter(|flag| is_linker_input(flag)).map(Utf8PathBuf::from);
    named.chain(searched).collect()
}

/// The files that the compiler listed for `-MD` in `work`, other than those that are in `work`.
pub fn header_paths(work: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = work.read_dir_utf8().into_iter().flatten().flatten();
    let lists = entries.filter(|entry| entry.file_name().ends_with(".o.d"));
    let rules = lists.filter_map(|list| fs::read(list.path()).ok());
    let paths = rules.flat_map(|rule| prerequisites(&String::from_utf8_lossy(&rule)));
    let mut paths: Vec<_> = paths.filter(|path| !path.starts_with(work)).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// What follows the colon of the first rule of a makefile.
fn prerequisites(text: &str) -> Vec<Utf8PathBuf> {
    let rule = text.replace('\r', "").replace("\\\n", " ").replace("\\ ", "\0");
    let list = rule.lines().next().and_then(|line| line.split_once(':')).unwrap_or_default().1;
    let unescape = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$");
    list.split_ascii_whitespace().map(|word| unescape(word).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_read_with_its_escapes() {
        let rule = "x: a.c /my\\ dir/b.h \\\n c$$\\#.h\nc.h:\n";
        assert_eq!(prerequisites(rule), ["a.c", "/my dir/b.h", "c$#.h"]);
    }

    #[test]
    fn libraries_are_sought_where_the_flags_say() {
        let flags = ["-L", "/a", "-lz", "-l:b.a", "/c.o", "-pthread"].map(String::from);
        assert_eq!(library_paths(&flags), ["/c.o", "/a/libz.a", "/a/libz.so", "/a/b.a"]);
    }
}
