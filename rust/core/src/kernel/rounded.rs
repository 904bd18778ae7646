//! Rows in `f32`, one after another, for measuring a row against a few chosen centres.
//!
//! The arithmetic is in fixed runs of eight lanes, so every instruction set rounds alike.

use super::matrix::{Aligned, Matrix, padded};
use super::simd::{Simd, dispatch};
use super::tile::F32Rows;
use serde::{Deserialize, Serialize};

/// As `Matrix`, in `f32`. Indexing gives a row with its padding, which stays zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct F32Matrix {
    values: Aligned<f32>,
    stride: usize,
}

impl F32Matrix {
    /// `len` rows of `width` zeros.
    pub fn zeros(len: usize, width: usize) -> Self {
        F32Matrix { values: Aligned::zeros(len * padded(width)), stride: padded(width) }
    }

    /// The rows, rounded.
    pub fn rounding(rows: &Matrix) -> Self {
        let mut rounded = Self::zeros(rows.len(), rows.width());
        round(rows.values(), &mut rounded.values);
        rounded
    }

    /// The padded rows.
    pub fn rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, f32> {
        self.values.chunks_exact_mut(self.stride)
    }

    /// Sets its first rows to the first `len` of the chosen ones, and starts to fetch those after.
    /// It has room for `TILE`.
    pub fn gather(&mut self, from: F32Rows, rows: &[u32], len: usize) {
        let width = from.origin.len();
        if self.stride != padded(width) {
            *self = Self::zeros(super::TILE, width);
        }
        // Far enough ahead to cover the time that memory takes.
        let lead = (1024 / width).clamp(1, 16);
        dispatch!(s => for (at, out) in self.rows_mut().take(len).enumerate() {
            let row = &from.values[rows[at] as usize * width..][..width];
            let ahead = rows[(at + lead).min(rows.len() - 1)] as usize;
            for offset in (0..width).step_by(16) {
                s.prefetch(from.values.as_ptr().wrapping_add(ahead * width + offset));
            }
            for ((to, value), origin) in out.iter_mut().zip(row).zip(from.origin) {
                *to = (value - origin) * from.unit;
            }
        })
    }
}

impl std::ops::Index<usize> for F32Matrix {
    type Output = [f32];
    #[inline(always)]
    fn index(&self, row: usize) -> &[f32] {
        &self.values[row * self.stride..][..self.stride]
    }
}

impl std::ops::IndexMut<usize> for F32Matrix {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.stride..][..self.stride]
    }
}

/// Rounds each value.
pub fn round(from: &[f64], to: &mut [f32]) {
    dispatch!(_s => to.iter_mut().zip(from).for_each(|(to, &from)| *to = from as f32))
}

/// The squared distance between two padded rows, from their differences.
#[inline(always)]
pub(crate) fn squared<S: Simd>(_: S, a: &[f32], b: &[f32]) -> f32 {
    let (a_long, a_rest) = a.as_chunks::<32>();
    let (b_long, b_rest) = b[..a.len()].as_chunks::<32>();
    let mut sums = [0.0; 8];
    if !a_long.is_empty() {
        let mut long = [0.0; 32];
        for (a, b) in a_long.iter().zip(b_long) {
            for lane in 0..32 {
                long[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
            }
        }
        for lane in 0..8 {
            sums[lane] = (long[lane] + long[lane + 16]) + (long[lane + 8] + long[lane + 24]);
        }
    }
    for (a, b) in a_rest.as_chunks::<8>().0.iter().zip(b_rest.as_chunks::<8>().0) {
        for lane in 0..8 {
            sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]);
        }
    }
    sum_lanes(sums)
}

#[inline(always)]
pub(crate) fn sum_lanes(lanes: [f32; 8]) -> f32 {
    let four: [f32; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}
