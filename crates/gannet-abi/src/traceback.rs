//! How the runtime is told to print a function's arguments.

use gannet_types::{Type, TypeKind};

use crate::{Catalog, Passing};

/// The most scalars and empty aggregates that are printed, and the deepest braces.
const MOST_ITEMS: u32 = 10;
const MOST_DEPTH: u32 = 5;

/// Bytes from here on are marks. Any other is an offset, and is followed by a size.
const FIRST_MARK: u64 = 0xf0;
const TOO_FAR: u8 = 0xfb;
const MORE: u8 = 0xfc;
const CLOSE: u8 = 0xfd;
const OPEN: u8 = 0xfe;
const END: u8 = 0xff;

impl Catalog<'_> {
    /// The layout of `params`, for tracebacks.
    pub fn argument_layout(&mut self, params: &[Passing]) -> Vec<u8> {
        let mut layout = Layout { catalog: self, bytes: Vec::new(), items: 0, depth: 0 };
        layout.list(params.len() as u64, |layout, index| {
            layout.value(params[index].ty, params[index].offset);
        });
        layout.bytes.push(END);
        layout.bytes
    }
}

struct Layout<'l, 'a> {
    catalog: &'l mut Catalog<'a>,
    bytes: Vec<u8>,
    items: u32,
    depth: u32,
}

impl Layout<'_, '_> {
    fn list(&mut self, count: u64, mut member: impl FnMut(&mut Self, usize)) {
        for index in 0..count as usize {
            if self.items == MOST_ITEMS {
                return self.bytes.push(MORE);
            }
            member(self, index);
        }
    }

    fn aggregate(&mut self, count: u64, member: impl FnMut(&mut Self, usize)) {
        self.bytes.push(OPEN);
        self.depth += 1;
        if self.depth == MOST_DEPTH {
            self.bytes.push(MORE);
        } else {
            self.list(count, member);
        }
        self.items += u32::from(self.depth == MOST_DEPTH || count == 0);
        self.depth -= 1;
        self.bytes.push(CLOSE);
    }

    fn value(&mut self, ty: Type, offset: u64) {
        match self.catalog.kind(ty) {
            TypeKind::Array(element, len) => {
                let size = self.catalog.shape(element).size;
                self.aggregate(len, |this, index| {
                    this.value(element, offset + size * index as u64)
                });
            }
            TypeKind::Struct(fields) => self.aggregate(fields.len() as u64, |this, index| {
                let (field, start) = this.catalog.field(ty, index);
                this.value(field, offset + start);
            }),
            _ => match &self.catalog.pieces(ty)[..] {
                [only] => self.scalar(offset, only.scalar.size()),
                pieces => self.aggregate(pieces.len() as u64, |this, index| {
                    let piece = pieces[index];
                    this.scalar(offset + u64::from(piece.offset), piece.scalar.size());
                }),
            },
        }
    }

    fn scalar(&mut self, offset: u64, size: u32) {
        self.items += 1;
        match offset {
            0..FIRST_MARK => self.bytes.extend([offset as u8, size as u8]),
            _ => self.bytes.push(TOO_FAR),
        }
    }
}
