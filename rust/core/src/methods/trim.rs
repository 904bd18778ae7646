//! Barring isolated rows from being prototypes.

use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::rows::Table;
use crate::rows::block::{Block, role};
use crate::rows::pilot::Pilot;
use crate::rows::quantiles::{self, Ranked};
use crate::rows::reader::Workspace;
use crate::rows::survey::Census;
use crate::rows::table::Pass;
use serde::{Deserialize, Serialize};

/// The rows that isolation is measured against. Each costs one distance per row of the table.
const LANDMARKS: usize = 1024;

/// Bars the `share` of the rows that must reach farthest to find that share of the other rows.
/// Rows tied with one that stays are not barred.
pub(crate) fn bar_isolated(
    table: &mut Table,
    census: &Census,
    pilot: &Pilot,
    share: f64,
) -> Result<()> {
    let barred = ((share * census.rows as f64 - 1e-9).ceil() as u64).min(census.rows - 1);
    if barred == 0 {
        return Ok(());
    }
    let sample = match census.rows as usize {
        ..=LANDMARKS => pilot.everything(table)?,
        _ => pilot.uniform(census, LANDMARKS).draw(table, 1.0, None)?.sample(1.0),
    };
    // In these units the sample weighs as much as it has rows, copies included.
    let size = census.rows.min(LANDMARKS as u64) as f64;
    let per_weight = size / sample.weights.iter().sum::<f64>();
    let masses = sample.weights.iter().map(|weight| weight * per_weight).collect();
    let needed = (share * size - 1e-9).ceil() - 1e-6;
    table.run(&Isolation { landmarks: sample.rows, hashes: sample.hashes, masses, needed })?;
    let limit = quantiles::select(table, Ranked::Scores, &[(0, census.rows - 1 - barred)])?[0];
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

    fn run(&self, block: &mut Block, work: &mut Workspace, _: &mut ()) -> Result<()> {
        let mut near = Vec::new();
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.team.check()?;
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
                block.due[row as usize] = self.radius(&mut near) as f32;
            }
        }
        Ok(())
    }

    fn merge(&self, _: &mut (), _: ()) {}
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Bar {
    limit: f32,
}

impl Pass for Bar {
    const NAME: &str = "bar";
    type Reply = ();

    fn run(&self, block: &mut Block, _: &mut Workspace, _: &mut ()) -> Result<()> {
        for (role, _) in
            block.role.iter_mut().zip(block.due.iter()).filter(|(_, score)| **score > self.limit)
        {
            *role = (*role).min(role::MEMBER);
        }
        Ok(())
    }

    fn merge(&self, _: &mut (), _: ()) {}
}
