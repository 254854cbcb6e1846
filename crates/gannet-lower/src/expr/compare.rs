//! Comparisons of values of any type.

use gannet_ssa::{Block, Cond, Ty, Value};
use gannet_target::Helper;
use gannet_types::tree::{BinaryOp, ExprId, ExprKind};
use gannet_types::{Basic, Field, List, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::arithmetic::is_signed;
use crate::memory::{Place, Val};

/// Up to this many bytes are compared word by word, without a call.
const MAX_INLINE_COMPARISON: u64 = 32;

/// A value with its type.
pub type Typed = (Val, Type);

impl Emitter<'_, '_> {
    /// `x < y` and its kin, for numbers or strings of the type `kind`.
    pub fn ordering(&mut self, op: BinaryOp, x: &Val, y: &Val, kind: TypeKind) -> Value {
        let (x, y, signed) = match (x.all(), y.all()) {
            (&[x], &[y]) => (x, y, is_signed(kind) || self.ty(x).is_float()),
            (x, y) => {
                (self.call_helper(Helper::CompareStrings, &[x, y].concat())[0], self.word(0), true)
            }
        };
        let (less, at_most) = if signed { (Cond::Lt, Cond::Le) } else { (Cond::LtU, Cond::LeU) };
        match op {
            BinaryOp::Lt => self.compare(less, x, y),
            BinaryOp::Le => self.compare(at_most, x, y),
            BinaryOp::Gt => self.compare(less, y, x),
            _ => self.compare(at_most, y, x),
        }
    }

    /// The value of `x == y`, or of `x != y` if `negated`.
    pub fn equality(&mut self, expr: ExprId, negated: bool, x: ExprId, y: ExprId) -> Value {
        if let Some((x, y)) = self.scalars_to_compare(x, y) {
            return self.compare(if negated { Cond::Ne } else { Cond::Eq }, x, y);
        }
        self.truth_of(|this, yes, no| match negated {
            true => this.branch_on_equality(expr, x, y, no, yes),
            false => this.branch_on_equality(expr, x, y, yes, no),
        })
    }

    /// Goes to `equal` or `unequal`, according to the operands `x` and `y` of `expr`.
    pub fn branch_on_equality(
        &mut self,
        expr: ExprId,
        x: ExprId,
        y: ExprId,
        equal: Block,
        unequal: Block,
    ) {
        if let Some((x, y)) = self.scalars_to_compare(x, y) {
            let same = self.compare(Cond::Eq, x, y);
            return self.branch_on(same, equal, unequal);
        }
        let (x, y) = if self.constant_of(x).is_some() { (y, x) } else { (x, y) };
        let x = (self.transient(x), self.type_of(x));
        self.require_equal_to(&x, y, Some(expr), unequal);
        self.jump(equal);
    }

    /// The operands as two scalars, if comparing those decides the matter.
    fn scalars_to_compare(&mut self, x: ExprId, y: ExprId) -> Option<(Value, Value)> {
        for (value, other) in [(x, y), (y, x)] {
            if let ExprKind::Nil = self.body.exprs[other].kind {
                let first = self.expr(value).all()[0];
                return Some((first, self.b.constant(self.ty(first), 0)));
            }
        }
        let is_scalar = |kind| match kind {
            TypeKind::Basic(Basic::String | Basic::Complex64 | Basic::Complex128) => false,
            TypeKind::Basic(_) | TypeKind::Pointer(_) | TypeKind::Chan(..) => true,
            _ => false,
        };
        (is_scalar(self.kind_of(x)) && is_scalar(self.kind_of(y)))
            .then(|| (self.scalar(x), self.scalar(y)))
    }

    /// Goes on if `x` equals the value of `y`, and to `unequal` if not. A panic happens `at` that
    /// expression.
    pub fn require_equal_to(&mut self, x: &Typed, y: ExprId, at: Option<ExprId>, unequal: Block) {
        if let ExprKind::Nil = self.body.exprs[y].kind {
            let is_nil = self.compare_with(Cond::Eq, x.0.all()[0], 0);
            return self.guard(is_nil, unequal);
        }
        if self.kind(x.1) == TypeKind::Basic(Basic::String)
            && let Some(bytes) = self.constant_of(y).and_then(|constant| constant.as_bytes())
        {
            let [start, len] = x.0.parts();
            let same_len = self.compare_with(Cond::Eq, len, bytes.len() as i64);
            self.guard(same_len, unequal);
            return self.require_bytes(start, bytes, unequal);
        }
        let y = (self.transient(y), self.type_of(y));
        at.inspect(|&expr| self.at_expr(expr));
        match [x.1, y.1].map(|ty| self.catalog().interface(ty).map(|methods| methods.len())) {
            [Some(_), None] => self.require_holds(x, &y, unequal),
            [None, Some(_)] => self.require_holds(&y, x, unequal),
            [x_methods, y_methods] => {
                let ty = if x_methods <= y_methods { x.1 } else { y.1 };
                let [x, y] = [x, &y].map(|(val, from)| self.coerce(val.clone(), *from, ty).into());
                self.require_equal(&x, &y, ty, unequal);
            }
        }
    }

    /// Goes on if `interface` holds a value equal to `concrete`.
    fn require_holds(&mut self, interface: &Typed, concrete: &Typed, unequal: Block) {
        let [word, data] = interface.0.parts();
        let holds = self.holds_type(word, interface.1, concrete.1);
        self.guard(holds, unequal);
        let held = self.unbox(data, concrete.1).into();
        self.require_equal(&held, &concrete.0.clone().into(), concrete.1, unequal);
    }

    /// Goes on if the `ty`s in two places are equal, and to `unequal` if not.
    pub fn require_equal(&mut self, x: &Place, y: &Place, ty: Type, unequal: Block) {
        let (shape, kind) = (self.shape(ty), self.kind(ty));
        if let TypeKind::Struct(_) | TypeKind::Array(..) = kind {
            if self.is_small(ty) && !(shape.size == 0 && shape.is_plain) {
                self.require_equal_members(x, y, ty, unequal);
            } else if shape.size != 0 {
                let (x, y) = (self.address(x), self.address(y));
                self.require_equal_objects(x, y, ty, unequal);
            }
            return;
        }
        let (x, y) = (self.load(x, ty), self.load(y, ty));
        let (x, y) = (x.all(), y.all());
        let (first, helper, args) = match kind {
            TypeKind::Basic(Basic::String) => (1, Helper::MemEqual, [x[0], y[0], x[1]]),
            TypeKind::Interface(methods) if methods.is_empty() => {
                (0, Helper::EqualEmpty, [x[0], x[1], y[1]])
            }
            TypeKind::Interface(_) => (0, Helper::EqualItab, [x[0], x[1], y[1]]),
            _ => return x.iter().zip(y).for_each(|(&x, &y)| self.require_same(x, y, unequal)),
        };
        self.require_same(x[first], y[first], unequal);
        let equal = self.call_helper(helper, &args)[0];
        self.guard(equal, unequal);
    }

    fn require_same(&mut self, x: Value, y: Value, unequal: Block) {
        let same = self.compare(Cond::Eq, x, y);
        self.guard(same, unequal);
    }

    fn require_equal_objects(&mut self, x: Value, y: Value, ty: Type, unequal: Block) {
        let shape = self.shape(ty);
        if shape.is_plain && shape.size <= MAX_INLINE_COMPARISON && !shape.has_pointers() {
            for (offset, chunk) in chunks(shape.size as usize) {
                let [x, y] = [x, y].map(|base| self.load_scalar(base, offset as i32, chunk));
                self.require_same(x, y, unequal);
            }
            return;
        }
        let size = self.word(shape.size as i64);
        let equal = if shape.is_plain {
            self.call_helper(Helper::MemEqual, &[x, y, size])
        } else {
            let func = self.catalog().equal_func(ty);
            self.call_like(Helper::Equal, func, &[x, y])
        };
        self.guard(equal[0], unequal);
    }

    /// Compares two structs or arrays member by member, in order.
    pub fn require_equal_members(&mut self, x: &Place, y: &Place, ty: Type, unequal: Block) {
        match self.kind(ty) {
            TypeKind::Struct(fields) => self.require_equal_fields(x, y, ty, fields, unequal),
            TypeKind::Array(_, 0) => {}
            TypeKind::Array(element, 1) => self.require_equal(x, y, element, unequal),
            TypeKind::Array(element, len) => self.repeat(len, |this, index| {
                let len = this.word(len as i64);
                let [x, y] =
                    [x, y].map(|array| this.element_place(array.clone(), index, len, element));
                this.require_equal(&x, &y, element, unequal);
            }),
            kind => unreachable!("{kind:?} has no members"),
        }
    }

    /// The bytes of strings are compared last, but ahead of any later field that might panic.
    fn require_equal_fields(
        &mut self,
        x: &Place,
        y: &Place,
        ty: Type,
        fields: List<Field>,
        unequal: Block,
    ) {
        let mut strings = Vec::new();
        let finish = |this: &mut Self, strings: &mut Vec<(Place, Place, Type)>| {
            strings.drain(..).for_each(|(x, y, ty)| this.require_equal(&x, &y, ty, unequal));
        };
        for index in 0..fields.len() {
            if self.catalog().fields(fields)[index].member.name.as_str() == "_" {
                continue;
            }
            let ((x, field), (y, _)) = (self.field(x, ty, index), self.field(y, ty, index));
            if self.kind(field) == TypeKind::Basic(Basic::String) {
                let [x_len, y_len] = [&x, &y].map(|place| self.load(place, field).all()[1]);
                self.require_same(x_len, y_len, unequal);
                strings.push((x, y, field));
                continue;
            }
            if !self.shape(field).is_plain {
                finish(self, &mut strings);
            }
            self.require_equal(&x, &y, field, unequal);
        }
        finish(self, &mut strings);
    }

    /// Goes on if the bytes at `start`, of which there are enough, are `bytes`.
    pub fn require_bytes(&mut self, start: Value, bytes: &[u8], unequal: Block) {
        if bytes.len() as u64 > MAX_INLINE_COMPARISON {
            let [text, len] = self.string_constant(bytes).parts();
            let equal = self.call_helper(Helper::MemEqual, &[start, text, len])[0];
            return self.guard(equal, unequal);
        }
        for (offset, chunk) in chunks(bytes.len()) {
            let wanted = bytes[offset..][..chunk.size() as usize].iter().rev();
            let wanted = wanted.fold(0, |bits, &byte| bits << 8 | i64::from(byte));
            let found = self.load_scalar(start, offset as i32, chunk);
            let same = self.compare_with(Cond::Eq, found, wanted);
            self.guard(same, unequal);
        }
    }
}

/// The fewest loads that cover `size` bytes. The last may overlap the one before.
fn chunks(size: usize) -> impl Iterator<Item = (usize, Ty)> {
    let ty = match size {
        0..2 => Ty::I8,
        2..4 => Ty::I16,
        4..8 => Ty::I32,
        _ => Ty::I64,
    };
    let step = ty.size() as usize;
    (0..size).step_by(step).map(move |offset| (offset.min(size - step), ty))
}
