//! The samples that the search runs on.

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::sampling::coreset::SamplingPlan;
use crate::sampling::kd_summary;
use crate::sampling::{PackedSample, Sample, pca};
use crate::table::Table;
use crate::tuning::sampling::{CELL_FEATURES, MOST_VALUES};
use crate::tuning::search::*;
use crate::tuning::within;

/// Samples of rising size that stand for the table.
pub(super) struct Samples {
    pub levels: Vec<PackedSample>,
    /// The directions that they are projected on, if any.
    pub basis: Option<Matrix>,
    /// The plan that they were drawn by, and its size. Without one, the one level is the table itself.
    pub plan: Option<(SamplingPlan, usize)>,
}

impl Samples {
    pub fn draw(
        table: &mut Table,
        prepared: &Prepared,
        clusters: usize,
        effort: f64,
    ) -> Result<Samples> {
        let is_small = prepared.stats.rows as usize <= WHOLE_ROWS.min(MOST_VALUES / table.width());
        if is_small || prepared.bottom_k.complete {
            let levels = vec![PackedSample::new(prepared.bottom_k.all_rows(table)?)];
            return Ok(Samples { levels, basis: None, plan: None });
        }
        let size = (CORESET_PER_CLUSTER * clusters).max(LEAST_CORESET);
        let plan = prepared.coreset_plan(table, &prepared.bottom_k, clusters, size)?;
        let drawing =
            Drawing { prepared, clusters, plan, size: size as f64, effort: effort.max(1.0) };
        let (levels, basis) = if table.width() <= CELL_FEATURES {
            (drawing.kd_summaries(table)?, None)
        } else {
            let basis = drawing.principal_directions(table)?;
            (drawing.coresets(table, basis.as_ref())?, basis)
        };
        Ok(Samples { levels, basis, plan: Some((drawing.plan, size)) })
    }

    /// One sample of about this many rows at full width, by the same plan.
    pub fn larger(
        mut self,
        table: &mut Table,
        prepared: &Prepared,
        rows: usize,
    ) -> Result<Sample> {
        let Some((plan, size)) = self.plan else { return Ok(self.levels.remove(0).sample) };
        drop(self.levels);
        // The bottom-k rows make sure of enough distinct ones.
        let plan = SamplingPlan {
            always_up_to: prepared.bottom_k.first(prepared.clusters).highest_hash(),
            ..plan
        };
        if prepared.stats.rows <= rows as u64 {
            return prepared.bottom_k.all_rows(table);
        }
        plan.sample(table, rows as f64 / size as f64)
    }
}

struct Drawing<'a> {
    prepared: &'a Prepared,
    clusters: usize,
    plan: SamplingPlan,
    /// The rows that the plan draws without oversampling.
    size: f64,
    /// At least 1.
    effort: f64,
}

impl Drawing<'_> {
    fn kd_summaries(&self, table: &mut Table) -> Result<Vec<PackedSample>> {
        let rows = (KD_ROWS.start * self.effort).min(KD_ROWS.end);
        let sample = self.plan.sample(table, (rows / self.size).max(1.0))?;
        let usual_cells = (CELLS_PER_CLUSTER * self.clusters).max(LEAST_CELLS);
        let cells = (usual_cells as f64 * self.effort.sqrt()) as usize;
        let summaries = kd_summary::summarise(&sample, &[cells, FINAL_CELLS * cells]);
        Ok(summaries.into_iter().map(PackedSample::new).collect())
    }

    /// There are none unless projecting on them would at least halve the width.
    fn principal_directions(&self, table: &mut Table) -> Result<Option<Matrix>> {
        let rank = within(self.clusters, DIRECTIONS);
        let range_bits = self.prepared.extent.spacing_bits(&table.space);
        if table.width() <= 2 * rank || range_bits > PCA_RANGE_BITS {
            return Ok(None);
        }
        let rows = PCA_ROWS.min(MOST_VALUES / table.width());
        let sample = self.plan.sample(table, rows as f64 / self.size)?;
        Ok(Some(pca::leading_directions(&sample.rows, rank)).filter(|basis| !basis.is_empty()))
    }

    /// Up to three nested coresets: one to search, perhaps a second to search again, and one to
    /// compare the chains on. One is left out unless it is twice the one before.
    fn coresets(&self, table: &mut Table, basis: Option<&Matrix>) -> Result<Vec<PackedSample>> {
        // Sizes below are oversampling factors: multiples of `self.size`.
        // Half the room is for the largest, and half for the fetched rows that it is made from.
        let width = basis.map_or(table.width(), Matrix::len);
        let most = (MOST_VALUES / 2 / width) as f64 / self.size;
        let second_rows =
            (self.prepared.stats.rows as f64 / LONG_TABLE_STRIDE).min(MOST_SECOND_CORESET);
        let second = second_rows / self.size;
        let last = FINAL_OVERSAMPLING.max(2.0 * second);

        let mut largest = self.effort.sqrt().min(most.max(0.5));
        let mut oversamplings = vec![largest];
        for wanted in [second * self.effort.sqrt(), last * self.effort] {
            if wanted.min(most) >= 2.0 * largest {
                largest = wanted.min(most);
                oversamplings.push(largest);
            }
        }
        let coreset = self.plan.draw(table, largest, basis)?;
        let level = |times| Ok(PackedSample::new(coreset.sample(times, table.executor)?));
        oversamplings.into_iter().map(level).collect()
    }
}
