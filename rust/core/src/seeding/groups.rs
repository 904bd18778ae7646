//! Sharing clusters out among the groups that coarse centres cut a sample into.

use crate::error::Result;
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::runtime::Executor;
use crate::sampling::Sample;
use std::collections::BinaryHeap;

/// Groups are taken to have at most `2^(this + 1)` dimensions, since real tables have far fewer than they
/// have features.
const MOST_ROOTS: usize = 3;

/// The sampled rows of one coarse cluster.
#[derive(Clone, Default)]
pub(crate) struct Group {
    /// Its number among the coarse clusters.
    pub coarse: usize,
    pub rows: Vec<usize>,
    sum_of_squares: f64,
    pub clusters: usize,
}

impl Group {
    /// The groups that have rows, with up to `clusters` clusters among them.
    pub fn all(
        sample: &Sample,
        coarse: &Matrix,
        clusters: usize,
        executor: &Executor,
    ) -> Result<Vec<Group>> {
        let mut groups = vec![Group::default(); coarse.len()];
        for (row, label) in sample.labels(coarse, executor)?.into_iter().enumerate() {
            groups[label].coarse = label;
            groups[label].rows.push(row);
        }
        executor.fold(
            groups.iter_mut(),
            true,
            || (),
            |_, group| {
                let cost = |&row: &usize| {
                    sample.weights[row] * squared(&sample.rows[row], &coarse[group.coarse])
                };
                group.sum_of_squares = group.rows.iter().map(cost).sum();
                Ok(())
            },
        )?;
        groups.retain(|group| !group.rows.is_empty());
        groups.iter_mut().for_each(|group| group.clusters = 1);

        // Each further cluster goes where it should gain the most. Gains are positive, so their bits
        // are in order.
        let width = coarse.width();
        let bid = |(number, group): (usize, &Group)| (group.next_gain(width).to_bits(), number);
        let mut bids = BinaryHeap::from_iter(groups.iter().enumerate().map(bid));
        for _ in groups.len()..clusters {
            let Some((1.., number)) = bids.pop() else { break };
            groups[number].clusters += 1;
            bids.push(bid((number, &groups[number])));
        }
        Ok(groups)
    }

    /// In `d` dimensions, `k` clusters leave about `k^(-2/d)` of a sum of squares (Zador). The powers
    /// are taken as repeated square roots, which round alike on every platform.
    fn next_gain(&self, width: usize) -> f64 {
        if self.clusters == self.rows.len() {
            return 0.0;
        }
        let roots = (width.ilog2() as usize).saturating_sub(1).min(MOST_ROOTS);
        let left =
            |clusters: usize| (0..roots).fold(1.0 / clusters as f64, |share, _| share.sqrt());
        self.sum_of_squares * (left(self.clusters) - left(self.clusters + 1))
    }
}
