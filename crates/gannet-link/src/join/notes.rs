//! What follows the headers in the file's first page: the loader's name, and the build ids.

use object::elf::{NT_GNU_BUILD_ID, NT_GO_BUILD_ID, SHT_NOTE, SHT_PROGBITS};

use super::Whole;
use super::image::{Access, Image, Output};
use crate::{Error, Result};

/// Room for the file's header and those of its segments.
const HEADERS: u32 = 0x400;

pub fn add(whole: &Whole<'_>, image: &mut Image) -> Result<()> {
    let id = whole.program.options.build_id.as_bytes();
    let interpreter = whole
        .bindings
        .interpreter
        .map(|it| (".interp", SHT_PROGBITS, format!("{it}\0").into_bytes()));
    let notes = [
        (".note.go.buildid", SHT_NOTE, note(b"Go\0\0", NT_GO_BUILD_ID, id)),
        (
            ".note.gnu.build-id",
            SHT_NOTE,
            note(b"GNU\0", NT_GNU_BUILD_ID, &blake3::hash(id).as_bytes()[..20]),
        ),
    ];
    let mut address = whole.program.machine.facts().origin + HEADERS;
    for (name, kind, bytes) in
        interpreter.into_iter().chain(notes.into_iter().filter(|_| !id.is_empty()))
    {
        let output =
            Output { address, ..Output::new(name, kind, Access::Read, 4, vec![bytes.into()]) };
        address = image.add(output).span().end.next_multiple_of(4);
    }
    if address > whole.origins.text {
        return Err(Error::Unsupported("the build id is longer than Gannet has room for".into()));
    }
    Ok(())
}

fn note(owner: &[u8; 4], kind: u32, text: &[u8]) -> Vec<u8> {
    let mut note =
        [[4, text.len() as u32, kind].map(u32::to_le_bytes).as_flattened(), owner, text].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}
