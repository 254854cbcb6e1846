//! The packages that exist only for a test: the package with its test files, the external test
//! package, the program that runs both, and a copy of whatever lies between them.

use std::sync::Arc;

use gannet_host::{Error, Result};
use rustc_hash::FxHashMap;

use crate::folder::Group;
use crate::scan::ScannedFile;
use crate::test_main::TestMain;
use crate::{Import, Loader, Package, PackageId, Variant};

/// The tests of one package.
#[derive(Clone, Debug)]
pub struct Test {
    /// The package under test.
    pub package: PackageId,
    /// The packages that hold its test files.
    pub variants: Vec<PackageId>,
    /// The program that runs them, unless there are no test files.
    pub main: Option<PackageId>,
    /// One of them is declared so that this program cannot call it. The error is its package's.
    pub has_bad_signature: bool,
}

impl Test {
    /// The packages that hold all of its files between them.
    pub fn packages(&self) -> &[PackageId] {
        if self.variants.is_empty() { std::slice::from_ref(&self.package) } else { &self.variants }
    }

    /// The package that has to be built for it.
    pub fn root(&self) -> PackageId {
        self.main.or(self.variants.first().copied()).unwrap_or(self.package)
    }
}

impl Package {
    /// The name that the executable of its tests gets.
    pub fn test_executable_name(&self) -> String {
        let stem = if self.is_named_files() { &self.name } else { self.executable_name() };
        format!("{stem}.test")
    }

    /// Whether it is made of files that were named on the command line.
    pub fn is_named_files(&self) -> bool {
        self.import_path == super::NAMED_FILES
    }

    /// The path that it imports at the place of `error`, if that import led nowhere.
    pub fn failed_import(&self, error: &Error) -> Option<&str> {
        let Error::Source(diagnostics) = error else { return None };
        let place = diagnostics.first()?.place.location;
        let mut sites = self.go_files.iter().flat_map(|file| {
            file.imports.iter().filter(move |import| self.location(file, import) == place)
        });
        let path = sites.next()?.text.as_str();
        (path != "C" && self.imports.iter().all(|import| import.written != path)).then_some(path)
    }
}

