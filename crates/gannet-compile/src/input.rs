//! What a caller tells the compiler about one package.

use gannet_base::Name;
use gannet_lower::{Coverage, Instruments, PointerChecks};
use gannet_opt::Switches;
use gannet_target::Target;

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
    /// Its code will not be generated.
    pub is_only_checked: bool,
    /// The files that its `go:embed` patterns match.
    pub embeds: Embeds,
    /// Prefix rewrites for the file names that the executable records. An empty replacement
    /// removes the prefix and the slash after it.
    pub trim_path: Vec<(String, String)>,
    /// The coverage counters that the `cover` tool has put in its files.
    pub coverage: Option<Coverage>,
    /// The profile that guides it, of which it needs only its own part.
    pub profile: gannet_profile::Profile,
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
    /// `-d=work`: list the functions that are lowered and optimized, and not taken from a record.
    pub list_work: bool,
    /// A function that its profile gives no weight takes next to no time.
    pub has_dense_profile: bool,
    /// What to explain.
    pub question: Option<crate::Question>,
    /// What the code is for.
    pub target: Target,
    /// `-d=checkptr`: how closely `unsafe.Pointer` is watched, unless `-race` decides.
    pub pointer_checks: Option<PointerChecks>,
    /// The `-d` switches for debugging the compiler.
    pub switches: Switches,
}

impl Options {
    /// Takes in one part of a `-d` flag, or gives nothing if the compiler has no such switch.
    pub fn set_switch(&mut self, switch: &str) -> Option<()> {
        match switch.split_once(['=', ':']).unwrap_or((switch, "1")) {
            ("", _) => {}
            ("libfuzzer", value @ ("0" | "1")) => self.target.fuzz = value == "1",
            ("checkptr", "0") => self.pointer_checks = Some(PointerChecks::Off),
            ("checkptr", "1") => self.pointer_checks = Some(PointerChecks::On),
            ("checkptr", "2") => self.pointer_checks = Some(PointerChecks::OnHeap),
            ("work", "1") => self.list_work = true,
            // This is the stock compiler's name for it.
            ("ssa/check/on", "1") => self.switches.verify = true,
            _ => self.switches.set(switch)?,
        }
        Some(())
    }

    /// What to explain, for the user or for `-m`.
    pub(crate) fn question(&self) -> Option<crate::Question> {
        self.question.clone().or(self.list_remarks.then(crate::Question::default))
    }

    /// Whether the passes show positions, which must then be real ones.
    pub(crate) fn shows_positions(&self) -> bool {
        self.question().is_some() || self.switches.dumps_any()
    }

    pub(crate) fn instruments(&self) -> Instruments {
        let Target { race, fuzz, .. } = self.target;
        let usual = if race { PointerChecks::On } else { PointerChecks::Off };
        Instruments { races: race, edges: fuzz, pointers: self.pointer_checks.unwrap_or(usual) }
    }

    pub(crate) fn for_optimizer(&self) -> gannet_opt::Options {
        let &Self { no_optimize, no_inline, has_dense_profile, target, .. } = self;
        let switches = self.switches.clone();
        gannet_opt::Options { no_optimize, no_inline, has_dense_profile, target, switches }
    }
}
