//! The convex mix of the prototypes that is nearest to a row.
//!
//! With `qᵢ = pᵢ - x`, the mix minimises `|Σ aᵢqᵢ|²` over the simplex. Minimising
//! `|Σ bᵢqᵢ|² + s·(1 - Σ bᵢ)²` over `b ≥ 0` gives a multiple of the same weights for any `s > 0`.
//! That is non-negative least squares, solved here by the active sets of Lawson and Hanson.

#[cfg(test)]
mod tests;

use crate::kernel::algebra::subtract_mix;
use crate::kernel::distance::{complete_squared, nearest, squared};
use crate::kernel::matrix::{Matrix, by_coordinates};
use crate::kernel::simd::dispatch;
use crate::runtime::memory;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// A prototype that improves the fit, or adds a direction, by less than this share is left out.
const NEGLIGIBLE: f64 = 1e-13;

/// A row within this squared distance is on a prototype. Any nearer, the scale would overflow.
const ON_PROTOTYPE: f64 = 1e-250;

/// Squared distances that differ by more than this factor lose too many digits in each other's sum.
const UNLIKE: f64 = 1e7;

const SLOW_VALUES: usize = 1 << 12;

/// Each step adds one prototype and may drop some. Only rounding could take this many per prototype.
const MOST_STEPS: usize = 4;

/// Prototypes in the order of their coordinates, so that no mix depends on how they are numbered.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mixer {
    points: Matrix,
    /// The number that each was given by.
    numbers: Vec<usize>,
    /// Each prototype's squared distances to the others, found when they are first needed.
    #[serde(skip)]
    apart: OnceLock<Vec<OnceLock<Vec<f64>>>>,
}

impl Mixer {
    pub fn new(points: &Matrix) -> Self {
        let mut numbers = Vec::from_iter(0..points.len());
        numbers.sort_by(|&a, &b| by_coordinates(&points[a], &points[b]));
        Mixer { points: points.select(&numbers), numbers, apart: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Whether one row's mix takes long enough to look out for Ctrl-C.
    pub fn is_slow(&self) -> bool {
        self.len() * (self.len() + self.points.width()) > SLOW_VALUES
    }

    fn apart(&self, point: usize) -> &[f64] {
        let distances =
            || memory::collect(self.points.rows().map(|other| squared(&self.points[point], other)));
        self.apart.get_or_init(|| vec![OnceLock::new(); self.len()])[point].get_or_init(distances)
    }

    pub fn solver(&self) -> Solver<'_> {
        let zeros = || vec![0.0; self.len()];
        Solver {
            mixer: self,
            weights: zeros(),
            residual: vec![0.0; self.points[0].len()],
            incomplete: Vec::new(),
            unlike: Vec::new(),
            to_row: zeros(),
            slopes: zeros(),
            trial: zeros(),
            active: Vec::new(),
            displaced: Vec::new(),
            factor: Vec::new(),
            products: Vec::new(),
            scale: 1.0,
        }
    }
}

/// Finds one row's mix at a time, and holds the last.
pub(crate) struct Solver<'a> {
    mixer: &'a Mixer,
    weights: Vec<f64>,
    residual: Vec<f64>,
    /// Empty unless the row has gaps, and then NaN in just those.
    incomplete: Vec<f64>,
    /// The row, if some prototypes are so much farther than others that products must come from it.
    unlike: Vec<f64>,
    /// `|qᵢ|²`, perhaps less a constant.
    to_row: Vec<f64>,
    /// `1/2s`.
    scale: f64,
    slopes: Vec<f64>,
    trial: Vec<f64>,
    active: Vec<usize>,
    /// Active prototypes that wait to be factored again.
    displaced: Vec<usize>,
    /// The rows of the active prototypes in `A = qᵢ·qⱼ/s + 1`.
    products: Vec<f64>,
    /// The Cholesky factor of the active part of `A`, row after row, with its diagonal inverted.
    factor: Vec<f64>,
}

