//! The stages of a fit. Restarts descend on a small coreset, and the best goes on to larger ones and then
//! to the table.

use super::descent::{Descent, Stopping, approach, descend};
use super::hull::Blends;
use super::leading_rows::Ranking;
use super::level::{AllCandidates, Level, OnCoreset, WholeTable};
use super::mixing::Formats;
use super::span::Span;
use super::{Archetypes, real_rows};
use crate::error::{Error, Result};
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::methods::exemplar::Prototypes;
use crate::methods::exemplar::lookup::nearest_rows;
use crate::methods::kmeans;
use crate::methods::prepared::Prepared;
use crate::nearest::mixture::Mixer;
use crate::random::Rng;
use crate::runtime::memory;
use crate::sampling::bottom_k::BottomK;
use crate::sampling::{PackedSample, Sample};
use crate::seeding::Seeder;
use crate::table::{Table, role};
use crate::tuning::sampling::MOST_VALUES;
use std::collections::HashSet;

/// There swaps are judged on a coreset of this many times the first one's size.
const JUDGES: usize = 4;

/// For real archetypes, the best restart is varied this often. Rows are sought near so many of the results,
/// and the best few sets of rows go on to the table. More of each find better rows, and slower.
const RELOCATIONS: usize = 16;
const SEMIFINALISTS: usize = 4;
const FINALISTS: usize = 2;

/// Restarts only have to be told apart, so they stop at this gain in explained variance.
const RESTART_TOLERANCE: f64 = 1e-4;

/// The best goes on to coresets that are each this many times as large, and then to the table.
const GROWTH: usize = 8;

/// Restarts run on a coreset of this many rows per archetype, for the second figure's more
/// archetypes than there are. More tell them apart better, and slower.
const ROWS_PER_ARCHETYPE: usize = 64;
const EXTRA_ARCHETYPES: usize = 40;

/// What all stages share.
pub(super) struct Analysis<'a> {
    prepared: &'a Prepared,
    options: &'a Archetypes,
    formats: Formats,
    /// The mean of all rows, once for each archetype. Its error is the variance.
    means: Matrix,
}

impl<'a> Analysis<'a> {
    pub fn new(
        table: &Table,
        prepared: &'a Prepared,
        options: &'a Archetypes,
        means: Matrix,
    ) -> Self {
        Analysis {
            prepared,
            options,
            formats: Formats::new(prepared, &table.space, means.len()),
            means,
        }
    }

    /// The one run from `points`, which `rows` are nearest to.
    pub fn run_from(
        &self,
        table: &mut Table,
        points: &Matrix,
        rows: Prototypes,
    ) -> Result<Descent> {
        if self.options.real_rows {
            return self.swap(table, vec![rows]);
        }
        let whole = &mut WholeTable { table, formats: &self.formats };
        let mut blends = Blends::of(&rows);
        if points.len() == rows.hashes.len() {
            blends = approach(whole, blends, points)?;
        }
        let limits = self.limits(whole, self.options.tolerance, self.prepared.max_iter)?;
        descend(whole, blends, limits)
    }

    /// The run from the best of the restarts.
    pub fn search(&self, table: &mut Table, maxoids: Prototypes) -> Result<Descent> {
        let (rows, candidates) = self.samples(table, self.first_size())?;
        let coreset = self.coreset(table, &rows, &candidates);
        let centres = (self.options.restarts > 1).then(|| kmeans::centres(table, self.prepared));
        let near_centres = centres.map(|centres| rows_near(&centres?, coreset)).transpose()?;
        let given = Vec::from_iter([maxoids].into_iter().chain(near_centres));
        let seeder = Seeder::new(&candidates);
        let is_whole = self.prepared.stats.members.rows <= self.first_size() as u64;
        let span = if is_whole { Span::of(coreset)? } else { None };
        let mut found = match span {
            Some(span) => self.in_span(table, &span, coreset, given, &seeder)?,
            None if self.options.real_rows => {
                self.real_starts(table, coreset, &self.restarts(coreset, &given, &seeder)?)?
            }
            None => self.restarts(coreset, &given, &seeder)?,
        };
        if self.options.real_rows {
            return self.swap(table, found.iter().map(|found| found.blends.rows()).collect());
        }
        let mut best = found.swap_remove(0).blends;
        let mut tolerance = RESTART_TOLERANCE;
        for size in self.sizes().skip(1) {
            let (rows, candidates) = self.samples(table, size)?;
            let mut coreset = self.coreset(table, &rows, &candidates);
            tolerance = self.options.tolerance.max(tolerance / GROWTH as f64);
            let limits = self.limits(&mut coreset, tolerance, usize::MAX)?;
            best = descend(&mut coreset, best, limits)?.blends;
        }
        let whole = &mut WholeTable { table, formats: &self.formats };
        let limits = self.limits(whole, self.options.tolerance, self.prepared.max_iter)?;
        let found = descend(whole, best, limits)?;
        // Steps only approach a corner of the hull, ever more slowly. So the corners themselves are tried.
        let Some(blends) = found.blends.leading_parts() else { return Ok(found) };
        let error = whole.mix(&blends.points)?.error;
        Ok(if error < found.error { Descent { blends, error, ..found } } else { found })
    }