impl Loader<'_> {
    pub(super) fn add_test(&mut self, id: PackageId) -> Result<()> {
        let files = self.test_files(id).unwrap_or_else(|error| {
            self.graph.packages[id].errors.push(error);
            Vec::new()
        });
        let mut test =
            Test { package: id, variants: Vec::new(), main: None, has_bad_signature: false };
        if !files.is_empty() {
            let package = &mut self.graph.packages[id];
            if let Some(clause) = files[0].package.as_ref().filter(|_| package.name.is_empty()) {
                package.name = clause.text.strip_suffix("_test").unwrap_or(&clause.text).to_owned();
            }
            let own_name = &package.name;
            let (external, internal): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| {
                let name = file.package.as_ref().map_or("", |name| &name.text);
                name.ends_with("_test") && name != own_name
            });
            let mut program = TestMain::default();
            let inner = self.add_with_tests(id, internal, &mut program);
            let outer =
                (!external.is_empty()).then(|| self.add_external(id, external, &mut program));
            test.variants = inner.into_iter().chain(outer).collect();
            let main = self.add_main(id, &test.variants, &program);
            if let Some(inner) = inner.filter(|&inner| inner != id) {
                self.redirect(main, id, inner);
            }
            (test.main, test.has_bad_signature) = (Some(main), program.has_bad_signature);
        } else if self.graph.packages[id].is_program() && self.graph.packages[id].errors.is_empty()
        {
            // It is not linked, so it needs no `func main`. A plugin has none.
            let library =
                Package { variant: Variant::WithTests, ..self.graph.packages[id].clone() };
            test.variants.push(self.graph.packages.push(library));
        }
        self.graph.tests.push(test);
        Ok(())
    }

    fn variant_of(&self, id: PackageId, variant: Variant) -> Package {
        let base = &self.graph.packages[id];
        let tested = Some(base.import_path.clone());
        let (imports, errors, coverage) = Default::default();
        Package { variant, tested, imports, errors, coverage, ..base.clone() }
    }

    /// The package as its tests see it, unless the directory holds external tests alone.
    fn add_with_tests(
        &mut self,
        id: PackageId,
        tests: Vec<Arc<ScannedFile>>,
        program: &mut TestMain,
    ) -> Option<PackageId> {
        let base = &self.graph.packages[id];
        if tests.is_empty() && !base.is_program() || !base.errors.is_empty() {
            return (!base.go_files.is_empty() || !base.errors.is_empty()).then_some(id);
        }
        let mut package = self.variant_of(id, Variant::WithTests);
        let files = [&package.go_files[..], &tests].concat();
        package.set_go_files(self.context, files, Group::EmbeddedInTests);
        self.find_tests(&mut package, &tests, program);
        Some(self.add_package(package))
    }

    fn add_external(
        &mut self,
        id: PackageId,
        tests: Vec<Arc<ScannedFile>>,
        program: &mut TestMain,
    ) -> PackageId {
        let mut package = self.variant_of(id, Variant::ExternalTests);
        package.import_path += "_test";
        package.other_files.clear();
        package.embedded = Default::default();
        package.set_go_files(self.context, tests.clone(), Group::EmbeddedInExternalTests);
        self.find_tests(&mut package, &tests, program);
        self.add_package(package)
    }

    fn find_tests(
        &self,
        package: &mut Package,
        tests: &[Arc<ScannedFile>],
        program: &mut TestMain,
    ) {
        for file in tests {
            let path = package.directory.join(&file.name);
            if let Some(import) = file.imports.iter().find(|import| import.text == "C") {
                let error = Error::Message("a test file cannot use cgo".to_owned());
                package.errors.push(error.located(package.location(file, import)));
            }
            let is_external = package.variant == Variant::ExternalTests;
            let text = package.contents(self.context.files, file);
            let found = text.and_then(|text| program.add_file(&path, text, is_external));
            package.errors.extend(found.err());
        }
    }

    fn add_main(&mut self, id: PackageId, variants: &[PackageId], program: &TestMain) -> PackageId {
        let base = &self.graph.packages[id];
        let variants: Vec<_> = variants.iter().map(|&id| (id, &self.graph.packages[id])).collect();
        let packages = variants.iter().map(|&(_, package)| package);
        let text = program.source(self.context, base, packages);
        let mut file = ScannedFile::of_source("_testmain.go", text.clone().into_bytes());
        let own: Vec<_> = (variants.iter())
            .map(|&(id, package)| Import { written: package.import_path.clone(), package: id })
            .collect();
        file.imports.retain(|import| own.iter().all(|own| own.written != import.text));
        let package = Package {
            import_path: format!("{}.test", base.import_path),
            name: "main".to_owned(),
            directory: base.directory.clone(),
            module: base.module.clone(),
            workspace: base.workspace.clone(),
            home: base.home.clone(),
            is_named: base.is_named,
            variant: Variant::TestMain,
            go_files: vec![Arc::new(file)],
            generated: Some(text),
            debug: variants.iter().flat_map(|(_, package)| package.debug.clone()).collect(),
            ..Package::default()
        };
        let main = self.add_package(package);
        self.graph.packages[main].imports.extend(own);
        main
    }

    /// Makes all that `main` reaches import `new` in place of `old`, copying shared packages.
    fn redirect(&mut self, main: PackageId, old: PackageId, new: PackageId) {
        let tested = Some(self.graph.packages[old].import_path.clone());
        let mut copies = FxHashMap::from_iter([(old, new)]);
        for id in self.graph.dependencies(&[main]).into_iter().filter(|&id| id != old) {
            let package = &self.graph.packages[id];
            if !package.imports.iter().any(|import| copies.contains_key(&import.package)) {
                continue;
            }
            let mut copy = id;
            if package.variant == Variant::Plain {
                copy =
                    self.graph.packages.push(Package { tested: tested.clone(), ..package.clone() });
                copies.insert(id, copy);
            }
            for import in &mut self.graph.packages[copy].imports {
                import.package = copies.get(&import.package).copied().unwrap_or(import.package);
            }
        }
    }
}
