//! Asks Git which revision of the main module is being built.

use std::process::Command;

use camino::Utf8Path;

use crate::files::find_program;
use crate::modules::{Module, compare_versions, is_canonical, split_version};
use crate::process::query;
use crate::{Error, Result, Session};

pub struct Revision {
    /// Empty before the first commit, as is `time`.
    pub commit: String,
    pub time: String,
    pub is_modified: bool,
    /// The module's version, from a tag or made up from the last one.
    pub version: Option<String>,
}

impl Revision {
    /// The state of the repository that holds `module`, if one does.
    pub fn of(session: &Session, module: &Module) -> Result<Option<Self>> {
        let root = module.directory.ancestors().find(|directory| directory.join(".git").exists());
        let can_ask = find_program("git").is_some() || session.settings.stamp_vcs == Some(true);
        let Some(root) = root.filter(|_| can_ask) else { return Ok(None) };
        let status = git(root, &["status", "--porcelain"]).map_err(|error| {
            Error::Message(format!(
                "cannot read the state of {root}; use -buildvcs=false\n\t{error}"
            ))
        })?;
        let format = ["log", "-1", "--format=%H %cd", "--date=format-local:%Y-%m-%dT%H:%M:%SZ"];
        let log = git(root, &format).unwrap_or_default();
        let (commit, time) = log.trim().split_once(' ').unwrap_or_default();
        let (commit, time) = (commit.to_owned(), time.to_owned());
        let mut revision = Self { commit, time, is_modified: !status.is_empty(), version: None };
        if module.directory == root && !revision.commit.is_empty() {
            let suffix = if revision.is_modified { "+dirty" } else { "" };
            revision.version = Some(revision.module_version(root, &module.id.path) + suffix);
        }
        Ok(Some(revision))
    }

    fn module_version(&self, root: &Utf8Path, path: &str) -> String {
        let last = path.rsplit(['/', '.']).next().unwrap_or_default();
        let major =
            Some(last).filter(|it| it.strip_prefix('v').is_some_and(|n| n.parse::<u32>().is_ok()));
        let fits = |tag: &&str| {
            let own = tag.split('.').next();
            is_canonical(tag)
                && !tag.contains('+')
                && if major.is_some() { own == major } else { matches!(own, Some("v0" | "v1")) }
        };
        let highest = |relation| {
            let tags = git(root, &["tag", "--list", "v*", relation, "HEAD"]).unwrap_or_default();
            tags.lines().filter(fits).max_by(|a, b| compare_versions(a, b)).map(str::to_owned)
        };
        highest("--points-at").unwrap_or_else(|| {
            let time: String = self.time.chars().filter(char::is_ascii_digit).collect();
            let base = pseudo_version_base(highest("--merged").as_deref(), major.unwrap_or("v0"));
            format!("{base}{time}-{:.12}", self.commit)
        })
    }
}

/// The start of a version that sorts just after `tag`.
fn pseudo_version_base(tag: Option<&str>, major: &str) -> String {
    match tag.map(|tag| (tag, split_version(tag))) {
        None => format!("{major}.0.0-"),
        Some((tag, (_, Some(_)))) => format!("{tag}.0."),
        Some((_, (numbers, None))) => {
            let (start, patch) = numbers.rsplit_once('.').unwrap_or_default();
            format!("v{start}.{}-0.", patch.parse::<u64>().unwrap_or(0).saturating_add(1))
        }
    }
}

fn git(root: &Utf8Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    command.current_dir(root).env("TZ", "UTC").args(["-c", "log.showsignature=false"]);
    query(command.args(arguments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pseudo_version_sorts_after_its_tag() {
        let bases =
            [None, Some("v1.2.3"), Some("v1.2.3-rc.1")].map(|tag| pseudo_version_base(tag, "v0"));
        assert_eq!(bases, ["v0.0.0-", "v1.2.4-0.", "v1.2.3-rc.1.0."]);
    }
}
