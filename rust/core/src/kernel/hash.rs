//! A seeded hash of each row's values.

use super::matrix::{Matrix, padded};
use super::simd::dispatch;
use crate::random::{GOLDEN, combine, mix};

/// Rows are hashed about this many values at a time, so that narrow ones fill whole vectors too.
const RUN_VALUES: usize = 512;

/// Mixes each value with its column's key, and adds up the results.
pub(crate) struct RowHasher {
    /// One key per padded column, repeated for a run of rows.
    keys: Vec<u64>,
    mixed: Vec<u64>,
}

impl RowHasher {
    pub fn new(width: usize, seed: u64) -> RowHasher {
        let keys = Vec::from_iter((0..padded(width) as u64).map(|column| combine(seed, column)));
        let keys = keys.repeat(RUN_VALUES.div_ceil(keys.len()));
        RowHasher { mixed: keys.clone(), keys }
    }

    /// Writes one hash per row.
    pub fn hash(&mut self, rows: &Matrix, out: &mut [u64]) {
        let stride = padded(rows.width());
        let run = self.keys.len();
        let runs = rows.values().chunks(run).zip(out.chunks_mut(run / stride));
        dispatch!(_s => for (values, out) in runs {
            for ((mixed, value), key) in self.mixed.iter_mut().zip(values).zip(&self.keys) {
                // Adding zero turns -0.0 into 0.0.
                *mixed = mix((value + 0.0).to_bits() ^ key);
            }
            for (row, out) in out.iter_mut().enumerate() {
                let mut lanes = [0u64; 8];
                for eight in self.mixed[row * stride..][..stride].as_chunks::<8>().0 {
                    for lane in 0..8 {
                        lanes[lane] = lanes[lane].wrapping_add(eight[lane]);
                    }
                }
                *out = lanes.iter().fold(GOLDEN, |sum, &lane| sum.wrapping_add(lane));
            }
        })
    }
}
