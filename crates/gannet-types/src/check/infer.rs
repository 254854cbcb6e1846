//! Infers the type arguments that a use of a generic function leaves out.

use super::call::{Argument, Call};
use super::unify::{Equations, Match};
use super::*;

/// One use of a generic function, with the type parameters that stand for its arguments.
#[derive(Clone, Copy)]
struct Use {
    generic: GenericFunc,
    params: List<Type>,
    /// The function's type in terms of `params`.
    ty: Type,
}

impl Checker<'_> {
    /// Checks `generic[indices]`.
    pub(super) fn with_type_arguments(
        &mut self,
        generic: GenericFunc,
        indices: syntax::List<syntax::ExprId>,
        span: Span,
    ) -> Option<Meaning> {
        let args = self.type_arguments(indices)?;
        let (name, (params, _)) = (self.data(generic.entity).name, self.generic_signature(generic));
        if let Some(&extra) = self.file[indices].get(params.len()) {
            let expected = counted(params.len(), "type argument");
            return self
                .fail(self.span(extra), format!("`{name}` takes {expected}, not {}", args.len()));
        }
        let generic = GenericFunc { args: self.package.types.intern_list(&args), span, ..generic };
        if args.len() < params.len() {
            return Some(Meaning::GenericFunc(generic));
        }
        self.instantiate(generic, &self.file[indices]).map(Meaning::Value)
    }

    /// The type parameters that `generic` needs arguments for, and its type in terms of them.
    pub(super) fn generic_signature(&mut self, generic: GenericFunc) -> (List<Type>, Type) {
        match generic.selector {
            Some(selector) => (self.selected_arguments(selector).1, self.body.exprs[selector].ty),
            None => (self.data(generic.entity).params, self.data(generic.entity).ty),
        }
    }

    /// The instance of a function that has all its type arguments, some of which are `written`.
    fn instantiate(&mut self, generic: GenericFunc, written: &[syntax::ExprId]) -> Option<Operand> {
        let GenericFunc { entity, args: own, selector, span } = generic;
        self.require(18, span, "an instance of a generic function");
        let &EntityData { ty, params, .. } = self.data(entity);
        let inherited = selector.map_or(List::EMPTY, |it| self.selected_arguments(it).0);
        let args = self.package.types.join_lists(inherited, own);
        for index in 0..own.len() {
            let span = written.get(index).map_or(span, |&id| self.span(id));
            self.note_argument(params, args, inherited.len() + index, span);
        }
        if let Some(expr) = selector {
            let ty = self.set_method_arguments(expr, args)?;
            return self.within_depth(ty, span).map(|ty| Operand {
                mode: Mode::Value,
                ty,
                expr,
                span,
            });
        }
        let ty = self.package.types.substitute(ty, params, args);
        self.within_depth(ty, span)?;
        self.operand(Mode::Value, ExprKind::Func(entity, args), ty, span.start, span)
    }

    /// The instance of a function that is not called. `target` is the type that it is assigned to.
    pub(super) fn infer_from_target(
        &mut self,
        generic: GenericFunc,
        target: Option<Type>,
    ) -> Option<Operand> {
        let target = target.and_then(|target| self.function_target(target));
        if target.is_none() && generic.args.is_empty() {
            let message =
                format!("the generic function {} needs type arguments", self.quote(generic.span));
            return self.fail(generic.span, message);
        }
        let mut equations = Equations::default();
        let this_use = self.begin_use(&mut equations, generic, true);
        if let Some(target) = target {
            self.require(21, generic.span, "inferring type arguments from an assignment");
            self.equate(&mut equations, target, this_use.ty, generic.span)?;
        }
        self.apply_constraints(&mut equations, generic.span)?;
        self.finish_use(&mut equations, this_use, generic.span)
    }

    /// The function type that a value must have to be assigned to `target`, if there is just one.
    fn function_target(&mut self, target: Type) -> Option<Type> {
        match (self.shape(target), self.core(target)?) {
            (TypeKind::Func(_), _) => Some(target),
            (_, core @ TypeKind::Func(_)) if self.config.release >= Release::Go1_27 => {
                Some(self.package.types.intern(core))
            }
            _ => None,
        }
    }

    /// Replaces the generic functions of a call by their instances. `params` matches `args`.
    pub(super) fn infer_call(
        &mut self,
        callee: &mut Argument,
        args: &mut [Argument],
        params: &[Type],
        call: Call,
    ) -> Option<()> {
        let mut equations = Equations::default();
        let mut params = TypeVec::from_slice(params);
        let mut callee_use = None;
        if let Argument::Generic(generic) = *callee {
            // In a recursive call, the arguments' types mention the function's own parameters.
            let (declared, _) = self.generic_signature(generic);
            let this_use =
                self.begin_use(&mut equations, generic, declared == self.site.type_params);
            params
                .iter_mut()
                .for_each(|it| *it = self.package.types.substitute(*it, declared, this_use.params));
            callee_use = Some(this_use);
        }
        let uses: Vec<_> = args
            .iter()
            .map(|&arg| match arg {
                Argument::Generic(generic) => {
                    let minor = if generic.args.is_empty() { 21 } else { 18 };
                    self.require(
                        minor,
                        generic.span,
                        "inferring the type arguments of an argument",
                    );
                    Some(self.begin_use(&mut equations, generic, true))
                }
                Argument::Value(_) => None,
            })
            .collect();
        let mut untyped = Vec::new();
        for ((&arg, this_use), &param) in args.iter().zip(&uses).zip(&params) {
            match (arg, this_use) {
                (_, Some(this_use)) => {
                    self.equate(&mut equations, param, this_use.ty, arg.span())?
                }
                (Argument::Value(operand), _) if operand.ty.is_untyped() => {
                    untyped.push((param, operand))
                }
                (Argument::Value(operand), _) if self.is_open(&equations, param) => {
                    self.equate(&mut equations, param, operand.ty, operand.span)?;
                }
                _ => {}
            }
        }
        let end = call.close().into();
        self.apply_constraints(&mut equations, call.span)?;
        self.apply_defaults(&mut equations, &untyped)?;
        for (slot, this_use) in
            std::iter::once(callee).chain(args).zip([callee_use].into_iter().chain(uses))
        {
            if let Some(this_use) = this_use {
                *slot = Argument::Value(self.finish_use(&mut equations, this_use, end)?);
            }
        }
        Some(())
    }

    /// Whether `ty` mentions a parameter whose argument is not written.
    fn is_open(&self, equations: &Equations, ty: Type) -> bool {
        self.types().has_params(ty)
            && self.types().params_in(ty).iter().any(|&it| equations.is_inferred(it))
    }

    /// Adds the function's type parameters to the unknowns, under new identities if `renames`.
    fn begin_use(&mut self, equations: &mut Equations, generic: GenericFunc, renames: bool) -> Use {
        let (declared, ty) = self.generic_signature(generic);
        let params = if renames { self.rename(declared, List::EMPTY) } else { declared };
        let written = self.types().list(generic.args);
        for (index, &param) in self.types().list(params).iter().enumerate() {
            equations.add_unknown(param, written.get(index).copied());
        }
        Use { generic, params, ty: self.package.types.substitute(ty, declared, params) }
    }

    /// Arguments for all of `params`: first those that are `known`, then a copy of each other one.
    pub(super) fn rename(&mut self, params: List<Type>, known: List<Type>) -> List<Type> {
        let originals = TypeVec::from_slice(&self.types().list(params)[known.len()..]);
        let copy = |&original: &Type| {
            self.package.add_type_param(Name::new(&self.show(original)), Pos::NONE)
        };
        let (entities, types): (Vec<_>, Vec<_>) = originals.iter().map(copy).unzip();
        let copies = self.package.types.intern_list(&types);
        let renamed = self.package.types.join_lists(known, copies);
        for (entity, original) in entities.into_iter().zip(originals) {
            let constraint = self.constraint(original);
            self.package.entities[entity].inner =
                self.package.types.substitute(constraint, params, renamed);
        }
        renamed
    }

    fn equate(
        &mut self,
        equations: &mut Equations,
        param: Type,
        arg: Type,
        span: Span,
    ) -> Option<()> {
        if self.unify(equations, param, arg, Match::Assignable) {
            return Some(());
        }
        let known = self.with_solutions(equations, param);
        let mut message = format!(
            "{} ({}) does not match {}",
            self.quote(span),
            self.show(arg),
            self.show(param)
        );
        if known != param {
            message += &format!(", which here is {}", self.show(known));
        }
        self.fail(span, message)
    }

    /// Learns what the constraints imply, until they imply nothing new.
    fn apply_constraints(&mut self, equations: &mut Equations, span: Span) -> Option<()> {
        loop {
            let unsolved = equations.unsolved();
            for param in equations.unknowns() {
                self.apply_constraint(equations, param, span)?;
            }
            if equations.unsolved() == unsolved {
                return Some(());
            }
        }
    }

    fn apply_constraint(
        &mut self,
        equations: &mut Equations,
        param: Type,
        span: Span,
    ) -> Option<()> {
        let set = self.type_set(param).unwrap_or_default();
        let Some(solution) = equations.solution(param) else {
            if let &[only] = self.types().list(set.terms.unwrap_or_default())
                && !self.split_term(only).1
            {
                equations.solve(param, only);
            }
            return Some(());
        };
        let constraint = self.constraint(param);
        let pattern = match self.specific_types(param)[..] {
            [only] => Some(only),
            _ => self.core(param).map(|core| self.package.types.intern(core)),
        };
        let mut fits =
            pattern.is_none_or(|pattern| self.unify(equations, solution, pattern, Match::Loose));
        let is_known = !self.types().has_params(constraint)
            && self.implementations.contains(&(solution, constraint));
        let methods = if is_known { List::EMPTY } else { set.methods };
        for wanted in self.types().fields(methods).to_vec() {
            // A method that is missing is reported when the constraint is checked.
            if let Some(actual) = self.method_type(solution, wanted.member) {
                fits &= self.unify(equations, actual, wanted.ty, Match::Exact);
            }
        }
        if fits {
            return Some(());
        }
        let (solution, constraint, param) =
            (self.show(solution), self.show(constraint), self.show(param));
        self.fail(
            span,
            format!("{solution} does not satisfy {constraint}, the constraint of `{param}`"),
        )
    }

    /// Solves each parameter that only untyped constants were passed for.
    fn apply_defaults(
        &mut self,
        equations: &mut Equations,
        untyped: &[(Type, Operand)],
    ) -> Option<()> {
        let mut widest = gannet_base::IndexMap::<Type, Operand>::default();
        for &(param, operand) in untyped {
            if operand.ty == Type::NIL
                || !equations.is_inferred(param)
                || equations.solution(param).is_some()
            {
                continue;
            }
            let known = widest.entry(param).or_insert(operand);
            if known.ty != operand.ty
                && !(known.ty.is_untyped_number() && operand.ty.is_untyped_number())
            {
                let (first, second, param) =
                    (self.describe(*known), self.describe(operand), self.show(param));
                return self.fail(
                    operand.span,
                    format!("no type for `{param}` suits both {first} and {second}"),
                );
            }
            known.ty = known.ty.max(operand.ty);
        }
        widest
            .into_iter()
            .for_each(|(param, operand)| equations.solve(param, operand.ty.or_default()));
        Some(())
    }

    /// `ty` with each solved unknown replaced by its solution, once.
    fn with_solutions(&mut self, equations: &Equations, ty: Type) -> Type {
        if !self.types().has_params(ty) {
            return ty;
        }
        let unknowns = equations.unknowns();
        let solutions: TypeVec =
            unknowns.iter().map(|&it| equations.solution(it).unwrap_or(it)).collect();
        let types = &mut self.package.types;
        let (unknowns, solutions) = (types.intern_list(&unknowns), types.intern_list(&solutions));
        types.substitute(ty, unknowns, solutions)
    }

    fn finish_use(
        &mut self,
        equations: &mut Equations,
        this_use: Use,
        span: Span,
    ) -> Option<Operand> {
        let mut args = TypeVec::new();
        for param in self.types().to_vec(this_use.params) {
            // Solutions mention other unknowns. Without a cycle, each round settles at least one.
            let mut arg = param;
            for _ in 0..equations.unknowns().len() {
                match self.with_solutions(equations, arg) {
                    next if next == arg => break,
                    next => arg = next,
                }
            }
            if self.types().has_params(arg)
                && self.types().params_in(arg).iter().any(|&it| equations.is_unknown(it))
            {
                let (name, param) = (self.data(this_use.generic.entity).name, self.show(param));
                self.error(
                    span,
                    format!("cannot infer the type argument for `{param}` of `{name}`"),
                )
                .hint(format!("write it out, as in `{name}[...]`"));
                return None;
            }
            args.push(arg);
        }
        let args = self.package.types.intern_list(&args);
        self.instantiate(GenericFunc { args, ..this_use.generic }, &[])
    }
}
