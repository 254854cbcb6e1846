//! The built-in functions.

use gannet_syntax as syntax;

use crate::check::Checker;
use crate::check::expr::call::{Call, Operands};
use crate::check::expr::operand::{Class, Meaning, Mode, Operand};
use crate::check::report::counted;
use crate::query::{Layout, Members, Query};
use crate::tree::{Builtin, ExprKind};
use crate::universe::BUILTINS;
use crate::{Basic, ChanDir, Constant, Type, TypeKind};

/// The least and the greatest number of arguments.
fn arity(builtin: Builtin) -> (usize, usize) {
    use Builtin::*;
    match builtin {
        Recover => (0, 0),
        Print | Println => (0, usize::MAX),
        Append | Max | Min => (1, usize::MAX),
        Make => (1, 3),
        Complex | Copy | Delete | Add | Slice | String => (2, 2),
        _ => (1, 1),
    }
}

/// Whether a call may stand as a statement.
pub fn has_effect(builtin: Builtin) -> bool {
    use Builtin::*;
    matches!(builtin, Clear | Close | Copy | Delete | Panic | Print | Println | Recover)
}

/// What a call gives.
pub(super) enum Outcome {
    Constant(Constant, Type),
    Value(Type),
}

impl Checker<'_> {
    pub fn builtin(&mut self, builtin: Builtin, call: Call) -> Option<Operand> {
        let &(_, name, minor) = BUILTINS.iter().find(|(it, ..)| *it == builtin)?;
        self.require(minor, call.span, name);
        if matches!(builtin, Builtin::Sizeof | Builtin::Alignof)
            && self.is_function_in_progress(call)
        {
            let (size, _) = self.size_and_align(Type::UNSAFE_POINTER);
            return self.constant_operand((size as i64).into(), Type::UINTPTR, call.span);
        }
        let takes_syntax = matches!(builtin, Builtin::Make | Builtin::New | Builtin::Offsetof(_));
        let effects = self.body.effects;
        let mut args = Operands::new();
        if !takes_syntax {
            let written = self.arguments(call.args)?;
            args = self.operands_of(written)?;
        }
        let count = if takes_syntax { call.args.len() } else { args.len() };
        if self.check_arity(builtin, name, count, call).is_none() {
            if takes_syntax {
                self.discard_all(call.args);
            }
            return None;
        }
        let mut builtin = builtin;
        let outcome = match builtin {
            Builtin::Make => self.make(&mut args, call)?,
            Builtin::New => self.new_variable(&mut args, self.file[call.args][0])?,
            Builtin::Offsetof(ref mut depth) => {
                self.offset_of(&mut args, self.file[call.args][0], depth)?
            }
            Builtin::Len | Builtin::Cap => {
                self.length(builtin, &mut args[0], self.body.effects == effects)?
            }
            _ => self.builtin_on_values(builtin, name, &mut args, call)?,
        };
        match outcome {
            Outcome::Constant(value, ty) => self.constant_operand(value, ty, call.span),
            Outcome::Value(ty) => {
                self.body.effects += 1;
                let kind = ExprKind::Builtin(builtin, self.operand_list(&args), call.spreads);
                self.operand(Mode::Value, kind, ty, call.open, call.span)
            }
        }
    }

    fn check_arity(
        &mut self,
        builtin: Builtin,
        name: &str,
        count: usize,
        call: Call,
    ) -> Option<()> {
        if call.spreads && builtin != Builtin::Append {
            return self.fail(call.close(), format!("`{name}` takes no `...`"));
        }
        let (least, most) = arity(builtin);
        let expected = match count {
            _ if (least..=most).contains(&count) => return Some(()),
            _ if least == most => counted(least, "argument"),
            _ if count < least => format!("at least {}", counted(least, "argument")),
            _ => format!("at most {most} arguments"),
        };
        self.fail(call.span, format!("`{name}` takes {expected}, not {count}"))
    }

    fn builtin_on_values(
        &mut self,
        builtin: Builtin,
        name: &str,
        args: &mut [Operand],
        call: Call,
    ) -> Option<Outcome> {
        match builtin {
            Builtin::Append => return self.append(args, call),
            Builtin::Copy => return self.copy(args),
            Builtin::Complex => return self.complex(args),
            Builtin::Real | Builtin::Imag => return self.complex_part(builtin, name, &mut args[0]),
            Builtin::Min | Builtin::Max => return self.extreme(builtin, name, args),
            Builtin::Recover => return Some(Outcome::Value(Type::ANY)),
            Builtin::Clear => {
                let is_container = |shape| matches!(shape, TypeKind::Map(..) | TypeKind::Slice(_));
                self.expect_shape(args[0], name, "a map or a slice", |it| {
                    is_container(it).then_some(())
                })?;
            }
            Builtin::Close => {
                let can_send =
                    |shape| matches!(shape, TypeKind::Chan(ChanDir::Both | ChanDir::Send, _));
                self.expect_shape(args[0], name, "a channel that can send", |it| {
                    can_send(it).then_some(())
                })?;
            }
            Builtin::Delete => {
                let key = self.expect_shape(args[0], name, "a map", |shape| match shape {
                    TypeKind::Map(key, _) => Some(key),
                    _ => None,
                })?;
                self.assign(&mut args[1], key, "as the key")?;
            }
            Builtin::Panic => self.assign(&mut args[0], Type::ANY, "as the argument")?,
            Builtin::Print | Builtin::Println => {
                args.iter_mut().for_each(|arg| _ = self.make_typed(arg))
            }
            _ => return self.unsafe_builtin(builtin, name, args),
        }
        Some(Outcome::Value(Type::NO_VALUE))
    }

    /// What `pick` gives for each type that an argument stands for, which must be one thing.
    pub(super) fn expect_shape<T: PartialEq>(
        &mut self,
        arg: Operand,
        name: &str,
        what: &str,
        pick: impl Fn(TypeKind) -> Option<T>,
    ) -> Option<T> {
        self.common(arg.ty, |_, shape| pick(shape))
            .or_else(|| self.report_argument(arg, name, what))
    }

    #[cold]
    pub(super) fn report_argument<T>(&mut self, arg: Operand, name: &str, what: &str) -> Option<T> {
        self.fail(arg.span, format!("`{name}` needs {what}, and {} is not one", self.describe(arg)))
    }

    pub(super) fn slice_element(&mut self, arg: Operand, name: &str) -> Option<Type> {
        self.expect_shape(arg, name, "a slice", |shape| match shape {
            TypeKind::Slice(element) => Some(element),
            _ => None,
        })
    }

    fn append(&mut self, args: &mut [Operand], call: Call) -> Option<Outcome> {
        let element = self.slice_element(args[0], "append")?;
        if !call.spreads {
            args[1..].iter_mut().for_each(|arg| _ = self.assign(arg, element, "as the element"));
        } else if args.len() != 2 || call.args.len() != 2 {
            return self.fail(call.close(), "with `...`, `append` takes exactly two arguments");
        } else if element == Type::BYTE && self.is_bytes_or_string(args[1].ty) {
            self.make_typed(&mut args[1])?;
        } else {
            let slice = self.package.types.intern(TypeKind::Slice(element));
            self.assign(&mut args[1], slice, "before `...`");
        }
        Some(Outcome::Value(args[0].ty))
    }

    fn copy(&mut self, args: &mut [Operand]) -> Option<Outcome> {
        let element = self.slice_element(args[0], "copy")?;
        let is_text = self.is_bytes_or_string(args[1].ty);
        let source = if is_text { Type::BYTE } else { self.slice_element(args[1], "copy")? };
        if source != element {
            let (to, from) = (self.describe(args[0]), self.describe(args[1]));
            return self
                .fail(args[0].span, format!("`copy` needs the same elements in {to} and {from}"));
        }
        self.make_typed(&mut args[1])?;
        Some(Outcome::Value(Type::INT))
    }

    /// `len` or `cap`. `is_pure` says that the argument has no calls or receives.
    fn length(&mut self, builtin: Builtin, arg: &mut Operand, is_pure: bool) -> Option<Outcome> {
        let is_len = builtin == Builtin::Len;
        let (base, _) = self.behind_pointer(arg.ty);
        let known = match (self.shape(base), self.constant(*arg).and_then(Constant::as_bytes)) {
            (TypeKind::Array(_, len), _) if is_pure => Some(len),
            (_, Some(bytes)) if is_len => Some(bytes.len() as u64),
            _ => None,
        };
        if let Some(len) = known {
            return Some(Outcome::Constant((len as i64).into(), Type::INT));
        }
        let has_length = self.holds_for_all(arg.ty, |this, ty| match this.shape(ty) {
            TypeKind::Pointer(array) => matches!(this.shape(array), TypeKind::Array(..)),
            TypeKind::Array(..) | TypeKind::Slice(_) | TypeKind::Chan(..) => true,
            TypeKind::Map(..) | TypeKind::Basic(Basic::String) => is_len,
            _ => false,
        });
        if !has_length {
            let what = if is_len { "length" } else { "capacity" };
            return self.fail(arg.span, format!("{} has no {what}", self.describe(*arg)));
        }
        Some(Outcome::Value(Type::INT))
    }

    fn make(&mut self, args: &mut Operands, call: Call) -> Option<Outcome> {
        let (&first, sizes) = self.file[call.args].split_first()?;
        let ty = self.value_type(first);
        let checked: Vec<_> =
            sizes.iter().map(|&size| self.index_value(size, None, "a size")).collect();
        let mistake = match (self.core(ty), &checked[..]) {
            (Some(TypeKind::Slice(_)), []) => "needs a length",
            (Some(TypeKind::Slice(_)), &[Some((_, Some(len))), Some((_, Some(cap)))])
                if len > cap =>
            {
                "cannot have a length above its capacity"
            }
            (Some(TypeKind::Map(..) | TypeKind::Chan(..)), [_, _]) => "takes one size at most",
            (Some(TypeKind::Slice(_) | TypeKind::Map(..) | TypeKind::Chan(..)), _) => {
                let sizes = checked.iter().flatten();
                args.extend(sizes.map(|&(expr, _)| Operand {
                    mode: Mode::Value,
                    ty: Type::INT,
                    expr,
                    span: call.span,
                }));
                return Some(Outcome::Value(ty));
            }
            _ => "is not possible: only slices, maps and channels can be made",
        };
        self.fail(self.span(first), format!("`make` of {} {mistake}", self.show(ty)))
    }

    fn new_variable(&mut self, args: &mut Operands, id: syntax::ExprId) -> Option<Outcome> {
        let (meaning, span) = (self.meaning(id)?, self.span(id));
        let ty = if let Meaning::Type(_) | Meaning::GenericType(_) = meaning {
            let ty = self.as_type(meaning, span)?;
            self.expect_value_type(ty, span);
            ty
        } else {
            let mut operand = self.single_value(meaning, span)?;
            self.make_typed(&mut operand)?;
            self.require(26, span, "`new` with a value");
            args.push(operand);
            operand.ty
        };
        Some(Outcome::Value(self.package.types.pointer(ty)))
    }

    fn complex(&mut self, args: &mut [Operand]) -> Option<Outcome> {
        let [x, y] = args else { return None };
        let parts =
            self.constant(*x).zip(self.constant(*y)).map(|(x, y)| x.is_complex() || y.is_complex());
        if x.ty.is_untyped_number() && y.ty.is_untyped_number() && parts == Some(false) {
            (x.ty, y.ty) = (Type::UNTYPED_FLOAT, Type::UNTYPED_FLOAT);
        } else {
            let typed = [x.ty, y.ty].into_iter().find(|ty| !ty.is_untyped());
            let ty = typed.unwrap_or(Type::basic(Basic::Float64));
            self.adapt_or_report(x, ty)?;
            self.adapt_or_report(y, ty)?;
        }
        if x.ty != y.ty {
            let (first, second) = (self.describe(*x), self.describe(*y));
            return self.fail(
                x.span,
                format!("`complex` needs two values of one type, not {first} and {second}"),
            );
        }
        let ty = match self.shape(x.ty) {
            TypeKind::Basic(Basic::Float32) => Type::basic(Basic::Complex64),
            TypeKind::Basic(Basic::Float64) => Type::basic(Basic::Complex128),
            TypeKind::Untyped(_) => Type::UNTYPED_COMPLEX,
            _ => return self.report_argument(*x, "complex", "a floating-point number"),
        };
        Some(match self.constant(*x).zip(self.constant(*y)) {
            Some((x, y)) => {
                Outcome::Constant(Constant::from_parts([x, y].map(|it| it.parts()[0].clone())), ty)
            }
            None => Outcome::Value(ty),
        })
    }

    fn complex_part(&mut self, builtin: Builtin, name: &str, arg: &mut Operand) -> Option<Outcome> {
        if arg.ty.is_untyped_number() && self.constant(*arg).is_none() {
            self.adapt_or_report(arg, Type::basic(Basic::Complex128))?;
        }
        let ty = match self.shape(arg.ty) {
            TypeKind::Basic(Basic::Complex64) => Type::basic(Basic::Float32),
            TypeKind::Basic(Basic::Complex128) => Type::basic(Basic::Float64),
            _ if arg.ty.is_untyped_number() => Type::UNTYPED_FLOAT,
            _ => return self.report_argument(*arg, name, "a complex number"),
        };
        Some(self.constant(*arg).map_or(Outcome::Value(ty), |value| {
            let [real, imaginary] = value.parts();
            Outcome::Constant(
                Constant::from_real(if builtin == Builtin::Real { real } else { imaginary }),
                ty,
            )
        }))
    }

    /// `min` or `max`.
    fn extreme(&mut self, builtin: Builtin, name: &str, args: &mut [Operand]) -> Option<Outcome> {
        if let Some(&arg) = args.iter().find(|arg| !self.is(arg.ty, Class::ORDERED)) {
            return self.report_argument(arg, name, "a real number or a string");
        }
        let is_constant = args.iter().all(|&arg| self.constant(arg).is_some());
        let mut types = args.iter().map(|arg| arg.ty);
        let widest = types.clone().max().map(|ty| if is_constant { ty } else { ty.or_default() });
        let ty = types.find(|ty| !ty.is_untyped()).or(widest)?;
        for arg in args.iter_mut() {
            self.adapt_or_report(arg, ty)?;
            if arg.ty != ty {
                let (found, ty) = (self.describe(*arg), self.show(ty));
                return self.fail(
                    arg.span,
                    format!("`{name}` needs values of one type, and {found} is not a {ty}"),
                );
            }
        }
        let values = args.iter().filter_map(|&arg| self.constant(arg)).filter(|_| is_constant);
        let order = |a: &&Constant, b: &&Constant| a.compare(b);
        let best =
            if builtin == Builtin::Min { values.min_by(order) } else { values.max_by(order) };
        Some(best.map_or(Outcome::Value(ty), |value| Outcome::Constant(value.clone(), ty)))
    }
}
