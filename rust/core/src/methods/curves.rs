//! Learning each column's curve under `Scale::Auto`, from a sample that does not depend on row order.

use crate::error::Result;
use crate::limits::MAX_MAGNITUDE;
use crate::sampling::bottom_k::BottomK;
use crate::stats::scaling::Spread;
use crate::stats::scan::TableStats;
use crate::table::{Curve, Scale, Table, role};
use crate::tuning::sampling::MOST_VALUES;
use std::f64::consts::SQRT_2;

/// The rows that the curves of `Scale::Auto` are learnt from. Their medians are then within about a
/// fiftieth of a standard deviation.
const CURVE_ROWS: usize = 8192;

/// The standard deviation of a normal distribution, over its median absolute deviation.
const NORMAL_SPREAD: f64 = 1.4826;

/// A second spread is the range without this share at each end, over its length in a normal distribution.
/// It keeps the bend from squeezing a sizeable group that lies apart towards the main one.
const TAIL_SHARE: f64 = 0.15;
const NORMAL_RANGE: f64 = 2.0729;

/// A fence lies this far, after the bend, past all but this share of the weight on its side.
const FENCE_MARGIN: f64 = 0.5;
const OUTSIDE_SHARE: f64 = 0.005;

/// A bent column has a standard deviation of about 1, unless nearly all its values are the same.
/// Standardising would then let the few others outweigh every other column. The same holds for the
/// steps of a short scale.
const LEAST_DEVIATION: f64 = 0.3;

/// A scale such as a rating from 0 to 10 has no tail to tame, so its steps stay equal.
const MOST_STEPS: usize = 10;
/// A value may miss its step by this share of one, as tenths in `f32` do.
const OFF_STEP: f64 = 1e-4;

/// Sums of weights may miss an exact half by this share.
const ROUNDING: f64 = 1e-9;

/// Each column's curve, and how to find its spread after that. The table must be as a scan of its input
/// values left it.
pub(super) fn learn(
    table: &mut Table,
    stats: &TableStats,
    scales: &[Scale],
) -> Result<Vec<(Curve, Spread)>> {
    let bottom_k = BottomK::take(table, role::MEMBER, 1)?;
    let size = CURVE_ROWS.min(MOST_VALUES / table.width());
    let sample = bottom_k.uniform_sample(table, stats, size)?;
    // A row of weight 3 counts as three rows.
    let rows = (stats.total_weight() / table.space.weight_unit).max(stats.members.rows as f64);
    let rows_per_weight = rows.min(size as f64) / sample.weights.iter().sum::<f64>();
    let curve = |j: usize| match scales[j] {
        Scale::Auto => {
            let values =
                sample.rows.rows().map(|row| row[j] + 0.0).zip(sample.weights.iter().copied());
            let present = Distribution::new(values.filter(|(value, _)| !value.is_nan()));
            let ends = [stats.range.low[j], stats.range.high[j]];
            present.curve(ends, rows_per_weight * present.weight())
        }
        Scale::Log => (Curve::Log, Spread::under(Scale::Log)),
        scale => (Curve::Straight, Spread::under(scale)),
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

    /// `ends` are those of the whole column, and the values stand for this many `rows`.
    fn curve(&self, ends: [f64; 2], rows: f64) -> (Curve, Spread) {
        let range = ends[1] - ends[0];
        let can_stay = ends.iter().all(|end| end.abs() <= MAX_MAGNITUDE);
        let steps = (1..=MOST_STEPS).find(|&steps| can_stay && self.lies_on_steps(ends, steps));
        let spread = match steps {
            None => return (self.bend(range, rows), Spread::Deviation(LEAST_DEVIATION)),
            // Two values are then as far apart as two levels of a category.
            Some(1) => Spread::Given(range / SQRT_2),
            Some(steps) => Spread::Deviation(LEAST_DEVIATION * range / steps as f64),
        };
        (Curve::Between { ends }, spread)
    }

    /// Whether so many equal steps from end to end meet each value, and no two at once.
    fn lies_on_steps(&self, [low, high]: [f64; 2], steps: usize) -> bool {
        let mut last = (low, 0.0);
        self.0.iter().map(|&(value, _)| value).chain([high]).all(|value| {
            let place = (value - low) / (high - low) * steps as f64;
            let before = std::mem::replace(&mut last, (value, place.round()));
            value == before.0 || (place - last.1).abs() <= OFF_STEP && last.1 != before.1
        })
    }

    fn bend(&self, whole_range: f64, rows: f64) -> Curve {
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
        let spread = match spread.max(range / NORMAL_RANGE) {
            0.0 => whole_range.max(f64::MIN_POSITIVE),
            spread => spread,
        };
        let spread = spread.min(f64::MAX);
        let unfenced = Curve::Bend { centre, spread, fences: [f64::MIN, f64::MAX] };
        // However short the table, one stray row must not set a fence.
        let outside = OUTSIDE_SHARE.max(1.5 / rows).min(0.5);
        let [low, high] = [outside, 1.0 - outside].map(|share| unfenced.at(self.quantile(share)));
        Curve::Bend { centre, spread, fences: [low - FENCE_MARGIN, high + FENCE_MARGIN] }
    }

    fn weight(&self) -> f64 {
        self.0.iter().map(|(_, weight)| weight).sum()
    }

    fn median(&self) -> f64 {
        self.quantile(0.5 - ROUNDING).midpoint(self.quantile(0.5 + ROUNDING))
    }

    /// The least value with this share of the weight at or below it, or 0 if there is none.
    fn quantile(&self, share: f64) -> f64 {
        let mut left = share * self.weight();
        let reached = self.0.iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        reached.map_or(0.0, |&(value, _)| value)
    }
}
