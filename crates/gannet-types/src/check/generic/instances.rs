//! Makes sure that generic code has finitely many instances.
//!
//! Each type argument draws an edge from every type parameter that it mentions to the parameter
//! that it is given for. The edge *grows* unless the argument is just that parameter. Instances are
//! unbounded exactly if a cycle has a growing edge. A type declared inside a generic function has
//! that function's parameters as hidden arguments, so it grows them like any other composite type.
//! Imports cannot refer back to this package, so no cycle leaves it.

use gannet_base::{Graph, Problem, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::Checker;
use crate::check::decl::cycle::MAX_STEPS;
use crate::check::ty::deferred::Check;
use crate::query::Query;
use crate::{List, Type, TypeKind};

struct Flow {
    from: Type,
    to: Type,
    argument: Type,
    span: Span,
}

#[derive(Default)]
pub struct Flows {
    edges: Vec<Flow>,
    /// For the type parameter of a method's receiver, that of the type itself.
    synonyms: FxHashMap<Type, Type>,
}

impl Flows {
    pub fn count(&self) -> usize {
        self.edges.len()
    }

    pub fn add_synonym(&mut self, param: Type, original: Type) {
        self.synonyms.insert(param, original);
    }
}

impl Checker<'_> {
    /// Notes that the argument at `index`, written at `span`, is given for its parameter.
    pub fn note_argument(
        &mut self,
        params: List<Type>,
        args: List<Type>,
        index: usize,
        span: Span,
    ) {
        let (to, argument) = (self.types().list(params)[index], self.types().list(args)[index]);
        self.defer(Check::Argument { params, args, index }, span);
        if self.types().has_params(argument) {
            let flows = self.types().params_in(argument).into_iter().map(|from| Flow {
                from,
                to,
                argument,
                span,
            });
            self.instances.edges.extend(flows);
        }
    }

    pub fn report_unbounded_instances(&mut self) {
        let Flows { mut edges, synonyms, .. } = std::mem::take(&mut self.instances);
        if edges.iter().all(|edge| edge.argument == edge.from) {
            return;
        }
        // Bodies are checked in any order.
        edges.sort_by_key(|edge| edge.span.start);
        let mut nodes = gannet_base::IndexSet::default();
        let mut node = |param: Type| nodes.insert_full(*synonyms.get(&param).unwrap_or(&param)).0;
        let ends: Vec<_> = edges.iter().map(|edge| (node(edge.from), node(edge.to))).collect();
        let graph = Graph::new(nodes.len(), ends.iter().copied());
        let components = graph.components();
        let edge_between: FxHashMap<_, _> = ends.iter().copied().zip(&edges).rev().collect();
        let mut reported = FxHashSet::default();
        for (edge, &(from, to)) in edges.iter().zip(&ends) {
            if edge.argument == edge.from
                || components.leader(from) != components.leader(to)
                || !reported.insert(components.leader(to))
            {
                continue;
            }
            let mut way_back = if from == to {
                Vec::new()
            } else {
                graph.path(to, from, &components).unwrap_or_default()
            };
            way_back.push(from);
            let steps = way_back.windows(2).map(|pair| edge_between[&(pair[0], pair[1])]);
            let places = way_back.iter().filter_map(|&node| match self.kind(nodes[node]) {
                TypeKind::Param(entity) => Some(self.declared_at(entity)),
                _ => None,
            });
            let message =
                "this type parameter gets ever larger arguments, so its instances never end";
            let mut problem =
                Problem::new(places.min_by_key(|it| it.start).unwrap_or(edge.span), message);
            for step in std::iter::once(edge).chain(steps).take(MAX_STEPS) {
                problem.note(
                    step.span,
                    format!("`{}` becomes {}", self.show(step.to), self.show(step.argument)),
                );
            }
            self.report.late_problems.push(problem);
        }
    }
}
