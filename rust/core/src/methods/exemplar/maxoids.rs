//! k-maxoids: Algorithm 1 of Bauckhage and Sifa, with a guard that makes it end.

use super::Prototypes;
use super::best_row::{BestRow, Goal, found};
use super::restarts::Restarts;
use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::distance::clearly_beyond;
use crate::kernel::matrix::Matrix;
use crate::methods::assign::cluster_means;
use crate::methods::prepared::Prepared;
use crate::table::Table;

/// Algorithm 1: determine all clusters, then update all maxoids, until none changes.
pub(crate) fn k_maxoids(
    table: &mut Table,
    prepared: &Prepared,
    restarts: &mut Restarts,
) -> Result<()> {
    while restarts.next_iteration() {
        let maxoids = restarts.points();
        let references = references(table, prepared, &maxoids)?;
        // One pass assigns each row to its nearest maxoid, and finds each cluster's farthest row.
        let proposals = restarts.propose(table, &references, Goal::Farthest)?;
        restarts.update(|restart, maxoids| match &proposals[restart][..] {
            [only] if only.exists() => accept_only(maxoids, only, &references[restart][0]),
            proposals => accept_in_turn(maxoids, proposals),
        });
    }
    Ok(())
}

/// For each restart, the point that each cluster's maxoid is to be far from.
fn references(table: &mut Table, prepared: &Prepared, restarts: &[&Matrix]) -> Result<Vec<Matrix>> {
    let of_restart = |&maxoids: &&Matrix| match maxoids.len() {
        // With no other prototype to be far from, the maxoid of the set is farthest from its mean.
        1 => cluster_means(table, maxoids, &prepared.format),
        _ => Ok(means_of_others(maxoids)),
    };
    restarts.iter().map(of_restart).collect()
}

/// Per prototype, the mean of the others. The row with the largest summed squared distance to
/// those prototypes is the row farthest from their mean.
pub(crate) fn means_of_others(points: &Matrix) -> Matrix {
    let sum = PrototypeSum::new(points);
    Matrix::from_rows(points.width(), points.rows().map(|point| sum.mean_without(point)))
}

/// Takes the proposal for a single cluster, and returns whether it is farther from the mean.
fn accept_only(prototypes: &mut Prototypes, proposal: &BestRow, mean: &[f64]) -> bool {
    let farther = clearly_beyond(&proposal.values, &prototypes.points[0], mean, |_| 0.0);
    prototypes.replace(0, proposal);
    farther.is_some()
}

/// The guarded update. Taking all proposals at once can cycle, so each is taken only if it raises
/// the prototypes' summed pairwise squared distances as they now stand. Returns whether any was.
pub(crate) fn accept_in_turn(prototypes: &mut Prototypes, proposals: &[BestRow]) -> bool {
    let mut sum = PrototypeSum::new(&prototypes.points);
    let mut changed = false;
    for (cluster, proposal) in found(proposals) {
        let current = &prototypes.points[cluster];
        let others = sum.mean_without(current);
        if clearly_beyond(&proposal.values, current, &others, |j| sum.errors[j]).is_some() {
            sum.exchange(current, &proposal.values);
            prototypes.replace(cluster, proposal);
            changed = true;
        }
    }
    changed
}

/// The running sum of two or more prototypes.
struct PrototypeSum {
    count: usize,
    sum: Vec<f64>,
    /// Per column, a bound on the error of a mean of the others. A sum of `k` terms is off by at
    /// most `kε·Σ|term|`, and dividing by `k - 1` leaves `2ε·Σ|term|`. Exchanges add two roundings
    /// per term, so `8ε` covers all.
    errors: Vec<f64>,
}

impl PrototypeSum {
    fn new(points: &Matrix) -> PrototypeSum {
        let zeros = vec![0.0; points[0].len()];
        let mut sum = PrototypeSum { count: points.len(), sum: zeros.clone(), errors: zeros };
        points.rows().for_each(|point| sum.add(point));
        sum
    }

    fn add(&mut self, point: &[f64]) {
        add_scaled(&mut self.sum, point, 1.0);
        for (error, value) in self.errors.iter_mut().zip(point) {
            *error += 8.0 * f64::EPSILON * value.abs();
        }
    }

    fn exchange(&mut self, old: &[f64], new: &[f64]) {
        add_scaled(&mut self.sum, old, -1.0);
        self.add(new);
    }

    fn mean_without(&self, point: &[f64]) -> Vec<f64> {
        let others = (self.count - 1) as f64;
        self.sum.iter().zip(point).map(|(sum, value)| (sum - value) / others).collect()
    }
}
