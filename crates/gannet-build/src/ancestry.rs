//! Finds out what the go command that started Gannet through `-toolexec` was asked to do.
//!
//! It tells its tools nothing of that, so its command line is read from `/proc`.

use std::fs;

use gannet_host::{Environment, Result, split_flag};

/// The commands that run tools.
const VERBS: [&str; 9] =
    ["build", "fix", "generate", "install", "list", "run", "test", "tool", "vet"];

/// The command line of a go command.
#[derive(Default)]
pub struct GoCommand {
    verb: String,
    /// `GOFLAGS`, and then the words after the verb.
    words: Vec<String>,
}

impl GoCommand {
    /// The nearest one above this process. A wrapper such as `time` may stand between them.
    pub fn above() -> Result<Self> {
        let ancestors = std::iter::successors(Some(std::os::unix::process::parent_id()), parent);
        let mut command = ancestors.take(8).find_map(Self::of_process).unwrap_or_default();
        command.words.splice(..0, Environment::of_user().words("GOFLAGS", "")?);
        Ok(command)
    }

    fn of_process(id: u32) -> Option<Self> {
        let line = fs::read(format!("/proc/{id}/cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_terminator('\0').skip(1).map(str::to_owned);
        let mut verb = words.next()?;
        if let Some(("C", attached)) = split_flag(&verb) {
            verb = words.nth(usize::from(attached.is_none()))?;
        }
        VERBS.contains(&verb.as_str()).then(|| Self { verb, words: words.collect() })
    }

    /// Whether it compiles packages only to get their export data for an analysis.
    pub fn only_analyzes(&self) -> bool {
        matches!(self.verb.as_str(), "fix" | "vet")
    }

    /// Whether it is `go test`, and runs vet without having been asked to.
    pub fn vets_unasked(&self) -> bool {
        let own = self.words.iter().filter_map(|word| split_flag(word));
        let last = own.take_while(|flag| flag.0 != "args").filter(|flag| flag.0 == "vet").last();
        self.verb == "test" && last.is_none_or(|(_, value)| value == Some(""))
    }
}

fn parent(id: &u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
}
