//! Pointers that pass through integers.
//!
//! Package `unsafe` lets an address be a `uintptr` within one statement: on its way back to a pointer,
//! into or out of a `reflect` header, or into a system call. Each such integer is noted as it is made,
//! and where it is used its instructions are followed back to the notes. So the form of the source does
//! not matter, and an integer that was kept in a variable hides its pointer, as programs expect.
//!
//! A helper may move the stack at any point of a statement. The integer is therefore computed again
//! from its pointers just before its use.

use gannet_base::Sym;
use gannet_ssa::{BinOp, Intrinsic, Op, Ty, Value};
use gannet_target::SymName;
use gannet_target::library::KnownType;
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Directives, Entity, EntityKind, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::emit::Emitter;
use crate::function::convention::Callee;
use crate::memory::{Place, Val};

const POINTER: Type = Type::basic(Basic::UnsafePointer);
const UINTPTR: Type = Type::basic(Basic::Uintptr);

/// The pointers that some integers are computed from.
pub type Origins = SmallVec<[Value; 2]>;

/// The integers that the current statement has made from pointers, oldest first, with those pointers.
#[derive(Default)]
pub struct Addresses(Vec<(Value, Value)>);

impl Addresses {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The pointer that `integer` is the very address of.
    pub fn pointer_of(&self, integer: Value) -> Option<Value> {
        self.0.binary_search_by_key(&integer, |note| note.0).ok().map(|index| self.0[index].1)
    }

    fn may_lead_to(&self, value: Value) -> bool {
        self.0.first().is_some_and(|first| first.0 <= value)
    }
}

/// What a call does for the pointers that its integer arguments are computed from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// They stay alive until it returns.
    Alive,
    /// Their objects go to the heap as well.
    OnHeap,
}

impl Emitter<'_, '_> {
    /// `uintptr(pointer)`.
    pub fn pointer_to_integer(&mut self, pointer: Value) -> Value {
        let integer = self.cast_address(pointer, Ty::I64);
        if matches!(self.b.func.ops[integer], Op::PtrToInt(_)) && integer != pointer {
            self.addresses.0.push((integer, pointer));
        }
        integer
    }

    /// `unsafe.Pointer(integer)`, which points into the object of a pointer that it is computed from.
    pub fn integer_to_pointer(&mut self, integer: Value) -> Value {
        let mut origins = Origins::new();
        let integer = self.renew(integer, &mut origins);
        let origin = match origins[..] {
            [] => return self.b.add(Op::IntToPtr(integer, None), Ty::Ptr),
            [only] => match self.offset_from(integer, only) {
                Some(offset) => return self.offset_by(only, offset),
                None => only,
            },
            _ => self.intrinsic(Intrinsic::Origins, &origins, Ty::Ptr),
        };
        let pointer = self.b.add(Op::IntToPtr(integer, Some(origin)), Ty::Ptr);
        // On its way the integer may be outside the object, and a signal may start the collector.
        if !self.lowerer.config.in_runtime {
            self.keep_all_alive(&origins);
        }
        pointer
    }

    /// What is added to the address of `origin`, if `integer` is no more than such a sum.
    fn offset_from(&mut self, integer: Value, origin: Value) -> Option<Value> {
        let (mut rest, mut terms) = (integer, Origins::new());
        while self.b.func.ops[rest] != Op::PtrToInt(origin) {
            let Op::Binary(BinOp::Add, left, right) = self.b.func.ops[rest] else { return None };
            // What was computed again is newer than every other term but a constant.
            let is_left = self.known(right).is_some() || left > right;
            terms.push(if is_left { right } else { left });
            rest = if is_left { left } else { right };
        }
        let zero = self.word(0);
        Some(terms.into_iter().fold(zero, |sum, term| self.binary(BinOp::Add, term, sum)))
    }

    /// `integer` computed again from where its pointers are now. Adds those to `origins`.
    fn renew(&mut self, integer: Value, origins: &mut Origins) -> Value {
        self.renew_once(integer, origins, &mut FxHashMap::default())
    }

    fn renew_once(
        &mut self,
        value: Value,
        origins: &mut Origins,
        renewed: &mut FxHashMap<Value, Value>,
    ) -> Value {
        if !self.addresses.may_lead_to(value) {
            return value;
        }
        if let Some(&known) = renewed.get(&value) {
            return known;
        }
        let (old, ty) = (self.b.func.ops[value], self.ty(value));
        let mut new = old;
        match (self.addresses.pointer_of(value), old) {
            (Some(pointer), _) => {
                origins.extend((!origins.contains(&pointer)).then_some(pointer));
                let again = self.b.add(Op::PtrToInt(pointer), Ty::I64);
                return *renewed.entry(value).or_insert(again);
            }
            (_, Op::Unary(..) | Op::Binary(..) | Op::Select(..)) => {
                new.map_direct_operands(|operand| self.renew_once(operand, origins, renewed));
            }
            _ => {}
        }
        let again = if new == old { value } else { self.b.add(new, ty) };
        *renewed.entry(value).or_insert(again)
    }

