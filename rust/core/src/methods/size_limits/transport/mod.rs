//! The cheapest assignment of rows to given centres within size bounds, and the prices that prove it.
//!
//! This is a transport problem, solved by successive shortest paths on the clusters: an arc moves the row
//! that costs least to move. One more node, the hub, stands for the freedom within the bounds. Each cluster
//! has a quota within them, and arcs through the hub pass quota from one cluster to another.

#[cfg(test)]
mod tests;

use super::arcs::Arcs;
use super::bounds::{Bounds, Units};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::simd::dispatch;
use crate::nearest::priced::cheapest;
use crate::runtime::{Executor, memory};
use std::collections::BTreeMap;

/// Squared distances: for each tile of rows, one array of lanes per cluster.
#[derive(Default)]
pub(super) struct ArcCosts(pub Vec<Vec<[f64; TILE]>>);

impl ArcCosts {
    pub fn get(&self, row: usize, cluster: usize) -> f64 {
        self.0[row / TILE][cluster][row % TILE]
    }
}

/// Where each row's weight is. A few rows may be split among clusters.
#[derive(Clone, Default)]
pub(super) struct Assignment {
    /// A split row has none of the clusters' labels.
    pub labels: Vec<u32>,
    pub splits: BTreeMap<usize, Vec<(usize, Units)>>,
    pub sizes: Vec<Units>,
}

pub(super) const SPLIT: u32 = u32::MAX;

impl Assignment {
    fn amount(&self, row: usize, weight: Units, cluster: usize) -> Units {
        match self.labels[row] {
            SPLIT => {
                self.splits[&row].iter().find(|part| part.0 == cluster).map_or(0, |part| part.1)
            }
            label => weight * Units::from(label as usize == cluster),
        }
    }

    fn shift(&mut self, (row, weight): (usize, Units), from: usize, to: usize, amount: Units) {
        let mut parts = self.splits.remove(&row).unwrap_or_else(|| vec![(from, weight)]);
        if parts.iter().all(|part| part.0 != to) {
            parts.push((to, 0));
        }
        for (cluster, part) in &mut parts {
            *part += amount * (Units::from(*cluster == to) - Units::from(*cluster == from));
        }
        parts.retain(|part| part.1 > 0);
        self.sizes[from] -= amount;
        self.sizes[to] += amount;
        self.labels[row] = if parts.len() == 1 { parts[0].0 as u32 } else { SPLIT };
        if parts.len() > 1 {
            self.splits.insert(row, parts);
        }
    }
}

/// What is to be assigned.
#[derive(Clone, Copy)]
pub(super) struct Shipping<'a> {
    pub costs: &'a ArcCosts,
    pub weights: &'a [Units],
    /// The weight that each cluster has from other rows.
    pub fixed: &'a [Units],
    pub bounds: &'a Bounds,
}

/// One attempt to balance the clusters, in which no price rises by more than `reach`. Only rows that are
/// within that of moving need arcs.
pub(super) struct Shipment<'a> {
    problem: Shipping<'a>,
    pub assignment: Assignment,
    /// The hub's is last.
    prices: Vec<f64>,
    rises: Vec<f64>,
    quotas: Vec<Units>,
    /// The quotas less the total weight, which is the hub's excess.
    spare_quota: Units,
    reach: f64,
    /// The rows that need arcs, and have none yet.
    in_reach: Vec<usize>,
    /// Those from each node.
    arcs: Vec<Arcs>,
}

