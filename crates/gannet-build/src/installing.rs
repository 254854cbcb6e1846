//! Where `install` puts what it makes.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::{Context, Error, Result, fail};
use gannet_load::{Graph, Package, PackageId};

use crate::Session;
use crate::build::install;

impl Session {
    /// The file that the program or C library `package` is installed as.
    pub fn install_target(&self, graph: &Graph, package: &Package) -> Result<Utf8PathBuf> {
        let workspace = package.workspace.as_deref().filter(|_| !package.is_named_files());
        let has_no_place = graph.is_of_go_path && !package.in_distribution && workspace.is_none();
        let (label, directory) = (package.label(), &package.directory);
        match (self.settings.library, self.archive_target(package)) {
            (Some(_), Some(target)) => Ok(target),
            (Some(library), None) => Err(Error::Unsupported(format!(
                "Gannet installs with -buildmode={} only a package that is in GOPATH",
                library.mode()
            ))),
            _ if has_no_place && self.environment.get("GOBIN").is_none() => {
                fail!("{label} has no import path in GOPATH, so set GOBIN to install {directory}")
            }
            _ => Ok(self
                .install_directory(workspace)?
                .join(self.file_name(package.executable_name()))),
        }
    }

    /// The file under `pkg` that a package of `GOPATH` has.
    fn archive_target(&self, package: &Package) -> Option<Utf8PathBuf> {
        let workspace = package.workspace.as_ref().filter(|_| !package.is_named_files())?;
        let (settings, platform) = (&self.settings, self.platform_folder());
        let parts = [
            Some(platform.as_str()),
            settings.install_suffix.as_deref(),
            settings.race.then_some("race"),
            (settings.pie && self.is_movable()).then_some("shared"),
        ];
        let folder = Vec::from_iter(parts.into_iter().flatten()).join("_");
        Some(workspace.join(format!("pkg/{folder}/{}.a", package.import_path)))
    }

    /// Writes the export data of those of `packages` that are in `GOPATH` under `pkg`, where tools look for it.
    pub fn install_archives(&self, graph: &Graph, packages: &[PackageId]) -> Result<()> {
        let target = |id: PackageId| self.archive_target(&graph.packages[id]);
        let wanted = packages.iter().copied();
        let wanted = wanted.filter(|&id| !graph.packages[id].is_program() && target(id).is_some());
        for (id, file) in self.export_files(graph, &Vec::from_iter(wanted))? {
            let file = file?;
            target(id).map_or(Ok(()), |target| self.install_copy(&file.path, &target))?;
        }
        Ok(())
    }

    fn install_copy(&self, file: &Utf8Path, target: &Utf8Path) -> Result<()> {
        let bytes = fs::read(file).cannot("read", file)?;
        if fs::read(target).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        let copy = self.scratch_directory()?.join("archive");
        fs::write(&copy, bytes).cannot("write", &copy)?;
        install(&copy, target).map(drop)
    }
}