    pub fn keep_all_alive(&mut self, pointers: &[Value]) {
        pointers.iter().for_each(|&pointer| self.effect(Op::KeepAlive(pointer)));
    }

    /// Whether `expr` is the `Data` field of a header that a pointer leads to. That is a pointer in
    /// all but its type.
    pub fn is_header_data(&mut self, expr: ExprId) -> bool {
        let ExprKind::Field(x, 0) = self.body.exprs[expr].kind else { return false };
        matches!(self.body.exprs[x].kind, ExprKind::Deref(_)) && self.is_data_field(expr)
    }

    /// Whether `expr` is the `Data` field of a `reflect.SliceHeader` or `reflect.StringHeader`.
    pub fn is_data_field(&mut self, expr: ExprId) -> bool {
        let ExprKind::Field(x, 0) = self.body.exprs[expr].kind else { return false };
        if self.body.exprs[expr].ty != UINTPTR {
            return false;
        }
        let ty = self.type_of(x);
        [KnownType::SliceHeader, KnownType::StringHeader]
            .into_iter()
            .any(|it| self.catalog().is(ty, it))
    }

    /// The value of `expr`, a `ty` that is in `place`.
    pub fn read(&mut self, expr: ExprId, place: &Place, ty: Type) -> Val {
        let val = self.load(place, ty);
        if let (true, &Place::Memory(base, offset)) = (self.is_header_data(expr), place) {
            let pointer = self.load_pieces(base, offset, POINTER)[0];
            self.addresses.0.push((val.scalar(), pointer));
        }
        val
    }

    /// Puts `integer` in the `Data` field at `place`. The header may be no more than three numbers,
    /// which would not follow an object on the stack when that moves.
    pub fn store_header_data(&mut self, place: &Place, integer: Value) {
        let pointer = self.integer_to_pointer(integer);
        self.intrinsic(Intrinsic::Escape, &[pointer], Ty::Void);
        self.store(place, &pointer.into(), POINTER);
    }

    /// How a call of the declared `func` holds addresses, if it does.
    pub fn hold_of(&mut self, func: Entity) -> Option<Hold> {
        let entity = self.catalog().cx.entity(func);
        if entity.directives.has(Directives::UINTPTRESCAPES) {
            return Some(Hold::OnHeap);
        }
        let is_foreign = matches!(entity.kind, EntityKind::Func { has_body: false, .. });
        (is_foreign || entity.directives.has(Directives::UINTPTRKEEPALIVE)).then_some(Hold::Alive)
    }

    /// Notes that `sym` is `func`, or passes its arguments on to it.
    pub fn note_holder(&mut self, sym: Sym, func: Entity) {
        self.hold_of(func).inspect(|&hold| _ = self.lowerer.body.holders.insert(sym, hold));
    }

    /// Prepares the `arguments` of a call. Gives the pointers that must outlast it.
    pub fn hold_addresses(&mut self, callee: Callee, arguments: &mut [Value]) -> Origins {
        if self.addresses.is_empty() {
            return Origins::new();
        }
        let (Callee::Code(target) | Callee::Closure(target)) = callee;
        let hold = match self.b.func.ops[target] {
            Op::SymAddr(sym, _) => {
                self.lowerer.body.holders.get(&sym.func_of_value().unwrap_or(sym)).copied()
            }
            // The optimizer may yet find out what it is.
            _ => (!self.lowerer.config.in_runtime).then_some(Hold::Alive),
        };
        hold.map(|hold| self.hold(hold, arguments)).unwrap_or_default()
    }

    /// Renews those of `values` that are addresses, or are new arrays of them. Gives their origins.
    pub fn hold(&mut self, hold: Hold, values: &mut [Value]) -> Origins {
        let mut origins = Origins::new();
        for value in values {
            match self.b.func.ops[*value] {
                Op::Alloc(_) => self.renew_elements(*value, &mut origins),
                _ if self.ty(*value) == Ty::I64 => *value = self.renew(*value, &mut origins),
                _ => {}
            }
        }
        if hold == Hold::OnHeap && !origins.is_empty() {
            self.intrinsic(Intrinsic::Escape, &origins, Ty::Void);
        }
        origins
    }

    fn renew_elements(&mut self, array: Value, origins: &mut Origins) {
        let Some(&(first, _)) = self.addresses.0.first() else { return };
        for index in first.max(array).index()..self.b.func.ops.len() {
            if let Op::Store { addr, offset, value, .. } = self.b.func.ops[Value::new(index)]
                && addr == array
                && let renewed = self.renew(value, origins)
                && renewed != value
            {
                self.store_scalar(array, offset, renewed);
            }
        }
    }
}
