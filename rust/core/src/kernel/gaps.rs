//! Rows with gaps. A missing value is NaN, and adds nothing to a distance or to a cost.

use super::algebra::sum_eight;
use super::centres::PackedCentres;
use super::matrix::Matrix;
use super::screen::Shortlist;
use super::set_bits;
use super::simd::{Simd, dispatch};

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

/// Puts `fill`'s value in each gap. Without a `fill` there are no gaps.
pub(crate) fn fill_gaps(rows: &mut Matrix, fill: &[f64]) {
    if fill.is_empty() {
        return;
    }
    dispatch!(_s => for row in rows.rows_mut() {
        for (value, &fill) in row.iter_mut().zip(fill) {
            *value = if value.is_nan() { fill } else { *value };
        }
    })
}

/// As `algebra::approach`, for the values that the goal has.
pub(crate) fn approach_present(point: &mut [f64], goal: &[f64], share: f64) {
    for (value, goal) in point.iter_mut().zip(goal).filter(|(_, goal)| !goal.is_nan()) {
        *value += share * (goal - *value);
    }
}

impl Shortlist {
    /// Ranks the clusters for the coarse lanes, whose `rows` have gaps. `weights` is as in `screen`.
    pub fn rank_incomplete(
        &mut self,
        rows: &Matrix,
        centres: &PackedCentres,
        weights: Option<&[f32; super::TILE]>,
    ) {
        dispatch!(s => for (lane, row) in set_bits(self.coarse).zip(rows.rows()) {
            let weight = weights.map_or(1.0, |weights| weights[lane]);
            let mut top = [(f64::INFINITY, 0); 3];
            for (cluster, point) in centres.points.rows().enumerate() {
                let grown = 1.0 + f64::from(weight * centres.inverse_weight[cluster]);
                super::enter_top(&mut top, (partial_squared(s, row, point) / grown, cluster));
            }
            let roots = top.map(|(cost, _)| cost.sqrt().min(f32::MAX.into()) as f32);
            let share = weight * centres.inverse_weight[top[0].1];
            let stay = roots[0] * ((1.0 + share) / (1.0 - share)).abs().sqrt();
            self.set_exact(lane, [top[0].1 as u32, top[1].1 as u32], roots, stay, share);
        })
    }
}
