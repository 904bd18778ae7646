//! The bounds that let an audit skip rows.

use super::rule::Means;
use crate::kernel::bounds::Decay;
use crate::kernel::distance::squared;

/// Covers the rounding of the `f32` arithmetic that applies the decay.
const SLACK: f64 = 1.0 + 4.0 * f32::EPSILON as f64;

/// How bounds that held under the `old` means must be weakened to hold under the `new`.
///
/// A root cost is `distance × factor`. By the triangle inequality the distance changes by at most
/// the mean's shift. The factor, `(1 ∓ w/W)^-½`, changes most for the heaviest row, and no row
/// weighs over 1. A factor for joining is at most 1, so the shift covers its part there.
pub(super) fn decay(old: &Means, new: &Means) -> Decay {
    let table = vec![0.0; new.points.len().next_multiple_of(32)];
    let mut decay =
        Decay { stay_times: table.clone(), stay_plus: table, join_minus: 0.0, join_times: 1.0 };
    for cluster in 0..new.points.len() {
        let shift = squared(&old.points[cluster], &new.points[cluster]).sqrt() * SLACK;
        let (was, is) = (old.lightness[cluster], new.lightness[cluster]);
        let (growth, stay_factor) = (((1.0 - was) / (1.0 - is)).max(1.0), (1.0 - is).recip());
        decay.stay_times[cluster] = (growth.sqrt() * SLACK) as f32;
        decay.stay_plus[cluster] =
            if is < 1.0 { (shift * stay_factor.sqrt()) as f32 } else { f32::INFINITY };
        decay.join_minus = decay.join_minus.max(shift as f32);
        let shrinkage = if is.is_finite() { ((1.0 + was) / (1.0 + is)).min(1.0) } else { 0.0 };
        decay.join_times = decay.join_times.min((shrinkage.sqrt() / SLACK) as f32);
    }
    decay
}
