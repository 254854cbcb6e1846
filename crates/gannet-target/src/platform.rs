//! The systems and the processors, and how the go command's settings name them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Feature;

/// A system on a processor: what `GOOS`, `GOARCH` and the architecture's own variable say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Platform {
    /// The operating system.
    pub system: System,
    /// The processor.
    pub architecture: Architecture,
}

impl Platform {
    /// Whether it sets this build tag.
    pub fn has_tag(self, tag: &str) -> bool {
        tag == self.system.name()
            || tag == "unix" && self.system != System::Windows
            || self.architecture.has_tag(tag)
    }

    /// The variables by which the distribution's tools are told of it.
    pub fn variables(self) -> [(&'static str, String); 3] {
        let Self { system, architecture } = self;
        [
            ("GOARCH", architecture.name().to_owned()),
            ("GOOS", system.name().to_owned()),
            (architecture.variable(), architecture.setting()),
        ]
    }

    /// What a C compiler needs to be told, so that its code goes with Go's.
    pub fn c_flags(self) -> &'static [&'static str] {
        use Architecture::{Amd64, Arm64};
        match (self.system, self.architecture) {
            (System::Linux, Amd64 { .. }) => &["-fPIC", "-m64", "-pthread"],
            (System::Linux, Arm64 { .. }) => &["-fPIC", "-pthread"],
            (System::Windows, _) => &["-m64", "-mthreads"],
            (System::Darwin, Amd64 { .. }) => {
                &["-fPIC", "-arch", "x86_64", "-pthread", "-fno-common", "-Qunused-arguments"]
            }
            (System::Darwin, Arm64 { .. }) => {
                &["-fPIC", "-arch", "arm64", "-pthread", "-fno-common", "-Qunused-arguments"]
            }
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.system.name(), self.architecture.name())
    }
}

/// An operating system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum System {
    /// `GOOS=linux`.
    #[default]
    Linux,
    /// `GOOS=windows`.
    Windows,
    /// `GOOS=darwin`, which is macOS.
    Darwin,
}

impl System {
    /// Its value of `GOOS`.
    pub fn name(self) -> &'static str {
        ["linux", "windows", "darwin"][self as usize]
    }

    /// The system that has this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        [Self::Linux, Self::Windows, Self::Darwin].into_iter().find(|it| it.name() == name)
    }

    /// What the name of an executable ends with.
    pub fn executable_suffix(self) -> &'static str {
        if self == Self::Windows { ".exe" } else { "" }
    }

    /// Whether executables are position-independent unless the user says otherwise.
    pub fn prefers_movable(self, race: bool) -> bool {
        self == Self::Darwin || self == Self::Windows && !race
    }

    /// Whether the compiler and the assembler get `-shared` for such an executable.
    pub fn marks_movable_code(self) -> bool {
        self != Self::Windows
    }

    /// The usual compilers for C and for C++.
    pub fn c_compilers(self) -> [&'static str; 2] {
        if self == Self::Darwin { ["clang", "clang++"] } else { ["gcc", "g++"] }
    }

    /// Whether the system walks stacks by itself. It is told how each function sets up its frame,
    /// and takes that to happen once, at the entry.
    pub fn unwinds_frames(self) -> bool {
        self == Self::Windows
    }

    /// Whether the linker writes DWARF 4 in place of DWARF 5.
    pub fn has_older_dwarf(self) -> bool {
        self == Self::Darwin
    }
}

/// An instruction set, with the extensions that may be taken for granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Architecture {
    /// `GOARCH=amd64`.
    Amd64 {
        /// The `N` of `GOAMD64=vN`.
        level: u8,
    },
    /// `GOARCH=arm64`.
    Arm64 {
        /// The `M` and `N` of `GOARM64=vM.N`.
        version: (u8, u8),
        /// It has atomic updates in one instruction.
        lse: bool,
        /// It has the instructions for cryptography.
        crypto: bool,
    },
}

impl Default for Architecture {
    fn default() -> Self {
        Self::Amd64 { level: 1 }
    }
}

