//! Distances, memberships and mixtures for any rows.

use super::mixture::{MAX_PROTOTYPES, Mixer};
use super::{Model, NO_LABEL};
use crate::error::{Error, Result};
use crate::kernel::{convert, fuzzy};
use crate::nearest::Depth;
use crate::runtime::Executor;
use crate::table::{Reader, Source, Workspace};

/// With more values than this in the prototypes, one row's mixture is slow enough to interrupt.
const SLOW_MIXTURE_VALUES: usize = 1 << 12;

/// Numbers to compute for each row. A row without a label gets NaN.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    /// Four: the label, the distance to its prototype, the runner-up and how much farther that is.
    Details,
    /// The distance to each prototype.
    Distances,
    /// The membership of each cluster, at this fuzziness.
    Memberships(f64),
    /// The weight of each prototype in the convex mix that is nearest to the row.
    Mixture,
}

impl Measure {
    /// How many numbers that is.
    pub fn per_row(self, clusters: usize) -> usize {
        if let Measure::Details = self { 4 } else { clusters }
    }
}

impl Model {
    /// Writes [`Measure::per_row`] numbers for each row.
    pub fn measure(
        &self,
        sources: &[Source],
        measure: Measure,
        executor: &Executor,
        out: &mut [f64],
    ) -> Result<()> {
        if let Measure::Mixture = measure {
            return self.mix(sources, executor, out);
        }
        let per_row = measure.per_row(self.clusters());
        self.each_tile(sources, executor, per_row, out, |reader, rows, work, out| {
            let labels = self.label_tile(reader, rows, work, Depth::Cheapest)?;
            self.squared_distances(reader, rows, work);
            if let Measure::Memberships(fuzziness) = measure {
                fuzzy::memberships(&mut work.distances, fuzziness);
            }
            for (lane, out) in out.chunks_exact_mut(per_row).enumerate() {
                let values = work.distances.iter().map(|lanes| lanes[lane]);
                match measure {
                    _ if labels[lane] == NO_LABEL => out.fill(f64::NAN),
                    Measure::Details => out.copy_from_slice(&self.details(labels[lane], values)),
                    Measure::Distances => fill(out, values.map(|value| self.reported(value))),
                    _ => fill(out, values),
                }
            }
            Ok(())
        })
    }

    /// Fills `work.distances`, over the features that each row has.
    fn squared_distances(&self, reader: &Reader, rows: &[u32], work: &mut Workspace) {
        reader.distances(rows, self.points(), work);
        for (lane, row) in work.exact.rows().enumerate() {
            if !convert::all_within(row, f64::MAX) {
                for (lanes, distance) in work.distances.iter_mut().zip(self.partial_distances(row))
                {
                    lanes[lane] = distance;
                }
            }
        }
    }

    /// The distance in the scaled space, from its square in working space.
    fn reported(&self, squared: f64) -> f64 {
        squared.sqrt() / self.space.unit
    }

    fn details(&self, label: u32, squared: impl Iterator<Item = f64> + Clone) -> [f64; 4] {
        let distance = self.reported(squared.clone().nth(label as usize).unwrap_or(f64::NAN));
        let others = squared.enumerate().filter(|&(cluster, _)| cluster != label as usize);
        let Some((runner_up, second)) = others.min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return [label.into(), distance, f64::NAN, f64::NAN];
        };
        [label.into(), distance, runner_up as f64, (self.reported(second) - distance).max(0.0)]
    }

    fn mix(&self, sources: &[Source], executor: &Executor, out: &mut [f64]) -> Result<()> {
        let clusters = self.clusters();
        if clusters > MAX_PROTOTYPES {
            return Err(Error::Invalid(format!(
                "mixture takes at most {MAX_PROTOTYPES} clusters; fit fewer"
            )));
        }
        let mixer = Mixer::new(self.points());
        let slow_rows = self.points().values().len() > SLOW_MIXTURE_VALUES;
        self.each_tile(sources, executor, clusters, out, |reader, rows, work, out| {
            let labels = self.label_tile(reader, rows, work, Depth::Cheapest)?;
            let mut solver = mixer.solver();
            reader.exact(rows, &mut work.exact);
            for ((row, out), label) in
                work.exact.rows().zip(out.chunks_exact_mut(clusters)).zip(labels)
            {
                let interrupted = slow_rows && executor.check().is_err();
                if label == NO_LABEL || interrupted {
                    out.fill(f64::NAN);
                } else {
                    solver.solve(row, out);
                }
            }
            Ok(())
        })?;
        executor.check()
    }
}

fn fill(out: &mut [f64], values: impl Iterator<Item = f64>) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value);
}
