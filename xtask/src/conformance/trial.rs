//! Runs one test in a scratch directory.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Suite;
use super::discover::{Case, TYPE_CHECK};
use super::layout::{GoFile, Package, packages};
use crate::tools::{Outcome, Tools, entries, name_of, run_limited};

/// A file's name and a line in it.
type Line = (String, u32);

/// Runs a test. The error says why it failed.
pub fn attempt(tools: &Tools, suite: Suite, case: &Case) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let limit = Duration::from_secs(if suite == Suite::Std { 900 } else { 180 });
    let (module, program) =
        (scratch.path().join("module"), scratch.path().join(tools.file_name("program")));
    fs::create_dir(&module)?;
    let trial = Trial { tools, case, limit, module, program };
    match suite {
        Suite::Run => trial.run(),
        Suite::Compile => trial.compile(),
        Suite::Reject => trial.reject(),
        Suite::Std => {
            let package = case.name.split(' ').take(1);
            let launcher = tools.launcher.as_ref().map(|it| format!("-exec={}", it.display()));
            let words = ["test", "-short", "-vet=off", "-count=1"]
                .into_iter()
                .chain(launcher.as_deref())
                .chain(package);
            let words = words.chain(case.arguments.iter().map(String::as_str));
            trial.gannet(words)?.success("test").map(drop)
        }
    }
}

struct Trial<'a> {
    tools: &'a Tools,
    case: &'a Case,
    limit: Duration,
    module: PathBuf,
    program: PathBuf,
}

