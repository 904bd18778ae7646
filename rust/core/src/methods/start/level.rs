//! The search on one sample. Breaths move many centres at once, which pays where every move stirs most
//! rows, as it does in many dimensions. Swaps then move one at a time.

use super::breathing::breathe;
use super::random_swap::random_swap;
use super::solver::SampleSolver;
use super::work::{Budget, SETTLED};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::random::Rng;
use crate::runtime::Executor;
use crate::sampling::PackedSample;

/// An approximate equilibrium of a sample.
#[derive(Default)]
pub(super) struct Settled {
    pub cost: f64,
    pub means: Matrix,
}

/// The best result from `start`.
pub(super) fn search_level(
    packed: &PackedSample,
    start: &Matrix,
    budget: Budget,
    rng: &mut Rng,
    executor: &Executor,
) -> Result<Settled> {
    let mut solver = search(packed, start, budget, rng, executor)?;
    Ok(Settled { cost: solver.recount(), means: solver.state.means.points })
}

/// The labels of the best result that about this much work finds from `start`.
pub(crate) fn improved_labels(
    packed: &PackedSample,
    start: &Matrix,
    work: u64,
    rng: &mut Rng,
    executor: &Executor,
) -> Result<Vec<u32>> {
    let budget = Budget { work, failures: start.len(), searched: false };
    Ok(search(packed, start, budget, rng, executor)?.state.labels)
}

fn search<'a>(
    packed: &'a PackedSample,
    start: &Matrix,
    budget: Budget,
    rng: &mut Rng,
    executor: &'a Executor<'a>,
) -> Result<SampleSolver<'a>> {
    let mut solver = SampleSolver::new(packed, start, executor)?;
    let first_cost = solver.state.cost;
    solver.settle(SETTLED, f64::INFINITY)?;
    let confirmed = budget.searched && solver.state.cost > first_cost * (1.0 - SETTLED);
    if !confirmed && budget.failures > 0 {
        solver = breathe(solver, budget, rng)?;
        if random_swap(&mut solver, budget, rng)? {
            solver.recheck_all();
            solver.settle(SETTLED, f64::INFINITY)?;
        }
    }
    Ok(solver)
}
