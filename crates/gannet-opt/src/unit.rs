//! A function on its way through the optimizer, with what the passes have found out about it.

use gannet_base::{Data, Location, Sym};
use gannet_ssa::{Func, Pos};

use crate::remarks::Watcher;
use crate::specialize::StandIn;
use crate::{escape, inline};

/// The [`Unit::room`] of most functions, of those that may call themselves, and of `go:nosplit` ones.
const ROOM: u64 = 1024;
const ROOM_IN_RECURSION: u64 = 256;
const ROOM_WITHOUT_CHECK: u64 = 64;

/// A function on its way through the stages.
pub struct Unit {
    pub func: Func,
    pub listing: String,
    pub errors: Vec<(Location, String)>,
    /// The function that was split off it, until that joins the batch.
    pub extracted: Option<Func>,
    /// If it is specialized for a closure, what stands in for that.
    pub stand_in: Option<StandIn>,
    /// Some of its calls have been sent to specialized copies.
    pub calls_copies: bool,
    /// The bytes by which its frame may exceed the stock compiler's: once by inlining, and once by
    /// objects that do not go to the heap.
    pub room: u64,
    pub escapes: escape::Escapes,
    /// The constants that it has come to need.
    pub data: Vec<Data>,
    /// Where it has write barriers.
    pub barriers: Vec<Pos>,
    /// The functions that it runs on the system stack.
    pub on_system_stack: Vec<Sym>,
    /// Present if the function is to be explained.
    pub watcher: Option<Box<Watcher>>,
}

impl Unit {
    pub fn new((mut func, is_recursive): (Func, bool)) -> Self {
        let calls_unknown =
            |call| func.ops[call].is_call() && inline::target(&func, call).is_none();
        let room = match () {
            _ if func.attrs.no_split => ROOM_WITHOUT_CHECK,
            _ if is_recursive || func.ops.ids().any(calls_unknown) => ROOM_IN_RECURSION,
            _ => ROOM,
        };
        let watcher = func.inquiry.take().map(|inquiry| Box::new(Watcher::new(*inquiry)));
        let (listing, errors, escapes, barriers, on_system_stack) = Default::default();
        Self {
            func,
            extracted: None,
            stand_in: None,
            calls_copies: false,
            listing,
            errors,
            room,
            escapes,
            data: Vec::new(),
            barriers,
            on_system_stack,
            watcher,
        }
    }
}
