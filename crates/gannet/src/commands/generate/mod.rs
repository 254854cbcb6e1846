//! `generate`. The go command would run its own executable for each `go` in a directive, whatever
//! `PATH` says. So it only lists the files, which need not compile, and Gannet runs the directives.

mod words;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::{Name, Source};
use gannet_build::process::Tracked;
use gannet_build::{Context, Error, Result, current_directory, fail};
use serde::Deserialize;
use serde_json::Value;

use super::describe_exit;
use super::shim::search_path;
use crate::arguments::{Arguments, GenerateFlags};
use crate::delegate::ask_go;
use crate::failure::describe;
use crate::signals::{self, Running};

const DIRECTIVE: &str = "//go:generate";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Package {
    dir: Utf8PathBuf,
    module: Value,
    error: Value,
    go_files: Vec<String>,
    cgo_files: Vec<String>,
    test_go_files: Vec<String>,
    x_test_go_files: Vec<String>,
    invalid_go_files: Vec<String>,
    ignored_go_files: Vec<String>,
}

pub fn generate(arguments: &Arguments<GenerateFlags>) -> Result<u8> {
    signals::handle()?;
    signals::leave_to(Running::Program);
    let settings: BTreeMap<String, String> =
        serde_json::from_str(&ask_go(&["env", "-json", "GOARCH", "GOOS", "GOROOT"])?)
            .unwrap_or_default();
    let path = search_path(settings.get("GOROOT").map_or("", String::as_str).into(), true);
    let generator = Generator { arguments, settings, path };
    let (mut is_clean, mut has_warned) = (true, false);
    for package in list(arguments)? {
        if !package.module.is_null() && package.module["Main"] != true {
            if !std::mem::replace(&mut has_warned, true) {
                eprintln!("gannet: nothing is generated in packages outside the main module");
            }
            continue;
        }
        let mut own = [package.go_files, package.cgo_files, package.test_go_files].concat();
        own.sort();
        let groups = [own, package.x_test_go_files];
        let others = [&package.invalid_go_files, &package.ignored_go_files];
        let is_missing = groups.iter().chain(others).all(Vec::is_empty);
        if let Some(text) = package.error["Err"].as_str().filter(|_| is_missing) {
            eprintln!("gannet: {text}");
            is_clean = false;
        }
        for files in groups {
            if let Err(error) = files.iter().try_for_each(|it| generator.file(&package.dir, it)) {
                eprint!("{}", describe(&error));
                is_clean = false;
            }
        }
    }
    Ok(u8::from(!is_clean || signals::was_interrupted()))
}

fn list(arguments: &Arguments<GenerateFlags>) -> Result<Vec<Package>> {
    let common = &arguments.common;
    let tags = common.settings.tags.iter().map(String::as_str).chain(["generate"]);
    let tags = format!("-tags={}", Vec::from_iter(tags).join(","));
    let fields = "-json=Dir,Module,Error,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,InvalidGoFiles,IgnoredGoFiles";
    let flags = common.flags_for_go()?[1..].iter().map(String::as_str);
    let words = ["list"].into_iter().chain(flags).chain(["-e", "-find", fields, &tags, "--"]);
    let text = ask_go(&Vec::from_iter(words.chain(common.operands.iter().map(String::as_str))))?;
    let packages = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>();
    packages
        .map_err(|cause| Error::Message(format!("cannot read the answer of `go list`: {cause}")))
}

struct Generator<'a> {
    arguments: &'a Arguments<GenerateFlags>,
    /// Those of the go command's settings that each command is given.
    settings: BTreeMap<String, String>,
    path: OsString,
}

impl Generator<'_> {
    /// Runs the directives of one file, up to the first that fails.
    fn file(&self, directory: &Utf8Path, name: &str) -> Result<()> {
        let Arguments { common, flags } = self.arguments;
        let path = directory.join(name);
        let mut source = Source::new(Name::new(""), std::fs::read(&path).cannot("read", &path)?);
        let options = gannet_syntax::Options { header_only: true, keep_comments: false };
        let Some(clause) = gannet_syntax::parse(&mut source, options).package else {
            return Ok(());
        };
        if common.verbosity.packages {
            eprintln!("{}", path.strip_prefix(current_directory()?).unwrap_or(&path));
        }
        let mut shorthands = BTreeMap::new();
        for (number, line) in (1..).zip(String::from_utf8_lossy(&source.text).lines()) {
            let text = line.strip_prefix(DIRECTIVE).filter(|rest| rest.starts_with([' ', '\t']));
            let Some(text) = text.filter(|_| flags.wants(line.trim())) else { continue };
            let mut variables = self.settings.clone();
            let own = [
                ("GOFILE", name),
                ("GOLINE", &number.to_string()),
                ("GOPACKAGE", clause.name.as_str()),
                ("DOLLAR", "$"),
                ("PWD", directory.as_str()),
            ];
            variables.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
            self.directive(text, directory, &variables, &mut shorthands)
                .map_err(|error| Error::at(path.as_str(), number, 0, error.to_string()))?;
        }
        Ok(())
    }

    fn directive(
        &self,
        text: &str,
        directory: &Utf8Path,
        variables: &BTreeMap<String, String>,
        shorthands: &mut BTreeMap<String, Vec<String>>,
    ) -> Result<()> {
        let Arguments { common, flags } = self.arguments;
        let mut words = words::split(text)?;
        if let Some(meaning) = words.first().and_then(|first| shorthands.get(first)) {
            words.splice(..1, meaning.iter().cloned());
        }
        let value = |name: &str| match name {
            "PATH" => self.path.to_string_lossy().into_owned(),
            _ => variables.get(name).cloned().or(std::env::var(name).ok()).unwrap_or_default(),
        };
        let words: Vec<_> = words.iter().map(|word| words::expand(word, value)).collect();
        let (program, rest) = match &words[..] {
            [] => fail!("{DIRECTIVE} needs a command"),
            [first] if first == "-command" => {
                fail!("-command needs a name, and what that stands for")
            }
            [first, name, meaning @ ..] if first == "-command" => {
                if shorthands.insert(name.clone(), meaning.to_vec()).is_some() {
                    fail!("the command {name:?} is defined twice");
                }
                return Ok(());
            }
            [program, rest @ ..] => (program, rest),
        };
        if flags.is_dry_run || common.verbosity.commands {
            eprintln!("{}", words.join(" "));
        }
        if flags.is_dry_run || signals::was_interrupted() {
            return Ok(());
        }
        let mut command = Command::new(program);
        command.args(rest).current_dir(directory).envs(variables).env("PATH", &self.path);
        match Tracked::spawn(command.stdin(std::process::Stdio::null()))?.wait()? {
            status if status.success() => Ok(()),
            status => fail!("running {program:?}: {}", describe_exit(status)),
        }
    }
}
