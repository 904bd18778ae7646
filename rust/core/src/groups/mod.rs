//! A model for each group of a table's rows.

mod fit;
mod score;

use crate::table::Source;
pub use score::Models;
use std::ops::Range;

/// Rows whose categories have their own levels in each group.
#[derive(Clone, Copy)]
pub struct GroupedRows<'a> {
    /// Its categories number each row's level among those of its group.
    pub source: &'a Source<'a>,
    /// For each group in turn, the features of each category.
    pub widths: &'a [u32],
}

impl<'a> GroupedRows<'a> {
    fn of_group(&self, group: usize, rows: Range<usize>) -> Source<'a> {
        let categories = self.source.categories();
        self.source.slice(rows).with_levels(&self.widths[group * categories..][..categories])
    }
}
