//! A few rows of many features, in coordinates of the space that they span. Distances and mixes are the
//! same there, and cost far less.

use super::hull::Blends;
use super::level::OnCoreset;
use crate::error::Result;
use crate::kernel::algebra::{add_scaled, dot, normalise};
use crate::kernel::matrix::Matrix;
use crate::methods::exemplar::best_row::BestRow;
use crate::sampling::Sample;
use std::collections::BTreeMap;
use std::sync::Arc;

/// It pays with at least this many features for each row.
const FEATURES_PER_ROW: usize = 4;

/// A smaller share of a row's length is rounding.
const DEPENDENT: f64 = 1e-12;

pub(super) struct Span<'a> {
    basis: Matrix,
    /// By their hashes.
    rows: BTreeMap<u64, &'a [f64]>,
}

impl<'a> Span<'a> {
    /// That of these rows, if they are few enough. Rows with gaps span nothing.
    pub fn of(coreset: OnCoreset<'a>) -> Result<Option<Self>> {
        let (samples, width) = ([coreset.rows, coreset.candidates], coreset.rows.rows.width());
        let hashed = |sample: &'a Sample| sample.hashes.iter().copied().zip(sample.rows.rows());
        let rows = BTreeMap::from_iter(samples.into_iter().flat_map(hashed));
        if rows.len() * FEATURES_PER_ROW > width || samples.iter().any(|sample| sample.gaps.exist())
        {
            return Ok(None);
        }
        let mut axes: Vec<Vec<f64>> = Vec::new();
        for row in rows.values() {
            coreset.executor.check()?;
            let mut rest = row.to_vec();
            // Gram and Schmidt's steps are taken twice, which removes their own rounding.
            for axis in axes.iter().chain(&axes) {
                let along = dot(&rest, axis);
                add_scaled(&mut rest, axis, -along);
            }
            if normalise(&mut rest) > DEPENDENT * dot(row, row).sqrt() {
                axes.push(rest);
            }
        }
        Ok((!axes.is_empty()).then(|| Span { basis: Matrix::from_rows(width, axes.iter()), rows }))
    }

    pub fn enter(&self, points: &Matrix) -> Matrix {
        let mut entered = Matrix::zeros(points.len(), self.basis.len());
        for (to, point) in entered.rows_mut().zip(points.rows()) {
            to.iter_mut().zip(self.basis.rows()).for_each(|(to, axis)| *to = dot(point, axis));
        }
        entered
    }

    pub fn sample(&self, sample: &Sample) -> Sample {
        let (weights, hashes) = (sample.weights.clone(), sample.hashes.clone());
        Sample { rows: self.enter(&sample.rows), weights, hashes, gaps: sample.gaps.clone() }
    }

    /// The same mixes, of the rows as they were.
    pub fn leave(&self, blends: &Blends) -> Blends {
        let points = Matrix::zeros(blends.parts.len(), self.basis.width());
        let mut left = Blends { points, parts: blends.parts.clone() };
        for (archetype, parts) in blends.parts.iter().enumerate() {
            let whole = |hash: u64| BestRow { score: 0.0, hash, values: self.rows[&hash].to_vec() };
            let parts = parts.iter().map(|(row, weight)| (Arc::new(whole(row.hash)), *weight));
            left.set(archetype, parts.collect());
        }
        left
    }
}
