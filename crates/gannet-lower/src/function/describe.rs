//! Tells debuggers about variables, blocks and constants.
//!
//! Without optimization each variable gets an object, which holds either the variable or its address,
//! and each statement starts with a mark. Otherwise describing changes no instruction.

use std::rc::Rc;

use gannet_abi::package_prefix;
use gannet_base::{Name, NamedConstant, Variable, VariableRole, name};
use gannet_ssa::{
    AllocKind, Binding, Contents, Home, Inlining, Intrinsic, Op, Piece, Transfer, Ty, Value,
};
use gannet_target::runtime::WRAPPER_ID;
use gannet_types::tree::{FuncId, LocalId};
use gannet_types::{Basic, EntityKind, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::emit::Emitter;
use crate::lowerer::Lowerer;
use crate::memory::Place;

/// Blocks that are nested deeper count as part of the one around them.
const DEEPEST_SCOPE: u32 = 128;
const POINTER: Type = Type::basic(Basic::UnsafePointer);

/// The state of describing one function.
#[derive(Default)]
pub struct Describing {
    scope: u32,
    depth: u32,
    /// The index of the binding of each parameter and result, and of each variable that is kept.
    indexes: FxHashMap<LocalId, usize>,
}

impl Describing {
    /// Whether `local`, which has no storage yet, is a parameter or a result.
    pub fn is_in_signature(&self, local: LocalId) -> bool {
        self.indexes.contains_key(&local)
    }
}

impl Lowerer<'_> {
    /// The package's integer constants.
    pub fn constants(&mut self) -> Vec<NamedConstant> {
        let package = &self.catalog.cx.package;
        let (prefix, declarations) = (package_prefix(package.path), package.declarations.clone());
        let mut constants = Vec::new();
        for entity in declarations {
            let data = self.catalog.cx.entity(entity);
            let EntityKind::Const(value) = &data.kind else { continue };
            let (name, ty, bits) = (data.name, data.ty.or_default(), value.to_bits());
            let fits = value.as_i64().is_some() || ty == data.ty;
            let integers = Basic::Int as u8..=Basic::Uintptr as u8;
            if let TypeKind::Basic(basic) = self.catalog.kind(ty)
                && integers.contains(&(basic as u8))
                && fits
                && name != name!("_")
            {
                let (name, ty) =
                    (Name::new(&format!("{prefix}.{name}")), self.catalog.descriptor(ty));
                constants.push(NamedConstant { name, ty, bits });
            }
        }
        constants
    }
}

impl Emitter<'_, '_> {
    /// Whether every variable stays in memory. The runtime, and whatever must fit in the room
    /// below the stack guard, is always optimized.
    pub fn keeps_variables(&self) -> bool {
        let attrs = &self.b.func.attrs;
        self.lowerer.config.no_optimize
            && !(attrs.in_runtime || attrs.no_split || attrs.func_id == WRAPPER_ID)
    }

    /// Gives a debugger somewhere to stop at the current position. The first ends the prologue.
    pub fn mark_statement(&mut self) {
        if self.keeps_variables() {
            self.b.func.description.keeps_variables = true;
            self.b.func.attrs.inlining = Inlining::Never;
            self.intrinsic(Intrinsic::Statement, &[], Ty::Void);
        }
    }

    /// Notes which block the current line belongs to.
    #[inline]
    pub fn note_line(&mut self) {
        let (pos, lines) = (self.b.pos, &mut self.b.func.description.lines);
        if lines.last().is_none_or(|(last, _)| (last.line, last.source) != (pos.line, pos.source)) {
            lines.push((pos, self.describing.scope));
        }
    }

    /// Runs `lower` inside a new block.
    pub fn in_scope(&mut self, lower: impl FnOnce(&mut Self)) {
        let Describing { scope, depth, .. } = self.describing;
        self.open_scope();
        lower(self);
        (self.describing.scope, self.describing.depth) = (scope, depth);
    }

    /// Starts a block that ends with the current one.
    fn open_scope(&mut self) {
        let (describing, scopes) = (&mut self.describing, &mut self.b.func.description.scopes);
        if describing.depth < DEEPEST_SCOPE {
            scopes.push(describing.scope);
            (describing.scope, describing.depth) = (scopes.len() as u32, describing.depth + 1);
        }
    }

    /// gdb shows a variable throughout its block. So one starts a block of its own if it would
    /// otherwise be seen before it has a value, or would hide another too early.
    fn declare(&mut self, local: LocalId, name: Name, ty: Type) -> usize {
        let description = &self.b.func.description;
        let has_begun =
            description.lines.last().is_some_and(|line| line.1 == self.describing.scope);
        let mut recent = description.bindings.iter().rev().take(DEEPEST_SCOPE as usize);
        if has_begun && (self.keeps_variables() || recent.any(|it| it.variable.name == name)) {
            self.open_scope();
        }
        self.add_local(local, name, ty, VariableRole::Local)
    }

    /// Describes the parameters and results of the function `id`, and how they are passed.
    pub fn describe_signature(&mut self, id: FuncId) {
        let (func, convention) = (&self.body.funcs[id], Rc::clone(&self.convention));
        for (role, locals, passings, letter) in [
            (VariableRole::Parameter, &func.params, &convention.params, 'p'),
            (VariableRole::Result, &func.results, &convention.results, 'r'),
        ] {
            let mut part = 0;
            for (number, (&local, passing)) in locals.iter().zip(passings).enumerate() {
                let mut name = self.body.locals[local].name;
                if name == name!("_") {
                    name = Name::new(&format!("~{letter}{number}"));
                }
                let index = self.add_binding(name, passing.ty, role);
                self.describing.indexes.insert(local, index);
                let in_pieces = passing.in_registers || self.is_small(passing.ty);
                let count = if in_pieces { self.add_pieces(index, passing.ty) } else { 1 };
                self.b.func.description.bindings[index].transfer =
                    Some(match passing.in_registers {
                        true => Transfer::Registers(part),
                        false => Transfer::Stack(passing.offset as u32),
                    });
                part += count;
            }
        }
    }

