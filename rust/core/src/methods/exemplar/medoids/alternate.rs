//! k-medoids as Bauckhage and Sifa define it: each prototype is the row nearest its cluster's mean.

use crate::error::Result;
use crate::kernel::distance::clearly_beyond;
use crate::kernel::matrix::Matrix;
use crate::methods::assign::cluster_means;
use crate::methods::exemplar::Prototypes;
use crate::methods::exemplar::best_row::{BestRow, Goal, found};
use crate::methods::exemplar::restarts::Restarts;
use crate::methods::prepared::Prepared;
use crate::table::Table;

/// Determines all clusters, then updates all medoids, until none changes.
pub(crate) fn k_medoids(
    table: &mut Table,
    prepared: &Prepared,
    restarts: &mut Restarts,
) -> Result<()> {
    let resolution = prepared.resolution();
    while restarts.next_iteration() {
        let medoids = restarts.points();
        let means = medoids.iter().map(|points| cluster_means(table, points, &prepared.format));
        let means = means.collect::<Result<Vec<_>>>()?;
        let proposals = restarts.propose(table, &means, Goal::Nearest)?;
        restarts.update(|restart, medoids| {
            accept_nearer(medoids, &proposals[restart], &means[restart], resolution)
        });
    }
    Ok(())
}

/// Takes only rows that are nearer to their mean, so that the sum of squares falls with every
/// change. Returns whether there was any.
fn accept_nearer(
    medoids: &mut Prototypes,
    proposals: &[BestRow],
    means: &Matrix,
    resolution: f64,
) -> bool {
    let mut changed = false;
    for (cluster, proposal) in found(proposals) {
        let mean = &means[cluster];
        let mean_error = |j: usize| f64::EPSILON * mean[j].abs() + resolution;
        if clearly_beyond(&medoids.points[cluster], &proposal.values, mean, mean_error).is_some() {
            medoids.replace(cluster, proposal);
            changed = true;
        }
    }
    changed
}
