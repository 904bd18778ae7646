//! Labelling rows by several restarts' prototypes, of which few may have changed since the last time.

use crate::error::Result;
use crate::kernel::centres::PackedCentres;
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, distance, set_bits, store_lanes};
use crate::nearest::Depth;
use crate::table::{Block, Reader, RowState, StateKind, Workspace, role};
use serde::{Deserialize, Serialize};

/// One restart's prototypes, as they are to be searched.
#[derive(Serialize, Deserialize)]
pub(crate) struct Labelling {
    pub all: PackedCentres,
    /// Its place among the labels that each row keeps, if it pays to keep them.
    slot: Option<usize>,
    /// The clusters that have changed since those were kept, unless most have, and their prototypes.
    moved: Option<(Vec<usize>, PackedCentres)>,
    /// With one feature, the prototypes in order.
    line: Vec<(f64, usize)>,
}

/// A tile of rows, labelled by one restart's prototypes.
pub(super) struct LabelledTile<'a> {
    pub restart: usize,
    pub rows: &'a [u32],
    pub values: &'a Matrix,
    pub labels: &'a [u32; TILE],
    /// The lanes that count. The others come again in a later tile.
    pub lanes: u64,
}

impl Labelling {
    /// `last` are the prototypes that the rows' labels in this slot are of, if there are any.
    pub fn new(points: &Matrix, slot: Option<usize>, last: Option<&Matrix>) -> Labelling {
        let changed =
            last.map(|last| Vec::from_iter((0..points.len()).filter(|&c| last[c] != points[c])));
        let mut line = Vec::from_iter(
            (0..points.len()).map(|c| (points[c][0], c)).filter(|_| points.width() == 1),
        );
        line.sort_by(|a, b| a.0.total_cmp(&b.0));
        let pays =
            |changed: &Vec<usize>| Labelling::pays(points.len(), changed.len(), points.width());
        let moved = changed.filter(pays).map(|mut changed| {
            // A search needs a centre, and one that has not moved does no harm.
            changed.resize(changed.len().max(1), 0);
            let centres = PackedCentres::new(&points.select(&changed));
            (changed, centres)
        });
        let slot = slot.filter(|_| Labelling::pays(points.len(), 0, points.width()));
        Labelling { all: PackedCentres::new(points), slot, moved, line }
    }

    /// Whether following these changes takes less than a new search. Their own rows search again too, and
    /// each row is measured twice more.
    pub(super) fn pays(clusters: usize, changed: usize, width: usize) -> bool {
        width > 1 && clusters.saturating_sub(2 * changed) * (width + 6) > 1500 + 24 * width
    }

    /// The state that these restarts keep their labels in, out of so many places.
    pub(super) fn state(restarts: &[Labelling], slots: usize) -> Option<RowState> {
        restarts.first()?.slot.map(|_| RowState { kind: StateKind::Labels, words: slots })
    }

    /// Labels the loaded rows, given their old labels. Returns the lanes that must search all prototypes,
    /// since their own has moved.
    fn follow(&self, reader: &Reader, work: &mut Workspace, labels: &mut [u32; TILE]) -> u64 {
        let (points, mut orphans) = (&self.all.points, 0);
        if !self.line.is_empty() {
            for (label, row) in labels.iter_mut().zip(work.exact.rows()) {
                let above = self.line.partition_point(|point| point.0 < row[0]);
                let around = &self.line[above.saturating_sub(1)..self.line.len().min(above + 1)];
                *label = distance::nearest(row, points, around.iter().map(|point| point.1)) as u32;
            }
        } else if let Some((moved, centres)) = &self.moved {
            let nearest = work.search.nearest(reader, centres, Depth::Cheapest).labels;
            for (lane, row) in work.exact.rows().enumerate() {
                let among = [labels[lane] as usize, moved[nearest[lane] as usize]];
                if moved.binary_search(&among[0]).is_ok() {
                    orphans |= 1 << lane;
                } else {
                    labels[lane] = distance::nearest(row, points, among.into_iter()) as u32;
                }
            }
        } else {
            *labels = work.search.nearest(reader, &self.all, Depth::Cheapest).labels;
        }
        orphans
    }
}

/// Calls `each` for all rows with this role, once for each restart. Candidates come as the points that they
/// would be, without gaps.
pub(super) fn label_block(
    block: &mut Block,
    work: &mut Workspace,
    role: u8,
    restarts: &[Labelling],
    mut each: impl FnMut(&Block, LabelledTile),
) -> Result<()> {
    let (reader, slots) = (block.rows, block.label.len());
    let mut deliver = |block: &mut Block,
                       work: &Workspace,
                       filled: &mut Matrix,
                       tile: (usize, &[u32], [u32; TILE], u64)| {
        let (restart, rows, labels, lanes) = (tile.0, tile.1, &tile.2, tile.3);
        if let Some(slot) = restarts[restart].slot {
            store_lanes(&mut block.state[slot * slots..], rows, labels);
        }
        let mut values = &work.exact;
        if role == role::CANDIDATE && reader.space.gaps.exist() {
            filled.clone_from(values);
            reader.space.gaps.fill(filled);
            values = filled;
        }
        each(block, LabelledTile { restart, rows, values, labels, lanes });
    };
    let (mut waiting, filled) = (vec![Vec::new(); restarts.len()], &mut Matrix::default());
    for rows in block.with_role(role).chunks(TILE) {
        block.executor.check()?;
        work.search.load(rows);
        reader.exact(rows, &mut work.exact);
        for (restart, labelling) in restarts.iter().enumerate() {
            let mut labels = [0; TILE];
            if let Some(kept) = labelling.slot.map(|slot| &block.state[slot * slots..]) {
                labels.iter_mut().zip(rows).for_each(|(label, &row)| *label = kept[row as usize]);
            }
            let orphans = labelling.follow(&reader, work, &mut labels);
            waiting[restart].extend(set_bits(orphans).map(|lane| rows[lane]));
            deliver(block, work, filled, (restart, rows, labels, all_lanes(rows) & !orphans));
        }
    }
    for (restart, waiting) in waiting.iter().enumerate() {
        for rows in waiting.chunks(TILE) {
            block.executor.check()?;
            work.search.load(rows);
            reader.exact(rows, &mut work.exact);
            let labels =
                work.search.nearest(&reader, &restarts[restart].all, Depth::Cheapest).labels;
            deliver(block, work, filled, (restart, rows, labels, all_lanes(rows)));
        }
    }
    Ok(())
}

fn all_lanes(rows: &[u32]) -> u64 {
    u64::MAX >> (TILE - rows.len())
}
