//! Nearly the right prices, from steps that move many rows at once. Paths would move them one by one.
//!
//! Each cluster's step grows while its size is off the same way, and is halved when it overshoots, as in
//! Riedmiller and Braun's resilient propagation.

use super::super::lists::HEAD;
use super::Shipping;
use crate::error::Result;
use crate::runtime::Executor;

const STEPS: usize = 12;
const GROWTH: f64 = 1.3;

/// A price falls by at most this share of what the costs in a list differ by, since rows that do not list the
/// cluster would come too. It may rise the second figure's times as far.
const REACH: f64 = 0.3;
const RISING: f64 = 4.0;

/// Paths are quicker once no more than these rows for each cluster are misplaced, and this share of all.
const FEW_ROWS: f64 = 0.75;
const SMALL_SHARE: f64 = 0.015;

fn misplaced(excesses: &[f64]) -> f64 {
    excesses.iter().map(|excess| excess.abs()).sum::<f64>() / 2.0
}

impl Shipping<'_> {
    /// The share of the weight that is not where it should be, at these prices.
    pub fn misplaced(&self, prices: &[f64]) -> f64 {
        misplaced(&self.excesses(prices))
    }

    fn excesses(&self, prices: &[f64]) -> Vec<f64> {
        let excess = |(&size, &price)| self.bounds.share(size - self.bounds.quota(size, price));
        self.cheapest(prices).sizes.iter().zip(prices).map(excess).collect()
    }

    /// Returns the share of the weight that was misplaced before.
    pub fn nudge(&self, prices: &mut [f64], executor: &Executor) -> Result<f64> {
        let (bounds, k, mut last) = (self.bounds, prices.len(), self.excesses(prices));
        let (first, row) =
            (misplaced(&last), bounds.share(self.weights.iter().sum()) / self.weights.len() as f64);
        let enough = (FEW_ROWS * k as f64 * row).min(SMALL_SHARE);
        if first <= 2.0 * enough && last.iter().all(|&excess| excess <= bounds.share(bounds.most)) {
            return Ok(first);
        }
        // A mean of roots is not swayed by a few far rows.
        let mut beside = vec![(0.0, 0.0); k];
        for list in self.lists().map(|list| &list[..list.len().min(HEAD)]) {
            let costs = list.iter().map(|offer| offer.distance + prices[offer.cluster as usize]);
            let spread = costs.clone().fold(f64::MIN, f64::max) - costs.fold(f64::MAX, f64::min);
            for offer in list {
                let (spreads, count) = &mut beside[offer.cluster as usize];
                (*spreads, *count) = (*spreads + spread.sqrt().sqrt(), *count + 1.0);
            }
        }
        let reaches = Vec::from_iter(
            beside.iter().map(|(spreads, count)| REACH * (spreads / f64::max(*count, 1.0)).powi(4)),
        );
        let ranges = Vec::from_iter(
            prices
                .iter()
                .zip(&reaches)
                .map(|(price, reach)| (price - reach, price + RISING * reach)),
        );
        let first_step =
            |(reach, excess): (&f64, &f64)| reach * (k as f64 * excess.abs()).clamp(0.02, 0.5);
        let mut steps = Vec::from_iter(reaches.iter().zip(&last).map(first_step));
        let (mut trial, mut least) = (prices.to_vec(), first);
        for _ in 0..STEPS {
            executor.check()?;
            for (((price, step), range), &excess) in trial
                .iter_mut()
                .zip(&steps)
                .zip(&ranges)
                .zip(&last)
                .filter(|(_, excess)| **excess != 0.0)
            {
                let new = (*price + step.copysign(excess)).max(range.0).min(range.1);
                *price = if new * *price < 0.0 && !bounds.are_equal { 0.0 } else { new };
            }
            let now = self.excesses(&trial);
            for ((step, now), last) in steps.iter_mut().zip(&now).zip(&last) {
                *step *= if now * last > 0.0 {
                    GROWTH
                } else if now * last < 0.0 {
                    0.5
                } else {
                    1.0
                };
            }
            last = now;
            if misplaced(&last) < least {
                least = misplaced(&last);
                prices.copy_from_slice(&trial);
            }
            if least <= enough {
                break;
            }
        }
        Ok(first)
    }
}
