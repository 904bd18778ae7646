//! Arithmetic on single padded rows.

use super::simd::{Simd, dispatch};

/// The dot product, summed in eight lanes whatever the vector width.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(s => dot_with(s, a, b))
}

#[inline(always)]
pub(crate) fn dot_with<S: Simd>(s: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [s.splat_d(0.0); 4];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        for v in 0..8 / S::LANES_D {
            let at = v * S::LANES_D;
            sums[v] = s.fma_d(s.load_d(&a[at..]), s.load_d(&b[at..]), sums[v]);
        }
    }
    sum_eight(s, &sums)
}

/// Adds up eight lanes, held in as many vectors as that takes, in one fixed order.
#[inline(always)]
pub(crate) fn sum_eight<S: Simd>(s: S, sums: &[S::D]) -> f64 {
    s.sum_d(match 8 / S::LANES_D {
        1 => sums[0],
        2 => s.add_d(sums[0], sums[1]),
        _ => s.add_d(s.add_d(sums[0], sums[2]), s.add_d(sums[1], sums[3])),
    })
}

/// `to += times * from`.
pub fn add_scaled(to: &mut [f64], from: &[f64], times: f64) {
    dispatch!(s => blend::<_, false>(s, to, from, times))
}

/// Writes a row less a weighted sum of points, with 0 in the row's gaps, and returns its squared length.
pub(crate) fn subtract_mix<'a>(
    row: &[f64],
    parts: impl Iterator<Item = (&'a [f64], f64)>,
    out: &mut [f64],
) -> f64 {
    dispatch!(s => {
        out.copy_from_slice(row);
        for (point, weight) in parts {
            blend::<_, false>(s, out, point, -weight);
        }
        for value in out.iter_mut() {
            *value = if value.is_nan() { 0.0 } else { *value };
        }
        dot_with(s, out, out)
    })
}

/// `point += share * (goal - point)`.
pub fn approach(point: &mut [f64], goal: &[f64], share: f64) {
    dispatch!(s => blend::<_, true>(s, point, goal, share))
}

#[inline(always)]
fn blend<S: Simd, const RELATIVE: bool>(s: S, to: &mut [f64], from: &[f64], times: f64) {
    for (to, from) in to.chunks_exact_mut(S::LANES_D).zip(from.chunks_exact(S::LANES_D)) {
        let (old, from) = (s.load_d(to), s.load_d(from));
        let step = if RELATIVE { s.sub_d(from, old) } else { from };
        s.store_d(s.fma_d(step, s.splat_d(times), old), to);
    }
}

/// Scales to length 1, unless the length is 0, and returns the old length.
pub fn normalise(row: &mut [f64]) -> f64 {
    let length = dot(row, row).sqrt();
    if length > 0.0 {
        row.iter_mut().for_each(|value| *value /= length);
    }
    length
}
