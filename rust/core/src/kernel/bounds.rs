//! Scans of per-row numbers that choose which rows to screen again.
//!
//! Per-row slices have a length that is a multiple of `TILE`, and per-cluster tables one that is
//! a multiple of 32.

use super::TILE;
use super::simd::{Simd, dispatch};
use serde::{Deserialize, Serialize};

/// Lists, at the start of `out`, the rows whose two clusters' clocks add up to their due time.
pub fn due_rows<'a>(
    clocks: &[f32],
    labels: &[u32],
    rivals: &[u32],
    due: &[f32],
    out: &'a mut Vec<u32>,
) -> &'a [u32] {
    out.resize(out.len().max(due.len()), 0);
    let len = dispatch!(s => due_rows_with(s, clocks, labels, rivals, due, out));
    &out[..len]
}

#[inline(always)]
fn due_rows_with<S: Simd>(
    s: S,
    clocks: &[f32],
    labels: &[u32],
    rivals: &[u32],
    due: &[f32],
    out: &mut [u32],
) -> usize {
    let pairs = labels.as_chunks::<TILE>().0.iter().zip(rivals.as_chunks::<TILE>().0);
    let mut len = 0;
    for (tile, ((labels, rivals), due)) in pairs.zip(due.as_chunks::<TILE>().0).enumerate() {
        let (own, other) = (s.lookup(clocks, labels), s.lookup(clocks, rivals));
        let mut early = 0;
        for at in (0..TILE / S::LANES).map(|v| v * S::LANES) {
            let now = s.add(s.load(&own[at..]), s.load(&other[at..]));
            early |= u64::from(s.less(now, s.load(&due[at..]))) << at;
        }
        len += s.list(!early, (tile * TILE) as u32, &mut out[len..]);
    }
    len
}

/// How much the clusters' changes can have weakened each row's bounds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Decay {
    /// Per cluster, an upper bound on staying is multiplied by this...
    pub stay_times: Vec<f32>,
    /// ...and then raised by this.
    pub stay_plus: Vec<f32>,
    /// A lower bound on joining is lowered by this...
    pub join_minus: f32,
    /// ...and then multiplied by this.
    pub join_times: f32,
}

impl Decay {
    /// Weakens the bounds, and lists in `out` the rows that they no longer prove settled.
    pub fn apply(&self, labels: &[u32], stay: &mut [f32], join: &mut [f32], out: &mut Vec<u32>) {
        out.resize(labels.len(), 0);
        let len = dispatch!(s => self.apply_with(s, labels, stay, join, out));
        out.truncate(len);
    }

    #[inline(always)]
    fn apply_with<S: Simd>(
        &self,
        s: S,
        labels: &[u32],
        stay: &mut [f32],
        join: &mut [f32],
        out: &mut [u32],
    ) -> usize {
        let bounds = stay.as_chunks_mut::<TILE>().0.iter_mut().zip(join.as_chunks_mut::<TILE>().0);
        let mut len = 0;
        for (tile, ((stay, join), labels)) in bounds.zip(labels.as_chunks::<TILE>().0).enumerate() {
            let (times, plus) =
                (s.lookup(&self.stay_times, labels), s.lookup(&self.stay_plus, labels));
            let mut proven = 0;
            for lane in 0..TILE {
                stay[lane] = stay[lane] * times[lane] + plus[lane];
                join[lane] = (join[lane] - self.join_minus) * self.join_times;
            }
            for at in (0..TILE / S::LANES).map(|v| v * S::LANES) {
                proven |= u64::from(s.less(s.load(&stay[at..]), s.load(&join[at..]))) << at;
            }
            len += s.list(!proven, (tile * TILE) as u32, &mut out[len..]);
        }
        len
    }
}
