//! Finds the slices that are built up by `append` while nothing else points to their elements.
//!
//! Each mention of a variable counts as sharing it, and then those that cannot are taken back.

use gannet_base::IndexSet;
use gannet_types::TypeKind;
use gannet_types::tree::{Body, Builtin, ExprId, ExprKind, Key, LocalId, StmtId};

use super::{Unit, Walk, for_each_operand};

/// The longest literal that such a slice may start as.
const MOST_FIRST_ELEMENTS: usize = 4;

/// How a variable is used, if it is a slice.
#[derive(Clone, Copy, Default)]
pub struct Growth {
    /// The number of elements that it is declared with, if it has no others and no more capacity.
    pub first_len: Option<u8>,
    /// What lies beyond its length can be seen.
    pub shows_capacity: bool,
    /// Its last mention, if that runs at most once and assigns or passes it.
    pub handover: Option<ExprId>,
    /// Elements are appended to it one by one.
    appended: bool,
    /// It is emptied, as by `s = nil`.
    starts_over: bool,
    ranged_over: bool,
    /// The statement that mentioned it last, and whether that has done so before.
    latest: (Option<StmtId>, bool),
    /// How many of its uses may leave another reference to its elements.
    sharings: i32,
}

impl Growth {
    /// Whether it is appended to, and alone points to its elements until it is returned or handed over.
    pub fn is_built_alone(self) -> bool {
        let reuses_seen = self.starts_over && (self.ranged_over || self.shows_capacity);
        let hides_capacity = self.first_len > Some(0) && self.shows_capacity;
        self.appended && self.sharings == 0 && !reuses_seen && !hides_capacity
    }

    pub(super) fn share_if(&mut self, is_shared: bool) {
        self.sharings += i32::from(is_shared);
    }

    /// Notes a mention in a `statement` inside these closures. Only a loop's body is sure to run no later.
    pub(super) fn mention(
        &mut self,
        statement: Option<StmtId>,
        mut closures: impl Iterator<Item = Unit>,
    ) {
        self.latest = (statement, self.latest.0 == statement);
        let was_not_last = self.handover.take().is_some();
        self.share_if(was_not_last || closures.any(|it| matches!(it, Unit::Func(_))));
    }
}

/// The variable `s`, if `expr` is `append(s, ...)` with its elements written out.
pub fn appended_local(body: &Body, expr: ExprId) -> Option<LocalId> {
    let ExprKind::Builtin(Builtin::Append, args, false) = body.exprs[expr].kind else {
        return None;
    };
    local_of(body, args.of(&body.expr_lists)[0])
}

fn local_of(body: &Body, expr: ExprId) -> Option<LocalId> {
    if let ExprKind::Local(local) = body.exprs[expr].kind { Some(local) } else { None }
}

/// The length of `expr`, if it is a slice that is plainly new, short and full.
fn plain_len(body: &Body, expr: ExprId) -> Option<u8> {
    let is_zero = |&size: &ExprId| matches!(body.exprs[size].kind, ExprKind::Const(id) if body.constants[id].to_bits() == 0);
    match body.exprs[expr].kind {
        ExprKind::Nil => Some(0),
        ExprKind::Convert(x) => matches!(body.exprs[x].kind, ExprKind::Nil).then_some(0),
        ExprKind::Builtin(Builtin::Make, sizes, _) => {
            sizes.of(&body.expr_lists).iter().all(is_zero).then_some(0)
        }
        ExprKind::Composite(elements) if elements.len() <= MOST_FIRST_ELEMENTS => {
            let mut keys = elements.of(&body.elements).iter().map(|it| it.key).zip(0..);
            keys.all(|(key, at)| matches!(key, Key::Index(index) if index == at))
                .then_some(elements.len() as u8)
        }
        _ => None,
    }
}

impl Walk<'_, '_> {
    fn growth(&mut self, local: LocalId) -> &mut Growth {
        &mut self.result.usage[local].growth
    }

    pub(super) fn count_sharing(&mut self, expr: ExprId, change: i32) {
        local_of(self.body, expr).inspect(|&local| self.growth(local).sharings += change);
    }

