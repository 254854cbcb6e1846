//! The order, dominators and loops of the function at hand, computed when first needed.

use gannet_ssa::{Dominators, Func, Loops};

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Computed {
    #[default]
    Nothing,
    Order,
    Dominators,
    Loops,
}

/// A pass that edits edges calls [`changed`](Self::changed).
#[derive(Default)]
pub struct Graph {
    dominators: Dominators,
    loops: Loops,
    computed: Computed,
}

impl Graph {
    pub fn changed(&mut self) {
        self.computed = Computed::Nothing;
    }

    /// Only the order of the result may be used.
    pub fn order(&mut self, func: &Func) -> &Dominators {
        if self.computed < Computed::Order {
            self.dominators.compute_order(func);
            self.computed = Computed::Order;
        }
        &self.dominators
    }

    pub fn dominators(&mut self, func: &Func) -> &Dominators {
        self.order(func);
        if self.computed < Computed::Dominators {
            self.dominators.compute_tree(func);
            self.computed = Computed::Dominators;
        }
        &self.dominators
    }

    pub fn loops(&mut self, func: &Func) -> (&Dominators, &Loops) {
        self.dominators(func);
        if self.computed < Computed::Loops {
            self.loops.compute(func, &self.dominators);
            self.computed = Computed::Loops;
        }
        (&self.dominators, &self.loops)
    }

    pub fn has_cycle(&mut self, func: &Func) -> bool {
        let order = self.order(func);
        order.order().iter().any(|&block| {
            func.blocks[block].succs.iter().any(|edge| order.rank(edge.block) <= order.rank(block))
        })
    }

    /// Drops the unreachable blocks and numbers the rest in reverse postorder.
    pub fn renumber(&mut self, func: &mut Func) {
        let order = self.order(func).order();
        if !order.iter().copied().eq(func.blocks.ids()) {
            func.retain_blocks(order);
            self.changed();
        }
    }
}