    /// Makes `place`, or a copy of it that a debugger can find, the storage of `local`.
    pub fn bind(&mut self, local: LocalId, mut place: Place) {
        let (name, ty) = (self.body.locals[local].name, self.local_type(local));
        let known = self.describing.indexes.get(&local).copied();
        if known.is_some() || name != name!("_") {
            let index = known.unwrap_or_else(|| self.declare(local, name, ty));
            place = self.settle(index, place, ty);
            if self.keeps_variables() {
                self.describing.indexes.insert(local, index);
            }
        }
        self.locals.insert(local, place);
    }

    /// Like [`bind`](Self::bind), for a variable that this function reaches through `values`.
    pub fn bind_captured(&mut self, local: LocalId, mut place: Place, values: &[Value]) {
        let (name, ty) = (self.body.locals[local].name, self.local_type(local));
        match place {
            _ if name == name!("_") => {}
            Place::Memory(..) if self.keeps_variables() => {
                let pointer = self.catalog().intern(TypeKind::Pointer(ty));
                let role = self.captured_role(pointer, values);
                let index = self.add_local(local, Name::new(&format!("&{name}")), pointer, role);
                self.settle(index, Place::Fixed(values.into()), pointer);
            }
            Place::Memory(..) => _ = self.add_local(local, name, ty, VariableRole::Local),
            _ => {
                let role = self.captured_role(ty, values);
                let index = self.add_local(local, name, ty, role);
                place = self.settle(index, place, ty);
            }
        }
        self.locals.insert(local, place);
    }

    /// Keeps a func value by which a debugger matches a loop's body with the function around it.
    pub fn keep_func_value(&mut self, name: Name, ty: Type, value: Value) {
        let index = self.add_binding(name, ty, VariableRole::Local);
        self.b.func.description.bindings[index].variable.scope = 0;
        self.settle(index, Place::Fixed([value][..].into()), ty);
    }

    /// A debugger can look into a func value only where a `ty` lies in it as it would anywhere.
    fn captured_role(&mut self, ty: Type, values: &[Value]) -> VariableRole {
        let (pieces, func) = (self.catalog().pieces(ty), &self.b.func);
        let mut starts = values.iter().zip(pieces).map(|(&value, piece)| match func.ops[value] {
            Op::Capture(index) => func.captures[index as usize].1.checked_sub(piece.offset),
            _ => None,
        });
        let start = starts.next().flatten().filter(|&first| starts.all(|it| it == Some(first)));
        start.map_or(VariableRole::Local, VariableRole::Captured)
    }

    fn add_local(&mut self, local: LocalId, name: Name, ty: Type, role: VariableRole) -> usize {
        let (index, pos) = (self.add_binding(name, ty, role), self.body.locals[local].pos);
        let location = self.locate(pos);
        let start = self.b.func.location(self.b.func.pos);
        if location.file == start.file {
            let line = location.line.wrapping_sub(start.line) as i32;
            self.b.func.description.bindings[index].variable.line = line;
        }
        index
    }

    fn add_binding(&mut self, name: Name, ty: Type, role: VariableRole) -> usize {
        let size = self.shape(ty).size.try_into().unwrap_or(u32::MAX);
        let (ty, scope) = (self.catalog().descriptor(ty), self.describing.scope);
        let variable = Variable { name, ty, line: 0, scope, role };
        let bindings = &mut self.b.func.description.bindings;
        bindings.push(Binding {
            variable,
            size,
            pieces: 0..0,
            transfer: None,
            home: Home::Unknown,
        });
        bindings.len() - 1
    }

    /// Splits a binding into the scalars of `ty`, and returns their number.
    fn add_pieces(&mut self, index: usize, ty: Type) -> u32 {
        let pieces = self.catalog().pieces(ty);
        let description = &mut self.b.func.description;
        let start = description.pieces.len() as u32;
        description.pieces.extend(pieces.iter().map(|piece| Piece {
            offset: piece.offset,
            size: piece.scalar.size() as u8,
            contents: Contents::Varying,
        }));
        description.bindings[index].pieces = start..description.pieces.len() as u32;
        pieces.len() as u32
    }

    /// Gives a binding its home. Returns the place to use from now on.
    fn settle(&mut self, index: usize, mut place: Place, ty: Type) -> Place {
        let home = match place {
            _ if self.keeps_variables() => self.keep(&mut place, ty),
            Place::Fixed(ref values) => {
                if self.b.func.description.bindings[index].pieces.is_empty() {
                    self.add_pieces(index, ty);
                }
                let description = &mut self.b.func.description;
                let start = description.bindings[index].pieces.start as usize;
                for (piece, &value) in description.pieces[start..].iter_mut().zip(values) {
                    piece.contents = Contents::Value(value);
                }
                Home::Pieces
            }
            _ => Home::Unknown,
        };
        self.b.func.description.bindings[index].home = home;
        place
    }

    fn keep(&mut self, place: &mut Place, ty: Type) -> Home {
        if let Place::Memory(..) = place {
            let address = self.address(place);
            let cell = self.allocate(POINTER, AllocKind::Temporary, name!("address"));
            self.store_scalar(cell, 0, address);
            return Home::Cell(cell);
        }
        let val = self.load(place, ty);
        let object = self.allocate(ty, AllocKind::Temporary, name!("variable"));
        *place = Place::Memory(object, 0);
        self.store(place, &val, ty);
        Home::Object(object)
    }
}
