//! The summary of all earlier rows: weighted cells, of which the nearest merge as in Ward's method.

use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::centres::PackedCentres;
use crate::kernel::distance::squared;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, convert};
use crate::nearest::{Depth, Search};
use crate::runtime::{Executor, memory};
use crate::sampling::{PackedSample, Sample};
use crate::tuning::work::PARALLEL_PASS;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Forgetting leaves a cell this much, so that it keeps its place. A row weighs about 1.
pub(super) const LEAST_WEIGHT: f64 = 1e-100;

/// Beside the heaviest cell, none is taken to weigh less than this share.
const LEAST_SHARE: f64 = 1e-15;

/// Cells merge once there is one too many for each so many.
const SURPLUS: usize = 8;

#[derive(Clone)]
pub(super) struct Cell {
    /// Its mean in working space, padded. A feature that all its rows lack keeps an earlier value.
    pub point: Vec<f64>,
    /// The weighted sums of its rows in working space, and then in each other view of them.
    pub sums: Vec<f64>,
    /// Per feature, the weight of the rows that lack it. It is empty until one does.
    pub lacking: Vec<f64>,
    pub weight: f64,
    pub rows: u64,
    pub cluster: usize,
}

impl Cell {
    /// One with no rows, and with as many sums as this one.
    pub fn empty(&self, point: &[f64], cluster: usize) -> Cell {
        let sums = memory::zeros(self.sums.len());
        Cell { point: point.to_vec(), sums, lacking: Vec::new(), weight: 0.0, rows: 0, cluster }
    }

    pub fn absorb(&mut self, other: &Cell) {
        add_scaled(&mut self.sums, &other.sums, 1.0);
        self.lacking.resize(self.lacking.len().max(other.lacking.len()), 0.0);
        add_scaled(&mut self.lacking, &other.lacking, 1.0);
        (self.weight, self.rows) = (self.weight + other.weight, self.rows + other.rows);
    }

    /// The weight of the rows that have a feature. What is left of a subtraction's rounding is none.
    pub fn present(&self, feature: usize) -> f64 {
        let present = self.weight - self.lacking.get(feature).unwrap_or(&0.0);
        if present > 1e-12 * self.weight { present } else { 0.0 }
    }

    /// Sets `mean` from a view's sums, for each feature that is present.
    pub fn write_mean(&self, view: usize, mean: &mut [f64]) {
        let pairs = mean.iter_mut().zip(&self.sums[view * self.point.len()..]);
        if self.lacking.is_empty() && self.weight > 0.0 {
            return pairs.for_each(|(mean, sum)| *mean = sum / self.weight);
        }
        for (feature, (mean, sum)) in
            pairs.enumerate().filter(|(feature, _)| self.present(*feature) > 0.0)
        {
            *mean = sum / self.present(feature);
        }
    }

    pub fn recentre(&mut self) {
        let mut point = std::mem::take(&mut self.point);
        self.write_mean(0, &mut point);
        self.point = point;
    }
}

/// What joining two weighted points adds to the sum of squares.
pub(super) fn ward_cost((a, a_weight): (&[f64], f64), (b, b_weight): (&[f64], f64)) -> f64 {
    squared(a, b) / (a_weight.recip() + b_weight.recip())
}

#[derive(Clone)]
pub(super) struct Cells {
    pub all: Vec<Cell>,
    pub width: usize,
    /// What the last merge cost. Rows that would add more to a cell get a new one.
    pub merge_cost: f64,
}

impl Cells {
    pub fn forget(&mut self, decay: f64) {
        for cell in self.all.iter_mut().filter(|_| decay > 0.0) {
            let kept = (1.0 - decay).max(LEAST_WEIGHT / cell.weight).min(1.0);
            cell.sums.iter_mut().chain(&mut cell.lacking).for_each(|value| *value *= kept);
            cell.weight *= kept;
        }
        self.merge_cost *= 1.0 - decay;
    }

    pub fn are_finite(&self) -> bool {
        self.all
            .iter()
            .all(|cell| cell.weight.is_finite() && convert::all_within(&cell.sums, f64::MAX))
    }

    pub fn weight(&self) -> f64 {
        self.all.iter().map(|cell| cell.weight).sum()
    }

    pub fn points(&self) -> Matrix {
        Matrix::from_rows(self.width, self.all.iter().map(|cell| &cell.point))
    }

