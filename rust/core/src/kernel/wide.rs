//! Numbers with twice the digits of `f64`, for dividing exact sums (Dekker's double-length numbers).

/// The sum of two parts.
#[derive(Clone, Copy)]
pub(super) struct Wide {
    pub high: f64,
    /// The rounding errors of `high`.
    pub low: f64,
}

/// Below this share of a quotient, its error is the rounding of these numbers themselves. Rows
/// that differ in a column leave a larger error, or one too small to change any cost.
const NOISE: f64 = 1.0 / (1u128 << 90) as f64;

impl Wide {
    pub const ZERO: Wide = Wide { high: 0.0, low: 0.0 };

    #[inline(always)]
    pub fn value(self) -> f64 {
        self.high + self.low
    }

    /// Adds `count` times the power of two `step`, in two halves that `f64` holds exactly.
    #[inline(always)]
    pub fn add_steps(self, count: i64, step: f64) -> Wide {
        let lower = count as i32;
        let upper = (count.wrapping_sub(lower.into()) as u64 >> 32) as i32;
        self.add(f64::from(upper) * (step * (1u64 << 32) as f64)).add(f64::from(lower) * step)
    }

    /// Knuth's two-sum, which finds the rounding error of an addition exactly.
    #[inline(always)]
    fn add(self, term: f64) -> Wide {
        let high = self.high + term;
        let taken = high - self.high;
        Wide { high, low: self.low + ((self.high - (high - taken)) + (term - taken)) }
    }

    /// The quotient rounded to `f64`, and the error of that.
    #[inline(always)]
    pub fn over(self, divisor: Wide) -> (f64, f64) {
        let inverse = divisor.value().recip();
        let guess = self.value() * inverse;
        let remainder = (-guess).mul_add(divisor.high, self.high) + self.low - guess * divisor.low;
        let correction = remainder * inverse;
        let quotient = guess + correction;
        let error = correction - (quotient - guess);
        (quotient, if error.abs() > NOISE * quotient.abs() { error } else { 0.0 })
    }
}
