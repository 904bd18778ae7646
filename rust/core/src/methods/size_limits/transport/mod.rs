//! The cheapest assignment of rows to their listed clusters within size bounds, and the prices that prove it.
//!
//! This is a transport problem, solved by successive shortest paths on the clusters: an arc moves the row
//! that costs least to move. One more node, the hub, stands for the freedom within the bounds. Each cluster
//! has a quota within them, and arcs through the hub pass quota from one cluster to another.

mod arcs;
mod assignment;
mod nudge;
#[cfg(test)]
mod tests;

use super::bounds::{Bounds, Units};
use crate::error::Result;
use crate::nearest::priced::Offer;
use crate::runtime::{Executor, memory};
use arcs::{Arc, Heaps};
pub(super) use assignment::{Assignment, SPLIT};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// What is to be assigned.
#[derive(Clone, Copy)]
pub(super) struct Shipping<'a> {
    /// The same number for each row.
    pub offers: &'a [Offer],
    pub weights: &'a [Units],
    /// The weight that each cluster has from other rows.
    pub fixed: &'a [Units],
    pub bounds: Bounds,
}

impl<'a> Shipping<'a> {
    pub fn lists(&self) -> std::slice::ChunksExact<'a, Offer> {
        self.offers.chunks_exact(self.offers.len() / self.weights.len())
    }

    pub fn list(&self, row: usize) -> &'a [Offer] {
        self.lists().nth(row).unwrap_or_default()
    }

    /// Where among the offers a row lists this cluster.
    pub fn place(&self, row: usize, cluster: u32) -> Option<usize> {
        let list = self.list(row);
        Some(row * list.len() + list.iter().position(|offer| offer.cluster == cluster)?)
    }

    /// Gives each row to its cheapest cluster at these prices.
    pub fn cheapest(&self, prices: &[f64]) -> Assignment {
        let cost = |offer: &Offer| offer.distance + prices[offer.cluster as usize];
        let label = |list: &[Offer]| {
            let cheaper = |best: (f64, u32), offer: &Offer| {
                if cost(offer) < best.0 { (cost(offer), offer.cluster) } else { best }
            };
            list.iter().fold((f64::INFINITY, list[0].cluster), cheaper).1
        };
        let (labels, mut sizes) = (memory::collect(self.lists().map(label)), self.fixed.to_vec());
        labels
            .iter()
            .zip(self.weights)
            .for_each(|(&label, weight)| sizes[label as usize] += weight);
        Assignment { labels, sizes, ..Assignment::default() }
    }
}

/// Where one node lies in a search.
#[derive(Clone, Copy)]
struct Visit {
    distance: f64,
    from: usize,
    arc: usize,
}

const UNSEEN: Visit = Visit { distance: f64::INFINITY, from: 0, arc: 0 };

#[derive(Clone, Copy)]
struct Hop {
    from: usize,
    to: usize,
    row: Option<usize>,
}

pub(super) struct Shipment<'a> {
    problem: Shipping<'a>,
    pub assignment: Assignment,
    /// The hub's is last, here and below.
    prices: Vec<f64>,
    /// The nodes that have too much, and those that they can reach, from which no list leads on.
    pub stuck: Vec<bool>,
    quotas: Vec<Units>,
    /// The quotas less the total weight, which is the hub's excess.
    spare_quota: i128,
    /// The rows of each cluster that have no arcs yet.
    unlinked: Vec<Vec<u32>>,
    arcs: Vec<Vec<Arc>>,
    heaps: Heaps,
    /// Where each node is among the arcs of the cluster that is being linked.
    places: Vec<usize>,
    visits: Vec<Visit>,
}

