//! Distances, memberships and mixtures for any rows.

use super::predict::TileResult;
use super::{Model, NO_LABEL, Output};
use crate::error::Result;
use crate::kernel::convert;
use crate::kernel::distance::squared;
use crate::nearest::{Depth, Rule};
use crate::runtime::Executor;
use crate::table::{Reader, Source, Workspace};

/// Numbers to compute for each row. A row without a label gets NaN.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Four: the label, the distance to its prototype, the runner-up and how much farther that is.
    Details,
    /// The distance to each prototype.
    Distances,
    /// The distances to this many of the nearest prototypes, from 1 to all, and then their numbers.
    Nearest(usize),
    /// The membership of each cluster, at this fuzziness.
    Memberships(f64),
    /// The weight of each prototype in the convex mix that is nearest to the row.
    Mixture,
    /// One: the distance to that mix.
    Residual,
}

impl Measure {
    /// How many numbers that is.
    pub fn per_row(self, clusters: usize) -> usize {
        match self {
            Measure::Details => 4,
            Measure::Residual => 1,
            Measure::Nearest(count) => 2 * count,
            _ => clusters,
        }
    }
}

impl Model {
    /// Writes [`Measure::per_row`] numbers for each row.
    pub fn measure(
        &self,
        sources: &[Source],
        measure: Measure,
        executor: &Executor,
        out: Output<f64>,
    ) -> Result<()> {
        if let Measure::Mixture | Measure::Residual = measure {
            self.check_mixable()?;
        }
        self.each_tile(
            sources,
            executor,
            measure.per_row(self.clusters()),
            out,
            |reader, rows, work, out| {
                self.measure_tile(measure, (reader, rows), work, executor, out)
            },
        )?;
        executor.check()
    }

    /// The same for up to `TILE` rows. If the job is stopped, they may get NaN.
    pub(crate) fn measure_tile(
        &self,
        measure: Measure,
        tile: (&Reader, &[u32]),
        work: &mut Workspace,
        executor: &Executor,
        out: &mut [f64],
    ) -> TileResult<()> {
        match measure {
            Measure::Details => self.details(tile, work, out),
            Measure::Mixture | Measure::Residual => self.mix(tile, measure, work, executor, out),
            Measure::Nearest(count) => self.nearest_few_tile(tile, count, work, out),
            Measure::Memberships(fuzziness) => {
                self.distances_tile(tile, Some(fuzziness), work, out)
            }
            Measure::Distances => self.distances_tile(tile, None, work, out),
        }
    }

    /// The distance in the scaled space, from its square in working space.
    pub(super) fn reported(&self, squared: f64) -> f64 {
        squared.sqrt() / self.space.unit
    }

    fn details(
        &self,
        (reader, rows): (&Reader, &[u32]),
        work: &mut Workspace,
        out: &mut [f64],
    ) -> TileResult<()> {
        let labels = self.label_tile(reader, rows, work, Depth::RunnerUp)?;
        reader.exact(rows, &mut work.exact);
        for (lane, (row, out)) in work.exact.rows().zip(out.as_chunks_mut().0).enumerate() {
            let label = labels[lane] as usize;
            *out = if labels[lane] == NO_LABEL {
                [f64::NAN; 4]
            } else if !convert::all_within(row, f64::MAX) {
                self.standing(label, self.partial_distances(row).enumerate())
            } else if let Some(two) = work
                .search
                .shortlist
                .nearest_two(lane, row, self.points())
                .filter(|two| self.prices().is_none() && two.iter().any(|near| near.0 == label))
            {
                self.standing(label, two.into_iter())
            } else {
                let all = self.points().rows().map(|point| squared(row, point));
                self.standing(label, all.enumerate())
            };
        }
        Ok(())
    }

    /// A row's details, from its squared distances to clusters that include the nearest two.
    fn standing(&self, label: usize, squared: impl Iterator<Item = (usize, f64)>) -> [f64; 4] {
        let (mut own, mut runner_up) = (f64::NAN, None);
        let cost = |(cluster, distance): (usize, f64)| {
            distance + self.prices().map_or(0.0, |prices| prices[cluster])
        };
        for (cluster, distance) in squared {
            if cluster == label {
                own = self.reported(distance);
            } else if runner_up.is_none_or(|best| cost((cluster, distance)) < cost(best)) {
                runner_up = Some((cluster, distance));
            }
        }
        let (runner_up, margin) = runner_up.map_or((f64::NAN, f64::NAN), |(cluster, distance)| {
            // Under another rule, the runner-up can be the nearer one.
            let least = if self.rule == Rule::Nearest { 0.0 } else { f64::NEG_INFINITY };
            (cluster as f64, (self.reported(distance) - own).max(least))
        });
        [label as f64, own, runner_up, margin]
    }

    fn mix(
        &self,
        (reader, rows): (&Reader, &[u32]),
        measure: Measure,
        work: &mut Workspace,
        executor: &Executor,
        out: &mut [f64],
    ) -> TileResult<()> {
        let (mixer, per_row) = (self.mixer(), measure.per_row(self.clusters()));
        let labels = self.nearest_tile(reader, rows, work, Depth::Cheapest)?;
        let mut solver = mixer.solver();
        reader.exact(rows, &mut work.exact);
        for ((row, out), label) in work.exact.rows().zip(out.chunks_exact_mut(per_row)).zip(labels)
        {
            let interrupted = mixer.is_slow() && executor.check().is_err();
            match measure {
                _ if label == NO_LABEL || interrupted => out.fill(f64::NAN),
                Measure::Residual => out[0] = self.reported(solver.solve(row).measure(row)),
                _ => solver.solve(row).write_weights(out),
            }
        }
        Ok(())
    }
}
