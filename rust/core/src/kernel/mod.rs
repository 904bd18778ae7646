//! SIMD arithmetic on a few rows at a time.
//!
//! A tile is up to 64 rows, and a lane is one row's place in it. What a kernel computes for a row never depends on the rows beside it. That, and exact sums,
//! make every result independent of row order, blocks and threads.

pub mod algebra;
pub mod bounds;
pub mod bytes;
pub mod centres;
pub mod convert;
pub mod distance;
pub mod estimator;
pub mod fixed_point;
pub mod fuzzy;
pub(crate) mod gaps;
pub mod gather;
pub(crate) mod hash;
pub mod margin;
pub mod matrix;
pub mod rescreen;
pub mod rounded;
pub mod screen;
pub(crate) mod series;
pub(crate) mod simd;
pub mod sums;
pub mod tile;
pub mod total;
mod wide;

pub use simd::Isa;

/// Rows per tile: four AVX-512 vectors, and one bit each in a `u64`.
pub const TILE: usize = 64;

/// Tables of one number per cluster are padded to a multiple of this, for vector lookups.
pub const LOOKUP_PADDING: usize = 32;

/// Writes one lane to each of up to `TILE` rows, which are in order.
pub(crate) fn store_lanes<T: Copy>(state: &mut [T], rows: &[u32], lanes: &[T; TILE]) {
    if rows.len() == TILE && (rows[TILE - 1] - rows[0]) as usize == TILE - 1 {
        state[rows[0] as usize..][..TILE].copy_from_slice(lanes);
    } else {
        rows.iter().zip(lanes).for_each(|(&row, &lane)| state[row as usize] = lane);
    }
}

/// One bit for each lane in which `a < b`.
#[inline(always)]
pub(crate) fn lanes_under<S: simd::Simd>(s: S, a: &[f32; TILE], b: &[f32; TILE]) -> u64 {
    let mut under = 0;
    for at in (0..TILE / S::LANES).map(|v| v * S::LANES) {
        under |= u64::from(s.less(s.load(&a[at..]), s.load(&b[at..]))) << at;
    }
    under
}

/// The positions of the set bits, lowest first.
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// Puts a cost and its cluster in their place among the three cheapest. A tie goes to the earlier.
#[inline(always)]
fn enter_top<C: PartialOrd, T>(top: &mut [(C, T); 3], mut entering: (C, T)) {
    for place in top {
        if entering.0 < place.0 {
            std::mem::swap(place, &mut entering);
        }
    }
}
