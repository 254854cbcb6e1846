//! Turns expressions into data, so that constants and addresses cost no code.
//!
//! What cannot be known before the program runs is left zero, and noted to be computed in order.

use std::borrow::Cow;

use gannet_abi::DataExt;
use gannet_base::{Data, IndexMap, Reloc, RelocKind, Section, Sym, name};
use gannet_ssa::{AllocKind, Value};
use gannet_target::SymName;
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Constant, Entity, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::data::precompute::StandIns;
use crate::emit::Emitter;
use crate::expr::arithmetic::is_signed;
use crate::expr::call::may_reflect;
use crate::expr::constant_bits;
use crate::function::captures::Unit;
use crate::lowerer::Lowerer;
use crate::memory::Place;

/// The state of turning the package's initializers into data.
#[derive(Default)]
pub struct Statics {
    /// The package's variables, until their initializers have been lowered.
    pub globals: IndexMap<Entity, Data>,
    /// What is known of the calls and copies in those initializers.
    pub stand_ins: StandIns,
    /// The object of each type that a literal in them has become.
    objects: FxHashMap<(ExprId, Type), Sym>,
}

/// Data being written.
pub struct Image {
    data: Data,
    /// The code runs once, so the image may point to writable objects of its own.
    is_unique: bool,
    pub leftovers: Vec<Leftover>,
}

/// A part of an image that must be computed.
#[derive(Clone, Copy)]
pub struct Leftover {
    object: Sym,
    /// Where it goes, unless it is a blank field.
    offset: Option<u64>,
    pub expr: ExprId,
    ty: Type,
}

impl Image {
    /// An image that is copied each time its code runs.
    pub fn template() -> Self {
        Self {
            data: Data::new(Sym::data(""), Section::ReadOnly),
            is_unique: false,
            leftovers: Vec::new(),
        }
    }

    fn unique(data: Data) -> Self {
        Self { data, is_unique: true, leftovers: Vec::new() }
    }

    /// The `ty` at `offset`, which is to be computed from `expr`.
    pub fn leftover(&self, offset: u64, expr: ExprId, ty: Type) -> Leftover {
        Leftover { object: self.data.sym, offset: Some(offset), expr, ty }
    }
}

impl Lowerer<'_> {
    /// A zeroed writable `ty` called `sym`.
    pub(crate) fn variable(&mut self, sym: Sym, ty: Type) -> Data {
        let shape = self.catalog.shape(ty);
        let section = if shape.has_pointers() { Section::Pointers } else { Section::Scalars };
        let go_type = shape.has_pointers().then(|| self.catalog.heap_descriptor(ty));
        Data { size: shape.size, align: shape.align, go_type, ..Data::new(sym, section) }
    }

    /// A zeroed writable `ty` that has no name in the source: one of those that `owner` has.
    pub(crate) fn anonymous_variable(&mut self, owner: &str, number: u32, ty: Type) -> Data {
        self.variable(Sym::data(&format!("{owner}..stmp_{number}")), ty)
    }
}

impl Emitter<'_, '_> {
    /// Gives the package-level variable `var` its initial `value`. Returns whether that takes code.
    pub fn initialize_global(&mut self, var: Entity, value: ExprId) -> bool {
        let (ty, slot) =
            (self.catalog().cx.entity(var).ty, &mut self.lowerer.body.statics.globals[&var]);
        let mut image = Image::unique(std::mem::replace(slot, Image::template().data));
        self.put(&mut image, 0, value, ty);
        self.lowerer.body.statics.globals[&var] = image.data;
        for &leftover in &image.leftovers {
            self.hoist(leftover.expr);
            self.store_leftover(leftover, None);
        }
        !image.leftovers.is_empty()
    }

    /// A zeroed writable `ty` that is named for this function.
    fn new_static(&mut self, ty: Type) -> Data {
        self.static_count += 1;
        self.lowerer.anonymous_variable(self.b.func.sym.name().as_str(), self.static_count, ty)
    }

    /// An image for a `ty` that is only read once it is complete.
    pub fn table_image(&mut self, ty: Type) -> Image {
        match self.runs_once {
            true => Image::unique(self.new_static(ty)),
            false => Image::template(),
        }
    }

