//! The game's costs and its move rule, from the proof of Theorem 3.1 in the second paper.
//!
//! A row of weight `w` at squared distance `d²` from the mean of a cluster of weight `W` pays
//! `d²·wW/(W - w)` to stay in it and `d²·wW/(W + w)` to join it. The difference between the two is
//! exactly the change in the sum of squares, which makes that sum the game's potential.

use crate::kernel::algebra::{dot, normalise};
use crate::kernel::distance::{squared, squared_with};
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::{Probe, Screen};
use crate::kernel::simd::{Simd, dispatch};
use crate::random::{combine, fraction};
use serde::{Deserialize, Serialize};

/// A move must gain more than this share of the cost of staying. Ties cannot cycle on rounding.
const LEAST_GAIN: f64 = 1e-12;

/// The clusters as a row sees them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Means {
    pub points: Matrix,
    /// `1/W`, which is infinite for an empty cluster.
    pub lightness: Vec<f64>,
    /// How far rounding may have put each point from the true mean.
    fuzz: Vec<f64>,
}

/// A row's best alternative. Costs are per unit of weight.
#[derive(Clone, Copy)]
pub(crate) struct Response {
    /// The cheapest other cluster, or the row's own if there is no other.
    pub to: usize,
    pub stay: f64,
    pub join: f64,
    pub improves: bool,
}

impl Means {
    /// Empty clusters at these points.
    pub fn new(points: Matrix) -> Means {
        Means {
            lightness: vec![f64::INFINITY; points.len()],
            fuzz: vec![0.0; points.len()],
            points,
        }
    }

    /// Records a cluster's weight, and how far its point may be from its true mean.
    pub fn weigh(&mut self, cluster: usize, weight: f64, error: f64) {
        self.lightness[cluster] = weight.recip();
        self.fuzz[cluster] = error;
    }

    /// If some clusters' means differ by rounding alone, the points with those made equal.
    pub fn with_twins_joined(&self) -> Option<Matrix> {
        // Twins are also close along any one direction, so only neighbours there are compared.
        let mut direction =
            Vec::from_iter((0..self.points[0].len() as u64).map(|j| fraction(combine(0, j))));
        normalise(&mut direction);
        let filled = (0..self.points.len()).filter(|&cluster| self.lightness[cluster].is_finite());
        let mut line =
            Vec::from_iter(filled.map(|cluster| (dot(&self.points[cluster], &direction), cluster)));
        line.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut joined: Option<Matrix> = None;
        for (rank, &(place, a)) in line.iter().enumerate() {
            let rounding = 2.0 * f64::EPSILON * dot(&self.points[a], &self.points[a]).sqrt();
            let reach = (self.fuzz[a] + rounding) * (4 + self.points.width()) as f64;
            for &(_, b) in line[..rank].iter().rev().take_while(|other| place - other.0 <= reach) {
                if squared(&self.points[a], &self.points[b]).sqrt() <= self.fuzz[a] + self.fuzz[b] {
                    let joined = joined.get_or_insert_with(|| self.points.clone());
                    let kept = joined[b].to_vec();
                    joined[a].copy_from_slice(&kept);
                    break;
                }
            }
        }
        joined
    }

    pub fn probe(&self) -> Probe {
        let mut probe = Probe::new(&self.points);
        self.lightness
            .iter()
            .enumerate()
            .for_each(|(cluster, &lightness)| probe.weigh(cluster, lightness));
        probe
    }

    /// The best response, among the given clusters, of a row that is now in `own`.
    #[inline]
    pub fn respond(
        &self,
        row: &[f64],
        weight: f64,
        own: usize,
        among: impl Iterator<Item = usize>,
    ) -> Response {
        dispatch!(s => self.respond_with(s, row, weight, own, among))
    }

    #[inline(always)]
    fn respond_with<S: Simd>(
        &self,
        s: S,
        row: &[f64],
        weight: f64,
        own: usize,
        among: impl Iterator<Item = usize>,
    ) -> Response {
        let (mut to, mut join) = (own, f64::INFINITY);
        for cluster in among {
            if cluster != own {
                let cost = squared_with(s, row, &self.points[cluster])
                    / (1.0 + weight * self.lightness[cluster]);
                if cost < join || cost == join && cluster < to {
                    (to, join) = (cluster, cost);
                }
            }
        }
        // The share of its cluster that is left without the row. A row that is alone stays.
        let rest = 1.0 - weight * self.lightness[own];
        let stay =
            if rest > LEAST_GAIN { squared_with(s, row, &self.points[own]) / rest } else { 0.0 };
        // The gain must survive the means' own rounding, or the potential might not fall.
        let improves = join < stay && {
            let margin = LEAST_GAIN / 2.0 + 2.0 * f64::EPSILON / rest;
            join.sqrt() * (1.0 + margin) + self.fuzz[to] + self.fuzz[own] / rest.sqrt()
                < stay.sqrt()
        };
        Response { to, stay, join, improves }
    }

    /// The best response among all clusters, trying only those that the screen could not rule out.
    #[inline]
    pub fn respond_after(
        &self,
        screen: &Screen,
        lane: usize,
        row: &[f64],
        weight: f64,
        own: usize,
    ) -> Response {
        let pair = [screen.first[lane] as usize, screen.second[lane] as usize];
        let response = self.respond(row, weight, own, pair.into_iter());
        if f64::from(screen.rest_low[lane]).powi(2) > response.join.min(response.stay) {
            response
        } else {
            self.respond(row, weight, own, 0..self.points.len())
        }
    }
}

impl Response {
    /// How far the root costs are apart, whichever is lower.
    pub fn gap(&self) -> f32 {
        (self.join.sqrt() - self.stay.sqrt()).abs() as f32
    }
}
