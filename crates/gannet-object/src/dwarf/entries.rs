//! The entries of functions, inlined calls, blocks, variables and constants.

use std::borrow::Cow;

use gannet_base::{NamedConstant, RelocKind, Sym, UNOPTIMIZED_MARK, VariableRole};
use gimli::constants as dw;

use super::locations::spans;
use super::regions::Regions;
use super::{END, Fragment, Hole};
use crate::Function;

/// The linker's abbreviations.
mod abbreviation {
    pub const FUNCTION: u8 = 3;
    pub const WRAPPER: u8 = 4;
    pub const ORIGIN: u8 = 5;
    pub const INLINED_CALL: u8 = 9;
    pub const GLOBAL: u8 = 10;
    pub const CONSTANT: u8 = 11;
    pub const BLOCK: u8 = 12;
    /// Each of these has a list of locations. The next number has a single location.
    pub const CAPTURED: u8 = 37;
    pub const LOCAL: u8 = 39;
    pub const PARAMETER: u8 = 45;
}

const TRUE: u8 = 1;
/// Ends a list in DWARF 4.
const OLDER_END: [u8; 16] = [0; 16];
const WRAPPER_ID: u8 = 23;

/// The three fragments that describe a function. Reusable.
#[derive(Default)]
pub struct Entries {
    pub entries: Fragment,
    pub ranges: Fragment,
    pub locations: Fragment,
    /// It writes DWARF 4.
    pub is_older: bool,
    regions: Regions,
}

impl Entries {
    /// Describes `function`. `files` has the object's index of its file, then of each inlined call's.
    pub fn write(&mut self, function: &Function, files: &[u32]) {
        [&mut self.entries, &mut self.ranges, &mut self.locations]
            .into_iter()
            .for_each(Fragment::clear);
        let (debug, mut regions) = (&function.debug, std::mem::take(&mut self.regions));
        let end = debug.code_end.min(function.code.len() as u32);
        self.header(function, files[0]);
        self.variables(function, 0);
        // Delve finds only the calls that are in no block, and gdb prefers what comes first.
        let parents = function.inlined.iter().map(|call| call.parent);
        regions.compute(parents, &function.tables.inlined, end);
        self.inlined_calls(function, &files[1..], &regions, None);
        regions.compute(debug.scopes.iter().map(|it| it.checked_sub(1)), &debug.scope_table, end);
        self.blocks(function, &regions, None);
        self.entries.bytes.push(END);
        function
            .marks(RelocKind::UseInterface)
            .for_each(|ty| self.entries.hole(Hole::DynamicType(ty)));
        self.regions = regions;
    }

    fn header(&mut self, function: &Function, file: u32) {
        // Delve steps through a wrapper, and puts no breakpoint in one.
        let is_wrapper = function.func_id == WRAPPER_ID && function.inlined.is_empty();
        let out = &mut self.entries;
        out.bytes.push(if is_wrapper { abbreviation::WRAPPER } else { abbreviation::FUNCTION });
        out.text(&source_name(function.sym));
        if self.is_older {
            out.hole(Hole::Address(0));
            out.hole(Hole::Address(function.code.len() as u32));
        } else {
            out.hole(Hole::AddressIndex);
            out.unsigned(function.code.len() as u32);
        }
        out.put(&[1, dw::DW_OP_call_frame_cfa.0]);
        if !is_wrapper {
            out.put(&(file + 1).to_le_bytes());
            out.unsigned(function.start_line);
        }
        out.bytes.push(TRUE);
    }

    fn inlined_calls(
        &mut self,
        function: &Function,
        files: &[u32],
        tree: &Regions,
        parent: Option<u32>,
    ) {
        for index in tree.children(parent) {
            let call = &function.inlined[index as usize];
            self.entries.bytes.push(abbreviation::INLINED_CALL);
            self.entries.hole(Hole::Origin(call.callee));
            self.range_list(tree, index);
            self.entries.put(&(files[index as usize] + 1).to_le_bytes());
            // The tools of macOS, which is what has DWARF 4, want a number of a fixed size.
            match self.is_older {
                true => self.entries.put(&call.line.to_le_bytes()),
                false => self.entries.unsigned(call.line),
            }
            self.inlined_calls(function, files, tree, Some(index));
            self.entries.bytes.push(END);
        }
    }