    /// The address of the `ty` that a [`table_image`](Self::table_image) describes; and again, if that is
    /// a copy of it, which it is not if the image `is_complete`.
    pub fn place_table(
        &mut self,
        image: Image,
        ty: Type,
        is_complete: bool,
    ) -> (Value, Option<Value>) {
        if !image.is_unique && !is_complete {
            let copy = self.allocate(ty, AllocKind::Object, name!("literal"));
            self.fill_from(image, copy, ty);
            return (copy, Some(copy));
        }
        let mut sym = image.data.sym;
        match image.is_unique {
            true => self.lowerer.define(image.data),
            false => sym = self.seal(image.data, ty),
        }
        (self.pointer_to(sym), None)
    }

    /// Gives the zeroed `ty` at `object` the contents of a template, and returns what that lacks.
    pub fn fill_from(&mut self, image: Image, object: Value, ty: Type) -> Vec<Leftover> {
        if !image.data.bytes.is_empty() {
            let sym = self.seal(image.data, ty);
            let template = self.pointer_to(sym);
            self.copy(object, template, ty);
        }
        image.leftovers
    }

    fn seal(&mut self, data: Data, ty: Type) -> Sym {
        let shape = self.shape(ty);
        self.catalog().constant(Data { size: shape.size, align: shape.align, ..data })
    }

    /// Runs the ordered operations in `leftovers`. Stores at once each that nothing can change, so that
    /// few values are held at a time, and returns the others.
    pub fn hoist_leftovers(
        &mut self,
        mut leftovers: Vec<Leftover>,
        copy: Option<Value>,
    ) -> Vec<Leftover> {
        leftovers.retain(|&leftover| {
            self.hoist_as(leftover.expr, leftover.ty);
            let is_settled = self.is_settled(leftover.expr);
            if is_settled {
                let early = std::mem::take(&mut self.early_operands);
                self.store_leftover(leftover, copy);
                self.early_operands = early;
            }
            !is_settled
        });
        leftovers
    }

    /// Computes a leftover that has been hoisted, and stores it in its image or in a `copy` of that.
    pub fn store_leftover(&mut self, leftover: Leftover, copy: Option<Value>) {
        let Leftover { object, offset, expr, ty } = leftover;
        let val = self.expr_as(expr, ty);
        let base = copy.unwrap_or_else(|| self.pointer_to(object));
        offset.inspect(|&offset| self.store(&Place::Memory(base, offset), &val, ty));
    }

    /// Writes the value of `expr`, as a `ty`, at `offset`.
    pub fn put(&mut self, image: &mut Image, offset: u64, expr: ExprId, ty: Type) {
        if self.try_put(image, offset, expr, ty).is_none() {
            image.leftovers.push(image.leftover(offset, expr, ty));
        }
    }

    /// Writes the elements of `literal` as the struct or array `ty`.
    pub fn put_members(&mut self, image: &mut Image, base: u64, literal: ExprId, ty: Type) {
        for element in self.elements_of(literal) {
            let expr = element.value;
            match self.member(ty, element.key) {
                (Some(offset), ty) => self.put(image, base + offset, expr, ty),
                (None, _) if !self.has_effects(expr) => {}
                (offset, ty) => {
                    image.leftovers.push(Leftover { object: image.data.sym, offset, expr, ty })
                }
            }
        }
    }

    /// `expr`, or its [stand-in](crate::data::precompute).
    fn stand_in(&self, image: &Image, expr: ExprId) -> ExprId {
        match self.body.exprs[expr].kind {
            ExprKind::Call(..) | ExprKind::Global(_) if image.is_unique => {
                self.lowerer.body.statics.stand_ins.get(&expr).copied().unwrap_or(expr)
            }
            _ => expr,
        }
    }

