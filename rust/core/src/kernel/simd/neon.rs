//! `Simd` on NEON, which every 64-bit Arm processor has.

use super::{Simd, TAG_MASK, TAG_MASK_D, portable::padded};
use std::arch::aarch64::*;

#[derive(Clone, Copy)]
pub(crate) struct Neon<const DOT: bool = false>;

#[inline]
pub(crate) fn run<T>(kernel: impl FnOnce(Neon) -> T) -> T {
    kernel(Neon)
}

pub(crate) fn has_dot() -> bool {
    std::arch::is_aarch64_feature_detected!("dotprod")
}

/// As `run`, with the dot product of bytes.
#[target_feature(enable = "dotprod")]
pub(crate) fn run_with_dot<T>(kernel: impl FnOnce(Neon<true>) -> T) -> T {
    kernel(Neon)
}

/// Adds to each lane the products of its four signed bytes. Its intrinsic is not yet stable.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: it reads and writes these registers alone.
    unsafe {
        std::arch::asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums, a = in(vreg) a, b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

type F = float32x4_t;
type D = float64x2_t;

impl<const DOT: bool> Simd for Neon<DOT> {
    type F = F;
    type D = D;
    const LANES: usize = 4;
    const ROOMY: bool = true;
    const CENTRES_BYTES: bool = DOT;

    // Each load reads a whole padded array, and each store slices its target first.
    intrinsics! {
        splat(x: f32) -> F = vdupq_n_f32(x);
        load(from: &[f32]) -> F = vld1q_f32(padded::<f32, 4>(from).as_ptr());
        store(v: F, to: &mut [f32]) -> () = vst1q_f32(to[..4].as_mut_ptr(), v);
        add(a: F, b: F) -> F = vaddq_f32(a, b);
        sub(a: F, b: F) -> F = vsubq_f32(a, b);
        mul(a: F, b: F) -> F = vmulq_f32(a, b);
        div(a: F, b: F) -> F = vdivq_f32(a, b);
        fma(a: F, b: F, c: F) -> F = vfmaq_f32(c, a, b);
        tag(v: F, tag: F) -> F = vbslq_f32(vdupq_n_u32(TAG_MASK), tag, v);
        min_bits(a: F, b: F) -> F =
            vreinterpretq_f32_s32(vminq_s32(vreinterpretq_s32_f32(a), vreinterpretq_s32_f32(b)));
        max_bits(a: F, b: F) -> F =
            vreinterpretq_f32_s32(vmaxq_s32(vreinterpretq_s32_f32(a), vreinterpretq_s32_f32(b)));
        less(a: F, b: F) -> u32 =
            vaddvq_u32(vandq_u32(vcltq_f32(a, b), vld1q_u32([1, 2, 4, 8].as_ptr())));
        sum(v: F) -> f32 = vaddv_f32(vadd_f32(vget_low_f32(v), vget_high_f32(v)));
        transpose(square: &mut [F; 16]) -> () = {
            let even = vzipq_f32(square[0], square[2]);
            let odd = vzipq_f32(square[1], square[3]);
            let (low, high) = (vzipq_f32(even.0, odd.0), vzipq_f32(even.1, odd.1));
            square[..4].copy_from_slice(&[low.0, low.1, high.0, high.1]);
        };
        add_byte_products(sums: F, rows: F, point: F) -> F = {
            let (rows, point) = (vreinterpretq_u8_f32(rows), vreinterpretq_s8_f32(point));
            if DOT {
                let centred = vreinterpretq_s8_u8(veorq_u8(rows, vdupq_n_u8(0x80)));
                return vreinterpretq_f32_s32(sdot(vreinterpretq_s32_f32(sums), centred, point));
            }
            let low = vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(rows)));
            let high = vreinterpretq_s16_u16(vmovl_high_u8(rows));
            let low = vmulq_s16(low, vmovl_s8(vget_low_s8(point)));
            let high = vmulq_s16(high, vmovl_high_s8(point));
            vreinterpretq_f32_s16(vaddq_s16(vreinterpretq_s16_f32(sums), vpaddq_s16(low, high)))
        };
        byte_sum(sums: F) -> F = {
            let sums = vreinterpretq_s32_f32(sums);
            vcvtq_f32_s32(if DOT { sums } else { vshrq_n_s32::<16>(vaddq_s32(sums, vshlq_n_s32::<16>(sums))) })
        };

        splat_d(x: f64) -> D = vdupq_n_f64(x);
        load_d(from: &[f64]) -> D = vld1q_f64(padded::<f64, 2>(from).as_ptr());
        widen_d(from: &[f32]) -> D = vcvt_f64_f32(vld1_f32(padded::<f32, 2>(from).as_ptr()));
        store_d(v: D, to: &mut [f64]) -> () = vst1q_f64(to[..2].as_mut_ptr(), v);
        add_d(a: D, b: D) -> D = vaddq_f64(a, b);
        sub_d(a: D, b: D) -> D = vsubq_f64(a, b);
        mul_d(a: D, b: D) -> D = vmulq_f64(a, b);
        fma_d(a: D, b: D, c: D) -> D = vfmaq_f64(c, a, b);
        min_d(a: D, b: D) -> D = vminnmq_f64(a, b);
        max_d(a: D, b: D) -> D = vmaxnmq_f64(a, b);
        transpose_d(square: &mut [D; 8]) -> () = {
            let (top, bottom) = (square[0], square[1]);
            (square[0], square[1]) = (vzip1q_f64(top, bottom), vzip2q_f64(top, bottom));
        };
        div_d(a: D, b: D) -> D = vdivq_f64(a, b);
        nonzero_or_d(v: D, other: D) -> D = vbslq_f64(vceqzq_f64(v), other, v);
        tag_d(v: D, tag: D) -> D = vbslq_f64(vdupq_n_u64(TAG_MASK_D), tag, v);
        sum_d(v: D) -> f64 = vaddvq_f64(v);
        tally_d(counters: &mut [i64], a: D, b: D) -> () = {
            let at = counters[..2].as_mut_ptr();
            let step = vsubq_s64(vreinterpretq_s64_f64(a), vreinterpretq_s64_f64(b));
            vst1q_s64(at, vaddq_s64(vld1q_s64(at), step))
        };
        add_half_products_d(sums: D, a: D, b: D) -> D = {
            let both = vaddq_u64(vreinterpretq_u64_f64(a), vreinterpretq_u64_f64(b));
            let (low, high) = (vmovn_u64(both), vshrn_n_u64::<32>(both));
            vreinterpretq_f64_u64(vmlal_u32(vreinterpretq_u64_f64(sums), low, high))
        };
    }
}
