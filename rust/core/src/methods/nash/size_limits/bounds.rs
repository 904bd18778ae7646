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
        let least = (limits.least * grains as f64 * (1.0 - SAME_SHARE)).ceil() as Units;
        let most = (limits.most * grains as f64 * (1.0 + SAME_SHARE)).floor() as Units;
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
