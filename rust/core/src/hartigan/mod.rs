//! Hartigan's rule, which is the game's best response in the proof of Theorem 3.1 of the paper.
//!
//! A row of weight `w` at squared distance `d²` from the mean of a cluster of weight `W` pays
//! `d²·wW/(W - w)` to stay in it and `d²·wW/(W + w)` to join it. The difference between the two is
//! exactly the change in the sum of squares, which makes that sum the game's potential.
//!
//! The utility that the paper prints in section 3.1 has other factors, and is not that change. The
//! costs here are those of the proof's last line.
//!
//! Costs are kept per unit of the row's weight: `d² / (1 - w/W)` and `d² / (1 + w/W)`.
//!
//! With gaps, the sum of squares is over the values that are present (k-POD, by Chi, Chi and Baraniuk).
//! The costs then hold column by column, each with the weight `W` that the cluster has in it. Those
//! with the least `W` bound them as below, so the screens serve here too.
//!
//! On a sphere, a centre is its cluster's sum `S` scaled to length 1, and the sum of squares is
//! `2·Σ(W - ‖S‖)`. The costs are then the changes in `‖S‖` (the first variation of Dhillon, Guan and
//! Kogan). With `‖S‖` in place of `W`, the plain costs bound them: from below for joining, and from
//! above for staying. So every screen and bound serves both.

pub(crate) mod drift;
pub(crate) mod hamerly;
#[cfg(test)]
mod tests;

use crate::kernel::algebra::{dot, normalise};
use crate::kernel::centres::PackedCentres;
use crate::kernel::distance::{squared, squared_with};
use crate::kernel::gaps::sum_present;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Shortlist;
use crate::kernel::simd::{Simd, dispatch};
use crate::random::{combine, fraction};
use crate::table::Sphere;
use serde::{Deserialize, Serialize};

/// A move must gain more than this share of the cost of staying. A squared distance is summed in 32
/// lanes, so it is off by at most about `(d/32)·2⁻⁵³`, which is less at any accepted width. So ties
/// cannot cycle.
const LEAST_GAIN: f64 = 1e-12;

/// A row that leaves less than this share of its cluster's weight behind counts as alone.
const LEAST_REST: f64 = 1e-12;

/// On a sphere, a row that leaves no more than this behind needs another form of its cost.
const LIGHT_REST: f64 = 0.5;

/// The clusters as a row sees them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Means {
    pub points: Matrix,
    /// `1/W`, or `1/‖S‖` on a sphere. It is infinite for an empty cluster.
    pub inverse_weight: Vec<f64>,
    /// How far rounding may have put each point from the true mean.
    pub(crate) mean_error: Vec<f64>,
    pub(crate) geometry: Geometry,
}

/// Which of the three forms the costs take.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Geometry {
    Plain,
    Sphere(Sphere),
    /// With each cluster's `1/W` in each column.
    Gaps(Matrix),
}

impl Geometry {
    #[inline(always)]
    pub fn sphere(&self) -> Option<&Sphere> {
        if let Geometry::Sphere(sphere) = self { Some(sphere) } else { None }
    }
}

/// A row's best alternative.
#[derive(Clone, Copy)]
pub(crate) struct Response {
    /// The cheapest other cluster, or the row's own if there is no other.
    pub to: usize,
    pub stay: f64,
    pub join: f64,
    /// The squared distances to the two centres.
    pub own_distance: f64,
    pub new_distance: f64,
    /// Whether the move is sure to lower the sum of squares.
    pub improves: bool,
}

impl Response {
    /// How far the root costs are apart, whichever is lower.
    pub fn gap(&self) -> f32 {
        (self.join.sqrt() - self.stay.sqrt()).abs() as f32
    }
}