    /// The best of the restarts and their swaps, for a coreset that is the whole table.
    fn in_span(
        &self,
        table: &mut Table,
        span: &Span,
        coreset: OnCoreset,
        mut given: Vec<Prototypes>,
        seeder: &Seeder,
    ) -> Result<Vec<Descent>> {
        given.iter_mut().for_each(|start| start.points = span.enter(&start.points));
        let [rows, candidates] = &[coreset.rows, coreset.candidates].map(|rows| span.sample(rows));
        let formats = &self.formats.for_rows([&rows.rows, &candidates.rows]);
        let mut spanned = OnCoreset { rows, candidates, formats, ..coreset };
        let means = span.enter(&self.means);
        let spanning = Analysis { formats: formats.clone(), means, ..*self };
        let mut found = spanning.restarts(spanned, &given, seeder)?;
        let limits = spanning.limits(&mut spanned, RESTART_TOLERANCE, usize::MAX)?;
        for descent in found.iter_mut().filter(|_| self.options.real_rows) {
            let mut start = nearest_rows(table, &span.leave(&descent.blends).points)?;
            start.points = span.enter(&start.points);
            *descent = real_rows::swap(&mut spanned, rows, start, limits)?;
        }
        let best = found.into_iter().min_by(|a, b| a.error.total_cmp(&b.error));
        Ok(Vec::from_iter(best.map(|best| Descent { blends: span.leave(&best.blends), ..best })))
    }

    /// What each start leads to on the first coreset, best first. A tie goes to the earlier start.
    fn restarts(
        &self,
        mut coreset: OnCoreset,
        given: &[Prototypes],
        seeder: &Seeder,
    ) -> Result<Vec<Descent>> {
        let limits =
            self.limits(&mut coreset, self.options.tolerance.max(RESTART_TOLERANCE), usize::MAX)?;
        let (archetypes, restarts) = (self.means.len(), self.options.restarts);
        let start = |restart: usize| match given.get(restart) {
            Some(start) => Ok(start.clone()),
            None => {
                let rng = &mut Rng::new(self.prepared.seed, restart);
                let seeds = seeder.greedy(archetypes, rng, coreset.executor)?;
                Ok::<_, Error>(Prototypes::of(coreset.candidates, &seeds))
            }
        };
        let run = |restart: usize| {
            let start = start(restart)?;
            let distinct = HashSet::<&u64>::from_iter(&start.hashes).len();
            let is_whole =
                restart == 0 || (distinct, start.hashes.len()) == (archetypes, archetypes);
            is_whole.then(|| descend(&mut { coreset }, Blends::of(&start), limits)).transpose()
        };
        let mut best = Vec::new();
        let mut enter = |first: usize, found: Vec<Option<Descent>>| {
            best.extend((first..).zip(found).filter_map(|(place, found)| Some((place, found?))));
            keep_best(&mut best, SEMIFINALISTS, limits.least_gain);
            best[0].1.blends.clone()
        };
        let mut leader = Blends::of(&given[0]);
        for first in (0..restarts).step_by(TILE) {
            leader = enter(
                first,
                coreset.executor.map(TILE.min(restarts - first), true, |at| run(first + at))?,
            );
        }
        if self.options.real_rows {
            // The best rows may lie near other archetypes that are almost as good.
            let relocate = |at: usize| {
                let rng = &mut Rng::new(self.prepared.seed, restarts + at);
                let start = relocated(&leader, at % archetypes, coreset.candidates, rng);
                start.map(|start| descend(&mut { coreset }, start, limits)).transpose()
            };
            enter(restarts, coreset.executor.map(RELOCATIONS, true, relocate)?);
        }
        Ok(best.into_iter().map(|(_, descent)| descent).collect())
    }

