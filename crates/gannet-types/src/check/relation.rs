//! Relations between types: implementing, assigning and converting.

use super::*;
use crate::query::{Found, Miss};
use crate::table::Contents;

/// Why a relation does not hold.
#[derive(Default)]
pub(super) struct Reason {
    pub fact: Option<(Span, String)>,
    pub hint: Option<String>,
}

impl From<String> for Reason {
    fn from(fact: String) -> Self {
        Self { fact: Some((Span::default(), fact)), hint: None }
    }
}

impl Reason {
    pub fn explain(self, problem: &mut Problem) {
        problem.notes.extend(self.fact);
        problem.hint = self.hint;
    }
}

impl Checker<'_> {
    /// Whether `ty` is, or is spelled with, a type whose mistake has been reported.
    pub(super) fn is_invalid(&mut self, ty: Type) -> bool {
        self.types().contains(ty, Contents::INVALID) || self.underlying(ty) == Type::INVALID
    }

    /// Whether `ty` is an interface. A type parameter is not.
    pub(super) fn is_interface(&mut self, ty: Type) -> bool {
        matches!(self.shape(ty), TypeKind::Interface(_) | TypeKind::Constraint(_))
    }

    pub(super) fn is_param(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Param(_))
    }

    /// Whether `ty` is a predeclared type, a defined type or a type parameter.
    pub(super) fn has_name(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Basic(_) | TypeKind::Named(..) | TypeKind::Param(_))
    }

    /// Whether `test` holds for each type that `ty` stands for. It does not for a type parameter
    /// that lists none.
    pub(super) fn holds_for_all(
        &mut self,
        ty: Type,
        mut test: impl FnMut(&mut Self, Type) -> bool,
    ) -> bool {
        let types = self.specific_types(ty);
        !types.is_empty() && types.into_iter().all(|ty| test(self, ty))
    }

    /// What `pick` gives for the underlying type of each type that `ty` stands for, if they agree.
    pub(super) fn common<T: PartialEq>(
        &mut self,
        ty: Type,
        mut pick: impl FnMut(&mut Self, TypeKind) -> Option<T>,
    ) -> Option<T> {
        let mut picks = self.specific_types(ty).into_iter().map(|ty| {
            let shape = self.shape(ty);
            pick(self, shape)
        });
        let first = picks.next()??;
        picks.all(|pick| pick.as_ref() == Some(&first)).then_some(first)
    }

    /// The underlying type that all the types which `ty` stands for share. Channels may differ in
    /// direction, as long as one direction is open in all of them.
    #[inline]
    pub(super) fn core(&mut self, ty: Type) -> Option<TypeKind> {
        match self.shape(ty) {
            TypeKind::Param(_) => self.core_of_param(ty),
            shape => Some(shape),
        }
    }

    fn core_of_param(&mut self, param: Type) -> Option<TypeKind> {
        let mut shapes = self.specific_types(param).into_iter().map(|ty| self.shape(ty));
        let first = shapes.next()?;
        shapes.try_fold(first, |core, next| match (core, next) {
            (TypeKind::Chan(ChanDir::Both, a), TypeKind::Chan(_, b)) if a == b => Some(next),
            (TypeKind::Chan(_, a), TypeKind::Chan(ChanDir::Both, b)) if a == b => Some(core),
            _ => (core == next).then_some(core),
        })
    }

    pub(super) fn has_nil(&mut self, ty: Type) -> bool {
        use TypeKind::*;
        self.holds_for_all(ty, |this, ty| match this.shape(ty) {
            Pointer(_) | Slice(_) | Map(..) | Chan(..) | Func(_) | Interface(_) | Constraint(_) => {
                true
            }
            kind => kind == Basic(crate::Basic::UnsafePointer) || kind == Invalid,
        })
    }

    /// The type of the method `member` in the method set of `ty`.
    pub(super) fn method_type(&mut self, ty: Type, member: Member) -> Option<Type> {
        let selection = self.select(ty, member).ok()?;
        let is_method = !matches!(selection.found, Found::Field(..))
            && !self.is_generic_method(selection.found)
            && !self.needs_address(&selection);
        is_method.then(|| self.member_type(selection.found))
    }

    /// The first of `methods` that `ty` lacks, or has with another type.
    fn missing_method(&mut self, ty: Type, methods: List<Field>) -> Option<Field> {
        (0..methods.len()).find_map(|index| {
            let wanted = self.types().fields(methods)[index];
            let is_there = match self.method_type(ty, wanted.member) {
                Some(actual) => {
                    actual == wanted.ty || self.is_invalid(actual) || self.is_invalid(wanted.ty)
                }
                None => self.has_invalid_parts(ty),
            };
            (!is_there).then_some(wanted)
        })
    }

    /// Whether `ty` may lack a member only because of a mistake that has been reported.
    pub(super) fn has_invalid_parts(&mut self, ty: Type) -> bool {
        let (base, _) = self.behind_pointer(ty);
        match self.shape(base) {
            TypeKind::Struct(fields) => self.types().fields(fields).to_vec().iter().any(|field| {
                let (embedded, _) = self.behind_pointer(field.ty);
                field.embedded && self.is_invalid(embedded)
            }),
            TypeKind::Param(_) => self.constraint(base) == Type::INVALID,
            shape => shape == TypeKind::Invalid,
        }
    }

    pub(super) fn has_methods(&mut self, ty: Type, methods: List<Field>) -> Result<(), Reason> {
        self.missing_method(ty, methods).map_or(Ok(()), |wanted| Err(self.why_missing(ty, wanted)))
    }

    #[cold]
    fn why_missing(&mut self, ty: Type, wanted: Field) -> Reason {
        let (name, shown) = (wanted.member.name, self.show(ty));
        let (base, is_pointer) = self.behind_pointer(ty);
        let selection = match self.select(ty, wanted.member) {
            Ok(selection) => selection,
            Err(Miss::Ambiguous) => {
                return format!("{shown} embeds `{name}` twice at the same depth").into();
            }
            Err(_) if is_pointer && self.type_set(base).is_some() => {
                return format!(
                    "{shown} is a pointer to an interface or type parameter, and has no methods"
                )
                .into();
            }
            Err(_) => {
                let hint = self.similar_member(ty, wanted.member);
                return Reason { hint, ..format!("{shown} has no method `{name}`").into() };
            }
        };
        let place = match selection.found {
            Found::Field(..) => {
                return format!("`{name}` is a field of {shown}, not a method").into();
            }
            found @ Found::Method(method, _) if self.is_generic_method(found) => {
                let fact = format!(
                    "the method `{name}` has type parameters, so it satisfies no interface"
                );
                return Reason { fact: Some((self.declared_at(method), fact)), hint: None };
            }
            Found::Method(method, _) => self.declared_at(method),
            Found::Abstract(_) => Span::default(),
        };
        let actual = self.member_type(selection.found);
        if actual == wanted.ty {
            let hint = Some(format!("use a pointer: *{shown} has the method"));
            return Reason {
                fact: Some((place, format!("the method `{name}` has a pointer receiver"))),
                hint,
            };
        }
        let fact = format!(
            "the method `{name}` is {}, and must be {}",
            self.show(actual),
            self.show(wanted.ty)
        );
        Reason { fact: Some((place, fact)), hint: None }
    }

    pub(super) fn implements(&mut self, ty: Type, interface: Type, methods: List<Field>) -> bool {
        if methods.is_empty() || self.implementations.contains(&(ty, interface)) {
            return true;
        }
        let implements = self.missing_method(ty, methods).is_none();
        self.implementations.extend(implements.then_some((ty, interface)));
        implements
    }

    /// Whether a value of the type `from`, which is not untyped, can be assigned to the type `to`.
    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> bool {
        if from == to {
            return true;
        }
        let one_is_unnamed = !self.has_name(from) || !self.has_name(to);
        let holds = match (self.shape(from), self.shape(to)) {
            (_, TypeKind::Interface(methods)) => self.implements(from, to, methods),
            (_, TypeKind::Constraint(_)) => self.satisfies(from, to).is_ok(),
            (_, TypeKind::Param(_)) => {
                !self.has_name(from)
                    && self.holds_for_all(to, |this, to| this.is_assignable(from, to))
            }
            (TypeKind::Param(_), _) => {
                one_is_unnamed
                    && self.holds_for_all(from, |this, from| this.is_assignable(from, to))
            }
            (TypeKind::Chan(ChanDir::Both, a), TypeKind::Chan(_, b)) => one_is_unnamed && a == b,
            (a, b) => one_is_unnamed && a == b,
        };
        holds || self.is_invalid(from) || self.is_invalid(to)
    }

    /// Why a value of the type `from` cannot be assigned to the type `to`.
    #[cold]
    pub(super) fn why_unassignable(&mut self, from: Type, to: Type) -> Reason {
        if let TypeKind::Interface(methods) = self.shape(to) {
            return self.has_methods(from, methods).err().unwrap_or_default();
        }
        let shown = self.show(to);
        let hint = if self.is_interface(from) && self.is_assignable(to, from) {
            format!("a type assertion, `.({shown})`, gets the value out of the interface")
        } else if self.kind(to) == TypeKind::Pointer(from) {
            "`&` takes the address of a value".into()
        } else if self.kind(from) == TypeKind::Pointer(to) {
            "`*` gives the value that a pointer points to".into()
        } else if self.show(from) == shown {
            "these are different types with the same name".into()
        } else if self.has_name(to) && !self.is(to, Class::STRING) && self.is_convertible(from, to)
        {
            format!("convert it with `{shown}(...)`")
        } else {
            return Reason::default();
        };
        Reason { fact: None, hint: Some(hint) }
    }

    /// Whether a value of the type `from` that is not a constant can be converted to the type `to`.
    pub(super) fn is_convertible(&mut self, from: Type, to: Type) -> bool {
        if self.is_assignable(from, to) {
            return true;
        }
        if self.is_param(from) {
            return self.holds_for_all(from, |this, from| this.is_convertible(from, to));
        }
        if self.is_param(to) {
            return self.holds_for_all(to, |this, to| this.is_convertible(from, to));
        }
        if let (TypeKind::Pointer(a), TypeKind::Pointer(b)) = (self.kind(from), self.kind(to))
            && self.have_same_structure(a, b)
        {
            return true;
        }
        let both = |this: &mut Self, class| this.is(from, class) && this.is(to, class);
        both(self, Class::REAL)
            || both(self, Class::COMPLEX)
            || self.have_same_structure(from, to)
            || self.is(to, Class::STRING)
                && (self.is(from, Class::INTEGER) || self.is_text_slice(from))
            || self.is(from, Class::STRING) && self.is_text_slice(to)
            || self.is_unsafe_conversion(from, to)
            || self.is_unsafe_conversion(to, from)
            || self.array_conversion_version(from, to).is_some_and(|minor| minor <= self.language())
    }

    fn have_same_structure(&mut self, a: Type, b: Type) -> bool {
        let (a, b) = (self.underlying(a), self.underlying(b));
        !self.is_param(a)
            && self.package.types.without_tags(a) == self.package.types.without_tags(b)
    }

    fn is_text_slice(&mut self, ty: Type) -> bool {
        matches!(self.shape(ty), TypeKind::Slice(element) if matches!(self.underlying(element), Type::BYTE | Type::RUNE))
    }

    fn is_unsafe_conversion(&mut self, a: Type, b: Type) -> bool {
        self.underlying(a) == Type::UNSAFE_POINTER
            && matches!(self.shape(b), TypeKind::Pointer(_) | TypeKind::Basic(Basic::Uintptr))
    }

    /// If this converts a slice to an array or a pointer to one, the `N` of the `go1.N` that allowed it.
    pub(super) fn array_conversion_version(&mut self, from: Type, to: Type) -> Option<u32> {
        let TypeKind::Slice(element) = self.shape(from) else { return None };
        let (array, is_pointer) = self.behind_pointer(to);
        matches!(self.shape(array), TypeKind::Array(it, _) if it == element)
            .then_some(if is_pointer { 17 } else { 20 })
    }

    /// Why `==` is not allowed on `ty`.
    #[cold]
    pub(super) fn why_incomparable(&mut self, ty: Type, strictly: bool) -> String {
        let shown = self.show(ty);
        match self.shape(ty) {
            TypeKind::Slice(_) => "slices can only be compared with nil".into(),
            TypeKind::Map(..) => "maps can only be compared with nil".into(),
            TypeKind::Func(_) => "functions can only be compared with nil".into(),
            TypeKind::Param(_) => {
                format!("the constraint of {shown} allows types that are not comparable")
            }
            TypeKind::Array(element, _) => {
                format!("its elements, of type {}, are not comparable", self.show(element))
            }
            TypeKind::Struct(fields) => {
                let fields = self.types().fields(fields).to_vec();
                let culprit = fields.iter().find(|field| !self.is_comparable(field.ty, strictly));
                culprit.map_or(shown, |it| {
                    format!(
                        "its field `{}`, of type {}, is not comparable",
                        it.member.name,
                        self.show(it.ty)
                    )
                })
            }
            _ => "before go1.20, interfaces do not satisfy `comparable`".into(),
        }
    }

    /// Whether an interface value of the type `interface` can hold a `ty`.
    pub(super) fn can_hold(&mut self, interface: Type, ty: Type) -> Result<(), Reason> {
        match self.shape(interface) {
            TypeKind::Interface(methods)
                if self.type_set(ty).is_none() && !self.implements(ty, interface, methods) =>
            {
                self.has_methods(ty, methods)
            }
            _ => Ok(()),
        }
    }
}
