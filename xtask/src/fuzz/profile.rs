//! Makes up a CPU profile for a generated program.
//!
//! Its weights are arbitrary, and so are many of its calls. The others go to functions that a line may
//! really call, so that the tests which a profile puts before indirect calls come out both ways.

use std::collections::HashMap;
use std::ops::Range;

use regex_lite::Regex;

use super::generate::Random;

/// How many functions around a caller its func values are taken to come from.
const NEIGHBOURS: usize = 12;

struct Function<'a> {
    /// As in a profile.
    name: String,
    /// Without its package and receiver.
    word: &'a str,
    lines: Range<usize>,
}

/// A pprof file for the program with this `source`.
pub fn made_up(source: &str, seed: u64) -> Vec<u8> {
    let (lines, mut random) = (Vec::from_iter(source.lines()), Random::new(seed));
    let functions = functions(&lines);
    let mut by_word = HashMap::<_, Vec<_>>::new();
    functions
        .iter()
        .enumerate()
        .for_each(|(index, it)| by_word.entry(it.word).or_default().push(index));
    let literals: Vec<_> = functions
        .iter()
        .map(|it| [1, 2, 3].map(|number| format!("{}.func{number}", it.name)))
        .collect();

    // A stack weighs on every call in it, so a few long ones make many calls hot.
    let mut stacks = vec![(0, Vec::new()); [40, 400, 3000][random.below(3)]];
    let mut add = |frames: [_; 2], random: &mut Random| {
        let at = random.below(stacks.len());
        stacks[at].0 = 1 + random.below(8) as i64;
        let start = random.below(2) * stacks[at].1.len();
        stacks[at].1.splice(start..start, frames);
    };
    for (index, function) in functions.iter().enumerate() {
        let shift = u32::from(random.below(8) == 0);
        for (line, text) in (shift..).zip(&lines[function.lines.clone()]) {
            let words = text.split(|it: char| !it.is_alphanumeric());
            for named in words.filter_map(|word| by_word.get(word)) {
                let is_near =
                    |&&other: &&usize| other.abs_diff(index) < 3 * NEIGHBOURS || named.len() < 20;
                let mut named =
                    Vec::from_iter(named.iter().filter(is_near).chain(named.iter().take(8)));
                named.retain(|_| random.below(2) == 0);
                for _ in 0..named.len().min(2) {
                    let callee = &functions[*named[random.below(named.len())]];
                    let frames = [
                        (&*callee.name, random.below(callee.lines.len()) as u32),
                        (&function.name, line),
                    ];
                    add(frames, &mut random);
                }
            }
            if ["f(", "action(", "later(", "visit(", "hook"].iter().any(|it| text.contains(it)) {
                let near = if random.below(2) == 0 {
                    index
                } else {
                    index.saturating_sub(random.below(NEIGHBOURS))
                };
                let callee = match random.below(5) {
                    0 => ["main.double", "main.negate"][random.below(2)],
                    choice => &literals[near][(choice - 1) % 3],
                };
                add([(callee, random.below(3) as u32), (&function.name, line)], &mut random);
            }
        }
    }
    gannet_profile::pprof::write(&stacks)
}

/// The declared functions, each of which is taken to reach to the next.
fn functions<'a>(lines: &[&'a str]) -> Vec<Function<'a>> {
    let header = Regex::new(r"^func (?:\((?:\w+ )?(\*?)(\w+)(\[.*?\])?\) )?(\w+)([\[(])")
        .expect("it is valid");
    let mut functions: Vec<Function> = Vec::new();
    for (number, line) in lines.iter().enumerate().filter(|it| it.1.starts_with("func ")) {
        let Some(parts) = header.captures(line) else { continue };
        let part = |index| parts.get(index).map_or("", |it| it.as_str());
        let name = match (part(1), part(2)) {
            (_, "") => format!("main.{}{}", part(4), if part(5) == "[" { "[]" } else { "" }),
            ("", receiver) => format!("main.{receiver}{}.{}", part(3), part(4)),
            (_, receiver) => format!("main.(*{receiver}{}).{}", part(3), part(4)),
        };
        functions.last_mut().into_iter().for_each(|last| last.lines.end = number);
        functions.push(Function { name, word: part(4), lines: number..number + 1 });
    }
    functions
}
