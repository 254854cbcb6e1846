//! Finds the code that each of a function's inlined calls, or each of its blocks, covers.
//!
//! A table names only the innermost region of each instruction. One sweep keeps the chain of open
//! regions, so the cost is that of the ranges found.

use crate::PcTable;

const NONE: u32 = u32::MAX;

/// A tree of regions, numbered from 0. Reusable.
#[derive(Default)]
pub struct Regions {
    regions: Vec<Region>,
    first_root: u32,
    /// The start and end of each range, and the next range of its region.
    ranges: Vec<(u32, u32, u32)>,
    open: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Region {
    parent: u32,
    first_child: u32,
    next_sibling: u32,
    first_range: u32,
    last_range: u32,
    is_open: bool,
}

impl Regions {
    /// Reads `table` up to the offset `end`. Each region comes after its parent.
    pub fn compute(
        &mut self,
        parents: impl Iterator<Item = Option<u32>>,
        table: &PcTable,
        end: u32,
    ) {
        self.ranges.clear();
        self.regions.clear();
        self.regions.extend(parents.map(|parent| Region {
            parent: parent.unwrap_or(NONE),
            first_child: NONE,
            next_sibling: NONE,
            first_range: NONE,
            last_range: NONE,
            is_open: false,
        }));
        for (offset, innermost) in table.runs().take_while(|run| run.0 < end) {
            self.switch(offset, innermost as u32);
        }
        self.switch(end, NONE);
        self.first_root = NONE;
        for index in (0..self.regions.len()).rev() {
            let Region { parent, first_range, .. } = self.regions[index];
            if first_range != NONE {
                let siblings = self.regions.get_mut(parent as usize);
                let first = siblings.map_or(&mut self.first_root, |parent| &mut parent.first_child);
                self.regions[index].next_sibling = std::mem::replace(first, index as u32);
            }
        }
    }

    fn switch(&mut self, offset: u32, innermost: u32) {
        let mut shared = innermost;
        while let Some(region) = self.regions.get(shared as usize).filter(|it| !it.is_open) {
            shared = region.parent;
        }
        while let Some(closed) = self.open.pop_if(|last| *last != shared) {
            let region = &mut self.regions[closed as usize];
            region.is_open = false;
            self.ranges[region.last_range as usize].1 = offset;
        }
        let (kept, mut opened) = (self.open.len(), innermost);
        while opened != shared {
            let (region, range) = (&mut self.regions[opened as usize], self.ranges.len() as u32);
            let last = self.ranges.get_mut(region.last_range as usize);
            *last.map_or(&mut region.first_range, |last| &mut last.2) = range;
            (region.last_range, region.is_open) = (range, true);
            self.ranges.push((offset, offset, NONE));
            self.open.push(opened);
            opened = region.parent;
        }
        self.open[kept..].reverse();
    }

    /// The regions directly inside `parent`, or inside none, that cover any code.
    pub fn children(&self, parent: Option<u32>) -> impl Iterator<Item = u32> {
        let first = parent.map_or(self.first_root, |it| self.regions[it as usize].first_child);
        let present = |index: u32| (index != NONE).then_some(index);
        std::iter::successors(present(first), move |&it| {
            present(self.regions[it as usize].next_sibling)
        })
    }

    /// The start and end of each stretch of code in `region`.
    pub fn ranges(&self, region: u32) -> impl Iterator<Item = (u32, u32)> {
        let first = self.ranges.get(self.regions[region as usize].first_range as usize);
        std::iter::successors(first, |range| self.ranges.get(range.2 as usize))
            .map(|it| (it.0, it.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_covers_the_code_of_those_inside_it() {
        let table = PcTable::new([(2, 1), (4, 0), (6, -1), (8, 3), (9, 1)], 20);
        let mut regions = Regions::default();
        regions.compute([None, Some(0), Some(0), None].into_iter(), &table, 12);
        assert_eq!(Vec::from_iter(regions.children(None)), [0, 3]);
        assert_eq!(Vec::from_iter(regions.children(Some(0))), [1]);
        assert_eq!(Vec::from_iter(regions.ranges(0)), [(2, 6), (9, 12)]);
        assert_eq!(Vec::from_iter(regions.ranges(1)), [(2, 4), (9, 12)]);
    }
}
