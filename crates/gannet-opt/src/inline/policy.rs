//! Which functions are offered for inlining, and which calls take the offer.
//!
//! A cost is roughly a number of machine instructions, counted after the callee's own optimization.

use gannet_base::{Abi, Arena, Sym};
use gannet_ssa::{
    Access, Alloc, AllocKind, Barriers, BinOp, Fate, Frame, FrameId, Func, Inlining, Intrinsic, Op,
    Pos, Source, Terminator, Ty, Value,
};
use gannet_target::runtime::WRAPPER_ID;
use serde::{Deserialize, Serialize};

use super::extract::extract_panics;
use super::{Verdict, wrappers};
use crate::escape::{CallFates, ResultFates};
use crate::memory::{Place, root_of};

/// No more than the call itself.
const TINY: u32 = 10;
/// Taken at an ordinary call.
const SMALL: u32 = 44;
/// Taken in a loop if it calls nothing, or to give an allocation the chance to stay in the caller's frame.
const MEDIUM: u32 = 110;
/// Taken to make indirect calls direct.
const LARGE: u32 = 320;
/// Taken for the body of a range-over-func loop, a literal that is called in place, or a step of one of
/// the runtime's fast paths.
const HUGE: u32 = 2500;

/// The cost of making a buffer and testing whether it is there.
const BUFFER_CODE: u32 = 7;
/// The most bytes of objects that one callee may add to a frame that has no stack check.
const NO_SPLIT_BYTES: u64 = 128;
/// An object of up to this size is no more than a few spilled values.
const TRIFLING_BYTES: u64 = 64;
/// The longest chain of inlined calls in a body that is offered. Every caller records all of it.
const MAX_DEPTH: usize = 40;

/// What is known of a function beyond its optimized code.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The number of instructions that it was lowered to.
    pub size: usize,
    /// The stock compiler inlines it.
    pub is_expected: bool,
    /// It returns what one of its calls makes.
    pub returns_array: bool,
    /// The bytes that its own inlining has added to the frame that the stock compiler gives it.
    pub extra_frame: u64,
}

/// The function that calls are inlined into.
pub struct Caller {
    /// The number of instructions that it was lowered to.
    pub size: usize,
    /// The bytes by which its frame may still grow past the stock compiler's.
    pub room: u64,
    pub fates: ResultFates,
}

/// What a caller weighs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct InlineCost {
    cost: u32,
    /// A bit for each parameter part that it calls, as a func value or through an itab.
    called_params: u32,
    /// It makes such a call in a loop.
    calls_param_often: bool,
    /// If it is short in the source and calls little: a bit for each of its first result parts that may be
    /// a new object.
    new_results: u8,
    /// How many calls it has, other than of runtime helpers or on cold paths.
    calls: u32,
    /// The stock compiler inlines it, and may spare its caller an allocation by that.
    must_follow: bool,
    /// The bytes that it adds to a caller's frame, beyond what the stock compiler's inlining does.
    pub(crate) extra_frame: u64,
    /// It takes several steps, and counts on not being preempted between them.
    is_critical: bool,
    /// It can return.
    returns: bool,
    /// The function that the body calls for the paths that were extracted from it.
    pub(crate) extracted: Option<Sym>,
    /// Whether it is offered.
    pub verdict: Verdict,
}

impl InlineCost {
    fn against(self, limit: u32) -> Verdict {
        let Self { cost, extracted, .. } = self;
        match cost <= limit {
            true => Verdict::Taken { cost, limit, is_split: extracted.is_some() },
            false => Verdict::TooCostly { cost, limit },
        }
    }

    /// Why a call finds no body to inline.
    pub fn refusal(self) -> Verdict {
        if let Verdict::Taken { .. } = self.verdict { Verdict::NoBody } else { self.verdict }
    }
}

