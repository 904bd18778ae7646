//! Meeting the bounds with rows that are too heavy for the transport's answer to be rounded.
//!
//! Each trial moves one centre at random, and gives it the best of all prices. Every state is a set of centres
//! and prices, so whatever is found can be predicted. Trials first lower the sizes' penalty, at times accepting
//! a worse one, and then lower the sum of squares at no worse a penalty.

use super::Priced;
use super::bounds::{Bounds, Units};
use super::descent::ROUNDING;
use super::market::Market;
use super::moments::ClusterMoments;
use super::settle::shake;
use crate::error::Result;
use crate::kernel::algebra::approach;
use crate::kernel::distance::squared;
use crate::nearest::priced::Offer;
use crate::random::Rng;

/// The trials for each cluster, to meet the bounds and then to polish.
const TRIALS: usize = 6000;
const POLISHING_TRIALS: usize = 200;

/// Towards the end, this share of the trials jump to a row. The others go back by up to the second share of the
/// way to their mean. All then step at random, by up to the first of these radii at the start, and their sum at the end.
const JUMPS: f64 = 0.3;
const RETURN: f64 = 0.3;
const STEPS: [f64; 2] = [0.1, 2.0];

/// With rows or clusters out of sight, steps are this much shorter, and all start from the first centres.
const SHORT_STEP: f64 = 0.25;

/// Then up to this share of the trials move a neighbour of the cluster that is out of bounds.
const NEIGHBOURS: f64 = 0.7;

/// A trial may raise the penalty by up to this many times one cluster's part of the least so far.
const MOST_HEAT: f64 = 100.0;

/// Trials end sooner once they have measured this many values, and the second figure's times those in the lists.
const MOST_WORK: usize = 100_000_000;
const MOST_SWEEPS: usize = 30;

/// With up to this many pairs of a row and a cluster, all are looked at.
const MOST_PAIRS: usize = 1 << 17;

/// With more distinct rows for each cluster, a jump costs far more in the sum of squares than it gains in equality.
const FEW_ROWS: usize = 24;

/// Sizes that differ from equal by less than this share are equal enough.
const NEAR_EQUAL: f64 = 1e-3;

/// A price keeps at least this share of their costs between the rows on its two sides.
const MARGIN: f64 = 1e-9;

/// A row that lists the cluster on trial.
struct Bid {
    /// The row joins at any lower price.
    price: f64,
    row: usize,
    place: usize,
    distance: f64,
    other: Offer,
}

struct Annealing<'m, 'a> {
    market: &'m mut Market<'a>,
    priced: &'m mut Priced,
    goal: &'m Bounds,
    /// For each cluster, the places of its offers.
    offered: Vec<Vec<usize>>,
    bids: Vec<Bid>,
    penalty: f64,
    work: usize,
}

/// Whether clusters have so few distinct rows that only another arrangement of them may meet the bounds.
pub(super) fn is_lumpy(market: &Market) -> bool {
    is_small(market) && market.weights.len() <= FEW_ROWS * market.fixed_sizes.len()
}

/// Whether annealing can see all rows and clusters, and so go far.
fn is_small(market: &Market) -> bool {
    market.band.is_none() && market.weights.len() * market.fixed_sizes.len() <= MOST_PAIRS
}