impl<'a> Shipment<'a> {
    /// Gives each row to its cheapest cluster at these prices.
    pub fn new(problem: Shipping<'a>, prices: &[f64], reach: f64) -> Self {
        let Shipping { costs, weights, fixed, bounds } = problem;
        let mut labels = memory::zeros(weights.len());
        let mut in_reach = Vec::new();
        for (number, (labels, tile)) in labels.chunks_mut(TILE).zip(&costs.0).enumerate() {
            let choice = cheapest(tile, prices);
            labels.copy_from_slice(&choice.labels[..labels.len()]);
            let near = (0..labels.len()).filter(|&lane| choice.gaps[lane] <= reach);
            in_reach.extend(near.map(|lane| number * TILE + lane).filter(|&row| weights[row] > 0));
        }
        let mut sizes = fixed.to_vec();
        labels.iter().zip(weights).for_each(|(&label, weight)| sizes[label as usize] += weight);
        // A cluster with a price must be full, and one with a subsidy must be at its least.
        let quota = |cluster: usize| match prices[cluster] {
            0.0 => sizes[cluster].clamp(bounds.least[cluster], bounds.most[cluster]),
            0.0.. => bounds.most[cluster],
            _ => bounds.least[cluster],
        };
        let quotas = Vec::from_iter((0..prices.len()).map(quota));
        Shipment {
            problem,
            spare_quota: quotas.iter().sum::<Units>() - sizes.iter().sum::<Units>(),
            quotas,
            assignment: Assignment { labels, splits: BTreeMap::new(), sizes },
            prices: prices.iter().copied().chain([0.0]).collect(),
            rises: vec![0.0; prices.len() + 1],
            reach,
            in_reach,
            arcs: (0..=prices.len()).map(|_| Arcs::new(prices.len() + 1)).collect(),
        }
    }

    /// Returns whether all clusters came within their bounds.
    pub fn balance(&mut self, executor: &Executor) -> Result<bool> {
        (0..self.hub()).for_each(|cluster| self.add_quota(cluster, 0));
        for source in 0..=self.hub() {
            while self.excess(source) > 0 {
                executor.check()?;
                for row in std::mem::take(&mut self.in_reach) {
                    self.add_arcs(row, self.assignment.labels[row] as usize);
                }
                let Some(path) = self.shortest_path(source) else { break };
                self.augment(&without_detours(path));
            }
        }
        Ok(self.imbalance() == 0.0)
    }

    /// Relative to the hub's. A cluster that is strictly within its bounds has none, but for rounding.
    pub fn prices(&self) -> Vec<f64> {
        let Bounds { least, most, .. } = self.problem.bounds;
        let price = |cluster: usize| {
            let price = self.prices[cluster] - self.prices[self.hub()];
            let binding = if price > 0.0 { most[cluster] } else { least[cluster] };
            if self.quotas[cluster] == binding { price } else { 0.0 }
        };
        (0..self.hub()).map(price).collect()
    }

    /// The share of the weight that has to move.
    pub fn imbalance(&self) -> f64 {
        self.problem.bounds.share((0..=self.hub()).map(|node| self.excess(node).max(0)).sum())
    }

    pub fn largest_rise(&self) -> f64 {
        self.rises.iter().copied().fold(0.0, f64::max)
    }

    fn hub(&self) -> usize {
        self.quotas.len()
    }

    fn excess(&self, node: usize) -> Units {
        match self.quotas.get(node) {
            Some(quota) => self.assignment.sizes[node] - quota,
            None => self.spare_quota,
        }
    }

    fn add_arcs(&mut self, row: usize, from: usize) {
        let (tile, lane) = (&self.problem.costs.0[row / TILE], row % TILE);
        let bar = tile[from][lane] + self.prices[from] + self.reach;
        for (to, (costs, price)) in tile.iter().zip(&self.prices).enumerate() {
            if costs[lane] + price <= bar && to != from {
                self.arcs[from].add(to, costs[lane] - tile[from][lane], row);
            }
        }
    }

    /// The most that can flow along an arc. One to or from the hub has no row.
    fn capacity(&self, &Hop { from, to, row }: &Hop) -> Units {
        let Shipping { weights, bounds, .. } = self.problem;
        match row {
            Some(row) => self.assignment.amount(row, weights[row], from),
            None if to == self.hub() => bounds.most[from] - self.quotas[from],
            None => self.quotas[to] - bounds.least[to],
        }
    }

