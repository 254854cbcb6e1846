//! Checks Go text that is held in memory.

use gannet_base::{Diagnostic, Interface, Name, Source};
use gannet_target::Release;
use gannet_types::{Config, Package};

pub const LATEST_LANGUAGE: u32 = Release::Go1_27.minor();

/// The packages checked so far, which later ones can import.
pub struct World {
    pub release: Release,
    pub is_only_checked: bool,
    pub interfaces: Vec<Interface>,
}

impl Default for World {
    fn default() -> Self {
        Self { release: Release::Go1_27, is_only_checked: false, interfaces: Vec::new() }
    }
}

impl World {
    pub fn check(
        &mut self,
        path: &str,
        language: u32,
        text: &[u8],
    ) -> Result<Package, Vec<Diagnostic>> {
        let config = Config {
            release: self.release,
            path: Name::new(path),
            import_map: &[],
            language,
            is_std: false,
            is_complete: true,
            is_only_checked: self.is_only_checked,
            trim_path: &[],
        };
        let source = Source::new(Name::new(&format!("/src/{path}.go")), text.to_vec());
        let package = gannet_types::check(config, [source], &self.interfaces)?;
        self.interfaces.push(Interface::open(package.export()).expect("an export is an interface"));
        Ok(package)
    }

    pub fn accept(&mut self, path: &str, text: &str) -> Package {
        self.check(path, LATEST_LANGUAGE, text.as_bytes())
            .unwrap_or_else(|errors| panic!("{errors:#?}"))
    }
}

/// Each error in a package without imports, as `line:column: message`.
pub fn errors(text: &[u8]) -> Vec<String> {
    let errors = World::default().check("p", LATEST_LANGUAGE, text).err().unwrap_or_default();
    let line = |error: Diagnostic| {
        format!("{}:{}: {}", error.place.location.line, error.place.location.column, error.message)
    };
    errors.into_iter().map(line).collect()
}

/// Runs `test` on a thread with the stack that the compiler's threads have.
pub fn with_full_stack(test: impl FnOnce() + Send) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(256 << 20).build();
    pool.expect("a thread can be started").install(test);
}

/// The name and text of each file in `tests/files`.
pub fn test_files() -> Vec<(String, String)> {
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files"));
    let paths = directory.unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap()))
        .collect();
    files.sort();
    files
}

/// The packages of a test file, each of which starts at its package clause, with their first lines.
pub fn packages(text: &str) -> Vec<(u32, String)> {
    let mut packages: Vec<(u32, String)> = Vec::new();
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if line.starts_with("package ") {
            packages.push((number, String::new()));
        }
        packages.last_mut().into_iter().for_each(|(_, text)| *text += line);
    }
    packages
}
