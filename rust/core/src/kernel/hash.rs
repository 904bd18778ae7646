//! A seeded hash of each row's values.

use super::matrix::{Matrix, padded};
use super::simd::dispatch;
use crate::random::{combine, mix};

/// Two sums of NH (Black and others' UMAC): each value is added to its column's key, and the two halves of
/// that are multiplied. Two rows that differ agree in one sum with a chance of `2⁻³²`, and each processor
/// has vector instructions for such products.
pub(crate) struct RowHasher {
    /// For each sum, one key per padded column.
    keys: [Vec<u64>; 2],
}

impl RowHasher {
    pub fn new(width: usize, seed: u64) -> RowHasher {
        let keys =
            |sum: u64| (0..padded(width) as u64).map(|j| combine(seed, 2 * j + sum)).collect();
        RowHasher { keys: [0, 1].map(keys) }
    }

    /// Writes one hash per row.
    pub fn hash(&self, rows: &Matrix, out: &mut [u64]) {
        let [first, second] = self.keys.each_ref().map(|keys| keys.as_chunks::<8>().0);
        dispatch!(_s => for (row, out) in rows.rows().zip(out) {
            let mut sums = [[0u64; 8]; 2];
            for (values, keys) in row.as_chunks::<8>().0.iter().zip(first.iter().zip(second)) {
                for (sums, keys) in sums.iter_mut().zip([keys.0, keys.1]) {
                    for lane in 0..8 {
                        // Adding zero turns -0.0 into 0.0.
                        let keyed = (values[lane] + 0.0).to_bits().wrapping_add(keys[lane]);
                        sums[lane] = sums[lane].wrapping_add((keyed & 0xffff_ffff) * (keyed >> 32));
                    }
                }
            }
            let [first, second] = sums.map(|sums| sums.into_iter().fold(0, u64::wrapping_add));
            *out = mix(mix(first).wrapping_add(second));
        })
    }
}
