//! Sizes, alignments and offsets on a 64-bit machine. Sizes that overflow saturate.

use super::Query;
use crate::{Basic, Field, List, Type, TypeKind};

const WORD: u32 = 8;

pub(crate) trait Layout: Query {
    fn size_and_align(&mut self, ty: Type) -> (u64, u32) {
        let ty = self.underlying(ty);
        let kind = self.kind(ty);
        let words = match kind {
            TypeKind::Basic(Basic::Complex64) => return (8, 4),
            TypeKind::Basic(basic) => return (basic.size().into(), basic.size().min(WORD)),
            TypeKind::Array(element, len) => {
                let (size, align) = self.size_and_align(element);
                return (size.saturating_mul(len), align);
            }
            TypeKind::Struct(fields) => {
                let known = self.package().answers.layouts.get(&ty).copied();
                return known.unwrap_or_else(|| lay_out_struct(self, ty, fields));
            }
            TypeKind::Slice(_) => 3,
            TypeKind::Interface(_) => 2,
            _ => 1,
        };
        (u64::from(words * WORD), WORD)
    }

    fn field_offset(&mut self, ty: Type, index: usize) -> u64 {
        let ty = self.underlying(ty);
        self.size_and_align(ty);
        self.package().answers.offsets.get(&ty).map_or(0, |offsets| offsets[index])
    }
}

impl<Q: Query> Layout for Q {}

fn lay_out_struct(query: &mut impl Query, ty: Type, fields: List<Field>) -> (u64, u32) {
    let round_up =
        |size: u64, align: u32| size.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX);
    let (mut end, mut align, mut last_size) = (0, 1, 1);
    let offsets = (0..fields.len()).map(|index| {
        let (size, field_align) = query.size_and_align(query.types().fields(fields)[index].ty);
        let offset = round_up(end, field_align);
        (end, align, last_size) = (offset.saturating_add(size), align.max(field_align), size);
        offset
    });
    let offsets = offsets.collect();
    // The address of an empty last field must not be that of the next object.
    let padding = u64::from(last_size == 0 && end > 0);
    let layout = (round_up(end.saturating_add(padding), align), align);
    let answers = &mut query.package_mut().answers;
    answers.offsets.insert(ty, offsets);
    answers.layouts.insert(ty, layout);
    layout
}
