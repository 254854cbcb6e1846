//! Conditional constant propagation through loops.
//!
//! The simplifier cannot see that a variable keeps its first value when every assignment of another
//! depends on its having changed. This pass assumes the best of every value and edge, and sweeps until
//! the assumptions hold. It runs only where a loop has a phi that starts as a constant and may well stay
//! one, and gives up after a few sweeps.

use gannet_base::Arena;
use gannet_ssa::{
    BinOp, Block, Func, Op, Terminator, Value, evaluate_binary, evaluate_compare, evaluate_unary,
};

use crate::graph::Graph;

const SWEEPS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
enum State {
    NeverComputed,
    Constant(i64),
    Varies,
}

impl State {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::NeverComputed, state) | (state, Self::NeverComputed) => state,
            _ if self == other => self,
            _ => Self::Varies,
        }
    }
}

struct Lattice<'a> {
    func: &'a Func,
    states: Arena<Value, State>,
    reached: Arena<Block, bool>,
}

pub fn propagate_constants(func: &mut Func, graph: &mut Graph) -> bool {
    let order = graph.order(func);
    let is_header = |block: Block| {
        func.blocks[block].preds.iter().any(|e| order.rank(e.block) >= order.rank(block))
    };
    let headers = order.order().iter().filter(|&&block| is_header(block));
    let mut flags: Vec<Value> =
        headers.flat_map(|&block| func.phis(block)).map(|phi| phi.0).collect();
    flags.retain(|&phi| may_stay(func, phi));
    if flags.is_empty() {
        return false;
    }
    let (states, reached) = (
        Arena::filled(func.ops.len(), State::NeverComputed),
        Arena::filled(func.blocks.len(), false),
    );
    let mut lattice = Lattice { func, states, reached };
    for _ in 0..SWEEPS {
        let changed =
            order.order().iter().fold(false, |changed, &block| lattice.visit(block) | changed);
        flags.retain(|&phi| lattice.states[phi] != State::Varies);
        if flags.is_empty() {
            break;
        } else if !changed {
            let states = lattice.states;
            for (value, &state) in states.iter() {
                if let (State::Constant(bits), Op::Phi(_)) = (state, func.ops[value]) {
                    let constant = func.constant(func.types[value], bits);
                    func.replace(value, constant);
                }
            }
            return true;
        }
    }
    false
}

/// Whether `phi` is given a constant, and nothing that changes it on every turn.
fn may_stay(func: &Func, phi: Value) -> bool {
    let Op::Phi(list) = func.ops[phi] else { return false };
    let is_known = |value| value == phi || func.as_constant(value).is_some();
    let may_repeat = |&value: &Value| match func.ops[value] {
        Op::Binary(BinOp::Add, ..) => false,
        Op::Binary(_, x, y) | Op::Compare(_, x, y) => is_known(x) && is_known(y),
        Op::Unary(_, x) => is_known(x),
        op => matches!(op, Op::Const(_) | Op::Phi(_) | Op::Select(..)),
    };
    func.list(list).iter().any(|&value| func.as_constant(value).is_some())
        && func.list(list).iter().all(may_repeat)
}

impl Lattice<'_> {
    fn is_taken(&self, edge: gannet_ssa::Edge) -> bool {
        self.reached[edge.block]
            && match self.func.blocks[edge.block].terminator {
                Terminator::Branch(test) => match self.states[test] {
                    State::Constant(bits) => (bits != 0) == (edge.index == 0),
                    _ => true,
                },
                Terminator::Switch(index, table) => match self.states[index] {
                    State::Constant(bits) => self.func.tables[table]
                        .get(bits as usize)
                        .is_none_or(|&it| it == edge.index),
                    _ => true,
                },
                _ => true,
            }
    }

    fn visit(&mut self, block: Block) -> bool {
        let preds = &self.func.blocks[block].preds;
        if block != Func::ENTRY && !preds.iter().any(|&edge| self.is_taken(edge)) {
            return false;
        }
        let mut changed = !std::mem::replace(&mut self.reached[block], true);
        for value in self.func.values(block) {
            if self.states[value] != State::Varies {
                let state = self.evaluate(block, value).or(self.states[value]);
                changed |= std::mem::replace(&mut self.states[value], state) != state;
            }
        }
        changed
    }

    fn evaluate(&self, block: Block, value: Value) -> State {
        let (func, ty) = (self.func, self.func.types[value]);
        let bits = |operand| {
            if let State::Constant(bits) = self.states[operand] { Some(bits) } else { None }
        };
        let constant = match func.ops[value] {
            Op::Phi(list) => {
                let taken = func.blocks[block]
                    .preds
                    .iter()
                    .zip(func.list(list))
                    .filter(|pair| self.is_taken(*pair.0));
                return taken
                    .fold(State::NeverComputed, |state, pair| state.or(self.states[*pair.1]));
            }
            Op::Const(bits) => Some(bits),
            Op::Select(test, yes, no) => {
                return match bits(test) {
                    Some(bits) => self.states[if bits != 0 { yes } else { no }],
                    None => self.states[yes].or(self.states[no]),
                };
            }
            Op::Unary(op, x) => {
                bits(x).and_then(|bits| evaluate_unary(op, func.types[x], ty, bits))
            }
            Op::Binary(op, x, y) => {
                bits(x).zip(bits(y)).and_then(|(x, y)| evaluate_binary(op, ty, x, y))
            }
            Op::Compare(cond, x, y) => bits(x)
                .zip(bits(y))
                .map(|pair| evaluate_compare(cond, func.types[x], pair.0, pair.1).into()),
            _ => None,
        };
        constant.map_or(State::Varies, State::Constant)
    }
}
