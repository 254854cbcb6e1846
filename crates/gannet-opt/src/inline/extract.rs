//! Moves the region that can only end in a panic to a function of its own, so that the rest is small
//! enough to inline.
//!
//! The new function is a wrapper, which tracebacks leave out, and its code counts as an inlined call
//! of the original. It is called from the position of the original call, so tracebacks are as they
//! were. The original itself stays whole.

use gannet_base::{Abi, Arena, IndexSet, Sym};
use gannet_ssa::{
    Attrs, Block, Dominators, Frame, FrameId, Func, Inlining, Op, Part, Pos, Signature,
    SignatureData, Source, Terminator, Ty, Value,
};
use gannet_target::Derived;
use gannet_target::runtime::WRAPPER_ID;

use crate::memory::Place;

/// The most values that the region may use. They all go in registers.
const MAX_INPUTS: usize = 8;

/// The blocks that cannot return, which have one way in.
struct Region {
    returns: Arena<Block, bool>,
    entry: Block,
    /// The values from outside that it uses, other than constants.
    inputs: IndexSet<Value>,
}

/// The part of `func` that returns, and the function that it calls for the rest.
pub fn extract_panics(func: &Func) -> Option<(Func, Func)> {
    // Another package might split its copy of a shared function in another way.
    if func.attrs.in_runtime | func.attrs.no_split | func.attrs.shared || !func.captures.is_empty()
    {
        return None;
    }
    let region = Region::find(func)?;
    let params = (0..)
        .zip(&region.inputs)
        .map(|(index, &input)| Part::Register(func.types[input], 8 * index));
    let signature = Signature::new(&SignatureData {
        abi: Abi::Internal,
        params: params.collect(),
        results: Vec::new(),
        frame_size: 8 * region.inputs.len() as u32,
        leaks: None,
        array: None,
        usual_itabs: None,
    });
    let extracted = region.as_function(func, signature);
    Some((region.replaced_by_call(func, &extracted), extracted))
}

impl Region {
    fn find(func: &Func) -> Option<Self> {
        let is_exit =
            |&block: &Block| matches!(func.blocks[block].terminator, Terminator::Return(_));
        let mut pending: Vec<Block> = func.blocks.ids().filter(is_exit).collect();
        let mut returns = Arena::filled(func.blocks.len(), false);
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut returns[block], true) {
                pending.extend(func.blocks[block].preds.iter().map(|edge| edge.block));
            }
        }
        let blocks = || func.blocks.ids().filter(|&block| !returns[block]);
        let mut entries = blocks()
            .filter(|&block| func.blocks[block].preds.iter().any(|edge| returns[edge.block]));
        let entry = entries
            .next()
            .filter(|&entry| entries.next().is_none() && func.phis(entry).next().is_none())?;
        let mut inputs = IndexSet::default();
        for block in blocks() {
            let operands = func.values(block).flat_map(|value| func.operands(value));
            inputs.extend(operands.chain(func.terminator_operands(block).iter().copied()).filter(
                |&value| {
                    !func.ops[value].is_constant()
                        && func.block_of(value).is_some_and(|home| returns[home])
                },
            ));
        }
        let can_pass = |&input: &Value| !Place::anywhere(func, input).is_local(func);
        let fits = inputs.len() <= MAX_INPUTS && inputs.iter().all(can_pass);
        fits.then_some(Self { returns, entry, inputs })
    }

    fn as_function(&self, original: &Func, signature: Signature) -> Func {
        let mut func = original.clone();
        func.sym = Derived::Cold.sym(original.sym, "");
        func.signature = signature;
        let reflects_methods = original.attrs.reflects_methods;
        func.attrs = Attrs {
            inlining: Inlining::Never,
            func_id: WRAPPER_ID,
            shared: true,
            reflects_methods,
            watched: original.attrs.watched,
            ..Attrs::default()
        };
        wrap_in_frame(&mut func, original.sym);
        for value in
            original.values(Func::ENTRY).filter(|&value| !original.ops[value].is_constant())
        {
            func.remove(value);
        }
        for (index, &input) in (0..).zip(&self.inputs) {
            (func.ops[input], func.positions[input]) = (Op::Param(index), func.pos);
            func.move_to(input, Func::ENTRY, None);
        }
        func.blocks
            .ids()
            .filter(|&block| self.returns[block])
            .for_each(|block| func.remove_successors(block));
        func.terminate(Func::ENTRY, Terminator::Jump, &[self.entry]);
        func.blocks[Func::ENTRY].pos = func.pos;
        reachable_part(func)
    }

    fn replaced_by_call(&self, original: &Func, extracted: &Func) -> Func {
        let mut func = original.clone();
        let code = func.intern(Op::SymAddr(extracted.sym, 0), Ty::I64);
        let operands: Vec<Value> = [code].into_iter().chain(self.inputs.iter().copied()).collect();
        let (list, pos) = (func.new_list(&operands), func.pos);
        func.remove_successors(self.entry);
        original.values(self.entry).for_each(|value| func.remove(value));
        func.append(self.entry, Op::Call(extracted.signature, list), Ty::Void, pos);
        (func.blocks[self.entry].cold, func.blocks[self.entry].pos) = (true, pos);
        reachable_part(func)
    }
}

fn reachable_part(mut func: Func) -> Func {
    func.retain_blocks(Dominators::new(&func).order());
    func.compacted()
}

/// Makes all the code of `func` count as an inlined call of `callee`.
pub fn wrap_in_frame(func: &mut Func, callee: Sym) {
    let own = Source { frame: None, ..func.sources[usize::from(func.pos.source)] };
    let ends = func.blocks.as_mut_vec().iter_mut().map(|data| &mut data.pos);
    let calls = func.frames.as_mut_vec().iter_mut().map(|frame| &mut frame.call);
    func.positions.as_mut_vec().iter_mut().chain(ends).chain(calls).for_each(|pos| pos.source += 1);
    for source in &mut func.sources {
        source.frame = Some(FrameId::new(source.frame.map_or(0, |frame| frame.index() + 1)));
    }
    func.sources.insert(0, own);
    func.pos = Pos { source: 0, ..func.pos };
    func.frames.as_mut_vec().insert(0, Frame { callee, call: func.pos });
}
