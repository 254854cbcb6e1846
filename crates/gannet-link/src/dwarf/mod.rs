//! DWARF 5, put together from the fragments in objects.
//!
//! Each object is a unit. Before those, a part has one *shared* unit with what they have in common: the
//! entries of types, which are made from descriptors, and those by which inlined calls name functions.

mod abbreviations;
mod frames;
mod pack;
mod types;
mod units;

use bytes::Bytes;
use gimli::constants as dw;
use gimli::leb128::write::Leb128;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::abbreviations::table as abbreviations;
pub use self::pack::{Packed, stream};
use self::types::Types;
use self::units::{Hole, Written};
use crate::Result;
use crate::graph::Node;
use crate::part::Context;
use crate::program::Program;
use crate::stored::Array;

/// The sections that a part has a share of.
pub const SECTIONS: [&str; 6] = [
    ".debug_info",
    ".debug_line",
    ".debug_frame",
    ".debug_loclists",
    ".debug_rnglists",
    ".debug_addr",
];
const INFO: usize = 0;
const LINES: usize = 1;
const FRAMES: usize = 2;
const LOCATIONS: usize = 3;
const RANGES: usize = 4;
const ADDRESSES: usize = 5;

/// A part's debug information.
#[derive(Default, Serialize, Deserialize)]
pub struct Dwarf {
    /// The shared unit, if it is not finished. It then goes before the first of `sections`.
    pub shared: Array<u8>,
    /// The places in that which are to have the offset of a node's descriptor.
    pub unfinished: Array<[u32; 2]>,
    pub sections: [Packed; SECTIONS.len()],
    /// For each node, the offset of the entry that is made from it, or 0.
    types: Array<u32>,
}

impl Dwarf {
    pub fn arrays(&mut self) -> impl Iterator<Item = &mut Bytes> {
        let own = [&mut self.shared.bytes, &mut self.unfinished.bytes, &mut self.types.bytes];
        own.into_iter().chain(self.sections.iter_mut().map(|it| &mut it.bytes.bytes))
    }

    fn type_entry(&self, node: Node) -> Option<u32> {
        self.types.get(node.index()).copied().filter(|&offset| offset != 0)
    }
}

pub fn write(context: Context<'_>) -> Result<Dwarf> {
    if !context.program.options.has_dwarf {
        return Ok(Dwarf::default());
    }
    let mut starts = [0; SECTIONS.len()];
    if let Some(earlier) = context.earlier.map(|part| &part.dwarf) {
        starts = earlier.sections.each_ref().map(|it| it.length);
        starts[INFO] += earlier.shared.len() as u32;
    }
    let mut units = units::write(context)?;
    let Shared { mut dwarf, mut unit } = share(context, &mut units, starts[INFO])?;

    let mut first = <[Vec<u8>; SECTIONS.len()]>::default();
    if context.earlier.is_none() {
        first[FRAMES] = frames::common(context.program.machine.facts());
    }
    starts[INFO] += unit.len() as u32;
    starts[FRAMES] += first[FRAMES].len() as u32;
    match dwarf.unfinished.is_empty() {
        true => first[INFO] = unit,
        false => dwarf.shared = std::mem::take(&mut unit).into(),
    }
    let mut places = Vec::with_capacity(units.len());
    for unit in &units {
        places.push(starts);
        starts.iter_mut().zip(&unit.sections).for_each(|(at, bytes)| *at += bytes.len() as u32);
    }
    units.par_iter_mut().zip(places).for_each(|(unit, starts)| unit.finish(starts));

    let pack = |section: usize| {
        let pieces =
            [&first[section]].into_iter().chain(units.iter().map(|it| &it.sections[section]));
        Packed::new(
            &Vec::from_iter(pieces.map(Vec::as_slice)),
            context.program.options.compresses_dwarf,
        )
    };
    let packed: Vec<_> = (0..SECTIONS.len()).into_par_iter().map(pack).collect();
    dwarf.sections.iter_mut().zip(packed).for_each(|(section, packed)| *section = packed);
    Ok(dwarf)
}

struct Shared {
    dwarf: Dwarf,
    unit: Vec<u8>,
}

/// Makes the shared unit, which will be at `start`, and points the others at its entries.
fn share(context: Context<'_>, units: &mut [Written<'_>], start: u32) -> Result<Shared> {
    let mut out = Vec::new();
    begin_unit(&mut out, abbreviations::BARE_UNIT, "go:shared", context.program, b"regabi", b"");
    let mut types = Types::new(context, out, start)?;
    let mut origins = FxHashMap::default();
    for unit in units {
        for &(offset, hole) in &unit.holes {
            let entry = match hole {
                Hole::Type(node) | Hole::WantedType(node) => types.entry(node)?,
                Hole::Origin(index) => *origins
                    .entry(unit.unit.object.key(index))
                    .or_insert_with(|| types.append(unit.unit.symbol(index).data())),
                Hole::Start(_) => continue,
            };
            if !matches!(hole, Hole::WantedType(_)) {
                unit.sections[INFO][offset as usize..][..4].copy_from_slice(&entry.to_le_bytes());
            }
        }
    }
    let (mut unit, unfinished, types) = types.finish();
    unit.push(0);
    set_length(&mut unit);
    Ok(Shared {
        dwarf: Dwarf { unfinished: unfinished.into(), types: types.into(), ..Dwarf::default() },
        unit,
    })
}

/// Starts a unit, with the attributes that every unit has.
fn begin_unit(
    out: &mut Vec<u8>,
    abbreviation: u8,
    name: &str,
    program: Program<'_>,
    flags: &[u8],
    package: &[u8],
) {
    out.extend([0, 0, 0, 0, 5, 0, dw::DW_UT_compile.0, 8, 0, 0, 0, 0, abbreviation]);
    push_text(out, name.as_bytes());
    out.push(dw::DW_LANG_Go.0 as u8);
    push_text(out, b".");
    // Debuggers look for these words.
    let version = program.options.string(gannet_target::link::VERSION);
    push_text(out, &[b"Go cmd/compile ", version, b"; ", flags].concat());
    push_text(out, package);
}

/// Writes at the start of `bytes` how many follow.
fn set_length(bytes: &mut [u8]) {
    let length = bytes.len() as u32 - 4;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
}

fn push_text(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
    out.push(0);
}

#[inline]
fn push_unsigned(out: &mut Vec<u8>, number: u64) {
    match number {
        ..0x80 => out.push(number as u8),
        _ => out.extend_from_slice(Leb128::unsigned(number).bytes()),
    }
}
