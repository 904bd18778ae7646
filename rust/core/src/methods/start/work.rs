//! What the steps of the search cost, in about processor cycles.
//!
//! Budgets are counted in these and not in time, so that they are the same on every machine. The
//! figures are fits to measurements. They decide how much is searched, and nothing else.

/// The work between checks for an interrupt: a fraction of a millisecond.
pub(super) const BETWEEN_CHECKS: u64 = 1 << 20;

/// A sample is settled when a round gains this share of its cost or less. If a larger sample gains no more in
/// all, the smaller one saw the clusters clearly, and its search is not repeated.
pub(super) const SETTLED: f64 = 1e-4;

/// When to stop searching.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub work: u64,
    /// Failed swaps in a row.
    pub failures: usize,
    /// Whether the start is the result of a search on a smaller sample.
    pub searched: bool,
}

/// Screening this many rows.
pub(crate) fn screening(rows: usize, width: usize, clusters: usize) -> u64 {
    let packing = 16 + width / 3;
    let products = clusters * (width + 6) / 32;
    rows as u64 * (packing + products) as u64
}

/// Screening one tile, whose lanes come 16 at a time.
pub(super) fn tile(rows: usize, width: usize, clusters: usize) -> u64 {
    150 + screening(rows.next_multiple_of(16), width, clusters)
}

/// Measuring every row against its own mean.
pub(super) fn recount(rows: usize, width: usize) -> u64 {
    (rows * (8 + width / 4)) as u64
}

/// Packing a mean that has moved.
pub(super) fn repacking(width: usize) -> u64 {
    60 + width as u64
}

/// Listing the rows that are due.
pub(super) fn listing(rows: usize) -> u64 {
    200 + rows as u64 / 2
}

/// One row's exact best response.
pub(super) fn response(width: usize) -> u64 {
    150 + width as u64
}

/// Moving one row without a choice.
pub(super) fn forced_move(padded_width: usize) -> u64 {
    100 + padded_width as u64
}
