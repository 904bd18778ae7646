//! What the game keeps for each row of the table.

use super::list::{Candidate, List};
use super::moves::{Accepted, mover_key};
use crate::hartigan::drift::{AT_ONCE, NEVER};
use crate::kernel::TILE;
use crate::table::{Block, Reader, RowState, StateKind};

/// The recheck time of a row whose move was proposed to the driver, and awaits the verdict.
pub(super) const PROPOSED: f32 = f32::NEG_INFINITY;

/// The state of players with lists of this length, which is 0 if they play among all clusters.
pub(super) fn row_state(list_len: usize) -> RowState {
    RowState { kind: StateKind::Players, words: if list_len > 0 { 5 + 2 * list_len } else { 4 } }
}

/// The rows of a block as players. Costs are square roots.
pub(super) struct Players<'a> {
    pub reader: Reader<'a>,
    pub hash: &'a [u64],
    pub label: &'a mut [u32],
    /// The cluster that the row would join next.
    pub second_best: &'a mut [u32],
    /// The summed drift of its two clusters at which the row is looked at again.
    pub recheck_at: &'a mut [f32],
    /// An upper bound on the cost of staying.
    pub upper: &'a mut [f32],
    /// A lower bound on the cost of joining any other cluster or, with lists, any listed one.
    pub lower: &'a mut [f32],
    /// With lists, a lower bound for the other clusters, as they stood at the auditor's marks.
    pub rest: &'a mut [f32],
    lists: &'a mut [u32],
    pub list_len: usize,
}

impl<'a> Players<'a> {
    pub fn new(block: &'a mut Block, list_len: usize) -> Players<'a> {
        let len = block.label.len();
        let (second_best, others) = block.state.split_at_mut(len);
        let (floats, lists) = others.split_at_mut(len * if list_len > 0 { 4 } else { 3 });
        let (recheck_at, floats) = bytemuck::cast_slice_mut(floats).split_at_mut(len);
        let (upper, floats) = floats.split_at_mut(len);
        let (lower, rest) = floats.split_at_mut(len);
        let (reader, hash, label) = (block.rows, &*block.hash, &mut *block.label);
        Players {
            reader,
            hash,
            label,
            second_best,
            recheck_at,
            upper,
            lower,
            rest,
            lists,
            list_len,
        }
    }

    #[inline(always)]
    pub fn label(&self, row: usize) -> usize {
        self.label[row] as usize
    }

    #[inline(always)]
    pub fn list(&mut self, row: usize) -> List<'_> {
        List::new(&mut self.lists[2 * self.list_len * row..][..2 * self.list_len])
    }

    pub fn key(&self, row: usize) -> u64 {
        mover_key(self.hash[row], self.label[row], self.reader.weight(row))
    }

    /// Leaves the rows that take no part out of every round.
    pub fn clear(&mut self) {
        self.recheck_at.fill(NEVER);
        self.second_best.fill(0);
        self.label.fill(0);
    }

    /// Gives a row a label, and nothing else that is known of it.
    pub fn relabel(&mut self, row: usize, label: usize) {
        (self.label[row], self.second_best[row]) = (label as u32, label as u32);
        self.recheck_at[row] = AT_ONCE;
        self.list(row).clear_from(0, label);
        self.forget_bounds(row);
    }

    #[inline(always)]
    pub fn forget_bounds(&mut self, row: usize) {
        (self.upper[row], self.lower[row]) = (f32::INFINITY, 0.0);
        if let Some(rest) = self.rest.get_mut(row) {
            *rest = 0.0;
        }
    }

    /// Moves a row to a cluster whose root cost is lower by `saved`.
    pub fn move_row(&mut self, row: usize, to: usize, saved: f32, drift: &[f32]) {
        let from = self.label(row);
        if self.list_len > 0 {
            self.list(row).follow(from, to, saved, drift);
        }
        self.label[row] = to as u32;
        self.watch(row, Candidate { cluster: from, gap: saved }, drift);
        self.forget_bounds(row);
    }

    /// Looks at a row again when drift has worn down its gap to this candidate.
    #[inline(always)]
    pub fn watch(&mut self, row: usize, candidate: Candidate, drift: &[f32]) {
        self.second_best[row] = candidate.cluster as u32;
        self.recheck_at[row] = drift[self.label(row)] + drift[candidate.cluster] + candidate.gap;
    }

    /// The same for the most promising one on its list.
    #[inline(always)]
    pub fn watch_list(&mut self, row: usize, drift: &[f32]) {
        let own = self.label(row);
        (self.second_best[row], self.recheck_at[row]) = self.list(row).most_promising(own, drift);
    }

    /// Has the next round check this move exactly.
    pub fn flag(&mut self, row: usize, to: usize) {
        (self.second_best[row], self.recheck_at[row]) = (to as u32, AT_ONCE);
    }

    /// Moves the proposed rows that the driver accepted. All proposed rows are due at once.
    pub fn take_verdicts(&mut self, accepted: &Accepted, drift: &[f32]) {
        for first in (0..self.hash.len()).step_by(TILE) {
            let times = &self.recheck_at[first..][..TILE];
            if !times.iter().fold(false, |any, &time| any | (time == PROPOSED)) {
                continue;
            }
            for row in first..first + TILE {
                if self.recheck_at[row] == PROPOSED {
                    if let Some(&to) = accepted.get(&self.key(row)) {
                        self.move_row(row, to as usize, 0.0, drift);
                    }
                    self.recheck_at[row] = AT_ONCE;
                }
            }
        }
    }
}
