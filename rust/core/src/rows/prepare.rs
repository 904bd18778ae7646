//! Choosing the working space, and the precision of sums in it.
//!
//! Sizes are compared as binary exponents, since their ratios can overflow.

use super::moments::Moments;
use super::pilot::Pilot;
use super::quantiles::{self, Ranked};
use super::rounding::rounding_between;
use super::survey::{Census, Range};
use super::{Curve, Scale, Space, Table};
use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{Grid, exponent_above, two_to};
use crate::limits::MAX_RANGE;

/// The fewest rows that the origin and the spacing of rows are judged from.
const LEAST_ROWS: usize = 32;

/// Subtracting the origin rounds a value at the origin's size. So the origin may be only this many
/// times the column's least magnitude, or the second figure times its `Column::parting`.
const ORIGIN_OVER_LEAST: f64 = (1 << 12) as f64;
const ORIGIN_OVER_PARTING: f64 = (1 << 24) as f64;

/// Working values normally reach `2³⁰`, which leaves their squares room in `f32` on both sides.
pub(crate) const USUAL_REACH: i32 = 30;

/// They reach farther if ordinary rows would otherwise be under `2⁻²⁰` apart, as beside a no-data
/// code. The few rows that then overflow `f32` are screened in `f64`.
const LEAST_SPACING: i32 = -20;

/// Within these, weighted squares and their sums neither underflow nor overflow `f64`.
const LEAST_DETAIL: i32 = -400;
const MOST_REACH: i32 = 470;

/// The unit and every factor must be normal numbers.
const MOST_UNIT: i32 = 1000;

/// Digits beyond those of `f64`, so that a mean rounds to the right one.
const GUARD_BITS: i32 = 2;

/// Where one column's values lie.
#[derive(Clone, Copy)]
struct Column {
    /// A median, or zero if subtracting that would erase small values.
    origin: f64,
    /// The farthest that a value is from the origin.
    reach: f64,
    /// Some cluster holds two values at least this far apart, since gaps of this size part the
    /// column into more groups than there are clusters. It is zero if too few values differ.
    parting: f64,
    /// The finest difference that can matter.
    detail: f64,
}

impl Column {
    /// `sample` holds some of the values of column `j`, in order.
    fn new(range: &Range, j: usize, sample: &[f64], clusters: usize) -> Column {
        let steps = sample.windows(2).map(|pair| pair[1] - pair[0]);
        let mut gaps = Vec::from_iter(steps.filter(|&gap| gap > 0.0));
        let (parting, detail) = if gaps.len() >= clusters {
            let gap = *gaps.select_nth_unstable_by(clusters - 1, |a, b| b.total_cmp(a)).1;
            (gap, gap)
        } else {
            // The sample may hold nothing but no-data codes, so the whole table has a say.
            (0.0, gaps.into_iter().fold(range.least[j], f64::min))
        };
        let median = sample[sample.len() / 2];
        let allowed = f64::max(ORIGIN_OVER_LEAST * range.least[j], ORIGIN_OVER_PARTING * parting);
        let origin = if median.abs() <= allowed { median } else { 0.0 };
        let reach = f64::max(range.high[j] - origin, origin - range.low[j]);
        Column { origin, reach, parting, detail: detail.min(reach) }
    }
}

/// Where the rows lie after the curve.
pub(crate) struct Extent {
    curve: Curve,
    columns: Vec<Column>,
    /// A few distinct rows, in random order.
    sample: Matrix,
    /// The range of the rows in input units.
    input: Range,
    /// How many binary digits the largest weight is above the least, if rows have weights.
    weight_bits: Option<i32>,
    rows: u64,
}

impl Extent {
    /// The table must be in the space that `census` left it in.
    pub fn measure(
        table: &mut Table,
        census: &Census,
        input: Range,
        pilot: &Pilot,
        clusters: usize,
    ) -> Result<Extent> {
        let sample = pilot.first(LEAST_ROWS.max(2 * clusters + 1)).rows(table)?.rows;
        let parallel = sample.values().len() > 1 << 14;
        let columns = table.team.map(table.width(), parallel, |j| {
            // Adding zero turns -0.0 into 0.0.
            let mut values = Vec::from_iter(sample.rows().map(|row| row[j] + 0.0));
            values.sort_unstable_by(f64::total_cmp);
            Ok(Column::new(&census.range, j, &values, clusters))
        })?;
        Ok(Extent {
            curve: table.space.curve,
            columns,
            sample: Matrix::from_rows(table.width(), sample.rows().take(LEAST_ROWS)),
            input,
            weight_bits: table.weighted.then(|| 1 - exponent_above(census.least_weight())),
            rows: census.rows,
        })
    }

