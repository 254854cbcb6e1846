//! Runs the distribution's `cover` tool, which adds counters to a package's source.

use std::fs;

use camino::Utf8Path;
use gannet_base::Name;
use gannet_cache::{Digest, Reach};
use gannet_compile::{CounterMode, Coverage, SourceFile};
use gannet_host::{Context, Error, Result, fail};
use gannet_load::{NAMED_FILES, Package};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Session;

/// The name of the file that declares the counters.
const COUNTERS_FILE: &str = "_counters.go";
/// What the names of a package's counters start with.
const PREFIX: &str = "goCover_0_";

/// What the tool made of a package.
#[derive(Serialize, Deserialize)]
pub struct Covered {
    /// The name and new text of each file that is not a test, in order of their names.
    files: Vec<(String, Vec<u8>)>,
    counters: Vec<u8>,
    /// What the compiler is to be told, as JSON.
    config: String,
    /// A file that describes the counters. It is empty if there are none.
    pub description: Vec<u8>,
}

impl Covered {
    /// Nothing, unless the package is to have counters.
    pub fn of(session: &Session, package: &Package) -> Result<Option<Self>> {
        let Some(mode) = package.coverage else { return Ok(None) };
        let digests: Vec<_> = package.covered_files().map(|it| (&it.name, it.digest)).collect();
        let place = (&package.import_path, &package.directory, module_path(package));
        let tool = (session.cache.compiler, &session.object_header, mode.name());
        let key = Digest::of(&("cover", tool, place, digests));
        let known = session.cache.get(key, Reach::Shared).filter(|_| !session.settings.rebuild_all);
        if known.is_some() {
            return Ok(known);
        }
        let work = session.scratch_directory()?;
        let covered =
            session.timed("cover", &package.label(), || run(session, package, mode, &work))?;
        session.cache.put(key, Reach::Shared, &covered)?;
        Ok(Some(covered))
    }

    /// The new text of the file `name`, unless it is a test.
    pub fn text(&self, name: &str) -> Option<&[u8]> {
        let index = self.files.binary_search_by(|file| file.0.as_str().cmp(name)).ok()?;
        Some(&self.files[index].1)
    }

    pub fn counters(&self, package: &Package) -> SourceFile {
        let path = Name::new(package.directory.join(COUNTERS_FILE).as_str());
        SourceFile { path, text: self.counters.clone() }
    }

    pub fn coverage(&self) -> Result<Coverage> {
        parse_coverage(&self.config)
    }
}

/// What the counters' description records of a package beside its import path.
pub fn recorded_place(package: &Package) -> (&str, Option<&Utf8Path>) {
    (module_path(package), (package.import_path == NAMED_FILES).then_some(&*package.directory))
}

fn module_path(package: &Package) -> &str {
    package.module.as_ref().map_or("", |module| &module.id.path)
}

fn run(
    session: &Session,
    package: &Package,
    mode: CounterMode,
    work: &Utf8Path,
) -> Result<Covered> {
    let write = |name: &str, bytes: &[u8]| fs::write(work.join(name), bytes).cannot("write", name);
    let read = |name: &str| fs::read(work.join(name)).cannot("read", name);
    let request = json!({
        "PkgPath": package.import_path,
        "PkgName": package.name,
        "ModulePath": module_path(package),
        "Local": package.import_path == NAMED_FILES,
        "Granularity": "perblock",
        "OutConfig": "config",
        "EmitMetaFile": "description",
    });
    write("request", request.to_string().as_bytes())?;
    let mut names: Vec<_> = package.covered_files().map(|file| file.name.as_str()).collect();
    names.sort_unstable();
    let outputs: Vec<_> = (0..=names.len()).map(|index| format!("{index}.go")).collect();
    write("outputs", outputs.join("\n").as_bytes())?;

    let paths: Vec<_> = names.iter().map(|name| package.path_of(name)).collect();
    let mut command = session.tool("cover");
    command.current_dir(work).args(["-pkgcfg", "request", "-outfilelist", "outputs"]);
    command.args(["-mode", mode.name(), "-var", PREFIX]);
    command.args(paths.iter().map(|path| session.files.actual(path)));
    package.while_unchanged(&session.files, package.covered_files(), || session.run(command))?;

    let files = paths.iter().zip(names).zip(&outputs[1..]);
    let files =
        files.map(|((path, name), output)| Ok((name.to_owned(), placed(path, &read(output)?))));
    Ok(Covered {
        files: files.collect::<Result<_>>()?,
        counters: read(&outputs[0])?,
        config: String::from_utf8_lossy(&read("config")?).into_owned(),
        description: read("description")?,
    })
}

/// The tool puts a line directive ahead of a file's own text. This makes it name `path` and not an
/// overlay's file, and drops the byte-order mark that would now be on the second line.
fn placed(path: &Utf8Path, text: &[u8]) -> Vec<u8> {
    let own = text.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
    let own = own.strip_prefix("\u{feff}".as_bytes()).unwrap_or(own);
    [format!("//line {path}:1:1\n").as_bytes(), own].concat()
}

/// Reads what the tool wrote for the compiler.
pub fn parse_coverage(text: &str) -> Result<Coverage> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Config {
        meta_var: String,
        meta_len: u32,
        meta_hash: String,
        counter_prefix: String,
        pkg_id_var: String,
        counter_mode: String,
        counter_granularity: String,
    }
    let config: Config = serde_json::from_str(text)
        .map_err(|cause| Error::Message(format!("the -coveragecfg file is not valid: {cause}")))?;
    let hash = u128::from_str_radix(&config.meta_hash, 16).ok();
    let Some((hash, mode)) = hash.zip(CounterMode::named(&config.counter_mode)) else {
        fail!("the -coveragecfg file has no valid hash and mode");
    };
    Ok(Coverage {
        description: Name::new(&config.meta_var),
        description_len: config.meta_len,
        hash: hash.to_be_bytes(),
        package_id: Name::new(&config.pkg_id_var),
        prefix: config.counter_prefix,
        mode,
        is_per_function: config.counter_granularity == "perfunc",
    })
}
