//! A guess at which rows are worth screening again.
//!
//! A cluster's drift is the length of the path that its mean has taken. A row is screened again
//! once its own cluster and its second best have together drifted by the gap between its two root
//! costs. This ignores third clusters and discounts the path, so unlike Hamerly's bounds it proves
//! nothing: an audit has the last word.

use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Shortlist;
use crate::kernel::{LOOKUP_PADDING, TILE};

/// Recheck times that are not times: for an absent row, and for one that is to be looked at in the next round.
pub(crate) const NEVER: f32 = f32::INFINITY;
pub(crate) const AT_ONCE: f32 = 0.0;

/// A longer step in working space, which only a no-data code gives, could overflow the drift.
const LONGEST_STEP: f64 = 1e12;

/// The share of a step that counts as drift, which is all of it up to `full` features. With more, a mean's step
/// is nearly at right angles to most rows. The fourth root is a fitted figure and no derived one.
pub(crate) fn discount(width: usize, full: f64) -> f64 {
    (full / width as f64).sqrt().sqrt().min(1.0)
}

/// The drift of one step.
pub(crate) fn step(from: &[f64], to: &[f64], discount: f64) -> f32 {
    (discount * squared(from, to).sqrt().min(LONGEST_STEP)) as f32
}

/// The drift of a search, which has no audit to find what it misses.
#[derive(Clone)]
pub(crate) struct Drift {
    /// Padded for lookups.
    totals: Vec<f32>,
    /// Where each mean stood when it was last measured.
    marks: Matrix,
    discount: f64,
}

impl Drift {
    pub fn new(points: &Matrix) -> Drift {
        Drift {
            totals: vec![0.0; points.len().next_multiple_of(LOOKUP_PADDING)],
            marks: points.clone(),
            discount: discount(points.width(), 16.0),
        }
    }

    /// Notes that a cluster's mean is now at this point.
    pub fn advance(&mut self, cluster: usize, point: &[f64]) {
        self.totals[cluster] += step(&self.marks[cluster], point, self.discount);
        self.marks[cluster].copy_from_slice(point);
    }

    pub fn totals(&self) -> &[f32] {
        &self.totals
    }
}

/// Notes when each screened row is to be looked at again, and returns the lanes that need an exact
/// look now: those in doubt, and those whose cheapest cluster is not their own.
#[inline]
pub(crate) fn schedule(
    shortlist: &Shortlist,
    rows: &[u32],
    drift: &[f32],
    labels: &[u32],
    second_best: &mut [u32],
    recheck_at: &mut [f32],
) -> u64 {
    let mut unsettled = shortlist.doubtful;
    for (lane, &row) in rows.iter().enumerate().take(TILE) {
        let row = row as usize;
        let (first, second) = (shortlist.first[lane], shortlist.second[lane]);
        let gap = shortlist.join[lane] - shortlist.stay[lane];
        unsettled |= u64::from(labels[row] != first) << lane;
        second_best[row] = second;
        recheck_at[row] = drift[first as usize] + drift[second as usize] + gap;
    }
    unsettled
}
