//! The functions of which the optimizer may make copies: those of the batch, and those that earlier
//! batches have left.

use std::ops::Deref;
use std::sync::Arc;

use gannet_base::{Name, Sym};
use gannet_ssa::{Description, Func};
use serde::{Deserialize, Serialize};

use crate::facts::{Callees, Facts};
use crate::unit::Unit;

/// A function after the first stage, kept because a caller may want it specialized, or may want to
/// pass it fields by value.
#[derive(Serialize, Deserialize)]
pub struct Template {
    /// Absent if it is the [body](Facts::body) that callers inline.
    func: Option<Func>,
    // These two are not part of a stored function.
    description: Description,
    profile_name: Option<Name>,
}

impl Template {
    /// The template of `unit`, whose callers know `facts` of it.
    pub(crate) fn new(unit: &Unit, facts: &Facts) -> Self {
        let func = &unit.func;
        let is_offered = facts.body.is_some() && facts.inline_cost.extracted.is_none();
        let is_unchanged =
            !unit.calls_copies && unit.stand_in.is_none() && func.captures.is_empty();
        // Only a specialized copy is described.
        let description = func.attrs.shared.then(|| func.description.of_signature());
        let (description, profile_name) = (description.unwrap_or_default(), func.profile_name);
        let func = (!is_offered || !is_unchanged).then(|| func.compacted());
        Self { func, description, profile_name }
    }
}

/// A function that can be copied.
pub enum Original<'a> {
    InBatch(&'a Func),
    Earlier(Arc<Template>, Arc<Facts>),
}

impl Deref for Original<'_> {
    type Target = Func;

    fn deref(&self) -> &Func {
        match self {
            Self::InBatch(func) => func,
            Self::Earlier(template, facts) => {
                template.func.as_ref().or(facts.body.as_ref()).expect("one of the two has it")
            }
        }
    }
}

impl Original<'_> {
    /// A copy whose signature is described to debuggers.
    pub fn copy(&self) -> Func {
        let mut copy = self.compacted();
        (copy.description, copy.profile_name) = match self {
            Self::InBatch(func) => (func.description.of_signature(), func.profile_name),
            Self::Earlier(template, _) => (template.description.clone(), template.profile_name),
        };
        copy
    }
}

/// Finds the functions that can be copied.
#[derive(Clone, Copy)]
pub struct Originals<'a> {
    pub units: &'a [Unit],
    pub callees: Callees<'a>,
}

impl<'a> Originals<'a> {
    pub fn get(self, func: Sym) -> Option<Original<'a>> {
        match self.callees.index.get(&func) {
            Some(&index) => Some(Original::InBatch(&self.units[index].func)),
            None => {
                let program = self.callees.program;
                Some(Original::Earlier(program.template(func)?, program.facts(func)?))
            }
        }
    }
}
