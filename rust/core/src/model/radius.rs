//! How far each cluster extends, without the stray rows that `is_outlier` is there to flag.

use crate::runtime::Merge;
use serde::{Deserialize, Serialize};

/// A row is an outlier if it is this many times farther out than its cluster's radius.
pub const OUTLIER_FACTOR: f64 = 1.5;

/// Rows up to this many times the gap from the median distance to the upper quartile, beyond the
/// median, always count. For a normal cluster that is 3.5 to 4 standard deviations.
const FENCE: f64 = 6.0;

/// Strays are few: one row, or up to this share of the weight. More are part of the cluster.
const MOST_STRAYS: f64 = 0.05;

/// The shares of the rows that a model keeps the distances of are this many steps from none to all.
const QUANTILE_STEPS: usize = 200;

/// About what share of the weight is nearer to its prototype, by the distances that a model keeps.
pub fn percentile(quantiles: &[f64], distance: f64) -> f64 {
    match quantiles.partition_point(|&quantile| quantile < distance) {
        _ if distance.is_nan() || quantiles.is_empty() => f64::NAN,
        0 => 0.0,
        all if all == quantiles.len() => 1.0,
        next => {
            let back = (quantiles[next] - distance) / (quantiles[next] - quantiles[next - 1]);
            (next as f64 - back) / (quantiles.len() - 1) as f64
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Shell {
    rows: u64,
    /// In fixed point, so that the order of the rows cannot matter.
    weight: u64,
    /// The largest squared distance.
    farthest: f64,
}

impl Shell {
    fn add(&mut self, other: Shell) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.farthest = if other.farthest > self.farthest { other.farthest } else { self.farthest };
    }
}

/// The squared distances of rows from their prototypes, binned by their exponent and `BITS` more bits.
/// Two bits tell a distance to within 12%.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Shells<const BITS: u32 = 2> {
    /// The rows that are on the prototype.
    zero: Shell,
    /// The number of the first of `bins`.
    first: usize,
    bins: Vec<Shell>,
}

impl<const BITS: u32> Shells<BITS> {
    /// Counts a row whose weight is given in fixed point, and is at least 1.
    #[inline]
    pub fn add(&mut self, squared_distance: f64, weight: u64) {
        self.add_bin(Shell { rows: 1, weight, farthest: squared_distance });
    }

    #[inline]
    fn add_bin(&mut self, bin: Shell) {
        if bin.farthest == 0.0 {
            return self.zero.add(bin);
        }
        let number = (bin.farthest.to_bits() >> (52 - BITS)) as usize;
        if number.wrapping_sub(self.first) >= self.bins.len() {
            self.widen_to(number);
        }
        self.bins[number - self.first].add(bin);
    }

    #[cold]
    fn widen_to(&mut self, number: usize) {
        if self.bins.is_empty() {
            self.first = number;
        }
        let before = self.first.saturating_sub(number);
        let after = (number + 1).saturating_sub(self.first + self.bins.len());
        crate::runtime::memory::reserve(&mut self.bins, before + after);
        self.bins.resize(self.bins.len() + before + after, Shell::default());
        self.bins.rotate_right(before);
        self.first -= before;
    }

    /// Keeps this share of the weight.
    pub fn scale(&mut self, share: f64) {
        for bin in std::iter::once(&mut self.zero).chain(&mut self.bins) {
            let weight = (bin.weight as f64 * share) as u64;
            *bin = if weight > 0 { Shell { weight, ..*bin } } else { Shell::default() };
        }
    }

    fn filled(&self) -> impl Iterator<Item = &Shell> {
        std::iter::once(&self.zero).chain(&self.bins).filter(|bin| bin.weight > 0)
    }

    pub fn rows(&self) -> u64 {
        self.filled().map(|bin| bin.rows).sum()
    }

    /// The distance within which this share of the weight lies.
    fn quantile(&self, share: f64) -> f64 {
        let mut left = share * self.filled().map(|bin| bin.weight as f64).sum::<f64>();
        let mut reached = self.filled().skip_while(|bin| {
            left -= bin.weight as f64;
            left > 0.0
        });
        reached.next().map_or(0.0, |bin| bin.farthest.sqrt())
    }

    /// The distances at each of the `QUANTILE_STEPS`, with the rows taken to be spread evenly in a bin.
    pub fn quantiles(&self) -> Vec<f64> {
        let step = self.filled().map(|bin| bin.weight as f64).sum::<f64>() / QUANTILE_STEPS as f64;
        let (mut quantiles, mut below, mut farthest) = (Vec::new(), 0.0, 0.0);
        for bin in self.filled() {
            farthest = bin.farthest.sqrt();
            let nearest =
                f64::from_bits(bin.farthest.to_bits() >> (52 - BITS) << (52 - BITS)).sqrt();
            while let share @ ..1.0 = (quantiles.len() as f64 * step - below) / bin.weight as f64 {
                quantiles.push(nearest + share * (farthest - nearest));
            }
            below += bin.weight as f64;
        }
        quantiles.resize(QUANTILE_STEPS + 1, farthest);
        quantiles
    }

    /// The distance within which all rows but the farthest lie.
    fn last_but_one(&self) -> f64 {
        let mut left = self.rows();
        let mut reached = self.filled().skip_while(|bin| {
            left -= bin.rows;
            left > 1
        });
        reached.next().map_or(0.0, |bin| bin.farthest.sqrt())
    }

    /// The distance of the farthest row before the first gap that would make the next an outlier.
    pub fn radius(&self) -> f64 {
        let median = self.quantile(0.5);
        let fence = median + FENCE * (self.quantile(0.75) - median);
        let fence = fence.max(self.quantile(1.0 - MOST_STRAYS).min(self.last_but_one()));
        let mut radius = 0.0;
        for distance in self.filled().map(|bin| bin.farthest.sqrt()) {
            if distance > fence.max(OUTLIER_FACTOR * radius) {
                break;
            }
            radius = distance;
        }
        radius
    }
}

impl<const BITS: u32> Merge for Shells<BITS> {
    fn merge(&mut self, other: Self) {
        other.filled().for_each(|&bin| self.add_bin(bin));
    }
}

/// The root mean squared distance of the rows within their clusters' radii, to within a bin.
pub(crate) fn typical_distance<'a, const BITS: u32>(
    clusters: impl Iterator<Item = &'a Shells<BITS>>,
) -> f64 {
    let (mut squares, mut weight) = (0.0, 0.0);
    for histogram in clusters {
        let radius = histogram.radius();
        for bin in histogram.filled().take_while(|bin| bin.farthest.sqrt() <= radius) {
            squares += bin.weight as f64 * bin.farthest;
            weight += bin.weight as f64;
        }
    }
    (squares / weight).sqrt()
}
