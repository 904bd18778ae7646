//! Learning from rows that come in batches.
//!
//! All that is kept of earlier rows is a few weighted `cells` for each cluster. A `batch` is read in the order of
//! its rows' hashes, and falls into `lumps` that join the cells or become new ones. For k-means, the `clusters`
//! are then those of the cells. For `maxoids`, each cluster is one cell. `figures` describes the result as a fit.

mod batch;
mod cells;
mod clusters;
mod figures;
mod lumps;
mod maxoids;

use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::model::{Fit, Model};
use crate::random::Rng;
use crate::runtime::{Executor, memory};
use crate::table::{Source, Sphere};
use crate::tuning::work::ROW_OVERHEAD;
use batch::Batch;
use cells::Cells;
pub use figures::Earlier;
use figures::Figures;
use maxoids::Maxoids;

/// More cells follow a change in the rows better, and cost more for each row. With few features they cost
/// less and matter more, so there are at least enough to hold the second figure's values.
const CELLS_PER_CLUSTER: usize = 4;
const NARROW_VALUES: usize = 10_000;

/// A long batch is taken in chunks of this many rows, and this many more for each cluster.
const CHUNK_ROWS: usize = 4096;
const CHUNK_ROWS_PER_CLUSTER: usize = 8;

/// A model, and what it needs to go on learning.
#[derive(Clone)]
pub struct Stream {
    /// Its space never changes.
    model: Model,
    /// It has fewer clusters until it has seen this many distinct rows.
    wanted: usize,
    seed: u64,
    cells: Cells,
    figures: Figures,
    maxoids: Option<Maxoids>,
    /// The work that the search among clusterings has earned and not yet done.
    credit: f64,
}

impl Stream {
    /// Goes on from a fitted model. Its prototypes are maxoids if it has their positions, and else means.
    pub fn new(model: Model, earlier: &Earlier, wanted: usize, seed: u64) -> Result<Stream> {
        crate::limits::check(0, model.space.width, wanted)?;
        memory::catch(|| {
            let (figures, cells) = Figures::resume(&model, earlier);
            let maxoids =
                earlier.positions.map(|positions| Maxoids::new(&model, earlier.centres, positions));
            Ok(Stream { model, wanted, seed, cells, figures, maxoids, credit: 0.0 })
        })
    }

    /// How many rows have come, with or without a weight.
    pub fn rows_seen(&self) -> u64 {
        self.figures.rows_seen
    }

    /// The stream after it has forgotten this share of its weight and taken these rows, whose labels are written.
    pub fn after(
        &self,
        sources: &[Source],
        decay: f64,
        executor: &Executor,
        labels: &mut [u32],
    ) -> Result<(Stream, Fit)> {
        memory::catch(|| {
            let (batch, mut next) = (Batch::scan(&self.model, sources, executor)?, self.clone());
            next.cells.forget(decay);
            next.figures.forget(decay);
            let points = next.learn(&batch, decay, executor)?;
            if !next.cells.are_finite() {
                return Err(Error::Invalid("these rows or weights are too large beside the earlier ones; check their units".into()));
            }
            next.model = self.model.with_points(&points);
            next.figures.count(&batch, &next.model, &mut next.cells, executor, labels)?;
            let fit = next.figures.describe(&next.model, &next.cells, next.maxoids.as_ref());
            Ok((next, fit))
        })
    }

    /// Returns the new prototypes.
    fn learn(&mut self, batch: &Batch, decay: f64, executor: &Executor) -> Result<Matrix> {
        let (size, unit) =
            (CHUNK_ROWS + CHUNK_ROWS_PER_CLUSTER * self.wanted, self.figures.weight_unit);
        let chunks = || batch.chunks(size, unit, &self.model.space);
        let Stream { cells, figures, wanted, .. } = self;
        if let Some(maxoids) = &mut self.maxoids {
            maxoids.age(decay);
            for chunk in chunks() {
                maxoids.meet(&chunk, cells, (*wanted, figures.rows_seen), executor)?;
            }
            for chunk in chunks() {
                let labels = chunk.packed.labels(maxoids.points(), executor)?;
                figures.add(&chunk, &labels, cells, &self.model.space);
            }
            return Ok(maxoids.points().clone());
        }
        let (most, mut points) = (
            (CELLS_PER_CLUSTER * *wanted).max(NARROW_VALUES / (cells.width + ROW_OVERHEAD)),
            self.model.points().clone(),
        );
        let rng = &mut Rng::new(self.seed, figures.batches);
        for chunk in chunks() {
            let before = cells.all.len();
            let labels = lumps::place(&chunk, cells, *wanted, executor)?;
            figures.add(&chunk, &labels, cells, &self.model.space);
            self.credit += clusters::earnings(labels.len(), cells.all.len() - before, *wanted);
            cells.merge_down(most, executor)?;
            clusters::improve(cells, &mut points, (*wanted, &mut self.credit), rng, executor)?;
        }
        Sphere::of(&self.model.space).iter().for_each(|sphere| sphere.project_all(&mut points));
        Ok(points)
    }
}
