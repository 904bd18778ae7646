//! The map from input units to the working space, in which all distances are measured.

use super::curve::{Curve, bend};
use crate::error::{Error, Problem, Result};
use crate::kernel::algebra::dot;
use crate::kernel::convert;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::simd::{Simd, dispatch};
use crate::limits::MAX_MAGNITUDE;
use serde::{Deserialize, Serialize};

/// How features are scaled before they are clustered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// As they are.
    #[default]
    None,
    /// By the standard deviation.
    Standard,
    /// By the interquartile range, or the standard deviation where that range is zero.
    Robust,
    /// `log1p`, then by the standard deviation.
    Log,
    /// The square root of each value's share of its row.
    Share,
    /// Rows of length 1.
    Unit,
    /// A [`Curve`] that suits the column, then by the standard deviation.
    Auto,
}

impl Scale {
    /// The part of the scaling that needs no statistics.
    pub fn transform(self) -> Transform {
        match self {
            Scale::None | Scale::Standard | Scale::Robust => Transform::None,
            Scale::Log => Transform::Log,
            Scale::Share => Transform::Share,
            Scale::Unit => Transform::Unit,
            Scale::Auto => Transform::Curves,
        }
    }
}

/// What happens to a row with a missing value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Missing {
    /// It gets no label.
    Skip,
    /// It is an error.
    Error,
    /// It takes part, and is labelled, by the values it has.
    #[default]
    Partial,
}

/// A non-linear step applied to each row, before its columns are scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transform {
    /// No step.
    #[default]
    None,
    /// See [`Scale::Log`].
    Log,
    /// See [`Scale::Share`].
    Share,
    /// See [`Scale::Unit`].
    Unit,
    /// Each column has a [`Curve`] of its own.
    Curves,
}

impl Transform {
    /// Transforms a padded row in place. A missing value, or one that is refused, becomes NaN.
    #[inline(always)]
    fn apply<S: Simd>(self, s: S, row: &mut [f64]) {
        let least = match self {
            Transform::Log => (-1.0f64).next_up(),
            Transform::Share => 0.0,
            _ => -MAX_MAGNITUDE,
        };
        for value in row.iter_mut() {
            *value = if (*value >= least) & (*value <= MAX_MAGNITUDE) { *value } else { f64::NAN };
        }
        match self {
            Transform::None | Transform::Curves => {}
            Transform::Log => row.iter_mut().for_each(|value| *value = value.ln_1p()),
            Transform::Share => {
                let total: f64 = row.iter().map(|value| value.max(0.0)).sum();
                if total > 0.0 {
                    row.iter_mut().for_each(|value| *value = (*value / total).sqrt());
                }
            }
            Transform::Unit => convert::to_unit_length(s, row),
        }
    }

    /// Whether it works on whole rows, and puts them on a sphere.
    pub(crate) fn is_spherical(self) -> bool {
        matches!(self, Transform::Share | Transform::Unit)
    }

    pub(crate) fn problem(self, value: f64) -> Option<Problem> {
        match self {
            _ if value.is_nan() => Some(Problem::Missing),
            _ if value.abs() > MAX_MAGNITUDE => Some(Problem::TooLarge(value)),
            Transform::Log if value <= -1.0 => Some(Problem::NoLogarithm(value)),
            Transform::Share if value < 0.0 => Some(Problem::NegativeShare(value)),
            _ => None,
        }
    }
}

/// A column that is constant up to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// The column.
    pub column: usize,
    /// What it is read as, in input units.
    pub value: f64,
    /// How far from that a value may be. One that is farther is read as it is.
    pub tolerance: f64,
}

/// A row `x` is at `(transform(x) - origin) * factor` in working space.
///
/// The origin is a median of some rows, so a large offset costs no precision, or else zero where
/// subtracting that would erase small values. The factors are
/// `unit / spread`, where the power of two `unit` keeps squares in range for `f32`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub(crate) transform: Transform,
    pub(crate) width: usize,
    pub(crate) origin: Vec<f64>,
    pub(crate) factor: Vec<f64>,
    pub(crate) unit: f64,
    /// A power of two that brings the largest weight into [0.5, 1).
    pub(crate) weight_unit: f64,
    /// Applied before the transform.
    pub(crate) constants: Vec<Constant>,
    /// One per feature. They apply under [`Transform::Curves`].
    pub(crate) curves: Vec<Curve>,
    pub(crate) gaps: Gaps,
}

impl Space {
    /// A space with one origin and one factor per feature.
    pub fn new(transform: Transform, origin: &[f64], factor: &[f64], unit: f64) -> Space {
        let pad = |values: &[f64]| {
            let mut values = values.to_vec();
            values.resize(padded(origin.len()), 0.0);
            values
        };
        Space {
            transform,
            width: origin.len(),
            origin: pad(origin),
            factor: pad(factor),
            unit,
            weight_unit: 1.0,
            constants: Vec::new(),
            curves: Vec::new(),
            gaps: Gaps::None,
        }
    }

    /// The same space, in which these columns are read as constants.
    pub fn with_constants(self, constants: Vec<Constant>) -> Result<Space> {
        if constants.iter().any(|constant| constant.column >= self.width) {
            return Err(Error::Invalid("a constant column is not among the features".into()));
        }
        Ok(Space { constants, ..self })
    }

    /// The same space, with these curves in place of its transform, if there are any.
    pub fn with_curves(self, curves: Vec<Curve>) -> Result<Space> {
        match curves.len() {
            0 if self.transform != Transform::Curves => Ok(self),
            len if len == self.width => Ok(Space { transform: Transform::Curves, curves, ..self }),
            _ => Err(Error::Invalid("every feature needs a curve".into())),
        }
    }

