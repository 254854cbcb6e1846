//! Calls of functions, methods and func values.

use gannet_base::{Abi, RelocKind, Sym, name};
use gannet_ssa::Terminator;
use gannet_target::Stub;
use gannet_target::library::{KnownType, forwards_reflection};
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Entity, List, Member, Method, MethodTarget, Signature, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::compare::Typed;
use crate::function::convention::{Callee, ConventionKey};
use crate::memory::{Place, Val};

/// Whether `member` has the name of one of the two methods by which `reflect` looks methods up.
pub fn may_reflect(member: Member) -> bool {
    member.name == name!("Method") || member.name == name!("MethodByName")
}

impl Emitter<'_, '_> {
    /// The results of the call `expr`.
    pub fn call(&mut self, expr: ExprId) -> Val {
        let ExprKind::Call(callee, args, spread) = self.body.exprs[expr].kind else {
            unreachable!()
        };
        let (args, ty) = (self.exprs(args), self.type_of(callee));
        self.hoist_operands(expr);
        let signature = self.catalog().signature(ty);
        let arguments = |this: &mut Self| {
            let vals = this.arguments(args, signature, spread);
            this.at_expr(expr);
            vals
        };
        let closure = match self.body.exprs[callee].kind {
            _ if self.evaluated_early(callee).is_some() => self.scalar(callee),
            ExprKind::Func(func, type_args) => {
                if let Some(val) = self.special_by_syntax(func, signature, args) {
                    return val;
                }
                let (type_args, vals) = (self.concrete_list(type_args), arguments(self));
                return self.call_declared(func, type_args, &vals);
            }
            ExprKind::Method(x, func, type_args) => {
                let (member, type_args) =
                    (self.catalog().member_of(func), self.concrete_list(type_args));
                self.note_reflection(callee, member, args.first().copied());
                let receiver = self.expr(x);
                let mut vals = arguments(self);
                vals.insert(0, receiver);
                return self.call_declared(func, type_args, &vals);
            }
            ExprKind::AbstractMethod(x, member) => {
                self.note_reflection(callee, member, args.first().copied());
                let (receiver, receiver_type) = (self.expr(x), self.type_of(x));
                let vals = arguments(self);
                return self.call_method(receiver, receiver_type, member, &vals);
            }
            ExprKind::Closure(func) => self.func_literal(func, ty, true),
            _ => self.scalar(callee),
        };
        let vals = arguments(self);
        let convention = self.lowerer.convention(ConventionKey::new(ty, None));
        self.emit_call(Callee::Closure(closure), &convention, &vals)
    }

    /// The function that `expr` names, if it is a declared one or a method expression.
    pub fn named_func(&mut self, expr: ExprId) -> Option<Sym> {
        match self.body.exprs[expr].kind {
            ExprKind::Func(func, type_args) => {
                let type_args = self.concrete_list(type_args);
                let sym = self.catalog().func(func, type_args);
                self.note_holder(sym, func);
                Some(sym)
            }
            ExprKind::MethodExpr(ty, member) => {
                self.note_reflection(expr, member, None);
                let ty = self.concrete(ty);
                let method = self.find_method(ty, member).expect("the type has the method");
                let sym = self.catalog().method(ty, &method);
                if let MethodTarget::Declared(func, _) = method.target {
                    self.note_holder(sym, func);
                }
                Some(sym)
            }
            ExprKind::GenericMethodExpr(ty, func, type_args) => {
                let (ty, type_args) = (self.concrete(ty), self.concrete_list(type_args));
                let sym = self.catalog().generic_method(ty, func, type_args);
                self.note_holder(sym, func);
                Some(sym)
            }
            _ => None,
        }
    }

    pub fn concrete_list(&mut self, list: List<Type>) -> List<Type> {
        if list.is_empty() || self.code.args.is_empty() {
            return list;
        }
        let mut types = self.catalog().list(list).to_vec();
        types.iter_mut().for_each(|ty| *ty = self.concrete(*ty));
        self.catalog().cx.package.types.intern_list(&types)
    }

    pub fn find_method(&mut self, ty: Type, member: Member) -> Option<Method> {
        self.catalog().cx.method(ty, member)
    }

    pub fn tuple_types(&mut self, ty: Type) -> Vec<Type> {
        let TypeKind::Tuple(types) = self.kind(ty) else { panic!("not a tuple") };
        self.catalog().list(types).to_vec()
    }

    /// The values of `exprs`, or of the results of the only one.
    pub fn operands(&mut self, exprs: &[ExprId]) -> Vec<Typed> {
        let typed: Vec<Typed> =
            exprs.iter().map(|&expr| (self.expr(expr), self.type_of(expr))).collect();
        match &typed[..] {
            [(Val::Tuple(vals), ty)] => vals.iter().cloned().zip(self.tuple_types(*ty)).collect(),
            _ => typed,
        }
    }

    /// Like [`operands`](Self::operands), as values of `types`.
    pub fn operands_as(&mut self, exprs: &[ExprId], types: &[Type]) -> Vec<Val> {
        if exprs.len() == types.len() {
            return exprs.iter().zip(types).map(|(&expr, &ty)| self.expr_as(expr, ty)).collect();
        }
        let operands = self.operands(exprs).into_iter().zip(types);
        operands.map(|((val, from), &to)| self.coerce(val, from, to)).collect()
    }

