//! Hartigan's moves on sparse rows.
//!
//! A row's costs need only its products with the clusters' sums, and a move changes only its own features. The rows
//! of a block propose their moves side by side. Those are then made in order, each if it still gains.

use super::players::Players;
use super::products::{Products, Terms};
use super::real::{Real, least, lowest};
use crate::error::Result;
use crate::hartigan::Means;
use crate::kernel::matrix::{Aligned, Matrix};
use crate::kernel::simd::dispatch;
use crate::methods::Progress;
use crate::runtime::{Executor, memory};
use crate::table::{Space, Sphere};

/// `f32` cannot tell the clusters apart if their sum of squares is under this share of the rows' squared lengths.
const CANCELLED: f64 = 1e-3;

/// A sweep has about this many blocks, of up to so many rows. In longer ones more proposals go stale.
const BLOCKS: usize = 48;
const MOST_BLOCK_ROWS: usize = 4096;
const TASK_ROWS: usize = 64;
const PARALLEL_VALUES: usize = 1 << 15;

/// Once a sweep moves under this share of the rows, those nearest to moving play on alone: so many for each that
/// moved, and this share of all.
const FEW_MOVES: f64 = 0.05;
const NEAR_PER_MOVE: usize = 8;
const NEAR_SHARE: f64 = 0.08;
const MOST_NEAR_SWEEPS: usize = 30;

/// The centres' lengths drift too, for every row. That counts as this share of the mean drift.
const SHARED_DRIFT: f32 = 0.1;

/// Each sweep gains, so only rounding could make more.
const MOST_SWEEPS: usize = 5000;

/// How often the sums are made afresh, and the share by which they may then have been off.
const SWEEPS_PER_SUM: usize = 8;
const SLIGHT: f64 = 1e-11;

/// What a row found when it last looked.
#[derive(Clone, Copy, Default)]
struct Verdict {
    /// Where it would gain by going.
    to: Option<u32>,
    stay: f32,
    gap: f32,
    drift: f32,
}

pub(super) struct Game<'a, T: Real> {
    pub players: &'a Players,
    pub executor: &'a Executor<'a>,
    pub labels: Vec<u32>,
    pub products: Products<T>,
    pub weights: Vec<f64>,
    /// The squared length of each sum.
    pub norms: Vec<f64>,
    sizes: Vec<u32>,
    /// The move rule, which needs no points. The padding is infinitely heavy and far.
    rule: Means,
    /// What makes a centre of each sum, and that centre's squared length.
    factors: Vec<f64>,
    centre_norms: Vec<f64>,
    /// Those two and the rule's inverse weights, as a row's first look at all clusters reads them.
    screen: [Aligned<T>; 3],
    verdicts: Vec<Verdict>,
    /// For each feature, how far the moves have taken centres, in all. Only a game that is played out keeps them.
    drifts: Vec<f32>,
    /// Whether no row has moved since the clusters were summed.
    is_fresh: bool,
}

impl<'a, T: Real> Game<'a, T> {
    pub fn new(
        players: &'a Players,
        labels: Vec<u32>,
        clusters: usize,
        executor: &'a Executor<'a>,
    ) -> Self {
        let products = Products::new(&players.rows, clusters, players.width);
        let (stride, sphere) =
            (products.stride(), Sphere::of(&Space::transformed(players.space.transform, 1)));
        let mut rule = Means::new(Matrix::zeros(stride, 1), false, sphere);
        rule.inverse_weight.fill(0.0);
        let (weights, sizes, verdicts) = (
            vec![0.0; clusters],
            vec![0; clusters],
            memory::filled(labels.len(), Verdict::default()),
        );
        let (factors, centre_norms) = (vec![0.0; stride], vec![0.0; stride]);
        let mut screen = [(); 3].map(|()| Aligned::zeros(stride));
        screen[1].fill(T::max_value().sqrt());
        let mut game = Game {
            players,
            executor,
            labels,
            products,
            weights,
            norms: Vec::new(),
            sizes,
            rule,
            factors,
            centre_norms,
            screen,
            verdicts,
            drifts: Vec::new(),
            is_fresh: true,
        };
        game.sum();
        game
    }

    /// Sums the clusters afresh, without the rounding that moves gather. Returns whether that was slight.
    fn sum_again(&mut self) -> bool {
        let before = [self.norms.clone(), self.weights.clone()].concat();
        self.sum();
        self.norms
            .iter()
            .chain(&self.weights)
            .zip(before)
            .all(|(now, before)| (now - before).abs() <= SLIGHT * now)
    }

    fn sum(&mut self) {
        self.products.clear();
        self.weights.fill(0.0);
        self.sizes.fill(0);
        for ((row, weight), &label) in
            self.players.rows.rows().zip(&self.players.weights).zip(&self.labels)
        {
            self.products.add(row, *weight, label as usize);
            self.weights[label as usize] += weight;
            self.sizes[label as usize] += 1;
        }
        (self.norms, self.is_fresh) = (self.products.norms(), true);
        (0..self.weights.len()).for_each(|cluster| self.place_centre(cluster));
    }

