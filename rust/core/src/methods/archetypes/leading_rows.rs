//! Finding the few candidate rows that lie farthest along each direction, or nearest to each point.

use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::algebra::dot_with;
use crate::kernel::distance::squared_with;
use crate::kernel::gaps::fill_gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::simd::dispatch;
use crate::methods::exemplar::best_row::BestRow;
use crate::runtime::{Executor, memory};
use crate::sampling::Sample;
use crate::table::{Block, Pass, Workspace, role};
use crate::tuning::work::PARALLEL_PASS;
use serde::{Deserialize, Serialize};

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

impl LeadingRows {
    /// A tie goes to the higher hash.
    fn offer(&self, leaders: &mut Vec<BestRow>, score: f64, hash: u64, values: &[f64]) {
        let place = leaders.partition_point(|leader| (leader.score, leader.hash) > (score, hash));
        if place < self.count && leaders.get(place).is_none_or(|leader| leader.hash != hash) {
            leaders.truncate(self.count - 1);
            leaders.insert(
                place,
                BestRow { score, hash, values: memory::collect(values.iter().copied()) },
            );
        }
    }

    fn offer_rows(&self, rows: &Matrix, hash_of: impl Fn(usize) -> u64, all: &mut Leaders) {
        all.resize(self.aims.len(), Vec::new());
        let mut scores = [0.0; TILE];
        for (aim, leaders) in self.aims.rows().zip(all) {
            dispatch!(s => for (score, row) in scores.iter_mut().zip(rows.rows()) {
                *score = match self.ranking {
                    Ranking::Along => dot_with(s, row, aim),
                    Ranking::Near => -squared_with(s, row, aim),
                };
            });
            for (lane, &score) in scores[..rows.len()].iter().enumerate() {
                if score >= leaders.get(self.count - 1).map_or(f64::MIN, |last| last.score) {
                    self.offer(leaders, score, hash_of(lane), &rows[lane]);
                }
            }
        }
    }

    pub(super) fn on_sample(&self, sample: &Sample, executor: &Executor) -> Result<Leaders> {
        let len = sample.rows.len();
        let offer_tile = |leaders: &mut Leaders, first: usize| {
            let rows = sample.points(&Vec::from_iter(first..len.min(first + TILE)));
            self.offer_rows(&rows, |lane| sample.hashes[first + lane], leaders);
            Ok(())
        };
        let parallel = len * self.aims.values().len() > PARALLEL_PASS;
        let mut all = Leaders::new();
        for leaders in executor.fold((0..len).step_by(TILE), parallel, Leaders::new, offer_tile)? {
            self.merge(&mut all, leaders);
        }
        Ok(all)
    }
}

impl Pass for LeadingRows {
    const NAME: &str = "leading rows";
    type Reply = Leaders;

    fn run(&self, block: &mut Block, work: &mut Workspace, leaders: &mut Leaders) -> Result<()> {
        for rows in block.with_role(role::CANDIDATE).chunks(TILE) {
            block.check_if_slow(&self.aims)?;
            block.rows.exact(rows, &mut work.exact);
            fill_gaps(&mut work.exact, &block.rows.space.fill);
            self.offer_rows(&work.exact, |lane| block.hash[rows[lane] as usize], leaders);
        }
        Ok(())
    }

    fn merge(&self, into: &mut Leaders, other: Leaders) {
        into.resize(self.aims.len(), Vec::new());
        for (ours, theirs) in into.iter_mut().zip(other) {
            theirs.iter().for_each(|row| self.offer(ours, row.score, row.hash, &row.values));
        }
    }
}
