//! SIMD arithmetic on a few rows at a time.
//!
//! What a kernel computes for a row never depends on the rows beside it. That, and exact sums,
//! make every result independent of row order, blocks and threads.

pub mod algebra;
pub mod bounds;
pub mod distance;
pub mod fuzzy;
pub mod load;
pub mod matrix;
pub mod rescreen;
pub mod screen;
pub(crate) mod simd;
pub mod sums;
pub mod tile;
mod wide;

pub use simd::Isa;

/// Rows per tile: four AVX-512 vectors, and one bit each in a `u64`.
pub const TILE: usize = 64;

/// The positions of the set bits, lowest first.
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}
