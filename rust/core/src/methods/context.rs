//! What every method starts from: checked rows in working space, and samples of them.

use super::seeding::Seeder;
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Grid;
use crate::options::{Init, Options};
use crate::random::Rng;
use crate::rows::Table;
use crate::rows::block::role;
use crate::rows::pilot::Pilot;
use crate::rows::prepare::Extent;
use crate::rows::rounding::near_constants;
use crate::rows::sample::{Design, Sample};
use crate::rows::survey::{Census, Range};

/// The values in a sample, at most, unless the clusters need more. A sample takes 16 bytes each.
pub(crate) const SAMPLE_VALUES: usize = 2_500_000;

/// The squares of smaller distances, in working space, lose digits to underflow.
const LEAST_DISTANCE: f64 = 1e-150;

pub(crate) struct Context {
    pub census: Census,
    pub pilot: Pilot,
    pub extent: Extent,
    pub grid: Grid,
    /// The clusters asked for, or the number of distinct rows if that is less.
    pub clusters: usize,
    pub seed: u64,
    pub max_iter: usize,
}

impl Context {
    /// Surveys the table and leaves it in working space.
    pub fn prepare(table: &mut Table, options: &Options) -> Result<Context> {
        let survey = |table: &mut Table| -> Result<(Census, Range)> {
            let census = Census::take(table, options.scale.curve(), options.missing, options.seed)?;
            let input = Range::of_input(table, &census)?;
            Ok((census, input))
        };
        table.space.constants.clear();
        let (mut census, mut input) = survey(table)?;
        table.space.constants = near_constants(&input, table.width());
        if !table.space.constants.is_empty() {
            // Rows are sampled by their hashes, which the rounding must not change either.
            (census, input) = survey(table)?;
        }
        let pilot = Pilot::take(table, role::MEMBER, pilot_size(options.clusters))?;
        let extent = Extent::measure(table, &census, input, &pilot, options.clusters)?;
        let spreads = match &options.init {
            Some(Init::Model(model)) => {
                model.space.factor().iter().map(|factor| model.space.unit() / factor).collect()
            }
            _ => extent.spreads(table, &census, options.scale)?,
        };
        table.enter(extent.space(&spreads)?);
        Ok(Context {
            grid: extent.grid(&table.space),
            clusters: options.clusters.min(pilot.len()),
            seed: options.seed,
            max_iter: options.max_iter.unwrap_or(usize::MAX),
            census,
            pilot,
            extent,
        })
    }

    /// How far rounding the rows to the grid can move a mean, or underflow a distance.
    pub fn resolution(&self) -> f64 {
        self.grid.resolution() / self.census.least_weight() + LEAST_DISTANCE
    }

    /// Centres seeded on the pilot alone. They tell which rows a sample must not miss.
    pub fn rough_centres(&self, table: &mut Table, pilot: &Pilot) -> Result<Matrix> {
        let sample = pilot.rows(table)?;
        let seeds = Seeder::new(&sample).seed(
            self.clusters,
            1,
            &mut Rng::new(self.seed, usize::MAX),
            table.team,
        )?;
        Ok(sample.rows.select(&seeds))
    }

    /// A design for about `size` of the pilot's kind of rows.
    pub fn design(&self, table: &mut Table, pilot: &Pilot, size: usize) -> Result<Design> {
        let rough = self.rough_centres(table, pilot)?;
        pilot.by_importance(table, &self.census, &rough, size)
    }

    /// A sample to seed restarts on: all of the pilot's kind of rows, if they are few.
    pub fn seeding_sample(&self, table: &mut Table, pilot: &Pilot) -> Result<Sample> {
        let size = (32 * self.clusters).max(1024).min(SAMPLE_VALUES / table.width());
        if pilot.complete || self.census.rows <= size as u64 {
            return pilot.everything(table);
        }
        Ok(self.design(table, pilot, size)?.draw(table, 1.0, None)?.sample(1.0))
    }
}

/// Enough distinct rows to seed rough centres on.
pub(crate) fn pilot_size(clusters: usize) -> usize {
    (4 * clusters).max(256)
}
