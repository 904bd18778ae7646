//! The one row-major `f32` copy that a fit may make of its input.

use super::reader::Reader;
use super::{Source, Transform, Values};
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, convert};
use crate::nearest::Rows;

/// A wide frame is copied this many columns and rows at a time, so that each is read in a long run.
const STRIP_COLUMNS: usize = 16;
const STRIP_ROWS: usize = 512;

/// What a block's part of the copy holds. This changes how fast rows are read, but not their values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cached {
    Untried,
    Nothing,
    /// The input itself, which `f32` holds exactly, as it does counts and `f32` columns. The copy
    /// then serves every read.
    Input,
    /// The rows in working space, rounded. The copy then serves the screen alone.
    Working,
}

impl Cached {
    /// Whether a pass gains by a copy of these rows. Wide ones get none that is as large as they are,
    /// unless a logarithm makes them slow to read.
    pub fn is_needed(rows: &Reader, screens: bool) -> bool {
        let is_quick = !matches!(rows.space.transform, Transform::Log | Transform::Curves);
        let is_compact =
            rows.source.row_major().is_some_and(|values| values.size() <= size_of::<f32>());
        rows.f32_rows.is_none()
            && !(rows.is_wide() && is_compact && is_quick)
            && (screens || !matches!(rows.source.row_major(), Some(Values::F32(_))))
    }

    /// Fills the copy for a pass. `plain` says that `f32` input can be screened in this space.
    pub fn update(
        &mut self,
        rows: &Reader,
        screens: bool,
        plain: bool,
        copy: &mut [f32],
        buffer: &mut Matrix,
    ) {
        let all = || Vec::from_iter(0..rows.source.len() as u32);
        if *self == Cached::Untried {
            let exact = copy_exactly(rows.source, &all(), copy, buffer);
            *self = if exact { Cached::Input } else { Cached::Nothing };
        }
        let can_be_screened = *self == Cached::Working || *self == Cached::Input && plain;
        if screens && !can_be_screened {
            let outs = copy.chunks_mut(TILE * rows.space.width);
            for (tile, out) in all().chunks(TILE).zip(outs) {
                rows.round_to_f32(tile, buffer, out);
            }
            *self = Cached::Working;
        }
    }
}

/// Copies the input, and stops if `f32` would change a value.
fn copy_exactly(source: &Source, all: &[u32], copy: &mut [f32], buffer: &mut Matrix) -> bool {
    let width = source.width();
    let strips = source.strips(STRIP_COLUMNS);
    all.chunks(STRIP_ROWS).all(|run| {
        let mut first = 0;
        strips.iter().all(|strip| {
            let start = first;
            let columns = strip.width();
            first += columns;
            run.chunks(TILE).all(|tile| {
                buffer.reshape(tile.len(), columns);
                strip.read(tile, buffer);
                convert::round_if_exact(
                    buffer,
                    &mut copy[tile[0] as usize * width + start..],
                    width,
                )
            })
        })
    })
}
