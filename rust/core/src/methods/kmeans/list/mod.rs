//! A row's list of its cheapest other clusters, which it plays among where searching all would cost more.

#[cfg(test)]
mod tests;

use crate::hartigan::drift::NEVER;

/// The longest list.
pub(super) const MOST_CANDIDATES: usize = 16;

/// The length of each row's list, or 0 if rows are to play among all clusters. With few features, clusters
/// have few neighbours.
pub(super) fn length(width: usize, clusters: usize) -> usize {
    // The first is about a row's cost of a search of all clusters, and the second that of a look at its list.
    let lists_pay = clusters * (width + 6) > 9000 + 20 * width;
    if lists_pay { (width + 3).min(MOST_CANDIDATES) } else { 0 }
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

impl<'a> List<'a> {
    /// From two words for each place.
    #[inline(always)]
    pub fn new(words: &'a mut [u32]) -> List<'a> {
        let (clusters, times) = words.split_at_mut(words.len() / 2);
        List { clusters, recheck_at: bytemuck::cast_slice_mut(times) }
    }

    #[inline(always)]
    pub fn cluster(&self, place: usize) -> usize {
        self.clusters[place] as usize
    }

    #[inline(always)]
    pub fn clusters(&self) -> impl Iterator<Item = usize> {
        self.clusters.iter().map(|&cluster| cluster as usize)
    }

    /// The cluster whose gap is the narrowest, and its recheck time.
    #[inline(always)]
    pub fn most_promising(&self, own: usize, drift: &[f32]) -> (u32, f32) {
        let (mut best, mut least) = ((own as u32, NEVER), NEVER);
        for (&cluster, &time) in self.clusters.iter().zip(self.recheck_at.iter()) {
            let left = time - drift[cluster as usize];
            (best, least) = if left < least { ((cluster, time), left) } else { (best, least) };
        }
        best
    }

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
    fn len(&self) -> usize {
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

    /// Holds the first of these candidates, and no others.
    pub fn fill(&mut self, candidates: impl Iterator<Item = Candidate>, own: usize, drift: &[f32]) {
        self.clear_from(0, own);
        for (place, candidate) in candidates.take(self.len()).enumerate() {
            self.set(place, candidate, own, drift);
        }
    }

    /// Leaves the places from this one on unused.
    #[inline(always)]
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
