//! Barring isolated rows from being prototypes.

use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::sampling::bottom_k::BottomK;
use crate::stats::quantiles::{self, Ranked, SCORES, scores};
use crate::stats::scan::TableStats;
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
use crate::tuning::exemplar::LANDMARKS;
use serde::{Deserialize, Serialize};

/// A sum of masses may fall short of a whole number by this much rounding.
const MASS_ROUNDING: f64 = 1e-6;

/// That share of a count, rounded up, but not for the rounding in a product like `0.07 × 100`.
fn share_of(share: f64, count: f64) -> f64 {
    (share * count - 1e-9).ceil()
}

/// Bars the `⌈share·n⌉` rows that are farthest from their `share·n`-th nearest neighbour, as
/// estimated on landmarks.
/// Rows tied with one that stays are not barred.
pub(crate) fn bar_isolated(
    table: &mut Table,
    stats: &TableStats,
    bottom_k: &BottomK,
    share: f64,
) -> Result<()> {
    let barred = (share_of(share, stats.rows as f64) as u64).min(stats.rows - 1);
    if barred == 0 {
        return Ok(());
    }
    let sample = match stats.rows as usize {
        ..=LANDMARKS => bottom_k.all_rows(table)?,
        _ => bottom_k.uniform_plan(stats, LANDMARKS).sample(table, 1.0)?,
    };
    // In these units the sample weighs as much as it has rows, copies included.
    let size = stats.rows.min(LANDMARKS as u64) as f64;
    let per_weight = size / sample.weights.iter().sum::<f64>();
    let masses = sample.weights.iter().map(|weight| weight * per_weight).collect();
    let needed = share_of(share, size) - MASS_ROUNDING;
    table.run(&Isolation { landmarks: sample.rows, hashes: sample.hashes, masses, needed })?;
    let limit = quantiles::select(table, Ranked::Scores, &[(0, stats.rows - 1 - barred)])?[0];
    table.run(&Bar { limit: limit as f32 })
}

/// Scores each row by the radius that holds the needed mass of landmarks other than itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct Isolation {
    landmarks: Matrix,
    hashes: Vec<u64>,
    masses: Vec<f64>,
    needed: f64,
}

impl Isolation {
    /// `near` holds each landmark's squared distance and mass.
    fn radius(&self, mut near: &mut [(f64, f64)]) -> f64 {
        let mut needed = self.needed;
        loop {
            // Landmarks weigh about 1, so the answer is near this rank.
            let rank = (needed as usize).min(near.len() - 1);
            let (closer, pivot, farther) =
                near.select_nth_unstable_by_key(rank, |landmark| landmark.0.to_bits());
            let mass: f64 = closer.iter().map(|landmark| landmark.1).sum();
            if mass >= needed && !closer.is_empty() {
                near = closer;
            } else if mass + pivot.1 >= needed || farther.is_empty() {
                return pivot.0.sqrt();
            } else {
                needed -= mass + pivot.1;
                near = farther;
            }
        }
    }
}

impl Pass for Isolation {
    const NAME: &str = "isolation";
    type Reply = ();

    fn state(&self) -> Option<RowState> {
        Some(SCORES)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, _: &mut ()) -> Result<()> {
        let mut near = Vec::new();
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.executor.check()?;
            block.rows.distances(rows, &self.landmarks, work);
            for (lane, &row) in rows.iter().enumerate() {
                near.clear();
                near.extend(
                    work.distances
                        .iter()
                        .zip(&self.masses)
                        .map(|(lanes, &mass)| (lanes[lane], mass)),
                );
                if let Ok(itself) = self.hashes.binary_search(&block.hash[row as usize]) {
                    near[itself].1 = (near[itself].1 - 1.0).max(0.0);
                }
                scores(block)[row as usize] = self.radius(&mut near) as f32;
            }
        }
        Ok(())
    }

    fn merge(&self, _: &mut (), _: ()) {}
}

/// Bars the rows whose score is over the limit.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bar {
    limit: f32,
}

impl Pass for Bar {
    const NAME: &str = "bar";
    type Reply = ();

    fn state(&self) -> Option<RowState> {
        Some(SCORES)
    }

    fn run(&self, block: &mut Block, _: &mut Workspace, _: &mut ()) -> Result<()> {
        for row in 0..block.role.len() {
            if scores(block)[row] > self.limit {
                block.role[row] = block.role[row].min(role::MEMBER);
            }
        }
        Ok(())
    }

    fn merge(&self, _: &mut (), _: ()) {}
}
