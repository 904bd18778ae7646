//! Rows that must be prototypes. They take the places of the nearest ones in any start, and are never replaced.

use super::Prototypes;
use crate::error::{Error, Result};
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::sampling::bottom_k::BottomK;
use crate::stats::scan::TableStats;
use crate::table::{Table, role};

/// The distinct ones.
pub(crate) fn fetch(table: &mut Table, stats: &TableStats, clusters: usize) -> Result<Prototypes> {
    if stats.unkept > 0 {
        return Err(Error::Unkept(stats.unkept));
    }
    if stats.kept == 0 {
        return Ok(Prototypes { points: Matrix::zeros(0, table.width()), hashes: Vec::new() });
    }
    let kept = BottomK::take(table, role::KEPT, clusters)?;
    if kept.len() > clusters {
        return Err(Error::TooManyKept(clusters));
    }
    let sample = kept.rows(table)?;
    Ok(Prototypes { points: sample.all_points(), hashes: sample.hashes })
}

/// For each kept row in turn, the nearest of so many places that no earlier one has taken.
pub(crate) fn places_for(
    kept: usize,
    places: usize,
    distance: impl Fn(usize, usize) -> f64,
) -> Vec<usize> {
    let mut free = Vec::from_iter(0..places);
    let mut take = |row: usize| {
        let distances = free.iter().map(|&place| distance(row, place)).enumerate();
        Some(free.remove(distances.min_by(|a, b| a.1.total_cmp(&b.1))?.0))
    };
    (0..kept).map_while(&mut take).collect()
}

impl Prototypes {
    /// The clusters of a start that these rows take.
    pub fn places_among(&self, start: &Matrix) -> Vec<usize> {
        places_for(self.hashes.len(), start.len(), |row, place| {
            squared(&self.points[row], &start[place])
        })
    }
}