impl Solver<'_> {
    /// Finds a row's mix. Features that the row lacks are left out.
    pub fn solve(&mut self, row: &[f64]) -> &mut Self {
        self.incomplete.clear();
        let (points, to_row) = (self.mixer.points.rows(), self.to_row.iter_mut());
        dispatch!(s => for (to, point) in to_row.zip(points) {
            *to = complete_squared(s, row, point);
        });
        if self.to_row[0].is_nan() {
            self.incomplete.extend_from_slice(row);
            for (to, point) in self.to_row.iter_mut().zip(self.mixer.points.rows()) {
                *to = squared(row, point);
            }
        }
        let mut weights = std::mem::take(&mut self.weights);
        weights.fill(0.0);
        self.truncate(0);
        self.find_weights(row, &mut weights);
        self.weights = weights;
        self
    }

    /// The prototypes that have a positive weight, with that weight.
    pub fn parts(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        let parts = self.active.iter().map(|&at| (self.mixer.numbers[at], self.weights[at]));
        parts.filter(|&(_, weight)| weight > 0.0)
    }

    /// Writes every prototype's weight.
    pub fn write_weights(&self, out: &mut [f64]) {
        out.fill(0.0);
        self.parts().for_each(|(prototype, weight)| out[prototype] = weight);
    }

    /// The prototype with the largest weight. A tie goes to the smaller coordinates.
    pub fn largest(&self) -> usize {
        let by_weight =
            |a: &usize, b: &usize| self.weights[*a].total_cmp(&self.weights[*b]).then(b.cmp(a));
        self.mixer.numbers[self.active.iter().copied().max_by(by_weight).unwrap_or(0)]
    }

    /// Returns the squared distance from the same row to its mix, and keeps their difference.
    pub fn measure(&mut self, row: &[f64]) -> f64 {
        let parts = self.active.iter().map(|&at| (&self.mixer.points[at], self.weights[at]));
        subtract_mix(row, parts, &mut self.residual)
    }

    /// The row's squared distance to its farthest prototype.
    pub fn reach(&self) -> f64 {
        self.to_row.iter().fold(0.0, |most, &squared| if squared > most { squared } else { most })
    }

    /// What `measure` kept: the row less its mix, with 0 in its gaps.
    pub fn residual(&self) -> &[f64] {
        &self.residual
    }

    fn nearest(&self) -> usize {
        let by_distance = |a: &usize, b: &usize| self.to_row[*a].total_cmp(&self.to_row[*b]);
        (0..self.to_row.len()).min_by(by_distance).unwrap_or(0)
    }

    /// From far away the prototypes seem equally far. Their differences alone decide the mix, so those are
    /// found directly, and added to a smaller constant.
    fn draw_nearer(&mut self, row: &[f64]) {
        let points = &self.mixer.points;
        let first = nearest(row, points, 0..points.len());
        let span = 4.0 * self.mixer.apart(first).iter().fold(0.0, |most, &apart| apart.max(most));
        if self.to_row[first] <= UNLIKE * span {
            return;
        }
        for (to, point) in self.to_row.iter_mut().zip(points.rows()) {
            let terms = point.iter().zip(&points[first]).zip(row).filter(|(_, x)| !x.is_nan());
            let farther: f64 =
                terms.map(|((p, first), x)| (p - first) * (p + first - 2.0 * x)).sum();
            // A prototype that is farther by the squared diameter gets no weight, however far it is.
            *to = UNLIKE * span + farther.min(2.0 * span);
        }
    }

    fn find_weights(&mut self, row: &[f64], weights: &mut [f64]) {
        let mut entrant = self.nearest();
        let (least, most) = (self.to_row[entrant], self.reach());
        self.unlike.clear();
        if most > UNLIKE * least {
            self.unlike.extend_from_slice(row);
        } else if weights.len() > 1 && (most - least) * UNLIKE.sqrt() < 4.0 * least {
            self.draw_nearer(row);
            entrant = self.nearest();
        }
        if self.to_row[entrant] < ON_PROTOTYPE {
            self.active.push(entrant);
            weights[entrant] = 1.0;
            return;
        }
        self.scale = 0.5 / self.to_row[entrant];
        for _ in 0..MOST_STEPS * weights.len() {
            if !self.activate(entrant) {
                break;
            }
            self.descend(weights);
            let Some(steepest) = self.steepest(weights) else { break };
            entrant = steepest;
        }
        let total: f64 = weights.iter().sum();
        self.active.iter().for_each(|&at| weights[at] /= total);
    }

    /// Appends a prototype's row of `A` to `products`.
    fn extend_products(&mut self, entrant: usize) {
        let (own, scale, points) = (self.to_row[entrant], self.scale, &self.mixer.points);
        let product = |(to_row, apart): (&f64, f64)| (own + to_row - apart) * scale + 1.0;
        memory::reserve(&mut self.products, self.to_row.len());
        if !self.unlike.is_empty() {
            return self.products.extend(points.rows().map(|other| {
                let terms = points[entrant].iter().zip(other).zip(&self.unlike);
                let present = terms.filter(|(_, x)| !x.is_nan());
                present.map(|((a, b), x)| (a - x) * (b - x)).sum::<f64>() * 2.0 * scale + 1.0
            }));
        }
        if self.incomplete.is_empty() {
            let apart = self.mixer.apart(entrant).iter().copied();
            return self.products.extend(self.to_row.iter().zip(apart).map(product));
        }
        // The entrant takes the row's gaps, which distances then pass over.
        for (value, point) in self.incomplete.iter_mut().zip(&points[entrant]) {
            *value = if value.is_nan() { *value } else { *point };
        }
        let apart = points.rows().map(|other| squared(&self.incomplete, other));
        self.products.extend(self.to_row.iter().zip(apart).map(product));
    }

    /// The prototype whose weight, raised from zero, improves the fit most: where `1 - A·b` is largest.
    fn steepest(&mut self, weights: &[f64]) -> Option<usize> {
        self.slopes.fill(1.0);
        for (&member, products) in self.active.iter().zip(self.products.chunks_exact(weights.len()))
        {
            for (slope, product) in self.slopes.iter_mut().zip(products) {
                *slope -= weights[member] * product;
            }
        }
        self.active.iter().for_each(|&member| self.slopes[member] = 0.0);
        let mut steepest = None;
        let mut bar = NEGLIGIBLE;
        for (prototype, &slope) in self.slopes.iter().enumerate() {
            if slope > bar {
                (steepest, bar) = (Some(prototype), slope);
            }
        }
        steepest
    }

    /// Solves `A·b = 1` on the active set into `trial`, by forward and back substitution.
    fn solve_active(&mut self) {
        let trial = &mut self.trial[..self.active.len()];
        let row_of = |i: usize| &self.factor[i * (i + 1) / 2..][..=i];
        for i in 0..trial.len() {
            let row = row_of(i);
            let known: f64 = row[..i].iter().zip(trial.iter()).map(|(a, b)| a * b).sum();
            trial[i] = (1.0 - known) * row[i];
        }
        for i in (0..trial.len()).rev() {
            let row = row_of(i);
            trial[i] *= row[i];
            (0..i).for_each(|j| trial[j] -= row[j] * trial[i]);
        }
    }

    fn truncate(&mut self, len: usize) {
        self.active.truncate(len);
        self.products.truncate(len * self.to_row.len());
        self.factor.truncate(len * (len + 1) / 2);
    }

    /// Adds a prototype to the active set, unless it lies in the span of the others.
    fn activate(&mut self, entrant: usize) -> bool {
        let len = self.active.len();
        let start = self.factor.len();
        memory::reserve(&mut self.factor, len + 1);
        self.extend_products(entrant);
        let products = &self.products[len * self.to_row.len()..];
        let mut rest = products[entrant];
        for (i, &member) in self.active.iter().enumerate() {
            let above = &self.factor[i * (i + 1) / 2..][..=i];
            let known: f64 = above.iter().zip(&self.factor[start..]).map(|(a, b)| a * b).sum();
            let value = (products[member] - known) * above[i];
            self.factor.push(value);
            rest -= value * value;
        }
        if rest > NEGLIGIBLE * products[entrant] {
            self.factor.push(rest.sqrt().recip());
            self.active.push(entrant);
        } else {
            self.truncate(len);
        }
        self.active.len() > len
    }

    /// Moves the weights to the best fit on the active set, dropping those that reach zero.
    fn descend(&mut self, weights: &mut [f64]) {
        loop {
            self.solve_active();
            let trial = &self.trial[..self.active.len()];
            let falling = (0..trial.len()).filter(|&i| trial[i] < 0.0);
            let steps = falling
                .map(|i| (i, weights[self.active[i]] / (weights[self.active[i]] - trial[i])));
            let Some((blocker, step)) = steps.min_by(|a, b| a.1.total_cmp(&b.1)) else {
                return self
                    .active
                    .iter()
                    .zip(trial)
                    .for_each(|(&member, value)| weights[member] = *value);
            };
            for (&member, value) in self.active.iter().zip(trial) {
                weights[member] = (weights[member] + step * (*value - weights[member])).max(0.0);
            }
            weights[self.active[blocker]] = 0.0;
            self.displaced.extend(self.active.drain(blocker + 1..).rev());
            self.truncate(blocker);
            while let Some(member) = self.displaced.pop() {
                if !self.activate(member) {
                    weights[member] = 0.0;
                }
            }
        }
    }
}
