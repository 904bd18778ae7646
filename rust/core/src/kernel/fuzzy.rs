//! Fuzzy memberships and the sums that they weigh.

use super::TILE;
use super::distance::{Columns, least_lanes};
use super::fixed_point::FixedPoint;
use super::matrix::Matrix;
use super::series::{exp2, log2};
use super::simd::{Simd, dispatch};
use super::sums::Sums;

type Lanes = [f64; TILE];

/// Replaces squared distances, one array per centre, by memberships (eq. 10 of the potential-game paper).
pub fn memberships(distances: &mut [Lanes], fuzziness: f64) {
    dispatch!(s => {
        let least = least_lanes(distances);
        let mut total = [0.0; TILE];
        for lanes in distances.iter_mut() {
            *lanes = power(s, &closeness(lanes, &least), 1.0 / (fuzziness - 1.0));
            for lane in 0..TILE {
                total[lane] += lanes[lane];
            }
        }
        for lanes in distances.iter_mut() {
            for lane in 0..TILE {
                lanes[lane] /= total[lane];
            }
        }
    })
}

/// Adds the differences of `rows` from each centre's anchor, weighted by `w·uᵐ`, to that centre's
/// sums (eq. 11), and returns each row's unweighted term of the objective. The squared distances
/// are overwritten.
pub fn accumulate(
    distances: &mut [Lanes],
    fuzziness: f64,
    rows: &Columns,
    anchors: &Matrix,
    weights: &Lanes,
    format: &FixedPoint,
    sums: &mut Sums,
) -> Lanes {
    // With r = least / d² and p = r^(1/(m-1)): u = p / Σp, so uᵐ = p·r / (Σp)ᵐ and the row's term
    // Σ uᵐ d² = least·Σp / (Σp)ᵐ. That takes one power per centre, not two.
    dispatch!(s => {
        let mut term = least_lanes(distances);
        let mut total = [0.0; TILE];
        for lanes in distances.iter_mut() {
            let ratio = closeness(lanes, &term);
            let affinity = power(s, &ratio, 1.0 / (fuzziness - 1.0));
            for lane in 0..TILE {
                total[lane] += affinity[lane];
                lanes[lane] = affinity[lane] * ratio[lane];
            }
        }
        let mut scale = power(s, &closeness(&total, &[1.0; TILE]), fuzziness);
        for lane in 0..TILE {
            term[lane] *= total[lane] * scale[lane];
            scale[lane] *= weights[lane];
        }
        for (centre, lanes) in distances.iter_mut().enumerate() {
            for lane in 0..TILE {
                lanes[lane] *= scale[lane];
            }
            sums.add_columns(format, rows.get(), &anchors[centre], centre, lanes);
        }
        term
    })
}

/// `least / d²`, which is 1 for every nearest centre, even at distance 0.
#[inline(always)]
fn closeness(distances: &Lanes, least: &Lanes) -> Lanes {
    let mut ratio = [0.0; TILE];
    for lane in 0..TILE {
        let quotient = least[lane] / distances[lane];
        ratio[lane] = if distances[lane] > least[lane] { quotient } else { 1.0 };
    }
    ratio
}

/// `x^exponent` for `x` in [0, 1] and a positive exponent, in code that vectorises.
#[inline(always)]
fn power<S: Simd>(s: S, x: &Lanes, exponent: f64) -> Lanes {
    let mut out = *x;
    if exponent == 2.0 {
        for lane in 0..TILE {
            out[lane] *= x[lane];
        }
    } else if exponent != 1.0 {
        for lane in 0..TILE {
            out[lane] = exponent * log2(s, x[lane]);
        }
        for lane in 0..TILE {
            // Smaller powers count for nothing, and their products would be slow subnormals.
            let matters = (out[lane] > -400.0) & (x[lane] > 0.0);
            let value = exp2(s, out[lane]);
            out[lane] = if matters { value } else { 0.0 };
        }
    }
    out
}
