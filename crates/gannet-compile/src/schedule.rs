//! Divides a round's functions into groups, and puts each after those that it may call.

use gannet_base::{Graph, Sym};
use gannet_lower::Outline;
use rustc_hash::FxHashMap;

use crate::library::Library;

/// The positions of the functions of each group, by level. No group refers to another of its own
/// level or of a later one.
pub fn levels(outlines: &[&Outline], library: &Library) -> Vec<Vec<Vec<usize>>> {
    // Such a directive is checked over all the calls that it leads to.
    if outlines.iter().any(|outline| outline.limits_barriers) {
        return vec![vec![(0..outlines.len()).collect()]];
    }
    let (graph, count) = references(outlines, library);
    // The first level that a caller of each node can have.
    let mut after = vec![0; count];
    let mut levels: Vec<Vec<Vec<usize>>> = Vec::new();
    for component in graph.components().iter() {
        let callees = component.iter().flat_map(|&node| graph.successors(node));
        let level = callees.map(|callee| after[callee]).max().unwrap_or(0);
        let mut group = Vec::from_iter(component.iter().copied().filter(|&it| it < outlines.len()));
        component.iter().for_each(|&node| after[node] = level + usize::from(!group.is_empty()));
        if !group.is_empty() {
            // Neither moving a function nor instantiating it in another order changes its group.
            group.sort_by_key(|&member| (outlines[member].sym.name().as_str(), member));
            levels.resize_with(levels.len().max(level + 1), Vec::new);
            levels[level].push(group);
        }
    }
    levels
}

/// The graph of what names what, and the number of its nodes. After the functions come the itabs and
/// the imported bodies on the way: those may name an instance of which this package has its own copy.
///
/// A closure that captures also counts as naming its makers, since its body is kept only for theirs.
fn references(outlines: &[&Outline], library: &Library) -> (Graph, usize) {
    let mut nodes: FxHashMap<Sym, usize> = outlines.iter().map(|it| it.sym).zip(0..).collect();
    let (mut edges, mut unvisited, mut count) = (Vec::new(), Vec::new(), outlines.len());
    for (from, outline) in outlines.iter().enumerate() {
        let made = outline.closures.iter().filter_map(|code| nodes.get(code).copied());
        let has_captures = |&node: &usize| outlines.get(node).is_some_and(|it| it.has_captures);
        edges.extend(made.filter(has_captures).map(|closure| (closure, from)));
        unvisited.extend(outline.named().map(|sym| (from, sym)));
        while let Some((from, sym)) = unvisited.pop() {
            if let Some(&to) = nodes.get(&sym) {
                edges.push((from, to));
            } else if let named @ [_, ..] = library.named_by(sym) {
                nodes.insert(sym, count);
                edges.push((from, count));
                unvisited.extend(named.iter().map(|&next| (count, next)));
                count += 1;
            }
        }
    }
    (Graph::new(count, edges.iter().copied()), count)
}
