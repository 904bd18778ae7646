//! Random swap (Fränti), with informed choices: move one whole centre, repair by best response, and
//! keep the result if the sum of squares fell.

use super::solver::{SampleSolver, Snapshot};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::random::Rng;
use crate::runtime::Executor;
use crate::sampling::PackedSample;
use crate::tuning::search::{BETTER, CLUSTERS_PER_ENTRANT, CONFIRMED, HOPEFUL_ROUNDS, MOST_ROUNDS};

/// When to stop trying swaps.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub work: u64,
    /// Failed swaps in a row.
    pub failures: usize,
    /// Whether the start is the result of a search on a smaller sample.
    pub searched: bool,
}

impl Budget {
    pub const NONE: Budget = Budget { work: 0, failures: 0, searched: true };
}

/// An approximate equilibrium of a sample.
#[derive(Default)]
pub(super) struct Found {
    pub cost: f64,
    pub means: Matrix,
}

/// The best result from `start`.
pub(super) fn random_swap(
    packed: &PackedSample,
    start: &Matrix,
    budget: Budget,
    rng: &mut Rng,
    executor: &Executor,
) -> Result<Found> {
    let mut solver = SampleSolver::new(packed, start, executor)?;
    let first_cost = solver.state.cost;
    repair(&mut solver, f64::INFINITY)?;
    let confirmed = budget.searched && solver.state.cost > first_cost * CONFIRMED;
    if !confirmed {
        let work_limit = solver.work + budget.work;
        while improve(&mut solver, packed, budget.failures, work_limit, rng)? {}
    }
    solver.recheck_all();
    repair(&mut solver, f64::INFINITY)?;
    Ok(Found { cost: solver.recount(), means: solver.state.means.points })
}

/// Tries swaps until one lowers the cost, and says whether one did within the limits.
fn improve(
    solver: &mut SampleSolver,
    packed: &PackedSample,
    tries: usize,
    work_limit: u64,
    rng: &mut Rng,
) -> Result<bool> {
    if tries == 0 || solver.work >= work_limit {
        return Ok(false);
    }
    let best = solver.state.clone();
    let goal = best.cost * BETTER;
    let proposals = SwapProposals::new(packed, &best);
    for _ in 0..tries {
        let Some((removed, seed)) = proposals.propose(rng) else { break };
        solver.swap(removed, seed);
        repair(solver, best.cost)?;
        if solver.state.cost < goal && solver.recount() < goal {
            return Ok(true);
        }
        solver.restore(&best);
        if solver.work >= work_limit {
            break;
        }
    }
    Ok(false)
}

/// Plays rounds until no row moves, or the cost has no hope of getting under `goal`.
fn repair(solver: &mut SampleSolver, goal: f64) -> Result<()> {
    let mut last_gain = 0.0;
    for _ in 0..MOST_ROUNDS {
        let gain = solver.round()?;
        let hopeless = gain < last_gain && solver.state.cost - HOPEFUL_ROUNDS * gain > goal;
        if gain == 0.0 || hopeless {
            break;
        }
        last_gain = gain;
    }
    Ok(())
}

/// Where a centre would be least missed, and where one is most wanted.
struct SwapProposals {
    /// Per cluster, the cost of sending its rows to their second best.
    removal_costs: Vec<f64>,
    /// Per cluster, its sum of squares, or 0 if it is one row.
    sums_of_squares: Vec<f64>,
    /// The running total of `sums_of_squares`.
    cumulative: Vec<f64>,
    /// Per cluster, its rows and their parts of its sum of squares.
    members: Vec<Vec<(usize, f64)>>,
}

impl SwapProposals {
    fn new(packed: &PackedSample, state: &Snapshot) -> SwapProposals {
        let mut removal_costs = vec![0.0; state.sizes.len()];
        let mut members =
            Vec::from_iter(state.sizes.iter().map(|&size| Vec::with_capacity(size as usize)));
        for (row, weight) in packed.sample.weights.iter().enumerate() {
            let cluster = state.labels[row] as usize;
            let stay = weight * f64::from(state.stay[row]).powi(2);
            let join = weight * f64::from(state.join[row]).powi(2);
            removal_costs[cluster] += join - stay;
            members[cluster].push((row, stay));
        }
        let error = |rows: &Vec<(usize, f64)>| {
            if rows.len() > 1 { rows.iter().map(|(_, part)| part).sum() } else { 0.0 }
        };
        let errors: Vec<f64> = members.iter().map(error).collect();
        let mut cumulative = errors.clone();
        for cluster in 1..errors.len() {
            cumulative[cluster] += cumulative[cluster - 1];
        }
        SwapProposals { removal_costs, sums_of_squares: errors, cumulative, members }
    }

    /// A cluster to remove, and a row of another at which to start it anew.
    fn propose(&self, rng: &mut Rng) -> Option<(usize, usize)> {
        let split = self.cluster_to_split(rng)?;
        let removed = self.cluster_to_remove(split, rng)?;
        let members = &self.members[split];
        let (seed, _) = members[rng.weighted(members.iter().map(|&(_, part)| part))?];
        Some((removed, seed))
    }

    /// The size of a tournament. Large ones make the obvious swaps early, and small ones leave every
    /// swap possible.
    fn entrants(&self, rng: &mut Rng) -> usize {
        let most = (self.members.len() / CLUSTERS_PER_ENTRANT).max(1);
        1 << rng.below(most.ilog2() as usize + 1)
    }

    /// The one with the largest sum of squares, among some that are drawn by theirs.
    fn cluster_to_split(&self, rng: &mut Rng) -> Option<usize> {
        let (&total, others) = self.cumulative.split_last()?;
        if others.is_empty() || total.is_nan() || total <= 0.0 {
            return None;
        }
        let drawn = (0..self.entrants(rng)).map(|_| {
            let share = rng.uniform() * total;
            others.partition_point(|&reached| reached <= share)
        });
        let largest =
            drawn.max_by(|&a, &b| self.sums_of_squares[a].total_cmp(&self.sums_of_squares[b]))?;
        (self.sums_of_squares[largest] > 0.0).then_some(largest)
    }

    /// The cheapest to remove, among some others that are drawn evenly.
    fn cluster_to_remove(&self, split: usize, rng: &mut Rng) -> Option<usize> {
        let clusters = self.members.len();
        let drawn =
            (0..self.entrants(rng)).map(|_| (split + 1 + rng.below(clusters - 1)) % clusters);
        drawn.min_by(|&a, &b| self.removal_costs[a].total_cmp(&self.removal_costs[b]))
    }
}
