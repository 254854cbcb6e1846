//! What the runtime's maps need to know of their keys and elements.

use gannet_base::{Data, RelocKind, Sym, name};
use gannet_target::{Algorithm, SymName};
use gannet_types::{Basic, Field, Member, Type, TypeKind};

use crate::{Catalog, DataExt, Need};

/// A larger key or element is stored by pointer.
const MAX_INLINE_SIZE: u64 = 128;
const GROUP_SLOTS: u64 = 8;

/// Which family of runtime functions serves a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapKey {
    /// Four plain bytes, passed by value.
    Bits32,
    /// Eight plain bytes, passed by value.
    Bits64,
    /// A pointer, passed by value.
    Pointer,
    /// A string, passed by value.
    String,
    /// Anything else, passed by address.
    General,
}

impl Catalog<'_> {
    /// Which runtime functions serve the map type `ty`.
    pub fn map_key(&mut self, ty: Type) -> MapKey {
        let TypeKind::Map(key, element) = self.kind(ty) else { panic!("not a map") };
        let shape = self.shape(key);
        match shape.size {
            _ if self.shape(element).size > MAX_INLINE_SIZE => MapKey::General,
            _ if self.kind(key) == TypeKind::Basic(Basic::String) => MapKey::String,
            4 if shape.is_plain => MapKey::Bits32,
            8 if shape.is_plain && shape.has_pointers() => MapKey::Pointer,
            8 if shape.is_plain => MapKey::Bits64,
            _ => MapKey::General,
        }
    }

    /// Whether the keys of the map type `ty` are structs or arrays that the stock compiler hands to the
    /// runtime as a number or a string.
    pub fn has_disguised_key(&mut self, ty: Type) -> bool {
        let TypeKind::Map(key, element) = self.kind(ty) else { panic!("not a map") };
        if self.shape(key).size > 16 {
            return false;
        }
        let is_blank = |field: &Field| field.member.name.as_str() == "_";
        let mut inner = key;
        loop {
            inner = match self.kind(inner) {
                TypeKind::Struct(fields) if self.fields(fields).iter().any(is_blank) => {
                    return false;
                }
                TypeKind::Struct(fields) if fields.len() == 1 => self.fields(fields)[0].ty,
                TypeKind::Array(element, 1) => element,
                TypeKind::Basic(Basic::String) => {
                    return inner != key && self.shape(element).size <= MAX_INLINE_SIZE;
                }
                TypeKind::Struct(_) | TypeKind::Array(..) => break,
                _ if inner == key => return false,
                _ => break,
            };
        }
        self.map_key(ty) != MapKey::General
    }

    /// The function that hashes a `ty` that is not plain memory, given its address and a seed.
    pub fn hash_func(&mut self, ty: Type) -> Sym {
        self.algorithm(ty).map(Algorithm::hash).unwrap_or_else(|| {
            // Maps convert between types whose keys differ in nothing but tags, and the
            // generated functions of such keys agree.
            let sym = Sym::func(&format!("type:.hash.{}", self.link_name(ty)));
            self.need(sym, |_| Need::Hash(ty))
        })
    }

    /// The type of one group of the map type `ty`: a control word and eight slots.
    pub fn map_group(&mut self, ty: Type) -> Type {
        let slot = self.map_slot(ty);
        let slots = self.intern(TypeKind::Array(slot, GROUP_SLOTS));
        self.pair(Type::basic(Basic::Uint64), slots)
    }

    pub(crate) fn push_map_fields(&mut self, data: &mut Data, ty: Type, key: Type, element: Type) {
        let (slot, group) = (self.map_slot(ty), self.map_group(ty));
        let shape = self.shape(key);
        let hasher = match shape.is_plain {
            true => self.memory_func_value("memhash", Algorithm::hash, shape.size),
            false => self.hash_func(key).func_value(),
        };
        // Equal keys may differ (+0 and -0), or keep more memory alive than the new one would.
        let overwrites_key = !shape.is_plain && self.holds(key, &|kind| !is_exact(kind));
        let hash_may_panic = self.holds(key, &|kind| matches!(kind, TypeKind::Interface(_)));
        let flags = u64::from(overwrites_key)
            | u64::from(hash_may_panic) << 1
            | u64::from(shape.size > MAX_INLINE_SIZE) << 2
            | u64::from(self.shape(element).size > MAX_INLINE_SIZE) << 3;

        self.push_type(data, key);
        self.push_type(data, element);
        data.push_ref(RelocKind::Addr, Some(self.group_descriptor(ty, key, element)));
        data.push_ref(RelocKind::Addr, Some(hasher));
        data.push_word(self.shape(group).size);
        let (stride, element_offset) = (self.shape(slot).size, self.cx.field_offset(slot, 1));
        if self.target.release.describes_map_strides() {
            let keys = self.cx.field_offset(group, 1);
            [keys, stride, keys + element_offset].into_iter().for_each(|it| data.push_word(it));
        }
        data.push_word(stride);
        data.push_word(element_offset);
        data.push_word(flags);
        // `reflect.MapOf` must find this hasher, not make its own, for a map that converts to `ty`.
        let unnamed = self.cx.underlying(ty);
        if unnamed != ty {
            data.push_ref(RelocKind::Keep, Some(self.descriptor(unnamed)));
        }
    }

    /// Debuggers find a map's entries by the names of the fields in this descriptor.
    fn group_descriptor(&mut self, ty: Type, key: Type, element: Type) -> Sym {
        let (slot, group) = (self.map_slot(ty), self.map_group(ty));
        let (slots, _) = self.field(group, 1);
        let name = format!("[{}]{}", self.link_name(key), self.link_name(element));
        let [key, element] = [key, element].map(|ty| {
            let is_inline = self.shape(ty).size <= MAX_INLINE_SIZE;
            if is_inline { ty } else { self.intern(TypeKind::Pointer(ty)) }
        });
        // Under any other name the linker would put a typedef before the struct, and Delve give up.
        let slot_name =
            format!("struct {{ key {}; elem {} }}", self.link_name(key), self.link_name(element));
        let [key, element] = [key, element].map(|ty| self.descriptor(ty));
        let slot = self.internal_descriptor(&slot_name, slot, &[("key", key), ("elem", element)]);
        let slots = self.internal_descriptor(&format!("map.slots{name}"), slots, &[("", slot)]);
        let control = self.descriptor(Type::basic(Basic::Uint64));
        self.internal_descriptor(
            &format!("map.group{name}"),
            group,
            &[("ctrl", control), ("slots", slots)],
        )
    }

    fn map_slot(&mut self, ty: Type) -> Type {
        let TypeKind::Map(key, element) = self.kind(ty) else { panic!("not a map") };
        let [key, element] = [key, element].map(|ty| match self.shape(ty).size {
            0..=MAX_INLINE_SIZE => ty,
            _ => Type::basic(Basic::UnsafePointer),
        });
        self.pair(key, element)
    }

    /// The struct type whose fields are a `first` and a `second`.
    pub fn pair(&mut self, first: Type, second: Type) -> Type {
        let fields = [(name!("First"), first), (name!("Second"), second)].map(|(name, ty)| Field {
            member: Member { name, package: None },
            ty,
            tag: None,
            embedded: false,
        });
        let fields = self.cx.package.types.intern_fields(&fields);
        self.intern(TypeKind::Struct(fields))
    }

    /// Whether `ty`, or a field or element in it, is a simple type that `wanted` accepts.
    fn holds(&mut self, ty: Type, wanted: &dyn Fn(TypeKind) -> bool) -> bool {
        match self.kind(ty) {
            _ if self.shape(ty).is_plain => false,
            TypeKind::Array(element, _) => self.holds(element, wanted),
            TypeKind::Struct(fields) => {
                (0..fields.len()).any(|index| self.holds(self.fields(fields)[index].ty, wanted))
            }
            kind => wanted(kind),
        }
    }
}

/// Whether equal values of a simple type are interchangeable.
fn is_exact(kind: TypeKind) -> bool {
    use Basic::{Complex64, Complex128, Float32, Float64, String};
    let inexact = [Float32, Float64, Complex64, Complex128, String].map(TypeKind::Basic);
    !inexact.contains(&kind) && !matches!(kind, TypeKind::Interface(_))
}
