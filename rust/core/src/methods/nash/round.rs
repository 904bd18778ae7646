//! One round of the fast path on a block: screen some rows against frozen means, and find the
//! movers among them exactly.

use super::rule::{Means, Response};
use crate::error::Result;
use crate::kernel::bounds::{Decay, due_rows};
use crate::kernel::screen::{Probe, Screen};
use crate::kernel::sums::{Grid, Sums, Total};
use crate::kernel::{TILE, set_bits};
use crate::random::{Prehashed, combine};
use crate::rows::block::{Block, role};
use crate::rows::reader::Workspace;
use crate::rows::table::Pass;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// The due time of a row that was proposed to the driver. The next round brings the verdict.
const PROPOSED: f32 = f32::NEG_INFINITY;

#[derive(Serialize, Deserialize)]
pub(super) enum Mode {
    /// The rows that are due move at once, and the changes to the sums come back.
    Batch(Grid),
    /// The movers among the rows that are due come back.
    Propose,
    /// The movers among all rows come back. Only rows that bounds prove settled are skipped.
    Audit(Decay),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Round {
    pub(super) means: Means,
    pub(super) probe: Probe,
    pub(super) clocks: Vec<f32>,
    pub(super) mode: Mode,
    /// The new cluster of each mover of the last round that was accepted, by its key.
    pub(super) accepted: HashMap<u64, u32, Prehashed>,
    /// How many movers may come back: those that gain the most.
    pub(super) most_movers: usize,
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
pub(crate) struct Outcome {
    /// How many rows moved in a batch.
    pub(super) moving: u64,
    pub(super) changes: Sums,
    /// Their sums of squares to the points that they left, and to those that they joined.
    pub(super) left: Total,
    pub(super) joined: Total,
    pub(super) movers: Vec<Mover>,
}

impl Outcome {
    /// Sorts the movers by falling gain, merges copies, and keeps the first `most`.
    pub(super) fn rank(&mut self, most: usize) {
        self.movers.sort_unstable_by(|a, b| b.gain.total_cmp(&a.gain).then(a.key.cmp(&b.key)));
        self.movers.dedup_by(|next, kept| {
            kept.copies += if next.key == kept.key { next.copies } else { 0 };
            next.key == kept.key
        });
        self.movers.truncate(most);
    }
}

fn key(block: &Block, row: usize) -> u64 {
    combine(block.hash[row] ^ u64::from(block.label[row]), block.rows.weight(row).to_bits())
}

/// Notes when each screened row is next due, and returns the lanes that need an exact look: those
/// in doubt, and those whose cheapest cluster is not their own.
#[inline]
pub(super) fn schedule(
    screen: &Screen,
    rows: &[u32],
    clocks: &[f32],
    labels: &[u32],
    rivals: &mut [u32],
    due: &mut [f32],
) -> u64 {
    let mut unsettled = screen.doubtful;
    for (lane, &row) in rows.iter().enumerate().take(TILE) {
        let (row, first, second) = (row as usize, screen.first[lane], screen.second[lane]);
        unsettled |= u64::from(labels[row] != first) << lane;
        rivals[row] = second;
        due[row] = clocks[first as usize]
            + clocks[second as usize]
            + (screen.join[lane] - screen.stay[lane]);
    }
    unsettled
}

impl Round {
    /// Moves the proposed rows that the driver accepted. The others are due at once.
    fn take_verdicts(&self, block: &mut Block) {
        for tile in 0..block.due.len() / TILE {
            let rows = tile * TILE..(tile + 1) * TILE;
            if !block.due[rows.clone()].iter().fold(false, |any, &due| any | (due == PROPOSED)) {
                continue;
            }
            for row in rows {
                if block.due[row] == PROPOSED {
                    block.due[row] = 0.0;
                    if let Some(&to) = self.accepted.get(&key(block, row)) {
                        block.relabel(row, to as usize);
                    }
                }
            }
        }
    }

    fn act(
        &self,
        block: &mut Block,
        row: usize,
        values: &[f64],
        response: Response,
        outcome: &mut Outcome,
    ) {
        let (from, to, weight) = (block.label[row] as usize, response.to, block.rows.weight(row));
        block.rival[row] = to as u32;
        block.due[row] = self.clocks[from] + self.clocks[to] + response.gap();
        if !response.improves {
            return;
        }
        if let Mode::Batch(grid) = &self.mode {
            let lightness = &self.means.lightness;
            outcome.moving += 1;
            outcome.left.add(&[response.stay * (1.0 - weight * lightness[from])], &[weight]);
            outcome.joined.add(&[response.join * (1.0 + weight * lightness[to])], &[weight]);
            outcome.changes.transfer(grid, values, weight, from, to);
            block.relabel(row, to);
            block.rival[row] = from as u32;
            return;
        }
        block.due[row] = PROPOSED;
        let gain = weight * (response.stay - response.join);
        outcome.movers.push(Mover {
            key: key(block, row),
            gain,
            values: crate::memory::collect(values.iter().copied()),
            weight,
            copies: 1,
            from,
            to,
        });
        if outcome.movers.len() >= 2 * self.most_movers {
            outcome.rank(self.most_movers);
        }
    }
}

impl Pass for Round {
    const NAME: &str = "round";
    const SCREENS: bool = true;
    type Reply = Outcome;

    fn run(&self, block: &mut Block, work: &mut Workspace, outcome: &mut Outcome) -> Result<()> {
        if !self.accepted.is_empty() {
            self.take_verdicts(block);
        }
        let mut list = std::mem::take(&mut work.list);
        let chosen = if let Mode::Audit(decay) = &self.mode {
            decay.apply(block.label, block.stay_high, block.join_low, &mut list);
            list.retain(|&row| block.role[row as usize] != role::ABSENT);
            &list
        } else {
            due_rows(&self.clocks, block.label, block.rival, block.due, &mut list)
        };

        let (audit, mut unsure) = (matches!(self.mode, Mode::Audit(_)), Vec::with_capacity(TILE));
        for (tile, rows) in chosen.chunks(TILE).enumerate() {
            block.rows.pack(&chosen[tile * TILE..], work);
            let weights = block
                .rows
                .source
                .weights
                .map(|_| block.rows.weights(rows).map(|weight| weight as f32));
            block.rows.screen(rows, &self.probe, weights.as_ref(), work);
            let screen = &work.screen;
            let unsettled =
                schedule(screen, rows, &self.clocks, block.label, block.rival, block.due);
            if audit {
                crate::methods::assign::put(block.stay_high, rows, &screen.stay_high);
                crate::methods::assign::put(block.join_low, rows, &screen.join_low);
            }
            unsure.clear();
            unsure.extend(set_bits(unsettled).map(|lane| rows[lane]));
            let (reader, mut lanes) = (block.rows, set_bits(unsettled));
            reader.batches(&unsure, &mut work.exact, |_, batch| {
                for (values, lane) in batch.rows().zip(&mut lanes) {
                    let row = rows[lane] as usize;
                    let own = block.label[row] as usize;
                    if audit {
                        block.relabel(row, own);
                    }
                    let response =
                        self.means.respond_after(screen, lane, values, reader.weight(row), own);
                    self.act(block, row, values, response, outcome);
                }
            });
        }
        work.list = list;
        Ok(())
    }

    fn merge(&self, into: &mut Outcome, other: Outcome) {
        into.moving += other.moving;
        into.changes.merge(&other.changes, 1);
        into.left.merge(&other.left);
        into.joined.merge(&other.joined);
        into.movers.extend(other.movers);
        into.rank(self.most_movers);
    }
}