    /// One value for each parameter of `signature`.
    fn arguments(&mut self, args: &[ExprId], signature: Signature, spread: bool) -> Vec<Val> {
        let mut types = self.catalog().list(signature.params).to_vec();
        if !signature.variadic || spread {
            return self.operands_as(args, &types);
        }
        let count = match args.first().map(|&first| self.kind_of(first)) {
            Some(TypeKind::Tuple(results)) => results.len(),
            _ => args.len(),
        };
        let slice = types.pop().expect("a variadic function has a parameter");
        let (fixed, element) = (types.len(), self.element(slice));
        types.resize(count, element);
        let mut vals = self.operands_as(args, &types);
        let rest = vals.split_off(fixed);
        vals.push(if rest.is_empty() { self.zero(slice) } else { self.slice_of(&rest, element) });
        vals
    }

    /// Calls a declared function or method, whose receiver is the first of `args`.
    pub fn call_declared(&mut self, func: Entity, type_args: List<Type>, args: &[Val]) -> Val {
        match self.lowerer.special(func) {
            Some(special) => self.call_special(special, func, type_args, args),
            None => self.call_ordinary(func, type_args, args),
        }
    }

    /// Like [`call_declared`](Self::call_declared), even if the function is built in.
    pub fn call_ordinary(&mut self, func: Entity, type_args: List<Type>, args: &[Val]) -> Val {
        let mut sym = self.catalog().func(func, type_args);
        let mut key = self.lowerer.convention_of(func, type_args);
        if type_args.is_empty()
            && self.lowerer.config.assembly.definition(sym.name()) == Some(Abi::Zero)
        {
            (sym, key.abi) = (Sym::new(sym.name(), Abi::Zero), Abi::Zero);
        }
        if !self.addresses.is_empty() {
            self.note_holder(sym, func);
        }
        let (code, convention) = (self.address_of(sym), self.lowerer.convention(key));
        let results = self.emit_call(Callee::Code(code), &convention, args);
        if Stub::Throw.is(sym) {
            self.b.end(Terminator::Unreachable, &[]);
        }
        results
    }

    /// Calls the method `member` in the method set of `ty`.
    pub fn call_method(&mut self, receiver: Val, ty: Type, member: Member, args: &[Val]) -> Val {
        if self.catalog().interface(ty).is_some() {
            return self.call_interface(&receiver, ty, member, args);
        }
        let method = self.find_method(ty, member).expect("the type has the method");
        self.call_found(receiver, ty, &method, args)
    }

    /// Calls a `method` that `ty` has or embeds.
    pub fn call_found(&mut self, receiver: Val, ty: Type, method: &Method, args: &[Val]) -> Val {
        if self.catalog().interface(ty).is_some() {
            return self.call_interface(&receiver, ty, method.member, args);
        }
        let (mut place, mut ty) = (Place::from(receiver), ty);
        for &index in &method.path {
            if let TypeKind::Pointer(element) = self.kind(ty) {
                let pointer = self.load(&place, ty).scalar();
                (place, ty) = (self.deref(pointer), element);
            }
            (place, ty) = self.field(&place, ty, index as usize);
        }
        let MethodTarget::Declared(func, type_args) = method.target else {
            let receiver = self.load(&place, ty);
            return self.call_interface(&receiver, ty, method.member, args);
        };
        let receiver = match (self.catalog().takes_pointer(func), self.kind(ty)) {
            (false, TypeKind::Pointer(element)) => {
                let pointer = self.load(&place, ty).scalar();
                let place = self.deref(pointer);
                self.load(&place, element)
            }
            (true, TypeKind::Pointer(_)) | (false, _) => self.load(&place, ty),
            (true, _) => {
                let pointer = self.catalog().intern(TypeKind::Pointer(ty));
                let (address, scalar) = (self.address(&place), self.scalar_ty(pointer));
                self.cast_address(address, scalar).into()
            }
        };
        self.call_declared(func, type_args, &[&[receiver], args].concat())
    }

    /// Tells the linker which methods the `selector` may find by reflection.
    pub fn note_reflection(&mut self, selector: ExprId, member: Member, arg: Option<ExprId>) {
        let by_name = member.name == name!("MethodByName");
        if !may_reflect(member) {
            return;
        }
        let ty = self.type_of(selector);
        let results = self.catalog().signature(ty).results;
        let Some(&first) = self.catalog().list(results).first() else { return };
        let results = [KnownType::ReflectedMethod, KnownType::ReflectedValue];
        let finds = results.into_iter().any(|known| self.catalog().is(first, known));
        if forwards_reflection(self.b.func.sym) || !finds {
            return;
        }
        match arg.filter(|_| by_name).and_then(|arg| self.constant_of(arg)?.as_bytes()) {
            Some(method) => {
                let sym = self.catalog().string(method);
                self.mark(RelocKind::UseNamedMethod, sym, 0);
            }
            None => self.b.func.attrs.reflects_methods = true,
        }
    }
}
