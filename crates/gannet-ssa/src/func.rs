//! A function: its blocks, instructions, objects and positions.

use gannet_base::{Arena, Location, Name, RelocKind, Sym, define_id};
use gannet_target::Helper;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Description, Layout, List, Op, Signature, Ty, Value};

define_id! {
    /// A basic block. The entry is `b0`, and has no predecessors.
    pub struct Block = "b";
}

define_id! {
    /// An allocation site.
    pub struct AllocId = "a";
}

define_id! {
    /// An object in the stack frame.
    pub struct SlotId = "s";
}

define_id! {
    /// A jump table.
    pub struct TableId = "t";
}

define_id! {
    /// An inlined call.
    pub struct FrameId = "f";
}

/// One function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Func {
    /// Its symbol.
    pub sym: Sym,
    /// What profiles call it, if that is not its symbol's name. An exported copy has none.
    #[serde(skip)]
    pub profile_name: Option<Name>,
    /// Its parameters and results.
    pub signature: Signature,
    /// For a closure, the type of each captured value and its offset in the func value.
    pub captures: Vec<(Ty, u32)>,
    /// What the source and lowering say about it.
    pub attrs: Attrs,
    /// Where it is declared.
    pub pos: Pos,
    /// Its blocks.
    pub blocks: Arena<Block, BlockData>,
    /// What each instruction does.
    pub ops: Arena<Value, Op>,
    /// The type of each instruction's value.
    pub types: Arena<Value, Ty>,
    /// The position of each instruction.
    pub positions: Arena<Value, Pos>,
    /// Each instruction's neighbours in its block.
    pub(crate) links: Arena<Value, Link>,
    /// The contents of every [`List`].
    pub(crate) pool: Vec<Value>,
    /// The instruction for each constant and address that has been asked for.
    #[serde(skip)]
    pub(crate) constants: FxHashMap<(u64, u16), Value>,
    /// Its allocation sites.
    pub allocs: Arena<AllocId, Alloc>,
    /// Its stack objects. Empty until the last optimizer passes.
    pub slots: Arena<SlotId, Slot>,
    /// The slot of its [`AllocKind::DeferTable`].
    pub defer_table: Option<SlotId>,
    /// For each jump table, the index of the successor that each value leads to.
    pub tables: Arena<TableId, Vec<u32>>,
    /// What [`Pos::source`] indexes.
    pub sources: Vec<Source>,
    /// Its inlined calls. A call comes after the one that it is inside.
    pub frames: Arena<FrameId, Frame>,
    /// What the linker must be told about it. An inlined callee's marks join its caller's.
    pub marks: Vec<Mark>,
    /// What debuggers are told. A [compacted](Self::compacted) or exported copy has none.
    #[serde(skip)]
    pub description: Description,
    /// Present until optimization starts, if the function is to be explained.
    pub inquiry: Option<Box<crate::Inquiry>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Link {
    pub(crate) block: Option<Block>,
    pub(crate) previous: Option<Value>,
    pub(crate) next: Option<Value>,
}

/// A basic block's instructions, end and edges.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockData {
    pub(crate) first: Option<Value>,
    pub(crate) last: Option<Value>,
    /// How it ends.
    pub terminator: Terminator,
    /// The position of its end.
    pub pos: Pos,
    /// The edges into it.
    pub preds: SmallVec<[Edge; 2]>,
    /// The edges out of it.
    pub succs: SmallVec<[Edge; 2]>,
    /// It rarely runs.
    pub cold: bool,
}

/// One end of a control-flow edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    /// The block at the other end.
    pub block: Block,
    /// This edge's index in that block's predecessors or successors.
    pub index: u32,
}