    fn blocks(&mut self, function: &Function, tree: &Regions, parent: Option<u32>) {
        for index in tree.children(parent) {
            self.entries.bytes.push(abbreviation::BLOCK);
            self.range_list(tree, index);
            self.variables(function, index + 1);
            self.blocks(function, tree, Some(index));
            self.entries.bytes.push(END);
        }
    }

    fn range_list(&mut self, tree: &Regions, region: u32) {
        self.entries.hole(Hole::Ranges(self.ranges.len()));
        if self.is_older {
            tree.ranges(region).for_each(|(start, end)| older_range(start, end, &mut self.ranges));
            return self.ranges.put(&OLDER_END);
        }
        self.ranges.bytes.push(dw::DW_RLE_base_addressx.0);
        self.ranges.hole(Hole::AddressIndex);
        for (start, end) in tree.ranges(region) {
            self.ranges.bytes.push(dw::DW_RLE_offset_pair.0);
            self.ranges.unsigned(start);
            self.ranges.unsigned(end);
        }
        self.ranges.bytes.push(dw::DW_RLE_end_of_list.0);
    }

    fn variables(&mut self, function: &Function, scope: u32) {
        let (all, out) = (&function.debug.variables, &mut self.entries);
        let first = all.partition_point(|variable| variable.scope < scope);
        for (index, variable) in (first..).zip(&all[first..]).take_while(|it| it.1.scope == scope) {
            let (location, is_list) = function.debug.locations.get(index);
            let listed = match variable.role {
                VariableRole::Parameter | VariableRole::Result => abbreviation::PARAMETER,
                VariableRole::Local => abbreviation::LOCAL,
                VariableRole::Captured(_) => abbreviation::CAPTURED,
            };
            out.bytes.push(listed + u8::from(!is_list));
            out.text(variable.name.as_str());
            if listed == abbreviation::PARAMETER {
                out.bytes.push((variable.role == VariableRole::Result).into());
            }
            out.unsigned(function.start_line.saturating_add_signed(variable.line));
            out.hole(Hole::Type(variable.ty));
            if let VariableRole::Captured(offset) = variable.role {
                out.unsigned(offset);
            }
            if is_list && self.is_older {
                out.hole(Hole::Locations(self.locations.len()));
                for (code, expression) in spans(location) {
                    older_range(code.start, code.end, &mut self.locations);
                    self.locations.put(&(expression.len() as u16).to_le_bytes());
                    self.locations.put(expression);
                }
                self.locations.put(&OLDER_END);
            } else if is_list {
                out.hole(Hole::Locations(self.locations.len()));
                self.locations.bytes.push(dw::DW_LLE_base_addressx.0);
                self.locations.hole(Hole::AddressIndex);
                self.locations.put(location);
                self.locations.bytes.push(dw::DW_LLE_end_of_list.0);
            } else {
                out.bytes.push(location.len() as u8);
                out.put(location);
            }
        }
    }
}

/// Writes a range of the function's code, as the lists of DWARF 4 have it.
fn older_range(start: u32, end: u32, out: &mut Fragment) {
    out.hole(Hole::UnitOffset(start));
    out.hole(Hole::UnitOffset(end));
}

/// Writes the entry by which inlined calls name `func`.
pub fn write_origin(func: Sym, out: &mut Fragment) {
    const NO_LINE: u8 = 0;
    out.bytes.push(abbreviation::ORIGIN);
    out.text(&source_name(func));
    out.put(&[dw::DW_INL_inlined.0, NO_LINE, TRUE, END]);
}

/// Writes the entry of a package-level variable whose type has the descriptor `ty`.
pub fn write_variable(sym: Sym, ty: Sym, out: &mut Fragment) {
    out.bytes.push(abbreviation::GLOBAL);
    out.text(sym.name().as_str());
    out.put(&[1 + Hole::Address(0).size(), dw::DW_OP_addr.0]);
    out.hole(Hole::Address(0));
    out.hole(Hole::Type(ty));
    out.bytes.push(TRUE);
}

/// Writes the entry of a constant.
pub fn write_constant(constant: &NamedConstant, out: &mut Fragment) {
    out.bytes.push(abbreviation::CONSTANT);
    out.text(constant.name.as_str());
    out.hole(Hole::Type(constant.ty));
    out.signed(constant.bits);
}

fn source_name(func: Sym) -> Cow<'static, str> {
    let name = func.name().as_str();
    let marked = name
        .rsplit_once(']')
        .and_then(|(head, tail)| Some(format!("{}]{tail}", head.strip_suffix(UNOPTIMIZED_MARK)?)));
    marked.map_or(name.into(), Cow::from)
}
