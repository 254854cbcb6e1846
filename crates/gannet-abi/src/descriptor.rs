//! Type descriptors and itabs, as `internal/abi` declares them.

use gannet_base::{Data, Name, RelocKind, Section, Sym, name};
use gannet_target::library::runtime_package;
use gannet_target::{Algorithm, SymName, Variable};
use gannet_types::{Basic, ChanDir, Field, List, Member, Method, Signature, Type, TypeKind};

use crate::data::{label, mask_label};
use crate::{Catalog, DataExt, MAX_MASK_BYTES, Need, package_prefix};

/// The size of one method's record in an interface's descriptor.
pub const INTERFACE_METHOD_SIZE: u64 = 8;

const COMMON_SIZE: u64 = 48;
const UNCOMMON_SIZE: u64 = 16;

const HAS_UNCOMMON: u8 = 1;
const EXTRA_STAR: u8 = 2;
const NAMED: u8 = 4;
const PLAIN_MEMORY: u8 = 8;
const MASK_ON_DEMAND: u8 = 16;
const DIRECT: u8 = 32;

impl Catalog<'_> {
    /// The symbol of the descriptor of `ty`.
    pub fn descriptor(&mut self, ty: Type) -> Sym {
        if let Some(sym) = self.known(ty).descriptor {
            return sym;
        }
        let sym = Sym::descriptor(self.link_name(ty));
        self.known(ty).descriptor = Some(sym);
        if self.descriptor_owner(ty).is_none_or(|owner| owner == self.cx.package.path) {
            self.need(sym, |_| Need::Descriptor(ty));
        }
        sym
    }

    /// A descriptor that is good enough for allocating and copying a `ty`. It names no other type,
    /// so it drags in no methods.
    pub fn heap_descriptor(&mut self, ty: Type) -> Sym {
        if let Some(sym) = self.known(ty).heap_descriptor {
            return sym;
        }
        let shape = self.shape(ty);
        let sym = if shape.pointer_bytes > MAX_MASK_BYTES {
            self.descriptor(ty)
        } else {
            let mut mask = Vec::new();
            self.mark_pointers(ty, 0, &mut mask);
            self.shape_descriptor(shape.size, shape.align, &mask)
        };
        self.known(ty).heap_descriptor = Some(sym);
        sym
    }

    /// A descriptor that gives only a size, an alignment and a pointer mask without trailing zeros.
    pub fn shape_descriptor(&mut self, size: u64, align: u32, mask: &[u8]) -> Sym {
        let sym = Sym::descriptor(format_args!("noalg.shape.{size}.{align}.{}", mask_label(mask)));
        self.need(sym, |catalog| {
            // The linker trusts the mask of any kind but a struct or an array.
            let kind = TypeKind::Basic(Basic::Uintptr);
            Need::Data(Box::new(catalog.nameless_descriptor(sym, kind, (size, align), mask)))
        })
    }

    /// The common part of a descriptor that has no name, no hash and no function to compare with.
    fn nameless_descriptor(
        &mut self,
        sym: Sym,
        kind: TypeKind,
        (size, align): (u64, u32),
        mask: &[u8],
    ) -> Data {
        let unused = mask.last().map_or(0, |last| last.leading_zeros());
        let pointer_bytes = (mask.len() as u64 * 8 - u64::from(unused)) * 8;
        let mut data = Data { is_type: true, ..Data::shared_constant(sym) };
        data.push_word(size);
        data.push_word(pointer_bytes);
        data.push(&[0, 0, 0, 0, 0, align as u8, align as u8, kind_number(kind)]);
        data.push_word(0);
        data.push_ref(RelocKind::Addr, Some(self.mask(mask, pointer_bytes)));
        // The linker puts the smallest record at offset 0, which the runtime reads as no name.
        // Every program has this one, so no real name lands there.
        data.push_ref(RelocKind::Offset, Some(self.text_record("", false)));
        data.push(&[0; 4]);
        data
    }

    /// The descriptor `type:noalg.{name}` of a struct or array `ty` that no program can name, but that
    /// debuggers look into. `members` are the descriptors of its fields, or of its element.
    pub(crate) fn internal_descriptor(
        &mut self,
        name: &str,
        ty: Type,
        members: &[(&str, Sym)],
    ) -> Sym {
        let sym = Sym::descriptor(format_args!("noalg.{name}"));
        self.need(sym, |catalog| {
            let (kind, shape, mut mask) = (catalog.kind(ty), catalog.shape(ty), Vec::new());
            catalog.mark_pointers(ty, 0, &mut mask);
            let mut data = catalog.nameless_descriptor(sym, kind, (shape.size, shape.align), &mask);
            if let TypeKind::Array(_, len) = kind {
                data.push_ref(RelocKind::Addr, Some(members[0].1));
                data.push_word(0);
                data.push_word(len);
                return Need::Data(Box::new(data));
            }
            data.push_word(0);
            data.push_own_slice(COMMON_SIZE + 32, members.len());
            for (index, &(name, member)) in members.iter().enumerate() {
                data.push_ref(RelocKind::Addr, Some(catalog.text_record(name, false)));
                data.push_ref(RelocKind::Addr, Some(member));
                data.push_word(catalog.cx.field_offset(ty, index));
            }
            Need::Data(Box::new(data))
        })
    }

    /// The symbol of the itab by which the concrete type `ty` is an `interface`.
    pub fn itab(&mut self, ty: Type, interface: Type) -> Sym {
        if let Some(&sym) = self.itabs.get(&(ty, interface)) {
            return sym;
        }
        let (concrete, abstract_) = (self.link_name(ty), self.link_name(interface));
        let sym = Sym::itab(concrete, abstract_);
        self.itabs.insert((ty, interface), sym);
        self.need(sym, |_| Need::Itab(ty, interface))
    }

    /// The hash in the descriptor of `ty`.
    pub fn type_hash(&mut self, ty: Type) -> u32 {
        let hash = blake3::hash(self.link_name(ty).as_str().as_bytes());
        u32::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    /// Where the records of its methods start in the descriptor of an interface.
    pub fn interface_methods_offset(&self, ty: Type) -> u64 {
        COMMON_SIZE + 32 + if self.has_name(ty) { UNCOMMON_SIZE } else { 0 }
    }

    /// The writable cache by which code finds itabs for `interface`.
    pub fn assertion_cache(&mut self, interface: Type, may_fail: bool) -> Sym {
        let verb = if may_fail { "test" } else { "assert" };
        let sym = Sym::data(&format!("go:{verb}.{}", self.link_name(interface)));
        self.need(sym, |catalog| {
            let go_type = Some(catalog.shape_descriptor(24, 8, &[1]));
            let mut data = Data { shared: true, go_type, ..Data::new(sym, Section::Pointers) };
            data.push_ref(RelocKind::Addr, Some(Variable::EmptyAssertionCache.sym()));
            data.push_ref(RelocKind::Addr, Some(catalog.descriptor(interface)));
            data.push_word(may_fail.into());
            Need::Data(Box::new(data))
        })
    }

    /// The definition of an itab.
    pub fn define_itab(&mut self, ty: Type, interface: Type) -> Data {
        let mut data = Data { is_itab: true, ..Data::shared_constant(self.itab(ty, interface)) };
        data.push_ref(RelocKind::Addr, Some(self.descriptor(interface)));
        data.push_ref(RelocKind::Addr, Some(self.descriptor(ty)));
        data.push_word(self.type_hash(ty).into());
        let wanted = self.interface(interface).expect("an itab is for an interface");
        for index in 0..wanted.len() {
            let member = self.fields(wanted)[index].member;
            let method = self.cx.method(ty, member).expect("the type has the method");
            let entry = self.interface_entry(ty, &method);
            data.push_ref(RelocKind::WeakAddr, Some(entry));
        }
        data
    }

    /// The definition of the descriptor of `ty`.
    pub fn define_descriptor(&mut self, ty: Type) -> Data {
        let kind = self.kind(ty);
        let is_interface = matches!(kind, TypeKind::Interface(_));
        let methods = if is_interface { [].into() } else { self.cx.method_set(ty) };
        let has_uncommon = self.has_name(ty) || !methods.is_empty();

        let mut data = Data::new(self.descriptor(ty), Section::ReadOnly);
        data.shared = self.descriptor_owner(ty).is_none();
        data.is_type = true;
        data.is_type_link = !self.has_name(ty) && !is_interface;
        self.push_common(&mut data, ty, has_uncommon);
        let tail_start = COMMON_SIZE + 32 + if has_uncommon { UNCOMMON_SIZE } else { 0 };
        let tail_size = self.push_kind_fields(&mut data, ty, tail_start);
        if has_uncommon {
            let exported = methods.iter().filter(|method| method.member.package.is_none()).count();
            let path = self.package_of(ty).map(|path| self.path_record(path));
            data.push_ref(RelocKind::Offset, path);
            data.push(&(methods.len() as u16).to_le_bytes());
            data.push(&(exported as u16).to_le_bytes());
            data.push_word(UNCOMMON_SIZE + tail_size);
        }
        self.push_tail(&mut data, ty);
        methods.iter().for_each(|method| self.push_method(&mut data, ty, method));
        data
    }

    /// The one package that defines the descriptor of `ty`, unless each user does.
    fn descriptor_owner(&mut self, ty: Type) -> Option<Name> {
        if let Some((entity, args)) = self.defined_base(ty) {
            return self.cx.entity(entity).package.filter(|_| args.is_empty());
        }
        let types = &self.cx.package.types;
        let base = if let TypeKind::Pointer(element) = types.kind(ty) { element } else { ty };
        matches!(types.kind(base), TypeKind::Basic(_)).then(runtime_package)
    }

    fn has_name(&self, ty: Type) -> bool {
        matches!(self.cx.package.types.kind(ty), TypeKind::Named(..) | TypeKind::Basic(_))
    }

    fn package_of(&mut self, ty: Type) -> Option<Name> {
        if ty == Type::basic(Basic::UnsafePointer) {
            return Some(name!("unsafe"));
        }
        self.defined_base(ty).and_then(|(entity, _)| self.cx.entity(entity).package)
    }

    fn push_common(&mut self, data: &mut Data, ty: Type, has_uncommon: bool) {
        let shape = self.shape(ty);
        let on_demand = shape.pointer_bytes > MAX_MASK_BYTES;
        // `T` and `*T` share one string.
        let text = self.display_name(ty);
        let extra_star = !text.starts_with('*');
        let text = if extra_star { format!("*{text}") } else { text };
        let flags = [
            (has_uncommon, HAS_UNCOMMON),
            (extra_star, EXTRA_STAR),
            (self.has_name(ty), NAMED),
            (shape.is_plain, PLAIN_MEMORY),
            (on_demand, MASK_ON_DEMAND),
            (shape.is_direct(), DIRECT),
        ];
        let flags = flags.iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag).sum();
        let mask = if on_demand {
            let sym = Sym::data(&format!("go:gcmask.{}", self.link_name(ty)));
            let word = Data { size: 8, shared: true, ..Data::new(sym, Section::Scalars) };
            self.need(sym, |_| Need::Data(Box::new(word)))
        } else {
            let mut mask = Vec::new();
            self.mark_pointers(ty, 0, &mut mask);
            self.mask(&mask, shape.pointer_bytes)
        };
        let is_exported = self.defined_base(ty).is_some_and(|(entity, _)| {
            gannet_syntax::is_exported(self.cx.entity(entity).name.as_str())
        });

        data.push_word(shape.size);
        data.push_word(shape.pointer_bytes);
        data.push(&self.type_hash(ty).to_le_bytes());
        data.push(&[flags, shape.align as u8, shape.align as u8, kind_number(self.kind(ty))]);
        let equal = self.cx.is_comparable(ty).then(|| self.equal_func_value(ty));
        data.push_ref(RelocKind::Addr, equal);
        data.push_ref(RelocKind::Addr, Some(mask));
        data.push_ref(RelocKind::Offset, Some(self.text_record(&text, is_exported)));
        let pointer = self.pointer_to_this(ty).map(|pointer| self.descriptor(pointer));
        data.push_ref(RelocKind::Offset, pointer);
    }

    /// `*ty`, where `reflect` could not make an equal type itself. It finds the others by name.
    fn pointer_to_this(&mut self, ty: Type) -> Option<Type> {
        let may_have_methods = match self.cx.package.types.kind(ty) {
            TypeKind::Struct(fields) => self.fields(fields).iter().any(|field| field.embedded),
            _ => self.has_name(ty),
        };
        may_have_methods.then(|| self.intern(TypeKind::Pointer(ty)))
    }

    /// Writes the fields that follow the common ones, and returns the size of the variable part.
    fn push_kind_fields(&mut self, data: &mut Data, ty: Type, tail_start: u64) -> u64 {
        match self.kind(ty) {
            TypeKind::Pointer(element) | TypeKind::Slice(element) => self.push_type(data, element),
            TypeKind::Array(element, len) => {
                let slice = self.intern(TypeKind::Slice(element));
                self.push_type(data, element);
                self.push_type(data, slice);
                data.push_word(len);
            }
            TypeKind::Chan(direction, element) => {
                self.push_type(data, element);
                data.push_word(match direction {
                    ChanDir::Receive => 1,
                    ChanDir::Send => 2,
                    ChanDir::Both => 3,
                });
            }
            TypeKind::Map(key, element) => self.push_map_fields(data, ty, key, element),
            TypeKind::Func(Signature { params, results, variadic }) => {
                let outputs = results.len() as u64 | u64::from(variadic) << 15;
                data.push_word(params.len() as u64 | outputs << 16);
                return 8 * (params.len() + results.len()) as u64;
            }
            TypeKind::Struct(fields) => {
                let path = self.fields(fields).iter().find_map(|field| field.member.package);
                data.push_ref(RelocKind::Addr, path.map(|path| self.path_record(path)));
                data.push_own_slice(tail_start, fields.len());
                return 24 * fields.len() as u64;
            }
            TypeKind::Interface(methods) => {
                let path = self.package_of(ty).map(|path| self.path_record(path));
                data.push_ref(RelocKind::Addr, path);
                data.push_own_slice(tail_start, methods.len());
                return INTERFACE_METHOD_SIZE * methods.len() as u64;
            }
            _ => {}
        }
        0
    }

    fn push_tail(&mut self, data: &mut Data, ty: Type) {
        match self.kind(ty) {
            TypeKind::Func(signature) => {
                self.push_types(data, signature.params);
                self.push_types(data, signature.results);
            }
            TypeKind::Struct(fields) => {
                for index in 0..fields.len() {
                    let field = self.fields(fields)[index];
                    data.push_ref(RelocKind::Addr, Some(self.field_record(field)));
                    self.push_type(data, field.ty);
                    data.push_word(self.cx.field_offset(ty, index));
                }
            }
            TypeKind::Interface(methods) => {
                for index in 0..methods.len() {
                    let method = self.fields(methods)[index];
                    data.push_ref(RelocKind::Offset, Some(self.method_record(method.member, ty)));
                    data.push_ref(RelocKind::Offset, Some(self.descriptor(method.ty)));
                }
            }
            _ => {}
        }
    }

    fn push_method(&mut self, data: &mut Data, ty: Type, method: &Method) {
        data.push_ref(RelocKind::Offset, Some(self.method_record(method.member, ty)));
        data.push_ref(RelocKind::MethodOffset, Some(self.descriptor(method.ty)));
        data.push_ref(RelocKind::MethodOffset, Some(self.interface_entry(ty, method)));
        data.push_ref(RelocKind::MethodOffset, Some(self.method(ty, method)));
    }

    pub(crate) fn push_type(&mut self, data: &mut Data, ty: Type) {
        data.push_ref(RelocKind::Addr, Some(self.descriptor(ty)));
    }

    fn push_types(&mut self, data: &mut Data, types: List<Type>) {
        (0..types.len()).for_each(|index| self.push_type(data, self.list(types)[index]));
    }

    /// The func value that compares two values of the comparable type `ty`.
    fn equal_func_value(&mut self, ty: Type) -> Sym {
        let shape = self.shape(ty);
        match self.algorithm(ty) {
            _ if shape.is_plain => self.memory_func_value("memequal", Algorithm::equal, shape.size),
            Some(algorithm) => algorithm.equal().func_value(),
            None => self.equal_func(ty).func_value(),
        }
    }

    /// How the runtime compares and hashes a `ty` that is not plain memory, if it can by itself.
    pub(crate) fn algorithm(&mut self, ty: Type) -> Option<Algorithm> {
        Some(match self.kind(ty) {
            TypeKind::Basic(Basic::Float32) => Algorithm::Float32,
            TypeKind::Basic(Basic::Float64) => Algorithm::Float64,
            TypeKind::Basic(Basic::Complex64) => Algorithm::Complex64,
            TypeKind::Basic(Basic::Complex128) => Algorithm::Complex128,
            TypeKind::Basic(_) => Algorithm::String,
            TypeKind::Interface(methods) if methods.is_empty() => Algorithm::EmptyInterface,
            TypeKind::Interface(_) => Algorithm::Interface,
            _ => return None,
        })
    }

    /// The generated function that compares two structs or arrays.
    pub fn equal_func(&mut self, ty: Type) -> Sym {
        let sym = Sym::func(&format!("type:.eq.{}", self.link_name(ty)));
        self.need(sym, |_| Need::Equal(ty))
    }

    /// The func value of the runtime's `function` for `size` bytes. Its symbol is named after the `family`.
    pub(crate) fn memory_func_value(
        &mut self,
        family: &str,
        function: fn(Algorithm) -> Sym,
        size: u64,
    ) -> Sym {
        if matches!(size, 0 | 1 | 2 | 4 | 8 | 16) {
            return function(Algorithm::Memory(size as u8)).func_value();
        }
        let sym = Sym::descriptor(format_args!(".{family}.{size}"));
        self.need(sym, |_| {
            let mut data = Data::shared_constant(sym);
            data.push_ref(RelocKind::Addr, Some(function(Algorithm::AnyMemory)));
            data.push_word(size);
            Need::Data(Box::new(data))
        })
    }

    fn text_record(&mut self, text: &str, exported: bool) -> Sym {
        self.name_record(text, exported.into(), &[], None)
    }

    fn path_record(&mut self, path: Name) -> Sym {
        self.text_record(path.as_str(), false)
    }

    fn method_record(&mut self, member: Member, owner: Type) -> Sym {
        let (exported, home) = (member.package.is_none(), self.package_of(owner));
        let foreign = member.package.filter(|&path| Some(path) != home);
        self.name_record(member.name.as_str(), exported.into(), &[], foreign)
    }

    fn field_record(&mut self, field: Field) -> Sym {
        let flags = u8::from(field.member.package.is_none()) | u8::from(field.embedded) << 3;
        let tag = field.tag.map_or(Vec::new(), |tag| self.cx.package.types.tag(tag).to_vec());
        self.name_record(field.member.name.as_str(), flags, &tag, None)
    }

    fn name_record(&mut self, text: &str, flags: u8, tag: &[u8], path: Option<Name>) -> Sym {
        let flags = flags | u8::from(!tag.is_empty()) << 1 | u8::from(path.is_some()) << 2;
        let mut name = format!(".name.{flags}.{}", label(text.as_bytes()));
        if !tag.is_empty() {
            name += &label(tag);
        }
        if let Some(path) = path {
            name += &package_prefix(path);
        }
        let sym = Sym::descriptor(name);
        self.need(sym, |catalog| {
            let mut data = Data { align: 1, ..Data::shared_constant(sym) };
            data.push(&[flags]);
            push_counted(&mut data, text.as_bytes());
            if !tag.is_empty() {
                push_counted(&mut data, tag);
            }
            if let Some(path) = path {
                data.push_ref(RelocKind::Offset, Some(catalog.path_record(path)));
            }
            Need::Data(Box::new(data))
        })
    }
}

/// Appends the length of `bytes` as a varint, then the bytes.
fn push_counted(data: &mut Data, bytes: &[u8]) {
    let mut len = bytes.len();
    while len >= 0x80 {
        data.push(&[len as u8 | 0x80]);
        len >>= 7;
    }
    data.push(&[len as u8]);
    data.push(bytes);
}

fn kind_number(kind: TypeKind) -> u8 {
    match kind {
        TypeKind::Basic(Basic::String) => 24,
        TypeKind::Basic(Basic::UnsafePointer) => 26,
        // The numeric kinds have the same order in both places.
        TypeKind::Basic(basic) => basic as u8 + 1,
        TypeKind::Array(..) => 17,
        TypeKind::Chan(..) => 18,
        TypeKind::Func(_) => 19,
        TypeKind::Interface(_) => 20,
        TypeKind::Map(..) => 21,
        TypeKind::Pointer(_) => 22,
        TypeKind::Slice(_) => 23,
        TypeKind::Struct(_) => 25,
        kind => unreachable!("{kind:?} has no descriptor"),
    }
}
