//! The methods whose prototypes are rows of the table: k-maxoids and k-medoids.
//!
//! Both alternate between assigning rows to their nearest prototype and finding each cluster's best
//! row. They differ in which row is best: the farthest from the other prototypes, or the nearest
//! to the cluster's mean. k-medoids first searches for a good start by swaps.

pub(crate) mod best_row;
pub(crate) mod incomplete;
pub(crate) mod kept;
pub(crate) mod labelling;
pub(crate) mod lookup;
pub(crate) mod maxoids;
pub(crate) mod medoids;
pub(crate) mod restarts;
pub(crate) mod trim;

use crate::kernel::matrix::Matrix;
use crate::sampling::Sample;
use best_row::BestRow;

/// Rows that serve as prototypes.
#[derive(Clone)]
pub(crate) struct Prototypes {
    pub points: Matrix,
    pub hashes: Vec<u64>,
}

impl Prototypes {
    /// These rows of a sample.
    pub fn of(sample: &Sample, rows: &[usize]) -> Prototypes {
        let hashes = rows.iter().map(|&row| sample.hashes[row]).collect();
        Prototypes { points: sample.points(rows), hashes }
    }

    pub fn replace(&mut self, cluster: usize, row: &BestRow) {
        self.points[cluster].copy_from_slice(&row.values);
        self.hashes[cluster] = row.hash;
    }

    /// The same for the same rows in any order.
    fn fingerprint(&self) -> u64 {
        self.hashes.iter().fold(0, |sum, &hash| sum.wrapping_add(hash))
    }
}
