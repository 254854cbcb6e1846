//! Directed graphs over dense indices, for the checks of a package as a whole. Nothing here recurses.

use std::collections::VecDeque;

const UNSEEN: u32 = u32::MAX;

pub(super) struct Graph {
    /// Where each node's successors start in `targets`.
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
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

    pub fn successors(&self, node: usize) -> impl Iterator<Item = usize> + Clone {
        self.targets[self.starts[node] as usize..self.starts[node + 1] as usize]
            .iter()
            .map(|&it| it as usize)
    }

    /// Numbers the nodes so that two have the same number exactly if each can reach the other.
    pub fn components(&self) -> Vec<u32> {
        let len = self.starts.len() - 1;
        let (mut component, mut arrival, mut lowest) =
            (vec![UNSEEN; len], vec![UNSEEN; len], vec![0; len]);
        let (mut unassigned, mut path, mut clock) = (Vec::new(), Vec::new(), 0);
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
                    Some(next) if component[next] == UNSEEN => {
                        lowest[node] = lowest[node].min(arrival[next])
                    }
                    Some(_) => {}
                    None => {
                        path.pop();
                        if let Some(&(parent, _)) = path.last() {
                            lowest[parent] = lowest[parent].min(lowest[node]);
                        }
                        while lowest[node] == arrival[node] && component[node] == UNSEEN {
                            component[unassigned.pop().unwrap_or(node)] = node as u32;
                        }
                    }
                }
            }
        }
        component
    }

    /// The nodes of a shortest way from `from` to `to` within their component, without the last.
    /// It has at least one edge.
    pub fn path(&self, from: usize, to: usize, components: &[u32]) -> Option<Vec<usize>> {
        let mut came_from = rustc_hash::FxHashMap::default();
        let mut queue = VecDeque::from([from]);
        while let Some(node) = queue.pop_front() {
            for next in self.successors(node).filter(|&next| components[next] == components[from]) {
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
