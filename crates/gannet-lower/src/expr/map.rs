//! Map operations, each a call of the runtime function that suits the key.

use gannet_abi::MapKey;
use gannet_base::name;
use gannet_ssa::{AllocKind, Cond, Ty, Value};
use gannet_target::Helper;
use gannet_target::runtime::{
    MAP_EMPTY_GROUP, MAP_GROUP_ENTRIES, MAP_GROUP_OFFSET, MAP_HEADER, ZERO_VALUE_SIZE,
};
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};
use smallvec::smallvec;

use crate::emit::Emitter;
use crate::memory::{Parts, Place, Val};

/// One operation's helpers, in the order of [`MapKey`].
type Family = [Helper; 5];

use Helper::*;
const GET: Family = [MapGet32, MapGet64, MapGetPointer, MapGetString, MapGet];
const FIND: Family = [MapFind32, MapFind64, MapFindPointer, MapFindString, MapFind];
const ASSIGN: Family = [MapAssign32, MapAssign64, MapAssignPointer, MapAssignString, MapAssign];
const DELETE: Family = [MapDelete32, MapDelete64, MapDeletePointer, MapDeleteString, MapDelete];

impl Emitter<'_, '_> {
    /// The key and element types of the map type `ty`.
    pub fn map_types(&mut self, ty: Type) -> (Type, Type) {
        let TypeKind::Map(key, element) = self.kind(ty) else { panic!("not a map") };
        (key, element)
    }

    /// The map and key of `expr`, if it indexes a map.
    pub fn map_index(&mut self, expr: ExprId) -> Option<(ExprId, ExprId)> {
        let ExprKind::Index(map, key) = self.body.exprs[expr].kind else { return None };
        matches!(self.kind_of(map), TypeKind::Map(..)).then_some((map, key))
    }

    pub fn make_map(&mut self, ty: Type, hint: Value) -> Value {
        let header = self.allocate_record(MAP_HEADER, AllocKind::Buffer, name!("map"));
        if self.known(hint).is_none_or(|hint| hint as u64 <= MAP_GROUP_ENTRIES) {
            // The group escapes whenever the header does.
            let group = self.catalog().map_group(ty);
            let group = self.allocate(group, AllocKind::Buffer, name!("map"));
            let is_in_frame = self.compare_with(Cond::Ne, group, 0);
            self.when(is_in_frame, |this| {
                let is_small = this.compare_with(Cond::LeU, hint, MAP_GROUP_ENTRIES as i64);
                this.when(is_small, |this| {
                    let empty = this.word(MAP_EMPTY_GROUP as i64);
                    this.store_scalar(group, 0, empty);
                    this.store_scalar(header, MAP_GROUP_OFFSET, group);
                });
            });
        }
        let descriptor = self.descriptor(ty);
        self.call_helper(MakeMap, &[descriptor, hint, header])[0]
    }

    pub fn map_len(&mut self, map: Value) -> Value {
        let exists = self.compare_with(Cond::Ne, map, 0);
        let count = |this: &mut Self| {
            smallvec![this.load(&Place::Memory(map, 0), Type::basic(Basic::Int)).scalar()]
        };
        self.choose_likely(exists, count, |this| smallvec![this.word(0)])[0]
    }

    /// The element that the index expression `expr` finds, to be read at once; and with `wants_ok`
    /// whether it is there.
    pub fn map_lookup(&mut self, expr: ExprId, wants_ok: bool) -> (Place, Option<Value>) {
        let (map, key) = self.map_index(expr).expect("the expression indexes a map");
        let ty = self.type_of(map);
        let ((key_type, element), map) = (self.map_types(ty), self.scalar(map));
        let key = self.transient_key(key, key_type);
        self.at_expr(expr);
        let size = self.shape(element).size;
        let found = if size > ZERO_VALUE_SIZE {
            let zeros = self.catalog().zeros(size);
            let args =
                [self.descriptor(ty), map, self.spill(&key, key_type), self.pointer_to(zeros)];
            self.call_helper(MapFindLarge, &args)
        } else {
            self.call_map(if wants_ok { FIND } else { GET }, ty, map, &key)
        };
        (Place::Memory(found[0], 0), found.get(1).copied())
    }

    /// The element for `key`, which is added if it is missing.
    pub fn map_entry(&mut self, ty: Type, map: Value, key: &Val) -> Place {
        Place::Memory(self.call_map(ASSIGN, ty, map, key)[0], 0)
    }

    /// The element that the index expression `expr` assigns to.
    pub fn map_target(&mut self, expr: ExprId) -> Place {
        let (map, key) = self.map_index(expr).expect("the expression indexes a map");
        let ty = self.type_of(map);
        let (key_type, map) = (self.map_types(ty).0, self.scalar(map));
        let key = self.expr_as(key, key_type);
        self.at_expr(expr);
        self.map_entry(ty, map, &key)
    }

    pub fn map_delete(&mut self, ty: Type, map: Value, key: &Val) {
        self.call_map(DELETE, ty, map, key);
    }

    fn call_map(&mut self, family: Family, ty: Type, map: Value, key: &Val) -> Parts {
        let (class, key_type) = (self.catalog().map_key(ty), self.map_types(ty).0);
        let mut args: Parts = smallvec![self.descriptor(ty), map];
        match class {
            MapKey::Bits32 => args.push(self.only_scalar(key, key_type, Ty::I32)),
            MapKey::Bits64 => args.push(self.only_scalar(key, key_type, Ty::I64)),
            MapKey::Pointer => args.push(self.only_scalar(key, key_type, Ty::Ptr)),
            MapKey::String => args.extend_from_slice(key.all()),
            MapKey::General => args.push(self.spill(key, key_type)),
        }
        self.call_helper(family[class as usize], &args)
    }
}
