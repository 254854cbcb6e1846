//! Finds the method calls that the stock compiler makes direct, since it knows what the interface
//! holds. That shows in [when the receiver is read](crate::order::early).

use gannet_types::Type;
use gannet_types::tree::{ExprId, ExprKind, LocalId, StmtKind};
use rustc_hash::FxHashMap;

use crate::emit::Emitter;

/// What is assigned to a variable of an interface type.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Nothing,
    Only(Type),
    Anything,
}

impl Emitter<'_, '_> {
    /// Whether the interface `expr` can change, and is known to hold a value that is not a pointer.
    pub fn holds_known_value(&mut self, mut expr: ExprId) -> bool {
        while let ExprKind::Convert(x) = self.body.exprs[expr].kind
            && self.is_interface(x)
        {
            expr = x;
        }
        let contents = match self.body.exprs[expr].kind {
            ExprKind::Local(local) if self.code.captures.usage[local].is_shared_by_closures() => {
                let code = self.code;
                let all = code.captures.contents.get_or_init(|| self.contents_of_locals());
                all.get(&local).copied().unwrap_or(Contents::Anything)
            }
            _ => self.contents_of(expr),
        };
        matches!(contents, Contents::Only(ty) if self.concrete(ty) == ty && !self.shape(ty).is_direct())
    }

    fn is_interface(&mut self, expr: ExprId) -> bool {
        let ty = self.type_of(expr);
        self.catalog().interface(ty).is_some()
    }

    fn contents_of(&mut self, expr: ExprId) -> Contents {
        match self.body.exprs[expr].kind {
            ExprKind::Nil => Contents::Nothing,
            _ if !self.is_interface(expr) => Contents::Only(self.body.exprs[expr].ty),
            ExprKind::Convert(x) => self.contents_of(x),
            _ => Contents::Anything,
        }
    }

    /// What each variable that an assignment declares is ever given.
    fn contents_of_locals(&mut self) -> FxHashMap<LocalId, Contents> {
        let mut assignments = Vec::new();
        for stmt in self.body.stmts.as_slice() {
            match stmt.kind {
                StmtKind::Assign(targets, values) => {
                    let (targets, values) = (self.exprs(targets), self.exprs(values));
                    for (index, &target) in targets.iter().enumerate() {
                        let contents = match values {
                            [] => Contents::Nothing,
                            _ if values.len() == targets.len() => self.contents_of(values[index]),
                            _ => Contents::Anything,
                        };
                        assignments.push((self.body.exprs[target].kind, contents));
                    }
                }
                StmtKind::Range { key, value, .. } => {
                    let targets = key.into_iter().chain(value).map(|it| self.body.exprs[it].kind);
                    assignments.extend(targets.map(|target| (target, Contents::Anything)));
                }
                _ => {}
            }
        }
        let declared = assignments.iter().filter_map(|&(target, contents)| match target {
            ExprKind::Define(local) => Some((local, contents)),
            _ => None,
        });
        let mut all: FxHashMap<_, _> = declared.collect();
        for (target, new) in assignments {
            if let ExprKind::Local(local) = target
                && let Some(old) = all.get_mut(&local)
                && new != Contents::Nothing
                && new != *old
            {
                *old = if *old == Contents::Nothing { new } else { Contents::Anything };
            }
        }
        all
    }
}
