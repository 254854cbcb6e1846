//! Whether two accesses can touch the same bytes.
//!
//! Only addresses decide, because `unsafe` lets any type stand for any other.

use gannet_base::{Arena, Sym};
use gannet_ssa::{BinOp, Func, Op, Ty, Value};

/// Chains of offsets longer than this are taken to start at an unknown pointer.
const CHAIN: usize = 12;

/// The pointer that `addr` is an offset from.
#[inline]
pub fn root_of(func: &Func, mut addr: Value) -> Value {
    loop {
        match func.ops[addr] {
            Op::Copy(base) | Op::PtrAdd(base, _) => addr = base,
            _ => return addr,
        }
    }
}

/// The bytes of an access.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The pointer that all offsets are added to.
    pub root: Value,
    /// The one offset that is not constant, if any, as a value and a positive factor.
    pub index: Option<(Value, i64)>,
    /// The sum of the constant offsets.
    pub offset: i64,
    /// The number of bytes, or none if they can be anywhere in the object.
    pub size: Option<u32>,
    /// The type of a load or store.
    pub ty: Ty,
}

/// What kind of thing a root points to.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// An object that this function makes.
    Local,
    Global(Sym),
    /// Something that existed before this function was called.
    Given,
    Unknown,
}

impl Place {
    /// The `size` bytes at `addr` plus `offset`.
    pub fn new(func: &Func, addr: Value, offset: i32, size: u32, ty: Ty) -> Self {
        let mut place =
            Self { root: addr, index: None, offset: offset.into(), size: Some(size), ty };
        for _ in 0..CHAIN {
            place.root = func.resolve(place.root);
            let Op::PtrAdd(base, more) = func.ops[place.root] else {
                if let Op::SymAddr(_, more) = func.ops[place.root] {
                    place.offset = place.offset.wrapping_add(more.into());
                }
                return place;
            };
            match func.as_constant(func.resolve(more)) {
                Some(more) => place.offset = place.offset.wrapping_add(more),
                None if place.index.is_none() => place.set_index(func, func.resolve(more)),
                None => place.size = None,
            }
            place.root = base;
        }
        Self::anywhere(func, addr)
    }

    fn set_index(&mut self, func: &Func, bytes: Value) {
        let with_constant = |value| match func.ops[value] {
            Op::Binary(op, x, y) => Some((op, func.resolve(x), func.as_constant(func.resolve(y))?)),
            _ => None,
        };
        let (mut index, stride) = match with_constant(bytes) {
            Some((BinOp::Mul, index, stride @ 1..0x4000_0000)) => (index, stride),
            Some((BinOp::Shl, index, count @ 0..30)) => (index, 1 << count),
            _ => (bytes, 1),
        };
        if let Some((BinOp::Add, inner, more)) = with_constant(index) {
            (index, self.offset) = (inner, self.offset.wrapping_add(more.wrapping_mul(stride)));
        }
        self.index = Some((index, stride));
    }

    /// Any part of the object that `addr` points into.
    pub fn anywhere(func: &Func, addr: Value) -> Self {
        Self { root: root_of(func, addr), index: None, offset: 0, size: None, ty: Ty::Void }
    }

    /// What the `Load`, `Store`, `Move` or `Zero` called `value` writes, or else reads.
    pub fn of(func: &Func, value: Value) -> Option<Self> {
        let scalar = |addr, offset, ty: Ty| Self::new(func, addr, offset, ty.size(), ty);
        Some(match func.ops[value] {
            Op::Load { addr, offset, .. } => scalar(addr, offset, func.types[value]),
            Op::Store { addr, offset, value, .. } => scalar(addr, offset, func.types[value]),
            Op::Move { dst, layout, .. } | Op::Zero { dst, layout } => {
                Self::new(func, dst, 0, layout.size, Ty::Void)
            }
            _ => return None,
        })
    }

    /// The bytes from the root, if they are the same every time.
    pub fn fixed_range(&self) -> Option<std::ops::Range<i64>> {
        let size = self.size.filter(|_| self.index.is_none())?;
        Some(self.offset..self.offset.checked_add(size.into())?)
    }

    /// Whether every byte of `other` is one of these.
    pub fn covers(&self, other: &Self) -> bool {
        let (Some(size), Some(other_size)) = (self.size, other.size) else { return false };
        let start = other.offset.wrapping_sub(self.offset);
        (self.root, self.index) == (other.root, other.index)
            && (0..=i64::from(size) - i64::from(other_size)).contains(&start)
    }

    fn origin(&self, func: &Func) -> Origin {
        match func.ops[self.root] {
            Op::Alloc(_) | Op::Box(..) | Op::Closure(..) => Origin::Local,
            Op::Param(index) if func.signature.params[index as usize].is_memory() => Origin::Local,
            Op::Param(_) | Op::Capture(_) if func.types[self.root] == Ty::Ptr => Origin::Given,
            Op::SymAddr(sym, _) => Origin::Global(sym),
            _ => Origin::Unknown,
        }
    }

    /// Whether it is in an object that this function makes.
    pub fn is_local(&self, func: &Func) -> bool {
        self.origin(func) == Origin::Local
    }

    /// Whether an access may fault, as one to a mapped file can. A program can recover from that.
    pub fn may_fault(&self, func: &Func) -> bool {
        matches!(self.origin(func), Origin::Given | Origin::Unknown)
    }

    /// Whether a panic's unwinding may read or write it, so that every access has to stay.
    pub fn is_pinned(&self, func: &Func) -> bool {
        matches!(func.ops[self.root], Op::Alloc(alloc) if func.allocs[alloc].kind.is_pinned())
    }

    /// Whether no other pointer leads to it. `exposed` has the roots that are used as values.
    pub fn is_private(&self, func: &Func, exposed: &Arena<Value, bool>) -> bool {
        self.is_local(func) && exposed.get(self.root) == Some(&false)
    }

    /// Whether the two may share a byte, given the same values of their roots and indexes.
    pub fn may_overlap(&self, other: &Self, func: &Func, exposed: &Arena<Value, bool>) -> bool {
        if self.root == other.root {
            return self.may_overlap_within(other);
        }
        match (self.origin(func), other.origin(func)) {
            (Origin::Global(first), Origin::Global(second)) => {
                first == second && self.may_overlap_within(other)
            }
            (Origin::Local, origin) | (origin, Origin::Local) if origin != Origin::Unknown => false,
            _ => !self.is_private(func, exposed) && !other.is_private(func, exposed),
        }
    }

    fn may_overlap_within(&self, other: &Self) -> bool {
        let (Some(size), Some(other_size)) = (self.size, other.size) else { return true };
        let (size, other_size) = (i64::from(size), i64::from(other_size));
        let distance = other.offset.wrapping_sub(self.offset);
        if self.index == other.index {
            return -other_size < distance && distance < size;
        }
        // Different fields of the elements of one array.
        let strides = [self.index, other.index].map(|index| index.map(|index| index.1));
        let stride = match strides {
            [Some(first), Some(second)] if first != second => return true,
            [first, second] => first.or(second).unwrap_or(1),
        };
        let within = distance.rem_euclid(stride);
        within < size || within + other_size > stride
    }
}