/// Weighs `func`, and copies it if some call may take it. The copy may call a new function, which
/// goes into `extracted`.
pub fn offer(
    func: &Func,
    origin: Origin,
    extracted: &mut Option<Func>,
) -> (InlineCost, Option<Func>) {
    let attrs = func.attrs;
    let nil_panic = wrappers::nil_panic(func);
    let is_barred = attrs.inlining == Inlining::Never && nil_panic.is_none()
        || attrs.barriers == Barriers::AllowedAgain
        || attrs.system_stack | attrs.abi_wrapper | attrs.package_init
        || !matches!(attrs.func_id, 0 | WRAPPER_ID)
        || func.signature.abi == Abi::Zero;
    let weighed = match () {
        _ if attrs.says_no_inline => Err(Verdict::Marked),
        _ if func.recovery_block().is_some() => Err(Verdict::Defers),
        _ if is_barred => Err(Verdict::NeedsFrame),
        _ if depth(func) >= MAX_DEPTH => Err(Verdict::TooDeep),
        _ => weigh(func, origin),
    };
    let mut inline_cost = match weighed {
        Ok(inline_cost) => inline_cost,
        Err(verdict) => return (InlineCost { verdict, ..InlineCost::default() }, None),
    };
    if (SMALL + 1..=LARGE).contains(&inline_cost.cost)
        && let Some((part, rest)) = extract_panics(func)
        && let Some(inline_cost) =
            weigh(&part, origin).ok().filter(|inline_cost| inline_cost.cost <= SMALL)
    {
        let verdict = Verdict::Taken { cost: inline_cost.cost, limit: SMALL, is_split: true };
        let inline_cost =
            InlineCost { extracted: Some(rest.sym), new_results: 0, verdict, ..inline_cost };
        *extracted = Some(rest);
        return (inline_cost, Some(without_unused_frames(part)));
    }
    if origin.size > 2 * SMALL as usize || inline_cost.calls > 2 {
        inline_cost.new_results = 0;
    }
    let limit = match attrs.inlining {
        Inlining::Eager => HUGE,
        _ if inline_cost.must_follow
            || inline_cost.called_params != 0
            || !func.captures.is_empty() =>
        {
            LARGE
        }
        _ if inline_cost.new_results != 0 => MEDIUM + SMALL,
        _ if inline_cost.calls > 0 => SMALL,
        _ => MEDIUM,
    };
    let limit = limit.max(crate::guided::offered_cost(func));
    inline_cost.verdict = inline_cost.against(limit);
    let body = (inline_cost.cost <= limit).then(|| {
        without_unused_frames(match nil_panic {
            Some(panic) => wrappers::calling_itself(func, panic),
            None => func.compacted(),
        })
    });
    (inline_cost, body)
}

/// The length of the longest chain of inlined calls that has an instruction left in it.
fn depth(func: &Func) -> usize {
    if func.frames.len() < MAX_DEPTH {
        return 0;
    }
    let frame_of = |pos: Pos| func.sources[usize::from(pos.source)].frame;
    let mut depths = Arena::<FrameId, usize>::default();
    for frame in func.frames.as_slice() {
        depths.push(frame_of(frame.call).map_or(1, |outer| depths[outer] + 1));
    }
    let values = func.blocks.ids().flat_map(|block| func.values(block));
    let ends = func.blocks.as_slice().iter().map(|data| data.pos);
    let frames = values.map(|value| func.positions[value]).chain(ends).filter_map(frame_of);
    frames.map(|frame| depths[frame]).max().unwrap_or(0)
}

/// The bytes that `value` needs in the frame, if they are worth counting.
fn frame_bytes(func: &Func, value: Value) -> u64 {
    let bytes = match func.ops[value] {
        Op::Call(signature, _) | Op::CallClosure(signature, _) => signature.frame_size.into(),
        // Escape analysis finds room for the others, or sends them to the heap.
        op => op
            .alloc()
            .map(|id| func.allocs[id])
            .filter(|it| it.fate != Fate::Heap)
            .map_or(0, Alloc::size),
    };
    let trifle = if func.ops[value].is_call() { 2 * TRIFLING_BYTES } else { TRIFLING_BYTES };
    if bytes > trifle { bytes } else { 0 }
}

