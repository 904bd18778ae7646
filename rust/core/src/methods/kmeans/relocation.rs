//! Relocation: taking centres from where they are least missed, to split the clusters that gain the most.
//!
//! Moves of single rows cannot carry a centre across the table, so a start that shares the centres out badly
//! stays bad without this. It follows e-means (Bessa and others) and Fritzke's breathing, but on the exact
//! partition, so that it holds for weights, copies and clusters of a few rows.
//!
//! Each wave has a survey. It sums what each cluster's rows would pay to go to their second best, and takes
//! one step of 2-means within each cluster.

use super::list::Candidate;
use super::players::row_state;
use super::sums::ClusterSums;
use super::targets::Clusters;
use crate::error::Result;
use crate::hartigan::drift::AT_ONCE;
use crate::hartigan::{Means, Response};
use crate::kernel::TILE;
use crate::kernel::algebra::add_scaled;
use crate::kernel::distance::squared;
use crate::kernel::fixed_point::FixedPoint;
use crate::kernel::matrix::Matrix;
use crate::kernel::sums::{SharedSums, Sums};
use crate::kernel::total::Total;
use crate::random::mix;
use crate::runtime::{Merge, merge_fields};
use crate::table::{Block, Pass, RowState, Table, Workspace, role};
use crate::tuning::work::PARALLEL_VALUES;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// A survey holds all other centres still, so it overstates a removal's cost and understates a cut's gain. At
/// first a gain therefore counts this much more, which fades over so many waves. With fewer clusters than the
/// third figure it counts less, since one loss is then not made up for elsewhere.
const BOLDNESS: f64 = 1.3;
const BOLD_WAVES: usize = 10;
const BOLD_CLUSTERS: usize = 64;

/// The waves end once so many in a row hope for less than about this share of the sum of squares.
const QUIET_WAVES: usize = 3;
const LEAST_GAIN: f64 = 2e-4;

/// Removal costs are summed as whole numbers, of which a typical row's cost is this many.
const COST_STEPS: f64 = (1 << 20) as f64;

/// Each cluster's cut into two halves.
#[derive(Clone, Serialize, Deserialize)]
struct Cuts {
    /// The mean of one half.
    points: Matrix,
    /// A row is in that half if it is less than this much farther from there than from the cluster's mean,
    /// in squared distance. Without one, rows are cut at random.
    bars: Vec<Option<f64>>,
}

impl Cuts {
    /// `distance` is the row's squared distance to its cluster's mean.
    fn takes(&self, cluster: usize, row: &[f64], distance: f64, hash: u64) -> bool {
        match self.bars[cluster] {
            Some(bar) => squared(row, &self.points[cluster]) < distance + bar,
            None => hash & 1 == 1,
        }
    }
}

/// What becomes of a cluster in a wave.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Fate {
    Stays,
    /// It stays, since a neighbour that leaves counts on that.
    Inherits,
    /// One half of it becomes this cluster.
    Splits(u32),
    /// Its rows go to their second best or, if that leaves too, to this heir.
    Leaves(u32),
}

/// The driver's side, over all waves.
pub(super) struct Relocation {
    cuts: Cuts,
    /// Per cluster: what its cut would gain, what its removal would cost, and its nearest other cluster.
    gains: Vec<f64>,
    last_gains: Vec<f64>,
    costs: Vec<f64>,
    heirs: Vec<usize>,
    waves: usize,
    /// The last waves, in a row, that hoped for less than this share of the sum of squares.
    quiet: usize,
    least_gain: f64,
}

impl Relocation {
    pub fn new(means: &Means, tolerance: f64) -> Relocation {
        let cuts = Cuts { points: means.points.clone(), bars: vec![None; means.len()] };
        // In many dimensions a wave costs more, and a small gain is soon found by moves of rows.
        let wideness = means.points.width() as f64 / (means.points.width() + 32) as f64;
        let least_gain = tolerance.max(LEAST_GAIN * (1.0 + 2.0 * wideness * wideness));
        let (gains, last_gains, costs, heirs) = Default::default();
        Relocation { cuts, gains, last_gains, costs, heirs, waves: 0, quiet: 0, least_gain }
    }

    /// Makes the next waves bold again. The first still ends them if it is quiet.
    pub fn begin_again(&mut self) {
        self.waves = 1;
    }

