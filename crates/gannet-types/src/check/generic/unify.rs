//! Solves equations between types, by the rules in the specification's appendix.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::check::Checker;
use crate::query::Query;
use crate::table::TypeVec;
use crate::{ChanDir, Field, List, Type, TypeKind};

/// Unification gives up at this depth, which only a type that contains its own unknown reaches.
const MAX_DEPTH: u32 = 1000;
/// The most pairs of types that one inference compares.
const MAX_STEPS: u32 = 100_000;

/// An inference that has compared this many pairs starts to remember them.
const REMEMBER_AFTER: u32 = 100;

/// How closely two types must match.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Match {
    Exact,
    /// Loosely at the top, and exactly in the parts.
    Assignable,
    /// Loosely all the way down.
    Loose,
}

#[derive(Clone, Copy)]
struct Unknown {
    param: Type,
    /// The unknown that holds the solution for all that are known to equal this one.
    leader: usize,
    solution: Option<Type>,
    is_written: bool,
}

/// The type parameters being solved for, and what is known of them.
#[derive(Default)]
pub(super) struct Equations {
    unknowns: SmallVec<[Unknown; 4]>,
    /// Pairs that have matched exactly. Aliases can make a type with exponentially many parts.
    matched: FxHashSet<(Type, Type)>,
    depth: u32,
    steps: u32,
}

impl Equations {
    pub fn add_unknown(&mut self, param: Type, written: Option<Type>) {
        let leader = self.unknowns.len();
        self.unknowns.push(Unknown {
            param,
            leader,
            solution: written,
            is_written: written.is_some(),
        });
    }

    pub fn unknowns(&self) -> TypeVec {
        self.unknowns.iter().map(|unknown| unknown.param).collect()
    }

    pub fn is_unknown(&self, ty: Type) -> bool {
        self.leader(ty).is_some()
    }

    /// Whether `ty` is an unknown whose argument is not written.
    pub fn is_inferred(&self, ty: Type) -> bool {
        self.unknowns.iter().any(|unknown| unknown.param == ty && !unknown.is_written)
    }

    pub fn unsolved(&self) -> usize {
        self.unknowns
            .iter()
            .filter(|unknown| self.unknowns[unknown.leader].solution.is_none())
            .count()
    }

    pub fn solution(&self, param: Type) -> Option<Type> {
        self.unknowns[self.leader(param)?].solution
    }

    pub fn solve(&mut self, param: Type, solution: Type) {
        if let Some(leader) = self.leader(param) {
            self.unknowns[leader].solution = Some(solution);
        }
    }

    fn leader(&self, ty: Type) -> Option<usize> {
        self.unknowns.iter().find(|unknown| unknown.param == ty).map(|unknown| unknown.leader)
    }

    /// Makes two unknowns one, unless both have solutions.
    fn join(&mut self, a: usize, b: usize) -> bool {
        let (from, to) = match (self.unknowns[a].solution, self.unknowns[b].solution) {
            (Some(_), Some(_)) => return a == b,
            (Some(_), None) => (b, a),
            _ => (a, b),
        };
        self.unknowns.iter_mut().filter(|it| it.leader == from).for_each(|it| it.leader = to);
        true
    }
}

