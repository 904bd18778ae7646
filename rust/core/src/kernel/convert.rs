//! Converting rows to padded `f64` and to `f32`, and what is computed value by value on the way.

use super::TILE;
use super::algebra::sum_eight;
use super::matrix::{Matrix, padded};
use super::simd::{Simd, dispatch};

/// A type that input is read from. Each value is read as the nearest `f64`.
pub(crate) trait Number: Copy {
    fn widen(self) -> f64;

    /// Up to a vector of values.
    #[inline(always)]
    fn load<S: Simd>(s: S, from: &[Self]) -> S::D {
        let mut lanes = [0.0; 8];
        lanes[..S::LANES_D].iter_mut().zip(from).for_each(|(to, from)| *to = from.widen());
        s.load_d(&lanes)
    }
}

macro_rules! numbers {
    ($($type:ty $(=> $load:ident)?),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }

            $(#[inline(always)]
            fn load<S: Simd>(s: S, from: &[Self]) -> S::D {
                s.$load(from)
            })?
        }
    )*};
}

numbers!(f32 => widen_d, f64 => load_d, i8, i16, i32, i64, u8, u16, u32, u64);

impl Number for half::f16 {
    /// The crate's own conversion branches, and so does not vectorise.
    #[inline(always)]
    fn widen(self) -> f64 {
        let bits = u32::from(self.to_bits());
        let (sign, magnitude) = (bits >> 15 << 31, bits & 0x7fff);
        let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
        let normal = (magnitude << 13) + if magnitude < 0x7c00 { 112 << 23 } else { 224 << 23 };
        f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { normal }).into()
    }
}

/// One of the chosen rows of row-major `values`, after a hint to fetch a later one.
#[inline(always)]
fn chosen<'a, S: Simd, T>(s: S, values: &'a [T], width: usize, rows: &[u32], at: usize) -> &'a [T] {
    let (bytes, last) = (width * size_of::<T>(), rows.len() - 1);
    let ahead = at + 1 + 2048 / bytes.max(256);
    // Past the end of the list, guess that rows go on one after another.
    let later = values
        .as_ptr()
        .wrapping_add((rows[ahead.min(last)] as usize + ahead.saturating_sub(last)) * width);
    (0..bytes.min(4096)).step_by(64).for_each(|line| s.prefetch(later.wrapping_byte_add(line)));
    &values[rows[at] as usize * width..][..width]
}

/// Sets `out` to `(row - origin) * factor` for the chosen rows of row-major `values`.
pub(crate) fn gather<T: Number>(
    values: &[T],
    rows: &[u32],
    (origin, factor): (&[f64], &[f64]),
    out: &mut Matrix,
) {
    dispatch!(s => gather_with(s, values, rows, origin, factor, out))
}

#[inline(always)]
fn gather_with<S: Simd, T: Number>(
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
        for ((from, to), (origin, factor)) in
            row.chunks_exact(n).zip(out.chunks_exact_mut(n)).zip(map)
        {
            s.prefetch(from.as_ptr().wrapping_byte_add(4096));
            s.store_d(s.mul_d(s.sub_d(T::load(s, from), s.load_d(origin)), s.load_d(factor)), to);
        }
        if whole < width {
            let centred = s.sub_d(T::load(s, &row[whole..]), s.load_d(&origin[whole..][..n]));
            s.store_d(s.mul_d(centred, s.load_d(&factor[whole..][..n])), &mut out[whole..]);
        }
    }
}

/// As `gather`, but rounded to `f32` and end to end. With `to_unit`, each row is first scaled to length 1,
/// to within the rounding of `f64`. It returns false, unfinished, at a row that has no ordinary length.
pub(crate) fn gather_rounded<T: Number>(
    values: &[T],
    rows: &[u32],
    (origin, factor): (&[f64], &[f64]),
    to_unit: bool,
    out: &mut [f32],
) -> bool {
    dispatch!(s => {
        for (at, out) in out.chunks_exact_mut(origin.len()).take(rows.len()).enumerate() {
            let row = chosen(s, values, origin.len(), rows, at);
            let square = if to_unit { squared_length(s, row) } else { 1.0 };
            if !(1e-100..1e100).contains(&square) {
                return false;
            }
            let scale = square.sqrt().recip();
            for ((to, from), (origin, factor)) in out.iter_mut().zip(row).zip(origin.iter().zip(factor)) {
                *to = ((from.widen() * scale - origin) * factor) as f32;
            }
        }
        true
    })
}

