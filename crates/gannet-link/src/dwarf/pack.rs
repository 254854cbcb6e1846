//! Compresses a section in pieces that do not depend on each other, so that each is made on any thread
//! and the base's are made once. Joined, they are one zlib stream.

use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use zlib_rs::adler32::{adler32, adler32_combine};
use zlib_rs::{Deflate, DeflateFlush, compress_bound};

use crate::stored::Array;

/// The bytes in a piece.
const PIECE: usize = 256 << 10;
/// The next level saves a fifth of the bytes, in twice the time.
const LEVEL: i32 = 1;

/// Some bytes of a section, compressed or not.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    pub bytes: Array<u8>,
    /// Their number and their checksum, before they were compressed.
    pub length: u32,
    checksum: u32,
}

impl Default for Packed {
    fn default() -> Self {
        Self { bytes: Array::default(), length: 0, checksum: 1 }
    }
}

impl Packed {
    pub fn new(slices: &[&[u8]], compresses: bool) -> Self {
        let length = slices.iter().map(|it| it.len() as u32).sum();
        if !compresses {
            return Self { bytes: slices.concat().into(), length, checksum: 1 };
        }
        let (mut pieces, mut room) = (Vec::<Vec<&[u8]>>::new(), 0);
        for slice in slices.iter().flat_map(|it| it.chunks(PIECE)) {
            match pieces.last_mut().filter(|_| slice.len() <= room) {
                Some(piece) => piece.push(slice),
                None => {
                    pieces.push(vec![slice]);
                    room = PIECE;
                }
            }
            room -= slice.len();
        }
        let compress = |input: &mut Vec<u8>, piece: Vec<&[u8]>| {
            input.clear();
            piece.into_iter().for_each(|slice| input.extend_from_slice(slice));
            compress(input)
        };
        let pieces: Vec<_> = pieces.into_par_iter().map_init(Vec::new, compress).collect();
        let bytes = Vec::from_iter(pieces.iter().map(|it| &it.bytes[..])).concat();
        Self { bytes: bytes.into(), length, checksum: checksum(&pieces) }
    }
}

fn compress(input: &[u8]) -> Packed {
    let (mut deflate, mut bytes) =
        (Deflate::new(LEVEL, false, 15), vec![0; compress_bound(input.len()) + 16]);
    // This ends at a whole byte, and leaves the stream open.
    deflate
        .compress(input, &mut bytes, DeflateFlush::SyncFlush)
        .expect("there is room for all of it");
    // A copy, so that the room serves the next piece and its pages are not left half used.
    let bytes = bytes[..deflate.total_out() as usize].to_vec();
    Packed { bytes: bytes.into(), length: input.len() as u32, checksum: adler32(1, input) }
}

fn checksum<'a>(all: impl IntoIterator<Item = &'a Packed>) -> u32 {
    all.into_iter().fold(1, |sum, it| adler32_combine(sum, it.checksum, it.length.into()))
}

/// The zlib stream of compressed bytes.
pub fn stream(all: &[&Packed]) -> Vec<Bytes> {
    const HEADER: &[u8] = &[0x78, 0x01];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];
    let end = [&EMPTY_LAST_BLOCK[..], &checksum(all.iter().copied()).to_be_bytes()].concat();
    let middle = all.iter().map(|it| it.bytes.bytes.clone());
    [Bytes::from_static(HEADER)].into_iter().chain(middle).chain([end.into()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_that_are_packed_apart_make_one_stream() {
        let long = Vec::from_iter((0..3 * PIECE).map(|it| ((it * it) >> 9) as u8));
        let packed = [&[&long[..], b"ab"][..], &[], &[b"", b"c"]].map(|it| Packed::new(it, true));
        let (stream, mut room) = (stream(&packed.each_ref()).concat(), vec![0; 4 * PIECE]);
        let (found, status) = zlib_rs::decompress_slice(&mut room, &stream, Default::default());
        assert_eq!(status, zlib_rs::ReturnCode::Ok);
        assert!(found == [&long[..], b"abc"].concat());
    }
}
