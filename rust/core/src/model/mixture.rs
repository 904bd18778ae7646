//! The convex mix of the prototypes that is nearest to a row.
//!
//! With `qᵢ = pᵢ - x`, the mix minimises `|Σ aᵢqᵢ|²` over the simplex. Minimising
//! `|Σ bᵢqᵢ|² + s·(1 - Σ bᵢ)²` over `b ≥ 0` gives a multiple of the same weights for any `s > 0`.
//! That is non-negative least squares, solved here by the active sets of Lawson and Hanson.

use crate::kernel::algebra::dot;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::runtime::memory;
use std::sync::OnceLock;

/// The solver keeps tables of clusters × clusters.
pub(super) const MAX_PROTOTYPES: usize = 4096;

/// A prototype that improves the fit, or adds a direction, by less than this share is left out.
const NEGLIGIBLE: f64 = 1e-13;

/// A row within this squared distance is on a prototype. Any nearer, the scale would overflow.
const ON_PROTOTYPE: f64 = 1e-250;

/// Each step adds one prototype and may drop some. Only rounding could take this many per prototype.
const MOST_STEPS: usize = 4;

pub(super) struct Mixer<'a> {
    points: &'a Matrix,
    /// Each prototype's squared distances to the others, found when they are first needed.
    apart: Vec<OnceLock<Vec<f64>>>,
}

impl<'a> Mixer<'a> {
    pub fn new(points: &'a Matrix) -> Self {
        Mixer { points, apart: vec![OnceLock::new(); points.len()] }
    }

    fn apart(&self, point: usize) -> &[f64] {
        let distances =
            || memory::collect(self.points.rows().map(|other| squared(&self.points[point], other)));
        self.apart[point].get_or_init(distances)
    }

    pub fn solver(&self) -> Solver<'_> {
        let zeros = || vec![0.0; self.points.len()];
        Solver {
            mixer: self,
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

pub(super) struct Solver<'a> {
    mixer: &'a Mixer<'a>,
    /// `|qᵢ|²`.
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
    /// Writes the weights for a row. Features that the row lacks are left out.
    pub fn solve(&mut self, row: &[f64], weights: &mut [f64]) {
        if dot(row, row).is_nan() {
            return self.solve_partial(row, weights);
        }
        self.to_row
            .iter_mut()
            .zip(self.mixer.points.rows())
            .for_each(|(to, point)| *to = squared(row, point));
        let mut entrant = (0..weights.len())
            .min_by(|&a, &b| self.to_row[a].total_cmp(&self.to_row[b]))
            .unwrap_or(0);
        weights.fill(0.0);
        if self.to_row[entrant] < ON_PROTOTYPE {
            weights[entrant] = 1.0;
            return;
        }
        self.scale = 0.5 / self.to_row[entrant];
        self.truncate(0);
        for _ in 0..MOST_STEPS * weights.len() {
            if !self.activate(entrant) {
                break;
            }
            self.descend(weights);
            let Some(steepest) = self.steepest(weights) else { break };
            entrant = steepest;
        }
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
    }

    fn solve_partial(&self, row: &[f64], weights: &mut [f64]) {
        let present = Vec::from_iter((0..self.mixer.points.width()).filter(|&j| !row[j].is_nan()));
        let keep = |values: &[f64]| Vec::from_iter(present.iter().map(|&j| values[j]));
        let points = Matrix::from_rows(present.len(), self.mixer.points.rows().map(keep));
        let row = Matrix::from_flat(present.len(), &keep(row));
        Mixer::new(&points).solver().solve(&row[0], weights);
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
        let own = self.to_row[entrant];
        memory::reserve(&mut self.products, self.to_row.len());
        memory::reserve(&mut self.factor, len + 1);
        let pairs = self.to_row.iter().zip(self.mixer.apart(entrant));
        self.products
            .extend(pairs.map(|(to_row, apart)| (own + to_row - apart) * self.scale + 1.0));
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
