//! Turns expressions into data, so that constants and addresses cost no code.
//!
//! What cannot be known before the program runs is left zero, and noted to be computed in order.

use gannet_abi::{DataExt, package_prefix};
use gannet_base::{Data, Reloc, RelocKind, Section, Sym, name};
use gannet_ssa::{AllocKind, Value};
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Constant, Entity, Type, TypeKind};

use crate::Lowerer;
use crate::call::may_reflect;
use crate::captures::Unit;
use crate::expr::constant_bits;
use crate::memory::Place;
use crate::routine::Routine;

/// With more leftovers than this, each is computed and stored before the next.
const MAX_HOISTED_LEFTOVERS: usize = 32;

/// Data being written.
pub struct Image {
    data: Data,
    /// The code runs once, so the image may point to writable objects of its own.
    is_unique: bool,
    leftovers: Vec<Leftover>,
}

/// A part of an image that must be computed.
struct Leftover {
    object: Sym,
    /// Where it goes, unless it is a blank field.
    offset: Option<u64>,
    expr: ExprId,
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
}

impl Lowerer<'_> {
    /// A zeroed writable `ty` called `sym`.
    pub(crate) fn variable(&mut self, sym: Sym, ty: Type) -> Data {
        let shape = self.catalog.shape(ty);
        let section = if shape.has_pointers() { Section::Pointers } else { Section::Scalars };
        let go_type = shape.has_pointers().then(|| self.catalog.heap_descriptor(ty));
        Data { size: shape.size, align: shape.align, go_type, ..Data::new(sym, section) }
    }

    /// A zeroed writable `ty` that has no name in the source.
    pub(crate) fn anonymous_variable(&mut self, ty: Type) -> Data {
        let prefix = package_prefix(self.catalog.cx.package.path);
        self.anonymous_statics += 1;
        self.variable(Sym::data(&format!("{prefix}..stmp_{}", self.anonymous_statics)), ty)
    }
}

impl Routine<'_, '_> {
    /// Gives the package-level variable `var` its initial `value`. Returns whether that takes code.
    pub fn initialize_global(&mut self, var: Entity, value: ExprId) -> bool {
        let (ty, slot) = (self.catalog().cx.entity(var).ty, &mut self.lowerer.globals[&var]);
        let mut image = Image::unique(std::mem::replace(slot, Image::template().data));
        self.put(&mut image, 0, value, ty);
        self.lowerer.globals[&var] = image.data;
        self.compute(&image.leftovers, None);
        !image.leftovers.is_empty()
    }

    /// The address of a `ty`, only to be read, whose contents `fill` gives.
    pub fn table(&mut self, ty: Type, fill: impl FnOnce(&mut Self, &mut Image)) -> Value {
        if self.runs_once {
            let mut image = Image::unique(self.lowerer.anonymous_variable(ty));
            fill(self, &mut image);
            self.compute(&image.leftovers, None);
            let table = self.pointer_to(image.data.sym);
            self.lowerer.define(image.data);
            return table;
        }
        let mut image = Image::template();
        fill(self, &mut image);
        if image.leftovers.is_empty() {
            let sym = self.seal(image.data, ty);
            return self.pointer_to(sym);
        }
        let table = self.allocate(ty, AllocKind::Object, name!("literal"));
        self.fill_from(image, table, ty);
        table
    }

    /// Gives the zeroed `ty` at `object` the contents of a template.
    pub fn fill_from(&mut self, image: Image, object: Value, ty: Type) {
        if !image.data.bytes.is_empty() {
            let sym = self.seal(image.data, ty);
            let template = self.pointer_to(sym);
            self.copy(object, template, ty);
        }
        self.compute(&image.leftovers, Some(object));
    }

    fn seal(&mut self, data: Data, ty: Type) -> Sym {
        let shape = self.shape(ty);
        self.catalog().constant(Data { size: shape.size, align: shape.align, ..data })
    }

    /// Runs the ordered operations in what `image` lacks, ahead of all its other operands.
    pub fn hoist_leftovers(&mut self, image: &Image) {
        if image.leftovers.len() <= MAX_HOISTED_LEFTOVERS {
            image.leftovers.iter().for_each(|leftover| self.hoist_as(leftover.expr, leftover.ty));
        }
    }

    /// Computes and stores each of `leftovers` in turn.
    fn compute(&mut self, leftovers: &[Leftover], copy: Option<Value>) {
        for &Leftover { object, offset, expr, ty } in leftovers {
            self.hoist(expr);
            let val = self.expr_as(expr, ty);
            let base = copy.unwrap_or_else(|| self.pointer_to(object));
            offset.inspect(|&offset| self.store(&Place::Memory(base, offset), &val, ty));
        }
    }

