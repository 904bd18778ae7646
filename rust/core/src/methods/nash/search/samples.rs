//! The samples that the search runs on. Their sizes vary smoothly with the table's shape and the effort.

use super::work;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::sampling::coreset::SamplingPlan;
use crate::sampling::{PackedSample, Sample, kd_summary, pca};
use crate::table::Table;
use crate::tuning::sampling::MOST_VALUES;
use crate::tuning::search::*;

/// One or two samples that stand for the table.
pub(super) struct Samples {
    pub levels: Vec<PackedSample>,
    /// The directions that they are projected on, if any.
    pub basis: Option<Matrix>,
    /// The plan that they were drawn by. Without one, the one level is the table itself.
    drawing: Option<Drawing>,
}

impl Samples {
    /// A small level makes moves cheap, and a large one has little noise.
    pub fn draw(
        table: &mut Table,
        prepared: &Prepared,
        clusters: usize,
        effort: f64,
    ) -> Result<Samples> {
        let rows = prepared.stats.members.rows as f64;
        let share = table.width() as f64 / (table.width() + HALF_SAMPLE_FEATURES) as f64;
        let least = share * (ROWS_PER_CLUSTER * (clusters + EXTRA_CLUSTERS)) as f64;
        let room = MOST_VALUES as f64 * effort.max(1.0).sqrt().sqrt();
        if rows <= least.min(room / table.width() as f64) || prepared.bottom_k.complete {
            let levels = vec![PackedSample::new(prepared.bottom_k.all_rows(table)?)];
            return Ok(Samples { levels, basis: None, drawing: None });
        }
        let plan = prepared.coreset_plan(table, &prepared.bottom_k, clusters, least as usize)?;
        let drawing = Drawing { plan, size: least, table_rows: rows };
        let basis = drawing.principal_directions(table, prepared, clusters)?;
        let width = basis.as_ref().map_or(table.width(), Matrix::len) as f64;

        let most = least
            + effort.sqrt() * share * (GROWTH * least + TELLING_ROWS + rows / LONG_TABLE_STRIDE);
        let most = most.min(room / width).min(rows);
        let least = least.min(most);
        let mut sizes = vec![least, most];
        sizes.dedup();
        // The narrower the table, the more rows can be summarised in each level.
        let summarised = SUMMARISED_VALUES * (effort * clusters as f64).sqrt();
        let summarised = (summarised.min(room) / width).min(rows);
        // A cell's mean would hide which values its rows have.
        let summarised = if prepared.stats.has_gaps() { 0.0 } else { summarised };
        let (cells, sampled) = sizes.split_at(sizes.partition_point(|&size| size < summarised));

        let largest = drawing.oversampling(most.max(summarised));
        let coreset = drawing.plan.draw(table, largest, basis.as_ref())?;
        let sample = |rows: f64| coreset.sample(drawing.oversampling(rows), table.executor);
        let mut levels = Vec::new();
        if !cells.is_empty() {
            let cells = Vec::from_iter(cells.iter().map(|&size| size as usize));
            levels = kd_summary::summarise(&sample(summarised)?, &cells);
        }
        for &rows in sampled {
            levels.push(sample(rows)?);
        }
        let levels = levels.into_iter().map(PackedSample::new).collect();
        Ok(Samples { levels, basis, drawing: Some(drawing) })
    }

    /// One sample of about this many rows at full width, by the same plan.
    pub fn larger(mut self, table: &mut Table, prepared: &Prepared, rows: usize) -> Result<Sample> {
        let Some(drawing) = self.drawing else { return Ok(self.levels.remove(0).sample) };
        drop(self.levels);
        let oversampling = drawing.oversampling(rows as f64);
        // The bottom-k rows make sure of enough distinct ones.
        let always_up_to = prepared.bottom_k.first(prepared.clusters).highest_hash();
        SamplingPlan { always_up_to, ..drawing.plan }.sample(table, oversampling)
    }
}

struct Drawing {
    plan: SamplingPlan,
    /// The rows that the plan draws without oversampling.
    size: f64,
    table_rows: f64,
}

impl Drawing {
    /// What draws about this many rows. A row is drawn once at most, so it takes ever more to
    /// near the whole table.
    fn oversampling(&self, rows: f64) -> f64 {
        let left = 1.0 - (rows / self.table_rows).powi(2);
        rows / self.size / left.max(f64::MIN_POSITIVE.sqrt()).sqrt()
    }

    /// There are none unless the variance that they lose is small beside the work that they save.
    fn principal_directions(
        &self,
        table: &mut Table,
        prepared: &Prepared,
        clusters: usize,
    ) -> Result<Option<Matrix>> {
        let rank = crate::tuning::within(clusters, DIRECTIONS);
        let range_bits = prepared.extent.spacing_bits(&table.space);
        if table.width() <= rank || prepared.stats.has_gaps() || range_bits > PCA_RANGE_BITS {
            return Ok(None);
        }
        let rows = PCA_ROWS.min(MOST_VALUES / table.width());
        let sample = self.plan.sample(table, rows as f64 / self.size)?;
        let (basis, kept) = pca::leading_directions(&sample.rows, rank);
        let work = |width: usize| work::response(width) as f64;
        let saved = 1.0 - work(rank) / work(table.width());
        Ok((!basis.is_empty() && 1.0 - kept < LOST_VARIANCE * saved * saved).then_some(basis))
    }
}
