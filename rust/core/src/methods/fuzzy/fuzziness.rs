//! Choosing an exponent at which the centres do not collapse onto each other.

use crate::error::Result;
use crate::kernel::algebra::{add_scaled, dot, normalise};
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::rows::sample::Sample;
use crate::team::Team;

/// The eigenvalue only sets a rule of thumb, so a few steps are enough.
const POWER_STEPS: usize = 20;

/// Below this the memberships are as good as hard.
const LEAST: f64 = 1.005;

/// Two centres have collapsed if they are nearer than this share of their rows' distance to them.
const APART: f64 = 0.15;

/// `1 + λ`, where `λ` is the top eigenvalue of the mean of `zzᵀ` over centred rows `z` of length 1.
/// The grand mean attracts the centres above `1 / (1 - 2λ)` (Yu, Cheng and Huang), which is higher.
pub(super) fn automatic(sample: &Sample) -> f64 {
    let (total, stride) = (sample.weights.iter().sum::<f64>(), sample.rows[0].len());
    let mut mean = vec![0.0; stride];
    sample
        .rows
        .rows()
        .zip(&sample.weights)
        .for_each(|(row, weight)| add_scaled(&mut mean, row, weight / total));
    let mut units = sample.rows.clone();
    for row in units.rows_mut() {
        add_scaled(row, &mean, -1.0);
        normalise(row);
    }
    // Unequal shares keep opposite rows from cancelling in the start.
    let (mut direction, mut eigenvalue) = (vec![0.0; stride], 0.0);
    (1..)
        .zip(units.rows())
        .for_each(|(rank, row)| add_scaled(&mut direction, row, f64::from(rank).sqrt().recip()));
    normalise(&mut direction);
    for _ in 0..POWER_STEPS {
        let mut next = vec![0.0; stride];
        for (row, weight) in units.rows().zip(&sample.weights) {
            add_scaled(&mut next, row, dot(row, &direction) * weight / total);
        }
        eigenvalue = normalise(&mut next);
        direction = next;
    }
    rounded(1.0 + eigenvalue).clamp(LEAST, 2.0)
}

/// Halfway to 1, unless that is as low as it is worth going.
pub(super) fn lower(fuzziness: f64) -> Option<f64> {
    (fuzziness > LEAST).then(|| rounded((fuzziness + 1.0) / 2.0).max(LEAST))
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
    team: &Team,
) -> Result<bool> {
    let mut spreads = vec![(0.0, 0.0); centres.len()];
    for ((row, weight), &centre) in sample.rows.rows().zip(&sample.weights).zip(labels) {
        spreads[centre].0 += weight * squared(row, &centres[centre]);
        spreads[centre].1 += weight;
    }
    let merged = |a: usize, b: usize| {
        let (cost, weight) = (spreads[a].0 + spreads[b].0, spreads[a].1 + spreads[b].1);
        let gap = squared(&centres[a], &centres[b]);
        gap == 0.0 || gap * weight < APART * APART * cost
    };
    Ok(team.map(centres.len(), false, |a| Ok((0..a).any(|b| merged(a, b))))?.contains(&true))
}
