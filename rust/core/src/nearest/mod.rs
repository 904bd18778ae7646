//! The one way to ask for a row's nearest centres.
//!
//! A [`Search`] takes up to 64 rows and gives each its cheapest candidates, and a proven lower bound
//! on the cost of every other cluster. A caller then decides in `f64` among the candidates, and
//! looks at all clusters only if the bound cannot rule them out.
//!
//! It works at the lowest precision that settles the row: in bytes if there are many wide centres,
//! then in `f32`, and in `f64` for a row that is far from the origin.

pub(crate) mod mixture;
pub(crate) mod priced;

use crate::kernel::bytes::ByteTile;
use crate::kernel::centres::PackedCentres;
use crate::kernel::estimator::Estimator;
use crate::kernel::gather::{Bar, Gather, Wanted};
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::{FarRows, MAX_WORKING};
use crate::kernel::rounded::F32Matrix;
use crate::kernel::screen::Shortlist;
use crate::kernel::tile::{F32Rows, Tile};
use crate::kernel::{TILE, convert, distance, set_bits};
use crate::runtime::memory;
use crate::tuning::nearest::BOUND_REACH;
use serde::{Deserialize, Serialize};

/// Which prototype a row belongs to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// The nearest.
    #[default]
    Nearest,
    /// The one with the largest weight in the row's mixture.
    LargestWeight,
    /// The nearest, once each one's price is added to its squared distance.
    Priced(Vec<f64>),
}

impl Rule {
    /// The same rule for the prototypes in this order.
    pub(crate) fn reordered(self, order: &[usize]) -> Rule {
        match self {
            Rule::Priced(prices) => {
                Rule::Priced(order.iter().map(|&cluster| prices[cluster]).collect())
            }
            rule => rule,
        }
    }
}

/// Numbered rows in working space. Lists of them are in rising order.
pub(crate) trait Rows {
    fn width(&self) -> usize;

    /// The rows in `f32`, if they can be read without going through `f64`.
    fn f32_rows(&self) -> Option<F32Rows<'_>>;

    /// Whether NaN is a gap that costs nothing, and not a reason to leave a row unmeasured.
    fn has_gaps(&self) -> bool;

    /// Reads 1 to `TILE` rows exactly.
    fn read(&self, rows: &[u32], out: &mut Matrix);

    /// Reads 1 to `TILE` rows into the start of `out`, rounded to `f32`.
    fn round_to_f32(&self, rows: &[u32], buffer: &mut Matrix, out: &mut [f32]) {
        self.read(rows, buffer);
        convert::round_to_f32(buffer, out);
    }
}

/// The exactly nearest centre of each row.
pub(crate) struct Nearest {
    pub labels: [u32; TILE],
    /// The lanes whose label means nothing, since a value is missing or too large to square.
    pub unmeasurable: u64,
}

/// How far past a row's cheapest cluster a shortlist's bounds are to be sharp. Farther costs more.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// Far enough to tell the cheapest.
    Cheapest,
    /// A little farther, for bounds that outlast a small change of the centres.
    Bounds,
    /// Far enough to tell the second cheapest too.
    RunnerUp,
    /// As `Cheapest`, but about this many of the cheapest are left in `gathered`.
    Listing(usize),
}

/// Reads rows in `f32` from any source.
#[derive(Default)]
struct Rounder {
    /// A zero origin, followed by a tile of rounded rows.
    values: Vec<f32>,
    buffer: Matrix,
}

/// Up to this many rows are quicker to measure one at a time.
const FEW_ROWS: usize = 2;

const LANES: [u32; TILE] = {
    let mut lanes = [0; TILE];
    let mut lane = 0;
    while lane < TILE {
        lanes[lane] = lane as u32;
        lane += 1;
    }
    lanes
};

impl Rounder {
    /// Where to find the first `TILE` of these rows, and perhaps the later ones.
    fn view<'a>(&'a mut self, source: &'a impl Rows, rows: &'a [u32]) -> (F32Rows<'a>, &'a [u32]) {
        if let Some(f32_rows) = source.f32_rows() {
            return (f32_rows, rows);
        }
        let rows = &rows[..rows.len().min(TILE)];
        if self.values.is_empty() {
            self.values = memory::zeros(source.width() * (TILE + 1));
        }
        let (origin, values) = self.values.split_at_mut(source.width());
        source.round_to_f32(rows, &mut self.buffer, values);
        (F32Rows { values, origin, unit: 1.0 }, &LANES[..rows.len()])
    }
}

