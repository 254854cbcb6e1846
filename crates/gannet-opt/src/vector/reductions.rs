//! Accumulates sums, extremes and bitwise totals of integers in lanes, and joins the lanes after
//! the loop. These operations give the same result in any order.

use gannet_ssa::{BinOp, Intrinsic, LaneOp, Op, Ty, UnOp, Value};

use super::Writer;
use super::lanes::{Body, Numbers, Range};
use super::operations::extreme_op;
use super::survey::Class;

/// The most values that one trip may contribute to a total, counting each way through the body.
const MOST_TERMS: usize = 16;

/// A vector that accumulates.
pub struct Total {
    /// Its phi.
    pub before: Value,
    /// What it is after a vector of trips.
    pub after: Value,
    op: LaneOp,
    lane: Ty,
}

/// A value that joins a total on some trips.
struct Term {
    op: LaneOp,
    value: Value,
    /// Those trips, unless they are all.
    mask: Option<Value>,
}

/// The contributions to the phi of a loop.
struct Terms {
    phi: Value,
    found: Vec<Term>,
    /// How many more values may be looked at.
    patience: usize,
}

impl Body<'_> {
    /// Writes the update of the total for `phi`, which goes on from an `earlier` update if any.
    pub fn accumulate(&mut self, phi: Value, earlier: Option<&Total>) -> Option<Total> {
        let (ty, func) = (self.ty(phi), &*self.writer.func);
        let (first, next) = (self.survey.first_value(func, phi), self.survey.next_value(func, phi));
        let mut terms = Terms { phi, found: Vec::new(), patience: 4 * MOST_TERMS };
        self.gather(next, None, &mut terms).filter(|()| ty.is_integer())?;
        let family = |term: &Term| if term.op == LaneOp::Sub { LaneOp::Add } else { term.op };
        let op = family(terms.found.first()?);
        let is_widened = ty.size() > self.lane.size();
        let fits = |term: &Term| family(term) == op && (op == LaneOp::Add || term.mask.is_none());
        if !terms.found.iter().all(fits) || is_widened && op != LaneOp::Add {
            return None;
        }
        let is_signed = matches!(op, LaneOp::Min | LaneOp::Max);
        let (before, mut after) = earlier.map(|it| (it.before, it.after)).unwrap_or_else(|| {
            let start = match op {
                LaneOp::Add | LaneOp::Xor => self.constant(0),
                _ => self.invariant(first, is_signed).vector,
            };
            let before = self.writer.phi(&[start], self.writer.vector());
            (before, before)
        });
        let lane = if is_widened { Ty::I64 } else { self.lane };
        for term in terms.found {
            let numbers = match op {
                LaneOp::Add | LaneOp::Xor | LaneOp::And | LaneOp::Or => self.numbers(term.value)?,
                _ => Numbers { vector: self.exact(term.value, is_signed)?, range: None },
            };
            let mut vector = self.intersect(Some(numbers.vector), term.mask)?;
            if is_widened {
                vector = self.add_up_in_words(vector, numbers.range?)?;
            }
            after = self.writer.lanes(term.op, lane, &[after, vector]);
        }
        Some(Total { before, after, op, lane })
    }

    /// Lists what makes `value` differ from the phi, on the trips of `mask`.
    fn gather(&mut self, value: Value, mask: Option<Value>, terms: &mut Terms) -> Option<()> {
        terms.patience = terms.patience.checked_sub(1)?;
        if value == terms.phi {
            return Some(());
        }
        let is_carried = |body: &Self, it| body.survey.class(it) == Class::Carried;
        let (op, [left, right]) = match (self.op(value), self.as_extreme(value)) {
            _ if !is_carried(self, value) => return None,
            (_, Some((pair, is_lesser, is_signed))) => (extreme_op(is_lesser, is_signed), pair),
            (Op::Binary(op, left, right), _) => (lane_op(op)?, [left, right]),
            (Op::Select(condition, yes, no), _) => {
                let holds = self.mask(condition)?;
                let fails = self.invert(holds);
                let [holds, fails] = [holds, fails].map(|it| self.intersect(mask, Some(it)));
                return self.gather(yes, holds, terms).and(self.gather(no, fails, terms));
            }
            (Op::Phi(values), _) => {
                let block =
                    self.writer.func.block_of(value).filter(|&it| it != self.survey.blocks[0])?;
                for (index, value) in self.writer.func.list(values).to_vec().into_iter().enumerate()
                {
                    let taken = self.edge_mask(block, index)?;
                    let taken = self.intersect(mask, taken);
                    self.gather(value, taken, terms)?;
                }
                return Some(());
            }
            _ => return None,
        };
        let (so_far, value) =
            if is_carried(self, left) || op == LaneOp::Sub { (left, right) } else { (right, left) };
        terms.found.push(Term { op, value, mask });
        self.gather(so_far, mask, terms).filter(|()| terms.found.len() <= MOST_TERMS)
    }

    /// `I64`s with the same sum as the lanes of `vector`, which are in `range` or zero.
    fn add_up_in_words(&mut self, mut vector: Value, range: Range) -> Option<Value> {
        if range.fits(Ty::I8, false) {
            return Some(self.apply(LaneOp::SumBytes, &[vector]));
        }
        if !range.fits(self.lane, false) {
            // Numbers with a sign are raised by half their span first, and the sums lowered.
            range.fits(self.lane, true).then_some(())?;
            let (half, count) = (1 << (self.lane.bits() - 1), i64::from(8 / self.lane.size()));
            let signs = self.constant(half);
            let raised = self.apply(LaneOp::Xor, &[vector, signs]);
            let sums = self.add_up_in_words(raised, Range::of(self.lane, false))?;
            let excess = self.writer.constant(Ty::I64, half * count);
            let excess = self.splat(excess);
            return Some(self.writer.lanes(LaneOp::Sub, Ty::I64, &[sums, excess]));
        }
        for wider in [Ty::I32, Ty::I64].into_iter().skip(usize::from(self.lane == Ty::I32)) {
            let half = i64::from(wider.bits() / 2);
            let (count, kept) =
                (self.writer.constant(Ty::I64, half), self.writer.constant(wider, (1 << half) - 1));
            let kept = self.splat(kept);
            let upper = self.writer.lanes(LaneOp::ShrU, wider, &[vector, count]);
            let lower = self.writer.lanes(LaneOp::And, wider, &[vector, kept]);
            vector = self.writer.lanes(LaneOp::Add, wider, &[lower, upper]);
        }
        Some(vector)
    }
}

