//! Declarations that need themselves.

use gannet_base::Problem;

use crate::check::Checker;
use crate::query::Query;
use crate::{Entity, EntityData, EntityKind};

/// The most steps of a cycle that a message lists.
pub const MAX_STEPS: usize = 20;

impl Checker<'_> {
    /// Reports that `entity`, which is in progress, is needed for its own declaration.
    #[cold]
    pub(super) fn report_cycle(&mut self, entity: Entity) {
        if self.decls.cycle_heads.insert(entity) {
            let start = self.decls.resolving.iter().rposition(|&it| it == entity).unwrap_or(0);
            self.report_cycle_of(self.decls.resolving[start..].to_vec());
        }
    }

    /// Reports that the declaration of the type `declared` mentions a variable of that type.
    #[cold]
    pub fn report_variable_in_its_type(&mut self, variable: Entity, declared: Entity) {
        self.decls.resolving.push(variable);
        self.report_cycle(declared);
        self.decls.resolving.pop();
    }

    /// Reports a cycle at its first member in the source. Each member needs the next.
    pub(super) fn report_cycle_of(&mut self, mut cycle: Vec<Entity>) {
        self.decls.cyclic.extend(&cycle);
        let has_variable = cycle.iter().any(|&it| matches!(self.data(it).kind, EntityKind::Var));
        let rank = |entity: Entity| {
            let data = self.data(entity);
            let is_bystander = match data.kind {
                EntityKind::Func { .. } => has_variable,
                _ => matches!(data.kind, EntityKind::Alias),
            };
            (is_bystander, data.pos)
        };
        let first = (0..cycle.len()).min_by_key(|&index| rank(cycle[index])).unwrap_or(0);
        cycle.rotate_left(first);
        let EntityData { name, kind, .. } = self.data(cycle[0]);
        let (message, hint) = match kind {
            EntityKind::Var => {
                (format!("the variable `{name}` is needed for its own initialization"), None)
            }
            EntityKind::Const(_) => {
                (format!("the constant `{name}` is defined in terms of itself"), None)
            }
            EntityKind::TypeName(_) => (
                format!("the type `{name}` contains itself, or is defined in terms of itself"),
                Some(
                    "a type can refer to itself through a pointer, slice, map, channel or function",
                ),
            ),
            _ => (format!("`{name}` is defined in terms of itself"), None),
        };
        let mut problem = Problem::new(self.declared_at(cycle[0]), message);
        problem.hint = hint.map(String::from);
        let next = cycle.iter().cycle().skip(1);
        for (&from, &to) in cycle.iter().zip(next).take(if cycle.len() > 1 { MAX_STEPS } else { 0 })
        {
            let step = format!("`{}` needs `{}`", self.data(from).name, self.data(to).name);
            problem.note(self.declared_at(from), step);
        }
        if cycle.len() > MAX_STEPS {
            problem.because(format!("and so on, for {} more", cycle.len() - MAX_STEPS));
        }
        self.report.problems.push(problem);
    }
}
