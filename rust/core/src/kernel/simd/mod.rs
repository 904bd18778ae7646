//! The vector operations that kernels are written in, and the run-time choice among them.

use super::{TILE, set_bits};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Implements `Simd` methods that are one expression of intrinsics on registers.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($($name:ident($($arg:ident: $type:ty),*) -> $out:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: $type),*) -> $out {
            // SAFETY: `self` exists only on a processor that has these instructions.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
pub(crate) mod portable;

/// The low bits of a tagged `f32`, which hold an index in place of precision.
pub(crate) const TAG_MASK: u32 = 0xff;

/// The same for an `f64`, with room for any cluster's number.
pub(crate) const TAG_MASK_D: u64 = (1 << 20) - 1;

/// One instruction set. Methods ending in `_d` work on `f64` lanes, the others on `f32` lanes.
pub(crate) trait Simd: Copy {
    type F: Copy;
    type D: Copy;
    const LANES: usize;
    const LANES_D: usize = Self::LANES / 2;
    /// Whether there are 32 vector registers, not 16.
    const ROOMY: bool;
    /// Whether `add_byte_products` itself takes 128 from each byte of a row.
    const CENTRES_BYTES: bool = false;

    fn splat(self, x: f32) -> Self::F;
    /// Loads the first `LANES` values, with zeros past the end of a shorter slice.
    fn load(self, from: &[f32]) -> Self::F;
    fn store(self, v: Self::F, to: &mut [f32]);
    fn add(self, a: Self::F, b: Self::F) -> Self::F;
    fn sub(self, a: Self::F, b: Self::F) -> Self::F;
    fn mul(self, a: Self::F, b: Self::F) -> Self::F;
    fn div(self, a: Self::F, b: Self::F) -> Self::F;
    /// `a * b + c`.
    fn fma(self, a: Self::F, b: Self::F, c: Self::F) -> Self::F;
    /// Replaces the `TAG_MASK` bits of `v` by `tag`, which has no other bits set.
    fn tag(self, v: Self::F, tag: Self::F) -> Self::F;
    /// The smaller as signed integers: the usual order, except among negative numbers.
    fn min_bits(self, a: Self::F, b: Self::F) -> Self::F;
    fn max_bits(self, a: Self::F, b: Self::F) -> Self::F;
    /// One bit per lane, set where `a < b`.
    fn less(self, a: Self::F, b: Self::F) -> u32;
    /// Adds the upper half of the lanes to the lower half until one lane is left.
    fn sum(self, v: Self::F) -> f32;
    /// Transposes the square held in the first `LANES` vectors.
    fn transpose(self, square: &mut [Self::F; 16]);

    /// Takes each lane as four unsigned bytes of `rows` and four signed ones of `point`, and adds their
    /// products to `sums`, with wrapping. Two products must fit an `i16`. Without an instruction for dot
    /// products, each lane holds two sums of 16 bits.
    fn add_byte_products(self, sums: Self::F, rows: Self::F, point: Self::F) -> Self::F;
    /// Each lane's whole sum, which must fit an `i16`, converted to `f32`.
    fn byte_sum(self, sums: Self::F) -> Self::F;

    /// `table[index]` for each index. The table's length is a multiple of 32. An unused lane may have any index, and
    /// then gets any value.
    #[inline(always)]
    fn lookup(self, table: &[f32], indices: &[u32; TILE]) -> [f32; TILE] {
        let mut found = [0.0; TILE];
        for lane in 0..TILE {
            found[lane] = table[(indices[lane] as usize).min(table.len() - 1)];
        }
        found
    }

    /// Writes `first + position` for each set bit, and returns how many. The rest of the first
    /// `TILE` slots may be overwritten.
    #[inline(always)]
    fn list(self, mask: u64, first: u32, out: &mut [u32]) -> usize {
        for (position, out) in set_bits(mask).zip(out) {
            *out = first + position as u32;
        }
        mask.count_ones() as usize
    }

    /// Hints that this address, which need not be valid, will be read soon.
    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}

    fn splat_d(self, x: f64) -> Self::D;
    /// Loads the first `LANES_D` values, with zeros past the end of a shorter slice.
    fn load_d(self, from: &[f64]) -> Self::D;
    /// As `load_d`, from `f32` values.
    fn widen_d(self, from: &[f32]) -> Self::D;
    fn store_d(self, v: Self::D, to: &mut [f64]);
    fn add_d(self, a: Self::D, b: Self::D) -> Self::D;
    fn sub_d(self, a: Self::D, b: Self::D) -> Self::D;
    fn mul_d(self, a: Self::D, b: Self::D) -> Self::D;
    fn fma_d(self, a: Self::D, b: Self::D, c: Self::D) -> Self::D;
    /// This and `max_d` give `b` where `a` is NaN.
    fn min_d(self, a: Self::D, b: Self::D) -> Self::D;
    fn max_d(self, a: Self::D, b: Self::D) -> Self::D;
    fn div_d(self, a: Self::D, b: Self::D) -> Self::D;
    /// `v`, with `other` in the lanes where it is zero.
    fn nonzero_or_d(self, v: Self::D, other: Self::D) -> Self::D;
    /// Replaces the `TAG_MASK_D` bits of `v` by `tag`, which has no other bits set.
    fn tag_d(self, v: Self::D, tag: Self::D) -> Self::D;
    /// Transposes the square held in the first `LANES_D` vectors.
    fn transpose_d(self, square: &mut [Self::D; 8]);
    /// Adds the upper half of the lanes to the lower half until one lane is left.
    fn sum_d(self, v: Self::D) -> f64;
    /// Adds `a - b`, both read as integers, to the first `LANES_D` counters.
    fn tally_d(self, counters: &mut [i64], a: Self::D, b: Self::D);
    /// With all lanes read as integers: adds to `sums` the product of the two halves of `a + b`, with wrapping.
    fn add_half_products_d(self, sums: Self::D, a: Self::D, b: Self::D) -> Self::D;

    /// As `fma_d`, but rounded once even where that is slow.
    #[inline(always)]
    fn exact_fma_d(self, a: Self::D, b: Self::D, c: Self::D) -> Self::D {
        self.fma_d(a, b, c)
    }

    /// `a * b + c` on scalars, rounded as `fma_d` rounds it.
    #[inline(always)]
    fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }
}

