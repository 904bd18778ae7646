//! A guess at which rows are worth screening again.
//!
//! Each cluster has a clock that advances as its mean moves. A row falls due once the clocks of
//! its own cluster and its rival have together advanced by the gap between its two costs. This
//! ignores third clusters and discounts the movement, so it is a guess: an audit has the last word.

use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;

/// With more features than this, clocks run slow: a mean's step is then nearly at right angles to
/// most rows. Slower clocks screen fewer rows, but leave more movers for the audits to find.
const FULL_RATE_FEATURES: f64 = 16.0;

/// A longer step in working space, which only a no-data code gives, could overflow a clock.
const LONGEST_STEP: f64 = 1e12;

#[derive(Clone)]
pub(super) struct Clocks {
    /// Padded for lookups.
    times: Vec<f32>,
    /// Where each mean stood when its clock last advanced.
    marks: Matrix,
    rate: f64,
}

impl Clocks {
    pub fn new(points: &Matrix) -> Clocks {
        let rate = (FULL_RATE_FEATURES / points.width() as f64).sqrt().sqrt().min(1.0);
        Clocks { times: vec![0.0; points.len().next_multiple_of(32)], marks: points.clone(), rate }
    }

    pub fn advance(&mut self, cluster: usize, point: &[f64]) {
        let step = squared(&self.marks[cluster], point).sqrt().min(LONGEST_STEP);
        self.times[cluster] += (self.rate * step) as f32;
        self.marks[cluster].copy_from_slice(point);
    }

    pub fn times(&self) -> &[f32] {
        &self.times
    }
}
