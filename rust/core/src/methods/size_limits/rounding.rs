//! From an assignment that splits rows and ties others, to whole rows that prices alone put in place.

use super::bounds::{Bounds, Units};
use super::transport::{ArcCosts, Assignment};
use crate::runtime::memory;
use std::collections::VecDeque;

/// How much a row's own cluster must be cheaper than any other, as a share of a typical cost. The first that
/// can be had is taken, so that SQL, which rounds in its own way, labels the training rows alike.
const MARGINS: [f64; 4] = [1e-7, 1e-9, 1e-11, 1e-13];

/// Gives each split row to one of its clusters, within the bounds if it can.
///
/// Split rows join the clusters in a forest. Taken from the roots down, each cluster can stay within one
/// row's weight of its size.
pub(super) fn make_whole(assignment: &mut Assignment, bounds: &Bounds) {
    let Assignment { labels, splits, sizes } = assignment;
    let mut reached = VecDeque::new();
    while let Some((&first, _)) = splits.first_key_value() {
        let joins = |cluster: usize| {
            splits.iter().find(|(_, parts)| parts.iter().any(|part| part.0 == cluster))
        };
        let row = match reached.front().map(|&cluster| joins(cluster)) {
            None => first,
            Some(Some((&row, _))) => row,
            Some(None) => {
                reached.pop_front();
                continue;
            }
        };
        let parts = splits.remove(&row).unwrap_or_default();
        let weight: Units = parts.iter().map(|part| part.1).sum();
        parts.iter().for_each(|&(cluster, amount)| sizes[cluster] -= amount);
        let missed_if = |winner: usize| {
            let size = |cluster: usize| sizes[cluster] + weight * Units::from(cluster == winner);
            parts.iter().map(|part| bounds.overshoot(part.0, size(part.0)).abs()).sum::<Units>()
        };
        let best = parts.iter().min_by_key(|&&(cluster, amount)| (missed_if(cluster), -amount));
        let winner = best.map_or(0, |part| part.0);
        sizes[winner] += weight;
        labels[row] = winner as u32;
        reached.extend(parts.iter().map(|part| part.0));
    }
}

/// Prices near these, at which each row's own cluster is strictly its cheapest. Those are difference
/// constraints, solved by Bellman and Ford's relaxation.
pub(super) fn strict_prices(
    costs: &ArcCosts,
    labels: &[u32],
    prices: &[f64],
    typical_cost: f64,
) -> Option<Vec<f64>> {
    let k = prices.len();
    // For each pair of clusters, the least that it costs to move a row from one to the other.
    let mut moves = memory::filled(k * k, f64::INFINITY);
    for (row, &label) in labels.iter().enumerate() {
        let (own, moves) = (costs.get(row, label as usize), &mut moves[label as usize * k..][..k]);
        moves
            .iter_mut()
            .enumerate()
            .for_each(|(to, least)| *least = least.min(costs.get(row, to) - own));
    }
    (0..k).for_each(|cluster| moves[cluster * k + cluster] = f64::INFINITY);
    let size = prices.iter().fold(typical_cost, |most, price| most.max(price.abs()));
    MARGINS.into_iter().find_map(|margin| {
        let mut prices = prices.to_vec();
        for _ in 0..=k {
            let mut is_settled = true;
            for (from, moves) in moves.chunks_exact(k).enumerate() {
                let tied = moves.iter().zip(&prices).map(|(cost, price)| cost + price);
                let highest = tied.fold(f64::INFINITY, f64::min) - margin * size;
                if prices[from] > highest {
                    (prices[from], is_settled) = (highest, false);
                }
            }
            if is_settled {
                return Some(prices);
            }
        }
        None
    })
}
