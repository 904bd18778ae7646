//! Rows in `f32`, transposed so that vector lanes are rows, and their products with many points.

use super::TILE;
use super::algebra::dot;
use super::matrix::{Aligned, Matrix};
use super::simd::{Simd, dispatch};
use crate::runtime::memory;
use std::ops::Range;

/// Products of a row whose squared length is under this cannot overflow.
pub(crate) const MAX_ROW_NORM: f32 = (1u128 << 100) as f32;

/// A point whose squared length is over four times this could overflow. It is then over `2⁵⁵` from
/// every row under `MAX_ROW_NORM`, so this, plus the row's norm, stands in as a lower bound.
pub(crate) const FAR_NORM: f32 = (1u128 << 110) as f32;

/// A squared distance or a cost from here on may be that stand-in, and so bounds nothing above.
pub(crate) const MAYBE_FAR: f32 = FAR_NORM / 4.0;

/// Row-major `f32` values. A row in working space is `(row - origin) * unit`.
#[derive(Clone, Copy)]
pub struct F32Rows<'a> {
    /// The rows, end to end.
    pub values: &'a [f32],
    /// One value per column.
    pub origin: &'a [f32],
    /// A power of two.
    pub unit: f32,
}

/// Up to `TILE` rows, by column.
#[derive(Clone)]
pub struct Tile {
    columns: Aligned<f32>,
    /// After `mask_gaps`, 0 for each missing value and ½ for the others. Otherwise it is empty.
    halves: Vec<f32>,
    len: usize,
    /// Each row's squared length.
    pub(crate) norms: [f32; TILE],
}

impl Default for Tile {
    fn default() -> Self {
        Tile { columns: Aligned::default(), halves: Vec::new(), len: 0, norms: [0.0; TILE] }
    }
}

/// Points in the form that `Tile::scan` multiplies by.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct PackedPoints {
    /// Row-major `-2 * point`.
    doubled: Vec<f32>,
    pub(super) norms: Vec<f32>,
}

impl PackedPoints {
    /// Rounds the points to `f32`.
    pub fn new(points: &Matrix) -> Self {
        let (len, width) = (points.len(), points.width());
        let mut targets =
            PackedPoints { doubled: memory::zeros(len * width), norms: vec![0.0; len] };
        for (index, point) in points.rows().enumerate() {
            targets.set(index, &point[..width], dot(point, point));
        }
        targets
    }

    /// The form that `Tile::products` takes.
    pub fn directions(points: &Matrix) -> Self {
        let doubled = memory::collect(points.to_flat().into_iter().map(|value| value as f32));
        PackedPoints { doubled, norms: vec![0.0; points.len()] }
    }

    /// Replaces one point, given without padding and with its squared length.
    pub fn set(&mut self, index: usize, point: &[f64], norm: f64) {
        let doubled = &mut self.doubled[index * point.len()..][..point.len()];
        if norm > 4.0 * f64::from(FAR_NORM) {
            doubled.fill(0.0);
            self.norms[index] = FAR_NORM;
            return;
        }
        dispatch!(_s => for (to, from) in doubled.iter_mut().zip(point) {
            *to = -2.0 * *from as f32;
        });
        self.norms[index] = norm as f32;
    }

    pub(crate) fn len(&self) -> usize {
        self.norms.len()
    }

    /// Whether any point is too far for `f32`, and has a stand-in.
    pub(crate) fn has_far(&self) -> bool {
        self.norms.iter().fold(false, |any, &norm| any | (norm >= MAYBE_FAR))
    }
}

/// Takes squared distances as `Tile::scan` finds them, while they are still in registers.
pub(crate) trait Sink<S: Simd, const V: usize> {
    fn take(&mut self, s: S, point: usize, distances: [S::F; V]);
}

