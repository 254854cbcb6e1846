//! Checks on a type that need the contents of declarations, and so wait until none is in progress.

use gannet_base::{Span, name};
use gannet_target::library::KnownType;
use rustc_hash::FxHashSet;

use crate::check::Checker;
use crate::query::{Layout, Query};
use crate::{Basic, Entity, EntityData, List, Type, TypeKind};

/// No type may be this large: it would not fit in the address space.
const MAX_TYPE_SIZE: u64 = 1 << 50;
/// The linker's limit on the size of one variable.
const MAX_GLOBAL_SIZE: u64 = 2_000_000_000;
/// The runtime's limit on the size of a channel's element.
const MAX_CHANNEL_ELEMENT: u64 = u16::MAX as u64;

#[derive(Clone, Copy)]
pub enum Check {
    /// Values can have the type: it is not a constraint.
    ValueType(Type),
    MapKey(Type),
    EmbeddedField(Type),
    ChannelElement(Type),
    Size(Type),
    /// The argument at `index` satisfies the constraint of its parameter.
    Argument {
        params: List<Type>,
        args: List<Type>,
        index: usize,
    },
}

#[derive(Default)]
pub(super) struct Queue {
    checks: std::collections::VecDeque<(Check, Span, usize)>,
    /// Pairs of a type and a constraint that it is known to satisfy.
    satisfied: FxHashSet<(Type, Type)>,
}

impl Checker<'_> {
    pub fn defer(&mut self, check: Check, span: Span) {
        self.facts.deferred.checks.push_back((check, span, self.file_index));
    }

    pub fn has_deferred_checks(&self) -> bool {
        !self.facts.deferred.checks.is_empty()
    }

    pub fn run_deferred(&mut self) {
        while let Some((check, span, file)) = self.facts.deferred.checks.pop_front() {
            self.enter_file(file);
            match check {
                Check::ValueType(ty) => self.check_value_type(ty, span),
                Check::MapKey(ty) if !self.is_comparable(ty, false) => {
                    let message = format!("{} cannot be the key of a map", self.show(ty));
                    let reason = self.why_incomparable(ty, false);
                    self.error(span, message).because(reason);
                }
                Check::EmbeddedField(ty) => self.check_embedded_field(ty, span),
                Check::ChannelElement(ty) if self.size_of(ty, span) > MAX_CHANNEL_ELEMENT => {
                    self.late_error(span, "a channel's element must be smaller than 64 KiB");
                }
                Check::Size(ty) if self.size_of(ty, span) >= MAX_TYPE_SIZE => {
                    self.late_error(
                        span,
                        format!("{} is too large: a type must be under 2^50 bytes", self.show(ty)),
                    );
                }
                Check::Argument { params, args, index } => {
                    self.check_argument(params, args, index, span)
                }
                _ => {}
            }
        }
    }

    /// The size of `ty`, or zero if it is too deep to work out.
    fn size_of(&mut self, ty: Type, span: Span) -> u64 {
        if self.is_finite(ty, span) { self.size_and_align(ty).0 } else { 0 }
    }

    pub fn check_value_type(&mut self, ty: Type, span: Span) {
        if let TypeKind::Constraint(_) = self.shape(ty) {
            let message =
                format!("{} can only be a constraint, not the type of a value", self.show(ty));
            self.error(span, message).because("it lists types, or embeds `comparable`");
        }
    }

    fn check_embedded_field(&mut self, ty: Type, span: Span) {
        let (base, is_pointer) = match self.kind(ty) {
            TypeKind::Pointer(base) => (base, true),
            _ => (ty, false),
        };
        let what = match self.shape(base) {
            TypeKind::Pointer(_) | TypeKind::Basic(Basic::UnsafePointer) => "a pointer type",
            TypeKind::Param(_) => "a type parameter",
            TypeKind::Interface(_) | TypeKind::Constraint(_) if is_pointer => {
                "a pointer to an interface"
            }
            _ => return,
        };
        self.error(span, format!("a struct cannot embed {what}"));
    }

    fn check_argument(&mut self, params: List<Type>, args: List<Type>, index: usize, span: Span) {
        let (param, arg) = (self.types().list(params)[index], self.types().list(args)[index]);
        if self.is_off_heap(arg) {
            self.late_error(
                span,
                format!("{} cannot be allocated, so it cannot be a type argument", self.show(arg)),
            );
        }
        let written = self.constraint(param);
        let constraint = self.package.types.substitute(written, params, args);
        if self.facts.deferred.satisfied.contains(&(arg, constraint)) {
            return;
        }
        match self.satisfies(arg, constraint) {
            Ok(()) => _ = self.facts.deferred.satisfied.insert((arg, constraint)),
            Err(reason) => {
                let (arg, constraint, param) =
                    (self.show(arg), self.show(constraint), self.show(param));
                let message =
                    format!("{arg} does not satisfy {constraint}, the constraint of `{param}`");
                reason.explain(self.error(span, message));
            }
        }
    }

    /// Whether `ty` starts with the runtime's mark for memory that Go does not manage, as the
    /// incomplete types of C do.
    fn is_off_heap(&mut self, mut ty: Type) -> bool {
        loop {
            if let TypeKind::Named(entity, _) = self.kind(ty)
                && let EntityData { name, package: Some(path), .. } = *self.data(entity)
                && (path, name) == KnownType::NotInHeap.name()
            {
                return true;
            }
            ty = match self.shape(ty) {
                TypeKind::Struct(fields) if !fields.is_empty() => self.types().fields(fields)[0].ty,
                TypeKind::Array(element, _) => element,
                _ => return false,
            };
        }
    }

    pub fn check_global_size(&mut self, variable: Entity) {
        let &EntityData { name, ty, .. } = self.data(variable);
        let size = self.size_of(ty, self.declared_at(variable));
        if name != name!("_") && (MAX_GLOBAL_SIZE + 1..MAX_TYPE_SIZE).contains(&size) {
            let message =
                format!("`{name}` takes {size} bytes, and a variable can take at most 2 GB");
            self.late_error(self.declared_at(variable), message);
        }
    }
}
