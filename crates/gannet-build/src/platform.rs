//! What a build is for, and what follows from that for its tools and its executables.

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::system::HOST;
use gannet_host::{Environment, Error, Result, fail, find_program, variable};
use gannet_target::{Architecture, Platform, System};

use crate::Session;

/// The platform that the settings ask for, if Gannet builds for it.
pub(crate) fn platform(environment: &Environment) -> Result<Platform> {
    let [os, arch] = [("GOOS", HOST[0]), ("GOARCH", HOST[1])]
        .map(|(name, default)| environment.get(name).unwrap_or(default.to_owned()));
    let refuse = |what| Err(Error::Unsupported(format!("Gannet does not build for {what}")));
    let is_previewed =
        || variable("GANNET_PREVIEW").is_some_and(|it| it.split(',').any(|it| it == os));
    let (system, architecture) = match (System::named(&os), Architecture::named(&arch)) {
        (None, _) => return refuse(format!("GOOS={os}")),
        (_, None) => return refuse(format!("GOARCH={arch}")),
        (Some(System::Windows), Some(Architecture::Arm64 { .. })) => {
            return refuse(format!("{os}/{arch}"));
        }
        (Some(System::Darwin), _) if !is_previewed() => {
            return refuse(format!("GOOS={os} without GANNET_PREVIEW={os}"));
        }
        (Some(system), Some(architecture)) => (system, architecture),
    };
    let setting = environment.get(architecture.variable());
    match setting.map_or(Ok(architecture), |it| architecture.with_setting(&it)) {
        Ok(architecture) => Ok(Platform { system, architecture }),
        Err(valid) => fail!("{} must be {valid}", architecture.variable()),
    }
}

/// Whether the programs of `platform` are for another kind of machine than this.
fn is_foreign(platform: Platform) -> bool {
    [platform.system.name(), platform.architecture.name()] != HOST
}

/// Whether packages may use cgo. For another kind of machine, that has to be asked for.
pub(crate) fn cgo_enabled(environment: &Environment, platform: Platform) -> bool {
    match is_foreign(platform) {
        true => environment.get("CGO_ENABLED").is_some_and(|value| value == "1"),
        false => environment.cgo_enabled(),
    }
}

impl Session {
    /// The settings for building a tool that has to run on this machine.
    pub(crate) fn host_environment(&self) -> Environment {
        let mut environment = self.environment.clone();
        if is_foreign(self.platform) {
            for (name, value) in [("GOOS", HOST[0]), ("GOARCH", HOST[1]), ("CGO_ENABLED", "0")] {
                environment.set(name, value);
            }
        }
        environment
    }

    /// Whether executables are position-independent.
    pub(crate) fn links_pie(&self) -> bool {
        let settings = &self.settings;
        settings.pie || !settings.exe && self.platform.system.prefers_movable(settings.race)
    }

    /// Whether the compiler and the assembler are to do as for `-shared`.
    pub(crate) fn is_movable(&self) -> bool {
        self.links_pie() && self.platform.system.marks_movable_code()
    }

    /// The name of the file for the executable `name`.
    pub fn file_name(&self, name: &str) -> String {
        format!("{name}{}", self.platform.system.executable_suffix())
    }

    /// The words that come before an executable to run it: those of `-exec`, or else the program
    /// that the user has for running the target's executables, if there is one.
    pub fn launcher(&self, named: &[String]) -> Vec<String> {
        if !named.is_empty() || !is_foreign(self.platform) {
            return named.to_vec();
        }
        let found = find_program(&format!("go_{}_exec", self.platform_folder()));
        Vec::from_iter(found.map(String::from))
    }

    /// Where `install` puts executables. Those for another kind of machine have a folder of their own.
    pub(crate) fn install_directory(&self, workspace: Option<&Utf8Path>) -> Result<Utf8PathBuf> {
        let directory = match workspace.filter(|_| self.environment.get("GOBIN").is_none()) {
            Some(workspace) => workspace.join("bin"),
            None => self.environment.install_directory()?,
        };
        match (is_foreign(self.platform), self.environment.get("GOBIN")) {
            (false, _) => Ok(directory),
            (true, None) => Ok(directory.join(self.platform_folder())),
            (true, Some(_)) => fail!(
                "programs for {} are not installed in GOBIN; unset it, or use `gannet build -o`",
                self.platform
            ),
        }
    }

    pub(crate) fn platform_folder(&self) -> String {
        self.platform.to_string().replace('/', "_")
    }

    /// The `error` of a step of cgo, with the likely cause if the C compiler is this machine's own.
    pub(crate) fn blame_c_compiler(&self, error: Error) -> Error {
        if !is_foreign(self.platform) || self.environment.get("CC").is_some() {
            return error;
        }
        let advice = format!(
            "cgo for {} needs a C compiler for that target: name one in CC, or set CGO_ENABLED=0",
            self.platform
        );
        match error {
            Error::Tool(text) => Error::Tool(format!("{}\n{advice}\n", text.trim_end())),
            Error::Message(text) => Error::Message(format!("{text}; {advice}")),
            other => other,
        }
    }
}