    fn place_centre(&mut self, cluster: usize) {
        let size =
            if self.on_sphere() { self.norms[cluster].sqrt() } else { self.weights[cluster] };
        self.rule.inverse_weight[cluster] = size.recip();
        self.factors[cluster] = if size > 0.0 { size.recip() } else { 0.0 };
        self.centre_norms[cluster] =
            self.norms[cluster] * self.factors[cluster] * self.factors[cluster];
        let exact = [&self.factors, &self.centre_norms, &self.rule.inverse_weight[..]];
        self.screen
            .iter_mut()
            .zip(exact)
            .for_each(|(screen, exact)| screen[cluster] = T::of(exact[cluster]));
    }

    fn on_sphere(&self) -> bool {
        self.rule.geometry.sphere().is_some()
    }

    /// How much of its rows' weighted squared lengths a cluster of this weight and this squared sum explains.
    pub fn explained(&self, weight: f64, norm: f64) -> f64 {
        match self.on_sphere() {
            true => 2.0 * norm.max(0.0).sqrt() - weight,
            false => norm / weight.max(f64::MIN_POSITIVE),
        }
    }

    /// The sum of squares.
    pub fn cost(&self) -> f64 {
        self.players.squares()
            - self
                .weights
                .iter()
                .zip(&self.norms)
                .map(|(&weight, &norm)| self.explained(weight, norm))
                .sum::<f64>()
    }

    /// Whether `f32` has too few digits for this game.
    pub fn is_cancelled(&self) -> bool {
        self.cost() < CANCELLED * self.players.squares()
    }

    /// What each row paid to stay, when it last looked.
    pub fn stay_costs(&self) -> Vec<f64> {
        memory::collect(
            self.verdicts
                .iter()
                .zip(&self.players.weights)
                .map(|(verdict, weight)| weight * f64::from(verdict.stay)),
        )
    }

    /// Plays to an equilibrium, or until a sweep gains less than this share of the sum of squares.
    pub fn play(&mut self, tolerance: f64, max_iter: usize) -> Result<Progress> {
        let (len, all) = (self.labels.len(), memory::collect(0..self.labels.len() as u32));
        let mut cost = self.cost();
        self.drifts = memory::zeros(self.players.width);
        for iterations in 1..=max_iter.min(MOST_SWEEPS) {
            let moves = self.sweep(&all)?;
            let is_due = moves == 0 || iterations.is_multiple_of(SWEEPS_PER_SUM);
            let was_exact = self.is_fresh || T::IS_ROUGH || (is_due && self.sum_again());
            let last = std::mem::replace(&mut cost, self.cost());
            if (moves == 0 && was_exact) || (tolerance > 0.0 && last - cost < tolerance * cost) {
                return Ok(Progress { iterations, converged: true });
            }
            if (moves as f64) < FEW_MOVES * len as f64 && iterations < max_iter {
                self.settle(moves)?;
            }
        }
        Ok(Progress { iterations: max_iter.min(MOST_SWEEPS), converged: false })
    }

    /// Sweeps only the rows that are likeliest to move, until none does. Theirs are the smallest gaps for how far
    /// their features have drifted since they last looked.
    fn settle(&mut self, mut moves: usize) -> Result<()> {
        let len = self.labels.len();
        let (count, mut keys) = ((NEAR_SHARE * len as f64) as usize, memory::filled(len, (0.0, 0)));
        for _ in 0..MOST_NEAR_SWEEPS {
            if moves == 0 {
                break;
            }
            let runs = keys.chunks_mut(MOST_BLOCK_ROWS / 8).enumerate();
            self.executor.fold(
                runs,
                self.players.rows.values.len() > PARALLEL_VALUES,
                || (),
                |(), (run, keys)| {
                    for (row, key) in (run * MOST_BLOCK_ROWS / 8..).zip(keys) {
                        *key = (self.drift(row) - self.verdicts[row].drift, row as u32);
                    }
                    Ok(())
                },
            )?;
            let shared = SHARED_DRIFT * keys.iter().map(|key| key.0).sum::<f32>() / len as f32
                + f32::MIN_POSITIVE;
            keys.iter_mut()
                .zip(&self.verdicts)
                .for_each(|(key, verdict)| key.0 = verdict.gap / (key.0 + shared));
            let wanted = (count + NEAR_PER_MOVE * moves).min(len - 1);
            let lowest = keys.select_nth_unstable_by_key(wanted, |key| (key.0.to_bits(), key.1)).0;
            let mut near = memory::collect(lowest.iter().map(|key| key.1));
            near.sort_unstable();
            moves = self.sweep(&near)?;
        }
        Ok(())
    }

    /// How far the moves so far can have changed a row's product with a centre through its own features.
    fn drift(&self, row: usize) -> f32 {
        self.players
            .rows
            .row(row)
            .entries()
            .map(|(column, value)| value.abs() as f32 * self.drifts[column])
            .sum()
    }

