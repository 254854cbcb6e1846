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
//! has records. They are stored as one blob: an index, and then the bytes of the last two kinds.

use std::ops::Range;

use gannet_base::{Fingerprint, Sym};
use gannet_lower::Summary;
use gannet_types::BodyRecord;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::Input;

/// The records of a package's last compilation, and those that the current one has chosen so far.
#[derive(Default)]
pub struct Records {
    settings: Option<Fingerprint>,
    /// Counts the changes to what the package reads of its imports' declarations.
    epoch: u32,
    checked: Vec<BodyRecord>,
    bytes: Vec<u8>,
    earlier: FxHashMap<Fingerprint, Range<usize>>,
    kept: Vec<(Fingerprint, Entry)>,
}

/// The start of the blob.
#[derive(Serialize, Deserialize)]
struct Index<Checked> {
    settings: Option<Fingerprint>,
    epoch: u32,
    checked: Checked,
    lengths: Vec<(Fingerprint, usize)>,
}

/// The bytes of one record.
pub(crate) enum Entry {
    Earlier(Range<usize>),
    New(Vec<u8>),
}

impl Entry {
    pub fn of(record: &impl Serialize) -> Self {
        Self::New(postcard::to_stdvec(record).expect("every part can be encoded"))
    }
}

/// A lowered body without its instructions: its summary, and the hash of each of its functions.
pub(crate) type BodySummary = (Summary, Vec<Fingerprint>);

impl Records {
    /// Opens what this same compiler wrote for the package. Unless `imports_are_unchanged`, some
    /// declaration or generic body that it read then is different now.
    pub fn open(bytes: Vec<u8>, imports_are_unchanged: bool) -> Self {
        let (index, rest): (Index<Vec<BodyRecord>>, _) =
            postcard::take_from_bytes(&bytes).expect("this compiler wrote the records");
        let Index { settings, mut epoch, mut checked, lengths } = index;
        if !imports_are_unchanged {
            (epoch, checked) = (epoch.wrapping_add(1), Vec::new());
        }
        let mut end = bytes.len() - rest.len();
        let locate = |(key, length)| {
            end += length;
            (key, end - length..end)
        };
        let earlier = lengths.into_iter().map(locate).collect();
        Self { settings, epoch, checked, bytes, earlier, kept: Vec::new() }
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
    pub(crate) fn find<'a, T: Deserialize<'a>>(&'a self, key: Fingerprint) -> Option<(T, Entry)> {
        let range = self.earlier.get(&key)?.clone();
        let record = postcard::from_bytes(&self.bytes[range.clone()]);
        Some((record.expect("this compiler wrote the records"), Entry::Earlier(range)))
    }

    /// Makes a record one of the next compilation's.
    pub(crate) fn keep(&mut self, key: Fingerprint, entry: Entry) {
        self.kept.push((key, entry));
    }

    /// The blob of the `checked` bodies and of the records that were kept.
    pub(crate) fn encode(&self, checked: &[BodyRecord]) -> Vec<u8> {
        let entries = self.kept.iter().map(|(key, entry)| match entry {
            Entry::Earlier(range) => (*key, &self.bytes[range.clone()]),
            Entry::New(bytes) => (*key, &bytes[..]),
        });
        let lengths = entries.clone().map(|(key, bytes)| (key, bytes.len())).collect();
        let index = Index { settings: self.settings, epoch: self.epoch, checked, lengths };
        let index = postcard::to_stdvec(&index).expect("every part can be encoded");
        Vec::from_iter([&index[..]].into_iter().chain(entries.map(|(_, bytes)| bytes))).concat()
    }
}
