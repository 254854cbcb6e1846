//! Range loops over integers, arrays, slices, strings, maps and channels.

use gannet_base::name;
use gannet_ssa::{AllocKind, BinOp, Cond, Op, Ty, UnOp, Value};
use gannet_target::Helper;
use gannet_target::runtime::MAP_ITERATOR;
use gannet_types::tree::{ExprId, ExprKind, StmtId, StmtKind};
use gannet_types::{Basic, List, Type, TypeKind};
use smallvec::smallvec;

use crate::emit::Emitter;
use crate::expr::arithmetic::is_signed;
use crate::expr::compare::Typed;
use crate::expr::constant_bits;
use crate::memory::Place;

const INT: Type = Type::basic(Basic::Int);

/// A range statement.
#[derive(Clone, Copy)]
pub struct Range {
    pub id: StmtId,
    /// The key and the value, unless absent or blank.
    pub targets: [Option<ExprId>; 2],
    pub body: List<StmtId>,
}

impl Emitter<'_, '_> {
    pub fn range_stmt(
        &mut self,
        id: StmtId,
        targets: [Option<ExprId>; 2],
        over: ExprId,
        body: List<StmtId>,
    ) {
        let is_used = |target: &ExprId| !matches!(self.body.exprs[*target].kind, ExprKind::Blank);
        let range = Range { id, targets: targets.map(|target| target.filter(is_used)), body };
        self.hoist(over);
        for target in range.targets.into_iter().flatten() {
            match self.body.exprs[target].kind {
                ExprKind::Define(local) if !self.body.locals[local].per_iteration => {
                    self.define(local, None)
                }
                _ => {}
            }
        }
        let ty = self.type_of(over);
        match self.kind(ty) {
            TypeKind::Basic(Basic::String) => self.range_string(range, over),
            TypeKind::Basic(_) => {
                let count = self.scalar(over);
                self.count_up(range, (count, ty), |_, _| None);
            }
            TypeKind::Map(..) => self.range_map(range, over),
            TypeKind::Chan(_, element) => self.range_channel(range, over, element),
            TypeKind::Func(_) => self.range_func(range, over),
            _ => self.range_elements(range, over),
        }
    }

    /// Starts an iteration by assigning the key and the value, where they are wanted.
    pub fn bind_range(&mut self, range: Range, vals: [Option<Typed>; 2]) {
        let wanted =
            range.targets.into_iter().zip(vals).filter_map(|(target, val)| target.zip(val));
        let (targets, vals): (Vec<_>, Vec<_>) = wanted.unzip();
        self.forget_evaluated();
        self.hoist_targets(&targets);
        self.assign_all(&targets, vals);
    }

    /// A loop whose key counts from 0 to below `count`. `value_at` gives the value for a key.
    fn count_up(
        &mut self,
        range: Range,
        (count, ty): (Value, Type),
        value_at: impl FnOnce(&mut Self, Value) -> Option<Typed>,
    ) {
        let (counter, zero) = (self.b.new_var(self.ty(count)), self.b.constant(self.ty(count), 0));
        self.b.set(counter, zero);
        let less = if is_signed(self.kind(ty)) { Cond::Lt } else { Cond::LtU };
        let enter = |this: &mut Self, done| {
            let index = this.b.get(counter);
            let more = this.compare(less, index, count);
            this.guard(more, done);
            let value = range.targets[1].and_then(|_| value_at(this, index));
            this.bind_range(range, [Some((index.into(), ty)), value]);
            index
        };
        self.run_loop(range.id, range.body, enter, |this, index| {
            let next = this.binary_with(BinOp::Add, index, 1);
            this.b.set(counter, next);
        });
    }

    fn range_elements(&mut self, range: Range, over: ExprId) {
        let (ty, kind) = (self.type_of(over), self.kind_of(over));
        let sequence = if let TypeKind::Pointer(array) = kind { array } else { ty };
        let element = self.element(sequence);
        let (elements, len) = match self.kind(sequence) {
            // Only the length matters, and no call made it necessary to evaluate the array.
            TypeKind::Array(_, len) if range.targets[1].is_none() && self.evaluated.is_empty() => {
                (None, self.word(len as i64))
            }
            TypeKind::Array(_, len) if sequence == ty => {
                (Some(self.evaluate_now(over).into()), self.word(len as i64))
            }
            TypeKind::Array(_, len) => {
                (Some(Place::Memory(self.scalar(over), 0)), self.word(len as i64))
            }
            _ => {
                let [start, len, _] = self.expr(over).parts();
                if self.only_clears(range, over, element) {
                    return self.clear_elements(start, len, element);
                }
                (Some(Place::Memory(start, 0)), len)
            }
        };
        self.count_up(range, (len, INT), |this, index| {
            let elements = elements?;
            if let (TypeKind::Pointer(_), &Place::Memory(pointer, _)) = (kind, &elements) {
                this.effect(Op::NilCheck(pointer));
            }
            let place = this.element_place(elements, index, len, element);
            Some((this.load(&place, element), element))
        });
    }

