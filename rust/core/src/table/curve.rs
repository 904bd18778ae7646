//! The curve that each column of a raw table is bent by, before it is scaled.

use crate::error::Problem;
use crate::kernel::matrix::Matrix;
use crate::kernel::series::asinh;
use crate::kernel::simd::{Simd, dispatch};
use crate::limits::MAX_MAGNITUDE;
use serde::{Deserialize, Serialize};

/// Past its fences a bend rises this much as steeply. A stray value then still stands out, but
/// not so far that it takes a cluster for itself.
pub const OUTER_SLOPE: f64 = 0.125;

/// The square of this is finite.
const MOST_SPREADS: f64 = 1e150;

/// The values that are bent at once.
const RUN: usize = 32;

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

    /// A missing value stays NaN, and a refused one becomes infinite.
    #[inline(always)]
    fn apply<S: Simd>(self, s: S, values: &[f64; RUN]) -> [f64; RUN] {
        let mut bent = *values;
        match self {
            Curve::Straight => {}
            Curve::Log => {
                let log = |value: f64| {
                    if self.problem(value).is_some() { f64::INFINITY } else { value.ln_1p() }
                };
                bent = values.map(log);
            }
            Curve::Bend { centre, spread, fences: [low, high] } => {
                for lane in 0..RUN {
                    let free = asinh(
                        s,
                        within((values[lane] - centre) / spread, -MOST_SPREADS, MOST_SPREADS),
                    );
                    let fenced = within(free, low, high);
                    let value = fenced + OUTER_SLOPE * (free - fenced);
                    bent[lane] =
                        if values[lane].abs() < f64::INFINITY { value } else { values[lane] };
                }
            }
            Curve::Between { ends: [low, high] } => {
                let step = step_between(low, high);
                for value in bent
                    .iter_mut()
                    .filter(|value| value.is_finite() && !(low..=high).contains(*value))
                {
                    let end = within(*value, low, high);
                    *value = end
                        + step
                            * asinh(s, within((*value - end) / step, -MOST_SPREADS, MOST_SPREADS));
                }
            }
        }
        bent
    }

    /// The curve at one value.
    pub(crate) fn at(self, value: f64) -> f64 {
        dispatch!(s => self.apply(s, &[value; RUN])[0])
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

/// Bends each column of these rows by its curve.
pub(super) fn bend(rows: &mut Matrix, curves: &[Curve]) {
    let stride = crate::kernel::matrix::padded(rows.width());
    dispatch!(s => for run in rows.values_mut().chunks_mut(RUN * stride) {
        for (j, curve) in curves.iter().enumerate().filter(|(_, curve)| **curve != Curve::Straight) {
            let mut values = [f64::NAN; RUN];
            values.iter_mut().zip(run.chunks_exact(stride)).for_each(|(value, row)| *value = row[j]);
            let bent = curve.apply(s, &values);
            run.chunks_exact_mut(stride).zip(bent).for_each(|(row, value)| row[j] = value);
        }
    })
}