/// The forms in which the loaded rows have been packed so far.
#[derive(Default)]
struct Ready {
    tile: bool,
    rounded: bool,
    bytes: bool,
}

/// One thread's search, with the rows that it has loaded.
#[derive(Default)]
pub(crate) struct Search {
    /// Whether only exact results are used, so that a row's estimates may depend on how many are loaded.
    pub only_labels: bool,
    /// The loaded rows, and up to as many that come next.
    rows: Vec<u32>,
    ready: Ready,
    rounder: Rounder,
    tile: Tile,
    /// The loaded rows, after [`Search::round`] or [`Search::gather`].
    pub rounded: F32Matrix,
    bytes: ByteTile,
    pub gathered: Gather,
    pub shortlist: Shortlist,
    /// For the few rows that bytes leave unsettled.
    spare: Option<Box<Search>>,
    exact: Matrix,
    group: FarRows,
}

impl Search {
    /// Takes the first `TILE` of these rows. The next ones are fetched early.
    pub fn load(&mut self, rows: &[u32]) {
        debug_assert!(!rows.is_empty() && rows.is_sorted());
        self.rows.clear();
        self.rows.extend_from_slice(&rows[..rows.len().min(2 * TILE)]);
        self.ready = Ready::default();
    }

    fn len(&self) -> usize {
        self.rows.len().min(TILE)
    }

    /// The loaded rows, transposed.
    pub fn tile(&mut self, source: &impl Rows) -> &mut Tile {
        if !std::mem::replace(&mut self.ready.tile, true) {
            let (from, rows) = self.rounder.view(source, &self.rows);
            self.tile.pack(from, rows);
        }
        &mut self.tile
    }

    /// Fills `rounded`.
    pub fn round(&mut self, source: &impl Rows) {
        if !std::mem::replace(&mut self.ready.rounded, true) {
            let len = self.len();
            let (from, rows) = self.rounder.view(source, &self.rows);
            self.rounded.gather(from, rows, len);
        }
    }

    /// Fills `gathered` and `rounded`. The rows have these weights, or else weight 1.
    pub fn gather(
        &mut self,
        source: &impl Rows,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
        wanted: Wanted,
    ) {
        self.round(source);
        if self.only_labels && self.rows.len() <= FEW_ROWS {
            return self.gathered.run_singly(
                (&self.rounded, self.rows.len()),
                centres,
                wanted.count + 1,
            );
        }
        self.pack_for(source, centres);
        let rows = Estimator::matching(centres, &self.bytes, &self.tile);
        self.gathered.run(rows, self.rows.len().min(TILE), centres, weights, wanted);
    }

    fn pack_for(&mut self, source: &impl Rows, centres: &PackedCentres) {
        if !centres.has_bytes() {
            self.tile(source);
        } else if !std::mem::replace(&mut self.ready.bytes, true) {
            self.round(source);
            let len = self.len();
            self.bytes.pack(&self.rounded, len);
        }
    }

    /// Shortlists two clusters for each loaded row. The rows have these weights, or else weight 1.
    pub fn screen(
        &mut self,
        source: &impl Rows,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
        depth: Depth,
    ) -> &Shortlist {
        if !centres.has_bytes() && !matches!(depth, Depth::Listing(_)) {
            self.screen_in_f32(source, centres, weights);
            return &self.shortlist;
        }
        let (count, reach) = match depth {
            Depth::Cheapest => (2, 1.0),
            Depth::Bounds => (2, BOUND_REACH),
            Depth::RunnerUp => (2, f32::INFINITY),
            Depth::Listing(count) => (count, 1.0),
        };
        self.gather(source, centres, weights, Wanted { count, bar: Bar::Times(reach) });
        let len = self.len();
        let unsettled =
            self.shortlist.refine(&self.gathered, (&self.rounded, len), centres, weights, reach);
        self.screen_again(unsettled, weights, |spare, weights| {
            spare.screen_in_f32(source, centres, weights)
        });
        &self.shortlist
    }

