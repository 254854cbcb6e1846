//! The calling conventions: which values travel in registers, and where the rest lie.

use gannet_base::Abi;
use gannet_target::Scalar;
use gannet_types::Type;

use crate::Catalog;

/// How one parameter or result travels.
#[derive(Clone, Copy, Debug)]
pub struct Passing {
    /// Its type.
    pub ty: Type,
    /// Each of its scalars takes the next register of its class.
    pub in_registers: bool,
    /// Its place in the caller's reserved bytes: for a parameter in registers, its spill slot.
    pub offset: u64,
}

/// How a function's parameters and results travel.
#[derive(Clone, Debug)]
pub struct CallLayout {
    /// The receiver, if any, then the parameters.
    pub params: Vec<Passing>,
    /// The results.
    pub results: Vec<Passing>,
    /// The bytes that the caller reserves.
    pub frame_size: u64,
}

impl Catalog<'_> {
    /// Lays out a call under `abi`.
    pub fn call_layout(&mut self, params: &[Type], results: &[Type], abi: Abi) -> CallLayout {
        let mut end = 0;
        let mut params = self.assign(params, abi, &mut end);
        let results = self.assign(results, abi, &mut end);
        for param in params.iter_mut().filter(|param| param.in_registers) {
            param.offset = self.reserve(param.ty, &mut end);
        }
        CallLayout { params, results, frame_size: end.next_multiple_of(8) }
    }

    fn assign(&mut self, types: &[Type], abi: Abi, end: &mut u64) -> Vec<Passing> {
        let (mut integers, mut floats) = (0, 0);
        let registers = self.target.architecture.argument_registers();
        let mut assigned = Vec::with_capacity(types.len());
        for &ty in types {
            let shape = self.shape(ty);
            let pieces = self.pieces(ty);
            let is_float = |scalar| matches!(scalar, Scalar::Float(_));
            let own_floats = pieces.iter().filter(|piece| is_float(piece.scalar)).count();
            let wanted = (integers + pieces.len() - own_floats, floats + own_floats);
            let in_registers = abi == Abi::Internal
                && shape.size != 0
                && shape.piece_count.is_some()
                && wanted.0 <= registers[0]
                && wanted.1 <= registers[1];
            let mut offset = 0;
            if in_registers {
                (integers, floats) = wanted;
            } else {
                offset = self.reserve(ty, end);
            }
            assigned.push(Passing { ty, in_registers, offset });
        }
        *end = end.next_multiple_of(8);
        assigned
    }

    fn reserve(&mut self, ty: Type, end: &mut u64) -> u64 {
        let shape = self.shape(ty);
        let offset = end.next_multiple_of(shape.align.into());
        // Anything near this size is refused; the cap only keeps the sums from wrapping.
        *end = offset + shape.size.min(1 << 40);
        offset
    }
}
