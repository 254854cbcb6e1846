//! Runs simple loops on many elements at once.
//!
//! The loop itself stays as it is. In front of it go guards and a vector loop, which takes as many
//! whole vectors of trips as are certain to pass every check and take no exit. The original then
//! carries on from there, so it still does the last trips, and any panic happens at the same
//! element with the same memory written. If a guard fails, because memory overlaps or the
//! processor has no vectors, it does them all.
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

use self::guards::Guards;
use self::lanes::Body;
use self::survey::{Class, Survey};
use crate::graph::Graph;

/// The most trips between two chances to stop. A signal cannot preempt a vector loop.
const MOST_TRIPS: i64 = 1 << 16;

/// Vectorizes what it can. Gives whether it changed anything.
pub fn run(func: &mut Func, graph: &mut Graph, amd64_level: u8) -> bool {
    if func.attrs.in_runtime || func.attrs.no_split || !graph.has_cycle(func) {
        return false;
    }
    let (dominators, loops) = graph.loops(func);
    let mut members = vec![Vec::new(); loops.loops.len()];
    for &block in dominators.order() {
        if let Some(id) = loops.loop_of(block).filter(|&id| loops.loops[id].is_innermost) {
            members[id.index()].push(block);
        }
    }
    let surveys = members.into_iter().filter_map(|blocks| Survey::of(func, dominators, blocks));
    let mut changed = false;
    for survey in surveys.collect::<Vec<_>>() {
        let mut lanes = [Ty::I8, Ty::I16, Ty::I32, Ty::I64].into_iter();
        let works =
            |&lane: &Ty| lane.size() >= survey.widest && Body::is_possible(func, &survey, lane);
        if let Some(lane) = lanes.find(works) {
            transform(func, &survey, lane, amd64_level >= 3);
            changed = true;
        }
    }
    if changed {
        graph.changed();
        graph.renumber(func);
    }
    changed
}

/// Adds instructions to the end of a block, or in a rehearsal only pretends to.
struct Writer<'a> {
    func: &'a mut Func,
    block: Block,
    pos: Pos,
    /// In a rehearsal, the value that stands for every result.
    rehearsal: Option<Value>,
}

impl Writer<'_> {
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
        self.intrinsic(Intrinsic::Lanes(op, lane), operands, Ty::Vector)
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

fn transform(func: &mut Func, survey: &Survey, lane: Ty, has_vectors: bool) {
    let (header, width) = (survey.blocks[0], i64::from(Ty::Vector.size() / lane.size()));
    let (entry, pos) = (func.blocks[header].preds[survey.entry], func.blocks[header].pos);
    let start = func.split_edge(entry.block, entry.index as usize);
    let resume = func.split_edge(start, 0);
    func.remove_successors(start);
    let [declined, vector_loop, done] = [(); 3].map(|()| func.new_block(pos));
    func.terminate(declined, Terminator::Jump, &[resume]);

    let mut writer = Writer { func, block: start, pos, rehearsal: None };
    let phis: Vec<_> = writer.func.phis(header).collect();
    for &(phi, values) in &phis {
        let first = writer.phi(&[survey.first_value(writer.func, phi)], writer.func.types[phi]);
        writer.func.list_mut(values)[survey.entry] = first;
    }
    let guards = Guards::write(&mut writer, survey, declined, width, has_vectors);
    let (safe, most) = (guards.trips(), writer.constant(Ty::I64, MOST_TRIPS));
    let has_more = writer.add(Op::Compare(Cond::LtU, most, safe), Ty::I8);
    let trips = writer.add(Op::Select(has_more, most, safe), Ty::I64);
    let trips = writer.with_constant(BinOp::And, trips, -width);
    let (setup, zero) = (writer.block, writer.constant(Ty::I64, 0));
    writer.jump(vector_loop);

    writer.block = vector_loop;
    let trip = writer.phi(&[zero], Ty::I64);
    let mut body = Body::new(writer, survey, Some(&guards), lane, setup, trip);
    let totals = body.write().expect("the rehearsal succeeded");
    let mut writer = body.into_writer();
    writer.pos = pos;
    let next = writer.with_constant(BinOp::Add, trip, width);
    let goes_on = writer.add(Op::Compare(Cond::LtU, next, trips), Ty::I8);
    writer.func.terminate(vector_loop, Terminator::Branch(goes_on), &[vector_loop, done]);
    writer.func.push_phi_operand(trip, next);
    for total in &totals {
        writer.func.push_phi_operand(total.before, total.after);
    }

    writer.block = done;
    let mut totals = totals.iter();
    let mut reached = Vec::new();
    for &(phi, _) in &phis {
        let first = survey.first_value(writer.func, phi);
        reached.push(match survey.class(phi) {
            Class::Steps(step) => writer.advance(first, trips, step),
            _ => totals.next().expect("each other phi accumulates").finish(&mut writer, first),
        });
    }
    writer.intrinsic(Intrinsic::Lanes(LaneOp::Finish, lane), &[], Ty::Void);
    repeat_or_resume(&mut writer, has_more, start, resume);

    writer.block = resume;
    for ((phi, values), reached) in phis.into_iter().zip(reached) {
        let first = survey.first_value(writer.func, phi);
        writer.func.push_phi_operand(first, reached);
        let resumed = writer.phi(&[first, reached, reached], writer.func.types[phi]);
        writer.func.list_mut(values)[survey.entry] = resumed;
    }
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
