//! A part's share of the symbol table.

use bytemuck::{Pod, Zeroable};
use gannet_object::format::{FILE_LOCAL, flag};
use gannet_target::link::is_worth_listing;
use serde::{Deserialize, Serialize};

use super::{Context, Item, Section};
use crate::input::Key;
use crate::stored::Array;

/// One symbol.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Named {
    /// The offset of its name in the table of strings.
    pub name: u32,
    pub address: u32,
    pub size: u32,
    /// Its [`Section`].
    pub section: u16,
    pub is_local: u16,
}

/// The symbols of a part, and their names.
#[derive(Default, Serialize, Deserialize)]
pub struct Names {
    pub symbols: Array<Named>,
    pub texts: Array<u8>,
}

impl Names {
    pub fn new(context: Context<'_>) -> Self {
        let Context { program, reach, layout, earlier } = context;
        if !program.options.has_symbols {
            return Self::default();
        }
        let start = earlier.map_or(0, |part| part.names.texts.len());
        let (mut symbols, mut texts) = (Vec::new(), vec![0; usize::from(start == 0)]);
        let mut add = |section: Section, item: &Item<'_>| {
            let entry = item.symbol.entry();
            let name = str::from_utf8(entry.name).unwrap_or_default();
            if section != Section::Text && !is_worth_listing(name) {
                return;
            }
            let is_local = entry.abi == FILE_LOCAL || entry.flags & flag::LOCAL != 0;
            let (address, size, offset) = (item.address, item.size, (start + texts.len()) as u32);
            symbols.push(Named {
                name: offset,
                address,
                size,
                section: section as u16,
                is_local: is_local.into(),
            });
            match name.contains('·') {
                true => texts.extend_from_slice(name.replace('·', ".").as_bytes()),
                false => texts.extend_from_slice(name.as_bytes()),
            }
            // A function can have an entry for each calling convention.
            let other = || program.symbols.find(Key::named(entry.name, 1));
            if section == Section::Text
                && entry.abi == 0
                && other().is_some_and(|it| reach.is_live(it))
            {
                texts.extend_from_slice(b".abi0");
            }
            texts.push(0);
        };
        for section in Section::ALL.into_iter().filter(|&it| it != Section::Listed) {
            layout.items(section).iter().for_each(|item| add(section, item));
        }
        for alias in &layout.aliases {
            let has_it = |&it: &Section| layout.spans[it as usize].contains(&alias.address);
            Section::ALL.into_iter().filter(has_it).for_each(|section| add(section, alias));
        }
        Self { symbols: symbols.into(), texts: texts.into() }
    }
}
