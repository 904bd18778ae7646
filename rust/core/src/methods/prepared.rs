//! What every method starts from: checked rows in working space, and samples of them.

use super::curves;
use super::exemplar::{Prototypes, kept};
use crate::error::Result;
use crate::kernel::convert;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::Sums;
use crate::limits::MAX_MAGNITUDE;
use crate::random::Rng;
use crate::sampling::bottom_k::BottomK;
use crate::sampling::coreset::SamplingPlan;
use crate::sampling::{PackedSample, sensitivity};
use crate::seeding::{SEEDS_PER_GROUP, Seeder};
use crate::stats::precision::Extent;
use crate::stats::rounding::near_constants;
use crate::stats::scaling::{self, ColumnMoments, Spread};
use crate::stats::scan::{Range, TableStats};
use crate::table::{Missing, Scale, Space, Table, Transform, role};
use crate::tuning::sampling::{LEAST_SEEDING, MOST_VALUES, SEEDING_PER_CLUSTER};

/// The squares of smaller distances, in working space, lose digits to underflow.
const LEAST_DISTANCE: f64 = 1e-150;

/// The random stream of the rough centres. Restarts and chains count theirs from 0.
const ROUGH_STREAM: usize = usize::MAX;

/// How one feature is scaled.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    /// A scale that acts on columns.
    pub scale: Scale,
    /// Multiplies its part of the squared distance.
    pub weight: f64,
}

/// The options that all methods share.
pub(crate) struct Preparation<'a> {
    pub clusters: usize,
    pub scale: Scale,
    /// Each feature's own scale and weight, if they differ.
    pub features: &'a [Feature],
    /// A space whose curves and columns' spreads are kept, in place of learning them.
    pub scaled_as: Option<&'a Space>,
    pub missing: Missing,
    pub seed: u64,
    pub max_iter: usize,
}

impl Preparation<'_> {
    /// For rows that are already in a working space.
    pub fn plain(clusters: usize, seed: u64) -> Self {
        let (scale, missing, max_iter) = (Scale::None, Missing::Partial, usize::MAX);
        Preparation { clusters, scale, features: &[], scaled_as: None, missing, seed, max_iter }
    }

    fn scales(&self, width: usize) -> Vec<Scale> {
        (0..width)
            .map(|j| self.features.get(j).map_or(self.scale, |feature| feature.scale))
            .collect()
    }

    fn transform(&self) -> Transform {
        let is_curved = |feature: &Feature| feature.scale.transform() != Transform::None;
        match self.scaled_as {
            Some(space) => space.transform,
            None if self.features.is_empty() => self.scale.transform(),
            None if self.features.iter().any(is_curved) => Transform::Curves,
            None => Transform::None,
        }
    }

    /// What each column is divided by.
    fn spreads(
        &self,
        table: &mut Table,
        found: (&TableStats, &Extent),
        rules: &[Spread],
        moments: Option<&ColumnMoments>,
    ) -> Result<Vec<f64>> {
        if let Some(space) = self.scaled_as {
            return Ok(space.factor().iter().map(|factor| space.unit() / factor).collect());
        }
        let mut spreads = scaling::spreads(table, found, rules, moments)?;
        spreads
            .iter_mut()
            .zip(self.features)
            .for_each(|(spread, feature)| *spread /= feature.weight.sqrt());
        Ok(spreads)
    }
}

/// What is known of a table that is ready to be clustered.
pub(crate) struct Prepared {
    pub stats: TableStats,
    pub bottom_k: BottomK,
    pub extent: Extent,
    /// The rows that must be prototypes.
    pub kept: Prototypes,
    /// The format in which rows are summed for means.
    pub format: FixedPoint,
    /// The clusters asked for, or the number of distinct rows if that is less.
    pub clusters: usize,
    pub seed: u64,
    pub max_iter: usize,
}

/// If at most one row in this many has gaps, a table is searched as if it had none.
const ROWS_PER_INCOMPLETE: u64 = 16;

impl Prepared {
    pub fn has_many_gaps(&self) -> bool {
        self.stats.members.incomplete * ROWS_PER_INCOMPLETE > self.stats.members.rows
    }

    /// Scans the table, learns its scaling, and leaves it in working space.
    pub fn new(table: &mut Table, options: &Preparation) -> Result<Prepared> {
        let (stats, input_range, rules) = scan(table, options)?;
        let bottom_k = BottomK::take(table, role::MEMBER, options.clusters)?;
        let sample = bottom_k.first(Extent::sample_size(options.clusters)).rows(table)?;
        let extent = Extent::measure(table, &stats, input_range, &sample.rows, options.clusters)?;
        let moments =
            stats.has_gaps().then(|| ColumnMoments::measure(table, &extent)).transpose()?;
        let spreads = options.spreads(table, (&stats, &extent), &rules, moments.as_ref())?;
        let mut space = extent.space(&spreads)?;
        if let Some(moments) = moments {
            let mut means = Matrix::from_flat(space.width, &moments.means);
            convert::centre(&mut means, &space.origin, &space.factor);
            space.gaps = Gaps::Filled(means[0].to_vec());
        }
        table.enter(space);
        Ok(Prepared {
            kept: kept::fetch(table, &stats, options.clusters)?,
            format: extent.format(&table.space),
            clusters: options.clusters.min(bottom_k.len()),
            seed: options.seed,
            max_iter: options.max_iter,
            stats,
            bottom_k,
            extent,
        })
    }