    /// Surveys the clusters, whose rows have about this cost each. Returns the sum of squares.
    pub fn survey(
        &mut self,
        table: &mut Table,
        clusters: Clusters,
        sums: &ClusterSums,
        row_cost: f64,
    ) -> Result<f64> {
        self.waves += 1;
        let (means, format) = (&sums.means, &sums.format);
        let per_cost = COST_STEPS / row_cost.max(f64::MIN_POSITIVE * COST_STEPS);
        let (cuts, halves) = (Cow::Borrowed(&self.cuts), SharedSums::new(means.len()));
        let salt = self.waves as u64;
        let found = table.run(&Survey {
            clusters,
            cuts,
            format: format.clone(),
            per_cost,
            salt,
            halves,
        })?;
        self.costs = found.clusters.iter().map(|&(steps, _)| steps as f64 / per_cost).collect();
        self.heirs = found
            .clusters
            .iter()
            .map(|(_, central)| central.map_or(usize::MAX, |(_, heir)| heir as usize))
            .collect();

        self.last_gains = std::mem::replace(&mut self.gains, vec![0.0; means.len()]);
        let cuts = self.cuts.points.rows_mut().zip(&mut self.cuts.bars);
        let each = cuts.zip(&mut self.gains).enumerate();
        let parallel = means.points.values().len() > PARALLEL_VALUES;
        table.executor.fold(
            each,
            parallel,
            Vec::new,
            |mean, (cluster, ((point, bar), gain))| {
                means.points[cluster].clone_into(mean);
                let whole = sums.sums.mean(format, cluster, mean).weight;
                point.copy_from_slice(mean);
                let half = found.halves.mean(format, cluster, point).weight;
                let (odds, apart) = (half / (whole - half), squared(point, mean));
                *bar = (0.0 < half && half < whole && apart > 0.0).then_some(odds * apart);
                // On a sphere the sum of squares is around points farther out.
                *gain = bar.map_or(0.0, |bar| {
                    bar * whole * (whole * means.inverse_weight[cluster]).min(2.0)
                });
                add_scaled(point, mean, -1.0);
                add_scaled(point, &means.points[cluster], 1.0);
                Ok(())
            },
        )?;
        Ok(found.cost.value())
    }

    /// Pairs the cheapest removals with the best cuts, while those pay. There is no plan
    /// if the waves are over.
    pub fn plan(&mut self, cost: f64) -> Option<Vec<Fate>> {
        let k = self.gains.len();
        let fading = 1.0 - self.waves.min(BOLD_WAVES) as f64 / BOLD_WAVES as f64;
        let boldness = 1.0 + BOLDNESS * fading * k.min(BOLD_CLUSTERS) as f64 / BOLD_CLUSTERS as f64;
        let mut by_cost = Vec::from_iter(0..k);
        by_cost.sort_by(|&a, &b| self.costs[a].total_cmp(&self.costs[b]));
        let mut by_gain = Vec::from_iter(0..k);
        by_gain.sort_by(|&a, &b| self.gains[a].total_cmp(&self.gains[b]));

        let (mut fates, mut hoped) = (vec![Fate::Stays; k], 0.0);
        for removed in by_cost.into_iter().filter(|_| self.waves > 1) {
            let heir = self.heirs[removed];
            if fates[removed] != Fate::Stays
                || heir >= k
                || heir == removed
                || !matches!(fates[heir], Fate::Stays | Fate::Inherits)
            {
                continue;
            }
            let is_free = |cluster: usize| {
                fates[cluster] == Fate::Stays && cluster != removed && cluster != heir
            };
            let Some(at) = by_gain.iter().rposition(|&cluster| is_free(cluster)) else { break };
            let split = by_gain[at];
            let gain = boldness * self.gains[split] - self.costs[removed];
            if gain <= 0.0 {
                break;
            }
            by_gain.truncate(at);
            hoped += gain;
            fates[heir] = Fate::Inherits;
            (fates[removed], fates[split]) =
                (Fate::Leaves(heir as u32), Fate::Splits(removed as u32));
        }
        // A cut that is still getting better may soon pay.
        let cheapest = self.costs.iter().copied().fold(f64::INFINITY, f64::min);
        let promising = self
            .gains
            .iter()
            .zip(&self.last_gains)
            .filter(|&(gain, _)| 2.0 * boldness * gain > cheapest);
        hoped += promising.map(|(gain, last)| gain - last).fold(0.0, f64::max);
        self.quiet = if hoped > self.least_gain * cost { 0 } else { self.quiet + 1 };
        (self.quiet < QUIET_WAVES && self.waves < 2 * BOLD_WAVES).then_some(fates)
    }

