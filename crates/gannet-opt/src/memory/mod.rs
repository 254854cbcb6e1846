//! Passes over loads, stores and objects.

mod alias;
mod borrow;
mod copies;
mod dead;
mod effects;
mod forward;
mod helpers;
mod promote;
mod readers;
mod sink;
mod writes;

pub use alias::{Place, root_of};
pub use borrow::borrow_bytes;
pub use copies::read_originals;
pub use dead::remove_dead_writes;
pub use effects::{Effects, written_by_call, written_params};
pub use forward::{Available, Question};
pub use helpers::expand_helper;
pub use promote::Promoter;
pub use readers::{find_readers, is_conversion, share_bytes};
pub use sink::sink_objects;
pub use writes::{Point, Writes};