fn weigh(func: &Func, origin: Origin) -> Result<InlineCost, Verdict> {
    let (mut inline_cost, mut cold_cost) = (InlineCost::default(), 0);
    let (mut steps, mut is_guarded) = (0, func.attrs.no_split);
    let mut returns_object = false;
    // The blocks are in reverse postorder, so a loop reaches from its header to the last jump there.
    let mut last_in_loop = None;
    for (block, data) in func.blocks.iter() {
        last_in_loop = last_in_loop.max(data.preds.iter().map(|edge| edge.block).max());
        let mut cost = match data.terminator {
            Terminator::Branch(_) => 1,
            Terminator::Switch(..) => 3 + data.succs.len() as u32,
            _ => 0,
        };
        for value in func.values(block) {
            cost += instruction_cost(func, value).ok_or(Verdict::NeedsFrame)?;
            if matches!(func.ops[value], Op::Call(_, list) if func.callee(list) == Some(func.sym)) {
                // A copy would spare only the first of its calls.
                return Err(Verdict::Recursive);
            }
            if let Some(index) = called_param(func, value) {
                inline_cost.called_params |= 1 << index.min(31);
                inline_cost.calls_param_often |= last_in_loop >= Some(block);
            }
            let op = func.ops[value];
            if op.is_call() || matches!(op, Op::Atomic(..)) || Place::of(func, value).is_some() {
                steps += if last_in_loop >= Some(block) { 2 } else { 1 };
            }
            // No signal preempts the runtime, whose view of its thread could otherwise go stale.
            is_guarded |= func.attrs.in_runtime
                && matches!(op, Op::Atomic(..) | Op::Intrinsic(Intrinsic::CurrentG, _));
            returns_object |= match op {
                Op::Call(signature, _) => signature.array.is_some() && origin.returns_array,
                _ => op.alloc().is_some_and(|id| func.allocs[id].fate.is_returned()),
            };
            inline_cost.extra_frame +=
                if origin.is_expected { 0 } else { frame_bytes(func, value) };
            let calls =
                matches!(func.ops[value], Op::Call(signature, _) if signature.leaks.is_none());
            inline_cost.calls += u32::from(calls && !data.cold);
        }
        *(if data.cold { &mut cold_cost } else { &mut inline_cost.cost }) += cost;
        if let Terminator::Return(list) = data.terminator {
            inline_cost.returns = true;
            for (bit, &result) in (0..u8::BITS).zip(func.list(list)) {
                inline_cost.new_results |= u8::from(is_new_object(func, result, 2)) << bit;
            }
        }
        if inline_cost.cost > HUGE {
            return Err(Verdict::Huge);
        }
    }
    inline_cost.extra_frame = inline_cost.extra_frame.max(origin.extra_frame);
    inline_cost.is_critical = is_guarded && steps > 1;
    inline_cost.must_follow = origin.is_expected && returns_object;
    // The code that tries a buffer goes away unless the buffer is used.
    let buffers = func.ops.iter().filter(|&(value, op)| {
        func.block_of(value).is_some()
            && op.alloc().is_some_and(|id| func.allocs[id].kind == AllocKind::Buffer)
    });
    inline_cost.cost =
        (inline_cost.cost + cold_cost / 2).saturating_sub(BUFFER_CODE * buffers.count() as u32);
    Ok(inline_cost)
}

/// Whether `value` may point to an object that a hot block makes, by way of up to `phis` phis.
fn is_new_object(func: &Func, value: Value, phis: u32) -> bool {
    let root = root_of(func, value);
    match func.ops[root] {
        Op::Phi(list) if phis > 0 && list.len() <= 4 => {
            func.list(list).iter().any(|&it| is_new_object(func, it, phis - 1))
        }
        op => op.alloc().is_some_and(|id| {
            let may_stay =
                !matches!(func.allocs[id].kind, AllocKind::Temporary | AllocKind::Boxed(..));
            may_stay && func.block_of(root).is_some_and(|block| !func.blocks[block].cold)
        }),
    }
}

fn instruction_cost(func: &Func, value: Value) -> Option<u32> {
    Some(match func.ops[value] {
        Op::Intrinsic(Intrinsic::CallerPc | Intrinsic::CallerSp | Intrinsic::ClosurePtr, _) => {
            return None;
        }
        Op::Alloc(alloc) if func.allocs[alloc].kind.is_pinned() => return None,
        Op::Const(_) | Op::SymAddr(..) | Op::Param(_) | Op::Capture(_) | Op::Result(..) => 0,
        Op::Intrinsic(Intrinsic::KnownItab | Intrinsic::Origins, _)
        | Op::NilCheck(_)
        | Op::Binary(BinOp::NotBelow, ..)
        | Op::PtrAdd(..)
        | Op::PtrToInt(_)
        | Op::IntToPtr(..)
        | Op::KeepAlive(_) => 0,
        Op::Call(signature, list) if signature.leaks.is_none() && func.callee(list).is_some() => {
            19 + list.len() as u32
        }
        Op::Call(_, list) | Op::CallClosure(_, list) => 4 + list.len() as u32,
        Op::Box(_, list) | Op::Closure(_, list) => 2 + list.len() as u32,
        Op::Alloc(_) | Op::Move { .. } | Op::Zero { .. } | Op::Binary(BinOp::IfPositive, ..) => 3,
        _ => 1,
    })
}

