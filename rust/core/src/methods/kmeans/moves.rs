//! What a round tells the driver: the moves that it made together, or the rows that want to move.

use crate::hartigan::Response;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::random::{Prehashed, combine};
use crate::runtime::memory;
use crate::runtime::{Merge, merge_fields};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Gains are counted short by this share of their terms, so that rounding never sets a record.
pub(super) const GAIN_ROUNDING: f64 = 1e-10;

/// The new cluster of each mover that the driver accepted, by its key.
pub(super) type Accepted = HashMap<u64, u32, Prehashed>;

/// Names a row's copies to the driver, by their values, label and weight.
pub(super) fn mover_key(hash: u64, label: u32, weight: f64) -> u64 {
    combine(hash ^ u64::from(label), weight.to_bits())
}

/// How many movers may come back from one round: those that gain the most. More take fewer rounds,
/// and larger messages.
pub(super) fn most_movers(width: usize) -> usize {
    ((1 << 20) / width).clamp(16, 8192)
}

/// The copies of one row, with one weight and one label, that gain by moving.
#[derive(Serialize, Deserialize)]
pub(super) struct Mover {
    pub key: u64,
    gain: f64,
    pub values: Vec<f64>,
    pub weight: f64,
    pub copies: u64,
    pub from: usize,
    pub to: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Moves {
    /// How many rows moved together or, in an audit, would gain by moving.
    pub(super) moved: u64,
    pub(super) changes: Sums,
    /// Their sums of squares to the points that they left, and to those that they joined.
    pub(super) left: Total,
    pub(super) joined: Total,
    /// What they would have gained if each had moved alone.
    pub(super) hoped: Total,
    /// The rows that want to move, in any other round.
    pub(super) movers: Movers,
    pub(super) slack: Slack,
}

/// By how much an audit proved rows settled.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Slack {
    rows: u64,
    /// The bits of a positive number grow as its logarithm does.
    bits: u64,
}

impl Slack {
    #[inline(always)]
    pub fn add(&mut self, slack: f32) {
        self.rows += 1;
        self.bits += u64::from(slack.to_bits() >> 8);
    }

    /// About the geometric mean.
    pub fn typical(self) -> Option<f64> {
        Some(f32::from_bits((self.bits.checked_div(self.rows)? as u32) << 8).into())
    }
}

impl Moves {
    /// Counts a row that moved.
    pub(super) fn count(&mut self, response: Response, weight: f64) {
        self.moved += 1;
        self.left.add(&[response.own_distance], &[weight]);
        self.joined.add(&[response.new_distance], &[weight]);
        self.hoped.add(&[response.stay - response.join], &[weight]);
    }

    /// Enters a row that wants to move.
    pub(super) fn propose(
        &mut self,
        key: u64,
        values: &[f64],
        weight: f64,
        from: usize,
        response: Response,
        most: usize,
    ) {
        // Either of a cluster's two rows gains the same by leaving. The one that is farther out goes.
        let tie_break = 1.0 + GAIN_ROUNDING * response.own_distance / response.stay;
        let gain = weight * (response.stay - response.join) * tie_break;
        let values = memory::collect(values.iter().copied());
        self.movers.0.push(Mover { key, gain, values, weight, copies: 1, from, to: response.to });
        if self.movers.0.len() >= 2 * most {
            self.rank(most);
        }
    }

    /// Sorts the movers by falling gain, merges copies, and keeps the first `most`.
    pub(super) fn rank(&mut self, most: usize) {
        self.movers.0.sort_unstable_by(|a, b| b.gain.total_cmp(&a.gain).then(a.key.cmp(&b.key)));
        self.movers.0.dedup_by(|next, kept| {
            kept.copies += if next.key == kept.key { next.copies } else { 0 };
            next.key == kept.key
        });
        self.movers.0.truncate(most);
    }
}

merge_fields!(Moves: moved, changes, left, joined, hoped, movers, slack);
merge_fields!(Slack: rows, bits);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Movers(pub Vec<Mover>);

impl Merge for Movers {
    fn merge(&mut self, other: Movers) {
        self.0.extend(other.0);
    }
}
