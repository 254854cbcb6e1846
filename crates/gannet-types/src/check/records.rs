//! Recognizes the bodies that an earlier check has found correct.
//!
//! A body that [stands alone](super::bodies) meets the rest of its package only through its own
//! declaration and the names that it looks up. Its *key* is the hash of its text and of what each of
//! those means: an import's path, or a declaration as an importer would read it, together with all the
//! package's declarations that this leads to. An equal key therefore gives an equal typed tree, but for
//! the line on which it starts.

use gannet_base::{Fingerprint, Graph, IndexSet, Name, Span};
use gannet_syntax::StmtKind;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::check::Checker;
use crate::check::bodies::{CheckedBody, Definition, Uses};
use crate::check::scope::Target;
use crate::query::Query;
use crate::tree::Body;
use crate::{Entity, Package};

/// What is remembered of a correct body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BodyRecord {
    text: Fingerprint,
    /// The hash of all in its package that it depends on.
    pub key: Fingerprint,
    /// The names that it looks up outside itself, and whether each is its use of an import.
    names: Vec<(Name, bool)>,
    /// Its [`Uses::entities`]: each a package-level name, and perhaps a method of that.
    entities: Vec<(Name, Option<Name>)>,
    /// It only returns an expression. The interface needs such a tree, so it is checked each time.
    is_short: bool,
}

/// What a name means outside every block.
#[derive(Serialize)]
enum Meaning {
    /// A package, or with the flag one of its names under a dot import.
    Import(Option<Name>, bool),
    Declared(Fingerprint),
    Predeclared,
}

pub(super) struct Recorder<'a> {
    /// By the hash of their text.
    earlier: FxHashMap<Fingerprint, &'a BodyRecord>,
    /// For each package-level entity but methods, the hash of its declaration and of all it leads to.
    declarations: FxHashMap<Entity, Fingerprint>,
}

impl<'a> Recorder<'a> {
    pub fn new(package: &Package, earlier: &'a [BodyRecord]) -> Self {
        let earlier = earlier.iter().map(|record| (record.text, record)).collect();
        Self { earlier, declarations: hash_declarations(package) }
    }

    /// What `function` uses, if its body needs no checking. Its record is then kept.
    pub fn recall(&self, checker: &mut Checker, function: Definition) -> Option<Uses> {
        if self.earlier.is_empty() {
            return None;
        }
        let &record = self.earlier.get(&hash_text(checker, function)).filter(|it| !it.is_short)?;
        if self.key(checker, function, record.text, &record.names)? != record.key {
            return None;
        }
        let (package, outer) = (&checker.package, &checker.scopes.outer);
        let entity = |&(name, method): &(Name, Option<Name>)| {
            let &entity = outer.package.get(&name)?;
            let Some(method) = method else { return Some(entity) };
            package.method_by_name.get(&(entity, checker.member(method))).copied()
        };
        let entities = record.entities.iter().map(entity).collect::<Option<_>>()?;
        let imports = record.names.iter().filter(|(_, is_import)| *is_import);
        let imports = imports.map(|(name, _)| outer.files[function.file][name].1).collect();
        keep(&mut checker.package, function.entity, record.clone());
        Some(Uses { entities, imports, names: Vec::new() })
    }

    /// Makes the record of a body that stands alone.
    pub fn record(&self, checker: &mut Checker, function: Definition, body: &CheckedBody) {
        let (uses, outer) = (&body.uses, &checker.scopes.outer);
        let imports: IndexSet<_> = uses.imports.iter().copied().collect();
        let is_import =
            |name| outer.files[function.file].get(&name).is_some_and(|it| imports.contains(&it.1));
        let names: IndexSet<_> = uses.names.iter().copied().collect();
        let names: Vec<_> = names.into_iter().map(|name| (name, is_import(name))).collect();
        let spell = |entity: Entity| match checker.data(entity).receiver() {
            Some((owner, _)) => Some((checker.data(owner).name, Some(checker.data(entity).name))),
            // The others are its local constants.
            None => {
                self.declarations.contains_key(&entity).then(|| (checker.data(entity).name, None))
            }
        };
        let entities: IndexSet<_> = uses.entities.iter().copied().collect();
        let entities = entities.into_iter().filter_map(spell).collect();
        let text = hash_text(checker, function);
        let is_short = body.tree.as_ref().is_some_and(|it| it.only_result(Body::ROOT).is_some());
        if let Some(key) = self.key(checker, function, text, &names) {
            let record = BodyRecord { text, key, names, entities, is_short };
            keep(&mut checker.package, function.entity, record);
        }
    }

    fn key(
        &self,
        checker: &mut Checker,
        function: Definition,
        text: Fingerprint,
        names: &[(Name, bool)],
    ) -> Option<Fingerprint> {
        checker.enter_file(function.file);
        let outer = &checker.scopes.outer;
        let meaning = |(name, _): &(Name, bool)| match outer.files[function.file].get(name) {
            Some(&(target, import)) => {
                Meaning::Import(outer.imports[import].path, matches!(target, Target::Entity(_)))
            }
            None => match outer.package.get(name) {
                Some(entity) => Meaning::Declared(self.declarations[entity]),
                None => Meaning::Predeclared,
            },
        };
        let meanings: Vec<_> = names.iter().map(meaning).collect();
        let receiver = checker.data(function.entity).receiver();
        let own = self.declarations.get(&receiver.map_or(function.entity, |(owner, _)| owner))?;
        // A line directive can put a position out of the reach of the function's anchor.
        let source = &checker.input.sources[function.file];
        let start = source.location(function.decl.lead.end);
        let place = (start.column, (!source.line_directives.is_empty()).then_some(start));
        Some(Fingerprint::of(&(text, place, checker.language(), own, meanings)))
    }
}

fn keep(package: &mut Package, func: Entity, record: BodyRecord) {
    package.body_keys.insert(func, record.key);
    package.body_records.push(record);
}

/// The hash of a function's text, from its keyword on.
fn hash_text(checker: &Checker, Definition { file, decl, block, .. }: Definition) -> Fingerprint {
    let StmtKind::Block { close, .. } = checker.input.files[file][block].kind else {
        unreachable!("a body is a block")
    };
    let span = Span { start: decl.lead.end, end: close };
    Fingerprint::of_bytes(checker.input.sources[file].slice(span))
}

/// Declarations that lead to each other have one hash.
fn hash_declarations(package: &Package) -> FxHashMap<Entity, Fingerprint> {
    let is_named = |&entity: &Entity| package.entities[entity].receiver().is_none();
    let entities: Vec<_> = package.declarations.iter().copied().filter(is_named).collect();
    let nodes: FxHashMap<Entity, usize> = entities.iter().copied().zip(0..).collect();
    let summaries = package.summarize(&entities);
    let graph = Graph::of_successors(
        summaries
            .iter()
            .map(|(_, mentions)| mentions.iter().filter_map(|it| nodes.get(it).copied())),
    );
    let (mut hashes, mut parts) = (vec![None; entities.len()], Vec::new());
    for component in graph.components().iter() {
        parts.clear();
        for &node in component {
            parts.push(summaries[node].0);
            parts.extend(graph.successors(node).filter_map(|next| hashes[next]));
        }
        parts.sort_unstable();
        parts.dedup();
        let hash = if let [only] = parts[..] { only } else { Fingerprint::of(&parts) };
        component.iter().for_each(|&node| hashes[node] = Some(hash));
    }
    entities.into_iter().zip(hashes.into_iter().flatten()).collect()
}
