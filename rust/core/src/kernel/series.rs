//! Elementary functions in code that vectorises, and that rounds alike on every platform.

use super::simd::Simd;
use std::f64::consts::{LN_2, LOG2_E};

const TWO_52: f64 = (1u64 << 52) as f64;

/// Splits off the exponent to leave f in [√½, √2), and sums the series of `2·atanh((f-1)/(f+1))`.
#[inline(always)]
pub(crate) fn log2<S: Simd>(s: S, x: f64) -> f64 {
    let offset = 1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let biased = x.to_bits().wrapping_add(offset) >> 52;
    let f = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let whole = f64::from_bits(TWO_52.to_bits() | biased) - (TWO_52 + 1023.0);
    let t = (f - 1.0) / (f + 1.0);
    let mut series = 1.0 / 17.0;
    for odd in [15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = s.mul_add(series, t * t, 1.0 / odd);
    }
    s.mul_add(2.0 * LOG2_E * t, series, whole)
}

/// Splits off the nearest integer, and sums the Taylor series of the rest.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(s: S, x: f64) -> f64 {
    let rounded = x + 1.5 * TWO_52;
    let rest = (x - (rounded - 1.5 * TWO_52)) * LN_2;
    let mut series = 1.0 / 39916800.0;
    for factorial in [3628800.0, 362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0]
    {
        series = s.mul_add(series, rest, 1.0 / factorial);
    }
    f64::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 52))
}

/// The inverse hyperbolic sine of a number whose square is finite, to within about `2⁻⁵⁰` of 1 or of itself.
#[inline(always)]
pub(crate) fn asinh<S: Simd>(s: S, x: f64) -> f64 {
    (LN_2 * log2(s, x.abs() + s.mul_add(x, x, 1.0).sqrt())).copysign(x)
}
