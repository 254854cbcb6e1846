//! Unary and binary operators, with the folding of constants.

use gannet_base::{Pos, Span};
use gannet_syntax::{self as syntax, BinaryOp, ExprKind as Syntax, UnaryOp};
use smallvec::SmallVec;

use crate::check::Checker;
use crate::check::expr::operand::{Class, Meaning, Mode, Operand};
use crate::constant::{MAX_INTEGER_BITS, Misfit};
use crate::query::{Layout, Query};
use crate::tree::{self, ConstId, ExprKind};
use crate::{Basic, ChanDir, Constant, Type, TypeKind};

/// The most bytes that joining constant strings may copy in one package.
pub const MAX_STRING_BYTES: usize = 256 << 20;
/// The greatest count in a constant shift. It lets the smallest float be written with one.
const MAX_SHIFT: i64 = 1074;

pub fn tree_operator(op: BinaryOp) -> tree::BinaryOp {
    macro_rules! same {
        ($($name:ident)*) => { match op { $(BinaryOp::$name => tree::BinaryOp::$name,)* } };
    }
    same!(Add Sub Mul Div Rem And Or Xor AndNot Shl Shr LogicalAnd LogicalOr Eq Ne Lt Le Gt Ge)
}

impl Checker<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, id: syntax::ExprId, span: Span) -> Option<Meaning> {
        let meaning = self.meaning(id)?;
        if op == UnaryOp::Star && matches!(meaning, Meaning::Type(_) | Meaning::GenericType(_)) {
            let element = self.as_type(meaning, self.span(id))?;
            self.expect_value_type(element, self.span(id));
            return Some(Meaning::Type(self.package.types.pointer(element)));
        }
        let operand = self.single_value(meaning, self.span(id))?;
        let result = match op {
            UnaryOp::Star => self.dereference(operand, span),
            UnaryOp::Address => self.address(id, operand, span),
            UnaryOp::Receive => {
                let element = self.channel_element(operand, ChanDir::Receive, "receive from")?;
                self.body.effects += 1;
                self.operand(
                    Mode::Checked,
                    ExprKind::Receive(operand.expr),
                    element,
                    span.start,
                    span,
                )
            }
            UnaryOp::Tilde => {
                self.error(span, "`~` is used only in constraints")
                    .hint("`^x` flips the bits of x");
                None
            }
            _ => self.arithmetic_unary(op, operand, span),
        };
        result.map(Meaning::Value)
    }

    fn dereference(&mut self, operand: Operand, span: Span) -> Option<Operand> {
        let Some(TypeKind::Pointer(element)) = self.core(operand.ty) else {
            return self.fail(
                operand.span,
                format!("`*` needs a pointer, and {} is not one", self.describe(operand)),
            );
        };
        self.operand(Mode::Variable, ExprKind::Deref(operand.expr), element, span.start, span)
    }

    fn address(&mut self, id: syntax::ExprId, operand: Operand, span: Span) -> Option<Operand> {
        let is_literal = matches!(self.file[self.file.unparen(id)].kind, Syntax::Composite { .. });
        if operand.mode != Mode::Variable && !is_literal {
            return self.fail(operand.span, format!("{} has no address", self.describe(operand)));
        }
        let pointer = self.package.types.pointer(operand.ty);
        self.operand(Mode::Value, ExprKind::AddressOf(operand.expr), pointer, span.start, span)
    }

    /// The element type of a channel that allows the direction `needed`.
    pub fn channel_element(
        &mut self,
        channel: Operand,
        needed: ChanDir,
        action: &str,
    ) -> Option<Type> {
        let reason = match self.core(channel.ty) {
            Some(TypeKind::Chan(dir, element)) if dir == needed || dir == ChanDir::Both => {
                return Some(element);
            }
            Some(TypeKind::Chan(ChanDir::Send, _)) => "it only sends",
            Some(TypeKind::Chan(..)) => "it only receives",
            Some(_) => "it is not a channel",
            None => "its types are not all channels of one element and direction",
        };
        self.fail(channel.span, format!("cannot {action} {}: {reason}", self.describe(channel)))
    }

    fn arithmetic_unary(&mut self, op: UnaryOp, operand: Operand, span: Span) -> Option<Operand> {
        let (class, tree_op) = match op {
            UnaryOp::Not => (Class::BOOLEAN, Some(tree::UnaryOp::Not)),
            UnaryOp::Complement => (Class::INTEGER, Some(tree::UnaryOp::Complement)),
            UnaryOp::Negate => (Class::NUMBER, Some(tree::UnaryOp::Neg)),
            _ => (Class::NUMBER, None),
        };
        if !self.is(operand.ty, class) {
            return self.report_operator(op, operand);
        }
        let Mode::Constant(id) = operand.mode else {
            let Some(op) = tree_op else {
                return Some(Operand { mode: Mode::Value, span, ..operand });
            };
            return self.operand(
                Mode::Value,
                ExprKind::Unary(op, operand.expr),
                operand.ty,
                span.start,
                span,
            );
        };
        let is_unsigned = self.is(operand.ty, Class::UNSIGNED);
        let bits = is_unsigned.then(|| self.size_and_align(operand.ty).0 as u32 * 8);
        let value = &mut self.body.tree.constants[id];
        match op {
            UnaryOp::Not => *value = (value.to_bits() == 0).into(),
            UnaryOp::Complement => *value = value.complement(bits),
            UnaryOp::Negate => *value = value.negate(),
            _ => {}
        }
        self.folded(Operand { span, ..operand }, id)
    }

    #[cold]
    fn report_operator<T>(&mut self, op: impl std::fmt::Display, operand: Operand) -> Option<T> {
        self.fail(operand.span, format!("`{op}` does not apply to {}", self.describe(operand)))
    }

    /// Checks that the new value in a constant operand's slot suits its type.
    pub(super) fn folded(&mut self, operand: Operand, id: ConstId) -> Option<Operand> {
        self.body.tree.exprs[operand.expr].ty = operand.ty;
        if operand.ty.is_untyped() {
            let is_integer = self.is(operand.ty, Class::INTEGER);
            if self.body.tree.constants[id].is_too_large(is_integer) {
                return self.report_too_large(operand.span, is_integer);
            }
        } else if let Err(misfit) = self.fit(id, operand.ty) {
            let what =
                format!("{}, which is {},", self.quote(operand.span), self.body.tree.constants[id]);
            self.report_misfit(operand.span, &what, operand.ty, misfit);
            return None;
        }
        Some(operand)
    }

    #[cold]
    pub(super) fn report_too_large<T>(&mut self, span: Span, is_integer: bool) -> Option<T> {
        let limit = if is_integer {
            format!("{MAX_INTEGER_BITS} bits")
        } else {
            "an exponent of 2^31".into()
        };
        self.fail(span, format!("this constant is too large: the limit is {limit}"))
    }

    /// Checks `a op b op c ...` from left to right, without recursion down its left side.
    pub(super) fn binary_chain(&mut self, mut id: syntax::ExprId) -> Option<Operand> {
        let mut links = SmallVec::<[_; 4]>::new();
        while let Syntax::Binary { op, left, right, at } = self.file[id].kind {
            links.push((op, right, at, self.span(id)));
            id = left;
        }
        let mut result = self.value(id);
        for &(op, right, at, span) in links.iter().rev() {
            let right = self.value(right);
            result =
                result.zip(right).and_then(|(left, right)| self.binary(op, left, right, at, span));
        }
        result
    }

    pub fn binary(
        &mut self,
        op: BinaryOp,
        mut x: Operand,
        mut y: Operand,
        at: Pos,
        span: Span,
    ) -> Option<Operand> {
        use BinaryOp::*;
        let class = match op {
            Shl | Shr => return self.shift(op, x, y, at, span),
            Eq | Ne | Lt | Le | Gt | Ge => return self.comparison(op, x, y, at, span),
            Add => Class::ADDABLE,
            Sub | Mul | Div => Class::NUMBER,
            Rem | And | Or | Xor | AndNot => Class::INTEGER,
            LogicalAnd | LogicalOr => Class::BOOLEAN,
        };
        let written = (x, y);
        if !self.match_operands(&mut x, &mut y)? || x.ty != y.ty {
            return self.report_mismatch(op, written, span);
        }
        if !self.is(x.ty, class) {
            return self.report_operator(op, x);
        }
        let is_constant = matches!(x.mode, Mode::Constant(_));
        let divides_by_zero = matches!(op, Div | Rem) && self.is_zero(y);
        if divides_by_zero && (is_constant || self.is(x.ty, Class::INTEGER)) {
            return self.fail(y.span, "division by zero");
        }
        if let (Mode::Constant(left), Mode::Constant(right)) = (x.mode, y.mode) {
            return self.fold(op, Operand { span, ..x }, left, right);
        }
        self.operand(
            Mode::Value,
            ExprKind::Binary(tree_operator(op), x.expr, y.expr),
            x.ty,
            at,
            span,
        )
    }

    fn is_zero(&mut self, divisor: Operand) -> bool {
        let ExprKind::Const(id) = self.body.tree.exprs[divisor.expr].kind else { return false };
        let is_complex = self.is(divisor.ty, Class::COMPLEX);
        let value = &self.body.tree.constants[id];
        // Complex division divides by the square of the magnitude, which can underflow.
        value.is_zero() || is_complex && value.parts().iter().all(|part| part.mul(part).is_zero())
    }

    fn fold(
        &mut self,
        op: BinaryOp,
        result: Operand,
        left: ConstId,
        right: ConstId,
    ) -> Option<Operand> {
        let as_integers = self.is(result.ty, Class::INTEGER);
        let right = std::mem::replace(&mut self.body.tree.constants[right], 0.into());
        let value = &mut self.body.tree.constants[left];
        match right.as_bytes() {
            Some(tail) if self.string_budget >= tail.len() => {
                self.string_budget = self.string_budget.saturating_sub(value.append(tail));
            }
            Some(_) => {
                let limit = MAX_STRING_BYTES >> 20;
                return self.fail(
                    result.span,
                    format!("the package's constant strings exceed the limit of {limit} MiB"),
                );
            }
            None => *value = value.apply(op, &right, as_integers),
        }
        self.folded(result, left)
    }

    /// Gives an untyped operand the type of the other. Returns false if they are of different kinds.
    pub(super) fn match_operands(&mut self, x: &mut Operand, y: &mut Operand) -> Option<bool> {
        if x.ty.is_untyped() && !y.ty.is_untyped() {
            return self.match_one(x, y.ty);
        }
        Some(self.match_one(y, x.ty)? && self.match_one(x, y.ty)?)
    }

    #[inline]
    fn match_one(&mut self, operand: &mut Operand, target: Type) -> Option<bool> {
        if !operand.ty.is_untyped() {
            return Some(true);
        }
        match self.adapt(operand, target) {
            Ok(()) => Some(true),
            Err(Misfit::Kind) => Some(false),
            Err(misfit) => {
                let ty = if self.is_interface(target) { operand.ty.or_default() } else { target };
                self.report_misfit(operand.span, &self.describe(*operand), ty, misfit);
                None
            }
        }
    }

    #[cold]
    fn report_mismatch<T>(
        &mut self,
        op: BinaryOp,
        (x, y): (Operand, Operand),
        span: Span,
    ) -> Option<T> {
        let are_numbers = self.is(x.ty, Class::REAL) && self.is(y.ty, Class::REAL);
        let message = format!(
            "the two sides of `{op}` differ in type: {} and {}",
            self.describe(x),
            self.describe(y)
        );
        self.error(span, message).hint =
            are_numbers.then(|| "convert one of them to the other's type".into());
        None
    }

    fn comparison(
        &mut self,
        op: BinaryOp,
        mut x: Operand,
        mut y: Operand,
        at: Pos,
        span: Span,
    ) -> Option<Operand> {
        self.check_comparison(op, &mut x, &mut y, span)?;
        if let (Some(left), Some(right)) = (self.constant(x), self.constant(y)) {
            return self.constant_operand(left.holds(op, right).into(), Type::UNTYPED_BOOL, span);
        }
        self.make_typed(&mut x)?;
        self.make_typed(&mut y)?;
        let kind = ExprKind::Binary(tree_operator(op), x.expr, y.expr);
        self.operand(Mode::Value, kind, Type::UNTYPED_BOOL, at, span)
    }

    /// Makes sure that `x op y` is allowed.
    pub fn check_comparison(
        &mut self,
        op: BinaryOp,
        x: &mut Operand,
        y: &mut Operand,
        span: Span,
    ) -> Option<()> {
        let written = (*x, *y);
        if !self.match_operands(x, y)?
            || !self.is_assignable(x.ty, y.ty) && !self.is_assignable(y.ty, x.ty)
        {
            return self.report_mismatch(op, written, span);
        }
        if !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            let unordered = [*x, *y].into_iter().find(|it| !self.is(it.ty, Class::ORDERED));
            return unordered.map_or(Some(()), |operand| self.report_operator(op, operand));
        }
        if x.ty == Type::NIL {
            return self.fail(span, "`nil` cannot be compared with `nil`");
        }
        if self.is_nil(*x) || self.is_nil(*y) {
            return Some(());
        }
        let Some(culprit) = [*x, *y].into_iter().find(|it| !self.is_comparable(it.ty, false))
        else {
            return Some(());
        };
        let reason = self.why_incomparable(culprit.ty, false);
        self.error(culprit.span, format!("{} cannot be compared", self.describe(culprit)))
            .because(reason);
        None
    }

    fn shift(
        &mut self,
        op: BinaryOp,
        mut x: Operand,
        mut count: Operand,
        at: Pos,
        span: Span,
    ) -> Option<Operand> {
        let is_whole = x.ty.is_untyped() && self.constant(x).is_some_and(Constant::is_integer);
        if !is_whole && !self.is(x.ty, Class::INTEGER) {
            return self.fail(
                x.span,
                format!("only integers can be shifted, and {} is not one", self.describe(x)),
            );
        }
        if self.constant(count).is_some_and(Constant::is_negative) {
            return self.fail(
                count.span,
                format!("a shift count cannot be negative, as {} is", self.describe(count)),
            );
        }
        // The stock compiler takes a whole constant of any type as a count.
        if self.constant(count).is_some_and(Constant::is_integer)
            && !self.is(count.ty, Class::INTEGER)
        {
            count.ty = Type::UNTYPED_INT;
        }
        self.adapt_or_report(&mut count, Type::basic(Basic::Uint))?;
        if !self.is(count.ty, Class::INTEGER) {
            return self.fail(
                count.span,
                format!("a shift count must be an integer, and {} is not", self.describe(count)),
            );
        }
        if !self.is(count.ty, Class::UNSIGNED) {
            self.require(13, count.span, "a signed shift count");
        }
        let (Mode::Constant(id), Some(bits)) = (x.mode, self.constant(count)) else {
            return self.operand(
                Mode::Value,
                ExprKind::Binary(tree_operator(op), x.expr, count.expr),
                x.ty,
                at,
                span,
            );
        };
        let Some(bits @ ..=MAX_SHIFT) = bits.as_i64() else {
            return self.fail(
                count.span,
                format!("a constant can be shifted by at most {MAX_SHIFT} bits"),
            );
        };
        self.body.tree.constants[id] = self.body.tree.constants[id].shift(op, bits as usize);
        if !self.is(x.ty, Class::INTEGER) {
            x.ty = Type::UNTYPED_INT;
        }
        self.folded(Operand { span, ..x }, id)
    }
}
