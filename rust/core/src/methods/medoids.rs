//! k-medoids as the first paper defines it: each prototype is the row nearest its cluster's mean.

use super::context::Context;
use super::election::{Contest, Poll, Question};
use super::restarts::Run;
use crate::error::Result;
use crate::kernel::distance::clearly_beyond;
use crate::kernel::matrix::Matrix;
use crate::rows::Table;

/// One iteration: determine all clusters, then update all medoids.
pub(crate) fn update(table: &mut Table, context: &Context, runs: &mut [&mut Run]) -> Result<()> {
    let points: Vec<&Matrix> = runs.iter().map(|run| &run.prototypes.points).collect();
    let means = cluster_means(table, context, &points)?;
    let contests = points
        .iter()
        .zip(&means)
        .map(|(points, means)| Contest::new(points, means.clone()))
        .collect();
    let answers = table.run(&Poll { contests, question: Question::Nearest })?;
    let resolution = context.resolution();
    for ((run, answer), means) in runs.iter_mut().zip(answers).zip(means) {
        run.converged = true;
        for (cluster, winner) in
            answer.winners.iter().enumerate().filter(|(_, winner)| !winner.values.is_empty())
        {
            let (mean, current) = (&means[cluster], &run.prototypes.points[cluster]);
            // Only a nearer row is taken, so the sum of squares falls with every change.
            let mean_error = |j: usize| f64::EPSILON * mean[j].abs() + resolution;
            if clearly_beyond(current, &winner.values, mean, mean_error).is_some() {
                run.prototypes.replace(cluster, winner);
                run.converged = false;
            }
        }
    }
    Ok(())
}

/// For each set of points, the mean of the rows nearest to each point.
pub(crate) fn cluster_means(
    table: &mut Table,
    context: &Context,
    sets: &[&Matrix],
) -> Result<Vec<Matrix>> {
    let contests = sets.iter().map(|points| Contest::new(points, Matrix::default())).collect();
    let answers = table.run(&Poll { contests, question: Question::Sums(context.grid.clone()) })?;
    let mut means: Vec<Matrix> = sets.iter().map(|&points| points.clone()).collect();
    means
        .iter_mut()
        .zip(answers)
        .for_each(|(means, answer)| _ = answer.sums.means(&context.grid, means));
    Ok(means)
}