/// How a block ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminator {
    /// Control never gets here, as after a call that panics.
    #[default]
    Unreachable,
    /// Goes to the only successor.
    Jump,
    /// Goes to the first successor if the value is true, else to the second.
    Branch(Value),
    /// Goes where the table sends an `I64`, which is within it.
    Switch(Value, TableId),
    /// Returns one value for each result part: for a memory part, the address to copy it from.
    Return(List),
    /// Ends the entry block of a function that defers. It goes to the first successor. The second
    /// starts with the function's only call to `runtime.deferreturn`, and returns. A
    /// recovered panic resumes at that call with nothing but the stack and frame pointers, so from
    /// there on the only earlier values used are constants and the addresses of pinned objects.
    Recover,
}

/// A source position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pos {
    /// The line.
    pub line: u32,
    /// The column, or 0. Only messages use it.
    pub column: u16,
    /// An index into [`Func::sources`].
    pub source: u16,
}

/// The file of a position, and the inlined call that it is inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The file name that the executable records.
    pub file: Name,
    /// The innermost inlined call.
    pub frame: Option<FrameId>,
    /// What a profile says of its lines.
    pub samples: Option<crate::Samples>,
}

/// An inlined call.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// The function called. Some object in the program defines it.
    pub callee: Sym,
    /// The position of the call.
    pub call: Pos,
}

/// A relocation that takes no bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark {
    /// What it says.
    pub kind: RelocKind,
    /// What it is about.
    pub target: Sym,
    /// Its addend.
    pub addend: i64,
}

/// An allocation site.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Alloc {
    /// The shape of one element.
    pub layout: Layout,
    /// The number of elements: 1, except for the array behind a slice.
    pub count: u32,
    /// What it is for.
    pub kind: AllocKind,
    /// What messages call it: a variable's name, or words such as `new(T)`.
    pub name: Name,
    /// Where the stock compiler has it.
    pub fate: Fate,
}

impl Alloc {
    /// A site whose fate has not been worked out.
    pub fn new(layout: Layout, count: u32, kind: AllocKind, name: Name) -> Self {
        Self { layout, count, kind, name, fate: Fate::Frame }
    }

    /// The bytes of the whole object.
    pub fn size(self) -> u64 {
        u64::from(self.layout.size) * u64::from(self.count)
    }
}

/// Where the stock compiler puts an object. Programs come to rely on that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// In the frame, for all that is known.
    #[default]
    Frame,
    /// The function is inlined and returns the object, so its caller decides. There is a bit for each
    /// of the first results that leads to the object.
    Returned(u8),
    /// On the heap.
    Heap,
}

impl Fate {
    /// The fate of an object that meets with both.
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Heap, _) | (_, Self::Heap) => Self::Heap,
            (Self::Returned(first), Self::Returned(second)) => Self::Returned(first | second),
            (Self::Frame, only) | (only, Self::Frame) => only,
        }
    }

    /// Whether the caller decides.
    pub fn is_returned(self) -> bool {
        matches!(self, Self::Returned(_))
    }
}

/// What an allocation is for. Except for a temporary, it starts out zeroed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AllocKind {
    /// A declared variable. It goes to the heap if it escapes, or is over 128 KiB.
    Variable,
    /// `new`, `make` or a literal. It goes to the heap if it escapes, or is over 64 KiB.
    Object,
    /// Stack memory whose address does not escape. It starts out undefined, and each of its pointer
    /// words is written before the next call.
    Temporary,
    /// Stack memory that a panic's unwinding reads: it is live at every call and check, is never
    /// split into values, and every access stays where it is. Pointers stored in it are tracked like
    /// those in any other object. Only in the entry block, unless no loop holds it.
    Pinned,
    /// A pinned object from which the runtime runs deferred calls during a panic: a byte with a bit
    /// for each pending call, and from the next word on their func values.
    DeferTable,
    /// Room that a runtime helper may use. If it escapes, the helper is given nil instead.
    Buffer,
    /// The object of an [`Op::Box`]. On the heap it comes from calling this helper with the values.
    Boxed(Sym, Signature),
    /// The object of an [`Op::Closure`] for this function: the code address, then each captured
    /// value at its natural alignment.
    Closure(Sym),
}

impl AllocKind {
    /// Whether such an object is always in the frame.
    pub fn is_fixed(self) -> bool {
        self == Self::Temporary || self.is_pinned()
    }

