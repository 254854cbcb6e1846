//! A partial order that grows at the top, with its transitive closure as sets of bits.
//!
//! Elements that are added together share one set, so a rule costs its length times a set.

use fixedbitset::FixedBitSet;

/// Elements are numbered as they are added, so each comes after all that are below it.
#[derive(Default)]
pub struct Order {
    groups: Vec<Group>,
    group_of: Vec<usize>,
}

/// What the elements that were added together have in common.
struct Group {
    below: FixedBitSet,
    /// The elements below with no other in between, in order.
    covers: Vec<usize>,
    /// How many steps the longest way down has.
    height: usize,
}

impl Order {
    pub fn len(&self) -> usize {
        self.group_of.len()
    }

    /// Adds `count` elements above `lower`.
    pub fn add(&mut self, count: usize, lower: &[usize]) {
        if count == 0 {
            return;
        }
        let mut below = FixedBitSet::with_capacity(self.len());
        lower.iter().for_each(|&element| below.union_with(self.below(element)));
        let mut covers: Vec<_> = lower.iter().copied().filter(|&it| !below.put(it)).collect();
        covers.sort_unstable();
        let height = covers.iter().map(|&element| self.height(element) + 1).max().unwrap_or(0);
        self.group_of.extend(std::iter::repeat_n(self.groups.len(), count));
        self.groups.push(Group { below, covers, height });
    }

    pub fn below(&self, element: usize) -> &FixedBitSet {
        &self.groups[self.group_of[element]].below
    }

    pub fn covers(&self, element: usize) -> &[usize] {
        &self.groups[self.group_of[element]].covers
    }

    pub fn height(&self, element: usize) -> usize {
        self.groups[self.group_of[element]].height
    }

    /// A way up from `lower` to `upper`, with both ends. `lower` is below `upper`.
    pub fn chain(&self, lower: usize, upper: usize) -> Vec<usize> {
        let leads_on = |&it: &usize| it == lower || self.below(it).contains(lower);
        let down = |&from: &usize| self.covers(from).iter().copied().find(leads_on);
        let mut chain: Vec<_> = std::iter::successors(Some(upper), down).collect();
        chain.reverse();
        chain
    }
}
