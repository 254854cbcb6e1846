//! What a package tells its importers: a table of items that are read one at a time.
//!
//! An item's bytes mean the same in any table. They name other items by key, and the item lists
//! those keys. So an importer pays only for what it reads, a build can record the hash of each item
//! that was read, and a table can be made self-contained by copying in what its items refer to.
//!
//! The encoding is little-endian 32-bit words, then bytes:
//!
//! | Part | Contents |
//! |---|---|
//! | header | magic, then the number of items, keys, buckets and refs |
//! | keys | package span, name span, kind; the items' own keys come first, sorted by spelling |
//! | items | bytes span, span of refs, content hash |
//! | buckets | an open-addressed table of item numbers plus one |
//! | refs | key numbers |
//! | heap | the bytes that spans point into |

use std::fmt;
use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use twox_hash::XxHash3_128;

use crate::{IndexSet, Name};

const MAGIC: u32 = u32::from_le_bytes(*b"gni1");
const HEADER_WORDS: usize = 5;
const KEY_WORDS: usize = 5;
const ITEM_WORDS: usize = 8;

/// The tier and purpose of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    /// The package's name, imports and other facts about it as a whole. Its name is empty.
    Package,
    /// The exported names of the package, for dot imports and spelling hints. Its name is empty,
    /// unless it has other names.
    Names,
    /// A package-level constant, variable, function or type, the last with its methods. It holds
    /// no positions, so that it survives the moving of lines.
    Declaration,
    /// The typed body of a generic function or method.
    GenericBody,
    /// What the back end knows about a symbol, or about the package when the name is empty.
    Code,
    /// No bytes: refers to the `Code` items of the `Declaration` of the same name.
    CodeOfDeclaration,
    /// The file and line of an [`Anchor`](crate::Anchor).
    Place,
    /// The typed body, without positions, of an ordinary function that only returns an expression.
    ShortBody,
}

impl ItemKind {
    /// The kind for which `kind as u32` is `number`.
    pub fn from_number(number: u32) -> Option<Self> {
        use ItemKind::*;
        let all =
            [Package, Names, Declaration, GenericBody, Code, CodeOfDeclaration, Place, ShortBody];
        all.into_iter().find(|&kind| kind as u32 == number)
    }
}

/// The name of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemKey {
    /// The import path of the package that wrote it.
    pub package: Name,
    /// What it is.
    pub kind: ItemKind,
    /// Which one it is.
    pub name: Name,
}

impl ItemKey {
    /// An order that does not depend on interning.
    pub fn spelling(self) -> (&'static str, u32, &'static str) {
        (self.package.as_str(), self.kind as u32, self.name.as_str())
    }
}

/// A digest of an item's bytes.
pub type ItemHash = [u8; 16];

/// The items of the packages that one package imports, directly or not.
pub trait Imports: Sync {
    /// The bytes of the item `key`, if there is one.
    fn item(&self, key: ItemKey) -> Option<&[u8]>;
}

/// Collects items into the bytes of an [`Interface`].
#[derive(Default)]
pub struct InterfaceWriter {
    items: Vec<PendingItem>,
    refs: Vec<ItemKey>,
}

struct PendingItem {
    key: ItemKey,
    bytes: Box<[u8]>,
    refs: Range<usize>,
}

impl InterfaceWriter {
    /// Adds an item. `refs` are the items that a reader of this one may go on to ask for.
    ///
    /// The order of items and of refs does not matter. Of two items with one key, the first stays.
    pub fn add(&mut self, key: ItemKey, bytes: &[u8], refs: &[ItemKey]) {
        self.items.push(PendingItem {
            key,
            bytes: bytes.into(),
            refs: self.refs.len()..self.refs.len() + refs.len(),
        });
        self.refs.extend_from_slice(refs);
    }

