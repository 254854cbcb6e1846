//! `--watch`: runs a command again whenever one of its files changes.
//!
//! Each run is a process of its own, so memory does not grow. Changes are found by polling the
//! directories of the packages that the user can edit, which works on any file system.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use camino::Utf8PathBuf;
use gannet_build::process::Tracked;
use gannet_build::{
    Context, Event, Graph, Reporter, Result, Session, Settings, Stamp, current_directory,
};

use crate::arguments::{Arguments, Verb};

const POLL_INTERVAL: Duration = Duration::from_millis(150);
/// How often the patterns are expanded again, to find new packages and embedded files.
const POLLS_PER_SEARCH: u64 = 20;

pub fn watch(arguments: &Arguments) -> Result<u8> {
    let program = std::env::current_exe().cannot("find", "Gannet's own executable")?;
    let mut watched = Watched { paths: vec![current_directory()?], embedded: Vec::new() };
    loop {
        // While the packages cannot be loaded, the last list of them stands.
        let loaded = Watched::load(arguments);
        let can_load = loaded.is_ok();
        watched = loaded.unwrap_or(watched);
        let before = watched.stamps();
        let status =
            Tracked::spawn(Command::new(&program).args(&arguments.words_for_once))?.wait()?;
        eprintln!(
            "gannet: {}; waiting for changes",
            if status.success() { "ok" } else { "failed" }
        );
        for poll in 1.. {
            if watched.stamps() != before {
                break;
            }
            sleep(POLL_INTERVAL);
            if can_load && poll % POLLS_PER_SEARCH == 0 {
                watched = Watched::load(arguments).unwrap_or(watched);
            }
        }
        // An editor may save in several steps.
        sleep(POLL_INTERVAL / 3);
    }
}

/// The command itself says whatever there is to say.
struct Silent;

impl Reporter for Silent {
    fn report(&self, _: Event<'_>) {}
}

struct Watched {
    /// Files, and directories in which source files count.
    paths: Vec<Utf8PathBuf>,
    embedded: Vec<Utf8PathBuf>,
}

impl Watched {
    fn load(arguments: &Arguments) -> Result<Self> {
        let terminal = Arc::new(Silent);
        let settings = Settings { keep_work: false, ..arguments.settings.clone() };
        let session = Session::new(settings, arguments.environment.clone(), terminal)?;
        let with_tests = arguments.with_tests || arguments.verb == Verb::Test;
        let graph = Graph::load(&session, &arguments.operands, with_tests)?;
        let (mut paths, mut embedded) = (graph.module_files.clone(), Vec::new());
        paths.push(session.directory.clone());
        for package in graph.packages.as_slice().iter().filter(|package| package.is_editable()) {
            paths.push(package.directory.clone());
            embedded.extend(package.embedded_paths());
        }
        paths.sort();
        paths.dedup();
        Ok(Self { paths, embedded })
    }

    /// Outputs and editors' own files are left out, or each run would set off the next.
    fn stamps(&self) -> BTreeMap<Utf8PathBuf, Option<Stamp>> {
        let mut files = self.embedded.clone();
        for path in &self.paths {
            match path.read_dir_utf8() {
                Ok(entries) => {
                    let sources = entries
                        .flatten()
                        .filter(|entry| gannet_build::is_source_name(entry.file_name()));
                    files.extend(sources.map(|entry| entry.into_path()));
                }
                Err(_) => files.push(path.clone()),
            }
        }
        files.into_iter().map(|path| (path.clone(), Stamp::of(path))).collect()
    }
}