    /// Whether the loop is `for i := range s { s[i] = zero }`, where `s` cannot change meanwhile.
    fn only_clears(&mut self, range: Range, over: ExprId, element: Type) -> bool {
        let kind_of = |expr: ExprId| self.body.exprs[expr].kind;
        let ([Some(key), None], &[only]) = (range.targets, range.body.of(&self.body.stmt_lists))
        else {
            return false;
        };
        let StmtKind::Assign(targets, values) = self.body.stmts[only].kind else { return false };
        let (&[target], &[value]) = (self.exprs(targets), self.exprs(values)) else { return false };
        let (ExprKind::Define(counter), ExprKind::Index(slice, index)) =
            (kind_of(key), kind_of(target))
        else {
            return false;
        };
        if !matches!(kind_of(index), ExprKind::Local(local) if local == counter)
            || self.type_of(value) != element
        {
            return false;
        }
        let is_zero = match self.body.exprs[value].kind {
            ExprKind::Nil => true,
            ExprKind::Composite(elements) => {
                elements.is_empty()
                    && matches!(self.kind(element), TypeKind::Struct(_) | TypeKind::Array(..))
            }
            _ => self.constant_of(value).is_some_and(|constant| match constant.as_bytes() {
                Some(text) => text.is_empty(),
                None => constant_bits(constant, self.kind(element)) == [0, 0],
            }),
        };
        // Only memory with pointers can hold the slice itself.
        let may_be_inside = self.shape(element).has_pointers();
        is_zero && self.is_same_variable(over, slice, may_be_inside)
    }

    fn is_same_variable(&self, x: ExprId, y: ExprId, only_local: bool) -> bool {
        match (self.body.exprs[x].kind, self.body.exprs[y].kind) {
            (ExprKind::Local(x), ExprKind::Local(y)) => {
                x == y && !(only_local && self.code.captures.usage[x].is_shared())
            }
            _ if only_local => false,
            (ExprKind::Field(x, i), ExprKind::Field(y, j)) => {
                i == j && self.is_same_variable(x, y, false)
            }
            (ExprKind::Deref(x), ExprKind::Deref(y)) => self.is_same_variable(x, y, false),
            _ => false,
        }
    }

    fn range_string(&mut self, range: Range, over: ExprId) {
        let [start, len] = self.expr(over).parts();
        let (position, zero) = (self.b.new_var(Ty::I64), self.word(0));
        self.b.set(position, zero);
        let enter = |this: &mut Self, done| {
            let index = this.b.get(position);
            let more = this.compare(Cond::Lt, index, len);
            this.guard(more, done);
            let address = this.offset_by(start, index);
            let byte = this.load_scalar(address, 0, Ty::I8);
            let byte = this.unary(UnOp::ZeroExtend, byte, Ty::I32);
            let is_ascii = this.compare_with(Cond::LtU, byte, 0x80);
            let decoded = this.choose_likely(
                is_ascii,
                |this| smallvec![byte, this.binary_with(BinOp::Add, index, 1)],
                |this| this.call_helper(Helper::DecodeRune, &[start, len, index]),
            );
            let rune = (decoded[0].into(), Type::basic(Basic::Int32));
            this.bind_range(range, [Some((index.into(), INT)), Some(rune)]);
            decoded[1]
        };
        self.run_loop(range.id, range.body, enter, |this, next| this.b.set(position, next));
    }

    fn range_map(&mut self, range: Range, over: ExprId) {
        let (ty, map) = (self.type_of(over), self.scalar(over));
        let (key, element) = self.map_types(ty);
        self.at(self.body.stmts[range.id].pos);
        let iterator =
            self.allocate_record(MAP_ITERATOR, AllocKind::Variable, name!("map iterator"));
        let descriptor = self.descriptor(ty);
        self.call_helper(Helper::MapIterStart, &[descriptor, map, iterator]);
        let enter = |this: &mut Self, done| {
            let key_address = this.load_scalar(iterator, 0, Ty::Ptr);
            let more = this.compare_with(Cond::Ne, key_address, 0);
            this.guard(more, done);
            let addresses = [(key_address, key), (this.load_scalar(iterator, 8, Ty::Ptr), element)];
            let vals = addresses
                .map(|(address, ty)| Some((this.load(&Place::Memory(address, 0), ty), ty)));
            this.bind_range(range, vals);
        };
        self.run_loop(range.id, range.body, enter, |this, ()| {
            this.call_helper(Helper::MapIterNext, &[iterator]);
        });
    }

    fn range_channel(&mut self, range: Range, over: ExprId, element: Type) {
        let channel = self.scalar(over);
        let enter = |this: &mut Self, done| {
            let (val, more) = this.receive_from(channel, element, true);
            this.guard(more.expect("it was asked for"), done);
            this.bind_range(range, [Some((val, element)), None]);
        };
        self.run_loop(range.id, range.body, enter, |_, ()| {});
    }
}