    /// The encoded table.
    pub fn finish(mut self) -> Vec<u8> {
        self.items.sort_by_cached_key(|item| item.key.spelling());
        self.items.dedup_by_key(|item| item.key);
        let keys = self.number_keys();
        let mut names = Vec::with_capacity(32 * keys.len());
        let key_words = encode_keys(&keys, &mut names);
        let mut heap_size = names.len();

        let mut item_words = Vec::with_capacity(ITEM_WORDS * self.items.len());
        let (mut ref_words, mut refs) = (Vec::new(), Vec::new());
        for item in &self.items {
            let numbers = self.refs[item.refs.clone()].iter().filter_map(|r| keys.get_index_of(r));
            refs.clear();
            refs.extend(numbers.map(word));
            refs.sort_unstable();
            refs.dedup();
            let bytes = &item.bytes;
            item_words.extend([word(heap_size), word(bytes.len())]);
            heap_size += bytes.len();
            item_words.extend([word(ref_words.len()), word(refs.len())]);
            let hash: ItemHash = XxHash3_128::oneshot(bytes).to_le_bytes();
            let (hash_words, _) = hash.as_chunks();
            item_words.extend(hash_words.iter().map(|&bytes| u32::from_le_bytes(bytes)));
            ref_words.extend_from_slice(&refs);
        }

        let buckets = self.fill_buckets();
        let counts = [self.items.len(), keys.len(), buckets.len(), ref_words.len()].map(word);
        let parts: [&[u32]; 6] = [&[MAGIC], &counts, &key_words, &item_words, &buckets, &ref_words];
        let words: usize = parts.iter().map(|part| part.len()).sum();
        let mut table = Vec::with_capacity(4 * words + word(heap_size) as usize);
        for part in parts {
            table.extend(part.iter().flat_map(|word| word.to_le_bytes()));
        }
        table.extend_from_slice(&names);
        self.items.iter().for_each(|item| table.extend_from_slice(&item.bytes));
        table
    }

    /// The keys of the items, then the keys that are only referred to.
    fn number_keys(&self) -> IndexSet<ItemKey> {
        let mut keys: IndexSet<_> = self.items.iter().map(|item| item.key).collect();
        keys.extend(self.items.iter().flat_map(|item| &self.refs[item.refs.clone()]));
        let mut outside: Vec<_> = keys.drain(self.items.len()..).collect();
        outside.sort_by_cached_key(|key| key.spelling());
        keys.extend(outside);
        keys
    }

    fn fill_buckets(&self) -> Vec<u32> {
        let mut buckets = vec![0; (2 * self.items.len()).next_power_of_two()];
        let mask = buckets.len() - 1;
        for (number, item) in self.items.iter().enumerate() {
            let (package, kind, name) = item.key.spelling();
            let mut at = bucket_hash(package, kind, name) & mask;
            while buckets[at] != 0 {
                at = (at + 1) & mask;
            }
            buckets[at] = word(number + 1);
        }
        buckets
    }
}

fn encode_keys(keys: &IndexSet<ItemKey>, heap: &mut Vec<u8>) -> Vec<u32> {
    let mut spans = FxHashMap::default();
    let mut words = Vec::with_capacity(KEY_WORDS * keys.len());
    for key in keys {
        for name in [key.package, key.name] {
            words.extend(
                *spans.entry(name).or_insert_with(|| append(heap, name.as_str().as_bytes())),
            );
        }
        words.push(key.kind as u32);
    }
    words
}

fn append(heap: &mut Vec<u8>, bytes: &[u8]) -> [u32; 2] {
    let start = heap.len();
    heap.extend_from_slice(bytes);
    [word(start), word(heap.len()) - word(start)]
}

fn word(number: usize) -> u32 {
    u32::try_from(number).expect("an interface is smaller than 4 GiB")
}

fn bucket_hash(package: &str, kind: u32, name: &str) -> usize {
    let mut hasher = FxHasher::default();
    hasher.write(package.as_bytes());
    hasher.write_u32(kind);
    hasher.write(name.as_bytes());
    hasher.finish() as usize
}

/// The bytes given to [`Interface::open`] are not an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DamagedInterface;

impl fmt::Display for DamagedInterface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the package's interface is damaged, or comes from another version of Gannet")
    }
}

impl std::error::Error for DamagedInterface {}

/// An encoded table of items.
///
/// Opening checks only the header. An item whose record points outside the table reads as absent.
pub struct Interface {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    item_count: usize,
    bucket_count: usize,
    // Where each part starts, in words.
    items: usize,
    buckets: usize,
    refs: usize,
    heap: usize,
}