    /// The cells as rows, and the weight that is 1 there.
    pub fn packed(&self) -> (PackedSample, f64) {
        let heaviest = self.all.iter().map(|cell| cell.weight).fold(LEAST_WEIGHT, f64::max);
        let weights =
            self.all.iter().map(|cell| (cell.weight / heaviest).max(LEAST_SHARE)).collect();
        (
            PackedSample::new(Sample {
                rows: self.points(),
                weights,
                hashes: Vec::new(),
                gaps: Gaps::None,
            }),
            heaviest,
        )
    }

    /// One cell for each of these clusters, which keeps its point where it has no values.
    pub fn by_cluster(&self, points: &Matrix) -> Vec<Cell> {
        let mut clusters = Vec::from_iter(
            points.rows().zip(0..).map(|(point, cluster)| self.all[0].empty(point, cluster)),
        );
        self.all.iter().for_each(|cell| clusters[cell.cluster].absorb(cell));
        clusters.iter_mut().for_each(Cell::recentre);
        clusters
    }

    /// For each row, about the two cells that it would cost least to join. `inverse` is of a cell's weight, in
    /// units of the rows' own.
    pub fn cheapest(
        &self,
        rows: &PackedSample,
        inverse: impl Fn(f64) -> f64,
        depth: Depth,
        executor: &Executor,
    ) -> Result<Vec<[u32; 2]>> {
        let points = self.points();
        let mut centres = PackedCentres::new(&points);
        self.all
            .iter()
            .enumerate()
            .for_each(|(place, cell)| centres.set_inverse_weight(place, inverse(cell.weight)));
        let (all, mut found) = (rows.all(), memory::zeros(rows.len()));
        let parallel = rows.len() * points.values().len() > PARALLEL_PASS;
        executor.fold(
            all.chunks(TILE).zip(found.chunks_mut(TILE)),
            parallel,
            Search::default,
            |search, (tile, found): (_, &mut [[u32; 2]])| {
                search.load(tile);
                let shortlist =
                    search.screen(rows, &centres, rows.f32_weights(tile).as_ref(), depth);
                (0..)
                    .zip(found)
                    .for_each(|(lane, two)| *two = [shortlist.first[lane], shortlist.second[lane]]);
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// If there are well over `most` cells, merges the cheapest pairs until there are that many.
    pub fn merge_down(&mut self, most: usize, executor: &Executor) -> Result<()> {
        if self.all.len() <= most + most / SURPLUS {
            return Ok(());
        }
        while self.all.len() > most {
            let (packed, heaviest) = self.packed();
            let found = self.cheapest(
                &packed,
                |weight| (heaviest / weight).min(LEAST_SHARE.recip()),
                Depth::RunnerUp,
                executor,
            )?;
            // Costs are not negative, so their bits are in the same order.
            let entry = |all: &[Cell], a: usize, b: usize| {
                Reverse((
                    ward_cost((&all[a].point, all[a].weight), (&all[b].point, all[b].weight))
                        .to_bits(),
                    a,
                    b,
                ))
            };
            let len = self.all.len();
            let partner = |cell: usize| {
                found[cell]
                    .into_iter()
                    .map(|other| other as usize)
                    .find(|&other| other != cell && other < len)
            };
            let mut pairs = BinaryHeap::from_iter(
                (0..len)
                    .map(|cell| entry(&self.all, cell, partner(cell).unwrap_or((cell + 1) % len))),
            );
            // A merged cell has no partner of its own until the next search, so one takes only so many steps.
            let (mut heirs, mut left) = (Vec::from_iter(0..len), (len - most).min(len / 3));
            while let Some(old @ Reverse((cost, a, b))) = pairs.pop().filter(|_| left > 0) {
                let [a, b] = [a, b].map(|cell| {
                    std::iter::successors(Some(cell), |&at| (heirs[at] != at).then(|| heirs[at]))
                        .last()
                        .unwrap_or(cell)
                });
                if a != b && entry(&self.all, a, b) != old {
                    pairs.push(entry(&self.all, a, b));
                } else if let Ok([first, second]) = self.all.get_disjoint_mut([a, b]) {
                    first.cluster =
                        if second.weight > first.weight { second.cluster } else { first.cluster };
                    first.absorb(second);
                    first.recentre();
                    (heirs[b], left, self.merge_cost) = (a, left - 1, f64::from_bits(cost));
                }
            }
            let mut is_kept = heirs.iter().enumerate().map(|(cell, &heir)| cell == heir);
            self.all.retain(|_| is_kept.next() == Some(true));
        }
        Ok(())
    }
}