    /// Writes the value of `expr`, as a `ty`, at `offset`.
    pub fn put(&mut self, image: &mut Image, offset: u64, expr: ExprId, ty: Type) {
        if self.try_put(image, offset, expr, ty).is_none() {
            image.leftovers.push(Leftover {
                object: image.data.sym,
                offset: Some(offset),
                expr,
                ty,
            });
        }
    }

    /// Writes the elements of `literal` as the struct or array `ty`.
    pub fn put_members(&mut self, image: &mut Image, base: u64, literal: ExprId, ty: Type) {
        for element in self.elements_of(literal) {
            let expr = element.value;
            match self.member(ty, element.key) {
                (Some(offset), ty) => self.put(image, base + offset, expr, ty),
                (None, _) if self.constant_of(expr).is_some() => {}
                (offset, ty) => {
                    image.leftovers.push(Leftover { object: image.data.sym, offset, expr, ty })
                }
            }
        }
    }

    fn try_put(&mut self, image: &mut Image, offset: u64, expr: ExprId, ty: Type) -> Option<()> {
        let (from, kind) = (self.type_of(expr), self.kind(ty));
        match self.body.exprs[expr].kind {
            ExprKind::Nil => {}
            _ if image.is_unique && !self.may_hold_in_advance(kind, ty) => return None,
            _ if from != ty && matches!(kind, TypeKind::Interface(_)) => {
                self.put_interface(image, offset, expr, ty)?;
            }
            ExprKind::Const(constant) => {
                self.put_constant(&mut image.data, offset, &self.body.constants[constant], ty);
            }
            // Only code can tell the linker that methods are looked up by reflection.
            ExprKind::MethodExpr(_, member) if may_reflect(member) => return None,
            ExprKind::Func(..) | ExprKind::MethodExpr(..) => {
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
            ExprKind::Convert(x) => self.put_conversion(image, offset, x, ty)?,
            ExprKind::AddressOf(x) => {
                let (sym, addend) = match self.body.exprs[x].kind {
                    ExprKind::Composite(_) if image.is_unique => {
                        let ty = self.type_of(x);
                        (self.put_apart(image, ty, |this, object| this.put(object, 0, x, ty)), 0)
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
                    let start = self.put_apart(image, array, fill);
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

    /// Defines a writable `ty` for `image` to point to.
    fn put_apart(
        &mut self,
        image: &mut Image,
        ty: Type,
        fill: impl FnOnce(&mut Self, &mut Image),
    ) -> Sym {
        let data = self.lowerer.anonymous_variable(ty);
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

    /// Writes `x` converted to `ty`, where that changes no bits.
    fn put_conversion(
        &mut self,
        image: &mut Image,
        offset: u64,
        x: ExprId,
        ty: Type,
    ) -> Option<()> {
        let is_pointer =
            |kind| matches!(kind, TypeKind::Pointer(_) | TypeKind::Basic(Basic::UnsafePointer));
        match (self.kind_of(x), self.kind(ty)) {
            (_, TypeKind::Interface(_)) => self.try_put(image, offset, x, ty),
            (TypeKind::Basic(_), TypeKind::Slice(element)) if image.is_unique => {
                let bytes =
                    self.constant_of(x)?.as_bytes().filter(|_| self.shape(element).size == 1)?;
                let array = self.catalog().intern(TypeKind::Array(element, bytes.len() as u64));
                let start = self.put_apart(image, array, |_, object| object.data.put(0, bytes));
                put_slice(&mut image.data, offset, start, bytes.len() as u64);
                Some(())
            }
            (from, to) if from == to || (is_pointer(from) && is_pointer(to)) => {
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
        let ty = self.type_of(expr);
        if self.catalog().interface(ty).is_some() {
            return None;
        }
        if self.shape(ty).is_direct() {
            self.try_put(image, offset + 8, expr, ty)?;
        } else {
            let object = match self.body.exprs[expr].kind {
                ExprKind::Const(constant) => {
                    let mut data = Image::template().data;
                    self.put_constant(&mut data, 0, &self.body.constants[constant], ty);
                    self.seal(data, ty)
                }
                ExprKind::Composite(_) if image.is_unique => {
                    self.put_apart(image, ty, |this, object| this.put(object, 0, expr, ty))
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

/// Writes a slice of all `len` elements of `array` at `offset`.
pub fn put_slice(data: &mut Data, offset: u64, array: Sym, len: u64) {
    data.put_address(offset, array, 0);
    data.put(offset + 8, [len, len].map(u64::to_le_bytes).as_flattened());
}
