//! Merges narrow accesses to neighbouring bytes into one wide access.
//!
//! Code that reads or writes a number byte by byte, in either order, becomes one load or store. The
//! wide access happens where the last narrow one did. Loads move past no write. Stores move past
//! nothing that reads memory or may panic.

use gannet_ssa::{BinOp, Op, Ty, UnOp, Value};
use smallvec::SmallVec;

use super::Walk;
use crate::machine::Machine;

/// How many instructions back a neighbouring store is looked for.
const STORE_WINDOW: usize = 8;

/// One access that stands for several.
#[derive(Clone, Copy)]
pub struct Merged {
    /// The base of its address.
    pub addr: Value,
    /// Added to the base.
    pub offset: i32,
    /// What it moves: an integer, or a vector of zeros.
    pub ty: Ty,
    /// The bytes are in reverse order in memory.
    pub is_reversed: bool,
}

/// What a merged store writes.
#[derive(Clone, Copy)]
pub enum Stored {
    /// The lower bits of a value.
    Value(Value),
    /// These bits.
    Constant(i64),
}

/// An address as a base, perhaps a variable distance, and a constant offset.
#[derive(Clone, Copy)]
struct Spot {
    root: (Value, Option<Value>),
    offset: i64,
}

/// One narrow access.
#[derive(Clone, Copy)]
struct Piece {
    access: Value,
    spot: Spot,
    size: u32,
    /// Where its bits are in the wide value.
    shift: i64,
}

/// Whether `pieces`, which this sorts by address, are adjacent and as long as an access can be.
fn total_size(pieces: &mut [Piece]) -> Option<u32> {
    pieces.sort_unstable_by_key(|piece| piece.spot.offset);
    let touch =
        |pair: &[Piece]| pair[0].spot.offset + i64::from(pair[0].size) == pair[1].spot.offset;
    let size: u32 = pieces.iter().map(|piece| piece.size).sum();
    (size.is_power_of_two() && pieces.windows(2).all(touch)).then_some(size)
}

/// For sorted pieces, the lowest shift and whether the bytes are in reverse order.
fn byte_order(pieces: &[Piece]) -> Option<(i64, bool)> {
    let (first, last) = (pieces[0], pieces[pieces.len() - 1]);
    let bits = |piece: &Piece| 8 * (piece.spot.offset - first.spot.offset);
    if pieces.iter().all(|piece| piece.shift == first.shift + bits(piece)) {
        return Some((first.shift, false));
    }
    let is_reversed = |piece: &Piece| piece.size == 1 && piece.shift == first.shift - bits(piece);
    pieces.iter().all(is_reversed).then_some((last.shift, true))
}

