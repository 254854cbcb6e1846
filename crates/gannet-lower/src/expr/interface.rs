//! Interfaces: putting values in, testing their types, taking them out, and calling methods.

use gannet_abi::{DataExt, INTERFACE_METHOD_SIZE};
use gannet_base::{Data, RelocKind, Section, Sym, name};
use gannet_ssa::{Alloc, AllocKind, BinOp, Cond, Intrinsic, Op, Ty, UnOp, Value};
use gannet_target::runtime::{HASH_OFFSET, ITAB_METHODS_OFFSET, ITAB_TYPE_OFFSET};
use gannet_target::{Helper, Variable};
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Member, Type, TypeKind};
use smallvec::smallvec;

use crate::emit::Emitter;
use crate::function::convention::{Callee, ConventionKey};
use crate::memory::{Place, Val};

/// A larger constant is built each time, lest a sparse literal swell the executable.
const MAX_CONSTANT_SIZE: u64 = 1 << 20;

impl Emitter<'_, '_> {
    pub fn is_empty_interface(&mut self, ty: Type) -> bool {
        self.catalog().interface(ty).is_some_and(|methods| methods.is_empty())
    }

    /// What the first word of an `interface` that holds a `ty` points to.
    pub fn type_word_sym(&mut self, ty: Type, interface: Type) -> Sym {
        match self.is_empty_interface(interface) {
            true => self.catalog().descriptor(ty),
            false => self.catalog().itab(ty, interface),
        }
    }

    /// The first word of an `interface` that holds a `ty`, unless it can hold none.
    pub fn type_word(&mut self, ty: Type, interface: Type) -> Option<Value> {
        self.catalog().implements(ty, interface).then(|| {
            let sym = self.type_word_sym(ty, interface);
            self.address_of(sym)
        })
    }

    /// A value of type `from` in an interface of type `to`.
    pub fn in_interface(&mut self, val: &Val, from: Type, to: Type) -> Val {
        if self.catalog().interface(from).is_some() {
            let [word, data] = val.parts();
            return Val::of(&[self.change_interface(word, from, to), data]);
        }
        Val::of(&[self.first_word(from, to), self.data_word(val, from)])
    }

    /// The first word of a `to` that is being made from the concrete type `from`.
    fn first_word(&mut self, from: Type, to: Type) -> Value {
        let (word, descriptor) = (self.type_word_sym(from, to), self.catalog().descriptor(from));
        self.mark(RelocKind::UseInterface, descriptor, 0);
        self.lowerer.body.notes.words.push((word, from));
        if word != descriptor {
            // With the itab at hand, the optimizer can turn calls through it into direct ones.
            self.lowerer.require(word);
        }
        self.address_of(word)
    }

    fn change_interface(&mut self, word: Value, from: Type, to: Type) -> Value {
        if self.is_empty_interface(from) && self.is_empty_interface(to) {
            return word;
        }
        let is_set = self.compare_with(Cond::Ne, word, 0);
        let changed = |this: &mut Self| smallvec![this.word_for_interface(word, from, to, false)];
        self.choose(is_set, changed, |_| smallvec![word])[0]
    }

    /// The descriptor behind the first word of a `from`, which is not nil.
    fn dynamic_type(&mut self, word: Value, from: Type) -> Value {
        match self.is_empty_interface(from) {
            true => word,
            false => self.load_constant(word, ITAB_TYPE_OFFSET, Ty::I64),
        }
    }