impl<'a> Shipment<'a> {
    pub fn new(problem: Shipping<'a>, prices: &[f64]) -> Self {
        let (assignment, bounds, nodes) =
            (problem.cheapest(prices), problem.bounds, prices.len() + 1);
        let quota = |(&price, &size): (&f64, &Units)| bounds.quota(size, price);
        let quotas = Vec::from_iter(prices.iter().zip(&assignment.sizes).map(quota));
        let spare =
            quotas.iter().zip(&assignment.sizes).map(|(quota, size)| i128::from(quota - size));
        let mut unlinked = vec![Vec::new(); nodes];
        (0..).zip(&assignment.labels).for_each(|(row, &label)| unlinked[label as usize].push(row));
        let mut arcs = vec![vec![Arc::new(prices.len() as u32)]; prices.len()];
        arcs.push((0..prices.len() as u32).map(Arc::new).collect());
        let mut shipment = Shipment {
            problem,
            spare_quota: spare.sum(),
            quotas,
            assignment,
            prices: prices.iter().copied().chain([0.0]).collect(),
            stuck: vec![false; nodes],
            unlinked,
            arcs,
            heaps: Heaps::default(),
            places: vec![0; nodes],
            visits: vec![UNSEEN; nodes],
        };
        (0..prices.len()).for_each(|cluster| shipment.add_quota(cluster, 0));
        shipment
    }

    /// Returns whether all clusters came within their bounds.
    pub fn balance(&mut self, executor: &Executor) -> Result<bool> {
        // In turns, prices rise together, and no search has to cross a wide region that is already level.
        let mut sources = Vec::from_iter(0..=self.hub());
        while !sources.is_empty() {
            for &source in &sources {
                if self.excess(source) > 0 && !self.stuck[source] {
                    executor.check()?;
                    if let Some(path) = self.shortest_path(source) {
                        self.augment(&without_detours(path));
                    }
                }
            }
            sources.retain(|&source| self.excess(source) > 0 && !self.stuck[source]);
        }
        Ok(!self.stuck.contains(&true))
    }

    /// Relative to the hub's. A cluster that is strictly within its bounds has none, but for rounding.
    pub fn prices(&self) -> Vec<f64> {
        let (Bounds { least, most, .. }, mut prices) = (self.problem.bounds, self.prices.clone());
        // Without freedom the hub's price means nothing, and small prices keep more digits.
        let level = match least == most {
            true => *prices[..self.hub()].select_nth_unstable_by(self.hub() / 2, f64::total_cmp).1,
            false => self.prices[self.hub()],
        };
        let price = |(price, &quota): (&f64, &Units)| {
            if quota == if *price > level { most } else { least } { price - level } else { 0.0 }
        };
        self.prices.iter().zip(&self.quotas).map(price).collect()
    }

    /// The weight that has yet to move.
    pub fn left(&self) -> Units {
        (0..=self.hub()).map(|node| self.excess(node).max(0)).sum()
    }

    /// The clusters that could take what stuck ones have too much.
    pub fn lacking(&self) -> Vec<usize> {
        let has_room = |cluster: usize| {
            self.spare_quota < 0 && self.quotas[cluster] < self.problem.bounds.most
        };
        (0..self.hub()).filter(|&cluster| self.excess(cluster) < 0 || has_room(cluster)).collect()
    }

    fn hub(&self) -> usize {
        self.quotas.len()
    }

    fn excess(&self, node: usize) -> Units {
        let total = self.problem.bounds.total.into();
        match self.quotas.get(node) {
            Some(quota) => self.assignment.sizes[node] - quota,
            None => self.spare_quota.min(total) as Units,
        }
    }

    /// Gives arcs to the rows that a cluster has gained.
    fn link(&mut self, from: usize) {
        let arcs = &mut self.arcs[from];
        arcs.iter().enumerate().for_each(|(place, arc)| self.places[arc.to as usize] = place);
        for row in std::mem::take(&mut self.unlinked[from]) {
            let list = self.problem.list(row as usize);
            let own = list.iter().find(|offer| offer.cluster as usize == from).unwrap_or(&list[0]);
            for offer in list.iter().filter(|offer| offer.cluster != own.cluster) {
                let place = &mut self.places[offer.cluster as usize];
                if arcs.get(*place).is_none_or(|arc| arc.to != offer.cluster) {
                    *place = arcs.len();
                    arcs.push(Arc::new(offer.cluster));
                }
                self.heaps.push(&mut arcs[*place], offer.distance - own.distance, row as usize);
            }
        }
    }

    /// The most that can flow along an arc. One to or from the hub has no row.
    fn capacity(&self, &Hop { from, to, row }: &Hop) -> Units {
        let Shipping { weights, bounds, .. } = self.problem;
        match row {
            Some(row) => self.assignment.amount((row, weights[row]), from),
            None if to == self.hub() => bounds.most - self.quotas[from],
            None => self.quotas[to] - bounds.least,
        }
    }

