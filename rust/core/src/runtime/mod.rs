//! What a job runs on: threads and memory.

mod executor;
pub(crate) mod memory;
mod merge;
pub(crate) mod pool;
pub(crate) mod slots;

pub use executor::{Executor, Monitor};

pub use merge::Merge;
pub(crate) use merge::{Least, merge_fields, merged};
