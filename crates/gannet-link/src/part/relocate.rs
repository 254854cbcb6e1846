//! Copies symbols into their sections, and fills in their references.

use bytemuck::{Pod, Zeroable};
use gannet_object::format::reloc;
use gannet_target::link::{EMPTY_INITIALIZER, UNREACHABLE_METHOD};
use rayon::prelude::*;

use super::{Context, Item, Section};
use crate::graph::Node;
use crate::machine::{Machine, Role};
use crate::{Error, Result};

/// A relocation that is left for the loader: its place, its symbol and type, and its addend.
pub type Rela = [u64; 3];

/// A relocation, with the address of its bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Fixup {
    pub addend: i64,
    pub place: u32,
    pub target: Node,
    pub kind: u16,
    pub size: u16,
    unused: u32,
}

/// What offsets count from.
#[derive(Clone, Copy)]
pub struct Origins {
    pub text: u32,
    pub types: u32,
}

impl Origins {
    pub fn offset(self, address: u32) -> u32 {
        address - if address < self.types { self.text } else { self.types }
    }
}

impl Fixup {
    /// Applies it to `bytes[at..]`, given its target's address. Gives nothing if that cannot be done.
    #[inline]
    pub fn apply(
        &self,
        machine: &dyn Machine,
        origins: Origins,
        bytes: &mut [u8],
        at: usize,
        address: u32,
    ) -> Option<()> {
        let value = match self.kind {
            reloc::OFFSET | reloc::METHOD_OFFSET => origins.offset(address),
            kind if machine.role(kind)? == Role::Absolute => address,
            kind => {
                return machine.patch(
                    kind,
                    bytes,
                    at,
                    self.place,
                    i64::from(address).wrapping_add(self.addend),
                );
            }
        };
        let (value, size) = (i64::from(value).wrapping_add(self.addend), usize::from(self.size));
        bytes.get_mut(at..at + size)?.copy_from_slice(value.to_le_bytes().get(..size)?);
        Some(())
    }
}

/// The sections of a part.
#[derive(Default)]
pub struct Written {
    pub bytes: [Vec<u8>; Section::COUNT],
    pub fixups: Vec<Fixup>,
    pub rebased: Vec<Rela>,
}

pub fn sections(context: Context<'_>) -> Result<Written> {
    const BATCH: usize = 512;
    let (mut written, layout) = (Written::default(), context.layout);
    let mut batches = Vec::new();
    for (section, bytes) in
        Section::ALL.into_iter().zip(&mut written.bytes).filter(|it| it.0.is_in_file())
    {
        let (span, items) = (&layout.spans[section as usize], layout.items(section));
        *bytes = vec![0; span.len()];
        let (mut rest, mut start) = (&mut bytes[..], span.start);
        for (index, batch) in items.chunks(BATCH).enumerate() {
            let end = items.get((index + 1) * BATCH).map_or(span.end, |next| next.address);
            let bytes = rest.split_off_mut(..(end - start) as usize).expect("the span has them");
            batches.push((section, batch, start, bytes));
            start = end;
        }
    }
    let stand_ins =
        [UNREACHABLE_METHOD, EMPTY_INITIALIZER].map(|name| context.program.symbols.function(name));
    let write = |(section, items, start, bytes): (Section, &[Item<'_>], u32, &mut [u8])| {
        let mut writer = Writer { context, section, stand_ins, fixups: vec![], rebased: vec![] };
        if section == Section::Text {
            bytes.fill(context.program.machine.facts().filler);
        }
        for item in items.iter().filter(|it| !it.is_filled) {
            writer
                .write(item, &mut bytes[(item.address - start) as usize..][..item.size as usize])?;
        }
        Ok((writer.fixups, writer.rebased))
    };
    for batch in batches.into_par_iter().map(write).collect::<Vec<Result<_>>>() {
        let (fixups, rebased) = batch?;
        written.fixups.extend(fixups);
        written.rebased.extend(rebased);
    }
    Ok(written)
}

struct Writer<'a> {
    context: Context<'a>,
    section: Section,
    /// What a weak address and a weak call lead to if their targets are dead.
    stand_ins: [Option<Node>; 2],
    fixups: Vec<Fixup>,
    rebased: Vec<Rela>,
}

impl Writer<'_> {
    fn write(&mut self, item: &Item<'_>, bytes: &mut [u8]) -> Result<()> {
        let (program, data) = (self.context.program, item.symbol.data());
        let length = data.len().min(bytes.len());
        bytes[..length].copy_from_slice(&data[..length]);
        for (relocation, target) in item.symbol.relocations().filter(|it| it.0.size > 0) {
            let (kind, at) = (relocation.kind & !reloc::WEAK, relocation.offset as usize);
            let (addend, place) = (relocation.addend, item.address + relocation.offset);
            let role = program.machine.role(kind);
            let node = target
                .filter(|_| role != Some(Role::ThreadLocal))
                .map(|it| program.symbols.node(it));
            let mut fixup = Fixup {
                addend,
                place,
                target: node.unwrap_or(Node(0)),
                kind,
                size: relocation.size.into(),
                unused: 0,
            };
            let is_weak = relocation.kind != kind || kind == reloc::METHOD_OFFSET;
            let done = match node {
                None => fixup.apply(program.machine, self.context.layout.origins, bytes, at, 0),
                Some(node) if is_weak && !self.context.reach.is_live(node) => match role {
                    None => {
                        let none = if kind == reloc::METHOD_OFFSET { 0xff } else { 0 };
                        bytes.get_mut(at..at + 4).map(|field| field.fill(none))
                    }
                    Some(role) => {
                        self.stand_ins[usize::from(role == Role::Call)].and_then(|node| {
                            fixup.target = node;
                            self.refer(fixup, Some(role), bytes, at)
                        })
                    }
                },
                Some(_) => self.refer(fixup, role, bytes, at),
            };
            if done.is_none() {
                let name = item.symbol.name();
                return Err(Error::Unsupported(format!(
                    "Gannet cannot apply a relocation of type {kind} in {name}"
                )));
            }
        }
        Ok(())
    }

    #[inline]
    fn refer(
        &mut self,
        fixup: Fixup,
        role: Option<Role>,
        bytes: &mut [u8],
        at: usize,
    ) -> Option<()> {
        let Context { program, layout, .. } = self.context;
        let is_rebased = role == Some(Role::Absolute) && program.options.target.is_movable;
        if is_rebased && (self.section == Section::Text || fixup.size != 8) {
            return None;
        }
        // The loader is told the place of an address, and a listed descriptor has none yet.
        let must_wait =
            role == Some(Role::Indirect) || is_rebased && self.section == Section::Listed;
        let Some(address) = self.context.address(fixup.target).filter(|_| !must_wait) else {
            self.fixups.push(fixup);
            return Some(());
        };
        if is_rebased {
            let value = i64::from(address).wrapping_add(fixup.addend) as u64;
            self.rebased.push([
                fixup.place.into(),
                program.machine.facts().loader.rebase.into(),
                value,
            ]);
        }
        fixup.apply(program.machine, layout.origins, bytes, at, address)
    }
}
