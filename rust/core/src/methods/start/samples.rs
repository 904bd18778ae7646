//! The samples that the search runs on. Their sizes vary smoothly with the table's shape and the effort.

use super::{Sampler, work};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::sampling::{PackedSample, kd_summary, pca};
use crate::table::Table;
use crate::tuning::sampling::MOST_VALUES;

/// The smaller sample's rows per cluster, for as many more clusters than there are. Fewer make swaps cheaper
/// and noisier. A narrow table needs fewer, since its samples are summaries of more rows: half with the
/// second figure's features.
const ROWS_PER_CLUSTER: f64 = 48.0;
const HALF_SAMPLE_FEATURES: usize = 4;

/// A sample of about this many rows tells good clusterings apart, whatever their k.
const TELLING_ROWS: f64 = 12_288.0;

/// The values that a k-d summary is made from, over the root of the effort times the clusters.
const SUMMARISED_VALUES: f64 = 36_000.0;

/// A projection that saved all the work could lose this share of the variance. One that saves half may lose a
/// quarter of that. Its directions are learnt from so many rows.
const LOST_VARIANCE: f64 = 0.3;
const PCA_ROWS: usize = 512;

/// They are found in `f32`. A value over `2¹²` times the spacing of the rows, such as a no-data code, would
/// drown all directions but its own.
const PCA_RANGE_BITS: i32 = 12;

/// One or two samples that stand for the table.
pub(super) struct Samples {
    pub levels: Vec<PackedSample>,
    /// The directions that they are projected on, if any.
    pub basis: Option<Matrix>,
    /// How many rows the largest was made from.
    pub rows: f64,
}

impl Samples {
    /// A small level makes moves cheap, and a large one has little noise.
    pub fn draw(table: &mut Table, sampler: &mut Sampler, effort: f64) -> Result<Samples> {
        let (rows, clusters) =
            (sampler.prepared.stats.members.rows as f64, sampler.prepared.clusters);
        let share = table.width() as f64 / (table.width() + HALF_SAMPLE_FEATURES) as f64;
        let least = share * ROWS_PER_CLUSTER * (clusters as f64 + ROWS_PER_CLUSTER);
        let room = MOST_VALUES as f64 * effort.max(1.0).sqrt().sqrt();
        if sampler.takes_all(least.min(room / table.width() as f64)) {
            let all = sampler.sample(table, rows)?;
            return Ok(Samples {
                levels: vec![PackedSample::new(sampler.simplified(all))],
                basis: None,
                rows,
            });
        }
        sampler.plan(table, least)?;
        let basis = principal_directions(table, sampler)?;
        let width = basis.as_ref().map_or(table.width(), Matrix::len) as f64;

        let most = least + effort.sqrt() * share * (2.0 * least + TELLING_ROWS + rows / 32.0);
        let most = most.min(room / width).min(rows);
        let least = least.min(most);
        let mut sizes = vec![least, most];
        sizes.dedup();
        // The narrower the table, the more rows can be summarised in each level.
        let summarised = SUMMARISED_VALUES * (effort * clusters as f64).sqrt();
        // A cell's mean would hide which values its rows have.
        let summarised = if sampler.prepared.has_many_gaps() {
            0.0
        } else {
            (summarised.min(room) / width).min(rows)
        };
        let (cells, sampled) = sizes.split_at(sizes.partition_point(|&size| size < summarised));

        let coreset = sampler.draw(table, most.max(summarised), basis.as_ref())?;
        let sample = |rows: f64| -> Result<_> {
            Ok(sampler.simplified(coreset.sample(sampler.oversampling(rows), table.executor)?))
        };
        let mut levels = Vec::new();
        if !cells.is_empty() {
            let cells = Vec::from_iter(cells.iter().map(|&size| size as usize));
            levels = kd_summary::summarise(&sample(summarised)?, &cells);
        }
        for &rows in sampled {
            levels.push(sample(rows)?);
        }
        let levels = levels.into_iter().map(PackedSample::new).collect();
        Ok(Samples { levels, basis, rows: most.max(summarised) })
    }
}

/// There are none unless the variance that they lose is small beside the work that they save.
fn principal_directions(table: &mut Table, sampler: &mut Sampler) -> Result<Option<Matrix>> {
    let rank = sampler.prepared.clusters.clamp(32, 48);
    let range_bits = sampler.prepared.extent.spacing_bits(&table.space);
    if table.width() <= rank || sampler.prepared.has_many_gaps() || range_bits > PCA_RANGE_BITS {
        return Ok(None);
    }
    let sample = sampler.sample(table, PCA_ROWS.min(MOST_VALUES / table.width()) as f64)?;
    let (basis, kept) = pca::leading_directions(&sampler.simplified(sample).rows, rank);
    let work = |width: usize| work::response(width) as f64;
    let saved = 1.0 - work(rank) / work(table.width());
    Ok((!basis.is_empty() && 1.0 - kept < LOST_VARIANCE * saved * saved).then_some(basis))
}
