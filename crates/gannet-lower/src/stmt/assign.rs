//! Assignments and declarations of variables.

use gannet_base::Pos;
use gannet_ssa::{AllocKind, Intrinsic, Op, Ty};
use gannet_types::tree::{BinaryOp, Body, Builtin, ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::compare::Typed;
use crate::memory::{Place, Val};

const BOOL: Type = Type::basic(Basic::Bool);

/// Whether two expressions are written alike, and only read variables and compute with them.
fn is_same_operand(body: &Body, first: ExprId, second: ExprId) -> bool {
    use ExprKind::*;
    let (first, second) = (body.exprs[first], body.exprs[second]);
    let same = |x, y| is_same_operand(body, x, y);
    first.ty == second.ty
        && match (first.kind, second.kind) {
            (Const(x), Const(y)) => body.constants[x] == body.constants[y],
            (Local(x), Local(y)) => x == y,
            (Global(x), Global(y)) => x == y,
            (Field(x, i), Field(y, j)) => i == j && same(x, y),
            (Deref(x), Deref(y)) | (Convert(x), Convert(y)) => same(x, y),
            (Index(x, i), Index(y, j)) => same(x, y) && same(i, j),
            (Binary(op, x, i), Binary(other, y, j)) => op == other && same(x, y) && same(i, j),
            _ => false,
        }
}

impl Emitter<'_, '_> {
    /// An assignment or a declaration.
    pub fn assignment(&mut self, targets: &[ExprId], values: &[ExprId]) {
        self.hoist_targets(targets);
        match (targets, values) {
            (_, []) => targets.iter().for_each(|&target| {
                if let ExprKind::Define(local) = self.body.exprs[target].kind {
                    self.define(local, None);
                    self.reserve_for_appends(local);
                }
            }),
            (&[target], &[value]) => self.assign_one(target, value),
            (_, &[value]) if !matches!(self.body.exprs[value].kind, ExprKind::Call(..)) => {
                self.hoist_operands(value);
                let vals = self.comma_ok(value);
                self.assign_all(targets, vals.into());
            }
            _ => {
                for (&target, &value) in targets.iter().zip(values) {
                    self.hoist(value);
                    if !matches!(self.body.exprs[target].kind, ExprKind::Blank) {
                        let ty = self.type_of(target);
                        self.pin_conversion(value, ty);
                    }
                }
                let vals = self.operands(values);
                self.assign_all(targets, vals);
            }
        }
    }

    fn assign_one(&mut self, target: ExprId, value: ExprId) {
        let (ty, kind) = (self.type_of(value), self.body.exprs[target].kind);
        if let ExprKind::Composite(elements) = self.body.exprs[value].kind
            && !matches!(kind, ExprKind::Blank)
            && !self.is_small(ty)
            && self.type_of(target) == ty
        {
            if let ExprKind::Define(local) = kind {
                if !self.is_ordered(value) {
                    self.hoist_operands(value);
                }
                let address =
                    self.new_composite(value, AllocKind::Variable, self.body.locals[local].name);
                return self.bind(local, Place::Memory(address, 0));
            }
            if elements.is_empty() {
                let place = self.target_place(target);
                return self.clear(&place, ty);
            }
        }
        if let ExprKind::Builtin(Builtin::Append, args, spread) = self.body.exprs[value].kind
            && self.map_index(target).is_some()
            && is_same_operand(self.body, target, self.exprs(args)[0])
        {
            return self.append_to_entry(target, value, &self.exprs(args)[1..], spread);
        }
        if let ExprKind::Define(local) = kind
            && let Some(val) = self.start_in_reserve(local, value)
        {
            return self.assign(target, (val, ty));
        }
        let val = self.evaluate(value);
        let to = if let ExprKind::Blank = kind { ty } else { self.type_of(target) };
        let val = self.coerce_operand(value, val, to);
        self.assign(target, (val, to));
        if let ExprKind::Define(local) = kind {
            self.reserve_for_appends(local);
        }
    }

    /// `m[k] = append(m[k], added...)`, which finds the entry only once.
    fn append_to_entry(&mut self, target: ExprId, call: ExprId, added: &[ExprId], spread: bool) {
        let ((map, key), ty) = (self.map_index(target).expect("an entry"), self.type_of(target));
        self.early_operands.clear();
        self.pin(map);
        self.make_due(key);
        let element = self.element(ty);
        added
            .iter()
            .for_each(|&it| if spread { self.hoist(it) } else { self.hoist_as(it, element) });
        // Adding the key may move the map's other entries.
        let added = self.operands(added).into_iter();
        let added: Vec<Typed> = added.map(|(val, ty)| (self.own(val, ty), ty)).collect();
        let place = self.map_target(target);
        let args = [&[(self.load(&place, ty), ty)], &added[..]].concat();
        self.at_expr(call);
        let longer = self.append_builtin(call, &args, spread);
        self.store(&place, &longer, ty);
    }

    /// The two values of a map index, an assertion or a receive, whose operands have been hoisted.
    pub fn comma_ok(&mut self, expr: ExprId) -> [Typed; 2] {
        let ty = self.type_of(expr);
        let (val, ok) = match self.body.exprs[expr].kind {
            ExprKind::Assert(x) => self.assertion_ok(expr, x),
            ExprKind::Receive(_) => {
                let (val, ok) = self.receive(expr, true);
                (val, ok.expect("it was asked for"))
            }
            _ => {
                let (place, ok) = self.map_lookup(expr, true);
                (self.load(&place, ty), ok.expect("it was asked for"))
            }
        };
        [(val, ty), (ok.into(), BOOL)]
    }

    /// Assigns each value to its target, as if all at once. The targets have been hoisted.
    pub fn assign_all(&mut self, targets: &[ExprId], mut vals: Vec<Typed>) {
        let defines = |&target: &ExprId| {
            matches!(self.body.exprs[target].kind, ExprKind::Define(_) | ExprKind::Blank)
        };
        if targets.len() > 1 && !targets.iter().all(defines) {
            targets.iter().for_each(|&target| self.fix_target(target));
            vals = vals.into_iter().map(|(val, ty)| (self.own(val, ty), ty)).collect();
        }
        targets.iter().zip(vals).for_each(|(&target, val)| self.assign(target, val));
    }

    fn assign(&mut self, target: ExprId, (val, from): Typed) {
        self.keep_for_benchmark(&val);
        let kind = self.body.exprs[target].kind;
        if let ExprKind::Blank = kind {
            return;
        }
        let ty = self.type_of(target);
        let mut val = self.coerce(val, from, ty);
        match kind {
            // The variables of an older file's range loop are declared ahead of it.
            ExprKind::Define(local) if !self.locals.contains_key(&local) => {
                self.define(local, Some(val))
            }
            _ => {
                if self.map_index(target).is_some() {
                    val = self.own(val, ty);
                }
                let place = self.target_place(target);
                self.write(target, &place, &val, ty);
            }
        }
    }

    /// Puts `val` in `place`, which is where `target` is.
    fn write(&mut self, target: ExprId, place: &Place, val: &Val, ty: Type) {
        if self.is_header_data(target) {
            return self.store_header_data(place, val.scalar());
        }
        if let (&Place::Memory(mut object, _), Val::Parts(parts)) = (place, val)
            && parts.iter().any(|&part| self.ty(part) == Ty::Ptr)
        {
            while let Op::PtrAdd(base, _) = self.b.func.ops[object] {
                object = base;
            }
            if matches!(self.b.func.ops[object], Op::Alloc(_)) && self.is_behind_pointer(target) {
                let values = [&[object], &parts[..]].concat();
                self.intrinsic(Intrinsic::StoresThrough, &values, Ty::Void);
            }
        }
        self.store(place, val, ty);
    }

    fn is_behind_pointer(&mut self, target: ExprId) -> bool {
        match self.body.exprs[target].kind {
            ExprKind::Field(x, _) => self.is_behind_pointer(x),
            ExprKind::Index(x, _) => {
                !matches!(self.kind_of(x), TypeKind::Array(..)) || self.is_behind_pointer(x)
            }
            kind => matches!(kind, ExprKind::Deref(_)),
        }
    }

    fn target_place(&mut self, target: ExprId) -> Place {
        match self.map_index(target) {
            Some(_) => self.map_target(target),
            None => self.place(target),
        }
    }

    /// `target op= value`.
    pub fn update(&mut self, op: BinaryOp, target: ExprId, value: ExprId, pos: Pos) {
        self.hoist_targets(&[target]);
        self.hoist(value);
        let (ty, kind, value_kind) =
            (self.type_of(target), self.kind_of(target), self.kind_of(value));
        let apply = |this: &mut Self, old: Val, operand: Val| {
            this.at(pos);
            match kind {
                TypeKind::Basic(Basic::String) => this.concatenate(&[old, operand]),
                _ => this.arithmetic(op, (&old, kind), (&operand, value_kind)),
            }
        };
        let may_panic = matches!(op, BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr);
        let (place, new) = if self.map_index(target).is_none() {
            let (place, operand) = (self.place(target), self.expr(value));
            let old = self.read(target, &place, ty);
            (place, apply(self, old, operand))
        } else if may_panic {
            // A panic must not leave a new key behind.
            self.fix_target(target);
            let (old, operand) = (self.expr(target), self.expr(value));
            let new = apply(self, old, operand);
            (self.map_target(target), new)
        } else {
            let (operand, place) = (self.expr(value), self.map_target(target));
            let old = self.load(&place, ty);
            (place, apply(self, old, operand))
        };
        self.write(target, &place, &new, ty);
    }
}
