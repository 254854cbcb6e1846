//! Turns assignments to variables into values and phis.
//!
//! A read that no assignment in its own block answers gets a stand-in. At the end each stand-in
//! becomes a `Copy` of the nearest assignment that dominates it, counting the blocks of the iterated
//! dominance frontier as assignments. A phi is made there only when something asks for it, so none
//! is dead. A variable costs time for its assignments, reads and frontier, not for the blocks that
//! it is live in.

use gannet_base::{Arena, define_id};

use crate::{Block, Dominators, Func, List, Op, Ty, Value};

define_id! {
    /// A scalar variable of the function being built.
    pub struct Var = "x";
}

define_id! {
    struct EventId = "e";
}

/// The variables of one function, with their assignments and reads. Reusable.
#[derive(Default)]
pub struct Variables {
    vars: Arena<Var, Variable>,
    events: Arena<EventId, Event>,
    block: Option<Block>,
    /// Counts the runs of blocks that control passes straight through.
    run: u32,
    frontiers: Frontiers,
    /// The last variable for which each block was listed in `sites`, and its index there.
    listed: Arena<Block, Option<(Var, u32)>>,
    sites: Vec<Site>,
    /// From this place in the tree order until the next entry, this site is the nearest.
    spans: Vec<(u32, Option<u32>)>,
    unfilled: Vec<Value>,
}

#[derive(Clone, Copy)]
struct Variable {
    ty: Ty,
    /// Its value, and the run in which that holds.
    current: Option<(u32, Value)>,
    assignments: Option<EventId>,
    reads: Option<EventId>,
}

/// The last assignment in a block, or a read at its start. They form a list for each variable.
#[derive(Clone, Copy)]
struct Event {
    block: Block,
    value: Value,
    earlier: Option<EventId>,
}

/// A block that assigns to the variable being resolved, or may need a phi for it.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    assigned: Option<Value>,
    is_join: bool,
    phi: Option<Value>,
}

impl Variables {
    /// Forgets every variable.
    pub fn clear(&mut self) {
        self.vars.as_mut_vec().clear();
        self.events.as_mut_vec().clear();
    }

    /// A new variable.
    pub fn new_var(&mut self, ty: Ty) -> Var {
        self.vars.push(Variable { ty, current: None, assignments: None, reads: None })
    }

    /// Moves to the start of `block`, which is entered only once. With `continues`, its only
    /// predecessor is the block that is being left.
    pub fn enter(&mut self, block: Block, continues: bool) {
        self.block = Some(block);
        self.run = self.run.wrapping_add(u32::from(!continues));
    }

    /// Assigns to `var`.
    pub fn set(&mut self, var: Var, value: Value) {
        let block = self.block.expect("a block has been entered");
        let variable = &mut self.vars[var];
        variable.current = Some((self.run, value));
        match variable.assignments {
            Some(last) if self.events[last].block == block => self.events[last].value = value,
            earlier => {
                variable.assignments = Some(self.events.push(Event { block, value, earlier }))
            }
        }
    }

    /// The value of `var`, or a stand-in for it that is in no block.
    pub fn get(&mut self, func: &mut Func, var: Var) -> Value {
        let variable = &mut self.vars[var];
        if let Some((run, value)) = variable.current
            && run == self.run
        {
            return value;
        }
        let block = self.block.expect("a block has been entered");
        let value = func.create(Op::Phi(List::default()), variable.ty, func.pos);
        variable.reads = Some(self.events.push(Event { block, value, earlier: variable.reads }));
        variable.current = Some((self.run, value));
        value
    }

    /// Makes every stand-in a `Copy`. No edge leads out of an unreachable block.
    pub fn resolve(&mut self, func: &mut Func, dominators: &Dominators) {
        self.listed.as_mut_vec().clear();
        for var in self.vars.ids() {
            let Variable { assignments, mut reads, .. } = self.vars[var];
            let only = assignments.map(|id| self.events[id]).filter(|last| last.earlier.is_none());
            let mut has_sites = false;
            while let Some(read) = reads.map(|id| self.events[id]) {
                reads = read.earlier;
                if !dominators.is_reachable(read.block) {
                    continue;
                }
                let dominating = only.filter(|only| {
                    only.block != read.block && dominators.dominates(only.block, read.block)
                });
                if dominating.is_none() && !std::mem::replace(&mut has_sites, true) {
                    self.find_sites(func, dominators, var);
                }
                let value = match dominating {
                    Some(only) => only.value,
                    None => self.at_start(func, dominators, var, read.block),
                };
                func.ops[read.value] = Op::Copy(value);
            }
            self.fill_phis(func, dominators, var);
        }
    }

