//! Learning each column's curve under `Scale::Auto`, from a sample that does not depend on row order.

use crate::error::Result;
use crate::sampling::bottom_k::BottomK;
use crate::stats::scan::TableStats;
use crate::table::{Curve, Scale, Table, role};
use crate::tuning::sampling::{CURVE_ROWS, MOST_VALUES};

/// The standard deviation of a normal distribution, over its median absolute deviation.
const NORMAL_SPREAD: f64 = 1.4826;

/// A second spread is the range without this share at each end, over its length in a normal distribution.
/// It keeps the bend from squeezing a sizeable group that lies apart towards the main one.
const TAIL_SHARE: f64 = 0.15;
const NORMAL_RANGE: f64 = 2.0729;

/// A fence lies this far, after the bend, past all but this share of the weight on its side.
const FENCE_MARGIN: f64 = 0.5;
const OUTSIDE_SHARE: f64 = 0.005;

/// Sums of weights may miss an exact half by this share.
const ROUNDING: f64 = 1e-9;

/// The table must be as a scan of its input values left it.
pub(super) fn learn(table: &mut Table, stats: &TableStats, scales: &[Scale]) -> Result<Vec<Curve>> {
    let bottom_k = BottomK::take(table, role::MEMBER, 1)?;
    let size = CURVE_ROWS.min(MOST_VALUES / table.width());
    let sample = bottom_k.uniform_sample(table, stats, size)?;
    let curve = |j: usize| match scales[j] {
        Scale::Log => Curve::Log,
        Scale::Auto => {
            let values =
                sample.rows.rows().map(|row| row[j] + 0.0).zip(sample.weights.iter().copied());
            let present = Distribution::new(values.filter(|(value, _)| !value.is_nan()));
            present.curve([stats.range.low[j], stats.range.high[j]])
        }
        _ => Curve::Straight,
    };
    let parallel = sample.rows.values().len() > crate::tuning::work::PARALLEL_VALUES;
    table.executor.map(scales.len(), parallel, |j| Ok(curve(j)))
}

/// Values in order, each with its weight.
struct Distribution(Vec<(f64, f64)>);

impl Distribution {
    fn new(values: impl Iterator<Item = (f64, f64)>) -> Distribution {
        let mut values = Vec::from_iter(values);
        values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        Distribution(values)
    }

    /// `ends` are those of the whole column.
    fn curve(&self, ends: [f64; 2]) -> Curve {
        if self.0.iter().all(|(value, _)| ends.contains(value)) {
            return Curve::Between { ends };
        }
        let centre = self.median();
        let deviations = || self.0.iter().map(|&(value, weight)| ((value - centre).abs(), weight));
        let spread = match Distribution::new(deviations()).median() {
            0.0 => {
                Distribution::new(deviations().filter(|&(deviation, _)| deviation > 0.0)).median()
            }
            deviation => NORMAL_SPREAD * deviation,
        };
        let range =
            self.quantile(1.0 - TAIL_SHARE + ROUNDING) - self.quantile(TAIL_SHARE - ROUNDING);
        let spread = spread.max(range / NORMAL_RANGE);
        if spread == 0.0 {
            return Curve::Between { ends };
        }
        let unfenced = Curve::Bend { centre, spread, fences: [f64::MIN, f64::MAX] };
        // However short the table, one stray row must not set a fence.
        let outside = OUTSIDE_SHARE.max(1.5 / self.0.len() as f64).min(0.5);
        let [low, high] = [outside, 1.0 - outside].map(|share| unfenced.at(self.quantile(share)));
        Curve::Bend { centre, spread, fences: [low - FENCE_MARGIN, high + FENCE_MARGIN] }
    }

    fn median(&self) -> f64 {
        self.quantile(0.5 - ROUNDING).midpoint(self.quantile(0.5 + ROUNDING))
    }

    /// The least value with this share of the weight at or below it, or 0 if there is none.
    fn quantile(&self, share: f64) -> f64 {
        let mut left = share * self.0.iter().map(|(_, weight)| weight).sum::<f64>();
        let reached = self.0.iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        reached.map_or(0.0, |&(value, _)| value)
    }
}
