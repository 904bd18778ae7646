//! Rows in `f32`, one after another, for measuring a row against a few chosen centres.
//!
//! The arithmetic is in fixed runs of 32 lanes, so every instruction set rounds alike.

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
pub(crate) fn squared<S: Simd>(s: S, a: &[f32], b: &[f32]) -> f32 {
    sum_of_squares(
        s,
        a,
        b,
        #[inline(always)]
        |a, b| s.sub(a, b),
    )
}

/// The squared length of a padded row.
#[inline(always)]
pub(crate) fn norm<S: Simd>(s: S, row: &[f32]) -> f32 {
    sum_of_squares(
        s,
        row,
        row,
        #[inline(always)]
        |values, _| values,
    )
}

/// The sum of the squares of `term`, over the values of two rows. It must make zero of two zeros.
#[inline(always)]
pub(crate) fn sum_of_squares<S: Simd>(
    s: S,
    a: &[f32],
    b: &[f32],
    mut term: impl FnMut(S::F, S::F) -> S::F,
) -> f32 {
    let n = S::LANES;
    let b = &b[..a.len()];
    if a.len() <= n {
        let terms = term(s.load(a), s.load(b));
        return s.sum(s.mul(terms, terms));
    }
    let ((a_runs, a_rest), (b_runs, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = [s.splat(0.0); 8];
    for (a, b) in a_runs.iter().zip(b_runs) {
        for v in 0..32 / n {
            let terms = term(s.load(&a[v * n..]), s.load(&b[v * n..]));
            sums[v] = s.fma(terms, terms, sums[v]);
        }
    }
    for v in 0..32 / n {
        if v * n < a_rest.len() {
            let terms = term(s.load(&a_rest[v * n..]), s.load(&b_rest[v * n..]));
            sums[v] = s.fma(terms, terms, sums[v]);
        }
    }
    for half in [4, 2, 1] {
        for v in 0..if half < 32 / n { half } else { 0 } {
            sums[v] = s.add(sums[v], sums[v + half]);
        }
    }
    s.sum(sums[0])
}
