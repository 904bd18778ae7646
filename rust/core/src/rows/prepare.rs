//! Choosing the working space, and the precision of sums in it.

use super::moments::Moments;
use super::pilot::Pilot;
use super::quantiles::{self, Ranked};
use super::survey::{Census, Range, Span};
use super::{Curve, Scale, Space, Table};
use crate::error::Result;
use crate::kernel::sums::{Grid, exponent_above, two_to};

/// How many rows set the origin. It only has to lie among them.
const ORIGIN_ROWS: usize = 31;

/// Working values stay under `2^30`: their squares cannot overflow `f32`, and differences 25
/// orders of magnitude smaller do not underflow it.
const RANGE_BITS: i32 = 30;

/// The range that means in input units allow for, between the largest value and a typical one.
const INPUT_RANGE_BITS: i32 = 64;

/// Where the rows lie after the curve.
pub(crate) struct Extent {
    curve: Curve,
    /// A median per column.
    origin: Vec<f64>,
    /// The farthest that a row is from the origin, per column.
    reach: Vec<f64>,
    /// How many binary digits the reach is above a typical row's distance, at most.
    range_bits: i32,
    /// The same for the weights.
    weight_bits: Option<i32>,
    rows: u64,
}

impl Extent {
    /// The table must be in the space that `census` left it in.
    pub fn measure(table: &mut Table, census: &Census, pilot: &Pilot) -> Result<Extent> {
        let range = &census.range;
        let typical = pilot.first(ORIGIN_ROWS).rows(table)?.rows;
        let median =
            |values: &mut [f64]| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1;
        let (mut origin, mut reach, mut range_bits) = (Vec::new(), Vec::new(), 0);
        let mut column = Vec::with_capacity(typical.len());
        for j in 0..table.width() {
            column.clear();
            column.extend(typical.rows().map(|row| row[j] + 0.0));
            origin.push(median(&mut column));
            reach.push((range.high[j] - origin[j]).max(origin[j] - range.low[j]));
            column.retain(|&value| value != origin[j]);
            column.iter_mut().for_each(|value| *value = (*value - origin[j]).abs());
            if !column.is_empty() {
                range_bits =
                    range_bits.max(exponent_above(reach[j]) - exponent_above(median(&mut column)));
            }
        }
        let weight_bits = table.weighted.then(|| 1 - exponent_above(census.least_weight()));
        Ok(Extent {
            curve: table.space.curve,
            origin,
            reach,
            range_bits,
            weight_bits,
            rows: census.rows,
        })
    }

    /// The extent of the same rows in input units. It changes the table's space.
    ///
    /// A sample cannot set this origin: rows that the curve makes equal share a hash, so which of
    /// them is drawn depends on their order. More digits make up for an origin at the edge.
    pub fn before_curve(&self, table: &mut Table) -> Result<Extent> {
        table.enter(Space::bent(Curve::None, table.width()));
        let Range { low, high } = table.run(&Span)?;
        let origin = Vec::from_iter((0..table.width()).map(|j| 0f64.clamp(low[j], high[j]) + 0.0));
        let reach =
            (0..table.width()).map(|j| (high[j] - origin[j]).max(origin[j] - low[j])).collect();
        Ok(Extent { curve: Curve::None, origin, reach, range_bits: INPUT_RANGE_BITS, ..*self })
    }

    /// A space in which every column on its own has a convenient range.
    pub fn balanced(&self) -> Space {
        let factor: Vec<f64> =
            self.reach.iter().map(|&reach| two_to(-exponent_above(reach))).collect();
        Space::new(self.curve, &self.origin, &factor, 1.0)
    }

    /// The working space for columns that are divided by `spreads`.
    pub fn space(&self, spreads: &[f64]) -> Space {
        let reach = self
            .reach
            .iter()
            .zip(spreads)
            .map(|(reach, spread)| reach / spread)
            .fold(0.0, f64::max);
        let unit =
            if reach > 0.0 { two_to((RANGE_BITS - exponent_above(reach)).min(900)) } else { 1.0 };
        let factor: Vec<f64> = spreads
            .iter()
            .map(|spread| (unit / spread).clamp(f64::MIN_POSITIVE, f64::MAX))
            .collect();
        Space::new(self.curve, &self.origin, &factor, unit)
    }

