//! Solving every row's mixture, for the sums that tell where the archetypes should move.

use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::algebra::{add_scaled, dot};
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::sums::Sums;
use crate::kernel::total::Total;
use crate::methods::prepared::Prepared;
use crate::nearest::mixture::Mixer;
use crate::runtime::merge_fields;
use crate::table::{Block, Pass, Space, Workspace, role};
use crate::table::{TileFacts, TilePass};
use serde::{Deserialize, Serialize};

/// Binary digits kept of the finest detail in sums of residuals, and of weights in theirs.
const SUM_BITS: i32 = 30;

/// A row is inside the hull if its squared residual is under this share of its squared distance to the
/// farthest archetype. That is over the rounding of `f32` input.
const INSIDE: f64 = 1e-12;

/// What the rows X say of archetypes Z, given their mixtures A and weights W.
pub(super) struct Mixed {
    /// The weighted sum of squared residuals.
    pub error: f64,
    /// AᵀWA of the rows outside the archetypes' hull, and of those inside. The second hold the archetypes
    /// back only because their mixtures are taken as fixed.
    pub outer: Matrix,
    pub inner: Matrix,
    /// AᵀW(X − AZ), which is the direction in which each archetype lowers the error fastest.
    pub pulls: Matrix,
}

impl Mixed {
    /// Where an archetype fits these mixtures best, once all have moved from `start` to `points`. The inner
    /// rows count `hold` times. At 1 the step cannot raise the error, also with gaps, where it is a little short.
    pub fn target(&self, archetype: usize, hold: f64, start: &Matrix, points: &Matrix) -> Vec<f64> {
        let mut gram = self.outer[archetype].to_vec();
        add_scaled(&mut gram, &self.inner[archetype], hold);
        let mut pull = self.pulls[archetype].to_vec();
        for other in
            (0..points.len()).filter(|&other| gram[other] > 0.0 && points[other] != start[other])
        {
            add_scaled(&mut pull, &points[other], -gram[other]);
            add_scaled(&mut pull, &start[other], gram[other]);
        }
        let mut target = points[archetype].to_vec();
        if gram[archetype] > 0.0 {
            add_scaled(&mut target, &pull, gram[archetype].recip());
        }
        target
    }
}

/// The formats in which residuals and mixtures are summed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Formats {
    residuals: FixedPoint,
    mixtures: FixedPoint,
}

impl Formats {
    /// Those for the first of these sets of rows in other coordinates, as mixes of the second.
    pub fn for_rows(&self, sets: [&Matrix; 2]) -> Formats {
        let (rows, all) = (sets[0], sets.into_iter().flat_map(Matrix::rows));
        let longest = all.map(|row| dot(row, row)).fold(f64::MIN_POSITIVE, f64::max).sqrt();
        let (bounds, bits) = (vec![2.0 * longest; rows.width()], 3 * SUM_BITS);
        Formats {
            residuals: FixedPoint::new(&bounds, bits, bits, rows.len() as u64),
            ..self.clone()
        }
    }

    pub fn new(prepared: &Prepared, space: &Space, archetypes: usize) -> Formats {
        let bits = 2 * SUM_BITS;
        Formats {
            residuals: prepared.extent.fine_format(space, SUM_BITS, Some(0)).with_gaps(false),
            mixtures: FixedPoint::new(
                &vec![1.0; archetypes],
                bits,
                bits,
                prepared.stats.members.rows,
            ),
        }
    }
}

/// Sums over the untrimmed rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mix {
    mixer: Mixer,
    formats: Formats,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct MixSums {
    error: Total,
    residuals: Sums,
    /// Of the outer rows, and of the inner ones.
    mixtures: (Sums, Sums),
}

impl Mix {
    pub(super) fn new(points: &Matrix, formats: &Formats) -> Mix {
        Mix { mixer: Mixer::new(points), formats: formats.clone() }
    }

    pub(super) fn read(&self, sums: &MixSums, width: usize) -> Mixed {
        let totals = |sums: &Sums, format: &FixedPoint, width: usize| {
            let mut totals = Matrix::zeros(self.mixer.len(), width);
            let weights = sums.means(format, &mut totals);
            for (row, weight) in totals.rows_mut().zip(weights) {
                row.iter_mut().for_each(|mean| *mean *= weight);
            }
            totals
        };
        Mixed {
            error: sums.error.value(),
            outer: totals(&sums.mixtures.0, &self.formats.mixtures, self.mixer.len()),
            inner: totals(&sums.mixtures.1, &self.formats.mixtures, self.mixer.len()),
            pulls: totals(&sums.residuals, &self.formats.residuals, width),
        }
    }
}

merge_fields!(MixSums: error, residuals, mixtures);

impl TilePass for Mix {
    const ROLE: u8 = role::UNTRIMMED;
    type Reply = MixSums;

    fn tile(&self, rows: TileFacts, work: &mut Workspace, sums: &mut MixSums) -> Result<()> {
        let mut solver = self.mixer.solver();
        let mut mixture = vec![0.0; padded(self.mixer.len())];
        for (row, &weight) in work.exact.rows().zip(rows.weights) {
            if self.mixer.is_slow() {
                rows.executor.check()?;
            }
            let error = solver.solve(row).measure(row);
            sums.error.add(&[error], &[weight]);
            let (outer, inner) = &mut sums.mixtures;
            let mixtures = if error <= INSIDE * solver.reach() { inner } else { outer };
            solver.write_weights(&mut mixture);
            for (archetype, share) in solver.parts() {
                sums.residuals.add(
                    &self.formats.residuals,
                    solver.residual(),
                    weight * share,
                    archetype,
                );
                mixtures.add(&self.formats.mixtures, &mixture, weight * share, archetype);
            }
        }
        Ok(())
    }
}

/// Labels every member by its largest weight. Its reply is the clusters' sums, and the error.
#[derive(Serialize, Deserialize)]
pub(crate) struct Label {
    mixer: Mixer,
    format: FixedPoint,
}

impl Label {
    pub(super) fn new(points: &Matrix, format: &FixedPoint) -> Label {
        Label { mixer: Mixer::new(points), format: format.clone() }
    }
}

impl Pass for Label {
    type Reply = (Sums, Total);

    fn run(
        &self,
        block: &mut Block,
        work: &mut Workspace,
        (sums, error): &mut Self::Reply,
    ) -> Result<()> {
        let mut solver = self.mixer.solver();
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.executor.check()?;
            block.rows.exact(rows, &mut work.exact);
            for (&row, values) in rows.iter().zip(work.exact.rows()) {
                let weight = block.rows.weight(row as usize);
                error.add(&[solver.solve(values).measure(values)], &[weight]);
                sums.add(&self.format, values, weight, solver.largest());
                block.label[row as usize] = solver.largest() as u32;
            }
        }
        Ok(())
    }
}
