//! k-maxoids on sparse rows, and the extreme or central rows of a model's clusters.
//!
//! A row is far from the other prototypes if it is far from their mean, and its product with that mean follows from
//! its products with the prototypes.

use super::model::SparseModel;
use super::players::{Players, SparseTable, by_cluster};
use super::rows::{Row, SparseInput, SparseRows};
use crate::error::{Error, Result};
use crate::methods::Progress;
use crate::methods::exemplar::kept::places_for;
use crate::random::Rng;
use crate::runtime::{Executor, memory};
use crate::tuning::sampling::{LEAST_SEEDING, SEEDING_PER_CLUSTER};

/// A row must be farther by this share of the terms that its distance is a sum of.
const LEAST_GAIN: f64 = 1e-12;

/// The points that each cluster's row is to be far from.
struct Others {
    /// Dense. With one cluster it is the point itself, and else the sum of all prototypes.
    total: Vec<f64>,
    count: usize,
}

impl Others {
    fn of(points: &SparseRows, width: usize) -> Others {
        let mut total = memory::zeros(width);
        points.rows().for_each(|point| point.add_to(&mut total, 1.0));
        Others { total, count: points.len() }
    }

    /// A row's squared distance from the others' mean, less a constant, and the size of its terms. `product` is
    /// that with its own cluster's prototype.
    fn spread(&self, row: Row, product: f64) -> (f64, f64) {
        let (norm, all) = (row.norm(), row.dot(&self.total));
        let with_mean =
            if self.count == 1 { all } else { (all - product) / (self.count - 1) as f64 };
        (norm - 2.0 * with_mean, norm + 2.0 * with_mean.abs())
    }
}

fn product(a: Row, b: Row) -> f64 {
    let (short, long) = if a.columns.len() < b.columns.len() { (a, b) } else { (b, a) };
    short
        .entries()
        .filter_map(|(column, value)| {
            Some(value * long.values[long.columns.binary_search(&(column as u32)).ok()?])
        })
        .sum()
}

/// Each cluster's candidate with the highest score.
fn best(players: &Players, scored: &[(u32, f64)], clusters: usize) -> Vec<Option<usize>> {
    let mut best: Vec<Option<usize>> = vec![None; clusters];
    for (row, &(label, score)) in
        scored.iter().enumerate().filter(|(row, _)| players.candidates[*row].is_some())
    {
        if best[label as usize].is_none_or(|other| score > scored[other].1) {
            best[label as usize] = Some(row);
        }
    }
    best
}

/// The guarded update: each proposal is taken if it spreads the prototypes as they now stand. Returns those taken.
fn accept_in_turn(
    players: &Players,
    points: &SparseRows,
    others: &mut Others,
    mut proposals: Vec<Option<usize>>,
) -> Vec<Option<usize>> {
    for (proposal, old) in proposals.iter_mut().zip(points.rows()) {
        let Some(new) = proposal.map(|row| players.rows.row(row)) else { continue };
        let ((spread, size), (before, old_size)) =
            (others.spread(new, product(new, old)), others.spread(old, old.norm()));
        if spread <= before + LEAST_GAIN * (size + old_size) {
            *proposal = None;
        } else if others.count > 1 {
            old.add_to(&mut others.total, -1.0);
            new.add_to(&mut others.total, 1.0);
        }
    }
    proposals
}

/// Algorithm 1 of Bauckhage and Sifa, from these players. Returns its sum of squares too.
pub(super) fn k_maxoids(
    players: &Players,
    rows: &mut [usize],
    max_iter: usize,
    executor: &Executor,
) -> Result<(f64, Progress)> {
    let (kept, row) = (&players.kept, |player: usize| players.rows.row(player));
    if kept.len() > rows.len() {
        return Err(Error::TooManyKept(rows.len()));
    }
    let fixed =
        places_for(kept.len(), rows.len(), |one, place| row(kept[one]).squared(row(rows[place])));
    fixed.iter().zip(kept).for_each(|(&cluster, &player)| rows[cluster] = player);
    let mean = (rows.len() == 1)
        .then(|| players.sums(&vec![0; players.len()], 1, executor))
        .transpose()?
        .map(|mut sum| {
            sum.divide(0, players.weights.iter().sum());
            sum
        });
    for iterations in 0.. {
        let model = SparseModel::of(
            players.rows.select(rows.iter().copied()),
            players.space,
            players.width,
        );
        let mut others = Others::of(mean.as_ref().unwrap_or(&model.points), players.width);
        let found = model.of_players(players, executor, |row, label, scores| {
            (
                (label as u32, others.spread(players.rows.row(row), scores.products[label]).0),
                scores.distances[label],
            )
        })?;
        let (scored, distances): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut proposals = best(players, &scored, rows.len());
        fixed.iter().for_each(|&cluster| proposals[cluster] = None);
        let taken = accept_in_turn(players, &model.points, &mut others, proposals);
        let converged = taken.iter().all(Option::is_none);
        if converged || iterations == max_iter {
            let cost = distances
                .iter()
                .zip(&players.weights)
                .map(|(distance, weight)| distance * weight)
                .sum();
            return Ok((
                cost,
                Progress {
                    iterations: max_iter.min(iterations + 1),
                    converged: converged && iterations < max_iter,
                },
            ));
        }
        rows.iter_mut().zip(taken).for_each(|(row, new)| *row = new.unwrap_or(*row));
    }
    unreachable!("each iteration spreads the prototypes")
}

