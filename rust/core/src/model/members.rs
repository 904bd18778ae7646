//! The means of each cluster's members and of all rows, which profiles are made from.

use super::finish::ClusterTotals;
use crate::error::Result;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{SharedSums, Sums};
use crate::methods::prepared::Prepared;
use crate::stats::moments::{MomentSums, Moments};
use crate::table::{Space, Table, Transform};

/// Enough for a share of a millionth at the least weight that counts.
const SHARE_BITS: i32 = 100;

/// Means and deviations in input units.
pub(super) struct InputMoments {
    pub means: Matrix,
    pub overall_mean: Vec<f64>,
    pub overall_deviation: Vec<f64>,
}

impl InputMoments {
    /// `sums` are in working space, in the formats of `moments`. The means of
    /// transformed rows are not those of the input, so under a transform the input is summed again.
    pub fn find(
        table: &mut Table,
        prepared: &Prepared,
        moments: &Moments,
        sums: &MomentSums,
        points: &Matrix,
        clusters: &[ClusterTotals],
    ) -> Result<InputMoments> {
        if table.space.transform == Transform::None {
            return Ok(Self::from_sums(&table.space, moments, sums, points.clone(), clusters));
        }
        let extent = prepared.extent.before_transform();
        let (input, moments, sums) = table.in_space(extent.balanced(), |table| {
            let moments = extent.moments(&table.space, f64::MANTISSA_DIGITS as i32, points.len());
            table.run(&moments).map(|sums| (table.space.clone(), moments, sums))
        })?;
        let zeros = Matrix::zeros(points.len(), points.width());
        Ok(Self::from_sums(&input, &moments, &sums, zeros, clusters))
    }

    /// A cluster without rows keeps its row of `means`.
    fn from_sums(
        space: &Space,
        moments: &Moments,
        sums: &MomentSums,
        mut means: Matrix,
        clusters: &[ClusterTotals],
    ) -> InputMoments {
        sums.sums.means(&moments.format, &mut means);
        let mut members = Matrix::zeros(means.len(), means.width());
        for (row, cluster) in members.rows_mut().zip(clusters) {
            row[..cluster.member.values.len()].copy_from_slice(&cluster.member.values);
        }
        space.flatten_constants(&mut members);
        let (overall_mean, overall_deviation) = moments.overall_unscaled(sums, space);
        InputMoments { means: space.to_input(&means, &members), overall_mean, overall_deviation }
    }
}

/// Means and deviations in working space. Without a transform they follow from those of the input.
#[derive(Clone, Debug)]
pub struct WorkingMoments {
    /// Each cluster's mean, and then that of all rows.
    pub means: Vec<f64>,
    /// Each feature's standard deviation.
    pub deviation: Vec<f64>,
    /// Under [`Transform::Share`], each cluster's mean shares, and then those of all rows.
    pub shares: Option<Vec<f64>>,
}

impl WorkingMoments {
    /// With the clusters in this order. One without rows has its point for a mean.
    pub(super) fn find(
        table: &mut Table,
        prepared: &Prepared,
        (moments, sums): (&Moments, &MomentSums),
        points: &Matrix,
        order: &[usize],
    ) -> Result<WorkingMoments> {
        let means = |sums: &Sums, format: &FixedPoint, mut means: Matrix| {
            let mut overall = Matrix::zeros(1, points.width());
            sums.means(format, &mut means);
            sums.pooled().means(format, &mut overall);
            let mut flat = means.select(order).to_flat();
            crate::runtime::memory::reserve(&mut flat, points.width());
            flat.extend(overall.to_flat());
            flat
        };
        let mut shares = None;
        if table.space.transform == Transform::Share {
            let format = FixedPoint::new(
                &vec![1.0; points.width()],
                SHARE_BITS,
                SHARE_BITS,
                prepared.stats.members.rows,
            )
            .with_gaps(prepared.stats.has_gaps());
            let (square_format, shared) = (format.clone(), SharedSums::new(points.len()));
            let pass = Moments { format, square_format, shared, of_squares: true };
            let found = table.in_space(prepared.extent.transformed(), |table| table.run(&pass))?;
            shares =
                Some(means(&found.sums, &pass.format, Matrix::zeros(points.len(), points.width())));
        }
        let (_, deviation) = moments.overall(sums, points.width());
        Ok(WorkingMoments {
            means: means(&sums.sums, &moments.format, points.clone()),
            deviation,
            shares,
        })
    }
}