    fn try_put(&mut self, image: &mut Image, offset: u64, expr: ExprId, ty: Type) -> Option<()> {
        let expr = self.stand_in(image, expr);
        let (from, kind) = (self.type_of(expr), self.kind(ty));
        match self.body.exprs[expr].kind {
            ExprKind::Nil => {}
            _ if self.evaluated_early(expr).is_some() => return None,
            _ if image.is_unique && !self.may_hold_in_advance(kind, ty) => return None,
            _ if from != ty && matches!(kind, TypeKind::Interface(_)) => {
                self.put_interface(image, offset, expr, ty)?;
            }
            ExprKind::Const(constant) => {
                self.put_constant(&mut image.data, offset, &self.body.constants[constant], ty);
            }
            // Only code can tell the linker that methods are looked up by reflection.
            ExprKind::MethodExpr(_, member) if may_reflect(member) => return None,
            ExprKind::Func(..) | ExprKind::MethodExpr(..) | ExprKind::GenericMethodExpr(..) => {
                image.data.put_address(offset, self.named_func(expr)?.func_value(), 0);
            }
            ExprKind::Closure(id)
                if self.code.captures.units[&Unit::Func(id)].captures.is_empty() =>
            {
                image.data.put_address(
                    offset,
                    self.lower_literal(id, from, &[], false).func_value(),
                    0,
                );
            }
            ExprKind::Convert(x) => self.put_conversion(image, offset, (expr, x), ty)?,
            ExprKind::AddressOf(x) => {
                let (sym, addend) = match self.body.exprs[x].kind {
                    ExprKind::Composite(_) if image.is_unique => {
                        let ty = self.type_of(x);
                        (self.put_apart(image, x, ty, |this, object| this.put(object, 0, x, ty)), 0)
                    }
                    _ => self.static_address(x)?,
                };
                image.data.put_address(offset, sym, addend as i64);
            }
            ExprKind::Composite(_) => match kind {
                TypeKind::Struct(_) | TypeKind::Array(..) => {
                    self.put_members(image, offset, expr, ty)
                }
                TypeKind::Slice(element) if image.is_unique => {
                    let (array, len) = self.backing_array(expr, element);
                    let fill = |this: &mut Self, object: &mut Image| {
                        this.put_members(object, 0, expr, array)
                    };
                    let start = self.put_apart(image, expr, array, fill);
                    put_slice(&mut image.data, offset, start, len);
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(())
    }

    /// The checksum of the FIPS module's variables leaves no room for addresses, so code stores those.
    fn may_hold_in_advance(&mut self, kind: TypeKind, ty: Type) -> bool {
        !self.catalog().is_in_fips_module()
            || matches!(kind, TypeKind::Struct(_) | TypeKind::Array(..))
            || !self.shape(ty).has_pointers()
    }

    /// Defines the writable `ty` that `expr` makes, for `image` to point to. A stand-in can share `expr`
    /// with another expression, and then shares the object too.
    fn put_apart(
        &mut self,
        image: &mut Image,
        expr: ExprId,
        ty: Type,
        fill: impl FnOnce(&mut Self, &mut Image),
    ) -> Sym {
        if let Some(&sym) = self.lowerer.body.statics.objects.get(&(expr, ty)) {
            return sym;
        }
        let data = self.new_static(ty);
        self.lowerer.body.statics.objects.insert((expr, ty), data.sym);
        let outer = std::mem::replace(&mut image.data, data);
        fill(self, image);
        let data = std::mem::replace(&mut image.data, outer);
        let sym = data.sym;
        self.lowerer.define(data);
        sym
    }

    fn put_constant(&mut self, data: &mut Data, offset: u64, constant: &Constant, ty: Type) {
        let kind = self.kind(ty);
        if kind == TypeKind::Basic(Basic::String) {
            let bytes = constant.as_bytes().expect("a string constant");
            return self.lowerer.put_string(data, offset, bytes);
        }
        for (piece, bits) in self.catalog().pieces(ty).iter().zip(constant_bits(constant, kind)) {
            let size = piece.scalar.size() as usize;
            data.put(offset + u64::from(piece.offset), &bits.to_le_bytes()[..size]);
        }
    }

    /// Writes the conversion `expr` of `x` to `ty`, where that takes no code.
    fn put_conversion(
        &mut self,
        image: &mut Image,
        offset: u64,
        (expr, x): (ExprId, ExprId),
        ty: Type,
    ) -> Option<()> {
        match (self.kind_of(x), self.kind(ty)) {
            (_, TypeKind::Interface(_)) => self.try_put(image, offset, x, ty),
            (TypeKind::Basic(_), TypeKind::Slice(element)) if image.is_unique => {
                let (text, size) = (self.constant_of(x)?.as_bytes()?, self.shape(element).size);
                let bytes = if size == 1 { Cow::from(text) } else { rune_bytes(text).into() };
                let len = bytes.len() as u64 / size;
                let array = self.catalog().intern(TypeKind::Array(element, len));
                let start =
                    self.put_apart(image, expr, array, |_, object| object.data.put(0, &bytes));
                put_slice(&mut image.data, offset, start, len);
                Some(())
            }
            (from, to) if keeps_bits(from, to) => {
                let from = self.type_of(x);
                self.try_put(image, offset, x, from)
            }
            _ => None,
        }
    }

    fn put_interface(
        &mut self,
        image: &mut Image,
        offset: u64,
        expr: ExprId,
        interface: Type,
    ) -> Option<()> {
        let expr = self.stand_in(image, expr);
        let (ty, kind) = (self.type_of(expr), self.body.exprs[expr].kind);
        if self.catalog().interface(ty).is_some() {
            let ExprKind::Convert(x) = kind else {
                return matches!(kind, ExprKind::Nil).then_some(());
            };
            return self.try_put(image, offset, x, interface);
        }
        if self.shape(ty).is_direct() {
            // What goes in an interface is read whole.
            if !image.is_unique && !self.is_settled(expr) {
                return None;
            }
            self.try_put(image, offset + 8, expr, ty)?;
        } else {
            let object = match kind {
                ExprKind::Const(constant) => {
                    let mut data = Image::template().data;
                    self.put_constant(&mut data, 0, &self.body.constants[constant], ty);
                    self.seal(data, ty)
                }
                _ if image.is_unique => {
                    self.put_apart(image, expr, ty, |this, object| this.put(object, 0, expr, ty))
                }
                _ => return None,
            };
            image.data.put_address(offset + 8, object, 0);
        }
        let (word, target) = (self.type_word_sym(ty, interface), self.catalog().descriptor(ty));
        image.data.put_address(offset, word, 0);
        image.data.relocs.push(Reloc {
            offset: 0,
            kind: RelocKind::UseInterface,
            target,
            addend: 0,
        });
        Some(())
    }

    /// The address of `expr`, if it is a package-level variable or a fixed part of one.
    fn static_address(&mut self, expr: ExprId) -> Option<(Sym, u64)> {
        let (x, offset) = match self.body.exprs[expr].kind {
            ExprKind::Global(var) => return Some((self.catalog().global(var), 0)),
            ExprKind::Field(x, index) => {
                let ty = self.type_of(x);
                (x, self.catalog().field(ty, index as usize).1)
            }
            ExprKind::Index(x, index) => {
                let TypeKind::Array(element, _) = self.kind_of(x) else { return None };
                (x, self.constant_of(index)?.to_bits() as u64 * self.shape(element).size)
            }
            _ => return None,
        };
        self.static_address(x).map(|(sym, base)| (sym, base + offset))
    }
}

impl Lowerer<'_> {
    /// Writes a string at `offset`.
    pub(crate) fn put_string(&mut self, data: &mut Data, offset: u64, bytes: &[u8]) {
        if !bytes.is_empty() {
            data.put_address(offset, self.catalog.string(bytes), 0);
        }
        data.put(offset + 8, &(bytes.len() as u64).to_le_bytes());
    }
}

/// The number of bits of an integer type, and whether it is signed.
pub fn integer_format(kind: TypeKind) -> Option<(u32, bool)> {
    let TypeKind::Basic(basic) = kind else { return None };
    let is_integer = (Basic::Int as u8..=Basic::Uintptr as u8).contains(&(basic as u8));
    is_integer.then(|| (8 * basic.size(), is_signed(kind)))
}

/// Whether a conversion, which is not to an interface, only changes the type.
pub fn keeps_bits(from: TypeKind, to: TypeKind) -> bool {
    const UNSAFE_POINTER: TypeKind = TypeKind::Basic(Basic::UnsafePointer);
    match (from, to) {
        (UNSAFE_POINTER, _) | (_, UNSAFE_POINTER) => true,
        (TypeKind::Basic(_), TypeKind::Basic(_)) => {
            from == to || integer_format(from).is_some_and(|it| Some(it) == integer_format(to))
        }
        _ => std::mem::discriminant(&from) == std::mem::discriminant(&to),
    }
}

/// The contents of `[]rune(text)`.
fn rune_bytes(text: &[u8]) -> Vec<u8> {
    let runes = text.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().chain(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER))
    });
    runes.flat_map(|rune| u32::from(rune).to_le_bytes()).collect()
}

/// Writes a slice of all `len` elements of `array` at `offset`.
pub fn put_slice(data: &mut Data, offset: u64, array: Sym, len: u64) {
    data.put_address(offset, array, 0);
    data.put(offset + 8, [len, len].map(u64::to_le_bytes).as_flattened());
}
