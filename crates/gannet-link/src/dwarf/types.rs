//! The entries of types, made from their descriptors.
//!
//! Debuggers look into a map or a channel through the runtime's structures. Each type of those gets its
//! own copies of the structures, in which the untyped pointers have types.

use gannet_target::link::{described_type, shown};
use gimli::constants as dw;
use rustc_hash::FxHashMap;

use super::abbreviations::*;
use super::{push_text, push_unsigned};
use crate::Result;
use crate::descriptor::{Descriptor, Kind, name_in};
use crate::graph::Node;
use crate::input::{Key, Symbol};
use crate::part::Context;

/// The runtime's numbers for the kinds that are made up here.
const POINTER_KIND: u8 = 22;
const STRUCT_KIND: u8 = 25;

/// Which of the entries that go with a descriptor is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum View {
    Itself,
    Map,
    Table,
    Groups,
    Channel,
    Queue,
    Waiter,
}

/// A type that can have an entry: a view of a descriptor, behind this many pointers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Subject(Option<Node>, View, u8);

pub struct Types<'a> {
    context: Context<'a>,
    out: Vec<u8>,
    /// The offset of `out` in the section.
    start: u32,
    /// The offset of each node's own entry, or 0, and those of the other entries.
    plain: Vec<u32>,
    known: FxHashMap<Subject, u32>,
    /// The references that are still to be filled in.
    holes: Vec<(usize, Subject)>,
    unfinished: Vec<[u32; 2]>,
    /// For each of the top layer's twins, the base's.
    twins: FxHashMap<Node, Node>,
}

impl<'a> Types<'a> {
    /// Goes on with the unit in `out`.
    pub fn new(context: Context<'a>, out: Vec<u8>, start: u32) -> Result<Self> {
        let twins = context.program.symbols.top.twins.iter().copied().collect();
        let plain = vec![0; context.program.symbols.top.nodes().end];
        let (known, holes, unfinished) = Default::default();
        let mut types = Self { context, out, start, plain, known, holes, unfinished, twins };
        for name in shown::DESCRIPTORS {
            types.named(name.as_bytes()).0.map(|node| types.entry(node)).transpose()?;
        }
        Ok(types)
    }

    /// The offset of the entry of the type whose descriptor is `node`.
    pub fn entry(&mut self, node: Node) -> Result<u32> {
        let entry = self.offset(Subject(Some(node), View::Itself, 0))?;
        while let Some((at, subject)) = self.holes.pop() {
            let offset = self.offset(subject)?;
            self.out[at..at + 4].copy_from_slice(&offset.to_le_bytes());
        }
        Ok(entry)
    }

    /// Adds any other entry, and gives its offset.
    pub fn append(&mut self, entry: &[u8]) -> u32 {
        let offset = self.here();
        self.out.extend_from_slice(entry);
        offset
    }

    /// The bytes, the places that still lack a descriptor's offset, and the entry of each descriptor.
    pub fn finish(self) -> (Vec<u8>, Vec<[u32; 2]>, Vec<u32>) {
        (self.out, self.unfinished, self.plain)
    }

    fn here(&self) -> u32 {
        self.start + self.out.len() as u32
    }

    fn named(&self, name: &[u8]) -> Subject {
        let symbols = self.context.program.symbols;
        let node =
            symbols.find(Key::descriptor(name)).filter(|&it| symbols.record(it).claim.is_defined());
        Subject(node, View::Itself, 0)
    }

    fn of(&self, symbol: Symbol<'_>) -> Subject {
        Subject(Some(self.context.program.symbols.node(symbol)), View::Itself, 0)
    }

    fn pointer_to(&self, symbol: Symbol<'_>) -> Subject {
        let real = self.named(&[b"*", link_name(symbol)].concat());
        if real.0.is_some() { real } else { Subject(self.of(symbol).0, View::Itself, 1) }
    }

    fn slot(&mut self, subject: Subject) -> &mut u32 {
        match subject {
            Subject(Some(node), View::Itself, 0) => &mut self.plain[node.index()],
            _ => self.known.entry(subject).or_default(),
        }
    }

    #[inline]
    fn offset(&mut self, subject: Subject) -> Result<u32> {
        if let known @ 1.. = *self.slot(subject) {
            return Ok(known);
        }
        let offset = match self.in_earlier_part(subject) {
            Some(offset) => offset,
            None => {
                let offset = self.here();
                self.write(subject).map(|()| offset)?
            }
        };
        *self.slot(subject) = offset;
        Ok(offset)
    }