    /// The extent of the same rows in input units.
    ///
    /// A sample cannot set this origin: rows that the curve makes equal share a hash, so which of
    /// them is drawn depends on their order. It is an end of the range if that subtracts exactly.
    pub fn before_curve(&self) -> Extent {
        let column = |j: usize| {
            let (low, high) = (self.input.low[j], self.input.high[j]);
            let inner = 0f64.clamp(low, high) + 0.0;
            let origin = if high - low <= inner.abs() { inner } else { 0.0 };
            let reach = f64::max(high - origin, origin - low);
            Column { origin, reach, parting: 0.0, detail: self.input.least[j].min(reach) }
        };
        Extent {
            curve: Curve::None,
            columns: (0..self.columns.len()).map(column).collect(),
            sample: Matrix::default(),
            input: self.input.clone(),
            ..*self
        }
    }

    /// A space in which every column on its own has a convenient range.
    pub fn balanced(&self) -> Space {
        let factor = self.columns.iter().map(|column| two_to(-exponent_above(column.reach)));
        self.space_with(&Vec::from_iter(factor), 1.0)
    }

    /// The working space for columns that are divided by `spreads`.
    pub fn space(&self, spreads: &[f64]) -> Result<Space> {
        let shifts = Vec::from_iter(spreads.iter().map(|&spread| 1 - exponent_above(spread)));
        let sizes = self.sizes(&shifts);
        let exponent = (USUAL_REACH - sizes.reach)
            .max(LEAST_SPACING - sizes.spacing)
            .max(LEAST_DETAIL - sizes.detail)
            .min(MOST_REACH - sizes.reach)
            .min(MOST_UNIT - shifts.iter().copied().fold(0, i32::max));
        if exponent < -MOST_UNIT {
            return Err(self.too_wide(sizes.widest));
        }
        let unit = two_to(exponent);
        let factor = spreads.iter().map(|spread| (unit / spread).max(f64::MIN_POSITIVE));
        Ok(self.space_with(&Vec::from_iter(factor), unit))
    }

    fn space_with(&self, factor: &[f64], unit: f64) -> Space {
        let origin = Vec::from_iter(self.columns.iter().map(|column| column.origin));
        Space::new(self.curve, &origin, factor, unit)
    }

    /// The table's sizes when each column is multiplied by two to its shift.
    fn sizes(&self, shifts: &[i32]) -> Sizes {
        let scaled = |j: usize, size: f64| (size > 0.0).then(|| exponent_above(size) + shifts[j]);
        let each = |size: fn(&Column) -> f64| {
            let columns = self.columns.iter().enumerate();
            columns.filter_map(move |(j, column)| Some((scaled(j, size(column))?, j)))
        };
        let (reach, widest) = each(|column| column.reach).max().unwrap_or((USUAL_REACH, 0));
        let detail = each(|column| column.parting).max().or_else(|| each(|c| c.detail).min());
        let neighbours = self.sample.rows().zip(self.sample.rows().skip(1));
        let mut spacings = Vec::from_iter(neighbours.filter_map(|(a, b)| {
            (0..shifts.len()).filter_map(|j| scaled(j, (a[j] - b[j]).abs())).max()
        }));
        spacings.sort_unstable();
        Sizes {
            reach,
            widest,
            spacing: spacings.get(spacings.len() / 4).copied().unwrap_or(reach),
            detail: detail.map_or(reach, |detail| detail.0),
        }
    }

    fn sizes_in(&self, space: &Space) -> Sizes {
        self.sizes(&Vec::from_iter(space.factor().iter().map(|&f| exponent_above(f) - 1)))
    }

    /// Each column's reach in a space.
    pub fn reaches(&self, space: &Space) -> Vec<f64> {
        self.columns.iter().zip(&space.factor).map(|(column, f)| column.reach * f).collect()
    }

    /// How many binary digits the farthest value is above the spacing of ordinary rows.
    pub fn spacing_bits(&self, space: &Space) -> i32 {
        let sizes = self.sizes_in(space);
        sizes.reach - sizes.spacing
    }

    /// Refuses a result whose clusters are so tight, for the table's range, that their distances
    /// may have underflowed. `distance` is a typical one, in working space.
    pub fn check_range(&self, space: &Space, distance: f64) -> Result<()> {
        let sizes = self.sizes_in(space);
        let least = two_to(sizes.reach) / MAX_RANGE;
        if two_to(sizes.detail) < least && distance < least {
            return Err(self.too_wide(sizes.widest));
        }
        Ok(())
    }

