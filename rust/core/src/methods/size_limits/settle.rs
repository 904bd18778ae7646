//! The end of a descent: whole rows within the bounds, and prices that give each its cluster.

use super::bounds::{Bounds, Units};
use super::rounding::{make_whole, strict_prices};
use super::subproblem::{Priced, Subproblem};
use crate::error::Result;
use crate::random::Rng;

/// Copies of a row with this share of a mean cluster's weight are too many to be moved by rounding.
const HEAVY_SHARE: f64 = 0.1;

/// Attempts to meet the limits with whole rows. More meet tighter limits, and refuse more slowly.
const SETTLING_ATTEMPTS: usize = 64;

/// The first and the last attempt move the centres by up to this share of a typical distance.
const JITTER: [f64; 2] = [1e-6, 0.3];

/// Returns whether it found them, and then leaves that assignment in the subproblem. The centres become its
/// means unless they are `frozen`, or no prices would hold the rows there.
///
/// If whole rows miss the bounds, it aims further inside them. Where there is no room for that, or rows tie,
/// it moves the centres a little, so that other rows come to lie on the boundaries.
pub(super) fn settle(
    problem: &mut Subproblem,
    priced: &mut Priced,
    accepted: &Bounds,
    frozen: bool,
    rng: &mut Rng,
) -> Result<bool> {
    let mut trial = priced.clone();
    for attempt in 0..SETTLING_ATTEMPTS {
        let split = Vec::from_iter(problem.state.assignment.splits.keys().copied());
        make_whole(&mut problem.state.assignment, accepted);
        let sizes = problem.state.assignment.sizes.clone();
        if accepted.allow(&sizes)
            && let Some(strict) = make_strict(problem, &trial, frozen)?
        {
            *priced = strict;
            return Ok(true);
        }
        let is_heavy =
            |&row: &usize| accepted.share(problem.weights[row]) * sizes.len() as f64 > HEAVY_SHARE;
        let heavy = split.into_iter().filter(is_heavy).max_by_key(|&row| problem.weights[row]);
        let tightened =
            problem.bounds.tightened(accepted, &sizes).filter(|_| !accepted.allow(&sizes));
        match (heavy.filter(|_| attempt % 4 == 1), tightened) {
            (Some(row), _) => {
                if let Some(held) = with_row_held(problem, &trial, row)? {
                    trial = held;
                    continue;
                }
            }
            (None, Some(bounds)) => problem.bounds = bounds,
            (None, None) => trial = jittered(priced, problem.typical_cost, attempt, rng),
        }
        if !problem.balance(&mut trial)? {
            return Ok(false);
        }
    }
    Ok(false)
}

/// Prices for the whole rows' assignment, at its means if there are any.
fn make_strict(problem: &mut Subproblem, priced: &Priced, frozen: bool) -> Result<Option<Priced>> {
    let means = (!frozen).then(|| problem.recentre(&priced.centres).0);
    for centres in means.into_iter().chain([priced.centres.clone()]) {
        problem.measure(&centres)?;
        let (costs, labels) = (&problem.state.costs, &problem.state.assignment.labels);
        if let Some(prices) = strict_prices(costs, labels, &priced.prices, problem.typical_cost) {
            return Ok(Some(Priced { centres, prices }));
        }
    }
    Ok(None)
}

/// Descends with one row kept whole in the cluster that rounding gave it to, so that a centre gathers round it.
fn with_row_held(problem: &mut Subproblem, priced: &Priced, row: usize) -> Result<Option<Priced>> {
    let cluster = problem.state.assignment.labels[row] as usize;
    let weight: Units = std::mem::take(&mut problem.weights[row]);
    let fixed = problem.fixed.clone();
    problem.fixed_sizes[cluster] += weight;
    problem.fixed.add(&problem.free.rows[row], weight as f64, cluster);
    (problem.masses[row], problem.state.summed) = (0.0, None);
    let mut held = priced.clone();
    let (_, error) = problem.descend(&mut held, 0.0, usize::MAX)?;
    problem.fixed_sizes[cluster] -= weight;
    (problem.weights[row], problem.fixed, problem.state.summed) = (weight, fixed, None);
    problem.masses[row] = weight as f64;
    problem.state.assignment.labels[row] = cluster as u32;
    Ok(error.is_finite().then_some(held))
}

fn jittered(priced: &Priced, typical_cost: f64, attempt: usize, rng: &mut Rng) -> Priced {
    let mut moved = priced.clone();
    let (width, [first, last]) = (priced.centres.width(), JITTER);
    let progress = attempt as f64 / SETTLING_ATTEMPTS as f64;
    let size =
        (first + last * progress * progress * progress) * (typical_cost / width as f64).sqrt();
    for centre in moved.centres.rows_mut() {
        centre[..width].iter_mut().for_each(|value| *value += size * (2.0 * rng.uniform() - 1.0));
    }
    moved
}
