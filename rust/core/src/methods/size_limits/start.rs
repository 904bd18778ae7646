//! Centres and prices from coresets: restarts on a small one, and the best of them on larger ones.

use super::bounds::{Bounds, Units};
use super::descent::FEW_FEATURES;
use super::market::Market;
use super::rounds::most_near_rows;
use super::{MANY_CLUSTERS, Priced, SizeLimits};
use crate::error::Result;
use crate::kernel::algebra::{add_scaled, dot, normalise};
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::runtime::Executor;
use crate::sampling::{PackedSample, Sample};
use crate::seeding::Seeder;
use crate::table::{Sphere, Table};

/// A start gives up a centre with under this share of the least weight.
const TINY_SHARE: f64 = 0.2;

/// A descent on a coreset ends when a step gains less than this share, or less on a larger coreset.
const SAMPLE_TOLERANCE: f64 = 3e-4;

/// The restarts at effort 1, and the most clusters in all of them. With many clusters they differ little.
const RESTARTS: f64 = 7.0;
const RESTART_CLUSTERS: f64 = 256.0;

/// Each coreset is this much larger than the last, and takes this much fewer restarts.
const GROWTH: usize = 4;

/// The first coreset has this many rows for each cluster, and for a few more. More judge restarts better.
const ROWS_PER_CLUSTER: usize = 32;
const EXTRA_CLUSTERS: usize = 8;

/// Many clusters have no restarts, and need a coreset only if the table does not fit in a market.
const ROWS_PER_MANY: usize = 128;

/// The mean weight of its rows, in whole units. More are truer, and take more paths to move.
const UNITS_PER_ROW: usize = 4;

/// Many centres are replaced by those of equal parts if this share of the weight is misplaced. With few features
/// weight must cross many clusters, so each feature fewer than the second figure allows less.
const MOST_MISPLACED: f64 = 0.35;
const MANY_FEATURES: f64 = 12.0;

/// The power iterations that find the direction in which a part is halved.
const POWER_STEPS: usize = 3;

pub(super) struct Starter<'a> {
    pub prepared: &'a Prepared,
    pub limits: SizeLimits,
    pub sphere: Option<Sphere>,
}

struct UnitCoreset {
    packed: PackedSample,
    weights: Vec<Units>,
}

