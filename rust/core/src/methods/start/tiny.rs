//! Random swap on a table so small that measuring every row again costs less than keeping bounds would.

use super::level::Settled;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::set_bits;
use crate::kernel::simd::dispatch;
use crate::random::Rng;
use crate::runtime::Executor;
use crate::sampling::Sample;
use crate::tuning::work::PARALLEL_PASS;

/// The most rows × clusters × (features + 2), and the most clusters. With more, a swap stirs few of the rows.
const MOST_WORK: usize = 60_000;
const MOST_CLUSTERS: usize = 12;

/// About k² swaps in a row may fail. A problem with `rows · k²` under this has few equilibria, and often comes by
/// the thousand as the groups of a frame, so it gets that much fewer, down to the second figure.
const FEW_EQUILIBRIA: f64 = 3700.0;
const LEAST_PATIENCE: f64 = 3.0;

/// All swaps together are at most this many times those.
const SWAPS_PER_FAILURE: usize = 3;

const LANES: usize = 16;
type Lanes = [f64; LANES];

/// Running means gather rounding, which could keep rows moving for ever.
const MOST_SWEEPS: usize = 50;

/// A repair is given up when this many more sweeps like its last could not make the swap pay.
const HOPEFUL_SWEEPS: f64 = 3.0;

/// A swap must lower the sum of squares to this share, and a row must leave this share of its cluster.
const BETTER: f64 = 1.0 - 1e-9;
const LEAST_REST: f64 = 1e-9;

/// The result of each chain, if the sample is that small.
pub(super) fn search(
    sample: &Sample,
    clusters: usize,
    (chains, effort): (usize, f64),
    seed: u64,
    executor: &Executor,
) -> Option<Result<Vec<Settled>>> {
    let (rows, pairs) = (sample.rows.len(), (clusters * clusters) as f64);
    let work = rows * clusters * (sample.rows.width() + 2);
    (!sample.gaps.exist() && work <= MOST_WORK && clusters <= MOST_CLUSTERS).then(|| {
        let size = (effort.max(1.0) * rows as f64 * pairs / FEW_EQUILIBRIA).min(1.0);
        let patience = (effort * (pairs * size).max(LEAST_PATIENCE)) as usize;
        let tiny = Tiny::new(sample);
        let chain =
            |chain: usize| tiny.chain(clusters, patience, &mut Rng::new(seed, chain), executor);
        executor.map(chains, 8 * work.saturating_mul(patience) > PARALLEL_PASS, chain)
    })
}

/// The rows in blocks, each stored by column. Spare lanes have no weight.
struct Tiny<'a> {
    sample: &'a Sample,
    columns: Vec<Lanes>,
    weights: Vec<Lanes>,
}

#[derive(Clone)]
struct Partition {
    means: Matrix,
    weights: Vec<f64>,
    labels: Vec<[usize; LANES]>,
    /// Each row's part of the sum of squares, when it was last measured.
    costs: Vec<Lanes>,
}

impl<'a> Tiny<'a> {
    fn new(sample: &'a Sample) -> Self {
        let (blocks, width) = (sample.rows.len().div_ceil(LANES), sample.rows.width());
        let (mut columns, mut weights) =
            (vec![[0.0; LANES]; blocks * width], vec![[0.0; LANES]; blocks]);
        for (row, values) in sample.rows.rows().enumerate() {
            let block = &mut columns[row / LANES * width..][..width];
            block.iter_mut().zip(values).for_each(|(column, value)| column[row % LANES] = *value);
            weights[row / LANES][row % LANES] = sample.weights[row];
        }
        Tiny { sample, columns, weights }
    }

    /// Seeds by k-means++. Then each swap moves one mean to a row that is drawn by its cost.
    fn chain(
        &self,
        clusters: usize,
        patience: usize,
        rng: &mut Rng,
        executor: &Executor,
    ) -> Result<Settled> {
        let (rows, blocks) = (&self.sample.rows, self.weights.len());
        let (means, labels) = (Matrix::zeros(clusters, rows.width()), vec![[0; LANES]; blocks]);
        let mut best =
            Partition { means, weights: vec![0.0; clusters], labels, costs: self.weights.clone() };
        let draw = |costs: &[Lanes], rng: &mut Rng| {
            rng.weighted(costs.as_flattened().iter().copied()).unwrap_or(0)
        };
        for cluster in 0..clusters {
            best.means[cluster].copy_from_slice(&rows[draw(&best.costs, rng)]);
            self.assign(&mut best, cluster + 1);
        }
        let mut least = self.settle(&mut best, f64::INFINITY);
        let (mut trial, mut failures) = (best.clone(), 0);
        for swap in 0..SWAPS_PER_FAILURE * patience {
            if failures >= patience || clusters == 1 {
                break;
            } else if swap % 64 == 63 {
                executor.check()?;
            }
            trial.means.values_mut().copy_from_slice(best.means.values());
            trial.means[rng.below(clusters)].copy_from_slice(&rows[draw(&best.costs, rng)]);
            self.assign(&mut trial, clusters);
            let cost = self.settle(&mut trial, least);
            failures += 1;
            if cost < least * BETTER {
                (least, failures) = (cost, 0);
                std::mem::swap(&mut best, &mut trial);
            }
        }
        Ok(Settled { cost: least, means: best.means })
    }

