//! Choosing the working space, and the precision of sums in it.
//!
//! Three sizes decide both. A column's *reach* is its largest distance from the origin. Its *detail*
//! is the finest difference in it that can decide a cluster. The table's *spacing* is the distance
//! between two ordinary rows. Sums must span from reach to detail, and `f32` must hold the spacing.
//!
//! Sizes are compared as binary exponents, since their ratios can overflow.

use super::moments::Moments;
use super::scan::{Range, TableStats};
use crate::error::{Error, Result};
use crate::kernel::fixed_point::{FixedPoint, exponent_above, two_to};
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::SharedSums;
use crate::limits::MAX_RANGE;
use crate::table::{Space, Table, Transform};
use crate::tuning::work::PARALLEL_VALUES;

/// The fewest rows that the origin is chosen from. A rough median is enough.
const LEAST_FOR_ORIGIN: usize = 32;

/// Subtracting the origin rounds a value at the origin's size. So the origin may be only this many
/// times the column's least magnitude, or the second figure times its `Column::kth_gap`. That leaves
/// 41 bits of every value, or 29 of a gap that some cluster spans.
const ORIGIN_OVER_LEAST: f64 = (1 << 12) as f64;
const ORIGIN_OVER_GAP: f64 = (1 << 24) as f64;

/// Working values normally reach `2³⁰`, which leaves their squares room in `f32` on both sides.
pub(crate) const USUAL_REACH: i32 = 30;

/// They reach farther if ordinary rows would otherwise be under `2⁻²⁰` apart, as beside a no-data
/// code. The few rows that then overflow `f32` are screened in `f64`.
const LEAST_SPACING: i32 = -20;

/// Within these, weighted squares and their sums neither underflow nor overflow `f64`. A square of
/// `2⁴⁷¹`, summed over `2¹⁸` features and `2³⁷` rows, is under `2¹⁰⁰⁰`. One of `2⁻⁴⁰⁰`, at a weight
/// of `2⁻⁶⁰`, keeps all its digits.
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
    /// The k-th largest gap between neighbouring values. Gaps of this size part the column into more
    /// groups than there are clusters, so some cluster spans one. It is zero if too few values differ.
    kth_gap: f64,
    /// The finest difference that can matter.
    detail: f64,
}

impl Column {
    /// `sample` holds some of the values of column `j`, in order.
    fn new(range: &Range, j: usize, sample: &[f64], clusters: usize) -> Column {
        let steps = sample.windows(2).map(|pair| pair[1] - pair[0]);
        let mut gaps = Vec::from_iter(steps.filter(|&gap| gap > 0.0));
        let (kth_gap, detail) = if gaps.len() >= clusters {
            let gap = *gaps.select_nth_unstable_by(clusters - 1, |a, b| b.total_cmp(a)).1;
            (gap, gap)
        } else {
            // The sample may hold nothing but no-data codes, so the whole table has a say.
            (0.0, gaps.into_iter().fold(range.least[j], f64::min))
        };
        let median = sample.get(sample.len() / 2).copied().unwrap_or(range.low[j]);
        let allowed = f64::max(ORIGIN_OVER_LEAST * range.least[j], ORIGIN_OVER_GAP * kth_gap);
        let origin = if median.abs() <= allowed { median } else { 0.0 };
        let reach = f64::max(range.high[j] - origin, origin - range.low[j]);
        Column { origin, reach, kth_gap, detail: detail.min(reach) }
    }
}

/// Where the rows lie after the transform.
pub(crate) struct Extent {
    transform: Transform,
    columns: Vec<Column>,
    /// A few distinct rows, in random order.
    sample: Matrix,
    /// The range of the rows in input units.
    input: Range,
    /// How many binary digits the largest weight is above the least, if rows have weights.
    weight_bits: Option<i32>,
    rows: u64,
    /// Whether sums must allow for gaps.
    pub gaps: bool,
}

impl Extent {
    /// How many distinct rows `measure` wants.
    pub fn sample_size(clusters: usize) -> usize {
        LEAST_FOR_ORIGIN.max(2 * clusters + 1)
    }