/// The parameter part that decides what `value` calls.
pub fn called_param(func: &Func, value: Value) -> Option<u32> {
    let source = match func.ops[value] {
        Op::CallClosure(_, list) => func.list(list)[0],
        Op::Call(_, list) => match func.ops[func.list(list)[0]] {
            Op::Load { addr, access: Access::Constant, .. } => addr,
            _ => return None,
        },
        _ => return None,
    };
    match func.ops[source] {
        Op::Param(index) => Some(index),
        _ => None,
    }
}

/// Drops the inlined calls of which no instruction is left, lest they pile up from caller to caller.
fn without_unused_frames(mut func: Func) -> Func {
    if func.frames.is_empty() {
        return func;
    }
    let mut used = vec![false; func.sources.len()];
    let ends = func.blocks.as_slice().iter().map(|data| &data.pos);
    for pos in func.positions.as_slice().iter().chain(ends).chain([&func.pos]) {
        let mut source = Some(usize::from(pos.source));
        while let Some(index) = source.filter(|&index| !std::mem::replace(&mut used[index], true)) {
            source = func.sources[index].frame.map(|frame| func.frames[frame].call.source.into());
        }
    }
    let (old_sources, old_frames) =
        (std::mem::take(&mut func.sources), std::mem::take(&mut func.frames));
    let mut frames = Arena::<FrameId, Option<FrameId>>::filled(old_frames.len(), None);
    let mut sources = vec![0; used.len()];
    for (index, &Source { file, frame, samples }) in
        old_sources.iter().enumerate().filter(|pair| used[pair.0])
    {
        let frame = frame.map(|old| {
            let Frame { callee, call } = old_frames[old];
            let call = Pos { source: sources[usize::from(call.source)], ..call };
            *frames[old].get_or_insert_with(|| func.frames.push(Frame { callee, call }))
        });
        sources[index] = func.sources.len() as u16;
        func.sources.push(Source { file, frame, samples });
    }
    let ends = func.blocks.as_mut_vec().iter_mut().map(|data| &mut data.pos);
    for pos in func.positions.as_mut_vec().iter_mut().chain(ends).chain([&mut func.pos]) {
        pos.source = sources[usize::from(pos.source)];
    }
    func
}

/// A call that may be inlined.
#[derive(Clone, Copy)]
pub struct Site {
    pub call: Value,
    pub in_loop: bool,
    /// Where the stock compiler puts an object that the call returns, if it inlines the call.
    pub fates: CallFates,
}

impl Site {
    /// Whether to inline `body` into `func`.
    pub fn verdict(
        self,
        func: &Func,
        caller: &Caller,
        body: &Func,
        inline_cost: InlineCost,
    ) -> Verdict {
        let (size, grown) = (caller.size, func.ops.len().saturating_sub(caller.size));
        let limit = match self.limit(func, body, inline_cost, grown < 400 + 2 * size) {
            _ if grown > 20_000 + 8 * size => return Verdict::CallerIsFull,
            limit if grown > 3000 + 2 * size && limit != HUGE => limit.min(TINY),
            limit => limit,
        };
        self.verdict_within(limit, func, caller, body, inline_cost)
    }

    /// Whether to inline `body` behind a test that it is the callee. The call stays beside it.
    pub fn verdict_if_guarded(
        self,
        func: &Func,
        caller: &Caller,
        body: &Func,
        inline_cost: InlineCost,
    ) -> Verdict {
        let limit = match inline_cost.calls {
            _ if func.ops.len() > 1000 + 2 * caller.size => return Verdict::CallerIsFull,
            0 if self.in_loop => MEDIUM,
            _ => SMALL,
        };
        self.verdict_within(limit, func, caller, body, inline_cost)
    }

