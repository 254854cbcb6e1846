//! The coverage of `test`: where each test writes its counters, and the one profile of them all.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_build::{Build, Context, Digest, Graph, PackageId, Result, Session, absolute, process};
use serde_json::json;

use super::build_tool;
use crate::arguments::{Arguments, TestFlags};

/// The coverage of all the packages under test.
pub struct Coverage<'a> {
    session: &'a Session,
    graph: &'a Graph,
    /// For each package under test that has statements, a file that describes its counters.
    descriptions: BTreeMap<PackageId, Utf8PathBuf>,
    /// Each package's profile is in this directory until all are joined.
    parts: Utf8PathBuf,
    /// What `-coverprofile` names.
    profile: Option<Utf8PathBuf>,
    /// What decides the figures and the profile of a test, beside its own executable.
    pub conditions: String,
}

impl<'a> Coverage<'a> {
    /// Nothing, unless tests are to be run with coverage.
    pub fn new(
        session: &'a Session,
        arguments: &Arguments<TestFlags>,
        graph: &'a Graph,
        build: &Build<'_>,
    ) -> Result<Option<Self>> {
        let Some(mode) = session.settings.coverage_mode().filter(|_| !arguments.flags.compile_only)
        else {
            return Ok(None);
        };
        let directory =
            absolute(&session.directory, arguments.flags.flag("outputdir").unwrap_or("."));
        let profile =
            arguments.flags.coverage_profile.as_ref().map(|name| absolute(&directory, name));
        if let Some(path) = &profile {
            fs::write(path, format!("mode: {}\n", mode.name())).cannot("write", path)?;
        }
        let (mut descriptions, mut digests) = (BTreeMap::new(), Vec::new());
        for test in graph.tests.iter().filter(|it| build.is_built(it.root())) {
            let description = build.coverage_description(test.package)?;
            if !description.is_empty() {
                let path = session.scratch_directory()?.join("covmeta.0");
                fs::write(&path, &description).cannot("write", &path)?;
                descriptions.insert(test.package, path);
                digests.push(Digest::of_bytes(&description));
            }
        }
        let others = (!session.settings.covered_packages.is_empty()).then_some(digests);
        Ok(Some(Self {
            conditions: Digest::of(&(profile.is_some(), others)).to_string(),
            session,
            graph,
            descriptions,
            parts: session.scratch_directory()?,
            profile,
        }))
    }

    /// The profile that the test of `package` wrote, if one was asked for.
    pub fn written_by(&self, package: PackageId) -> Option<Vec<u8>> {
        fs::read(self.part(package)).ok()
    }

    /// Takes the profile of a remembered pass.
    pub fn restore(&self, package: PackageId, profile: &[u8]) -> Result<()> {
        fs::write(self.part(package), profile).cannot("write", self.part(package))
    }

    /// Adds the flags that tell the test of `package` where to write. Gives its `GOCOVERDIR`.
    pub fn direct(&self, package: PackageId, flags: &mut Vec<String>) -> Result<Utf8PathBuf> {
        let directory = self.session.scratch_directory()?;
        flags.push(format!("-test.gocoverdir={directory}"));
        flags.extend(
            self.profile.as_ref().map(|_| format!("-test.coverprofile={}", self.part(package))),
        );
        if !self.session.settings.covered_packages.is_empty() {
            // Packages that the test does not link count against it too.
            let (packages, files): (Vec<_>, Vec<_>) = (self.descriptions.iter())
                .map(|(id, path)| (&self.graph.packages[*id].import_path, path.as_str()))
                .unzip();
            let (list, path) = (
                json!({"ImportPaths": packages, "MetaFileFragments": files}),
                directory.join("metafiles.txt"),
            );
            fs::write(&path, list.to_string()).cannot("write", &path)?;
        }
        Ok(directory)
    }

    /// Whether `package` has any statement that is counted.
    pub fn has_statements(&self, package: PackageId) -> bool {
        self.descriptions.contains_key(&package)
    }

    /// Writes the profile. The statements of packages without tests are in it, as never run.
    pub fn finish(&self) -> Result<()> {
        let Some(path) = &self.profile else { return Ok(()) };
        let untested = self.graph.tests.iter().filter(|test| test.main.is_none());
        let mut converter = None;
        for (id, description) in
            untested.filter_map(|it| self.descriptions.get_key_value(&it.package))
        {
            let converter = match &mut converter {
                Some(path) => path,
                none => none.insert(build_tool(self.session, "cmd/covdata")?),
            };
            let mut command = Command::new(converter);
            command.current_dir(description.parent().unwrap_or(Utf8Path::new("/")));
            command.args(["textfmt", "-i=.", "-o", self.part(*id).as_str()]);
            process::run_tool(command)?;
        }
        let mut profile = fs::File::options().append(true).open(path).cannot("write", path)?;
        for test in &self.graph.tests {
            let part = fs::read_to_string(self.part(test.package)).unwrap_or_default();
            let (_mode, blocks) = part.split_once('\n').unwrap_or_default();
            profile.write_all(blocks.as_bytes()).cannot("write", path)?;
        }
        Ok(())
    }

    fn part(&self, package: PackageId) -> Utf8PathBuf {
        self.parts.join(package.to_string())
    }
}
