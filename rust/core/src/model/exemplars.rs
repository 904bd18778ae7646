//! Ranking real rows as examples of a model's clusters.

use super::Model;
use crate::error::{Error, Result};
use crate::kernel::algebra::add_scaled;
use crate::kernel::gaps::fill_gaps;
use crate::kernel::matrix::Matrix;
use crate::kernel::{TILE, distance};
use crate::methods::exemplar::best_row::{self, BestRows, Goal};
use crate::methods::exemplar::incomplete::AdmitIncomplete;
use crate::methods::exemplar::{Prototypes, maxoids, trim};
use crate::nearest::{Depth, Rows};
use crate::runtime::memory;
use crate::sampling::bottom_k::BottomK;
use crate::stats::scan::TableStats;
use crate::table::{Block, Fault, Table, Workspace, role};

/// Which rows to pick as examples.
#[derive(Clone, Copy, Debug)]
pub struct Exemplars<'a> {
    /// How many per cluster, at most.
    pub count: usize,
    /// Row-major points of the working space, one per cluster, for them to be near. Without those they
    /// are far from the other clusters' extreme rows.
    pub near: Option<&'a [f64]>,
    /// The share of the rows, the most isolated, that may not be picked.
    pub trim: f64,
}

impl Model {
    /// For each cluster, the positions of its best rows in a local table, best first. A row with fewer
    /// gaps comes before any with more.
    ///
    /// The extreme rows are found by the guarded maxoid update, with the labels held fixed.
    pub fn exemplars(&self, table: &mut Table, wanted: Exemplars) -> Result<Vec<Vec<u64>>> {
        memory::catch(|| {
            let Some(stats) = self.scan(table)? else {
                return Ok(vec![Vec::new(); self.clusters()]);
            };
            table.enter(self.space.clone());
            if stats.has_gaps() {
                table.run(&AdmitIncomplete)?;
                table.space.fill = self.mean_point();
            }
            let bottom_k = BottomK::take(table, role::MEMBER, 1)?;
            trim::bar_isolated(table, &stats, &bottom_k, wanted.trim)?;
            let order = match wanted.near {
                Some(points) if points.len() == self.clusters() * self.space.width => {
                    Order::Near(Matrix::from_flat(self.space.width, points))
                }
                Some(_) => return Err(Error::Invalid("each cluster needs one point".into())),
                None => self.extremes(table)?,
            };
            let found = table.fold(|block, work, found| {
                self.rank_block(block, work, &order, wanted.count, found);
                Ok(())
            })?;
            let mut best = vec![Best::default(); self.clusters()];
            let mut fault = None;
            for Found { clusters, fault: theirs } in found {
                Fault::keep_first(&mut fault, theirs);
                for (ours, theirs) in best.iter_mut().zip(clusters) {
                    theirs.rows.into_iter().for_each(|row| ours.offer(row, wanted.count));
                }
            }
            let positions = best.into_iter().map(|best| best.positions(wanted.count));
            fault.map_or_else(|| Ok(positions.collect()), |fault| Err(fault.into()))
        })
    }

    /// Writes a hash of each row's values after the model's transform, or 0 if the row has no
    /// label or no weight. It lets a caller sample a local table whatever its order.
    pub fn row_hashes(&self, table: &mut Table, hashes: &mut [u64]) -> Result<()> {
        table.check_len(hashes.len())?;
        hashes.fill(0);
        memory::catch(|| {
            self.scan(table)?;
            table.walk(None, |block, _| {
                for row in block.with_role(role::BYSTANDER).into_iter().map(|row| row as usize) {
                    hashes[block.rows.position as usize + row] = block.hash[row].max(1);
                }
                Ok(())
            })
        })
    }

    /// Checks and hashes the rows. There are no statistics if none would take part in a fit.
    fn scan(&self, table: &mut Table) -> Result<Option<TableStats>> {
        if table.width() != self.space.width {
            return Err(Error::Invalid(format!("expected rows of {} features", self.space.width)));
        }
        table.space.constants.clone_from(&self.space.constants);
        table.space.curves.clone_from(&self.space.curves);
        match TableStats::scan(table, self.space.transform, self.missing, 0) {
            Err(Error::NoRows { .. } | Error::NoDirection) => Ok(None),
            stats => stats.map(Some),
        }
    }

