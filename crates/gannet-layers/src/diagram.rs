//! Arranges the order in rows, for a picture.
//!
//! A name is one row above the highest that is below it. Within a row, names go by the mean
//! position of those just below them, which keeps most lines from crossing.

use gannet_base::{IndexMap, IndexSet};

use crate::{Rules, Violation};

/// The names of some rules and the lines between them. Nodes are indices of `names`.
#[derive(Debug)]
pub struct Diagram<'a> {
    /// The names of the rules, then the packages of violations that no rule names.
    pub names: Vec<&'a str>,
    /// How many of those the rules name.
    pub defined: usize,
    /// The nodes of each row, from the bottom. Those that no rule names have the top row.
    pub rows: Vec<Vec<usize>>,
    /// Pairs of a node and one just below it.
    pub allowed: Vec<(usize, usize)>,
    /// The violations, by the nodes of their importer and of what it imports.
    pub forbidden: IndexMap<(usize, usize), Vec<Violation<'a>>>,
}

impl<'a> Diagram<'a> {
    /// The diagram of `rules`, with these violations of them.
    pub fn new(rules: &'a Rules, violations: &[Violation<'a>]) -> Self {
        let defined = rules.order.len();
        let mut unnamed = IndexSet::default();
        let mut node =
            |path| rules.find(path).unwrap_or_else(|| defined + unnamed.insert_full(path).0);
        let mut forbidden = IndexMap::<_, Vec<_>>::default();
        for &violation in violations {
            let ends = (node(violation.importer), node(violation.imported));
            forbidden.entry(ends).or_default().push(violation);
        }
        let mut rows = rows(rules);
        rows.extend((!unnamed.is_empty()).then(|| (defined..defined + unnamed.len()).collect()));
        let names = rules.definitions.iter().map(|it| it.name.as_str()).chain(unnamed).collect();
        let lines = |upper| rules.order.covers(upper).iter().map(move |&lower| (upper, lower));
        Self { names, defined, rows, allowed: (0..defined).flat_map(lines).collect(), forbidden }
    }
}

fn rows(Rules { order, .. }: &Rules) -> Vec<Vec<usize>> {
    let mut rows = Vec::<Vec<usize>>::new();
    for node in 0..order.len() {
        rows.resize_with(rows.len().max(order.height(node) + 1), Vec::new);
        rows[order.height(node)].push(node);
    }
    let mut positions = vec![0.0; order.len()];
    for row in &mut rows {
        for &node in row.iter() {
            let covers = order.covers(node);
            let sum: f64 = covers.iter().map(|&lower| positions[lower]).sum();
            positions[node] = sum / covers.len().max(1) as f64;
        }
        row.sort_by(|&a, &b| positions[a].total_cmp(&positions[b]));
        for (index, &node) in row.iter().enumerate() {
            positions[node] = index as f64 - (row.len() - 1) as f64 / 2.0;
        }
    }
    rows
}
