//! The symbols of functions, methods and variables, and which package defines each.

use std::borrow::Cow;
use std::fmt::Write;

use gannet_base::{Abi, Name, Sym, UNOPTIMIZED_MARK};
use gannet_target::SymName;
use gannet_types::{Entity, EntityKind, List, Member, Method, MethodTarget, Type, TypeKind};

use crate::spelling::Style;
use crate::{Catalog, Need};

/// How an import path is spelled in symbol names.
pub fn package_prefix(path: Name) -> Cow<'static, str> {
    let path = path.as_str();
    let last_element = path.rfind('/').map_or(0, |slash| slash + 1);
    let is_escaped = |(index, byte): (usize, u8)| {
        !byte.is_ascii_graphic()
            || b"%\"".contains(&byte)
            || (byte == b'.' && index >= last_element)
    };
    if !path.bytes().enumerate().any(is_escaped) {
        return path.into();
    }
    let mut prefix = String::new();
    for (index, byte) in path.bytes().enumerate() {
        if is_escaped((index, byte)) {
            let _ = write!(prefix, "%{byte:02x}");
        } else {
            prefix.push(byte.into());
        }
    }
    prefix.into()
}

impl Catalog<'_> {
    /// The symbol of a package-level variable.
    pub fn global(&mut self, var: Entity) -> Sym {
        if let Some(&sym) = self.funcs.get(&(var, List::EMPTY)) {
            return sym;
        }
        let name = self.other_name(var);
        let name = name.unwrap_or_else(|| Name::new(&self.qualified_name(var)));
        *self.funcs.entry((var, List::EMPTY)).or_insert(Sym::new(name, Abi::Zero))
    }

    /// The symbol of a declared function or method with the type arguments `args`.
    pub fn func(&mut self, func: Entity, args: List<Type>) -> Sym {
        if let Some(&sym) = self.funcs.get(&(func, args)) {
            let home = self.cx.entity(func).package.filter(|_| args.is_empty());
            return home.map_or(sym, |home| self.set_home(sym, home));
        }
        let data = self.cx.entity(func);
        let (name, package) = (data.name, data.package);
        let EntityKind::Func { receiver, .. } = data.kind else { unreachable!("not a function") };
        let sym = match (self.other_name(func), receiver) {
            (Some(linkname), _) if args.is_empty() => Sym::new(linkname, Abi::Internal),
            (_, Some(_)) => {
                let (ty, own) = self.receiver_and_arguments(func, args);
                Sym::func(&self.method_name(ty, Member { name, package: None }, own))
            }
            (_, None) => {
                let mut text = self.qualified_name(func);
                self.spell_arguments(args, 0, Style::Link, &mut text);
                self.mark_instance(args, &mut text);
                Sym::func(&text)
            }
        };
        self.funcs.insert((func, args), sym);
        match package.filter(|_| args.is_empty()) {
            Some(home) => self.set_home(sym, home),
            None => self.need(sym, |_| Need::Instance(func, args)),
        }
    }

    /// The function that runs `method` on a receiver of exactly the type `ty`.
    pub fn method(&mut self, ty: Type, method: &Method) -> Sym {
        if let (MethodTarget::Declared(func, args), []) = (method.target, &method.path[..])
            && self.defined_base(ty).is_some()
            && self.takes_pointer(func) == matches!(self.kind(ty), TypeKind::Pointer(_))
        {
            return self.func(func, args);
        }
        let sym = Sym::func(&self.method_name(ty, method.member, List::EMPTY));
        match self.method_owner(ty) {
            Some(home) if home != self.cx.package.path => self.set_home(sym, home),
            _ => self.need(sym, |_| Need::Wrapper(ty, method.member)),
        }
    }

    /// The function that runs `method` on the data word of an interface that holds a `ty`.
    pub fn interface_entry(&mut self, ty: Type, method: &Method) -> Sym {
        if self.shape(ty).is_direct() {
            return self.method(ty, method);
        }
        let pointer = self.intern(TypeKind::Pointer(ty));
        self.method(pointer, method)
    }

    /// The function behind the method value `x.m`, where `x` is a `ty`.
    pub fn method_value(&mut self, ty: Type, member: Member) -> Sym {
        let sym = Sym::func(&(self.method_name(ty, member, List::EMPTY) + "-fm"));
        self.need(sym, |_| Need::MethodValue(ty, member))
    }

    /// The function that runs an instance of the generic method `func` on a receiver of exactly the
    /// type `ty`.
    pub fn generic_method(&mut self, ty: Type, func: Entity, args: List<Type>) -> Sym {
        let (receiver, own) = self.receiver_and_arguments(func, args);
        if ty == receiver {
            return self.func(func, args);
        }
        let member = self.member_of(func);
        let sym = Sym::func(&self.method_name(ty, member, own));
        self.need(sym, |_| Need::GenericWrapper(ty, func, args))
    }

    /// The function behind a method value of an instance of the generic method `func`.
    pub fn generic_method_value(&mut self, func: Entity, args: List<Type>) -> Sym {
        let ((ty, own), member) = (self.receiver_and_arguments(func, args), self.member_of(func));
        let sym = Sym::func(&(self.method_name(ty, member, own) + "-fm"));
        self.need(sym, |_| Need::GenericMethodValue(ty, func, args))
    }

    /// The receiver's type of the method `func` with the type arguments `args`, and those of them that
    /// are the method's own.
    pub fn receiver_and_arguments(&mut self, func: Entity, args: List<Type>) -> (Type, List<Type>) {
        let (type_name, by_pointer) = self.cx.entity(func).receiver().expect("a method");
        let (inherited, own) = self.cx.split_arguments(func, args);
        let named = self.intern(TypeKind::Named(type_name, inherited));
        (if by_pointer { self.intern(TypeKind::Pointer(named)) } else { named }, own)
    }

    /// The name of the declared method `func`.
    pub fn member_of(&mut self, func: Entity) -> Member {
        let entity = self.cx.entity(func);
        Member::new(entity.name, entity.package.expect("a package declares the method"))
    }

    /// Whether the declared method `func` has a pointer receiver.
    pub fn takes_pointer(&mut self, func: Entity) -> bool {
        matches!(self.cx.entity(func).kind, EntityKind::Func { receiver: Some((_, true)), .. })
    }

    /// The defined type that `ty` is or points to, with its arguments.
    pub fn defined_base(&self, ty: Type) -> Option<(Entity, List<Type>)> {
        let types = &self.cx.package.types;
        let base = if let TypeKind::Pointer(element) = types.kind(ty) { element } else { ty };
        let TypeKind::Named(entity, args) = types.kind(base) else { return None };
        Some((entity, args))
    }

    /// The package that defines the wrappers of `ty` along with its descriptor, if only one does.
    pub fn method_owner(&mut self, ty: Type) -> Option<Name> {
        let (entity, _) = self.defined_base(ty).filter(|(_, args)| args.is_empty())?;
        if let TypeKind::Pointer(element) = self.cx.package.types.kind(ty)
            && matches!(self.kind(element), TypeKind::Interface(_))
        {
            return None;
        }
        self.interface(ty).is_none().then(|| self.cx.entity(entity).package).flatten()
    }

    /// The table of [usual itabs](SymName::usual_itabs) for `interface`, if a package may have one.
    pub fn usual_itabs(&mut self, interface: Type) -> Option<Sym> {
        let TypeKind::Named(entity, args) = self.cx.package.types.kind(interface) else {
            return None;
        };
        let home = self.cx.entity(entity).package.filter(|_| args.is_empty())?;
        let table = self.descriptor(interface).usual_itabs();
        Some(self.set_home(table, home))
    }

    fn set_home(&mut self, sym: Sym, home: Name) -> Sym {
        if home != self.cx.package.path {
            self.homes.push((sym, home));
        }
        sym
    }

    fn mark_instance(&self, args: List<Type>, text: &mut String) {
        if self.marks_instances
            && !args.is_empty()
            && let Some(end) = text.rfind(']')
        {
            text.insert_str(end, UNOPTIMIZED_MARK);
        }
    }

    /// The name that a `go:linkname` directive gives `entity` in place of its own.
    fn other_name(&mut self, entity: Entity) -> Option<Name> {
        self.cx.entity(entity).linkname.filter(|name| !name.as_str().is_empty())
    }

    fn qualified_name(&mut self, entity: Entity) -> String {
        let entity = self.cx.entity(entity);
        let prefix = package_prefix(entity.package.expect("predeclared names have no symbols"));
        format!("{prefix}.{}", entity.name)
    }

    /// `own` are the type arguments that follow the method's name.
    fn method_name(&mut self, ty: Type, member: Member, own: List<Type>) -> String {
        let base = self.defined_base(ty);
        let package = base.and_then(|(entity, _)| self.cx.entity(entity).package);
        let mut text = String::new();
        if let Some(((entity, args), path)) = base.zip(package) {
            let by_pointer = matches!(self.cx.package.types.kind(ty), TypeKind::Pointer(_));
            text.push_str(&package_prefix(path));
            text.push_str(if by_pointer { ".(*" } else { "." });
            self.spell_defined(entity, args, Style::Link, &mut text);
            if own.is_empty() {
                self.mark_instance(args, &mut text);
            }
            text.push_str(if by_pointer { ")." } else { "." });
        } else {
            let _ = write!(text, "go:({}).", self.link_name(ty));
        }
        if let Some(path) = member.package.filter(|&path| Some(path) != package) {
            let _ = write!(text, "{}.", package_prefix(path));
        }
        text.push_str(member.name.as_str());
        self.spell_arguments(own, 0, Style::Link, &mut text);
        self.mark_instance(own, &mut text);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_element_has_its_dots_escaped() {
        assert_eq!(package_prefix(Name::new("gopkg.in/yaml.v3")), "gopkg.in/yaml%2ev3");
        assert_eq!(package_prefix(Name::new("a b/é")), "a%20b/%c3%a9");
        assert_eq!(package_prefix(Name::new("net/http")), "net/http");
    }
}
