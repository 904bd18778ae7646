//! Rows and points quantised to bytes, whose products are several times faster than in `f32`.
//!
//! A vector `x` is stored as `x̂ = scale·q` for small integers `q`. Integer products are exact, so
//! `|x·c - x̂·ĉ| ≤ |x - x̂||c| + |x̂||c - ĉ|` on every processor, and the two errors are measured.
//!
//! Products are summed in 16 bits, which may wrap. That is harmless if the true sum fits, so each
//! run of 128 values is scaled to a length of at most 181, and `181² < 2¹⁵`.

use super::TILE;
use super::matrix::Aligned;
use super::rounded::{F32Matrix, sum_of_squares};
use super::simd::{Simd, dispatch};
use super::tile::{FAR_NORM, Sink};
use crate::runtime::memory;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The values whose products share a 16-bit sum, and the 32-bit words that they fill.
const RUN: usize = 128;
const RUN_WORDS: usize = RUN / 4;

/// The length that a run is scaled to. Rounding adds at most `√128 / 2`, which leaves it under 181.
const RUN_LENGTH: f32 = 175.0;

/// A row's bytes are unsigned, around this. Two products of up to 255 × 64 must fit 15 bits.
const ROW_OFFSET: u8 = 128;
const ROW_PEAK: f32 = 127.0;
const POINT_PEAK: f32 = 64.0;

/// Adding this to a small number leaves it, rounded, in the low bits of the sum.
const ROUNDER: f32 = (3 << 22) as f32;

/// The vectors of rows, and the points, that are multiplied at once.
const VECTORS: usize = 2;
const POINTS: usize = 4;

/// What is known of a quantised vector.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Code {
    scale: f32,
    /// At most its squared length.
    pub norm: f32,
    /// At least the length of the vector, and of its quantised form.
    pub length: f32,
    /// At least the distance between the two.
    pub error: f32,
}

/// Writes the bytes of a padded vector, and pads them with `offset`.
#[inline(always)]
fn quantise<S: Simd>(s: S, values: &[f32], peak: f32, offset: u8, bytes: &mut [u8]) -> Code {
    let (mut norm, mut longest_run, mut largest) = (0.0, 0.0f32, s.splat(0.0));
    for run in values.chunks(RUN) {
        let run_norm = sum_of_squares(
            s,
            run,
            run,
            #[inline(always)]
            |values, _| {
                largest = s.max_bits(largest, s.mul(values, values));
                values
            },
        );
        norm += run_norm;
        longest_run = longest_run.max(run_norm);
    }
    let mut lanes = [0.0; 16];
    s.store(largest, &mut lanes);
    let largest = f32::from_bits(lanes.map(f32::to_bits).into_iter().fold(0, u32::max));
    // Squares under 2⁻¹²⁶ underflow, so values under 10⁻¹⁸ may have been overlooked.
    let scale = f32::max(longest_run.sqrt() / RUN_LENGTH, largest.sqrt().max(1e-18) / peak);
    let inverse = scale.recip();

    let shifted_rounder = ROUNDER + f32::from(offset);
    for (byte, value) in bytes.iter_mut().zip(values) {
        *byte = (value * inverse + shifted_rounder).to_bits() as u8;
    }
    bytes[values.len()..].fill(offset);
    let (inverse, rounder) = (s.splat(inverse), s.splat(shifted_rounder));
    let left_over = sum_of_squares(
        s,
        values,
        values,
        #[inline(always)]
        |values, _| {
            let steps = s.mul(values, inverse);
            s.sub(steps, s.sub(s.add(steps, rounder), rounder))
        },
    );
    // This share of a length covers rounding the vector to `f32`, these sums, and the few operations
    // that make a distance of a product.
    let rounding = (values.len() + 16) as f32 * f32::EPSILON;
    let error = scale * left_over.sqrt() * (1.0 + rounding) + rounding * norm.sqrt();
    Code { scale, norm: norm * (1.0 - 2.0 * rounding), length: norm.sqrt() + 2.0 * error, error }
}

/// Points in the form that `ByteTile::scan` multiplies by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BytePoints {
    /// Each point's signed bytes, four to a word.
    words: Vec<u32>,
    /// For each point and run, what cancels the rows' offset from a 16-bit sum.
    starts: Vec<u32>,
    /// One per point.
    pub codes: Vec<Code>,
}

impl BytePoints {
    /// Quantises the first `len` points.
    pub fn new(points: &F32Matrix, len: usize) -> BytePoints {
        let width = points[0].len();
        let mut words = memory::zeros::<u32>(len * width / 4);
        let mut starts = memory::zeros(len * width.div_ceil(RUN));
        let mut codes = memory::filled(len, Code::default());
        let all_bytes = bytemuck::cast_slice_mut::<_, u8>(&mut words).chunks_exact_mut(width);
        let each = all_bytes.zip(starts.chunks_exact_mut(width.div_ceil(RUN))).zip(&mut codes);
        dispatch!(s => for (point, ((bytes, starts), code)) in each.enumerate() {
            *code = quantise(s, &points[point], POINT_PEAK, 0, bytes);
            let is_near = code.norm <= 4.0 * FAR_NORM;
            if !is_near {
                bytes.fill(0);
                *code = Code { norm: FAR_NORM, ..Code::default() };
            }
            for (start, run) in starts.iter_mut().zip(bytes.chunks(RUN)) {
                let sum: i32 = run.iter().map(|&byte| i32::from(byte as i8)).sum();
                *start = u32::from((-i32::from(ROW_OFFSET) * sum) as u16);
            }
        });
        BytePoints { words, starts, codes }
    }
}

