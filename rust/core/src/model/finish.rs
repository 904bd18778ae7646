//! The last pass of a fit, which measures each row against its prototype.

use super::radius::Shells;
use crate::error::Result;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::kernel::{TILE, distance};
use crate::methods::exemplar::best_row::BestRow;
use crate::runtime::merge_fields;
use crate::runtime::slots::Slots;
use crate::stats::moments::{Moments, add_squares};
use crate::stats::scan::TableStats;
use crate::table::{Block, Pass, Space, Transform, Workspace, role};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Finish {
    points: Matrix,
    square_format: FixedPoint,
    /// Whether there are rows with gaps on a sphere.
    stretches: bool,
    /// Makes whole numbers of weights.
    per_weight: f64,
    /// Each cluster's member. A thread keeps only the hash of its own, to lock these rarely.
    members: Slots<BestRow>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(super) clusters: Vec<ClusterTotals>,
    /// The distances of all rows, to within 1%.
    pub(super) distances: Shells<6>,
    /// The sum of squares.
    pub(super) cost: Total,
    /// The sum of all rows' squared values.
    pub(super) squares: Sums,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct ClusterTotals {
    pub distances: Shells,
    /// Its row with the highest hash, in input units. Under a transform there is none, since rows
    /// that differ can then share a hash.
    pub member: BestRow,
}

merge_fields!(Totals: clusters, distances, cost, squares);
merge_fields!(ClusterTotals: distances, member);

impl Finish {
    pub(super) fn new(
        points: &Matrix,
        moments: &Moments,
        stats: &TableStats,
        space: &Space,
    ) -> Finish {
        let square_format = moments.square_format.clone();
        Finish {
            points: points.clone(),
            square_format,
            stretches: stats.has_gaps() && space.transform.is_spherical(),
            per_weight: stats.fixed_point_weight(),
            members: Slots::new(points.len()),
        }
    }
}

impl Pass for Finish {
    type Reply = Totals;

    fn run(&self, block: &mut Block, work: &mut Workspace, totals: &mut Totals) -> Result<()> {
        totals.clusters.resize(self.points.len(), ClusterTotals::default());
        let reader = block.rows;
        let mut distances = [0.0; TILE];
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let labels = block.labels(rows);
            let weights = reader.weights(rows);
            reader.batches(rows, &mut work.exact, |lane, batch| {
                distance::to_labelled(batch, &labels[lane..], &self.points, &mut distances[lane..]);
                for (at, row) in (lane..).zip(batch.rows()).filter(|_| self.stretches) {
                    if row.iter().any(|value| value.is_nan()) {
                        let point = &self.points[labels[at] as usize];
                        distances[at] = reader.space.partial_distance(row, point);
                    }
                }
                add_squares(&mut totals.squares, &self.square_format, batch, &weights[lane..]);
            });
            totals.cost.add(&distances[..rows.len()], &weights);
            for (lane, &row) in rows.iter().enumerate() {
                let cluster = &mut totals.clusters[labels[lane] as usize];
                let weight = (weights[lane] * self.per_weight) as i64;
                cluster.distances.add(distances[lane], weight.max(1) as u64);
                totals.distances.add(distances[lane], weight.max(1) as u64);
                let hash = block.hash[row as usize];
                if reader.space.transform == Transform::None
                    && cluster.member.is_beaten_by(0.0, hash)
                {
                    self.members.lock(labels[lane] as usize).offer(0.0, hash, &reader.input(row));
                }
            }
        }
        Ok(())
    }

    fn finish(&self, totals: &mut Totals) {
        for (cluster, member) in totals.clusters.iter_mut().zip(self.members.take()) {
            cluster.member.fill_from(member);
        }
    }
}
