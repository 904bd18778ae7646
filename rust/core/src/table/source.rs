//! The user's values, borrowed as they are.

use crate::error::{Error, Result};
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, convert};
use std::ops::Range;

/// More than the bookkeeping of one block of rows takes.
const BLOCK_BYTES: usize = 1024;

macro_rules! values {
    ($($variant:ident: $type:ty),*) => {
        /// Numbers of any plain type.
        #[derive(Clone, Copy)]
        pub enum Values<'a> {
            $(#[doc = stringify!($type)] $variant(&'a [$type])),*
        }

        $(impl<'a> From<&'a [$type]> for Values<'a> {
            fn from(values: &'a [$type]) -> Self {
                Values::$variant(values)
            }
        })*

        impl<'a> Values<'a> {
            fn len(self) -> usize {
                match self { $(Values::$variant(values) => values.len()),* }
            }

            fn slice(self, range: Range<usize>) -> Self {
                match self { $(Values::$variant(values) => Values::$variant(&values[range])),* }
            }

            fn column(self, rows: &[u32], out: &mut [f64; TILE]) {
                match self {
                    $(Values::$variant(values) => convert::column(values, rows, out)),*
                }
            }

            /// The bytes of one value.
            pub(crate) fn size(self) -> usize {
                match self { $(Values::$variant(_) => size_of::<$type>()),* }
            }

            /// As `convert::gather`.
            pub(crate) fn gather(self, rows: &[u32], map: (&[f64], &[f64]), out: &mut Matrix) {
                match self { $(Values::$variant(values) => convert::gather(values, rows, map, out)),* }
            }

            /// As `convert::gather_rounded`.
            pub(crate) fn gather_rounded(self, rows: &[u32], map: (&[f64], &[f64]), to_unit: bool, out: &mut [f32]) -> bool {
                match self { $(Values::$variant(values) => convert::gather_rounded(values, rows, map, to_unit, out)),* }
            }

            fn scatter(self, width: usize, rows: &[u32], first: usize, out: &mut Matrix) {
                match self {
                    $(Values::$variant(values) => {
                        convert::scatter(values, width, rows, first, out)
                    })*
                }
            }
        }
    };
}

values!(F16: half::f16, F32: f32, F64: f64, I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64);

/// One or more features, row-major: a column, a column of arrays, or a whole matrix.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    /// The rows, end to end. NaN is a missing value.
    pub values: Values<'a>,
    /// Features per row.
    pub width: usize,
    /// Whether this is a category. There is then one value per row: the number of its level, whose feature
    /// is 1 while the others are 0. A negative number is a level that the model has not seen.
    pub is_category: bool,
}

impl<'a> Panel<'a> {
    /// Plain numbers, `width` to a row.
    pub fn numbers(values: impl Into<Values<'a>>, width: usize) -> Self {
        Panel { values: values.into(), width, is_category: false }
    }

    /// The values per row.
    fn stride(&self) -> usize {
        if self.is_category { 1 } else { self.width }
    }

    /// Sets the features of a category's rows, from column `first` on.
    fn spread_levels(&self, rows: &[u32], first: usize, out: &mut Matrix) {
        let mut levels = [0.0; TILE];
        self.values.column(rows, &mut levels);
        for (row, level) in out.rows_mut().zip(levels) {
            let features = &mut row[first..][..self.width];
            let is_known = (0.0..self.width as f64).contains(&level);
            features.fill(if is_known { 0.0 } else { f64::NAN });
            if is_known {
                features[level as usize] = 1.0;
            }
        }
    }
}

/// A run of rows: panels side by side.
#[derive(Clone)]
pub struct Source<'a> {
    panels: Vec<Panel<'a>>,
    len: usize,
    pub(crate) weights: Option<&'a [f64]>,
    pub(crate) eligible: Option<&'a [u8]>,
}

impl<'a> Source<'a> {
    /// Marks a row that must be a prototype.
    pub const KEPT: u8 = 2;

    /// `len` rows, with their weights and whether each may be a prototype: 0, 1, or [`Source::KEPT`].
    pub fn new(
        len: usize,
        panels: Vec<Panel<'a>>,
        weights: Option<&'a [f64]>,
        eligible: Option<&'a [u8]>,
    ) -> Result<Self> {
        let fits = panels.iter().all(|p| p.width > 0 && p.values.len() == len * p.stride())
            && weights.is_none_or(|weights| weights.len() == len)
            && eligible.is_none_or(|eligible| eligible.len() == len);
        if !fits {
            return Err(Error::Invalid(format!("every column must have {len} rows")));
        }
        Ok(Source { panels, len, weights, eligible })
    }

    /// A row-major matrix of `width` columns.
    pub fn matrix(values: impl Into<Values<'a>>, width: usize) -> Result<Self> {
        let values = values.into();
        Self::new(values.len() / width.max(1), vec![Panel::numbers(values, width)], None, None)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.panels.iter().map(|panel| panel.width).sum()
    }

