//! Values and the places that hold them.
//!
//! A *small* type splits into at most [`MAX_PARTS`] scalars, and its values are SSA values. Every
//! other value is in memory and is passed around by its address.

use gannet_abi::MAX_MASK_BYTES;
use gannet_base::{Name, name};
use gannet_ssa::{
    Access, Alloc, AllocKind, BinOp, Cond, Intrinsic, Layout, LayoutData, Op, Ty, Value, Var,
};
use gannet_target::runtime::Record;
use gannet_target::{Helper, Scalar};
use gannet_types::{Type, TypeKind};
use smallvec::{SmallVec, smallvec};

use crate::emit::Emitter;
use crate::lowerer::Lowerer;

const MAX_PARTS: u8 = 8;

/// A larger object is always on the heap, and the runtime copies and clears it.
pub const MAX_INLINE_OBJECT: u64 = MAX_MASK_BYTES;

/// No frame or call may need more stack than this.
pub const MAX_STACK_OBJECT: u64 = 1 << 30;

/// The scalars of a small value.
pub type Parts = SmallVec<[Value; 4]>;

/// The value of an expression.
#[derive(Clone, Debug)]
pub enum Val {
    /// A value of a small type.
    Parts(Parts),
    /// The address of a variable that holds the value for now.
    Borrowed(Value),
    /// The address of a copy that nothing changes.
    Owned(Value),
    /// The results of a call, unless there is exactly one.
    Tuple(Vec<Val>),
}

impl Val {
    pub const NOTHING: Self = Self::Tuple(Vec::new());

    pub fn of(values: &[Value]) -> Self {
        Self::Parts(Parts::from_slice(values))
    }

    /// The scalars of a value that has exactly `N`.
    pub fn parts<const N: usize>(&self) -> [Value; N] {
        self.all().try_into().expect("the type decides the number of scalars")
    }

    /// The scalars of a small value.
    pub fn all(&self) -> &[Value] {
        let Self::Parts(parts) = self else { panic!("{self:?} is not a small value") };
        parts
    }

    pub fn scalar(&self) -> Value {
        self.parts::<1>()[0]
    }
}

impl From<Value> for Val {
    fn from(value: Value) -> Self {
        Self::Parts(smallvec![value])
    }
}

/// Where a value is.
#[derive(Clone, Debug)]
pub enum Place {
    /// A small value that cannot be assigned to.
    Fixed(Parts),
    /// A small variable whose address is never taken.
    Vars(SmallVec<[Var; 4]>),
    /// Memory at a checked address plus an offset.
    Memory(Value, u64),
}

impl From<Val> for Place {
    fn from(val: Val) -> Self {
        match val {
            Val::Parts(parts) => Self::Fixed(parts),
            Val::Borrowed(address) | Val::Owned(address) => Self::Memory(address, 0),
            Val::Tuple(_) => panic!("several results are in no one place"),
        }
    }
}

/// The IR's type for a scalar.
pub fn ty_of(scalar: Scalar) -> Ty {
    match scalar {
        Scalar::Int(1) => Ty::I8,
        Scalar::Int(2) => Ty::I16,
        Scalar::Int(4) => Ty::I32,
        Scalar::Int(_) => Ty::I64,
        Scalar::Pointer => Ty::Ptr,
        Scalar::Float(4) => Ty::F32,
        Scalar::Float(_) => Ty::F64,
    }
}

impl Lowerer<'_> {
    pub(crate) fn is_small(&mut self, ty: Type) -> bool {
        let shape = self.catalog.shape(ty);
        shape.size == 0 || shape.piece_count.is_some_and(|count| count <= MAX_PARTS)
    }

    /// The layout of `ty`, whose size is at most [`MAX_STACK_OBJECT`].
    pub(crate) fn layout(&mut self, ty: Type) -> Layout {
        if let Some(&layout) = self.layouts.get(&ty) {
            return layout;
        }
        let shape = self.catalog.shape(ty);
        let mut pointers = Vec::new();
        if shape.size <= MAX_STACK_OBJECT {
            self.catalog.mark_pointers(ty, 0, &mut pointers);
        }
        let layout = Layout::new(&LayoutData {
            size: shape.size.min(MAX_STACK_OBJECT + 8) as u32,
            align: shape.align,
            pointers,
            descriptor: Some(self.catalog.heap_descriptor(ty)),
            may_overlap: matches!(self.catalog.kind(ty), TypeKind::Array(..)),
        });
        *self.layouts.entry(ty).or_insert(layout)
    }

    /// The layout of a word-aligned object that has no Go type.
    pub(crate) fn raw_layout(&mut self, size: u32, mask: &[u8]) -> Layout {
        let descriptor =
            (!mask.is_empty()).then(|| self.catalog.shape_descriptor(size.into(), 8, mask));
        let pointers = mask.to_vec();
        Layout::new(&LayoutData { size, align: 8, pointers, descriptor, may_overlap: false })
    }
}

impl Emitter<'_, '_> {
    pub fn is_small(&mut self, ty: Type) -> bool {
        self.lowerer.is_small(ty)
    }

