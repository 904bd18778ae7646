//! Columns that are constant up to rounding, such as a total of shares.
//!
//! Scaling would blow their noise up to the size of a real feature, so they are read as constants.

use super::scan::Range;
use crate::table::Constant;

/// A long sum can be this far off, as a share of its value: 64 to 128 of its last places.
const F64_ROUNDING: f64 = 64.0 * f64::EPSILON;

/// The same for `f32`, whose few digits leave less room between noise and data.
const F32_ROUNDING: f64 = 4.0 * f32::EPSILON as f64;

/// `f64` holds every whole number below this, so differences between them are real.
const EXACT_WHOLE: f64 = (1u64 << 53) as f64;

/// If two values differ by rounding alone, how large that rounding can be.
pub(crate) fn rounding_between(low: f64, high: f64) -> Option<f64> {
    let is_whole = |value: f64| value.fract() == 0.0 && value.abs() < EXACT_WHOLE;
    let is_f32 = |value: f64| f64::from(value as f32) == value;
    let share = if is_f32(low) && is_f32(high) { F32_ROUNDING } else { F64_ROUNDING };
    let rounding = share * low.abs().max(high.abs());
    let exact = is_whole(low) && is_whole(high);
    (low < high && high - low <= rounding && !exact).then_some(rounding)
}

/// The columns of this range, in input units, that vary by rounding alone. If no other column
/// varies there are none, since their last digits are then all that tells the rows apart.
pub(crate) fn near_constants(range: &Range, width: usize) -> Vec<Constant> {
    let constant = |column: usize| {
        let (low, high) = (range.low[column], range.high[column]);
        let tolerance = rounding_between(low, high)?;
        Some(Constant { column, value: roundest(low, high), tolerance })
    };
    let constants = Vec::from_iter((0..width).filter_map(constant));
    let varying = (0..width).filter(|&j| range.low[j] < range.high[j]).count();
    if constants.len() < varying { constants } else { Vec::new() }
}

/// The number in the range with the fewest decimal digits, which is what clean data would hold.
fn roundest(low: f64, high: f64) -> f64 {
    let middle = low + (high - low) / 2.0;
    (0..f64::DIGITS as usize)
        .filter_map(|digits| format!("{middle:.digits$e}").parse().ok())
        .find(|rounded| (low..=high).contains(rounded))
        .unwrap_or(low)
}
