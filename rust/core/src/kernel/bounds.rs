//! Scans of per-row numbers that choose which rows to screen again.
//!
//! Per-row slices have a length that is a multiple of `TILE`, and per-cluster tables one that is
//! a multiple of 32.

use super::simd::{Simd, dispatch};
use super::{TILE, set_bits};
use serde::{Deserialize, Serialize};

/// Lists the rows whose two clusters' clocks add up to their due time, or more.
pub fn due_rows(clocks: &[f32], labels: &[u32], rivals: &[u32], due: &[f32], out: &mut Vec<u32>) {
    out.clear();
    dispatch!(s => due_rows_with(s, clocks, labels, rivals, due, out))
}

#[inline(always)]
fn due_rows_with<S: Simd>(
    s: S,
    clocks: &[f32],
    labels: &[u32],
    rivals: &[u32],
    due: &[f32],
    out: &mut Vec<u32>,
) {
    let pairs = labels.as_chunks::<TILE>().0.iter().zip(rivals.as_chunks::<TILE>().0);
    for (tile, ((labels, rivals), due)) in pairs.zip(due.as_chunks::<TILE>().0).enumerate() {
        let mut early = 0;
        for v in 0..TILE / S::LANES {
            let at = v * S::LANES;
            let now = s.add(s.lookup(clocks, &labels[at..]), s.lookup(clocks, &rivals[at..]));
            early |= u64::from(s.less(now, s.load(&due[at..]))) << at;
        }
        list(!early, tile, out);
    }
}

#[inline(always)]
fn list(mask: u64, tile: usize, out: &mut Vec<u32>) {
    out.extend(set_bits(mask).map(|lane| (tile * TILE + lane) as u32));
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
    /// Weakens the bounds, and lists the rows that they no longer prove settled.
    pub fn apply(&self, labels: &[u32], stay: &mut [f32], join: &mut [f32], out: &mut Vec<u32>) {
        out.clear();
        dispatch!(s => self.apply_with(s, labels, stay, join, out))
    }

    #[inline(always)]
    fn apply_with<S: Simd>(
        &self,
        s: S,
        labels: &[u32],
        stay: &mut [f32],
        join: &mut [f32],
        out: &mut Vec<u32>,
    ) {
        let bounds = stay.as_chunks_mut::<TILE>().0.iter_mut().zip(join.as_chunks_mut::<TILE>().0);
        for (tile, ((stay, join), labels)) in bounds.zip(labels.as_chunks::<TILE>().0).enumerate() {
            let mut proven = 0;
            for v in 0..TILE / S::LANES {
                let at = v * S::LANES;
                let times = s.lookup(&self.stay_times, &labels[at..]);
                let high = s.fma(s.load(&stay[at..]), times, s.lookup(&self.stay_plus, &labels[at..]));
                let low = s.sub(s.load(&join[at..]), s.splat(self.join_minus));
                let low = s.mul(low, s.splat(self.join_times));
                s.store(high, &mut stay[at..]);
                s.store(low, &mut join[at..]);
                proven |= u64::from(s.less(high, low)) << at;
            }
            list(!proven, tile, out);
        }
    }
}
