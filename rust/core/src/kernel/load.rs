//! Reading rows into padded `f64`, and what is computed value by value on the way.

use super::matrix::Matrix;
use super::simd::{Simd, dispatch};
use crate::random::{GOLDEN, mix};

/// A type that row-major input is read from at vector speed.
pub(crate) trait Float: Copy {
    fn load<S: Simd>(s: S, from: &[Self]) -> S::D;
}

impl Float for f32 {
    #[inline(always)]
    fn load<S: Simd>(s: S, from: &[f32]) -> S::D {
        s.widen_d(from)
    }
}

impl Float for f64 {
    #[inline(always)]
    fn load<S: Simd>(s: S, from: &[f64]) -> S::D {
        s.load_d(from)
    }
}

/// Sets `out` to `(row - origin) * factor` for the chosen rows of row-major `values`.
pub(crate) fn gather<T: Float>(
    values: &[T],
    rows: &[u32],
    origin: &[f64],
    factor: &[f64],
    out: &mut Matrix,
) {
    dispatch!(s => gather_with(s, values, rows, origin, factor, out))
}

#[inline(always)]
fn gather_with<S: Simd, T: Float>(
    s: S,
    values: &[T],
    rows: &[u32],
    origin: &[f64],
    factor: &[f64],
    out: &mut Matrix,
) {
    let (width, n) = (out.width(), S::LANES_D);
    let whole = width / n * n;
    for (&row, out) in rows.iter().zip(out.rows_mut()) {
        let row = &values[row as usize * width..][..width];
        let map = origin.chunks_exact(n).zip(factor.chunks_exact(n));
        for ((from, to), (origin, factor)) in row.chunks_exact(n).zip(out.chunks_exact_mut(n)).zip(map) {
            s.prefetch(from.as_ptr().wrapping_byte_add(2048));
            s.store_d(s.mul_d(s.sub_d(T::load(s, from), s.load_d(origin)), s.load_d(factor)), to);
        }
        if whole < width {
            let centred = s.sub_d(T::load(s, &row[whole..]), s.load_d(&origin[whole..][..n]));
            s.store_d(s.mul_d(centred, s.load_d(&factor[whole..][..n])), &mut out[whole..]);
        }
    }
}

/// Sets the columns of `out` from `first` on to the chosen rows of row-major `values`.
pub(crate) fn scatter<T: Copy>(
    values: &[T],
    width: usize,
    rows: &[u32],
    first: usize,
    out: &mut Matrix,
    widen: impl Fn(T) -> f64,
) {
    if width == 1 {
        for (&row, out) in rows.iter().zip(out.rows_mut()) {
            out[first] = widen(values[row as usize]);
        }
        return;
    }
    dispatch!(_s => for (&row, out) in rows.iter().zip(out.rows_mut()) {
        for (to, &from) in out[first..].iter_mut().zip(&values[row as usize * width..][..width]) {
            *to = widen(from);
        }
    })
}

/// Replaces each row by `(row - origin) * factor`.
pub(crate) fn centre(rows: &mut Matrix, origin: &[f64], factor: &[f64]) {
    dispatch!(s => centre_with(s, rows, origin, factor))
}

#[inline(always)]
fn centre_with<S: Simd>(s: S, rows: &mut Matrix, origin: &[f64], factor: &[f64]) {
    let n = S::LANES_D;
    for row in rows.rows_mut() {
        let map = origin.chunks_exact(n).zip(factor.chunks_exact(n));
        for (values, (origin, factor)) in row.chunks_exact_mut(n).zip(map) {
            s.store_d(s.mul_d(s.sub_d(s.load_d(values), s.load_d(origin)), s.load_d(factor)), values);
        }
    }
}

/// Squares every value.
pub(crate) fn square(rows: &mut Matrix) {
    dispatch!(_s => for value in rows.values_mut() {
        *value *= *value;
    })
}

/// Rounds the rows to `f32`, without their padding.
pub(crate) fn narrow(rows: &Matrix, out: &mut [f32]) {
    dispatch!(_s => for (row, out) in rows.rows().zip(out.chunks_exact_mut(rows.width())) {
        for (to, &from) in out.iter_mut().zip(row) {
            *to = from as f32;
        }
    })
}

/// Whether every value is a number no larger in magnitude than `limit`.
pub(crate) fn all_within(values: &[f64], limit: f64) -> bool {
    dispatch!(_s => {
        let mut all = true;
        for value in values {
            all &= value.abs() <= limit;
        }
        all
    })
}

/// Widens each column's range to take in these padded rows.
pub(crate) fn extend_range(rows: &[f64], low: &mut [f64], high: &mut [f64]) {
    dispatch!(s => extend_range_with(s, rows, low, high))
}

#[inline(always)]
fn extend_range_with<S: Simd>(s: S, rows: &[f64], low: &mut [f64], high: &mut [f64]) {
    let (stride, n) = (low.len(), S::LANES_D);
    for (v, (low, high)) in low.chunks_exact_mut(n).zip(high.chunks_exact_mut(n)).enumerate() {
        let (mut least, mut most) = (s.load_d(low), s.load_d(high));
        let mut at = v * n;
        while let Some(values) = rows.get(at..at + n) {
            (least, most) = (s.min_d(least, s.load_d(values)), s.max_d(most, s.load_d(values)));
            at += stride;
        }
        s.store_d(least, low);
        s.store_d(most, high);
    }
}

/// Hashes each row's values, and overwrites them. `keys` repeats one key per padded column.
pub(crate) fn hash(rows: &mut Matrix, keys: &[u64], out: &mut [u64]) {
    dispatch!(_s => {
        let words: &mut [u64] = bytemuck::cast_slice_mut(rows.values_mut());
        for words in words.chunks_mut(keys.len()) {
            for (word, key) in words.iter_mut().zip(keys) {
                // Adding zero turns -0.0 into 0.0.
                *word = mix((f64::from_bits(*word) + 0.0).to_bits() ^ key);
            }
        }
        for (row, out) in rows.rows().zip(out) {
            let mut sum = GOLDEN;
            for eight in row.as_chunks::<8>().0 {
                sum = eight.iter().fold(sum, |sum, word| sum.wrapping_add(word.to_bits()));
            }
            *out = sum;
        }
    })
}
