//! The type checker. It builds the typed tree as it goes, in one walk of the syntax.
//!
//! First every package-level name is collected. Then each declaration is resolved, on demand: a
//! type's name alone says which type it is, so a declaration is looked at only when something needs
//! its contents, and needing the contents of a declaration in progress is exactly what an invalid
//! cycle is. Checks that would need such contents too early wait in a queue. With that the package's
//! names are frozen. Function bodies come next, [each by itself](bodies), and then the checks of the
//! package as a whole.
//!
//! A function that meets a mistake reports it and gives `None`, or [`Type::INVALID`]. Whatever is
//! built on those stays silent, so one mistake makes one message.
//!
//! | Folder | What it checks |
//! |---|---|
//! | `decl` | Declarations, and the package as a whole |
//! | `ty` | Types as they are written, and how they relate |
//! | `expr` | Expressions |
//! | `stmt` | Statements |
//! | `generic` | Uses of generic functions and methods |

mod bodies;
mod body;
mod decl;
mod expr;
mod generic;
mod hint;
mod records;
mod report;
mod scope;
mod stmt;
mod ty;

use std::cell::OnceCell;
use std::sync::Arc;

use gannet_base::{Diagnostic, Imports, Location, Name, Source, SourceMap, Span};
use gannet_syntax as syntax;
use gannet_target::Release;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub(crate) use self::bodies::Skipped;
pub use self::records::BodyRecord;
use crate::check::body::BodyState;
use crate::check::decl::Declarations;
use crate::check::expr::operator::MAX_STRING_BYTES;
use crate::check::generic::instances::Flows;
use crate::check::report::Report;
use crate::check::scope::{OuterScopes, Scopes};
use crate::check::ty::Facts;
use crate::display::Habits;
use crate::package::State;
use crate::query::Query;
use crate::{Entity, EntityData, List, Member, Package, Type};

/// A `//go:build` line cannot take a file's language version below this one.
const OLDEST_FILE_LANGUAGE: u32 = 21;

/// What the checker needs to know about a package, besides its files.
#[derive(Clone, Copy, Debug)]
pub struct Config<'a> {
    /// Its import path: `main` for a command.
    pub path: Name,
    /// Pairs of an import path as written and the package that it means, where they differ.
    pub import_map: &'a [(Name, Name)],
    /// The release whose compiler it is checked as.
    pub release: Release,
    /// The `N` of its language version, `go1.N`.
    pub language: u32,
    /// It belongs to the standard library.
    pub is_std: bool,
    /// It has no assembly or C, so each function needs a body.
    pub is_complete: bool,
    /// No code will be generated, for it or its importers, so no body is kept.
    pub is_only_checked: bool,
    /// Prefix rewrites for the file names that the executable records. An empty replacement
    /// removes the prefix and the slash after it.
    pub trim_path: &'a [(String, String)],
}

/// Parses and checks a package, or gives all of its errors in source order.
///
/// Files are parsed on the caller's `rayon` pool. The deepest input that is allowed needs a
/// quarter of a gigabyte of stack, both there and here.
pub fn check(
    config: Config<'_>,
    files: impl IntoIterator<Item = Source>,
    imports: &dyn Imports,
) -> Result<Package, Vec<Diagnostic>> {
    check_again(config, files, imports, None)
}

/// Like [`check`]. Given the `earlier` records of the package, even none, it makes new ones, and
/// skips the bodies that are as they were. Those records must come from the same `config`, and all
/// that was read from imports then must be unchanged.
pub fn check_again(
    config: Config<'_>,
    files: impl IntoIterator<Item = Source>,
    imports: &dyn Imports,
    earlier: Option<&[BodyRecord]>,
) -> Result<Package, Vec<Diagnostic>> {
    let mut sources = SourceMap::default();
    for source in files {
        let start = Location { file: source.path, line: 1, column: 1 };
        if !sources.add(source) {
            return Err(vec![Diagnostic::at(start, "a package can have at most 1 GiB of source")]);
        }
    }
    let parse =
        |source: &mut Source| syntax::parse_as(config.release, source, syntax::Options::default());
    let mut files: Vec<_> = sources.sources_mut().par_iter_mut().map(parse).collect();
    let mut problems: Vec<_> = files.iter_mut().flat_map(|file| file.problems.drain(..)).collect();
    let mut package = Package::new(config.path);
    package.is_only_checked = config.is_only_checked;
    if !files.is_empty() && files.iter().all(|file| !file.is_broken) {
        let input = Input::new(config, &sources, &files, imports);
        let outer = Arc::new(OuterScopes::new(&package, files.len()));
        let mut checker = Checker::new(input, package, outer);
        checker.report.problems = problems;
        let skipped = checker.check_package(earlier);
        let Checker { package: checked, report, scopes, .. } = checker;
        (package, problems) = (checked, report.finish());
        package.skipped = Skipped::new(config, files, scopes.outer, skipped);
    }
    if !problems.is_empty() {
        problems.sort_by_key(|problem| problem.span.start);
        problems.dedup_by_key(|problem| problem.span.start);
        return Err(problems.into_iter().map(|problem| sources.diagnostic(problem)).collect());
    }
    package.recorded_paths = recorded_paths(&sources, config.trim_path);
    package.sources = Arc::new(sources);
    Ok(package)
}