impl Checker<'_> {
    pub(super) fn unify(
        &mut self,
        equations: &mut Equations,
        x: Type,
        y: Type,
        how: Match,
    ) -> bool {
        if x == y || equations.matched.contains(&(x, y)) {
            return true;
        }
        equations.steps += 1;
        if equations.depth > MAX_DEPTH || equations.steps > MAX_STEPS {
            return false;
        }
        equations.depth += 1;
        let unifies = match (equations.leader(x), equations.leader(y)) {
            (Some(a), Some(b)) if equations.join(a, b) => true,
            (Some(_), _) => self.unify_unknown(equations, x, y, how),
            (_, Some(_)) => self.unify_unknown(equations, y, x, how),
            _ if how == Match::Exact => self.unify_shapes(equations, x, y, how),
            _ => self.unify_loosely(equations, x, y, how),
        };
        equations.depth -= 1;
        if unifies && how == Match::Exact && equations.steps > REMEMBER_AFTER {
            equations.matched.insert((x, y));
        }
        unifies
    }

    fn unify_unknown(
        &mut self,
        equations: &mut Equations,
        unknown: Type,
        ty: Type,
        how: Match,
    ) -> bool {
        let Some(known) = equations.solution(unknown) else {
            equations.solve(unknown, ty);
            return true;
        };
        if !self.unify(equations, known, ty, how) {
            return false;
        }
        if equations.is_unknown(ty) || equations.is_unknown(known) {
            return true;
        }
        // The outcome must not depend on the order of the arguments.
        let [known_is_defined, is_defined] =
            [known, ty].map(|it| matches!(self.kind(it), TypeKind::Named(..)));
        let is_directed = match (self.shape(known), self.shape(ty)) {
            (TypeKind::Interface(_), TypeKind::Interface(_)) if known_is_defined && is_defined => {
                return self.unify(equations, known, ty, Match::Exact);
            }
            (TypeKind::Interface(a), TypeKind::Interface(b)) if a.len() == b.len() => false,
            (TypeKind::Interface(_), _) | (_, TypeKind::Interface(_)) => return false,
            (_, shape) => matches!(shape, TypeKind::Chan(ChanDir::Send | ChanDir::Receive, _)),
        };
        if how != Match::Exact
            && !known_is_defined
            && (is_defined || is_directed)
            && equations.is_inferred(unknown)
        {
            equations.solve(unknown, ty);
        }
        true
    }

    fn unify_loosely(
        &mut self,
        equations: &mut Equations,
        mut x: Type,
        mut y: Type,
        how: Match,
    ) -> bool {
        if self.language() >= 21 {
            match (self.shape(x), self.shape(y)) {
                (TypeKind::Interface(a), TypeKind::Interface(b)) if a.len() > b.len() => {
                    return self.unify_methods(equations, b, x);
                }
                (TypeKind::Interface(methods), _) => {
                    return self.unify_methods(equations, methods, y);
                }
                (_, TypeKind::Interface(methods)) => {
                    return self.unify_methods(equations, methods, x);
                }
                _ => {}
            }
        }
        match (self.kind(x), self.kind(y)) {
            (TypeKind::Param(_), _) => return self.unify_core(equations, x, y),
            (_, TypeKind::Param(_)) => return self.unify_core(equations, y, x),
            (TypeKind::Named(..), TypeKind::Named(..)) => {}
            _ => (x, y) = (self.underlying(x), self.underlying(y)),
        }
        x == y || self.unify_shapes(equations, x, y, how)
    }

    /// Matches `other` with the core type of a type parameter that is not an unknown.
    fn unify_core(&mut self, equations: &mut Equations, param: Type, other: Type) -> bool {
        self.core(param).is_some_and(|core| {
            let core = self.package.types.intern(core);
            self.unify(equations, core, other, Match::Assignable)
        })
    }

    fn unify_methods(&mut self, equations: &mut Equations, methods: List<Field>, ty: Type) -> bool {
        self.types().fields(methods).to_vec().into_iter().all(|wanted| {
            let actual = self.method_type(ty, wanted.member);
            actual.is_some_and(|actual| self.unify(equations, wanted.ty, actual, Match::Exact))
        })
    }

    fn unify_shapes(&mut self, equations: &mut Equations, x: Type, y: Type, how: Match) -> bool {
        use TypeKind::*;
        let inner = if how == Match::Loose { how } else { Match::Exact };
        match (self.kind(x), self.kind(y)) {
            (Pointer(a), Pointer(b)) | (Slice(a), Slice(b)) => self.unify(equations, a, b, inner),
            (Array(a, m), Array(b, n)) => m == n && self.unify(equations, a, b, inner),
            (Map(k, a), Map(l, b)) => {
                self.unify(equations, k, l, inner) && self.unify(equations, a, b, inner)
            }
            (Chan(d, a), Chan(e, b)) => {
                (d == e || how != Match::Exact) && self.unify(equations, a, b, inner)
            }
            (Func(a), Func(b)) => {
                a.variadic == b.variadic
                    && self.unify_lists(equations, a.params, b.params, inner)
                    && self.unify_lists(equations, a.results, b.results, inner)
            }
            (Struct(a), Struct(b)) => self.unify_fields(equations, a, b, inner),
            (Interface(a), Interface(b)) => self.unify_fields(equations, a, b, Match::Exact),
            (Named(g, a), Named(h, b)) => g == h && self.unify_lists(equations, a, b, how),
            (Invalid, _) | (_, Invalid) => true,
            (Param(_), _) => self.unify_core(equations, x, y),
            (_, Param(_)) => self.unify_core(equations, y, x),
            _ => false,
        }
    }

    fn unify_lists(
        &mut self,
        equations: &mut Equations,
        a: List<Type>,
        b: List<Type>,
        how: Match,
    ) -> bool {
        let mut pairs = self.types().to_vec(a).into_iter().zip(self.types().to_vec(b));
        a.len() == b.len() && pairs.all(|(a, b)| self.unify(equations, a, b, how))
    }

    fn unify_fields(
        &mut self,
        equations: &mut Equations,
        a: List<Field>,
        b: List<Field>,
        how: Match,
    ) -> bool {
        a.len() == b.len()
            && (0..a.len()).all(|index| {
                let (a, b) = (self.types().fields(a)[index], self.types().fields(b)[index]);
                Field { ty: b.ty, ..a } == b && self.unify(equations, a.ty, b.ty, how)
            })
    }
}