    fn too_wide(&self, column: usize) -> Error {
        Error::Range { column, low: self.input.low[column], high: self.input.high[column] }
    }

    /// A grid for differences between values, that resolves `bits` binary digits of the finest
    /// detail at the least weight. Every weight may be a further `faint_bits` digits smaller.
    pub fn fine_grid(&self, space: &Space, bits: i32, faint_bits: Option<i32>) -> Grid {
        let sizes = self.sizes_in(space);
        let depth = |column: &Column| exponent_above(column.reach) - exponent_above(column.detail);
        let range_bits = self.columns.iter().map(depth).fold(sizes.reach - sizes.detail, i32::max);
        let bounds = Vec::from_iter(self.reaches(space).into_iter().map(|reach| 2.0 * reach));
        let bits = bits + self.weight_bits.unwrap_or(0) + faint_bits.unwrap_or(0);
        let whole_weights = self.weight_bits.is_none() && faint_bits.is_none();
        let weight_bits = if whole_weights { 1 } else { bits };
        Grid::new(&bounds, bits + range_bits + 1, weight_bits, self.rows)
    }

    /// The grid on which means are as precise as `f64`.
    pub fn grid(&self, space: &Space) -> Grid {
        self.fine_grid(space, f64::MANTISSA_DIGITS as i32 + GUARD_BITS, None)
    }

    /// Grids for means as precise as `f64`, and for squares that resolve `square_bits` digits.
    pub fn moments(&self, space: &Space, square_bits: i32) -> Moments {
        let squares = Vec::from_iter(self.reaches(space).into_iter().map(|reach| reach * reach));
        let bits = square_bits + self.weight_bits.unwrap_or(0);
        let square_grid =
            Grid::new(&squares, bits, self.weight_bits.map_or(1, |_| bits), self.rows);
        Moments { grid: self.grid(space), square_grid }
    }

    /// What `scale` divides each column by. A constant column is divided by 1. The table must be in
    /// the space that `census` left it in.
    pub fn spreads(&self, table: &mut Table, census: &Census, scale: Scale) -> Result<Vec<f64>> {
        let mut spreads = match scale {
            Scale::None | Scale::Share | Scale::Unit => return Ok(vec![1.0; table.width()]),
            Scale::Robust => interquartile_ranges(table, census)?,
            Scale::Standard | Scale::Log => vec![0.0; table.width()],
        };
        if spreads.contains(&0.0) {
            table.enter(self.balanced());
            let moments = self.moments(&table.space, f64::MANTISSA_DIGITS as i32);
            let (_, deviations) = moments.overall(&table.run(&moments)?, table.width());
            for (j, spread) in spreads.iter_mut().enumerate().filter(|(_, spread)| **spread == 0.0)
            {
                *spread = deviations[j] / table.space.factor[j];
            }
        }
        Ok(spreads.into_iter().map(|spread| if spread > 0.0 { spread } else { 1.0 }).collect())
    }
}

/// Binary exponents of sizes in a table.
struct Sizes {
    /// The largest reach of any column.
    reach: i32,
    /// That column.
    widest: usize,
    /// The lower quartile of the distance between two rows.
    spacing: i32,
    /// The finest difference that can decide a cluster.
    detail: i32,
}

/// Interpolates between ranks as NumPy does, with a row of weight 3 counting as three rows. A
/// range that is only rounding counts as zero.
fn interquartile_ranges(table: &mut Table, census: &Census) -> Result<Vec<f64>> {
    let per_weight = census.fixed_point_weight();
    let step = table.space.weight_unit.min(census.least_weight());
    let positions = [0.25, 0.75].map(|share| share * (census.total_weight() / step - 1.0));
    let ranks =
        positions.map(|at| [0.5, 1.5].map(|past| ((at.floor() + past) * step * per_weight) as u64));
    let wanted: Vec<_> = (0..table.width())
        .flat_map(|j| ranks.concat().into_iter().map(move |rank| (j, rank)))
        .collect();
    let found = quantiles::select(table, Ranked::Features(per_weight), &wanted)?;
    let range = |&[low, after_low, high, after_high]: &[f64; 4]| {
        let gap = |a: f64, b: f64| if rounding_between(a, b).is_some() { 0.0 } else { b - a };
        gap(low, high) - gap(low, after_low) * positions[0].fract()
            + gap(high, after_high) * positions[1].fract()
    };
    Ok(found.as_chunks().0.iter().map(range).collect())
}
