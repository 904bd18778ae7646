//! Limits on shares, as bounds on each cluster's weight in whole units.

use super::SizeLimits;
use crate::error::{Error, Result};

/// A weight in fixed point, so that flows add up exactly.
pub(super) type Units = i64;

/// Shares that agree this well are equal: 1/3 is not exactly a third.
const SAME_SHARE: f64 = 1e-12;

#[derive(Clone)]
pub(super) struct Bounds {
    pub least: Vec<Units>,
    pub most: Vec<Units>,
    total: Units,
}

impl Bounds {
    /// Bounds in whole `grain`s, which allow the most even split and leave no cluster empty.
    pub fn new(limits: SizeLimits, clusters: usize, total: Units, grain: Units) -> Bounds {
        let (grains, k) = (total / grain, clusters as Units);
        let (least, most) = limits.in_whole(grains);
        Bounds {
            least: vec![least.min(grains / k).max(1) * grain; clusters],
            most: vec![most.max((grains + k - 1) / k).min(grains) * grain; clusters],
            total,
        }
    }

    pub fn widened(&self, by: Units) -> Bounds {
        Bounds {
            least: self.least.iter().map(|least| (least - by).max(1)).collect(),
            most: self.most.iter().map(|most| most + by).collect(),
            total: self.total,
        }
    }

    /// How far a cluster's weight is over its bounds, or if negative under them.
    pub fn overshoot(&self, cluster: usize, size: Units) -> Units {
        size - size.clamp(self.least[cluster], self.most[cluster])
    }

    pub fn allow(&self, sizes: &[Units]) -> bool {
        sizes.iter().enumerate().all(|(cluster, &size)| self.overshoot(cluster, size) == 0)
    }

    /// Moves each bound inwards by twice what `sizes` miss the `accepted` one by, if that leaves room.
    pub fn tightened(&self, accepted: &Bounds, sizes: &[Units]) -> Option<Bounds> {
        let mut new = self.clone();
        for (cluster, &size) in sizes.iter().enumerate() {
            let overshoot = accepted.overshoot(cluster, size);
            new.least[cluster] -= 2 * overshoot.min(0);
            new.most[cluster] -= 2 * overshoot.max(0);
        }
        let sum = |bounds: &[Units]| bounds.iter().sum::<Units>();
        let has_room = (sum(&new.least)..=sum(&new.most)).contains(&self.total);
        (has_room && new.least.iter().zip(&new.most).all(|(least, most)| least <= most))
            .then_some(new)
    }

    pub fn share(&self, weight: Units) -> f64 {
        weight as f64 / self.total as f64
    }
}

impl SizeLimits {
    /// Whether they leave the clusters no choice but to be equal.
    pub(super) fn are_equal(self, clusters: usize) -> bool {
        let k = clusters as f64;
        self.least * k > 1.0 - SAME_SHARE || self.most * k < 1.0 + SAME_SHARE
    }

    /// The limits on a cluster's part of this many things.
    fn in_whole(self, count: Units) -> (Units, Units) {
        let least = (self.least * count as f64 * (1.0 - SAME_SHARE)).ceil();
        (least as Units, (self.most * count as f64 * (1.0 + SAME_SHARE)).floor() as Units)
    }

    pub(super) fn towards_equal(self, clusters: usize, share: f64) -> SizeLimits {
        let nearer = |limit: f64| limit + share * (1.0 / clusters as f64 - limit);
        SizeLimits { least: nearer(self.least), most: nearer(self.most) }
    }

    /// Refuses limits that whole rows cannot meet. Equal sizes are only promised to within a row.
    pub(super) fn check_rows(self, clusters: usize, rows: u64) -> Result<()> {
        let ((least, most), k) = (self.in_whole(rows as Units), clusters as Units);
        if self.are_equal(clusters) || (k * least..=k * most).contains(&(rows as Units)) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{rows} rows cannot make {k} clusters of {least} to {most} rows, as min_share and max_share \
             ask; widen them, or use 1/{k} for sizes that are equal to within a row"
        )))
    }

    /// Refuses shares that cannot add up to 1.
    pub(crate) fn check(self, clusters: usize) -> Result<()> {
        let k = clusters as f64;
        let problem = if self.least * k > 1.0 + SAME_SHARE {
            format!("{clusters} clusters cannot each have min_share={}; use at most", self.least)
        } else if self.most * k < 1.0 - SAME_SHARE {
            format!(
                "{clusters} clusters of max_share={} cannot hold all rows; use at least",
                self.most
            )
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("{problem} 1/{clusters}")))
    }
}