    fn find_sites(&mut self, func: &Func, dominators: &Dominators, var: Var) {
        if self.listed.is_empty() {
            self.listed.reset(func.blocks.len(), None);
            self.frontiers.compute(func, dominators);
        }
        self.sites.clear();
        let mut assignments = self.vars[var].assignments;
        while let Some(Event { block, value, earlier }) = assignments.map(|id| self.events[id]) {
            if dominators.is_reachable(block) {
                self.site(var, block).assigned = Some(value);
            }
            assignments = earlier;
        }
        let mut done = 0;
        while let Some(site) = self.sites.get(done) {
            let mut member = self.frontiers.heads[site.block];
            while let Some((join, next)) = member.map(|id| self.frontiers.members[id]) {
                self.site(var, join).is_join = true;
                member = next;
            }
            done += 1;
        }
        self.find_spans(dominators, var);
    }

    fn site(&mut self, var: Var, block: Block) -> &mut Site {
        let index = self.site_index(var, block).unwrap_or_else(|| {
            self.sites.push(Site { block, assigned: None, is_join: false, phi: None });
            self.sites.len() - 1
        });
        self.listed[block] = Some((var, index as u32));
        &mut self.sites[index]
    }

    fn site_index(&self, var: Var, block: Block) -> Option<usize> {
        self.listed[block].filter(|listed| listed.0 == var).map(|listed| listed.1 as usize)
    }

    fn find_spans(&mut self, dominators: &Dominators, var: Var) {
        self.sites.sort_unstable_by_key(|site| dominators.subtree(site.block).start);
        self.spans.clear();
        self.spans.push((0, None));
        let mut open = smallvec::SmallVec::<[(u32, u32); 16]>::new();
        for index in 0..=self.sites.len() {
            let site = self.sites.get(index);
            let subtree = site.map_or(u32::MAX..u32::MAX, |site| dominators.subtree(site.block));
            while let Some(&(end, _)) = open.last().filter(|last| last.0 <= subtree.start) {
                open.pop();
                self.spans.push((end, open.last().map(|last| last.1)));
            }
            if let Some(site) = site {
                self.listed[site.block] = Some((var, index as u32));
                self.spans.push((subtree.start, Some(index as u32)));
                open.push((subtree.end, index as u32));
            }
        }
    }

    fn at_start(&mut self, func: &mut Func, tree: &Dominators, var: Var, block: Block) -> Value {
        match (self.site_index(var, block), tree.parent(block)) {
            (Some(site), _) if self.sites[site].is_join => self.phi(func, var, site),
            (_, Some(parent)) => self.at_end(func, tree, var, parent),
            (_, None) => func.constant(self.vars[var].ty, 0),
        }
    }

    fn at_end(&mut self, func: &mut Func, tree: &Dominators, var: Var, block: Block) -> Value {
        let place = tree.subtree(block).start;
        match self.spans[self.spans.partition_point(|span| span.0 <= place) - 1].1 {
            Some(site) => {
                let assigned = self.sites[site as usize].assigned;
                assigned.unwrap_or_else(|| self.phi(func, var, site as usize))
            }
            None => func.constant(self.vars[var].ty, 0),
        }
    }

    fn phi(&mut self, func: &mut Func, var: Var, site: usize) -> Value {
        let Site { block, phi, .. } = &mut self.sites[site];
        *phi.get_or_insert_with(|| {
            let pos = func.blocks[*block].pos;
            let phi = func.prepend(*block, Op::Phi(List::default()), self.vars[var].ty, pos);
            self.unfilled.push(phi);
            phi
        })
    }

    fn fill_phis(&mut self, func: &mut Func, dominators: &Dominators, var: Var) {
        while let Some(phi) = self.unfilled.pop() {
            let block = func.block_of(phi).expect("the phi was just added");
            let len = func.blocks[block].preds.len();
            let start = func.pool.len() as u32;
            for index in 0..len {
                let value =
                    self.at_end(func, dominators, var, func.blocks[block].preds[index].block);
                func.pool.push(value);
            }
            func.ops[phi] = Op::Phi(List { start, len: len as u32 });
        }
    }
}

/// The dominance frontier of each block, as a linked list.
#[derive(Default)]
struct Frontiers {
    heads: Arena<Block, Option<EventId>>,
    members: Arena<EventId, (Block, Option<EventId>)>,
}

impl Frontiers {
    fn compute(&mut self, func: &Func, dominators: &Dominators) {
        self.heads.reset(func.blocks.len(), None);
        self.members.as_mut_vec().clear();
        for &join in dominators.order() {
            for edge in &func.blocks[join].preds {
                let mut above = Some(edge.block);
                while let Some(block) = above.filter(|_| above != dominators.parent(join)) {
                    let head = self.heads[block];
                    if head.is_some_and(|head| self.members[head].0 == join) {
                        break;
                    }
                    self.heads[block] = Some(self.members.push((join, head)));
                    above = dominators.parent(block);
                }
            }
        }
    }
}
