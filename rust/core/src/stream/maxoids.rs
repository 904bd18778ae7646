//! Online k-maxoids (Sifa and Bauckhage): the prototypes so far and the new rows are the candidates.

use super::batch::Chunk;
use super::cells::Cells;
use crate::error::Result;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::methods::exemplar::Prototypes;
use crate::methods::exemplar::best_row::BestRow;
use crate::methods::exemplar::maxoids::{accept_in_turn, means_of_others};
use crate::model::Model;
use crate::runtime::Executor;

/// A prototype gives way once only this share of its batch's weight is remembered. If no new row is in its
/// cluster, that must also have under this share of an average cluster's weight.
const FADED: f64 = 0.1;

/// Each step spreads the prototypes, so they end. This only guards against rounding.
const MOST_STEPS: usize = 1000;

#[derive(Clone)]
pub(super) struct Maxoids {
    /// Their `hashes` are their positions among all rows seen.
    prototypes: Prototypes,
    /// In input units.
    pub rows: Vec<Vec<f64>>,
    remembered: Vec<f64>,
}

impl Maxoids {
    pub fn new(model: &Model, rows: &[f64], positions: &[f64]) -> Maxoids {
        let hashes = positions.iter().map(|&position| position as u64).collect();
        let rows = rows.chunks(model.space.width).map(<[f64]>::to_vec).collect();
        Maxoids {
            prototypes: Prototypes { points: model.points().clone(), hashes },
            rows,
            remembered: vec![1.0; model.clusters()],
        }
    }

    pub fn points(&self) -> &Matrix {
        &self.prototypes.points
    }

    pub fn positions(&self) -> &[u64] {
        &self.prototypes.hashes
    }

    pub fn age(&mut self, decay: f64) {
        self.remembered.iter_mut().for_each(|share| *share *= 1.0 - decay);
    }

    /// Lets these rows, which come after so many others, take the place of prototypes or add to them.
    pub fn meet(
        &mut self,
        chunk: &Chunk,
        cells: &mut Cells,
        (wanted, seen): (usize, u64),
        executor: &Executor,
    ) -> Result<()> {
        let rows = &chunk.packed.sample.rows;
        let candidates = Vec::from_iter((0..rows.len()).filter(|&row| chunk.are_candidates[row]));
        let offer = |row: usize| BestRow {
            score: 0.0,
            hash: seen + chunk.positions[row] as u64,
            values: rows[row].to_vec(),
        };
        let before = self.prototypes.hashes.clone();
        let mut labels = chunk.packed.labels(self.points(), executor)?;
        let mut has_rows = vec![false; self.rows.len()];
        candidates.iter().for_each(|&row| has_rows[labels[row]] = true);

        // Missing prototypes, and those that the rows have left, go to the rows that are farthest from any.
        let least = FADED * cells.weight() / wanted as f64;
        let is_left = |&cluster: &usize| {
            !has_rows[cluster]
                && self.remembered[cluster] < FADED
                && cells.all[cluster].weight < least
        };
        let places =
            Vec::from_iter((0..self.rows.len()).filter(is_left).chain(self.rows.len()..wanted));
        let mut distances = Vec::from_iter(
            candidates.iter().map(|&row| squared(&rows[row], &self.points()[labels[row]])),
        );
        let mut points = Vec::from_iter(self.points().rows().map(<[f64]>::to_vec));
        for cluster in places {
            executor.check()?;
            let farthest =
                (0..candidates.len()).max_by(|&a, &b| distances[a].total_cmp(&distances[b]));
            let Some(row) =
                farthest.filter(|&at| distances[at] > 0.0).map(|at| offer(candidates[at]))
            else {
                break;
            };
            for (distance, &other) in distances.iter_mut().zip(&candidates) {
                *distance = distance.min(squared(&rows[other], &row.values));
            }
            if cluster == points.len() {
                cells.all.push(cells.all[0].empty(&row.values, cluster));
                points.push(Vec::new());
                self.prototypes.hashes.push(0);
            }
            (points[cluster], self.prototypes.hashes[cluster]) = (row.values, row.hash);
        }
        self.prototypes.points = Matrix::from_rows(rows.width(), points.iter());

        for step in 0..MOST_STEPS {
            if step > 0 || self.prototypes.hashes != before {
                labels = chunk.packed.labels(self.points(), executor)?;
            }
            let is_alone = points.len() == 1;
            let others =
                if is_alone { mean_with(chunk, cells) } else { means_of_others(self.points()) };
            let mut proposals = vec![BestRow::default(); points.len()];
            for &row in &candidates {
                let (best, score) =
                    (&mut proposals[labels[row]], squared(&rows[row], &others[labels[row]]));
                if score > best.score {
                    *best = BestRow { score, ..offer(row) };
                }
            }
            let mut has_changed = false;
            for (cluster, best) in proposals.iter().enumerate().filter(|(_, best)| best.exists()) {
                let has_faded = before.get(cluster) == Some(&self.prototypes.hashes[cluster])
                    && self.remembered[cluster] < FADED;
                if has_faded || (is_alone && best.score > squared(&self.points()[0], &others[0])) {
                    self.prototypes.replace(cluster, best);
                    has_changed = true;
                }
            }
            if !has_changed && (is_alone || !accept_in_turn(&mut self.prototypes, &proposals)) {
                break;
            }
        }

        self.rows.resize(points.len(), Vec::new());
        self.remembered.resize(points.len(), 1.0);
        for (cluster, hash) in self.prototypes.hashes.iter().enumerate() {
            if before.get(cluster) != Some(hash) {
                (self.rows[cluster], self.remembered[cluster]) =
                    (chunk.input(&[(hash - seen) as usize]).to_flat(), 1.0);
            }
        }
        Ok(())
    }
}

/// The mean of the one cell and these rows.
fn mean_with(chunk: &Chunk, cells: &Cells) -> Matrix {
    let (mut mean, mut total) = (cells.points(), cells.weight());
    for (row, weight) in chunk.packed.sample.rows.rows().zip(&chunk.weights) {
        total += weight;
        crate::kernel::gaps::approach_present(&mut mean[0], row, weight / total);
    }
    mean
}