fn lane_op(op: BinOp) -> Option<LaneOp> {
    Some(match op {
        BinOp::Add => LaneOp::Add,
        BinOp::Sub => LaneOp::Sub,
        BinOp::And => LaneOp::And,
        BinOp::Or => LaneOp::Or,
        BinOp::Xor => LaneOp::Xor,
        _ => return None,
    })
}

impl Total {
    /// The scalar total, which was `first` before the loop.
    pub fn finish(&self, writer: &mut Writer, first: Value) -> Value {
        let (mut vector, mut size) = (self.after, writer.vector().size());
        while size > self.lane.size() {
            size /= 2;
            let distance = writer.constant(Ty::I64, size.into());
            let upper = writer.lanes(LaneOp::Slide, self.lane, &[vector, distance]);
            vector = writer.lanes(self.op, self.lane, &[vector, upper]);
        }
        let total =
            writer.intrinsic(Intrinsic::Lanes(LaneOp::First, self.lane), &[vector], self.lane);
        let total = writer.add(Op::Unary(UnOp::Truncate, total), writer.func.types[first]);
        match self.op {
            LaneOp::Add => writer.binary(BinOp::Add, first, total),
            LaneOp::Xor => writer.binary(BinOp::Xor, first, total),
            _ => total,
        }
    }
}
