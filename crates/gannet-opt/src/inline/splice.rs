//! Copies a callee's body to the place of a call, in time proportional to the body.

use gannet_base::Arena;
use gannet_ssa::{
    Alloc, AllocKind, Block, BlockData, Cursor, Edge, Frame, FrameId, Func, List, Op, Part, Pos,
    Source, Terminator, Ty, Value,
};
use smallvec::SmallVec;

type Values = SmallVec<[Value; 8]>;

#[derive(Default)]
pub struct Splicer {
    /// What each value of the body has become.
    renamed: Arena<Value, Value>,
    calls: Vec<Value>,
    /// The index of the body's first source among the caller's.
    first_source: u16,
}

impl Splicer {
    /// Replaces `call` by `body`, whose blocks are in reverse postorder. Gives the calls it brought.
    pub fn splice(
        &mut self,
        func: &mut Func,
        call: Value,
        body: &Func,
        captured: List,
    ) -> &[Value] {
        func.resolve_operands(call);
        let operands = func.operands(call);
        let (arguments, targets) = operands[1..].split_at(body.signature.params.len());
        self.add_frame(func, body, func.positions[call]);
        self.create_values(func, call, body, arguments, captured);
        let is_straight = matches!(body.blocks[Func::ENTRY].terminator, Terminator::Return(_));
        let returns = if is_straight {
            let at = func.before(call);
            self.link_block(func, body, Func::ENTRY, at);
            smallvec::smallvec![(Func::ENTRY, at)]
        } else {
            self.link_blocks(func, call, body)
        };
        self.connect_results(func, call, body, &returns, targets);
        &self.calls
    }

    fn pos(&self, pos: Pos) -> Pos {
        Pos { source: pos.source + self.first_source, ..pos }
    }

    fn add_frame(&mut self, func: &mut Func, body: &Func, call: Pos) {
        self.first_source = func.sources.len() as u16;
        let outer = func.frames.push(Frame { callee: body.sym, call });
        for frame in body.frames.as_slice() {
            func.frames.push(Frame { call: self.pos(frame.call), ..*frame });
        }
        func.sources.extend(body.sources.iter().map(|source| {
            let frame =
                source.frame.map_or(outer, |id| FrameId::new(outer.index() + 1 + id.index()));
            Source { frame: Some(frame), ..*source }
        }));
        func.marks.extend_from_slice(&body.marks);
        func.attrs.reflects_methods |= body.attrs.reflects_methods;
    }

    /// Gives every value of the body its counterpart, in no block yet.
    fn create_values(
        &mut self,
        func: &mut Func,
        call: Value,
        body: &Func,
        arguments: &[Value],
        captured: List,
    ) {
        self.renamed.as_mut_vec().clear();
        self.calls.clear();
        func.reserve(body.ops.len());
        for (value, &op) in body.ops.iter() {
            let ty = body.types[value];
            self.renamed.push(match op {
                Op::Param(index) => pass_argument(
                    func,
                    call,
                    body.signature.params[index as usize],
                    arguments[index as usize],
                ),
                Op::Capture(index) => func.resolve(func.list(captured)[index as usize]),
                _ if op.is_constant() => func.intern(op, ty),
                _ => func.create(op, ty, self.pos(body.positions[value])),
            });
        }
    }

    fn link_block(&mut self, func: &mut Func, body: &Func, block: Block, at: Cursor) {
        for value in body.values(block) {
            let (new, mut op) = (self.renamed[value], body.ops[value]);
            if op.is_constant() || matches!(op, Op::Param(_) | Op::Capture(_)) {
                continue;
            }
            if let Some(list) = op.list_mut() {
                *list = func.new_list(body.list(*list));
            }
            if let Some(alloc) = op.alloc_mut() {
                *alloc = func.allocs.push(body.allocs[*alloc]);
            }
            func.ops[new] = op;
            func.map_operands(new, |operand| self.renamed[operand]);
            func.link(new, at.block, at.before);
            if op.is_call() {
                self.calls.push(new);
            }
        }
    }

