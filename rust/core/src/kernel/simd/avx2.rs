//! `Simd` on AVX2 with FMA.

use super::{Simd, TAG_MASK, TAG_MASK_D, TILE};
use std::arch::x86_64::*;

/// Proof that the processor runs AVX2 and FMA: only `run`, or one that exists, makes one.
#[derive(Clone, Copy)]
pub(crate) struct Avx2<const DOT: bool = false>(());

pub(super) fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
pub(crate) fn run<T>(kernel: impl FnOnce(Avx2) -> T) -> T {
    kernel(Avx2(()))
}

pub(crate) fn has_dot() -> bool {
    is_x86_feature_detected!("avxvnni")
}

/// As `run`, with VNNI's products of bytes.
#[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avxvnni")]
pub(crate) fn run_with_dot<T>(kernel: impl FnOnce(Avx2<true>) -> T) -> T {
    kernel(Avx2(()))
}

/// A mask of the first `len` 32-bit lanes.
#[inline]
#[target_feature(enable = "avx2")]
fn first(len: usize) -> __m256i {
    _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
}

impl Avx2 {
    intrinsics! {
        // Looks up the lowest five bits of each index. A blend reads the top bit of its mask.
        permute(table: &[f32; 32], indices: __m256i) -> __m256 = {
            let mut parts: [__m256; 4] = std::mem::transmute(*table);
            for part in &mut parts {
                *part = _mm256_permutevar8x32_ps(*part, indices);
            }
            let is_odd = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(indices));
            let is_high = _mm256_castsi256_ps(_mm256_slli_epi32::<27>(indices));
            let low = _mm256_blendv_ps(parts[0], parts[1], is_odd);
            _mm256_blendv_ps(low, _mm256_blendv_ps(parts[2], parts[3], is_odd), is_high)
        };
    }
}

impl<const DOT: bool> Simd for Avx2<DOT> {
    type F = __m256;
    type D = __m256d;
    const LANES: usize = 8;
    const ROOMY: bool = false;

