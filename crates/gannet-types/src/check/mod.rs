//! The type checker. It builds the typed tree as it goes, in one walk of the syntax.
//!
//! First every package-level name is collected. Then each declaration is resolved, on demand: a
//! type's name alone says which type it is, so a declaration is looked at only when something needs
//! its contents, and needing the contents of a declaration in progress is exactly what an invalid
//! cycle is. Checks that would need such contents too early wait in a queue. Function bodies come
//! last, and then the checks of the package as a whole.
//!
//! A function that meets a mistake reports it and gives `None`, or [`Type::INVALID`]. Whatever is
//! built on those stays silent, so one mistake makes one message.

mod assign;
mod builtin;
mod builtin_unsafe;
mod call;
mod collect;
mod constraint;
mod cycle;
mod deferred;
mod depth;
mod directive;
mod expr;
mod function;
mod generic_method;
mod graph;
mod hint;
mod index;
mod infer;
mod init_order;
mod instances;
mod jump;
mod literal;
mod operand;
mod operator;
mod range;
mod relation;
mod resolve;
mod scope;
mod selector;
mod stmt;
mod struct_literal;
mod switch;
mod type_expr;
mod unify;

use std::cell::OnceCell;
use std::sync::Arc;

use gannet_base::{
    Diagnostic, Imports, Location, Name, Pos, Problem, Source, SourceMap, Span, name,
};
use gannet_syntax as syntax;
use gannet_target::Release;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::display::{Habits, INVALID_TYPE};
use crate::package::State;
use crate::query::{Layout, Members, Query};
use crate::table::TypeVec;
use crate::tree::{self, Body, ExprId, ExprKind, LocalId, StmtId, StmtKind};
use crate::*;
use operand::{Class, GenericFunc, Meaning, Mode, Operand};

/// A `//go:build` line cannot take a file's language version below this one.
const OLDEST_FILE_LANGUAGE: u32 = 21;
/// The most bytes of source that a message quotes.
const MAX_QUOTE: usize = 60;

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
    if !files.is_empty() && files.iter().all(|file| !file.is_broken) {
        let mut checker = Checker::new(config, package, sources.sources(), &files, imports);
        checker.problems = problems;
        checker.run();
        (package, problems) = checker.finish();
    }
    if !problems.is_empty() {
        problems.sort_by_key(|problem| problem.span.start);
        problems.dedup_by_key(|problem| problem.span.start);
        return Err(problems.into_iter().map(|problem| sources.diagnostic(problem)).collect());
    }
    package.recorded_paths = recorded_paths(&sources, config.trim_path);
    package.sources = sources;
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

