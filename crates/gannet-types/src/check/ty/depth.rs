//! Makes sure that a type can be walked: it does not hold itself, and is not absurdly deep or wide.
//!
//! The walk resolves each defined type that is held by value, so a type that holds itself shows up
//! as a cycle of declarations. It visits each type once.

use gannet_base::{Pos, Span};
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::query::Query;
use crate::{List, Type, TypeKind};

/// The most levels that a type may have, counting those that aliases and fields add.
const MAX_TYPE_DEPTH: u16 = 20_000;
/// The most instances of generic types that the types of one package may hold by value. A few
/// declarations can ask for exponentially many.
const MAX_HELD_INSTANCES: usize = 200_000;

#[derive(Default)]
pub struct Depths {
    /// How many levels of fields and elements each type has.
    known: FxHashMap<Type, u16>,
    pub instances: usize,
    /// A limit has been passed and reported, so no more walks are made.
    is_exhausted: bool,
}

enum Obstacle {
    /// A cycle, which has been reported.
    Cycle,
    Depth,
    Instances,
}

impl Checker<'_> {
    /// Whether the layout of `ty` can be worked out. If it is past a limit, that is reported at `span`.
    pub fn is_finite(&mut self, ty: Type, span: Span) -> bool {
        !self.facts.depths.is_exhausted
            && self
                .layout_depth(ty, 0)
                .map_err(|obstacle| self.report_obstacle(obstacle, span))
                .is_ok()
    }

    /// `ty`, unless it is spelled with too many levels.
    pub fn within_depth(&mut self, ty: Type, span: Span) -> Option<Type> {
        if self.types().depth(ty) > MAX_TYPE_DEPTH {
            self.report_obstacle(Obstacle::Depth, span);
            return None;
        }
        Some(ty)
    }

    /// How many levels of fields and elements `ty` has. `above` is the number of those around it.
    fn layout_depth(&mut self, ty: Type, above: u16) -> Result<u16, Obstacle> {
        let kind = self.kind(ty);
        match kind {
            // An import has been checked, and holds nothing of this package.
            TypeKind::Named(entity, List::EMPTY) if self.data(entity).pos == Pos::NONE => {
                return Ok(0);
            }
            TypeKind::Named(..) | TypeKind::Struct(_) | TypeKind::Array(..) => {}
            _ => return Ok(0),
        }
        let depth = match (self.facts.depths.known.get(&ty).copied(), kind) {
            (Some(known), _) => known,
            _ if above > MAX_TYPE_DEPTH => return Err(Obstacle::Depth),
            (_, TypeKind::Array(element, _)) => self.part_depth(element, above)?,
            (_, TypeKind::Struct(fields)) => (0..fields.len()).try_fold(0, |depth, index| {
                Ok(self.part_depth(self.types().fields(fields)[index].ty, above)?.max(depth))
            })?,
            (_, TypeKind::Named(entity, _)) if !self.complete(entity) => {
                return Err(Obstacle::Cycle);
            }
            _ if self.facts.depths.instances > MAX_HELD_INSTANCES => {
                return Err(Obstacle::Instances);
            }
            _ => {
                self.facts.depths.instances +=
                    usize::from(!matches!(kind, TypeKind::Named(_, List::EMPTY)));
                let underlying = self.underlying(ty);
                self.layout_depth(underlying, above)?
            }
        };
        self.facts.depths.known.insert(ty, depth);
        if above + depth > MAX_TYPE_DEPTH { Err(Obstacle::Depth) } else { Ok(depth) }
    }

    fn part_depth(&mut self, part: Type, above: u16) -> Result<u16, Obstacle> {
        self.depth += 1;
        let depth = self.layout_depth(part, above + 1);
        self.depth -= 1;
        Ok(depth? + 1)
    }

    #[cold]
    fn report_obstacle(&mut self, obstacle: Obstacle, span: Span) {
        let message = match obstacle {
            Obstacle::Cycle => return,
            Obstacle::Depth => {
                format!("types are nested too deeply here: the limit is {MAX_TYPE_DEPTH} levels")
            }
            Obstacle::Instances => format!(
                "types hold too many instances of generic types: the limit is {MAX_HELD_INSTANCES}"
            ),
        };
        if !std::mem::replace(&mut self.facts.depths.is_exhausted, true) {
            self.error(span, message);
        }
    }
}
