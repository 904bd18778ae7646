//! Sparse prototypes, and what they say of sparse rows.

use super::players::{Players, RUN};
use super::products::{Products, Terms};
use super::real::least;
use super::rows::{OwnRow, Row, SparseInput, SparseRows, SparseSpace};
use crate::error::{Error, Result};
use crate::kernel::distance::TIED;
use crate::kernel::simd::dispatch;
use crate::runtime::{Executor, memory};
use crate::table::Transform;

/// A squared distance under this share of the two squared lengths has lost too many digits, and is measured again.
const CANCELLED: f64 = 1e-3;

/// Products round by less than this share of the two squared lengths.
const ROUNDING: f64 = 1e-13;

/// All that is needed to label sparse rows.
pub struct SparseModel {
    pub(super) space: SparseSpace,
    pub(super) width: usize,
    pub(super) points: SparseRows,
    products: Products,
    /// The points' squared lengths. The padding's is infinite.
    norms: Vec<f64>,
    /// Each point's place in the order of their coordinates, which settles ties.
    pub(super) ranks: Vec<usize>,
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct Scores {
    terms: Terms<f64>,
    pub products: Vec<f64>,
    /// To each point, squared.
    pub distances: Vec<f64>,
}

impl SparseModel {
    /// A model of these points, which are in working space.
    pub fn new(points: SparseInput, space: SparseSpace) -> Result<SparseModel> {
        crate::limits::check(0, 1, points.rows())?;
        let as_they_are = SparseSpace { transform: Transform::None, unit: 1.0 };
        memory::catch(|| Ok(SparseModel::of(points.entered(as_they_are)?, space, points.width)))
    }

    pub(super) fn of(points: SparseRows, space: SparseSpace, width: usize) -> SparseModel {
        let mut products = Products::new(&points, points.len(), width);
        points.rows().enumerate().for_each(|(cluster, point)| products.add(point, 1.0, cluster));
        let mut norms = Vec::from_iter(points.rows().map(Row::norm));
        norms.resize(products.stride(), f64::INFINITY);
        let (mut order, mut ranks) = (Vec::from_iter(0..points.len()), vec![0; points.len()]);
        order.sort_by(|&a, &b| points.row(a).by_coordinates(points.row(b)));
        order.into_iter().enumerate().for_each(|(rank, cluster)| ranks[cluster] = rank);
        SparseModel { space, width, points, products, norms, ranks }
    }

    /// The number of clusters.
    pub fn clusters(&self) -> usize {
        self.points.len()
    }

    /// Measures a row against every point, and returns the nearest.
    pub(super) fn score(&self, row: Row, scores: &mut Scores) -> usize {
        let (norm, Scores { terms, products, distances }) = (row.norm(), scores);
        products.resize(self.norms.len(), 0.0);
        distances.resize(self.norms.len(), 0.0);
        let mut first = dispatch!(s => {
            self.products.all(s, row, terms, products);
            distances.iter_mut().zip(&*products).zip(&self.norms).for_each(|((distance, product), own)| *distance = norm - 2.0 * product + own);
            least(distances)
        });
        let (lengths, mut rounding) =
            (norm + self.norms[first], ROUNDING * (norm + self.norms[first]));
        if distances[first] < CANCELLED * lengths {
            for (distance, point) in distances
                .iter_mut()
                .zip(self.points.rows())
                .filter(|(distance, _)| **distance < 2.0 * CANCELLED * lengths)
            {
                *distance = row.squared(point);
            }
            first = least(distances);
            rounding = TIED * distances[first];
        }
        let bar = distances[first] + rounding;
        if dispatch!(_s => distances.iter().filter(|&&distance| distance <= bar).count()) == 1 {
            return first;
        }
        (0..self.clusters())
            .filter(|&cluster| distances[cluster] <= bar)
            .min_by_key(|&cluster| self.ranks[cluster])
            .unwrap_or(first)
    }

    /// What `each` makes of every player, its nearest point and its scores.
    pub(super) fn of_players<T: Clone + Default + Send>(
        &self,
        players: &Players,
        executor: &Executor,
        each: impl Fn(usize, usize, &Scores) -> T + Sync,
    ) -> Result<Vec<T>> {
        executor.count_pass();
        let mut found = memory::filled(players.len(), T::default());
        executor.fold(
            found.chunks_mut(RUN).enumerate(),
            true,
            Scores::default,
            |scores, (run, found)| {
                for (row, found) in (run * RUN..).zip(found) {
                    *found = each(row, self.score(players.rows.row(row), scores), scores);
                }
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// Writes each row's nearest clusters and its distances to them, nearest first: as many as `clusters` has room
    /// for. If it has none, `distances` gets those to all clusters, in order.
    pub fn measure(
        &self,
        input: SparseInput,
        executor: &Executor,
        distances: &mut [f64],
        clusters: &mut [u32],
    ) -> Result<()> {
        if input.width != self.width {
            return Err(Error::Invalid(format!("expected rows of {} features", self.width)));
        }
        let (per_row, mut rest) = ((distances.len() / input.rows().max(1)).max(1), clusters);
        let mut runs = Vec::from_iter(distances.chunks_mut(RUN * per_row).map(|run| {
            let clusters = rest.split_off_mut(..run.len()).unwrap_or_default();
            (run, clusters, Ok(()))
        }));
        let start = <(OwnRow, Scores, Vec<usize>)>::default;
        memory::catch(|| {
            let runs = runs.iter_mut().enumerate();
            executor.fold(runs, true, start, |(row, scores, order), (run, (out, to, outcome))| {
                *outcome = out.chunks_mut(per_row).enumerate().try_for_each(|(at, out)| {
                    input.read_in(run * RUN + at, self.space, row)?;
                    let first = self.score(row.view(), scores);
                    order.clear();
                    order.extend(if per_row == 1 { first..first + 1 } else { 0..self.clusters() });
                    if !to.is_empty() {
                        self.rank(first, scores, order, &mut to[at * per_row..][..per_row]);
                    }
                    let nearest = scores.distances[first];
                    out.iter_mut().zip(&*order).for_each(|(to, &cluster)| {
                        *to = scores.distances[cluster].max(nearest).sqrt() / self.space.unit
                    });
                    Ok(())
                });
                Ok(())
            })
        })?;
        runs.into_iter().try_for_each(|run| run.2)
    }

    /// Puts as many of the nearest clusters as `out` holds at the front of `order`, and writes them.
    fn rank(&self, first: usize, scores: &Scores, order: &mut [usize], out: &mut [u32]) {
        let key = |&cluster: &usize| {
            (cluster != first, scores.distances[cluster].to_bits(), self.ranks[cluster])
        };
        order.select_nth_unstable_by_key(out.len() - 1, key);
        order[..out.len()].sort_unstable_by_key(key);
        out.iter_mut().zip(&*order).for_each(|(to, &from)| *to = from as u32);
    }
}
