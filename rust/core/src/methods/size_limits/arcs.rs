//! The rows that one cluster could give to each of the others, cheapest first.

use crate::runtime::memory;
use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// An item in a heap that gives the least first.
#[derive(Clone, Copy, PartialEq)]
struct CheapestArc(f64, usize);

impl Eq for CheapestArc {}

impl Ord for CheapestArc {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.total_cmp(&self.0).then(other.1.cmp(&self.1))
    }
}

impl PartialOrd for CheapestArc {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) struct Arcs {
    /// For each node, the cost at the top of its heap, or infinity. Searches read only these.
    pub costs: Vec<f64>,
    /// A row that has left is dropped when it comes to the top.
    heaps: Vec<BinaryHeap<CheapestArc>>,
    /// The row at the top of each.
    tops: Vec<usize>,
}

impl Arcs {
    pub fn new(nodes: usize) -> Arcs {
        Arcs {
            costs: memory::filled(nodes, f64::INFINITY),
            heaps: memory::filled(nodes, BinaryHeap::new()),
            tops: memory::filled(nodes, usize::MAX),
        }
    }

    /// The row that costs least to move there.
    pub fn row_for(&self, to: usize) -> Option<usize> {
        self.heaps[to].peek().map(|top| top.1)
    }

    /// The cost is without prices.
    pub fn add(&mut self, to: usize, cost: f64, row: usize) {
        self.heaps[to].push(CheapestArc(cost, row));
        self.read_top(to);
    }

    /// Takes note that some of a row has left. `has` tells whether any of a row is still here.
    pub fn forget(&mut self, row: usize, has: impl Fn(usize) -> bool) {
        for to in 0..self.tops.len() {
            if self.tops[to] == row {
                while self.row_for(to).is_some_and(|top| !has(top)) {
                    self.heaps[to].pop();
                }
                self.read_top(to);
            }
        }
    }

    fn read_top(&mut self, to: usize) {
        let top = self.heaps[to].peek();
        (self.costs[to], self.tops[to]) =
            top.map_or((f64::INFINITY, usize::MAX), |top| (top.0, top.1));
    }
}
