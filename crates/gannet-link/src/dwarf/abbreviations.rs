//! The shapes of entries. Those that objects use have the numbers that Go's linker gives them.

use gimli::constants::*;

use super::push_unsigned;

pub const UNIT: u8 = 1;
/// A unit without code.
pub const BARE_UNIT: u8 = 2;
pub const MEMBER: u8 = 14;
pub const PARAMETER: u8 = 15;
pub const RESULT: u8 = 16;
pub const ELLIPSIS: u8 = 17;
pub const BOUND: u8 = 18;
pub const UNKNOWN: u8 = 19;
pub const BASIC: u8 = 20;
pub const ARRAY: u8 = 21;
pub const CHANNEL: u8 = 22;
pub const FUNCTION: u8 = 23;
pub const INTERFACE: u8 = 24;
pub const MAP: u8 = 25;
pub const POINTER: u8 = 26;
pub const UNSAFE_POINTER: u8 = 27;
pub const SLICE: u8 = 28;
pub const STRUCT: u8 = 30;
pub const NAME: u8 = 31;

type Attribute = (DwAt, DwForm);

const TEXT: Attribute = (DW_AT_name, DW_FORM_string);
const TYPE: Attribute = (DW_AT_type, DW_FORM_ref_addr);
const SIZE: Attribute = (DW_AT_byte_size, DW_FORM_udata);
const LINE: Attribute = (DW_AT_decl_line, DW_FORM_udata);
const EXTERNAL: Attribute = (DW_AT_external, DW_FORM_flag);
const IS_RESULT: Attribute = (DW_AT_variable_parameter, DW_FORM_flag);
const PLACE: Attribute = (DW_AT_location, DW_FORM_block1);
const PLACES: Attribute = (DW_AT_location, DW_FORM_sec_offset);
const RANGES: Attribute = (DW_AT_ranges, DW_FORM_sec_offset);
const START: Attribute = (DW_AT_low_pc, DW_FORM_addrx);
const LENGTH: Attribute = (DW_AT_high_pc, DW_FORM_udata);
const FRAME: Attribute = (DW_AT_frame_base, DW_FORM_block1);
const LANGUAGE: Attribute = (DW_AT_language, DW_FORM_data1);
const DIRECTORY: Attribute = (DW_AT_comp_dir, DW_FORM_string);
const PRODUCER: Attribute = (DW_AT_producer, DW_FORM_string);

// Go's own attributes.
const KIND: Attribute = (DwAt(0x2900), DW_FORM_data1);
const KEY: Attribute = (DwAt(0x2901), DW_FORM_ref_addr);
const ELEMENT: Attribute = (DwAt(0x2902), DW_FORM_ref_addr);
const EMBEDDED: Attribute = (DwAt(0x2903), DW_FORM_flag);
const DESCRIPTOR: Attribute = (DwAt(0x2904), DW_FORM_addr);
const PACKAGE: Attribute = (DwAt(0x2905), DW_FORM_string);
const CAPTURE: Attribute = (DwAt(0x2907), DW_FORM_udata);

