//! The passes that assign rows to their nearest prototype and then ask something of each cluster.
//!
//! Several restarts share each pass, so that a row is read and packed once for all of them.

use crate::error::Result;
use crate::kernel::centres::PackedCentres;
use crate::kernel::matrix::Matrix;
use crate::kernel::total::Total;
use crate::kernel::{TILE, distance};
use crate::nearest::Depth;
use crate::runtime::Merge;
use crate::runtime::memory;
use crate::runtime::slots::Slots;
use crate::table::{Block, Pass, Table, Workspace, role};
use serde::{Deserialize, Serialize};

/// The best row so far for some place. A tie goes to the higher hash.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BestRow {
    pub score: f64,
    pub hash: u64,
    /// Empty until a row is found.
    pub values: Vec<f64>,
}

impl Default for BestRow {
    fn default() -> Self {
        BestRow::NONE
    }
}

impl BestRow {
    pub(super) const NONE: BestRow =
        BestRow { score: f64::NEG_INFINITY, hash: 0, values: Vec::new() };

    pub fn exists(&self) -> bool {
        !self.values.is_empty()
    }

    /// Takes this score and hash if they are better, and says whether they were.
    #[inline]
    pub fn is_beaten_by(&mut self, score: f64, hash: u64) -> bool {
        let beaten = score >= self.score && (score > self.score || hash > self.hash);
        if beaten {
            (self.score, self.hash) = (score, hash);
        }
        beaten
    }

    #[inline]
    pub fn offer(&mut self, score: f64, hash: u64, values: &[f64]) {
        if self.is_beaten_by(score, hash) {
            self.values.clear();
            memory::reserve(&mut self.values, values.len());
            self.values.extend_from_slice(values);
        }
    }

    /// Takes the row that this process's threads kept in common, if they kept one.
    pub fn fill_from(&mut self, shared: BestRow) {
        if shared.exists() {
            *self = shared;
        }
    }
}

impl Merge for BestRow {
    fn merge(&mut self, other: BestRow) {
        self.offer(other.score, other.hash, &other.values);
    }
}

/// The rows that were found, with their clusters.
pub(crate) fn found(rows: &[BestRow]) -> impl Iterator<Item = (usize, &BestRow)> {
    rows.iter().enumerate().filter(|(_, row)| row.exists())
}

/// A tile of rows, labelled by one restart's prototypes.
struct LabelledTile<'a> {
    restart: usize,
    rows: &'a [u32],
    values: &'a Matrix,
    labels: &'a [u32; TILE],
    weights: &'a [f64; TILE],
}

/// Calls `each` for every tile of the rows with this role, once for each restart. Candidates come as
/// the points that they would be, without gaps.
fn for_each_labelling(
    block: &Block,
    work: &mut Workspace,
    role: u8,
    restarts: &[PackedCentres],
    mut each: impl FnMut(LabelledTile),
) -> Result<()> {
    for rows in block.with_role(role).chunks(TILE) {
        block.executor.check()?;
        work.search.load(rows);
        block.rows.exact(rows, &mut work.exact);
        if role == role::CANDIDATE {
            block.rows.space.gaps.fill(&mut work.exact);
        }
        let weights = &block.rows.weights(rows);
        for (restart, centres) in restarts.iter().enumerate() {
            let labels = &work.search.nearest(&block.rows, centres, Depth::Cheapest).labels;
            each(LabelledTile { restart, rows, values: &work.exact, labels, weights });
        }
    }
    Ok(())
}

fn packed(restarts: &[&Matrix]) -> Vec<PackedCentres> {
    restarts.iter().map(|points| PackedCentres::new(points)).collect()
}

/// Which row of a cluster is best, by its distance from the cluster's reference point.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Goal {
    Farthest,
    Nearest,
}

/// For each restart, finds each cluster's best candidate row.
///
/// A row's score is how much better it is than the cluster's incumbent, in squared distance.
#[derive(Serialize, Deserialize)]
pub(crate) struct BestRows {
    restarts: Vec<PackedCentres>,
    references: Vec<Matrix>,
    /// If this is empty, the incumbents are the prototypes.
    incumbents: Vec<Matrix>,
    goal: Goal,
    /// Each restart's best rows. A thread keeps only the scores of its own best, to lock these rarely.
    shared: Vec<Slots<BestRow>>,
}

impl BestRows {
    /// Each restart has its prototypes, and a reference point for each of them.
    pub fn new(restarts: &[&Matrix], references: &[Matrix], goal: Goal) -> BestRows {
        let references = references.to_vec();
        let shared = restarts.iter().map(|points| Slots::new(points.len())).collect();
        BestRows { restarts: packed(restarts), references, incumbents: Vec::new(), goal, shared }
    }

    pub fn against(self, incumbents: Vec<Matrix>) -> BestRows {
        BestRows { incumbents, ..self }
    }
}

impl Pass for BestRows {
    const SCREENS: bool = true;
    type Reply = Vec<Vec<BestRow>>;

    fn run(&self, block: &mut Block, work: &mut Workspace, best: &mut Self::Reply) -> Result<()> {
        if best.is_empty() {
            best.extend(self.references.iter().map(|points| vec![BestRow::NONE; points.len()]));
        }
        let sign = match self.goal {
            Goal::Farthest => 1.0,
            Goal::Nearest => -1.0,
        };
        let mut beyond = [0.0; TILE];
        for_each_labelling(block, work, role::CANDIDATE, &self.restarts, |tile| {
            let prototypes = &self.restarts[tile.restart].points;
            let incumbents = self.incumbents.get(tile.restart).unwrap_or(prototypes);
            let references = &self.references[tile.restart];
            distance::beyond_labelled(
                tile.values,
                tile.labels,
                incumbents,
                references,
                &mut beyond,
            );
            let best = &mut best[tile.restart];
            for (lane, &row) in tile.rows.iter().enumerate() {
                let (cluster, hash) = (tile.labels[lane] as usize, block.hash[row as usize]);
                let score = sign * beyond[lane];
                if best[cluster].is_beaten_by(score, hash) {
                    self.shared[tile.restart].lock(cluster).offer(score, hash, &tile.values[lane]);
                }
            }
        })
    }

    fn finish(&self, best: &mut Self::Reply) {
        for (best, shared) in best.iter_mut().zip(&self.shared) {
            best.iter_mut().zip(shared.take()).for_each(|(best, shared)| best.fill_from(shared));
        }
    }
}

/// For each restart, the untrimmed rows' sum of squares to their nearest prototypes.
pub(crate) fn sums_of_squares(table: &mut Table, restarts: &[&Matrix]) -> Result<Vec<f64>> {
    Ok(table.run(&RestartCosts { restarts: packed(restarts) })?.iter().map(Total::value).collect())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RestartCosts {
    restarts: Vec<PackedCentres>,
}

impl Pass for RestartCosts {
    const SCREENS: bool = true;
    type Reply = Vec<Total>;

    fn run(&self, block: &mut Block, work: &mut Workspace, costs: &mut Vec<Total>) -> Result<()> {
        costs.resize_with(self.restarts.len(), Total::default);
        let mut distances = [0.0; TILE];
        for_each_labelling(block, work, role::UNTRIMMED, &self.restarts, |tile| {
            let prototypes = &self.restarts[tile.restart].points;
            distance::to_labelled(tile.values, tile.labels, prototypes, &mut distances);
            costs[tile.restart].add(&distances[..tile.rows.len()], tile.weights);
        })
    }
}