    /// Dijkstra's search for the nearest node that lacks weight. It raises the prices of the nodes that are
    /// nearer, so that the path costs nothing. The path is given from its end, unless it is out of reach.
    fn shortest_path(&mut self, source: usize) -> Option<Vec<Hop>> {
        let nodes = self.prices.len();
        // A visited node's label is NaN, which no comparison chooses.
        let (mut labels, mut parents) = (vec![f64::INFINITY; nodes], vec![usize::MAX; nodes]);
        let (mut visited, mut length) = (Vec::new(), f64::INFINITY);
        let (mut node, mut distance) = (source, 0.0);
        while distance <= length && self.excess(node) >= 0 {
            visited.push((node, distance));
            labels[node] = f64::NAN;
            length = length.min(distance + (self.reach - self.rises[node]).max(0.0));
            let from = (node, distance, self.prices[node]);
            distance = relax(from, &self.arcs[node].costs, &self.prices, &mut labels, &mut parents);
            node = labels.iter().position(|&label| label == distance).unwrap_or(source);
        }
        for (node, nearer) in visited {
            self.prices[node] += distance.min(length) - nearer;
            self.rises[node] += distance.min(length) - nearer;
        }
        let step_to = |to: usize| {
            let from = Some(parents[to]).filter(|_| to != source)?;
            Some(Hop { from, to, row: self.arcs[from].row_for(to) })
        };
        (distance <= length)
            .then(|| std::iter::successors(step_to(node), |step| step_to(step.from)).collect())
    }

    /// Changes a cluster's quota, and opens the arcs to and from the hub that its bounds then allow.
    fn add_quota(&mut self, cluster: usize, amount: Units) {
        let (hub, bounds) = (self.hub(), self.problem.bounds);
        let cost = |is_open: bool| if is_open { 0.0 } else { f64::INFINITY };
        self.quotas[cluster] += amount;
        self.spare_quota += amount;
        self.arcs[cluster].costs[hub] = cost(self.quotas[cluster] < bounds.most[cluster]);
        self.arcs[hub].costs[cluster] = cost(self.quotas[cluster] > bounds.least[cluster]);
    }

    fn augment(&mut self, path: &[Hop]) {
        let ends = self.excess(path[path.len() - 1].from).min(-self.excess(path[0].to));
        let amount = path.iter().map(|step| self.capacity(step)).fold(ends, Units::min);
        for &Hop { from, to, row } in path {
            match row {
                Some(row) => {
                    let weight = self.problem.weights[row];
                    let is_new = self.assignment.amount(row, weight, to) == 0;
                    self.assignment.shift((row, weight), from, to, amount);
                    let has = |row: usize| {
                        self.assignment.amount(row, self.problem.weights[row], from) > 0
                    };
                    self.arcs[from].forget(row, has);
                    if is_new {
                        self.add_arcs(row, to);
                    }
                }
                None if to == self.hub() => self.add_quota(from, amount),
                None => self.add_quota(to, -amount),
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Hop {
    from: usize,
    to: usize,
    row: Option<usize>,
}

/// A row that a path moves twice goes straight there, at the same cost. On the detour, a sliver of it could
/// limit the flow again and again.
fn without_detours(path: Vec<Hop>) -> Vec<Hop> {
    let mut direct: Vec<Hop> = Vec::new();
    for step in path {
        match direct.iter().position(|later| later.row.is_some() && later.row == step.row) {
            Some(later) => {
                direct.truncate(later + 1);
                direct[later].from = step.from;
            }
            None => direct.push(step),
        }
    }
    direct
}

/// Lowers the nodes' labels by the arcs from one node, with its distance and price. Returns the least label.
fn relax(
    (node, distance, own_price): (usize, f64, f64),
    costs: &[f64],
    prices: &[f64],
    labels: &mut [f64],
    parents: &mut [usize],
) -> f64 {
    dispatch!(_s => {
        // Labels are not negative, so their bits are in the same order, with NaN last.
        let mut least = f64::INFINITY.to_bits();
        for ((cost, price), (label, parent)) in costs.iter().zip(prices).zip(labels.iter_mut().zip(parents.iter_mut())) {
            let reduced = cost + price - own_price;
            let further = distance + if reduced > 0.0 { reduced } else { 0.0 };
            let is_shorter = further < *label;
            *parent = if is_shorter { node } else { *parent };
            *label = if is_shorter { further } else { *label };
            least = least.min(label.to_bits());
        }
        f64::from_bits(least)
    })
}
