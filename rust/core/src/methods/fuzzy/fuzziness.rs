//! Choosing an exponent at which the centres do not collapse onto each other.

use crate::error::Result;
use crate::kernel::algebra::{add_scaled, dot, normalise};
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::runtime::Executor;
use crate::sampling::Sample;
use crate::tuning::work::PARALLEL_PASS;

/// Two centres have collapsed if they are nearer than this share of their rows' distance to
/// them. More keeps centres further apart, with harder memberships.
const APART: f64 = 0.15;

/// The automatic fuzziness. Below this the memberships are as good as hard.
const AUTOMATIC: std::ops::RangeInclusive<f64> = 1.005..=2.0;

/// Power steps for the automatic fuzziness. It is a rule of thumb, so a few are enough.
const POWER_STEPS: usize = 20;

/// `1 + λ`, where `λ` is the top eigenvalue of the mean of `zzᵀ` over centred rows `z` of length 1.
/// For `λ < ½` the grand mean attracts the centres once `m > 1 / (1 - 2λ)`, and for larger `λ` never
/// (Yu, Cheng and Huang). `1 + λ` is a rule of thumb below that threshold.
pub(super) fn automatic(sample: &Sample) -> f64 {
    rounded(1.0 + top_eigenvalue(&directions(sample), &sample.weights))
        .clamp(*AUTOMATIC.start(), *AUTOMATIC.end())
}

/// The rows, centred and scaled to length 1.
fn directions(sample: &Sample) -> Matrix {
    let mut directions = sample.all_points();
    let total: f64 = sample.weights.iter().sum();
    let mut mean = vec![0.0; directions[0].len()];
    for (row, weight) in directions.rows().zip(&sample.weights) {
        add_scaled(&mut mean, row, weight / total);
    }
    for row in directions.rows_mut() {
        add_scaled(row, &mean, -1.0);
        normalise(row);
    }
    directions
}

/// Of the weighted mean of `zzᵀ` over the rows `z`, by power iteration.
fn top_eigenvalue(rows: &Matrix, weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    // Unequal shares keep opposite rows from cancelling in the start.
    let mut vector = vec![0.0; rows[0].len()];
    for (rank, row) in (1..).zip(rows.rows()) {
        add_scaled(&mut vector, row, f64::from(rank).sqrt().recip());
    }
    normalise(&mut vector);
    let mut eigenvalue = 0.0;
    for _ in 0..POWER_STEPS {
        let mut next = vec![0.0; vector.len()];
        for (row, weight) in rows.rows().zip(weights) {
            add_scaled(&mut next, row, dot(row, &vector) * weight / total);
        }
        eigenvalue = normalise(&mut next);
        vector = next;
    }
    eigenvalue
}

/// Halfway to 1, unless that is as low as it is worth going.
pub(super) fn lower(fuzziness: f64) -> Option<f64> {
    let least = *AUTOMATIC.start();
    (fuzziness > least).then(|| rounded((fuzziness + 1.0) / 2.0).max(least))
}

/// Three decimals, so that the value can be read out and passed back in.
fn rounded(fuzziness: f64) -> f64 {
    (fuzziness * 1000.0).round() / 1000.0
}

/// `labels` holds the nearest centre of each row of the sample.
pub(super) fn collapsed(
    centres: &Matrix,
    sample: &Sample,
    labels: &[usize],
    executor: &Executor,
) -> Result<bool> {
    let mut costs = vec![0.0; centres.len()];
    let mut weights = vec![0.0; centres.len()];
    for ((row, weight), &centre) in sample.rows.rows().zip(&sample.weights).zip(labels) {
        costs[centre] += weight * squared(row, &centres[centre]);
        weights[centre] += weight;
    }
    let merged = |a: usize, b: usize| {
        let gap = squared(&centres[a], &centres[b]);
        gap == 0.0 || gap * (weights[a] + weights[b]) < APART * APART * (costs[a] + costs[b])
    };
    let parallel = centres.values().len() * centres.len() > PARALLEL_PASS;
    Ok(executor.map(centres.len(), parallel, |a| Ok((0..a).any(|b| merged(a, b))))?.contains(&true))
}