    /// Makes members of the bystanders, so that earlier sums no longer hold.
    pub fn admit_bystanders(&mut self, table: &mut Table) -> Result<()> {
        self.stats.admit_bystanders(table)?;
        self.extent.gaps = self.stats.has_gaps();
        self.format = self.extent.format(&table.space);
        Ok(())
    }

    /// The sums of the clusters that the rows are labelled with.
    pub fn sums_by_label(&self, table: &mut Table, clusters: usize) -> Result<Sums> {
        // The squares are not wanted, so they get one bit.
        Ok(table.run(&self.extent.moments(&table.space, 1, clusters))?.sums)
    }

    /// How far rounding the rows to fixed point can move a mean, or underflow a distance.
    pub fn resolution(&self) -> f64 {
        self.format.resolution() / self.stats.least_weight() + LEAST_DISTANCE
    }

    /// A distinct row for each cluster, as points.
    pub fn random_rows(&self, table: &mut Table) -> Result<Matrix> {
        let first = self.bottom_k.first(self.clusters).rows(table)?;
        Ok(first.all_points())
    }

    /// Centres seeded on a bottom-k sample alone. They tell which rows a coreset must not miss.
    fn rough_centres(
        &self,
        table: &mut Table,
        bottom_k: &BottomK,
        clusters: usize,
    ) -> Result<Matrix> {
        let packed = PackedSample::new(bottom_k.rows(table)?);
        let mut rng = Rng::new(self.seed, ROUGH_STREAM);
        let seeds =
            Seeder::new(&packed).seed(clusters, 1, SEEDS_PER_GROUP, &mut rng, table.executor)?;
        Ok(packed.sample.points(&seeds))
    }

    /// A plan for a coreset of about `size` rows and this many clusters, of the role that `bottom_k` has.
    pub fn coreset_plan(
        &self,
        table: &mut Table,
        bottom_k: &BottomK,
        clusters: usize,
        size: usize,
    ) -> Result<SamplingPlan> {
        let bottom_k = &bottom_k.for_clusters(clusters);
        let rough = self.rough_centres(table, bottom_k, clusters)?;
        sensitivity::plan(table, &self.stats, bottom_k, &rough, size)
    }

    /// A sample to seed restarts on, of the role that `bottom_k` has.
    pub fn seeding_sample(&self, table: &mut Table, bottom_k: &BottomK) -> Result<PackedSample> {
        let wanted = (SEEDING_PER_CLUSTER * self.clusters).max(LEAST_SEEDING);
        self.sample_of(table, bottom_k, wanted.min(MOST_VALUES / table.width()))
    }

    /// A coreset of about this size, of the role that `bottom_k` has: all such rows, if they are few.
    pub fn sample_of(
        &self,
        table: &mut Table,
        bottom_k: &BottomK,
        size: usize,
    ) -> Result<PackedSample> {
        let sample = if bottom_k.complete || self.stats.members.rows <= size as u64 {
            bottom_k.all_rows(table)?
        } else {
            self.coreset_plan(table, bottom_k, self.clusters, size)?.sample(table, 1.0)?
        };
        Ok(PackedSample::new(sample))
    }
}

/// The table's statistics, its range in input units and how to find each column's spread, once any
/// near-constant column is constant and any curves are learnt.
fn scan(table: &mut Table, options: &Preparation) -> Result<(TableStats, Range, Vec<Spread>)> {
    // Curves are learnt from the input values, and from the same sample whatever the seed.
    let has_curves = options.transform() == Transform::Curves;
    let (transform, seed, largest) = match has_curves {
        true => (Transform::None, 0, f64::MAX),
        false => (options.transform(), options.seed, MAX_MAGNITUDE),
    };
    let scan_once = |table: &mut Table| -> Result<(TableStats, Range)> {
        let stats = TableStats::scan_within(table, transform, options.missing, seed, largest)?;
        let input_range = Range::of_input(table, &stats)?;
        Ok((stats, input_range))
    };
    table.space.constants.clear();
    table.space.curves.clear();
    let (mut stats, mut input_range) = scan_once(table)?;
    table.space.constants = near_constants(&input_range, table.width());
    if !table.space.constants.is_empty() {
        // Rows are sampled by their hashes, which the rounding must not change either.
        (stats, input_range) = scan_once(table)?;
    }
    let scales = options.scales(table.width());
    let mut spreads = Vec::from_iter(scales.iter().copied().map(Spread::under));
    if has_curves {
        (table.space.curves, spreads) = match options.scaled_as {
            Some(space) => (space.curves.clone(), spreads),
            None => curves::learn(table, &stats, &scales)?.into_iter().unzip(),
        };
        stats = TableStats::scan(table, Transform::Curves, options.missing, options.seed)?;
    }
    Ok((stats, input_range, spreads))
}
