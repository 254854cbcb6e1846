//! The built-in functions.

use gannet_base::name;
use gannet_ssa::{AllocKind, Cond, Fate, Inlining, Op, Ty, UnOp, Value};
use gannet_target::Helper;
use gannet_target::library::KnownType;
use gannet_types::tree::{BinaryOp, Builtin, ExprId, ExprKind};
use gannet_types::{Basic, List, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::arithmetic::{is_integer, is_signed};
use crate::expr::compare::Typed;
use crate::function::captures;
use crate::memory::{Place, Val};

impl Emitter<'_, '_> {
    /// The value of the call `expr` of `builtin`.
    pub fn builtin(
        &mut self,
        expr: ExprId,
        builtin: Builtin,
        args: List<ExprId>,
        spread: bool,
    ) -> Val {
        let args = self.exprs(args);
        if let Some(val) = self.builtin_by_syntax(expr, builtin, args, spread) {
            return val;
        }
        if self.is_ordered(expr) {
            self.hoist_operands(expr);
        }
        let args = self.operands(args);
        self.at_expr(expr);
        match builtin {
            Builtin::Append => self.append_builtin(expr, &args, spread),
            Builtin::Len | Builtin::Cap => self.length(&args[0], builtin == Builtin::Cap).into(),
            Builtin::Complex => Val::of(&[args[0].0.scalar(), args[1].0.scalar()]),
            Builtin::Real | Builtin::SliceData | Builtin::StringData => args[0].0.all()[0].into(),
            Builtin::Imag => args[0].0.all()[1].into(),
            Builtin::Copy => {
                let element = self.element(args[0].1);
                self.copy_slice(args[0].0.all(), args[1].0.all(), element).into()
            }
            Builtin::Make => self.make(expr, &args),
            Builtin::Min | Builtin::Max => self.extreme(&args, builtin == Builtin::Max),
            Builtin::New => self.new_object(expr, args.first()).into(),
            Builtin::Recover => {
                self.b.func.attrs.inlining = Inlining::Never;
                Val::Parts(self.call_helper(Helper::Recover, &[]))
            }
            Builtin::Add => {
                let offset = self.as_word(&args[1]);
                let pointer = self.offset_by(args[0].0.scalar(), offset);
                self.check_arithmetic(pointer, std::slice::from_ref(&args[0].0));
                pointer.into()
            }
            Builtin::Slice | Builtin::String => self.unsafe_view(&args, builtin == Builtin::Slice),
            _ => {
                self.builtin_statement(builtin, &args);
                Val::NOTHING
            }
        }
    }

    /// The calls whose arguments are not simply evaluated.
    fn builtin_by_syntax(
        &mut self,
        expr: ExprId,
        builtin: Builtin,
        args: &[ExprId],
        spread: bool,
    ) -> Option<Val> {
        let first = *args.first()?;
        let ty = self.type_of(first);
        let number = match builtin {
            Builtin::Sizeof => self.shape(ty).size,
            Builtin::Alignof => self.shape(ty).align.into(),
            Builtin::Offsetof(depth) => self.offset_of(first, depth),
            Builtin::Len if self.slice_behind(first, 1).is_some() => {
                self.hoist(first);
                return Some(self.transient(first).all()[1].into());
            }
            Builtin::Len => return self.rune_count(first).map(Val::from),
            Builtin::Delete if args.len() == 2 && self.borrows_bytes(args[1]) => {
                self.hoist_operands(expr);
                let (map, key) = (self.scalar(first), self.map_types(ty).0);
                let key = self.transient_key(args[1], key);
                self.at_expr(expr);
                self.map_delete(ty, map, &key);
                return Some(Val::NOTHING);
            }
            Builtin::Append if spread => return self.append_zeros(expr, args),
            _ => return None,
        };
        Some(self.word(number as i64).into())
    }

    fn offset_of(&mut self, expr: ExprId, depth: u8) -> u64 {
        match self.body.exprs[expr].kind {
            ExprKind::Field(x, index) if depth > 0 => {
                let ty = self.type_of(x);
                self.catalog().field(ty, index as usize).1 + self.offset_of(x, depth - 1)
            }
            _ => 0,
        }
    }

    /// `len([]rune(text))`, without the slice.
    fn rune_count(&mut self, arg: ExprId) -> Option<Value> {
        let ExprKind::Convert(text) = self.body.exprs[arg].kind else { return None };
        let TypeKind::Slice(element) = self.kind_of(arg) else { return None };
        (self.kind_of(text) == TypeKind::Basic(Basic::String) && self.shape(element).size == 4)
            .then(|| {
                let text = self.evaluate(text);
                self.call_helper(Helper::CountRunes, text.all())[0]
            })
    }

    /// `append(slice, make([]T, n)...)`, without the second slice.
    fn append_zeros(&mut self, expr: ExprId, args: &[ExprId]) -> Option<Val> {
        let &[slice, zeros] = args else { return None };
        let ExprKind::Builtin(Builtin::Make, sizes, _) = self.body.exprs[zeros].kind else {
            return None;
        };
        let &[count] = self.exprs(sizes) else { return None };
        self.hoist_all(&[slice, count]);
        let (slice, (count, _)) = (self.expr(slice), self.index_value(count));
        self.at_expr(expr);
        let is_negative = self.compare_with(Cond::Lt, count, 0);
        self.panic_if(is_negative, Helper::PanicMakeSliceLen);
        let ty = self.type_of(expr);
        let element = self.element(ty);
        Some(self.append_many(&slice, None, count, element))
    }

    fn builtin_statement(&mut self, builtin: Builtin, args: &[Typed]) {
        if let Builtin::Print | Builtin::Println = builtin {
            return self.print(args, builtin == Builtin::Println);
        }
        let (val, ty) = args[0].clone();
        match (builtin, self.kind(ty)) {
            (Builtin::Close, _) => drop(self.call_helper(Helper::Close, val.all())),
            (Builtin::Clear, TypeKind::Slice(element)) => {
                self.clear_elements(val.all()[0], val.all()[1], element);
            }
            (Builtin::Clear, _) => {
                let descriptor = self.descriptor(ty);
                self.call_helper(Helper::MapClear, &[descriptor, val.scalar()]);
            }
            (Builtin::Delete, TypeKind::Map(key, _)) => {
                let key = self.coerce(args[1].0.clone(), args[1].1, key);
                self.map_delete(ty, val.scalar(), &key);
            }
            (Builtin::Panic, _) => {
                let any = self.catalog().intern(TypeKind::Interface(List::EMPTY));
                let value = self.coerce(val, ty, any);
                self.raise(Helper::Panic, value.all());
            }
            _ => unreachable!("{builtin:?} has a value"),
        }
    }

    fn as_word(&mut self, (val, ty): &Typed) -> Value {
        let signed = is_signed(self.kind(*ty));
        self.resize(val.scalar(), signed, Ty::I64)
    }

    pub fn append_builtin(&mut self, expr: ExprId, args: &[Typed], spread: bool) -> Val {
        let ty = self.type_of(expr);
        let (element, slice) = (self.element(ty), &args[0].0);
        if spread {
            let source = args[1].0.all();
            return self.append_many(slice, Some(source[0]), source[1], element);
        }
        let several = args.len() > 2;
        let values = args[1..].iter().map(|(val, from)| {
            let val = self.coerce(val.clone(), *from, element);
            if several { self.own(val, element) } else { val }
        });
        let values: Vec<Val> = values.collect();
        let reserve =
            captures::appended_local(self.body, expr).and_then(|local| self.reserves.get(&local));
        self.append(slice, &values, element, reserve.copied())
    }

    fn length(&mut self, (val, ty): &Typed, is_cap: bool) -> Value {
        match self.kind(*ty) {
            TypeKind::Array(_, len) => self.word(len as i64),
            TypeKind::Pointer(array) => self.length(&(Val::NOTHING, array), is_cap),
            TypeKind::Map(..) => self.map_len(val.scalar()),
            TypeKind::Chan(..) if is_cap => self.call_helper(Helper::ChanCap, val.all())[0],
            TypeKind::Chan(..) => self.call_helper(Helper::ChanLen, val.all())[0],
            _ => val.all()[if is_cap { 2 } else { 1 }],
        }
    }

    fn make(&mut self, expr: ExprId, args: &[Typed]) -> Val {
        let ty = self.type_of(expr);
        let sizes: Vec<Value> = args.iter().map(|arg| self.as_word(arg)).collect();
        let size = sizes.first().copied().unwrap_or_else(|| self.word(0));
        match self.kind(ty) {
            TypeKind::Slice(element) => {
                let slice = self.make_slice(element, size, sizes[sizes.len() - 1]);
                self.note_computed_size(expr, slice.all()[0]);
                slice
            }
            TypeKind::Map(..) => self.make_map(ty, size).into(),
            _ => {
                let descriptor = self.descriptor(ty);
                Val::Parts(self.call_helper(Helper::MakeChan, &[descriptor, size]))
            }
        }
    }

    /// The stock compiler allocates the `array` of `make` unless it sees a constant or a variable.
    fn note_computed_size(&mut self, make: ExprId, array: Value) {
        let ExprKind::Builtin(_, sizes, _) = self.body.exprs[make].kind else { return };
        let is_plain = |&size: &ExprId| match self.body.exprs[size].kind {
            ExprKind::Local(local) => !self.code.captures.usage[local].assigned,
            kind => matches!(kind, ExprKind::Const(_) | ExprKind::Convert(_)),
        };
        if let (Op::Alloc(id), false) =
            (self.b.func.ops[array], self.exprs(sizes).last().is_some_and(is_plain))
        {
            self.b.func.allocs[id].fate = Fate::Heap;
        }
    }

    fn new_object(&mut self, expr: ExprId, initial: Option<&Typed>) -> Value {
        let pointer = self.type_of(expr);
        let (ty, pointer_ty) = (self.element(pointer), self.scalar_ty(pointer));
        if pointer_ty != Ty::Ptr {
            self.error("a type that lives outside the Go heap cannot be allocated");
        }
        let object = self.allocate(ty, AllocKind::Object, name!("new"));
        initial.inspect(|(val, _)| self.store(&Place::Memory(object, 0), val, ty));
        self.cast_address(object, pointer_ty)
    }

    fn extreme(&mut self, args: &[Typed], is_max: bool) -> Val {
        let kind = self.kind(args[0].1);
        let mut best = args[0].0.clone();
        for (next, _) in &args[1..] {
            if is_integer(kind) || kind == TypeKind::Basic(Basic::String) {
                let op = if is_max { BinaryOp::Gt } else { BinaryOp::Lt };
                let wins = self.ordering(op, next, &best, kind);
                let pairs = next.all().iter().zip(best.all());
                best = Val::Parts(pairs.map(|(&new, &old)| self.select(wins, new, old)).collect());
                continue;
            }
            let flip =
                |this: &mut Self, x| if is_max { this.unary(UnOp::Neg, x, this.ty(x)) } else { x };
            let (x, y) = (flip(self, best.scalar()), flip(self, next.scalar()));
            let least = self.float_minimum(x, y);
            best = flip(self, least).into();
        }
        best
    }

    fn unsafe_view(&mut self, args: &[Typed], is_slice: bool) -> Val {
        let (start, len) = (args[0].0.scalar(), self.as_word(&args[1]));
        if !is_slice {
            let helpers = [Helper::PanicUnsafeStringLen, Helper::PanicUnsafeStringNil];
            self.check_unsafe_length(start, len, 1, helpers);
            self.check_view(start, len, None);
            return Val::of(&[start, len]);
        }
        let element = self.element(args[0].1);
        let size = self.shape(element).size;
        self.check_unsafe_length(
            start,
            len,
            size,
            [Helper::PanicUnsafeSliceLen, Helper::PanicUnsafeSliceNil],
        );
        self.check_view(start, len, Some(element));
        Val::of(&[start, len, len])
    }

    fn print(&mut self, args: &[Typed], as_line: bool) {
        self.call_helper(Helper::PrintLock, &[]);
        for (index, arg) in args.iter().enumerate() {
            if as_line && index > 0 {
                self.call_helper(Helper::PrintSpace, &[]);
            }
            if let TypeKind::Struct(_) | TypeKind::Array(..) = self.kind(arg.1) {
                self.error("structs and arrays cannot be printed");
                continue;
            }
            let helper = self.printer(arg.1);
            let val =
                if is_integer(self.kind(arg.1)) { self.as_word(arg).into() } else { arg.0.clone() };
            self.call_helper(helper, val.all());
        }
        if as_line {
            self.call_helper(Helper::PrintNewline, &[]);
        }
        self.call_helper(Helper::PrintUnlock, &[]);
    }

    fn printer(&mut self, ty: Type) -> Helper {
        match self.kind(ty) {
            _ if self.catalog().is(ty, KnownType::Hex) => Helper::PrintHex,
            _ if self.catalog().is(ty, KnownType::Quoted) => Helper::PrintQuoted,
            kind if is_signed(kind) => Helper::PrintInt,
            kind if is_integer(kind) => Helper::PrintUint,
            TypeKind::Basic(Basic::Bool) => Helper::PrintBool,
            TypeKind::Basic(Basic::Float32) => Helper::PrintFloat32,
            TypeKind::Basic(Basic::Float64) => Helper::PrintFloat64,
            TypeKind::Basic(Basic::Complex64) => Helper::PrintComplex64,
            TypeKind::Basic(Basic::Complex128) => Helper::PrintComplex128,
            TypeKind::Basic(Basic::String) => Helper::PrintString,
            TypeKind::Slice(_) => Helper::PrintSlice,
            TypeKind::Interface(methods) if methods.is_empty() => Helper::PrintEmpty,
            TypeKind::Interface(_) => Helper::PrintItab,
            _ => Helper::PrintPointer,
        }
    }
}
