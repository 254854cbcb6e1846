//! What is predeclared, and the package `unsafe`. These have the same ids in every package.

use gannet_base::{Name, Pos, name};

use crate::tree::Builtin;
use crate::{
    Basic, Entity, EntityData, EntityKind, Field, List, Member, Package, Type, TypeKind, TypeName,
    TypeSet, Untyped,
};

/// The predeclared type `error`.
pub(crate) const ERROR: Entity = Entity::new(0);
/// The predeclared type `comparable`.
pub(crate) const COMPARABLE: Entity = Entity::new(1);

/// Each built-in function with its name, and the `N` of the `go1.N` that brought it.
pub(crate) const BUILTINS: [(Builtin, &str, u32); 26] = [
    (Builtin::Append, "append", 0),
    (Builtin::Cap, "cap", 0),
    (Builtin::Clear, "clear", 21),
    (Builtin::Close, "close", 0),
    (Builtin::Complex, "complex", 0),
    (Builtin::Copy, "copy", 0),
    (Builtin::Delete, "delete", 0),
    (Builtin::Imag, "imag", 0),
    (Builtin::Len, "len", 0),
    (Builtin::Make, "make", 0),
    (Builtin::Max, "max", 21),
    (Builtin::Min, "min", 21),
    (Builtin::New, "new", 0),
    (Builtin::Panic, "panic", 0),
    (Builtin::Print, "print", 0),
    (Builtin::Println, "println", 0),
    (Builtin::Real, "real", 0),
    (Builtin::Recover, "recover", 0),
    (Builtin::Add, "unsafe.Add", 17),
    (Builtin::Alignof, "unsafe.Alignof", 0),
    (Builtin::Offsetof(0), "unsafe.Offsetof", 0),
    (Builtin::Sizeof, "unsafe.Sizeof", 0),
    (Builtin::Slice, "unsafe.Slice", 17),
    (Builtin::SliceData, "unsafe.SliceData", 20),
    (Builtin::String, "unsafe.String", 20),
    (Builtin::StringData, "unsafe.StringData", 20),
];

/// Fills an empty package's tables.
pub(crate) fn declare(package: &mut Package) {
    use Untyped::*;
    let types = &mut package.types;
    let basics = Basic::ALL.map(|(basic, _)| TypeKind::Basic(basic));
    let untyped = [Bool, Int, Rune, Float, Complex, String, Nil].map(TypeKind::Untyped);
    let others = [
        TypeKind::Invalid,
        TypeKind::Interface(List::EMPTY),
        TypeKind::Tuple(List::EMPTY),
        TypeKind::Named(ERROR, List::EMPTY),
        TypeKind::Named(COMPARABLE, List::EMPTY),
    ];
    for kind in basics.into_iter().chain(untyped).chain(others) {
        types.intern(kind);
    }
    let member = Member { name: name!("Error"), package: None };
    let ty = types.func(&[], &[Type::STRING], false);
    let methods = types.intern_fields(&[Field { member, ty, tag: None, embedded: false }]);
    let error = types.intern(TypeKind::Interface(methods));
    let comparable = types.interface(TypeSet { comparable: true, ..TypeSet::default() });

    let defined = EntityKind::TypeName(TypeName { arity: 0, outer_arity: 0, local_number: None });
    add(package, "error", defined.clone(), Type::ERROR).inner = error;
    add(package, "comparable", defined, Type::COMPARABLE).inner = comparable;
    let aliases = [("any", Type::ANY), ("byte", Type::BYTE), ("rune", Type::RUNE)];
    let basics = Basic::ALL.map(|(basic, name)| (name, Type::basic(basic)));
    for (name, ty) in aliases.into_iter().chain(basics) {
        add(package, name, EntityKind::Alias, ty);
    }
    add(package, "true", EntityKind::Const(true.into()), Type::UNTYPED_BOOL);
    add(package, "false", EntityKind::Const(false.into()), Type::UNTYPED_BOOL);
    add(package, "iota", EntityKind::Iota, Type::UNTYPED_INT);
    add(package, "nil", EntityKind::Nil, Type::NIL);
    for (builtin, name, _) in BUILTINS {
        add(package, name, EntityKind::Builtin(builtin), Type::NO_VALUE);
    }
}

fn add<'a>(package: &'a mut Package, name: &str, kind: EntityKind, ty: Type) -> &'a mut EntityData {
    let in_unsafe = name.strip_prefix("unsafe.");
    let (path, name) = (in_unsafe.map(|_| name!("unsafe")), Name::new(in_unsafe.unwrap_or(name)));
    let data = EntityData { ty, ..EntityData::new(name, path, kind, Pos::NONE) };
    let entity = package.entities.push(data);
    package.by_name.extend(path.map(|path| ((path, name), entity)));
    &mut package.entities[entity]
}