impl Interface {
    /// Opens what [`InterfaceWriter::finish`] wrote, whether it is owned or mapped.
    pub fn open(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, DamagedInterface> {
        let [magic, item_count, key_count, bucket_count, ref_count] =
            words::<HEADER_WORDS>(bytes.as_ref(), 0).ok_or(DamagedInterface)?;
        let items = HEADER_WORDS + KEY_WORDS * key_count;
        let buckets = items + ITEM_WORDS * item_count;
        let refs = buckets + bucket_count;
        let heap = refs + ref_count;
        let fits = 4 * heap <= bytes.as_ref().len() && item_count <= key_count;
        if magic != MAGIC as usize || !fits || !bucket_count.is_power_of_two() {
            return Err(DamagedInterface);
        }
        Ok(Self { bytes: Box::new(bytes), item_count, bucket_count, items, buckets, refs, heap })
    }

    /// The whole encoding.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// The item named `key`.
    pub fn get(&self, key: ItemKey) -> Option<Item<'_>> {
        self.find(key.package.as_str(), key.kind, key.name.as_str())
    }

    /// The item with this key, which need not be interned.
    pub fn find(&self, package: &str, kind: ItemKind, name: &str) -> Option<Item<'_>> {
        let table = self.as_bytes();
        let wanted = (package.as_bytes(), kind as usize, name.as_bytes());
        let start = bucket_hash(package, kind as u32, name);
        for step in 0..self.bucket_count {
            let bucket = start.wrapping_add(step) & (self.bucket_count - 1);
            let [entry] = words(table, self.buckets + bucket)?;
            let number = entry.checked_sub(1)?;
            if self.raw_key(table, number)? == wanted {
                return self.item_at(number);
            }
        }
        None
    }

    /// Every item with its key, sorted by [`ItemKey::spelling`].
    pub fn iter(&self) -> impl Iterator<Item = (ItemKey, Item<'_>)> {
        (0..self.item_count)
            .filter_map(|number| Some((self.key_at(number)?, self.item_at(number)?)))
    }

    fn span<'a>(&self, table: &'a [u8], start: usize, length: usize) -> Option<&'a [u8]> {
        table.get(4 * self.heap + start..)?.get(..length)
    }

    fn raw_key<'a>(&self, table: &'a [u8], number: usize) -> Option<(&'a [u8], usize, &'a [u8])> {
        let [package, package_length, name, name_length, kind] =
            words(table, HEADER_WORDS + KEY_WORDS * number)?;
        Some((
            self.span(table, package, package_length)?,
            kind,
            self.span(table, name, name_length)?,
        ))
    }

    fn key_at(&self, number: usize) -> Option<ItemKey> {
        let (package, kind, name) = self.raw_key(self.as_bytes(), number)?;
        let intern = |bytes| str::from_utf8(bytes).ok().map(Name::new);
        let kind = ItemKind::from_number(kind as u32)?;
        Some(ItemKey { package: intern(package)?, kind, name: intern(name)? })
    }

    fn item_at(&self, number: usize) -> Option<Item<'_>> {
        let table = self.as_bytes();
        let record = self.items + ITEM_WORDS * number;
        let [start, length, first_ref, ref_count] = words(table, record)?;
        let refs = table.get(4 * self.refs..4 * self.heap)?;
        Some(Item {
            table: self,
            bytes: self.span(table, start, length)?,
            refs: refs.get(4 * first_ref..)?.get(..4 * ref_count)?,
            hash: table.get(4 * (record + 4)..)?.first_chunk()?,
        })
    }
}

impl Imports for Interface {
    fn item(&self, key: ItemKey) -> Option<&[u8]> {
        self.get(key).map(Item::bytes)
    }
}

/// Several tables, searched in order.
impl Imports for Vec<Interface> {
    fn item(&self, key: ItemKey) -> Option<&[u8]> {
        self.iter().find_map(|table| table.item(key))
    }
}

#[inline]
fn words<const N: usize>(table: &[u8], first: usize) -> Option<[usize; N]> {
    let chunks: &[[u8; 4]; N] = table.get(4 * first..)?.as_chunks().0.first_chunk()?;
    Some(chunks.map(|bytes| u32::from_le_bytes(bytes) as usize))
}

/// One item of an [`Interface`].
#[derive(Clone, Copy)]
pub struct Item<'a> {
    table: &'a Interface,
    bytes: &'a [u8],
    refs: &'a [u8],
    hash: &'a ItemHash,
}

impl<'a> Item<'a> {
    /// Its contents.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// The digest of its contents.
    pub fn hash(self) -> ItemHash {
        *self.hash
    }

