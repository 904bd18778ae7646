//! The loop that k-maxoids and k-medoids share: seed, update until nothing changes, keep the best.

use super::context::{Context, pilot_size};
use super::election::{Contest, Poll, Prototypes, Question};
use super::lookup::snap;
use super::seeding::{Seeder, greedy_trials};
use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::random::Rng;
use crate::rows::Table;
use crate::rows::block::role;
use crate::rows::pilot::Pilot;
use std::collections::HashSet;

/// Prototype values in the restarts that share a pass: few enough to stay in cache.
const SHARED_VALUES: usize = 1 << 18;

pub(crate) struct Run {
    pub prototypes: Prototypes,
    pub iterations: usize,
    pub converged: bool,
    /// The fingerprints of the prototypes that it has had.
    visited: HashSet<u64>,
}

/// Updates the prototypes of each run once, and marks the runs in which none changed.
pub(crate) type Update = fn(&mut Table, &Context, &mut [&mut Run]) -> Result<()>;

/// The run with the lowest sum of squares (eq. 10 of the first paper), or the one run from `start`.
pub(crate) fn best_run(
    table: &mut Table,
    context: &Context,
    start: Option<Matrix>,
    restarts: usize,
    update: Update,
) -> Result<Run> {
    if let Some(start) = start {
        let start = Some(snap(table, &start)?).filter(|start| !start.hashes.is_empty());
        return converge(table, context, vec![start.ok_or(Error::NoCandidates)?], update)?
            .pop()
            .ok_or(Error::NoCandidates);
    }
    let pilot = Pilot::take(table, role::CANDIDATE, pilot_size(context.clusters))?;
    if pilot.len() == 0 {
        return Err(Error::NoCandidates);
    }
    let sample = context.seeding_sample(table, &pilot)?;
    let (seeder, team, clusters, seed) =
        (Seeder::new(&sample), table.team, context.clusters, context.seed);
    let together = (SHARED_VALUES / (clusters * table.width())).clamp(1, 128);
    let mut best: Option<(f64, Run)> = None;
    for first in (0..restarts).step_by(together) {
        let starts = team.map(
            together.min(restarts - first),
            sample.rows.values().len() * clusters > 1 << 16,
            |restart| {
                let seeds = seeder.seed(
                    clusters,
                    greedy_trials(clusters),
                    &mut Rng::new(seed, first + restart),
                    team,
                )?;
                Ok(Prototypes {
                    points: sample.rows.select(&seeds),
                    hashes: seeds.iter().map(|&row| sample.hashes[row]).collect(),
                })
            },
        )?;
        let runs = converge(table, context, starts, update)?;
        let contests = runs
            .iter()
            .map(|run| &run.prototypes.points)
            .map(|points| Contest::new(points, Matrix::default()));
        let answers =
            table.run(&Poll { contests: contests.collect(), question: Question::Cost })?;
        for (run, answer) in runs.into_iter().zip(answers) {
            if best.as_ref().is_none_or(|best| answer.cost.value() < best.0) {
                best = Some((answer.cost.value(), run));
            }
        }
    }
    best.map(|best| best.1).ok_or(Error::NoCandidates)
}

fn converge(
    table: &mut Table,
    context: &Context,
    starts: Vec<Prototypes>,
    update: Update,
) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = starts
        .into_iter()
        .map(|prototypes| Run {
            prototypes,
            iterations: 0,
            converged: false,
            visited: HashSet::new(),
        })
        .collect();
    for _ in 0..context.max_iter {
        let mut active: Vec<&mut Run> = runs.iter_mut().filter(|run| !run.converged).collect();
        if active.is_empty() {
            break;
        }
        active.iter_mut().for_each(|run| run.iterations += 1);
        update(table, context, &mut active)?;
        // Of the runs that have reached the same prototypes, one is enough.
        let mut seen = HashSet::new();
        runs.retain_mut(|run| {
            let hashes = run.prototypes.hashes.iter();
            let fingerprint = hashes.fold(0u64, |sum, &hash| sum.wrapping_add(hash));
            // Rows that are tied to within rounding can lead a run in a circle.
            run.converged |= !run.visited.insert(fingerprint);
            seen.insert(fingerprint)
        });
    }
    Ok(runs)
}
