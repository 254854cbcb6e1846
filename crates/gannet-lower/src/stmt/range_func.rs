//! Range loops over functions.
//!
//! The body becomes a closure that the iterator calls. Two words in the enclosing frame go with it:
//! the loop's state, by which a misbehaving iterator is caught, and the number of the jump that
//! left the body, which the enclosing function makes once the iterator has returned.

use gannet_base::{IndexSet, Name, Sym, name};
use gannet_ssa::{Cond, Inlining, Intrinsic, Ty, Value};
use gannet_target::Helper;
use gannet_target::runtime::RangeState;
use gannet_types::tree::{ExprId, StmtId};
use gannet_types::{Basic, Type};

use crate::emit::Emitter;
use crate::function::captures::Unit;
use crate::function::convention::{Callee, ConventionKey};
use crate::memory::{Place, Val};
use crate::stmt::Exits;
use crate::stmt::range::Range;

/// A jump.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Departure {
    Break(StmtId),
    Continue(StmtId),
    Goto(StmtId),
    /// The results have been assigned.
    Return,
}

/// The state of lowering a loop's body.
pub struct LoopBody {
    state: Value,
    departure: Value,
    /// The jumps out of it, numbered from 1.
    departures: IndexSet<Departure>,
}

impl Emitter<'_, '_> {
    pub fn range_func(&mut self, range: Range, over: ExprId) {
        let (ty, iterator) = (self.type_of(over), self.scalar(over));
        let params = self.catalog().signature(ty).params;
        let yield_type = self.catalog().list(params)[0];
        let (unit, pos) = (Unit::Loop(range.id), self.body.stmts[range.id].pos);
        let info = &self.code.captures.units[&unit];
        self.at(pos);

        let [state, departure] = [(); 2].map(|()| self.scratch(Type::basic(Basic::Int)));
        self.set_state(state, RangeState::Ready);
        let mut captured = self.captured_by(unit);
        captured.extend([state, departure]);
        if info.defers > 0 {
            captured.extend(self.defer_token());
        }
        let sym = Sym::func(&format!("{}-range{}", self.owner.1, info.number));
        let convention = self.lowerer.convention(ConventionKey::new(yield_type, None));
        let departures = self.nest(sym, pos, convention, &captured, |inner, params, captures| {
            inner.run_loop_body(range, params, captures)
        });
        let body = self.make_closure(sym, &captured);
        if self.keeps_variables() {
            self.keep_func_value(Name::new(&format!("#yield{}", info.number)), yield_type, body);
        }
        let convention = self.lowerer.convention(ConventionKey::new(ty, None));
        self.emit_call(Callee::Closure(iterator), &convention, &[body.into()]);

        let last = self.load_scalar(state, 0, Ty::I64);
        let finished = self.compare_with(Cond::Ne, last, RangeState::Running as i64);
        let swallowed = self.word(RangeState::SwallowedPanic as i64);
        self.raise_unless(finished, Helper::PanicRangeState, &[swallowed]);
        self.set_state(state, RangeState::Exhausted);
        let taken = self.load_scalar(departure, 0, Ty::I64);
        for (departure, number) in departures.into_iter().zip(1..) {
            let is_taken = self.compare_with(Cond::Eq, taken, number);
            self.when(is_taken, |this| this.go_to(departure));
        }
    }

    fn run_loop_body(
        &mut self,
        range: Range,
        params: &[Val],
        captures: &[Value],
    ) -> IndexSet<Departure> {
        self.unit = Unit::Loop(range.id);
        self.b.func.attrs.inlining = Inlining::Eager;
        if self.keeps_variables() {
            let closure = self.intrinsic(Intrinsic::ClosurePtr, &[], Ty::I64);
            let closure = self.cast_address(closure, Ty::Ptr);
            self.keep_func_value(name!(".closureptr"), Type::basic(Basic::UnsafePointer), closure);
        }
        let &[state, departure, ref token @ ..] = self.bind_captures(self.unit, captures) else {
            unreachable!("a loop's body captures its state")
        };
        self.deferring.token = token.try_into().ok();
        self.loop_body = Some(LoopBody { state, departure, departures: IndexSet::default() });

        self.mark_statement();
        let current = self.load_scalar(state, 0, Ty::I64);
        let is_ready = self.compare_with(Cond::Eq, current, RangeState::Ready as i64);
        self.raise_unless(is_ready, Helper::PanicRangeState, &[current]);
        self.set_state(state, RangeState::Running);
        let vals = [0, 1].map(|index| {
            // A parameter in memory stays where it is only as long as nothing refers to it.
            let val = match params.get(index)?.clone() {
                Val::Owned(address) => Val::Borrowed(address),
                val => val,
            };
            Some((val, self.convention.params[index].ty))
        });
        self.bind_range(range, vals);

        let (next, done) = (self.b.new_block(), self.b.new_block());
        self.exits.insert(range.id, Exits { done, next: Some(next) });
        self.stmts(range.body);
        self.fall_into(next);
        self.at(self.body.stmts[range.id].pos);
        self.yield_result(state, true);
        self.b.switch_to_sealed(done);
        self.yield_result(state, false);
        self.loop_body.take().expect("set above").departures
    }

    /// Leaves the loop whose body this function is, for a place outside it.
    pub fn depart(&mut self, departure: Departure) {
        let body = self.loop_body.as_mut().expect("only a loop's body is left by a jump");
        let (state, slot, (index, _)) =
            (body.state, body.departure, body.departures.insert_full(departure));
        let number = self.word(index as i64 + 1);
        self.store_scalar(slot, 0, number);
        self.yield_result(state, false);
    }

    fn yield_result(&mut self, state: Value, go_on: bool) {
        self.set_state(state, if go_on { RangeState::Ready } else { RangeState::Done });
        let result = self.boolean(go_on);
        self.emit_return(&[result.into()]);
    }

    fn set_state(&mut self, address: Value, state: RangeState) {
        let state = self.word(state as i64);
        self.store(&Place::Memory(address, 0), &state.into(), Type::basic(Basic::Int));
    }
}
