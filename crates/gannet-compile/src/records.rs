//! What one compilation of a package leaves for the next, so that an edit costs only the functions
//! that it reaches.
//!
//! | Record | Its key | What it spares |
//! |---|---|---|
//! | A checked body | Its text, and the declarations that it leads to | Checking |
//! | A lowered body's summary | That key, and its symbol | Lowering |
//! | A [group](crate::group) | Its lowered functions, and the optimizer's answers | Optimizing and generating code |
//!
//! Each holds just what the work would give, so a package is put together in one way whether or not it
//! has records. They are stored as a *head*: an index, and then the bytes of the last two kinds. A large
//! package has most of those in a *base*, which is written again only when much of it has changed.

use std::ops::Range;

use bytes::Bytes;
use gannet_base::{Fingerprint, Sym, decode_shared, encode};
use gannet_lower::Summary;
use gannet_types::BodyRecord;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Input;

/// Records of fewer bytes than this all go in the head.
const LEAST_BASE: usize = 1 << 20;

/// What is to be stored for the next [`Records::open`].
pub struct EncodedRecords {
    /// The head.
    pub head: Vec<u8>,
    /// The base that goes with it.
    pub base: Base,
}

/// Which base goes with a head.
pub enum Base {
    /// An empty one.
    None,
    /// The one that was opened.
    Same,
    /// This one.
    New(Vec<u8>),
}

/// The records of a package's last compilation, and those that the current one has chosen so far.
#[derive(Default)]
pub struct Records {
    settings: Option<Fingerprint>,
    /// Counts the changes to what the package reads of its imports' declarations.
    epoch: u32,
    checked: Vec<BodyRecord>,
    base: Bytes,
    head: Bytes,
    /// Where each record is, as if the head followed the base.
    earlier: FxHashMap<Fingerprint, Range<usize>>,
    kept: Vec<(Fingerprint, Entry)>,
}

/// The start of the head.
#[derive(Serialize, Deserialize)]
struct Index<Checked> {
    settings: Option<Fingerprint>,
    epoch: u32,
    checked: Checked,
    /// The key of each record, its start if it is in the base, and its length.
    places: Vec<(Fingerprint, Option<usize>, usize)>,
}

/// The bytes of one record.
pub(crate) enum Entry {
    Earlier(Range<usize>),
    New(Vec<u8>),
}

impl Entry {
    pub fn of(record: &impl Serialize) -> Self {
        Self::New(encode(record))
    }
}

/// A lowered body without its instructions: its summary, and the hash of each of its functions.
pub(crate) type BodySummary = (Summary, Vec<Fingerprint>);

impl Records {
    /// Opens what this same compiler wrote for the package. Unless `imports_are_unchanged`, some
    /// declaration or generic body that it read then is different now.
    pub fn open(head: Vec<u8>, base: Bytes, imports_are_unchanged: bool) -> Self {
        let (index, rest): (Index<Vec<BodyRecord>>, _) =
            postcard::take_from_bytes(&head).expect("this compiler wrote the records");
        let Index { settings, mut epoch, mut checked, places } = index;
        if !imports_are_unchanged {
            (epoch, checked) = (epoch.wrapping_add(1), Vec::new());
        }
        let mut end = base.len() + head.len() - rest.len();
        let locate = |(key, start, length): (Fingerprint, Option<usize>, usize)| {
            let start = start.unwrap_or_else(|| {
                end += length;
                end - length
            });
            (key, start..start + length)
        };
        let earlier = places.into_iter().map(locate).collect();
        Self { settings, epoch, checked, base, head: head.into(), earlier, kept: Vec::new() }
    }

    /// Forgets everything, unless it was made with the same settings.
    pub(crate) fn for_input(self, input: &Input) -> Self {
        let Input { path, is_std, trim_path, options, .. } = input;
        let settings = Some(Fingerprint::of(&(path, is_std, trim_path, options)));
        if self.settings == settings { self } else { Self { settings, ..Self::default() } }
    }

    pub(crate) fn checked(&self) -> &[BodyRecord] {
        &self.checked
    }

    /// Whether any of `bodies` has the key of an earlier one.
    pub(crate) fn has_any(&self, bodies: &[BodyRecord]) -> bool {
        let keys: FxHashSet<_> = self.checked.iter().map(|record| record.key).collect();
        bodies.iter().any(|record| keys.contains(&record.key))
    }

    /// The key of a [`BodySummary`], from the checker's key and the hash of the assembly's symbols.
    pub(crate) fn body_key(
        &self,
        sym: Sym,
        key: Fingerprint,
        assembly: Fingerprint,
    ) -> Fingerprint {
        Fingerprint::of(&(sym, key, assembly, self.epoch))
    }

    /// The earlier record with this key.
    pub(crate) fn find<T: DeserializeOwned>(&self, key: Fingerprint) -> Option<(T, Entry)> {
        let range = self.earlier.get(&key)?.clone();
        let record = decode_shared(&self.holder(&range).slice_ref(self.bytes(&range)));
        Some((record.expect("this compiler wrote the records"), Entry::Earlier(range)))
    }

    /// Makes a record one of the next compilation's.
    pub(crate) fn keep(&mut self, key: Fingerprint, entry: Entry) {
        self.kept.push((key, entry));
    }

    /// The `checked` bodies and the records that were kept, for storing.
    pub(crate) fn encode(&self, checked: &[BodyRecord]) -> EncodedRecords {
        let entries = self.kept.iter().map(|(key, entry)| match entry {
            Entry::Earlier(range) if range.end <= self.base.len() => {
                (*key, Some(range.start), self.bytes(range))
            }
            Entry::Earlier(range) => (*key, None, self.bytes(range)),
            Entry::New(bytes) => (*key, None, &bytes[..]),
        });
        let size = |in_base: bool| -> usize {
            entries.clone().filter(|it| it.1.is_some() == in_base).map(|it| it.2.len()).sum()
        };
        let (in_base, outside) = (size(true), size(false));
        let is_large = in_base + outside >= LEAST_BASE;
        let keeps_base = is_large && outside <= in_base / 4 && in_base >= self.base.len() / 2;

        let (mut places, mut new_base, mut inline, mut end) =
            (Vec::new(), Vec::new(), Vec::new(), 0);
        for (key, mut start, bytes) in entries {
            if is_large && !keeps_base {
                (start, end) = (Some(end), end + bytes.len());
                new_base.push(bytes);
            } else if !keeps_base || start.is_none() {
                start = None;
                inline.push(bytes);
            }
            places.push((key, start, bytes.len()));
        }
        let index = Index { settings: self.settings, epoch: self.epoch, checked, places };
        let index = encode(&index);
        inline.insert(0, &index);
        let base = match () {
            _ if keeps_base => Base::Same,
            _ if is_large => Base::New(new_base.concat()),
            _ => Base::None,
        };
        EncodedRecords { head: inline.concat(), base }
    }

    fn holder(&self, range: &Range<usize>) -> &Bytes {
        if range.start < self.base.len() { &self.base } else { &self.head }
    }

    fn bytes(&self, range: &Range<usize>) -> &[u8] {
        match range.start.checked_sub(self.base.len()) {
            Some(start) => &self.head[start..][..range.len()],
            None => &self.base[range.clone()],
        }
    }
}