impl Means {
    /// Empty clusters at these points. On a sphere, no row with a gap takes part.
    pub fn new(points: Matrix, has_gaps: bool, sphere: Option<Sphere>) -> Means {
        let (len, unweighed) = (points.len(), vec![f64::INFINITY; points.width()]);
        let geometry = match has_gaps {
            true => Geometry::Gaps(Matrix::from_rows(
                points.width(),
                std::iter::repeat_n(&unweighed, len),
            )),
            false => sphere.map_or(Geometry::Plain, Geometry::Sphere),
        };
        Means {
            points,
            inverse_weight: vec![f64::INFINITY; len],
            mean_error: vec![0.0; len],
            geometry,
        }
    }

    #[inline(always)]
    pub fn by_column(&self) -> Option<&Matrix> {
        if let Geometry::Gaps(by_column) = &self.geometry { Some(by_column) } else { None }
    }

    /// The `1/W` with which a cluster's plain costs bound its true ones.
    pub fn screened_inverse_weight(&self, cluster: usize) -> f64 {
        let columns = self.by_column().into_iter().flat_map(|by_column| &by_column[cluster]);
        columns.copied().fold(self.inverse_weight[cluster], f64::max)
    }

    /// How much more a cluster's sum of squares is around this point than around its mean.
    pub fn excess(&self, cluster: usize, point: &[f64]) -> f64 {
        let mean = &self.points[cluster];
        let Some(by_column) = self.by_column() else {
            return squared(mean, point) / self.inverse_weight[cluster];
        };
        (0..self.points.width()).map(|j| (mean[j] - point[j]).powi(2) / by_column[cluster][j]).sum()
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn is_empty(&self, cluster: usize) -> bool {
        self.inverse_weight[cluster].is_infinite()
    }

    /// Records a cluster's weight, and how far its point may be from its true mean.
    pub fn set_weight(&mut self, cluster: usize, weight: f64, error: f64) {
        self.inverse_weight[cluster] = weight.recip();
        self.mean_error[cluster] = error;
    }

    /// Takes a cluster's weights and error from other means, with its screened inverse weight for its own.
    pub fn set_weight_as(&mut self, other: &Means, cluster: usize) {
        self.inverse_weight[cluster] = other.screened_inverse_weight(cluster);
        self.mean_error[cluster] = other.mean_error[cluster];
        if let (Geometry::Gaps(ours), Some(theirs)) = (&mut self.geometry, other.by_column()) {
            ours[cluster].copy_from_slice(&theirs[cluster]);
        }
    }

    pub fn packed(&self) -> PackedCentres {
        self.weighing(PackedCentres::new(&self.points), 0..self.len())
    }

    /// Gives the centres of these clusters their weights.
    pub fn weighing(
        &self,
        mut centres: PackedCentres,
        clusters: impl Iterator<Item = usize>,
    ) -> PackedCentres {
        for (at, cluster) in clusters.enumerate() {
            centres.set_inverse_weight(at, self.screened_inverse_weight(cluster));
        }
        centres
    }

    /// The best response, among the given clusters, of a row that is now in `own`.
    #[inline]
    pub fn best_response(
        &self,
        row: &[f64],
        weight: f64,
        own: usize,
        among: impl Iterator<Item = usize>,
    ) -> Response {
        dispatch!(s => self.best_response_with(s, row, weight, own, among))
    }

    #[inline(always)]
    fn best_response_with<S: Simd>(
        &self,
        s: S,
        row: &[f64],
        weight: f64,
        own: usize,
        among: impl Iterator<Item = usize>,
    ) -> Response {
        let (mut to, mut new_distance) = (own, 0.0);
        let mut join = f64::INFINITY;
        for cluster in among {
            if cluster != own {
                let point = &self.points[cluster];
                let (distance, cost) = match self.by_column() {
                    None => {
                        let distance = squared_with(s, row, point);
                        (distance, self.join_cost(distance, weight, cluster))
                    }
                    Some(all) => (0.0, column_costs(s, row, point, weight, &all[cluster])),
                };
                if cost < join || cost == join && cluster < to {
                    (to, new_distance, join) = (cluster, distance, cost);
                }
            }
        }
        if self.by_column().is_some() && to != own {
            new_distance = squared_with(s, row, &self.points[to]);
        }
        let own_distance = squared_with(s, row, &self.points[own]);
        let (stay, rest) = match self.by_column() {
            None => (self.stay_cost(own_distance, weight, own), self.rest(weight, own)),
            Some(all) => stay_by_column(s, row, &self.points[own], weight, &all[own]),
        };
        let improves = join < stay && self.survives_rounding(stay, join, (own, to), rest);
        Response { to, stay, join, own_distance, new_distance, improves }
    }

    /// The share of a cluster that is left without a row of it.
    #[inline(always)]
    fn rest(&self, weight: f64, own: usize) -> f64 {
        1.0 - weight * self.inverse_weight[own]
    }

    /// Whether a row is all of its cluster, and so stays. On a sphere, or with gaps, that cannot be told.
    #[inline(always)]
    pub fn is_alone(&self, weight: f64, own: usize) -> bool {
        matches!(self.geometry, Geometry::Plain) && self.rest(weight, own) <= LEAST_REST
    }

    /// What a row at this squared distance pays to join a cluster.
    #[inline(always)]
    pub fn join_cost(&self, distance: f64, weight: f64, cluster: usize) -> f64 {
        let grown = 1.0 + weight * self.inverse_weight[cluster];
        let Some(Sphere { radius, .. }) = self.geometry.sphere() else { return distance / grown };
        // 2(w + ‖S‖ - ‖S + wx‖)/w, where ‖S + wx‖² = (‖S‖ + w)² - ‖S‖·w·d², without the cancellation.
        let bend = (1.0 - grown.recip()) * (distance / radius / radius) / grown;
        2.0 * distance / grown / (1.0 + (1.0 - bend).max(0.0).sqrt())
    }

    /// What a row at this squared distance pays to stay in its cluster.
    #[inline(always)]
    pub fn stay_cost(&self, distance: f64, weight: f64, own: usize) -> f64 {
        let rest = self.rest(weight, own);
        let Some(Sphere { radius, .. }) = self.geometry.sphere() else {
            return if rest > LEAST_REST { distance / rest } else { 0.0 };
        };
        // 2(w - ‖S‖ + ‖S - wx‖)/w, where ‖S - wx‖² = (‖S‖ - w)² + ‖S‖·w·d².
        let unit_distance = distance / radius / radius;
        if rest > LIGHT_REST {
            return 2.0 * distance / (rest + (rest * rest + (1.0 - rest) * unit_distance).sqrt());
        }
        let length = (1.0 - rest).recip();
        let without_row = ((length - 1.0).powi(2) + length * unit_distance).sqrt();
        2.0 * (1.0 - length + without_row) * radius * radius
    }

    /// Whether a gain is real. If it were not, the potential might not fall, and the game not end.
    ///
    /// In root costs, a mean's error moves a cost by at most that error times the root of the size
    /// factor: at most 1 for joining, and `1/√rest` for staying. `rest` is itself off by about `2ε`,
    /// which is `2ε/rest` of it. `LEAST_GAIN`, halved by the root, covers all other rounding.
    #[inline(always)]
    fn survives_rounding(
        &self,
        stay: f64,
        join: f64,
        (own, to): (usize, usize),
        rest: f64,
    ) -> bool {
        if let Some(Sphere { radius, .. }) = self.geometry.sphere().filter(|_| rest <= LIGHT_REST) {
            // Each cost is a difference of lengths of a few radii, and no more exact than those.
            let errors = LEAST_GAIN * radius + 8.0 * (self.mean_error[own] + self.mean_error[to]);
            return join + errors * radius < stay;
        }
        let relative = LEAST_GAIN / 2.0 + 2.0 * f64::EPSILON / rest;
        let highest_join = join.sqrt() * (1.0 + relative) + self.mean_error[to];
        highest_join + self.mean_error[own] / rest.sqrt() < stay.sqrt()
    }

    /// The best response among all clusters, trying only those that a shortlist cannot rule out.
    #[inline]
    pub fn shortlisted_response(
        &self,
        shortlist: &Shortlist,
        lane: usize,
        row: &[f64],
        weight: f64,
        own: usize,
    ) -> Response {
        let response = self.best_response(row, weight, own, shortlist.candidates(lane));
        if f64::from(shortlist.rest[lane]).powi(2) > response.join.min(response.stay) {
            response
        } else {
            self.best_response(row, weight, own, 0..self.len())
        }
    }

    /// If some clusters' means differ by rounding alone, the points with those made equal.
    pub fn with_twins_joined(&self) -> Option<Matrix> {
        // Twins are also close along any one direction, so only neighbours there are compared.
        let line = self.along_a_line();
        let mut joined: Option<Matrix> = None;
        for (rank, &(place, a)) in line.iter().enumerate() {
            // A place is a sum of d products, each rounded at the size of the point.
            let rounding = 2.0 * f64::EPSILON * dot(&self.points[a], &self.points[a]).sqrt();
            let reach = (self.mean_error[a] + rounding) * (4 + self.points.width()) as f64;
            let mut near = line[..rank].iter().rev().take_while(|other| place - other.0 <= reach);
            if let Some(&(_, b)) = near.find(|&&(_, b)| self.are_twins(a, b)) {
                let joined = joined.get_or_insert_with(|| self.points.clone());
                let kept = joined[b].to_vec();
                joined[a].copy_from_slice(&kept);
            }
        }
        joined
    }

    fn are_twins(&self, a: usize, b: usize) -> bool {
        squared(&self.points[a], &self.points[b]).sqrt() <= self.mean_error[a] + self.mean_error[b]
    }

    /// The clusters that have rows, in order of their place along a fixed, irregular direction.
    fn along_a_line(&self) -> Vec<(f64, usize)> {
        let columns = 0..self.points[0].len() as u64;
        let mut direction = Vec::from_iter(columns.map(|j| fraction(combine(0, j))));
        normalise(&mut direction);
        let filled = (0..self.len()).filter(|&cluster| !self.is_empty(cluster));
        let mut line =
            Vec::from_iter(filled.map(|cluster| (dot(&self.points[cluster], &direction), cluster)));
        line.sort_by(|a, b| a.0.total_cmp(&b.0));
        line
    }
}

/// `Σ (x - c)² / (1 + w/W)` over a row's values. A negative `weight` gives the cost of staying.
#[inline(always)]
fn column_costs<S: Simd>(
    s: S,
    row: &[f64],
    point: &[f64],
    weight: f64,
    inverse_weights: &[f64],
) -> f64 {
    sum_present(
        s,
        row,
        point,
        #[inline(always)]
        |square, at| {
            let shares = s.mul_d(s.splat_d(weight), s.load_d(&inverse_weights[at..][..S::LANES_D]));
            s.div_d(square, s.add_d(shares, s.splat_d(1.0)))
        },
    )
}

/// The cost of staying, and the least share of a column that is left without the row. A column in which
/// the row is alone costs nothing.
#[inline(always)]
fn stay_by_column<S: Simd>(
    s: S,
    row: &[f64],
    point: &[f64],
    weight: f64,
    inverse_weights: &[f64],
) -> (f64, f64) {
    let present = || (0..row.len()).filter(|&j| !row[j].is_nan());
    let rest = |j: usize| 1.0 - weight * inverse_weights[j];
    let least_rest =
        present().map(rest).fold(1.0, |least, rest| if rest < least { rest } else { least });
    if least_rest > LEAST_REST {
        return (column_costs(s, row, point, -weight, inverse_weights), least_rest);
    }
    let shared = present().filter(|&j| rest(j) > LEAST_REST);
    shared.fold((0.0, 1.0), |(cost, least), j| {
        (cost + (row[j] - point[j]).powi(2) / rest(j), rest(j).min(least))
    })
}
