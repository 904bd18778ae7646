//! Running an algorithm whose prototypes are rows from one start, or from several to keep the best.

use super::Prototypes;
use super::best_row::{BestRow, BestRows, Goal, sums_of_squares};
use super::labelling::Labelling;
use super::lookup::nearest_rows;
use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::methods::assign::{assign, drop_empty};
use crate::methods::prepared::Prepared;
use crate::methods::{Clustering, Progress, PrototypeKind};
use crate::nearest::Rule;
use crate::random::Rng;
use crate::sampling::bottom_k::BottomK;
use crate::seeding::{Seeder, usual_trials};
use crate::table::{Table, role};
use crate::tuning::work::{CACHED_VALUES, PARALLEL_VALUES, ROW_OVERHEAD};
use std::collections::HashSet;

/// The prototypes leave their seeds at once, so small groups seed them as well as large ones do.
const SEEDS_PER_GROUP: usize = 32;

/// Runs some restarts until they end.
pub(crate) type Algorithm = fn(&mut Table, &Prepared, &mut Restarts) -> Result<()>;

/// The one run from `start`, or else the best of `count` from greedy k-means++.
pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Matrix>,
    count: usize,
    algorithm: Algorithm,
) -> Result<Clustering> {
    match start {
        Some(start) => {
            let start = nearest_rows(table, &start)?;
            fit_from(table, prepared, start, algorithm)
        }
        None => {
            let run = best_run(table, prepared, count, algorithm)?;
            conclude(table, prepared, run)
        }
    }
}

/// The prototypes of one run from greedy k-means++, as a start for another method.
pub(crate) fn seeded_prototypes(
    table: &mut Table,
    prepared: &Prepared,
    algorithm: Algorithm,
) -> Result<Prototypes> {
    Ok(best_run(table, prepared, 1, algorithm)?.ok_or(Error::NoCandidates)?.prototypes)
}

/// The one run from these rows. There are none if no row may be a prototype.
pub(crate) fn fit_from(
    table: &mut Table,
    prepared: &Prepared,
    start: Prototypes,
    algorithm: Algorithm,
) -> Result<Clustering> {
    if start.hashes.is_empty() {
        return Err(Error::NoCandidates);
    }
    let mut restarts = Restarts::new(vec![start], prepared);
    algorithm(table, prepared, &mut restarts)?;
    conclude(table, prepared, restarts.runs.pop())
}

fn conclude(table: &mut Table, prepared: &Prepared, run: Option<Run>) -> Result<Clustering> {
    let Run { prototypes, progress, .. } = run.ok_or(Error::NoCandidates)?;
    let Prototypes { mut points, hashes } = prototypes;
    let mut sums = assign(table, &points, &prepared.format)?;
    let kept = drop_empty(table, &mut points, &mut sums, &prepared.format)?;
    let hashes = kept.into_iter().map(|cluster| hashes[cluster]).collect();
    Ok(Clustering { points, sums, kind: PrototypeKind::Row(hashes), rule: Rule::Nearest, progress })
}

/// The run with the lowest sum of squares (eq. 10 of Bauckhage and Sifa).
fn best_run(
    table: &mut Table,
    prepared: &Prepared,
    count: usize,
    algorithm: Algorithm,
) -> Result<Option<Run>> {
    let &Prepared { clusters, seed, .. } = prepared;
    let candidates = BottomK::take(table, role::CANDIDATE, clusters)?;
    if candidates.len() == 0 {
        return Ok(None);
    }
    let executor = table.executor;
    let packed = prepared.seeding_sample(table, &candidates)?;
    let sample = &packed.sample;
    let seeder = Seeder::new(&packed);
    let start = |restart: usize| {
        let mut rng = Rng::new(seed, restart);
        let seeds =
            seeder.seed(clusters, usual_trials(clusters), SEEDS_PER_GROUP, &mut rng, executor)?;
        Ok(Prototypes::of(sample, &seeds))
    };

    let parallel = sample.rows.values().len() * clusters > PARALLEL_VALUES;
    // Restarts share a pass while their prototypes fit the cache, and their labels take no more than the rows.
    let mut together =
        CACHED_VALUES.div_ceil((clusters + ROW_OVERHEAD) * (table.width() + ROW_OVERHEAD));
    if Labelling::pays(clusters, 0, table.width()) {
        together = together.min(table.width());
    }
    let mut best: Option<(f64, Run)> = None;
    for first in (0..count).step_by(together) {
        let starts = executor.map(together.min(count - first), parallel, |at| start(first + at))?;
        let mut restarts = Restarts::new(starts, prepared);
        algorithm(table, prepared, &mut restarts)?;
        if count == 1 {
            return Ok(restarts.runs.pop());
        }
        let results = Vec::from_iter(restarts.runs.iter().map(|run| &run.prototypes.points));
        for (cost, run) in sums_of_squares(table, &results)?.into_iter().zip(restarts.runs) {
            if best.as_ref().is_none_or(|(least, _)| cost < *least) {
                best = Some((cost, run));
            }
        }
    }
    Ok(best.map(|(_, run)| run))
}

