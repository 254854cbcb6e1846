//! How a type's values lie in memory: size, pointers, and the scalars that they split into.

use gannet_target::Scalar;
use gannet_target::library::KnownType;
use gannet_types::{Basic, Type, TypeKind};
use smallvec::SmallVec;

use crate::Catalog;

/// No value with more scalars fits in the argument registers.
const MAX_PIECES: usize = 24;

/// Past this many bytes of pointers, the runtime builds a type's mask when it first needs it.
pub const MAX_MASK_BYTES: u64 = 16384 * 8;

/// One scalar of a value.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// What it is.
    pub scalar: Scalar,
    /// Where it is in the value.
    pub offset: u32,
    /// It is the length or capacity of a slice or string.
    pub is_length: bool,
}

/// The scalars of a value, in order.
pub type Pieces = SmallVec<[Piece; 8]>;

/// The outline of a type in memory.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u32,
    /// The length of the prefix that holds all its pointers.
    pub pointer_bytes: u64,
    /// Two values are equal exactly when their bytes are.
    pub is_plain: bool,
    /// The number of scalars that it splits into, unless there are too many for the registers or it
    /// holds an array of several elements.
    pub piece_count: Option<u8>,
    first_piece: u32,
}

impl Shape {
    /// Whether it holds any pointer.
    pub fn has_pointers(self) -> bool {
        self.pointer_bytes != 0
    }

    /// Whether an interface holds the value itself, not its address.
    pub fn is_direct(self) -> bool {
        self.size == 8 && self.pointer_bytes == 8
    }
}

/// Sets the bit of the word at `offset` in a pointer mask, which grows to hold it.
pub fn set_mask_bit(mask: &mut Vec<u8>, offset: u64) {
    let word = (offset / 8) as usize;
    if mask.len() <= word / 8 {
        mask.resize(word / 8 + 1, 0);
    }
    mask[word / 8] |= 1 << (word % 8);
}