impl<M: Machine> Walk<'_, M> {
    fn spot(&self, mut base: Value, offset: i32) -> Spot {
        let (func, mut offset, mut distance) = (self.func, i64::from(offset), None);
        while let Op::PtrAdd(inner, mut added) = func.ops[base] {
            if let Op::Binary(BinOp::Add, variable, constant) = func.ops[added]
                && let Some(constant) = self.immediate(constant).filter(|_| distance.is_none())
            {
                (added, offset) = (variable, offset + i64::from(constant));
            }
            match self.immediate(added) {
                Some(constant) => offset += i64::from(constant),
                None if distance.is_none() => distance = Some(added),
                None => break,
            }
            base = inner;
        }
        Spot { root: (base, distance), offset }
    }

    /// The access to a `ty` that starts where the `first` piece does.
    fn merged(&self, first: Piece, ty: Ty, is_reversed: bool) -> Merged {
        match self.func.ops[first.access] {
            Op::Load { addr, offset, .. } | Op::Store { addr, offset, .. } => {
                Merged { addr, offset, ty, is_reversed }
            }
            op => unreachable!("{op:?} has no address"),
        }
    }

    /// The load that gives `left | right`, if those are narrow loads that make up a wide number.
    pub fn merged_load(&self, left: Value, right: Value) -> Option<Merged> {
        let mut pieces = SmallVec::<[Piece; 8]>::new();
        (self.gather_loads(left, &mut pieces) && self.gather_loads(right, &mut pieces))
            .then_some(())?;
        let ty = total_size(&mut pieces).and_then(Ty::integer)?;
        let (0, is_reversed) = byte_order(&pieces)? else { return None };
        Some(self.merged(pieces[0], ty, is_reversed))
    }

    fn gather_loads(&self, value: Value, pieces: &mut SmallVec<[Piece; 8]>) -> bool {
        let func = self.func;
        let (mut inner, shift) = match func.ops[value] {
            _ if pieces.len() == 8 || !self.is_used_once(value) => return false,
            Op::Binary(BinOp::Or, left, right) => {
                return self.gather_loads(right, pieces) && self.gather_loads(left, pieces);
            }
            Op::Binary(BinOp::Shl, inner, count) => (inner, func.as_constant(count)),
            _ => (value, Some(0)),
        };
        while let Op::Unary(UnOp::ZeroExtend, narrow) = func.ops[inner] {
            inner = narrow;
        }
        let (Op::Load { addr, offset, .. }, Some(shift)) = (func.ops[inner], shift) else {
            return false;
        };
        let piece = Piece {
            access: inner,
            spot: self.spot(addr, offset),
            size: self.ty(inner).size(),
            shift,
        };
        pieces.push(piece);
        self.is_foldable_load(inner)
            && piece.spot.root == pieces[0].spot.root
            && shift + 8 * i64::from(piece.size) <= self.ty(value).bits().into()
    }

    /// What the stored `value` is a part of, or nothing for a constant, and where in it.
    fn stored_part(&self, mut value: Value) -> (Option<Value>, i64) {
        let (func, bits) = (self.func, i64::from(self.ty(value).bits()));
        if func.as_constant(value).is_some() {
            return (None, 0);
        }
        while let Op::Unary(UnOp::Truncate, wide) = func.ops[value] {
            value = wide;
        }
        let mut shift = 0;
        if let Op::Binary(BinOp::ShrU | BinOp::Shr, wide, count) = func.ops[value]
            && let Some(count) = func.as_constant(count)
            && (0..=i64::from(self.ty(wide).bits()) - bits).contains(&count)
        {
            (value, shift) = (wide, count);
        }
        while let Op::Unary(UnOp::Truncate, wide) = func.ops[value] {
            value = wide;
        }
        (Some(value), shift)
    }

    /// The stores that end with `last` and write parts of one value near each other, last first.
    fn gather_stores(&self, last: Value) -> (Option<Value>, SmallVec<[Piece; 8]>) {
        let (func, mut pieces, mut whole) = (self.func, SmallVec::<[Piece; 8]>::new(), None);
        let mut patience = STORE_WINDOW;
        for access in std::iter::successors(Some(last), |&it| func.previous(it)) {
            match func.ops[access] {
                Op::Store { addr, offset, value, barrier: false } if pieces.len() < 16 => {
                    let ((part_of, shift), spot) =
                        (self.stored_part(value), self.spot(addr, offset));
                    if pieces
                        .first()
                        .is_some_and(|it| it.spot.root != spot.root || whole != part_of)
                    {
                        break;
                    }
                    pieces.push(Piece { access, spot, size: self.ty(value).size(), shift });
                    (whole, patience) = (part_of, STORE_WINDOW);
                }
                Op::Unary(..) | Op::Binary(..) | Op::PtrAdd(..) if patience > 0 => patience -= 1,
                _ => break,
            }
        }
        (whole, pieces)
    }

    /// The one store that does what `store` of `value` and those just before it do, if there is
    /// one. The caller has to write it, as those are then left out.
    pub fn merged_store(&mut self, store: Value, value: Value) -> Option<(Merged, Stored)> {
        let may_be_part = self.ty(value).size() < 8 && !self.ty(value).is_float();
        if !may_be_part && self.func.as_constant(value) != Some(0) {
            return None;
        }
        let (whole, all) = self.gather_stores(store);
        (2..=all.len()).rev().find_map(|count| {
            let mut pieces = SmallVec::<[Piece; 8]>::from_slice(&all[..count]);
            let size = total_size(&mut pieces)?;
            let found = match whole {
                Some(whole) => {
                    let (0, is_reversed) = byte_order(&pieces)? else { return None };
                    (self.merged(pieces[0], Ty::integer(size)?, is_reversed), Stored::Value(whole))
                }
                None => self.merged_constants(&pieces, size)?,
            };
            pieces.iter().for_each(|piece| self.tables.infos[piece.access].is_absorbed = true);
            Some(found)
        })
    }

    fn merged_constants(&self, pieces: &[Piece], size: u32) -> Option<(Merged, Stored)> {
        let bits_of = |piece: &Piece| match self.func.ops[piece.access] {
            Op::Store { value, .. } => {
                self.ty(value).unsigned(self.func.as_constant(value).unwrap_or(0))
            }
            _ => 0,
        };
        if size > 16 || size == 16 && pieces.iter().any(|piece| bits_of(piece) != 0) {
            return None;
        }
        let join = |bits: u64, piece: &Piece| bits.unbounded_shl(8 * piece.size) | bits_of(piece);
        let bits = pieces.iter().rev().fold(0, join) as i64;
        let ty = Ty::integer(size).unwrap_or(Ty::Vector);
        Some((self.merged(pieces[0], ty, false), Stored::Constant(bits)))
    }
}
