//! The functions of the package `unsafe`.

use gannet_syntax::{self as syntax, ExprKind as Syntax};
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::check::decl::resolve::Form;
use crate::check::expr::builtin::Outcome;
use crate::check::expr::call::{Call, Operands};
use crate::check::expr::operand::Operand;
use crate::check::scope::Target;
use crate::package::State;
use crate::query::{Found, Layout, Members, Query};
use crate::tree::Builtin;
use crate::{Entity, EntityData, EntityKind, Type, TypeKind};

impl Checker<'_> {
    pub(super) fn unsafe_builtin(
        &mut self,
        builtin: Builtin,
        name: &str,
        args: &mut [Operand],
    ) -> Option<Outcome> {
        let byte_pointer = self.package.types.pointer(Type::BYTE);
        let ty = match builtin {
            Builtin::Sizeof | Builtin::Alignof => {
                self.make_typed(&mut args[0])?;
                return self.layout_fact(args[0], args[0].ty, |this, ty| {
                    let (size, align) = this.size_and_align(ty);
                    if builtin == Builtin::Sizeof { size } else { align.into() }
                });
            }
            Builtin::Add => {
                self.assign(&mut args[0], Type::UNSAFE_POINTER, "as the argument")?;
                self.expect_integer(&mut args[1], "an offset")?;
                Type::UNSAFE_POINTER
            }
            Builtin::Slice => {
                let element =
                    self.expect_shape(args[0], name, "a pointer", |shape| match shape {
                        TypeKind::Pointer(element) => Some(element),
                        _ => None,
                    })?;
                self.expect_length(&mut args[1])?;
                self.package.types.intern(TypeKind::Slice(element))
            }
            Builtin::SliceData => {
                let element = self.slice_element(args[0], name)?;
                self.package.types.pointer(element)
            }
            Builtin::String => {
                self.assign(&mut args[0], byte_pointer, "as the argument")?;
                self.expect_length(&mut args[1])?;
                Type::STRING
            }
            _ => {
                self.assign(&mut args[0], Type::STRING, "as the argument").map(|()| byte_pointer)?
            }
        };
        Some(Outcome::Value(ty))
    }

    /// Whether the one argument is a function whose signature is being worked out, or a variable
    /// that takes its type from one. Its size is known all the same: a function value is a pointer.
    pub(super) fn is_function_in_progress(&mut self, call: Call) -> bool {
        let &[arg] = &self.file[call.args] else { return false };
        let Some(mut entity) = self.named_entity(arg) else { return false };
        if let Some(declaration) = self.pending_declaration(entity)
            && let Form::Var(decl @ syntax::VarDecl { ty: None, .. }, index) = declaration.form
            && decl.names.len() == decl.values.len()
            && self.file.ident(arg).is_some()
        {
            self.at_declaration(entity, declaration, |this| {
                entity = this.named_entity(this.file[decl.values][index]).unwrap_or(entity);
            });
        }
        let EntityData { kind, state, .. } = self.data(entity);
        matches!((kind, state), (EntityKind::Func { .. }, State::Resolving))
    }

    /// The entity that `id` names, with or without an index.
    fn named_entity(&mut self, mut id: syntax::ExprId) -> Option<Entity> {
        if let Syntax::Index { base, .. } = self.file[id].kind {
            id = base;
        }
        match self.lookup(self.file.ident(id)?.name)? {
            Target::Entity(entity) => Some(entity),
            _ => None,
        }
    }

    fn expect_length(&mut self, arg: &mut Operand) -> Option<()> {
        self.expect_integer(arg, "a length")?;
        match self.constant(*arg) {
            Some(value) if value.as_i64().is_none_or(i64::is_negative) => self.fail(
                arg.span,
                format!("a length must be from 0 to the greatest int, and this is {value}"),
            ),
            _ => Some(()),
        }
    }

    /// Checks the argument of `unsafe.Offsetof`. `depth` becomes the number of fields in its chain.
    pub(super) fn offset_of(
        &mut self,
        args: &mut Operands,
        id: syntax::ExprId,
        depth: &mut u8,
    ) -> Option<Outcome> {
        let span = self.span(id);
        let Syntax::Selector { base, name, dot } = self.file[self.file.unparen(id)].kind else {
            self.discard(id);
            return self.fail(span, "`unsafe.Offsetof` needs a field, as in `x.f`");
        };
        let operand = self.value(base)?;
        let (ty, _) = self.behind_pointer(operand.ty);
        let mut selection = self.selection(ty, name)?;
        let Found::Field(index, _) = selection.found else {
            return self.fail(span, format!("`{}` is a method, and has no offset", name.name));
        };
        if selection.is_indirect {
            return self.fail(
                span,
                format!(
                    "`{}` is reached through an embedded pointer, and has no offset",
                    name.name
                ),
            );
        }
        args.push(self.selected(operand, &selection, name, dot, span)?);
        selection.path.push(index);
        *depth = u8::try_from(selection.path.len())
            .ok()
            .or_else(|| self.fail(span, "the field is embedded too deeply"))?;
        self.layout_fact(operand, ty, |this, mut ty| {
            selection.path.iter().fold(0, |sum: u64, &index| {
                let offset = this.field_offset(ty, index as usize);
                if let TypeKind::Struct(fields) = this.shape(ty) {
                    ty = this.types().fields(fields)[index as usize].ty;
                }
                sum.saturating_add(offset)
            })
        })
    }

    /// A number that `measure` gives for `ty`: a constant, unless type parameters decide the layout.
    fn layout_fact(
        &mut self,
        operand: Operand,
        ty: Type,
        measure: impl FnOnce(&mut Self, Type) -> u64,
    ) -> Option<Outcome> {
        if !self.is_finite(ty, operand.span) {
            return None;
        }
        if self.layout_varies(ty, &mut FxHashSet::default()) {
            return Some(Outcome::Value(Type::UINTPTR));
        }
        match i64::try_from(measure(self, ty)) {
            Ok(value) => Some(Outcome::Constant(value.into(), Type::UINTPTR)),
            Err(_) => self
                .fail(operand.span, format!("{} is too large to measure", self.describe(operand))),
        }
    }

    fn layout_varies(&mut self, ty: Type, seen: &mut FxHashSet<Type>) -> bool {
        self.types().has_params(ty)
            && seen.insert(ty)
            && match self.shape(ty) {
                TypeKind::Array(element, _) => self.layout_varies(element, seen),
                TypeKind::Struct(fields) => (0..fields.len())
                    .any(|index| self.layout_varies(self.types().fields(fields)[index].ty, seen)),
                shape => matches!(shape, TypeKind::Param(_)),
            }
    }
}
