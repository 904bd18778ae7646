//! Squared distances in `f64`, from differences. These decide every result. They leave out
//! a value that is NaN, but for `complete_squared` and `beyond_labelled`, which need rows without gaps.

use super::TILE;
use super::algebra::sum_eight;
use super::convert::all_within;
use super::gaps::partial_squared;
use super::matrix::{Aligned, Matrix, by_coordinates, padded};
use super::simd::{Simd, dispatch};

/// Sums in the same lanes and order whatever the vector width, so instruction sets agree.
#[inline(always)]
pub(crate) fn squared_with<S: Simd>(s: S, a: &[f64], b: &[f64]) -> f64 {
    let squared = complete_squared(s, a, b);
    if squared.is_nan() { partial_squared(s, a, b) } else { squared }
}

/// NaN if either row has a gap.
#[inline(always)]
pub(crate) fn complete_squared<S: Simd>(s: S, a: &[f64], b: &[f64]) -> f64 {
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

/// How much farther each row is from its label's reference than its label's point is, in squared distance.
///
/// This is `Σ (x - p)((x - r) + (p - r))`. The difference of the two squared distances would be
/// lost in their rounding when the reference is far away, as a no-data code can put it.
pub fn beyond_labelled(
    rows: &Matrix,
    labels: &[u32],
    points: &Matrix,
    references: &Matrix,
    out: &mut [f64],
) {
    dispatch!(s => for ((row, &label), out) in rows.rows().zip(labels).zip(out) {
        *out = beyond_with(s, row, &points[label as usize], &references[label as usize]);
    })
}

#[inline(always)]
fn beyond_with<S: Simd>(s: S, row: &[f64], point: &[f64], reference: &[f64]) -> f64 {
    let mut sums = [s.splat_d(0.0); 4];
    let others = point.as_chunks::<8>().0.iter().zip(reference.as_chunks::<8>().0);
    for (row, (point, reference)) in row.as_chunks::<8>().0.iter().zip(others) {
        for v in 0..8 / S::LANES_D {
            let at = v * S::LANES_D;
            let (x, p, a) =
                (s.load_d(&row[at..]), s.load_d(&point[at..]), s.load_d(&reference[at..]));
            sums[v] = s.fma_d(s.sub_d(x, p), s.add_d(s.sub_d(x, a), s.sub_d(p, a)), sums[v]);
        }
    }
    sum_eight(s, &sums)
}

/// `|far - reference|² - |near - reference|²`, if that is positive by more than rounding can explain.
/// `reference_error(j)` bounds the error of the reference in column `j`.
pub fn clearly_beyond(
    far: &[f64],
    near: &[f64],
    reference: &[f64],
    reference_error: impl Fn(usize) -> f64,
) -> Option<f64> {
    let rounding = (reference.len() + 4) as f64 * f64::EPSILON;
    let (mut excess, mut error) = (0.0, 0.0);
    for j in (0..reference.len()).filter(|&j| !reference[j].is_nan()) {
        let apart = far[j] - near[j];
        let (to_far, to_near) = (far[j] - reference[j], near[j] - reference[j]);
        excess += apart * (to_far + to_near);
        error +=
            apart.abs() * (rounding * (to_far.abs() + to_near.abs()) + 2.0 * reference_error(j));
    }
    (excess > error).then_some(excess)
}

/// Squared distances within this share of each other may differ by rounding alone.
pub(crate) const TIED: f64 = 1e-12;

/// The index of the nearest point. A tie goes to the point with the smaller coordinates, so the
/// answer does not depend on how the points are numbered.
pub fn nearest(row: &[f64], points: &Matrix, among: impl Iterator<Item = usize> + Clone) -> usize {
    let (mut best, mut least, mut second) = (0, f64::INFINITY, f64::INFINITY);
    for candidate in among.clone() {
        let distance = squared(row, &points[candidate]);
        second = second.min(distance.max(least));
        if (distance, &points[candidate]) < (least, &points[best]) {
            (best, least) = (candidate, distance);
        }
    }
    if second > least * (1.0 + TIED) {
        return best;
    }
    // From far enough away all points seem equally far, until their differences are looked at. Scaling
    // has rounded the values, so a rating halfway between two others is only nearly so here.
    let beyond = |far: usize, near: usize| {
        clearly_beyond(&points[far], &points[near], row, |j| 4.0 * f64::EPSILON * row[j].abs())
    };
    let tied = Vec::from_iter(among.filter(|&c| squared(row, &points[c]) <= least * (1.0 + TIED)));
    let in_order = |a: usize, b: usize| by_coordinates(&points[a], &points[b]);
    // A step can be rounded beside a far longer one, so they are repeated. Rounding could make them circle.
    for _ in 0..tied.len() {
        let nearer = tied.iter().filter_map(|&other| Some((beyond(best, other)?, other)));
        let nearest = nearer.max_by(|a, b| a.0.total_cmp(&b.0).then_with(|| in_order(b.1, a.1)));
        let Some((_, nearest)) = nearest else { break };
        best = nearest;
    }
    let as_near = tied.into_iter().filter(|&candidate| beyond(candidate, best).is_none());
    as_near.min_by(|&a, &b| in_order(a, b)).unwrap_or(best)
}

/// Up to `N` rows in `f64`, stored by column so that vector lanes are rows.
#[derive(Default)]
pub struct Columns<const N: usize = TILE> {
    values: Aligned<f64>,
    has_gaps: bool,
}

impl<const N: usize> Columns<N> {
    /// Takes these padded rows, and fills the spare lanes with copies of the first.
    pub fn fill(&mut self, rows: &[f64], width: usize) {
        dispatch!(s => self.fill_with(s, rows, width));
        self.has_gaps = !all_within(&self.values, f64::INFINITY);
    }

    #[inline(always)]
    pub(crate) fn fill_with<S: Simd>(&mut self, s: S, rows: &[f64], width: usize) {
        if self.values.len() != width * N {
            self.values = Aligned::zeros(width * N);
        }
        let stride = padded(width);
        let n = S::LANES_D;
        for group in 0..N / n {
            let mut sources = [&rows[..stride]; 8];
            for lane in 0..n {
                let start = (group * n + lane) * stride;
                sources[lane] = rows.get(start..start + stride).unwrap_or(&rows[..stride]);
            }
            for (part, columns) in self.values.as_chunks_mut::<N>().0.chunks_mut(n).enumerate() {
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
    pub fn get(&self) -> &[[f64; N]] {
        self.values.as_chunks().0
    }
}

/// What is summed over the features: squared differences, those that are present, or products.
const COMPLETE: u8 = 0;
const PARTIAL: u8 = 1;
const PRODUCTS: u8 = 2;

impl Columns {
    /// As `distances`, but the dot products, which take half the work. `out` has their shape.
    pub fn products(&self, points: &Matrix, out: &mut [[f64; TILE]]) {
        dispatch!(s => self.distances_with::<_, PRODUCTS>(s, points, out))
    }

    /// The squared distance from every row to every point: one array of lanes per point.
    pub fn distances(&self, points: &Matrix, out: &mut Vec<[f64; TILE]>) {
        crate::runtime::memory::reserve(out, points.len().saturating_sub(out.len()));
        out.resize(points.len(), [0.0; TILE]);
        dispatch!(s => match self.has_gaps {
            true => self.distances_with::<_, PARTIAL>(s, points, out),
            false => self.distances_with::<_, COMPLETE>(s, points, out),
        })
    }

    #[inline(always)]
    fn distances_with<S: Simd, const TERM: u8>(
        &self,
        s: S,
        points: &Matrix,
        out: &mut [[f64; TILE]],
    ) {
        for lane in (0..TILE).step_by(4 * S::LANES_D) {
            let mut next = 0;
            while S::ROOMY && next + 4 <= points.len() {
                next += self.block::<S, TERM, 4>(s, lane, points, next, out);
            }
            while next + 2 <= points.len() {
                next += self.block::<S, TERM, 2>(s, lane, points, next, out);
            }
            if next < points.len() {
                self.block::<S, TERM, 1>(s, lane, points, next, out);
            }
        }
    }

    /// Measures four vectors of rows against `P` points, and returns `P`.
    #[inline(always)]
    fn block<S: Simd, const TERM: u8, const P: usize>(
        &self,
        s: S,
        lane: usize,
        points: &Matrix,
        first: usize,
        out: &mut [[f64; TILE]],
    ) -> usize {
        let (columns, n) = (self.get(), S::LANES_D);
        assert!(lane <= TILE - 4 * n);
        let mut chosen = [&points[first]; P];
        for p in 0..P {
            chosen[p] = &points[first + p][..columns.len()];
        }
        let mut sums = [[s.splat_d(0.0); 4]; P];
        for j in 0..columns.len() {
            for v in 0..4 {
                let values = s.load_d(&columns[j][lane + v * n..][..n]);
                for p in 0..P {
                    let (point, sum) = (s.splat_d(chosen[p][j]), sums[p][v]);
                    let gap = s.sub_d(values, point);
                    sums[p][v] = match TERM {
                        COMPLETE => s.fma_d(gap, gap, sum),
                        PARTIAL => s.max_d(s.fma_d(gap, gap, sum), sum),
                        _ => s.fma_d(values, point, sum),
                    };
                }
            }
        }
        for p in 0..P {
            for v in 0..4 {
                s.store_d(sums[p][v], &mut out[first + p][lane + v * n..]);
            }
        }
        P
    }

    /// These rows, a tile at a time.
    pub fn all(rows: &Matrix) -> Vec<Columns> {
        let tile = |values: &[f64]| {
            let mut columns = Columns::default();
            columns.fill(values, rows.width());
            columns
        };
        rows.values().chunks(TILE * padded(rows.width())).map(tile).collect()
    }
}

/// Each row's least distance.
#[inline(always)]
pub(crate) fn least_lanes(distances: &[[f64; TILE]]) -> [f64; TILE] {
    let mut least = [f64::INFINITY; TILE];
    for lanes in distances {
        for lane in 0..TILE {
            least[lane] = if lanes[lane] < least[lane] { lanes[lane] } else { least[lane] };
        }
    }
    least
}
