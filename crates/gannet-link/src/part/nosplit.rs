//! Checks that no chain of functions uses more stack than it may without checking for room.

use gannet_object::format::{flag, reloc};
use gannet_target::link::{GROW_STACK, unchecked_stack};
use rustc_hash::FxHashMap;

use super::functions::Info;
use super::{Context, Section};
use crate::graph::Node;
use crate::machine::Role;
use crate::program::Program;
use crate::{Error, Result};

/// The need of a function that can call itself.
const ENDLESS: u32 = u32::MAX;

struct Needs<'a> {
    program: Program<'a>,
    /// The bytes that each function may use below its return address, and the callee that uses most.
    known: FxHashMap<Node, (u32, Option<Node>)>,
}

pub fn check(context: Context<'_>) -> Result<()> {
    let (program, facts) = (context.program, context.program.machine.facts());
    let limit = unchecked_stack(program.options.target.race) - facts.call_size - facts.red_zone;
    let known =
        program.symbols.named(GROW_STACK).map(|node| (node, (0, None))).into_iter().collect();
    let mut needs = Needs { program, known };
    let mut worst = (limit, None);
    for function in
        context.layout.items(Section::Text).iter().filter(|it| it.flags & flag::NO_SPLIT != 0)
    {
        let need = needs.of(function.node)?;
        worst = if need > worst.0 { (need, Some(function.node)) } else { worst };
    }
    let (need, Some(root)) = worst else { return Ok(()) };
    let chain = std::iter::successors(Some(root), |node| needs.known[node].1).take(12);
    let chain: Vec<_> =
        chain.map(|node| Ok(program.symbols.definition(node)?.name())).collect::<Result<_>>()?;
    let amount = if need == ENDLESS { "any amount".to_owned() } else { format!("{need} bytes") };
    let (root, chain) = (&chain[0], chain.join(" -> "));
    Err(Error::Invalid(format!(
        "{root}: nosplit stack over {limit} byte limit: {amount} for {chain}"
    )))
}

impl Needs<'_> {
    fn of(&mut self, node: Node) -> Result<u32> {
        if let Some(known) = self.known.get(&node) {
            return Ok(known.0);
        }
        self.known.insert(node, (ENDLESS, None));
        let need = self.measure(node)?;
        self.known.insert(node, need);
        Ok(need.0)
    }

    fn measure(&mut self, node: Node) -> Result<(u32, Option<Node>)> {
        let Program { symbols, machine, .. } = self.program;
        let (function, call_size) = (symbols.definition(node)?, machine.facts().call_size);
        if Info::of(function).is_none() {
            return Ok((0, None));
        }
        if function.entry().flags & flag::NO_SPLIT == 0 {
            // It needs only enough to ask for more.
            return Ok((call_size, None));
        }
        let depths = Vec::from_iter(function.stack_depths(machine.facts().quantum));
        let mut most = (depths.iter().map(|it| it.1.max(0) as u32).max().unwrap_or(0), None);
        for (relocation, target) in function.relocations() {
            let callee = match relocation.kind & !reloc::WEAK {
                reloc::INDIRECT_CALL => None,
                kind if machine.role(kind) == Some(Role::Call) => target.map(|it| symbols.node(it)),
                _ => continue,
            };
            let runs = &depths[..depths.partition_point(|it| it.0 <= relocation.offset)];
            let depth = runs.last().map_or(0, |it| it.1.max(0) as u32);
            let need = callee.map_or(Ok(call_size), |callee| self.of(callee))?;
            let need = need.saturating_add(depth + call_size);
            most = if need > most.0 { (need, callee) } else { most };
        }
        Ok(most)
    }
}
