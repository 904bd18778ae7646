//! The points that rows move towards: the means, perhaps pushed ahead by momentum.
//!
//! Only the clusters that change are updated, each on any thread, so a round costs nothing for the
//! rest of a large model.

use super::candidates::Clusters;
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::kernel::rounded::{self, F32Matrix};
use crate::methods::nash::drift::LONGEST_STEP;
use crate::methods::nash::rule::Means;
use crate::methods::nash::sums::at_places;
use crate::runtime::Executor;
use crate::tuning::lists::DRIFT_FEATURES;
use crate::tuning::work::PARALLEL_VALUES;
use std::borrow::Cow;

pub(super) struct Targets {
    ahead: Means,
    /// The same points in `f32`.
    rounded: F32Matrix,
    /// The true means when they were last followed.
    last: Matrix,
    /// The discounted length of the path that each point has taken.
    drift: Vec<f32>,
    /// Per cluster, `W·|mean - point|²`: what its rows pay for the push.
    excess: Vec<f64>,
}

impl Targets {
    pub fn new(means: &Means) -> Targets {
        Targets {
            ahead: means.clone(),
            rounded: F32Matrix::rounding(&means.points),
            last: means.points.clone(),
            drift: vec![0.0; means.len()],
            excess: vec![0.0; means.len()],
        }
    }

    pub fn clusters(&self, list_len: usize) -> Clusters<'_> {
        Clusters {
            means: Cow::Borrowed(&self.ahead),
            rounded: Cow::Borrowed(&self.rounded),
            drift: Cow::Borrowed(&self.drift),
            list_len,
        }
    }

    /// Moves the points to the means, and on by `momentum` times their last step. The `changed`
    /// clusters are marked.
    ///
    /// The sum of squares around any points is that around the means plus the excess. This returns
    /// how much the excess around the old points has grown, which a batch has gained beside what its
    /// movers saved.
    pub fn follow(
        &mut self,
        means: &Means,
        changed: &[bool],
        momentum: f64,
        executor: &Executor,
    ) -> Result<f64> {
        let chosen =
            Vec::from_iter((0..means.len()).filter(|&c| changed[c] || self.excess[c] > 0.0));
        self.ahead.inverse_weight.clone_from(&means.inverse_weight);
        self.ahead.mean_error.clone_from(&means.mean_error);
        let discount = (DRIFT_FEATURES / means.points.width() as f64).sqrt().min(1.0);

        let points =
            self.ahead.points.rows_mut().zip(self.rounded.rows_mut()).zip(self.last.rows_mut());
        let all = points.zip(self.drift.iter_mut().zip(&mut self.excess)).enumerate();
        let mut growths = vec![0.0; chosen.len()];
        let stride = means.points[0].len();
        let parallel = chosen.len() * stride > PARALLEL_VALUES;
        let items = at_places(all, &chosen).zip(&mut growths);
        executor.fold(
            items,
            parallel,
            || vec![0.0; stride],
            |new, (item, growth)| {
                let (cluster, (((point, rounded), last), (drift, excess))) = item;
                let (mean, inverse_weight) =
                    (&means.points[cluster], means.inverse_weight[cluster]);
                *growth = squared(mean, point) / inverse_weight - *excess;
                new.copy_from_slice(mean);
                *excess = 0.0;
                if momentum > 0.0 && changed[cluster] && !means.is_empty(cluster) {
                    approach(new, last, -momentum);
                    means.sphere.iter().for_each(|sphere| _ = sphere.project(new));
                    // It must stay positive, or the push would never be taken back.
                    *excess = (squared(mean, new) / inverse_weight).max(f64::MIN_POSITIVE);
                }
                *drift += (discount * squared(point, new).sqrt().min(LONGEST_STEP)) as f32;
                point.copy_from_slice(new);
                last.copy_from_slice(mean);
                rounded::round(new, rounded);
                Ok(())
            },
        )?;
        Ok(growths.iter().sum())
    }
}
