//! Centres and prices from coresets: restarts on a small one, and the best of them on larger ones.

use super::SizeLimits;
use super::bounds::{Bounds, Units};
use super::subproblem::{ClusterMoments, Division, FreeRows, Priced, Subproblem};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::runtime::Executor;
use crate::sampling::{PackedSample, Sample};
use crate::seeding::Seeder;
use crate::table::{Sphere, Table};
use crate::tuning::sampling::MOST_VALUES;

/// A start gives up a centre with under this share of the least weight.
const TINY_SHARE: f64 = 0.2;

/// A descent on a coreset ends when a step gains less than this share, or less on a larger coreset.
const SAMPLE_TOLERANCE: f64 = 3e-4;

/// The restarts at effort 1, and the most clusters in all of them. With many clusters they differ little.
const RESTARTS: f64 = 7.0;
const RESTART_CLUSTERS: f64 = 256.0;

/// Each coreset is this much larger than the last, and takes this much fewer restarts.
const GROWTH: usize = 4;

/// The mean weight of its rows, in whole units. More are truer, and take more paths to move.
const UNITS_PER_ROW: usize = 2;

/// The first coreset has this many rows for each cluster, and for a few more. More judge restarts better.
const ROWS_PER_CLUSTER: usize = 32;
const EXTRA_CLUSTERS: usize = 8;

/// Masses are whole multiples of this, so that adding and removing rows leaves no rounding behind.
const MASS_GRAIN: f64 = 1.0 / (1 << 24) as f64;

pub(super) struct CoresetSearch<'a> {
    pub prepared: &'a Prepared,
    pub limits: SizeLimits,
    pub typical_cost: f64,
}

struct UnitCoreset {
    packed: PackedSample,
    free: FreeRows,
    weights: Vec<Units>,
    masses: Vec<f64>,
}

impl CoresetSearch<'_> {
    /// The best that these centres and other starts lead to.
    pub fn best(&self, table: &mut Table, centres: Matrix, effort: f64) -> Result<Priced> {
        let (k, executor) = (centres.len(), table.executor);
        let restarts = (effort * RESTARTS.min(RESTART_CLUSTERS / k as f64)).round() as usize;
        let mut sizes = self.sizes(&centres);
        let coreset = self.coreset(table, sizes.next().unwrap_or(k))?;
        let seeder = Seeder::new(&coreset.packed);
        let restart = |number: usize| {
            let mut start = Priced { centres: centres.clone(), prices: vec![0.0; k] };
            let rng = &mut Rng::new(self.prepared.seed, number);
            if number > 0 {
                let seeds = seeder.greedy(k, rng, executor)?;
                let repeated = Vec::from_iter(seeds.into_iter().cycle().take(k));
                start.centres = coreset.packed.sample.points(&repeated);
            }
            self.reseed_tiny(&coreset.packed.sample, &mut start.centres, rng, executor)?;
            self.descend(&coreset, start, executor)
        };
        let mut found = executor.map(1 + restarts, true, restart)?;
        let by_error = |a: &(f64, Priced), b: &(f64, Priced)| a.0.total_cmp(&b.0);
        for size in sizes {
            found.sort_by(by_error);
            found.truncate(found.len().div_ceil(GROWTH));
            let coreset = self.coreset(table, size)?;
            found = executor.map(found.len(), true, |at| {
                self.descend(&coreset, found[at].1.clone(), executor)
            })?;
        }
        found.sort_by(by_error);
        Ok(found.swap_remove(0).1)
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

    /// Nearly the right prices for these centres.
    pub fn price(&self, table: &mut Table, centres: Matrix) -> Result<Priced> {
        let sizes = Vec::from_iter(self.sizes(&centres));
        let mut priced = Priced { prices: vec![0.0; centres.len()], centres };
        for size in sizes {
            let coreset = self.coreset(table, size)?;
            self.problem(&coreset, priced.prices.len(), table.executor).balance(&mut priced)?;
        }
        Ok(priced)
    }

    fn descend(
        &self,
        coreset: &UnitCoreset,
        mut priced: Priced,
        executor: &Executor,
    ) -> Result<(f64, Priced)> {
        let (k, rows) = (priced.prices.len(), coreset.weights.len());
        let growth = (rows as f64 / (ROWS_PER_CLUSTER * (k + EXTRA_CLUSTERS)) as f64).max(1.0);
        let least_gain =
            SAMPLE_TOLERANCE / growth * self.typical_cost * coreset.masses.iter().sum::<f64>();
        let mut problem = self.problem(coreset, k, executor);
        Ok((problem.descend(&mut priced, least_gain, usize::MAX)?.1, priced))
    }

    /// The first may hold the whole table, and the others are far smaller.
    fn sizes(&self, centres: &Matrix) -> impl Iterator<Item = usize> + use<> {
        let room = MOST_VALUES / (centres.width() + centres.len());
        let most = room.min(self.prepared.stats.members.rows as usize / GROWTH);
        let first =
            (ROWS_PER_CLUSTER * (centres.len() + EXTRA_CLUSTERS)).min(room.max(4 * centres.len()));
        std::iter::successors(Some(first), move |size| {
            Some(GROWTH * size).filter(|&size| size <= most)
        })
    }

    fn coreset(&self, table: &mut Table, size: usize) -> Result<UnitCoreset> {
        let packed = self.prepared.sample_of(table, &self.prepared.bottom_k, size)?;
        let weights = &packed.sample.weights;
        // A table of few distinct rows needs finer weights, and can afford them.
        let per_weight =
            (UNITS_PER_ROW * weights.len().max(size)) as f64 / weights.iter().sum::<f64>();
        let masses = Vec::from_iter(
            weights.iter().map(|weight| (weight * per_weight / MASS_GRAIN).ceil() * MASS_GRAIN),
        );
        // Small whole weights keep the transport from moving slivers. Each carries its rounding to the next.
        let round = |carry: &mut f64, mass: &f64| {
            let whole = (mass + *carry).round().max(0.0);
            *carry += mass - whole;
            Some(whole as Units)
        };
        let free = FreeRows::new(packed.sample.rows.clone(), Sphere::of(&table.space));
        Ok(UnitCoreset { weights: masses.iter().scan(0.0, round).collect(), masses, free, packed })
    }

    fn problem<'c>(
        &self,
        coreset: &'c UnitCoreset,
        k: usize,
        executor: &'c Executor,
    ) -> Subproblem<'c> {
        Subproblem {
            free: &coreset.free,
            weights: coreset.weights.clone(),
            masses: coreset.masses.clone(),
            fixed_sizes: vec![0; k],
            fixed: ClusterMoments::zeros(k, coreset.free.rows.width()),
            bounds: Bounds::new(self.limits, k, coreset.weights.iter().sum(), 1),
            trust: f64::INFINITY,
            typical_cost: self.typical_cost,
            executor,
            state: Division::default(),
        }
    }
}
