//! Each row's short list of clusters.
//!
//! Its head is the row's cheapest clusters. Where groups of rows lie far apart, no head leads from one group to
//! another. Lists then get a tail, which keeps the clusters that the transport turned out to need.

use super::Priced;
use super::market::Market;
use super::transport::Assignment;
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::distance::{squared, squared_with};
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::nearest::Search;
use crate::nearest::priced::{Offer, PricedCentres, Shopping};
use crate::runtime::memory;
use crate::tuning::work::PARALLEL_VALUES;

pub(super) const HEAD: usize = 5;
const TAIL: usize = 3;

/// A table with no more pairs of a row and a cluster lists them all.
const FEW_PAIRS: usize = 1 << 12;

/// The rows in one thread's task.
const RUN: usize = 8 * TILE;

const EMPTY: Offer = Offer { cluster: u32::MAX, distance: f64::INFINITY };

/// The clusters that rows should list, and the rows that should.
pub(super) struct Wanted<'a> {
    pub clusters: &'a [usize],
    /// Only the rows of these clusters, or else all.
    pub from: Option<&'a [bool]>,
    /// Beside its cheapest, each row lists one in turn, from this one on.
    pub turn: Option<usize>,
}

impl Market<'_> {
    pub fn list_len(&self) -> usize {
        self.offers.len() / self.weights.len()
    }

    pub fn lists_all(&self) -> bool {
        self.list_len() == self.fixed_sizes.len()
    }

    pub fn has_tails(&self) -> bool {
        self.list_len() > HEAD
    }

    /// Has every row list every cluster.
    pub fn list_all(&mut self, priced: &Priced) -> Result<()> {
        self.assignment = Assignment::default();
        self.list(priced, priced.prices.len())
    }

    /// Makes the heads anew.
    pub fn relist(&mut self, priced: &Priced) -> Result<()> {
        let k = priced.prices.len();
        match self.list_len() {
            0 => self.list(
                priced,
                if self.weights.len() * k <= FEW_PAIRS || k <= HEAD { k } else { HEAD },
            ),
            len if len == k => self.measure(&priced.centres),
            len => self.list(priced, len),
        }
    }

    /// The clusters that a row is in stay listed, so that balance is never lost.
    fn list(&mut self, priced: &Priced, len: usize) -> Result<()> {
        let centres = PricedCentres::new(&priced.centres, &priced.prices);
        let (Market { rows, weights, assignment, .. }, old_len) = (&*self, self.list_len());
        let count = if len == old_len { HEAD.min(len) } else { len };
        let mut offers = memory::filled(weights.len() * len, EMPTY);
        let tiles = (0..weights.len() as u32).step_by(TILE).zip(offers.chunks_mut(TILE * len));
        let parallel = rows.rows.values().len() * priced.prices.len() > 4 * PARALLEL_VALUES;
        let start = <(Search, Shopping, Vec<Offer>)>::default;
        self.executor.fold(tiles, parallel, start, |(search, work, heads), (first, offers)| {
            self.executor.check()?;
            let tile = Vec::from_iter(first..first + (offers.len() / len) as u32);
            heads.resize(tile.len() * count, EMPTY);
            centres.offers((*rows, &tile), (search, work), heads);
            for ((row, list), head) in
                (first as usize..).zip(offers.chunks_mut(len)).zip(heads.chunks(count))
            {
                list[..count].copy_from_slice(head);
                let holds = |offer: &Offer| assignment.holds(row, offer.cluster);
                for old in self.offers[row * old_len..][..old_len].iter().rev() {
                    let place = match list.iter().rposition(|new| new.cluster == EMPTY.cluster) {
                        None if holds(old) => (1..len).rfind(|&place| !holds(&list[place])),
                        empty => empty,
                    };
                    if let Some(place) =
                        place.filter(|_| list.iter().all(|new| new.cluster != old.cluster))
                    {
                        let distance =
                            squared(&rows.rows[row], &priced.centres[old.cluster as usize]);
                        list[place] = Offer { distance, ..*old };
                    }
                }
            }
            Ok(())
        })?;
        (self.offers, self.measured) = (offers, priced.centres.clone());
        Ok(())
    }

    /// Has rows list their cheapest of the wanted clusters, in place of the dearest in their tail. Returns how
    /// many did not list it before.
    pub fn extend(&mut self, priced: &Priced, wanted: Wanted) -> Result<usize> {
        let Wanted { clusters, from, turn } = wanted;
        let (len, parallel) = (self.list_len(), self.weights.len() > 4 * RUN);
        let (rows, assignment) = (self.rows, &self.assignment);
        let prices = Vec::from_iter(clusters.iter().map(|&cluster| priced.prices[cluster]));
        let centres = PricedCentres::new(&priced.centres.select(clusters), &prices);
        let is_asked = |&row: &u32| {
            from.and_then(|from| from.get(assignment.labels[row as usize] as usize))
                .is_none_or(|&is| is)
        };
        let runs =
            (0..self.weights.len() as u32).step_by(RUN).zip(self.offers.chunks_mut(RUN * len));
        let start = <(Search, Shopping, usize)>::default;
        let states = self.executor.fold(
            runs,
            parallel,
            start,
            |(search, work, added), (first, offers)| {
                let asked =
                    Vec::from_iter((first..first + (offers.len() / len) as u32).filter(is_asked));
                for tile in asked.chunks(TILE) {
                    self.executor.check()?;
                    let found = &mut [EMPTY; TILE][..tile.len()];
                    centres.offers((rows, tile), (search, work), found);
                    for (row, cheapest) in tile.iter().map(|&row| row as usize).zip(found) {
                        let list = &mut offers[(row - first as usize) * len..][..len];
                        let turn = turn.map(|turn| (row + turn) % clusters.len());
                        for cluster in turn
                            .into_iter()
                            .chain([cheapest.cluster as usize])
                            .map(|at| clusters[at])
                        {
                            let rank = |&place: &usize| (place >= HEAD, priced.cost(list[place]));
                            let spare = (0..len)
                                .filter(|&place| !assignment.holds(row, list[place].cluster));
                            if list.iter().all(|offer| offer.cluster as usize != cluster)
                                && let Some(place) = spare.max_by(|a, b| {
                                    rank(a).partial_cmp(&rank(b)).unwrap_or(a.cmp(b))
                                })
                            {
                                let distance = squared(&rows.rows[row], &priced.centres[cluster]);
                                (list[place], *added) =
                                    (Offer { cluster: cluster as u32, distance }, *added + 1);
                            }
                        }
                    }
                }
                Ok(())
            },
        )?;
        Ok(states.iter().map(|state| state.2).sum())
    }

    /// Makes room for `extend`.
    pub fn grow_tails(&mut self, priced: &Priced) -> Result<()> {
        match (HEAD + TAIL).min(priced.prices.len()) {
            len if len > self.list_len() => self.list(priced, len),
            _ => Ok(()),
        }
    }

    /// Measures the listed clusters whose centres have moved.
    pub fn measure(&mut self, centres: &Matrix) -> Result<()> {
        let moved =
            Vec::from_iter(centres.rows().zip(self.measured.rows()).map(|(new, old)| new != old));
        let (len, rows) = (self.list_len(), &self.rows.rows);
        let parallel = self.offers.len() * (rows.width() + 8) > 32 * PARALLEL_VALUES;
        let runs = (0..rows.len()).step_by(RUN).zip(self.offers.chunks_mut(RUN * len));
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
}
