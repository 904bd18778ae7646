//! Cluster centres, packed for the search.

use super::LOOKUP_PADDING;
use super::algebra::dot;
use super::bytes::BytePoints;
use super::margin::f32_error_terms;
use super::matrix::Matrix;
use super::rounded::{self, F32Matrix};
use super::simd::Simd;
use super::tile::{FAR_NORM, PackedPoints};
use serde::{Deserialize, Serialize};

/// Quantising a row and measuring its candidates again cost what bytes save on this many centres,
/// and on this many further values in the others.
const BYTE_OVERHEAD_CLUSTERS: usize = 48;
const BYTE_OVERHEAD_VALUES: usize = 1 << 14;

/// Costs can be estimated in bytes from this many features.
const LEAST_BYTE_WIDTH: usize = 32;

/// A gather passes over this many centres at a time.
pub(super) const GROUP: usize = 16;

/// The clusters' centres and weights, in each form that a search reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PackedCentres {
    /// The clusters' points, exactly.
    pub points: Matrix,
    /// The length of each.
    pub(super) lengths: Vec<f64>,
    pub(crate) packed: PackedPoints,
    /// `1/W` per cluster, padded for lookups.
    pub(super) inverse_weight: Vec<f32>,
    /// `1 / (1 + 1/W)`: the factor for joining with weight 1.
    pub(super) join_factor: Vec<f32>,

    // The rest is for gathering, and is empty in `movable` centres.
    rounded: F32Matrix,
    /// What each adds to the estimate for a row of weight 1.
    pub(super) surcharges: Vec<f32>,
    pub(super) bytes: Option<BytePoints>,
    /// Each centre's terms in the bound on an estimate's error.
    pub(super) error_terms: Vec<[f32; 2]>,
    pub(super) group_error_terms: Vec<[f32; 2]>,
    /// The largest, and the medians.
    pub(super) largest_error_terms: [f32; 2],
    pub(super) typical_error_terms: [f32; 2],
}

impl PackedCentres {
    /// Centres of infinite weight, whose costs are plain squared distances.
    pub fn new(points: &Matrix) -> PackedCentres {
        if Self::bytes_pay(points) {
            Self::for_gathering(points, true)
        } else {
            Self::movable(points)
        }
    }

    /// Whether estimates in bytes save more than it costs to quantise a row.
    pub fn bytes_pay(points: &Matrix) -> bool {
        let saved = points.len().saturating_sub(BYTE_OVERHEAD_CLUSTERS) * points.width();
        points.width() >= LEAST_BYTE_WIDTH && saved >= BYTE_OVERHEAD_VALUES
    }

    /// As `new`, but only for the `f32` screen, so that a point can be moved.
    pub fn movable(points: &Matrix) -> PackedCentres {
        PackedCentres {
            points: points.clone(),
            lengths: points.rows().map(|point| dot(point, point).sqrt()).collect(),
            packed: PackedPoints::new(points),
            inverse_weight: vec![0.0; points.len().next_multiple_of(LOOKUP_PADDING)],
            join_factor: vec![1.0; points.len()],
            ..PackedCentres::default()
        }
    }

    /// As `new`, and fit for gathering whatever their number. Estimates are in `f32` unless bytes are allowed.
    pub fn for_gathering(points: &Matrix, allows_bytes: bool) -> PackedCentres {
        let mut centres = Self::movable(points);
        centres.rounded = F32Matrix::rounding(points);
        centres.surcharges = vec![0.0; points.len()];
        if allows_bytes && points.width() >= LEAST_BYTE_WIDTH {
            let bytes = BytePoints::new(&centres.rounded, points.len());
            centres.error_terms =
                bytes.codes.iter().map(|code| [2.0 * code.length, 2.0 * code.error]).collect();
            centres.bytes = Some(bytes);
        } else {
            let terms = |&norm: &f32| f32_error_terms(points.width(), norm);
            centres.error_terms = centres.packed.norms.iter().map(terms).collect();
        }
        centres.group_error_terms = group_error_terms(&centres.error_terms);
        centres.largest_error_terms = [0, 1]
            .map(|at| centres.error_terms.iter().fold(0.0, |most, terms| terms[at].max(most)));
        centres.typical_error_terms = [0, 1].map(|at| {
            let mut terms = Vec::from_iter(centres.error_terms.iter().map(|terms| terms[at]));
            *terms.select_nth_unstable_by(points.len() / 2, f32::total_cmp).1
        });
        centres
    }

    /// Whether a search estimates costs in bytes.
    pub fn has_bytes(&self) -> bool {
        self.bytes.is_some()
    }

    /// Sets a cluster's `1/W`.
    pub fn set_inverse_weight(&mut self, cluster: usize, inverse_weight: f64) {
        self.inverse_weight[cluster] = inverse_weight as f32;
        self.join_factor[cluster] = (1.0 / (1.0 + inverse_weight)) as f32;
    }

    /// Adds these to the costs that are gathered for rows of weight 1. None may be negative.
    pub fn set_surcharges(&mut self, amounts: impl Iterator<Item = f64>) {
        self.surcharges = amounts.map(|amount| (amount as f32).min(FAR_NORM)).collect();
    }

    /// Moves a point of `movable` centres.
    pub fn set_point(&mut self, cluster: usize, point: &[f64]) {
        debug_assert!(self.error_terms.is_empty());
        let norm = dot(point, point);
        self.packed.set(cluster, &point[..self.points.width()], norm);
        self.points[cluster].copy_from_slice(point);
        self.lengths[cluster] = norm.sqrt();
    }

    /// The cost of joining a gathered cluster, to within the screen's margin.
    #[inline(always)]
    pub(crate) fn join_cost<S: Simd>(&self, s: S, row: &[f32], weight: f32, cluster: usize) -> f32 {
        let distance = rounded::squared(s, row, &self.rounded[cluster]);
        let distance = if distance < FAR_NORM { distance } else { FAR_NORM };
        distance / (1.0 + weight * self.inverse_weight[cluster])
    }
}

/// The largest error terms in each group of centres.
fn group_error_terms(terms: &[[f32; 2]]) -> Vec<[f32; 2]> {
    let largest = |group: &[[f32; 2]]| {
        [0, 1].map(|at| group.iter().fold(0.0, |most, terms| terms[at].max(most)))
    };
    terms.chunks(GROUP).map(largest).collect()
}
