//! Stands in for the stock compiler, one package at a time, under `go build -toolexec=gannet`.
//!
//! The go command lists only a package's direct imports. So each archive carries a self-contained
//! interface, with a copy of every item that its own items reach. So it does its spellings, from
//! which export data is written.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Command;

use camino::Utf8Path;
use gannet_base::{Interface, Name, bundle_interface};
use gannet_cache::Cache;
use gannet_compile::{Embeds, Input, Instances, Options, SourceFile};
use gannet_export::{Closure, Description, Setting, package_definition};
use gannet_host::process::query;
use gannet_host::{
    Context, Environment, Error, Files, Result, absolute, current_directory, fail, flag_value,
    release_of, split_flag, supported_releases,
};
use gannet_object::AssemblySymbols;
use gannet_object::archive::{Archive, INTERFACE_MEMBER, PackageObject, find_member};
use gannet_target::{Release, Target};
use serde::Deserialize;

use crate::build::{guarded, newest_format, parse_coverage};
use crate::response;
use crate::session::{check_target, object_header, thread_pool, toolchain_named_in};
use crate::settings::CompilerFlags;

/// The member of an archive that holds the package's spellings. The linker skips it.
const SPELLINGS_MEMBER: &str = "__.SPELLINGS";

/// The answer to `compile -V=full`, which the go command puts into its cache keys.
pub fn compiler_version(stock: &Utf8Path) -> Result<String> {
    let line = query(Command::new(stock).arg("-V=full"))?;
    supported_release(&line)?;
    Ok(format!("{} gannet:{:.32}", line.trim(), Cache::compiler_alone()?))
}

/// The release that a tool's answer to `-V`, or the header of an object, names.
fn supported_release(line: &str) -> Result<Release> {
    let name = toolchain_named_in(line);
    release_of(name).ok_or_else(|| {
        Error::Message(format!(
            "Gannet needs {}, but the go command is {name}",
            supported_releases()
        ))
    })
}

/// The stock compiler's command line.
#[derive(Default)]
struct Arguments {
    flags: CompilerFlags,
    /// The flags that name files or the package.
    values: BTreeMap<String, String>,
    files: Vec<String>,
}

