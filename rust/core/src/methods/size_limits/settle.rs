//! From an assignment that splits rows and ties others, to whole rows that prices alone put in place.

use super::Priced;
use super::bounds::{Bounds, Units};
use super::market::Market;
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::random::Rng;
use std::collections::VecDeque;

/// How much a row's own cluster must be cheaper than another, as a share of the terms in both costs. The first that
/// can be had is taken, so that SQL, which rounds in its own way, labels the training rows alike.
const MARGINS: [f64; 4] = [1e-8, 1e-10, 1e-12, 1e-14];

/// Rows that tie, as on a grid, are parted by moving the centres by these shares of their rows' distances.
const JITTERS: [f64; 3] = [1e-6, 1e-4, 1e-2];

/// Centres lean towards split rows so many times, each by a further share of the row's own pull on a mean.
const MOST_PULLS: usize = 12;
const PULL: f64 = 0.1;

const MOST_NARROWINGS: usize = 40;

/// Margins that can be had spread over few arcs. Those that cannot go round a cycle for ever.
const MOST_LOWERINGS: usize = 128;

/// Makes the rows whole, and returns whether it found prices that hold them in place. The centres become their
/// means unless they are `frozen`, or no prices would hold the rows there.
pub(super) fn settle(
    market: &mut Market,
    priced: &mut Priced,
    goal: &Bounds,
    frozen: bool,
    rng: &mut Rng,
) -> Result<bool> {
    for jitter in [0.0].into_iter().chain(JITTERS) {
        if jitter > 0.0 {
            for (centre, radius) in priced.centres.rows_mut().zip(market.radii()) {
                shake(&mut centre[..market.rows.rows.width()], jitter * radius, rng);
            }
            if !rebalance(market, priced)? {
                break;
            }
        }
        market.assignment.make_whole(goal);
        let means = (!frozen).then(|| market.recentre().0);
        for centres in means.into_iter().chain([priced.centres.clone()]) {
            market.measure(&centres)?;
            if let Some(prices) = strict_prices(market, &priced.prices) {
                *priced = Priced { centres, prices };
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// If a few split rows would take clusters out of the bounds, centres lean towards them. Each then takes its row
/// whole, and lighter rows make up for it. Returns whether any centre moved.
pub(super) fn lean(market: &mut Market, priced: &mut Priced, goal: &Bounds) -> Result<bool> {
    for pull in 0..MOST_PULLS {
        let mut whole = market.assignment.clone();
        let split = Vec::from_iter(whole.splits.keys().copied());
        whole.make_whole(goal);
        if split.is_empty() || split.len() > 1 + priced.prices.len() / 4 || goal.allow(&whole.sizes)
        {
            return Ok(pull > 0);
        }
        for row in split {
            let cluster = whole.labels[row] as usize;
            let share = (market.weights[row] as f64 / whole.sizes[cluster] as f64).min(PULL);
            approach(
                &mut priced.centres[cluster],
                &market.rows.points(&[row])[0],
                PULL * (pull + 1) as f64 * share,
            );
        }
        if !rebalance(market, priced)? {
            break;
        }
    }
    Ok(true)
}

/// Aims further inside the bounds for each cluster that rounding takes out of them, until whole rows meet them.
/// Returns whether the aim changed.
pub(super) fn narrow(market: &mut Market, priced: &mut Priced, goal: &Bounds) -> Result<bool> {
    let (k, aim) = (priced.prices.len(), market.bounds);
    // A cluster that seems to have more weight takes less.
    let mut feigned = vec![0; k];
    for attempt in 0..=MOST_NARROWINGS {
        let mut whole = market.assignment.clone();
        whole.make_whole(goal);
        let overshoot = |size: Units| size - size.clamp(goal.least, goal.most);
        whole.sizes.iter_mut().zip(&feigned).for_each(|(size, feigned)| *size -= feigned);
        let (most, sizes) = (aim.most - aim.least, whole.sizes.iter().zip(&feigned));
        let next = Vec::from_iter(
            sizes.map(|(&size, feigned)| (feigned + 2 * overshoot(size)).clamp(-most, most)),
        );
        let total = next.iter().map(|&part| i128::from(part)).sum::<i128>() + i128::from(aim.total);
        let has_room =
            (k as i128 * i128::from(aim.least)..=k as i128 * i128::from(aim.most)).contains(&total);
        if next == feigned || !has_room || goal.are_equal || attempt == MOST_NARROWINGS {
            if attempt > 0 {
                market.assignment = whole;
            }
            return Ok(attempt > 0);
        }
        feigned = next;
        market.fixed_sizes.iter_mut().zip(&feigned).for_each(|(size, feigned)| *size += feigned);
        let is_balanced = market.balance(priced, true)?;
        market.fixed_sizes.iter_mut().zip(&feigned).for_each(|(size, feigned)| *size -= feigned);
        if !is_balanced {
            break;
        }
    }
    market.balance(priced, true).map(|_| true)
}

fn rebalance(market: &mut Market, priced: &mut Priced) -> Result<bool> {
    market.sphere.iter().for_each(|sphere| sphere.project_all(&mut priced.centres));
    market.balance(priced, false)
}

/// Moves a point at random, by about this distance.
pub(super) fn shake(point: &mut [f64], distance: f64, rng: &mut Rng) {
    let size = distance * (3.0 / point.len() as f64).sqrt();
    point.iter_mut().for_each(|value| *value += size * (2.0 * rng.uniform() - 1.0));
}

/// Prices near these, at which each row's own cluster is strictly its cheapest. Those are difference
/// constraints, solved by Bellman and Ford's relaxation.
fn strict_prices(market: &Market, prices: &[f64]) -> Option<Vec<f64>> {
    let k = prices.len();
    let widest =
        |from: usize, to: usize, distances: f64| distances + prices[from].abs() + prices[to].abs();
    // Into each cluster, the moves that a small change of the prices could make worth while.
    let mut moves = vec![Vec::new(); k];
    for (list, &label) in market.shipping().lists().zip(&market.assignment.labels) {
        let (from, own) =
            (label as usize, list.iter().find(|offer| offer.cluster == label)?.distance);
        for offer in list.iter().filter(|offer| offer.cluster != label) {
            let to = offer.cluster as usize;
            moves[to].push((from, offer.distance - own, widest(from, to, offer.distance + own)));
        }
    }
    MARGINS.into_iter().find_map(|margin| {
        let (mut prices, mut waiting, mut waits) =
            (prices.to_vec(), VecDeque::from_iter(0..k), vec![true; k]);
        for _ in 0..MOST_LOWERINGS * k {
            let Some(to) = waiting.pop_front() else { return Some(prices) };
            waits[to] = false;
            for &(from, cost, size) in &moves[to] {
                let highest = cost + prices[to] - (margin * size).max(f64::MIN_POSITIVE);
                if prices[from] > highest {
                    prices[from] = highest;
                    if !std::mem::replace(&mut waits[from], true) {
                        waiting.push_back(from);
                    }
                }
            }
        }
        None
    })
}