impl Catalog<'_> {
    /// The outline of `ty`.
    #[inline]
    pub fn shape(&mut self, ty: Type) -> Shape {
        match self.known.get(ty.index()).and_then(|known| known.shape) {
            Some(shape) => shape,
            None => self.work_out_shape(ty),
        }
    }

    /// The scalars of `ty`, or none if it does not split.
    pub fn pieces(&mut self, ty: Type) -> Pieces {
        let shape = self.shape(ty);
        let count = shape.piece_count.unwrap_or(0).into();
        Pieces::from_slice(&self.pieces[shape.first_piece as usize..][..count])
    }

    /// Sets a bit in `mask` for each pointer of a `ty` that lies at `offset`.
    pub fn mark_pointers(&mut self, ty: Type, offset: u64, mask: &mut Vec<u8>) {
        let shape = self.shape(ty);
        if !shape.has_pointers() {
            return;
        }
        if shape.piece_count.is_some() {
            for piece in self.pieces(ty).iter().filter(|piece| piece.scalar == Scalar::Pointer) {
                set_mask_bit(mask, offset + u64::from(piece.offset));
            }
            return;
        }
        match self.kind(ty) {
            TypeKind::Array(element, len) => {
                let size = self.shape(element).size;
                (0..len).for_each(|i| self.mark_pointers(element, offset + i * size, mask));
            }
            TypeKind::Struct(fields) => {
                for index in 0..fields.len() {
                    let (field, at) = self.field(ty, index);
                    self.mark_pointers(field, offset + at, mask);
                }
            }
            kind => unreachable!("{kind:?} splits into scalars"),
        }
    }

    /// Whether `ty` lives outside the collected heap, so that pointers to it are plain addresses.
    pub fn is_not_in_heap(&mut self, ty: Type) -> bool {
        if let Some(answer) = self.known(ty).not_in_heap {
            return answer;
        }
        let answer = match self.kind(ty) {
            TypeKind::Array(element, _) => self.is_not_in_heap(element),
            TypeKind::Struct(fields) if fields.is_empty() => self.is(ty, KnownType::NotInHeap),
            TypeKind::Struct(fields) => {
                (0..fields.len()).any(|index| self.is_not_in_heap(self.fields(fields)[index].ty))
            }
            _ => false,
        };
        self.known(ty).not_in_heap = Some(answer);
        answer
    }

    fn work_out_shape(&mut self, ty: Type) -> Shape {
        let (size, align) = self.cx.size_and_align(ty);
        let mut shape = Shape {
            size,
            align,
            pointer_bytes: 0,
            is_plain: false,
            piece_count: None,
            first_piece: 0,
        };
        let pieces = match self.kind(ty) {
            TypeKind::Array(element, len) => self.outline_array(element, len, &mut shape),
            TypeKind::Struct(fields) => self.outline_struct(ty, fields.len(), &mut shape),
            kind => Some(self.outline_simple(kind, &mut shape)),
        };
        if let Some(pieces) = pieces {
            shape.piece_count = Some(pieces.len() as u8);
            shape.first_piece = self.pieces.len() as u32;
            self.pieces.extend(pieces);
        }
        self.known(ty).shape = Some(shape);
        shape
    }

    fn outline_array(&mut self, element: Type, len: u64, shape: &mut Shape) -> Option<Pieces> {
        let inner = self.shape(element);
        shape.is_plain = inner.is_plain || (len == 0 && self.cx.is_comparable(element));
        if len == 0 {
            return Some(Pieces::new());
        }
        if inner.has_pointers() {
            shape.pointer_bytes =
                (len - 1).saturating_mul(inner.size).saturating_add(inner.pointer_bytes);
        }
        (len == 1 && inner.piece_count.is_some()).then(|| self.pieces(element))
    }

    fn outline_struct(&mut self, ty: Type, count: usize, shape: &mut Shape) -> Option<Pieces> {
        let TypeKind::Struct(fields) = self.kind(ty) else { unreachable!() };
        let mut pieces = Some(Pieces::new());
        let (mut end, mut is_plain) = (0, true);
        for index in 0..count {
            let (field, offset) = self.field(ty, index);
            let inner = self.shape(field);
            let is_blank = self.fields(fields)[index].member.name.as_str() == "_";
            is_plain &= inner.is_plain && offset == end && !(is_blank && inner.size != 0);
            end = offset.saturating_add(inner.size);
            if inner.has_pointers() {
                shape.pointer_bytes = offset.saturating_add(inner.pointer_bytes);
            }
            pieces = pieces.zip(inner.piece_count).and_then(|(mut pieces, _)| {
                let moved = |piece: Piece| Piece { offset: piece.offset + offset as u32, ..piece };
                pieces.extend(self.pieces(field).into_iter().map(moved));
                (pieces.len() <= MAX_PIECES).then_some(pieces)
            });
        }
        shape.is_plain = is_plain && end == shape.size;
        pieces
    }

    fn outline_simple(&mut self, kind: TypeKind, shape: &mut Shape) -> Pieces {
        use Scalar::{Float, Int, Pointer};
        let mut address_of = |ty| if self.is_not_in_heap(ty) { Scalar::WORD } else { Pointer };
        let (scalars, is_plain): (&[Scalar], bool) = match kind {
            TypeKind::Basic(Basic::Float32) => (&[Float(4)], false),
            TypeKind::Basic(Basic::Float64) => (&[Float(8)], false),
            TypeKind::Basic(Basic::Complex64) => (&[Float(4), Float(4)], false),
            TypeKind::Basic(Basic::Complex128) => (&[Float(8), Float(8)], false),
            TypeKind::Basic(Basic::String) => (&[Pointer, Scalar::WORD], false),
            TypeKind::Basic(Basic::UnsafePointer) | TypeKind::Chan(..) => (&[Pointer], true),
            TypeKind::Basic(_) => (&[Int(shape.size as u8)], true),
            TypeKind::Pointer(element) => (&[address_of(element)], true),
            TypeKind::Slice(element) => (&[address_of(element), Scalar::WORD, Scalar::WORD], false),
            TypeKind::Map(..) | TypeKind::Func(_) => (&[Pointer], false),
            // Descriptors and itabs are never freed, so the first word is not traced.
            TypeKind::Interface(_) => (&[Scalar::WORD, Pointer], false),
            kind => unreachable!("{kind:?} has no values"),
        };
        shape.is_plain = is_plain;
        let mut pieces = Pieces::new();
        for (index, &scalar) in scalars.iter().enumerate() {
            let offset = index as u32 * scalar.size();
            if scalar == Pointer {
                shape.pointer_bytes = u64::from(offset) + 8;
            }
            let has_length = matches!(kind, TypeKind::Slice(_) | TypeKind::Basic(Basic::String));
            pieces.push(Piece { scalar, offset, is_length: has_length && index > 0 });
        }
        pieces
    }
}