    /// The base's entry will not do for a twin that is alive only here: it has no descriptor's offset.
    fn in_earlier_part(&self, subject: Subject) -> Option<u32> {
        let Subject(Some(node), View::Itself, 0) = subject else { return None };
        let (reach, lower) = (self.context.reach, self.twins.get(&node).copied().unwrap_or(node));
        self.context
            .earlier?
            .dwarf
            .type_entry(lower)
            .filter(|_| reach.is_live(lower) || !reach.is_live(node))
    }

    fn refer(&mut self, subject: Subject) {
        self.holes.push((self.out.len(), subject));
        self.out.extend([0; 4]);
    }

    /// Starts an entry, with the attributes that all types have.
    fn begin(&mut self, abbreviation: u8, name: &[u8], kind: u8, descriptor: Option<Node>) {
        self.out.push(abbreviation);
        push_text(&mut self.out, name);
        self.out.push(kind);
        let live = descriptor.filter(|&node| self.context.reach.is_live(node));
        let address = live.and_then(|node| self.context.address(node));
        self.unfinished
            .extend(live.filter(|_| address.is_none()).map(|it| [self.out.len() as u32, it.0]));
        let offset = address.map_or(0, |address| self.context.layout.origins.offset(address));
        self.out.extend(u64::from(offset).to_le_bytes());
    }

    fn member(&mut self, name: &[u8], offset: u64, ty: Subject, is_embedded: bool) {
        self.out.push(MEMBER);
        push_text(&mut self.out, name);
        push_unsigned(&mut self.out, offset);
        self.refer(ty);
        self.out.push(is_embedded.into());
    }

    /// Writes the fields of a struct, giving those that are in `retyped` another type.
    fn fields(&mut self, ty: Descriptor<'a>, retyped: (&[&str], Subject)) -> Result<()> {
        const EMBEDDED: u8 = 8;
        for field in ty.fields() {
            let (flags, name) = name_in(self.context.program.symbols.resolve(field.name)?.data());
            let is_retyped = retyped.0.iter().any(|it| it.as_bytes() == name);
            let ty = if is_retyped { retyped.1 } else { self.of(field.ty) };
            self.member(name, field.offset, ty, flags & EMBEDDED != 0);
        }
        self.out.push(0);
        Ok(())
    }

    fn write(&mut self, subject: Subject) -> Result<()> {
        let (symbols, Subject(node, view, pointers)) = (self.context.program.symbols, subject);
        let Some(node) = node.filter(|&it| symbols.record(it).claim.is_defined()) else {
            self.out.push(UNKNOWN);
            push_text(&mut self.out, b"<unspecified>");
            return Ok(());
        };
        let ty = Descriptor(symbols.definition(node)?);
        let name = [&b"*".repeat(pointers.into())[..], &view_name(ty, view)].concat();
        if pointers > 0 {
            self.begin(POINTER, &name, POINTER_KIND, None);
            self.refer(Subject(Some(node), view, pointers - 1));
            return Ok(());
        }
        let seen = |view, pointers| Subject(Some(node), view, pointers);
        let (model, retyped): (_, (&[_], _)) = match view {
            View::Itself => return self.write_type(node, ty, &name),
            View::Map => (shown::MAP, (&["dirPtr"], seen(View::Table, 2))),
            View::Table => (shown::TABLE, (&["groups"], seen(View::Groups, 0))),
            View::Groups => (shown::GROUPS, (&["data"], self.pointer_to(ty.map_parts()[2]))),
            View::Channel => (shown::CHANNEL, (&["recvq", "sendq"], seen(View::Queue, 0))),
            View::Queue => (shown::QUEUE, (&["first", "last"], seen(View::Waiter, 1))),
            View::Waiter => (shown::WAITER, (&["elem"], self.pointer_to(ty.element()))),
        };
        let Some(model) = self.named(model.as_bytes()).0 else {
            return self.write(Subject(None, view, 0));
        };
        let model = Descriptor(symbols.definition(model)?);
        self.begin(STRUCT, &name, STRUCT_KIND, None);
        push_unsigned(&mut self.out, model.size());
        self.fields(model, retyped)
    }

