//! What can go wrong, in words that name the cause and the way out.

use serde::{Deserialize, Serialize};

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a value cannot be clustered.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, thiserror::Error)]
pub enum Problem {
    /// A null or NaN, where those are refused.
    #[error("is missing; fill it, or pass missing=\"skip\" or missing=\"partial\"")]
    Missing,
    /// A NaN in a sparse matrix.
    #[error(
        "is NaN, but a sparse matrix can have no missing values; store 0 there, or pass a dense array"
    )]
    StoredNan,
    /// Infinite, or past [`crate::limits::MAX_MAGNITUDE`].
    #[error(
        "is {0:e}, but values must be finite and within ±1e300; replace it with null to skip the row"
    )]
    TooLarge(f64),
    /// So far from the training rows that its distance overflows.
    #[error("is {0:e}, too far from the training rows to measure; check its units")]
    TooFar(f64),
    /// Outside the domain of `log1p`.
    #[error(
        "is {0}, but scale=\"log\" needs values above -1; shift the column or use another scale"
    )]
    NoLogarithm(f64),
    /// A negative count.
    #[error("is {0}, but scale=\"share\" needs values of 0 or more; use another scale")]
    NegativeShare(f64),
}

/// Why a job failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A bad value.
    #[error("the value in column {column}, row {row} {problem}")]
    Value {
        /// Its row.
        row: u64,
        /// Its feature.
        column: usize,
        /// What is wrong with it.
        problem: Problem,
    },
    /// A bad weight.
    #[error(
        "the weight in row {row} is {weight:?}, but a weight must be from 0 to 1e300 and not null; give a row weight 0 to leave it out"
    )]
    Weight {
        /// Its row.
        row: u64,
        /// Its value.
        weight: f64,
    },
    /// A column's range is past [`crate::limits::MAX_RANGE`] times the width of the clusters.
    #[error("column {column} {}", Error::describe_range(*low, *high))]
    Range {
        /// The column.
        column: usize,
        /// Its least value.
        low: f64,
        /// Its greatest value.
        high: f64,
    },
    /// No row has both the values that it needs and a positive weight.
    #[error("no row can be fitted: each one has a missing value or zero weight")]
    NoRows {
        /// A feature that is missing in every row, if there is one.
        empty_column: Option<usize>,
    },
    /// Under a scale of whole rows, every row is all zeros or has a gap.
    #[error(
        "no row has a direction: each one is all zeros or has a missing value; fill the gaps, or use another scale"
    )]
    NoDirection,
    /// So many rows that must be prototypes take no part in the fit.
    #[error(
        "keep marks {0} row(s) with no weight, or without the values that the fit needs; mend or unmark them"
    )]
    Unkept(u64),
    /// More distinct rows must be prototypes than there are clusters.
    #[error(
        "keep marks more than {0} distinct rows, which is the number of clusters; raise n_clusters, or keep fewer"
    )]
    TooManyKept(usize),
    /// Every row is ineligible or trimmed.
    #[error("0 rows are eligible to be prototypes; make more rows eligible, or lower trim")]
    NoCandidates,
    /// An option or a shape that cannot work.
    #[error("{0}")]
    Invalid(String),
    /// No clusters were found within the size limits.
    #[error("{0}")]
    LimitsNotMet(String),
    /// A row and its copies have more weight than a cluster may.
    #[error(
        "the size limits cannot be met: row {row} {excess}; widen the limits, or use fewer clusters"
    )]
    TooHeavy {
        /// The first of the copies.
        row: u64,
        /// Its share of the weight, and the room in a cluster.
        excess: String,
    },
    /// An error in the group with this number.
    #[error("in group {0}, {1}")]
    InGroup(usize, Box<Error>),
    /// An allocation of this many bytes failed.
    #[error("could not allocate {} MB; fit a LazyFrame with memory_limit=, or use fewer rows, features or clusters", .0.div_ceil(1 << 20))]
    OutOfMemory(usize),
    /// This many threads could not be started.
    #[error("could not start {0} threads; free some memory or lower n_threads")]
    Threads(usize),
    /// The spill folder could not be written.
    #[error(transparent)]
    Spill(#[from] std::io::Error),
    /// A message between driver and worker could not be read.
    #[error("a worker and the driver disagree ({0}); install the same version on both")]
    Protocol(#[from] postcard::Error),
    /// The monitor or the transport stopped the job.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The same error with another number for its row, if it has one.
    pub fn with_row(mut self, new: impl Fn(u64) -> u64) -> Error {
        match &mut self {
            Error::Value { row, .. } | Error::Weight { row, .. } | Error::TooHeavy { row, .. } => {
                *row = new(*row)
            }
            Error::InGroup(_, error) => {
                **error = std::mem::replace(&mut **error, Error::Interrupted).with_row(new)
            }
            _ => {}
        }
        self
    }

    /// A group's own error, with the whole table's numbers for its column and its row.
    pub(crate) fn in_group(
        mut self,
        group: usize,
        place: impl Fn(usize) -> usize,
        row: impl Fn(u64) -> u64,
    ) -> Error {
        if let Error::Value { column, .. } | Error::Range { column, .. } = &mut self {
            *column = place(*column);
        }
        Error::InGroup(group, Box::new(self.with_row(row)))
    }

    /// What [`Error::Range`] says of its column.
    pub fn describe_range(low: f64, high: f64) -> String {
        format!(
            "ranges from {low:e} to {high:e}, which is over {:e} times the width of the clusters; \
             replace no-data codes with null",
            crate::limits::MAX_RANGE
        )
    }
}
