//! Which features nearly repeat one another, judged on a few distinct rows that count alike.

use crate::error::Result;
use crate::kernel::algebra::dot;
use crate::kernel::matrix::Matrix;
use crate::methods::prepared::Prepared;
use crate::table::Table;

/// The size of the correlation from which one feature nearly repeats another.
pub const ECHO: f64 = 0.9;

const ROWS: usize = 256;
const LEAST_ROWS: usize = 20;

/// Fewer features cannot have several repeats beside another. More would slow a small fit, and a few repeats would
/// not decide it.
const WIDTHS: std::ops::RangeInclusive<usize> = 4..=128;

/// For each feature, the first that a chain of near repeats links it to. It is empty if there are no repeats.
pub(super) fn echoes(table: &mut Table, prepared: &Prepared) -> Result<Vec<u64>> {
    let width = table.width();
    if !WIDTHS.contains(&width)
        || prepared.bottom_k.len() < LEAST_ROWS
        || table.space.transform.is_spherical()
    {
        return Ok(Vec::new());
    }
    let sample = prepared.bottom_k.first(ROWS).rows(table)?;
    let [mut centred, mut squares, mut present] =
        [(); 3].map(|()| Matrix::zeros(width, sample.weights.len()));
    let mut totals = vec![0.0; width];
    for feature in 0..width {
        let values =
            || sample.rows.rows().map(|row| row[feature]).enumerate().filter(|one| !one.1.is_nan());
        let (mean, mut largest) =
            (values().map(|one| one.1).sum::<f64>() / values().count() as f64, 0.0);
        for (row, value) in values() {
            let deviation = value - mean;
            (centred[feature][row], squares[feature][row], present[feature][row]) =
                (deviation, deviation * deviation, 1.0);
            (totals[feature], largest) =
                (totals[feature] + deviation * deviation, deviation.abs().max(largest));
        }
        // One far row would correlate any two features.
        if 2.0 * largest * largest >= totals[feature] {
            totals[feature] = f64::INFINITY;
        }
    }
    let mut firsts = Vec::from_iter(0..width as u64);
    for (a, b) in (0..width).flat_map(|b| (0..b).map(move |a| (a, b))) {
        let product = dot(&centred[a], &centred[b]).powi(2);
        // Gaps lower the correlation of all rows, so a high one is measured again on those that have both.
        if 4.0 * product > totals[a] * totals[b]
            && product
                >= ECHO * ECHO * dot(&squares[a], &present[b]) * dot(&squares[b], &present[a])
        {
            let (first, other) = (firsts[a].min(firsts[b]), firsts[a].max(firsts[b]));
            firsts.iter_mut().filter(|one| **one == other).for_each(|one| *one = first);
        }
    }
    Ok(if firsts.iter().copied().eq(0..width as u64) { Vec::new() } else { firsts })
}
