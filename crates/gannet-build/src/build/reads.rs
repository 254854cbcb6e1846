//! Hands the compiler the items of its imports, and records which it read.
//!
//! The compiler's output depends on its imports only through these reads, the misses included. So
//! a package whose own inputs are unchanged needs no compiling while every read would give the same
//! answer, however much else has changed in those imports.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use gannet_base::{Imports, Interface, ItemHash, ItemKey, ItemKind, Name};
use gannet_cache::{Cache, Digest};
use gannet_host::process::lock;
use gannet_host::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::reason::Reason;

/// One tier of a package's interface, read from the cache when it is first needed.
pub struct Table {
    pub digest: Digest,
    opened: OnceLock<Option<Interface>>,
}

impl Table {
    pub fn cached(digest: Digest) -> Self {
        Self { digest, opened: OnceLock::new() }
    }

    /// Stores a table that the compiler has just written, unless it is the `earlier` one.
    pub fn store(cache: &Cache, bytes: Vec<u8>, earlier: Option<Digest>) -> Result<Self> {
        let digest = cache.replace_blob(earlier, &bytes)?;
        Ok(Self { digest, opened: Interface::open(bytes).ok().into() })
    }

    fn open(&self, cache: &Cache) -> Option<&Interface> {
        self.opened.get_or_init(|| Interface::open(cache.blob(self.digest).ok()?).ok()).as_ref()
    }
}

/// The tiers of one package that a step may read: its declarations, and perhaps its code.
pub type Tiers<'a> = [Option<&'a Table>; 2];

fn tier_of(kind: ItemKind) -> usize {
    usize::from(matches!(kind, ItemKind::Code | ItemKind::CodeOfDeclaration | ItemKind::Place))
}

/// What one step read from one table.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reads {
    package: String,
    tier: usize,
    /// While the whole table is unchanged, its items need no checking.
    table: Option<Digest>,
    items: Vec<(u32, String, Option<ItemHash>)>,
}

impl Reads {
    /// Whether they are of the first tier.
    pub fn are_of_declarations(&self) -> bool {
        self.tier == tier_of(ItemKind::Declaration)
    }
}

/// The packages that one package imports, directly or not.
pub struct View<'a> {
    cache: &'a Cache,
    find: Box<dyn Fn(Name) -> Tiers<'a> + Sync + 'a>,
    /// What `find` has answered.
    found: Mutex<FxHashMap<Name, Tiers<'a>>>,
    read: Mutex<FxHashSet<ItemKey>>,
    met_damage: AtomicBool,
}

impl Imports for View<'_> {
    fn item(&self, key: ItemKey) -> Option<&[u8]> {
        lock(&self.read).insert(key);
        self.open(self.table(key.package, tier_of(key.kind))?)?.item(key)
    }
}

impl<'a> View<'a> {
    pub fn new(cache: &'a Cache, find: impl Fn(Name) -> Tiers<'a> + Sync + 'a) -> Self {
        let (found, read, met_damage) = Default::default();
        Self { cache, find: Box::new(find), found, read, met_damage }
    }

    fn table(&self, package: Name, tier: usize) -> Option<&'a Table> {
        lock(&self.found).entry(package).or_insert_with(|| (self.find)(package))[tier]
    }

    fn open(&self, table: &'a Table) -> Option<&'a Interface> {
        let opened = table.open(self.cache);
        if opened.is_none() {
            self.met_damage.store(true, Ordering::Relaxed);
        }
        opened
    }

    fn hash(
        &self,
        table: Option<&'a Table>,
        package: &str,
        kind: u32,
        name: &str,
    ) -> Option<ItemHash> {
        Some(self.open(table?)?.find(package, ItemKind::from_number(kind)?, name)?.hash())
    }

    /// Fails if any answer so far came from a table that could not be read.
    fn check_damage(&self) -> Result<()> {
        if self.met_damage.load(Ordering::Relaxed) { Err(Error::DamagedCache) } else { Ok(()) }
    }

    /// Counts `earlier` reads as made again.
    pub fn repeat(&self, earlier: &[Reads]) {
        let mut read = lock(&self.read);
        for reads in earlier {
            let package = Name::new(&reads.package);
            read.extend(reads.items.iter().filter_map(|(kind, name, _)| {
                Some(ItemKey {
                    package,
                    kind: ItemKind::from_number(*kind)?,
                    name: Name::new(name),
                })
            }));
        }
    }

    /// Runs one step of the compiler, and gives what it read beside its result.
    pub fn record<T>(self, step: impl FnOnce(&Self) -> Result<T>) -> Result<(T, Vec<Reads>)> {
        let result = step(&self);
        self.check_damage()?;
        let mut keys: Vec<_> =
            lock(&self.read).drain().map(|key| (tier_of(key.kind), key.spelling())).collect();
        keys.sort_unstable();
        let groups = keys.chunk_by(|a, b| a.0 == b.0 && a.1.0 == b.1.0).map(|group| {
            let (tier, (package, ..)) = group[0];
            let table = self.table(Name::new(package), tier);
            let items = group.iter().map(|&(_, (_, kind, name))| {
                (kind, name.to_owned(), self.hash(table, package, kind, name))
            });
            let digest = table.map(|table| table.digest);
            Reads { package: package.to_owned(), tier, table: digest, items: items.collect() }
        });
        Ok((result?, groups.collect()))
    }

    /// The first of these reads that would now give another answer.
    pub fn first_change(&self, all: &[Reads]) -> Result<Option<Reason>> {
        let change = all.iter().find_map(|reads| {
            let table = self.table(Name::new(&reads.package), reads.tier);
            if table.map(|table| table.digest) == reads.table {
                return None;
            }
            let mut items = reads.items.iter();
            let (kind, name, _) = items.find(|(kind, name, hash)| {
                self.hash(table, &reads.package, *kind, name) != *hash
            })?;
            let (package, kind) = (reads.package.clone(), ItemKind::from_number(*kind)?);
            Some(Reason::Import { package, kind, name: name.clone() })
        });
        self.check_damage().map(|()| change)
    }
}
