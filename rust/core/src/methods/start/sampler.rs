//! Samples of any size, by one plan.

use crate::error::Result;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::sampling::Sample;
use crate::sampling::coreset::{Coreset, SamplingPlan};
use crate::table::Table;

/// Rough centres tell which rows lie far from the others, and more tell little more.
const ROUGH_CLUSTERS: usize = 32;

pub(crate) struct Sampler<'a> {
    pub prepared: &'a Prepared,
    /// Whether to spend a pass on finding heavy tails and rare clusters.
    is_careful: bool,
    /// Made for the first sample, with that one's size.
    plan: Option<(SamplingPlan, f64)>,
}

impl<'a> Sampler<'a> {
    pub fn new(prepared: &'a Prepared, is_careful: bool) -> Self {
        Sampler { prepared, is_careful, plan: None }
    }

    /// Whether a sample of this size would be the whole table.
    pub fn takes_all(&self, rows: f64) -> bool {
        rows >= self.prepared.stats.members.rows as f64 || self.prepared.bottom_k.complete
    }

    /// A sample of about this many rows.
    pub fn sample(&mut self, table: &mut Table, rows: f64) -> Result<Sample> {
        if self.takes_all(rows) {
            return self.prepared.bottom_k.all_rows(table);
        }
        self.draw(table, rows, None)?.sample(self.oversampling(rows), table.executor)
    }

    /// Makes the plan, for samples of about this size, unless there is one.
    pub fn plan(&mut self, table: &mut Table, rows: f64) -> Result<&SamplingPlan> {
        let Prepared { bottom_k, stats, clusters, .. } = self.prepared;
        if self.plan.is_none() {
            let rough = (*clusters).min(ROUGH_CLUSTERS);
            let plan = match self.is_careful {
                true => self.prepared.coreset_plan(table, bottom_k, rough, rows as usize)?,
                false => bottom_k.uniform_plan(stats, rows as usize),
            };
            // The bottom-k rows make sure of enough distinct ones.
            let always_up_to = bottom_k.first(*clusters).highest_hash();
            self.plan = Some((SamplingPlan { always_up_to, ..plan }, rows));
        }
        Ok(&self.plan.as_ref().expect("it was just made").0)
    }

    /// Fetches the rows of every sample up to this size, projected on `basis` if one is given.
    pub fn draw(
        &mut self,
        table: &mut Table,
        rows: f64,
        basis: Option<&Matrix>,
    ) -> Result<Coreset> {
        let plan = self.plan(table, rows)?.clone();
        plan.draw(table, self.oversampling(rows), basis)
    }

    /// What draws about this many rows. A row is drawn once at most, so it takes ever more to near the
    /// whole table.
    pub fn oversampling(&self, rows: f64) -> f64 {
        let left = 1.0 - (rows / self.prepared.stats.members.rows as f64).powi(2);
        let size = self.plan.as_ref().map_or(rows, |(_, size)| *size);
        rows / size / left.max(f64::MIN_POSITIVE.sqrt()).sqrt()
    }

    /// A sample with its gaps filled, unless the table has many. A projected row with gaps lies at the origin.
    pub fn simplified(&self, mut sample: Sample) -> Sample {
        if !self.prepared.has_many_gaps()
            && let Gaps::Filled(mut fill) = std::mem::take(&mut sample.gaps)
        {
            if fill.len() > sample.rows[0].len() {
                fill.fill(0.0);
            }
            Gaps::Filled(fill).fill(&mut sample.rows);
        }
        sample
    }
}