    fn mean_point(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.points()[0].len()];
        self.points()
            .rows()
            .for_each(|point| add_scaled(&mut mean, point, 1.0 / self.clusters() as f64));
        mean
    }

    fn extremes(&self, table: &mut Table) -> Result<Order> {
        // A cluster with no candidate keeps its prototype.
        let mut rows =
            Prototypes { points: self.points().clone(), hashes: vec![0; self.clusters()] };
        if self.clusters() == 1 {
            return Ok(Order::Extreme { references: self.points().clone(), rows });
        }
        for round in 0.. {
            let references = maxoids::means_of_others(&rows.points);
            let pass = BestRows::new(&[self.points()], &[references], Goal::Farthest);
            let farthest = table.run(&pass.against(vec![rows.points.clone()]))?.remove(0);
            if round == 0 {
                best_row::found(&farthest).for_each(|(cluster, row)| rows.replace(cluster, row));
            } else if !maxoids::accept_in_turn(&mut rows, &farthest) {
                break;
            }
        }
        Ok(Order::Extreme { references: maxoids::means_of_others(&rows.points), rows })
    }

    fn rank_block(
        &self,
        block: &Block,
        work: &mut Workspace,
        order: &Order,
        count: usize,
        found: &mut Found,
    ) {
        found.clusters.resize_with(self.clusters(), Best::default);
        let mut scores = [0.0; TILE];
        for rows in block.with_role(role::CANDIDATE).chunks(TILE) {
            let labels = match self.label_tile(&block.rows, rows, work, Depth::Cheapest) {
                Ok(labels) => labels,
                Err(fault) => return Fault::keep_first(&mut found.fault, Some(fault)),
            };
            block.rows.exact(rows, &mut work.exact);
            let mut gaps = [0; TILE];
            for (gaps, row) in
                gaps.iter_mut().zip(work.exact.rows()).filter(|_| block.rows.has_gaps())
            {
                *gaps = row.iter().filter(|value| value.is_nan()).count();
            }
            fill_gaps(&mut work.exact, &block.rows.space.fill);
            match order {
                Order::Extreme { rows, references } => distance::beyond_labelled(
                    &work.exact,
                    &labels,
                    &rows.points,
                    references,
                    &mut scores,
                ),
                Order::Near(points) => {
                    distance::to_labelled(&work.exact, &labels, points, &mut scores)
                }
            }
            for (lane, &row) in rows.iter().enumerate() {
                let (cluster, hash) = (labels[lane] as usize, block.hash[row as usize]);
                let score = match order {
                    Order::Extreme { rows, .. } if rows.hashes[cluster] == hash => f64::INFINITY,
                    Order::Extreme { .. } => scores[lane],
                    Order::Near(_) => -scores[lane],
                };
                let position = block.rows.position + u64::from(row);
                found.clusters[cluster]
                    .offer(Ranked { gaps: gaps[lane], score, hash, position }, count);
            }
        }
    }
}

/// What puts a row first in its cluster.
enum Order {
    /// Each cluster's most extreme row, and the point that it is far from.
    Extreme {
        rows: Prototypes,
        references: Matrix,
    },
    Near(Matrix),
}

/// What one thread found.
#[derive(Default)]
struct Found {
    clusters: Vec<Best>,
    fault: Option<Fault>,
}

#[derive(Clone, Copy)]
struct Ranked {
    gaps: usize,
    score: f64,
    hash: u64,
    position: u64,
}

impl Ranked {
    /// The best comes first. Ties go to the higher hash, and among copies to the first.
    fn order(&self, other: &Ranked) -> std::cmp::Ordering {
        (self.gaps.cmp(&other.gaps))
            .then((other.score + 0.0).total_cmp(&(self.score + 0.0)))
            .then(other.hash.cmp(&self.hash))
            .then(self.position.cmp(&other.position))
    }
}

/// The best rows of one cluster so far, among up to as many others.
#[derive(Clone, Default)]
struct Best {
    rows: Vec<Ranked>,
    /// Enough rows are known to be at least this good.
    bar: Option<Ranked>,
}

impl Best {
    fn offer(&mut self, row: Ranked, count: usize) {
        if self.bar.is_some_and(|bar| bar.order(&row).is_lt()) {
            return;
        }
        memory::reserve(&mut self.rows, 1);
        self.rows.push(row);
        if self.rows.len() / 2 >= count {
            self.bar = Some(*self.rows.select_nth_unstable_by(count, Ranked::order).1);
            self.rows.truncate(count);
        }
    }

    fn positions(mut self, count: usize) -> Vec<u64> {
        self.rows.sort_unstable_by(Ranked::order);
        memory::collect(self.rows.iter().take(count).map(|row| row.position))
    }
}
