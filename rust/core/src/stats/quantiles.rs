//! Exact order statistics, found by narrowing a histogram pass by pass.

use crate::error::Result;
use crate::kernel::TILE;
use crate::runtime::{Merge, merge_fields};
use crate::table::StateKind;
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// The bins of one pass for quantiles. More take fewer passes and more memory.
const QUANTILE_BINS: usize = 1 << 15;

/// Fewer bins per window would take too many passes, however wide the table is.
const LEAST_BINS: usize = 8;

/// One number per row, which a pass leaves for later passes to rank or sample by.
pub(crate) const SCORES: RowState = RowState { kind: StateKind::Scores, words: 1 };

pub(crate) fn scores<'a>(block: &'a mut Block) -> &'a mut [f32] {
    bytemuck::cast_slice_mut(block.state)
}

/// What is ranked.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Ranked {
    /// The features, each row counting for its weight times this, rounded.
    Features(f64),
    /// The rows' [`SCORES`], as column 0, each row counting once.
    Scores,
}

/// An integer in the same order as the number.
fn key(value: f64) -> u64 {
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | 1 << 63 }
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key & !(1 << 63) } else { !key })
}

/// The keys of one column among which a wanted rank lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Window {
    column: usize,
    low: u64,
    high: u64,
}

/// For each `(column, rank)`, the least value with more than `rank` counts at or below it.
pub(crate) fn select(
    table: &mut Table,
    ranked: Ranked,
    wanted: &[(usize, u64)],
) -> Result<Vec<f64>> {
    let whole = |&(column, rank): &(usize, u64)| (Window { column, low: 0, high: u64::MAX }, rank);
    let mut searches: Vec<_> = wanted.iter().map(whole).collect();
    loop {
        let mut windows: Vec<_> =
            searches.iter().map(|search| search.0).filter(|w| w.low < w.high).collect();
        windows.sort_unstable();
        windows.dedup();
        if windows.is_empty() {
            return Ok(searches.iter().map(|search| value(search.0.low)).collect());
        }
        let bits = (QUANTILE_BINS / windows.len()).min(table.len as usize).max(LEAST_BINS).ilog2();
        let pass = Histogram { ranked, windows, bits };
        let bins = table.run(&pass)?;
        for (window, rank) in &mut searches {
            let Ok(at) = pass.windows.binary_search(window) else { continue };
            // This stands if the column has no value at all.
            (window.low, window.high) = (key(0.0), key(0.0));
            for bin in bins[at << bits..][..1 << bits].iter().filter(|bin| bin.low <= bin.high) {
                (window.low, window.high) = (bin.low, bin.high);
                if *rank < bin.count {
                    break;
                }
                *rank -= bin.count;
            }
        }
    }
}

/// Counts the rows in `2^bits` bins of each window.
#[derive(Serialize, Deserialize)]
pub(crate) struct Histogram {
    ranked: Ranked,
    windows: Vec<Window>,
    bits: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Bin {
    count: u64,
    low: u64,
    high: u64,
}

impl Bin {
    const EMPTY: Bin = Bin { count: 0, low: u64::MAX, high: 0 };
}

merge_fields!(Bin: count, low by u64::min, high by u64::max);

impl Histogram {
    fn count(&self, values: &[f64], count: u64, bins: &mut [Bin]) {
        for (window, bins) in self.windows.iter().zip(bins.chunks_exact_mut(1 << self.bits)) {
            let key = key(values[window.column]);
            if (window.low..=window.high).contains(&key) && !values[window.column].is_nan() {
                let shift = ((window.high - window.low).ilog2() + 1).saturating_sub(self.bits);
                bins[((key - window.low) >> shift) as usize].merge(Bin {
                    count,
                    low: key,
                    high: key,
                });
            }
        }
    }
}

impl Pass for Histogram {
    type Reply = Vec<Bin>;

    fn state(&self) -> Option<RowState> {
        matches!(self.ranked, Ranked::Scores).then_some(SCORES)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, bins: &mut Vec<Bin>) -> Result<()> {
        bins.resize(self.windows.len() << self.bits, Bin::EMPTY);
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let Ranked::Features(per_weight) = self.ranked else {
                rows.iter()
                    .for_each(|&row| self.count(&[scores(block)[row as usize].into()], 1, bins));
                continue;
            };
            block.rows.exact(rows, &mut work.exact);
            for (values, weight) in work.exact.rows().zip(block.rows.weights(rows)) {
                self.count(values, (weight * per_weight).round() as u64, bins);
            }
        }
        Ok(())
    }
}