    /// Each feature's curve, if features have their own.
    pub fn curves(&self) -> &[Curve] {
        &self.curves
    }

    /// What is wrong with an input value of this column, if anything.
    pub(crate) fn problem(&self, column: usize, value: f64) -> Option<Problem> {
        match self.transform {
            Transform::Curves if !value.is_nan() => self.curves[column].problem(value),
            transform => transform.problem(value),
        }
    }

    /// The columns that are read as constants.
    pub fn constants(&self) -> &[Constant] {
        &self.constants
    }

    /// Whether entering it is only a shift and a factor for each column.
    pub(crate) fn is_affine(&self) -> bool {
        self.transform == Transform::None && self.constants.is_empty()
    }

    /// Removes the rounding from the constant columns of rows in input units.
    pub(crate) fn flatten_constants(&self, rows: &mut Matrix) {
        for &Constant { column, value, tolerance } in &self.constants {
            let near = rows.rows_mut().filter(|row| (row[column] - value).abs() <= tolerance);
            near.for_each(|row| row[column] = value);
        }
    }

    /// The space of the transform alone, with no shift or factor.
    pub(crate) fn transformed(transform: Transform, width: usize) -> Space {
        Space::new(transform, &vec![0.0; width], &vec![1.0; width], 1.0)
    }

    /// One value per feature.
    pub fn origin(&self) -> &[f64] {
        &self.origin[..self.width]
    }

    /// One value per feature.
    pub fn factor(&self) -> &[f64] {
        &self.factor[..self.width]
    }

    /// The length in working space of 1 in the scaled space that distances are reported in.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// A weighted sum of squares in working space, as it is reported: in the scaled space.
    pub(crate) fn reported_cost(&self, cost: f64) -> f64 {
        cost / self.unit / self.unit / self.weight_unit
    }

    /// The squared distance in working space, over the features that a row has.
    pub(crate) fn partial_distance(&self, row: &[f64], point: &[f64]) -> f64 {
        let present = || (0..self.width).filter(|&j| !row[j].is_nan());
        // These transforms spread the row's whole length over the features it has, so the point is
        // stretched to match.
        let uncentred = |j: usize| point[j] + self.origin[j] * self.factor[j];
        let mut stretch = 0.0;
        if self.transform.is_spherical() {
            let part: f64 = present().map(|j| uncentred(j).powi(2)).sum();
            let whole: f64 = (0..self.width).map(|j| uncentred(j).powi(2)).sum();
            stretch = if part > 0.0 { (whole / part).sqrt() - 1.0 } else { 0.0 };
        }
        let shift = |j: usize| if stretch > 0.0 { stretch * uncentred(j) } else { 0.0 };
        present().map(|j| (row[j] - point[j] - shift(j)).powi(2)).sum()
    }

    /// Takes rows from input units to working space.
    pub(crate) fn enter(&self, rows: &mut Matrix) {
        self.flatten_constants(rows);
        if self.transform == Transform::Curves {
            bend(rows, &self.curves);
        } else if self.transform != Transform::None {
            dispatch!(s => for row in rows.rows_mut() {
                self.transform.apply(s, row);
            });
        }
        convert::centre(rows, &self.origin, &self.factor);
    }

    /// Undoes the origin and the factors, but not the transform.
    pub(crate) fn leave(&self, rows: &Matrix) -> Matrix {
        let mut rows = rows.clone();
        for row in rows.rows_mut() {
            (0..self.width).for_each(|j| row[j] = row[j] / self.factor[j] + self.origin[j]);
        }
        rows
    }

    /// Takes points back to input units. Points on a sphere become shares, or rows of length 1.
    ///
    /// The way there and back rounds. So wherever `hints`, in input units, lie exactly at the points,
    /// their values are taken: a cluster whose rows all hold 0 or 0.1 is then reported with that.
    pub(crate) fn to_input(&self, points: &Matrix, hints: &Matrix) -> Matrix {
        let (mut input, mut entered) = (self.leave(points), hints.clone());
        for (j, value) in input.rows_mut().flat_map(|row| row[..self.width].iter_mut().enumerate())
        {
            *value = match self.transform {
                Transform::None | Transform::Unit => *value,
                Transform::Log => value.exp_m1(),
                Transform::Share => *value * *value,
                Transform::Curves => self.curves[j].undo(*value),
            };
        }
        if self.transform.is_spherical() {
            return input;
        }
        self.enter(&mut entered);
        let exact = entered.values().iter().zip(points.values()).map(|(hint, point)| hint == point);
        for ((value, hint), exact) in input.values_mut().iter_mut().zip(hints.values()).zip(exact) {
            // Adding zero turns -0.0 into 0.0.
            *value = if exact { hint + 0.0 } else { *value };
        }
        input
    }

    /// Whether the screen may scale rows to length 1 in its own way. The last digits then differ, which
    /// its margin covers unless rows lie almost on the origin.
    pub(crate) fn is_roughly_normalised(&self) -> bool {
        self.transform == Transform::Unit
            && self.constants.is_empty()
            && dot(&self.origin, &self.origin) < 0.9999
    }

    /// The origin in `f32`, if `f32` input can enter this space by one rounding.
    pub(crate) fn f32_origin(&self) -> Option<Vec<f32>> {
        let plain = self.is_affine()
            && (1e-30..1e30).contains(&self.unit)
            && self.factor().iter().all(|&factor| factor == self.unit)
            && self
                .origin()
                .iter()
                .all(|&origin| f64::from(origin as f32) == origin && origin.abs() < 1e30);
        plain.then(|| self.origin().iter().map(|&origin| origin as f32).collect())
    }
}