    /// `sample` holds distinct rows in random order, in the space that the scan left the table in.
    /// `input` is the range in input units.
    pub fn measure(
        table: &Table,
        stats: &TableStats,
        input: Range,
        sample: &Matrix,
        clusters: usize,
    ) -> Result<Extent> {
        let parallel = sample.values().len() > PARALLEL_VALUES;
        let columns = table.executor.map(table.width(), parallel, |j| {
            // Adding zero turns -0.0 into 0.0.
            let mut values = Vec::from_iter(sample.rows().map(|row| row[j] + 0.0));
            values.retain(|value| !value.is_nan());
            values.sort_unstable_by(f64::total_cmp);
            Ok(Column::new(&stats.range, j, &values, clusters))
        })?;
        Ok(Extent {
            transform: table.space.transform,
            columns,
            sample: Matrix::from_rows(table.width(), sample.rows().take(LEAST_FOR_ORIGIN)),
            input,
            weight_bits: table.weighted.then(|| 1 - exponent_above(stats.least_weight())),
            rows: stats.labelled(),
            gaps: stats.has_gaps(),
        })
    }

    /// The extent of the same rows in input units.
    ///
    /// A sample cannot set this origin: rows that the transform makes equal share a hash, so which of
    /// them is drawn depends on their order. It is an end of the range if that subtracts exactly.
    pub fn before_transform(&self) -> Extent {
        let column = |j: usize| {
            let (low, high) = (self.input.low[j], self.input.high[j]);
            let inner = 0f64.clamp(low, high) + 0.0;
            let origin = if high - low <= inner.abs() { inner } else { 0.0 };
            let reach = f64::max(high - origin, origin - low);
            Column { origin, reach, kth_gap: 0.0, detail: self.input.least[j].min(reach) }
        };
        Extent {
            transform: Transform::None,
            columns: (0..self.columns.len()).map(column).collect(),
            sample: Matrix::default(),
            input: self.input.clone(),
            ..*self
        }
    }

    /// The space of the transform alone.
    pub fn transformed(&self) -> Space {
        Space::transformed(self.transform, self.columns.len())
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
        Space::new(self.transform, &origin, factor, unit)
    }

    /// The table's sizes when each column is multiplied by two to its shift.
    fn sizes(&self, shifts: &[i32]) -> Sizes {
        let scaled = |j: usize, size: f64| (size > 0.0).then(|| exponent_above(size) + shifts[j]);
        let each = |size: fn(&Column) -> f64| {
            let columns = self.columns.iter().enumerate();
            columns.filter_map(move |(j, column)| Some((scaled(j, size(column))?, j)))
        };
        let (reach, widest) = each(|column| column.reach).max().unwrap_or((USUAL_REACH, 0));
        let detail = each(|column| column.kth_gap).max().or_else(|| each(|c| c.detail).min());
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

    /// A fixed-point format for differences between values, that resolves `bits` binary digits of the finest
    /// detail at the least weight. Every weight may be a further `faint_bits` digits smaller.
    pub fn fine_format(&self, space: &Space, bits: i32, faint_bits: Option<i32>) -> FixedPoint {
        let sizes = self.sizes_in(space);
        let depth = |column: &Column| exponent_above(column.reach) - exponent_above(column.detail);
        let range_bits = self.columns.iter().map(depth).fold(sizes.reach - sizes.detail, i32::max);
        let bounds = Vec::from_iter(self.reaches(space).into_iter().map(|reach| 2.0 * reach));
        let bits = bits + self.weight_bits.unwrap_or(0) + faint_bits.unwrap_or(0);
        let whole_weights = self.weight_bits.is_none() && faint_bits.is_none();
        let weight_bits = if whole_weights { 1 } else { bits };
        FixedPoint::new(&bounds, bits + range_bits + 1, weight_bits, self.rows).with_gaps(self.gaps)
    }

    /// The format in which means are as precise as `f64`.
    pub fn format(&self, space: &Space) -> FixedPoint {
        self.fine_format(space, f64::MANTISSA_DIGITS as i32 + GUARD_BITS, None)
    }

    /// Formats for means as precise as `f64`, and for squares that resolve `square_bits` digits.
    pub fn moments(&self, space: &Space, square_bits: i32, clusters: usize) -> Moments {
        let squares = Vec::from_iter(self.reaches(space).into_iter().map(|reach| reach * reach));
        let bits = square_bits + self.weight_bits.unwrap_or(0);
        let square_format =
            FixedPoint::new(&squares, bits, self.weight_bits.map_or(1, |_| bits), self.rows)
                .with_gaps(self.gaps);
        Moments {
            format: self.format(space),
            square_format,
            shared: SharedSums::new(clusters),
            of_squares: false,
        }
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
