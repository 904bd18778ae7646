//! k-maxoids: Algorithm 1 of Bauckhage and Sifa, with a guard that makes it end.

use super::context::Context;
use super::election::{Contest, Nominee, Poll, Prototypes, Question};
use super::restarts::Run;
use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::distance::clearly_beyond;
use crate::kernel::matrix::Matrix;
use crate::rows::Table;

/// One iteration: determine all clusters, then update all maxoids.
pub(crate) fn update(table: &mut Table, context: &Context, runs: &mut [&mut Run]) -> Result<()> {
    let mut aims = Vec::new();
    for Run { prototypes, .. } in runs.iter().map(|run| &**run) {
        // With no other prototype to be far from, the maxoid of the set is farthest from its mean.
        aims.push(match prototypes.points.len() {
            1 => super::medoids::cluster_means(table, context, &[&prototypes.points])?.remove(0),
            _ => means_of_others(&prototypes.points),
        });
    }
    let contests = runs.iter().zip(&aims);
    let contests = contests.map(|(run, aims)| Contest::new(&run.prototypes.points, aims.clone()));
    let answers =
        table.run(&Poll { contests: contests.collect(), question: Question::Farthest })?;
    for ((run, answer), aims) in runs.iter_mut().zip(answers).zip(aims) {
        let changed = match &answer.winners[..] {
            [only] => accept_only(&mut run.prototypes, only, &aims[0]),
            proposals => accept_in_turn(&mut run.prototypes, proposals),
        };
        run.converged = !changed;
    }
    Ok(())
}

/// Takes the proposal for a single cluster, and returns whether it is farther from the mean.
fn accept_only(prototypes: &mut Prototypes, proposal: &Nominee, mean: &[f64]) -> bool {
    let farther = clearly_beyond(&proposal.values, &prototypes.points[0], mean, |_| 0.0);
    prototypes.replace(0, proposal);
    farther.is_some()
}

/// Per prototype, the mean of the others. The row with the largest summed squared distance to
/// those prototypes is the row farthest from their mean.
pub(crate) fn means_of_others(points: &Matrix) -> Matrix {
    let (sum, mut means) = (sum(points), points.clone());
    means.rows_mut().for_each(|mean| exclude(mean, &sum, points.len()));
    means
}

fn sum(points: &Matrix) -> Vec<f64> {
    let mut sum = vec![0.0; points[0].len()];
    points.rows().for_each(|point| add_scaled(&mut sum, point, 1.0));
    sum
}

/// Turns one of `count` points into the mean of the others.
fn exclude(point: &mut [f64], sum: &[f64], count: usize) {
    point.iter_mut().zip(sum).for_each(|(value, sum)| *value = (sum - *value) / (count - 1) as f64);
}

/// The guarded update. Taking all proposals at once can cycle, so each is taken only if it raises
/// the prototypes' summed pairwise squared distances as they now stand. Returns whether any was.
pub(crate) fn accept_in_turn(prototypes: &mut Prototypes, proposals: &[Nominee]) -> bool {
    let count = prototypes.points.len();
    let (mut sum, mut changed) = (sum(&prototypes.points), false);
    // Each column of the sum is only as precise as its terms are large.
    let mut errors = vec![0.0; sum.len()];
    let add_errors = |errors: &mut [f64], point: &[f64]| {
        errors.iter_mut().zip(point).for_each(|(e, value)| *e += 8.0 * f64::EPSILON * value.abs());
    };
    prototypes.points.rows().for_each(|point| add_errors(&mut errors, point));
    for (cluster, proposal) in
        proposals.iter().enumerate().filter(|(_, proposal)| !proposal.values.is_empty())
    {
        let current = &prototypes.points[cluster];
        let mut others = current.to_vec();
        exclude(&mut others, &sum, count);
        if clearly_beyond(&proposal.values, current, &others, |j| errors[j]).is_some() {
            add_errors(&mut errors, &proposal.values);
            add_scaled(&mut sum, current, -1.0);
            add_scaled(&mut sum, &proposal.values, 1.0);
            prototypes.replace(cluster, proposal);
            changed = true;
        }
    }
    changed
}
