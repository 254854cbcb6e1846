//! Writes the strictest rules that some packages follow.
//!
//! Packages are taken in waves: each wave has those whose imports are all in earlier ones. An
//! import that follows from the others is left out, and packages that are left with the same
//! imports share a rule.

use gannet_base::IndexMap;
use rustc_hash::FxHashMap;

use crate::Package;
use crate::order::Order;
use crate::rules::BOTTOM;

const PREAMBLE: &str = "\
# Which packages may import which; `gannet layers` checks it.
# `a, b < c, d;` lets c and d import a and b, and all that those may import.
";
/// A longer rule gets a line for each name.
const MAX_LINE: usize = 100;

/// Rules that allow the imports among `packages`, which have no cycle. Others stay unnamed.
pub fn describe(packages: &[Package]) -> String {
    let index: FxHashMap<_, _> = packages.iter().map(|it| it.path.as_str()).zip(0..).collect();
    let own_imports = |package: &Package| -> Vec<usize> {
        package.imports.iter().filter_map(|(path, _)| index.get(path.as_str()).copied()).collect()
    };
    let imports: Vec<_> = packages.iter().map(own_imports).collect();
    let (mut order, mut elements, mut names) =
        (Order::default(), vec![0; packages.len()], Vec::new());
    let mut text = PREAMBLE.to_owned();
    for mut wave in waves(&imports) {
        wave.sort_by_key(|&package| &packages[package].path);
        let mut rules = IndexMap::<Vec<usize>, Vec<&str>>::default();
        for package in wave {
            order.add(1, &Vec::from_iter(imports[package].iter().map(|&it| elements[it])));
            elements[package] = names.len();
            names.push(packages[package].path.as_str());
            let covers = order.covers(elements[package]).to_vec();
            rules.entry(covers).or_default().push(&packages[package].path);
        }
        for (covers, upper) in rules {
            let mut lower: Vec<_> = covers.into_iter().map(|element| names[element]).collect();
            lower.sort_unstable();
            text += &rule(if lower.is_empty() { &[BOTTOM] } else { &lower }, &upper);
        }
    }
    text
}

fn rule(lower: &[&str], upper: &[&str]) -> String {
    let line = format!("{} < {};", lower.join(", "), upper.join(", "));
    if line.len() <= MAX_LINE {
        return format!("\n{line}\n");
    }
    format!("\n{}\n< {};\n", lower.join(",\n"), upper.join(",\n  "))
}

fn waves(imports: &[Vec<usize>]) -> impl Iterator<Item = Vec<usize>> {
    let mut importers = vec![Vec::new(); imports.len()];
    for (package, imported) in imports.iter().enumerate() {
        imported.iter().for_each(|&it| importers[it].push(package));
    }
    let mut waiting_for: Vec<_> = imports.iter().map(Vec::len).collect();
    let first = Vec::from_iter((0..imports.len()).filter(|&it| waiting_for[it] == 0));
    std::iter::successors(Some(first), move |wave| {
        let mut next = Vec::new();
        for &importer in wave.iter().flat_map(|&package| &importers[package]) {
            waiting_for[importer] -= 1;
            next.extend((waiting_for[importer] == 0).then_some(importer));
        }
        (!next.is_empty()).then_some(next)
    })
}
