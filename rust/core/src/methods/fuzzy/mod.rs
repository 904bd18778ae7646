//! Fuzzy c-means, as in section 2.3 of the second paper.

mod fuzziness;

use super::context::Context;
use super::seeding::{Seeder, greedy_trials};
use crate::error::Result;
use crate::kernel::distance::Columns;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::sums::{Grid, Sums, Total};
use crate::kernel::{TILE, algebra, fuzzy};
use crate::options::Fuzzy;
use crate::random::Rng;
use crate::rows::block::{Block, role};
use crate::rows::prepare::Extent;
use crate::rows::reader::{Reader, Workspace};
use crate::rows::sample::Sample;
use crate::rows::table::Pass;
use crate::rows::{Space, Table};
use crate::team::Team;
use serde::{Deserialize, Serialize};

/// Binary digits kept of the faintest term that matters. Rounding errors average out, and this
/// usually lets a sum be one integer.
const SUM_BITS: i32 = 26;

/// Restarts only have to be told apart, so they stop early.
const RESTART_TOLERANCE: f64 = 1e-5;
const RESTART_ITERATIONS: usize = 200;

/// Most fits end within this many iterations, and gain nothing from momentum.
const PLAIN_ITERATIONS: usize = 20;

pub(crate) struct Solution {
    pub centres: Matrix,
    pub fuzziness: f64,
    pub objective: f64,
    pub iterations: usize,
    pub converged: bool,
    /// If the centres collapsed, a fuzziness at which they stay apart.
    pub safer_fuzziness: Option<f64>,
}

/// Restarts run on a sample, and the best of them goes on to all rows.
pub(crate) fn fit(
    table: &mut Table,
    context: &Context,
    start: Option<Matrix>,
    options: &Fuzzy,
) -> Result<Solution> {
    let sample = context.seeding_sample(table, &context.pilot)?;
    let (team, space) = (table.team, table.space.clone());
    let (seeder, restarts) = (Seeder::new(&sample), options.restarts);
    let rehearsal = Rehearsal { sample: &sample, seeder, context, space: &space, restarts, team };
    let (mut fuzziness, mut rehearsed) = match (options.fuzziness, &start) {
        (Some(fuzziness), _) => (fuzziness, None),
        (None, Some(_)) => (rehearsal.keep_apart(fuzziness::automatic(&sample))?.fuzziness, None),
        (None, None) => {
            let solution = rehearsal.keep_apart(fuzziness::automatic(&sample))?;
            (solution.fuzziness, Some(solution.centres))
        }
    };
    loop {
        let centres = match rehearsed.take().or_else(|| start.clone()) {
            Some(centres) => centres,
            None => rehearsal.best(fuzziness)?.centres,
        };
        let step = Step::new(centres, fuzziness, &context.extent, &space);
        let mut solution =
            iterate(step, options.tolerance, context.max_iter, |step| table.run(step))?;
        if !rehearsal.collapsed(&solution.centres)? {
            return Ok(solution);
        }
        match fuzziness::lower(fuzziness) {
            Some(lower) if options.fuzziness.is_none() => fuzziness = lower,
            Some(lower) => {
                solution.safer_fuzziness =
                    Some(rehearsal.keep_apart(lower.min(fuzziness::automatic(&sample)))?.fuzziness);
                return Ok(solution);
            }
            None => return Ok(solution),
        }
    }
}

/// Alternates eq. 10 and eq. 11 until the objective falls by a share of `tolerance` or less.
///
/// On rows without clear clusters that takes thousands of small steps in the same direction, so
/// after a while the centres are pushed ahead. Only a plain step can end the fit.
fn iterate(
    mut step: Step,
    tolerance: f64,
    max_iter: usize,
    mut run: impl FnMut(&Step) -> Result<Moved>,
) -> Result<Solution> {
    let (mut iterations, mut before, mut streak) = (0, f64::INFINITY, 0.0);
    let mut plain = step.centres.clone();
    loop {
        let moved = run(&step)?;
        let objective = moved.objective.value();
        let stalled = before - objective <= tolerance * objective;
        let converged = stalled && streak == 0.0;
        if converged || iterations == max_iter {
            let Step { centres, fuzziness, .. } = step;
            return Ok(Solution {
                centres,
                fuzziness,
                objective,
                iterations,
                converged,
                safer_fuzziness: None,
            });
        }
        iterations += 1;
        streak = if stalled || iterations < PLAIN_ITERATIONS { 0.0 } else { streak + 1.0 };
        if objective > before {
            step.centres.clone_from(&plain);
            continue;
        }
        moved.sums.means(&step.grid, &mut step.centres);
        let last = std::mem::replace(&mut plain, step.centres.clone());
        for (centre, last) in step.centres.rows_mut().zip(last.rows()) {
            algebra::approach(centre, last, -streak / (streak + 3.0));
        }
        before = objective;
    }
}

/// Fits on a sample.
struct Rehearsal<'a> {
    sample: &'a Sample,
    seeder: Seeder<'a>,
    context: &'a Context,
    space: &'a Space,
    restarts: usize,
    team: &'a Team<'a>,
}

