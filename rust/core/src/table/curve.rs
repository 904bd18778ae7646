//! The curve that each column of a raw table is bent by, before it is scaled.

use crate::error::Problem;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::series::asinh;
use crate::kernel::simd::{Simd, dispatch};
use crate::limits::MAX_MAGNITUDE;
use serde::{Deserialize, Serialize};

/// Past its fences a bend rises this much as steeply. A stray value then still stands out, but
/// not so far that it takes a cluster for itself.
pub const OUTER_SLOPE: f64 = 0.125;

/// The square of this is finite.
const MOST_SPREADS: f64 = 1e150;

/// The rows that are bent at once.
const RUN: usize = 16;

/// A rising function of one column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Curve {
    /// The value itself.
    Straight,
    /// `log1p`.
    Log,
    /// `asinh((x - centre) / spread)`, and flatter where that is outside the fences.
    Bend {
        /// A median.
        centre: f64,
        /// A robust standard deviation.
        spread: f64,
        /// The least and the greatest value that the full slope holds for, after the `asinh`.
        fences: [f64; 2],
    },
    /// For a column of two values or a short scale: straight between its ends, and bent outside.
    Between {
        /// The least and the greatest value, which may be equal.
        ends: [f64; 2],
    },
}

impl Curve {
    /// What is wrong with a value that is present, if anything.
    pub(crate) fn problem(self, value: f64) -> Option<Problem> {
        match self {
            Curve::Bend { .. } | Curve::Between { .. } if value.is_finite() => None,
            _ if value.abs() > MAX_MAGNITUDE => Some(Problem::TooLarge(value)),
            Curve::Log if value <= -1.0 => Some(Problem::NoLogarithm(value)),
            _ => None,
        }
    }

    /// The curve at one value. A missing value stays NaN, and a refused one becomes infinite.
    pub(crate) fn at(self, value: f64) -> f64 {
        dispatch!(s => self.apply(s, value))
    }

    #[inline(always)]
    fn apply<S: Simd>(self, s: S, value: f64) -> f64 {
        match self {
            Curve::Log if self.problem(value).is_some() => f64::INFINITY,
            Curve::Log => value.ln_1p(),
            Curve::Bend { centre, spread, fences: [low, high] } => {
                bent(s, value, centre, spread, low, high)
            }
            Curve::Between { ends: [low, high] }
                if value.is_finite() && !(low..=high).contains(&value) =>
            {
                let (step, end) = (step_between(low, high), within(value, low, high));
                end + step * asinh(s, within((value - end) / step, -MOST_SPREADS, MOST_SPREADS))
            }
            _ => value,
        }
    }

    /// The reverse of `apply`, to within rounding.
    pub(crate) fn undo(self, bent: f64) -> f64 {
        match self {
            Curve::Straight => bent,
            Curve::Log => bent.exp_m1(),
            Curve::Bend { centre, spread, fences: [low, high] } => {
                let fenced = within(bent, low, high);
                centre + spread * (fenced + (bent - fenced) / OUTER_SLOPE).sinh()
            }
            Curve::Between { ends: [low, high] } => {
                let step = step_between(low, high);
                let end = within(bent, low, high);
                end + step * ((bent - end) / step).sinh()
            }
        }
    }
}

/// The spread that a [`Curve::Between`] bends by outside its ends.
#[inline(always)]
fn step_between(low: f64, high: f64) -> f64 {
    if high > low { high - low } else { high.abs().max(1.0) }
}

/// As `clamp`, in code that vectorises.
#[inline(always)]
fn within(value: f64, low: f64, high: f64) -> f64 {
    let value = if value < low { low } else { value };
    if value > high { high } else { value }
}

#[inline(always)]
fn bent<S: Simd>(s: S, value: f64, centre: f64, spread: f64, low: f64, high: f64) -> f64 {
    let free = asinh(s, within((value - centre) / spread, -MOST_SPREADS, MOST_SPREADS));
    let fenced = within(free, low, high);
    let bent = fenced + OUTER_SLOPE * (free - fenced);
    if value.abs() < f64::INFINITY { bent } else { value }
}

/// Bends each column of these rows by its curve. Eight columns are taken at a time, in a loop that vectorises.
pub(super) fn bend(rows: &mut Matrix, curves: &[Curve]) {
    let (stride, mut values) = (padded(rows.width()), [[0.0; 8]; RUN]);
    dispatch!(s => for (first, curves) in (0..).step_by(8).zip(curves.chunks(8)) {
        let (mut numbers, mut bends) = ([[1.0; 8]; 4], [false; 8]);
        for (lane, &curve) in curves.iter().enumerate() {
            if let Curve::Bend { centre, spread, fences: [low, high] } = curve {
                [numbers[0][lane], numbers[1][lane], numbers[2][lane], numbers[3][lane]] = [centre, spread, low, high];
                bends[lane] = true;
            } else if curve != Curve::Straight {
                rows.rows_mut().for_each(|row| row[first + lane] = curve.apply(s, row[first + lane]));
            }
        }
        if !bends.contains(&true) {
            continue;
        }
        let repeated = numbers.map(|eight| [eight; RUN]);
        let [centre, spread, low, high] = repeated.each_ref().map(|all| all.as_flattened());
        for run in rows.values_mut().chunks_mut(RUN * stride) {
            for (values, row) in values.iter_mut().zip(run.chunks_exact(stride)) {
                values.copy_from_slice(&row[first..][..8]);
            }
            for (at, value) in values.as_flattened_mut().iter_mut().enumerate().take(8 * run.len() / stride) {
                *value = bent(s, *value, centre[at], spread[at], low[at], high[at]);
            }
            for (values, row) in values.iter().zip(run.chunks_exact_mut(stride)) {
                for (lane, value) in row[first..][..8].iter_mut().enumerate() {
                    *value = if bends[lane] { values[lane] } else { *value };
                }
            }
        }
    })
}
