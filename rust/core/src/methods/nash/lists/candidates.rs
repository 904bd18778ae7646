//! The rows' candidate lists, and the clusters as those rows see them.

use crate::kernel::gather::MOST_WANTED;
use crate::kernel::rounded::{self, F32Matrix};
use crate::kernel::simd::Simd;
use crate::kernel::tile::FAR_NORM;
use crate::methods::nash::moves::{Accepted, mover_key};
use crate::methods::nash::row_state::{AT_ONCE, NEVER, PLAYERS, PROPOSED, Players};
use crate::methods::nash::rule::Means;
use crate::table::{Block, Reader, RowState};
use crate::tuning::lists::MOST_CANDIDATES;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

const _: () = assert!(MOST_CANDIDATES < MOST_WANTED);

/// The state of players, followed by a list of this length for each.
pub(super) fn row_state(list_len: usize) -> RowState {
    RowState { id: 3, words: PLAYERS.words + 2 * list_len }
}

/// What every pass knows of the clusters.
#[derive(Serialize, Deserialize)]
pub(super) struct Clusters<'a> {
    pub means: Cow<'a, Means>,
    pub rounded: Cow<'a, F32Matrix>,
    pub drift: Cow<'a, [f32]>,
    pub list_len: usize,
}

impl Clusters<'_> {
    /// The squared distance from a row to a mean, to within the screen's margin.
    #[inline(always)]
    pub fn distance<S: Simd>(&self, s: S, row: &[f32], cluster: usize) -> f32 {
        let distance = rounded::squared(s, row, &self.rounded[cluster]);
        if distance < FAR_NORM { distance } else { FAR_NORM }
    }

    #[inline(always)]
    pub fn join(&self, distance: f32, weight: f64, cluster: usize) -> f32 {
        self.means.join_cost(distance.into(), weight, cluster) as f32
    }

    #[inline(always)]
    pub fn stay(&self, distance: f32, weight: f64, own: usize) -> f32 {
        self.means.stay_cost(distance.into(), weight, own) as f32
    }
}

/// One of a row's other clusters.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub cluster: usize,
    /// Its root cost less that of staying. Drift wears this down.
    pub gap: f32,
}

/// A row's list: clusters, and for each the summed drift of it and of the row's own cluster at which
/// they are measured again. An unused place is never due.
pub(super) struct List<'a> {
    clusters: &'a mut [u32],
    recheck_at: &'a mut [f32],
}

impl List<'_> {
    /// The places that are due, as bits.
    #[inline(always)]
    pub fn due(&self, own: usize, drift: &[f32]) -> u32 {
        let own_drift = drift[own];
        let mut due = 0;
        for (place, (&cluster, &time)) in
            self.clusters.iter().zip(self.recheck_at.iter()).enumerate()
        {
            due |= u32::from(own_drift + drift[cluster as usize] > time) << place;
        }
        due
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.clusters.len()
    }

    #[inline(always)]
    pub fn get(&self, place: usize, own: usize, drift: &[f32]) -> Candidate {
        let cluster = self.clusters[place] as usize;
        Candidate { cluster, gap: self.recheck_at[place] - (drift[own] + drift[cluster]) }
    }

    #[inline(always)]
    pub fn set(&mut self, place: usize, candidate: Candidate, own: usize, drift: &[f32]) {
        self.clusters[place] = candidate.cluster as u32;
        self.recheck_at[place] = drift[own] + drift[candidate.cluster] + candidate.gap.max(0.0);
    }

    /// Holds these clusters alone, all of them due.
    pub fn fill_as_due(&mut self, clusters: impl Iterator<Item = usize>, own: usize) {
        self.clear_from(0, own);
        for (place, cluster) in clusters.enumerate() {
            (self.clusters[place], self.recheck_at[place]) = (cluster as u32, -1.0);
        }
    }

    /// Leaves the places from this one on unused.
    pub fn clear_from(&mut self, place: usize, own: usize) {
        self.clusters[place..].fill(own as u32);
        self.recheck_at[place..].fill(NEVER);
    }

    /// Updates a candidate, or takes it in place of the least promising if it is better.
    pub fn offer(&mut self, candidate: Candidate, own: usize, drift: &[f32]) {
        let listed =
            self.clusters.iter().position(|&cluster| cluster as usize == candidate.cluster);
        let place = listed.or_else(|| {
            let gaps = (0..self.len()).map(|place| (place, self.get(place, own, drift).gap));
            let (place, widest) = gaps.fold((0, f32::MIN), |a, b| if b.1 > a.1 { b } else { a });
            (candidate.gap < widest).then_some(place)
        });
        if let Some(place) = place {
            self.set(place, candidate, own, drift);
        }
    }

    /// Follows the row from one cluster to another, whose root cost is lower by `saved`.
    pub fn follow(&mut self, from: usize, to: usize, saved: f32, drift: &[f32]) {
        for time in self.recheck_at.iter_mut() {
            *time += drift[to] - drift[from] + saved;
        }
        let left = Candidate { cluster: from, gap: saved };
        let place = (0..self.len()).find(|&place| self.clusters[place] as usize == to);
        match place {
            Some(place) => self.set(place, left, to, drift),
            None => self.offer(left, to, drift),
        }
    }
}

/// The rows of a block with their lists.
///
/// A player's own recheck time is [`NEVER`], unless it is [`PROPOSED`] or is to be checked exactly
/// against its second best [`AT_ONCE`].
pub(super) struct ListedRows<'a> {
    pub reader: Reader<'a>,
    pub hash: &'a [u64],
    pub players: Players<'a>,
    lists: &'a mut [u32],
    list_len: usize,
}

impl<'a> ListedRows<'a> {
    pub fn new(block: &'a mut Block, list_len: usize) -> ListedRows<'a> {
        let (players, lists) = block.state.split_at_mut(PLAYERS.words * block.label.len());
        let players = Players::new(block.label, players);
        ListedRows { reader: block.rows, hash: block.hash, players, lists, list_len }
    }

    #[inline(always)]
    pub fn label(&self, row: usize) -> usize {
        self.players.label[row] as usize
    }

    #[inline(always)]
    pub fn list(&mut self, row: usize) -> List<'_> {
        let words = &mut self.lists[2 * self.list_len * row..][..2 * self.list_len];
        let (clusters, times) = words.split_at_mut(self.list_len);
        List { clusters, recheck_at: bytemuck::cast_slice_mut(times) }
    }

    pub fn key(&self, row: usize) -> u64 {
        mover_key(self.hash[row], self.players.label[row], self.reader.weight(row))
    }

    pub fn move_row(&mut self, row: usize, to: usize, saved: f32, drift: &[f32]) {
        let from = self.label(row);
        self.list(row).follow(from, to, saved, drift);
        self.players.relabel(row, to);
    }

    /// Moves the proposed rows that the driver accepted. The others are checked again at once.
    pub fn take_verdicts(&mut self, accepted: &Accepted, drift: &[f32]) {
        for row in 0..self.reader.source.len() {
            if self.players.recheck_at[row] == PROPOSED {
                let to = accepted.get(&self.key(row));
                self.players.recheck_at[row] = if to.is_some() { NEVER } else { AT_ONCE };
                if let Some(&to) = to {
                    self.move_row(row, to as usize, 0.0, drift);
                }
            }
        }
    }
}
