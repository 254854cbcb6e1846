//! Works out what debuggers are told about a function: where to stop, which block each instruction
//! is in, and where each variable is.
//!
//! It only watches emission, so the code is the same with it as without.

mod scopes;
mod tracker;
mod variables;

use gannet_object::FunctionDebug;
use gannet_ssa::Pos;

use self::tracker::Tracker;
use crate::machine::Machine;
use crate::moves::Decisions;

/// How many lines of a block are remembered as begun.
const RECENT_LINES: usize = 8;

/// What is noted during emission. Offsets are those of the draft.
#[derive(Default)]
pub struct Recorder<M: Machine> {
    /// Is told of each block, move and instruction.
    pub tracker: Tracker<M>,
    /// The places that emission has passed.
    pub landmarks: Landmarks,
    statements: Vec<u32>,
    /// The last lines that began in the current block.
    begun: Vec<(u32, u16)>,
    scopes: scopes::Scopes,
    lists: variables::Lists,
}

/// Offsets in the code.
#[derive(Clone, Copy, Default)]
pub struct Landmarks {
    /// The first instruction after the check for room on the stack.
    pub checked: u32,
    /// The first statement of a function that keeps its variables.
    pub first_statement: Option<u32>,
    /// The end of the entry block: the code before it runs only once.
    pub entry_end: u32,
    /// The end of the code that runs with the parameters received.
    pub body_end: u32,
    /// The end of the instructions.
    pub code_end: u32,
}

impl<M: Machine> Recorder<M> {
    pub(crate) fn reset(&mut self) {
        self.landmarks = Landmarks::default();
        self.statements.clear();
    }

    /// Starts a block, in which each line may begin again.
    pub fn begin_block(&mut self) {
        self.begun.clear();
    }

    /// Makes the instruction at `offset` a place to stop, unless its line has just had one.
    #[inline]
    pub fn begin_line(&mut self, offset: u32, pos: Pos) {
        let line = (pos.line, pos.source);
        if pos.line != 0 && !self.begun.iter().rev().take(RECENT_LINES).any(|&it| it == line) {
            self.begun.push(line);
            self.statements.push(offset);
        }
    }

    /// What was noted. `runs` are the final positions, and each `translator` turns rising offsets
    /// in the draft into final ones.
    pub(crate) fn finish<T: FnMut(u32) -> u32>(
        &mut self,
        decisions: Decisions<M>,
        runs: &[(u32, Pos)],
        translator: impl Fn() -> T,
        size: u32,
    ) -> FunctionDebug {
        let (draft, mut translate) = (self.landmarks, translator());
        let landmarks = Landmarks {
            checked: translate(draft.checked),
            first_statement: draft.first_statement.map(translator()),
            entry_end: translate(draft.entry_end),
            body_end: translate(draft.body_end),
            code_end: translate(draft.code_end),
        };
        let prologue_end = landmarks.first_statement.unwrap_or(landmarks.checked);
        let mut statements = Vec::with_capacity(self.statements.len() + 2);
        let later = self.statements.iter().copied().map(translator());
        statements
            .extend([0, prologue_end].into_iter().chain(later.filter(|&at| at > prologue_end)));
        statements.dedup();

        let (scopes, scope_table) = self.scopes.compute(decisions.func, runs, size);
        self.lists.gather(&self.tracker, translator());
        let (variables, locations) =
            self.lists.locate(decisions, &self.tracker, &self.scopes, landmarks);
        let code_end = landmarks.code_end;
        FunctionDebug {
            prologue_end,
            code_end,
            statements,
            scopes,
            scope_table,
            variables,
            locations,
        }
    }
}
