//! The packages that the command line names.

use gannet_base::IndexSet;
use gannet_host::{Error, Event, Result, absolute, fail};
use gannet_modules::{has_host, is_directory_path, is_local_path};

use crate::folder::{Folder, Group};
use crate::pattern::{Pattern, import_path_of, starts_aside};
use crate::{Loader, NAMED_FILES, Package, PackageId, is_source_name, names};

impl Loader<'_> {
    /// With `keeps_going`, what cannot be loaded becomes a package with an error.
    pub(super) fn add_roots(
        &mut self,
        arguments: &[String],
        keeps_going: bool,
    ) -> Result<Vec<PackageId>> {
        if arguments.iter().any(|argument| self.names_a_file(argument)) {
            return Ok(vec![self.add_named_files(arguments)?]);
        }
        let mut roots = IndexSet::default();
        let texts = arguments.iter().map(String::as_str).chain(arguments.is_empty().then_some("."));
        let all: Vec<_> = texts.map(|text| (text, self.expand(text))).collect();
        self.read_ahead(all.iter().flat_map(|(_, it)| it).flat_map(|(_, paths)| paths));
        for (text, expanded) in all {
            match expanded.and_then(|it| self.add_pattern(text, it, keeps_going)) {
                Err(error) if keeps_going => {
                    _ = roots.insert(self.add_missing(text.to_owned(), error))
                }
                found => roots.extend(found?),
            }
        }
        Ok(roots.into_iter().collect())
    }

    /// Stands for a pattern or package that could not be loaded.
    fn add_missing(&mut self, import_path: String, error: Error) -> PackageId {
        self.graph.packages.push(Package { import_path, errors: vec![error], ..Package::default() })
    }

    /// An import path may end in `.go` too, as `example.com/lib.go` does.
    fn names_a_file(&self, argument: &str) -> bool {
        let path = absolute(self.context.directory, argument);
        let is_remote = argument.contains('/') && has_host(argument.trim_start_matches('.'));
        argument.ends_with(".go")
            && (self.context.files.is_file(&path) || !is_remote && !path.is_dir())
    }

    /// The pattern that `text` is, and the import paths that it matches.
    fn expand(&self, text: &str) -> Result<(Pattern, Vec<String>)> {
        if text.contains('@') && !is_directory_path(text) {
            fail!("{text}: only `run` and `install` take a version");
        }
        let pattern = Pattern::parse(text, self.context.directory);
        let mut paths = pattern.expand(self.context, self.modules)?;
        paths.retain(|_| !starts_aside(text));
        Ok((pattern, paths))
    }

    fn add_pattern(
        &mut self,
        text: &str,
        (pattern, paths): (Pattern, Vec<String>),
        keeps_going: bool,
    ) -> Result<Vec<PackageId>> {
        self.load_paths(paths.clone());
        let mut found = Vec::new();
        for path in paths {
            match self.by_path[&path].clone() {
                Ok(id) if pattern.is_exact() => {
                    if !self.has_files(id)? {
                        return Err(self.graph.packages[id].emptiness());
                    }
                    self.graph.packages[id].is_named_exactly = true;
                    found.push(id);
                }
                Err(Error::Message(cause)) if pattern.is_exact() => {
                    fail!("{cause}{}", self.advice_on_directory(text))
                }
                Err(error) if pattern.is_exact() => return Err(error),
                Ok(id) => {
                    let is_unwanted = !self.context.cgo_enabled && path == "runtime/cgo"
                        || self.graph.packages[id].name == "main"
                            && path.starts_with("cmd/vendor/");
                    found.extend((!is_unwanted && self.has_files(id)?).then_some(id));
                }
                Err(_) if self.is_all_excluded(&path) => {}
                Err(error) if keeps_going => found.push(self.add_missing(path, error)),
                Err(error) => return Err(error),
            }
        }
        if matches!(pattern, Pattern::All) && !self.graph.is_of_go_path {
            found = self.with_all_imports(found)?;
        }
        if found.is_empty() {
            let advice = self.advice_on_directory(text);
            let warning = format!("warning: {text} matches no packages{advice}");
            self.context.reporter.report(Event::Notice(&warning));
        }
        Ok(found)
    }

    /// A line for a pattern of import paths that would match a directory here, or else nothing.
    fn advice_on_directory(&self, text: &str) -> String {
        let dotted = format!("./{text}");
        let paths =
            Pattern::parse(&dotted, self.context.directory).expand(self.context, self.modules);
        let is_package = |path: &String| {
            self.modules.provider(path, &|it| self.context.files.has_go_file(it)).is_ok()
        };
        match !is_directory_path(text) && paths.is_ok_and(|paths| paths.iter().any(is_package)) {
            true => format!("\n\tfor the directory, write {dotted}"),
            false => String::new(),
        }
    }

    fn has_files(&mut self, id: PackageId) -> Result<bool> {
        let package = &self.graph.packages[id];
        Ok(!package.go_files.is_empty()
            || !package.errors.is_empty()
            || !self.test_files(id)?.is_empty())
    }

    /// A directory in which constraints exclude every file is no package, so any name will do.
    fn is_all_excluded(&self, path: &str) -> bool {
        self.read_package(path).is_ok_and(|mut package| {
            package.go_files.is_empty()
                && package.read_tests(self.context).is_ok_and(|it| it.is_empty())
        })
    }

    fn with_all_imports(&mut self, mut own: Vec<PackageId>) -> Result<Vec<PackageId>> {
        let mut paths = Vec::new();
        for &id in &own {
            if Pattern::Work.covers(&self.graph.packages[id]) {
                let files = self.test_files(id)?;
                paths.extend(files.iter().flat_map(|file| &file.imports).map(|it| it.text.clone()));
            }
        }
        self.load_paths(paths.clone());
        own.extend(paths.iter().filter_map(|path| self.by_path[path].as_ref().ok()));
        let mut all: IndexSet<_> = own.into_iter().collect();
        let mut next = 0;
        while let Some(&id) = all.get_index(next) {
            let package = &self.graph.packages[id];
            let is_written = |path| package.go_files.iter().any(|file| file.imports(path));
            let imports = package.imports.iter().filter(|import| is_written(&import.written));
            all.extend(imports.map(|import| import.package));
            next += 1;
        }
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|&id| &self.graph.packages[id].import_path);
        Ok(all)
    }

    /// Makes one package of the files on the command line, whatever their constraints.
    fn add_named_files(&mut self, arguments: &[String]) -> Result<PackageId> {
        let paths: Vec<_> =
            arguments.iter().map(|it| absolute(self.context.directory, it)).collect();
        let directory = paths[0].parent().unwrap_or("/".into());
        if let Some(other) = arguments.iter().find(|argument| !argument.ends_with(".go")) {
            fail!("{other} is not a Go file; name either files or packages");
        }
        if let Some(other) = paths.iter().find(|path| path.parent() != Some(directory)) {
            fail!("the files must be in one directory, but {other} is not in {directory}");
        }
        let names: IndexSet<_> = paths.iter().filter_map(|path| path.file_name()).collect();
        let names: Vec<_> =
            names.into_iter().filter(|it| is_source_name(it)).map(String::from).collect();
        if names.is_empty() {
            fail!("{} is left out of builds, as its name starts with _ or .", paths[0]);
        }
        let files = Folder::open(self.context, directory, Group::Named).scan(&names)?;
        let (tests, sources) = files.into_iter().partition(|file| file.name.ends_with("_test.go"));
        self.named_tests = tests;
        let go_path = self.modules.go_path.as_ref();
        let home = import_path_of(self.context, self.modules, directory).unwrap_or_default();
        let workspace = go_path.and_then(|it| it.workspace_of(directory));
        let mut package = Package {
            import_path: NAMED_FILES.to_owned(),
            directory: directory.to_owned(),
            in_distribution: directory.starts_with(self.context.toolchain.source()),
            workspace: workspace.filter(|_| !is_local_path(&home)).map(Into::into),
            home,
            has_excluded_files: true,
            ..Package::default()
        };
        names::check_files(&package, names.iter().map(String::as_str))?;
        package.set_go_files(self.context, sources, Group::Embedded);
        if package.go_files.is_empty() && self.named_tests.is_empty() {
            fail!("{} needs cgo, which is off", paths[0]);
        }
        Ok(self.add_package(package))
    }
}
