//! Squared distances in `f64`, from differences. These decide every result.

use super::TILE;
use super::algebra::sum_eight;
use super::matrix::{Aligned, Matrix, padded};
use super::simd::{Simd, dispatch};

/// Sums in the same lanes and order whatever the vector width, so instruction sets agree.
#[inline(always)]
pub(crate) fn squared_with<S: Simd>(s: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [s.splat_d(0.0); 16];
    let per_eight = 8 / S::LANES_D;
    let b = &b[..a.len()];
    let ((a_long, a_rest), (b_long, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    if !a_long.is_empty() {
        for (a, b) in a_long.iter().zip(b_long) {
            for v in 0..4 * per_eight {
                let gap = s.sub_d(s.load_d(&a[v * S::LANES_D..]), s.load_d(&b[v * S::LANES_D..]));
                sums[v] = s.fma_d(gap, gap, sums[v]);
            }
        }
        for v in 0..per_eight {
            let even = s.add_d(sums[v], sums[v + 2 * per_eight]);
            sums[v] = s.add_d(even, s.add_d(sums[v + per_eight], sums[v + 3 * per_eight]));
        }
    }
    for (a, b) in a_rest.as_chunks::<8>().0.iter().zip(b_rest.as_chunks::<8>().0) {
        for v in 0..per_eight {
            let gap = s.sub_d(s.load_d(&a[v * S::LANES_D..]), s.load_d(&b[v * S::LANES_D..]));
            sums[v] = s.fma_d(gap, gap, sums[v]);
        }
    }
    sum_eight(s, &sums)
}

/// The squared distance between two padded rows.
#[inline]
pub fn squared(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(s => squared_with(s, a, b))
}

/// The squared distance from each row to the point that its label names.
pub fn to_labelled(rows: &Matrix, labels: &[u32], points: &Matrix, out: &mut [f64]) {
    dispatch!(s => for ((row, &label), out) in rows.rows().zip(labels).zip(out) {
        *out = squared_with(s, row, &points[label as usize]);
    })
}

/// The index of the nearest point. A tie goes to the point with the smaller coordinates, so the
/// answer does not depend on how the points are numbered.
pub fn nearest(row: &[f64], points: &Matrix, among: impl Iterator<Item = usize>) -> usize {
    let mut best = None;
    for candidate in among {
        let key = (squared(row, &points[candidate]), &points[candidate]);
        if best.is_none_or(|(least, _)| key < least) {
            best = Some((key, candidate));
        }
    }
    best.map_or(0, |(_, index)| index)
}

/// Up to `TILE` rows in `f64`, stored by column so that vector lanes are rows.
#[derive(Default)]
pub struct Columns(Aligned<f64>);

impl Columns {
    /// Takes these padded rows, and fills the spare lanes with copies of the first.
    pub fn fill(&mut self, rows: &[f64], width: usize) {
        if self.0.len() != width * TILE {
            self.0 = Aligned::zeros(width * TILE);
        }
        dispatch!(s => self.fill_with(s, rows, padded(width)))
    }

    #[inline(always)]
    fn fill_with<S: Simd>(&mut self, s: S, rows: &[f64], stride: usize) {
        let n = S::LANES_D;
        for group in 0..TILE / n {
            let mut sources = [&rows[..stride]; 8];
            for lane in 0..n {
                let start = (group * n + lane) * stride;
                sources[lane] = rows.get(start..start + stride).unwrap_or(&rows[..stride]);
            }
            for (part, columns) in self.0.as_chunks_mut::<TILE>().0.chunks_mut(n).enumerate() {
                let mut square = [s.splat_d(0.0); 8];
                for lane in 0..n {
                    square[lane] = s.load_d(&sources[lane][part * n..][..n]);
                }
                s.transpose_d(&mut square);
                for j in 0..n {
                    if let Some(column) = columns.get_mut(j) {
                        s.store_d(square[j], &mut column[group * n..]);
                    }
                }
            }
        }
    }

    /// One array of lanes per feature.
    #[inline(always)]
    pub fn get(&self) -> &[[f64; TILE]] {
        self.0.as_chunks().0
    }

    /// The squared distance from every row to every point: one array of lanes per point.
    pub fn distances(&self, points: &Matrix, out: &mut Vec<[f64; TILE]>) {
        out.resize(points.len(), [0.0; TILE]);
        dispatch!(s => for (point, out) in points.rows().zip(out.iter_mut()) {
            self.distances_with(s, point, out);
        })
    }

    #[inline(always)]
    fn distances_with<S: Simd>(&self, s: S, point: &[f64], out: &mut [f64; TILE]) {
        for part in 0..TILE / (8 * S::LANES_D) {
            let first = part * 8 * S::LANES_D;
            let mut sums = [s.splat_d(0.0); 8];
            for (column, &value) in self.get().iter().zip(point) {
                for v in 0..8 {
                    let lanes = &column[first + v * S::LANES_D..][..S::LANES_D];
                    let gap = s.sub_d(s.load_d(lanes), s.splat_d(value));
                    sums[v] = s.fma_d(gap, gap, sums[v]);
                }
            }
            for v in 0..8 {
                s.store_d(sums[v], &mut out[first + v * S::LANES_D..]);
            }
        }
    }
}