#[inline(always)]
fn squared_length<S: Simd, T: Number>(s: S, row: &[T]) -> f64 {
    let (mut sums, (runs, rest)) = ([0.0; 32], row.as_chunks::<32>());
    for run in runs {
        for (sum, value) in sums.iter_mut().zip(run) {
            *sum += value.widen() * value.widen();
        }
    }
    let rest: f64 = rest.iter().map(|value| value.widen() * value.widen()).sum();
    let lanes = sums.chunks_exact(S::LANES_D).map(|lanes| s.load_d(lanes));
    rest + s.sum_d(lanes.fold(s.splat_d(0.0), |sum, lanes| s.add_d(sum, lanes)))
}

/// Sets the columns of `out` from `first` on to the chosen rows of row-major `values`.
pub(crate) fn scatter<T: Number>(
    values: &[T],
    width: usize,
    rows: &[u32],
    first: usize,
    out: &mut Matrix,
) {
    dispatch!(s => for (at, out) in out.rows_mut().take(rows.len()).enumerate() {
        for (to, &from) in out[first..].iter_mut().zip(chosen(s, values, width, rows, at)) {
            *to = T::widen(from);
        }
    })
}

/// Sets `out` to the chosen rows of one column, which are in order.
pub(crate) fn column<T: Number>(values: &[T], rows: &[u32], out: &mut [f64; TILE]) {
    let first = rows[0] as usize;
    dispatch!(s => if rows.len() == TILE && rows[TILE - 1] as usize - first == TILE - 1 {
        let run = &values[first..][..TILE];
        // A wide table has more columns than the processor can follow by itself.
        for line in 0..size_of::<T>() {
            s.prefetch(run.as_ptr().wrapping_add(TILE).wrapping_byte_add(64 * line));
        }
        let mut lanes = [0.0; TILE];
        for lane in 0..TILE {
            lanes[lane] = T::widen(run[lane]);
        }
        *out = lanes;
    } else {
        for (out, &row) in out.iter_mut().zip(rows) {
            *out = T::widen(values[row as usize]);
        }
    })
}

/// Writes eight columns to every row of `out`, from column `first` on.
pub(crate) fn transpose(columns: &[[f64; TILE]; 8], first: usize, out: &mut Matrix) {
    dispatch!(s => transpose_with(s, columns, first, out))
}

#[inline(always)]
fn transpose_with<S: Simd>(s: S, columns: &[[f64; TILE]; 8], first: usize, out: &mut Matrix) {
    let (n, stride) = (S::LANES_D, padded(out.width()));
    for (group, rows) in out.values_mut().chunks_mut(n * stride).enumerate().take(TILE / n) {
        for part in 0..8 / n {
            let mut square = [s.splat_d(0.0); 8];
            for j in 0..n {
                square[j] = s.load_d(&columns[part * n + j][group * n..][..n]);
            }
            s.transpose_d(&mut square);
            for lane in 0..n {
                if let Some(row) =
                    rows.get_mut(lane * stride + first + part * n..).filter(|row| row.len() >= n)
                {
                    s.store_d(square[lane], row);
                }
            }
        }
    }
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
            s.store_d(
                s.mul_d(s.sub_d(s.load_d(values), s.load_d(origin)), s.load_d(factor)),
                values,
            );
        }
    }
}

/// Squares every value.
pub(crate) fn square(rows: &mut Matrix) {
    dispatch!(_s => for value in rows.values_mut() {
        *value *= *value;
    })
}

