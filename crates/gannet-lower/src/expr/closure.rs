//! Func values: literals, method values, and the functions nested in another.

use std::rc::Rc;

use gannet_abi::set_mask_bit;
use gannet_base::{Anchor, Name, Pos, Sym, name};
use gannet_ssa::{Alloc, AllocKind, Inlining, Op, Ty, Value};
use gannet_target::SymName;
use gannet_types::tree::{Body, ExprId, ExprKind, FuncId};
use gannet_types::{Type, TypeKind};

use crate::emit::Emitter;
use crate::function::captures::Unit;
use crate::function::convention::{Convention, ConventionKey};
use crate::memory::{Parts, Place, Val, ty_of};

/// A closure holds a copy of a value of up to this size, and else its address.
pub const MAX_CAPTURED_SIZE: u64 = 128;

/// Each captured value's type with its offset in the func value, which starts with a code address.
fn capture_layout(types: impl Iterator<Item = Ty>) -> Vec<(Ty, u32)> {
    let mut end = 8;
    let place = |ty: Ty| {
        let offset = u32::next_multiple_of(end, ty.size());
        end = offset + ty.size();
        (ty, offset)
    };
    types.map(place).collect()
}

impl<'a> Emitter<'_, 'a> {
    /// The func value of a function that was [nested](Self::nest) with the same `values`, or has none.
    pub fn make_closure(&mut self, func: Sym, values: &[Value]) -> Value {
        let varies = |value: &Value| !self.b.func.ops[*value].is_constant();
        let values: Parts = values.iter().copied().filter(varies).collect();
        self.make_named_closure(func, &values, name!("func literal"))
    }

    fn make_named_closure(&mut self, func: Sym, values: &[Value], name: Name) -> Value {
        let captures = capture_layout(values.iter().map(|&value| self.ty(value)));
        let size =
            captures.last().map_or(8, |(ty, offset)| (offset + ty.size()).next_multiple_of(8));
        let mut mask = Vec::new();
        for &(_, offset) in captures.iter().filter(|(ty, _)| *ty == Ty::Ptr) {
            set_mask_bit(&mut mask, offset.into());
        }
        let (layout, kind) = (self.lowerer.raw_layout(size, &mask), AllocKind::Closure(func));
        let id = self.b.func.allocs.push(Alloc::new(layout, 1, kind, name));
        let values = self.b.func.new_list(values);
        self.b.add(Op::Closure(id, values), Ty::Ptr)
    }

    /// Makes this function a closure that captures values of `types`, and returns those.
    pub fn receive_captures(&mut self, types: impl Iterator<Item = Ty>) -> Parts {
        let captures = capture_layout(types);
        let values =
            captures.iter().zip(0..).map(|(&(ty, _), index)| self.b.add(Op::Capture(index), ty));
        let values = values.collect();
        self.b.func.captures = captures;
        values
    }

    /// Lowers a function inside this one. `build` is given its parameters and its view of `captured`.
    pub fn nest<T>(
        &mut self,
        sym: Sym,
        pos: Pos,
        convention: Rc<Convention>,
        captured: &[Value],
        build: impl FnOnce(&mut Emitter<'_, 'a>, &[Val], &[Value]) -> T,
    ) -> T {
        let location = self.lowerer.catalog.cx.location(pos);
        let mut anchor = self.anchor;
        // Initializers have no anchor, since they come from all over the package.
        if anchor.is_none() && self.runs_once && self.lowerer.config.anchors_lines {
            anchor =
                Some(Anchor::new(self.catalog().cx.package.path, sym.name().as_str(), location));
            self.lowerer.body.anchors.extend(anchor);
        }
        let profile_name = self.b.func.profile_name.map(|outer| sym.nested_in(outer));
        let mut inner = Emitter::new(self.lowerer, self.code, sym, convention, (location, anchor));
        (inner.owner, inner.b.func.profile_name) = (self.owner, profile_name);
        let params = inner.parameters();
        // A constant is written out again instead of being captured.
        let captured =
            captured.iter().map(|&value| (self.b.func.ops[value], self.b.func.types[value]));
        let varying = captured.clone().filter(|(op, _)| !op.is_constant());
        let mut received = inner.receive_captures(varying.map(|(_, ty)| ty)).into_iter();
        let captures = captured.map(|(op, ty)| match op.is_constant() {
            true => inner.b.add(op, ty),
            false => received.next().expect("each was received"),
        });
        let captures: Parts = captures.collect();
        let result = build(&mut inner, &params, &captures);
        inner.finish();
        result
    }

    /// The values by which `unit` reaches the outer variables that it uses.
    pub fn captured_by(&mut self, unit: Unit) -> Vec<Value> {
        let mut values = Vec::new();
        for &local in &self.code.captures.units[&unit].captures {
            let (place, ty) = (self.locals[&local].clone(), self.local_type(local));
            match self.is_by_reference(local) {
                true => values.push(self.address(&place)),
                false => {
                    let val = self.load(&place, ty);
                    self.capture_value(&val, ty, &mut values);
                }
            }
            values.extend(self.captured_reserve(local));
        }
        values
    }

    /// Inside `unit`, binds its outer variables to the first of `values`, and returns the rest.
    pub fn bind_captures<'v>(&mut self, unit: Unit, mut values: &'v [Value]) -> &'v [Value] {
        for &local in &self.code.captures.units[&unit].captures {
            let (ty, by_reference) = (self.local_type(local), self.is_by_reference(local));
            if by_reference || self.is_small(ty) {
                let count = if by_reference { 1 } else { self.catalog().pieces(ty).len() };
                let own = values.split_off(..count).expect("each was captured");
                let place =
                    if by_reference { Place::Memory(own[0], 0) } else { Place::Fixed(own.into()) };
                self.bind_captured(local, place, own);
            } else {
                let copy = self.captured_value(ty, &mut values);
                self.bind(local, copy.into());
            }
            self.bind_reserve(local, &mut values);
        }
        values
    }

    /// The value of a function literal of type `ty`.
    pub fn func_literal(&mut self, id: FuncId, ty: Type, is_called: bool) -> Value {
        let captured = self.captured_by(Unit::Func(id));
        let sym = self.lower_literal(id, ty, &captured, is_called);
        self.aside_at(self.body.funcs[id].pos, |this| this.make_closure(sym, &captured))
    }

    /// Lowers the function of a literal, and returns its symbol.
    pub fn lower_literal(
        &mut self,
        id: FuncId,
        ty: Type,
        captured: &[Value],
        is_called: bool,
    ) -> Sym {
        let (unit, (outer, outer_name)) = (Unit::Func(id), self.owner);
        let number = self.code.captures.units[&unit].number;
        let word = if outer == Body::ROOT { "func" } else { "" };
        let sym = Sym::func(&format!("{outer_name}.{word}{number}"));
        let convention = self.lowerer.convention(ConventionKey::new(ty, None));
        self.nest(sym, self.body.funcs[id].pos, convention, captured, |inner, params, captures| {
            if is_called {
                inner.b.func.attrs.inlining = Inlining::Eager;
            }
            inner.bind_captures(unit, captures);
            inner.run(id, params);
        });
        sym
    }

    /// The value of `x.m` when it is not called.
    pub fn method_value(&mut self, expr: ExprId) -> Value {
        let (x, member) = match self.body.exprs[expr].kind {
            ExprKind::Method(x, func, _) => (x, self.catalog().member_of(func)),
            ExprKind::AbstractMethod(x, member) => (x, member),
            kind => unreachable!("{kind:?} selects no method"),
        };
        let (receiver, ty) = (self.expr(x), self.type_of(x));
        self.at_expr(expr);
        self.note_reflection(expr, member, None);
        if self.catalog().interface(ty).is_some() {
            self.effect(Op::NilCheck(receiver.all()[0]));
        }
        let func = match self.body.exprs[expr].kind {
            ExprKind::Method(_, func, args) if self.catalog().cx.entity(func).own_arity() > 0 => {
                let args = self.concrete_list(args);
                self.catalog().generic_method_value(func, args)
            }
            _ => self.catalog().method_value(ty, member),
        };
        let mut captured = Vec::new();
        self.capture_value(&receiver, ty, &mut captured);
        self.make_named_closure(func, &captured, name!("method value"))
    }

    /// Appends the values by which a closure keeps a copy of `val`.
    pub fn capture_value(&mut self, val: &Val, ty: Type, captured: &mut Vec<Value>) {
        match val {
            Val::Parts(parts) => captured.extend(parts),
            Val::Tuple(vals) => {
                for (val, ty) in vals.iter().zip(self.tuple_types(ty)) {
                    self.capture_value(val, ty, captured);
                }
            }
            &(Val::Borrowed(address) | Val::Owned(address)) => {
                if let Some(scalars) = self.captured_scalars(ty) {
                    let load = |(offset, scalar)| self.load_scalar(address, offset, scalar);
                    return captured.extend(scalars.into_iter().map(load));
                }
                let copy = self.allocate(ty, AllocKind::Object, name!("captured value"));
                self.store(&Place::Memory(copy, 0), val, ty);
                captured.push(copy);
            }
        }
    }

    /// The types of the values by which a closure keeps a `ty`.
    pub fn capture_types(&mut self, ty: Type) -> Vec<Ty> {
        let types = |scalars: Vec<(i32, Ty)>| scalars.into_iter().map(|it| it.1).collect();
        self.captured_scalars(ty).map_or(vec![Ty::Ptr], types)
    }

    /// The offsets and types of the scalars that make up a `ty`, unless it is too large to capture.
    fn captured_scalars(&mut self, ty: Type) -> Option<Vec<(i32, Ty)>> {
        let shape = self.shape(ty);
        if self.is_small(ty) || shape.piece_count.is_some() && shape.size <= MAX_CAPTURED_SIZE {
            let pieces = self.catalog().pieces(ty).into_iter();
            return Some(pieces.map(|piece| (piece.offset as i32, ty_of(piece.scalar))).collect());
        }
        let layout = (shape.size <= MAX_CAPTURED_SIZE).then(|| self.lowerer.layout(ty))?;
        Some(layout.pieces(0..layout.size).map(|(offset, ty)| (offset as i32, ty)).collect())
    }

    /// Takes from `captures` a `ty` that [`capture_value`](Self::capture_value) put there.
    pub fn captured_value(&mut self, ty: Type, captures: &mut &[Value]) -> Val {
        if let TypeKind::Tuple(_) = self.kind(ty) {
            let types = self.tuple_types(ty).into_iter();
            return Val::Tuple(types.map(|ty| self.captured_value(ty, captures)).collect());
        }
        let (own, rest) = captures.split_at(self.capture_types(ty).len());
        *captures = rest;
        if self.is_small(ty) {
            return Val::of(own);
        }
        let Some(scalars) = self.captured_scalars(ty) else { return Val::Borrowed(own[0]) };
        let copy = self.scratch(ty);
        scalars.iter().zip(own).for_each(|(&(at, _), &value)| self.store_scalar(copy, at, value));
        Val::Owned(copy)
    }
}
