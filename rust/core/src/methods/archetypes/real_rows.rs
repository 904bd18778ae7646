//! Archetypes that are single rows: Vinué's archetypoids, found by swaps with rows nearby.

use super::descent::{Descent, Stopping};
use super::hull::Blends;
use super::leading_rows::Ranking;
use super::level::Level;
use crate::error::Result;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::methods::Progress;
use crate::methods::exemplar::Prototypes;
use crate::methods::exemplar::best_row::BestRow;
use crate::nearest::mixture::Mixer;
use crate::runtime::{Executor, memory};
use crate::sampling::Sample;

/// The rows that are tried in place of each real archetype in a round.
const NEIGHBOURS: usize = 9;

/// Each round tries some rows in each archetype's place. The `judges` pick the best of those, and it is
/// kept if it lowers the level's error.
pub(super) fn swap(
    level: &mut impl Level,
    judges: &Sample,
    mut rows: Prototypes,
    limits: Stopping,
) -> Result<Descent> {
    let mut mixed = level.mix(&rows.points)?;
    let mut users = Users::of(judges, &rows.points, level.executor())?;
    let mut progress = Progress { iterations: 0, converged: false };
    while !progress.converged && progress.iterations < limits.max_iter {
        let (before, points) = (mixed.error, &rows.points);
        let targets =
            (0..points.len()).map(|archetype| mixed.target(archetype, 1.0, points, points));
        let near = level.leading_rows(
            Matrix::from_rows(points.width(), targets),
            Ranking::Near,
            NEIGHBOURS,
        )?;
        let along = level.leading_rows(mixed.pulls.clone(), Ranking::Along, NEIGHBOURS / 3)?;
        for (archetype, (near, along)) in near.iter().zip(&along).enumerate() {
            let is_free =
                |row: &&BestRow| rows.points.rows().all(|point| squared(point, &row.values) > 0.0);
            let tried = Vec::from_iter(near.iter().chain(along).filter(is_free));
            let Some(best) = users.best_swap(&rows.points, archetype, &tried, level.executor())?
            else {
                continue;
            };
            let mut swapped = rows.clone();
            swapped.replace(archetype, best);
            let next = level.mix(&swapped.points)?;
            if next.error < mixed.error {
                (rows, mixed) = (swapped, next);
                users = Users::of(judges, &rows.points, level.executor())?;
            }
        }
        progress.iterations += 1;
        progress.converged = before - mixed.error <= limits.least_gain;
    }
    Ok(Descent { blends: Blends::of(&rows), error: mixed.error, progress })
}

/// For each archetype, the sampled rows whose mixtures use it, each with its squared residual.
struct Users<'a> {
    sample: &'a Sample,
    rows: Vec<Vec<(usize, f64)>>,
}

impl<'a> Users<'a> {
    fn of(sample: &'a Sample, points: &Matrix, executor: &Executor) -> Result<Self> {
        let mixer = Mixer::new(points);
        let mut solver = mixer.solver();
        let mut rows = vec![Vec::new(); points.len()];
        for (row, values) in sample.rows.rows().enumerate() {
            executor.check()?;
            let error = solver.solve(values).measure(values);
            for (archetype, _) in solver.parts() {
                memory::reserve(&mut rows[archetype], 1);
                rows[archetype].push((row, error));
            }
        }
        Ok(Users { sample, rows })
    }

    /// The row that gains most in an archetype's place, if any does. Only the archetype's users can
    /// lose by a swap, so the others are not asked.
    fn best_swap<'r>(
        &self,
        points: &Matrix,
        archetype: usize,
        tried: &[&'r BestRow],
        executor: &Executor,
    ) -> Result<Option<&'r BestRow>> {
        let gain = |at: usize| {
            let mut points = points.clone();
            points[archetype].copy_from_slice(&tried[at].values);
            let mixer = Mixer::new(&points);
            let mut solver = mixer.solver();
            let gain_of = |&(row, error): &(usize, f64)| {
                let values = &self.sample.rows[row];
                self.sample.weights[row] * (error - solver.solve(values).measure(values))
            };
            Ok(self.rows[archetype].iter().map(gain_of).sum::<f64>())
        };
        let gains = executor.map(tried.len(), self.rows[archetype].len() > NEIGHBOURS, gain)?;
        let gaining = gains.into_iter().zip(tried).filter(|(gain, _)| *gain > 0.0);
        Ok(gaining.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, &row)| row))
    }
}
