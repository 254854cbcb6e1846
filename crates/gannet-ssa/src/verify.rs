//! Checks that a function is well formed: edges, types, and that definitions dominate uses.

use gannet_base::Arena;

use crate::{Block, Dominators, Func, List, Op, Part, Signature, Terminator, Ty, UnOp, Value};

type Check = Result<(), &'static str>;

fn require(holds: bool, otherwise: &'static str) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl Func {
    /// Says what is first found wrong with the function. Unreachable blocks need only sound edges.
    pub fn verify(&self) -> Result<(), String> {
        let fail = |place: &dyn std::fmt::Display, why| format!("{}: {place}: {why}", self.sym);
        for block in self.blocks.ids() {
            self.verify_edges(block).map_err(|why| fail(&block, why))?;
        }
        let mut places = Arena::filled(self.ops.len(), 0);
        for block in self.blocks.ids() {
            self.values(block).enumerate().for_each(|(index, value)| places[value] = index);
        }
        let verifier = Verifier { func: self, dominators: Dominators::new(self), places };
        for &block in verifier.dominators.order() {
            for value in self.values(block) {
                verifier.instruction(block, value).map_err(|why| fail(&value, why))?;
            }
            verifier.terminator(block).map_err(|why| fail(&block, why))?;
        }
        Ok(())
    }

    fn verify_edges(&self, block: Block) -> Check {
        let data = &self.blocks[block];
        let leads_back = |edges: &[crate::Edge], index: u32, from: usize| {
            edges.get(index as usize).is_some_and(|e| (e.block, e.index) == (block, from as u32))
        };
        for (index, edge) in data.succs.iter().enumerate() {
            require(
                leads_back(&self.blocks[edge.block].preds, edge.index, index),
                "bad successor",
            )?;
        }
        for (index, edge) in data.preds.iter().enumerate() {
            require(
                leads_back(&self.blocks[edge.block].succs, edge.index, index),
                "bad predecessor",
            )?;
        }
        require(block != Self::ENTRY || data.preds.is_empty(), "the entry has a predecessor")?;
        let count = data.succs.len();
        let fits = match data.terminator {
            Terminator::Unreachable | Terminator::Return(_) => count == 0,
            Terminator::Jump => count == 1,
            Terminator::Branch(_) => count == 2,
            Terminator::Recover => count == 2 && block == Self::ENTRY,
            Terminator::Switch(_, table) => {
                self.tables[table].iter().all(|&i| (i as usize) < count)
            }
        };
        require(fits, "the successors do not fit the terminator")
    }
}

struct Verifier<'a> {
    func: &'a Func,
    dominators: Dominators,
    /// The index of each instruction in its block.
    places: Arena<Value, usize>,
}

