//! The order in which package-level variables are initialized.
//!
//! Again and again, the earliest variable whose dependencies are all initialized goes next.
//! Functions that call each other are merged into one node first, and a function counts as
//! initialized as soon as all that it mentions is. That costs one visit of each edge, where giving
//! each variable the closure of its functions could cost their product.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gannet_base::{Components, Graph, Pos};
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::query::Query;
use crate::tree::StmtId;
use crate::{Entity, EntityData, EntityKind};

impl Checker<'_> {
    /// The initializers, in order. Reports each variable or constant that depends on itself.
    pub(super) fn initialization_order(&mut self) -> Vec<StmtId> {
        let len = self.package.entities.len();
        let dependencies = std::mem::take(&mut self.decls.dependencies);
        let edges = dependencies.iter().map(|&(from, to)| (from.index(), to.index()));
        let graph = Graph::new(len, edges.clone());
        let components = graph.components();
        self.report_initialization_cycles(&graph, &components);

        let component = |node: usize| components.leader(node);
        let between =
            edges.map(|(from, to)| (component(to), component(from))).filter(|(a, b)| a != b);
        let mut waiting_for = vec![0_u32; len];
        between.clone().for_each(|(_, dependent)| waiting_for[dependent] += 1);
        let dependents = Graph::new(len, between);
        // Entities are numbered in source order, and anything but a variable goes first.
        let priority = |node: usize| Reverse((self.is_own_variable(Entity::new(node)), node));
        let is_relevant = |&node: &usize| {
            dependents.successors(node).next().is_some() || self.is_own_variable(Entity::new(node))
        };
        let mut ready: BinaryHeap<_> =
            (0..len).filter(|&it| waiting_for[it] == 0).filter(is_relevant).map(priority).collect();
        let mut order = Vec::with_capacity(self.decls.initializers.len());
        while let Some(Reverse((_, node))) = ready.pop() {
            order.extend(self.decls.initializers.get(&Entity::new(node)));
            for dependent in dependents.successors(node) {
                waiting_for[dependent] -= 1;
                ready.extend((waiting_for[dependent] == 0).then(|| priority(dependent)));
            }
        }
        order
    }

    fn is_own_variable(&self, entity: Entity) -> bool {
        matches!(self.data(entity), EntityData { kind: EntityKind::Var, pos, .. } if *pos != Pos::NONE)
    }

    fn report_initialization_cycles(&mut self, graph: &Graph, components: &Components) {
        let mut reported: FxHashSet<_> =
            self.decls.cyclic.iter().map(|entity| components.leader(entity.index())).collect();
        for variable in self.package.entities.ids() {
            let node = variable.index();
            if matches!(self.data(variable).kind, EntityKind::Var | EntityKind::Const(_))
                && !reported.contains(&components.leader(node))
                && let Some(cycle) = graph.path(node, node, components)
            {
                reported.insert(components.leader(node));
                self.report_cycle_of(cycle.into_iter().map(Entity::new).collect());
            }
        }
    }
}
