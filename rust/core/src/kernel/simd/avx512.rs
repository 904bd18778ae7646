//! `Simd` on AVX-512.

use super::{Simd, TAG_MASK, TAG_MASK_D, TILE};
use std::arch::x86_64::*;

/// Proof that the processor runs AVX-512: only `run` makes one.
#[derive(Clone, Copy)]
pub(crate) struct Avx512<const DOT: bool = false>(());

pub(super) fn detected() -> bool {
    super::avx2::detected()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
}

#[target_feature(enable = "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi1,bmi2,popcnt")]
pub(crate) fn run<T>(kernel: impl FnOnce(Avx512) -> T) -> T {
    kernel(Avx512(()))
}

pub(crate) fn has_dot() -> bool {
    is_x86_feature_detected!("avx512vnni")
}

/// As `run`, with VNNI's products of bytes.
#[target_feature(
    enable = "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi1,bmi2,popcnt,avx512vnni"
)]
pub(crate) fn run_with_dot<T>(kernel: impl FnOnce(Avx512<true>) -> T) -> T {
    kernel(Avx512(()))
}

/// A mask of the first `len` lanes of 16.
#[inline(always)]
fn first(len: usize) -> u16 {
    ((1u32 << len.min(16)) - 1) as u16
}

impl<const DOT: bool> Simd for Avx512<DOT> {
    type F = __m512;
    type D = __m512d;
    const LANES: usize = 16;
    const ROOMY: bool = true;