/// k-means++ among some of these candidates, which are in random order.
pub(super) fn seeds(
    players: &Players,
    candidates: &[usize],
    clusters: usize,
    rng: &mut Rng,
    executor: &Executor,
) -> Result<Vec<usize>> {
    let sample =
        &candidates[..candidates.len().min(LEAST_SEEDING.max(SEEDING_PER_CLUSTER / 4 * clusters))];
    let (mut distances, mut dense, mut seeds) =
        (vec![f64::INFINITY; sample.len()], memory::zeros(players.width), Vec::new());
    for _ in 0..clusters {
        executor.check()?;
        let chances = sample.iter().zip(&distances).map(|(&row, distance)| {
            players.weights[row] * if seeds.is_empty() { 1.0 } else { *distance }
        });
        let Some(seed) = rng.weighted(chances).map(|at| sample[at]) else { break };
        players.rows.row(seed).add_to(&mut dense, 1.0);
        for (&row, distance) in sample.iter().zip(&mut distances) {
            let own =
                players.norms[row] + players.norms[seed] - 2.0 * players.rows.row(row).dot(&dense);
            *distance = if row == seed { 0.0 } else { distance.min(own.max(1e-200)) };
        }
        players.rows.row(seed).add_to(&mut dense, -1.0);
        seeds.push(seed);
    }
    Ok(seeds)
}

/// For each point, its nearest candidate that no earlier point has taken.
pub(super) fn nearest_rows(
    players: &Players,
    candidates: &[usize],
    points: &SparseRows,
    executor: &Executor,
) -> Result<Vec<usize>> {
    let model = SparseModel::of(points.clone(), players.space, players.width);
    let (mut rows, mut is_free) = (vec![None; points.len()], memory::filled(players.len(), true));
    while rows.contains(&None) {
        let start = || (Default::default(), vec![(f64::INFINITY, usize::MAX); points.len()]);
        let found = executor.fold(
            candidates.chunks(super::players::RUN),
            true,
            start,
            |(scores, nearest), run| {
                for &row in run.iter().filter(|&&row| is_free[row]) {
                    model.score(players.rows.row(row), scores);
                    nearest
                        .iter_mut()
                        .zip(&scores.distances)
                        .filter(|(best, distance)| (**distance, row) < **best)
                        .for_each(|(best, distance)| *best = (*distance, row));
                }
                Ok(())
            },
        )?;
        for (cluster, row) in rows.iter_mut().enumerate().filter(|(_, row)| row.is_none()) {
            let best =
                found.iter().map(|state| state.1[cluster]).reduce(|a, b| if b < a { b } else { a });
            *row = best.map(|best| best.1).filter(|&best| std::mem::take(&mut is_free[best]));
        }
    }
    Ok(rows.into_iter().flatten().collect())
}

impl SparseModel {
    /// As [`crate::Model::exemplars`], for up to `count` rows each. `near` is in working space.
    pub fn exemplars(
        &self,
        table: SparseTable,
        count: usize,
        near: Option<SparseInput>,
        executor: &Executor,
    ) -> Result<Vec<Vec<u64>>> {
        if table.input.width != self.width
            || near.is_some_and(|near| near.rows() != self.clusters())
        {
            return Err(Error::Invalid(format!("expected rows of {} features", self.width)));
        }
        memory::catch(|| {
            let players =
                &Players::new(table, self.space.transform, Some(self.space.unit), 0, executor)?;
            let labels = self.of_players(players, executor, |_, label, _| label as u32)?;
            let scored = match near {
                Some(near) => SparseModel::new(near, self.space)?.of_players(
                    players,
                    executor,
                    |row, _, scores| (labels[row], -scores.distances[labels[row] as usize]),
                )?,
                None => self.spreads(players, &labels, executor)?,
            };
            let is_eligible = |position: u32| {
                table.eligible.is_none_or(|eligible| eligible[position as usize] > 0)
            };
            let rows = players.members.iter().filter(|member| is_eligible(member.position));
            let rows = Vec::from_iter(
                rows.filter_map(|member| Some((scored[member.player? as usize], member.position))),
            );
            let ranked = |mut places: Vec<u32>| {
                places.sort_by(|&a, &b| rows[b as usize].0.1.total_cmp(&rows[a as usize].0.1));
                places
                    .into_iter()
                    .take(count)
                    .map(|place| u64::from(rows[place as usize].1))
                    .collect()
            };
            Ok(by_cluster(rows.iter().map(|row| row.0.0), self.clusters())
                .into_iter()
                .map(ranked)
                .collect())
        })
    }

    /// How far each player is from the other clusters' extreme rows, which the guarded update finds under fixed labels.
    fn spreads(
        &self,
        players: &Players,
        labels: &[u32],
        executor: &Executor,
    ) -> Result<Vec<(u32, f64)>> {
        let (mut points, mut chosen) = (self.points.clone(), vec![None; self.clusters()]);
        for round in 0.. {
            executor.check()?;
            let mut others = Others::of(&points, self.width);
            let spread = |(row, &label): (Row, &u32)| {
                (label, others.spread(row, product(row, points.row(label as usize))).0)
            };
            let mut scored = memory::collect(players.rows.rows().zip(labels).map(spread));
            let proposals = best(players, &scored, points.len());
            let taken = if round == 0 {
                proposals
            } else {
                accept_in_turn(players, &points, &mut others, proposals)
            };
            if points.len() == 1 || taken.iter().all(Option::is_none) {
                chosen.into_iter().flatten().for_each(|row: usize| scored[row].1 = f64::INFINITY);
                return Ok(scored);
            }
            let mut next = SparseRows::default();
            for ((chosen, taken), old) in chosen.iter_mut().zip(taken).zip(points.rows()) {
                *chosen = taken.or(*chosen);
                next.push(chosen.map_or(old, |row| players.rows.row(row)));
            }
            points = next;
        }
        unreachable!("each round spreads the rows")
    }
}