    /// Whether this is `Pinned` or `DeferTable`.
    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned | Self::DeferTable)
    }
}

/// An object in the stack frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slot {
    /// Its shape.
    pub layout: Layout,
    /// From its `Declare` on, it is live at every call and check. If it has pointers, it starts out clear.
    pub pinned: bool,
}

/// Whether a function may be inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inlining {
    /// If it is small enough.
    #[default]
    Allowed,
    /// Nearly always: it is the body of a range-over-func loop, a function literal called in place, or
    /// a step of one of the runtime's fast paths.
    Eager,
    /// Never: it says so, defers, recovers, starts a goroutine, or asks about its caller.
    Never,
}

/// A function's directive about write barriers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Barriers {
    /// None.
    #[default]
    Allowed,
    /// `go:nowritebarrier`: it must have none.
    Forbidden,
    /// `go:nowritebarrierrec`: neither it nor what it calls in its package may have any.
    ForbiddenInCallees,
    /// `go:yeswritebarrierrec`: a caller's prohibition stops here.
    AllowedAgain,
}

/// What the source and lowering say about a function.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Attrs {
    /// Whether it may be inlined.
    pub inlining: Inlining,
    /// It is marked `go:noinline`.
    pub says_no_inline: bool,
    /// Whether it may have write barriers.
    pub barriers: Barriers,
    /// The number by which the runtime knows special functions and wrappers.
    pub func_id: u8,
    /// It has no stack check, and cannot be preempted.
    pub no_split: bool,
    /// It runs on the system stack.
    pub system_stack: bool,
    /// It belongs to the runtime or a package that the runtime needs: it is never preempted by a signal.
    pub in_runtime: bool,
    /// It is an error for one of its variables or closures to go to the heap.
    pub no_hidden_allocation: bool,
    /// The race detector is told of its accesses and its calls.
    pub watched: bool,
    /// It must not call the race detector, even for code that is inlined in it.
    pub never_watched: bool,
    /// Other packages may define it too.
    pub shared: bool,
    /// It converts between calling conventions.
    pub abi_wrapper: bool,
    /// It initializes its package.
    pub package_init: bool,
    /// Its name comes from a `go:linkname` directive.
    pub linknamed: bool,
    /// It looks methods up by reflection. An inlined callee passes this to its caller.
    pub reflects_methods: bool,
    /// It is marked `go:uintptrescapes`: what its integer arguments were converted from escapes.
    pub addresses_escape: bool,
    /// About how many names, operators and statements its source has.
    pub source_size: u16,
}

impl Func {
    /// The entry block.
    pub const ENTRY: Block = Block::new(0);

    /// A function with an empty entry block, declared at `line` of `file`.
    pub fn new(sym: Sym, signature: Signature, file: Name, line: u32) -> Self {
        Self {
            sym,
            profile_name: None,
            signature,
            captures: Vec::new(),
            attrs: Attrs::default(),
            pos: Pos { line, column: 0, source: 0 },
            blocks: vec![BlockData::default()].into(),
            ops: Arena::default(),
            types: Arena::default(),
            positions: Arena::default(),
            links: Arena::default(),
            pool: Vec::new(),
            constants: FxHashMap::default(),
            allocs: Arena::default(),
            slots: Arena::default(),
            defer_table: None,
            tables: Arena::default(),
            sources: vec![Source { file, frame: None, samples: None }],
            frames: Arena::default(),
            marks: Vec::new(),
            description: Description::default(),
            inquiry: None,
        }
    }

    /// The values of `list`.
    #[inline]
    pub fn list(&self, list: List) -> &[Value] {
        &self.pool[list.start as usize..][..list.len as usize]
    }

    /// The values of `list`, for editing. No two instructions share a list.
    #[inline]
    pub fn list_mut(&mut self, list: List) -> &mut [Value] {
        &mut self.pool[list.start as usize..][..list.len as usize]
    }