    /// The best rows that swaps on the first coreset lead to, from near these convex archetypes.
    fn real_starts(
        &self,
        table: &mut Table,
        mut coreset: OnCoreset,
        convex: &[Descent],
    ) -> Result<Vec<Descent>> {
        let limits = self.limits(&mut coreset, RESTART_TOLERANCE, usize::MAX)?;
        let mut best = Vec::new();
        for (place, convex) in convex.iter().enumerate() {
            let start = nearest_rows(table, &convex.blends.points)?;
            let found = real_rows::swap(
                &mut AllCandidates { coreset, table },
                coreset.rows,
                start,
                limits,
            )?;
            let error =
                WholeTable { table, formats: &self.formats }.mix(&found.blends.points)?.error;
            best.push((place, Descent { error, ..found }));
        }
        keep_best(&mut best, FINALISTS, 0.0);
        Ok(best.into_iter().map(|(_, found)| found).collect())
    }

    /// The best of the swaps from these starts.
    fn swap(&self, table: &mut Table, starts: Vec<Prototypes>) -> Result<Descent> {
        let size = (JUDGES * self.first_size()).min(MOST_VALUES / table.width());
        let (judges, _) = self.samples(table, size)?;
        let whole = &mut WholeTable { table, formats: &self.formats };
        let limits = self.limits(whole, self.options.tolerance, self.prepared.max_iter)?;
        let mut found = Vec::new();
        for start in starts {
            found.push((found.len(), real_rows::swap(whole, &judges.sample, start, limits)?));
        }
        keep_best(&mut found, 1, 0.0);
        Ok(found.swap_remove(0).1)
    }

    /// The tolerance is a share of the level's variance.
    fn limits(&self, level: &mut impl Level, tolerance: f64, max_iter: usize) -> Result<Stopping> {
        Ok(Stopping { least_gain: tolerance * level.mix(&self.means)?.error, max_iter })
    }

    fn first_size(&self) -> usize {
        let wanted = ROWS_PER_ARCHETYPE * (self.means.len() + EXTRA_ARCHETYPES);
        wanted.min(MOST_VALUES / self.means.width())
    }

    /// The sizes of the coresets. The first may hold the whole table, and the others are far smaller.
    fn sizes(&self) -> impl Iterator<Item = usize> {
        let most =
            (MOST_VALUES / self.means.width()).min(self.prepared.stats.members.rows as usize / 4);
        let larger = move |&size: &usize| Some(GROWTH * size).filter(|&size| size <= most);
        std::iter::successors(Some(self.first_size()), larger)
    }

    /// Coresets of the untrimmed rows and of the candidates.
    fn samples(&self, table: &mut Table, size: usize) -> Result<(PackedSample, PackedSample)> {
        let mut sample = |role: u8| {
            let bottom_k = BottomK::take(table, role, self.means.len())?;
            self.prepared.sample_of(table, &bottom_k, size)
        };
        Ok((sample(role::UNTRIMMED)?, sample(role::CANDIDATE)?))
    }

    fn coreset<'c, 't: 'c>(
        &'c self,
        table: &Table<'t>,
        rows: &'c PackedSample,
        candidates: &'c PackedSample,
    ) -> OnCoreset<'c> {
        OnCoreset {
            rows: &rows.sample,
            candidates: &candidates.sample,
            formats: &self.formats,
            executor: table.executor,
        }
    }
}

/// The candidate nearest to each point. Two may be the same.
fn rows_near(points: &Matrix, mut coreset: OnCoreset) -> Result<Prototypes> {
    let mut rows = Prototypes { points: points.clone(), hashes: vec![0; points.len()] };
    let nearest = coreset.leading_rows(points.clone(), Ranking::Near, 1)?;
    nearest.iter().flatten().enumerate().for_each(|(point, row)| rows.replace(point, row));
    Ok(rows)
}

/// The archetypes, with one of them moved to a candidate that is drawn by its squared residual.
fn relocated(
    blends: &Blends,
    archetype: usize,
    candidates: &Sample,
    rng: &mut Rng,
) -> Option<Blends> {
    let mixer = Mixer::new(&blends.points);
    let mut solver = mixer.solver();
    let rows = candidates.rows.rows().zip(&candidates.weights);
    let errors = memory::collect(rows.map(|(row, weight)| weight * solver.solve(row).measure(row)));
    let mut drawn =
        Blends::of(&Prototypes::of(candidates, &[rng.weighted(errors.iter().copied())?]));
    let mut moved = blends.clone();
    moved.points[archetype].copy_from_slice(&drawn.points[0]);
    moved.parts[archetype] = drawn.parts.remove(0);
    Some(moved)
}

/// Keeps the best few whose errors are more than `apart` from each other. A tie goes to the earlier place.
fn keep_best(found: &mut Vec<(usize, Descent)>, count: usize, apart: f64) {
    found.sort_by(|a, b| a.1.error.total_cmp(&b.1.error).then(a.0.cmp(&b.0)));
    found.dedup_by(|worse, better| worse.1.error - better.1.error <= apart);
    found.truncate(count);
}
