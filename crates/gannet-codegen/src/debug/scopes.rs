//! Finds the block of the source that each instruction is in, by way of its line.
//!
//! Only blocks that declare a variable are kept. Inlined code is in the block of its call.

use gannet_object::PcTable;
use gannet_ssa::{Func, Pos};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Scopes {
    /// For each block of the description, the number of the innermost kept block around it.
    numbers: Vec<u32>,
    of_line: FxHashMap<(u32, u16), u32>,
}

impl Scopes {
    /// The parent of each kept block, and the table of the blocks of `size` bytes of code.
    pub fn compute(&mut self, func: &Func, runs: &[(u32, Pos)], size: u32) -> (Vec<u32>, PcTable) {
        let description = &func.description;
        self.numbers.clear();
        self.numbers.resize(description.scopes.len() + 1, 0);
        for binding in description.bindings.iter().filter(|it| it.variable.scope > 0) {
            self.numbers[binding.variable.scope as usize] = 1;
        }
        let mut parents = Vec::new();
        for (scope, &parent) in (1..).zip(&description.scopes) {
            let (is_kept, around) = (self.numbers[scope] > 0, self.numbers[parent as usize]);
            parents.extend(is_kept.then_some(around));
            self.numbers[scope] = if is_kept { parents.len() as u32 } else { around };
        }
        if parents.is_empty() {
            return (parents, PcTable::default());
        }
        self.of_line.clear();
        let lines = description.lines.iter().rev();
        self.of_line.extend(lines.map(|&(pos, scope)| ((pos.line, pos.source), scope)));
        let changes = runs.iter().map(|&(offset, mut pos)| {
            while let Some(frame) = func.sources[usize::from(pos.source)].frame {
                pos = func.frames[frame].call;
            }
            let scope = self.of_line.get(&(pos.line, pos.source));
            (offset, scope.map_or(0, |&scope| self.number(scope)) as i32 - 1)
        });
        (parents, PcTable::new(changes, size))
    }

    /// The number of the innermost kept block around `scope`.
    pub fn number(&self, scope: u32) -> u32 {
        self.numbers[scope as usize]
    }
}