    /// Cuts the sources into runs of at most `most` rows, each with the position of its first row.
    pub(crate) fn split(sources: &[Self], most: usize, mut position: u64) -> Vec<(u64, Self)> {
        let mut pieces = Vec::new();
        for source in sources {
            for start in (0..source.len).step_by(most) {
                let rows = start..source.len.min(start + most);
                pieces.push((position + start as u64, source.slice(rows)));
            }
            position += source.len as u64;
        }
        pieces
    }

    /// An upper estimate of the bytes that those runs, and the blocks made of them, take.
    pub(crate) fn split_bytes(sources: &[Self], most: usize) -> usize {
        let per_run = |source: &Self| source.panels.len() * size_of::<Panel>() + BLOCK_BYTES;
        sources.iter().map(|source| source.len.div_ceil(most) * per_run(source)).sum()
    }

    /// How many of its panels are categories.
    pub fn categories(&self) -> usize {
        self.panels.iter().filter(|panel| panel.is_category).count()
    }

    /// The same rows, with this many features for each category.
    pub(crate) fn with_levels(mut self, widths: &[u32]) -> Self {
        let categories = self.panels.iter_mut().filter(|panel| panel.is_category);
        categories.zip(widths).for_each(|(panel, &width)| panel.width = width as usize);
        self
    }

    /// The place that a feature would have if each category were one feature.
    pub(crate) fn unspread(&self, mut column: usize) -> usize {
        let mut before = 0;
        for panel in &self.panels {
            if column < panel.width {
                return before + column.min(panel.stride() - 1);
            }
            (column, before) = (column - panel.width, before + panel.stride());
        }
        before
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let cut = |panel: &Panel<'a>| Panel {
            values: panel.values.slice(rows.start * panel.stride()..rows.end * panel.stride()),
            ..*panel
        };
        Source {
            panels: self.panels.iter().map(cut).collect(),
            len: rows.len(),
            weights: self.weights.map(|weights| &weights[rows.clone()]),
            eligible: self.eligible.map(|eligible| &eligible[rows.clone()]),
        }
    }

    /// The same rows, cut into sources of up to `panels` panels each.
    pub(crate) fn strips(&self, panels: usize) -> Vec<Self> {
        self.panels
            .chunks(panels)
            .map(|panels| Source { panels: panels.to_vec(), ..*self })
            .collect()
    }

    /// The same rows, with their features in another place.
    pub(crate) fn with_values(&self, values: &'a [f32]) -> Self {
        Source { panels: vec![Panel::numbers(values, values.len() / self.len)], ..*self }
    }

    /// Writes the rows end to end at the start of `out`, and returns the rest of it.
    pub fn copy_to<'o, T>(&self, out: &'o mut [T], convert: impl Fn(f64) -> T) -> &'o mut [T] {
        let (width, lanes) = (self.width(), Vec::from_iter(0..TILE as u32));
        let ((filled, rest), mut tile) = (out.split_at_mut(self.len * width), Matrix::default());
        for (start, out) in (0..).step_by(TILE).zip(filled.chunks_mut(TILE * width)) {
            tile.reshape(out.len() / width, width);
            self.slice(start..start + tile.len()).read(&lanes[..tile.len()], &mut tile);
            for (out, row) in out.chunks_exact_mut(width).zip(tile.rows()) {
                out.iter_mut().zip(row).for_each(|(to, &from)| *to = convert(from));
            }
        }
        rest
    }

    /// All the values, if they are in one panel.
    pub(crate) fn row_major(&self) -> Option<Values<'a>> {
        (self.panels.len() == 1 && !self.panels[0].is_category).then(|| self.panels[0].values)
    }

    /// Whether a row's feature is missing only because its level is one that the model has not seen.
    pub(crate) fn is_unseen(&self, row: usize, mut column: usize) -> bool {
        for panel in &self.panels {
            if column < panel.width {
                let mut level = [0.0; TILE];
                if panel.is_category {
                    panel.values.column(&[row as u32], &mut level);
                }
                return level[0] < 0.0;
            }
            column -= panel.width;
        }
        false
    }

    /// Copies 1 to `TILE` rows, given in order, into `out`, which has their shape.
    pub(crate) fn read(&self, rows: &[u32], out: &mut Matrix) {
        if self.panels.len() == out.width() && !self.panels.iter().any(|panel| panel.is_category) {
            let mut columns = [[0.0; TILE]; 8];
            for (first, panels) in (0..).step_by(8).zip(self.panels.chunks(8)) {
                panels
                    .iter()
                    .zip(&mut columns)
                    .for_each(|(panel, column)| panel.values.column(rows, column));
                columns[panels.len()..]
                    .iter_mut()
                    .filter(|_| first > 0)
                    .for_each(|spare| spare.fill(0.0));
                convert::transpose(&columns, first, out);
            }
            return;
        }
        let mut first = 0;
        for panel in &self.panels {
            if panel.is_category {
                panel.spread_levels(rows, first, out);
            } else if panel.width == 1 {
                let mut column = [0.0; TILE];
                panel.values.column(rows, &mut column);
                out.rows_mut().zip(column).for_each(|(row, value)| row[first] = value);
            } else {
                panel.values.scatter(panel.width, rows, first, out);
            }
            first += panel.width;
        }
    }
}
