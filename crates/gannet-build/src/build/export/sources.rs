//! The Go files of a package as a type checker is given them: its own, and those that cgo makes.

use gannet_base::Name;
use gannet_cache::Digest;
use gannet_compile::SourceFile;
use gannet_host::Result;
use gannet_load::{Graph, Package, PackageId, ScannedFile, Variant};

use crate::Session;
use crate::build::Goal;
use crate::build::cgo::Cgo;
use crate::settings::CompilerFlags;

/// What checking a package depends on, beside its imports.
pub struct Sources {
    /// The `N` of its language version.
    pub language: u32,
    pub is_std: bool,
    /// It has no assembly or C, so each function needs a body.
    pub is_complete: bool,
    /// Pairs of an import path as written and the package that it means, where they differ.
    pub import_map: Vec<(Name, Name)>,
    /// The hash of the inputs of its C.
    cgo: Option<Digest>,
    /// The hash of all this, and of its Go files.
    pub digest: Digest,
}

impl Sources {
    pub fn of(session: &Session, graph: &Graph, id: PackageId) -> Result<Self> {
        let (package, release) = (&graph.packages[id], session.toolchain.release());
        let flags = session.settings.compiler_flags.of(package, &session.directory);
        let language = CompilerFlags::parse(flags)?.language(release)?;
        let language = language.unwrap_or(package.language(release));
        let is_std = package.in_distribution && package.variant != Variant::ExternalTests;
        let is_complete =
            !package.in_distribution && !package.uses_cgo() && package.other_files.is_empty();
        let paths = package.imports.iter().map(|import| {
            (Name::new(&import.written), Name::new(&graph.packages[import.package].import_path))
        });
        let import_map: Vec<_> = paths.filter(|(written, meant)| written != meant).collect();
        let cgo = Cgo::of(session, graph, id, Goal::Check)?.map(Cgo::digest).transpose()?;
        let files: Vec<_> = package.go_files.iter().map(|it| (&it.name, it.digest)).collect();
        let digest = Digest::of(&(
            (session.cache.compiler, &session.object_header, &package.import_path),
            (package.variant, package.recorded_directory(session.settings.trim_path)),
            (language, is_std, is_complete, &import_map, cgo, files),
        ));
        Ok(Self { language, is_std, is_complete, import_map, cgo, digest })
    }

    /// The files that are checked as they are. Those that cgo makes follow them.
    pub fn plain(package: &Package) -> impl Iterator<Item = &ScannedFile> {
        package.go_files.iter().map(|file| &**file).filter(|file| !file.imports("C"))
    }

    pub fn generated(
        &self,
        session: &Session,
        graph: &Graph,
        id: PackageId,
    ) -> Result<Vec<SourceFile>> {
        let Some(cgo) = Cgo::of(session, graph, id, Goal::Check)? else { return Ok(Vec::new()) };
        Ok(cgo.translate(None, self.cgo.as_ref())?.take_go_files().collect())
    }
}