    /// Leaves `call` first in a block that the returns jump to. Gives each block of the body that
    /// returns, with the end of its copy.
    fn link_blocks(
        &mut self,
        func: &mut Func,
        call: Value,
        body: &Func,
    ) -> SmallVec<[(Block, Cursor); 4]> {
        let (head, rest) = split_before(func, call);
        let (first, cold) = (func.blocks.len(), func.blocks[rest].cold);
        let rename = |block: Block| Block::new(first + block.index());
        let edge = |edge: &Edge| Edge { block: rename(edge.block), index: edge.index };
        let mut returns = SmallVec::new();
        for (block, data) in body.blocks.iter() {
            let new = func.new_block(self.pos(data.pos));
            let BlockData { preds, succs, .. } = &mut func.blocks[new];
            (*preds, *succs) =
                (data.preds.iter().map(edge).collect(), data.succs.iter().map(edge).collect());
            func.blocks[new].cold = cold || data.cold;
            self.link_block(func, body, block, func.end_of(new));
            func.blocks[new].terminator = match data.terminator {
                Terminator::Branch(test) => Terminator::Branch(self.renamed[test]),
                Terminator::Switch(index, table) => Terminator::Switch(
                    self.renamed[index],
                    func.tables.push(body.tables[table].clone()),
                ),
                Terminator::Return(_) => {
                    func.add_edge(new, rest);
                    returns.push((block, func.end_of(new)));
                    Terminator::Jump
                }
                other => other,
            };
        }
        func.terminate(head, Terminator::Jump, &[rename(Func::ENTRY)]);
        returns
    }

    fn connect_results(
        &self,
        func: &mut Func,
        call: Value,
        body: &Func,
        returns: &[(Block, Cursor)],
        targets: &[Value],
    ) {
        let returned = |block, index: usize| self.renamed[body.terminator_operands(block)[index]];
        let at = func.before(call);
        for (result, index) in func.results(call).collect::<SmallVec<[_; 4]>>() {
            let values: Values =
                returns.iter().map(|exit| returned(exit.0, index as usize)).collect();
            let value = match values[..] {
                [] => func.constant(func.types[result], 0),
                [only] => only,
                _ => {
                    let phi = Op::Phi(func.new_list(&values));
                    func.insert(at, phi, func.types[result])
                }
            };
            func.replace(result, value);
        }
        let in_memory =
            body.signature.results.iter().enumerate().filter_map(|(index, part)| match part {
                Part::Memory(layout, _) => Some((index, *layout)),
                _ => None,
            });
        for ((index, layout), &dst) in in_memory.zip(targets) {
            for &(block, end) in returns {
                func.insert(end, Op::Move { dst, src: returned(block, index), layout }, Ty::Void);
            }
        }
        func.remove(call);
    }
}

/// The value of a parameter. The callee may change an object, so it gets a copy of its own.
fn pass_argument(func: &mut Func, call: Value, part: Part, argument: Value) -> Value {
    let Part::Memory(layout, _) = part else { return argument };
    let name = gannet_base::name!("argument");
    let alloc = func.allocs.push(Alloc::new(layout, 1, AllocKind::Temporary, name));
    let at = func.before(call);
    let copy = func.insert(at, Op::Alloc(alloc), Ty::Ptr);
    func.insert(at, Op::Move { dst: copy, src: argument, layout }, Ty::Void);
    copy
}

/// Splits the block of `call` into an unterminated head, and a rest that starts with the call. It is
/// the head that moves, so that a long block of calls costs linear time; but the entry stays first.
fn split_before(func: &mut Func, call: Value) -> (Block, Block) {
    let Cursor { block, pos, .. } = func.before(call);
    if block == Func::ENTRY {
        let rest = func.split_block(block, Some(call));
        func.blocks[block].pos = pos;
        return (block, rest);
    }
    let head = func.new_block(pos);
    let preds = std::mem::take(&mut func.blocks[block].preds);
    for edge in &preds {
        func.blocks[edge.block].succs[edge.index as usize].block = head;
    }
    func.blocks[head].preds = preds;
    func.blocks[head].cold = func.blocks[block].cold;
    while let Some(first) = func.first(block).filter(|&first| first != call) {
        func.move_to(first, head, None);
    }
    (head, block)
}
