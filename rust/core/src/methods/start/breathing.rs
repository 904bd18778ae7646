//! Breathing k-means (Fritzke): add centres, let them settle, and remove as many of the least useful.

use super::proposals::Proposals;
use super::solver::SampleSolver;
use super::work::{Budget, SETTLED};
use crate::error::Result;
use crate::kernel::distance::nearest;
use crate::kernel::gaps::approach_present;
use crate::kernel::matrix::Matrix;
use crate::random::Rng;

/// The first breath adds half the clusters and this many more.
const EXTRA_DEPTH: usize = 5;

/// Takes ever shallower breaths within the budget, and keeps those that lower the cost.
pub(super) fn breathe<'a>(
    mut best: SampleSolver<'a>,
    budget: Budget,
    rng: &mut Rng,
) -> Result<SampleSolver<'a>> {
    let clusters = best.state.means.len();
    let first_depth = clusters / 2 + EXTRA_DEPTH;
    // A breath is worth no more than as many swaps, which a tiny problem has few of.
    let mut depth = first_depth.min(clusters).min(budget.failures / clusters);
    while depth > 1 && best.work < budget.work {
        let mut full = best.restarted(&breathe_in(&best, depth, rng))?;
        // Each added centre only has to show what it is worth.
        full.settle(SETTLED * depth as f64, f64::INFINITY)?;
        let mut next = full.restarted(&breathe_out(&full, clusters))?;
        next.settle(SETTLED, best.state.cost)?;
        if next.state.cost < best.state.cost * (1.0 - SETTLED) {
            best = next;
        } else {
            best.work = next.work;
            depth /= 2;
        }
    }
    Ok(best)
}

/// The means, and up to `depth` further points. Each lies at least halfway from a mean to one of its
/// rows: on the row it finds a tight clump, and nearer the mean it splits the cluster.
fn breathe_in(solver: &SampleSolver, depth: usize, rng: &mut Rng) -> Matrix {
    let (rows, state) = (&solver.packed.sample.rows, &solver.state);
    let proposals = Proposals::new(solver.packed, state);
    let seeds = Vec::from_iter((0..depth).filter_map(|_| proposals.seed(rng)));
    let clusters = state.means.len();
    let starts = (0..clusters).chain(seeds.iter().map(|&seed| state.labels[seed] as usize));
    let mut points = state.means.points.select(&Vec::from_iter(starts));
    for (point, seed) in points.rows_mut().skip(clusters).zip(seeds) {
        approach_present(point, &rows[seed], 1.0 - rng.uniform() / 2.0);
    }
    points
}

/// The means without those that are cheapest to remove, of at most twice `clusters`. Two neighbours may
/// each be cheap only while the other stays, so a removed mean's nearest is frozen.
fn breathe_out(solver: &SampleSolver, clusters: usize) -> Matrix {
    let points = &solver.state.means.points;
    let costs = Proposals::new(solver.packed, &solver.state).removal_costs;
    let mut kept = Vec::from_iter(0..points.len());
    let mut cheapest_first = kept.clone();
    cheapest_first.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    let mut frozen = vec![false; points.len()];
    for removed in cheapest_first {
        if kept.len() > clusters && !frozen[removed] {
            kept.retain(|&other| other != removed);
            frozen[nearest(&points[removed], points, kept.iter().copied())] = true;
        }
    }
    points.select(&kept)
}
