//! k-medoids on squared distances.
//!
//! Swaps on a sample find good medoids, from the centres of `NashKMeans` and from further starts. Then
//! Bauckhage and Sifa's alternation gives each cluster of the table the row nearest to its mean.

mod alternate;
mod swaps;

use super::Prototypes;
use super::restarts;
use crate::error::Result;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::methods::{Clustering, kmeans};
use crate::random::Rng;
use crate::runtime::{Executor, memory};
use crate::sampling::PackedSample;
use crate::seeding::Seeder;
use crate::table::Table;
use crate::tuning::medoids::{CANDIDATES_PER_SCAN, MOST_VALUES};
use crate::tuning::sampling::SEEDING_PER_CLUSTER;
use crate::tuning::work::PARALLEL_VALUES;
use std::cmp::Ordering;
use swaps::Swaps;

/// Where a round of a restart takes more multiply-adds than this, there are fewer restarts in
/// proportion. Each pair of a row and a candidate costs as much as the second figure's further features.
const RESTART_WORK: usize = 1 << 25;
const PAIR_OVERHEAD: usize = 200;

/// Otherwise the rounds end when one gains less than this share of the sum of squares.
const LEAST_GAIN: f64 = 1e-3;

/// The distances from rows to candidates in one round, unless that is under so many candidates
/// per cluster. A table of up to the root of this has every swap tried.
const PAIRS: usize = 1 << 23;
const CANDIDATES_PER_CLUSTER: usize = 8;

/// The rows that swaps are judged on, beside those that seeding takes. With fewer, the choice among
/// candidates follows the sample's noise.
const JUDGING_ROWS: usize = 1 << 15;

/// The alternation from `start`, or else from the best of up to `restarts` runs of swaps.
pub(crate) fn fit(
    table: &mut Table,
    prepared: &Prepared,
    start: Option<Matrix>,
    restarts: usize,
) -> Result<Clustering> {
    let start = match start {
        Some(start) => super::lookup::nearest_rows(table, &start)?,
        // The swaps may choose a row with gaps, although complete rows are to serve.
        None if prepared.stats.has_gaps() => {
            let found = search(table, prepared, restarts)?;
            super::lookup::nearest_rows(table, &found.points)?
        }
        None => search(table, prepared, restarts)?,
    };
    restarts::fit_from(table, prepared, start, alternate::k_medoids)
}

fn search(table: &mut Table, prepared: &Prepared, restarts: usize) -> Result<Prototypes> {
    let &Prepared { clusters, seed, .. } = prepared;
    if clusters == 1 {
        // The alternation finds the best single medoid from any start.
        return Ok(Prototypes::of(&prepared.bottom_k.first(1).rows(table)?, &[0]));
    }
    let kept = &prepared.kept;
    if kept.hashes.len() == clusters {
        return Ok(kept.clone());
    }
    let means = kmeans::centres(table, prepared)?;
    let size = (JUDGING_ROWS + SEEDING_PER_CLUSTER * clusters).min(MOST_VALUES / table.width());
    let rows = prepared.sample_of(table, &prepared.bottom_k, size)?;

    let executor = table.executor;
    let search = SwapSearch { rows: &rows, kept: &kept.points, executor };
    let few = CANDIDATES_PER_CLUSTER * clusters;
    let seeder = Seeder::new(&rows);
    let keep_best = |best: &mut Option<(usize, Medoids)>, restart: usize| {
        let rng = &mut Rng::new(seed, restart);
        let mut medoids =
            if restart == 0 { nearest_first(&search.place(&means)?, 1) } else { Vec::new() };
        if medoids.len() < clusters {
            medoids = seeder.greedy(clusters, rng, executor)?;
        }
        let taken = kept.places_among(&rows.sample.points(&medoids));
        let free = medoids.into_iter().enumerate().filter(|(place, _)| !taken.contains(place));
        let medoids = free.map(|(_, medoid)| medoid).collect();
        let found = (restart, search.run(medoids, few, rng)?);
        *best = best.take().into_iter().chain([found]).min_by(by_cost);
        Ok(())
    };
    // A round's fixed costs are about those of one more scan of candidates.
    let round = rows.len() * (few + CANDIDATES_PER_SCAN) * (table.width() + PAIR_OVERHEAD);
    let afforded = restarts.saturating_mul(RESTART_WORK).div_ceil(round.max(RESTART_WORK));
    let found = executor.fold(0..afforded, round > PARALLEL_VALUES, || None, keep_best)?;
    let (_, best) = found.into_iter().flatten().min_by(by_cost).unwrap_or_default();

    let many = (PAIRS / rows.len()).max(few);
    let best = search.run(best.medoids, many, &mut Rng::new(seed, afforded))?;
    let hashes =
        best.medoids.iter().map(|&row| rows.sample.hashes[row]).chain(kept.hashes.iter().copied());
    Ok(Prototypes { points: search.points(&best.medoids), hashes: hashes.collect() })
}

