//! A value that is encoded, decoded and hashed only if that is needed. Most of what an interface or a
//! record says about a function is only passed on, or compared with what was said before.

use std::sync::{Arc, OnceLock};

use gannet_base::{Fingerprint, SharedBytes, encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A `T`, or its encoding, or both.
pub struct Lazy<T> {
    value: OnceLock<Arc<T>>,
    bytes: OnceLock<SharedBytes>,
    hash: OnceLock<Fingerprint>,
}

impl<T: Serialize + DeserializeOwned> Lazy<T> {
    pub fn new(value: Arc<T>) -> Arc<Self> {
        Arc::new(Self { value: value.into(), bytes: OnceLock::new(), hash: OnceLock::new() })
    }

    pub fn get(&self) -> &Arc<T> {
        self.value.get_or_init(|| {
            let bytes = self.bytes.get().expect("it has one of its two forms");
            postcard::from_bytes(bytes).expect("this compiler wrote it")
        })
    }

    pub fn hash(&self) -> Fingerprint {
        *self.hash.get_or_init(|| Fingerprint::of_bytes(self.bytes()))
    }

    fn bytes(&self) -> &[u8] {
        self.bytes.get_or_init(|| {
            let value = self.value.get().expect("it has one of its two forms");
            encode(value).into()
        })
    }
}

impl<T: Serialize + DeserializeOwned> Serialize for Lazy<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(self.bytes())
    }
}

impl<'de, T> Deserialize<'de> for Lazy<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let bytes = SharedBytes::deserialize(from)?.into();
        Ok(Self { value: OnceLock::new(), bytes, hash: OnceLock::new() })
    }
}