impl Starter<'_> {
    /// A start from centres that misplace this share of the weight, and the share of the rows that may have to move from it.
    /// With no effort, the centres are only priced.
    pub fn start(
        &self,
        table: &mut Table,
        mut centres: Matrix,
        misplaced: f64,
        effort: Option<f64>,
    ) -> Result<(Priced, f64)> {
        let (k, executor, rows) =
            (centres.len(), table.executor, self.prepared.stats.members.rows as usize);
        let is_few = k as f64 <= MANY_CLUSTERS as f64 * effort.unwrap_or(1.0).max(1.0);
        let restarts = effort
            .filter(|_| is_few)
            .map_or(0.0, |effort| effort * RESTARTS.min(RESTART_CLUSTERS / k as f64));
        let most = most_near_rows(k, table.width());
        let first =
            if is_few { ROWS_PER_CLUSTER * (k + EXTRA_CLUSTERS) } else { ROWS_PER_MANY * k }
                .min(most);
        let allowed = MOST_MISPLACED * (table.width() as f64 / MANY_FEATURES).min(1.0).powi(2);
        if effort.is_some() && !is_few && misplaced > allowed {
            let sample = self.prepared.sample_of(table, &self.prepared.bottom_k, most)?.sample;
            centres = self.equal_parts(&sample, k, executor)?;
        }
        if !is_few && (rows <= most || most < ROWS_PER_MANY * k) {
            return Ok((Priced::free(centres), 1.0));
        }
        let mut coreset = self.coreset(table, first)?;
        let seeder = Seeder::new(&coreset.packed);
        let restart = |number: usize| {
            let (sample, rng) = (&coreset.packed.sample, &mut Rng::new(self.prepared.seed, number));
            let mut start = match number {
                0 => centres.clone(),
                1 => self.equal_parts(sample, k, executor)?,
                _ => sample.points(&Vec::from_iter(
                    seeder.greedy(k, rng, executor)?.into_iter().cycle().take(k),
                )),
            };
            if effort.is_some() {
                self.reseed_tiny(sample, &mut start, rng, executor)?;
            }
            self.descend(&coreset, Priced::free(start), effort.is_some(), executor)
        };
        let mut found = executor.map(1 + restarts.round() as usize, true, restart)?;
        let by_error = |a: &(f64, Priced), b: &(f64, Priced)| a.0.total_cmp(&b.0);
        let mut size = GROWTH * first;
        while size <= most.min(rows / GROWTH) {
            found.sort_by(by_error);
            found.truncate(found.len().div_ceil(GROWTH));
            coreset = self.coreset(table, size)?;
            let descend =
                |at: usize| self.descend(&coreset, found[at].1.clone(), effort.is_some(), executor);
            (found, size) = (executor.map(found.len(), true, descend)?, GROWTH * size);
        }
        found.sort_by(by_error);
        Ok((found.swap_remove(0).1, if is_few { 0.125 } else { 0.5 }))
    }

    /// The means of `k` parts of equal weight, each split from its sibling across their longest direction.
    fn equal_parts(&self, sample: &Sample, k: usize, executor: &Executor) -> Result<Matrix> {
        let filled = sample.gaps.exist().then(|| sample.all_points());
        let (points, weights) = (filled.as_ref().unwrap_or(&sample.rows), &sample.weights);
        let mut centres = Matrix::zeros(k, points.width());
        let mut rows = Vec::from_iter((0..points.len()).map(|row| (0.0, row)));
        let mut parts = vec![(0..k, 0..rows.len())];
        while let Some((clusters, span)) = parts.pop() {
            executor.check()?;
            let (part, mean) = (&mut rows[span.clone()], &mut centres[clusters.start]);
            let total: f64 = part.iter().map(|row| weights[row.1]).sum();
            mean.fill(0.0);
            part.iter().for_each(|row| add_scaled(mean, &points[row.1], weights[row.1] / total));
            if clusters.len() == 1 {
                continue;
            }
            let farthest = part
                .iter()
                .map(|row| (squared(&points[row.1], mean), row.1))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            let mut direction = points[farthest.map_or(0, |row| row.1)].to_vec();
            add_scaled(&mut direction, mean, -1.0);
            for _ in 0..POWER_STEPS {
                normalise(&mut direction);
                let middle = dot(mean, &direction);
                part.iter_mut().for_each(|row| row.0 = dot(&points[row.1], &direction) - middle);
                direction.fill(0.0);
                part.iter().for_each(|row| {
                    add_scaled(&mut direction, &points[row.1], row.0 * weights[row.1])
                });
            }
            part.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            let (half, mut reached) = (clusters.len() / 2, 0.0);
            let is_before = |row: &&(f64, usize)| {
                reached += weights[row.1];
                reached - weights[row.1] / 2.0 < total * half as f64 / clusters.len() as f64
            };
            // Each cluster keeps a row, if there are enough.
            let last = part.len().saturating_sub(clusters.len() - half);
            let cut = span.start + part.iter().take_while(is_before).count().max(half).min(last);
            parts.push((clusters.start + half..clusters.end, cut..span.end));
            parts.push((clusters.start..clusters.start + half, span.start..cut));
        }
        self.sphere.iter().for_each(|sphere| sphere.project_all(&mut centres));
        Ok(centres)
    }

    /// Moves each centre that has almost no rows to a random row. A few far rows can keep no cluster, and
    /// filling theirs would take vast prices.
    fn reseed_tiny(
        &self,
        sample: &Sample,
        centres: &mut Matrix,
        rng: &mut Rng,
        executor: &Executor,
    ) -> Result<()> {
        let mut sizes = vec![0.0; centres.len()];
        let labels = sample.labels(centres, executor)?;
        labels.iter().zip(&sample.weights).for_each(|(&label, weight)| sizes[label] += weight);
        let least = self.limits.least.max(1.0 - self.limits.most * (centres.len() - 1) as f64);
        let tiny = TINY_SHARE * least * sizes.iter().sum::<f64>();
        for cluster in (0..sizes.len()).filter(|&cluster| sizes[cluster] < tiny) {
            let row = rng.weighted(sample.weights.iter().copied()).unwrap_or(0);
            centres[cluster].copy_from_slice(&sample.points(&[row])[0]);
        }
        Ok(())
    }

    fn descend(
        &self,
        coreset: &UnitCoreset,
        mut priced: Priced,
        may_move: bool,
        executor: &Executor,
    ) -> Result<(f64, Priced)> {
        let (k, UnitCoreset { packed, weights }) = (priced.prices.len(), coreset);
        let bounds = Bounds::new(self.limits, k, weights.iter().sum(), 1);
        let mut market =
            Market::new((&packed.sample, weights), (k, bounds), self.sphere.as_ref(), executor);
        if !may_move {
            market.balance(&mut priced, true)?;
            return Ok((0.0, priced));
        }
        if k > MANY_CLUSTERS
            && priced.centres.width() > FEW_FEATURES
            && priced.prices.iter().all(|&price| price == 0.0)
        {
            market.approach(&mut priced)?;
        }
        let growth =
            (weights.len() as f64 / (ROWS_PER_CLUSTER * (k + EXTRA_CLUSTERS)) as f64).max(1.0);
        Ok((market.descend(&mut priced, SAMPLE_TOLERANCE / growth, false)?.1, priced))
    }

    fn coreset(&self, table: &mut Table, size: usize) -> Result<UnitCoreset> {
        let packed = self.prepared.sample_of(table, &self.prepared.bottom_k, size)?;
        let weights = &packed.sample.weights;
        // A table of few distinct rows needs finer weights, and can afford them.
        let is_uniform = weights.iter().all(|&weight| weight == 1.0);
        let units =
            if is_uniform { weights.len() } else { UNITS_PER_ROW * weights.len().max(size) };
        let per_weight = units as f64 / weights.iter().sum::<f64>();
        // Small whole weights keep the transport from moving slivers. Each carries its rounding to the next.
        let round = |carry: &mut f64, weight: &f64| {
            let whole = (weight * per_weight + *carry).round().max(1.0);
            *carry += weight * per_weight - whole;
            Some(whole as Units)
        };
        Ok(UnitCoreset { weights: weights.iter().scan(0.0, round).collect(), packed })
    }
}
