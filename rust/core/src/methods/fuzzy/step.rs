//! One step of fuzzy c-means: the memberships for some centres, and the sums that give the next.

use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::kernel::{TILE, fuzzy};
use crate::runtime::merge_fields;
use crate::stats::precision::Extent;
use crate::table::{Space, Sphere, Workspace, role};
use crate::table::{TileFacts, TilePass};
use serde::{Deserialize, Serialize};

/// Binary digits kept of the finest detail at the faintest weight. Rounding errors average out,
/// and this usually lets a sum be one integer.
const SUM_BITS: i32 = 20;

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
}

merge_fields!(StepSums: rows, objective);

impl TilePass for Step {
    const ROLE: u8 = role::MEMBER;
    type Reply = StepSums;

    fn tile(&self, rows: TileFacts, work: &mut Workspace, sums: &mut StepSums) -> Result<()> {
        let mut weights = [0.0; TILE];
        weights[..rows.weights.len()].copy_from_slice(rows.weights);
        work.measure(&self.centres);
        let (Step { fuzziness, anchors, format, .. }, Workspace { distances, columns, .. }) =
            (self, work);
        let terms = fuzzy::accumulate(
            distances,
            *fuzziness,
            columns,
            anchors,
            &weights,
            format,
            &mut sums.rows,
        );
        sums.objective.add(&terms, rows.weights);
        Ok(())
    }
}
