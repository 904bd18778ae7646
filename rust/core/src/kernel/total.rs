//! The exact sum of non-negative numbers of any magnitude.

use super::fixed_point::two_to;
use crate::runtime::Merge;
use serde::{Deserialize, Serialize};

/// The exponents that share a bin. A mantissa shifted by up to this is under `2⁸⁵`, so a `u128`
/// holds `2⁴³` terms, which is more than there can be rows.
const BIN_EXPONENTS: usize = 32;
const BINS: usize = 2048 / BIN_EXPONENTS;

/// A sum that does not depend on the order of its terms.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Total {
    /// Sums of mantissas, binned by their exponents and shifted by their place in the bin.
    bins: Vec<u128>,
}

impl Total {
    /// Adds `weight * value` for each pair. A subnormal product counts as zero.
    pub fn add(&mut self, values: &[f64], weights: &[f64]) {
        self.bins.resize(BINS, 0);
        // Neighbouring terms mostly share a bin, whose sum then stays in a register.
        let mut bin = 0;
        let mut sum = 0u128;
        for (value, weight) in values.iter().zip(weights) {
            let bits = (value * weight).to_bits();
            let exponent = (bits >> 52 & 0x7ff) as usize;
            if exponent == 0 {
                continue;
            }
            if exponent / BIN_EXPONENTS != bin {
                self.bins[bin] += std::mem::take(&mut sum);
                bin = exponent / BIN_EXPONENTS;
            }
            let mantissa = bits & ((1 << 52) - 1) | 1 << 52;
            sum += u128::from(mantissa) << (exponent % BIN_EXPONENTS);
        }
        self.bins[bin] += sum;
    }

    /// The sum, rounded.
    pub fn value(&self) -> f64 {
        let mut total = 0.0;
        for (bin, &sum) in self.bins.iter().enumerate().filter(|(_, sum)| **sum > 0) {
            // A mantissa counts units of 2^(exponent - 1075), which needs two factors to reach.
            total += sum as f64 * two_to(-53) * two_to((bin * BIN_EXPONENTS) as i32 - 1022);
        }
        total
    }
}

impl Merge for Total {
    fn merge(&mut self, other: Total) {
        self.bins.resize(BINS, 0);
        self.bins.iter_mut().zip(other.bins).for_each(|(ours, theirs)| *ours += theirs);
    }
}
