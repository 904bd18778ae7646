//! The one way to ask for a row's nearest centres.
//!
//! A [`Search`] takes up to 64 rows and gives a [`Shortlist`]: each row's cheapest candidates, and
//! a proven lower bound on the cost of every other cluster. It screens in `f32`, and again in `f64`
//! where that is too coarse. A caller then decides in `f64` among the candidates, and looks at all
//! clusters only if the bound cannot rule them out.

use crate::kernel::distance;
use crate::kernel::matrix::Matrix;
use crate::kernel::rescreen::{Group, MAX_WORKING};
use crate::kernel::screen::{PackedCentres, Shortlist};
use crate::kernel::tile::{F32Rows, Tile};
use crate::kernel::{TILE, convert, set_bits};
use crate::runtime::memory;

/// Numbered rows in working space. Lists of them are in rising order.
pub(crate) trait Rows {
    fn width(&self) -> usize;

    /// The rows in `f32`, if they can be read without going through `f64`.
    fn f32_rows(&self) -> Option<F32Rows<'_>>;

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

/// One thread's search, with the rows that it has loaded.
#[derive(Default)]
pub(crate) struct Search {
    rows: Vec<u32>,
    pub tile: Tile,
    pub shortlist: Shortlist,
    /// A zero origin, followed by a tile of rounded rows.
    rounded: Vec<f32>,
    exact: Matrix,
    group: Group,
}

impl Search {
    /// Loads the first `TILE` of these rows, and starts to fetch the next ones.
    pub fn load(&mut self, source: &impl Rows, rows: &[u32]) {
        debug_assert!(!rows.is_empty() && rows.is_sorted());
        self.rows.clear();
        self.rows.extend_from_slice(&rows[..rows.len().min(TILE)]);
        if let Some(f32_rows) = source.f32_rows() {
            return self.tile.pack(f32_rows, rows);
        }
        let width = source.width();
        if self.rounded.is_empty() {
            self.rounded = memory::zeros(width * (TILE + 1));
        }
        let (origin, values) = self.rounded.split_at_mut(width);
        source.round_to_f32(&self.rows, &mut self.exact, values);
        let lanes: [u32; TILE] = std::array::from_fn(|lane| lane as u32);
        self.tile.pack(F32Rows { values, origin, unit: 1.0 }, &lanes[..self.rows.len()]);
    }

    /// Shortlists the clusters for the loaded rows, which have these weights or else weight 1.
    pub fn screen(
        &mut self,
        source: &impl Rows,
        centres: &PackedCentres,
        weights: Option<&[f32; TILE]>,
    ) -> &Shortlist {
        self.shortlist.screen(&self.tile, centres, weights);
        if self.shortlist.coarse != 0 {
            let mut coarse = [0; TILE];
            for (to, lane) in coarse.iter_mut().zip(set_bits(self.shortlist.coarse)) {
                *to = self.rows[lane];
            }
            source.read(&coarse[..self.shortlist.coarse.count_ones() as usize], &mut self.exact);
            self.shortlist.rescreen(&self.exact, centres, weights, &mut self.group);
        }
        &self.shortlist
    }

    /// The nearest centre of each loaded row. The centres must have no weights set.
    pub fn nearest(&mut self, source: &impl Rows, centres: &PackedCentres) -> Nearest {
        self.screen(source, centres, None);
        let shortlist = &self.shortlist;
        let mut nearest = Nearest { labels: shortlist.first, unmeasurable: 0 };
        // A bad value always fails the screen, so only doubtful rows need checking.
        for lane in set_bits(shortlist.doubtful) {
            source.read(&self.rows[lane..=lane], &mut self.exact);
            let row = &self.exact[0];
            if !convert::all_within(row, MAX_WORKING) {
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