/// Up to `TILE` quantised rows. A word holds four values of one row, and vector lanes are rows.
pub struct ByteTile {
    /// For each group of `VECTORS` vectors of rows, each word of those rows. They are only bits.
    words: Aligned<f32>,
    /// The words of one vector's rows, before they are transposed.
    by_row: Aligned<f32>,
    row_words: usize,
    len: usize,
    scales: [f32; TILE],
    /// As in [`Code`], per row.
    pub norms: [f32; TILE],
    /// Likewise.
    pub lengths: [f32; TILE],
    /// Likewise.
    pub errors: [f32; TILE],
}

impl Default for ByteTile {
    fn default() -> Self {
        let zeros = [0.0; TILE];
        let (words, by_row) = Default::default();
        ByteTile {
            words,
            by_row,
            row_words: 0,
            len: 0,
            scales: zeros,
            norms: zeros,
            lengths: zeros,
            errors: zeros,
        }
    }
}

impl ByteTile {
    /// Quantises the first `len` rows.
    pub fn pack(&mut self, rows: &F32Matrix, len: usize) {
        self.len = len;
        self.row_words = rows[0].len() / 4;
        let padded_words = self.row_words.next_multiple_of(16);
        if self.words.len() != padded_words * TILE {
            self.words = Aligned::zeros(padded_words * TILE);
            self.by_row = Aligned::zeros(padded_words * 16);
        }
        dispatch!(s => self.pack_with(s, rows, padded_words))
    }

    #[inline(always)]
    fn pack_with<S: Simd>(&mut self, s: S, rows: &F32Matrix, padded_words: usize) {
        let n = S::LANES;
        for vector in 0..self.len.div_ceil(n) {
            let lanes = vector * n..self.len.min(vector * n + n);
            for (lane, words) in lanes.zip(self.by_row.chunks_exact_mut(padded_words)) {
                let code =
                    quantise(s, &rows[lane], ROW_PEAK, ROW_OFFSET, bytemuck::cast_slice_mut(words));
                self.scales[lane] = code.scale;
                self.norms[lane] = code.norm;
                self.lengths[lane] = code.length;
                self.errors[lane] = code.error;
            }
            let group = &mut self.words[vector / VECTORS * VECTORS * n * padded_words..];
            for first in (0..self.row_words).step_by(n) {
                let mut square = [s.splat(0.0); 16];
                for lane in 0..n {
                    square[lane] = s.load(&self.by_row[lane * padded_words + first..][..n]);
                }
                s.transpose(&mut square);
                for j in 0..n {
                    s.store(
                        square[j],
                        &mut group[((first + j) * VECTORS + vector % VECTORS) * n..],
                    );
                }
            }
        }
    }

    /// Feeds `sink` with estimates of the squared distances, for `VECTORS` vectors of rows from `lane`
    /// on. Each is at most `2(row error · point length + row length · point error)` too high.
    #[inline(always)]
    pub(crate) fn scan<S: Simd>(
        &self,
        s: S,
        lane: usize,
        packed: &BytePoints,
        points: Range<usize>,
        sink: &mut impl Sink<S, VECTORS>,
    ) {
        let n = S::LANES;
        let tile = &self.words[lane * (self.words.len() / TILE)..][..self.row_words * VECTORS * n];
        let runs = self.row_words.div_ceil(RUN_WORDS);
        for first in points.clone().step_by(POINTS) {
            let mut chosen = [0; POINTS];
            for c in 0..POINTS {
                chosen[c] = (first + c).min(points.end - 1);
            }
            let mut products = [[s.splat(0.0); VECTORS]; POINTS];
            for (run, rows) in tile.chunks(RUN_WORDS * VECTORS * n).enumerate() {
                let len = rows.len() / (VECTORS * n);
                let mut words = [&packed.words[..0]; POINTS];
                let mut sums = [[s.splat(0.0); VECTORS]; POINTS];
                for c in 0..POINTS {
                    words[c] = &packed.words[chosen[c] * self.row_words + run * RUN_WORDS..][..len];
                    let start =
                        if S::CENTRES_BYTES { 0 } else { packed.starts[chosen[c] * runs + run] };
                    sums[c] = [s.splat(f32::from_bits(start)); VECTORS];
                }
                for (j, rows) in (0..len).zip(rows.chunks_exact(VECTORS * n)) {
                    let rows = [s.load(&rows[..n]), s.load(&rows[n..])];
                    for c in 0..POINTS {
                        let point = s.splat(f32::from_bits(words[c][j]));
                        for v in 0..VECTORS {
                            sums[c][v] = s.add_byte_products(sums[c][v], rows[v], point);
                        }
                    }
                }
                for c in 0..POINTS {
                    for v in 0..VECTORS {
                        products[c][v] = s.add(products[c][v], s.byte_sum(sums[c][v]));
                    }
                }
            }
            for c in 0..POINTS {
                let code = &packed.codes[chosen[c]];
                let mut distances = products[c];
                for v in 0..VECTORS {
                    let at = lane + v * n;
                    let scales = s.mul(s.load(&self.scales[at..][..n]), s.splat(-2.0 * code.scale));
                    let norms = s.add(s.load(&self.norms[at..][..n]), s.splat(code.norm));
                    distances[v] = s.fma(products[c][v], scales, norms);
                }
                sink.take(s, chosen[c], distances);
            }
        }
    }
}
