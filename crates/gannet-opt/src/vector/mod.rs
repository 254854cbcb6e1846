//! Runs simple loops on many elements at once.
//!
//! The loop itself stays as it is. In front of it go guards and a vector loop, which takes as many
//! whole vectors of trips as are certain to pass every check and take no exit. The original then
//! carries on from there, so it still does the last trips, and any panic happens at the same
//! element with the same memory written. If a guard fails, as when memory overlaps, it does them all.
//!
//! The target says how long vectors are, which operations it has, and what they cost.
//!
//! `survey` decides whether a loop has the right form, `guards` works out how many trips are safe,
//! `lanes` and `operations` translate the body, and `reductions` handles what accumulates. Floats are
//! never summed in another order.
//!
//! Each innermost loop of bounded size is visited a bounded number of times.

mod guards;
mod lanes;
mod operations;
mod reductions;
mod survey;

use gannet_ssa::{BinOp, Block, Cond, Func, Intrinsic, LaneOp, Op, Pos, Terminator, Ty, Value};
use gannet_target::{Architecture, VectorOp, Vectors};

use self::guards::Guards;
use self::lanes::Body;
use self::reductions::Total;
use self::survey::{Class, Survey};
use crate::graph::Graph;

/// The most trips between two chances to stop, in a loop that a signal cannot preempt.
const MOST_TRIPS: i64 = 1 << 16;

/// Why a loop is left as it is.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    /// A clause in which "it" is the loop.
    pub why: &'static str,
    /// The instruction concerned, if one is.
    pub culprit: Option<Value>,
}

impl Refusal {
    fn at(culprit: Value, why: &'static str) -> Self {
        Self { why, culprit: Some(culprit) }
    }

    fn of_loop(why: &'static str) -> Self {
        Self { why, culprit: None }
    }
}

/// How a loop is vectorized.
#[derive(Clone, Copy)]
pub struct Plan {
    /// The integer type of the lanes.
    pub lane: Ty,
    /// The trips that one vector covers.
    pub width: i64,
    /// It is taken only if a test at run time shows that accesses do not overlap.
    pub tests_overlap: bool,
    /// How often the body is written.
    copies: i64,
}

/// Vectorizes what it can, and gives whether it changed anything. `report` is told the header and
/// the fate of each innermost loop.
pub fn run(
    func: &mut Func,
    graph: &mut Graph,
    architecture: Architecture,
    mut report: impl FnMut(&Func, Block, Result<Plan, Refusal>),
) -> bool {
    if func.attrs.in_runtime || func.attrs.no_split || !graph.has_cycle(func) {
        return false;
    }
    let vectors = architecture.vectors();
    let (dominators, loops) = graph.loops(func);
    let mut members = vec![Vec::new(); loops.loops.len()];
    for &block in dominators.order() {
        if let Some(id) = loops.loop_of(block).filter(|&id| loops.loops[id].is_innermost) {
            members[id.index()].push(block);
        }
    }
    members.retain(|blocks| !blocks.is_empty());
    let surveys = members.into_iter().map(|it| (it[0], Survey::of(func, dominators, it)));
    let mut changed = false;
    for (header, survey) in surveys.collect::<Vec<_>>() {
        let planned = survey.and_then(|survey| Ok((plan(func, &survey, vectors)?, survey)));
        report(func, header, planned.as_ref().map(|it| it.0).map_err(|&refusal| refusal));
        if let Ok((plan, survey)) = planned {
            transform(func, &survey, plan, vectors);
            changed = true;
        }
    }
    if changed {
        graph.changed();
        graph.renumber(func);
    }
    changed
}

/// Picks the narrowest lanes that work. If none do, the refusal is that of the narrowest.
fn plan(func: &mut Func, survey: &Survey, vectors: Vectors) -> Result<Plan, Refusal> {
    let mut first_refusal = None;
    for lane in [Ty::I8, Ty::I16, Ty::I32, Ty::I64].into_iter().skip(survey.widest.ilog2() as usize)
    {
        let width = vectors.size / lane.size();
        match Body::rehearse(func, survey, lane, vectors) {
            Ok(cost) if cost + 1 >= width * survey.scalar_cost(func) => {
                return Err(Refusal::of_loop("vectors would be no faster"));
            }
            Ok(cost) => {
                let is_short = vectors.most_repeated.is_some_and(|most| cost <= most);
                let copies = if is_short { 2 } else { 1 };
                return Ok(Plan {
                    lane,
                    width: width.into(),
                    tests_overlap: survey.pairs().next().is_some(),
                    copies,
                });
            }
            Err(refusal) => _ = first_refusal.get_or_insert(refusal),
        }
    }
    Err(first_refusal.expect("the widest lanes were tried"))
}

