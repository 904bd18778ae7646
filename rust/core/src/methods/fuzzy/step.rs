//! One step of fuzzy c-means: the memberships for some centres, and the sums that give the next.

use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::distance::Columns;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::kernel::{TILE, fuzzy};
use crate::stats::precision::Extent;
use crate::table::{Block, Pass, Space, Sphere, Workspace, role};
use crate::tuning::fuzzy::SUM_BITS;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    pub(super) centres: Matrix,
    /// The centres, held within the rows' range. Rows are summed as differences from these, so where
    /// a cluster's rows agree, its centre reaches their value exactly, however large that is.
    anchors: Matrix,
    /// That range, per column.
    reaches: Vec<f64>,
    pub(super) fuzziness: f64,
    format: FixedPoint,
    /// The sphere that the centres lie on, if the rows do.
    sphere: Option<Sphere>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StepSums {
    rows: Sums,
    pub(super) objective: Total,
}

impl Step {
    /// The rows' weights may be `faintest` times the table's least, as a sample's can be.
    pub(super) fn new(
        centres: Matrix,
        fuzziness: f64,
        extent: &Extent,
        space: &Space,
        faintest: f64,
    ) -> Step {
        // A row shared evenly by k centres counts for k^-m in each.
        let faint_bits = fuzziness * (centres.len() as f64).log2() - faintest.log2();
        let mut step = Step {
            centres: Matrix::default(),
            anchors: Matrix::default(),
            reaches: extent.reaches(space),
            fuzziness,
            format: extent.fine_format(space, SUM_BITS, Some(faint_bits.ceil() as i32)),
            sphere: Sphere::of(space),
        };
        step.move_to(centres);
        step
    }

    pub(super) fn move_to(&mut self, mut centres: Matrix) {
        if let Some(sphere) = &self.sphere {
            sphere.project_all(&mut centres);
        }
        self.anchors = centres.clone();
        for anchor in self.anchors.rows_mut() {
            for (value, &reach) in anchor.iter_mut().zip(&self.reaches) {
                *value = value.clamp(-reach, reach);
            }
        }
        self.centres = centres;
    }

    /// Eq. 11.
    pub(super) fn next_centres(&self, sums: &StepSums) -> Matrix {
        let mut centres = Matrix::zeros(self.anchors.len(), self.anchors.width());
        sums.rows.means(&self.format, &mut centres);
        add_scaled(centres.values_mut(), self.anchors.values(), 1.0);
        centres
    }

    /// Adds up to `TILE` rows, given their squared distances to the centres.
    pub(super) fn add(
        &self,
        rows: &Columns,
        distances: &mut [[f64; TILE]],
        weights: &[f64],
        sums: &mut StepSums,
    ) {
        let mut lanes = [0.0; TILE];
        lanes[..weights.len()].copy_from_slice(weights);
        let Step { fuzziness, anchors, format, .. } = self;
        let terms =
            fuzzy::accumulate(distances, *fuzziness, rows, anchors, &lanes, format, &mut sums.rows);
        sums.objective.add(&terms, weights);
    }
}

impl Pass for Step {
    const NAME: &str = "fuzzy step";
    type Reply = StepSums;

    fn run(&self, block: &mut Block, work: &mut Workspace, sums: &mut StepSums) -> Result<()> {
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.executor.check()?;
            block.rows.distances(rows, &self.centres, work);
            let weights = &block.rows.weights(rows)[..rows.len()];
            self.add(&work.columns, &mut work.distances, weights, sums);
        }
        Ok(())
    }

    fn merge(&self, into: &mut StepSums, other: StepSums) {
        into.rows.absorb(other.rows);
        into.objective.merge(&other.objective);
    }
}
