//! What a build does only when a `GOCACHEPROG` program shares the cache.
//!
//! An answer may take tens of milliseconds, and a build has thousands of questions. So before the
//! few threads that compile come to ask them, many threads that only wait ask them together.

use std::fs;

use gannet_cache::{Digest, Reach};
use gannet_host::{Result, split_flag};
use gannet_load::{Graph, PackageId};
use rayon::prelude::*;

use super::cgo_inputs::tools_digest;
use super::nodes::Nodes;
use super::order::in_import_order;
use super::reuse::{History, Trust};
use super::{Destination, Goal, Linked, Program};
use crate::Session;

/// How many questions are out at once.
pub const LOOKUPS: usize = 64;

impl Session {
    /// Whether other machines may have put results in the cache, and may be asked for them.
    pub fn looks_abroad(&self) -> bool {
        self.cache.is_shared() && !self.settings.rebuild_all
    }

    /// Threads for lookups, if those are slow.
    pub(super) fn lookup_pool(&self) -> Option<rayon::ThreadPool> {
        self.looks_abroad()
            .then(|| rayon::ThreadPoolBuilder::new().num_threads(LOOKUPS).build().ok())?
    }

    /// Brings those of `blobs` that only the `GOCACHEPROG` program has into the local cache.
    pub(super) fn fetch_blobs(&self, mut blobs: Vec<Digest>) {
        blobs.retain(|&blob| self.cache.is_shared() && blob != Digest::default());
        blobs.retain(|&blob| !self.cache.blob_path(blob).is_file());
        if let Some(pool) = (!blobs.is_empty()).then(|| self.lookup_pool()).flatten() {
            let blobs = blobs.par_iter().with_max_len(1);
            pool.install(|| blobs.for_each(|&blob| _ = self.cache.blob(blob)));
        }
    }
}

/// Fetches the records that a build of `roots` will ask for. If some package has none that fits,
/// also fetches what is needed to compile that.
pub(super) fn look_ahead(session: &Session, graph: &Graph, roots: &[PackageId], goal: Goal) {
    let Some(pool) = session.lookup_pool() else { return };
    let order = &graph.dependencies(roots);
    let nodes = Nodes::new(session, graph, goal, Trust::Records);
    in_import_order(&pool, graph, order, |id| nodes.look_up(id));
    let histories: Vec<_> = order.iter().map(|&id| (id, nodes.job(id).identity())).collect();
    let outcomes = nodes.into_outcomes();
    let artifacts = |&(id, key): &(PackageId, Digest)| match &outcomes[id] {
        Some(Ok(artifacts)) => Some(artifacts.clone()),
        _ => session.cache.get::<History>(key, Reach::Shared).map(|history| history.artifacts),
    };
    if order.iter().any(|&id| !matches!(outcomes[id], Some(Ok(_)))) {
        let all = histories.par_iter().with_max_len(1).filter_map(artifacts);
        session
            .fetch_blobs(pool.install(|| all.flat_map(|it| [it.declarations, it.code]).collect()));
    }
}

impl Program<'_> {
    /// A hash of all that decides the executable, which is the same on every machine that would make
    /// the same one. Nothing if the cache is not shared, or if a flag names a file of this machine.
    pub(crate) fn shared_key(&self) -> Option<Digest> {
        let (session, package) = self.context();
        let names_file =
            |word: &String| word.starts_with('@') || matches!(split_flag(word), Some(("extld", _)));
        let flags = session.settings.linker_flags.of(package, &session.directory);
        if !session.cache.is_shared() || flags.iter().any(names_file) {
            return None;
        }
        let mut system_linker = None;
        if self.packages.iter().any(|&id| self.build.graph.packages[id].uses_cgo()) {
            let words = session.environment.words("CC", "gcc").ok().filter(|it| !it.is_empty())?;
            let tools = tools_digest(session, &[&words]).ok()?;
            system_linker = Some((tools, gannet_host::variable("LD_RUN_PATH")));
        }
        Some(Digest::of(&("executable", session.cache.compiler, self.build_id, system_linker)))
    }

    /// As a link to [`Destination::Cache`], unless another machine has made that link.
    pub fn link_in_cache(&self) -> Result<Linked> {
        let (session, _) = self.context();
        let Some(key) = self.shared_key() else { return self.link(&Destination::Cache) };
        let known = session.looks_abroad().then(|| session.cache.get(key, Reach::Shared)).flatten();
        let fetched = known.and_then(|(blob, printed)| {
            Some(Linked { path: session.cache.executable_of(blob, &self.name)?, printed })
        });
        if let Some(linked) = fetched {
            return Ok(linked);
        }
        let linked = self.link(&Destination::Cache)?;
        if let Ok(bytes) = fs::read(&linked.path) {
            let blob = session.cache.put_blob(&bytes)?;
            session.cache.put(key, Reach::Shared, &(blob, &linked.printed))?;
        }
        Ok(linked)
    }

    pub(super) fn fetch_archives(&self) {
        let archives = self.packages.iter().filter_map(|&id| self.build.artifacts(id));
        self.build
            .session
            .fetch_blobs(archives.map(|artifacts| artifacts.archive.digest).collect());
    }
}