impl Tile {
    /// Gathers the first `TILE` of the chosen rows, or all, and starts to fetch the next ones.
    pub fn pack(&mut self, from: F32Rows, rows: &[u32]) {
        if self.columns.len() != from.origin.len() * TILE {
            self.columns = Aligned::zeros(from.origin.len() * TILE);
        }
        self.len = rows.len().min(TILE);
        self.halves.clear();
        dispatch!(s => self.pack_with(s, from, rows))
    }

    #[inline(always)]
    fn pack_with<S: Simd>(&mut self, s: S, from: F32Rows, rows: &[u32]) {
        let (width, n) = (from.origin.len(), S::LANES);
        let columns = self.columns.as_chunks_mut::<TILE>().0;
        let (unit, last) = (s.splat(from.unit), rows.len() - 1);
        let lead = if width <= TILE { TILE } else { n };
        for group in 0..rows.len().div_ceil(n).min(TILE / n) {
            let (mut sources, mut upcoming) = ([from.values; 16], [from.values.as_ptr(); 16]);
            for lane in 0..n {
                sources[lane] =
                    &from.values[rows[(group * n + lane).min(last)] as usize * width..][..width];
                // Past the end of the list, guess that rows go on one after another.
                let ahead = group * n + lane + lead;
                let row = rows[ahead.min(last)] as usize + ahead.saturating_sub(last);
                upcoming[lane] = from.values.as_ptr().wrapping_add(row * width);
                s.prefetch(upcoming[lane].wrapping_add(width - 1));
            }
            let mut norms = s.splat(0.0);
            for (part, columns) in columns.chunks_mut(n).enumerate() {
                let span = part * n..part * n + columns.len();
                let origin = s.load(&from.origin[span.clone()]);
                let mut square = [origin; 16];
                for lane in 0..n {
                    let values = &sources[lane][span.clone()];
                    s.prefetch(upcoming[lane].wrapping_add(span.start));
                    square[lane] = s.mul(s.sub(s.load(values), origin), unit);
                }
                s.transpose(&mut square);
                for j in 0..n {
                    if let Some(column) = columns.get_mut(j) {
                        norms = s.fma(square[j], square[j], norms);
                        s.store(square[j], &mut column[group * n..]);
                    }
                }
            }
            s.store(norms, &mut self.norms[group * n..]);
        }
    }

