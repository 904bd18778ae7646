//! Limits on shares, as bounds on each cluster's weight in whole units.

use super::SizeLimits;
use crate::error::{Error, Result};

/// A weight in fixed point, so that flows add up exactly.
pub(super) type Units = i64;

/// Shares that agree this well are equal: 1/3 is not exactly a third.
const SAME_SHARE: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub least: Units,
    pub most: Units,
    pub total: Units,
    /// Whether they ask for equal sizes, which need only be neared.
    pub are_equal: bool,
}

impl Bounds {
    /// Bounds in whole `grain`s, which allow the most even split and leave no cluster empty.
    pub fn new(limits: SizeLimits, clusters: usize, total: Units, grain: Units) -> Bounds {
        let (grains, k) = (total / grain, clusters as Units);
        let are_equal = limits.are_equal(clusters);
        let (least, most) = if are_equal { (grains, 0) } else { limits.in_whole(grains) };
        Bounds {
            least: least.min(grains / k).max(1) * grain,
            most: most.max((grains + k - 1) / k).min(grains) * grain,
            total,
            are_equal,
        }
    }

    /// Up to this much nearer to equal sizes, and at most half the way.
    pub fn narrowed(self, by: Units, clusters: usize) -> Bounds {
        let even = self.total / clusters as Units;
        let least = self.least + if self.least > 1 { by.min((even - self.least) / 2) } else { 0 };
        Bounds { least, most: self.most - by.min((self.most - even) / 2), ..self }
    }

    /// How far a cluster's weight is outside them.
    pub fn miss(&self, size: Units) -> Units {
        (size - size.clamp(self.least, self.most)).abs()
    }

    /// The size that a cluster should have. One with a price must be full, and one with a subsidy at its least.
    pub fn quota(&self, size: Units, price: f64) -> Units {
        match price {
            0.0 => size.clamp(self.least, self.most),
            0.0.. => self.most,
            _ => self.least,
        }
    }

    /// The least share of the weight that has to move.
    pub fn misplaced(&self, sizes: &[Units]) -> f64 {
        let over: Units = sizes.iter().map(|size| (size - self.most).max(0)).sum();
        self.share(over.max(sizes.iter().map(|size| (self.least - size).max(0)).sum()))
    }

    pub fn allow(&self, sizes: &[Units]) -> bool {
        sizes.iter().all(|&size| self.miss(size) == 0)
    }

    /// What a search lowers. The square favours even misses, and an empty cluster is worst of all.
    pub fn penalty(&self, size: Units) -> f64 {
        (self.miss(size) as f64).powi(2) * if size == 0 { 16.0 } else { 1.0 }
    }

    pub fn total_penalty(&self, sizes: &[Units]) -> f64 {
        sizes.iter().map(|&size| self.penalty(size)).sum()
    }

    /// The most that one cluster can have, if the others are to have their least. Equal sizes may be a twentieth off.
    pub fn room(&self, clusters: usize) -> Units {
        let left = self.total - (clusters as Units - 1) * self.least;
        let slack = (SAME_SHARE * self.total as f64) as Units;
        slack + if self.are_equal { self.most + self.most / 20 } else { self.most.min(left) }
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

    /// Refuses limits that whole rows cannot meet. Equal sizes are only promised to within a row.
    pub(super) fn check_rows(self, clusters: usize, rows: u64) -> Result<()> {
        let ((least, most), k) = (self.in_whole(rows as Units), clusters as Units);
        if self.are_equal(clusters) || (k * least..=k * most).contains(&(rows as Units)) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{rows} rows cannot make {k} clusters of {least} to {most} rows, as the size limits \
             ask; widen min_share or max_share, or use 1/{k} for sizes that are equal to within a row"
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
