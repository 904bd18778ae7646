//! Where a centre would be least missed, and where one is most wanted.

use super::solver::Snapshot;
use crate::random::Rng;
use crate::sampling::PackedSample;

/// The largest tournament for a swap has one in this many clusters. Larger ones are greedier.
const CLUSTERS_PER_ENTRANT: usize = 4;

pub(super) struct Proposals {
    /// Per cluster, the cost of sending its rows to their second best.
    pub removal_costs: Vec<f64>,
    /// Per cluster, its sum of squares, or 0 if it is one row.
    sums_of_squares: Vec<f64>,
    /// The running total of `sums_of_squares`.
    cumulative: Vec<f64>,
    /// Per cluster, its rows and their parts of its sum of squares.
    members: Vec<Vec<(usize, f64)>>,
}

impl Proposals {
    pub fn new(packed: &PackedSample, state: &Snapshot) -> Proposals {
        let mut removal_costs = vec![0.0; state.sizes.len()];
        let mut members =
            Vec::from_iter(state.sizes.iter().map(|&size| Vec::with_capacity(size as usize)));
        for (row, weight) in packed.sample.weights.iter().enumerate() {
            let cluster = state.labels[row] as usize;
            let stay = weight * f64::from(state.stay[row]).powi(2);
            let join = weight * f64::from(state.join[row]).powi(2);
            removal_costs[cluster] += join - stay;
            members[cluster].push((row, stay));
        }
        let error = |rows: &Vec<(usize, f64)>| {
            if rows.len() > 1 { rows.iter().map(|(_, part)| part).sum() } else { 0.0 }
        };
        let errors: Vec<f64> = members.iter().map(error).collect();
        let mut cumulative = errors.clone();
        for cluster in 1..errors.len() {
            cumulative[cluster] += cumulative[cluster - 1];
        }
        Proposals { removal_costs, sums_of_squares: errors, cumulative, members }
    }

    /// A row at which to start a cluster, drawn by its part of the sum of squares.
    pub fn seed(&self, rng: &mut Rng) -> Option<usize> {
        let members = &self.members[self.cluster_to_split(rng)?];
        Some(members[rng.weighted(members.iter().map(|&(_, part)| part))?].0)
    }

    /// The size of a tournament. Large ones make the obvious swaps early, and small ones leave every
    /// swap possible.
    fn entrants(&self, rng: &mut Rng) -> usize {
        let most = (self.members.len() / CLUSTERS_PER_ENTRANT).max(1);
        1 << rng.below(most.ilog2() as usize + 1)
    }

    /// The one with the largest sum of squares, among some that are drawn by theirs.
    fn cluster_to_split(&self, rng: &mut Rng) -> Option<usize> {
        let (&total, others) = self.cumulative.split_last()?;
        if others.is_empty() || total.is_nan() || total <= 0.0 {
            return None;
        }
        let drawn = (0..self.entrants(rng)).map(|_| {
            let share = rng.uniform() * total;
            others.partition_point(|&reached| reached <= share)
        });
        let largest =
            drawn.max_by(|&a, &b| self.sums_of_squares[a].total_cmp(&self.sums_of_squares[b]))?;
        (self.sums_of_squares[largest] > 0.0).then_some(largest)
    }

    /// The cheapest to remove, among some others that are drawn evenly.
    pub fn cluster_to_remove(&self, split: usize, rng: &mut Rng) -> Option<usize> {
        let clusters = self.members.len();
        let drawn =
            (0..self.entrants(rng)).map(|_| (split + 1 + rng.below(clusters - 1)) % clusters);
        drawn.min_by(|&a, &b| self.removal_costs[a].total_cmp(&self.removal_costs[b]))
    }
}