/// The target's name for `op`. It has none for what is one instruction on every machine.
fn target_op(op: LaneOp, lane: Ty) -> Option<VectorOp> {
    Some(match op {
        LaneOp::MulAdd => VectorOp::MultiplyAdd,
        _ if lane.is_float() => return None,
        LaneOp::Load(from) | LaneOp::LoadSigned(from) => VectorOp::LoadWidening(from.size()),
        LaneOp::Store(to) => VectorOp::StoreNarrowing(to.size()),
        LaneOp::Blend => VectorOp::Blend,
        LaneOp::Mul => VectorOp::Multiply,
        LaneOp::MulHighU => VectorOp::MultiplyHigh,
        LaneOp::MulHigh => VectorOp::MultiplyHighSigned,
        LaneOp::MinU | LaneOp::MaxU => VectorOp::Extreme,
        LaneOp::Min | LaneOp::Max => VectorOp::ExtremeSigned,
        LaneOp::Eq => VectorOp::Equal,
        LaneOp::Lt => VectorOp::Less,
        LaneOp::Shl | LaneOp::ShrU => VectorOp::Shift,
        LaneOp::Shr => VectorOp::ShiftSigned,
        _ => return None,
    })
}

/// Adds instructions to the end of a block, or in a rehearsal only pretends to.
struct Writer<'a> {
    func: &'a mut Func,
    block: Block,
    pos: Pos,
    vectors: Vectors,
    /// In a rehearsal, the value that stands for every result.
    rehearsal: Option<Value>,
    /// About how many instructions the body has so far.
    cost: u32,
}

impl Writer<'_> {
    fn vector(&self) -> Ty {
        if self.vectors.size == Ty::LongVector.size() { Ty::LongVector } else { Ty::Vector }
    }

    /// Whether the target can do `op` on such lanes.
    fn has(&self, op: LaneOp, lane: Ty) -> bool {
        target_op(op, lane).is_none_or(|op| self.vectors.has(op, lane.size()))
    }

    fn add(&mut self, op: Op, ty: Ty) -> Value {
        let at = gannet_ssa::Cursor { block: self.block, before: None, pos: self.pos };
        self.rehearsal.unwrap_or_else(|| self.func.emit(at, op, ty))
    }

    fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        self.rehearsal.unwrap_or_else(|| self.func.constant(ty, bits))
    }

    fn binary(&mut self, op: BinOp, left: Value, right: Value) -> Value {
        self.add(Op::Binary(op, left, right), self.func.types[left])
    }

    fn with_constant(&mut self, op: BinOp, left: Value, bits: i64) -> Value {
        let right = self.constant(self.func.types[left], bits);
        self.binary(op, left, right)
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value], ty: Ty) -> Value {
        self.rehearsal.unwrap_or_else(|| {
            let list = self.func.new_list(operands);
            self.func.append(self.block, Op::Intrinsic(intrinsic, list), ty, self.pos)
        })
    }

    fn lanes(&mut self, op: LaneOp, lane: Ty, operands: &[Value]) -> Value {
        self.cost += target_op(op, lane).map_or(1, |op| self.vectors.cost(op, lane.size()));
        self.intrinsic(Intrinsic::Lanes(op, lane), operands, self.vector())
    }

    /// `start` moved on by `step` for each of `trips`.
    fn advance(&mut self, start: Value, trips: Value, step: i64) -> Value {
        let distance = self.with_constant(BinOp::Mul, trips, step);
        match self.func.types[start] {
            Ty::Ptr => self.add(Op::PtrAdd(start, distance), Ty::Ptr),
            _ => self.binary(BinOp::Add, start, distance),
        }
    }

    /// A phi at the start of the block, with these values so far.
    fn phi(&mut self, values: &[Value], ty: Ty) -> Value {
        self.rehearsal.unwrap_or_else(|| {
            let list = self.func.new_list(values);
            self.func.prepend(self.block, Op::Phi(list), ty, self.pos)
        })
    }

    fn jump(&mut self, to: Block) {
        self.func.terminate(self.block, Terminator::Jump, &[to]);
    }
}