    fn write_type(&mut self, node: Node, ty: Descriptor<'a>, name: &[u8]) -> Result<()> {
        let abbreviation = match ty.kind() {
            Kind::Bool | Kind::Signed | Kind::Unsigned | Kind::Float | Kind::Complex => BASIC,
            Kind::Array => ARRAY,
            Kind::Channel => CHANNEL,
            Kind::Function => FUNCTION,
            Kind::Interface => INTERFACE,
            Kind::Map => MAP,
            Kind::Pointer => POINTER,
            Kind::Slice => SLICE,
            Kind::String | Kind::Struct => STRUCT,
            Kind::UnsafePointer => UNSAFE_POINTER,
        };
        // Without this, gdb would know such a type only as `struct T`, or not by name at all.
        let is_composite =
            [ARRAY, FUNCTION, INTERFACE, POINTER, SLICE, STRUCT].contains(&abbreviation);
        if ty.is_named() && is_composite && ty.kind() != Kind::String {
            self.out.push(NAME);
            push_text(&mut self.out, name);
            let next = self.here() + 4;
            self.out.extend(next.to_le_bytes());
        }
        self.begin(abbreviation, name, ty.kind_number(), Some(node));
        if [BASIC, ARRAY, FUNCTION, SLICE, STRUCT].contains(&abbreviation) {
            push_unsigned(&mut self.out, ty.size());
        }
        self.write_parts(node, ty)
    }

    /// Writes what is particular to the kind of `ty`.
    fn write_parts(&mut self, node: Node, ty: Descriptor<'a>) -> Result<()> {
        match ty.kind() {
            Kind::Bool => self.out.push(dw::DW_ATE_boolean.0),
            Kind::Signed => self.out.push(dw::DW_ATE_signed.0),
            Kind::Unsigned => self.out.push(dw::DW_ATE_unsigned.0),
            Kind::Float => self.out.push(dw::DW_ATE_float.0),
            Kind::Complex => self.out.push(dw::DW_ATE_complex_float.0),
            Kind::UnsafePointer => {}
            Kind::Pointer => self.refer(self.of(ty.element())),
            Kind::Array => {
                self.refer(self.of(ty.element()));
                self.out.push(BOUND);
                self.refer(self.named(b"uintptr"));
                push_unsigned(&mut self.out, ty.length());
                self.out.push(0);
            }
            Kind::Channel => {
                self.refer(Subject(Some(node), View::Channel, 1));
                self.refer(self.of(ty.element()));
            }
            Kind::Map => {
                self.refer(Subject(Some(node), View::Map, 1));
                ty.map_parts()[..2].iter().for_each(|&it| self.refer(self.of(it)));
            }
            Kind::Interface => {
                let name = if ty.length() == 0 { shown::EMPTY_INTERFACE } else { shown::INTERFACE };
                self.refer(self.named(name.as_bytes()));
            }
            Kind::Function => self.write_signature(ty),
            Kind::Slice => {
                self.refer(self.of(ty.element()));
                self.member(b"array", 0, self.pointer_to(ty.element()), false);
                self.member(b"len", 8, self.named(b"int"), false);
                self.member(b"cap", 16, self.named(b"int"), false);
                self.out.push(0);
            }
            Kind::String => {
                self.member(b"str", 0, self.named(b"*uint8"), false);
                self.member(b"len", 8, self.named(b"int"), false);
                self.out.push(0);
            }
            Kind::Struct => self.fields(ty, (&[], Subject(None, View::Itself, 0)))?,
        }
        Ok(())
    }

    fn write_signature(&mut self, ty: Descriptor<'a>) {
        let (parameters, results, is_variadic) = ty.signature();
        for parameter in parameters {
            self.out.push(PARAMETER);
            self.refer(self.of(parameter));
        }
        self.out.extend(is_variadic.then_some(ELLIPSIS));
        for result in results {
            self.out.extend([RESULT, 1]);
            self.refer(self.of(result));
        }
        self.out.push(0);
    }
}

fn link_name(descriptor: Symbol<'_>) -> &[u8] {
    let name = descriptor.entry().name;
    described_type(name).unwrap_or(name)
}

/// Debuggers' scripts know the runtime's structures by these names.
fn view_name(ty: Descriptor<'_>, view: View) -> Vec<u8> {
    let of_map = || ty.map_parts().map(link_name)[..2].join(&b',');
    let (word, arguments) = match view {
        View::Itself => return link_name(ty.0).to_vec(),
        View::Map => ("map", of_map()),
        View::Table => ("table", of_map()),
        View::Groups => ("groupReference", of_map()),
        View::Channel => ("hchan", link_name(ty.element()).to_vec()),
        View::Queue => ("waitq", link_name(ty.element()).to_vec()),
        View::Waiter => ("sudog", link_name(ty.element()).to_vec()),
    };
    [word.as_bytes(), b"<", &arguments, b">"].concat()
}
