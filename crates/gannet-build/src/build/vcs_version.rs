//! The version that a commit would have if its module were published: a tag, or a pseudo-version.

use std::fs;

use camino::Utf8Path;
use gannet_cache::{Digest, Reach};
use gannet_host::{Stamp, below, join};
use gannet_modules::{Manifest, Role, Series, canonical, compare_versions, split_version};

use super::vcs::{Checkout, git};
use crate::Session;

/// Gives nothing if the module at `path` could not be fetched from this commit.
pub fn module_version(
    session: &Session,
    root: &Utf8Path,
    checkout: &Checkout,
    path: &str,
) -> Option<String> {
    let top = parse(&fs::read(root.join("go.mod")).ok()?)?;
    let series = Series::of(path).filter(|_| !checkout.commit.is_empty())?;
    let folder = below(series.stem, Series::of(&top.module)?.stem)?;
    let tags =
        git(root, &["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]).ok()?;
    let depth = Stamp::of(root.join(".git/shallow"));
    let subject = (path, folder, &checkout.commit, &tags, depth);
    let key = Digest::of(&("module version", session.cache.compiler, subject));
    session.cache.get(key, Reach::Local).unwrap_or_else(|| {
        let version = History { root, checkout, series, folder }.version();
        // Without this record the next build only asks Git again.
        _ = session.cache.put(key, Reach::Local, &version);
        version
    })
}

fn parse(bytes: &[u8]) -> Option<Manifest> {
    Manifest::parse("go.mod".into(), bytes, Role::Dependency).ok()
}

struct History<'a> {
    root: &'a Utf8Path,
    checkout: &'a Checkout,
    series: Series<'a>,
    /// What the module's path adds to that of the repository's own. Its tags start with this.
    folder: &'a str,
}

struct Tag {
    /// Without metadata.
    version: String,
    /// It has no metadata, and so can be the version itself.
    is_exact: bool,
}

impl History<'_> {
    fn version(&self) -> Option<String> {
        let commit = &self.checkout.commit;
        let manifest = self.committed_manifest();
        // A repository from before modules may use any major version at its bare path.
        let is_legacy = manifest.is_none() && self.folder.is_empty() && self.series.major.is_none();
        let major = manifest.as_ref().and_then(|it| Some(Series::of(&it.module)?.major));
        if !is_legacy && major != Some(self.series.major) {
            return None;
        }
        let is_usable = |tag: &Tag| is_legacy || self.series.admits(&tag.version);
        let mut here = self.tags(&["--points-at", commit]).into_iter();
        let version = here.rfind(|tag| tag.is_exact && is_usable(tag)).map(|tag| tag.version);
        let version = version.unwrap_or_else(|| {
            let last = self.tags(&["--merged", commit]).into_iter().rfind(is_usable);
            let major = self.series.major.unwrap_or("v0");
            let base = pseudo_version_base(last.as_ref().map(|tag| tag.version.as_str()), major);
            let time: String = self.checkout.time.chars().filter(char::is_ascii_digit).collect();
            format!("{base}{time}-{commit:.12}")
        });
        Some(if self.series.admits(&version) { version } else { version + "+incompatible" })
    }

    /// The module's tags that pass Git's `filter`, from the lowest version to the highest.
    fn tags(&self, filter: &[&str]) -> Vec<Tag> {
        let arguments = [&["for-each-ref", "--format=%(refname)"], filter, &["refs/tags"]].concat();
        let tag = |name: &str| {
            let written = below(name, &join("refs/tags", self.folder))?;
            let version = canonical(written)?.trim_end_matches("+incompatible").to_owned();
            let is_exact = written == version;
            written.starts_with(&version).then_some(Tag { version, is_exact })
        };
        let listing = git(self.root, &arguments).unwrap_or_default();
        let mut tags: Vec<_> = listing.lines().filter_map(tag).collect();
        tags.sort_by(|a, b| compare_versions(&a.version, &b.version));
        tags
    }

    /// The module may be in a folder named for its major version, or in the one above that.
    fn committed_manifest(&self) -> Option<Manifest> {
        let versioned = self.series.major.map(|major| join(self.folder, major));
        versioned.as_deref().into_iter().chain([self.folder]).find_map(|folder| {
            let file = format!("{}:{}", self.checkout.commit, join(folder, "go.mod"));
            parse(git(self.root, &["cat-file", "blob", &file]).ok()?.as_bytes())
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
