//! Hamerly's bounds, with size factors. They let an audit skip rows.

use crate::kernel::LOOKUP_PADDING;
use crate::kernel::bounds::HamerlyUpdate;
use crate::kernel::distance::squared;
use crate::methods::nash::rule::Means;

/// Covers rounding each term to `f32`, and the multiplication and addition that apply it.
const SLACK: f64 = 1.0 + 4.0 * f32::EPSILON as f64;

/// How bounds that held under the `old` means must be weakened to hold under the `new`.
///
/// A root cost is `distance × factor`. By the triangle inequality the distance changes by at most
/// the mean's shift. The factor, `(1 ∓ w/W)^-½`, changes most for the heaviest row, and no row
/// weighs over 1. A factor for joining is at most 1, so the shift covers its part there.
pub(in crate::methods::nash) fn bound_update(old: &Means, new: &Means) -> HamerlyUpdate {
    let table = vec![0.0; new.len().next_multiple_of(LOOKUP_PADDING)];
    let mut update = HamerlyUpdate {
        upper_times: table.clone(),
        upper_plus: table,
        lower_minus: 0.0,
        lower_times: 1.0,
    };
    for cluster in 0..new.len() {
        let shift = squared(&old.points[cluster], &new.points[cluster]).sqrt() * SLACK;
        let was = old.screened_inverse_weight(cluster);
        let is = new.screened_inverse_weight(cluster);

        let stay_growth = ((1.0 - was) / (1.0 - is)).max(1.0);
        let stay_factor = (1.0 - is).recip();
        update.upper_times[cluster] = (stay_growth.sqrt() * SLACK) as f32;
        update.upper_plus[cluster] =
            if is < 1.0 { (shift * stay_factor.sqrt()) as f32 } else { f32::INFINITY };

        let join_shrinkage = if is.is_finite() { ((1.0 + was) / (1.0 + is)).min(1.0) } else { 0.0 };
        update.lower_minus = update.lower_minus.max(shift as f32);
        update.lower_times = update.lower_times.min((join_shrinkage.sqrt() / SLACK) as f32);
    }
    update
}
