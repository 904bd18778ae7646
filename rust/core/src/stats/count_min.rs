//! An estimate of how many copies each row has.
//!
//! Rows are sampled by a hash of their values, so all copies of a row are drawn together or not at
//! all. A row with many copies must therefore be drawn more readily than a single one.

use crate::kernel::TILE;
use crate::runtime::merge_fields;
use serde::{Deserialize, Serialize};

/// How many standard deviations over the usual a counter must be to show copies of a row.
const COUNTER_DEVIATIONS: f64 = 5.0;

/// Rows per counter of the count-min sketch. Fewer notice rarer copies, but leave the cache.
const ROWS_PER_COUNTER: u64 = 64;
const COUNTERS: std::ops::RangeInclusive<u64> = 16..=1 << 16;

/// A count-min sketch (Cormode and Muthukrishnan) of two tables, indexed by different bits of a row's hash.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CountMin {
    tables: Vec<Vec<u64>>,
}

const SECOND_SHIFT: u32 = 20;

fn counters_for(rows: u64) -> usize {
    (rows / ROWS_PER_COUNTER).next_power_of_two().clamp(*COUNTERS.start(), *COUNTERS.end()) as usize
}

merge_fields!(CountMin: tables);

impl CountMin {
    /// Counts some of a table's `rows` rows.
    pub fn add(&mut self, hashes: &[u64], rows: u64) {
        let len = counters_for(rows);
        self.tables.resize(2, Vec::new());
        for (table, shift) in self.tables.iter_mut().zip([0, SECOND_SHIFT]) {
            table.resize(len, 0);
            for hash in hashes {
                table[(hash >> shift) as usize & (len - 1)] += 1;
            }
        }
    }

    /// What the counts say about `rows` rows, of which about `distinct` differ.
    pub fn copies(&self, rows: u64, distinct: f64) -> Copies {
        let len = counters_for(rows);
        let usual = (rows as f64 / distinct).max(1.0);
        let level = rows as f64 / len as f64;
        let noise = level + COUNTER_DEVIATIONS * (level * usual).sqrt();
        // Folding to the size for the rows that were counted hides how many were skipped.
        let excess = [&self.tables[0], &self.tables[1]].map(|table| -> Vec<f32> {
            let folded =
                (0..len).map(|at| table.iter().skip(at).step_by(len).map(|&n| n as f64).sum());
            folded
                .map(|count: f64| if count > noise { (count - level) as f32 } else { 0.0 })
                .collect()
        });
        let any = excess.iter().all(|table| table.iter().any(|&excess| excess > 0.0));
        Copies { usual, excess: any.then_some(excess) }
    }
}

/// Estimated copies per row. Any estimate keeps a sample unbiased; a good one keeps it steady.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Copies {
    usual: f64,
    excess: Option<[Vec<f32>; 2]>,
}

impl Copies {
    /// The estimate for each of a tile of hashes.
    #[inline]
    pub fn of(&self, hashes: &[u64]) -> [f64; TILE] {
        let mut copies = [self.usual; TILE];
        if let Some([first, second]) = &self.excess {
            let at = |table: &[f32], bits: u64| table[bits as usize & (table.len() - 1)];
            for (copies, &hash) in
                copies.iter_mut().zip(hashes).filter(|(_, hash)| at(first, **hash) > 0.0)
            {
                *copies = copies.max(at(first, hash).min(at(second, hash >> SECOND_SHIFT)).into());
            }
        }
        copies
    }
}