fn recorded_paths(sources: &SourceMap, rewrites: &[(String, String)]) -> FxHashMap<Name, Name> {
    let rewrite = |path: Name, (prefix, replacement): &(String, String)| {
        let rest = path.as_str().strip_prefix(prefix.as_str())?;
        let tail = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        let rest = if replacement.is_empty() { tail } else { rest };
        Some((path, Name::new(&format!("{replacement}{rest}"))))
    };
    let paths = sources.sources().iter().flat_map(|source| {
        source.line_directives.iter().map(|it| it.location.file).chain([source.path])
    });
    paths.filter_map(|path| rewrites.iter().find_map(|rule| rewrite(path, rule))).collect()
}

/// What the checker reads and never changes.
#[derive(Clone)]
struct Input<'a> {
    config: Config<'a>,
    sources: &'a [Source],
    files: &'a [syntax::File],
    /// For each file, found when a message first needs them.
    habits: Vec<OnceCell<Habits>>,
    imports: &'a dyn Imports,
}

impl<'a> Input<'a> {
    fn new(
        config: Config<'a>,
        sources: &'a SourceMap,
        files: &'a [syntax::File],
        imports: &'a dyn Imports,
    ) -> Self {
        let habits = vec![OnceCell::new(); files.len()];
        Self { config, sources: sources.sources(), files, habits, imports }
    }
}

struct Checker<'a> {
    input: Input<'a>,

    // What grows through the whole package.
    package: Package,
    report: Report,
    decls: Declarations,
    facts: Facts,
    instances: Flows,
    /// How many bytes constant strings may still take.
    string_budget: usize,

    // Where the checker is. It is put aside while another declaration is resolved.
    scopes: Scopes,
    /// The index of the file that is being read, and that file.
    file_index: usize,
    file: &'a syntax::File,
    site: Site,
    /// How deep the checker's recursion is, in rough units of stack.
    depth: u32,

    body: BodyState,
}

/// What depends on the declaration that the checker is in.
#[derive(Clone, Copy, Default)]
struct Site {
    /// The package-level entity being declared.
    owner: Option<Entity>,
    /// The type parameters of the function being checked.
    type_params: List<Type>,
    iota: Option<u32>,
    /// How many names were bound when the innermost declaration in progress began.
    outer_names: usize,
}

impl Query for Checker<'_> {
    #[inline]
    fn package(&self) -> &Package {
        &self.package
    }

    #[inline]
    fn package_mut(&mut self) -> &mut Package {
        &mut self.package
    }

    #[inline]
    fn complete(&mut self, entity: Entity) -> bool {
        self.package.entities[entity].state == State::Complete || self.resolve(entity)
    }
}

impl<'a> Checker<'a> {
    fn new(input: Input<'a>, package: Package, outer: Arc<OuterScopes>) -> Self {
        Self {
            scopes: Scopes::new(outer),
            package,
            report: Report::default(),
            decls: Declarations::default(),
            facts: Facts::default(),
            instances: Flows::default(),
            string_budget: MAX_STRING_BYTES,
            depth: 0,
            file_index: 0,
            file: &input.files[0],
            site: Site::default(),
            body: BodyState::default(),
            input,
        }
    }

    /// Makes `index` the file that is being read. Returns the one that was.
    fn enter_file(&mut self, index: usize) -> usize {
        self.file = &self.input.files[index];
        std::mem::replace(&mut self.file_index, index)
    }

    /// The `N` of the current file's language version.
    fn language(&self) -> u32 {
        self.file.language.map_or(self.input.config.language, |it| it.max(OLDEST_FILE_LANGUAGE))
    }

    #[inline]
    fn span(&self, id: syntax::ExprId) -> Span {
        self.file[id].span
    }

    /// The bytes of `span`, which is in the current file.
    #[inline]
    fn text(&self, span: Span) -> &'a [u8] {
        self.input.sources[self.file_index].slice(span)
    }

    /// The name of a field or method, as this package means it.
    #[inline]
    fn member(&self, name: Name) -> Member {
        Member::new(name, self.package.path)
    }

    /// The name in the declaration of `entity`, or no place if it is not of this package.
    fn declared_at(&self, entity: Entity) -> Span {
        let &EntityData { name, pos, .. } = self.data(entity);
        syntax::Ident { name, pos }.into()
    }
}