    /// The first word of a `to` with the same contents as a `from` that is not nil. Without the
    /// methods for that, it is zero if `may_fail`, and otherwise the program panics.
    pub fn word_for_interface(
        &mut self,
        word: Value,
        from: Type,
        to: Type,
        may_fail: bool,
    ) -> Value {
        if self.is_empty_interface(to) {
            return self.dynamic_type(word, from);
        }
        let interface = self.catalog().descriptor(to);
        self.lowerer.body.notes.interfaces.push((interface, to));
        let operands = [word, self.address_of(interface)];
        let known = self.intrinsic(Intrinsic::KnownItab, &operands, Ty::I64);
        let (is_known, mut join) = (self.compare_with(Cond::Ne, known, 0), self.new_join());
        self.when(is_known, |this| this.leave_to(&mut join, &[known]));

        let dynamic = self.dynamic_type(word, from);
        // The runtime keeps an open-addressed table of (type, itab) pairs after a mask.
        let site = self.catalog().assertion_cache(to, may_fail);
        let site = self.address_of(site);
        let table = self.load_scalar(site, 0, Ty::Ptr);
        let mask = self.load_scalar(table, 0, Ty::I64);
        let hash = self.load_constant(dynamic, HASH_OFFSET, Ty::I32);
        let hash = self.unary(UnOp::ZeroExtend, hash, Ty::I64);
        let (probe, next, miss) = (self.b.new_block(), self.b.new_block(), self.cold_block());
        let position = self.b.new_var(Ty::I64);
        self.b.set(position, hash);
        self.jump(probe);

        self.b.switch_to(probe);
        let current = self.b.get(position);
        let index = self.binary(BinOp::And, current, mask);
        let offset = self.binary_with(BinOp::Shl, index, 4);
        let entry = self.offset_by(table, offset);
        let key = self.load_scalar(entry, 8, Ty::I64);
        let is_hit = self.compare(Cond::Eq, key, dynamic);
        self.guard(is_hit, next);
        let itab = self.load_scalar(entry, 16, Ty::I64);
        self.leave_to(&mut join, &[itab]);

        self.b.switch_to_sealed(next);
        let following = self.binary_with(BinOp::Add, current, 1);
        self.b.set(position, following);
        let is_taken = self.compare_with(Cond::Ne, key, 0);
        self.branch_on(is_taken, probe, miss);

        self.b.switch_to_sealed(miss);
        let itab = self.call_helper(Helper::TypeAssert, &[site, dynamic]);
        self.leave_to(&mut join, &itab);
        self.arrive_at(join)[0]
    }

    /// The second word of an interface that holds `val`.
    fn data_word(&mut self, val: &Val, ty: Type) -> Value {
        let shape = self.shape(ty);
        if shape.is_direct() {
            return self.only_scalar(val, ty, Ty::Ptr);
        }
        if shape.size == 0 {
            return self.pointer_to(Variable::ZeroBase.sym());
        }
        if let Some(sym) = self.constant_object(val, ty) {
            return self.pointer_to(sym);
        }
        if shape.size == 1 {
            let byte = self.only_scalar(val, ty, Ty::I8);
            let index = self.unary(UnOp::ZeroExtend, byte, Ty::I64);
            let table = self.pointer_to(Variable::SmallIntegers.sym());
            return self.element_address(table, index, Type::basic(Basic::Uint64));
        }
        if let Some(boxed) = self.boxed(val, ty) {
            return boxed;
        }
        let object = self.allocate(ty, AllocKind::Object, name!("value in an interface"));
        self.store(&Place::Memory(object, 0), val, ty);
        object
    }

    /// The bits of `val` as one scalar of the same size.
    pub fn only_scalar(&mut self, val: &Val, ty: Type, scalar: Ty) -> Value {
        if let Val::Parts(parts) = val
            && let [only] = parts[..]
            && self.ty(only) == scalar
        {
            return only;
        }
        let address = self.spill(val, ty);
        self.load_scalar(address, 0, scalar)
    }

    /// Read-only memory that holds `val`, if that is known before the program runs.
    fn constant_object(&mut self, val: &Val, ty: Type) -> Option<Sym> {
        let Val::Parts(parts) = val else { return None };
        let ops = &self.b.func.ops;
        if !parts.iter().all(|&part| matches!(ops[part], Op::Const(_) | Op::SymAddr(..))) {
            return None;
        }
        let (shape, pieces) = (self.shape(ty), self.catalog().pieces(ty));
        let mut data = Data::new(Sym::data(""), Section::ReadOnly);
        (data.size, data.align) = (shape.size, shape.align);
        for (piece, &part) in pieces.iter().zip(parts) {
            let (offset, size) = (piece.offset.into(), piece.scalar.size() as usize);
            match self.b.func.ops[part] {
                Op::SymAddr(sym, addend) => data.put_address(offset, sym, addend.into()),
                _ => data.put(offset, &self.known(part)?.to_le_bytes()[..size]),
            }
        }
        Some(self.catalog().constant(data))
    }

