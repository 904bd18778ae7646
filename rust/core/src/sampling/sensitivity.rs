//! Sensitivity sampling: drawing rows by their share of the sum of squares around rough centres.

use super::bottom_k::BottomK;
use super::coreset::SamplingPlan;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::centres::PackedCentres;
use crate::kernel::matrix::Matrix;
use crate::nearest::Depth;
use crate::stats::quantiles::{SCORES, scores};
use crate::stats::scan::TableStats;
use crate::table::{Block, Pass, RowState, Table, Workspace};
use serde::{Deserialize, Serialize};

/// Costs are binned by their exponent and two further bits.
const BIN_SHIFT: u32 = 21;

/// Keeps a cost finite in `f32`.
const MOST_COST: f32 = 1e38;

/// A plan that draws about `size` rows: half by weight, and half by their cost around `rough`
/// centres. The second half keeps heavy tails and rare clusters.
pub(crate) fn plan(
    table: &mut Table,
    stats: &TableStats,
    bottom_k: &BottomK,
    rough: &Matrix,
    size: usize,
) -> Result<SamplingPlan> {
    let pass = Sensitivity { role: bottom_k.role, centres: PackedCentres::new(rough) };
    let per_cost = chance_per_cost(&table.run(&pass)?, size as f64 / 2.0);
    Ok(SamplingPlan { per_cost, ..bottom_k.uniform_plan(stats, size / 2) })
}

/// The chance per unit of cost that draws `rows` rows, given how many fall in each bin of cost.
fn chance_per_cost(counts: &[u64], mut rows: f64) -> f64 {
    let filled = (0u32..).zip(counts).filter(|&(bin, &count)| bin > 0 && count > 0);
    let bins = Vec::from_iter(
        filled.map(|(bin, &count)| (f64::from(f32::from_bits(bin << BIN_SHIFT)), count as f64)),
    );
    // A row is drawn once at most, so the costliest rows pass their surplus chances down.
    let mut per_cost = 0.0;
    for (end, &(cost, count)) in bins.iter().enumerate().rev() {
        per_cost = rows / bins[..=end].iter().map(|(cost, count)| cost * count).sum::<f64>();
        if per_cost * cost <= 1.0 {
            break;
        }
        rows -= count;
    }
    per_cost
}

/// Scores each row by its squared distance to the nearest rough centre, and bins the weighted scores.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sensitivity {
    role: u8,
    centres: PackedCentres,
}

impl Pass for Sensitivity {
    const SCREENS: bool = true;
    type Reply = Vec<u64>;

    fn state(&self) -> Option<RowState> {
        Some(SCORES)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, counts: &mut Vec<u64>) -> Result<()> {
        counts.resize(1 << (31 - BIN_SHIFT), 0);
        let reader = block.rows;
        for rows in block.with_role(self.role).chunks(TILE) {
            work.search.load(rows);
            let shortlist = work.search.screen(&reader, &self.centres, None, Depth::Cheapest);
            let scores = scores(block);
            for (&row, distance) in rows.iter().zip(shortlist.upper) {
                let score = (distance * distance).min(MOST_COST);
                scores[row as usize] = score;
                let cost = score * reader.weight(row as usize) as f32;
                counts[(cost.to_bits() >> BIN_SHIFT) as usize] += 1;
            }
        }
        Ok(())
    }
}
