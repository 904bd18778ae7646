//! `Simd` in plain Rust, for any processor.

use super::{Simd, TAG_MASK, TAG_MASK_D};
use std::array::from_fn;

#[derive(Clone, Copy)]
pub(crate) struct Portable;

#[inline(never)]
pub(crate) fn run<T>(kernel: impl FnOnce(Portable) -> T) -> T {
    kernel(Portable)
}

/// The first `N` values, with zeros past the end of a shorter slice.
#[inline(always)]
pub(super) fn padded<T: Copy + Default, const N: usize>(from: &[T]) -> [T; N] {
    match from.first_chunk() {
        Some(whole) => *whole,
        None => from_fn(|lane| from.get(lane).copied().unwrap_or_default()),
    }
}

#[inline(always)]
fn add_byte_products(sums: f32, rows: f32, point: f32) -> f32 {
    let (rows, point) = (rows.to_le_bytes(), point.to_le_bytes());
    let product = |at: usize| i16::from(rows[at]) * i16::from(point[at] as i8);
    let low = (sums.to_bits() as i16).wrapping_add(product(0) + product(1));
    let high = ((sums.to_bits() >> 16) as i16).wrapping_add(product(2) + product(3));
    f32::from_bits(u32::from(low as u16) | u32::from(high as u16) << 16)
}

macro_rules! lanewise {
    ($vector:ty: $($name:ident($($arg:ident),*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: $vector),*) -> $vector {
            from_fn(|lane| {
                $(let $arg = $arg[lane];)*
                $body
            })
        }
    )*};
}

impl Simd for Portable {
    type F = [f32; 4];
    type D = [f64; 2];
    const LANES: usize = 4;
    const ROOMY: bool = false;

    lanewise! { [f32; 4]:
        add(a, b) = a + b;
        sub(a, b) = a - b;
        mul(a, b) = a * b;
        div(a, b) = a / b;
        fma(a, b, c) = a * b + c;
        tag(v, tag) = f32::from_bits(v.to_bits() & !TAG_MASK | tag.to_bits());
        add_byte_products(sums, rows, point) = add_byte_products(sums, rows, point);
        byte_sum(sums) = (sums.to_bits() as i16).wrapping_add((sums.to_bits() >> 16) as i16).into();
        min_bits(a, b) = if (a.to_bits() as i32) < b.to_bits() as i32 { a } else { b };
        max_bits(a, b) = if (a.to_bits() as i32) < b.to_bits() as i32 { b } else { a };
    }

    lanewise! { [f64; 2]:
        add_d(a, b) = a + b;
        sub_d(a, b) = a - b;
        mul_d(a, b) = a * b;
        fma_d(a, b, c) = a * b + c;
        exact_fma_d(a, b, c) = a.mul_add(b, c);
        div_d(a, b) = a / b;
        nonzero_or_d(v, other) = if v == 0.0 { other } else { v };
        tag_d(v, tag) = f64::from_bits(v.to_bits() & !TAG_MASK_D | tag.to_bits());
        min_d(a, b) = if a < b { a } else { b };
        max_d(a, b) = if a > b { a } else { b };
    }

    #[inline(always)]
    fn splat(self, x: f32) -> [f32; 4] {
        [x; 4]
    }

    #[inline(always)]
    fn load(self, from: &[f32]) -> [f32; 4] {
        padded(from)
    }

    #[inline(always)]
    fn store(self, v: [f32; 4], to: &mut [f32]) {
        to[..4].copy_from_slice(&v);
    }

    #[inline(always)]
    fn less(self, a: [f32; 4], b: [f32; 4]) -> u32 {
        (0..4).map(|lane| u32::from(a[lane] < b[lane]) << lane).sum()
    }

    #[inline(always)]
    fn transpose(self, square: &mut [[f32; 4]; 16]) {
        let turned: [_; 4] = from_fn(|i| from_fn(|j| square[j][i]));
        square[..4].copy_from_slice(&turned);
    }

    #[inline(always)]
    fn splat_d(self, x: f64) -> [f64; 2] {
        [x; 2]
    }

    #[inline(always)]
    fn load_d(self, from: &[f64]) -> [f64; 2] {
        padded(from)
    }

    #[inline(always)]
    fn widen_d(self, from: &[f32]) -> [f64; 2] {
        padded::<f32, 2>(from).map(f64::from)
    }

    #[inline(always)]
    fn store_d(self, v: [f64; 2], to: &mut [f64]) {
        to[..2].copy_from_slice(&v);
    }

    #[inline(always)]
    fn transpose_d(self, square: &mut [[f64; 2]; 8]) {
        (square[0][1], square[1][0]) = (square[1][0], square[0][1]);
    }

    #[inline(always)]
    fn sum(self, v: [f32; 4]) -> f32 {
        (v[0] + v[2]) + (v[1] + v[3])
    }

    #[inline(always)]
    fn sum_d(self, v: [f64; 2]) -> f64 {
        v[0] + v[1]
    }

    #[inline(always)]
    fn tally_d(self, counters: &mut [i64], a: [f64; 2], b: [f64; 2]) {
        for lane in 0..2 {
            counters[lane] += a[lane].to_bits().wrapping_sub(b[lane].to_bits()) as i64;
        }
    }

    #[inline(always)]
    fn add_half_products_d(self, sums: [f64; 2], a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
        std::array::from_fn(|lane| {
            let both = a[lane].to_bits().wrapping_add(b[lane].to_bits());
            f64::from_bits(sums[lane].to_bits().wrapping_add((both & 0xffff_ffff) * (both >> 32)))
        })
    }

    #[inline(always)]
    fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        a * b + c
    }
}
