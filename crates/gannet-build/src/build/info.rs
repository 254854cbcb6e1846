//! What an executable records about its own build: modules, settings and default `GODEBUG`.

use std::collections::BTreeMap;
use std::fmt::Write;

use gannet_host::Result;
use gannet_load::{Graph, Package, PackageId, Variant, godebug};
use gannet_modules::Module;

use super::link::Purpose;
use super::vcs::{Checkout, Revision};
use crate::Session;

/// The `GODEBUG` settings that give a program the behaviour of the release it was written for.
pub fn default_godebug(session: &Session, graph: &Graph, main: &Package) -> Result<String> {
    let (language, listed) = graph
        .debug_defaults
        .as_ref()
        .map_or((session.toolchain.release().minor(), &[][..]), |it| (it.0, &it.1));
    godebug::defaults(
        &session.load_context(),
        language,
        &Vec::from_iter(listed.iter().chain(&main.debug)),
    )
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
    let is_usually_stamped = purpose == Purpose::Keep && main.variant == Variant::Plain;
    let revision = Revision::of(session, main, is_usually_stamped)?;
    let own = main.module.as_deref();

    let mut text = format!("path\t{}\n", main.import_path);
    let own_version = revision.as_ref().and_then(|revision| revision.version.as_deref());
    own.inspect(|module| write_module(&mut text, "mod", module, own_version));
    let modules = packages.iter().filter_map(|&id| graph.packages[id].module.as_deref());
    let mut modules: BTreeMap<_, _> = modules.map(|module| (&module.id.path, module)).collect();
    own.inspect(|module| _ = modules.remove(&module.id.path));
    modules.values().for_each(|module| write_module(&mut text, "dep", module, None));

    let mut settings = build_settings(session, godebug, main);
    if let Some(Checkout { commit, time, is_modified }) = revision.map(|it| it.checkout) {
        let vcs = [("vcs", "git".to_owned()), ("vcs.revision", commit), ("vcs.time", time)];
        settings.extend(vcs.into_iter().filter(|(_, value)| !value.is_empty()));
        settings.push(("vcs.modified", is_modified.to_string()));
    }
    settings.push(("gannet.version", env!("CARGO_PKG_VERSION").to_owned()));
    for (key, value) in settings {
        let value = value.replace('\n', " ");
        let needs_quotes = value.contains([' ', '\t', '\r', '"', '`']);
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

fn build_settings(session: &Session, godebug: &str, main: &Package) -> Vec<(&'static str, String)> {
    let Session { settings, environment, .. } = session;
    // Linker and C flags often hold paths, which `-trimpath` is there to keep out.
    let shows_paths = !settings.trim_path;
    let profile = main.profile.as_ref().map(|it| it.path.as_path());
    let profile =
        profile.and_then(|it| if shows_paths { Some(it.as_str()) } else { it.file_name() });
    let optional = [
        ("-asmflags", settings.assembler_flags.written.as_str()),
        (
            "-buildmode",
            settings.library.map_or(if settings.pie { "pie" } else { "exe" }, |it| it.mode()),
        ),
        // Tools take any other name for gccgo, whose executables they cannot read.
        ("-compiler", "gc"),
        ("-cover", if settings.cover { "true" } else { "" }),
        ("-gcflags", &settings.compiler_flags.written),
        ("-ldflags", if shows_paths { &settings.linker_flags.written } else { "" }),
        ("-pgo", profile.unwrap_or_default()),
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
    all.extend(session.platform.variables());
    all
}