    // Each load is masked to its slice, and each store slices its target first.
    intrinsics! {
        splat(x: f32) -> __m256 = _mm256_set1_ps(x);
        load(from: &[f32]) -> __m256 = match from.len() {
            8.. => _mm256_loadu_ps(from.as_ptr()),
            len => _mm256_maskload_ps(from.as_ptr(), first(len)),
        };
        store(v: __m256, to: &mut [f32]) -> () = _mm256_storeu_ps(to[..8].as_mut_ptr(), v);
        add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps(a, b);
        sub(a: __m256, b: __m256) -> __m256 = _mm256_sub_ps(a, b);
        mul(a: __m256, b: __m256) -> __m256 = _mm256_mul_ps(a, b);
        div(a: __m256, b: __m256) -> __m256 = _mm256_div_ps(a, b);
        fma(a: __m256, b: __m256, c: __m256) -> __m256 = _mm256_fmadd_ps(a, b, c);
        tag(v: __m256, tag: __m256) -> __m256 =
            _mm256_or_ps(_mm256_and_ps(v, _mm256_set1_ps(f32::from_bits(!TAG_MASK))), tag);
        min_bits(a: __m256, b: __m256) -> __m256 =
            _mm256_castsi256_ps(_mm256_min_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
        max_bits(a: __m256, b: __m256) -> __m256 =
            _mm256_castsi256_ps(_mm256_max_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b)));
        less(a: __m256, b: __m256) -> u32 =
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(a, b)) as u32;
        sum(v: __m256) -> f32 = {
            let four = _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps::<1>(v));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
        add_byte_products(sums: __m256, rows: __m256, point: __m256) -> __m256 = {
            let [sums, rows, point] = [_mm256_castps_si256(sums), _mm256_castps_si256(rows), _mm256_castps_si256(point)];
            _mm256_castsi256_ps(match DOT {
                true => _mm256_dpbusd_avx_epi32(sums, rows, point),
                false => _mm256_add_epi16(sums, _mm256_maddubs_epi16(rows, point)),
            })
        };
        byte_sum(sums: __m256) -> __m256 = {
            let sums = _mm256_castps_si256(sums);
            let lower = _mm256_slli_epi32::<16>(sums);
            let in_upper_half = if DOT { lower } else { _mm256_add_epi16(sums, lower) };
            _mm256_cvtepi32_ps(_mm256_srai_epi32::<16>(in_upper_half))
        };

        splat_d(x: f64) -> __m256d = _mm256_set1_pd(x);
        load_d(from: &[f64]) -> __m256d = match from.len() {
            4.. => _mm256_loadu_pd(from.as_ptr()),
            len => _mm256_maskload_pd(from.as_ptr(), first(2 * len)),
        };
        widen_d(from: &[f32]) -> __m256d = _mm256_cvtps_pd(match from.len() {
            4.. => _mm_loadu_ps(from.as_ptr()),
            len => _mm_maskload_ps(from.as_ptr(), _mm256_castsi256_si128(first(len))),
        });
        store_d(v: __m256d, to: &mut [f64]) -> () = _mm256_storeu_pd(to[..4].as_mut_ptr(), v);
        add_d(a: __m256d, b: __m256d) -> __m256d = _mm256_add_pd(a, b);
        sub_d(a: __m256d, b: __m256d) -> __m256d = _mm256_sub_pd(a, b);
        mul_d(a: __m256d, b: __m256d) -> __m256d = _mm256_mul_pd(a, b);
        fma_d(a: __m256d, b: __m256d, c: __m256d) -> __m256d = _mm256_fmadd_pd(a, b, c);
        min_d(a: __m256d, b: __m256d) -> __m256d = _mm256_min_pd(a, b);
        max_d(a: __m256d, b: __m256d) -> __m256d = _mm256_max_pd(a, b);
        div_d(a: __m256d, b: __m256d) -> __m256d = _mm256_div_pd(a, b);
        nonzero_or_d(v: __m256d, other: __m256d) -> __m256d =
            _mm256_blendv_pd(v, other, _mm256_cmp_pd::<_CMP_EQ_OQ>(v, _mm256_setzero_pd()));
        tag_d(v: __m256d, tag: __m256d) -> __m256d =
            _mm256_or_pd(_mm256_and_pd(v, _mm256_set1_pd(f64::from_bits(!TAG_MASK_D))), tag);
        sum_d(v: __m256d) -> f64 = {
            let two = _mm_add_pd(_mm256_castpd256_pd128(v), _mm256_extractf128_pd::<1>(v));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        };
        tally_d(counters: &mut [i64], a: __m256d, b: __m256d) -> () = {
            let at = counters[..4].as_mut_ptr().cast();
            let step = _mm256_sub_epi64(_mm256_castpd_si256(a), _mm256_castpd_si256(b));
            _mm256_storeu_si256(at, _mm256_add_epi64(_mm256_loadu_si256(at), step))
        };
        add_half_products_d(sums: __m256d, a: __m256d, b: __m256d) -> __m256d = {
            let both = _mm256_add_epi64(_mm256_castpd_si256(a), _mm256_castpd_si256(b));
            let product = _mm256_mul_epu32(both, _mm256_shuffle_epi32::<0xf5>(both));
            _mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(sums), product))
        };

        // Permutes beat a gather on short tables. The gather clamps its indices to the table.
        lookup(table: &[f32], indices: &[u32; TILE]) -> [f32; TILE] = {
            let last = _mm256_set1_epi32((table[1..].len()).min(i32::MAX as usize) as i32);
            let indices: [__m256i; 8] = std::mem::transmute(*indices);
            let mut found = [_mm256_setzero_ps(); 8];
            for v in 0..8 {
                found[v] = match table.as_chunks::<32>().0 {
                    [only] => Avx2::<false>(()).permute(only, indices[v]),
                    [low, high] => {
                        let is_high = _mm256_castsi256_ps(_mm256_slli_epi32::<26>(indices[v]));
                        _mm256_blendv_ps(Avx2::<false>(()).permute(low, indices[v]), Avx2::<false>(()).permute(high, indices[v]), is_high)
                    }
                    _ => _mm256_i32gather_ps::<4>(table.as_ptr(), _mm256_min_epu32(indices[v], last)),
                };
            }
            std::mem::transmute::<[__m256; 8], [f32; TILE]>(found)
        };

        transpose_d(square: &mut [__m256d; 8]) -> () = {
            let mut pairs = *square;
            for i in [0, 2] {
                pairs[i] = _mm256_unpacklo_pd(square[i], square[i + 1]);
                pairs[i + 1] = _mm256_unpackhi_pd(square[i], square[i + 1]);
            }
            for i in 0..2 {
                square[i] = _mm256_permute2f128_pd::<0x20>(pairs[i], pairs[i + 2]);
                square[i + 2] = _mm256_permute2f128_pd::<0x31>(pairs[i], pairs[i + 2]);
            }
        };

        transpose(square: &mut [__m256; 16]) -> () = {
            let (mut pairs, mut quads) = (*square, *square);
            for i in 0..4 {
                pairs[2 * i] = _mm256_unpacklo_ps(square[2 * i], square[2 * i + 1]);
                pairs[2 * i + 1] = _mm256_unpackhi_ps(square[2 * i], square[2 * i + 1]);
            }
            for i in [0, 4] {
                quads[i] = _mm256_shuffle_ps::<0x44>(pairs[i], pairs[i + 2]);
                quads[i + 1] = _mm256_shuffle_ps::<0xee>(pairs[i], pairs[i + 2]);
                quads[i + 2] = _mm256_shuffle_ps::<0x44>(pairs[i + 1], pairs[i + 3]);
                quads[i + 3] = _mm256_shuffle_ps::<0xee>(pairs[i + 1], pairs[i + 3]);
            }
            for i in 0..4 {
                square[i] = _mm256_permute2f128_ps::<0x20>(quads[i], quads[i + 4]);
                square[i + 4] = _mm256_permute2f128_ps::<0x31>(quads[i], quads[i + 4]);
            }
        };
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}
