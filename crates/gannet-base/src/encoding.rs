//! The compact encoding in which values are hashed, exported and recorded.

use postcard::ser_flavors::Flavor;
use serde::Serialize;

/// `bytes`, followed by the encoding of `value`.
pub fn encode_after(bytes: Vec<u8>, value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::serialize_with_flavor(value, Output(bytes)).expect("plain data can be encoded")
}

/// The encoding of `value`.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    encode_after(Vec::with_capacity(256), value)
}

struct Output(Vec<u8>);

impl Flavor for Output {
    type Output = Vec<u8>;

    /// Most numbers take a byte or two, and pushing those is several times faster than copying a slice.
    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [only] => self.0.push(only),
            [first, second] => self.0.extend([first, second]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}