    /// The IR's type for the first scalar of `ty`.
    pub fn scalar_ty(&mut self, ty: Type) -> Ty {
        ty_of(self.catalog().pieces(ty)[0].scalar)
    }

    pub fn allocate_raw(
        &mut self,
        layout: Layout,
        count: u32,
        kind: AllocKind,
        name: Name,
    ) -> Value {
        let id = self.b.func.allocs.push(Alloc::new(layout, count, kind, name));
        self.b.add(Op::Alloc(id), Ty::Ptr)
    }

    /// The address of a new zeroed runtime structure.
    pub fn allocate_record(&mut self, record: Record, kind: AllocKind, name: Name) -> Value {
        let layout = self.lowerer.raw_layout(record.0, record.1);
        self.allocate_raw(layout, 1, kind, name)
    }

    /// The address of a new `ty`.
    pub fn allocate(&mut self, ty: Type, kind: AllocKind, name: Name) -> Value {
        if self.shape(ty).size > MAX_INLINE_OBJECT {
            let descriptor = self.heap_descriptor(ty);
            return self.call_helper(Helper::NewObject, &[descriptor])[0];
        }
        let layout = self.lowerer.layout(ty);
        self.allocate_raw(layout, 1, kind, name)
    }

    /// Room for a `ty` that is about to be written whole.
    pub fn temporary(&mut self, ty: Type) -> Value {
        self.allocate(ty, AllocKind::Temporary, name!("temporary"))
    }

    /// A zeroed `ty` that has no name.
    pub fn scratch(&mut self, ty: Type) -> Value {
        self.allocate(ty, AllocKind::Variable, name!("temporary"))
    }

    /// The zero value of `ty`.
    pub fn zero(&mut self, ty: Type) -> Val {
        if !self.is_small(ty) {
            return Val::Owned(self.scratch(ty));
        }
        let pieces = self.catalog().pieces(ty);
        Val::Parts(pieces.iter().map(|piece| self.b.constant(ty_of(piece.scalar), 0)).collect())
    }

    /// `address` plus `offset` bytes.
    pub fn offset_by(&mut self, address: Value, offset: Value) -> Value {
        match self.ty(address) {
            _ if self.known(offset) == Some(0) => address,
            Ty::Ptr => self.b.add(Op::PtrAdd(address, offset), Ty::Ptr),
            _ => self.binary(BinOp::Add, address, offset),
        }
    }

    /// The address of the element `index` of the `element`s that start at `base`.
    pub fn element_address(&mut self, base: Value, index: Value, element: Type) -> Value {
        let size = self.shape(element).size;
        let offset = self.binary_with(BinOp::Mul, index, size as i64);
        self.offset_by(base, offset)
    }

    /// `address` as a traced or an untraced one. Any other value stays as it is.
    pub fn cast_address(&mut self, address: Value, to: Ty) -> Value {
        match (self.ty(address), to, self.b.func.ops[address]) {
            (from, ..) if from == to => address,
            (.., op @ (Op::SymAddr(..) | Op::Const(0))) => self.b.add(op, to),
            (Ty::Ptr, Ty::I64, _) => self.b.add(Op::PtrToInt(address), to),
            (Ty::I64, Ty::Ptr, _) => self.b.add(Op::IntToPtr(address, None), to),
            (from, ..) => panic!("{from:?} does not convert to {to:?}"),
        }
    }

    /// The address of a place in memory.
    pub fn address(&mut self, place: &Place) -> Value {
        let &Place::Memory(base, offset) = place else { panic!("{place:?} has no address") };
        if offset == 0 {
            return base;
        }
        let offset = self.word(offset as i64);
        self.offset_by(base, offset)
    }

    /// The address of memory that holds `val`, for a helper to read.
    pub fn spill(&mut self, val: &Val, ty: Type) -> Value {
        if let Val::Borrowed(address) | Val::Owned(address) = val {
            return *address;
        }
        let address = self.temporary(ty);
        self.store(&Place::Memory(address, 0), val, ty);
        address
    }

    /// `val`, in a form that later assignments leave alone.
    pub fn own(&mut self, val: Val, ty: Type) -> Val {
        let Val::Borrowed(source) = val else { return val };
        let copy = self.temporary(ty);
        self.copy(copy, source, ty);
        Val::Owned(copy)
    }

    pub fn load_scalar(&mut self, addr: Value, offset: i32, ty: Ty) -> Value {
        self.b.add(Op::Load { addr, offset, access: Access::Plain }, ty)
    }

    /// Reads a descriptor or an itab.
    pub fn load_constant(&mut self, addr: Value, offset: i32, ty: Ty) -> Value {
        self.b.add(Op::Load { addr, offset, access: Access::Constant }, ty)
    }

    pub fn store_scalar(&mut self, addr: Value, offset: i32, value: Value) {
        self.effect(Op::Store { addr, offset, value, barrier: false });
    }

    /// Reads each scalar of a `ty` that splits, small or not.
    pub fn load_pieces(&mut self, base: Value, offset: u64, ty: Type) -> Parts {
        let (base, offset) = self.near(base, offset);
        let pieces = self.catalog().pieces(ty).into_iter();
        let loads = pieces.map(|piece| {
            let access = if piece.is_length { Access::Length } else { Access::Plain };
            let load = Op::Load { addr: base, offset: offset + piece.offset as i32, access };
            self.b.add(load, ty_of(piece.scalar))
        });
        loads.collect()
    }

