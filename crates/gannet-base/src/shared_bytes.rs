//! Bytes inside an encoded value that are mostly passed on unread, and so are not worth copying out.

use std::cell::RefCell;
use std::ops::Deref;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

thread_local! {
    /// What [`decode_shared`] is decoding.
    static SOURCE: RefCell<Bytes> = const { RefCell::new(Bytes::new()) };
}

/// A string of bytes. One that comes from [`decode_shared`] is a part of that function's input.
#[derive(Clone, Default)]
pub struct SharedBytes(Bytes);

/// Decodes a value, whose [`SharedBytes`] keep all of `source` alive.
pub fn decode_shared<'a, T: Deserialize<'a>>(source: &'a Bytes) -> postcard::Result<T> {
    SOURCE.set(source.clone());
    let value = postcard::from_bytes(source);
    SOURCE.take();
    value
}

impl From<Vec<u8>> for SharedBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl Deref for SharedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Serialize for SharedBytes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for SharedBytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let part = <&[u8]>::deserialize(from)?;
        Ok(Self(SOURCE.with_borrow(
            |source| match source.as_ptr_range().contains(&part.as_ptr()) {
                true => source.slice_ref(part),
                false => Bytes::copy_from_slice(part),
            },
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_source_is_not_copied() {
        let parts = [&b"one"[..], b"", b"three", b""].map(|it| SharedBytes::from(it.to_vec()));
        let source = Bytes::from(postcard::to_stdvec(&parts).unwrap());
        let shared: [SharedBytes; 4] = decode_shared(&source).unwrap();
        let copied: [SharedBytes; 4] = postcard::from_bytes(&source).unwrap();
        for (found, is_inside) in [(shared, true), (copied, false)] {
            assert!(found.iter().zip(&parts).all(|(found, part)| **found == **part));
            assert_eq!(source.as_ptr_range().contains(&found[2].as_ptr()), is_inside);
        }
    }
}
