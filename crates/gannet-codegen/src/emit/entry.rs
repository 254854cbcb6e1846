//! The code that enters a function, and that asks for more stack.

use gannet_ssa::{Func, Part, Pos};
use gannet_target::Stub;
use gannet_target::runtime::{STACK_GUARD_OFFSET, SYSTEM_STACK_GUARD_OFFSET};

use super::{Emit, Label};
use crate::code::Kind;
use crate::frame::Place;
use crate::instruction::Common;
use crate::machine::Machine;
use crate::moves::Decisions;

/// A frame this small fits below the stack guard.
const SMALL_FRAME: u32 = 128;
/// Subtracting a larger frame from the stack pointer could wrap around.
const LARGE_FRAME: u32 = 4096;

/// The test of whether the stack has room: the stack pointer, less the excess, is above the guard.
#[derive(Clone, Copy)]
pub struct StackCheck {
    /// The offset of the guard in the goroutine.
    pub guard: i32,
    /// The bytes of the frame that do not fit below the guard.
    pub excess: i32,
    /// Subtracting those may wrap around, which means that there is no room.
    pub may_wrap: bool,
    /// Where to go if there is no room.
    pub slow_path: Label,
}

/// Where a function starts, and where it goes when its stack is too small.
#[derive(Clone, Copy)]
pub(super) struct Growth {
    entry: Label,
    slow_path: Label,
}

pub(super) fn prologue<'a, M: Machine>(e: &mut impl Emit<'a, M>) -> Option<Growth> {
    let (decisions @ Decisions { func, code, .. }, depth) = (e.decisions, e.frame_depth);
    e.locate(func.pos);
    e.set_depth(0);
    let entry = e.asm().label_here();
    e.set_preemptible(false);
    e.begin_function();
    let is_small_leaf = !code.has_deep_calls && depth < SMALL_FRAME;
    let growth = (!func.attrs.no_split && !is_small_leaf).then(|| {
        let slow_path = e.asm().new_label();
        let guard =
            if func.attrs.system_stack { SYSTEM_STACK_GUARD_OFFSET } else { STACK_GUARD_OFFSET };
        let excess = depth.saturating_sub(SMALL_FRAME) as i32;
        e.check_stack(StackCheck { guard, excess, may_wrap: depth > LARGE_FRAME, slow_path });
        Growth { entry, slow_path }
    });
    e.set_preemptible(true);
    e.tables.recorder.landmarks.checked = e.here();
    if func.description.keeps_variables {
        // Tracebacks print them from there.
        transfer_parameters(e, true);
    }
    if e.placement.framing.opens(func, Func::ENTRY) {
        open_frame(e);
        clear_objects(e);
    }
    if e.here() == 0 && may_start_inlined(decisions) {
        // The function at an entry address must be this one, not one that was inlined.
        e.nop();
    }
    growth
}

fn may_start_inlined<M: Machine>(Decisions { func, code, .. }: Decisions<M>) -> bool {
    let is_inlined = |pos: Pos| func.sources[usize::from(pos.source)].frame.is_some();
    for inst in &code.insts {
        match inst.common() {
            Some(Common::Nothing) => {}
            _ if is_inlined(inst.pos) => return true,
            Some(Common::Copy) => {}
            Some(Common::Jump) => return !func.frames.is_empty(),
            _ => break,
        }
    }
    false
}

pub(super) fn open_frame<'a, M: Machine>(e: &mut impl Emit<'a, M>) {
    e.start_at_depth(0);
    e.open_frame();
    e.depth = e.frame_depth;
}

pub(super) fn grow_stack<'a, M: Machine>(e: &mut impl Emit<'a, M>, growth: Growth) {
    let Decisions { func, code, .. } = e.decisions;
    e.asm().bind(growth.slow_path);
    e.locate(func.pos);
    e.start_at_depth(0);
    e.set_stack_map(-1);
    e.set_stored_arguments(-1);
    e.set_preemptible(false);
    transfer_parameters(e, true);
    let helper = match (func.attrs.system_stack, code.uses_context) {
        (true, _) => Stub::SystemStackFull,
        (false, true) => Stub::GrowClosureStack,
        (false, false) => Stub::GrowStack,
    };
    e.ask_for_stack(helper.sym());
    transfer_parameters(e, false);
    e.asm().jump(growth.entry);
}

/// Stores or loads each register parameter at its spill slot, before there is a frame.
fn transfer_parameters<'a, M: Machine>(e: &mut impl Emit<'a, M>, stores: bool) {
    for (part, reg) in M::with_registers(&e.decisions.func.signature.get().params) {
        if let (Part::Register(ty, offset), Some(reg)) = (part, reg) {
            e.transfer_parameter(reg, ty, Place::Argument(offset), stores);
        }
    }
}

/// Clears the objects whose pointers the collector could see before the body writes them.
fn clear_objects<'a, M: Machine>(e: &mut impl Emit<'a, M>) {
    let Decisions { func, code, frame, liveness, .. } = e.decisions;
    let pinned = code.objects.iter().filter(|&&object| code.virtuals[object].is_pinned);
    let live = liveness.live_in(Func::ENTRY).iter().filter(|&&it| !code.virtuals[it].is_pinned);
    for &object in pinned.chain(live) {
        let data = &code.virtuals[object];
        let Kind::Object(layout) = data.kind else {
            panic!("{} uses a value that it does not define", func.sym)
        };
        if layout.has_pointers() && data.home.is_none() {
            let most = if data.is_pinned { u32::MAX } else { 64 * layout.pointers.len() as u32 };
            e.clear_slot(frame.place(object), layout.size.min(most));
        }
    }
}
