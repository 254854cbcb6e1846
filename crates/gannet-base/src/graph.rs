//! Directed graphs over dense indices. Nothing here recurses.

use std::collections::VecDeque;

const UNSEEN: u32 = u32::MAX;

/// A directed graph whose nodes are numbered from 0.
pub struct Graph {
    /// Where each node's successors start in `targets`.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

/// The strongly connected components of a [`Graph`].
pub struct Components {
    leaders: Vec<u32>,
    /// The nodes, one component after another.
    order: Vec<usize>,
}

impl Components {
    /// The one node that stands for all that can both reach `node` and be reached from it.
    pub fn leader(&self, node: usize) -> usize {
        self.leaders[node] as usize
    }

    /// The nodes of each component, which comes after those that it leads to.
    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        self.order.chunk_by(|&first, &second| self.leaders[first] == self.leaders[second])
    }
}

impl Graph {
    /// The graph of `len` nodes with these edges.
    pub fn new(len: usize, edges: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; len + 2];
        edges.clone().for_each(|(from, _)| starts[from + 2] += 1);
        (2..len + 2).for_each(|node| starts[node] += starts[node - 1]);
        let mut targets = vec![0; starts[len + 1] as usize];
        for (from, to) in edges {
            targets[starts[from + 1] as usize] = to as u32;
            starts[from + 1] += 1;
        }
        starts.pop();
        Self { starts, targets }
    }

    /// The graph whose nodes have these successors, in turn.
    pub fn of_successors(nodes: impl IntoIterator<Item: IntoIterator<Item = usize>>) -> Self {
        let (mut starts, mut targets) = (vec![0], Vec::new());
        for successors in nodes {
            targets.extend(successors.into_iter().map(|node| node as u32));
            starts.push(targets.len() as u32);
        }
        Self { starts, targets }
    }

    /// Where the edges from `node` lead, in the order they were given.
    pub fn successors(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        self.targets[self.starts[node] as usize..self.starts[node + 1] as usize]
            .iter()
            .map(|&it| it as usize)
    }

    /// Finds the strongly connected components, in one visit of each edge.
    pub fn components(&self) -> Components {
        let len = self.starts.len() - 1;
        let (mut leaders, mut arrival, mut lowest) =
            (vec![UNSEEN; len], vec![UNSEEN; len], vec![0; len]);
        let (mut unassigned, mut path, mut clock) = (Vec::new(), Vec::new(), 0);
        let mut order = Vec::with_capacity(len);
        for root in 0..len {
            path.extend((arrival[root] == UNSEEN).then(|| (root, self.successors(root))));
            while let Some((node, successors)) = path.last_mut() {
                let node = *node;
                if arrival[node] == UNSEEN {
                    (arrival[node], lowest[node], clock) = (clock, clock, clock + 1);
                    unassigned.push(node);
                }
                match successors.next() {
                    Some(next) if arrival[next] == UNSEEN => {
                        path.push((next, self.successors(next)))
                    }
                    Some(next) if leaders[next] == UNSEEN => {
                        lowest[node] = lowest[node].min(arrival[next])
                    }
                    Some(_) => {}
                    None => {
                        path.pop();
                        if let Some(&(parent, _)) = path.last() {
                            lowest[parent] = lowest[parent].min(lowest[node]);
                        }
                        while lowest[node] == arrival[node] && leaders[node] == UNSEEN {
                            let member = unassigned.pop().unwrap_or(node);
                            leaders[member] = node as u32;
                            order.push(member);
                        }
                    }
                }
            }
        }
        Components { leaders, order }
    }

    /// The nodes of a shortest way from `from` to `to` within their component, without the last.
    /// It has at least one edge.
    pub fn path(&self, from: usize, to: usize, components: &Components) -> Option<Vec<usize>> {
        let mut came_from = rustc_hash::FxHashMap::default();
        let mut queue = VecDeque::from([from]);
        let is_inside = |&node: &usize| components.leader(node) == components.leader(from);
        while let Some(node) = queue.pop_front() {
            for next in self.successors(node).filter(is_inside) {
                if next == to {
                    let back = std::iter::successors(Some(node), |it| came_from.get(it).copied());
                    let mut path: Vec<_> = back.collect();
                    path.reverse();
                    return Some(path);
                }
                if next != from && !came_from.contains_key(&next) {
                    came_from.insert(next, node);
                    queue.push_back(next);
                }
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_comes_after_those_that_it_leads_to() {
        let graph = Graph::of_successors([vec![1], vec![2, 3], vec![1], vec![3], vec![0]]);
        let components = graph.components();
        assert_eq!(Vec::from_iter(components.iter()), [&[3][..], &[2, 1], &[0], &[4]]);
        assert_eq!([1, 2, 3].map(|node| components.leader(node)), [1, 1, 3]);
        assert_eq!(graph.path(1, 1, &components), Some(vec![1, 2]));
        assert_eq!(graph.path(0, 0, &components), None);
    }
}
