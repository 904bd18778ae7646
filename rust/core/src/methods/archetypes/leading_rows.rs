//! Finding the few candidate rows that lie farthest along each direction, or nearest to each point.

use crate::error::Result;
use crate::kernel::algebra::dot_with;
use crate::kernel::distance::squared_with;
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::methods::exemplar::best_row::BestRow;
use crate::runtime::Least;
use crate::runtime::memory;
use crate::table::{TileFacts, TilePass};
use crate::table::{Workspace, role};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// What ranks the rows.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Ranking {
    Along,
    Near,
}

/// Its reply has up to `count` distinct rows for each aim, best first, with their gaps filled.
#[derive(Serialize, Deserialize)]
pub(crate) struct LeadingRows {
    pub(super) aims: Matrix,
    pub(super) ranking: Ranking,
    pub(super) count: usize,
}

pub(super) type Leaders = Vec<Vec<BestRow>>;

/// The best comes first. A tie goes to the higher hash.
#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Leader(Reverse<(f64, u64)>, Vec<f64>);

pub(super) fn leaders(reply: Vec<Least<Leader>>) -> Leaders {
    let row = |Leader(Reverse((score, hash)), values)| BestRow { score, hash, values };
    reply.into_iter().map(|least| least.into_sorted().into_iter().map(row).collect()).collect()
}

impl TilePass for LeadingRows {
    const ROLE: u8 = role::CANDIDATE;
    type Reply = Vec<Least<Leader>>;

    fn tile(&self, rows: TileFacts, work: &mut Workspace, all: &mut Self::Reply) -> Result<()> {
        all.resize(self.aims.len(), Least::default());
        rows.gaps.fill(&mut work.exact);
        dispatch!(s => for (aim, leaders) in self.aims.rows().zip(all) {
            for (row, &hash) in work.exact.rows().zip(rows.hashes) {
                let rank = match self.ranking {
                    Ranking::Along => Reverse((dot_with(s, row, aim), hash)),
                    Ranking::Near => Reverse((-squared_with(s, row, aim), hash)),
                };
                if leaders.admits(&Leader(rank, Vec::new())) {
                    leaders.offer(Leader(rank, memory::collect(row.iter().copied())), self.count);
                }
            }
        });
        Ok(())
    }
}
