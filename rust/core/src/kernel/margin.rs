//! Proven bounds on the error of a distance in `f32`.

use super::simd::TAG_MASK;
use super::tile::{MAX_ROW_NORM, MAYBE_FAR};

/// How far a screened cost can be from the true one.
///
/// The screen computes `|x|² + |c|² - 2x·c`. Let `γ = (d + 8)·2⁻²⁴`, which covers rounding the inputs
/// and summing `d` products. The sum is then off by at most `γ(|x| + |c|)²`, and `|x|²` by `γ|x|²`.
/// As `|c| ≤ |x| + D`, the error is at most `γ(5|x|² + 4|x|D + D²) ≤ γ(7|x|² + 3D²)`.
///
/// - The absolute part is `7γ|x|²`. Products that underflow add under `d·2⁻¹²⁶ < 10⁻³⁰`.
/// - The relative part is `3γ`, taken as `10γ` to cover terms in `γ²` and the step from a bound on
///   the error to a bound on the cost. A tag replaces 8 bits, which adds `256ε`. The size factor
///   and the square root are a dozen roundings, amplified at most threefold, which `64ε` covers.
///
/// A join factor is at most 1, so it only shrinks the absolute part.
#[derive(Clone, Copy, Default)]
pub struct Margin {
    per_norm: f32,
    relative: f32,
}

impl Margin {
    fn gamma(width: usize) -> f32 {
        (width + 8) as f32 * (f32::EPSILON / 2.0)
    }

    /// The margin for rows of `width` features.
    pub fn new(width: usize) -> Margin {
        let gamma = Margin::gamma(width);
        Margin {
            per_norm: 7.0 * gamma,
            relative: 10.0 * gamma + (TAG_MASK + 1 + 64) as f32 * f32::EPSILON,
        }
    }

    /// The part that depends on a row's squared length. It is infinite if a product may overflow.
    #[inline(always)]
    pub fn absolute(self, norm: f32) -> f32 {
        if norm < MAX_ROW_NORM { self.per_norm * norm + 1e-30 } else { f32::INFINITY }
    }

    /// A lower bound on a cost that was screened as this, for a row of this squared length.
    #[inline(always)]
    pub fn low(self, cost: f32, norm: f32) -> f32 {
        let low = (cost - self.absolute(norm)) * (1.0 - self.relative);
        if low > 0.0 { low } else { 0.0 }
    }

    /// The same from above.
    #[inline(always)]
    pub fn high(self, cost: f32, norm: f32) -> f32 {
        let high = (cost + self.absolute(norm)) * (1.0 + self.relative);
        if cost < MAYBE_FAR { high } else { f32::INFINITY }
    }
}

/// A centre's terms in the error of an `f32` estimate, whose row terms are `|x|²` and 1. The error is
/// under `γ(|x| + |c|)² + γ|x|²`, as in [`Margin`], and so under `3γ|x|² + 3γ|c|²`.
pub(super) fn f32_error_terms(width: usize, norm: f32) -> [f32; 2] {
    let gamma = Margin::gamma(width);
    [3.0 * gamma, 3.0 * gamma * norm]
}
