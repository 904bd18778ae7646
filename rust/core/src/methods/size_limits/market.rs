//! Rows in memory that may change cluster, each among a short list, beside the sums of all the others.

use super::Priced;
use super::bounds::{Bounds, Units};
use super::lists::Wanted;
use super::moments::ClusterMoments;
use super::transport::{Assignment, SPLIT, Shipment, Shipping};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::nearest::priced::Offer;
use crate::runtime::{Executor, memory};
use crate::sampling::Sample;
use crate::table::Sphere;
use std::borrow::Cow;

/// Prices that misplace this share of the weight change so much that the lists are made anew, up to so often.
pub(super) const STALE_IMBALANCE: f64 = 0.05;
const MOST_NUDGES: usize = 6;

/// Prices stand once no more than this share of the rows would rather have an unlisted cluster.
const FEW_ADDED: f64 = 0.01;

/// The most times that lists are extended for better prices, and the times that stuck rows list only their
/// cheapest way out.
const MOST_REPAIRS: usize = 30;
const EXITS_BEFORE_TURNS: usize = 6;

/// The factor by which clusters that cannot shed their excess raise their prices further, each time that they
/// fail, from at least this share of a squared distance.
const BOLDENING: f64 = 2.0;
const LEAST_BAND: f64 = 1e-4;

pub(super) struct Market<'a> {
    pub rows: &'a Sample,
    pub weights: &'a [Units],
    pub fixed_sizes: Vec<Units>,
    pub fixed: ClusterMoments,
    /// The least gap of a fixed row, if there is one.
    pub band: Option<f64>,
    pub bounds: Bounds,
    pub boldness: f64,
    pub sphere: Option<&'a Sphere>,
    pub executor: &'a Executor<'a>,
    pub offers: Vec<Offer>,
    pub assignment: Assignment,
    /// The moments of the fixed rows and of the whole ones, and the labels that those were added under.
    summed: Option<(ClusterMoments, Vec<u32>)>,
    /// The centres that the offers were measured to.
    pub measured: Matrix,
}

impl<'a> Market<'a> {
    /// One with no fixed rows.
    pub fn new(
        (rows, weights): (&'a Sample, &'a [Units]),
        (clusters, bounds): (usize, Bounds),
        sphere: Option<&'a Sphere>,
        executor: &'a Executor,
    ) -> Self {
        Market {
            rows,
            weights,
            fixed_sizes: vec![0; clusters],
            fixed: ClusterMoments::zeros(clusters, rows.rows.width()),
            band: None,
            bounds,
            boldness: 1.0,
            sphere,
            executor,
            offers: Vec::new(),
            assignment: Assignment::default(),
            summed: None,
            measured: Matrix::default(),
        }
    }