    /// `val` in an object from one of the helpers that need no allocation for common values.
    fn boxed(&mut self, val: &Val, ty: Type) -> Option<Value> {
        let Val::Parts(parts) = val else { return None };
        let (mut parts, size) = (parts.clone(), self.shape(ty).size);
        let sole = self.sole_member(ty);
        let helper = match (self.kind(sole), &parts[..]) {
            (TypeKind::Basic(Basic::String), _) => Helper::BoxString,
            (TypeKind::Slice(_), &[start, ..]) if self.ty(start) == Ty::Ptr => Helper::BoxSlice,
            (_, &[only]) if u64::from(self.ty(only).size()) == size => {
                let (helper, bits) = match size {
                    2 => (Helper::Box16, Ty::I16),
                    4 => (Helper::Box32, Ty::I32),
                    _ => (Helper::Box64, Ty::I64),
                };
                if self.ty(only).is_float() {
                    parts[0] = self.unary(UnOp::Bitcast, only, bits);
                }
                helper
            }
            _ => return None,
        };
        let (sym, signature) = self.lowerer.helper(helper);
        let (layout, kind) = (self.lowerer.layout(ty), AllocKind::Boxed(sym, signature));
        let name = name!("value in an interface");
        let id = self.b.func.allocs.push(Alloc::new(layout, 1, kind, name));
        let parts = self.b.func.new_list(&parts);
        Some(self.b.add(Op::Box(id, parts), Ty::Ptr))
    }

    /// What `ty` is, inside any structs of one field and arrays of one element.
    fn sole_member(&mut self, ty: Type) -> Type {
        let member = match self.kind(ty) {
            TypeKind::Struct(fields) if fields.len() == 1 => self.catalog().field(ty, 0).0,
            TypeKind::Array(element, 1) => element,
            _ => return ty,
        };
        self.sole_member(member)
    }

    /// The struct or array literal `expr` in an interface of type `to`, if it is all constants.
    pub fn constant_in_interface(&mut self, expr: ExprId, to: Type) -> Option<Val> {
        let (from, ExprKind::Composite(_)) = (self.type_of(expr), self.body.exprs[expr].kind)
        else {
            return None;
        };
        if self.is_small(from) || self.shape(from).is_direct() || !self.is_constant_literal(expr) {
            return None;
        }
        let mut image = self.table_image(from);
        self.put(&mut image, 0, expr, from);
        if !image.leftovers.is_empty() {
            return None;
        }
        let (object, _) = self.place_table(image, from, true);
        Some(Val::of(&[self.first_word(from, to), object]))
    }

