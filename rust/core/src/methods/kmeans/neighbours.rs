//! Each cluster's nearest other clusters, which spare a row the search of all (Phillips' sort-means).
//!
//! By the triangle inequality, a row at distance `r` from its own mean has a root cost of joining
//! another cluster that is at most `r` under that of the mean itself. This holds at any weight,
//! since the mean is taken to weigh 1 and no row weighs more.

use super::list::MOST_CANDIDATES;
use crate::error::Result;
use crate::hartigan::Means;
use crate::kernel::TILE;
use crate::kernel::centres::PackedCentres;
use crate::kernel::gaps::Gaps;
use crate::kernel::gather::{Bar, Wanted};
use crate::kernel::margin::Margin;
use crate::nearest::Search;
use crate::runtime::{Executor, memory};
use crate::sampling::{PackedSample, Sample};
use serde::{Deserialize, Serialize};

/// The neighbours that are kept for each cluster.
pub(super) const KEPT: usize = 24;

/// Covers rounding a root, and the difference of two.
const ROUNDING: f32 = 1.0 - 4.0 * f32::EPSILON;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Neighbour {
    pub cluster: u32,
    /// The mean's root cost of joining this cluster, or any that comes later, is at least this.
    reach: f32,
}

impl Neighbour {
    /// The same as a cost, for a row that is at most this far from the mean.
    #[inline(always)]
    pub fn least_cost(self, radius: f32) -> f32 {
        let root = (self.reach - radius / ROUNDING).max(0.0);
        root * root
    }
}

/// For each cluster, its neighbours in order. The last only bounds the rest, and spare places name
/// the cluster itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Neighbours(Vec<[Neighbour; KEPT + 1]>);

impl Neighbours {
    /// There are none unless, for most clusters, they are all that a row with this cost of staying could join.
    pub fn find(means: &Means, cost: f32, executor: &Executor) -> Result<Option<Neighbours>> {
        let centres =
            &means.weighing(PackedCentres::for_gathering(&means.points, true), 0..means.len());
        let len = centres.points.len();
        let rows = centres.points.clone();
        let means = PackedSample::new(Sample {
            rows,
            weights: vec![1.0; len],
            hashes: Vec::new(),
            gaps: Gaps::None,
        });
        let margin = Margin::new(centres.points.width());
        let mut found = memory::filled(len, [Neighbour::default(); KEPT + 1]);
        let all = means.all();
        let tiles = all.chunks(TILE).zip(found.chunks_mut(TILE));
        executor.fold(tiles, true, Search::default, |search, (clusters, found)| {
            search.load(clusters);
            let wanted =
                Wanted { count: MOST_CANDIDATES + 1, bar: Bar::Each(&[f32::INFINITY; TILE]) };
            search.gather(&means, centres, None, wanted);
            for (lane, (&own, found)) in clusters.iter().zip(found).enumerate() {
                let rest = search.gathered.rest[lane];
                let neighbour = |cluster: u32, cost: f32| {
                    let reach = margin.low(cost.min(rest), 0.0).sqrt() * ROUNDING;
                    Neighbour { cluster, reach }
                };
                let others = search.gathered.hits(lane).iter().filter(|hit| hit.cluster != own);
                let mut near = Vec::from_iter(others.map(|hit| neighbour(hit.cluster, hit.lower)));
                near.sort_by(|a, b| a.reach.total_cmp(&b.reach));
                near.resize(KEPT + 1, neighbour(own, rest));
                found.copy_from_slice(&near);
            }
            Ok(())
        })?;
        let enclosing = found.iter().filter(|near| near[KEPT].least_cost(cost.sqrt()) > cost);
        Ok((2 * enclosing.count() > len).then_some(Neighbours(found)))
    }

    /// A cluster's neighbours, and the bound on the rest.
    #[inline(always)]
    pub fn of(&self, cluster: usize) -> (&[Neighbour], Neighbour) {
        (&self.0[cluster][..KEPT], self.0[cluster][KEPT])
    }
}