    /// Lets these rows take their best responses, and returns how many moved.
    pub fn sweep(&mut self, rows: &[u32]) -> Result<usize> {
        self.executor.count_pass();
        let (size, stride) =
            (self.labels.len().div_ceil(BLOCKS).min(MOST_BLOCK_ROWS), self.products.stride());
        let per_row = (self.players.rows.values.len() / self.labels.len() + 4) * (stride + 32);
        let (mut found, mut moves) = (vec![Verdict::default(); size], 0);
        for block in rows.chunks(size) {
            let tasks = block.chunks(TASK_ROWS).zip(found.chunks_mut(TASK_ROWS));
            let start = || (Terms::new(), Aligned::zeros(stride), Aligned::zeros(stride));
            self.executor.fold(
                tasks,
                block.len() * per_row > PARALLEL_VALUES,
                start,
                |(terms, products, costs), (rows, found)| {
                    dispatch!(s => for (&row, verdict) in rows.iter().zip(found) {
                        self.products.all(s, self.players.rows.row(row as usize), terms, products);
                        *verdict = self.respond(row as usize, products, costs);
                    });
                    Ok(())
                },
            )?;
            for (&row, verdict) in block.iter().zip(&found) {
                self.verdicts[row as usize] = *verdict;
                moves += usize::from(
                    verdict.to.is_some_and(|to| self.try_move(row as usize, to as usize)),
                );
            }
        }
        Ok(moves)
    }

    fn distance(&self, row: usize, cluster: usize, product: f64) -> f64 {
        (self.players.norms[row] - 2.0 * product * self.factors[cluster]
            + self.centre_norms[cluster])
            .max(0.0)
    }

    /// What a row pays to stay, and what it must pay less than elsewhere.
    #[inline(always)]
    fn stay(&self, row: usize, product: f64) -> (f64, f64) {
        let (own, weight) = (self.labels[row] as usize, self.players.weights[row]);
        let stay = if self.sizes[own] > 1 {
            self.rule.stay_cost(self.distance(row, own, product), weight, own)
        } else {
            0.0
        };
        let rest = (1.0 - weight / self.weights[own]).max(f64::EPSILON);
        (stay, stay - T::LEAST_GAIN * (self.players.norms[row] + self.centre_norms[own]) / rest)
    }

    #[inline(always)]
    fn join(&self, row: usize, cluster: usize, product: f64) -> f64 {
        self.rule.join_cost(
            self.distance(row, cluster, product),
            self.players.weights[row],
            cluster,
        )
    }

    #[inline(always)]
    fn respond(&self, row: usize, products: &[T], costs: &mut [T]) -> Verdict {
        let (own, one) = (self.labels[row] as usize, T::one());
        let (weight, norm) = (T::of(self.players.weights[row]), T::of(self.players.norms[row]));
        // The cost of joining. On the sphere these are the first two terms of its series, which are a lower bound.
        let (bend, [factors, centre_norms, inverses]) =
            (T::of(if self.on_sphere() { 0.25 } else { 0.0 }), &self.screen);
        let centres = factors.iter().zip(&centre_norms[..]).zip(&inverses[..]);
        for ((cost, &product), ((&factor, &centre_norm), &inverse)) in
            costs.iter_mut().zip(products).zip(centres)
        {
            let share = one / (one + weight * inverse);
            let plain = (norm - (product + product) * factor + centre_norm) * share;
            *cost = plain + bend * (one - share) * plain * plain;
        }
        costs[own] = T::infinity();
        let (stay, bar) = self.stay(row, products[own].wide());
        let join = |cluster: usize| (self.join(row, cluster, products[cluster].wide()), cluster);
        let mut best = (lowest(costs).wide(), own);
        if best.0 < bar {
            best = join(least(costs));
            if best.0 >= bar {
                let hopeful =
                    (0..self.weights.len()).filter(|&cluster| costs[cluster].wide() < bar);
                best = hopeful.map(join).fold(best, |a, b| if b.0 < a.0 { b } else { a });
            }
        }
        Verdict {
            to: (best.0 < bar).then_some(best.1 as u32),
            stay: stay as f32,
            gap: (best.0 - stay).abs() as f32,
            drift: if self.drifts.is_empty() { 0.0 } else { self.drift(row) },
        }
    }

    fn try_move(&mut self, row: usize, to: usize) -> bool {
        let (own, values, weight) =
            (self.labels[row] as usize, self.players.rows.row(row), self.players.weights[row]);
        let products = self.products.two(values, [own, to]);
        if self.join(row, to, products[1]) >= self.stay(row, products[0]).1 {
            return false;
        }
        for ((cluster, weight), product) in [(own, -weight), (to, weight)].into_iter().zip(products)
        {
            self.products.add(values, weight, cluster);
            self.norms[cluster] = (self.norms[cluster]
                + weight * (2.0 * product + weight * self.players.norms[row]))
                .max(0.0);
            self.weights[cluster] += weight;
            self.place_centre(cluster);
        }
        let step = weight * self.factors[own].max(self.factors[to]);
        if !self.drifts.is_empty() {
            values
                .entries()
                .for_each(|(column, value)| self.drifts[column] += (step * value.abs()) as f32);
        }
        self.is_fresh = false;
        (self.labels[row], self.sizes[own], self.sizes[to]) =
            (to as u32, self.sizes[own] - 1, self.sizes[to] + 1);
        true
    }
}