    /// Has `screen` shortlist the rows in these lanes, as a tile of their own.
    fn screen_again(
        &mut self,
        lanes: u64,
        weights: Option<&[f32; TILE]>,
        screen: impl FnOnce(&mut Search, Option<&[f32; TILE]>),
    ) {
        if lanes == 0 {
            return;
        }
        let (rows, len) = chosen(&self.rows, lanes, 0);
        let weights = weights.map(|weights| chosen(weights, lanes, 1.0).0);
        let spare = self.spare.get_or_insert_default();
        spare.load(&rows[..len]);
        screen(spare, weights.as_ref());
        for (from, lane) in set_bits(lanes).enumerate() {
            self.shortlist.copy_lane(lane, &spare.shortlist, from);
        }
    }

    fn screen_in_f32(
        &mut self,
        source: &impl Rows,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
    ) {
        self.tile(source);
        let lanes = 0..if source.has_gaps() { self.len() } else { 0 };
        let incomplete =
            lanes.fold(0, |all, lane| all | u64::from(self.tile.norms[lane].is_nan()) << lane);
        if incomplete.count_ones() as usize == self.len() {
            return self.screen_with_gaps(source, centres, weights);
        }
        self.shortlist.screen(&self.tile, centres, weights);
        self.shortlist.coarse &= !incomplete;
        if self.read_coarse(source) {
            self.shortlist.rescreen(&self.exact, centres, weights, &mut self.group);
        }
        self.screen_again(incomplete, weights, |spare, weights| {
            spare.screen_with_gaps(source, centres, weights)
        });
    }

    /// The same for rows that all have gaps.
    fn screen_with_gaps(
        &mut self,
        source: &impl Rows,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
    ) {
        // Unmasked, every row is coarse.
        if !centres.packed.has_far() {
            self.tile(source).mask_gaps();
        }
        self.tile(source);
        self.ready.tile = false;
        self.shortlist.screen(&self.tile, centres, weights);
        if self.read_coarse(source) {
            self.shortlist.rank_incomplete(&self.exact, centres, weights);
        }
    }

    /// Reads the rows that `f32` cannot rank, and says whether there are any.
    fn read_coarse(&mut self, source: &impl Rows) -> bool {
        if self.shortlist.coarse != 0 {
            let (rows, len) = chosen(&self.rows, self.shortlist.coarse, 0);
            source.read(&rows[..len], &mut self.exact);
        }
        self.shortlist.coarse != 0
    }

    /// The nearest centre of each loaded row. The centres must have no weights set.
    pub fn nearest(
        &mut self,
        source: &impl Rows,
        centres: &PackedCentres,
        depth: Depth,
    ) -> Nearest {
        self.screen(source, centres, None, depth);
        let shortlist = &self.shortlist;
        let mut nearest = Nearest { labels: shortlist.first, unmeasurable: 0 };
        // A bad value always fails the screen, so only doubtful rows need checking.
        for lane in set_bits(shortlist.doubtful) {
            source.read(&self.rows[lane..=lane], &mut self.exact);
            let row = &self.exact[0];
            if !source.has_gaps() && !convert::all_within(row, MAX_WORKING) {
                nearest.unmeasurable |= 1 << lane;
                continue;
            }
            let label = if shortlist.upper[lane] < shortlist.rest[lane] {
                distance::nearest(row, &centres.points, shortlist.candidates(lane))
            } else {
                distance::nearest(row, &centres.points, 0..centres.points.len())
            };
            nearest.labels[lane] = label as u32;
        }
        nearest
    }
}

/// The values in these lanes, followed by `spare`, and how many there are.
pub(crate) fn chosen<T: Copy>(values: &[T], lanes: u64, spare: T) -> ([T; TILE], usize) {
    let mut chosen = [spare; TILE];
    chosen.iter_mut().zip(set_bits(lanes)).for_each(|(to, lane)| *to = values[lane]);
    (chosen, lanes.count_ones() as usize)
}