/// Each number, with its tag, whether it has children, and its attributes.
#[rustfmt::skip]
const ALL: &[(u8, DwTag, bool, &[Attribute])] = &[
    (UNIT, DW_TAG_compile_unit, true, &[
        TEXT, LANGUAGE, DIRECTORY, PRODUCER, PACKAGE, (DW_AT_low_pc, DW_FORM_addr),
        (DW_AT_stmt_list, DW_FORM_sec_offset), (DW_AT_addr_base, DW_FORM_sec_offset), RANGES,
    ]),
    (BARE_UNIT, DW_TAG_compile_unit, true, &[TEXT, LANGUAGE, DIRECTORY, PRODUCER, PACKAGE]),
    (3, DW_TAG_subprogram, true, &[
        TEXT, START, LENGTH, FRAME, (DW_AT_decl_file, DW_FORM_data4), LINE, EXTERNAL,
    ]),
    (4, DW_TAG_subprogram, true, &[TEXT, START, LENGTH, FRAME, (DW_AT_trampoline, DW_FORM_flag)]),
    (5, DW_TAG_subprogram, true, &[TEXT, (DW_AT_inline, DW_FORM_data1), LINE, EXTERNAL]),
    (9, DW_TAG_inlined_subroutine, true, &[
        (DW_AT_abstract_origin, DW_FORM_ref_addr), RANGES,
        (DW_AT_call_file, DW_FORM_data4), (DW_AT_call_line, DW_FORM_udata),
    ]),
    (10, DW_TAG_variable, false, &[TEXT, PLACE, TYPE, EXTERNAL]),
    (11, DW_TAG_constant, false, &[TEXT, TYPE, (DW_AT_const_value, DW_FORM_sdata)]),
    (12, DW_TAG_lexical_block, true, &[RANGES]),
    (MEMBER, DW_TAG_member, false, &[TEXT, (DW_AT_data_member_location, DW_FORM_udata), TYPE, EMBEDDED]),
    (PARAMETER, DW_TAG_formal_parameter, false, &[TYPE]),
    (RESULT, DW_TAG_formal_parameter, false, &[IS_RESULT, TYPE]),
    (ELLIPSIS, DW_TAG_unspecified_parameters, false, &[]),
    (BOUND, DW_TAG_subrange_type, false, &[TYPE, (DW_AT_count, DW_FORM_udata)]),
    (UNKNOWN, DW_TAG_unspecified_type, false, &[TEXT]),
    (BASIC, DW_TAG_base_type, false, &[TEXT, KIND, DESCRIPTOR, SIZE, (DW_AT_encoding, DW_FORM_data1)]),
    (ARRAY, DW_TAG_array_type, true, &[TEXT, KIND, DESCRIPTOR, SIZE, TYPE]),
    (CHANNEL, DW_TAG_typedef, false, &[TEXT, KIND, DESCRIPTOR, TYPE, ELEMENT]),
    (FUNCTION, DW_TAG_subroutine_type, true, &[TEXT, KIND, DESCRIPTOR, SIZE]),
    (INTERFACE, DW_TAG_typedef, false, &[TEXT, KIND, DESCRIPTOR, TYPE]),
    (MAP, DW_TAG_typedef, false, &[TEXT, KIND, DESCRIPTOR, TYPE, KEY, ELEMENT]),
    (POINTER, DW_TAG_pointer_type, false, &[TEXT, KIND, DESCRIPTOR, TYPE]),
    (UNSAFE_POINTER, DW_TAG_pointer_type, false, &[TEXT, KIND, DESCRIPTOR]),
    (SLICE, DW_TAG_structure_type, true, &[TEXT, KIND, DESCRIPTOR, SIZE, ELEMENT]),
    (STRUCT, DW_TAG_structure_type, true, &[TEXT, KIND, DESCRIPTOR, SIZE]),
    (NAME, DW_TAG_typedef, false, &[TEXT, TYPE]),
    (37, DW_TAG_variable, false, &[TEXT, LINE, TYPE, CAPTURE, PLACES]),
    (38, DW_TAG_variable, false, &[TEXT, LINE, TYPE, CAPTURE, PLACE]),
    (39, DW_TAG_variable, false, &[TEXT, LINE, TYPE, PLACES]),
    (40, DW_TAG_variable, false, &[TEXT, LINE, TYPE, PLACE]),
    (45, DW_TAG_formal_parameter, false, &[TEXT, IS_RESULT, LINE, TYPE, PLACES]),
    (46, DW_TAG_formal_parameter, false, &[TEXT, IS_RESULT, LINE, TYPE, PLACE]),
];

/// The contents of `.debug_abbrev`.
pub fn table() -> Vec<u8> {
    let mut out = Vec::new();
    for &(number, tag, has_children, attributes) in ALL {
        let pairs = attributes.iter().flat_map(|(name, form)| [name.0, form.0]);
        let numbers =
            [number.into(), tag.0, has_children.into()].into_iter().chain(pairs).chain([0, 0]);
        numbers.for_each(|it| push_unsigned(&mut out, it.into()));
    }
    out.push(0);
    out
}
