//! The passes that assign rows to their nearest prototype and then ask something of each cluster.
//!
//! Several restarts share each pass, so that a row is read and packed once for all of them.

use super::labelling::{Labelling, label_block};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::total::Total;
use crate::kernel::{TILE, distance, set_bits};
use crate::runtime::Merge;
use crate::runtime::memory;
use crate::runtime::slots::Slots;
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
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
    restarts: Vec<Labelling>,
    /// How many labels each row keeps.
    slots: usize,
    references: Vec<Matrix>,
    /// If this is empty, the incumbents are the prototypes.
    incumbents: Vec<Matrix>,
    goal: Goal,
    /// Each restart's best rows. A thread keeps only the scores of its own best, to lock these rarely.
    shared: Vec<Slots<BestRow>>,
}

impl BestRows {
    /// Each restart has a reference point for each of its prototypes.
    pub fn new(
        (restarts, slots): (Vec<Labelling>, usize),
        references: &[Matrix],
        goal: Goal,
    ) -> BestRows {
        let shared = references.iter().map(|points| Slots::new(points.len())).collect();
        BestRows {
            restarts,
            slots,
            references: references.to_vec(),
            incumbents: Vec::new(),
            goal,
            shared,
        }
    }

    pub fn against(self, incumbents: Vec<Matrix>) -> BestRows {
        BestRows { incumbents, ..self }
    }
}

impl Pass for BestRows {
    const SCREENS: bool = true;
    type Reply = Vec<Vec<BestRow>>;

    fn state(&self) -> Option<RowState> {
        Labelling::state(&self.restarts, self.slots)
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, best: &mut Self::Reply) -> Result<()> {
        if best.is_empty() {
            best.extend(self.references.iter().map(|points| vec![BestRow::NONE; points.len()]));
        }
        let sign = match self.goal {
            Goal::Farthest => 1.0,
            Goal::Nearest => -1.0,
        };
        let mut beyond = [0.0; TILE];
        label_block(block, work, role::CANDIDATE, &self.restarts, |block, tile| {
            let prototypes = &self.restarts[tile.restart].all.points;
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
            for lane in set_bits(tile.lanes) {
                let (cluster, hash) =
                    (tile.labels[lane] as usize, block.hash[tile.rows[lane] as usize]);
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
    let restarts = restarts.iter().map(|points| Labelling::new(points, None, None)).collect();
    Ok(table.run(&RestartCosts { restarts })?.iter().map(Total::value).collect())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RestartCosts {
    restarts: Vec<Labelling>,
}

impl Pass for RestartCosts {
    const SCREENS: bool = true;
    type Reply = Vec<Total>;

    fn run(&self, block: &mut Block, work: &mut Workspace, costs: &mut Vec<Total>) -> Result<()> {
        costs.resize_with(self.restarts.len(), Total::default);
        let mut distances = [0.0; TILE];
        label_block(block, work, role::UNTRIMMED, &self.restarts, |block, tile| {
            let prototypes = &self.restarts[tile.restart].all.points;
            distance::to_labelled(tile.values, tile.labels, prototypes, &mut distances);
            costs[tile.restart].add(&distances[..tile.rows.len()], &block.rows.weights(tile.rows));
        })
    }
}
