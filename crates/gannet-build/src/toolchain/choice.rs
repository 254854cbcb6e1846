//! Which release `GOTOOLCHAIN` and the `go` and `toolchain` lines ask for.

use super::{Search, Toolchain, release_of};
use crate::files::Files;
use crate::modules::{GoVersion, Root};
use crate::{Environment, Error, Reporter, Result, fail};

/// A release other than the installed one.
#[derive(Debug, PartialEq, Eq)]
struct Choice {
    name: String,
    may_download: bool,
}

impl Toolchain {
    /// The distribution that the go command would switch to from this one, or else this one.
    pub(crate) fn switch(
        self,
        environment: &Environment,
        root: Option<Root>,
        files: &Files,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let setting = environment.get("GOTOOLCHAIN").unwrap_or("local".into());
        let wishes = || root.map(|root| root.wishes(files)).unwrap_or_default();
        let Some(Choice { name, may_download }) = choose(&setting, &self.version, wishes)? else {
            return Ok(self);
        };
        if release_of(&name).is_none() {
            return Err(Error::Unsupported(format!("the toolchain {name} is asked for")));
        }
        let mut search = Search { reporter, tried: Vec::new() };
        let found = search.on_path(&name).or_else(|| {
            let go = self.root.join("bin/go");
            let downloaded = may_download.then(|| search.downloaded(environment, &name))?;
            downloaded.or_else(|| search.through_go(&go, &name))
        });
        found.ok_or_else(|| {
            let tried = search.tried.join("\n\t");
            Error::Message(format!(
                "the toolchain {name} is asked for, and is not to be had; \
                 GOTOOLCHAIN=local would use {}\n\t{tried}",
                self.version
            ))
        })
    }
}

/// `wishes` gives the `go` and `toolchain` lines.
fn choose(
    setting: &str,
    installed: &str,
    wishes: impl FnOnce() -> (Option<GoVersion>, Option<String>),
) -> Result<Option<Choice>> {
    let (first, policy) = match setting.split_once('+') {
        None if matches!(setting, "auto" | "path") => ("local", Some(setting)),
        None => (setting, None),
        Some((first, policy)) => (first, Some(policy)),
    };
    let mut name = if first == "local" { installed } else { first }.to_owned();
    let mut release = GoVersion::of_toolchain(&name);
    if first != "local" && release.is_none() || !matches!(policy, None | Some("auto" | "path")) {
        fail!("GOTOOLCHAIN={setting} should be like local, auto, path, go1.26.0 or go1.26.0+auto");
    }
    let (go, toolchain) = policy.map(|_| wishes()).unwrap_or_default();
    if toolchain.as_deref() != Some("default") {
        for wish in toolchain.into_iter().chain(go.map(GoVersion::toolchain)) {
            // A language version is met by its release candidates too.
            let needed = go.filter(|go| go.toolchain() == wish).or(GoVersion::of_toolchain(&wish));
            if needed > release {
                (name, release) = (wish, needed);
            }
        }
    }
    Ok((name != installed).then_some(Choice { name, may_download: policy != Some("path") }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(setting: &str, go: &str, toolchain: Option<&str>) -> Option<String> {
        let wishes = || (GoVersion::parse(go), toolchain.map(str::to_owned));
        choose(setting, "go1.26.3", wishes).unwrap().map(|choice| choice.name)
    }

    #[test]
    fn the_latest_wish_wins_where_switching_is_allowed() {
        assert_eq!(chosen("local", "1.27", Some("go1.28.0")), None);
        assert_eq!(chosen("auto", "1.26", Some("go1.26.2")), None);
        assert_eq!(chosen("auto", "1.27", Some("default")), None);
        assert_eq!(chosen("go1.25.0+auto", "1.26.3", None), None);
        assert_eq!(chosen("auto", "1.26.4", Some("go1.26.5")).unwrap(), "go1.26.5");
        assert_eq!(chosen("path", "1.27", Some("go1.26.5")).unwrap(), "go1.27.0");
        assert_eq!(chosen("go1.26.1", "1.27", None).unwrap(), "go1.26.1");
    }

    #[test]
    fn a_malformed_setting_is_refused() {
        for setting in ["1.26.0", "latest", "local+always", "auto+path", "go1.26.0/../x"] {
            assert!(choose(setting, "go1.26.3", Default::default).is_err(), "{setting}");
        }
    }
}
