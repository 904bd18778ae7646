//! What each column is divided by.

use super::precision::Extent;
use super::quantiles::{self, Ranked};
use super::rounding::rounding_between;
use super::scan::TableStats;
use crate::error::Result;
use crate::table::{Scale, Table};

/// The spread of each column under `scale`, which is 1 for a constant column. The table must be in
/// the space that the scan left it in, and may be left in another.
pub(crate) fn spreads(
    table: &mut Table,
    stats: &TableStats,
    extent: &Extent,
    scale: Scale,
) -> Result<Vec<f64>> {
    let mut spreads = match scale {
        Scale::None | Scale::Share | Scale::Unit => return Ok(vec![1.0; table.width()]),
        Scale::Robust => interquartile_ranges(table, stats)?,
        Scale::Standard | Scale::Log => vec![0.0; table.width()],
    };
    if spreads.contains(&0.0) {
        for (spread, deviation) in spreads.iter_mut().zip(standard_deviations(table, extent)?) {
            *spread = if *spread == 0.0 { deviation } else { *spread };
        }
    }
    Ok(spreads.into_iter().map(|spread| if spread > 0.0 { spread } else { 1.0 }).collect())
}

fn standard_deviations(table: &mut Table, extent: &Extent) -> Result<Vec<f64>> {
    table.enter(extent.balanced());
    let moments = extent.moments(&table.space, f64::MANTISSA_DIGITS as i32, 1);
    let (_, deviations) = moments.overall(&table.run(&moments)?, table.width());
    Ok(deviations.iter().zip(table.space.factor()).map(|(value, factor)| value / factor).collect())
}

/// Interpolates between ranks as NumPy does, with a row of weight 3 counting as three rows. A
/// range that is only rounding counts as zero.
fn interquartile_ranges(table: &mut Table, stats: &TableStats) -> Result<Vec<f64>> {
    let per_weight = stats.fixed_point_weight();
    let one_row = table.space.weight_unit.min(stats.least_weight());
    let positions = [0.25, 0.75].map(|share| share * (stats.total_weight() / one_row - 1.0));
    // Asking for the middle of a row's weight keeps rounding from picking its neighbour.
    let rank_of = |row: f64| ((row + 0.5) * one_row * per_weight) as u64;
    let ranks = positions.map(|at| [rank_of(at.floor()), rank_of(at.floor() + 1.0)]).concat();
    let wanted = (0..table.width()).flat_map(|j| ranks.iter().map(move |&rank| (j, rank)));
    let found = quantiles::select(table, Ranked::Features(per_weight), &Vec::from_iter(wanted))?;
    let range = |&[low, after_low, high, after_high]: &[f64; 4]| {
        let gap = |a: f64, b: f64| if rounding_between(a, b).is_some() { 0.0 } else { b - a };
        gap(low, high) - gap(low, after_low) * positions[0].fract()
            + gap(high, after_high) * positions[1].fract()
    };
    Ok(found.as_chunks().0.iter().map(range).collect())
}