fn transform(func: &mut Func, survey: &Survey, plan: Plan, vectors: Vectors) {
    let (header, stride) = (survey.blocks[0], plan.width * plan.copies);
    let (entry, pos) = (func.blocks[header].preds[survey.entry], func.blocks[header].pos);
    let start = func.split_edge(entry.block, entry.index as usize);
    let resume = func.split_edge(start, 0);
    func.remove_successors(start);
    let declined = func.new_block(pos);
    func.terminate(declined, Terminator::Jump, &[resume]);

    let mut writer = Writer { func, block: start, pos, vectors, rehearsal: None, cost: 0 };
    let pauses = !vectors.survive_preemption;
    let phis: Vec<_> = writer.func.phis(header).collect();
    for &(phi, values) in phis.iter().filter(|_| pauses) {
        let first = writer.phi(&[survey.first_value(writer.func, phi)], writer.func.types[phi]);
        writer.func.list_mut(values)[survey.entry] = first;
    }
    let guards = Guards::write(&mut writer, survey, declined, stride);
    let mut trips = guards.trips();
    let has_more = pauses.then(|| {
        let most = writer.constant(Ty::I64, MOST_TRIPS);
        let has_more = writer.add(Op::Compare(Cond::LtU, most, trips), Ty::I8);
        trips = writer.add(Op::Select(has_more, most, trips), Ty::I64);
        has_more
    });
    let trips = writer.with_constant(BinOp::And, trips, -stride);
    let (mut writer, totals) = write_loop(writer, survey, &guards, plan, trips);

    let mut totals = totals.iter();
    let mut reached = Vec::new();
    for &(phi, _) in &phis {
        let first = survey.first_value(writer.func, phi);
        reached.push(match survey.class(phi) {
            Class::Steps(step) => writer.advance(first, trips, step),
            _ => totals.next().expect("each other phi accumulates").finish(&mut writer, first),
        });
    }
    for &(store, phi) in &survey.mirrors {
        let Op::Store { addr, offset, .. } = writer.func.ops[store] else { continue };
        let index = phis.iter().position(|it| it.0 == phi).expect("the phi is the header's");
        let (addr, value) = (guards.first(addr), reached[index]);
        writer.add(Op::Store { addr, offset, value, barrier: false }, Ty::Void);
    }
    match has_more {
        Some(has_more) => {
            writer.intrinsic(Intrinsic::Lanes(LaneOp::Finish, plan.lane), &[], Ty::Void);
            repeat_or_resume(&mut writer, has_more, start, resume);
        }
        None => writer.jump(resume),
    }

    writer.block = resume;
    for ((phi, values), reached) in phis.into_iter().zip(reached) {
        let first = survey.first_value(writer.func, phi);
        if pauses {
            writer.func.push_phi_operand(first, reached);
        }
        let arrivals = &[first, reached, reached][..2 + usize::from(pauses)];
        writer.func.list_mut(values)[survey.entry] = writer.phi(arrivals, writer.func.types[phi]);
    }
}

/// Writes the vector loop for this many `trips`. The writer is left after it.
fn write_loop<'a>(
    mut writer: Writer<'a>,
    survey: &'a Survey,
    guards: &'a Guards,
    plan: Plan,
    trips: Value,
) -> (Writer<'a>, Vec<Total>) {
    let (setup, pos, zero) = (writer.block, writer.pos, writer.constant(Ty::I64, 0));
    let [vector_loop, done] = [(); 2].map(|()| writer.func.new_block(pos));
    writer.jump(vector_loop);
    writer.block = vector_loop;
    let trip = writer.phi(&[zero], Ty::I64);
    let mut body = Body::new(writer, survey, Some(guards), plan.lane, setup, trip);
    let mut totals = Vec::new();
    for copy in 0..plan.copies {
        body.skipped = copy * plan.width;
        totals = body.write(&totals).expect("the rehearsal succeeded");
    }
    let mut writer = body.into_writer();
    writer.pos = pos;
    let next = writer.with_constant(BinOp::Add, trip, plan.width * plan.copies);
    let goes_on = writer.add(Op::Compare(Cond::LtU, next, trips), Ty::I8);
    writer.func.terminate(vector_loop, Terminator::Branch(goes_on), &[vector_loop, done]);
    writer.func.push_phi_operand(trip, next);
    for total in &totals {
        writer.func.push_phi_operand(total.before, total.after);
    }
    writer.block = done;
    (writer, totals)
}

/// Goes back to the guards at `start` if the vector loop `has_more` trips to take. If the goroutine
/// should stop, they are left to the original loop, where a signal can stop it.
fn repeat_or_resume(writer: &mut Writer, has_more: Value, start: Block, resume: Block) {
    let pause = writer.func.new_block(writer.pos);
    writer.func.blocks[pause].cold = true;
    writer.func.terminate(writer.block, Terminator::Branch(has_more), &[pause, resume]);
    writer.block = pause;
    let must_yield = writer.intrinsic(Intrinsic::MustYield, &[], Ty::I8);
    writer.func.terminate(pause, Terminator::Branch(must_yield), &[resume, start]);
}
