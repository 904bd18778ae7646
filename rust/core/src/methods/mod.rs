//! The clustering methods, each written once as a driver of passes over a table.

pub(crate) mod assign;
pub(crate) mod context;
pub(crate) mod election;
pub(crate) mod fuzzy;
pub(crate) mod lookup;
pub(crate) mod maxoids;
pub(crate) mod medoids;
pub(crate) mod nash;
pub(crate) mod restarts;
pub(crate) mod seeding;
pub(crate) mod trim;
