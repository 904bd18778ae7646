//! Scans of per-row numbers that choose which rows to screen again.
//!
//! Per-row slices have a length that is a multiple of `TILE`, and per-cluster tables one that is
//! a multiple of 32.

use super::TILE;
use super::simd::{Simd, dispatch};
use serde::{Deserialize, Serialize};

/// Lists, at the start of `out`, the rows whose recheck time has come: the drift of their own
/// cluster and of their second best adds up to it.
pub fn rows_to_recheck<'a>(
    drift: &[f32],
    labels: &[u32],
    second_best: &[u32],
    recheck_at: &[f32],
    out: &'a mut Vec<u32>,
) -> &'a [u32] {
    out.resize(out.len().max(recheck_at.len()), 0);
    let len = dispatch!(s => rows_to_recheck_with(s, drift, labels, second_best, recheck_at, out));
    &out[..len]
}

#[inline(always)]
fn rows_to_recheck_with<S: Simd>(
    s: S,
    drift: &[f32],
    labels: &[u32],
    second_best: &[u32],
    recheck_at: &[f32],
    out: &mut [u32],
) -> usize {
    let pairs = labels.as_chunks::<TILE>().0.iter().zip(second_best.as_chunks::<TILE>().0);
    let mut len = 0;
    for (tile, ((labels, second_best), recheck_at)) in
        pairs.zip(recheck_at.as_chunks::<TILE>().0).enumerate()
    {
        let (own, other) = (s.lookup(drift, labels), s.lookup(drift, second_best));
        let mut early = 0;
        for at in (0..TILE / S::LANES).map(|v| v * S::LANES) {
            let now = s.add(s.load(&own[at..]), s.load(&other[at..]));
            early |= u64::from(s.less(now, s.load(&recheck_at[at..]))) << at;
        }
        len += s.list(!early, (tile * TILE) as u32, &mut out[len..]);
    }
    len
}

/// Hamerly's bound update: how much the clusters' changes can have weakened each row's upper bound
/// on the root cost of staying, and its lower bound on that of joining any other cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HamerlyUpdate {
    /// Per cluster, the upper bound is multiplied by this...
    pub upper_times: Vec<f32>,
    /// ...and then raised by this.
    pub upper_plus: Vec<f32>,
    /// The lower bound is lowered by this...
    pub lower_minus: f32,
    /// ...and then multiplied by this.
    pub lower_times: f32,
}

impl HamerlyUpdate {
    /// Weakens the bounds.
    pub fn apply(&self, labels: &[u32], upper: &mut [f32], lower: &mut [f32]) {
        let bounds =
            upper.as_chunks_mut::<TILE>().0.iter_mut().zip(lower.as_chunks_mut::<TILE>().0);
        dispatch!(s => for ((upper, lower), labels) in bounds.zip(labels.as_chunks::<TILE>().0) {
            let (times, plus) = (s.lookup(&self.upper_times, labels), s.lookup(&self.upper_plus, labels));
            for lane in 0..TILE {
                upper[lane] = upper[lane] * times[lane] + plus[lane];
                lower[lane] = (lower[lane] - self.lower_minus) * self.lower_times;
            }
        })
    }
}
