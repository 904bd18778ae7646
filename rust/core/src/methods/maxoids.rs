//! k-maxoids: Algorithm 1 of Bauckhage and Sifa, with a guard that makes it end.

use super::context::Context;
use super::election::{Contest, Nominee, Poll, Prototypes, Question, clearly_less};
use super::restarts::Run;
use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::rows::Table;

/// One iteration: determine all clusters, then update all maxoids.
pub(crate) fn update(table: &mut Table, context: &Context, runs: &mut [&mut Run]) -> Result<()> {
    let mut contests = Vec::new();
    for Run { prototypes, .. } in runs.iter().map(|run| &**run) {
        // With no other prototype to be far from, the maxoid of the set is farthest from its mean.
        let aims = match prototypes.points.len() {
            1 => super::medoids::cluster_means(table, context, &[&prototypes.points])?.remove(0),
            _ => means_of_others(&prototypes.points),
        };
        contests.push(Contest::new(&prototypes.points, aims));
    }
    let answers = table.run(&Poll { contests, question: Question::Farthest })?;
    for (run, answer) in runs.iter_mut().zip(answers) {
        run.converged = !accept_in_turn(&mut run.prototypes, &answer.winners);
    }
    Ok(())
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
    if count == 1 {
        prototypes.replace(0, &proposals[0]);
        return false;
    }
    let (mut sum, mut changed) = (sum(&prototypes.points), false);
    // The sum is only as precise as its largest term.
    let noise = prototypes.points.values().iter().fold(0.0, |most, value| value.abs().max(most))
        * 8.0
        * f64::EPSILON;
    for (cluster, proposal) in
        proposals.iter().enumerate().filter(|(_, proposal)| !proposal.values.is_empty())
    {
        let current = &prototypes.points[cluster];
        let mut others = current.to_vec();
        exclude(&mut others, &sum, count);
        if clearly_less(
            squared(current, &others),
            squared(&proposal.values, &others),
            &others,
            noise,
        ) {
            add_scaled(&mut sum, current, -1.0);
            add_scaled(&mut sum, &proposal.values, 1.0);
            prototypes.replace(cluster, proposal);
            changed = true;
        }
    }
    changed
}
