//! What a package needs to know of a lowered body, short of its instructions.

use gannet_base::{Anchor, Data, Name, Sym};
use gannet_ssa::{AllocKind, Barriers, Func, Intrinsic, NewArray, Op, Part, Signature};
use gannet_target::SymName;
use serde::{Deserialize, Serialize};

use crate::lowerer::BodyState;
use crate::portable::Portable;
use crate::synthetic::itabs::TypeNotes;

/// What a body defines and wants. It can be stored only if it was made portable.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// One for each of its functions, in order.
    pub outlines: Vec<Outline>,
    /// The functions of other packages that it names, each with that package.
    pub homes: Vec<(Sym, Name)>,
    pub(crate) data: Vec<Data>,
    pub(crate) anchors: Vec<Anchor>,
    /// Data that is defined even if no machine code comes to refer to it.
    pub(crate) required: Vec<Sym>,
    /// What its machine code may come to refer to, besides the addresses in its outlines.
    pub(crate) implied: Vec<Sym>,
    #[serde(skip)]
    pub(crate) notes: TypeNotes,
    pub(crate) portable: Portable,
}

/// A function's place in the call graph.
#[derive(Serialize, Deserialize)]
pub struct Outline {
    /// Its symbol.
    pub sym: Sym,
    /// The number of its instructions.
    pub size: usize,
    /// It is an instance, or a closure or wrapper that goes with one.
    pub is_generic: bool,
    /// It is a closure that captures something.
    pub has_captures: bool,
    /// It has a directive about write barriers.
    pub limits_barriers: bool,
    /// The symbols whose addresses it takes, with the function behind each func value.
    pub addresses: Vec<Sym>,
    /// The functions of which it makes closures.
    pub closures: Vec<Sym>,
    /// The descriptors of the interfaces that it converts others to.
    pub converts_to: Vec<Sym>,
    /// The methods that it calls through itabs: the table of usual ones, and the offset in each.
    pub methods: Vec<(Sym, u32)>,
}

impl Summary {
    pub(crate) fn new(funcs: &[Func], body: BodyState, homes: Vec<(Sym, Name)>) -> Self {
        let BodyState { data, required, notes, anchors, .. } = body;
        let mut implied = Vec::new();
        let outlines = funcs.iter().map(|func| Outline::new(func, &mut implied)).collect();
        let portable = Portable::default();
        Self { outlines, homes, data, anchors, required, implied, notes, portable }
    }

    /// The symbols that its instructions name.
    pub(crate) fn named(&self) -> impl Iterator<Item = Sym> {
        self.outlines.iter().flat_map(Outline::named)
    }
}

impl Outline {
    fn new(func: &Func, implied: &mut Vec<Sym>) -> Self {
        let (mut addresses, mut closures, mut converts_to) = (Vec::new(), Vec::new(), Vec::new());
        let mut methods = Vec::new();
        add_descriptors(func.signature, implied);
        for &op in func.ops.as_slice() {
            match op {
                Op::SymAddr(sym, _) => {
                    addresses.extend([sym].into_iter().chain(sym.func_of_value()))
                }
                Op::Move { layout, .. } | Op::Zero { layout, .. } => {
                    implied.extend(layout.descriptor)
                }
                Op::Call(signature, list) | Op::CallClosure(signature, list) => {
                    add_descriptors(signature, implied);
                    if let Some(table) = signature.usual_itabs
                        && let Op::Load { offset, .. } = func.ops[func.list(list)[0]]
                    {
                        methods.push((table, offset as u32));
                    }
                }
                Op::Intrinsic(Intrinsic::KnownItab, list) => {
                    if let Op::SymAddr(interface, _) = func.ops[func.list(list)[1]] {
                        converts_to.push(interface);
                    }
                }
                _ => {}
            }
        }
        for alloc in func.allocs.as_slice() {
            implied.extend(alloc.layout.descriptor);
            if let AllocKind::Closure(code) = alloc.kind {
                closures.push(code);
            }
        }
        implied.extend(func.marks.iter().map(|mark| mark.target));
        implied.extend(func.description.bindings.iter().map(|binding| binding.variable.ty));
        Self {
            sym: func.sym,
            size: func.ops.len(),
            is_generic: func.attrs.shared && func.sym.is_instance(),
            has_captures: !func.captures.is_empty(),
            limits_barriers: func.attrs.barriers != Barriers::Allowed,
            addresses,
            closures,
            converts_to,
            methods,
        }
    }

    /// Its addresses and its closures.
    pub fn named(&self) -> impl Iterator<Item = Sym> {
        self.addresses.iter().chain(&self.closures).copied()
    }
}

fn add_descriptors(signature: Signature, implied: &mut Vec<Sym>) {
    let signature = signature.get();
    for part in signature.params.iter().chain(&signature.results) {
        if let Part::Memory(layout, _) = part {
            implied.extend(layout.descriptor);
        }
    }
    if let Some(NewArray::Made(layout) | NewArray::Grown(layout)) = signature.array {
        implied.extend(layout.descriptor);
    }
}