/// Rounds the rows to `f32`, end to end, at the start of `out`. What follows may be overwritten.
pub(crate) fn round_to_f32(rows: &Matrix, out: &mut [f32]) {
    let width = rows.width();
    dispatch!(_s => for (start, row) in (0..).step_by(width).zip(rows.rows()) {
        // Writing the padding too keeps to whole vectors. The next row then overwrites it.
        if let Some(out) = out.get_mut(start..start + row.len()).filter(|_| width < 32) {
            for (to, from) in out.as_chunks_mut::<8>().0.iter_mut().zip(row.as_chunks::<8>().0) {
                *to = from.map(|value| value as f32);
            }
        } else {
            for (to, &from) in out[start..start + width].iter_mut().zip(row) {
                *to = from as f32;
            }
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

/// Rounds the rows to `f32` at every `stride` values of `out`, and says if that changed none.
pub(crate) fn round_if_exact(rows: &Matrix, out: &mut [f32], stride: usize) -> bool {
    let width = rows.width();
    if width == stride {
        round_to_f32(rows, out);
    } else {
        dispatch!(_s => for (row, out) in rows.rows().zip(out.chunks_mut(stride)) {
            let (eights, rest) = out[..width].as_chunks_mut::<8>();
            for (to, from) in eights.iter_mut().zip(row.as_chunks::<8>().0) {
                *to = from.map(|value| value as f32);
            }
            rest.iter_mut().zip(&row[width / 8 * 8..]).for_each(|(to, &from)| *to = from as f32);
        })
    }
    fits_f32(rows.values())
}

/// Whether rounding to `f32` changes no value.
fn fits_f32(values: &[f64]) -> bool {
    dispatch!(_s => {
        let mut all = true;
        for &value in values {
            all &= (f64::from(value as f32) == value) | value.is_nan();
        }
        all
    })
}

/// Widens each column's range to take in these padded rows, and lowers `least` to its smallest
/// magnitude other than zero. NaN changes neither.
pub(crate) fn extend_range(rows: &[f64], low: &mut [f64], high: &mut [f64], least: &mut [f64]) {
    let stride = low.len();
    let ends = low.as_chunks_mut::<8>().0.iter_mut().zip(high.as_chunks_mut::<8>().0);
    let columns = ends.zip(least.as_chunks_mut::<8>().0).enumerate();
    dispatch!(s => for (part, ((low, high), least)) in columns {
        extend_eight(s, &rows[8 * part..], stride, [low, high, least]);
    })
}

#[inline(always)]
fn extend_eight<S: Simd>(s: S, rows: &[f64], stride: usize, ends: [&mut [f64; 8]; 3]) {
    let [low, high, least] = ends;
    let (zero, infinity) = (s.splat_d(0.0), s.splat_d(f64::INFINITY));
    for v in 0..8 / S::LANES_D {
        let first = v * S::LANES_D;
        let (mut lowest, mut highest) = (s.load_d(&low[first..]), s.load_d(&high[first..]));
        let mut smallest = s.load_d(&least[first..]);
        let mut at = first;
        while let Some(values) = rows.get(at..at + S::LANES_D) {
            let values = s.load_d(values);
            (lowest, highest) = (s.min_d(values, lowest), s.max_d(values, highest));
            let magnitudes = s.max_d(values, s.sub_d(zero, values));
            smallest = s.min_d(s.nonzero_or_d(magnitudes, infinity), smallest);
            at += stride;
        }
        s.store_d(lowest, &mut low[first..]);
        s.store_d(highest, &mut high[first..]);
        s.store_d(smallest, &mut least[first..]);
    }
}

/// Scales a padded row to length 1, unless it is all zeros. A gap stays one.
#[inline(always)]
pub(crate) fn to_unit_length<S: Simd>(s: S, row: &mut [f64]) {
    let (n, zero) = (S::LANES_D, s.splat_d(0.0));
    let (mut high, mut low, mut lanes) = (zero, zero, [0.0; 8]);
    for values in row.chunks_exact(n) {
        (high, low) = (s.max_d(s.load_d(values), high), s.min_d(s.load_d(values), low));
    }
    s.store_d(s.max_d(high, s.sub_d(zero, low)), &mut lanes);
    let largest = f64::from_bits(lanes.iter().fold(0, |most, lane| lane.abs().to_bits().max(most)));
    if largest == 0.0 {
        return;
    }
    // Dividing by the largest value first keeps the squares in range, and makes multiples of a row equal.
    let mut sums = [zero; 4];
    for eight in row.as_chunks_mut::<8>().0 {
        for v in 0..8 / n {
            let scaled = s.div_d(s.load_d(&eight[v * n..]), s.splat_d(largest));
            sums[v] = s.add_d(sums[v], s.max_d(s.mul_d(scaled, scaled), zero));
            s.store_d(scaled, &mut eight[v * n..]);
        }
    }
    // One correction makes a product with the inverse as good as a quotient (Markstein).
    let length = sum_eight(s, &sums).sqrt();
    let (inverse, minus_length) = (s.splat_d(length.recip()), s.splat_d(-length));
    for values in row.chunks_exact_mut(n) {
        let guess = s.mul_d(s.load_d(values), inverse);
        s.store_d(s.fma_d(s.fma_d(guess, minus_length, s.load_d(values)), inverse, guess), values);
    }
}
