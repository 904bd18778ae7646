//! Finding particular rows: those nearest to a start, and those with the prototypes' hashes.

use super::Prototypes;
use super::best_row::BestRow;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::distance::squared;
use crate::kernel::matrix::{Matrix, by_coordinates};
use crate::random::Prehashed;
use crate::runtime::Merge;
use crate::table::{Block, Pass, Table, TileFacts, TilePass, Workspace, role};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// Starts that keep wanting the same rows are placed one per pass. After this many passes each
/// chooses from its own share of the rows, which is quick but not the nearest.
const CONTESTED_PASSES: usize = 8;

/// Distinct candidate rows, one near each point. Earlier points choose first, and points are left
/// out once the candidates run out.
pub(crate) fn nearest_rows(table: &mut Table, points: &Matrix) -> Result<Prototypes> {
    let mut found = Prototypes { points: points.clone(), hashes: vec![0; points.len()] };
    let mut waiting = Vec::from_iter(0..points.len());
    let mut placed = Vec::new();
    for pass in 0.. {
        let taken = found.points.select(&placed);
        let shared_out = pass >= CONTESTED_PASSES;
        let nearest =
            table.run(&NearestRows { points: points.select(&waiting), taken, shared_out })?;
        let before = waiting.len();
        let mut nearest = nearest.iter();
        waiting.retain(|&point| {
            let Some(row) = nearest.next().filter(|row| row.exists()) else {
                return true;
            };
            let taken =
                placed.iter().any(|&other| squared(&found.points[other], &row.values) == 0.0);
            if !taken {
                found.replace(point, row);
                placed.push(point);
            }
            taken
        });
        if waiting.is_empty() || waiting.len() == before {
            break;
        }
    }
    let kept =
        Vec::from_iter((0..points.len()).filter(|point| waiting.binary_search(point).is_err()));
    let hashes = kept.iter().map(|&point| found.hashes[point]).collect();
    Ok(Prototypes { points: found.points.select(&kept), hashes })
}

/// Finds the free candidate row that is nearest to each point.
#[derive(Serialize, Deserialize)]
pub(crate) struct NearestRows {
    points: Matrix,
    /// Rows at no distance from these are not free, even if their input values differ.
    taken: Matrix,
    /// Whether each point chooses only from its own share of the rows, by their hashes.
    shared_out: bool,
}

impl TilePass for NearestRows {
    const ROLE: u8 = role::CANDIDATE;
    type Reply = Vec<BestRow>;

    fn tile(
        &self,
        rows: TileFacts,
        work: &mut Workspace,
        nearest: &mut Vec<BestRow>,
    ) -> Result<()> {
        let (count, mut to_taken) = (self.points.len(), Vec::new());
        nearest.resize(count, BestRow::NONE);
        rows.gaps.fill(&mut work.exact);
        work.measure(&self.points);
        work.columns.distances(&self.taken, &mut to_taken);
        let is_free = |&(lane, _): &(usize, _)| to_taken.iter().all(|lanes| lanes[lane] > 0.0);
        for (lane, &hash) in rows.hashes.iter().enumerate().filter(is_free) {
            let owner = (hash % count as u64) as usize;
            for point in if self.shared_out { owner..owner + 1 } else { 0..count } {
                nearest[point].offer(-work.distances[point][lane], hash, &work.exact[lane]);
            }
        }
        Ok(())
    }
}

/// Finds a candidate row with each of these hashes: its position and its input values.
#[derive(Serialize, Deserialize)]
pub(crate) struct Locate {
    /// The place of each in the reply.
    places: HashMap<u64, usize, Prehashed>,
    role: u8,
}

impl Locate {
    /// The hashes must differ.
    pub fn new(hashes: &[u64]) -> Locate {
        Locate::among(role::CANDIDATE, hashes)
    }

    /// The same among the rows with at least this role.
    pub fn among(role: u8, hashes: &[u64]) -> Locate {
        Locate { places: hashes.iter().copied().zip(0..).collect(), role }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Located {
    is_kept: bool,
    pub position: u64,
    /// Empty until the row is found. A gap is minus infinity.
    pub values: Vec<f64>,
}

impl Located {
    const NOWHERE: Located = Located { is_kept: false, position: u64::MAX, values: Vec::new() };
}

impl Merge for Located {
    /// Scaling can make different rows equal. A kept one stands for them, or else the largest, and then its first copy.
    fn merge(&mut self, other: Located) {
        let order = other
            .is_kept
            .cmp(&self.is_kept)
            .then(by_coordinates(&other.values, &self.values))
            .then(self.position.cmp(&other.position));
        if !other.values.is_empty() && order.is_gt() {
            *self = other;
        }
    }
}

impl Pass for Locate {
    type Reply = Vec<Located>;

    fn run(&self, block: &mut Block, work: &mut Workspace, found: &mut Vec<Located>) -> Result<()> {
        found.resize(self.places.len(), Located::NOWHERE);
        let places = &self.places;
        let mut matches = block.with_role(self.role);
        matches.retain(|&row| places.contains_key(&block.hash[row as usize]));
        for rows in matches.chunks(TILE) {
            work.exact.reshape(rows.len(), block.rows.space.width);
            block.rows.source.read(rows, &mut work.exact);
            for (&row, values) in rows.iter().zip(work.exact.rows()) {
                // Adding zero turns -0.0 into 0.0. A gap must be in order too, and equal to another.
                let ordered =
                    |value: &f64| if value.is_nan() { f64::NEG_INFINITY } else { value + 0.0 };
                let values = values.iter().map(ordered).collect();
                let position = block.rows.position + u64::from(row);
                let is_kept = block.role[row as usize] == role::KEPT;
                found[places[&block.hash[row as usize]]].merge(Located {
                    is_kept,
                    position,
                    values,
                });
            }
        }
        Ok(())
    }
}