    /// Dijkstra's search for the nearest node that lacks weight. It raises the prices of the nodes that are
    /// nearer, so that the path costs nothing. The path is given from its end.
    fn shortest_path(&mut self, source: usize) -> Option<Vec<Hop>> {
        // Distances are not negative, so their bits are in the same order.
        let (mut queue, mut seen) = (BinaryHeap::from([Reverse((0, source))]), vec![source]);
        let (mut end, mut length) = (None, f64::INFINITY);
        self.visits[source].distance = 0.0;
        while let Some(Reverse((bits, node))) =
            queue.pop().filter(|next| next.0.0 < length.to_bits())
        {
            let distance = self.visits[node].distance;
            if distance.to_bits() != bits {
                continue;
            }
            if !self.unlinked[node].is_empty() {
                self.link(node);
            }
            for (arc, &Arc { cost, to, .. }) in self.arcs[node].iter().enumerate() {
                let (to, reduced) =
                    (to as usize, cost + (self.prices[to as usize] - self.prices[node]));
                let further = distance + if reduced > 0.0 { reduced } else { 0.0 };
                if further < length && further < self.visits[to].distance {
                    self.visits[to] = Visit { distance: further, from: node, arc };
                    seen.push(to);
                    match self.excess(to) < 0 {
                        true => (end, length) = (Some(to), further),
                        false => queue.push(Reverse((further.to_bits(), to))),
                    }
                }
            }
        }
        let hop_to = |to: usize| {
            let Visit { from, arc, .. } = self.visits[to];
            (to != source).then(|| Hop { from, to, row: self.heaps.row(&self.arcs[from][arc]) })
        };
        let path =
            end.map(|end| std::iter::successors(hop_to(end), |hop| hop_to(hop.from)).collect());
        for node in seen {
            let distance = std::mem::replace(&mut self.visits[node], UNSEEN).distance;
            match end {
                None => self.stuck[node] = true,
                Some(_) => self.prices[node] += (length - distance).max(0.0),
            }
        }
        path
    }

    /// Changes a cluster's quota, and opens the arcs to and from the hub that its bounds then allow.
    fn add_quota(&mut self, cluster: usize, amount: Units) {
        let (hub, bounds) = (self.hub(), self.problem.bounds);
        let cost = |is_open: bool| if is_open { 0.0 } else { f64::INFINITY };
        self.quotas[cluster] += amount;
        self.spare_quota += i128::from(amount);
        self.arcs[cluster][0].cost = cost(self.quotas[cluster] < bounds.most);
        self.arcs[hub][cluster].cost = cost(self.quotas[cluster] > bounds.least);
    }

    fn augment(&mut self, path: &[Hop]) {
        let ends = self.excess(path[path.len() - 1].from).min(-self.excess(path[0].to));
        let amount = path.iter().map(|hop| self.capacity(hop)).fold(ends, Units::min);
        for &Hop { from, to, row } in path {
            match row {
                Some(row) => self.shift(row, from, to, amount),
                None if to == self.hub() => self.add_quota(from, amount),
                None => self.add_quota(to, -amount),
            }
        }
    }

    fn shift(&mut self, row: usize, from: usize, to: usize, amount: Units) {
        let weighed = |row: usize| (row, self.problem.weights[row]);
        if self.assignment.amount(weighed(row), to) == 0 {
            self.unlinked[to].push(row as u32);
        }
        self.assignment.shift(weighed(row), from, to, amount);
        let list = self.problem.list(row);
        let has_left = |row: usize| self.assignment.amount(weighed(row), from) == 0;
        for arc in self.arcs[from]
            .iter_mut()
            .filter(|arc| list.iter().any(|offer| offer.cluster == arc.to))
        {
            while self.heaps.row(arc).is_some_and(has_left) {
                self.heaps.pop(arc);
            }
        }
    }
}

/// A row that a path moves twice goes straight there, at the same cost. On the detour, a sliver of it could
/// limit the flow again and again.
fn without_detours(path: Vec<Hop>) -> Vec<Hop> {
    let mut direct: Vec<Hop> = Vec::new();
    for hop in path {
        match direct.iter().position(|later| later.row.is_some() && later.row == hop.row) {
            Some(later) => {
                direct.truncate(later + 1);
                direct[later].from = hop.from;
            }
            None => direct.push(hop),
        }
    }
    direct
}
