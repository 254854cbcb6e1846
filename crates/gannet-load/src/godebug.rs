//! `GODEBUG` defaults: the `godebug` lines of `go.mod` and `go.work`, and `//go:debug` directives.

use std::collections::BTreeMap;

use gannet_base::Location;
use gannet_host::{GoVersion, Result, fail};

use crate::LoadContext;

/// The release whose defaults a program gets if nothing names one.
pub const UNSTATED_DEFAULTS: u32 = 20;

/// A `key=value`, and where it is written.
pub type Setting = (Location, String);

/// The source of the distribution's list of settings, which has one on each line.
struct Table(String);

impl Table {
    fn read(context: &LoadContext<'_>) -> Result<Self> {
        let path = context.toolchain.source().join("internal/godebugs/table.go");
        context.files.read_text(&path).map(Self)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.0.lines().filter(|line| line.trim_start().starts_with("{Name:"));
        lines.filter_map(|line| Some((field(line, "Name")?, line)))
    }

    fn check(&self, context: &LoadContext<'_>, text: &str) -> Result<()> {
        let Some((key, value)) = text.split_once('=').filter(|_| !text.contains([',', ' ', '\t']))
        else {
            fail!("`{text}` is not a GODEBUG setting of the form key=value");
        };
        if key == "default" {
            return match release_named(value) {
                Some(release) if release <= context.toolchain.go_version() => Ok(()),
                Some(_) => {
                    fail!("`{text}` names a later release than {}", context.toolchain.version)
                }
                None => fail!("`{text}` should name a release, as `default=go1.21` does"),
            };
        }
        let Some((_, entry)) = self.entries().find(|&(name, _)| name == key) else {
            fail!("there is no GODEBUG setting `{key}`");
        };
        match field(entry, "Removed").filter(|_| asks_for_removed(entry, value)) {
            Some(minor) => fail!("the GODEBUG setting `{text}` was removed in Go 1.{minor}"),
            None => Ok(()),
        }
    }
}

/// Whether `value` asks for behaviour that went with a removed setting. From Go 1.27 its entry has a
/// function that says so, and before that every value is refused.
fn asks_for_removed(entry: &str, value: &str) -> bool {
    match field(entry, "Old") {
        None => true,
        Some("zero") => value == "0",
        Some("one") => value == "1",
        Some(_) => entry.contains(&format!("== {value:?}")),
    }
}

/// A field of a one-line composite literal.
fn field<'a>(entry: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = entry.split_once(&format!("{name}: "))?;
    Some(rest.split([',', '}']).next()?.trim_matches('"'))
}

fn release_named(value: &str) -> Option<GoVersion> {
    GoVersion::parse(value.strip_prefix("go")?)
}

/// Refuses a setting that this release does not have.
pub fn check(context: &LoadContext<'_>, settings: &[Setting]) -> Result<()> {
    if settings.is_empty() {
        return Ok(());
    }
    let table = Table::read(context)?;
    (settings.iter())
        .try_for_each(|(at, text)| table.check(context, text).map_err(|error| error.located(*at)))
}

/// As [`check`], for the directives of one package, which may set each key once.
pub fn check_directives(context: &LoadContext<'_>, settings: &[Setting]) -> Result<()> {
    check(context, settings)?;
    let mut seen = BTreeMap::new();
    for (location, text) in settings {
        let key = text.split('=').next().unwrap_or_default();
        if let Some(Location { file, line, .. }) = seen.insert(key, *location) {
            let message = format!("`{key}` is set a second time\n\tthe first is at {file}:{line}");
            return Err(crate::Error::Message(message).located(*location));
        }
    }
    Ok(())
}

/// The value that gives a program the behaviour of the release it was written for, except as
/// `settings` say. They have been checked, and the later of two wins.
pub fn defaults(context: &LoadContext<'_>, language: u32, settings: &[&Setting]) -> Result<String> {
    if language == context.toolchain.release().minor() && settings.is_empty() {
        return Ok(String::new());
    }
    let table = Table::read(context)?;
    let mut values = BTreeMap::new();
    values.extend(settings.iter().filter_map(|(_, text)| text.split_once('=')));
    let chosen = values.remove("default").and_then(release_named);
    let release = chosen.map_or(language, |version| version.minor);
    for (name, entry) in table.entries() {
        let changed = field(entry, "Changed").and_then(|number| number.parse().ok()).unwrap_or(0);
        if let Some(old) = field(entry, "Old").filter(|_| release < changed) {
            values.entry(name).or_insert(old);
        }
    }
    Ok(values.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
}
