//! Estimated distances from a tile of rows, in bytes or in `f32` as the centres are packed.

use super::bytes::ByteTile;
use super::centres::PackedCentres;
use super::simd::Simd;
use super::tile::{Sink, Tile};

/// The rows, in the form that the centres are packed for.
#[derive(Clone, Copy)]
pub enum Estimator<'a> {
    /// For centres with bytes.
    Bytes(&'a ByteTile),
    /// For centres without.
    F32(&'a Tile),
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
