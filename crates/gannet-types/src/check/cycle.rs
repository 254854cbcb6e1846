//! Declarations that need themselves, and types that are too deep to walk.

use super::*;
use crate::table::MAX_TYPE_DEPTH;

/// The most steps of a cycle that a message lists.
pub(super) const MAX_STEPS: usize = 20;

impl Checker<'_> {
    /// Whether `ty` has a finite size. Resolves each defined type that it holds by value, so that a
    /// type which holds itself shows up as a cycle of declarations.
    pub(super) fn is_finite(&mut self, ty: Type) -> bool {
        self.layout_depth(ty, 0).is_some()
    }

    /// How many levels of fields and elements `ty` has. `above` is the number of those around it.
    fn layout_depth(&mut self, ty: Type, above: u16) -> Option<u16> {
        let kind = self.kind(ty);
        match kind {
            // An import has been checked, and holds nothing of this package.
            TypeKind::Named(entity, List::EMPTY) if self.data(entity).pos == Pos::NONE => {
                return Some(0);
            }
            TypeKind::Named(..) | TypeKind::Struct(_) | TypeKind::Array(..) => {}
            _ => return Some(0),
        }
        let depth = match (self.layout_depths.get(&ty), kind) {
            (Some(&known), _) => known,
            _ if above > MAX_TYPE_DEPTH => 0,
            (_, TypeKind::Array(element, _)) => self.part_depth(element, above)?,
            (_, TypeKind::Struct(fields)) => (0..fields.len()).try_fold(0, |depth, index| {
                Some(self.part_depth(self.types().fields(fields)[index].ty, above)?.max(depth))
            })?,
            (_, TypeKind::Named(entity, args)) => {
                let is_known =
                    self.complete(entity) && (args.is_empty() || self.has_room_for_instance());
                let underlying = is_known.then(|| self.underlying(ty))?;
                self.layout_depth(underlying, above)?
            }
            _ => 0,
        };
        if above + depth > MAX_TYPE_DEPTH {
            return self.report_deep_type(self.current_declaration());
        }
        self.layout_depths.insert(ty, depth);
        Some(depth)
    }

    fn part_depth(&mut self, part: Type, above: u16) -> Option<u16> {
        self.depth += 1;
        let depth = self.layout_depth(part, above + 1);
        self.depth -= 1;
        Some(depth? + 1)
    }

    /// The name of the declaration that is being checked.
    pub(super) fn current_declaration(&self) -> Span {
        let entity = self.resolving.last().or(self.site.owner.as_ref());
        entity.map_or(self.file.package_pos.into(), |&entity| self.declared_at(entity))
    }

    /// `ty`, unless it is spelled with too many levels.
    pub(super) fn within_depth(&mut self, ty: Type, span: Span) -> Option<Type> {
        if self.types().depth(ty) > MAX_TYPE_DEPTH { self.report_deep_type(span) } else { Some(ty) }
    }

    #[cold]
    fn report_deep_type<T>(&mut self, span: Span) -> Option<T> {
        self.fail(
            span,
            format!("types are nested too deeply here: the limit is {MAX_TYPE_DEPTH} levels"),
        )
    }

    /// Reports that `entity`, which is in progress, is needed for its own declaration.
    #[cold]
    pub(super) fn report_cycle(&mut self, entity: Entity) {
        if self.cycle_heads.insert(entity) {
            let start = self.resolving.iter().rposition(|&it| it == entity).unwrap_or(0);
            self.report_cycle_of(self.resolving[start..].to_vec());
        }
    }

    /// Reports a cycle at its first member in the source. Each member needs the next.
    pub(super) fn report_cycle_of(&mut self, mut cycle: Vec<Entity>) {
        self.cyclic.extend(&cycle);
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
        self.problems.push(problem);
    }
}
