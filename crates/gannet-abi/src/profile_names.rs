//! The names that profiles give to instances.
//!
//! The stock compiler shares one body among the type arguments of one *shape*, and names it after
//! that. Each of Gannet's instances has a body of its own, but shows the same name, so that profiles
//! of the two builds can be compared.

use std::fmt::Write;

use gannet_base::Name;
use gannet_types::{Entity, EntityKind, List, Type, TypeKind};
use sha2::{Digest, Sha256};

use crate::{Catalog, package_prefix};

/// A longer shape is given by a hash.
const LONGEST_SHAPE: usize = 500;

impl Catalog<'_> {
    /// What profiles call the function or method `func` with the type arguments `args`.
    pub fn profile_name(&mut self, func: Entity, args: List<Type>) -> Name {
        let data = self.cx.entity(func);
        let (name, package) = (data.name, data.package.expect("the function is declared"));
        let EntityKind::Func { receiver, type_params, .. } = data.kind else {
            unreachable!("not a function")
        };
        let (inherited_params, own_params) = self.cx.split_arguments(func, type_params);
        let (inherited, own) = self.cx.split_arguments(func, args);
        let (inherited, own) =
            (self.shapes(inherited_params, inherited), self.shapes(own_params, own));
        let prefix = package_prefix(package);
        Name::new(&match receiver.map(|(ty, by_pointer)| (self.cx.entity(ty).name, by_pointer)) {
            Some((ty, true)) => format!("{prefix}.(*{ty}{inherited}).{name}{own}"),
            Some((ty, false)) => format!("{prefix}.{ty}{inherited}.{name}{own}"),
            None => format!("{prefix}.{name}{own}"),
        })
    }

    /// The shapes of `args` in brackets, unless there are none.
    fn shapes(&mut self, params: List<Type>, args: List<Type>) -> String {
        let mut text = String::new();
        for index in 0..args.len() {
            let shape = self.shape_name(self.list(params)[index], self.list(args)[index]);
            text.push_str(if index == 0 { "[go.shape." } else { ",go.shape." });
            if shape.len() <= LONGEST_SHAPE {
                text.push_str(shape);
            } else {
                let mut hash = Sha256::digest(shape);
                hash[0] = !hash[0];
                _ = write!(text, "{hash:x}");
            }
        }
        if args.is_empty() { text } else { text + "]" }
    }

    /// The underlying type of `arg`. Pointers all have one shape, where `param` asks only for methods.
    fn shape_name(&mut self, param: Type, arg: Type) -> &'static str {
        if let TypeKind::Pointer(element) = self.kind(arg) {
            let constraint = self.cx.constraint(param);
            if self.interface(constraint).is_some() && !self.is_not_in_heap(element) {
                return "*uint8";
            }
        }
        let underlying = self.cx.underlying(arg);
        self.link_name(underlying).as_str()
    }
}
