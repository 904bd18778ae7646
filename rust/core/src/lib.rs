//! k-maxoids, k-medoids, best-response k-means and fuzzy c-means, on SIMD kernels.
//!
//! The same rows and seed give the same clusters whatever their order, the number of threads, or
//! the machines that hold them.
//!
//! ```
//! use equiclust_core::{Method, Nash, Options, Scratch, Source, Table, Team, fit};
//!
//! let values = [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 9.0, 9.0, 9.0, 8.0];
//! let sources = [Source::matrix(&values[..], 2)?];
//! let options = Options::new(Method::Nash(Nash::Auto { effort: 1.0 }), 2);
//!
//! let (team, mut scratch) = (Team::new(None, None), Scratch::new(options.clusters, None));
//! let mut table = Table::local(&sources, &mut scratch, &team)?;
//! let fitted = fit(&mut table, &options)?;
//! assert_eq!(fitted.sizes, [3, 2]);
//!
//! let mut labels = [0; 5];
//! fitted.model.predict(&sources, &team, &mut labels)?;
//! assert_eq!(labels, [0, 0, 0, 1, 1]);
//! # Ok::<(), equiclust_core::Error>(())
//! ```

#![warn(missing_docs)]

mod audit;
mod error;
mod exemplars;
mod fit;
pub mod kernel;
pub mod limits;
mod memory;
mod methods;
mod model;
mod options;
mod pool;
mod radius;
mod random;
mod rows;
mod serve;
mod summary;
mod team;

pub use audit::best_response;
pub use error::{Error, Problem, Result};
pub use exemplars::Exemplars;
pub use fit::fit;
pub use kernel::Isa;
pub use memory::check_room;
pub use model::{Measure, Model, NO_LABEL};
pub use options::{Fuzzy, Init, Method, Nash, Options};
pub use radius::OUTLIER_FACTOR;
pub use rows::{
    Constant, Curve, Missing, Panel, Partition, Scale, Scratch, Source, Space, Table, Transport,
    Values,
};
pub use serve::serve;
pub use summary::Fit;
pub use team::{Monitor, Team};
