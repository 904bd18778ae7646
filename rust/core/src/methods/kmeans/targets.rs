//! The points that rows move towards: the means, perhaps pushed ahead by momentum.
//!
//! Only the clusters that change are updated, each on any thread, so a round costs nothing for the
//! rest of a large model.

use super::moves::Accepted;
use super::players::Players;
use super::sums::at_places;
use crate::error::Result;
use crate::hartigan::{Means, drift};
use crate::kernel::LOOKUP_PADDING;
use crate::kernel::algebra::approach;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::kernel::rounded::{self, F32Matrix};
use crate::kernel::simd::Simd;
use crate::kernel::tile::FAR_NORM;
use crate::runtime::Executor;
use crate::table::Block;
use crate::tuning::work::PARALLEL_VALUES;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

pub(super) struct Targets {
    /// With gaps, its inverse weights are the screened ones, so that plain costs bound the true ones.
    ahead: Means,
    /// The same points in `f32`.
    rounded: F32Matrix,
    /// The true means when they were last followed.
    last: Matrix,
    /// The discounted length of the path that each point has taken, padded for lookups.
    drift: Vec<f32>,
    /// Per cluster, `W·|mean - point|²`: what its rows pay for the push.
    excess: Vec<f64>,
    list_len: usize,
    /// The share of a step that counts as drift.
    pub discount: f64,
}

impl Targets {
    /// At the `first` points, which the rows were assigned to.
    pub fn new(first: &Matrix, means: &Means, list_len: usize) -> Targets {
        Targets {
            ahead: Means { points: first.clone(), ..means.clone() },
            rounded: F32Matrix::zeros(first.len(), first.width()),
            last: first.clone(),
            drift: vec![0.0; first.len().next_multiple_of(LOOKUP_PADDING)],
            excess: vec![0.0; first.len()],
            discount: drift::discount(first.width(), 4.0),
            list_len,
        }
    }

    pub fn clusters(&self, accepted: Accepted) -> Clusters<'_> {
        Clusters {
            means: Cow::Borrowed(&self.ahead),
            rounded: Cow::Borrowed(&self.rounded),
            drift: Cow::Borrowed(&self.drift),
            list_len: self.list_len,
            accepted,
        }
    }

    /// What a batch that `changed` these clusters has gained beside what its movers saved.
    ///
    /// The sum of squares around any points is that around the means plus the excess, so this is how much
    /// the excess has grown. All terms are local, so clusters far from the origin cost no precision.
    pub fn settling(&self, means: &Means, changed: &[usize], executor: &Executor) -> Result<f64> {
        let parallel = changed.len() * means.points.width() > 8 * PARALLEL_VALUES;
        let growth = |cluster: usize| {
            means.excess(cluster, &self.ahead.points[cluster]) - self.excess[cluster]
        };
        Ok(executor.map(changed.len(), parallel, |at| Ok(growth(changed[at])))?.iter().sum())
    }

    /// Moves the points to the means, and those of the `changed` clusters on by `momentum` times their last step.
    pub fn follow(
        &mut self,
        means: &Means,
        changed: &[usize],
        momentum: f64,
        executor: &Executor,
    ) -> Result<()> {
        let mut is_changed = vec![false; means.len()];
        changed.iter().for_each(|&cluster| is_changed[cluster] = true);
        let chosen =
            Vec::from_iter((0..means.len()).filter(|&c| is_changed[c] || self.excess[c] > 0.0));
        for &cluster in &chosen {
            self.ahead.set_weight_as(means, cluster);
        }
        let discount = self.discount;

        let points =
            self.ahead.points.rows_mut().zip(self.rounded.rows_mut()).zip(self.last.rows_mut());
        let all = points.zip(self.drift.iter_mut().zip(&mut self.excess)).enumerate();
        let stride = means.points[0].len();
        let parallel = chosen.len() * stride > PARALLEL_VALUES;
        let buffer = || vec![0.0; stride];
        executor.fold(at_places(all, &chosen), parallel, buffer, |new, item| {
            let (cluster, (((point, rounded), last), (drift, excess))) = item;
            let mean = &means.points[cluster];
            new.copy_from_slice(mean);
            *excess = 0.0;
            // A mean that has turned against its last push gets none.
            let turned = || squared(mean, point) > squared(mean, last) + squared(point, last);
            if momentum > 0.0 && is_changed[cluster] && !means.is_empty(cluster) && !turned() {
                approach(new, last, -momentum);
                means.geometry.sphere().iter().for_each(|sphere| _ = sphere.project(new));
                // It must stay positive, or the push would never be taken back.
                *excess = means.excess(cluster, new).max(f64::MIN_POSITIVE);
            }
            *drift += drift::step(point, new, discount);
            point.copy_from_slice(new);
            last.copy_from_slice(mean);
            rounded::round(new, rounded);
            Ok(())
        })?;
        Ok(())
    }
}

/// What a pass knows of the clusters.
#[derive(Serialize, Deserialize)]
pub(super) struct Clusters<'a> {
    pub means: Cow<'a, Means>,
    rounded: Cow<'a, F32Matrix>,
    pub drift: Cow<'a, [f32]>,
    pub list_len: usize,
    /// The verdicts on the last round's movers.
    accepted: Accepted,
}

impl Clusters<'_> {
    /// A block's rows, once they have been told of the verdicts.
    pub fn players<'b>(&self, block: &'b mut Block) -> Players<'b> {
        let mut players = Players::new(block, self.list_len);
        if !self.accepted.is_empty() {
            players.take_verdicts(&self.accepted, &self.drift);
        }
        players
    }

    /// The squared distance from a row to a mean, to within the screen's margin.
    #[inline(always)]
    pub fn distance<S: Simd>(&self, s: S, row: &[f32], cluster: usize) -> f32 {
        let distance = rounded::squared(s, row, &self.rounded[cluster]);
        if distance < FAR_NORM { distance } else { partial_distance(row, &self.rounded[cluster]) }
    }

    #[inline(always)]
    pub fn join(&self, distance: f32, weight: f64, cluster: usize) -> f32 {
        self.means.join_cost(distance.into(), weight, cluster) as f32
    }

    #[inline(always)]
    pub fn stay(&self, distance: f32, weight: f64, own: usize) -> f32 {
        self.means.stay_cost(distance.into(), weight, own) as f32
    }
}

/// For a row that has gaps, or is too far for `f32`.
#[inline(never)]
fn partial_distance(row: &[f32], point: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (row, point) in row.as_chunks::<8>().0.iter().zip(point.as_chunks::<8>().0) {
        for lane in 0..8 {
            let gap = row[lane] - point[lane];
            sums[lane] += if row[lane].is_nan() { 0.0 } else { gap * gap };
        }
    }
    sums.iter().sum::<f32>().min(FAR_NORM)
}
