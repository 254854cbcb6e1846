//! Finds the names that packages take from the standard library, and that it does not offer.

use gannet_object::format::flag;
use gannet_target::Release;
use gannet_target::link::is_reserved;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::input::{Key, Loaded, Strength, Symbol};
use crate::program::Symbols;

/// A reference to the standard library, from a package outside it, that some release refuses.
#[derive(Serialize, Deserialize)]
pub struct Pull {
    pub package: String,
    pub name: String,
    /// The reference is in assembly, and not made by a directive.
    is_from_assembly: bool,
    /// The flags of the definition.
    flags: u16,
    /// If the definition is in assembly, the flags of its wrapper for the other convention.
    wrapper: Option<u16>,
}

impl Pull {
    pub fn is_refused(&self, release: Release) -> bool {
        let is_strict = release.has_standard_linknames();
        let wraps = u16::from(release.object_numbers().abi_wrapper) << 8;
        let is_open = match self.wrapper {
            _ if !is_strict => self.flags & wraps != 0,
            Some(wrapper) => {
                wrapper & flag::LINKNAME != 0
                    || !self.name.contains('.')
                    || self.name.starts_with(&self.package)
            }
            None => false,
        };
        (is_strict || !self.is_from_assembly)
            && (is_reserved(&self.name) || !is_open && self.flags & flag::LINKNAME == 0)
    }
}

pub fn pulls(symbols: Symbols<'_>, loaded: &[&Loaded]) -> Result<Vec<Pull>> {
    let mut pulls = Vec::new();
    // The first object is the compiler's, which knows what package it is in.
    let is_outside = |it: &&&Loaded| it.units.first().is_some_and(|it| !it.object.file.is_std());
    for unit in loaded.iter().filter(is_outside).flat_map(|it| &it.units) {
        let is_from_assembly = unit.object.file.is_assembly();
        for mention in unit.object.mentions() {
            let is_flagged = || unit.symbol(mention.index).entry().flags & flag::LINKNAME != 0;
            let is_pull = match mention.claim.strength() {
                Strength::Reference => is_from_assembly || is_flagged(),
                // A name without a dot is C's.
                Strength::Blank => is_flagged() && unit.symbol(mention.index).name().contains('.'),
                _ => false,
            };
            if is_pull {
                pulls.extend(pull(symbols, unit.symbol(mention.index), is_from_assembly)?);
            }
        }
    }
    Ok(pulls)
}

fn pull(
    symbols: Symbols<'_>,
    reference: Symbol<'_>,
    is_from_assembly: bool,
) -> Result<Option<Pull>> {
    let definition = symbols.definition(symbols.node(reference))?;
    let (entry, name) = (definition.entry(), reference.name());
    let home = &symbols.packages.load(definition.unit.package)?.units[0];
    let is_closed = entry.flags & flag::LINKNAME == 0 || is_reserved(&name);
    if !(definition.is_definition() && home.object.file.is_std() && is_closed) {
        return Ok(None);
    }
    let wrapper = symbols.find(Key::named(entry.name, entry.abi ^ 1));
    let wrapper = wrapper.map(|node| symbols.definition(node)).transpose()?;
    let wrapper = wrapper.map_or(0, |it| it.entry().flags);
    Ok(Some(Pull {
        package: symbols.packages.path(reference.unit.package).to_owned(),
        name: name.into_owned(),
        is_from_assembly,
        flags: entry.flags,
        wrapper: definition.unit.object.file.is_assembly().then_some(wrapper),
    }))
}