    /// The same, once the limit on the cost has been chosen.
    pub fn verdict_within(
        self,
        limit: u32,
        func: &Func,
        caller: &Caller,
        body: &Func,
        inline_cost: InlineCost,
    ) -> Verdict {
        match inline_cost.against(limit) {
            refusal @ Verdict::TooCostly { .. } => refusal,
            _ if func.sources.len() + body.sources.len() >= usize::from(u16::MAX) => {
                Verdict::CallerIsFull
            }
            _ if self.recurses(func, body) => Verdict::Recursive,
            _ if inline_cost.extra_frame > caller.room => Verdict::LargeFrame,
            _ if inline_cost.is_critical && !func.attrs.no_split && !func.attrs.in_runtime => {
                Verdict::Uninterrupted
            }
            taken => taken,
        }
    }

    fn limit(self, func: &Func, body: &Func, inline_cost: InlineCost, has_room: bool) -> u32 {
        let block = &func.blocks[func.before(self.call).block];
        if body.attrs.no_split && !inline_cost.returns {
            return 0;
        }
        if func.attrs.no_split {
            let sizes = body.allocs.as_slice().iter().map(|alloc| alloc.size());
            return if sizes.sum::<u64>() <= NO_SPLIT_BYTES { SMALL } else { 0 };
        }
        let direct = self.limit_for_direct_calls(func, inline_cost);
        let stays = |results| self.fates.settle(Fate::Returned(results)) != Fate::Heap;
        match body.attrs.inlining {
            Inlining::Eager => HUGE,
            _ if body.attrs.no_split => SMALL,
            // Such as a call of `throw`.
            _ if block.terminator == Terminator::Unreachable && func.next(self.call).is_none() => {
                TINY
            }
            _ if inline_cost.must_follow && stays(1) => LARGE,
            _ if block.cold || block.terminator == Terminator::Unreachable => {
                if func.attrs.in_runtime { SMALL } else { TINY }
            }
            // A deferred closure has to exist anyway, and is called at every return.
            _ if func.recovery_block().is_some() && !self.in_loop && !body.captures.is_empty() => {
                SMALL
            }
            _ if !body.captures.is_empty() => LARGE,
            _ if direct > 0 => direct,
            _ if inline_cost.new_results != 0 && stays(inline_cost.new_results) => MEDIUM + SMALL,
            _ if self.in_loop && inline_cost.calls == 0 && has_room && !func.attrs.in_runtime => {
                MEDIUM
            }
            _ if func.attrs.package_init => TINY,
            _ => SMALL,
        }
    }

    /// What it is worth to make the callee's indirect calls direct, if inlining does. One call of a
    /// method gains little, as when `fmt.Fprintf` is given a known writer.
    fn limit_for_direct_calls(self, func: &Func, inline_cost: InlineCost) -> u32 {
        let arguments = &func.list(func.ops[self.call].list().unwrap_or_default())[1..];
        let called =
            (0..arguments.len().min(31)).filter(|it| inline_cost.called_params >> it & 1 == 1);
        let limit = |index: usize| {
            let argument = func.resolve(arguments[index]);
            match (func.ops[argument], func.types[argument]) {
                (Op::Closure(..) | Op::SymAddr(..), Ty::Ptr) => LARGE,
                (Op::SymAddr(..), _) if inline_cost.calls_param_often => LARGE,
                (Op::SymAddr(..), _) if inline_cost.calls <= 2 => MEDIUM + SMALL,
                _ => 0,
            }
        };
        called.map(limit).max().unwrap_or(0)
    }

    /// Whether the call is already inside `body`. A chain of iterators may use one closure's code a
    /// few times without any recursion.
    fn recurses(self, func: &Func, body: &Func) -> bool {
        let frame_of =
            |pos: Pos| func.sources[usize::from(pos.source)].frame.map(|id| func.frames[id]);
        let frames =
            std::iter::successors(frame_of(func.positions[self.call]), |f| frame_of(f.call));
        let repeats = frames.filter(|frame| frame.callee == body.sym).count();
        func.sym == body.sym || repeats > if body.captures.is_empty() { 0 } else { 3 }
    }
}