    /// Has `scan` leave out the values that are NaN. No point may then be far.
    pub fn mask_gaps(&mut self) {
        memory::reserve(&mut self.halves, self.columns.len());
        self.halves.resize(self.columns.len(), 0.0);
        let mut norms = [0.0; TILE];
        let halves = self.halves.as_chunks_mut::<TILE>().0;
        dispatch!(_s => for (column, halves) in self.columns.as_chunks_mut::<TILE>().0.iter_mut().zip(halves) {
            for lane in 0..TILE {
                halves[lane] = if column[lane].is_nan() { 0.0 } else { 0.5 };
                column[lane] = if column[lane].is_nan() { 0.0 } else { column[lane] };
                norms[lane] += column[lane] * column[lane];
            }
        });
        self.norms = norms;
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing has been packed.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn width(&self) -> usize {
        self.columns.len() / TILE
    }

    /// Feeds `sink` with `|x|² + |c|² - 2 x·c`, for `V` vectors of rows from `lane` on.
    #[inline(always)]
    pub(crate) fn scan<S: Simd, const V: usize>(
        &self,
        s: S,
        lane: usize,
        targets: &PackedPoints,
        points: Range<usize>,
        sink: &mut impl Sink<S, V>,
    ) {
        if !self.halves.is_empty() {
            return self.scan_with_gaps(s, lane, targets, points, sink);
        }
        // Six points at once make the best use of loads. On short rows the sink's registers
        // matter more.
        let mut next = points.start;
        while self.width() >= 16 && next + 6 <= points.end {
            self.product::<S, V, 6>(s, lane, targets, next, sink);
            next += 6;
        }
        while next + 2 <= points.end {
            self.product::<S, V, 2>(s, lane, targets, next, sink);
            next += 2;
        }
        if next < points.end {
            self.product::<S, V, 1>(s, lane, targets, next, sink);
        }
    }

    #[inline(always)]
    fn product<S: Simd, const V: usize, const C: usize>(
        &self,
        s: S,
        lane: usize,
        targets: &PackedPoints,
        first: usize,
        sink: &mut impl Sink<S, V>,
    ) {
        assert!(lane <= TILE - V * S::LANES);
        let (columns, n) = (self.columns.as_chunks::<TILE>().0, S::LANES);
        let mut points = [&targets.doubled[..0]; C];
        let mut sums = [[s.splat(0.0); V]; C];
        for c in 0..C {
            points[c] = &targets.doubled[(first + c) * columns.len()..][..columns.len()];
            for v in 0..V {
                let norms = s.load(&self.norms[lane + v * n..][..n]);
                sums[c][v] = s.add(norms, s.splat(targets.norms[first + c]));
            }
        }
        for j in 0..columns.len() {
            let mut rows = sums[0];
            for v in 0..V {
                rows[v] = s.load(&columns[j][lane + v * n..][..n]);
            }
            for c in 0..C {
                let value = s.splat(points[c][j]);
                for v in 0..V {
                    sums[c][v] = s.fma(rows[v], value, sums[c][v]);
                }
            }
        }
        for c in 0..C {
            sink.take(s, first + c, sums[c]);
        }
    }

    /// Sums squared differences, whose error is within that of a product.
    #[inline(always)]
    fn scan_with_gaps<S: Simd, const V: usize>(
        &self,
        s: S,
        lane: usize,
        targets: &PackedPoints,
        points: Range<usize>,
        sink: &mut impl Sink<S, V>,
    ) {
        assert!(lane <= TILE - V * S::LANES);
        let (columns, halves) =
            (self.columns.as_chunks::<TILE>().0, self.halves.as_chunks::<TILE>().0);
        for point in points {
            let mut sums = [s.splat(0.0); V];
            let doubled = &targets.doubled[point * columns.len()..];
            for ((column, halves), &doubled) in columns.iter().zip(halves).zip(doubled) {
                for v in 0..V {
                    let lanes = lane + v * S::LANES..lane + (v + 1) * S::LANES;
                    let gap = s.fma(
                        s.load(&halves[lanes.clone()]),
                        s.splat(doubled),
                        s.load(&column[lanes]),
                    );
                    sums[v] = s.fma(gap, gap, sums[v]);
                }
            }
            sink.take(s, point, sums);
        }
    }

    /// Approximate squared distances: one array of lanes per target.
    pub fn distances(&self, targets: &PackedPoints, out: &mut [[f32; TILE]]) {
        dispatch!(s => self.distances_with(s, targets, out))
    }

    /// Dot products with `PackedPoints::directions`. The tile must be packed again after this.
    pub fn products(&mut self, directions: &PackedPoints, out: &mut [[f32; TILE]]) {
        self.norms = [0.0; TILE];
        self.distances(directions, out);
    }

    #[inline(always)]
    fn distances_with<S: Simd>(&self, s: S, targets: &PackedPoints, out: &mut [[f32; TILE]]) {
        let mut lane = 0;
        while lane < self.len {
            let mut sink = Keep { out, lane };
            if S::ROOMY {
                self.scan::<S, 4>(s, lane, targets, 0..targets.len(), &mut sink);
            } else {
                self.scan::<S, 2>(s, lane, targets, 0..targets.len(), &mut sink);
            }
            lane += S::LANES * if S::ROOMY { 4 } else { 2 };
        }
    }
}

/// Keeps the distances of the rows from `lane` on.
pub(super) struct Keep<'a> {
    pub out: &'a mut [[f32; TILE]],
    pub lane: usize,
}

impl<S: Simd, const V: usize> Sink<S, V> for Keep<'_> {
    #[inline(always)]
    fn take(&mut self, s: S, point: usize, distances: [S::F; V]) {
        for v in 0..V {
            s.store(distances[v], &mut self.out[point][self.lane + v * S::LANES..]);
        }
    }
}
