//! Writes a package's declarations, generic bodies and short bodies as items, and reads other packages' items.
//!
//! An item stands alone. It spells out each name and type the first time, and refers back to them
//! by number afterwards, so its size follows the source even when a type's spelling would not.
//! Defined types appear by name only. Type parameters appear by their place in the declaration.
//!
//! Items come from this same build of the compiler, so the reader trusts them.

mod body;
mod read;
mod short;
mod write;

use gannet_base::{ItemKey, ItemKind, Name};

pub(crate) use self::body::renumber;
use crate::{Entity, EntityKind, Package, TypeName};

/// The first number of a type's encoding, after those of the types that every table starts with.
mod tag {
    pub const POINTER: u64 = crate::Type::COMPARABLE.index() as u64 + 1;
    pub const SLICE: u64 = POINTER + 1;
    pub const ARRAY: u64 = POINTER + 2;
    pub const MAP: u64 = POINTER + 3;
    pub const CHAN: u64 = POINTER + 4;
    pub const FUNC: u64 = POINTER + 5;
    pub const STRUCT: u64 = POINTER + 6;
    pub const INTERFACE: u64 = POINTER + 7;
    pub const TUPLE: u64 = POINTER + 8;
    pub const NAMED: u64 = POINTER + 9;
    pub const CONSTRAINT: u64 = POINTER + 10;
    pub const APPROXIMATE: u64 = POINTER + 11;
    /// This and greater numbers refer back to a type of the same item.
    pub const EARLIER: u64 = POINTER + 12;

    // Declarations.
    pub const CONST: u64 = 0;
    pub const VAR: u64 = 1;
    pub const TYPE: u64 = 2;
    pub const ALIAS: u64 = 3;
    pub const FUNCTION: u64 = 4;

    // Constants.
    pub const BOOL: u64 = 0;
    pub const SMALL: u64 = 1;
    pub const NUMBER: u64 = 2;
    pub const STRING: u64 = 3;
}

/// Parts a local type's name from its number in the name of its item.
const LOCAL_MARK: char = '·';

fn whole_package(package: Name, kind: ItemKind) -> ItemKey {
    ItemKey { package, kind, name: gannet_base::name!("") }
}

/// Only a package that is only checked has this item. The others have a declaration for each name.
fn unexported_names(package: Name) -> ItemKey {
    ItemKey { package, kind: ItemKind::Names, name: gannet_base::name!("unexported") }
}

impl Package {
    /// The key of the item of `kind` for `entity`.
    pub(crate) fn item_key(&self, entity: Entity, kind: ItemKind) -> ItemKey {
        let data = &self.entities[entity];
        let name = match data.kind {
            EntityKind::TypeName(TypeName { local_number: Some(number), .. }) => {
                Name::new(&format!("{}{LOCAL_MARK}{number}", data.name))
            }
            EntityKind::Func { receiver: Some((owner, _)), .. } => {
                Name::new(&format!("{}.{}", self.entities[owner].name, data.name))
            }
            _ => data.name,
        };
        ItemKey { package: data.package.unwrap_or(self.path), kind, name }
    }
}
