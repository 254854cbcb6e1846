//! Finds the tests. The first comment of a file in `$GOROOT/test` says what to do with it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gannet_syntax::constraint::{evaluate, find_constraint};
use gannet_target::Release;

use super::Suite;
use crate::tools::{Tools, entries, root, run_checked};

/// The action of the type checker's own tests, whose files name none.
pub const TYPE_CHECK: &str = "types";

#[derive(Default)]
pub struct Case {
    pub name: String,
    pub path: PathBuf,
    pub action: String,
    /// The release whose syntax it is read in.
    pub release: Release,
    /// The `go` line for its module, if it asks for one.
    pub language: Option<String>,
    /// Each file of its directory is a package of its own, whatever its package clause says.
    pub has_separate_files: bool,
    /// Every function must have a body.
    pub is_complete: bool,
    /// What the program is given, or the flags that choose among a standard package's tests.
    pub arguments: Vec<String>,
}

/// The tests of a suite that mean the same to any compiler.
pub fn cases(tools: &Tools, suite: Suite) -> Result<Vec<Case>> {
    let list = |format: &str, pattern| {
        let listed = run_checked(
            tools.command(&tools.go, Path::new("/")).args(["list", "-f", format, pattern]),
        );
        listed.map(|outcome| Vec::from_iter(outcome.text().split_whitespace().map(String::from)))
    };
    let mut cases = Vec::new();
    if suite == Suite::Std {
        let names = list("{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}", "std")?;
        cases.extend(names.into_iter().map(|name| Case { name, ..Case::default() }));
    } else {
        let format = r#"{{context.GOOS}} {{context.GOARCH}} {{if ne context.GOOS "windows"}}unix{{end}} gc
            {{join context.ReleaseTags " "}} {{join context.ToolTags " "}}
            {{if context.CgoEnabled}}cgo{{end}}"#;
        let search = Search { suite, tags: list(format, "unsafe")? };
        search.walk(&tools.goroot.join("test"), "", &mut cases)?;
        if suite == Suite::Reject {
            search.type_checker_tests(
                &tools.goroot.join("src/internal/types/testdata"),
                &mut cases,
            )?;
        }
    }
    let skipped = fs::read_to_string(root().join("tests/conformance/skipped.txt"))?;
    cases.retain(|case| !skipped.lines().any(|line| line == case.name));
    cases.iter_mut().for_each(|case| case.release = tools.release);
    Ok(cases)
}

struct Search {
    suite: Suite,
    tags: Vec<String>,
}

impl Search {
    fn walk(&self, directory: &Path, prefix: &str, cases: &mut Vec<Case>) -> Result<()> {
        let actions = match self.suite {
            Suite::Run => "run runoutput buildrun rundir runindir",
            Suite::Compile => "compile build compiledir builddir",
            Suite::Reject | Suite::Std => "errorcheck",
        };
        for path in entries(directory) {
            let name = format!("{prefix}{}", crate::tools::name_of(&path));
            if path.is_dir() && !name.ends_with(".dir") {
                self.walk(&path, &format!("{name}/"), cases)?;
            } else if name.ends_with(".go") {
                let text = read_lossy(&path)?;
                let is_constraint =
                    |line: &str| line.starts_with("//go:build") || line.starts_with("// +build");
                let header =
                    text.lines().find(|line| !line.trim().is_empty() && !is_constraint(line));
                let mut words = header.unwrap_or("").trim_start_matches('/').split_whitespace();
                let action = words.next().unwrap_or("").to_owned();
                let runs_go = action.ends_with("run")
                    && text.contains("\"os/exec\"")
                    && text.contains("\"go\"");
                if actions.split(' ').any(|known| known == action) && !runs_go {
                    cases.extend(self.configure(
                        Case { name, path, action, ..Case::default() },
                        words,
                        &text,
                    ));
                }
            }
        }
        Ok(())
    }

    fn type_checker_tests(&self, root: &Path, cases: &mut Vec<Case>) -> Result<()> {
        for path in entries(root).iter().flat_map(|group| entries(group)) {
            let text = read_lossy(entries(&path).first().unwrap_or(&path))?;
            let first = text.lines().next().and_then(|line| line.strip_prefix("//"));
            let flags = first.filter(|line| line.trim_start().starts_with('-')).unwrap_or("");
            let name = format!("types/{}", path.strip_prefix(root)?.display());
            let case = Case { name, path, action: TYPE_CHECK.to_owned(), ..Case::default() };
            cases.extend(self.configure(case, flags.split_whitespace(), &text));
        }
        Ok(())
    }

    /// Gives nothing for a test that is for another platform, or for the stock compiler's own flags.
    fn configure<'a>(
        &self,
        mut case: Case,
        mut words: impl Iterator<Item = &'a str>,
        text: &str,
    ) -> Option<Case> {
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((word, "")) {
                _ if !word.starts_with('-') || !case.arguments.is_empty() => {
                    case.arguments.push(word.trim_matches('"').to_owned());
                }
                ("-lang", version) => {
                    case.language = Some(version.trim_start_matches("go").to_owned())
                }
                ("-gomodversion", "") => {
                    case.language = words.next().map(|it| it.trim_matches('"').to_owned())
                }
                ("-s", "") => case.has_separate_files = true,
                ("-complete", "") => case.is_complete = true,
                ("-t", "") => _ = words.next(),
                ("-e", "") | ("-p", _) | ("-d", "panic") | ("-gotypesalias", "1") => {}
                _ => return None,
            }
        }
        let has_tag = |tag: &str| self.tags.iter().any(|known| known == tag);
        let constraint = find_constraint(text.as_bytes());
        constraint
            .is_none_or(|(_, formula)| evaluate(&formula, &has_tag) != Some(false))
            .then_some(case)
    }
}

fn read_lossy(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}
