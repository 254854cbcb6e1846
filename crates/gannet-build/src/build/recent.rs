//! One record with the outcomes of all the packages of a build, which spares the next build of the same
//! roots a file for each.
//!
//! It repeats the records that [need no further checking](super::reuse), under the same keys. Those are
//! worked out from the inputs as always, so it can only fail to have an answer.

use std::time::SystemTime;

use gannet_cache::{Cache, Digest, Reach, USE_GRANULARITY};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::reuse::Artifacts;

/// The record is written again when it lacks more packages than this, and more than one in this many.
const FEW: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Recent {
    /// When the packages' own records were last read. Only that counts their blobs as used.
    since: SystemTime,
    artifacts: FxHashMap<Digest, Artifacts>,
}

impl Default for Recent {
    fn default() -> Self {
        Self { since: SystemTime::now(), artifacts: FxHashMap::default() }
    }
}

impl Recent {
    pub fn read(cache: &Cache, key: Digest) -> Self {
        let is_fresh = |it: &Self| it.since.elapsed().is_ok_and(|age| age < USE_GRANULARITY);
        cache.get(key, Reach::Recent).filter(is_fresh).unwrap_or_default()
    }

    pub fn get(&self, exact_key: Digest) -> Option<&Artifacts> {
        self.artifacts.get(&exact_key)
    }

    /// Stores the outcomes of this build in its place, if they would spare the next one much.
    pub fn renew(&self, cache: &Cache, key: Digest, built: &[(Digest, &Artifacts)]) {
        let missing = built.iter().filter(|&&(key, _)| self.get(key).is_none()).count();
        if missing > FEW.max(built.len() / FEW) {
            let artifacts = built.iter().map(|&(key, it)| (key, it.clone())).collect();
            // Without it, the next build only takes longer.
            _ = cache.put(key, Reach::Recent, &Self { since: self.since, artifacts });
        }
    }
}
