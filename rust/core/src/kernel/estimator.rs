//! Estimated distances from a tile of rows, in bytes or in `f32` as the centres are packed.

use super::TILE;
use super::bytes::ByteTile;
use super::centres::PackedCentres;
use super::simd::{Simd, dispatch};
use super::tile::{Keep, Sink, Tile};

/// The rows, in the form that the centres are packed for.
#[derive(Clone, Copy)]
pub enum Estimator<'a> {
    /// For centres with bytes.
    Bytes(&'a ByteTile),
    /// For centres without.
    F32(&'a Tile),
}

/// Estimates the squared distance from each of the first `len` rows to every centre, into one array
/// of lanes per centre.
pub fn estimate_all(
    rows: Estimator,
    len: usize,
    centres: &PackedCentres,
    out: &mut Vec<[f32; TILE]>,
) {
    let all = 0..centres.points.len();
    out.resize(all.len(), [0.0; TILE]);
    dispatch!(s => for lane in (0..len).step_by(2 * lanes(s)) {
        rows.scan(s, lane, centres, all.clone(), &mut Keep { out, lane });
    })
}

#[inline(always)]
fn lanes<S: Simd>(_: S) -> usize {
    S::LANES
}

impl<'a> Estimator<'a> {
    /// Of the two forms of the same rows, the one that these centres are packed for.
    pub fn matching(centres: &PackedCentres, bytes: &'a ByteTile, tile: &'a Tile) -> Self {
        if centres.has_bytes() { Estimator::Bytes(bytes) } else { Estimator::F32(tile) }
    }

    #[inline(always)]
    pub(super) fn scan<S: Simd>(
        self,
        s: S,
        lane: usize,
        centres: &PackedCentres,
        points: std::ops::Range<usize>,
        sink: &mut impl Sink<S, 2>,
    ) {
        match (self, &centres.bytes) {
            (Estimator::Bytes(tile), Some(bytes)) => tile.scan(s, lane, bytes, points, sink),
            (Estimator::F32(tile), None) => tile.scan(s, lane, &centres.packed, points, sink),
            _ => unreachable!("rows and centres are packed alike"),
        }
    }
}
