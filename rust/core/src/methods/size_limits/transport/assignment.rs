//! Where each row's weight is. A few rows may be split among clusters.

use super::super::bounds::{Bounds, Units};
use std::collections::{BTreeMap, VecDeque};

/// The label of a split row.
pub(crate) const SPLIT: u32 = u32::MAX;

#[derive(Clone, Default)]
pub(crate) struct Assignment {
    pub labels: Vec<u32>,
    pub splits: BTreeMap<usize, Vec<(usize, Units)>>,
    pub sizes: Vec<Units>,
}

impl Assignment {
    pub fn amount(&self, (row, weight): (usize, Units), cluster: usize) -> Units {
        match self.labels[row] {
            SPLIT => {
                self.splits[&row].iter().find(|part| part.0 == cluster).map_or(0, |part| part.1)
            }
            label => weight * Units::from(label as usize == cluster),
        }
    }

    /// Whether any of a row is in this cluster. With no labels yet, none is.
    pub fn holds(&self, row: usize, cluster: u32) -> bool {
        row < self.labels.len() && self.amount((row, 1), cluster as usize) > 0
    }

    pub fn shift(&mut self, (row, weight): (usize, Units), from: usize, to: usize, amount: Units) {
        self.sizes[from] -= amount;
        self.sizes[to] += amount;
        if amount == weight {
            self.labels[row] = to as u32;
            return;
        }
        let mut parts = self.splits.remove(&row).unwrap_or_else(|| vec![(from, weight)]);
        if parts.iter().all(|part| part.0 != to) {
            parts.push((to, 0));
        }
        for (cluster, part) in &mut parts {
            *part += amount * (Units::from(*cluster == to) - Units::from(*cluster == from));
        }
        parts.retain(|part| part.1 > 0);
        self.labels[row] = if parts.len() == 1 { parts[0].0 as u32 } else { SPLIT };
        if parts.len() > 1 {
            self.splits.insert(row, parts);
        }
    }

    /// Gives each split row to one of its clusters, within the bounds if it can.
    ///
    /// Split rows join the clusters in a forest. Taken from the roots down, each cluster can stay within one
    /// row's weight of its size.
    pub fn make_whole(&mut self, bounds: &Bounds) {
        let Assignment { labels, splits, sizes } = self;
        let mut shared = vec![Vec::new(); sizes.len()];
        for (&row, parts) in splits.iter() {
            parts.iter().for_each(|part| shared[part.0].push(row));
        }
        let mut waiting = VecDeque::new();
        while let Some((&first, _)) = splits.first_key_value() {
            let row = waiting.pop_front().unwrap_or(first);
            let Some(parts) = splits.remove(&row) else { continue };
            let weight: Units = parts.iter().map(|part| part.1).sum();
            parts.iter().for_each(|&(cluster, amount)| sizes[cluster] -= amount);
            let missed_if = |winner: usize| {
                let size =
                    |cluster: usize| sizes[cluster] + weight * Units::from(cluster == winner);
                parts.iter().map(|part| bounds.miss(size(part.0))).sum::<Units>()
            };
            let best = parts.iter().min_by_key(|&&(cluster, amount)| (missed_if(cluster), -amount));
            let winner = best.map_or(0, |part| part.0);
            sizes[winner] += weight;
            labels[row] = winner as u32;
            waiting.extend(parts.iter().flat_map(|part| std::mem::take(&mut shared[part.0])));
        }
    }
}
