//! k-maxoids, k-medoids, archetypes, best-response k-means and fuzzy c-means, on SIMD kernels.
//!
//! The crate implements two papers:
//!
//! - Christian Bauckhage and Rafet Sifa, "k-Maxoids Clustering", LWA 2015.
//! - "基于势博弈的聚类算法" (a clustering algorithm based on potential games), which these pages call
//!   the potential-game paper. Its players are rows, and its best response is Hartigan's rule.
//!
//! The same rows and seed give the same clusters whatever their order, the number of threads, or
//! how they are spread over workers of one platform.
//!
//! ```
//! use equiclust_core::{Method, Nash, Options, RowStore, Source, Table, Executor, fit};
//!
//! let values = [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 9.0, 9.0, 9.0, 8.0];
//! let sources = [Source::matrix(&values[..], 2)?];
//! let options = Options::new(Method::Nash(Nash::Auto { effort: 1.0, tolerance: 0.0 }), 2);
//!
//! let executor = Executor::new(None, None);
//! let mut store = RowStore::new(options.clusters, None);
//! let mut table = Table::local(&sources, &mut store, &executor)?;
//! let fitted = fit(&mut table, &options)?;
//! assert_eq!(fitted.sizes, [3, 2]);
//!
//! let mut labels = [0; 5];
//! fitted.model.predict(&sources, &executor, &mut labels)?;
//! assert_eq!(labels, [0, 0, 0, 1, 1]);
//! # Ok::<(), equiclust_core::Error>(())
//! ```

#![warn(missing_docs)]

// Each module imports only those before it in this order: `error`, `limits`, `random` and `tuning`,
// which may use each other;
// `runtime`; `kernel`; `nearest`; `table`; `hartigan`; `stats`; `sampling`; `seeding`; `methods`; `model`;
// `options`; `fit`; `groups`, `sparse`, `stream` and `serve`.
mod error;
mod fit;
mod groups;
mod hartigan;
pub mod kernel;
pub mod limits;
mod methods;
mod model;
mod nearest;
mod options;
mod random;
mod runtime;
mod sampling;
mod seeding;
mod serve;
mod sparse;
mod stats;
mod stream;
mod table;
mod tuning;

pub use error::{Error, Problem, Result};
pub use fit::{best_response, explained_variance, fit};
pub use groups::{GroupedRows, Models};
pub use kernel::Isa;
pub use methods::archetypes::Archetypes;
pub use methods::fuzzy::Fuzzy;
pub use methods::kmeans::Nash;
pub use methods::size_limits::SizeLimits;
pub use model::echoes::ECHO;
pub use model::{
    Component, Exemplars, Fit, Measure, Model, NO_LABEL, OUTLIER_FACTOR, Output, WorkingMoments,
    percentile,
};
pub use nearest::Rule;
pub use options::{Feature, Init, Method, Options};
pub use runtime::memory::check_room;
pub use runtime::{Executor, Monitor};
pub use serve::serve;
pub use sparse::{
    SparseFit, SparseInput, SparseModel, SparseRows, SparseSpace, SparseTable, Stored, fit_sparse,
};
pub use stream::{Earlier, Stream};
pub use table::{
    Constant, Curve, Missing, OUTER_SLOPE, Panel, RowStore, Scale, Shard, Source, Space, Table,
    Transform, Transport, Values,
};