#[derive(Default)]
struct Medoids {
    cost: f64,
    medoids: Vec<usize>,
}

/// A tie goes to the earlier restart.
fn by_cost(a: &(usize, Medoids), b: &(usize, Medoids)) -> Ordering {
    a.1.cost.total_cmp(&b.1.cost).then(a.0.cmp(&b.0))
}

/// Medoids are numbers among the rows, which are all candidates.
struct SwapSearch<'a> {
    rows: &'a PackedSample,
    /// Further medoids, which stay.
    kept: &'a Matrix,
    executor: &'a Executor<'a>,
}

impl SwapSearch<'_> {
    fn points(&self, medoids: &[usize]) -> Matrix {
        let free = self.rows.sample.points(medoids);
        Matrix::from_rows(
            free.width(),
            Vec::from_iter(free.rows().chain(self.kept.rows())).into_iter(),
        )
    }

    /// Tries `affordable` candidates in each round. If those are all, it ends when no swap gains, and
    /// otherwise when a round gains little.
    fn run(&self, mut medoids: Vec<usize>, affordable: usize, rng: &mut Rng) -> Result<Medoids> {
        let candidates = &self.rows.sample.rows;
        if medoids.is_empty() || medoids.len() + self.kept.len() == 1 {
            return Ok(Medoids { cost: 0.0, medoids });
        }
        let tries_all = affordable >= candidates.len();
        loop {
            let mut swaps = Swaps::new(self.rows, &self.points(&medoids), medoids, self.executor)?;
            let before = swaps.cost();
            let tried = if tries_all {
                Vec::from_iter(0..candidates.len())
            } else {
                self.promising(&swaps, affordable, rng)?
            };
            let swapped = swaps.try_candidates(&tried)?;
            let cost = swaps.cost();
            medoids = swaps.medoids;
            if !swapped || !tries_all && cost >= before * (1.0 - LEAST_GAIN) {
                return Ok(Medoids { cost, medoids });
            }
        }
    }

    /// About this many candidates. Two thirds are those nearest to the clusters' means, which mend a medoid's
    /// place in its cluster. The others are drawn by their cost, to find rows that need one of their own.
    fn promising(&self, swaps: &Swaps, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
        let weights = &self.rows.sample.weights;
        let medoids = self.points(&swaps.medoids);
        let means = self.rows.sample.means(&swaps.labels(), medoids);
        let placed = self.place(&means)?;
        let each = 2 * count / 3 / means.len();
        let mut promising = nearest_first(&placed, each);
        let cost = |place: &Placing| weights[place.candidate] * f64::from_bits(place.distance_bits);
        let per_cost = (count - promising.len()) as f64 / placed.iter().map(cost).sum::<f64>();
        let drawn = placed.iter().filter(|place| rng.uniform() < per_cost * cost(place));
        promising.extend(drawn.map(|place| place.candidate));
        Ok(promising)
    }

    /// The candidates, by their nearest point and then by their distance from it.
    fn place(&self, points: &Matrix) -> Result<Vec<Placing>> {
        let labels = self.rows.labels(points, self.executor)?;
        let rows = self.rows.sample.rows.rows().zip(labels).enumerate();
        let place = |(candidate, (row, point)): (usize, (&[f64], usize))| Placing {
            point,
            distance_bits: squared(row, &points[point]).to_bits(),
            candidate,
        };
        let mut placed = memory::collect(rows.map(place));
        placed.sort_unstable();
        Ok(placed)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Placing {
    point: usize,
    distance_bits: u64,
    candidate: usize,
}

/// For each point, up to `each` of the candidates that it is nearest to. The nearest of each come first.
fn nearest_first(placed: &[Placing], each: usize) -> Vec<usize> {
    let ranks = placed.chunk_by(|a, b| a.point == b.point).flat_map(|near| (0..each).zip(near));
    let mut ranked = Vec::from_iter(ranks);
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, place)| place.candidate).collect()
}