/// Leaves the market assigned as the best prices that it found assign it.
pub(super) fn anneal(
    market: &mut Market,
    priced: &mut Priced,
    goal: &Bounds,
    rng: &mut Rng,
) -> Result<()> {
    let (k, radii) = (priced.prices.len(), market.radii());
    if is_small(market) {
        market.list_all(priced)?;
    }
    let mut offered = vec![Vec::new(); k];
    market
        .offers
        .iter()
        .enumerate()
        .for_each(|(place, offer)| offered[offer.cluster as usize].push(place));
    // A long step is safe only where no row or cluster is out of sight.
    let is_complete = market.band.is_none() && market.lists_all();
    let may_jump = is_lumpy(market) || (is_complete && !goal.are_equal);
    let reach = if may_jump { 1.0 } else { SHORT_STEP * market.band.unwrap_or(1.0).min(1.0) };
    let most_work = MOST_WORK + MOST_SWEEPS * market.offers.len() * (priced.centres.width() + 16);
    let first = priced.centres.clone();
    let mut state =
        Annealing { market, priced, goal, offered, bids: Vec::new(), penalty: 0.0, work: 0 };
    state.assign()?;
    let near_equal = if goal.are_equal { (NEAR_EQUAL * goal.most as f64) as Units } else { 0 };
    let (mut best, mut least) = (None, state.penalty);
    for trial in 0..TRIALS * k {
        let sizes = &state.market.assignment.sizes;
        if trial % k == 0
            && (state.work > most_work || sizes.iter().all(|&size| goal.miss(size) <= near_equal))
        {
            break;
        }
        let (mut cluster, progress) = (
            trial % k,
            (trial as f64 / (TRIALS * k) as f64).max(state.work as f64 / most_work as f64),
        );
        if !is_complete && goal.miss(sizes[cluster]) <= near_equal {
            state.work += 1;
            continue;
        }
        // A neighbour may have to make room first.
        let listing = &state.offered[cluster];
        if !is_complete && !listing.is_empty() && rng.uniform() < progress.sqrt().min(NEIGHBOURS) {
            let list = state
                .market
                .shipping()
                .list(listing[rng.below(listing.len())] / state.market.list_len());
            cluster = list[rng.below(2)].cluster as usize;
        }
        let mut centre = if is_complete { &state.priced.centres } else { &first }[cluster].to_vec();
        if may_jump && rng.uniform() < JUMPS * progress.sqrt() {
            centre.copy_from_slice(
                &state.market.rows.points(&[rng.below(state.market.weights.len())])[0],
            );
        } else if is_complete {
            approach(&mut centre, &state.mean(cluster), RETURN * rng.uniform());
        }
        let distance = reach
            * radii[cluster]
            * (STEPS[0] + STEPS[1] * progress.sqrt())
            * rng.uniform().powi(2);
        shake(&mut centre[..state.priced.centres.width()], distance, rng);
        let heat = if may_jump {
            least / k as f64 * (1.0 / rng.uniform() - 1.0).min(MOST_HEAT)
        } else {
            0.0
        };
        if heat > 0.0 && best.is_none() {
            best = Some(state.priced.clone());
        }
        state.try_centre(cluster, centre, (state.penalty + heat, f64::INFINITY))?;
        if state.penalty < least {
            (best, least) = (None, state.penalty);
        }
    }
    if let Some(best) = best {
        *state.priced = best;
        state.assign()?;
    }
    let most_work = state.work + most_work / 8;
    for trial in 0..if is_complete { POLISHING_TRIALS * k } else { 0 } {
        let cluster = trial % k;
        let (mut centre, mean) = (state.priced.centres[cluster].to_vec(), state.mean(cluster));
        let distance = squared(&centre, &mean).sqrt();
        if state.work > most_work || distance < MARGIN * radii[cluster] {
            continue;
        }
        approach(&mut centre, &mean, (1.5 * rng.uniform()).min(1.0).powi(3));
        shake(
            &mut centre[..state.priced.centres.width()],
            distance * (rng.uniform() - 0.5).max(0.0),
            rng,
        );
        state.try_centre(cluster, centre, (state.penalty, 0.0))?;
    }
    Ok(())
}

impl Annealing<'_, '_> {
    fn assign(&mut self) -> Result<()> {
        self.market.measure(&self.priced.centres)?;
        self.market.assignment = self.market.shipping().cheapest(&self.priced.prices);
        self.penalty = self.goal.total_penalty(&self.market.assignment.sizes);
        Ok(())
    }

    /// That of a cluster's members, in a market with no fixed rows.
    fn mean(&self, cluster: usize) -> Vec<f64> {
        let Market { rows, weights, assignment, .. } = &*self.market;
        let (mut moments, mut mean) =
            (ClusterMoments::zeros(1, rows.rows.width()), self.priced.centres[cluster].to_vec());
        let listing = self.offered[cluster].iter().map(|place| place / self.market.list_len());
        for row in listing.filter(|&row| assignment.labels[row] as usize == cluster) {
            moments.add(&rows.rows[row], weights[row] as f64, 0);
        }
        moments.write_mean(0, &mut mean);
        mean
    }

