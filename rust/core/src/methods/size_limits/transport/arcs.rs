//! For each cluster, the rows that it could give to each of its neighbours, cheapest first.
//!
//! Most arcs are never used, so each is a pairing heap, which sorts only when a row is taken.

use crate::runtime::memory;

const NONE: u32 = u32::MAX;

/// The way from one cluster to another.
#[derive(Clone, Copy)]
pub(super) struct Arc {
    /// That of its cheapest row, without prices, or infinity.
    pub cost: f64,
    pub to: u32,
    top: u32,
}

#[derive(Clone, Copy)]
struct Node {
    cost: f64,
    row: u32,
    child: u32,
    sibling: u32,
}

#[derive(Default)]
pub(super) struct Heaps {
    nodes: Vec<Node>,
    pairs: Vec<u32>,
}

impl Arc {
    pub fn new(to: u32) -> Arc {
        Arc { cost: f64::INFINITY, to, top: NONE }
    }
}

impl Heaps {
    pub fn row(&self, arc: &Arc) -> Option<usize> {
        self.nodes.get(arc.top as usize).map(|node| node.row as usize)
    }

    pub fn push(&mut self, arc: &mut Arc, cost: f64, row: usize) {
        memory::reserve(&mut self.nodes, 1);
        self.nodes.push(Node { cost, row: row as u32, child: NONE, sibling: NONE });
        arc.top = self.meld(arc.top, self.nodes.len() as u32 - 1);
        arc.cost = arc.cost.min(cost);
    }

    pub fn pop(&mut self, arc: &mut Arc) {
        let mut next = self.nodes[arc.top as usize].child;
        while next != NONE {
            let second = self.nodes[next as usize].sibling;
            let third = self.nodes.get(second as usize).map_or(NONE, |node| node.sibling);
            let pair = self.meld(next, second);
            self.pairs.push(pair);
            next = third;
        }
        arc.top = NONE;
        while let Some(pair) = self.pairs.pop() {
            arc.top = self.meld(arc.top, pair);
        }
        arc.cost = self.nodes.get(arc.top as usize).map_or(f64::INFINITY, |node| node.cost);
    }

    fn meld(&mut self, a: u32, b: u32) -> u32 {
        if a == NONE || b == NONE {
            return a.min(b);
        }
        let cost = |node: u32| self.nodes[node as usize].cost;
        let (top, under) = if cost(a) <= cost(b) { (a, b) } else { (b, a) };
        self.nodes[under as usize].sibling = self.nodes[top as usize].child;
        self.nodes[top as usize].child = under;
        top
    }
}