struct Checker<'a> {
    config: Config<'a>,
    package: Package,
    sources: &'a [Source],
    files: &'a [syntax::File],
    /// For each file, found when a message first needs them.
    habits: Vec<OnceCell<Habits>>,
    imports: &'a dyn Imports,
    problems: Vec<Problem>,
    /// Mistakes that are reported only when there are no others, since they may be an echo of those.
    late_problems: Vec<Problem>,
    scopes: scope::Scopes,
    declarations: Vec<resolve::Declaration>,
    /// The declarations in progress, outermost first.
    resolving: Vec<Entity>,
    /// How many of those were in progress when the checker entered an interface's method.
    resolving_at_method: usize,
    /// The entities that were needed while in progress.
    cycle_heads: FxHashSet<Entity>,
    /// The members of the cycles that have been reported.
    cyclic: FxHashSet<Entity>,
    /// The names that some type has as both a field and a method.
    clashing_members: Vec<Name>,
    /// Function literals whose bodies wait until no declaration is in progress.
    postponed_bodies: Vec<function::PostponedBody>,
    /// How many uses of constants with a type but no valid value have been met.
    broken_constants: u32,
    depths: depth::Depths,
    deferred: deferred::Queue,
    /// Pairs of a type and an interface that it is known to implement.
    implementations: FxHashSet<(Type, Type)>,
    /// Pairs of a package-level entity and another that its declaration mentions.
    dependencies: Vec<(Entity, Entity)>,
    /// The assignment of each package-level variable that has one.
    initializers: FxHashMap<Entity, StmtId>,
    instances: instances::Flows,
    local_types: Vec<Entity>,
    /// How many bytes constant strings may still take.
    string_budget: usize,
    /// How deep the checker's recursion is, in rough units of stack.
    depth: u32,
    /// How many calls and receives have been met, which tells whether an expression has any.
    effects: u32,
    /// The index of the file that is being read, and that file.
    file_index: usize,
    file: &'a syntax::File,
    site: Site,
    /// The tree being built: that of one function, or that of all package-level initializers.
    body: Body,
    is_used: Vec<bool>,
    /// The statements of the blocks in progress, innermost last.
    pending_stmts: Vec<StmtId>,
    function: function::Function,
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
    fn new(
        config: Config<'a>,
        package: Package,
        sources: &'a [Source],
        files: &'a [syntax::File],
        imports: &'a dyn Imports,
    ) -> Self {
        Self {
            config,
            scopes: scope::Scopes::new(&package, files.len()),
            package,
            sources,
            files,
            habits: vec![OnceCell::new(); files.len()],
            imports,
            problems: Vec::new(),
            late_problems: Vec::new(),
            declarations: Vec::new(),
            resolving: Vec::new(),
            resolving_at_method: 0,
            cycle_heads: FxHashSet::default(),
            cyclic: FxHashSet::default(),
            clashing_members: Vec::new(),
            postponed_bodies: Vec::new(),
            broken_constants: 0,
            depths: depth::Depths::default(),
            deferred: deferred::Queue::default(),
            implementations: FxHashSet::default(),
            dependencies: Vec::new(),
            initializers: FxHashMap::default(),
            instances: instances::Flows::default(),
            local_types: Vec::new(),
            string_budget: operator::MAX_STRING_BYTES,
            depth: 0,
            effects: 0,
            file_index: 0,
            file: &files[0],
            site: Site::default(),
            body: Body::default(),
            is_used: Vec::new(),
            pending_stmts: Vec::new(),
            function: function::Function::default(),
        }
    }

    fn run(&mut self) {
        let declared = self.collect();
        self.reserve_func(Pos::NONE);
        for &(entity, declaration) in &declared {
            self.check_declaration(entity, declaration);
        }
        let mut initializers = std::mem::take(&mut self.body);
        for &(entity, declaration) in &declared {
            if let resolve::Form::Func(decl) = declaration.form {
                self.enter_file(declaration.file);
                self.function_declaration(entity, decl);
            }
        }
        let order = self.initialization_order();
        initializers.funcs[Body::ROOT].body = List::append(&mut initializers.stmt_lists, order);
        self.package.initializers = Arc::new(initializers);
        self.check_embed_types();
        self.report_unused_imports();
        self.report_unbounded_instances();
        self.number_local_types();
        let entities = declared.iter().map(|&(entity, _)| entity);
        self.package.declarations =
            entities.filter(|&it| self.data(it).name != name!("_")).collect();
    }

    fn finish(self) -> (Package, Vec<Problem>) {
        let is_echo = |problem: &Problem| problem.message.contains(INVALID_TYPE);
        let (echoes, problems): (Vec<_>, Vec<_>) = self.problems.into_iter().partition(is_echo);
        let ranked = [problems, self.late_problems, echoes];
        (self.package, ranked.into_iter().find(|it| !it.is_empty()).unwrap_or_default())
    }

    fn number_local_types(&mut self) {
        let Package { entities, local_types, .. } = &mut self.package;
        self.local_types.sort_by_key(|&entity| entities[entity].pos);
        for (&entity, number) in self.local_types.iter().zip(1..) {
            if let EntityKind::TypeName(type_name) = &mut entities[entity].kind {
                type_name.local_number = Some(number);
                local_types.extend((type_name.arity == 0).then_some(entity));
            }
        }
    }

    /// Makes `index` the file that is being read. Returns the one that was.
    fn enter_file(&mut self, index: usize) -> usize {
        self.file = &self.files[index];
        std::mem::replace(&mut self.file_index, index)
    }

    /// The `N` of the current file's language version.
    fn language(&self) -> u32 {
        self.file.language.map_or(self.config.language, |it| it.max(OLDEST_FILE_LANGUAGE))
    }

    /// Reports `feature` unless the current file's language is `go1.minor` or later.
    #[inline]
    fn require(&mut self, minor: u32, span: impl Into<Span>, feature: &str) {
        if self.language() < minor {
            self.report_too_new(minor, span.into(), feature);
        }
    }

    #[cold]
    fn report_too_new(&mut self, minor: u32, span: Span, feature: &str) {
        let actual = self.language();
        let message =
            format!("{feature} needs go1.{minor} or later, and this file is go1.{actual}");
        let place =
            self.file.language.map_or("the `go` line of go.mod", |_| "its `//go:build` line");
        self.error(span, message).hint(format!("raise the version in {place}"));
    }

    #[cold]
    fn error(&mut self, span: impl Into<Span>, message: impl Into<String>) -> &mut Problem {
        let index = self.problems.len();
        self.problems.push(Problem::new(span, message));
        &mut self.problems[index]
    }

    #[cold]
    fn late_error(&mut self, span: impl Into<Span>, message: impl Into<String>) -> &mut Problem {
        let index = self.late_problems.len();
        self.late_problems.push(Problem::new(span, message));
        &mut self.late_problems[index]
    }

    #[cold]
    fn fail<T>(&mut self, span: impl Into<Span>, message: impl Into<String>) -> Option<T> {
        self.error(span, message);
        None
    }

    #[inline]
    fn span(&self, id: syntax::ExprId) -> Span {
        self.file[id].span
    }

    /// The bytes of `span`, which is in the current file.
    #[inline]
    fn text(&self, span: Span) -> &'a [u8] {
        self.sources[self.file_index].slice(span)
    }

    /// The source of `span` in backquotes, cut short if it is long.
    fn quote(&self, span: Span) -> String {
        let text = self.text(span);
        let line = text.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let shown =
            line[..line.len().min(MAX_QUOTE)].utf8_chunks().next().map_or("", |it| it.valid());
        format!("`{shown}{}`", if shown.len() < text.len() { "..." } else { "" })
    }

    fn show(&self, ty: Type) -> String {
        let find = || Habits::of(&self.sources[self.file_index].text);
        self.package.spell_with(ty, *self.habits[self.file_index].get_or_init(find))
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

/// `count` and `noun`, in the plural unless there is one.
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
