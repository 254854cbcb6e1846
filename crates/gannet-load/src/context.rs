//! What the loader works with, and the flags that decide what it loads.

use camino::Utf8Path;
use gannet_cache::Cache;
use gannet_host::{Files, Reporter, Toolchain};
use gannet_target::instrument::CounterMode;

use crate::PackageFlags;

/// All that [`Graph::load`](crate::Graph::load) needs beside the modules and the patterns.
#[derive(Clone, Copy)]
pub struct LoadContext<'a> {
    /// The current directory.
    pub directory: &'a Utf8Path,
    /// The file system, with any overlay.
    pub files: &'a Files,
    /// The Go distribution.
    pub toolchain: &'a Toolchain,
    /// Where downloaded modules are.
    pub module_cache: Option<&'a Utf8Path>,
    /// Where the headers of source files are remembered.
    pub cache: &'a Cache,
    /// It hears of patterns that match nothing.
    pub reporter: &'a dyn Reporter,
    /// `-tags`.
    pub tags: &'a [String],
    /// The distribution's experiments that are on, with commas between them.
    pub experiments: &'a str,
    /// The system and the processor.
    pub platform: gannet_target::Platform,
    /// Packages may use cgo.
    pub cgo_enabled: bool,
    /// A pattern that cannot be loaded becomes a package with an error, as it does for tests.
    pub keeps_going: bool,
    /// `-race`.
    pub race: bool,
    /// `test -fuzz`.
    pub fuzz: bool,
    /// How coverage counters count, if there are to be any.
    pub coverage: Option<CounterMode>,
    /// The patterns of `-coverpkg`.
    pub covered_packages: &'a [String],
    /// Programs are made into libraries for C.
    pub is_library: bool,
    /// `-ldflags`.
    pub linker_flags: &'a PackageFlags,
}

impl LoadContext<'_> {
    /// Whether a build tag is set.
    pub fn has_tag(&self, tag: &str) -> bool {
        let is_up_to = |prefix, last: u32| {
            let number = tag.strip_prefix(prefix).and_then(|digits| digits.parse().ok());
            number.is_some_and(|number| (1..=last).contains(&number))
        };
        let is_on = |experiment| self.experiments.split(',').any(|it| it == experiment);
        tag == "gc"
            || tag == "cgo" && self.cgo_enabled
            || tag == "race" && self.race
            || tag.starts_with("go1.") && is_up_to("go1.", self.toolchain.release().minor())
            || self.platform.has_tag(tag)
            || tag.strip_prefix("goexperiment.").is_some_and(is_on)
            || self.tags.iter().any(|set| set == tag)
    }
}
