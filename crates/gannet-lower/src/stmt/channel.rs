//! Sends, receives and `select`.

use gannet_base::Pos;
use gannet_ssa::{Block, Ty, Value};
use gannet_target::Helper;
use gannet_types::tree::{Clause, ExprId, ExprKind, StmtId, StmtKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::memory::{Place, Val};

/// One communication of a `select`, with its operands evaluated.
struct Case<'r> {
    channel: Value,
    element: Type,
    /// The address of what is sent or received, or nil to drop what is received.
    buffer: Value,
    /// What a receive assigns to. A send has no such list.
    targets: Option<&'r [ExprId]>,
    body: Block,
    pos: Pos,
}

impl<'r> Emitter<'r, '_> {
    pub fn send(&mut self, channel: ExprId, value: ExprId, pos: Pos) {
        let (channel, val, element) = self.send_operands(channel, value);
        let buffer = self.spill(&val, element);
        self.at(pos);
        self.call_helper(Helper::Send, &[channel, buffer]);
    }

    fn send_operands(&mut self, channel: ExprId, value: ExprId) -> (Value, Val, Type) {
        self.hoist_all(&[channel, value]);
        let ty = self.type_of(channel);
        let (element, channel) = (self.element(ty), self.scalar(channel));
        let val = self.expr_as(value, element);
        (channel, self.own(val, element), element)
    }

    /// The value of the receive `expr`, and with `wants_ok` whether one was sent.
    pub fn receive(&mut self, expr: ExprId, wants_ok: bool) -> (Val, Option<Value>) {
        let (channel, element) = (self.receive_channel(expr), self.type_of(expr));
        self.at_expr(expr);
        self.receive_from(channel, element, wants_ok)
    }

    fn receive_channel(&mut self, expr: ExprId) -> Value {
        let ExprKind::Receive(channel) = self.body.exprs[expr].kind else { unreachable!() };
        self.evaluate(channel).scalar()
    }

    pub fn receive_from(
        &mut self,
        channel: Value,
        element: Type,
        wants_ok: bool,
    ) -> (Val, Option<Value>) {
        let buffer = self.scratch(element);
        let helper = if wants_ok { Helper::ReceiveOk } else { Helper::Receive };
        let ok = self.call_helper(helper, &[channel, buffer]).first().copied();
        (self.received(buffer, element), ok)
    }

    fn received(&mut self, buffer: Value, element: Type) -> Val {
        match self.load(&Place::Memory(buffer, 0), element) {
            Val::Borrowed(address) => Val::Owned(address),
            val => val,
        }
    }

    pub fn select_stmt(&mut self, id: StmtId, clauses: &[Clause]) {
        let arms = self.new_arms(clauses);
        let cases = clauses.iter().zip(&arms.bodies);
        let cases: Vec<Option<Case>> =
            cases.map(|(clause, &body)| Some(self.case(clause.comm?, body))).collect();
        let may_block = cases.iter().all(Option::is_some);
        let active: Vec<&Case> = cases.iter().flatten().collect();
        self.at(self.body.stmts[id].pos);
        let ok = match active[..] {
            [] if may_block => {
                self.raise(Helper::Block, &[]);
                None
            }
            [] => {
                self.jump(arms.otherwise);
                None
            }
            [only] => {
                let comm = clauses.iter().find_map(|clause| clause.comm).expect("there is one");
                self.at(self.body.stmts[comm].pos);
                self.select_one(only, (!may_block).then_some(arms.otherwise))
            }
            _ => Some(self.select_many(active, (!may_block).then_some(arms.otherwise))),
        };
        self.run_arms(id, clauses, &arms, |this, index| {
            let Some(Case { buffer, element, targets: Some(targets @ [_, ..]), .. }) = cases[index]
            else {
                return;
            };
            let ok = (ok.expect("a receive was made").into(), Type::basic(Basic::Bool));
            let vals = vec![(this.received(buffer, element), element), ok];
            this.forget_evaluated();
            this.hoist_targets(targets);
            this.assign_all(targets, vals);
        });
    }

    fn case(&mut self, comm: StmtId, body: Block) -> Case<'r> {
        let pos = self.body.stmts[comm].pos;
        self.at(pos);
        let (receive, targets) = match self.body.stmts[comm].kind {
            StmtKind::Send(channel, value) => {
                self.hoist(channel);
                self.make_due(channel);
                let (channel, val, element) = self.send_operands(channel, value);
                self.escape(&val, element);
                let buffer = self.scratch(element);
                self.store(&Place::Memory(buffer, 0), &val, element);
                return Case { channel, element, buffer, targets: None, body, pos };
            }
            StmtKind::Expr(receive) => (receive, &[][..]),
            StmtKind::Assign(targets, values) => (self.exprs(values)[0], self.exprs(targets)),
            kind => unreachable!("{kind:?} does not communicate"),
        };
        let (channel, element) = (self.receive_channel(receive), self.type_of(receive));
        let buffer =
            if targets.is_empty() { self.b.constant(Ty::Ptr, 0) } else { self.scratch(element) };
        Case { channel, element, buffer, targets: Some(targets), body, pos }
    }

    /// Makes the only communication, or if it is not ready goes to `default`. Gives a receive's `ok`.
    fn select_one(&mut self, case: &Case, default: Option<Block>) -> Option<Value> {
        let helper = match (case.targets, default) {
            (None, None) => Helper::Send,
            (None, Some(_)) => Helper::TrySend,
            (Some(_), None) => Helper::ReceiveOk,
            (Some(_), Some(_)) => Helper::TryReceive,
        };
        let args = if helper == Helper::TryReceive {
            [case.buffer, case.channel]
        } else {
            [case.channel, case.buffer]
        };
        let results = self.call_helper(helper, &args);
        match default {
            Some(default) => self.branch_on(results[0], case.body, default),
            None => self.jump(case.body),
        }
        results.last().copied()
    }

    /// An array with an address in the code of each case, for the race detector's reports.
    fn places_of(&mut self, cases: &[&Case]) -> Value {
        let array = TypeKind::Array(Type::basic(Basic::Uintptr), cases.len() as u64);
        let (array, statement) = (self.catalog().intern(array), self.b.pos);
        let places = self.scratch(array);
        for (case, offset) in cases.iter().zip((0..).step_by(8)) {
            self.at(case.pos);
            let place = self.address(&Place::Memory(places, offset));
            self.call_helper(Helper::SelectPlace, &[place]);
        }
        self.b.pos = statement;
        places
    }

    fn select_many(&mut self, mut cases: Vec<&Case>, default: Option<Block>) -> Value {
        // The runtime wants the sends first, as pairs of a channel and an address.
        cases.sort_by_key(|case| case.targets.is_some());
        let sends = cases.partition_point(|case| case.targets.is_none());
        let [table, order] = [Basic::UnsafePointer, Basic::Uint16].map(|element| {
            let array = self
                .catalog()
                .intern(TypeKind::Array(Type::basic(element), 2 * cases.len() as u64));
            self.scratch(array)
        });
        for (case, offset) in cases.iter().zip((0..).step_by(16)) {
            self.store_scalar(table, offset, case.channel);
            self.store_scalar(table, offset + 8, case.buffer);
        }
        let (helper, places) = match self.b.func.attrs.watched {
            true => (Helper::SelectWithPlaces, self.places_of(&cases)),
            false => (Helper::Select, self.word(0)),
        };
        let [sends, receives] = [sends, cases.len() - sends].map(|count| self.word(count as i64));
        let may_block = self.boolean(default.is_none());
        let results = self.call_helper(helper, &[table, order, places, sends, receives, may_block]);
        let mut bodies: Vec<(i64, Block)> = (0..).zip(cases.iter().map(|case| case.body)).collect();
        let otherwise = default.unwrap_or_else(|| bodies.pop().expect("there are several").1);
        self.dispatch(results[0], true, bodies, otherwise);
        results[1]
    }
}