impl Verifier<'_> {
    /// Checks that `operand` can be used in `block`, by the instruction with this index.
    fn available(&self, operand: Value, block: Block, place: usize) -> Check {
        let func = self.func;
        let operand = func.resolve(operand);
        let home = func.block_of(operand).ok_or("uses a value that is in no block")?;
        require(func.types[operand] != Ty::Void, "uses an instruction that has no value")?;
        let dominates = self.dominators.dominates(home, block);
        require(
            dominates && (home != block || self.places[operand] < place),
            "use before definition",
        )?;
        let Some(exit) =
            func.recovery_block().filter(|&exit| self.dominators.dominates(exit, block))
        else {
            return Ok(());
        };
        let survives = match func.ops[operand] {
            Op::Alloc(alloc) => func.allocs[alloc].kind.is_pinned(),
            op => op.is_constant(),
        };
        require(survives || self.dominators.dominates(exit, home), "uses a value lost in recovery")
    }

    fn instruction(&self, block: Block, value: Value) -> Check {
        let func = self.func;
        require(func.block_of(value) == Some(block), "is linked into another block")?;
        require(usize::from(func.positions[value].source) < func.sources.len(), "has no source")?;
        let previous = func.previous(value).map(|previous| (previous, func.ops[previous]));
        match func.ops[value] {
            Op::Phi(list) => {
                require(matches!(previous, None | Some((_, Op::Phi(_)))), "a phi is not first")?;
                let preds = &func.blocks[block].preds;
                require(list.len() == preds.len(), "a phi does not match the predecessors")?;
                for (edge, &operand) in preds.iter().zip(func.list(list)) {
                    if self.dominators.is_reachable(edge.block) {
                        self.available(operand, edge.block, usize::MAX)?;
                    }
                }
            }
            Op::Result(call, _) => {
                let follows = previous.is_some_and(|(previous, op)| {
                    previous == call || matches!(op, Op::Result(same, _) if same == call)
                });
                require(follows, "a result does not follow its call")?;
            }
            op => {
                let entry_only = matches!(op, Op::Param(_) | Op::Capture(_));
                require(!entry_only || block == Func::ENTRY, "belongs in the entry block")?;
                for operand in func.operands(value) {
                    self.available(operand, block, self.places[value])?;
                }
            }
        }
        require(self.types_fit(value), "has the wrong type, or an operand has")
    }

    fn types_fit(&self, value: Value) -> bool {
        let func = self.func;
        let (ty, of) = (func.types[value], |operand: Value| func.types[operand]);
        let is_address = |operand| matches!(of(operand), Ty::Ptr | Ty::I64);
        match func.ops[value] {
            Op::Copy(operand) => of(operand) == ty,
            Op::Phi(list) => func.list(list).iter().all(|&operand| of(operand) == ty),
            Op::Param(index) => {
                func.signature.params.get(index as usize).map(|p| p.ty()) == Some(ty)
            }
            Op::Capture(index) => func.captures.get(index as usize).map(|c| c.0) == Some(ty),
            Op::Const(bits) => ty.wrap(bits) == bits && ty != Ty::Void,
            Op::SymAddr(..) | Op::SlotAddr(..) => is_address(value),
            Op::Unary(op, operand) => unary_fits(op, of(operand), ty),
            Op::Binary(op, left, right) if op.is_shift() => {
                of(left) == ty && ty.is_integer() && of(right).is_integer()
            }
            Op::Binary(_, left, right) => of(left) == ty && of(right) == ty && ty != Ty::Ptr,
            Op::Compare(_, left, right) => of(left) == of(right) && ty == Ty::I8,
            Op::Select(test, first, second) => {
                (of(test), of(first), of(second)) == (Ty::I8, ty, ty)
            }
            Op::PtrAdd(base, offset) => (of(base), of(offset), ty) == (Ty::Ptr, Ty::I64, Ty::Ptr),
            Op::PtrToInt(operand) => (of(operand), ty) == (Ty::Ptr, Ty::I64),
            Op::IntToPtr(operand, base) => {
                (of(operand), ty) == (Ty::I64, Ty::Ptr)
                    && base.is_none_or(|base| of(base) == Ty::Ptr)
            }
            Op::Load { addr, .. } => is_address(addr) && ty != Ty::Void,
            Op::Store { addr, .. } | Op::Zero { dst: addr, .. } | Op::NilCheck(addr) => {
                is_address(addr)
            }
            Op::Move { dst, src, .. } => is_address(dst) && is_address(src),
            Op::Atomic(_, list) => func.list(list).first().is_some_and(|&addr| is_address(addr)),
            Op::Alloc(_) | Op::Box(..) | Op::Closure(..) => ty == Ty::Ptr,
            Op::Call(signature, list) | Op::CallClosure(signature, list) => {
                self.call_fits(signature, list)
            }
            Op::Result(call, index) => match func.ops[call] {
                Op::Call(signature, _) | Op::CallClosure(signature, _) => {
                    let part = signature.results.get(index as usize);
                    part.is_some_and(|part| !part.is_memory() && part.ty() == ty)
                }
                _ => false,
            },
            Op::BoundsCheck(_, _, index, limit) => of(index) == Ty::I64 && of(limit) == Ty::I64,
            Op::PanicIf(condition, _) => of(condition) == Ty::I8,
            Op::Declare(_) | Op::KeepAlive(_) | Op::Intrinsic(..) => true,
        }
    }

    fn call_fits(&self, signature: Signature, list: List) -> bool {
        let in_memory = signature.results.iter().filter(|part| part.is_memory());
        let operands = self.func.list(list);
        !operands.is_empty()
            && self.parts_fit(signature.params.iter().chain(in_memory), &operands[1..])
    }

    fn parts_fit<'a>(
        &self,
        parts: impl Iterator<Item = &'a Part> + Clone,
        values: &[Value],
    ) -> bool {
        parts.clone().count() == values.len()
            && parts.zip(values).all(|(part, &value)| {
                let ty = self.func.types[value];
                ty == part.ty() || part.is_memory() && ty == Ty::I64
            })
    }

    fn terminator(&self, block: Block) -> Check {
        let func = self.func;
        for &operand in func.terminator_operands(block) {
            self.available(operand, block, usize::MAX)?;
        }
        let fits = match func.blocks[block].terminator {
            Terminator::Branch(condition) => func.types[condition] == Ty::I8,
            Terminator::Switch(index, _) => func.types[index] == Ty::I64,
            Terminator::Return(list) => {
                self.parts_fit(func.signature.results.iter(), func.list(list))
            }
            Terminator::Unreachable | Terminator::Jump | Terminator::Recover => true,
        };
        require(fits, "the terminator has operands of the wrong type")
    }
}

fn unary_fits(op: UnOp, from: Ty, to: Ty) -> bool {
    let integers = from.is_integer() && to.is_integer();
    match op {
        UnOp::ZeroExtend | UnOp::SignExtend => integers && from.size() < to.size(),
        UnOp::Truncate => integers && from.size() > to.size(),
        UnOp::IntToFloat => matches!(from, Ty::I32 | Ty::I64) && to.is_float(),
        UnOp::FloatToInt => from.is_float() && matches!(to, Ty::I32 | Ty::I64),
        UnOp::FloatToUnsigned => from.is_float() && to == Ty::I64,
        UnOp::FloatToFloat => from.is_float() && to.is_float(),
        UnOp::Bitcast => from.size() == to.size() && from.is_float() != to.is_float(),
        UnOp::Not => from == Ty::I8 && to == Ty::I8,
        _ => from == to && from != Ty::Ptr,
    }
}
