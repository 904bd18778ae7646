//! The cheapest centres, after each one's price is added to its squared distance.

use super::{Rows, Search};
use crate::kernel::centres::PackedCentres;
use crate::kernel::distance::{Columns, squared};
use crate::kernel::gather::{Bar, MOST_WANTED, Wanted};
use crate::kernel::margin::Margin;
use crate::kernel::matrix::{Matrix, by_coordinates};
use crate::kernel::simd::dispatch;
use crate::kernel::{TILE, set_bits};
use serde::{Deserialize, Serialize};

/// Estimates pay from this many features, and this many clusters for each that is wanted.
const LEAST_SCREENED_WIDTH: usize = 24;
const CLUSTERS_PER_OFFER: usize = 4;

/// Clusters are looked at in strides, since in their own order each could be cheaper than the last.
const STRIDE: usize = 32;

/// A cluster, and a row's squared distance to its centre.
#[derive(Clone, Copy, Default)]
pub(crate) struct Offer {
    pub cluster: u32,
    pub distance: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PricedCentres {
    pub packed: PackedCentres,
    pub prices: Vec<f64>,
    /// Estimates hold the prices less this, so that none is negative.
    lowest: f64,
    /// The clusters in order of their coordinates, which settles ties, and each one's place there.
    order: Vec<usize>,
    places: Vec<usize>,
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Shopping {
    /// The rows that were last asked about.
    pub rows: Matrix,
    columns: Columns,
    distances: Vec<[f64; TILE]>,
}

impl PricedCentres {
    pub fn new(points: &Matrix, prices: &[f64]) -> Self {
        let lowest = prices.iter().copied().fold(f64::INFINITY, f64::min);
        let mut packed = PackedCentres::for_gathering(points, PackedCentres::bytes_pay(points));
        packed.set_surcharges(prices.iter().map(|price| price - lowest));
        let (mut order, mut places) = (Vec::from_iter(0..points.len()), vec![0; points.len()]);
        order.sort_by(|&a, &b| {
            by_coordinates(&points[a], &points[b]).then(prices[a].total_cmp(&prices[b]))
        });
        order.iter().enumerate().for_each(|(place, &cluster)| places[cluster] = place);
        PricedCentres { packed, prices: prices.to_vec(), lowest, order, places }
    }

    pub fn cost(&self, offer: Offer) -> f64 {
        offer.distance + self.prices[offer.cluster as usize]
    }

    /// The least wins.
    #[inline(always)]
    pub fn rank(&self, offer: Offer) -> (f64, usize) {
        (self.cost(offer), self.places[offer.cluster as usize])
    }

    /// Writes the same number of offers for each of up to `TILE` rows, by rising cost. The first is exactly
    /// the cheapest, and the others are about the next.
    pub fn offers(
        &self,
        (source, rows): (&impl Rows, &[u32]),
        (search, work): (&mut Search, &mut Shopping),
        offers: &mut [Offer],
    ) {
        let (points, count) = (&self.packed.points, offers.len() / rows.len());
        source.read(rows, &mut work.rows);
        offers
            .fill(Offer { cluster: self.order[points.len() - 1] as u32, distance: f64::INFINITY });
        if points.width() < LEAST_SCREENED_WIDTH
            || points.len() < CLUSTERS_PER_OFFER * count
            || count > MOST_WANTED
        {
            return self.rank_all(work, count, offers);
        }
        search.load(rows);
        // Only a gap to the second proves the first.
        search.gather(
            source,
            &self.packed,
            None,
            Wanted { count: count.max(2), bar: Bar::Times(1.0) },
        );
        let (gathered, margin) = (&search.gathered, Margin::new(points.width()));
        for (lane, (row, list)) in work.rows.rows().zip(offers.chunks_mut(count)).enumerate() {
            let low = |bound: f32| f64::from(margin.low(bound, gathered.norms[lane])) + self.lowest;
            let offer =
                |cluster: u32| Offer { cluster, distance: squared(row, &points[cluster as usize]) };
            for (place, hit) in gathered.hits(lane).iter().enumerate() {
                if place < count || low(hit.lower) <= self.cost(list[0]) {
                    self.insert(list, offer(hit.cluster));
                }
            }
            let is_proven = self.cost(list[0]) < low(gathered.rest[lane]);
            if !is_proven || gathered.hits(lane).len() < count {
                list.iter_mut().for_each(|offer| offer.distance = f64::INFINITY);
                (0..points.len() as u32).for_each(|cluster| self.insert(list, offer(cluster)));
            }
        }
    }

    fn rank_all(&self, work: &mut Shopping, count: usize, offers: &mut [Offer]) {
        let (points, present) = (&self.packed.points, u64::MAX >> (TILE - work.rows.len()));
        work.columns.fill(work.rows.values(), points.width());
        work.columns.distances(points, &mut work.distances);
        if count <= 2 {
            let clusters = cheapest_two(&work.distances, &self.prices, &self.order);
            for (lane, list) in offers.chunks_exact_mut(count).enumerate() {
                for (offer, cluster) in
                    list.iter_mut().zip(clusters.iter().map(|lanes| lanes[lane]))
                {
                    *offer =
                        Offer { cluster: cluster as u32, distance: work.distances[cluster][lane] };
                }
            }
            return;
        }
        let mut bars = [f64::INFINITY; TILE];
        let clusters = (0..STRIDE).flat_map(|first| (first..points.len()).step_by(STRIDE));
        dispatch!(_s => for cluster in clusters {
            let (distances, price, mut under) = (&work.distances[cluster], self.prices[cluster], 0);
            for lane in 0..TILE {
                under |= u64::from(distances[lane] + price <= bars[lane]) << lane;
            }
            for lane in set_bits(under & present) {
                let list = &mut offers[lane * count..][..count];
                self.insert(list, Offer { cluster: cluster as u32, distance: distances[lane] });
                bars[lane] = self.cost(list[count - 1]);
            }
        })
    }

    #[inline(always)]
    fn insert(&self, list: &mut [Offer], offer: Offer) {
        let mut place = list.len();
        while place > 0 && self.rank(offer) < self.rank(list[place - 1]) {
            place -= 1;
            let displaced = std::mem::replace(&mut list[place], offer);
            if let Some(next) = list.get_mut(place + 1) {
                *next = displaced;
            }
        }
    }
}

/// Each lane's cheapest cluster and its second, in a loop that vectorises.
fn cheapest_two(distances: &[[f64; TILE]], prices: &[f64], order: &[usize]) -> [[usize; TILE]; 2] {
    let ([mut least, mut next], [mut first, mut second]) =
        ([[f64::INFINITY; TILE]; 2], [[0; TILE]; 2]);
    dispatch!(_s => for &cluster in order {
        let (lanes, price) = (&distances[cluster], prices[cluster]);
        for lane in 0..TILE {
            let cost = lanes[lane] + price;
            let (is_first, is_second) = (cost < least[lane], cost < next[lane]);
            next[lane] = if is_first { least[lane] } else if is_second { cost } else { next[lane] };
            second[lane] = if is_first { first[lane] } else if is_second { cluster } else { second[lane] };
            least[lane] = if is_first { cost } else { least[lane] };
            first[lane] = if is_first { cluster } else { first[lane] };
        }
    });
    [first, second]
}
