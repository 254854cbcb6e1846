//! Writes the tests that decide how many trips a vector loop may take.
//!
//! They follow the first trip of the loop, in its order, computing what is invariant or steps. Each
//! check or exit becomes a branch that declines, and lowers the count to the trips that pass it. An
//! invariant load is thus made only after its own checks, and is tested against every store.
//!
//! A vector faults as a whole, before the stores of its first trips. So a goroutine that can recover
//! from a fault takes no vector loop that stores.

use gannet_ssa::{BinOp, Block, Cond, Intrinsic, Op, Terminator, Ty, Value};
use gannet_target::Variable;
use rustc_hash::FxHashMap;

use super::Writer;
use super::survey::{Access, Approach, Class, INVARIANT, Survey, condition_of};

/// What the guards computed.
pub struct Guards {
    /// What each value of the loop that steps is on the first trip.
    firsts: FxHashMap<Value, Value>,
    trips: Option<Value>,
    declined: Block,
    /// The trips that one turn of the vector loop covers.
    width: i64,
}

impl Guards {
    /// Writes the guards. The writer is left where all of them have passed.
    pub fn write(writer: &mut Writer, survey: &Survey, declined: Block, width: i64) -> Self {
        let mut guards = Self { firsts: FxHashMap::default(), trips: None, declined, width };
        for &block in &survey.blocks {
            for value in writer.func.values(block).collect::<Vec<_>>() {
                guards.follow(writer, survey, value);
            }
            match survey.exit(writer.func, block) {
                Some((condition, wanted)) if survey.class(condition) == INVARIANT => {
                    guards.insist(writer, guards.first(condition), wanted);
                }
                Some((condition, wanted)) => {
                    guards.limit(writer, survey.approach(writer.func, condition, wanted))
                }
                None => {}
            }
        }
        for (earlier, later) in survey.pairs() {
            guards.keep_apart(writer, earlier, later);
        }
        if survey.accesses.iter().any(|access| access.writes) {
            let recovers = recovers_from_faults(writer);
            guards.insist(writer, recovers, false);
        }
        guards
    }

    /// The number of trips that pass every check and take no exit.
    pub fn trips(&self) -> Value {
        self.trips.expect("the survey found a limit")
    }

    /// What `value`, which is invariant or steps, is on the first trip.
    pub fn first(&self, value: Value) -> Value {
        self.firsts.get(&value).copied().unwrap_or(value)
    }

    fn follow(&mut self, writer: &mut Writer, survey: &Survey, value: Value) {
        let (mut op, ty) = (writer.func.ops[value], writer.func.types[value]);
        let first = match (op, survey.class(value)) {
            (Op::BoundsCheck(bounds, _, index, limit), Class::Limit) => {
                return self.limit(writer, survey.approach_of(condition_of(bounds), index, limit));
            }
            (Op::BoundsCheck(bounds, _, index, limit), _) => {
                return self.require(
                    writer,
                    condition_of(bounds),
                    self.first(index),
                    self.first(limit),
                );
            }
            (Op::NilCheck(address), _) => {
                let nil = writer.constant(writer.func.types[address], 0);
                return self.require(writer, Cond::Ne, self.first(address), nil);
            }
            (Op::PanicIf(condition, _), _) => {
                return self.insist(writer, self.first(condition), false);
            }
            (Op::Phi(_), Class::Steps(_)) => survey.first_value(writer.func, value),
            (_, Class::Steps(_)) => {
                op.map_direct_operands(|operand| self.first(operand));
                writer.add(op, ty)
            }
            _ => return,
        };
        self.firsts.insert(value, first);
    }

    /// Declines unless `condition` is `wanted`.
    fn insist(&self, writer: &mut Writer, condition: Value, wanted: bool) {
        if writer.func.as_constant(condition) != Some(wanted.into()) {
            let passed = writer.func.new_block(writer.pos);
            let successors = if wanted { [passed, self.declined] } else { [self.declined, passed] };
            writer.func.terminate(writer.block, Terminator::Branch(condition), &successors);
            writer.block = passed;
        }
    }

    fn require(&self, writer: &mut Writer, cond: Cond, left: Value, right: Value) {
        let holds = writer.add(Op::Compare(cond, left, right), Ty::I8);
        self.insist(writer, holds, true);
    }

    fn limit(&mut self, writer: &mut Writer, approach: Option<Approach>) {
        let Approach { cond, low, high } = approach.expect("the survey accepted the limit");
        let [low, high] = [low, high].map(|end| self.number(writer, end));
        let (trips, width) =
            (writer.binary(BinOp::Sub, high, low), writer.constant(Ty::I64, self.width));
        self.require(writer, Cond::LeU, width, trips);
        self.require(writer, cond, low, high);
        self.trips = Some(self.trips.map_or(trips, |known| {
            let is_fewer = writer.add(Op::Compare(Cond::LtU, trips, known), Ty::I8);
            writer.add(Op::Select(is_fewer, trips, known), Ty::I64)
        }));
    }

    /// The first value of `value` as an `I64`.
    fn number(&self, writer: &mut Writer, value: Value) -> Value {
        let first = self.first(value);
        if writer.func.types[first] == Ty::Ptr {
            writer.add(Op::PtrToInt(first), Ty::I64)
        } else {
            first
        }
    }

    /// Declines unless running each access for a vector of trips at once gives the same result.
    fn keep_apart(&self, writer: &mut Writer, earlier: Access, later: Access) {
        let [from, to] = [earlier, later].map(|access| self.number(writer, access.address));
        let distance = writer.binary(BinOp::Sub, to, from);
        let offset = i64::from(later.offset) - i64::from(earlier.offset);
        if earlier.moves && later.moves && earlier.size == later.size {
            // The later access must not touch what the earlier does on the vector's later trips.
            let reach = writer.constant(Ty::I64, self.width * i64::from(later.size) - 1);
            let distance = writer.with_constant(BinOp::Add, distance, offset - 1);
            return self.require(writer, Cond::LeU, reach, distance);
        }
        // Otherwise all that they touch is disjoint.
        let [first, second] = [earlier, later].map(|access| match access.moves {
            true => writer.with_constant(BinOp::Mul, self.trips(), access.size.into()),
            false => writer.constant(Ty::I64, access.size.into()),
        });
        let (distance, both) =
            (writer.binary(BinOp::Add, distance, second), writer.binary(BinOp::Add, first, second));
        let distance = writer.with_constant(BinOp::Add, distance, offset - 1);
        let both = writer.with_constant(BinOp::Add, both, -1);
        self.require(writer, Cond::LeU, both, distance);
    }
}

/// The goroutine's setting of `debug.SetPanicOnFault`.
fn recovers_from_faults(writer: &mut Writer) -> Value {
    let load = |addr| Op::Load { addr, offset: 0, access: gannet_ssa::Access::Plain };
    let word = writer.add(Op::SymAddr(Variable::FaultFlagOffset.sym(), 0), Ty::I64);
    let offset = writer.add(load(word), Ty::I64);
    let goroutine = writer.intrinsic(Intrinsic::CurrentG, &[], Ty::Ptr);
    let flag = writer.add(Op::PtrAdd(goroutine, offset), Ty::Ptr);
    writer.add(load(flag), Ty::I8)
}