/// An instruction set that the kernels are compiled for.
///
/// All but `Portable`, which has no fused multiply-add, give the same results bit for bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// Plain Rust.
    Portable = 1,
    /// 64-bit Arm.
    Neon,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512 F, DQ, BW and VL.
    Avx512,
}

static ACTIVE: AtomicU8 = AtomicU8::new(0);

impl Isa {
    /// The instruction sets that this processor runs, slowest first.
    pub fn available() -> Vec<Isa> {
        let all = [
            (Isa::Portable, true),
            (Isa::Neon, cfg!(target_arch = "aarch64")),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2, avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, avx512::detected()),
        ];
        all.into_iter().filter_map(|(isa, runs)| runs.then_some(isa)).collect()
    }

    /// The instruction set in use: the fastest one, unless another was activated.
    #[inline]
    pub fn active() -> Isa {
        match ACTIVE.load(Relaxed) {
            4 => Isa::Avx512,
            3 => Isa::Avx2,
            2 => Isa::Neon,
            1 => Isa::Portable,
            _ => Self::activate_fastest(),
        }
    }

    #[cold]
    fn activate_fastest() -> Isa {
        let fastest = Self::available().pop().unwrap_or(Isa::Portable);
        fastest.activate();
        fastest
    }

    /// Makes the whole process use this instruction set, if the processor runs it.
    pub fn activate(self) -> bool {
        let runs = Self::available().contains(&self);
        if runs {
            ACTIVE.store(self as u8, Relaxed);
        }
        runs
    }

    /// The name in lower case, such as `avx2`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Compiles `$body` once per instruction set, with `$s` as its `Simd`, and runs the active one.
///
/// What the body calls must be `#[inline(always)]`, or it is compiled without the instructions.
macro_rules! dispatch {
    ($s:ident => $body:expr) => {{
        use $crate::kernel::simd::*;
        match Isa::active() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: only an instruction set that was detected becomes active.
            Isa::Avx512 => unsafe {
                avx512::run(
                    #[inline(always)]
                    |$s| $body,
                )
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Isa::Avx2 => unsafe {
                avx2::run(
                    #[inline(always)]
                    |$s| $body,
                )
            },
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => neon::run(
                #[inline(always)]
                |$s| $body,
            ),
            _ => portable::run(
                #[inline(always)]
                |$s| $body,
            ),
        }
    }};
}
pub(crate) use dispatch;

/// As `dispatch`, for a body that multiplies bytes. The results are the same with a processor's
/// instruction for dot products, since the sums are of integers.
macro_rules! dispatch_bytes {
    ($s:ident => $body:expr) => {{
        use $crate::kernel::simd::*;
        match Isa::active() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: both the instruction set and its dot product were detected.
            Isa::Avx512 if avx512::has_dot() => unsafe { avx512::run_with_dot(#[inline(always)] |$s| $body) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Isa::Avx2 if avx2::has_dot() => unsafe { avx2::run_with_dot(#[inline(always)] |$s| $body) },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: as above.
            Isa::Neon if neon::has_dot() => unsafe { neon::run_with_dot(#[inline(always)] |$s| $body) },
            _ => dispatch!($s => $body),
        }
    }};
}
pub(crate) use dispatch_bytes;
