//! Results that are kept between commands, in a form that needs next to no decoding.

use std::marker::PhantomData;
use std::ops::Deref;

use bytemuck::Pod;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const ALIGN: usize = 16;

/// Plain records that were made here, or that lie in a stored result. Serde passes over them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Array<T> {
    #[serde(skip)]
    pub bytes: Bytes,
    item: PhantomData<T>,
}

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self { bytes: Bytes::new(), item: PhantomData }
    }
}

impl<T: Pod + Send> From<Vec<T>> for Array<T> {
    fn from(items: Vec<T>) -> Self {
        struct Owner<T>(Vec<T>);
        impl<T: Pod> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self { bytes: Bytes::from_owner(Owner(items)), item: PhantomData }
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        if self.bytes.is_empty() { &[] } else { bytemuck::cast_slice(&self.bytes) }
    }
}

/// A result that is stored as its arrays, then the rest of it, and then the length of that.
pub trait Stored: Serialize + DeserializeOwned {
    /// The bytes of every [`Array`] in it.
    fn arrays(&mut self) -> Vec<&mut Bytes>;

    fn pieces(&mut self) -> Vec<Bytes> {
        let (mut pieces, mut lengths) = (Vec::new(), Vec::new());
        for array in self.arrays() {
            let padding = array.len().next_multiple_of(ALIGN) - array.len();
            pieces.extend([array.clone(), Bytes::from_static(&[0; ALIGN][..padding])]);
            lengths.push(array.len());
        }
        let mut rest = postcard::to_stdvec(&(lengths, &*self)).expect("plain data can be encoded");
        rest.extend((rest.len() as u32).to_le_bytes());
        pieces.push(rest.into());
        pieces
    }

    fn from_bytes(mut bytes: Bytes) -> Option<Self> {
        let (front, length) = bytes.split_last_chunk()?;
        let rest = &front[front.len().checked_sub(u32::from_le_bytes(*length) as usize)?..];
        let (lengths, mut value): (Vec<usize>, Self) = postcard::from_bytes(rest).ok()?;
        for (array, length) in value.arrays().into_iter().zip(lengths) {
            *array = bytes.split_to(length.next_multiple_of(ALIGN)).slice(..length);
        }
        Some(value)
    }
}
