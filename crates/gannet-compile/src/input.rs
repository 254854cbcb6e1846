//! What a caller tells the compiler about one package.

use gannet_base::Name;
use gannet_lower::{Coverage, Instruments, PointerChecks};

/// One package to compile.
#[derive(Clone, Debug)]
pub struct Input {
    /// The import path that names its symbols and items: `main` for a command.
    pub path: Name,
    /// Its Go files.
    pub files: Vec<SourceFile>,
    /// Pairs of an import path as written and the package that it means, where they differ.
    pub import_map: Vec<(Name, Name)>,
    /// The `N` of its language version, `go1.N`.
    pub language: u32,
    /// It belongs to the standard library.
    pub is_std: bool,
    /// It has no assembly or C, so each function needs a body.
    pub is_complete: bool,
    /// The files that its `go:embed` patterns match.
    pub embeds: Embeds,
    /// Prefix rewrites for the file names that the executable records. An empty replacement
    /// removes the prefix and the slash after it.
    pub trim_path: Vec<(String, String)>,
    /// The coverage counters that the `cover` tool has put in its files.
    pub coverage: Option<Coverage>,
    /// How to generate code.
    pub options: Options,
}

/// A Go source file.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// Its absolute path.
    pub path: Name,
    /// Its contents, as saved.
    pub text: Vec<u8>,
}

/// The files that `go:embed` directives name.
#[derive(Clone, Debug, Default)]
pub struct Embeds {
    /// Each pattern, with the names of the files that it matches.
    pub patterns: Vec<(String, Vec<String>)>,
    /// Each file's name and contents.
    pub files: Vec<(String, Vec<u8>)>,
}

/// Settings that change the generated code or what is printed beside it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Options {
    /// `-N`: no optimization beyond what the runtime needs.
    pub no_optimize: bool,
    /// `-l`: no inlining.
    pub no_inline: bool,
    /// `-dwarf=false`: tell debuggers nothing.
    pub no_dwarf: bool,
    /// `-S`: list the assembly.
    pub list_assembly: bool,
    /// `-m`: list the remarks on inlining and escapes.
    pub list_remarks: bool,
    /// What to explain.
    pub question: Option<crate::Question>,
    /// `-shared`: the code goes into a position-independent executable.
    pub shared: bool,
    /// `-race`: tell the race detector of each access.
    pub race: bool,
    /// `-d=libfuzzer`: count the edges of control flow, for the fuzzer.
    pub fuzz: bool,
    /// The `N` of `GOAMD64=vN`.
    pub amd64_level: u8,
    /// The comma-separated parts of each `-d` flag: switches for debugging the compiler.
    pub debug: Vec<String>,
}

impl Options {
    pub(crate) fn instruments(&self) -> Instruments {
        let level = self.debug.iter().rev().find_map(|switch| switch.strip_prefix("checkptr"));
        let pointers = match level {
            Some("=0") => PointerChecks::Off,
            Some("=2") => PointerChecks::OnHeap,
            None if !self.race => PointerChecks::Off,
            _ => PointerChecks::On,
        };
        Instruments { races: self.race, edges: self.fuzz, pointers }
    }

    pub(crate) fn for_optimizer(&self) -> gannet_opt::Options {
        let &Self { no_optimize, no_inline, race, amd64_level, .. } = self;
        gannet_opt::Options { no_optimize, no_inline, race, amd64_level, debug: self.debug.clone() }
    }
}
