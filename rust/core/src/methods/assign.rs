//! Labelling every row by its nearest point.

use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::matrix::Matrix;
use crate::kernel::screen::Probe;
use crate::kernel::sums::{Grid, Sums};
use crate::rows::Table;
use crate::rows::block::{Block, role};
use crate::rows::reader::Workspace;
use crate::rows::table::Pass;
use serde::{Deserialize, Serialize};

/// Labels the rows, leaves each with bounds on its plain distances, and returns the clusters' sums.
pub(crate) fn assign(table: &mut Table, points: &Matrix, grid: &Grid) -> Result<Sums> {
    table.run(&Assign { probe: Probe::new(points), grid: grid.clone() })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Assign {
    probe: Probe,
    grid: Grid,
}

impl Pass for Assign {
    const NAME: &str = "assign";
    const SCREENS: bool = true;
    type Reply = Sums;

    fn run(&self, block: &mut Block, work: &mut Workspace, sums: &mut Sums) -> Result<()> {
        block.due.fill(f32::INFINITY);
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            block.rows.pack(rows, work);
            block.rows.screen(rows, &self.probe, None, work);
            let screen = &work.screen;
            let (mut labels, weights) = (screen.first, block.rows.weights(rows));
            block.rows.batches(rows, &mut work.exact, |lane, batch| {
                screen.settle_doubts(lane, batch, &self.probe.points, &mut labels);
                sums.add_rows(&self.grid, batch, &labels[lane..], &weights[lane..]);
            });
            let mut gaps = screen.join;
            gaps.iter_mut().zip(screen.stay).for_each(|(gap, stay)| *gap -= stay);
            put(block.label, rows, &labels);
            put(block.rival, rows, &screen.second);
            put(block.due, rows, &gaps);
            put(block.stay_high, rows, &screen.stay_high);
            put(block.join_low, rows, &screen.join_low);
            for lane in crate::kernel::set_bits(screen.doubtful) {
                block.relabel(rows[lane] as usize, labels[lane] as usize);
                block.due[rows[lane] as usize] = 0.0;
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Sums, other: Sums) {
        into.merge(&other, 1);
    }
}

/// Writes one lane to each of the rows, which are in order.
pub(crate) fn put<T: Copy>(state: &mut [T], rows: &[u32], lanes: &[T; TILE]) {
    if rows.len() == TILE && (rows[TILE - 1] - rows[0]) as usize == TILE - 1 {
        state[rows[0] as usize..][..TILE].copy_from_slice(lanes);
    } else {
        rows.iter().zip(lanes).for_each(|(&row, &lane)| state[row as usize] = lane);
    }
}
