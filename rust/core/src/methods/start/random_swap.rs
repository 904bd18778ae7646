//! Random swap (Fränti), with informed choices: move one whole centre, repair by best response, and
//! keep the result if the sum of squares fell.

use super::proposals::Proposals;
use super::solver::SampleSolver;
use super::work::Budget;
use crate::error::Result;
use crate::random::Rng;

/// A swap must lower the sum of squares to this share, or it may be the same clustering again.
const BETTER: f64 = 1.0 - 1e-9;

/// Swaps within the budget, and says whether any was kept.
pub(super) fn random_swap(
    solver: &mut SampleSolver,
    budget: Budget,
    rng: &mut Rng,
) -> Result<bool> {
    let mut swapped = false;
    while solver.work < budget.work && improve(solver, budget, rng)? {
        swapped = true;
    }
    Ok(swapped)
}

/// Tries swaps until one lowers the cost, and says whether one did.
fn improve(solver: &mut SampleSolver, budget: Budget, rng: &mut Rng) -> Result<bool> {
    let best = solver.state.clone();
    let goal = best.cost * BETTER;
    let proposals = Proposals::new(solver.packed, &best);
    for _ in 0..budget.failures {
        let Some(seed) = proposals.seed(rng) else { break };
        let Some(removed) = proposals.cluster_to_remove(best.labels[seed] as usize, rng) else {
            break;
        };
        solver.swap(removed, seed);
        solver.settle(0.0, best.cost)?;
        if solver.state.cost < goal && solver.recount() < goal {
            return Ok(true);
        }
        solver.restore(&best);
        if solver.work >= budget.work {
            break;
        }
    }
    Ok(false)
}
