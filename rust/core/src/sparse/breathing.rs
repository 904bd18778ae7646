//! A start for the game: random labels, and then breaths that add clusters, let them grow, and merge as many.
//!
//! Single moves soon leave random labels behind, since rows that share rare features find each other. They cannot
//! join two clusters of one topic or part a cluster of two, which a breath does.

use super::game::Game;
use super::players::Players;
use super::real::Real;
use crate::error::Result;
use crate::kernel::simd::dispatch;
use crate::random::Rng;
use crate::runtime::{Executor, memory};

/// A breath adds as many clusters as there are, within these bounds.
const LEAST_ADDED: usize = 4;
const MOST_ADDED: usize = 128;

/// Merging compares all pairs of clusters.
const MOST_CLUSTERS: usize = 2048;

/// The sweeps before a breath, and in it.
const SWEEPS_BEFORE: usize = 2;
const SWEEPS_WITHIN: usize = 3;

/// Beside the first, as many breaths as take this many products, up to the second figure.
const SPARE_WORK: f64 = 4e7;
const MOST_BREATHS: f64 = 24.0;

/// Labels for the game to start from.
pub(super) fn search<T: Real>(
    players: &Players,
    clusters: usize,
    effort: f64,
    rng: &mut Rng,
    executor: &Executor,
) -> Result<Vec<u32>> {
    let (len, all) = (players.len(), memory::collect(0..players.len() as u32));
    let mut labels = memory::collect(
        (0..len).map(|row| if row < clusters { row } else { rng.below(clusters) } as u32),
    );
    let added = clusters.clamp(LEAST_ADDED, MOST_ADDED).min(len - clusters);
    let work = (players.rows.values.len() + 4 * len) * (clusters + added + 32) + 32 * players.width;
    let breaths = (effort * (1.0 + (SPARE_WORK / work as f64).min(MOST_BREATHS))).round() as usize;
    if breaths == 0 || added == 0 || !(2..=MOST_CLUSTERS).contains(&clusters) {
        return Ok(labels);
    }
    let mut best: Option<(f64, Vec<u32>, Vec<f64>)> = None;
    for breath in 0..=breaths {
        if breath == 1 && breaths == 1 {
            return Ok(labels);
        }
        let mut game = Game::<T>::new(players, labels, clusters, executor);
        for _ in 0..if breath == 0 { SWEEPS_BEFORE } else { SWEEPS_WITHIN } {
            game.sweep(&all)?;
        }
        let (cost, costs) = (game.cost(), game.stay_costs());
        let found = (cost, { game }.labels, costs);
        let better = best.take().filter(|best| best.0 <= cost).unwrap_or(found);
        let (_, kept, costs) = best.insert(better);
        labels = kept.clone();
        if breath < breaths {
            (clusters as u32..)
                .zip(draw(costs, added, rng))
                .for_each(|(cluster, row)| labels[row] = cluster);
            let mut game = Game::<T>::new(players, labels, clusters + added, executor);
            for _ in 0..SWEEPS_WITHIN {
                game.sweep(&all)?;
            }
            labels = merged(game, clusters)?;
        }
    }
    Ok(best.map(|best| best.1).unwrap_or_default())
}

/// Distinct rows, each drawn by its cost, as in Duffield, Lund and Thorup's priority sampling.
fn draw(costs: &[f64], count: usize, rng: &mut Rng) -> impl Iterator<Item = usize> {
    let mut keys = memory::collect(
        costs
            .iter()
            .enumerate()
            .map(|(row, cost)| (cost / rng.uniform().max(f64::MIN_POSITIVE), row)),
    );
    keys.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    keys.truncate(count);
    keys.sort_unstable_by_key(|key| key.1);
    keys.into_iter().map(|key| key.1)
}

/// The labels after the cheapest pairs have merged, as in Ward's method, until so many clusters are left.
fn merged<T: Real>(game: Game<T>, clusters: usize) -> Result<Vec<u32>> {
    let (len, stride, executor) = (game.weights.len(), game.products.stride(), game.executor);
    let sums = game.players.sums(&game.labels, len, executor)?;
    let mut products = executor.map(len, true, |cluster| {
        let mut products = memory::zeros(stride);
        dispatch!(s => game.products.all(s, sums.row(cluster), &mut Vec::new(), &mut products));
        Ok(memory::collect(products.into_iter().map(T::wide)))
    })?;
    let (mut weights, mut left, mut heirs) =
        (game.weights.clone(), Vec::from_iter(0..len), Vec::from_iter(0..len));
    // Each cluster's cheapest partner, which is sought again when either has changed.
    let mut partners: Vec<Option<(f64, usize)>> = vec![None; len];
    while left.len() > clusters {
        executor.check()?;
        let own = |a: usize| game.explained(weights[a], products[a][a]);
        let loss = |a: usize, b: usize| {
            own(a) + own(b)
                - game.explained(
                    weights[a] + weights[b],
                    products[a][a] + products[b][b] + 2.0 * products[a][b],
                )
        };
        let mut cheapest = (f64::INFINITY, left[0], left[1]);
        for &a in &left {
            let others = left.iter().filter(|&&b| b != a).map(|&b| (loss(a, b), b));
            partners[a] = partners[a].or_else(|| others.min_by(|x, y| x.0.total_cmp(&y.0)));
            cheapest = partners[a]
                .filter(|partner| partner.0 < cheapest.0)
                .map_or(cheapest, |(loss, b)| (loss, a, b));
        }
        let (_, kept, gone) = cheapest;
        let gained = std::mem::take(&mut products[gone]);
        products[kept].iter_mut().zip(gained).for_each(|(product, more)| *product += more);
        left.retain(|&cluster| cluster != gone);
        for &other in &left {
            products[other][kept] += products[other][gone];
            partners[other].take_if(|partner| other == kept || [kept, gone].contains(&partner.1));
        }
        weights[kept] += weights[gone];
        heirs.iter_mut().filter(|heir| **heir == gone).for_each(|heir| *heir = kept);
    }
    let numbers = Vec::from_iter(
        heirs.iter().map(|heir| left.partition_point(|cluster| cluster < heir) as u32),
    );
    Ok(memory::collect(game.labels.iter().map(|&label| numbers[label as usize])))
}
