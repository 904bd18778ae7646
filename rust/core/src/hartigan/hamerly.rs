//! Hamerly's bounds, with size factors. They let an audit skip rows.
//!
//! A root cost is `distance × factor`. By the triangle inequality the distance changes by at most
//! the mean's shift. The factor, `(1 ∓ w/W)^-½`, changes most for the heaviest row, and no row
//! weighs over 1. A factor for joining is at most 1, so the shift covers its part there.

use super::Means;
use crate::kernel::LOOKUP_PADDING;
use crate::kernel::bounds::HamerlyUpdate;
use crate::kernel::distance::squared;
use serde::{Deserialize, Serialize};

/// Covers rounding each term to `f32`, and the multiplication and addition that apply it.
const SLACK: f64 = 1.0 + 4.0 * f32::EPSILON as f64;

/// How far the root cost of joining a cluster can differ between two of its states, either way.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Change {
    shift: f32,
    times: f32,
}

impl Change {
    pub const NONE: Change = Change { shift: 0.0, times: 1.0 };

    pub fn between(old: &Means, new: &Means, cluster: usize) -> Change {
        let shift = squared(&old.points[cluster], &new.points[cluster]).sqrt() * SLACK;
        let [was, is] = [old, new].map(|means| 1.0 + means.screened_inverse_weight(cluster));
        let times =
            if was.max(is).is_finite() { (was.min(is) / was.max(is)).sqrt() / SLACK } else { 0.0 };
        Change { shift: shift as f32, times: times as f32 }
    }

    /// A change that covers both.
    pub fn and(self, other: Change) -> Change {
        Change { shift: self.shift.max(other.shift), times: self.times.min(other.times) }
    }

    /// What is left of a lower bound.
    #[inline(always)]
    pub fn weaken(self, lower: f32) -> f32 {
        ((lower - self.shift) * self.times).max(0.0)
    }

    /// How much that takes from a bound of this size.
    pub fn at(self, lower: f64) -> f64 {
        f64::from(self.shift) + lower * f64::from(1.0 - self.times)
    }
}

/// How bounds that held under the `old` means must be weakened to hold under the `new`.
pub(crate) fn bound_update(old: &Means, new: &Means) -> HamerlyUpdate {
    let mut upper_times = vec![0.0; new.len().next_multiple_of(LOOKUP_PADDING)];
    let mut upper_plus = upper_times.clone();
    let mut all = Change::NONE;
    for cluster in 0..new.len() {
        let change = Change::between(old, new, cluster);
        let [was, is] = [old, new].map(|means| 1.0 - means.screened_inverse_weight(cluster));
        upper_times[cluster] = ((was / is).max(1.0).sqrt() * SLACK) as f32;
        upper_plus[cluster] = if is > 0.0 {
            (f64::from(change.shift) * SLACK / is.sqrt()) as f32
        } else {
            f32::INFINITY
        };
        all = all.and(change);
    }
    HamerlyUpdate { upper_times, upper_plus, lower_minus: all.shift, lower_times: all.times }
}
