//! The convex mix of the prototypes that is nearest to a row.
//!
//! With `qᵢ = pᵢ - x`, the mix minimises `|Σ aᵢqᵢ|²` over the simplex. Minimising
//! `|Σ bᵢqᵢ|² + s·(1 - Σ bᵢ)²` over `b ≥ 0` gives a multiple of the same weights for any `s > 0`.
//! That is non-negative least squares, solved here by the active sets of Lawson and Hanson.

use crate::kernel::algebra::dot;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::memory;
use std::sync::OnceLock;

/// The solver keeps tables of clusters × clusters.
pub(super) const MAX_PROTOTYPES: usize = 4096;

/// A prototype that improves the fit, or adds a direction, by less than this share is left out.
const NEGLIGIBLE: f64 = 1e-13;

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
            reach: zeros(),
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
    reach: Vec<f64>,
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
            let present =
                Vec::from_iter((0..self.mixer.points.width()).filter(|&j| !row[j].is_nan()));
            let keep = |values: &[f64]| Vec::from_iter(present.iter().map(|&j| values[j]));
            let points = Matrix::from_rows(present.len(), self.mixer.points.rows().map(keep));
            let row = Matrix::from_flat(present.len(), &keep(row));
            return Mixer::new(&points).solver().solve(&row[0], weights);
        }
        self.reach
            .iter_mut()
            .zip(self.mixer.points.rows())
            .for_each(|(to, point)| *to = squared(row, point));
        let mut entrant = (0..weights.len())
            .min_by(|&a, &b| self.reach[a].total_cmp(&self.reach[b]))
            .unwrap_or(0);
        weights.fill(0.0);
        // The row is on a prototype, or so near that the scale below would overflow.
        if self.reach[entrant] < 1e-250 {
            weights[entrant] = 1.0;
            return;
        }
        self.scale = 0.5 / self.reach[entrant];
        self.truncate(0);
        for _ in 0..4 * weights.len() {
            if !self.admit(entrant) {
                break;
            }
            self.descend(weights);
            // Where `1 - A·b` is positive, raising that weight from zero improves the fit.
            self.slopes.fill(1.0);
            for (&member, products) in
                self.active.iter().zip(self.products.chunks_exact(weights.len()))
            {
                self.slopes
                    .iter_mut()
                    .zip(products)
                    .for_each(|(slope, product)| *slope -= weights[member] * product);
            }
            self.active.iter().for_each(|&member| self.slopes[member] = 0.0);
            let steepest =
                self.slopes.iter().enumerate().fold((0, 0.0), |best, (i, &slope)| {
                    if slope > best.1 { (i, slope) } else { best }
                });
            if steepest.1 <= NEGLIGIBLE {
                break;
            }
            entrant = steepest.0;
        }
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
    }

    fn truncate(&mut self, len: usize) {
        self.active.truncate(len);
        self.products.truncate(len * self.reach.len());
        self.factor.truncate(len * (len + 1) / 2);
    }

    /// Adds a prototype to the active set, unless it lies in the span of the others.
    fn admit(&mut self, entrant: usize) -> bool {
        let (len, start, own) = (self.active.len(), self.factor.len(), self.reach[entrant]);
        memory::reserve(&mut self.products, self.reach.len());
        memory::reserve(&mut self.factor, len + 1);
        let pairs = self.reach.iter().zip(self.mixer.apart(entrant));
        self.products.extend(pairs.map(|(reach, apart)| (own + reach - apart) * self.scale + 1.0));
        let products = &self.products[len * self.reach.len()..];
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
            let trial = &mut self.trial[..self.active.len()];
            for i in 0..trial.len() {
                let row = &self.factor[i * (i + 1) / 2..][..=i];
                trial[i] = (1.0
                    - row[..i].iter().zip(trial.iter()).map(|(a, b)| a * b).sum::<f64>())
                    * row[i];
            }
            for i in (0..trial.len()).rev() {
                let row = &self.factor[i * (i + 1) / 2..][..=i];
                trial[i] *= row[i];
                (0..i).for_each(|j| trial[j] -= row[j] * trial[i]);
            }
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
                if !self.admit(member) {
                    weights[member] = 0.0;
                }
            }
        }
    }
}
