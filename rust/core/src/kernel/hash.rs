//! A seeded hash of each row's values.

use super::matrix::{Matrix, padded};
use super::simd::{Simd, dispatch};
use crate::random::{combine, mix};

/// Two sums of NH (Black and others' UMAC): each value is added to its column's key, and the two halves of
/// that are multiplied. Two rows that differ agree in one sum with a chance of `2⁻³²`, and each processor
/// has vector instructions for such products.
pub(crate) struct RowHasher {
    /// For each sum, one key per padded column. They are only bits.
    keys: [Vec<f64>; 2],
}

impl RowHasher {
    pub fn new(width: usize, seed: u64) -> RowHasher {
        let key = |j: usize, sum: usize| f64::from_bits(combine(seed, (2 * j + sum) as u64));
        RowHasher { keys: [0, 1].map(|sum| (0..padded(width)).map(|j| key(j, sum)).collect()) }
    }

    /// Writes one hash per row.
    pub fn hash(&self, rows: &Matrix, out: &mut [u64]) {
        dispatch!(s => self.hash_with(s, rows, out))
    }

    #[inline(always)]
    fn hash_with<S: Simd>(&self, s: S, rows: &Matrix, out: &mut [u64]) {
        let (n, zero) = (S::LANES_D, s.splat_d(0.0));
        for (row, out) in rows.rows().zip(out) {
            let (mut first, mut second) = (zero, zero);
            let keys = self.keys[0].chunks_exact(n).zip(self.keys[1].chunks_exact(n));
            for (values, keys) in row.chunks_exact(n).zip(keys) {
                // Adding zero turns -0.0 into 0.0.
                let values = s.add_d(s.load_d(values), zero);
                first = s.add_half_products_d(first, values, s.load_d(keys.0));
                second = s.add_half_products_d(second, values, s.load_d(keys.1));
            }
            let mut lanes = [[0.0; 8]; 2];
            s.store_d(first, &mut lanes[0]);
            s.store_d(second, &mut lanes[1]);
            let sum = |lanes: &[f64]| lanes.iter().fold(0, |sum, x| x.to_bits().wrapping_add(sum));
            *out = mix(mix(sum(&lanes[0][..n])).wrapping_add(sum(&lanes[1][..n])));
        }
    }
}
