//! Randomness that is the same on every platform and in every release.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};

/// `2⁶⁴` over the golden ratio: an odd step that spreads consecutive integers.
pub const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A bijection in which every input bit affects every output bit. It vectorises.
#[inline(always)]
pub fn mix(mut x: u64) -> u64 {
    x = (x ^ x >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 29).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 32
}

/// One hash from two numbers.
#[inline(always)]
pub fn combine(seed: u64, value: u64) -> u64 {
    mix(mix(seed ^ GOLDEN).wrapping_add(value.wrapping_mul(GOLDEN)))
}

/// A hash as a fraction in [0, 1).
#[inline(always)]
pub fn fraction(hash: u64) -> f64 {
    (hash >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// A seeded generator.
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// One of many independent generators for a seed.
    pub fn new(seed: u64, stream: usize) -> Rng {
        Rng(Xoshiro256PlusPlus::seed_from_u64(combine(seed, stream as u64)))
    }

    /// Uniform in [0, 1).
    pub fn uniform(&mut self) -> f64 {
        fraction(self.0.next_u64())
    }

    /// Uniform in `0..len`.
    pub fn below(&mut self, len: usize) -> usize {
        (self.uniform() * len as f64) as usize
    }

    /// An index with probability in proportion to its weight, unless all weights are zero.
    pub fn weighted(&mut self, weights: impl Iterator<Item = f64> + Clone) -> Option<usize> {
        let mut left = self.uniform() * weights.clone().sum::<f64>();
        let mut chosen = None;
        for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
            chosen = Some(index);
            left -= weight;
            if left < 0.0 {
                break;
            }
        }
        chosen
    }
}

/// A hasher for maps whose keys start with a row's hash.
pub(crate) type Prehashed = std::hash::BuildHasherDefault<MixHasher>;

#[derive(Default)]
pub(crate) struct MixHasher(u64);

impl std::hash::Hasher for MixHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = mix(self.0 ^ word);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
