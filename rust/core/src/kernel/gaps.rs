//! Rows with gaps. A missing value is NaN, and adds nothing to a distance or to a cost.

use super::algebra::sum_eight;
use super::matrix::Matrix;
use super::simd::{Simd, dispatch};
use serde::{Deserialize, Serialize};

/// The sum over the values that are present of `term(squared difference, place)`.
#[inline(always)]
pub(crate) fn sum_present<S: Simd>(
    s: S,
    a: &[f64],
    b: &[f64],
    mut term: impl FnMut(S::D, usize) -> S::D,
) -> f64 {
    let zero = s.splat_d(0.0);
    let mut sums = [zero; 4];
    for (first, (a, b)) in
        (0..).step_by(8).zip(a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0))
    {
        for v in 0..8 / S::LANES_D {
            let at = v * S::LANES_D;
            let gap = s.sub_d(s.load_d(&a[at..]), s.load_d(&b[at..]));
            sums[v] = s.add_d(sums[v], s.max_d(term(s.mul_d(gap, gap), first + at), zero));
        }
    }
    sum_eight(s, &sums)
}

/// The squared distance over the values that both rows have.
#[inline(always)]
pub(crate) fn partial_squared<S: Simd>(s: S, a: &[f64], b: &[f64]) -> f64 {
    sum_present(
        s,
        a,
        b,
        #[inline(always)]
        |square, _| square,
    )
}

/// Whether the rows of a fit have gaps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Gaps {
    #[default]
    None,
    /// With each column's mean, which stands in where a row serves as a point.
    Filled(Vec<f64>),
}

impl Gaps {
    pub fn exist(&self) -> bool {
        matches!(self, Gaps::Filled(_))
    }

    /// Makes points of rows.
    pub fn fill(&self, rows: &mut Matrix) {
        let Gaps::Filled(means) = self else { return };
        dispatch!(_s => for row in rows.rows_mut() {
            for (value, &mean) in row.iter_mut().zip(means) {
                *value = if value.is_nan() { mean } else { *value };
            }
        })
    }
}

/// As `algebra::approach`, for the values that the goal has.
pub(crate) fn approach_present(point: &mut [f64], goal: &[f64], share: f64) {
    for (value, goal) in point.iter_mut().zip(goal).filter(|(_, goal)| !goal.is_nan()) {
        *value += share * (goal - *value);
    }
}
