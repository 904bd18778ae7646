//! Rows in memory that may change cluster, each among a short list, beside the sums of all the others.

use super::Priced;
use super::bounds::{Bounds, Units};
use super::moments::ClusterMoments;
use super::transport::{Assignment, SPLIT, Shipment, Shipping};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::distance::{squared, squared_with};
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::nearest::Search;
use crate::nearest::priced::{Offer, PricedCentres, Shopping};
use crate::runtime::{Executor, memory};
use crate::sampling::Sample;
use crate::table::Sphere;
use crate::tuning::work::PARALLEL_VALUES;
use std::borrow::Cow;

/// The clusters in a row's list. A table with few pairs of a row and a cluster lists them all.
const LIST_LEN: usize = 5;
const FEW_PAIRS: usize = 1 << 12;

/// Prices that misplace this share of the weight change so much that the lists are made anew, up to so often.
pub(super) const STALE_IMBALANCE: f64 = 0.05;
const MOST_NUDGES: usize = 6;

/// The most times that lists are made anew after a balance that changed the prices much.
const MOST_REPAIRS: usize = 30;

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
        let len =
            if weights.len() * clusters <= FEW_PAIRS { clusters } else { LIST_LEN.min(clusters) };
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
            offers: memory::filled(weights.len() * len, Offer::default()),
            assignment: Assignment::default(),
            summed: None,
            measured: Matrix::default(),
        }
    }

    pub fn shipping(&self) -> Shipping<'_> {
        let Market { offers, weights, fixed_sizes, bounds, .. } = self;
        Shipping { offers, weights, fixed: fixed_sizes, bounds: *bounds }
    }

    pub fn list_len(&self) -> usize {
        self.offers.len() / self.weights.len()
    }

    /// Has every row list every cluster.
    pub fn list_all(&mut self, priced: &Priced) -> Result<()> {
        self.offers = memory::filled(self.weights.len() * priced.prices.len(), Offer::default());
        self.assignment = Assignment::default();
        self.relist(priced)
    }

    pub fn lists_all(&self) -> bool {
        self.list_len() == self.fixed_sizes.len()
    }

    /// Lists each row's cheapest clusters. Those that it is in stay listed, so that balance is never lost.
    pub fn relist(&mut self, priced: &Priced) -> Result<()> {
        let (len, centres) = (self.list_len(), PricedCentres::new(&priced.centres, &priced.prices));
        let Market { rows, weights, assignment, .. } = &*self;
        let mut offers = memory::filled(self.offers.len(), Offer::default());
        let tiles = (0..weights.len() as u32).step_by(TILE).zip(offers.chunks_mut(TILE * len));
        let parallel = rows.rows.values().len() * priced.prices.len() > 4 * PARALLEL_VALUES;
        let start = <(Search, Shopping)>::default;
        self.executor.fold(tiles, parallel, start, |(search, work), (first, offers)| {
            self.executor.check()?;
            let tile = Vec::from_iter(first..first + (offers.len() / len) as u32);
            centres.offers((*rows, &tile), (search, work), offers);
            for (row, list) in (first as usize..assignment.labels.len()).zip(offers.chunks_mut(len))
            {
                let holds = |offer: &Offer| {
                    assignment.amount((row, weights[row]), offer.cluster as usize) > 0
                };
                for old in self.offers[row * len..][..len].iter().filter(|old| holds(old)) {
                    if list.iter().all(|new| new.cluster != old.cluster)
                        && let Some(spare) = list[1..].iter_mut().rfind(|new| !holds(new))
                    {
                        let centre = &priced.centres[old.cluster as usize];
                        let distance = squared(&rows.rows[row], centre);
                        *spare = Offer { distance, ..*old };
                    }
                }
            }
            Ok(())
        })?;
        (self.offers, self.measured) = (offers, priced.centres.clone());
        Ok(())
    }

    /// Measures the listed clusters whose centres have moved.
    pub fn measure(&mut self, centres: &Matrix) -> Result<()> {
        let moved =
            Vec::from_iter(centres.rows().zip(self.measured.rows()).map(|(new, old)| new != old));
        let (len, rows) = (self.list_len(), &self.rows.rows);
        let parallel = self.offers.len() * (rows.width() + 8) > 32 * PARALLEL_VALUES;
        let runs = (0..rows.len()).step_by(8 * TILE).zip(self.offers.chunks_mut(8 * TILE * len));
        self.executor.fold(runs, parallel, || (), |(), (first, offers)| {
            dispatch!(s => for (row, list) in (first..).zip(offers.chunks_exact_mut(len)) {
                for offer in list.iter_mut().filter(|offer| moved[offer.cluster as usize]) {
                    offer.distance = squared_with(s, &rows[row], &centres[offer.cluster as usize]);
                }
            });
            self.executor.check()
        })?;
        self.measured.clone_from(centres);
        Ok(())
    }

    /// Sets the prices at which the rows fill these centres within the bounds, and returns whether it could.
    pub fn balance(&mut self, priced: &mut Priced, mut relists: bool) -> Result<bool> {
        let (mut nudges, mut repairs, mut has_detoured) = (0..MOST_NUDGES, 0..MOST_REPAIRS, false);
        let (mut exits, mut last_left) = (None, Units::MAX);
        for attempt in 0..MOST_REPAIRS + MOST_NUDGES + priced.prices.len() {
            match self.measured.is_empty() || (relists && !self.lists_all()) {
                true => self.relist(priced)?,
                false => self.measure(&priced.centres)?,
            }
            let is_stuck = exits.is_some();
            if let Some((stuck, lacking)) = exits.take() {
                self.list_exits(priced, (stuck, lacking), attempt)?;
            }
            let misplaced = self.shipping().nudge(&mut priced.prices, self.executor)?;
            let is_stale = misplaced > STALE_IMBALANCE && !self.lists_all();
            relists = true;
            if is_stale && !has_detoured && nudges.next().is_some() {
                continue;
            }
            let mut shipment = Shipment::new(self.shipping(), &priced.prices);
            let is_balanced = shipment.balance(self.executor)?;
            let (lacking, left) = (shipment.lacking(), shipment.left());
            priced.prices = shipment.prices();
            let Shipment { assignment, stuck, .. } = shipment;
            self.assignment = assignment;
            match (is_balanced, self.band) {
                // Rows that took an exit set prices that other rows may answer to.
                (true, _) if (is_stuck || is_stale) && repairs.next().is_some() => {
                    has_detoured = true
                }
                (true, _) => {
                    self.boldness = 1.0;
                    return Ok(true);
                }
                (false, Some(band)) if left >= std::mem::replace(&mut last_left, left) => {
                    self.make_dearer(&stuck, band, priced);
                    break;
                }
                (false, _) => (exits, has_detoured) = (Some((stuck, lacking)), true),
            }
        }
        Ok(false)
    }

    /// Has each row of a stuck cluster list the cheapest of those that lack weight. If that has not been enough,
    /// they take turns to list all of those.
    fn list_exits(
        &mut self,
        priced: &Priced,
        (stuck, lacking): (Vec<bool>, Vec<usize>),
        attempt: usize,
    ) -> Result<()> {
        let (len, labels) = (self.list_len(), &self.assignment.labels);
        let prices = Vec::from_iter(lacking.iter().map(|&cluster| priced.prices[cluster]));
        let exits = PricedCentres::new(&priced.centres.select(&lacking), &prices);
        let is_stuck = |&row: &u32| stuck.get(labels[row as usize] as usize).is_none_or(|&is| is);
        let (mut search, mut work, mut found) =
            (Search::default(), Shopping::default(), [Offer::default(); TILE]);
        for tile in Vec::from_iter((0..labels.len() as u32).filter(is_stuck)).chunks(TILE) {
            self.executor.check()?;
            exits.offers((self.rows, tile), (&mut search, &mut work), &mut found[..tile.len()]);
            for (row, cheapest) in tile.iter().map(|&row| row as usize).zip(found) {
                let turn = (attempt > MOST_NUDGES).then_some((row + attempt) % lacking.len());
                let list = &mut self.offers[row * len..][..len];
                let is_spare = |offer: &Offer| {
                    self.assignment.amount((row, self.weights[row]), offer.cluster as usize) == 0
                };
                let mut places = (1..len).rev();
                for cluster in
                    [cheapest.cluster as usize].into_iter().chain(turn).map(|at| lacking[at])
                {
                    if list.iter().all(|offer| offer.cluster as usize != cluster)
                        && let Some(place) = places.find(|&place| is_spare(&list[place]))
                    {
                        let distance = squared(&self.rows.rows[row], &priced.centres[cluster]);
                        list[place] = Offer { cluster: cluster as u32, distance };
                    }
                }
            }
        }
        Ok(())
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
        let (rows, centres, len) = (&self.rows.rows, &self.measured, self.list_len());
        let (whole, summed_labels) = self
            .summed
            .get_or_insert_with(|| (self.fixed.clone(), memory::filled(rows.len(), SPLIT)));
        let distance = |row: usize, cluster: u32| {
            let own = self.offers[row * len..][..len].iter().find(|offer| offer.cluster == cluster);
            own.map_or(0.0, |offer| offer.distance)
        };
        let mut cost = self.fixed.total_excess(centres);
        for (row, (&label, old)) in self.assignment.labels.iter().zip(summed_labels).enumerate() {
            let weight = self.weights[row] as f64;
            if label != *old {
                let changes = [(std::mem::replace(old, label), -weight), (label, weight)];
                for (cluster, weight) in changes.into_iter().filter(|change| change.0 != SPLIT) {
                    whole.add(&rows[row], weight, cluster as usize);
                }
            }
            cost += weight * distance(row, label);
        }
        let mut all = Cow::Borrowed(&*whole);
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
        (means, cost - gain)
    }
}
