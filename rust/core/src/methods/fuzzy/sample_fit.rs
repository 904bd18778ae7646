//! Fuzzy c-means on a sample, where restarts and a search for the fuzziness are cheap.

use super::c_means::{Solution, c_means};
use super::fuzziness;
use super::step::Step;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::random::Rng;
use crate::runtime::Executor;
use crate::sampling::PackedSample;
use crate::seeding::Seeder;
use crate::table::{Space, Table};
use crate::tuning::work::PARALLEL_VALUES;

/// They also stop after this many iterations times clusters, with the second figure's more clusters. The
/// sample grows with the clusters, so a fixed number of iterations would cost k².
const RESTART_CLUSTER_STEPS: usize = 6000;
const EXTRA_CLUSTERS: usize = 48;

/// Restarts only have to be told apart, so they stop early.
const RESTART_TOLERANCE: f64 = 1e-5;

pub(super) struct SampleFit<'a> {
    packed: &'a PackedSample,
    seeder: Seeder<'a>,
    /// The start of the first restart, if that is not seeded as the others are.
    searched: Option<Matrix>,
    prepared: &'a Prepared,
    space: Space,
    restarts: usize,
    executor: &'a Executor<'a>,
}

impl<'a> SampleFit<'a> {
    pub fn new<'t: 'a>(
        packed: &'a PackedSample,
        prepared: &'a Prepared,
        table: &Table<'t>,
        searched: Option<Matrix>,
        restarts: usize,
    ) -> Self {
        let seeder = Seeder::new(packed);
        let space = table.space.clone();
        SampleFit { packed, seeder, searched, prepared, space, restarts, executor: table.executor }
    }

    /// The restart with the lowest objective.
    pub fn best_restart(&self, fuzziness: f64) -> Result<Solution> {
        let size = self.packed.sample.rows.values().len() * self.prepared.clusters;
        let run = |restart: usize| self.restart(restart, fuzziness);
        let mut solutions = self.executor.map(self.restarts, size > PARALLEL_VALUES, run)?;
        solutions.sort_by(|a, b| a.objective.total_cmp(&b.objective));
        Ok(solutions.swap_remove(0))
    }

    /// Lowers the fuzziness until the centres stay apart.
    pub fn keep_apart(&self, mut fuzziness: f64) -> Result<Solution> {
        loop {
            let solution = self.best_restart(fuzziness)?;
            match fuzziness::lower(fuzziness) {
                Some(lower) if self.collapsed(&solution.centres)? => fuzziness = lower,
                _ => return Ok(solution),
            }
        }
    }

    pub fn collapsed(&self, centres: &Matrix) -> Result<bool> {
        let labels = self.packed.labels(centres, self.executor)?;
        fuzziness::collapsed(centres, &self.packed.sample, &labels, self.executor)
    }

    fn restart(&self, restart: usize, fuzziness: f64) -> Result<Solution> {
        let weights = &self.packed.sample.weights;
        let &Prepared { clusters, seed, ref extent, .. } = self.prepared;
        let mut rng = Rng::new(seed, restart);
        let seeds = match self.searched.as_ref().filter(|_| restart == 0) {
            Some(centres) => centres.clone(),
            None => {
                self.packed.sample.points(&self.seeder.greedy(clusters, &mut rng, self.executor)?)
            }
        };
        // In many dimensions a centre that starts on a row has that row to itself, and stays there.
        let centres = self.packed.sample.means(&self.packed.labels(&seeds, self.executor)?, seeds);
        let faintest = weights.iter().copied().fold(1.0, f64::min);
        let step = Step::new(centres, fuzziness, extent, &self.space, faintest);
        let iterations = RESTART_CLUSTER_STEPS.div_ceil(clusters + EXTRA_CLUSTERS);
        c_means(step, RESTART_TOLERANCE, iterations, |step| {
            self.packed.sample.run(step, false, self.executor)
        })
    }
}
