//! One run of the vet tool: what it is told, and what is remembered of it.
//!
//! A run without findings stands while the package's files, the facts of its imports and the
//! shapes of their export data do. Findings hold paths and positions, so they stand only while no
//! source has changed at all. So does any run of another tool, whose facts may hold those too.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{Digest, Reach};
use gannet_host::{Context, Result};
use gannet_load::{Package, PackageId, ScannedFile, Variant, is_source_name};
use gannet_modules::Module;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Unit, Vet, VetReport};
use crate::build::assemble::is_go_assembly;
use crate::build::export::{Exports, Sources};

#[derive(Serialize, Deserialize)]
struct Record {
    facts: Option<Digest>,
    report: VetReport,
    /// The hash of all source and of where it is, if the record stands for no other.
    only_for: Option<Digest>,
}

impl Vet<'_> {
    /// The report of an earlier run, if that stands.
    pub(super) fn remembered(&self, id: PackageId, unit: &Unit<'_>) -> Option<VetReport> {
        let (key, exact) = self.keys(id, unit, &self.ignored_files(id, unit)).ok()?;
        let Record { facts, report, only_for } = self.exports.known(key, Reach::Shared)?;
        let is_whole = facts.is_none_or(|blob| self.exports.is_trusted(blob));
        (is_whole && only_for.is_none_or(|it| it == exact)).then(|| {
            facts.inspect(|&blob| _ = self.facts[id].set(blob));
            report
        })
    }

    pub(super) fn run(&self, id: PackageId, unit: &Unit<'_>) -> Result<VetReport> {
        let Exports { session, graph, .. } = *self.exports;
        let (package, ignored) = (&graph.packages[id], self.ignored_files(id, unit));
        let (key, exact) = self.keys(id, unit, &ignored)?;
        let work = session.scratch_directory()?;
        let (config, path) = (self.config(id, unit, &ignored, &work)?, work.join("vet.cfg"));
        fs::write(&path, config.to_string()).cannot("write", &path)?;
        let mut command = session.tool("vet");
        if let Some(other) = &self.request.tool {
            let settings = command.get_envs().filter(|it| it.0 != "GOGC" && it.0 != "GOMEMLIMIT");
            let mut own = Command::new(other);
            own.envs(settings.filter_map(|(name, value)| Some((name, value?))));
            command = own;
        }
        command.current_dir(if package.directory.is_dir() { &package.directory } else { &work });
        command.args(self.flags(id)).arg(path);
        let files = Sources::plain(package).chain(assembly(package));
        let printed = session.timed("vet", &package.label(), || {
            package.while_unchanged(&session.files, files, || session.run(command))
        });
        // Importers can use the facts of a package that has findings.
        let facts = fs::read(work.join("facts")).ok().filter(|bytes| !bytes.is_empty());
        let facts = facts.map(|bytes| session.cache.put_blob(&bytes)).transpose()?;
        facts.inspect(|&blob| _ = self.facts[id].set(blob));
        let output = fs::read(work.join("output")).unwrap_or_default();
        let report =
            VetReport { output: String::from_utf8_lossy(&output).into(), printed: printed? };
        let is_clean = matches!(report.output.trim(), "" | "{}") && report.printed.is_empty();
        let only_for = (!is_clean || self.tool.is_some()).then_some(exact);
        let record = Record { facts, report, only_for };
        if self.ignored_files(id, unit) == ignored {
            session.cache.put(key, Reach::Shared, &record)?;
        }
        Ok(record.report)
    }

    /// The key of the record, and the hash for its `only_for`.
    fn keys(&self, id: PackageId, unit: &Unit<'_>, ignored: &Ignored) -> Result<(Digest, Digest)> {
        let Exports { session, graph, .. } = *self.exports;
        let package = &graph.packages[id];
        let (mut shapes, mut origins) = (Vec::new(), Vec::new());
        for (import, described) in self.exports.imports_of(id) {
            shapes.push(self.exports.summary(import)?.shape);
            origins.push(described.origins);
        }
        let facts = unit.informants.iter().filter_map(|&informant| {
            Some((&graph.packages[informant].import_path, self.facts[informant].get()?))
        });
        let assembly: Vec<_> = assembly(package).map(|file| (&file.name, file.digest)).collect();
        let module = module_of(package).map(|it| (&it.id.path, &it.id.version));
        let key = Digest::of(&(
            ("vet", self.tool, self.flags(id), unit.test.is_some()),
            (self.exports.sources(id)?.digest, assembly, ignored, module, self.language(package)),
            (shapes, Vec::from_iter(facts)),
        ));
        let replacements = Vec::from_iter(session.files.replacements());
        Ok((key, Digest::of(&(&package.directory, origins, replacements))))
    }

    /// The source files of a package's directory that build constraints leave out.
    fn ignored_files(&self, id: PackageId, unit: &Unit<'_>) -> Ignored {
        let Exports { session, graph, .. } = *self.exports;
        let package = &graph.packages[id];
        let is_own_directory =
            package.variant != Variant::ExternalTests && !package.is_named_files();
        let Some(test) = unit.test.filter(|_| is_own_directory) else { return Vec::new() };
        let used = test.packages().iter().map(|&id| &graph.packages[id]);
        let used = used.flat_map(|it| it.go_files.iter().chain(&it.other_files));
        let used: gannet_base::IndexSet<_> = used.map(|file| &file.name).collect();
        let entries = session.files.list(&package.directory).unwrap_or_default().into_iter();
        let names = entries.map(|it| it.0).filter(|it| is_source_name(it) && !used.contains(it));
        let hashed = |name: String| {
            let digest = Digest::of_file(session.files.actual(&package.directory.join(&name)));
            Some((name, digest.ok()?))
        };
        names.filter_map(hashed).collect()
    }

    fn language(&self, package: &Package) -> String {
        match module_of(package) {
            Some(Module { go: Some(line), .. }) => format!("go{line}"),
            Some(module) => format!("go1.{}", module.language()),
            None => format!("go{}", self.exports.session.toolchain.go_version()),
        }
    }

    /// What the tool is told. The files that it needs beside the user's are written into `work`.
    fn config(
        &self,
        id: PackageId,
        unit: &Unit<'_>,
        ignored: &Ignored,
        work: &Utf8Path,
    ) -> Result<Value> {
        let Exports { session, graph, .. } = *self.exports;
        let package = &graph.packages[id];
        let actual = |name: &String| session.files.actual(&package.directory.join(name)).to_owned();
        let write = |name: &str, text: &[u8]| -> Result<Utf8PathBuf> {
            fs::write(work.join(name), text).cannot("write", name).map(|()| work.join(name))
        };
        let blob_path =
            |blob| session.cache.require_blob(blob).map(|()| session.cache.blob_path(blob));
        let mut files: Vec<_> = Sources::plain(package).map(|file| actual(&file.name)).collect();
        for file in self.exports.sources(id)?.generated(session, graph, id)? {
            let name = Utf8Path::new(file.path.as_str()).file_name().unwrap_or_default();
            files.push(write(name, &file.text)?);
        }

        let mut imports: Vec<_> =
            package.imports.iter().map(|it| (&it.written, it.package)).collect();
        let (mut facts, mut added) = (BTreeMap::new(), String::new());
        for &informant in &unit.informants {
            let Some(&blob) = self.facts[informant].get() else { continue };
            let path = &graph.packages[informant].import_path;
            facts.insert(path, blob_path(blob)?);
            // An import that only a tool adds is in no file, so it does not count.
            if !package.go_files.iter().any(|file| file.imports(path)) && self.is_sparing {
                added += &format!("import _ {}\n", json!(path));
                imports.push((path, informant));
            }
        }
        if !added.is_empty() {
            let text = format!("package {}\n{added}", package.name);
            files.push(write("_facts.go", text.as_bytes())?);
        }
        let (mut paths, mut data, mut standard) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (written, import) in imports {
            let Package { import_path: path, in_distribution, .. } = &graph.packages[import];
            paths.insert(written, path);
            standard.extend(in_distribution.then_some((path, true)));
            if self.exports.described(import).is_some() {
                data.insert(path, blob_path(self.exports.file(import)?)?);
            }
        }

        let module = module_of(package);
        Ok(json!({
            "ID": package.import_path,
            "Compiler": "gc",
            "Dir": package.directory,
            "ImportPath": package.import_path,
            "GoVersion": self.language(package),
            "GoFiles": files,
            "NonGoFiles": Vec::from_iter(assembly(package).map(|file| actual(&file.name))),
            "IgnoredFiles": Vec::from_iter(ignored.iter().map(|(name, _)| actual(name))),
            // Tools that were built before Go 1.27 know only these two.
            "ModulePath": module.map(|it| &it.id.path),
            "ModuleVersion": module.map(|it| &it.id.version),
            "Module": module.map(describe_module),
            "ImportMap": paths,
            "PackageFile": data,
            "Standard": standard,
            "PackageVetx": facts,
            "VetxOnly": unit.test.is_none(),
            "VetxOutput": work.join("facts"),
            "Stdout": work.join("output"),
        }))
    }
}

/// The names and hashes of the files that build constraints leave out.
type Ignored = Vec<(String, Digest)>;

fn assembly(package: &Package) -> impl Iterator<Item = &ScannedFile> {
    package.other_files.iter().map(|file| &**file).filter(|file| is_go_assembly(package, file))
}

fn module_of(package: &Package) -> Option<&Module> {
    package.module.as_deref().filter(|_| !package.in_distribution)
}

fn describe_module(module: &Module) -> Value {
    json!({
        "Path": module.id.path,
        "Version": module.id.version,
        "Replace": module.replacement.as_ref().map(|it| json!({"Path": it.path, "Version": it.version})),
        "Main": module.is_main(),
        "Dir": module.directory,
        "GoMod": module.directory.join("go.mod"),
        "GoVersion": module.go.map(|line| line.to_string()),
    })
}