struct Run {
    prototypes: Prototypes,
    /// The clusters of the rows that must be prototypes.
    fixed: Vec<usize>,
    progress: Progress,
    /// The fingerprints of the prototypes that it has had.
    visited: HashSet<u64>,
    /// Its place among the labels that each row keeps, and the prototypes that those are of.
    slot: usize,
    labelled: Option<Matrix>,
}

/// Runs that advance together. Those that have not ended are active, and are numbered from 0.
pub(crate) struct Restarts {
    runs: Vec<Run>,
    slots: usize,
    iterations_left: usize,
}

impl Restarts {
    fn new(starts: Vec<Prototypes>, Prepared { kept, max_iter, .. }: &Prepared) -> Restarts {
        let progress = Progress { iterations: 0, converged: false };
        let run = |(slot, mut prototypes): (usize, Prototypes)| {
            let fixed = kept.places_among(&prototypes.points);
            for (row, &cluster) in fixed.iter().enumerate() {
                prototypes.points[cluster].copy_from_slice(&kept.points[row]);
                prototypes.hashes[cluster] = kept.hashes[row];
            }
            Run { prototypes, fixed, progress, visited: HashSet::new(), slot, labelled: None }
        };
        Restarts {
            slots: starts.len(),
            runs: starts.into_iter().enumerate().map(run).collect(),
            iterations_left: *max_iter,
        }
    }

    /// Whether there is another iteration to make.
    pub fn next_iteration(&self) -> bool {
        self.iterations_left > 0 && self.runs.iter().any(|run| !run.progress.converged)
    }

    /// The prototypes of each active run.
    pub fn points(&self) -> Vec<&Matrix> {
        let active = self.runs.iter().filter(|run| !run.progress.converged);
        active.map(|run| &run.prototypes.points).collect()
    }

    /// For each active run, labels the rows and finds each cluster's best, unless its prototype is kept.
    pub fn propose(
        &self,
        table: &mut Table,
        references: &[Matrix],
        goal: Goal,
    ) -> Result<Vec<Vec<BestRow>>> {
        let active = self.runs.iter().filter(|run| !run.progress.converged);
        let of_run = |run: &Run| {
            Labelling::new(&run.prototypes.points, Some(run.slot), run.labelled.as_ref())
        };
        let labellings = (active.clone().map(of_run).collect(), self.slots);
        let mut proposals = table.run(&BestRows::new(labellings, references, goal))?;
        for (proposals, run) in proposals.iter_mut().zip(active) {
            run.fixed.iter().for_each(|&cluster| proposals[cluster] = BestRow::NONE);
        }
        Ok(proposals)
    }

    /// Ends an iteration. `update` changes the prototypes of each active run, and says if it did.
    pub fn update(&mut self, mut update: impl FnMut(usize, &mut Prototypes) -> bool) {
        self.iterations_left -= 1;
        let active = self.runs.iter_mut().filter(|run| !run.progress.converged);
        for (restart, run) in active.enumerate() {
            run.labelled = Some(run.prototypes.points.clone());
            let changed = update(restart, &mut run.prototypes);
            // Rows that are tied to within rounding can lead a run in a circle.
            let is_new = run.visited.insert(run.prototypes.fingerprint());
            run.progress.iterations += 1;
            run.progress.converged = !(changed && is_new);
        }
        // Of the runs that have reached the same prototypes, one is enough.
        let mut seen = HashSet::new();
        self.runs.retain(|run| seen.insert(run.prototypes.fingerprint()));
    }
}