impl Rehearsal<'_> {
    /// The restart with the lowest objective.
    fn best(&self, fuzziness: f64) -> Result<Solution> {
        let Rehearsal { sample, context, team, .. } = *self;
        let (seeder, clusters, width) = (&self.seeder, context.clusters, sample.rows.width());
        let on_sample = |step: &Step| {
            let (mut work, mut moved) = (Workspace::default(), Moved::default());
            for (rows, weights) in
                sample.rows.values().chunks(TILE * padded(width)).zip(sample.weights.chunks(TILE))
            {
                team.check()?;
                work.columns.fill(rows, width);
                work.columns.distances(&step.centres, &mut work.distances);
                step.add(&work.columns, &mut work.distances, weights, &mut moved);
            }
            Ok(moved)
        };
        let mut solutions =
            team.map(self.restarts, sample.rows.values().len() * clusters > 1 << 14, |restart| {
                let seeds = seeder.seed(
                    clusters,
                    greedy_trials(clusters),
                    &mut Rng::new(context.seed, restart),
                    team,
                )?;
                let mut step = Step::new(
                    self.hard_means(&sample.rows.select(&seeds))?,
                    fuzziness,
                    &context.extent,
                    self.space,
                );
                // A sample's weights can be far fainter than the table's.
                let faintest = sample.weights.iter().copied().fold(1.0, f64::min);
                step.grid = grid(
                    &context.extent,
                    self.space,
                    fuzziness * (clusters as f64).log2() - faintest.log2(),
                );
                iterate(step, RESTART_TOLERANCE, RESTART_ITERATIONS, on_sample)
            })?;
        solutions.sort_by(|a, b| a.objective.total_cmp(&b.objective));
        Ok(solutions.swap_remove(0))
    }

    /// Lowers the fuzziness until the centres stay apart.
    fn keep_apart(&self, mut fuzziness: f64) -> Result<Solution> {
        loop {
            let solution = self.best(fuzziness)?;
            match fuzziness::lower(fuzziness) {
                Some(lower) if self.collapsed(&solution.centres)? => fuzziness = lower,
                _ => return Ok(solution),
            }
        }
    }

    fn collapsed(&self, centres: &Matrix) -> Result<bool> {
        fuzziness::collapsed(
            centres,
            self.sample,
            &self.seeder.labels(centres, self.team)?,
            self.team,
        )
    }

    /// The mean of the rows nearest to each seed. In many dimensions a centre that starts on a row
    /// has that row to itself, and stays there.
    fn hard_means(&self, seeds: &Matrix) -> Result<Matrix> {
        let (mut means, mut totals) = (seeds.clone(), vec![0.0; seeds.len()]);
        let Sample { rows, weights, .. } = self.sample;
        for ((row, weight), seed) in
            rows.rows().zip(weights).zip(self.seeder.labels(seeds, self.team)?)
        {
            totals[seed] += weight;
            algebra::approach(&mut means[seed], row, weight / totals[seed]);
        }
        Ok(means)
    }
}

fn grid(extent: &Extent, space: &Space, faint_bits: f64) -> Grid {
    extent.fine_grid(space, SUM_BITS, Some(faint_bits.ceil() as i32))
}

/// Finds the memberships for these centres, and the sums that give the next centres.
#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    centres: Matrix,
    fuzziness: f64,
    grid: Grid,
    /// The space to sum the rows in, if it is not the one they are clustered in.
    other_space: Option<Space>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Moved {
    sums: Sums,
    objective: Total,
}

impl Step {
    fn new(centres: Matrix, fuzziness: f64, extent: &Extent, space: &Space) -> Step {
        // A row shared evenly by k centres counts for k^-m in each.
        let grid = grid(extent, space, fuzziness * (centres.len() as f64).log2());
        Step { centres, fuzziness, grid, other_space: None }
    }

    fn add(
        &self,
        rows: &Columns,
        distances: &mut [[f64; TILE]],
        weights: &[f64],
        moved: &mut Moved,
    ) {
        let mut lanes = [0.0; TILE];
        lanes[..weights.len()].copy_from_slice(weights);
        let terms =
            fuzzy::accumulate(distances, self.fuzziness, rows, &lanes, &self.grid, &mut moved.sums);
        moved.objective.add(&terms, weights);
    }
}

impl Pass for Step {
    const NAME: &str = "fuzzy";
    type Reply = Moved;

    fn run(&self, block: &mut Block, work: &mut Workspace, moved: &mut Moved) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.team.check()?;
            block.rows.distances(rows, &self.centres, work);
            if let Some(space) = &self.other_space {
                Reader { space, ..block.rows }.exact(rows, &mut work.exact);
                work.columns.fill(work.exact.values(), space.width);
            }
            self.add(
                &work.columns,
                &mut work.distances,
                &block.rows.weights(rows)[..rows.len()],
                moved,
            );
        }
        Ok(())
    }

    fn merge(&self, into: &mut Moved, other: Moved) {
        into.sums.merge(&other.sums, 1);
        into.objective.merge(&other.objective);
    }
}

/// The centres as weighted means of the rows' input values, whose extent is given.
pub(crate) fn centres_in_input(
    table: &mut Table,
    centres: &Matrix,
    fuzziness: f64,
    input: &Extent,
) -> Result<Matrix> {
    let space = input.balanced();
    let step = Step {
        other_space: Some(space.clone()),
        ..Step::new(centres.clone(), fuzziness, input, &space)
    };
    let mut means = Matrix::zeros(centres.len(), centres.width());
    table.run(&step)?.sums.means(&step.grid, &mut means);
    Ok(space.leave(&means))
}