    // Each load is masked to its slice, and each store slices its target first.
    intrinsics! {
        splat(x: f32) -> __m512 = _mm512_set1_ps(x);
        load(from: &[f32]) -> __m512 = _mm512_maskz_loadu_ps(first(from.len()), from.as_ptr());
        store(v: __m512, to: &mut [f32]) -> () = _mm512_storeu_ps(to[..16].as_mut_ptr(), v);
        add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps(a, b);
        sub(a: __m512, b: __m512) -> __m512 = _mm512_sub_ps(a, b);
        mul(a: __m512, b: __m512) -> __m512 = _mm512_mul_ps(a, b);
        div(a: __m512, b: __m512) -> __m512 = _mm512_div_ps(a, b);
        fma(a: __m512, b: __m512, c: __m512) -> __m512 = _mm512_fmadd_ps(a, b, c);
        tag(v: __m512, tag: __m512) -> __m512 =
            _mm512_or_ps(_mm512_and_ps(v, _mm512_set1_ps(f32::from_bits(!TAG_MASK))), tag);
        min_bits(a: __m512, b: __m512) -> __m512 =
            _mm512_castsi512_ps(_mm512_min_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
        max_bits(a: __m512, b: __m512) -> __m512 =
            _mm512_castsi512_ps(_mm512_max_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
        less(a: __m512, b: __m512) -> u32 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b).into();
        sum(v: __m512) -> f32 = {
            let eight = _mm256_add_ps(_mm512_castps512_ps256(v), _mm512_extractf32x8_ps::<1>(v));
            let four = _mm_add_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        add_byte_products(sums: __m512, rows: __m512, point: __m512) -> __m512 = {
            let [sums, rows, point] = [_mm512_castps_si512(sums), _mm512_castps_si512(rows), _mm512_castps_si512(point)];
            _mm512_castsi512_ps(match DOT {
                true => _mm512_dpbusd_epi32(sums, rows, point),
                false => _mm512_add_epi16(sums, _mm512_maddubs_epi16(rows, point)),
            })
        };
        byte_sum(sums: __m512) -> __m512 = {
            let sums = _mm512_castps_si512(sums);
            let lower = _mm512_slli_epi32::<16>(sums);
            let in_upper_half = if DOT { lower } else { _mm512_add_epi16(sums, lower) };
            _mm512_cvtepi32_ps(_mm512_srai_epi32::<16>(in_upper_half))
        };

        splat_d(x: f64) -> __m512d = _mm512_set1_pd(x);
        load_d(from: &[f64]) -> __m512d =
            _mm512_maskz_loadu_pd(first(from.len().min(8)) as u8, from.as_ptr());
        widen_d(from: &[f32]) -> __m512d =
            _mm512_cvtps_pd(_mm256_maskz_loadu_ps(first(from.len().min(8)) as u8, from.as_ptr()));
        store_d(v: __m512d, to: &mut [f64]) -> () = _mm512_storeu_pd(to[..8].as_mut_ptr(), v);
        add_d(a: __m512d, b: __m512d) -> __m512d = _mm512_add_pd(a, b);
        sub_d(a: __m512d, b: __m512d) -> __m512d = _mm512_sub_pd(a, b);
        mul_d(a: __m512d, b: __m512d) -> __m512d = _mm512_mul_pd(a, b);
        fma_d(a: __m512d, b: __m512d, c: __m512d) -> __m512d = _mm512_fmadd_pd(a, b, c);
        min_d(a: __m512d, b: __m512d) -> __m512d = _mm512_min_pd(a, b);
        max_d(a: __m512d, b: __m512d) -> __m512d = _mm512_max_pd(a, b);
        div_d(a: __m512d, b: __m512d) -> __m512d = _mm512_div_pd(a, b);
        nonzero_or_d(v: __m512d, other: __m512d) -> __m512d =
            _mm512_mask_mov_pd(v, _mm512_cmpeq_pd_mask(v, _mm512_setzero_pd()), other);
        tag_d(v: __m512d, tag: __m512d) -> __m512d =
            _mm512_or_pd(_mm512_and_pd(v, _mm512_set1_pd(f64::from_bits(!TAG_MASK_D))), tag);
        sum_d(v: __m512d) -> f64 = {
            let four = _mm256_add_pd(_mm512_castpd512_pd256(v), _mm512_extractf64x4_pd::<1>(v));
            let two = _mm_add_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd::<1>(four));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        };
        tally_d(counters: &mut [i64], a: __m512d, b: __m512d) -> () = {
            let at = counters[..8].as_mut_ptr();
            let step = _mm512_sub_epi64(_mm512_castpd_si512(a), _mm512_castpd_si512(b));
            _mm512_storeu_epi64(at, _mm512_add_epi64(_mm512_loadu_epi64(at), step))
        };
        add_half_products_d(sums: __m512d, a: __m512d, b: __m512d) -> __m512d = {
            let both = _mm512_add_epi64(_mm512_castpd_si512(a), _mm512_castpd_si512(b));
            let product = _mm512_mul_epu32(both, _mm512_shuffle_epi32::<0xf5>(both));
            _mm512_castsi512_pd(_mm512_add_epi64(_mm512_castpd_si512(sums), product))
        };

        transpose(square: &mut [__m512; 16]) -> () = {
            let mut half = *square;
            for i in 0..8 {
                half[2 * i] = _mm512_unpacklo_ps(square[2 * i], square[2 * i + 1]);
                half[2 * i + 1] = _mm512_unpackhi_ps(square[2 * i], square[2 * i + 1]);
            }
            for i in [0, 4, 8, 12] {
                square[i] = _mm512_shuffle_ps::<0x44>(half[i], half[i + 2]);
                square[i + 1] = _mm512_shuffle_ps::<0xee>(half[i], half[i + 2]);
                square[i + 2] = _mm512_shuffle_ps::<0x44>(half[i + 1], half[i + 3]);
                square[i + 3] = _mm512_shuffle_ps::<0xee>(half[i + 1], half[i + 3]);
            }
            for i in [0, 1, 2, 3, 8, 9, 10, 11] {
                half[i] = _mm512_shuffle_f32x4::<0x88>(square[i], square[i + 4]);
                half[i + 4] = _mm512_shuffle_f32x4::<0xdd>(square[i], square[i + 4]);
            }
            for i in 0..8 {
                square[i] = _mm512_shuffle_f32x4::<0x88>(half[i], half[i + 8]);
                square[i + 8] = _mm512_shuffle_f32x4::<0xdd>(half[i], half[i + 8]);
            }
        };

        transpose_d(square: &mut [__m512d; 8]) -> () = {
            let (mut pairs, mut quads) = (*square, *square);
            for i in [0, 2, 4, 6] {
                pairs[i] = _mm512_unpacklo_pd(square[i], square[i + 1]);
                pairs[i + 1] = _mm512_unpackhi_pd(square[i], square[i + 1]);
            }
            for i in [0, 1, 4, 5] {
                quads[i] = _mm512_shuffle_f64x2::<0x88>(pairs[i], pairs[i + 2]);
                quads[i + 2] = _mm512_shuffle_f64x2::<0xdd>(pairs[i], pairs[i + 2]);
            }
            for i in 0..4 {
                square[i] = _mm512_shuffle_f64x2::<0x88>(quads[i], quads[i + 4]);
                square[i + 4] = _mm512_shuffle_f64x2::<0xdd>(quads[i], quads[i + 4]);
            }
        };

        list(mask: u64, first: u32, out: &mut [u32]) -> usize = {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let (out, mut len) = (&mut out[..TILE], 0);
            for at in [0, 16, 32, 48] {
                let all = _mm512_add_epi32(lanes, _mm512_set1_epi32((first + at) as i32));
                let set = _mm512_mask_compress_epi32(all, (mask >> at) as u16, all);
                _mm512_storeu_epi32(out[len..][..16].as_mut_ptr().cast(), set);
                len += ((mask >> at) as u16).count_ones() as usize;
            }
            len
        };

        // Permutes beat a gather on short tables. The gather clamps its indices to the table.
        lookup(table: &[f32], indices: &[u32; TILE]) -> [f32; TILE] = {
            let indices: [__m512i; 4] = std::mem::transmute(*indices);
            let mut found = [_mm512_setzero_ps(); 4];
            if table.len() > 256 {
                let last = _mm512_set1_epi32((table.len() - 1).min(i32::MAX as usize) as i32);
                for v in 0..4 {
                    let within = _mm512_min_epu32(indices[v], last);
                    found[v] = _mm512_i32gather_ps::<4>(within, table.as_ptr());
                }
            } else {
                for (index, part) in (0..).zip(table.as_chunks::<32>().0) {
                    let low = _mm512_loadu_ps(part.as_ptr());
                    let high = _mm512_loadu_ps(part[16..].as_ptr());
                    for v in 0..4 {
                        let here = _mm512_cmpge_epu32_mask(indices[v], _mm512_set1_epi32(32 * index));
                        let values = _mm512_permutex2var_ps(low, indices[v], high);
                        found[v] = _mm512_mask_mov_ps(found[v], here, values);
                    }
                }
            }
            std::mem::transmute::<[__m512; 4], [f32; TILE]>(found)
        };
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