impl Architecture {
    /// The oldest processor of the architecture that has this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::default(), Self::Arm64 { version: (8, 0), lse: false, crypto: false }];
        all.into_iter().find(|it| it.name() == name)
    }

    /// Its value of `GOARCH`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 { .. } => "amd64",
            Self::Arm64 { .. } => "arm64",
        }
    }

    /// The variable that chooses among its extensions.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Amd64 { .. } => "GOAMD64",
            Self::Arm64 { .. } => "GOARM64",
        }
    }

    /// The value of its [variable](Self::variable).
    pub fn setting(self) -> String {
        match self {
            Self::Amd64 { level } => format!("v{level}"),
            Self::Arm64 { version: (major, minor), lse, crypto } => {
                let option = |is_on, text| if is_on { text } else { "" };
                let lse = option(lse && (major, minor) == (8, 0), ",lse");
                format!("v{major}.{minor}{lse}{}", option(crypto, ",crypto"))
            }
        }
    }

    /// This architecture with another [setting](Self::setting). The error lists the valid ones.
    pub fn with_setting(self, setting: &str) -> Result<Self, &'static str> {
        if let Self::Amd64 { .. } = self {
            let &[b'v', level @ b'1'..=b'4'] = setting.as_bytes() else {
                return Err("v1, v2, v3 or v4");
            };
            return Ok(Self::Amd64 { level: level - b'0' });
        }
        let (version, options) = setting.split_at(setting.find(',').unwrap_or(setting.len()));
        let options = || options.split(',').skip(1);
        match *version.as_bytes() {
            [b'v', major @ b'8', b'.', minor @ b'0'..=b'9']
            | [b'v', major @ b'9', b'.', minor @ b'0'..=b'5']
                if options().all(|it| matches!(it, "lse" | "crypto")) =>
            {
                let version = (major - b'0', minor - b'0');
                let [lse, crypto] = ["lse", "crypto"].map(|name| options().any(|it| it == name));
                Ok(Self::Arm64 { version, lse: lse || version > (8, 0), crypto })
            }
            _ => Err("v8.0 to v8.9 or v9.0 to v9.5, which `,lse` and `,crypto` may follow"),
        }
    }

    fn has_tag(self, tag: &str) -> bool {
        let Some(rest) = tag.strip_prefix(self.name()) else { return false };
        match (self, rest.as_bytes()) {
            (_, []) => true,
            (Self::Amd64 { level }, &[b'.', b'v', wanted @ b'1'..=b'9']) => wanted - b'0' <= level,
            (Self::Arm64 { version, .. }, &[b'.', b'v', major, b'.', minor @ b'0'..=b'9']) => {
                // Version 9.0 has all that 8.5 has, and so on.
                match (version.0, major) {
                    (8, b'8') | (9, b'9') => minor - b'0' <= version.1,
                    (9, b'8') => minor - b'0' <= version.1 + 5,
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// The macro that tells assembly of its extensions, if there is one.
    pub fn assembly_macro(self) -> Option<String> {
        match self {
            Self::Amd64 { level } => Some(format!("GOAMD64_v{level}")),
            Self::Arm64 { lse, .. } => lse.then(|| "GOARM64_LSE".to_owned()),
        }
    }

    /// Whether every processor has `feature`, so that code need not ask.
    pub fn has(self, feature: Feature) -> bool {
        match (self, feature) {
            (Self::Amd64 { level }, Feature::Rounding | Feature::PopCount) => level >= 2,
            (Self::Amd64 { level }, Feature::FusedMultiplyAdd) => level >= 3,
            (Self::Arm64 { lse, .. }, Feature::AtomicUpdates) => lse,
            _ => true,
        }
    }

    /// How many integer registers carry arguments, and how many float registers.
    pub fn argument_registers(self) -> [usize; 2] {
        match self {
            Self::Amd64 { .. } => [9, 15],
            Self::Arm64 { .. } => [16, 16],
        }
    }

    /// The bytes that count as one in the runtime's tables of instructions.
    pub fn pc_unit(self) -> u32 {
        match self {
            Self::Amd64 { .. } => 1,
            Self::Arm64 { .. } => 4,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arm64(setting: &str) -> Result<Architecture, &'static str> {
        Architecture::named("arm64").unwrap().with_setting(setting)
    }

    #[test]
    fn goarm64_is_a_version_and_then_options() {
        for (setting, lse) in [("v8.0", false), ("v8.0,lse,crypto", true), ("v9.5,crypto", true)] {
            let read = arm64(setting).unwrap();
            assert_eq!((read.setting(), read.has(Feature::AtomicUpdates)), (setting.into(), lse));
        }
        for wrong in ["", "v8", "v9.6", "v8.0,", "v8.0,sve", "lse", "v8.10"] {
            assert!(arm64(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_version_sets_the_tags_of_those_that_it_includes() {
        let platform = Platform { system: System::Darwin, architecture: arm64("v9.1").unwrap() };
        for tag in ["darwin", "unix", "arm64", "arm64.v8.0", "arm64.v8.6", "arm64.v9.1"] {
            assert!(platform.has_tag(tag), "{tag}");
        }
        for tag in ["linux", "amd64.v1", "arm64be", "arm64.v8.7", "arm64.v9.2", "arm64.v7.0"] {
            assert!(!platform.has_tag(tag), "{tag}");
        }
        assert!(!Platform { system: System::Windows, ..Platform::default() }.has_tag("unix"));
    }
}