    pub(super) fn note_sharing(&mut self, expr: ExprId) {
        let body = self.body;
        appended_local(body, expr).inspect(|&local| self.growth(local).appended = true);
        match body.exprs[expr].kind {
            ExprKind::Local(_) => self.count_sharing(expr, 1),
            ExprKind::Index(x, _) => self.count_sharing(x, -1),
            ExprKind::Builtin(builtin @ (Builtin::Len | Builtin::Cap), args, _) => {
                let x = args.of(&body.expr_lists)[0];
                self.count_sharing(x, -1);
                if let (Builtin::Cap, Some(local)) = (builtin, local_of(body, x)) {
                    self.growth(local).shows_capacity = true;
                }
            }
            ExprKind::Slice(x, _) if local_of(body, x).is_some() => {}
            ExprKind::AddressOf(mut x) | ExprKind::Slice(mut x, _) => {
                while let ExprKind::Field(inner, _) | ExprKind::Index(inner, _) = body.exprs[x].kind
                {
                    x = inner;
                }
                self.count_sharing(x, 1);
            }
            _ => {}
        }
    }

    /// Follows the walk of the operands of `expr`, which may be a call that is made `at_once`.
    pub(super) fn note_arguments(&mut self, expr: ExprId, at_once: bool) {
        let body = self.body;
        let ExprKind::Call(callee, args, _) = body.exprs[expr].kind else { return };
        let mut may_lend = at_once && matches!(body.exprs[callee].kind, ExprKind::Func(..));
        for &arg in args.of(&body.expr_lists) {
            if local_of(body, arg).is_some_and(|local| self.growth(local).appended) {
                match std::mem::take(&mut may_lend) && self.is_only_pointer(expr, arg) {
                    true => self.count_sharing(arg, -1),
                    false => self.note_handover(arg),
                }
            }
        }
    }

    /// Takes back the mention `value`, for as long as it is the last. Another in its statement might
    /// be evaluated after it.
    fn note_handover(&mut self, value: ExprId) {
        if let Some(local) = local_of(self.body, value)
            && self.result.usage[local].loop_depth == self.loop_depth
            && let Growth { handover: None, latest: (_, false), .. } = *self.growth(local)
        {
            self.count_sharing(value, -1);
            self.growth(local).handover = Some(value);
        }
    }

    /// Whether `call` has nowhere to leave `arg` but the heap, which escape analysis will see.
    fn is_only_pointer(&mut self, call: ExprId, arg: ExprId) -> bool {
        let mut others = Vec::new();
        for_each_operand(self.body, call, |operand| others.push(operand));
        others[0] = call;
        others.into_iter().filter(|&other| other != arg).all(|other| {
            let ty = self.type_of(other);
            match self.catalog.kind(ty) {
                TypeKind::Tuple(results) => results.is_empty(),
                _ => !self.catalog.shape(ty).has_pointers(),
            }
        })
    }

    /// Follows the walk of the values, and comes before that of the targets.
    pub(super) fn note_assignment(&mut self, targets: &[ExprId], values: &[ExprId]) {
        let body = self.body;
        for &target in targets {
            if let ExprKind::Define(local) = body.exprs[target].kind {
                self.growth(local).first_len = match (targets, values) {
                    (_, []) => Some(0),
                    ([_], &[value]) => plain_len(body, value),
                    _ => None,
                };
            }
        }
        let (&[target], &[value]) = (targets, values) else { return };
        self.note_handover(value);
        let Some(local) = local_of(body, target) else { return };
        let is_itself = |x: ExprId| local_of(body, x) == Some(local);
        match body.exprs[value].kind {
            ExprKind::Builtin(Builtin::Append, args, _)
                if is_itself(args.of(&body.expr_lists)[0]) =>
            {
                self.count_sharing(target, -2);
            }
            ExprKind::Slice(x, [None, _, None]) if is_itself(x) => {
                self.count_sharing(target, -2);
                self.growth(local).shows_capacity = true;
            }
            _ if plain_len(body, value) == Some(0) => {
                self.count_sharing(target, -1);
                self.growth(local).starts_over = true;
            }
            _ => {}
        }
    }

    pub(super) fn note_range(&mut self, over: ExprId) {
        self.count_sharing(over, -1);
        local_of(self.body, over).inspect(|&local| self.growth(local).ranged_over = true);
    }

    /// Takes back one mention of each variable that is returned.
    pub(super) fn note_returned(&mut self, values: &[ExprId]) {
        let mut returned = IndexSet::default();
        for &value in values {
            if local_of(self.body, value).is_some_and(|local| returned.insert(local)) {
                self.count_sharing(value, -1);
            }
        }
    }

    /// A panic may return the `results` of a function that `defers` at any point.
    pub(super) fn note_results(&mut self, results: &[LocalId], defers: bool) {
        results.iter().for_each(|&result| self.growth(result).first_len = (!defers).then_some(0));
    }
}
