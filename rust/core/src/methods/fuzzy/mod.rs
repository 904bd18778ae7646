//! Fuzzy c-means, as in section 2.3 of the second paper.

mod fuzziness;

use super::assign::assign;
use super::context::Context;
use super::election::{Contest, Poll, Question};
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

/// Binary digits kept of the finest detail at the faintest weight. Rounding errors average out, and
/// this usually lets a sum be one integer.
const SUM_BITS: i32 = 20;

/// How often a fit goes on from centres that had no rows and were moved, beyond the `log₂ k` times
/// that it takes to part k centres that start on one point.
const MOST_RELOCATIONS: usize = 3;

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

/// Restarts run on a sample, and the best of them goes on to all rows. Those are left with their
/// labels, and the sums of the clusters come back too.
pub(crate) fn fit(
    table: &mut Table,
    context: &Context,
    start: Option<Matrix>,
    options: &Fuzzy,
) -> Result<(Solution, Sums)> {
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
        let (mut solution, sums) = converge(table, context, centres, fuzziness, options)?;
        let all_have_rows = empty_clusters(&sums, context, &solution.centres).is_empty();
        if all_have_rows && !rehearsal.collapsed(&solution.centres)? {
            return Ok((solution, sums));
        }
        match fuzziness::lower(fuzziness) {
            Some(lower) if options.fuzziness.is_none() => fuzziness = lower,
            Some(lower) => {
                solution.safer_fuzziness =
                    Some(rehearsal.keep_apart(lower.min(fuzziness::automatic(&sample)))?.fuzziness);
                return Ok((solution, sums));
            }
            None => return Ok((solution, sums)),
        }
    }
}

/// Iterates on all rows. A centre that ends up nearest to no row, as a twin does, is moved to where
/// rows are served worst, and the iterations go on.
fn converge(
    table: &mut Table,
    context: &Context,
    mut centres: Matrix,
    fuzziness: f64,
    options: &Fuzzy,
) -> Result<(Solution, Sums)> {
    let (mut iterations, mut relocations, centres_len) = (0, 0, centres.len());
    loop {
        let step = Step::new(centres, fuzziness, &context.extent, &table.space);
        let left = context.max_iter - iterations;
        let mut solution = iterate(step, options.tolerance, left, |step| table.run(step))?;
        iterations += solution.iterations;
        solution.iterations = iterations;
        let sums = assign(table, &solution.centres, &context.grid)?;
        let empty = empty_clusters(&sums, context, &solution.centres);
        if empty.is_empty() || relocations >= MOST_RELOCATIONS + centres_len.ilog2() as usize {
            return Ok((solution, sums));
        }
        centres = relocated(table, &solution.centres, &empty)?;
        relocations += 1;
    }
}

fn empty_clusters(sums: &Sums, context: &Context, centres: &Matrix) -> Vec<usize> {
    (0..centres.len()).filter(|&cluster| sums.weight(&context.grid, cluster) == 0.0).collect()
}

/// The centres, with each of `empty` halfway from another centre to that one's farthest row. On the
/// row itself it would stay there. If too few clusters can be split, some are left as they are.
fn relocated(table: &mut Table, centres: &Matrix, empty: &[usize]) -> Result<Matrix> {
    let contests = vec![Contest::new(centres, centres.clone())];
    let farthest = table.run(&Poll { contests, question: Question::Farthest })?.remove(0).winners;
    let mut hosts = Vec::from_iter((0..farthest.len()).filter(|&host| farthest[host].score > 0.0));
    hosts.sort_by(|&a, &b| farthest[b].score.total_cmp(&farthest[a].score));
    let mut moved = centres.clone();
    for (&cluster, host) in empty.iter().zip(hosts) {
        moved[cluster].copy_from_slice(&centres[host]);
        algebra::approach(&mut moved[cluster], &farthest[host].values, 0.5);
    }
    Ok(moved)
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
            step.move_to(plain.clone());
            continue;
        }
        let mut ahead = step.means(&moved);
        let last = std::mem::replace(&mut plain, ahead.clone());
        for (centre, last) in ahead.rows_mut().zip(last.rows()) {
            algebra::approach(centre, last, -streak / (streak + 3.0));
        }
        step.move_to(ahead);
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
    /// The centres, held within the rows' range. Rows are summed as differences from these, so where
    /// a cluster's rows agree, its centre reaches their value exactly, however large that is.
    anchors: Matrix,
    reaches: Vec<f64>,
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
        let (anchors, reaches) = (Matrix::default(), extent.reaches(space));
        let mut step = Step {
            centres: Matrix::default(),
            anchors,
            reaches,
            fuzziness,
            grid,
            other_space: None,
        };
        step.move_to(centres);
        step
    }

    fn move_to(&mut self, centres: Matrix) {
        self.anchors = centres.clone();
        for anchor in self.anchors.rows_mut() {
            anchor
                .iter_mut()
                .zip(&self.reaches)
                .for_each(|(x, &reach)| *x = x.clamp(-reach, reach));
        }
        self.centres = centres;
    }

    /// The next centres (eq. 11).
    fn means(&self, moved: &Moved) -> Matrix {
        let mut means = Matrix::zeros(self.anchors.len(), self.anchors.width());
        moved.sums.means(&self.grid, &mut means);
        algebra::add_scaled(means.values_mut(), self.anchors.values(), 1.0);
        means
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
        let terms = fuzzy::accumulate(
            distances,
            self.fuzziness,
            rows,
            &self.anchors,
            &lanes,
            &self.grid,
            &mut moved.sums,
        );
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
        anchors: Matrix::zeros(centres.len(), centres.width()),
        ..Step::new(centres.clone(), fuzziness, input, &space)
    };
    Ok(space.leave(&step.means(&table.run(&step)?)))
}
