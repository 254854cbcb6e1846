//! Declarations that need themselves.

use super::*;

/// The most steps of a cycle that a message lists.
pub(super) const MAX_STEPS: usize = 20;

impl Checker<'_> {
    /// Whether `ty` has a finite size. Resolves each defined type that it holds by value, so that a
    /// type which holds itself shows up as a cycle of declarations.
    pub(super) fn is_finite(&mut self, ty: Type) -> bool {
        let kind = self.kind(ty);
        match kind {
            TypeKind::Array(element, _) => return self.is_finite(element),
            TypeKind::Named(entity, args) if args.is_empty() => {
                return self.data(entity).state == State::Unread || self.complete(entity);
            }
            TypeKind::Struct(_) | TypeKind::Named(..) if !self.finite.contains(&ty) => {}
            _ => return true,
        }
        let is_finite = match kind {
            TypeKind::Struct(fields) => {
                (0..fields.len()).all(|index| self.is_finite(self.types().fields(fields)[index].ty))
            }
            TypeKind::Named(entity, _) => {
                self.complete(entity) && self.has_room_for_instance(entity) && {
                    let underlying = self.underlying(ty);
                    self.depth += 2;
                    let is_finite = self.is_finite(underlying);
                    self.depth -= 2;
                    is_finite
                }
            }
            _ => true,
        };
        self.finite.extend(is_finite.then_some(ty));
        is_finite
    }

    /// Reports that `entity`, which is in progress, is needed for its own declaration.
    #[cold]
    pub(super) fn report_cycle(&mut self, entity: Entity) {
        if self.cyclic.contains(&entity) {
            return;
        }
        let start = self.resolving.iter().rposition(|&it| it == entity).unwrap_or(0);
        let cycle = self.resolving[start..].to_vec();
        self.report_cycle_of(cycle);
    }

    /// Reports a cycle at its first member in the source. Each member needs the next.
    pub(super) fn report_cycle_of(&mut self, mut cycle: Vec<Entity>) {
        self.cyclic.extend(&cycle);
        let has_variable = cycle.iter().any(|&it| matches!(self.data(it).kind, EntityKind::Var));
        let rank = |entity: Entity| {
            let data = self.data(entity);
            (has_variable && matches!(data.kind, EntityKind::Func { .. }), data.pos)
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
        self.problems.push(problem);
    }
}