    /// Takes the centre at its best price, unless that is past the allowed penalty, or rise in the sum of squares.
    fn try_centre(
        &mut self,
        cluster: usize,
        mut centre: Vec<f64>,
        allowed: (f64, f64),
    ) -> Result<()> {
        let Annealing { market, priced, goal, bids, .. } = self;
        market.executor.check()?;
        market.sphere.iter().for_each(|sphere| _ = sphere.project(&mut centre));
        let (len, cost) = (market.list_len(), |offer: &Offer| {
            offer.distance + priced.prices[offer.cluster as usize]
        });
        let (mut sizes, mut penalty, mut rise) =
            (std::mem::take(&mut market.assignment.sizes), self.penalty, 0.0);
        let mut shift = |from: usize, to: usize, weight: Units| {
            penalty -= goal.penalty(sizes[from]) + goal.penalty(sizes[to]);
            (sizes[from], sizes[to]) = (sizes[from] - weight, sizes[to] + weight);
            penalty += goal.penalty(sizes[from]) + goal.penalty(sizes[to]);
            penalty
        };
        // All members leave, and rows then join as the price falls.
        bids.clear();
        let mut now = self.penalty;
        for &place in &self.offered[cluster] {
            let (row, weight) = (place / len, market.weights[place / len]);
            let others = market.offers[row * len..][..len]
                .iter()
                .filter(|offer| offer.cluster as usize != cluster);
            let Some(&other) = others.min_by(|a, b| cost(a).total_cmp(&cost(b))) else { continue };
            let distance = squared(&market.rows.rows[row], &centre);
            bids.push(Bid { price: cost(&other) - distance, row, place, distance, other });
            if market.assignment.labels[row] as usize == cluster {
                now = shift(cluster, other.cluster as usize, weight);
                rise += weight as f64 * (other.distance - market.offers[place].distance);
            }
        }
        self.work += (bids.len() + 8) * (priced.centres.width() + len + 16);
        bids.sort_unstable_by(|a, b| b.price.total_cmp(&a.price).then(a.row.cmp(&b.row)));
        // Running sums of penalties round, so those that differ by less than this are the same.
        let slack = ROUNDING * now.max(self.penalty);
        let mut best: Option<(f64, f64, usize)> = None;
        for (joined, bid) in (1..).zip(bids.iter()) {
            let weight = market.weights[bid.row];
            now = shift(bid.other.cluster as usize, cluster, weight);
            rise += weight as f64 * (bid.distance - bid.other.distance);
            let size = bid.distance + bid.other.distance + bid.price.abs();
            let is_clear =
                bids.get(joined).is_some_and(|next| bid.price - next.price > MARGIN * size);
            let is_better = best.is_none_or(|best| {
                now < best.0 - slack || (now <= best.0 + slack && rise < best.1)
            });
            if is_clear && is_better {
                best = Some((now, rise, joined));
            }
        }
        let taken = best.filter(|best| best.0 <= allowed.0 + slack && best.1 < allowed.1);
        for (at, bid) in bids.iter().enumerate() {
            let label = &mut market.assignment.labels[bid.row];
            if let Some((.., joined)) = taken {
                *label = if at < joined { cluster as u32 } else { bid.other.cluster };
                market.offers[bid.place].distance = bid.distance;
            }
            sizes[cluster] -= market.weights[bid.row];
            sizes[*label as usize] += market.weights[bid.row];
        }
        if let Some((now, _, joined)) = taken {
            priced.prices[cluster] = bids[joined - 1].price.midpoint(bids[joined].price);
            priced.centres[cluster].copy_from_slice(&centre);
            market.measured[cluster].copy_from_slice(&centre);
            self.penalty =
                if sizes.len() <= bids.len() { goal.total_penalty(&sizes) } else { now.max(0.0) };
        }
        market.assignment.sizes = sizes;
        Ok(())
    }
}
