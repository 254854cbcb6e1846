//! Merges the two parts' descriptors that `reflect` searches by halving.

use bytes::Bytes;

use super::Whole;
use crate::part::Section;

/// All of those descriptors, in the order of their texts.
pub struct Sorted {
    /// The address of each.
    pub addresses: Vec<u32>,
    /// If the runtime steps through them, they are here, after a spare word.
    pub bytes: Bytes,
    /// For each part, the address of each of its own.
    places: [Vec<u32>; 2],
}

impl Sorted {
    /// Also gives their nodes addresses, if they have none yet.
    pub fn new(whole: &mut Whole<'_>) -> Self {
        let ([first, second], mut order, mut taken) = (whole.parts, Vec::new(), 0);
        for listed in second.listed.iter() {
            let text = second.text_of(listed);
            let end = first.listed.partition_point(|it| first.text_of(it) <= text);
            order.extend(
                first.listed[std::mem::replace(&mut taken, end)..end].iter().map(|it| (0, it)),
            );
            order.push((1, listed));
        }
        order.extend(first.listed[taken..].iter().map(|it| (0, it)));

        let mut places = <[Vec<u32>; 2]>::default();
        if !whole.program.options.target.release.steps_through_types() {
            let addresses = order.iter().map(|it| it.1.address).collect();
            return Self { addresses, bytes: Bytes::new(), places };
        }
        let (mut addresses, mut bytes) =
            (Vec::new(), Vec::with_capacity(8 + whole.span(Section::Listed).len()));
        bytes.resize(8, 0);
        for (index, listed) in order {
            let (part, address) = (whole.parts[index], whole.origins.types + bytes.len() as u32);
            let at = (listed.address - part.span(Section::Listed).start) as usize;
            bytes.extend_from_slice(
                &part.bytes[Section::Listed as usize][at..][..listed.size as usize],
            );
            whole.addresses[listed.node.index()] = address;
            addresses.push(address);
            places[index].push(address);
        }
        Self { addresses, bytes: bytes.into(), places }
    }

    pub fn places(&self, part: usize) -> &[u32] {
        &self.places[part]
    }
}
