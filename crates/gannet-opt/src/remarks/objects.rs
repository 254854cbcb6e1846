//! Remarks on where objects live.

use gannet_base::{Arena, IndexMap, Name, Remark, Topic};
use gannet_ssa::{Alloc, AllocId, AllocKind, Block, Func, Op, Value};
use gannet_target::Helper;

use super::dead::DeadCode;
use super::{Origin, Watcher, values, within};
use crate::escape::{Paths, describe};

#[derive(Default)]
pub struct Objects {
    /// Each object that has not been placed, with the reason why it is gone once it is.
    met: IndexMap<(Origin, Name), (Alloc, Option<&'static str>)>,
    is_placed: bool,
}

/// Whether the source shows the object.
fn is_visible(alloc: Alloc) -> bool {
    let is_made_up = matches!(alloc.name.as_str(), "temporary" | "map iterator" | "arguments");
    let is_empty = alloc.layout.size == 0 || alloc.count == 0;
    !(is_made_up || is_empty || alloc.kind == AllocKind::Temporary || alloc.kind.is_pinned())
}

fn sites(func: &Func, order: &[Block]) -> Vec<(Value, AllocId, Origin)> {
    let sites = values(func, order).filter_map(|value| {
        let id = func.ops[value].alloc().filter(|&id| is_visible(func.allocs[id]))?;
        Some((value, id, func.own_location(func.positions[value])))
    });
    sites.collect()
}

impl Objects {
    pub fn after(&mut self, pass: &str, func: &Func, order: &[Block]) {
        if self.is_placed {
            return;
        }
        let reason = match pass {
            "promote" => "it is split into values",
            _ => "nothing is left that uses its address",
        };
        self.met.values_mut().for_each(|(_, gone)| _ = gone.get_or_insert(reason));
        for (_, id, origin) in sites(func, order) {
            self.met.insert((origin, func.allocs[id].name), (func.allocs[id], None));
        }
    }

    /// The remarks on the objects that went before any was placed.
    pub fn remarks<'a>(&'a self, dead: &'a DeadCode) -> impl Iterator<Item = Remark> + 'a {
        self.met.iter().filter_map(|(&((location, callee), _), &(alloc, gone))| {
            let reason = gone.filter(|_| !dead.holds(location))?;
            let message = format!(
                "{}{} does not escape, and needs no memory: {reason}",
                describe(alloc),
                within(callee)
            );
            Some(Remark::gain(location, Topic::Escape, message))
        })
    }
}

impl Watcher {
    /// Takes note that `object` is now made only on the paths that use its address.
    pub fn sank(&mut self, func: &Func, object: Value, id: AllocId) {
        let (location, callee) = func.own_location(func.positions[object]);
        let subject = describe(func.allocs[id]) + &within(callee);
        let message = format!("{subject} is made only on the paths that use its address");
        self.report.remarks.push(Remark::gain(location, Topic::Escape, message));
    }

    /// Takes note that the bytes themselves are read in place of the string that `call` makes.
    pub fn borrowed(&mut self, func: &Func, call: Value, is_kept: bool) {
        let (location, callee) = func.own_location(func.positions[call]);
        let when = if is_kept {
            "is copied only on the path that keeps it"
        } else {
            "needs no copy, as it is only read"
        };
        let message = format!("string(bytes){} {when}", within(callee));
        self.report.remarks.push(Remark::gain(location, Topic::Escape, message));
    }

    /// Says where each object that is left will live.
    pub fn placed(&mut self, func: &Func, escapes: &Arena<AllocId, bool>, paths: &Paths) {
        self.objects.is_placed = true;
        let order: Vec<Block> = func.blocks.ids().collect();
        let sites = sites(func, &order);
        for &(value, id, (location, callee)) in &sites {
            let subject = describe(func.allocs[id]) + &within(callee);
            self.report.remarks.push(if escapes[id] {
                let (reason, steps) = paths.of_object(func, value);
                let message = format!("{subject} escapes to the heap: {reason}");
                Remark { steps, ..Remark::cost(location, Topic::Escape, message) }
            } else if func.allocs[id].kind == AllocKind::Buffer {
                let message =
                    format!("{subject} does not escape: it stays on the stack while it is small");
                Remark::gain(location, Topic::Escape, message)
            } else {
                let message = format!("{subject} does not escape: it stays on the stack");
                Remark::gain(location, Topic::Escape, message)
            });
        }
        for value in values(func, &order) {
            let Op::Call(_, list) = func.ops[value] else { continue };
            let origin @ (location, callee) = func.own_location(func.positions[value]);
            if func.helper(list) == Some(Helper::MakeSlice)
                && !self.objects.met.contains_key(&(origin, gannet_base::name!("short slice")))
            {
                let message = format!(
                    "the array of make{} goes to the heap: its size is large or not constant",
                    within(callee)
                );
                self.report.remarks.push(Remark::cost(location, Topic::Escape, message));
            }
        }
    }
}