    /// Moves the rows, and returns the changes to the sums.
    pub fn carry_out(
        &mut self,
        table: &mut Table,
        clusters: Clusters,
        format: &FixedPoint,
        fates: Vec<Fate>,
    ) -> Result<Sums> {
        if fates.iter().all(|&fate| fate == Fate::Stays) {
            return Ok(Sums::default());
        }
        let (cuts, changes) = (Cow::Borrowed(&self.cuts), SharedSums::new(fates.len()));
        let pass = Relocate { clusters, cuts, format: format.clone(), fates, changes };
        let (changes, Relocate { fates, .. }) = (table.run(&pass)?, pass);
        for (bar, fate) in self.cuts.bars.iter_mut().zip(fates) {
            bar.take_if(|_| matches!(fate, Fate::Splits(_) | Fate::Leaves(_)));
        }
        Ok(changes)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Survey<'a> {
    clusters: Clusters<'a>,
    cuts: Cow<'a, Cuts>,
    format: FixedPoint,
    per_cost: f64,
    salt: u64,
    halves: SharedSums,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Surveyed {
    /// Per cluster: the cost of its removal, and its most central row's distance and second best.
    clusters: Vec<(u64, Option<(u64, u32)>)>,
    halves: Sums,
    cost: Total,
}

merge_fields!(Surveyed: clusters, halves, cost);

impl Pass for Survey<'_> {
    type Reply = Surveyed;

    fn state(&self) -> Option<RowState> {
        Some(row_state(self.clusters.list_len))
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, found: &mut Surveyed) -> Result<()> {
        let (members, means) = (block.with_role(role::MEMBER), &self.clusters.means);
        let players = self.clusters.players(block);
        found.clusters.resize(means.len(), (0, None));
        let mut distances = [0.0; TILE];
        for rows in members.chunks(TILE) {
            let weights = players.reader.weights(rows);
            players.reader.batches(rows, &mut work.exact, |first, batch| {
                for (lane, values) in (first..).zip(batch.rows()) {
                    let (row, weight) = (rows[lane] as usize, weights[lane]);
                    let (own, second) = (players.label(row), players.second_best[row]);
                    let Response { join, own_distance: distance, .. } =
                        means.best_response(values, weight, own, [second as usize].into_iter());
                    let (steps, central) = &mut found.clusters[own];
                    // This is infinite for a row that knows no other cluster, which so keeps its own.
                    let cost = weight * (join - distance);
                    steps.merge((cost * self.per_cost) as u64);
                    central.merge(Some((distance.to_bits(), second)));
                    distances[lane] = distance;
                    if self.cuts.takes(own, values, distance, mix(players.hash[row] ^ self.salt)) {
                        self.halves.add(&mut found.halves, &self.format, values, weight, own);
                    }
                }
            });
            found.cost.add(&distances[..rows.len()], &weights);
        }
        Ok(())
    }

    fn finish(&self, found: &mut Surveyed) {
        self.halves.drain_into(&mut found.halves);
    }
}

/// Its reply is the changes to the sums.
#[derive(Serialize, Deserialize)]
pub(crate) struct Relocate<'a> {
    clusters: Clusters<'a>,
    cuts: Cow<'a, Cuts>,
    format: FixedPoint,
    fates: Vec<Fate>,
    changes: SharedSums,
}

impl Pass for Relocate<'_> {
    type Reply = Sums;

    fn state(&self) -> Option<RowState> {
        Some(row_state(self.clusters.list_len))
    }

    fn run(&self, block: &mut Block, work: &mut Workspace, changes: &mut Sums) -> Result<()> {
        let mut members = block.with_role(role::MEMBER);
        let Clusters { means, drift, .. } = &self.clusters;
        let mut players = self.clusters.players(block);
        // A row that might join one half of a cluster might join the other.
        for row in members.iter().map(|&row| row as usize).filter(|_| self.clusters.list_len > 0) {
            let own = players.label(row);
            let mut list = players.list(row);
            for place in 0..self.clusters.list_len {
                if let Fate::Splits(cluster) = self.fates[list.cluster(place)] {
                    let gap = list.get(place, own, drift).gap;
                    list.offer(Candidate { cluster: cluster as usize, gap }, own, drift);
                }
            }
            players.forget_bounds(row);
        }
        members.retain(|&row| {
            matches!(self.fates[players.label(row as usize)], Fate::Splits(_) | Fate::Leaves(_))
        });
        let reader = players.reader;
        for rows in members.chunks(TILE) {
            reader.batches(rows, &mut work.exact, |first, batch| {
                for (values, row) in batch.rows().zip(rows[first..].iter().map(|&row| row as usize))
                {
                    let (own, second) = (players.label(row), players.second_best[row]);
                    let to = match self.fates[own] {
                        Fate::Leaves(heir)
                            if matches!(self.fates[second as usize], Fate::Leaves(_)) =>
                        {
                            heir
                        }
                        Fate::Splits(half)
                            if self.cuts.takes(
                                own,
                                values,
                                squared(values, &means.points[own]),
                                0,
                            ) =>
                        {
                            half
                        }
                        Fate::Splits(half) => {
                            if players.list_len > 0 {
                                players.list(row).offer(
                                    Candidate { cluster: half as usize, gap: 0.0 },
                                    own,
                                    drift,
                                );
                            }
                            players.flag(row, half as usize);
                            continue;
                        }
                        _ => second,
                    };
                    self.changes.transfer(
                        changes,
                        &self.format,
                        values,
                        reader.weight(row),
                        own,
                        to as usize,
                    );
                    players.move_row(row, to as usize, 0.0, drift);
                    players.recheck_at[row] = AT_ONCE;
                }
            });
        }
        Ok(())
    }

    fn finish(&self, changes: &mut Sums) {
        self.changes.drain_into(changes);
    }
}