    /// A grid that resolves `bits` binary digits of a typical row of the least weight, where every
    /// weight may be a further `faint_bits` digits smaller.
    pub fn fine_grid(&self, space: &Space, bits: i32, faint_bits: Option<i32>) -> Grid {
        let bounds: Vec<f64> =
            self.reach.iter().zip(&space.factor).map(|(reach, factor)| reach * factor).collect();
        let bits = bits + self.weight_bits.unwrap_or(0) + faint_bits.unwrap_or(0);
        let whole_weights = self.weight_bits.is_none() && faint_bits.is_none();
        Grid::new(&bounds, bits + self.range_bits, if whole_weights { 1 } else { bits }, self.rows)
    }

    /// The grid on which means are as precise as `f64`.
    pub fn grid(&self, space: &Space) -> Grid {
        self.fine_grid(space, f64::MANTISSA_DIGITS as i32, None)
    }

    /// Grids for means as precise as `f64`, and for squares that resolve `square_bits` digits.
    pub fn moments(&self, space: &Space, square_bits: i32) -> Moments {
        let squares: Vec<f64> = self
            .reach
            .iter()
            .zip(&space.factor)
            .map(|(reach, factor)| (reach * factor).powi(2))
            .collect();
        let bits = square_bits + self.weight_bits.unwrap_or(0);
        let square_grid =
            Grid::new(&squares, bits, self.weight_bits.map_or(1, |_| bits), self.rows);
        Moments { grid: self.grid(space), square_grid }
    }

    /// What `scale` divides each column by. A constant column is divided by 1.
    pub fn spreads(&self, table: &mut Table, census: &Census, scale: Scale) -> Result<Vec<f64>> {
        let mut spreads = vec![0.0; table.width()];
        if matches!(scale, Scale::Standard | Scale::Robust | Scale::Log) {
            table.enter(self.balanced());
            if scale == Scale::Robust {
                spreads = interquartile_ranges(table, census)?;
            }
            if spreads.contains(&0.0) {
                let moments = self.moments(&table.space, f64::MANTISSA_DIGITS as i32);
                let (_, deviations) = moments.overall(&table.run(&moments)?, table.width());
                let unset =
                    spreads.iter_mut().zip(deviations).filter(|(spread, _)| **spread == 0.0);
                unset.for_each(|(spread, deviation)| *spread = deviation);
            }
            spreads
                .iter_mut()
                .zip(&table.space.factor)
                .for_each(|(spread, factor)| *spread /= factor);
        }
        Ok(spreads.into_iter().map(|spread| if spread > 0.0 { spread } else { 1.0 }).collect())
    }
}

/// Interpolates between ranks as NumPy does, with a row of weight 3 counting as three rows.
fn interquartile_ranges(table: &mut Table, census: &Census) -> Result<Vec<f64>> {
    let per_weight = two_to(61 - census.rows.ilog2() as i32);
    let step = table.space.weight_unit.min(census.least_weight());
    let positions = [0.25, 0.75].map(|share| share * (census.total_weight() / step - 1.0));
    let ranks =
        positions.map(|at| [0.5, 1.5].map(|past| ((at.floor() + past) * step * per_weight) as u64));
    let wanted: Vec<_> = (0..table.width())
        .flat_map(|j| ranks.concat().into_iter().map(move |rank| (j, rank)))
        .collect();
    let found = quantiles::select(table, Ranked::Features(per_weight), &wanted)?;
    let quartile = |pair: &[f64], at: f64| pair[0] + (pair[1] - pair[0]) * at.fract();
    Ok(found
        .chunks(4)
        .map(|four| quartile(&four[2..], positions[1]) - quartile(four, positions[0]))
        .collect())
}
