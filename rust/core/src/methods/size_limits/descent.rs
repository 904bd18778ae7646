//! Lloyd steps in a market.

use super::Priced;
use super::market::{Market, STALE_IMBALANCE};
use super::transport::Assignment;
use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::matrix::Matrix;
use crate::tuning::momentum;

/// Lists are made anew once this share of the rows has moved.
const STALE_LISTS: f64 = 0.02;

/// With no more features, rows have few neighbouring clusters.
pub(super) const FEW_FEATURES: usize = 12;

/// A descent leaves off once a step gains less than this share of what it has.
const FADED: f64 = 0.03;

/// A smaller share of the error is rounding.
pub(super) const ROUNDING: f64 = 1e-13;

/// An approach ends after so many steps, or when one gains less than this share of the error.
const MOST_STEPS: usize = 30;
const APPROACH_TOLERANCE: f64 = 1e-4;

/// While little is misplaced, it makes lists anew only once in so many steps.
const STEPS_PER_LISTING: usize = 3;

/// Fixed rows would answer to the prices too, so beside them it takes few.
const STEPS_BESIDE_FIXED: usize = 2;

/// A cluster of this many times its bound has a mean that would draw yet more rows.
const SWOLLEN: i64 = 3;

/// The largest share of its cluster that a row is taken to have.
const MOST_PULL: f64 = 0.25;

/// How a descent ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Converged,
    /// So many rows have moved that other rows may matter now, or so few that fewer would do.
    Outgrown,
    /// The rows that are here could not fill the clusters.
    Unbalanced,
}

/// The means, carried on past the step that they have made since `before`.
fn ahead(means: &Matrix, before: &Matrix, good_steps: f64) -> Matrix {
    let (mut centres, mut step) = (means.clone(), means.clone());
    add_scaled(step.values_mut(), before.values(), -1.0);
    add_scaled(centres.values_mut(), step.values(), momentum(good_steps));
    centres
}

impl Market<'_> {
    /// Steps in which the prices only near the balance. Centres and prices are then learnt together, and no
    /// price goes so far that the next step has to undo it.
    pub fn approach(&mut self, priced: &mut Priced) -> Result<()> {
        let (mut before, mut error) = (priced.centres.clone(), f64::INFINITY);
        let (mut good_steps, mut has_waited, mut listed_misplaced) = (0.0, false, 1.0);
        for step in 0..if self.band.is_some() { STEPS_BESIDE_FIXED } else { MOST_STEPS } {
            let last = std::mem::take(&mut self.assignment);
            if listed_misplaced < 2.0 * STALE_IMBALANCE && step % STEPS_PER_LISTING > 0 {
                self.measure(&priced.centres)?
            } else {
                self.relist(priced)?
            }
            let raised = self.discount_pulls(&last);
            let misplaced = self.shipping().nudge(&mut priced.prices, self.executor)?;
            listed_misplaced = if step % STEPS_PER_LISTING == 0 {
                misplaced
            } else {
                listed_misplaced.max(misplaced)
            };
            self.assignment = self.shipping().cheapest(&priced.prices);
            raised.into_iter().for_each(|(place, distance)| self.offers[place].distance = distance);
            let is_swollen =
                self.assignment.sizes.iter().any(|size| size / SWOLLEN > self.bounds.most);
            has_waited = is_swollen && !has_waited;
            if has_waited {
                (self.assignment, good_steps) = (last, 0.0);
                continue;
            }
            let (means, new_error) = self.recentre();
            if (error - new_error).abs() < APPROACH_TOLERANCE * new_error
                && misplaced < STALE_IMBALANCE
            {
                break;
            }
            priced.centres = ahead(&means, &before, good_steps);
            good_steps = if misplaced < 2.0 * STALE_IMBALANCE { good_steps + 1.0 } else { 0.0 };
            (before, error) = (means, new_error);
        }
        Ok(())
    }

    /// Without its own pull on its centre a row is freer to leave, as under Hartigan's rule. Returns the place
    /// and the true distance of each offer that was raised.
    fn discount_pulls(&mut self, last: &Assignment) -> Vec<(usize, f64)> {
        let mut raised = Vec::new();
        for (row, &label) in last.labels.iter().enumerate() {
            let pull =
                (self.weights[row] as f64 / last.sizes[label as usize] as f64).min(MOST_PULL);
            if let Some(place) = self.shipping().place(row, label) {
                raised.push((place, self.offers[place].distance));
                self.offers[place].distance *= (1.0 + pull) / (1.0 - pull);
            }
        }
        raised
    }

    /// Balanced steps with momentum, until one gains no more than this share of the error. With `may_leave`, it
    /// also ends when another set of rows would serve better. Returns the error too, and how many rows moved.
    /// The market is left as it is at `priced`.
    pub fn descend(
        &mut self,
        priced: &mut Priced,
        tolerance: f64,
        may_leave: bool,
    ) -> Result<(Ending, f64, usize)> {
        if !self.balance(priced, true)? {
            return Ok((Ending::Unbalanced, f64::INFINITY, 0));
        }
        let (rows, first_labels) = (self.weights.len(), self.assignment.labels.clone());
        let (mut means, mut error) = self.recentre();
        let (first_error, mut listed_at) = (error, first_labels.clone());
        let (mut before, mut good_steps, mut relists) = (means.clone(), 0.0, false);
        loop {
            let mut trial = Priced {
                centres: ahead(&means, &before, good_steps),
                prices: priced.prices.clone(),
            };
            let is_balanced = self.balance(&mut trial, relists)?;
            let (new_means, new_error) = self.recentre();
            let labels = &self.assignment.labels;
            let moved_since =
                |old: &[u32]| labels.iter().zip(old).filter(|(new, old)| new != old).count();
            let (is_fresh, gain) = (relists || self.lists_all(), error - new_error);
            let gains = is_balanced && gain > tolerance.max(ROUNDING) * error;
            if relists {
                listed_at.clone_from(labels);
            }
            // With few features, lists change slowly.
            let stale = if means.width() > FEW_FEATURES { STALE_LISTS } else { 8.0 * STALE_LISTS };
            relists = moved_since(&listed_at) as f64 > stale * rows as f64;
            if !gains && good_steps > 0.0 {
                good_steps = 0.0;
                continue;
            }
            *priced = trial;
            let moved = moved_since(&first_labels);
            // Steps fade once the rows that could move here have, while others still might.
            let is_fading = moved > rows / 32 && gain < FADED * (first_error - new_error);
            // A new market would lack the tails.
            let may_leave = may_leave && (self.band.is_some() || !self.has_tails());
            let is_crowded = self.band.is_some() && moved > rows / 4;
            if gains && may_leave && !is_fresh && is_fading {
                relists = true;
            } else if !is_balanced || (gains && may_leave && (is_crowded || is_fading)) {
                return Ok((Ending::Outgrown, if is_balanced { new_error } else { error }, moved));
            }
            // The next pass on the table checks the lists of a part of it.
            if !gains && (is_fresh || tolerance > 0.0 || self.band.is_some()) {
                return Ok((Ending::Converged, new_error, moved));
            }
            (before, means, error) = (means, new_means, new_error);
            (good_steps, relists) = if gains { (good_steps + 1.0, relists) } else { (0.0, true) };
        }
    }
}