    /// The items that a reader of this one may go on to ask for.
    pub fn refs(self) -> impl Iterator<Item = ItemKey> + 'a {
        let numbers = self.refs.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        numbers.filter_map(|number| self.table.key_at(number as usize))
    }
}

/// One self-contained table: all of `own`, and what that reaches in `others`.
///
/// A declaration brings along its code, and the item that describes its package. Refs to items that
/// no table has are skipped.
pub fn bundle_interface(own: &[&Interface], others: &[&Interface]) -> Vec<u8> {
    let mut pending: Vec<_> = own.iter().flat_map(|table| table.iter()).collect();
    let mut seen: FxHashSet<_> = pending.iter().map(|&(key, _)| key).collect();
    let mut writer = InterfaceWriter::default();
    while let Some((key, item)) = pending.pop() {
        let mut refs: Vec<_> = item.refs().collect();
        writer.add(key, item.bytes(), &refs);
        if key.kind == ItemKind::Declaration {
            refs.push(ItemKey { kind: ItemKind::CodeOfDeclaration, ..key });
            refs.push(ItemKey { kind: ItemKind::Package, name: Name::new(""), ..key });
        }
        for next in refs.into_iter().filter(|&next| seen.insert(next)) {
            pending.extend(others.iter().find_map(|table| Some((next, table.get(next)?))));
        }
    }
    writer.finish()
}

#[cfg(test)]
mod tests {
    use super::ItemKind::{Code, CodeOfDeclaration, Declaration, Package};
    use super::*;

    fn key(package: &str, kind: ItemKind, name: &str) -> ItemKey {
        ItemKey { package: Name::new(package), kind, name: Name::new(name) }
    }

    fn table(items: &[(ItemKey, &str, &[ItemKey])]) -> Interface {
        let mut writer = InterfaceWriter::default();
        for &(key, text, refs) in items {
            writer.add(key, text.as_bytes(), refs);
        }
        Interface::open(writer.finish()).unwrap()
    }

    #[test]
    fn items_are_found_by_key_whatever_the_order_of_writing() {
        let (a, b, c) = (key("p", Declaration, "A"), key("p", Code, "A"), key("q", Code, "C"));
        let forward = table(&[(a, "one", &[b, c]), (b, "two", &[])]);
        let backward = table(&[(b, "two", &[]), (a, "one", &[c, b, c])]);
        assert_eq!(forward.as_bytes(), backward.as_bytes());
        assert_eq!(forward.item(a), Some(&b"one"[..]));
        assert_eq!(forward.item(c), None);
        assert_eq!(forward.get(a).unwrap().refs().collect::<Vec<_>>(), [b, c]);
        assert_ne!(forward.get(a).unwrap().hash(), forward.get(b).unwrap().hash());
        assert_eq!(table(&[]).item(a), None);
    }

    #[test]
    fn damage_never_panics() {
        let (a, b) = (key("p", Declaration, "A"), key("q", Code, "B"));
        let good = table(&[(a, "one", &[b]), (b, "two", &[a])]).as_bytes().to_vec();
        assert!(Interface::open(good[..40].to_vec()).is_err());
        for at in 0..good.len() {
            let mut bytes = good.clone();
            bytes[at] ^= 0xff;
            if let Ok(table) = Interface::open(bytes) {
                assert!(table.get(a).is_none_or(|item| item.bytes().len() < good.len()));
                assert!(table.iter().map(|(_, item)| item.refs().count()).sum::<usize>() <= 2);
            }
        }
    }

    #[test]
    fn a_bundle_holds_what_is_reached_and_no_more() {
        let (own, used) = (key("p", Declaration, "F"), key("q", Declaration, "T"));
        let (link, code) = (key("q", CodeOfDeclaration, "T"), key("q", Code, "q.T.M"));
        let (package, unused) = (key("q", Package, ""), key("q", Declaration, "U"));
        let p = table(&[(own, "f", &[used, key("r", Code, "absent")])]);
        let q = table(&[
            (used, "t", &[]),
            (link, "", &[code]),
            (code, "m", &[]),
            (package, "q", &[]),
            (unused, "u", &[]),
        ]);
        let bundle = Interface::open(bundle_interface(&[&p], &[&q])).unwrap();
        let keys: Vec<_> = bundle.iter().map(|(key, _)| key).collect();
        assert_eq!(keys, [own, package, used, code, link]);
    }
}