    /// A new list that holds `values`.
    pub fn new_list(&mut self, values: &[Value]) -> List {
        let start = self.pool.len() as u32;
        self.pool.extend_from_slice(values);
        List { start, len: values.len() as u32 }
    }

    /// The instructions of `block`, in order.
    #[inline]
    pub fn values(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.blocks[block].first, |&value| self.links[value].next)
    }

    /// The instructions of `block`, last first.
    #[inline]
    pub fn values_backward(&self, block: Block) -> impl Iterator<Item = Value> {
        std::iter::successors(self.blocks[block].last, |&value| self.links[value].previous)
    }

    /// The phis of `block`, with their lists.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = (Value, List)> {
        self.values(block).map_while(|value| match self.ops[value] {
            Op::Phi(list) => Some((value, list)),
            _ => None,
        })
    }

    /// The first instruction of `block`.
    #[inline]
    pub fn first(&self, block: Block) -> Option<Value> {
        self.blocks[block].first
    }

    /// The last instruction of `block`.
    #[inline]
    pub fn last(&self, block: Block) -> Option<Value> {
        self.blocks[block].last
    }

    /// The instruction after `value` in its block. For a removed one, the one that followed it.
    #[inline]
    pub fn next(&self, value: Value) -> Option<Value> {
        self.links[value].next
    }

    /// The instruction before `value` in its block. For a removed one, the one that preceded it.
    #[inline]
    pub fn previous(&self, value: Value) -> Option<Value> {
        self.links[value].previous
    }

    /// The block that holds `value`, unless it has been removed.
    #[inline]
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.links[value].block
    }

    /// The block that the edge with this index leads to from `block`.
    #[inline]
    pub fn successor(&self, block: Block, index: usize) -> Block {
        self.blocks[block].succs[index].block
    }

    /// The bits of `value`, if it is a constant.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        match self.ops[value] {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The function that a `Call` with these values calls, if the call is direct.
    #[inline]
    pub fn callee(&self, list: List) -> Option<Sym> {
        match self.ops[self.list(list)[0]] {
            Op::SymAddr(sym, 0) => Some(sym),
            _ => None,
        }
    }

    /// The runtime's helper that a `Call` with these values calls, if it calls one.
    #[inline]
    pub fn helper(&self, list: List) -> Option<Helper> {
        Helper::of(self.callee(list)?)
    }

    /// The `Result` instructions of `call`, each with the index of its part.
    pub fn results(&self, call: Value) -> impl Iterator<Item = (Value, u32)> {
        std::iter::successors(self.next(call), |&value| self.next(value)).map_while(|value| {
            match self.ops[value] {
                Op::Result(_, index) => Some((value, index)),
                _ => None,
            }
        })
    }

    /// The values of `list`, each with its offset when they are laid out from `start` at their
    /// natural alignment, as in a box or a func value.
    pub fn side_by_side(&self, list: List, start: u32) -> impl Iterator<Item = (i32, Value)> {
        self.list(list).iter().scan(start, |end, &value| {
            let size = self.types[value].size();
            *end = end.next_multiple_of(size) + size;
            Some(((*end - size) as i32, value))
        })
    }

    /// The block where a recovered panic resumes, if the function defers.
    #[inline]
    pub fn recovery_block(&self) -> Option<Block> {
        let recovers = self.blocks[Self::ENTRY].terminator == Terminator::Recover;
        recovers.then(|| self.successor(Self::ENTRY, 1))
    }

    /// Every position in the function.
    pub fn positions_mut(&mut self) -> impl Iterator<Item = &mut Pos> {
        let ends = self.blocks.as_mut_vec().iter_mut().map(|data| &mut data.pos);
        let calls = self.frames.as_mut_vec().iter_mut().map(|frame| &mut frame.call);
        self.positions.as_mut_vec().iter_mut().chain(ends).chain(calls).chain([&mut self.pos])
    }

    /// Where `pos` is in the source.
    pub fn location(&self, pos: Pos) -> Location {
        let file = self.sources[usize::from(pos.source)].file;
        Location { file, line: pos.line, column: pos.column.into() }
    }
}
