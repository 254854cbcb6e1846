//! Typed bodies. The ids that mean something only in one package's tables are replaced by indices
//! into tables that come first in the item; the rest of the tree is serialized as it is.

use std::hash::Hash;

use gannet_base::{Anchor, IndexSet, Location, Pos, encode_after, name};

use super::read::Reader;
use super::write::Writer;
use crate::tree::{Body, ExprKind};
use crate::{Entity, List, Type};

impl Writer<'_> {
    /// Without an `anchor`, positions are left out.
    pub fn body(&mut self, body: &Body, anchor: Option<Anchor>) {
        fn index_in<T: Hash + Eq>(table: &mut IndexSet<T>, value: T) -> usize {
            table.insert_full(value).0
        }
        let (mut types, mut lists, mut entities, mut positions) = Default::default();
        let mut body = body.clone();
        renumber(
            &mut body,
            |ty| Type::new(index_in(&mut types, ty)),
            |list| List { start: index_in(&mut lists, list) as u32, ..List::EMPTY },
            |entity| Entity::new(index_in(&mut entities, entity)),
            |pos| {
                Pos(index_in(&mut positions, if anchor.is_some() { pos } else { Pos::NONE }) as u32)
            },
        );
        self.table(types, Self::ty);
        self.table(lists, Self::list);
        self.table(entities, Self::entity);
        self.table(positions, |this, pos| {
            let Some(anchor) = anchor else { return this.name(name!("")).number(0).number(0) };
            let Location { file, line, column } = anchor.count(this.package.location(pos));
            this.name(file).number(line.into()).number(column.into())
        });
        self.table(body.constants.as_slice(), Self::constant);
        self.bytes = encode_after(std::mem::take(&mut self.bytes), &body);
    }

    fn table<T>(
        &mut self,
        values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        write: impl FnMut(&mut Self, T) -> &mut Self,
    ) {
        let values = values.into_iter();
        let this = self.number(values.len() as u64);
        values.fold(this, write);
    }
}

impl Reader<'_> {
    pub fn body(&mut self) -> Option<Body> {
        let types = self.repeated(Self::ty);
        let lists = self.repeated(Self::list);
        let entities = self.repeated(Self::entity);
        let positions = self.repeated(|this| {
            let (file, line, column) = (this.name(), this.number() as u32, this.number() as u32);
            this.package.sources.add_foreign(Location { file, line, column })
        });
        let constants = self.repeated(Self::constant).into();
        let mut body = Body { constants, ..postcard::from_bytes(self.bytes).ok()? };
        renumber(
            &mut body,
            |ty| types[ty.index()],
            |list| lists[list.start as usize],
            |entity| entities[entity.index()],
            |pos| positions[pos.0 as usize],
        );
        Some(body)
    }
}

/// Passes each id in `body` that refers to a package's tables through a function.
pub(crate) fn renumber(
    body: &mut Body,
    mut ty: impl FnMut(Type) -> Type,
    mut list: impl FnMut(List<Type>) -> List<Type>,
    mut entity: impl FnMut(Entity) -> Entity,
    mut pos: impl FnMut(Pos) -> Pos,
) {
    for func in body.funcs.as_mut_vec() {
        (func.pos, func.end) = (pos(func.pos), pos(func.end));
    }
    for local in body.locals.as_mut_vec() {
        (local.ty, local.pos) = (ty(local.ty), pos(local.pos));
    }
    for expr in body.exprs.as_mut_vec() {
        (expr.ty, expr.pos) = (ty(expr.ty), pos(expr.pos));
        match &mut expr.kind {
            ExprKind::Global(it) => *it = entity(*it),
            ExprKind::Func(func, args) | ExprKind::Method(_, func, args) => {
                (*func, *args) = (entity(*func), list(*args));
            }
            ExprKind::GenericMethodExpr(receiver, func, args) => {
                (*receiver, *func, *args) = (ty(*receiver), entity(*func), list(*args));
            }
            ExprKind::MethodExpr(receiver, _) => *receiver = ty(*receiver),
            _ => {}
        }
    }
    body.stmts.as_mut_vec().iter_mut().for_each(|stmt| stmt.pos = pos(stmt.pos));
    body.clauses.iter_mut().for_each(|clause| clause.pos = pos(clause.pos));
}
