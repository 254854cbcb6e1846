//! Lets what only reads `string(bytes)` read the bytes themselves, while nothing may have changed them.
//!
//! The conversion then goes away, or moves down to the uses that keep the string, as after a lookup has
//! missed. A callee with a body counts as keeping it: its effects say nothing of the paths that panic.
//!
//! Takes one walk, and for each conversion bounded time for a bounded number of uses.

use gannet_base::IndexMap;
use gannet_ssa::{Block, Cursor, Dominators, Func, Loops, Op, Value};
use gannet_target::Helper;

use super::{Place, Point, Writes};
use crate::facts::Callees;
use crate::graph::Graph;
use crate::remarks::Watcher;

const MAX_USES: usize = 16;

struct Conversion {
    call: Value,
    /// Just after it.
    since: Point,
    /// The instructions that only read the string, each with the point just after it.
    reads: Vec<(Value, Point)>,
    /// The blocks of the other uses.
    keepers: Vec<Block>,
}

pub fn borrow_bytes(
    func: &mut Func,
    graph: &mut Graph,
    writes: &mut Writes,
    callees: Callees,
    mut watcher: Option<&mut Watcher>,
) -> bool {
    let is_call = |call: Value| func.block_of(call).is_some() && is_conversion(func, call);
    // The helper tells the race detector of its read.
    if func.attrs.in_runtime || func.attrs.watched || !func.ops.ids().any(is_call) {
        return false;
    }
    let (tree, loops) = graph.loops(func);
    writes.compute(func, tree.order(), callees);
    let mut conversions = IndexMap::default();
    tree.order().iter().for_each(|&block| find_uses(func, writes, block, &mut conversions));
    // A phi may use a string that the walk had not reached.
    for (_, list) in tree.order().iter().flat_map(|&block| func.phis(block)) {
        func.list(list).iter().for_each(|operand| _ = conversions.swap_remove(operand));
    }
    let decide = |(start, mut it): (Value, Conversion)| {
        let home = it.new_home(func, tree, loops, writes)?;
        Some((start, it, home))
    };
    let chosen: Vec<_> = conversions.into_iter().filter_map(decide).collect();
    for (start, conversion, home) in &chosen {
        watcher.iter_mut().for_each(|it| it.borrowed(func, conversion.call, home.is_some()));
        conversion.apply(func, *start, *home);
    }
    !chosen.is_empty()
}

/// Notes the conversions in `block` by the start of their string, and the uses of all.
fn find_uses(func: &Func, writes: &Writes, block: Block, all: &mut IndexMap<Value, Conversion>) {
    let mut here = writes.start_of(block);
    for value in func.values(block) {
        writes.step_over(&mut here, value);
        let read = match func.ops[value] {
            Op::Result(call, 0) if is_conversion(func, call) => {
                let (reads, keepers) = Default::default();
                all.insert(value, Conversion { call, since: here, reads, keepers });
                continue;
            }
            Op::Load { .. } => 1,
            _ => helper(func, value).map_or(0, |it| it.only_reads() << 1),
        };
        for (index, operand) in (0..).zip(func.operands(value)) {
            match all.get_mut(&operand) {
                Some(it) if read.unbounded_shr(index) & 1 == 1 => it.reads.push((value, here)),
                Some(it) => it.keepers.push(block),
                None => {}
            }
        }
    }
    for operand in func.terminator_operands(block) {
        all.get_mut(operand).into_iter().for_each(|it| it.keepers.push(block));
    }
}

/// Whether `call` converts bytes that are not themselves those of a converted string.
fn is_conversion(func: &Func, call: Value) -> bool {
    let converts = |call| helper(func, call) == Some(Helper::BytesToString);
    converts(call)
        && !matches!(func.ops[func.operands(call)[2]], Op::Result(other, _) if converts(other))
}

fn helper(func: &Func, call: Value) -> Option<Helper> {
    let Op::Call(signature, list) = func.ops[call] else { return None };
    func.helper(list).filter(|_| signature.leaks.is_some())
}

impl Conversion {
    /// The block that it can move to, if it is needed at all. Gives nothing if it has to stay.
    /// Leaves only the reads that must then go to the bytes.
    fn new_home(
        &mut self,
        func: &Func,
        tree: &Dominators,
        loops: &Loops,
        writes: &Writes,
    ) -> Option<Option<Block>> {
        (self.reads.len() + self.keepers.len() <= MAX_USES && !loops.irreducible).then_some(())?;
        let bytes = Place::anywhere(func, func.operands(self.call)[2]);
        let since = self.since;
        let holds_at = |point| writes.is_unchanged(func, tree, &bytes, since, point);
        let home = self.keepers.iter().copied().reduce(|first, second| tree.common(first, second));
        if let Some(home) = home {
            let is_rarer = home != self.since.block
                && loops.loop_of(home) == loops.loop_of(self.since.block)
                && func.blocks[home].preds.len() == 1
                && func.recovery_block() != Some(home);
            (is_rarer && holds_at(writes.start_of(home))).then_some(())?;
        }
        self.reads.retain(|it| home.is_none_or(|home| !tree.dominates(home, it.1.block)));
        self.reads.iter().all(|it| holds_at(it.1)).then_some(home)
    }

    fn apply(&self, func: &mut Func, start: Value, home: Option<Block>) {
        let operands = func.operands(self.call);
        for (result, part) in func.results(self.call).collect::<Vec<_>>() {
            if part == 1 {
                func.replace(result, operands[3]);
            }
        }
        func.remove(start);
        func.remove(self.call);
        if let Some(home) = home {
            let Cursor { before, .. } = func.after_phis(home);
            [self.call, start].into_iter().for_each(|value| func.move_to(value, home, before));
        }
        for &(read, _) in &self.reads {
            func.map_operands(read, |operand| if operand == start { operands[2] } else { operand });
        }
    }
}
