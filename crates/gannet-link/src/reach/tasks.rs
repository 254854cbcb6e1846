//! The order in which packages are initialized.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::graph::{Node, Task};
use crate::program::Program;

/// The tasks that `root` waits for, and itself. Of those that are ready, the least by name goes next.
pub fn order_tasks(program: Program<'_>, root: &str) -> Vec<Node> {
    let all = program.layers().into_iter().flat_map(|it| &it.tasks);
    let all: FxHashMap<Node, &Task> = all.map(|task| (task.node, task)).collect();
    let mut stack =
        Vec::from_iter(program.symbols.named(root).and_then(|it| all.get(&it).copied()));
    // For each task, how many it waits for and which wait for it.
    let mut links: FxHashMap<Node, (usize, Vec<Node>)> = FxHashMap::default();
    let mut ready = BinaryHeap::new();
    while let Some(task) = stack.pop() {
        let mut count = 0;
        for &earlier in task.after.iter().filter_map(|node| all.get(node)) {
            let followers = &mut links.entry(earlier.node).or_default().1;
            stack.extend(followers.is_empty().then_some(earlier));
            followers.push(task.node);
            count += 1;
        }
        links.entry(task.node).or_default().0 = count;
        ready.extend((count == 0).then_some(Reverse((&task.name, task.node))));
    }
    let mut order = Vec::new();
    while let Some(Reverse((_, node))) = ready.pop() {
        order.extend(all[&node].has_work.then_some(node));
        for follower in links.remove(&node).unwrap_or_default().1 {
            let waits = &mut links.entry(follower).or_default().0;
            *waits -= 1;
            ready.extend((*waits == 0).then(|| Reverse((&all[&follower].name, follower))));
        }
    }
    order
}