impl Arguments {
    fn parse(words: Vec<String>) -> Result<Self> {
        let mut arguments = Self::default();
        let mut words = words.into_iter().chain(CompilerFlags::from_environment()?);
        while let Some(word) = words.next() {
            match split_flag(&word) {
                Some((
                    name @ ("o" | "p" | "D" | "buildid" | "importcfg" | "embedcfg" | "symabis"
                    | "asmhdr" | "coveragecfg" | "pgoprofile"),
                    attached,
                )) => {
                    _ = arguments
                        .values
                        .insert(name.to_owned(), flag_value(name, attached, &mut words)?)
                }
                Some(_) => arguments.flags.take(&word, &mut words)?,
                None => arguments.files.push(word),
            }
        }
        Ok(arguments)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    fn text_of(&self, name: &str) -> Result<Option<String>> {
        self.value(name).map(|path| Files::default().read_text(path.as_ref())).transpose()
    }
}

/// A long command line comes as `@file`, in a form that depends on the release of `stock`.
fn expand_response_files(stock: &Utf8Path, words: &[String]) -> Result<Vec<String>> {
    if !words.iter().any(|word| word.starts_with('@')) {
        return Ok(words.to_vec());
    }
    response::expand(supported_release(&query(Command::new(stock).arg("-V"))?)?, words)
}

/// Does what the `stock` compiler would with these arguments. Gives what `-S` and its like print.
pub fn compile_for_go(stock: &Utf8Path, words: &[String]) -> Result<String> {
    check_target(&Environment::default())?;
    let arguments = Arguments::parse(expand_response_files(stock, words)?)?;
    let Some(target) = arguments.value("o") else { fail!("the compiler needs -o") };
    let config = arguments.text_of("importcfg")?.unwrap_or_default();
    let pairs =
        |verb| config.lines().filter_map(move |line| line.strip_prefix(verb)?.split_once('='));
    let (imports, spellings): (Vec<_>, Vec<_>) =
        pairs("packagefile ").map(|(_, file)| read_tables(file)).collect::<Result<_>>()?;
    let import_map =
        pairs("importmap ").map(|(from, to)| (Name::new(from), Name::new(to))).collect();
    let header = match pairs("packagefile ").next() {
        Some((_, file)) => header_of_archive(file)?,
        None => object_header(
            Command::new(stock.with_file_name("asm")),
            &absolute(&current_directory()?, target).with_file_name(""),
        )?,
    };
    let input = read_input(&arguments, supported_release(&header)?, import_map)?;
    let assembly = AssemblySymbols::parse(&arguments.text_of("symabis")?.unwrap_or_default());

    // The tools are in `pkg/tool/SYSTEM`.
    let root = stock.ancestors().nth(4).unwrap_or(stock);
    let (path, import_map) = (input.path, input.import_map.clone());
    let setting = Setting {
        release: input.options.target.release,
        import_map: &import_map,
        root: root.as_str(),
    };

    let (declarations, exported, asm_header, object, output) =
        thread_pool(None)?.install(|| {
            guarded(|| {
                let mut checked = gannet_compile::check(input, &imports)?;
                let declarations = checked.declarations();
                let description = gannet_export::describe(&mut checked.package, setting, &imports);
                let exported = export(path, description, &spellings, root);
                let asm_header =
                    arguments.value("asmhdr").map(|_| checked.assembly_header(&imports));
                let mut output = checked.generate(&imports, &assembly, &Instances::default())?;
                let object = gannet_compile::encode(&mut output.object, &imports);
                Ok((declarations, exported, asm_header, object, output))
            })
        })?;
    let (build_id, is_main) =
        (arguments.value("buildid").unwrap_or_default(), output.name.as_str() == "main");
    let open = |bytes| Interface::open(bytes).map_err(|cause| Error::Internal(cause.to_string()));
    let own = [&open(declarations)?, &open(output.code)?];
    let mut archive = Archive::new(PackageObject {
        header: &header,
        build_id,
        is_main,
        cgo_directives: output.cgo_directives.as_deref(),
        object,
    });
    archive.add(INTERFACE_MEMBER, &bundle_interface(&own, &Vec::from_iter(&imports)));
    let (spellings, data) = exported;
    archive.add(SPELLINGS_MEMBER, spellings.as_bytes());
    let archive = archive.finish().concat();
    let definition = find_member(&archive, "__.PKGDEF").expect("it is the first member");
    let mut whole = package_definition(&header, build_id, is_main, &data);
    whole.extend_from_slice(&archive[definition.end.next_multiple_of(2)..]);
    if let Some(path) = arguments.value("asmhdr") {
        fs::write(path, asm_header.unwrap_or_default()).cannot("write", path)?;
    }
    fs::write(target, whole).cannot("write", target)?;
    Ok(output.listing)
}

/// The spellings of the package `path` with all that they mention, and its export data.
fn export(
    path: Name,
    description: Description,
    imports: &[Interface],
    root: &Utf8Path,
) -> (Interface, Vec<u8>) {
    let open = |bytes: Vec<u8>| Interface::open(bytes).expect("it was just written");
    let bundle = open(bundle_interface(&[&open(description.spellings)], &Vec::from_iter(imports)));
    let closure = Closure::of(path, &bundle).expect("the imports hold all that they mention");
    let data = closure.write(|| newest_format(root));
    (bundle, data)
}

/// The interface and the spellings in an archive.
fn read_tables(path: &str) -> Result<(Interface, Interface)> {
    let archive = fs::read(path).cannot("read", path)?;
    let table = |name| {
        let Some(member) = find_member(&archive, name) else {
            fail!("{path} was not compiled by Gannet");
        };
        Interface::open(archive[member].to_vec())
            .map_err(|cause| Error::Message(format!("{path}: {cause}")))
    };
    Ok((table(INTERFACE_MEMBER)?, table(SPELLINGS_MEMBER)?))
}

/// Adds Gannet's version to the build information that the `stock` linker is about to be given.
pub fn stamp_for_go(stock: &Utf8Path, words: &[String]) -> Result<()> {
    let words = expand_response_files(stock, words)?;
    let Some([_, path]) = words.windows(2).find(|pair| pair[0] == "-importcfg") else {
        return Ok(());
    };
    let mut config = Files::default().read_text(path.as_ref())?;
    // The information is one quoted string, and these bytes start the mark that ends it.
    if let Some(end) = config.rfind(r"\xf92C1\x86") {
        config
            .insert_str(end, concat!(r"build\tgannet.version=", env!("CARGO_PKG_VERSION"), r"\n"));
    }
    fs::write(path, config).cannot("write", path)
}

/// The header is the first line of the first member.
fn header_of_archive(path: &str) -> Result<String> {
    let lines = BufReader::new(File::open(path).cannot("read", path)?).lines().nth(2);
    Ok(lines.transpose().cannot("read", path)?.unwrap_or_default())
}

fn read_input(
    arguments: &Arguments,
    release: Release,
    import_map: Vec<(Name, Name)>,
) -> Result<Input> {
    let directory = current_directory()?;
    let files = arguments.files.iter().map(|file| {
        let path = absolute(&directory, file);
        Ok(SourceFile { text: Files::default().read(&path)?, path: Name::new(path.as_str()) })
    });
    let flags = arguments.flags.clone();
    let gannet_target::Platform { system, architecture } = check_target(&Environment::default())?;
    Ok(Input {
        path: Name::new(arguments.value("p").unwrap_or("main")),
        files: files.collect::<Result<_>>()?,
        import_map,
        language: flags.language(release)?.unwrap_or(release.minor()),
        is_std: flags.is_std,
        is_complete: flags.is_complete,
        is_only_checked: false,
        embeds: arguments
            .text_of("embedcfg")?
            .map_or(Ok(Embeds::default()), |text| read_embeds(&text))?,
        trim_path: flags.trim_path,
        coverage: arguments.text_of("coveragecfg")?.as_deref().map(parse_coverage).transpose()?,
        profile: match arguments.value("pgoprofile") {
            Some(path) => gannet_load::ProfileFile::read(&Files::default(), path.into())?.contents,
            None => Default::default(),
        },
        options: Options {
            target: Target { release, system, architecture, ..flags.options.target },
            ..flags.options
        },
    })
}

fn read_embeds(text: &str) -> Result<Embeds> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Config {
        patterns: BTreeMap<String, Vec<String>>,
        files: BTreeMap<String, String>,
    }
    let config: Config = serde_json::from_str(text)
        .map_err(|cause| Error::Message(format!("the -embedcfg file is not valid: {cause}")))?;
    let files = config
        .files
        .into_iter()
        .map(|(name, path)| Ok((name, fs::read(&path).cannot("read", path)?)));
    Ok(Embeds {
        patterns: config.patterns.into_iter().collect(),
        files: files.collect::<Result<_>>()?,
    })
}
