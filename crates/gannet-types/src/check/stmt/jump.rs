//! Labels, and the statements that jump: `break`, `continue`, `goto` and `fallthrough`.

use gannet_base::{IndexMap, Name, Pos, Span, name};
use gannet_syntax::{self as syntax, Ident, StmtKind as Syntax};

use crate::List;
use crate::check::Checker;
use crate::tree::{self, StmtId, StmtKind};

/// What one function's jumps can refer to.
#[derive(Default)]
pub struct Jumps {
    labels: IndexMap<Name, Label>,
    /// The loops, switches and selects that are open, innermost last.
    open: Vec<Breakable>,
    block: Block,
    /// The one statement that may be `fallthrough`, or why there is none.
    pub fallthrough: Option<(syntax::StmtId, Option<&'static str>)>,
}

#[derive(Clone, Copy, Default)]
pub struct Block {
    extent: Span,
    /// The latest variable declaration directly in the block.
    last_variable: Pos,
}

struct Label {
    stmt: StmtId,
    /// Where it is defined, and its block as it was there.
    definition: Option<(Ident, Block)>,
    gotos: Vec<Ident>,
    is_used: bool,
}

struct Breakable {
    stmt: StmtId,
    label: Option<Name>,
    is_loop: bool,
    is_left: bool,
}

impl Jumps {
    pub fn enter_block(&mut self, extent: Span) -> Block {
        std::mem::replace(&mut self.block, Block { extent, last_variable: Pos::NONE })
    }

    pub fn leave_block(&mut self, outer: Block) {
        self.block = outer;
    }

    pub fn note_variable(&mut self, pos: Pos) {
        self.block.last_variable = pos;
    }
}

impl Checker<'_> {
    fn label(&mut self, ident: Ident) -> &mut Label {
        self.body.function.jumps.labels.entry(ident.name).or_insert_with(|| {
            let stmt =
                self.body.tree.stmts.push(tree::Stmt { kind: StmtKind::Label, pos: ident.pos });
            Label { stmt, definition: None, gotos: Vec::new(), is_used: false }
        })
    }

    pub(super) fn define_label(&mut self, ident: Ident) {
        if ident.name == name!("_") {
            return;
        }
        let block = self.body.function.jumps.block;
        let label = self.label(ident);
        let (stmt, (first, _)) = (label.stmt, *label.definition.get_or_insert((ident, block)));
        if first != ident {
            let message = format!("the label `{}` is defined twice", ident.name);
            self.error(ident, message).note(first, "the other one is here");
        }
        self.body.tree.stmts[stmt].pos = ident.pos;
        self.body.pending_stmts.push(stmt);
    }

    pub(super) fn goto(&mut self, ident: Ident) -> StmtId {
        let label = self.label(ident);
        label.gotos.push(ident);
        label.is_used = true;
        label.stmt
    }

    /// The statement that a `break` or `continue` refers to.
    pub(super) fn leave(
        &mut self,
        label: Option<Ident>,
        continues: bool,
        pos: Pos,
    ) -> Option<StmtId> {
        let (keyword, allowed) =
            if continues { ("continue", "a loop") } else { ("break", "a loop, switch or select") };
        let target = self.body.function.jumps.open.iter_mut().rev().find(|it| match label {
            Some(label) => it.label == Some(label.name) && label.name != name!("_"),
            None => it.is_loop || !continues,
        });
        let stmt = target.filter(|it| it.is_loop || !continues).map(|target| {
            target.is_left |= !continues;
            target.stmt
        });
        let Some(label) = label else {
            return stmt.or_else(|| {
                self.fail(pos.span(keyword.len()), format!("`{keyword}` is not inside {allowed}"))
            });
        };
        self.label(label).is_used = true;
        stmt.or_else(|| {
            self.fail(
                label,
                format!("`{}` is not the label of {allowed} around this `{keyword}`", label.name),
            )
        })
    }

    pub(super) fn fallthrough(&mut self, id: syntax::StmtId, pos: Pos) -> Option<StmtKind> {
        let message = match self.body.function.jumps.fallthrough {
            Some((last, None)) if last == id => return Some(StmtKind::Fallthrough),
            Some((last, Some(reason))) if last == id => reason,
            _ => "`fallthrough` can only be the last statement of a switch's clause",
        };
        self.fail(pos.span("fallthrough".len()), message)
    }

    /// Checks a loop, switch or select. Returns whether it terminates.
    #[inline(never)]
    pub(super) fn breakable(&mut self, id: syntax::StmtId, label: Option<Name>) -> bool {
        let syntax::Stmt { kind, pos } = self.file[id];
        let stmt =
            self.body.tree.stmts.push(tree::Stmt { kind: StmtKind::Block(List::EMPTY), pos });
        let is_loop = matches!(kind, Syntax::For { .. } | Syntax::Range { .. });
        self.body.function.jumps.open.push(Breakable { stmt, label, is_loop, is_left: false });
        let (checked, terminates) = self.in_block(|this| match kind {
            Syntax::For { init, condition, post, body } => {
                (Some(this.for_loop(init, condition, post, body)), condition.is_none())
            }
            Syntax::Range { targets, defines, subject, body } => {
                (this.range_loop(targets, defines, subject, body), false)
            }
            Syntax::Switch { tag, clauses, .. } => this.switch(tag, clauses),
            Syntax::TypeSwitch { binding, subject, clauses, .. } => {
                this.type_switch(binding, subject, clauses)
            }
            Syntax::Select(clauses) => this.select_statement(clauses),
            _ => (None, false),
        });
        if let Some(kind) = checked {
            self.body.tree.stmts[stmt].kind = kind;
        }
        self.body.pending_stmts.push(stmt);
        self.body.function.jumps.open.pop().is_some_and(|it| terminates && !it.is_left)
    }

    pub fn check_labels(&mut self, jumps: Jumps) {
        for (name, Label { definition, gotos, is_used, .. }) in jumps.labels {
            let Some((label, Block { extent, last_variable })) = definition else {
                gotos.iter().for_each(|&goto| {
                    _ = self.error(goto, format!("this function has no label `{name}`"))
                });
                continue;
            };
            if !is_used {
                self.error(label, format!("the label `{name}` is never used"));
            }
            for goto in gotos {
                if !(extent.start..extent.end).contains(&goto.pos) {
                    self.error(goto, format!("`goto {name}` jumps into a block"))
                        .note(label, "the label is here");
                } else if goto.pos < last_variable {
                    let message = format!("`goto {name}` jumps over the declaration of a variable");
                    self.error(goto, message).note(last_variable, "it is declared here");
                }
            }
        }
    }
}
