//! Calls and conversions.

use smallvec::SmallVec;

use super::*;
use crate::constant::Misfit;

/// The parts of a call that follow the function.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub args: syntax::List<syntax::ExprId>,
    pub spreads: bool,
    pub open: Pos,
    pub span: Span,
}

impl Call {
    pub fn close(self) -> Pos {
        Pos(self.span.end.0 - 1)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Argument {
    Value(Operand),
    Generic(GenericFunc),
}

impl Argument {
    pub fn span(self) -> Span {
        match self {
            Self::Value(operand) => operand.span,
            Self::Generic(generic) => generic.span,
        }
    }
}

pub(super) type Operands = SmallVec<[Operand; 4]>;
type Arguments = SmallVec<[Argument; 4]>;

impl Checker<'_> {
    pub(super) fn call(&mut self, id: syntax::ExprId, call: Call) -> Option<Operand> {
        let span = self.span(id);
        let callee = match self.meaning(id) {
            Some(Meaning::Type(ty)) => return self.conversion(ty, span, call),
            Some(Meaning::Builtin(builtin)) => return self.builtin(builtin, call),
            Some(Meaning::GenericType(_)) => self.report_uninstantiated(span),
            Some(meaning) => self.callee(meaning, span),
            None => None,
        };
        let Some((callee, signature)) = callee else {
            self.discard_all(call.args);
            return None;
        };
        self.effects += 1;
        let mut args = self.arguments(call.args)?;
        let mut params = self.parameter_types(signature, &args, call, span)?;
        let (mut callee, mut signature) = (callee, signature);
        if args.iter().chain([&callee]).any(|it| matches!(it, Argument::Generic(_))) {
            self.infer_call(&mut callee, &mut args, &params, call)?;
            if let Argument::Value(instance) = callee
                && let Some(TypeKind::Func(actual)) = self.core(instance.ty)
            {
                signature = actual;
                params = self.parameter_types(signature, &args, call, span)?;
            }
        }
        let Argument::Value(callee) = callee else { return None };
        let mut operands = self.operands_of(args)?;
        for (operand, &param) in operands.iter_mut().zip(&params) {
            self.assign(operand, param, "as the argument");
        }
        let kind = ExprKind::Call(callee.expr, self.operand_list(&operands), call.spreads);
        let ty = match self.types().list(signature.results) {
            &[result] => result,
            _ => self.package.types.intern(TypeKind::Tuple(signature.results)),
        };
        self.operand(Mode::Value, kind, ty, call.open, call.span)
    }

    fn callee(&mut self, meaning: Meaning, span: Span) -> Option<(Argument, Signature)> {
        let callee = self.argument(meaning, span)?;
        let ty = match callee {
            Argument::Value(operand) => operand.ty,
            Argument::Generic(generic) => self.generic_signature(generic).1,
        };
        match (self.core(ty), callee) {
            (Some(TypeKind::Func(signature)), _) => Some((callee, signature)),
            (_, Argument::Value(operand)) => {
                self.fail(span, format!("{} is not a function", self.describe(operand)))
            }
            _ => None,
        }
    }

    #[inline]
    fn argument(&mut self, meaning: Meaning, span: Span) -> Option<Argument> {
        match meaning {
            Meaning::GenericFunc(generic) => Some(Argument::Generic(generic)),
            _ => self.single_value(meaning, span).map(Argument::Value),
        }
    }

    /// The arguments. A lone call with several results gives one for each.
    pub(super) fn arguments(&mut self, list: syntax::List<syntax::ExprId>) -> Option<Arguments> {
        let mut args = Arguments::new();
        for &id in &self.file[list] {
            let Some(meaning) = self.meaning(id) else { continue };
            if let (1, Meaning::Value(operand)) = (list.len(), meaning)
                && let Some(results) = self.results_of(operand)
            {
                return Some(results.into_iter().map(Argument::Value).collect());
            }
            args.extend(self.argument(meaning, self.span(id)));
        }
        (args.len() == list.len()).then_some(args)
    }

    /// The results of a call that has several. They all share the call's expression.
    #[inline]
    pub(super) fn results_of(&self, operand: Operand) -> Option<Operands> {
        match self.kind(operand.ty) {
            TypeKind::Tuple(types) if !types.is_empty() => {
                Some(self.types().list(types).iter().map(|&ty| Operand { ty, ..operand }).collect())
            }
            _ => None,
        }
    }

    pub(super) fn operands_of(&mut self, args: Arguments) -> Option<Operands> {
        let operand = |arg| match arg {
            Argument::Value(operand) => Some(operand),
            Argument::Generic(generic) => self.infer_from_target(generic, None),
        };
        args.into_iter().map(operand).collect()
    }

    /// The expressions of some operands, of which the results of one call have just one.
    #[inline]
    pub(super) fn operand_list(&mut self, mut operands: &[Operand]) -> List<ExprId> {
        if matches!(operands, [first, second, ..] if first.expr == second.expr) {
            operands = &operands[..1];
        }
        self.expr_list(operands.iter().map(|operand| operand.expr))
    }

    /// The type that each argument must have.
    pub(super) fn parameter_types(
        &mut self,
        signature: Signature,
        args: &[Argument],
        call: Call,
        callee: Span,
    ) -> Option<TypeVec> {
        let mut params = self.types().to_vec(signature.params);
        if call.spreads && !signature.variadic {
            return self.fail(
                call.close(),
                format!("{} is not variadic, so it takes no `...`", self.quote(callee)),
            );
        }
        if call.spreads && args.len() > call.args.len() {
            return self.fail(call.close(), "`...` cannot follow a call with several results");
        }
        let is_open = signature.variadic && !call.spreads;
        if is_open && let Some(TypeKind::Slice(element)) = params.pop().map(|last| self.kind(last))
        {
            params.resize(args.len().max(params.len()), element);
        }
        if params.len() == args.len() {
            return Some(params);
        }
        let culprit = args.get(params.len()).or(args.last());
        let (least, expected) =
            (if is_open { "at least " } else { "" }, counted(params.len(), "argument"));
        let message = format!("{} takes {least}{expected}, not {}", self.quote(callee), args.len());
        let ty = self.package.types.intern(TypeKind::Func(signature));
        let fact = format!("it is a {}", self.show(ty));
        self.error(culprit.map_or(call.close().into(), |arg| arg.span()), message).because(fact);
        None
    }

    fn conversion(&mut self, ty: Type, type_span: Span, call: Call) -> Option<Operand> {
        let (&[arg], false) = (&self.file[call.args], call.spreads) else {
            self.discard_all(call.args);
            return self.fail(
                call.close(),
                format!("a conversion to {} takes one value, and no `...`", self.show(ty)),
            );
        };
        let mut operand = self.value_toward(arg, ty)?;
        if let TypeKind::Constraint(_) = self.shape(ty) {
            self.check_value_type(ty, type_span);
            return None;
        }
        if let Mode::Constant(id) = operand.mode {
            if self.can_be_constant(ty) {
                return self.convert_constant(operand, id, ty, call.span);
            }
            if self.is_param(ty) {
                return self.convert_constant_to_param(operand, ty, call);
            }
        }
        let written = operand;
        if operand.ty.is_untyped() {
            let keeps_own_type = matches!(operand.mode, Mode::Constant(_));
            match self
                .adapt(&mut operand, if keeps_own_type { written.ty.or_default() } else { ty })
            {
                Ok(()) => {}
                Err(Misfit::Kind) => return self.report_conversion(written, ty),
                Err(_) => self.make_typed(&mut operand)?,
            }
        }
        if !self.is_convertible(operand.ty, ty) {
            return self.report_conversion(written, ty);
        }
        self.operand(Mode::Value, ExprKind::Convert(operand.expr), ty, call.open, call.span)
    }

    fn convert_constant(
        &mut self,
        operand: Operand,
        id: tree::ConstId,
        ty: Type,
        span: Span,
    ) -> Option<Operand> {
        if self.is(operand.ty, Class::INTEGER) && self.is(ty, Class::STRING) {
            let value = &mut self.body.constants[id];
            let code = value.as_i64().and_then(|code| char::from_u32(code.try_into().ok()?));
            *value = code.unwrap_or(char::REPLACEMENT_CHARACTER).to_string().into_bytes().into();
        }
        match self.fit(id, ty) {
            Ok(()) => self.folded(Operand { ty, span, ..operand }, id),
            Err(Misfit::Kind) => self.report_conversion(operand, ty),
            Err(misfit) => {
                self.report_misfit(operand.span, &self.describe(operand), ty, misfit);
                None
            }
        }
    }

    fn convert_constant_to_param(
        &mut self,
        mut operand: Operand,
        ty: Type,
        call: Call,
    ) -> Option<Operand> {
        let (value, from) = (self.constant(operand)?.clone(), operand.ty);
        let mut all_represent = true;
        let is_allowed = self.holds_for_all(ty, |this, to| match this.shape(to) {
            TypeKind::Basic(basic) if value.clone().fit(basic).is_ok() => true,
            shape => {
                all_represent = false;
                match shape {
                    TypeKind::Basic(basic) => {
                        basic == Basic::String && this.is(from, Class::INTEGER)
                    }
                    _ => this.is(from, Class::STRING) && this.is_convertible(Type::STRING, to),
                }
            }
        });
        if !is_allowed {
            return self.report_conversion(operand, ty);
        }
        if all_represent {
            self.body.exprs[operand.expr].ty = ty;
        } else {
            self.make_typed(&mut operand)?;
        }
        self.operand(Mode::Value, ExprKind::Convert(operand.expr), ty, call.open, call.span)
    }

    #[cold]
    fn report_conversion(&mut self, operand: Operand, ty: Type) -> Option<Operand> {
        if let Some(minor) = self.array_conversion_version(operand.ty, ty) {
            self.require(minor, operand.span, "this conversion of a slice");
            return None;
        }
        let reason = self.why_unassignable(operand.ty.or_default(), ty);
        let message =
            format!("{} cannot be converted to {}", self.describe(operand), self.show(ty));
        reason.explain(self.error(operand.span, message));
        None
    }
}