    pub fn shipping(&self) -> Shipping<'_> {
        let Market { offers, weights, fixed_sizes, bounds, .. } = self;
        Shipping { offers, weights, fixed: fixed_sizes, bounds: *bounds }
    }

    /// Sets the prices at which the rows fill these centres within the bounds, and returns whether it could.
    ///
    /// This is column generation: where the lists cannot carry the flow, or only at prices that rows would answer
    /// to with unlisted clusters, the lists are extended.
    pub fn balance(&mut self, priced: &mut Priced, relists: bool) -> Result<bool> {
        match relists || self.offers.is_empty() {
            true => self.relist(priced)?,
            false => self.measure(&priced.centres)?,
        }
        let mut misplaced = self.shipping().nudge(&mut priced.prices, self.executor)?;
        for _ in 0..if self.lists_all() || self.has_tails() { 0 } else { MOST_NUDGES } {
            if misplaced > STALE_IMBALANCE {
                self.relist(priced)?;
                misplaced = self.shipping().nudge(&mut priced.prices, self.executor)?;
            }
        }
        let all = Vec::from_iter(0..priced.prices.len());
        let (mut is_doubtful, mut last_left) = (misplaced > STALE_IMBALANCE, Units::MAX);
        let mut start = priced.clone();
        for attempt in 0..MOST_REPAIRS + all.len() {
            let mut shipment = Shipment::new(self.shipping(), &start.prices);
            let is_balanced = shipment.balance(self.executor)?;
            let (lacking, left) = (shipment.lacking(), shipment.left());
            priced.prices = shipment.prices();
            let Shipment { assignment, stuck, .. } = shipment;
            self.assignment = assignment;
            let is_gaining = left < std::mem::replace(&mut last_left, left) || self.band.is_none();
            let is_done = if !is_balanced && is_gaining {
                self.grow_tails(&start)?;
                let turn = (attempt > EXITS_BEFORE_TURNS).then_some(attempt);
                self.extend(&start, Wanted { clusters: &lacking, from: Some(&stuck), turn })?;
                is_doubtful = true;
                false
            } else if is_doubtful && attempt < MOST_REPAIRS && !self.lists_all() {
                self.grow_tails(&start)?;
                let added =
                    self.extend(priced, Wanted { clusters: &all, from: None, turn: None })?;
                added as f64 <= FEW_ADDED * self.weights.len() as f64
            } else {
                true
            };
            if is_done {
                match self.band {
                    Some(band) if !is_balanced => self.make_dearer(&stuck, band, priced),
                    _ => self.boldness = 1.0,
                }
                return Ok(is_balanced);
            }
            // Prices on lists that lack good clusters go too far to start from.
            if self.shipping().misplaced(&priced.prices)
                < 2.0 * self.shipping().misplaced(&start.prices)
            {
                start.prices.clone_from(&priced.prices);
            }
        }
        Ok(false)
    }

    /// Raises the prices of clusters that are stuck, so that some of their fixed rows come near to leaving.
    fn make_dearer(&mut self, stuck: &[bool], band: f64, priced: &mut Priced) {
        let k = priced.prices.len();
        // Most prices stay.
        let is_rigid = self.bounds.least == self.bounds.most;
        let lowers =
            if is_rigid { 2 * stuck.iter().filter(|&&is| is).count() > k } else { stuck[k] };
        for ((price, radius), _) in
            priced.prices.iter_mut().zip(self.radii()).zip(stuck).filter(|(_, is)| **is != lowers)
        {
            *price += if lowers { -1.0 } else { 1.0 }
                * self.boldness
                * band.max(LEAST_BAND)
                * radius
                * radius;
        }
        self.boldness *= BOLDENING;
    }

    /// For each cluster, the mean distance of the rows that have it among their first two, or else of all.
    pub fn radii(&self) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.fixed_sizes.len()];
        for offer in self.shipping().lists().flat_map(|list| &list[..2]) {
            let (sum, count) = &mut sums[offer.cluster as usize];
            (*sum, *count) = (*sum + offer.distance.sqrt(), *count + 1.0);
        }
        let mean = sums.iter().map(|sum| sum.0).sum::<f64>() / (2 * self.weights.len()) as f64;
        sums.into_iter().map(|(sum, count)| if sum > 0.0 { sum / count } else { mean }).collect()
    }

    /// The best centres for the assignment, and the sum of squares to them, less a constant.
    pub fn recentre(&mut self) -> (Matrix, f64) {
        let (rows, centres) = (&self.rows.rows, &self.measured);
        let unsummed = || (self.fixed.clone(), memory::filled(rows.len(), SPLIT));
        let (mut whole, mut summed_labels) = self.summed.take().unwrap_or_else(unsummed);
        let distance = |row: usize, cluster: u32| {
            self.shipping().place(row, cluster).map_or(0.0, |place| self.offers[place].distance)
        };
        let mut cost = self.fixed.total_excess(centres);
        for (row, (&label, old)) in
            self.assignment.labels.iter().zip(&mut summed_labels).enumerate()
        {
            let weight = self.weights[row] as f64;
            if label != *old {
                let changes = [(std::mem::replace(old, label), -weight), (label, weight)];
                for (cluster, weight) in changes.into_iter().filter(|change| change.0 != SPLIT) {
                    whole.add(&rows[row], weight, cluster as usize);
                }
            }
            cost += weight * distance(row, label);
        }
        let mut all = Cow::Borrowed(&whole);
        for (&row, parts) in &self.assignment.splits {
            for &(cluster, amount) in parts {
                all.to_mut().add(&rows[row], amount as f64, cluster);
                cost += amount as f64 * distance(row, cluster as u32);
            }
        }
        let mut means = centres.clone();
        means.rows_mut().enumerate().for_each(|(cluster, mean)| all.write_mean(cluster, mean));
        self.sphere.iter().for_each(|sphere| sphere.project_all(&mut means));
        let gain = all.total_excess(centres) - all.total_excess(&means);
        self.summed = Some((whole, summed_labels));
        (means, cost - gain)
    }
}
