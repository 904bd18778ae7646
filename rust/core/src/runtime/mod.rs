//! What a job runs on: threads and memory.

mod executor;
pub(crate) mod memory;
pub(crate) mod pool;
pub(crate) mod slots;

pub use executor::{Executor, Monitor, time_split_widely};
