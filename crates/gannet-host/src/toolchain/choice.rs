//! Which toolchain `GOTOOLCHAIN` and the `go` and `toolchain` lines ask for.

use super::{Search, Toolchain, release_of, supported_releases};
use crate::GoVersion;
use crate::{Environment, Error, Reporter, Result, fail};

/// What a `go.mod` or `go.work` file says about the toolchain.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// Its `go` line.
    pub go: Option<GoVersion>,
    /// Its `toolchain` line.
    pub toolchain: Option<String>,
}

/// A toolchain other than the installed one.
#[derive(Debug, PartialEq, Eq)]
pub struct Choice {
    pub name: String,
    /// What asks for it.
    pub origin: &'static str,
    pub may_download: bool,
}

impl Toolchain {
    /// The distribution that the go command would build with, which is downloaded if need be. Where
    /// there is no go command, or that would use a release that is too old, Gannet obtains one.
    ///
    /// A later release than Gannet knows is [`Error::Unsupported`].
    pub fn choose(
        environment: &mut Environment,
        wishes: impl Fn() -> Wishes,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let start = match Self::installed(environment)? {
            Some(installed) if !installed.is_too_old() => installed,
            old => {
                let choice = old.map(|old| old.choice(environment, &wishes)).transpose()?.flatten();
                let choice = choice.filter(|choice| release_of(&choice.name).is_some());
                let found = Search::new(environment, reporter).stand_in(choice.as_ref())?;
                environment.add_defaults(&found.root.join("go.env"));
                found
            }
        };
        start.switch(environment, wishes, reporter)
    }

    /// The distribution for a module that was fetched by `go get`, and that has this `go` line. If
    /// that is too late for this one, the go command has already downloaded one that will do.
    pub fn at_least(
        self,
        go: GoVersion,
        environment: &Environment,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        if go <= self.go_version() {
            return Ok(self);
        }
        let fetched = Search::new(environment, reporter).latest_downloaded(go.minor);
        let wishes = || Wishes { go: Some(go), toolchain: fetched.map(|it| it.version) };
        self.switch(environment, wishes, reporter)
    }

    fn switch(
        self,
        environment: &Environment,
        wishes: impl FnOnce() -> Wishes,
        reporter: &dyn Reporter,
    ) -> Result<Self> {
        let unknown = |what| {
            Err(Error::Unsupported(format!("{what}, but Gannet needs {}", supported_releases())))
        };
        let chosen = match self.choice(environment, wishes)? {
            Some(Choice { name, .. }) if release_of(&name).is_none() => {
                return unknown(format!("the toolchain {name} is asked for"));
            }
            Some(choice) => {
                let found = Search::new(environment, reporter).switch(&self, &choice)?;
                if found.version != choice.name {
                    let cause = format!("its VERSION says {:?}", found.version);
                    return Err(Self { version: choice.name, ..found }.damaged(&cause));
                }
                found
            }
            None if self.version.is_empty() => {
                return unknown(format!("the Go in {} has no VERSION", self.root));
            }
            None if release_of(&self.version).is_none() => {
                return unknown(format!("{} holds {}", self.root, self.version));
            }
            None => self,
        };
        chosen.damage().map_or(Ok(()), |cause| Err(chosen.damaged(&cause)))?;
        Ok(chosen)
    }

    fn choice(
        &self,
        environment: &Environment,
        wishes: impl FnOnce() -> Wishes,
    ) -> Result<Option<Choice>> {
        choose(environment.get("GOTOOLCHAIN").as_deref().unwrap_or("local"), &self.version, wishes)
    }
}

fn choose(
    setting: &str,
    installed: &str,
    wishes: impl FnOnce() -> Wishes,
) -> Result<Option<Choice>> {
    let (first, policy) = match setting.split_once('+') {
        None if matches!(setting, "auto" | "path") => ("local", Some(setting)),
        None => (setting, None),
        Some((first, policy)) => (first, Some(policy)),
    };
    let name = if first == "local" { installed } else { first }.to_owned();
    let mut release = GoVersion::of_toolchain(&name);
    if first != "local" && release.is_none() || !matches!(policy, None | Some("auto" | "path")) {
        fail!("GOTOOLCHAIN={setting} should be like local, auto, path, go1.26.0 or go1.26.0+auto");
    }
    let mut choice = Choice { name, origin: "GOTOOLCHAIN", may_download: policy != Some("path") };
    // A distribution that names no release was built from source, and may be later than any wish.
    let Wishes { go, toolchain } = policy.and(release).map(|_| wishes()).unwrap_or_default();
    if toolchain.as_deref() != Some("default") {
        let of_toolchain =
            toolchain.map(|it| (GoVersion::of_toolchain(&it), it, "a toolchain line"));
        // A language version is met by its release candidates too.
        let of_go = go.map(|it| (go, it.toolchain(), "a go line"));
        for (needed, name, origin) in of_toolchain.into_iter().chain(of_go) {
            if needed > release {
                (release, choice.name, choice.origin) = (needed, name, origin);
            }
        }
    }
    Ok((choice.name != installed).then_some(choice))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(setting: &str, go: &str, toolchain: Option<&str>) -> Option<String> {
        let wishes =
            || Wishes { go: GoVersion::parse(go), toolchain: toolchain.map(str::to_owned) };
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
