//! What each column is divided by.

use super::precision::Extent;
use super::quantiles::{self, Ranked};
use super::rounding::rounding_between;
use super::scan::TableStats;
use crate::error::Result;
use crate::table::{Scale, Table};

/// How to find what a column is divided by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    Given(f64),
    /// The standard deviation, but no less than this.
    Deviation(f64),
    /// The interquartile range, or the standard deviation where that is zero.
    Interquartile,
}

impl Spread {
    pub fn under(scale: Scale) -> Spread {
        match scale {
            Scale::None | Scale::Share | Scale::Unit => Spread::Given(1.0),
            Scale::Robust => Spread::Interquartile,
            Scale::Standard | Scale::Log | Scale::Auto => Spread::Deviation(0.0),
        }
    }
}

/// Each column's figures over the values that are present, after the transform.
pub(crate) struct ColumnMoments {
    pub means: Vec<f64>,
    deviations: Vec<f64>,
    weights: Vec<f64>,
}

impl ColumnMoments {
    pub fn measure(table: &mut Table, extent: &Extent) -> Result<ColumnMoments> {
        table.in_space(extent.balanced(), |table| {
            let moments = extent.moments(&table.space, f64::MANTISSA_DIGITS as i32, 1);
            let sums = table.run(&moments)?;
            let (means, deviations) = moments.overall_unscaled(&sums, &table.space);
            let weights = sums.sums.pooled().column_weights(&moments.format, 1).to_flat();
            Ok(ColumnMoments { means, deviations, weights })
        })
    }
}

/// The spread of each column by its rule, which is 1 for a constant column. `moments` are measured
/// here if they are needed and not given.
pub(crate) fn spreads(
    table: &mut Table,
    (stats, extent): (&TableStats, &Extent),
    rules: &[Spread],
    moments: Option<&ColumnMoments>,
) -> Result<Vec<f64>> {
    let given = |rule: &Spread| if let Spread::Given(spread) = *rule { spread } else { 0.0 };
    let mut spreads = Vec::from_iter(rules.iter().map(given));
    let robust = Vec::from_iter((0..rules.len()).filter(|&j| rules[j] == Spread::Interquartile));
    if !robust.is_empty() {
        let weight = |j: usize| moments.map_or(stats.total_weight(), |moments| moments.weights[j]);
        let columns = Vec::from_iter(robust.iter().map(|&j| (j, weight(j))));
        let ranges = table
            .in_space(extent.transformed(), |table| interquartile_ranges(table, stats, &columns))?;
        for (j, range) in robust.into_iter().zip(ranges) {
            spreads[j] = range;
        }
    }
    if spreads.contains(&0.0) {
        let measured =
            moments.is_none().then(|| ColumnMoments::measure(table, extent)).transpose()?;
        let deviations = moments.or(measured.as_ref()).into_iter().flat_map(|all| &all.deviations);
        for (j, &deviation) in deviations.enumerate() {
            let least = if let Spread::Deviation(least) = rules[j] { least } else { 0.0 };
            if spreads[j] == 0.0 {
                spreads[j] = deviation.max(least);
            }
        }
    }
    Ok(spreads.into_iter().map(|spread| if spread > 0.0 { spread } else { 1.0 }).collect())
}

/// Of these columns, each with the weight of its values. It interpolates between ranks as NumPy does, with
/// a row of weight 3 counting as three rows. A range that is only rounding counts as zero.
fn interquartile_ranges(
    table: &mut Table,
    stats: &TableStats,
    columns: &[(usize, f64)],
) -> Result<Vec<f64>> {
    let per_weight = stats.fixed_point_weight();
    let one_row = table.space.weight_unit.min(stats.least_weight());
    let positions =
        |weight: f64| [0.25, 0.75].map(|share| share * (weight / one_row - 1.0).max(0.0));
    // Asking for the middle of a row's weight keeps rounding from picking its neighbour.
    let rank_of = |row: f64| ((row + 0.5) * one_row * per_weight) as u64;
    let wanted = columns.iter().flat_map(|&(j, weight)| {
        let rows = positions(weight).into_iter().flat_map(|at| [at.floor(), at.floor() + 1.0]);
        rows.map(move |row| (j, rank_of(row)))
    });
    let found = quantiles::select(table, Ranked::Features(per_weight), &Vec::from_iter(wanted))?;
    let range =
        |(&[low, after_low, high, after_high], &(_, weight)): (&[f64; 4], &(usize, f64))| {
            let gap = |a: f64, b: f64| if rounding_between(a, b).is_some() { 0.0 } else { b - a };
            let [first, third] = positions(weight);
            gap(low, high) - gap(low, after_low) * first.fract()
                + gap(high, after_high) * third.fract()
        };
    Ok(found.as_chunks().0.iter().zip(columns).map(range).collect())
}
