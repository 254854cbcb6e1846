//! One layer's share of every section and table of the executable.
//!
//! A part is finished but for its *fixups*: the references to what only the whole program decides, such
//! as the symbols of a later part, those of shared libraries, and the descriptors that are sorted.

mod fold;
mod functions;
mod layout;
mod names;
mod nosplit;
mod pointers;
mod relocate;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use gannet_object::format::kind;
use serde::{Deserialize, Serialize};

pub use self::functions::{Info, Tables};
pub use self::layout::{Contents, Item, Layout, Placement, Section};
pub use self::names::Names;
pub use self::relocate::{Fixup, Origins, Rela};
use crate::Result;
use crate::dwarf::{self, Dwarf};
use crate::graph::Node;
use crate::program::Program;
use crate::reach::Reach;
use crate::stored::{Array, Stored};

/// A descriptor that `reflect` finds by its text.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Listed {
    pub node: Node,
    /// Where it is in its part.
    pub address: u32,
    pub size: u32,
    /// Where its text starts and ends among those of its part.
    pub text: [u32; 2],
}

/// What one layer adds to the executable.
#[derive(Serialize, Deserialize)]
pub struct Part {
    /// Its addresses in each section.
    pub spans: [Range<u32>; Section::COUNT],
    pub bytes: [Array<u8>; Section::COUNT],
    /// The address of each of its layer's nodes, or 0 if it does not decide that.
    pub addresses: Array<u32>,
    /// By rising address.
    pub fixups: Array<Fixup>,
    /// The addresses in it that the loader must adjust, if the executable is movable.
    pub rebased: Array<Rela>,
    /// In the order of their texts.
    pub listed: Array<Listed>,
    pub texts: Array<u8>,
    /// The addresses of its itabs, which lie end to end, and then their end.
    pub itabs: Array<u32>,
    /// The code, constants, scalars and data of the FIPS 140 module.
    pub checked: [Range<u32>; 4],
    /// Which words hold pointers, in its initialized and its zeroed variables.
    pub pointers: [Array<u8>; 2],
    pub tables: Tables,
    pub names: Names,
    pub dwarf: Dwarf,
}

impl Stored for Part {
    fn arrays(&mut self) -> Vec<&mut Bytes> {
        let mut all = vec![
            &mut self.addresses.bytes,
            &mut self.fixups.bytes,
            &mut self.rebased.bytes,
            &mut self.listed.bytes,
            &mut self.texts.bytes,
            &mut self.itabs.bytes,
            &mut self.names.symbols.bytes,
            &mut self.names.texts.bytes,
        ];
        all.extend(self.bytes.iter_mut().chain(&mut self.pointers).map(|it| &mut it.bytes));
        all.extend(self.tables.arrays().into_iter().chain(self.dwarf.arrays()));
        all
    }
}

/// What the writers of a part work from.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub program: Program<'a>,
    pub reach: &'a Reach,
    pub layout: &'a Layout<'a>,
    /// The part that this one follows.
    pub earlier: Option<&'a Part>,
}

impl Context<'_> {
    /// The address of `node`, if this part or the earlier one decides it.
    #[inline]
    pub fn address(&self, node: Node) -> Option<u32> {
        let address = match node.0.checked_sub(self.program.symbols.top.first) {
            Some(index) => self.layout.addresses[index as usize],
            None => self.earlier?.addresses[node.index()],
        };
        (address != 0).then_some(address)
    }
}

impl Part {
    /// Makes the part of `program`'s top layer.
    pub fn new<'a>(
        program: Program<'a>,
        reach: &Reach,
        contents: Contents<'a>,
        placement: Placement<'_>,
    ) -> Result<Self> {
        let earlier = placement.earlier();
        let layout = contents.place(program, reach, placement)?;
        let context = Context { program, reach, layout: &layout, earlier };
        let small = || {
            nosplit::check(context)?;
            let data = pointers::program(context, Section::Data)?;
            let zeroed = pointers::program(context, Section::Zeroed)?;
            Ok((functions::tables(context)?, [data.into(), zeroed.into()], Names::new(context)))
        };
        let large = || rayon::join(|| relocate::sections(context), || dwarf::write(context));
        let (small, (written, dwarf)): (Result<_>, _) = rayon::join(small, large);
        let ((tables, pointers, names), written) = (small?, written?);

        let (mut listed, mut texts) = (Vec::new(), Vec::new());
        for (item, text) in layout.listed() {
            let start = texts.len() as u32;
            texts.extend_from_slice(text);
            let Item { node, address, size, .. } = *item;
            listed.push(Listed { node, address, size, text: [start, texts.len() as u32] });
        }
        let checked = [
            (Section::Text, kind::TEXT),
            (Section::ReadOnly, kind::READ_ONLY),
            (Section::Scalars, kind::SCALAR_DATA),
            (Section::Data, kind::DATA),
        ];
        Ok(Self {
            bytes: written.bytes.map(Array::from),
            fixups: written.fixups.into(),
            rebased: written.rebased.into(),
            listed: listed.into(),
            texts: texts.into(),
            itabs: layout.itabs().into(),
            checked: checked.map(|(section, kind)| layout.span_of(section, kind + kind::CHECKED)),
            pointers,
            tables,
            names,
            dwarf: dwarf?,
            spans: layout.spans.clone(),
            addresses: layout.addresses.into(),
        })
    }

    pub fn span(&self, section: Section) -> Range<u32> {
        self.spans[section as usize].clone()
    }

    pub fn text_of(&self, listed: &Listed) -> &[u8] {
        &self.texts[listed.text[0] as usize..listed.text[1] as usize]
    }
}
