//! Real modules: each program in `tests/corpus` must print what its stock build prints, and each
//! chosen package's tests must pass if they pass with the stock toolchain.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use crate::tools::{Tools, entries, name_of, root, run_checked};

/// The packages of `k8s.io/apimachinery/pkg` whose own tests are run.
const TESTED: [&str; 5] = ["labels", "fields", "watch", "runtime/...", "api/..."];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the programs and tests whose name matches
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<Regex>,
}

/// Gives whether all passed.
pub fn run(tools: &Tools, options: &Options) -> Result<bool> {
    let corpus = Corpus { tools, directory: &root().join("tests/corpus") };
    let tested = TESTED.map(|pattern| format!("k8s.io/apimachinery/pkg/{pattern}"));
    // Only this step may use the network.
    let mut download = Command::new(&tools.go);
    download.current_dir(corpus.directory).args(["list", "-deps", "-test", "./..."]);
    run_checked(download.args(&tested))?;

    let mut failures = 0;
    let mut judge = |name: &str, check: &dyn Fn() -> Result<()>| {
        if options.pattern.as_ref().is_none_or(|regex| regex.is_match(name)) {
            let result = check();
            failures += usize::from(result.is_err());
            result.map_or_else(
                |error| println!("FAIL {name}: {error:#}"),
                |()| println!("ok   {name}"),
            );
        }
    };
    judge("package list", &|| corpus.compare(&["list", "-deps", "./..."]));
    for program in entries(corpus.directory).iter().filter(|path| path.is_dir()) {
        judge(&name_of(program), &|| corpus.compare(&["run", &format!("./{}", name_of(program))]));
    }
    let packages = run_checked(corpus.command(&tools.go).arg("list").args(&tested))?.text();
    for package in packages.lines() {
        judge(package, &|| corpus.test(package));
    }
    Ok(failures == 0)
}

struct Corpus<'a> {
    tools: &'a Tools,
    directory: &'a Path,
}

impl Corpus<'_> {
    fn command(&self, tool: &Path) -> Command {
        self.tools.command(tool, self.directory)
    }

    fn compare(&self, arguments: &[&str]) -> Result<()> {
        let ours = run_checked(self.command(&self.tools.gannet).args(arguments))?.text();
        let stock = run_checked(self.command(&self.tools.go).args(arguments))?.text();
        let same = ours.lines().zip(stock.lines()).take_while(|(a, b)| a == b).count();
        let [got, wanted] = [&ours, &stock].map(|text| text.lines().nth(same).unwrap_or_default());
        ensure!(ours == stock, "line {} is `{got:.100}`, not `{wanted:.100}`", same + 1);
        Ok(())
    }

    fn test(&self, package: &str) -> Result<()> {
        let test = |tool| run_checked(self.command(tool).args(["test", "-vet=off", package]));
        match test(&self.tools.gannet) {
            Err(error) if test(&self.tools.go).is_ok() => Err(error),
            Err(error) => {
                println!("note {package} fails with the stock toolchain too: {error:#}");
                Ok(())
            }
            Ok(_) => Ok(()),
        }
    }
}