impl Trial<'_> {
    fn spawn(
        &self,
        mut command: std::process::Command,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<Outcome> {
        run_limited(
            command.env("TMPDIR", self.module.with_file_name("")).args(arguments),
            self.limit,
        )
    }

    fn gannet(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Outcome> {
        self.spawn(self.tools.command(&self.tools.gannet, &self.module), arguments)
    }

    fn execute(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Vec<u8>> {
        Ok(self
            .spawn(self.tools.built(&self.program, &self.module), arguments)?
            .success("run")?
            .output)
    }

    fn build(&self, targets: impl IntoIterator<Item: Into<PathBuf>>) -> Result<()> {
        let start = ["build".into(), "-o".into(), self.program.clone()];
        self.gannet(start.into_iter().chain(targets.into_iter().map(Into::into)))?
            .success("build")
            .map(drop)
    }

    fn write_go_mod(&self, name: &str, default_language: &str) -> Result<()> {
        let language = self.case.language.as_deref().unwrap_or(default_language);
        Ok(fs::write(self.module.join("go.mod"), format!("module {name}\ngo {language}\n"))?)
    }

    /// The test's own file, or the files of its directory.
    fn sources(&self) -> Vec<PathBuf> {
        match &self.case.path {
            path if self.case.action.ends_with("dir") => entries(&path.with_extension("dir")),
            path if path.is_dir() => entries(path),
            path => vec![path.clone()],
        }
    }

    fn write_packages(&self, packages: &[Package]) -> Result<()> {
        self.write_go_mod("test", &format!("1.{}", self.tools.release.minor()))?;
        packages.iter().try_for_each(|package| package.write(&self.module, self.case))
    }

    fn run(&self) -> Result<()> {
        let case = self.case;
        let (files, arguments): (Vec<_>, Vec<_>) =
            case.arguments.iter().partition(|it| it.ends_with(".go"));
        match case.action.as_str() {
            "runindir" => {
                let directory = case.path.with_extension("dir");
                copy_tree(&directory, &self.module)?;
                self.write_go_mod(&name_of(&directory), "1.14")?;
                self.build(["."])?;
            }
            "rundir" => {
                let packages = packages(&self.sources(), case)?;
                self.write_packages(&packages)?;
                self.build(packages.last().map(|main| format!("./{}", main.directory)))?;
            }
            _ => {
                let others = files.iter().map(|name| case.path.with_file_name(name));
                self.build([case.path.clone()].into_iter().chain(others))?;
            }
        }
        let mut output = self.execute(arguments)?;
        if case.action == "runoutput" {
            fs::write(self.module.join("generated.go"), output)?;
            self.build(["generated.go"])?;
            output = self.execute([""; 0])?;
        }
        let expected = fs::read(case.path.with_extension("out")).unwrap_or_default();
        let same = output.iter().zip(&expected).take_while(|(a, b)| a == b).count();
        let excerpt = |bytes: &[u8]| format!("{:.60}", String::from_utf8_lossy(&bytes[same..]));
        ensure!(
            output == expected,
            "at byte {same}, printed {:?}, not {:?}",
            excerpt(&output),
            excerpt(&expected)
        );
        Ok(())
    }

    /// Links all packages into one program where it can, so that the objects are put to use.
    fn compile(&self) -> Result<()> {
        let sources = self.sources();
        let mut packages = packages(&sources, self.case)?;
        let cannot_link = packages.iter().any(Package::lacks_bodies);
        packages
            .iter_mut()
            .filter(|it| cannot_link && it.is_main())
            .for_each(Package::make_library);
        self.write_packages(&packages)?;
        for assembly in sources.iter().filter(|path| path.extension().is_some_and(|it| it == "s")) {
            fs::copy(assembly, self.module.join(&packages[0].directory).join(name_of(assembly)))?;
        }
        if cannot_link {
            return self.gannet(["build", "./..."])?.success("build").map(drop);
        }
        let (mains, libraries): (Vec<_>, Vec<_>) = packages.iter().partition(|it| it.is_main());
        let made_up = Package { directory: "zz_program".to_owned(), files: Vec::new() };
        let main = mains.last().copied().unwrap_or(&made_up);
        main.complete_program(&self.module, &libraries)?;
        self.build([format!("./{}", main.directory)])
    }

    fn reject(&self) -> Result<()> {
        let packages = packages(&self.sources(), self.case)?;
        let package = packages.first().context("the test has no Go file")?;
        self.write_packages(&packages)?;
        if package.is_main() {
            package.complete_program(&self.module, &[])?;
        }
        let outcome = self.gannet(["check", "--json", &format!("./{}", package.directory)])?;
        let reported = reported_lines(&outcome.text());
        let marked: BTreeSet<_> =
            package.files.iter().flat_map(|file| self.marked_lines(file)).collect();
        if reported.is_empty() {
            outcome.success("check")?;
        }
        // The type checker's tests mark a token, and compilers differ on which token is at fault.
        let slack = u32::from(self.case.action == TYPE_CHECK);
        let is_near = |a: &Line, b: &Line| a.0 == b.0 && a.1.abs_diff(b.1) <= slack;
        // After the first syntax error, how a parser recovers is its own business.
        let is_broken =
            package.files.iter().any(|file| file.tree.is_broken) && !reported.is_empty();
        let mut judged = reported.iter().take(if is_broken { 1 } else { usize::MAX });
        if let Some(((file, line), message)) =
            judged.find(|(at, _)| !marked.iter().any(|it| is_near(it, at)))
        {
            bail!("{file}:{line}: unexpected error: {message}");
        }
        match marked.iter().find(|at| !is_broken && !reported.keys().any(|it| is_near(it, at))) {
            Some((file, line)) => bail!("{file}:{line}: no error is reported"),
            None => Ok(()),
        }
    }

    fn marked_lines(&self, file: &GoFile) -> Vec<Line> {
        let lines_with = |marks: &[&str]| {
            let is_marked = |line: &str| {
                let mut rests = marks.iter().filter_map(|mark| line.split_once(mark));
                rests.any(|(_, rest)| rest.contains(['"', '`'])) && !line.contains("////")
            };
            let text = file.text();
            let marked = (1..).zip(text.lines()).filter(|(_, line)| is_marked(line));
            marked.map(|(number, _)| number).collect()
        };
        let lines: Vec<u32> = if self.case.action != TYPE_CHECK {
            lines_with(&["// ERROR ", "// GC_ERROR "])
        } else if file.tree.is_broken {
            // The parser skips comments as it recovers.
            lines_with(&["// ERROR", "/* ERROR"])
        } else {
            // These tests have marks within code that is itself commented out.
            let is_mark = |text: &[u8]| {
                text[2..].starts_with(b" ERROR ") || text[2..].starts_with(b" ERRORx ")
            };
            let marks =
                file.tree.comments.iter().filter(|&&comment| is_mark(file.source.slice(comment)));
            marks.map(|comment| file.source.actual_location(comment.start).line).collect()
        };
        lines.into_iter().map(|line| (file.name.clone(), line)).collect()
    }
}

fn reported_lines(output: &str) -> BTreeMap<Line, String> {
    let read = |line: &str| {
        let error: serde_json::Value = serde_json::from_str(line).ok()?;
        let at = (name_of(Path::new(error["file"].as_str()?)), error["line"].as_u64()? as u32);
        Some((at, error["message"].as_str()?.to_owned()))
    };
    output.lines().filter_map(read).collect()
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for path in entries(from) {
        let target = to.join(name_of(&path));
        if path.is_dir() { copy_tree(&path, &target)? } else { fs::write(target, fs::read(path)?)? }
    }
    Ok(())
}
