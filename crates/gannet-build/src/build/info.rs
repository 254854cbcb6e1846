//! What an executable records about its own build: modules, settings and default `GODEBUG`.

use std::collections::BTreeMap;
use std::fmt::Write;

use gannet_base::Diagnostic;

use super::link::Purpose;
use super::vcs::Revision;
use crate::load::NAMED_FILES;
use crate::modules::{GoVersion, Module};
use crate::{Error, GO_RELEASE, Graph, Package, PackageId, Result, Session, Variant, fail};

/// Programs for releases before this one get its behaviour.
const OLDEST_DEFAULTS: u32 = 20;

/// The `GODEBUG` settings that give a program the behaviour of the release it was written for.
pub fn default_godebug(session: &Session, graph: &Graph, main: &Package) -> Result<String> {
    let (language, listed) = graph.debug_defaults.clone().unwrap_or((GO_RELEASE, Vec::new()));
    if language == GO_RELEASE && listed.is_empty() && main.debug.is_empty() {
        return Ok(String::new());
    }
    let table =
        session.files.read_text(&session.toolchain.source().join("internal/godebugs/table.go"))?;
    let entries = || table.lines().filter(|line| line.trim_start().starts_with("{Name:"));
    let is_known =
        |key: &str| key == "default" || entries().any(|entry| field(entry, "Name") == Some(key));
    if let Some((key, _)) = listed.iter().find(|(key, _)| !is_known(key)) {
        fail!("the module's godebug setting `{key}` does not exist");
    }
    let mut settings: BTreeMap<_, _> =
        listed.iter().map(|(key, value)| (&**key, &**value)).collect();
    for (location, text) in &main.debug {
        match text
            .split_once('=')
            .filter(|(key, value)| is_known(key) && !value.contains([',', ' ']))
        {
            Some((key, value)) => _ = settings.insert(key, value),
            None => {
                let message = format!("`{text}` is not a GODEBUG setting of the form key=value");
                return Err(Error::Source(vec![Diagnostic::at(*location, message)]));
            }
        }
    }
    let chosen =
        settings.remove("default").and_then(|name| GoVersion::parse(name.strip_prefix("go")?));
    let release = chosen.map_or(language, |version| version.minor).max(OLDEST_DEFAULTS);
    for entry in entries() {
        let changed = field(entry, "Changed").and_then(|number| number.parse().ok()).unwrap_or(0);
        if let Some((name, old)) =
            field(entry, "Name").zip(field(entry, "Old")).filter(|_| release < changed)
        {
            settings.entry(name).or_insert(old);
        }
    }
    Ok(settings.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","))
}

/// A field of a one-line composite literal.
fn field<'a>(entry: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = entry.split_once(&format!("{name}: "))?;
    Some(rest.split([',', '}']).next()?.trim_matches('"'))
}

/// The text that `debug.ReadBuildInfo` parses. The last of `packages` is the program's root.
pub fn build_info(
    session: &Session,
    graph: &Graph,
    packages: &[PackageId],
    godebug: &str,
    purpose: Purpose,
) -> Result<String> {
    let main = &graph.packages[packages[packages.len() - 1]];
    let wants_revision = main.variant == Variant::Plain
        && main.import_path != NAMED_FILES
        && session.settings.stamp_vcs.unwrap_or(purpose == Purpose::Keep);
    let own = main.module.as_deref();
    let revision = match own.filter(|module| wants_revision && module.is_main()) {
        Some(module) => Revision::of(session, module)?,
        None => None,
    };

    let mut text = format!("path\t{}\n", main.import_path);
    let own_version = revision.as_ref().and_then(|revision| revision.version.as_deref());
    own.inspect(|module| write_module(&mut text, "mod", module, own_version));
    let modules = packages.iter().filter_map(|&id| graph.packages[id].module.as_deref());
    let mut modules: BTreeMap<_, _> = modules.map(|module| (&module.id.path, module)).collect();
    own.inspect(|module| _ = modules.remove(&module.id.path));
    modules.values().for_each(|module| write_module(&mut text, "dep", module, None));

    let mut settings = build_settings(session, godebug);
    if let Some(Revision { commit, time, is_modified, .. }) = revision {
        let vcs = [("vcs", "git".to_owned()), ("vcs.revision", commit), ("vcs.time", time)];
        settings.extend(vcs.into_iter().filter(|(_, value)| !value.is_empty()));
        settings.push(("vcs.modified", is_modified.to_string()));
    }
    for (key, value) in settings {
        let needs_quotes = value.contains([' ', '\t', '\r', '\n', '"', '`']);
        let value = if needs_quotes { serde_json::Value::from(value).to_string() } else { value };
        _ = writeln!(text, "build\t{key}={value}");
    }
    Ok(text)
}

fn write_module(text: &mut String, word: &str, module: &Module, version: Option<&str>) {
    let or_devel = |version: &'_ str| {
        if version.is_empty() { "(devel)".to_owned() } else { version.to_owned() }
    };
    let version = or_devel(version.unwrap_or(&module.id.version));
    _ = write!(text, "{word}\t{}\t{version}", module.id.path);
    _ = match &module.replacement {
        Some(to) => {
            writeln!(text, "\n=>\t{}\t{}\t{}\n", to.path, or_devel(&to.version), module.sum)
        }
        None => writeln!(text, "\t{}", module.sum),
    };
}

fn build_settings(session: &Session, godebug: &str) -> Vec<(&'static str, String)> {
    let Session { settings, environment, .. } = session;
    // Linker and C flags often hold paths, which `-trimpath` is there to keep out.
    let shows_paths = !settings.trim_path;
    let optional = [
        ("-asmflags", settings.assembler_flags.written.as_str()),
        ("-buildmode", if settings.pie { "pie" } else { "exe" }),
        // Tools take any other name for gccgo, whose executables they cannot read.
        ("-compiler", "gc"),
        ("-cover", if settings.cover { "true" } else { "" }),
        ("-gcflags", &settings.compiler_flags.written),
        ("-ldflags", if shows_paths { &settings.linker_flags.written } else { "" }),
        ("-race", if settings.race { "true" } else { "" }),
        ("-tags", &settings.tags.join(",")),
        ("-trimpath", if shows_paths { "" } else { "true" }),
        ("DefaultGODEBUG", godebug),
        ("CGO_ENABLED", if session.cgo_enabled { "1" } else { "0" }),
    ];
    let set = optional.into_iter().filter(|(_, value)| !value.is_empty());
    let mut all: Vec<_> = set.map(|(key, value)| (key, value.to_owned())).collect();
    if session.cgo_enabled && shows_paths {
        let names = ["CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS"];
        all.extend(names.map(|name| (name, environment.get(name).unwrap_or_default())));
    }
    let level = format!("v{}", session.amd64_level);
    all.extend([("GOARCH", "amd64".to_owned()), ("GOOS", "linux".to_owned()), ("GOAMD64", level)]);
    all
}