    /// Writes each scalar of a `ty` that splits, small or not.
    pub fn store_pieces(&mut self, base: Value, offset: u64, values: &[Value], ty: Type) {
        let (base, offset) = self.near(base, offset);
        for (piece, &value) in self.catalog().pieces(ty).iter().zip(values) {
            self.store_scalar(base, offset + piece.offset as i32, value);
        }
    }

    /// The same address, with an offset that an instruction can hold.
    fn near(&mut self, base: Value, offset: u64) -> (Value, i32) {
        match offset {
            0..MAX_STACK_OBJECT => (base, offset as i32),
            _ => (self.address(&Place::Memory(base, offset)), 0),
        }
    }

    /// The value in `place`.
    pub fn load(&mut self, place: &Place, ty: Type) -> Val {
        self.watch(Intrinsic::WatchRead, place, ty);
        match *place {
            Place::Fixed(ref parts) => Val::Parts(parts.clone()),
            Place::Vars(ref vars) => Val::Parts(vars.iter().map(|&var| self.b.get(var)).collect()),
            Place::Memory(base, at) if self.is_small(ty) => {
                Val::Parts(self.load_pieces(base, at, ty))
            }
            Place::Memory(..) => Val::Borrowed(self.address(place)),
        }
    }

    /// Puts `val` in `place`.
    pub fn store(&mut self, place: &Place, val: &Val, ty: Type) {
        self.watch(Intrinsic::WatchWrite, place, ty);
        match (place, val) {
            (Place::Vars(vars), Val::Parts(parts)) => {
                vars.iter().zip(parts).for_each(|(&var, &value)| self.b.set(var, value));
            }
            (&Place::Memory(base, at), Val::Parts(parts)) => self.store_pieces(base, at, parts, ty),
            (Place::Memory(..), &(Val::Borrowed(source) | Val::Owned(source))) => {
                let target = self.address(place);
                self.copy(target, source, ty);
            }
            (Place::Fixed(parts), _) if parts.is_empty() => {}
            _ => panic!("{val:?} cannot go in {place:?}"),
        }
    }

    /// Copies a `ty` from one address to another.
    pub fn copy(&mut self, dst: Value, src: Value, ty: Type) {
        let shape = self.shape(ty);
        if shape.size <= MAX_INLINE_OBJECT {
            let layout = self.lowerer.layout(ty);
            self.effect(Op::Move { dst, src, layout });
        } else if shape.has_pointers() {
            let descriptor = self.heap_descriptor(ty);
            self.call_helper(Helper::TypedMove, &[descriptor, dst, src]);
        } else {
            let size = self.word(shape.size as i64);
            self.call_helper(Helper::MemMove, &[dst, src, size]);
        }
    }

    /// Puts the zero value in `place`.
    pub fn clear(&mut self, place: &Place, ty: Type) {
        if self.is_small(ty) {
            let zero = self.zero(ty);
            return self.store(place, &zero, ty);
        }
        self.watch(Intrinsic::WatchWrite, place, ty);
        let dst = self.address(place);
        if self.shape(ty).size <= MAX_INLINE_OBJECT {
            let layout = self.lowerer.layout(ty);
            return self.effect(Op::Zero { dst, layout });
        }
        let one = self.word(1);
        self.clear_elements(dst, one, ty);
    }

    /// Clears `count` values of the type `element`.
    pub fn clear_elements(&mut self, start: Value, count: Value, element: Type) {
        let shape = self.shape(element);
        let size = self.binary_with(BinOp::Mul, count, shape.size as i64);
        self.watch_bytes(Intrinsic::WatchWrite, start, size);
        if !shape.has_pointers() {
            self.call_helper(Helper::MemClear, &[start, size]);
            return;
        }
        let any = self.compare_with(Cond::Ne, size, 0);
        self.when(any, |this| drop(this.call_helper(Helper::MemClearPointers, &[start, size])));
    }

    /// The place and type of a field of the struct `ty` in `place`.
    pub fn field(&mut self, place: &Place, ty: Type, index: usize) -> (Place, Type) {
        let (field, offset) = self.catalog().field(ty, index);
        if let &Place::Memory(base, start) = place {
            return (Place::Memory(base, start + offset), field);
        }
        let pieces = self.catalog().pieces(ty);
        let first = pieces.iter().take_while(|piece| u64::from(piece.offset) < offset).count();
        let range = first..first + self.catalog().pieces(field).len();
        let place = match place {
            Place::Fixed(parts) => Place::Fixed(parts[range].into()),
            Place::Vars(vars) => Place::Vars(vars[range].into()),
            Place::Memory(..) => unreachable!(),
        };
        (place, field)
    }

    /// The place that `pointer` points to. Panics there if it is nil.
    pub fn deref(&mut self, pointer: Value) -> Place {
        self.effect(Op::NilCheck(pointer));
        Place::Memory(pointer, 0)
    }
}
