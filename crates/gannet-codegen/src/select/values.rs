//! What is known of a value: who uses it, whether it may be absorbed, and what its upper bits are.

use gannet_ssa::{AtomicOp, BinOp, Intrinsic, Op, Ty, UnOp, Value};

use super::Walk;
use crate::code::{Inst, Operand, Virtual, traits};
use crate::instruction::Common;
use crate::machine::Machine;

/// How far back the other half of a two-result instruction is looked for.
const PARTNER_WINDOW: usize = 8;
/// How many instructions back the search for clean upper bits goes.
const DEPTH: u32 = 3;

impl<M: Machine> Walk<'_, M> {
    /// The type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Ty {
        self.func.types[value]
    }

    /// How often `value` is an operand.
    #[inline]
    pub fn uses(&self, value: Value) -> u32 {
        self.tables.infos[value].uses
    }

    /// Whether nothing else uses `value`, so that absorbing it does no work twice.
    #[inline]
    pub fn is_used_once(&self, value: Value) -> bool {
        self.uses(value) == 1
    }

    /// Whether `value` is in this block, with no call since.
    #[inline]
    pub fn is_near(&self, value: Value) -> bool {
        self.tables.infos[value].era.calls == self.now.calls
    }

    /// Whether a later instruction has asked for `value`.
    #[inline]
    pub fn is_wanted(&self, value: Value) -> bool {
        self.tables.infos[value].register.is_some()
    }

    /// Whether `value` is a load that may be made here instead, by its only user.
    #[inline]
    pub fn is_foldable_load(&self, value: Value) -> bool {
        matches!(self.func.ops[value], Op::Load { .. })
            && self.is_used_once(value)
            && !self.is_wanted(value)
            && self.tables.infos[value].era == self.now
    }

    /// Whether the comparison `value`, of `left` and `right`, is better made again here than kept.
    pub fn is_worth_repeating(&self, value: Value, left: Value, right: Value) -> bool {
        let runs_more_often = |home| {
            self.order.loop_of[home].is_some() && self.order.frequency[home] > 4.0 * self.frequency
        };
        self.is_near(value)
            || self.func.block_of(value).is_some_and(runs_more_often)
            || self.func.ops[left].is_constant()
            || self.func.ops[right].is_constant()
    }

    /// Whether `value` is the last instruction of the block whose branch is being selected.
    pub fn is_just_before(&self, value: Value) -> bool {
        self.code.insts.len() == self.block_floor
            && self.is_near(value)
            && self.func.next(value).is_none()
    }

    /// The boolean that `value` is or negates, whether it negates that, and whether nothing else
    /// uses any of them.
    pub fn without_negations(&self, mut value: Value) -> (Value, bool, bool) {
        let (mut is_negated, mut is_alone) = (false, self.is_used_once(value));
        while let Op::Unary(UnOp::Not, inner) = self.func.ops[value] {
            (value, is_negated, is_alone) =
                (inner, !is_negated, is_alone && self.is_used_once(inner));
        }
        (value, is_negated, is_alone)
    }

    /// `value` as a signed immediate of 32 bits, if it can be one.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        let bits = self.func.as_constant(value)?;
        if self.ty(value).size() < 8 { Some(bits as i32) } else { bits.try_into().ok() }
    }

    /// Whether the register of the integer `value` has zeros above its type.
    pub fn is_zero_extended(&self, value: Value) -> bool {
        self.has_clean_top(value, DEPTH)
    }

    fn has_clean_top(&self, value: Value, depth: u32) -> bool {
        let is_clean = |operand| depth > 0 && self.has_clean_top(operand, depth - 1);
        match self.func.ops[value] {
            Op::Load { .. } | Op::Const(_) | Op::Unary(UnOp::ZeroExtend, _) => true,
            Op::Atomic(op, _) => op == AtomicOp::Load,
            Op::Compare(..) => M::HAS_WIDE_BOOLEANS,
            // An instruction on 32 bits clears the rest.
            Op::Binary(..) | Op::Select(..) if self.ty(value) == Ty::I32 => true,
            Op::Unary(op, _) => self.ty(value) == Ty::I32 && op != UnOp::Truncate,
            Op::Binary(BinOp::And, left, right) => is_clean(right) || is_clean(left),
            Op::Binary(BinOp::Or | BinOp::Xor, left, right) | Op::Select(_, left, right) => {
                is_clean(right) && is_clean(left)
            }
            // The shift decides by the full search, which finds at least what this one does.
            Op::Binary(BinOp::ShrU, operand, _) => is_clean(operand),
            Op::Phi(values) => {
                let values = self.func.list(values);
                values.len() <= 4 && values.iter().all(|&it| it == value || is_clean(it))
            }
            _ => false,
        }
    }

    /// A register with the bits of `count` that the processor looks at, to shift a `ty`.
    pub fn shift_count(&mut self, mut count: Value, ty: Ty) -> Virtual {
        let looked_at = i64::from(ty.bits().max(32) - 1);
        let keeps_all =
            |mask| self.func.as_constant(mask).is_some_and(|it| it & looked_at == looked_at);
        loop {
            count = match self.func.ops[count] {
                Op::Unary(UnOp::ZeroExtend | UnOp::SignExtend | UnOp::Truncate, inner) => inner,
                Op::Binary(BinOp::And, inner, mask) if keeps_all(mask) => inner,
                _ => return self.register(count),
            };
        }
    }

    /// The later value that is to be computed along with `value`.
    pub fn partner(&self, value: Value) -> Option<Value> {
        self.tables.infos[value].partner
    }

    /// Leaves `value` to be computed along with an earlier instruction that `is_partner`, if one is
    /// close by. Returns whether it did.
    pub fn join_partner(&mut self, value: Value, is_partner: impl Fn(Op) -> bool) -> bool {
        let func = self.func;
        let earlier = std::iter::successors(func.previous(value), |&it| func.previous(it));
        let mut earlier = earlier.take(PARTNER_WINDOW).take_while(|&it| !func.ops[it].is_call());
        let found = earlier.find(|&it| is_partner(func.ops[it]) && self.partner(it).is_none());
        let Some(found) = found.filter(|_| self.partner(value).is_none()) else { return false };
        self.tables.infos[found].partner = Some(value);
        self.register(found);
        true
    }

    /// Like [`join_partner`](Self::join_partner), with the `other` intrinsic of the same operands.
    pub fn join_intrinsic(&mut self, value: Value, other: Intrinsic, operands: &[Value]) -> bool {
        let func = self.func;
        self.join_partner(value, |op| match op {
            Op::Intrinsic(found, list) => found == other && func.list(list) == operands,
            _ => false,
        })
    }

    /// Likewise for the division `op`, with the quotient or the remainder of the same operands.
    /// Unless it joins that, gives whether `value` is the quotient and whether it is signed.
    pub fn unjoined_division(
        &mut self,
        value: Value,
        op: BinOp,
        [left, right]: [Value; 2],
    ) -> Option<(bool, bool)> {
        let (other, is_quotient, is_signed) = match op {
            BinOp::Div => (BinOp::Rem, true, true),
            BinOp::Rem => (BinOp::Div, false, true),
            BinOp::DivU => (BinOp::RemU, true, false),
            _ => (BinOp::DivU, false, false),
        };
        let is_joined = self.join_partner(value, |op| op == Op::Binary(other, left, right));
        (!is_joined).then_some((is_quotient, is_signed))
    }

    /// The registers of both results of an instruction, of which `value` is the first if `is_first`.
    pub fn both_results(&mut self, value: Value, is_first: bool) -> [Option<Virtual>; 2] {
        let partner = self.partner(value).map(|partner| self.register(partner));
        let own = Some(self.register(value));
        if is_first { [own, partner] } else { [partner, own] }
    }

    /// Removes the next instruction that does not `keep` the flags, if it only `restores` them to
    /// what they are now. Returns whether it did.
    pub fn pass_in_flags(
        &mut self,
        keeps: impl Fn(M::Op) -> bool,
        restores: impl Fn(&Inst<M>, &[Operand<M>]) -> bool,
    ) -> bool {
        let (following, operands) = self.following();
        let skipped =
            following.iter().rev().take(PARTNER_WINDOW).take_while(|it| keeps(it.op)).count();
        let Some(next) = following.len().checked_sub(skipped + 1) else { return false };
        let restore = &mut following[next];
        if !restores(restore, &operands[restore.operand_indexes()]) {
            return false;
        }
        (restore.op, restore.operands) = (Common::Nothing.into(), 0..0);
        following[next..].iter_mut().for_each(|inst| inst.traits |= traits::READS_FLAGS);
        true
    }
}