    fn is_constant_literal(&mut self, expr: ExprId) -> bool {
        match self.body.exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Nil | ExprKind::Func(..) => true,
            ExprKind::Composite(_) => {
                matches!(self.kind_of(expr), TypeKind::Struct(_) | TypeKind::Array(..))
                    && self.shape_fits_in_data(expr)
                    && self.elements_of(expr).iter().all(|it| self.is_constant_literal(it.value))
            }
            _ => false,
        }
    }

    fn shape_fits_in_data(&mut self, literal: ExprId) -> bool {
        let ty = self.type_of(literal);
        self.shape(ty).size <= MAX_CONSTANT_SIZE
    }

    /// The `ty` in an interface whose second word is `data`.
    pub fn unbox(&mut self, data: Value, ty: Type) -> Val {
        match (self.shape(ty).is_direct(), self.is_small(ty)) {
            (true, true) => data.into(),
            (true, false) => {
                let copy = self.temporary(ty);
                self.store_scalar(copy, 0, data);
                Val::Owned(copy)
            }
            (false, _) => self.load(&Place::Memory(data, 0), ty),
        }
    }

    /// The value of the assertion `expr` on `x`, which panics if it fails.
    pub fn assertion(&mut self, expr: ExprId, x: ExprId) -> Val {
        if self.is_ordered(expr) {
            self.hoist(x);
        }
        let (from, to) = (self.type_of(x), self.type_of(expr));
        let [word, data] = self.expr(x).parts();
        self.at_expr(expr);
        let wanted = self.descriptor(to);
        if self.catalog().interface(to).is_some() {
            let is_set = self.compare_with(Cond::Ne, word, 0);
            self.raise_unless(is_set, Helper::PanicAssertNil, &[wanted]);
            return Val::of(&[self.word_for_interface(word, from, to, false), data]);
        }
        let holds = self.holds_type(word, from, to);
        let helper = match self.is_empty_interface(from) {
            true => Helper::PanicAssertEmpty,
            false => Helper::PanicAssertItab,
        };
        let declared = self.descriptor(from);
        self.raise_unless(holds, helper, &[word, wanted, declared]);
        self.unbox(data, to)
    }

    /// The two values of the assertion `expr` on `x`.
    pub fn assertion_ok(&mut self, expr: ExprId, x: ExprId) -> (Val, Value) {
        let (from, to) = (self.type_of(x), self.type_of(expr));
        let [word, data] = self.expr(x).parts();
        self.at_expr(expr);
        if self.catalog().interface(to).is_some() {
            let word = self.tested_word(word, from, to);
            let (ok, nil) = (self.compare_with(Cond::Ne, word, 0), self.b.constant(Ty::Ptr, 0));
            return (Val::of(&[word, self.select(ok, data, nil)]), ok);
        }
        let ok = self.holds_type(word, from, to);
        if self.is_small(to) {
            let value = |this: &mut Self| this.unbox(data, to).all().into();
            return (Val::Parts(self.choose(ok, value, |this| this.zero(to).all().into())), ok);
        }
        let copy = self.scratch(to);
        self.when(ok, |this| {
            let value = this.unbox(data, to);
            this.store(&Place::Memory(copy, 0), &value, to);
        });
        (Val::Owned(copy), ok)
    }

    /// The first word of a `to` with the contents of a `from`; zero if that is nil or lacks methods.
    pub fn tested_word(&mut self, word: Value, from: Type, to: Type) -> Value {
        let is_set = self.compare_with(Cond::Ne, word, 0);
        let found = |this: &mut Self| smallvec![this.word_for_interface(word, from, to, true)];
        self.choose(is_set, found, |this| smallvec![this.word(0)])[0]
    }

    /// Whether the `interface` whose first word is `word` holds the concrete type `ty`.
    pub fn holds_type(&mut self, word: Value, interface: Type, ty: Type) -> Value {
        match self.type_word(ty, interface) {
            Some(wanted) => self.compare(Cond::Eq, word, wanted),
            None => self.boolean(false),
        }
    }

    /// Calls the method `member` of `receiver`, an interface of type `ty`.
    pub fn call_interface(
        &mut self,
        receiver: &Val,
        ty: Type,
        member: Member,
        args: &[Val],
    ) -> Val {
        let methods = self.catalog().interface(ty).expect("the receiver is an interface");
        let index = self.catalog().cx.field_index(methods, member).expect("checked");
        let (method, index) = (self.catalog().fields(methods)[index as usize], u64::from(index));
        let offset = self.catalog().interface_methods_offset(ty) + index * INTERFACE_METHOD_SIZE;
        let descriptor = self.catalog().descriptor(ty);
        self.mark(RelocKind::UseInterfaceMethod, descriptor, offset as i64);

        let [itab, data] = receiver.parts();
        self.effect(Op::NilCheck(itab));
        let code = self.load_constant(itab, ITAB_METHODS_OFFSET + 8 * index as i32, Ty::I64);
        let key = ConventionKey::new(method.ty, Some(Type::basic(Basic::UnsafePointer)));
        let convention = self.lowerer.convention(key);
        let signature = convention.signature.with_usual_itabs(self.catalog().usual_itabs(ty));
        let args = [&[data.into()], args].concat();
        self.emit_call_as(signature, Callee::Code(code), &convention, &args)
    }
}