    #[inline(always)]
    fn distances(&self, block: usize, point: &[f64]) -> Lanes {
        let (width, mut sums) = (self.sample.rows.width(), [0.0; LANES]);
        for (column, centre) in self.columns[block * width..][..width].iter().zip(point) {
            (0..LANES)
                .for_each(|lane| sums[lane] += (column[lane] - centre) * (column[lane] - centre));
        }
        sums
    }

    /// Gives each row to the nearest of the first so many means.
    fn assign(&self, partition: &mut Partition, clusters: usize) {
        let Partition { means, labels, costs, .. } = partition;
        dispatch!(_s => for (block, (labels, costs)) in labels.iter_mut().zip(costs).enumerate() {
            let (mut least, mut nearest) = ([f64::INFINITY; LANES], [0; LANES]);
            for cluster in 0..clusters {
                let distances = self.distances(block, &means[cluster]);
                for lane in 0..LANES {
                    nearest[lane] = if distances[lane] < least[lane] { cluster } else { nearest[lane] };
                    least[lane] = if distances[lane] < least[lane] { distances[lane] } else { least[lane] };
                }
            }
            (*labels, *costs) = (nearest, std::array::from_fn(|lane| least[lane] * self.weights[block][lane]));
        })
    }

    /// Moves the means to their rows', and then rows by Hartigan's rule. Returns the sum of squares, or infinity
    /// once that has no hope of getting under `goal`.
    fn settle(&self, partition: &mut Partition, goal: f64) -> f64 {
        let Partition { means, weights, labels, .. } = partition;
        let (rows, width) = (&self.sample.rows, self.sample.rows.width());
        weights.fill(0.0);
        means.values_mut().fill(0.0);
        for ((row, weight), &label) in
            rows.rows().zip(&self.sample.weights).zip(labels.as_flattened())
        {
            weights[label] += weight;
            means[label]
                .iter_mut()
                .zip(&row[..width])
                .for_each(|(sum, value)| *sum += weight * value);
        }
        for (mean, weight) in means.rows_mut().zip(&*weights).filter(|(_, weight)| **weight > 0.0) {
            mean[..width].iter_mut().for_each(|sum| *sum /= weight);
        }
        for _ in 0..MOST_SWEEPS {
            let (cost, gain) = self.sweep(partition);
            if gain == 0.0 {
                return cost;
            } else if cost - HOPEFUL_SWEEPS * gain > goal {
                return f64::INFINITY;
            }
        }
        self.sweep(partition).0
    }

    /// Returns about the sum of squares before it, and what it gained.
    fn sweep(&self, partition: &mut Partition) -> (f64, f64) {
        let (mut totals, mut gain) = ([0.0; LANES], 0.0);
        dispatch!(_s => for (block, own) in self.weights.iter().enumerate() {
            let labels = partition.labels[block];
            // Costs are kept as fractions, to spare the divisions.
            let (mut distance, mut home) = ([0.0; LANES], [0.0; LANES]);
            let (mut above, mut below, mut targets) = ([f64::INFINITY; LANES], [1.0; LANES], [0; LANES]);
            for (cluster, (mean, &weight)) in partition.means.rows().zip(&partition.weights).enumerate() {
                let distances = self.distances(block, mean);
                for lane in 0..LANES {
                    let (is_own, over, under) = (labels[lane] == cluster, distances[lane] * weight, weight + own[lane]);
                    let is_cheaper = !is_own & (over * below[lane] < above[lane] * under);
                    distance[lane] = if is_own { distances[lane] } else { distance[lane] };
                    home[lane] = if is_own { weight } else { home[lane] };
                    above[lane] = if is_cheaper { over } else { above[lane] };
                    below[lane] = if is_cheaper { under } else { below[lane] };
                    targets[lane] = if is_cheaper { cluster } else { targets[lane] };
                }
            }
            let mut movers = 0;
            for lane in 0..LANES {
                partition.costs[block][lane] = own[lane] * distance[lane];
                totals[lane] += own[lane] * distance[lane];
                let gains = above[lane] * (home[lane] - own[lane]) < distance[lane] * home[lane] * below[lane];
                movers |= u64::from(gains & (own[lane] > 0.0)) << lane;
            }
            for lane in set_bits(movers) {
                gain += self.try_move(partition, block * LANES + lane, targets[lane]);
            }
        });
        (totals.iter().sum(), gain)
    }

    /// Earlier moves have shifted the means, so the row is measured again. Returns what it gained.
    #[inline(always)]
    fn try_move(&self, partition: &mut Partition, row: usize, to: usize) -> f64 {
        let Partition { means, weights, labels, .. } = partition;
        let (values, weight) =
            (&self.sample.rows[row][..self.sample.rows.width()], self.sample.weights[row]);
        let from = labels.as_flattened()[row];
        let (left, grown) = (weights[from] - weight, weights[to] + weight);
        let squared = |mean: &[f64]| {
            values
                .iter()
                .zip(mean)
                .map(|(value, mean)| (value - mean) * (value - mean))
                .sum::<f64>()
        };
        let (away, towards) = (weight / left, weight / grown);
        let (stay, join) = (
            squared(&means[from]) * weights[from] * away,
            squared(&means[to]) * weights[to] * towards,
        );
        if left <= LEAST_REST * weights[from] || join >= stay * BETTER {
            return 0.0;
        }
        for (cluster, step) in [(from, -away), (to, towards)] {
            means[cluster]
                .iter_mut()
                .zip(values)
                .for_each(|(mean, value)| *mean += (value - *mean) * step);
        }
        (weights[from], weights[to], labels.as_flattened_mut()[row]) = (left, grown, to);
        stay - join
    }
}
