//! The last pass of a fit, and the description of the clusters that it gives.

use crate::error::Result;
use crate::kernel::matrix::{Matrix, by_coordinates};
use crate::kernel::sums::{Grid, Sums, Total};
use crate::kernel::{TILE, distance};
use crate::memory;
use crate::methods::context::Context;
use crate::methods::fuzzy;
use crate::methods::lookup::Locate;
use crate::model::{Model, NO_LABEL};
use crate::options::{Init, Options};
use crate::radius::{self, Histogram};
use crate::rows::block::{Block, role};
use crate::rows::moments::{Tallies, add_squares};
use crate::rows::reader::Workspace;
use crate::rows::table::Pass;
use crate::rows::{Curve, Table};
use serde::{Deserialize, Serialize};

/// The deviations only rank features, and this many digits of a square fit in one integer.
const DEVIATION_BITS: i32 = 40;

/// What a method found. The table's rows carry their labels and bounds.
pub(crate) struct Found {
    pub points: Matrix,
    pub sums: Sums,
    /// The prototypes' hashes, if they are rows.
    pub hashes: Option<Vec<u64>>,
    pub fuzzy: Option<fuzzy::Solution>,
    pub iterations: usize,
    pub converged: bool,
}

/// A model and what it found in its training rows.
///
/// Clusters are numbered by falling weight, ties by their prototypes' coordinates. Matrices are
/// row-major and in input units. Distances are in the scaled space.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// The prototypes.
    pub centres: Vec<f64>,
    /// Each prototype's position in the table, if prototypes are rows.
    pub positions: Option<Vec<u64>>,
    /// Each cluster's number of rows.
    pub sizes: Vec<u64>,
    /// Each cluster's share of the total weight.
    pub shares: Vec<f64>,
    /// The distance from each prototype to its farthest row that is no outlier.
    pub radii: Vec<f64>,
    /// About the root mean squared distance from those rows to their prototypes.
    pub typical_distance: f64,
    /// Each cluster's mean.
    pub means: Vec<f64>,
    /// Each feature's mean.
    pub overall_mean: Vec<f64>,
    /// Each feature's standard deviation.
    pub overall_deviation: Vec<f64>,
    /// The weighted sum of squared distances to the prototypes.
    pub inertia: f64,
    /// The objective of fuzzy c-means.
    pub objective: Option<f64>,
    /// The exponent that fuzzy c-means used.
    pub fuzziness: Option<f64>,
    /// If the fuzzy centres collapsed, an exponent at which they stay apart.
    pub safer_fuzziness: Option<f64>,
    /// Iterations over the rows.
    pub iterations: usize,
    /// Whether the fit ended before `max_iter` stopped it.
    pub converged: bool,
    /// The number of distinct rows, counted up to the number of clusters asked for.
    pub distinct_rows: usize,
    /// The final number of each cluster, by the label that the table's rows carry.
    numbers: Vec<u32>,
}

impl Fit {
    pub(crate) fn describe(
        table: &mut Table,
        context: &Context,
        found: Found,
        options: &Options,
    ) -> Result<Fit> {
        let Found { points, sums, hashes, fuzzy, iterations, converged } = found;
        let (space, clusters, width) = (table.space.clone(), points.len(), table.width());
        let mut moments = context.extent.moments(&space, DEVIATION_BITS);
        let per_weight = context.census.fixed_point_weight();
        let finish = Finish { points, square_grid: moments.square_grid.clone(), per_weight };
        let (totals, points) = (table.run(&finish)?, finish.points);
        let total_weight = context.census.total_weight();
        context.extent.check_range(&space, (totals.cost.value() / total_weight).sqrt())?;
        let weights: Vec<f64> =
            (0..clusters).map(|cluster| sums.weight(&context.grid, cluster)).collect();

        // The means of curved rows are not those of the input, so under a curve it is summed again.
        let (mut tallies, mut summed_in) =
            (Tallies { sums, squares: totals.squares }, space.clone());
        let mut means = points.clone();
        let input = (space.curve != Curve::None).then(|| context.extent.before_curve());
        if let Some(extent) = &input {
            table.enter(extent.balanced());
            summed_in = table.space.clone();
            moments = extent.moments(&summed_in, f64::MANTISSA_DIGITS as i32);
            (tallies, means) = (table.run(&moments)?, Matrix::zeros(clusters, width));
            table.enter(space.clone());
        }
        tallies.sums.means(&moments.grid, &mut means);
        let mut members = Matrix::zeros(clusters, width);
        for (row, cluster) in members.rows_mut().zip(&totals.clusters) {
            row[..cluster.member.len()].copy_from_slice(&cluster.member);
        }
        space.flatten_constants(&mut members);
        let means = summed_in.to_input(&means, &members);
        let (overall_mean, deviation) = moments.overall(&tallies, width);

        let mut positions = None;
        let centres = match (hashes, space.curve, &fuzzy, &input) {
            (Some(hashes), ..) => {
                let located = table.run(&Locate { hashes })?;
                positions = Some(Vec::from_iter(located.iter().map(|found| found.0)));
                Matrix::from_rows(width, located.iter().map(|found| &found.1))
            }
            (None, Curve::None | Curve::Log, ..) => space.to_input(&points, &means),
            (None, _, Some(solution), Some(input)) => {
                fuzzy::centres_in_input(table, &points, solution.fuzziness, input)?
            }
            _ => means.clone(),
        };

        let mut order = Vec::from_iter(0..clusters);
        if !matches!(options.init, Some(Init::Model(_))) {
            order.sort_by(|&a, &b| {
                weights[b]
                    .total_cmp(&weights[a])
                    .then_with(|| by_coordinates(&points[a], &points[b]))
            });
        }
        let mut numbers = vec![0; clusters];
        (0..).zip(&order).for_each(|(number, &cluster)| numbers[cluster] = number);
        let distances = totals.clusters.iter().map(|cluster| &cluster.distances);
        let reported = |cost: f64| cost / space.unit / space.unit / space.weight_unit;
        Ok(Fit {
            centres: centres.select(&order).to_flat(),
            positions: positions.map(|positions| order.iter().map(|&c| positions[c]).collect()),
            sizes: order.iter().map(|&c| totals.clusters[c].distances.rows()).collect(),
            shares: order.iter().map(|&c| weights[c] / total_weight).collect(),
            radii: order
                .iter()
                .map(|&c| totals.clusters[c].distances.radius() / space.unit)
                .collect(),
            typical_distance: radius::typical_distance(distances) / space.unit,
            means: means.select(&order).to_flat(),
            overall_mean: summed_in.leave(&overall_mean).to_flat(),
            overall_deviation: deviation
                .iter()
                .zip(summed_in.factor())
                .map(|(value, factor)| value / factor)
                .collect(),
            inertia: reported(totals.cost.value()),
            objective: fuzzy.as_ref().map(|solution| reported(solution.objective)),
            fuzziness: fuzzy.as_ref().map(|solution| solution.fuzziness),
            safer_fuzziness: fuzzy.and_then(|solution| solution.safer_fuzziness),
            model: Model::new(space.clone(), &points.select(&order).to_flat(), options.missing)?,
            iterations,
            converged,
            distinct_rows: context.clusters,
            numbers,
        })
    }

    /// Writes each row's label, or [`NO_LABEL`], from the local table that was just fitted.
    pub fn labels(&self, table: &mut Table, out: &mut [u32]) -> Result<()> {
        memory::catch(|| {
            table.walk(|block, work| {
                let out = &mut out[block.rows.position as usize..][..block.rows.source.len()];
                out.iter_mut().zip(block.label.iter()).for_each(|(out, &label)| {
                    *out = self.numbers.get(label as usize).copied().unwrap_or(NO_LABEL);
                });
                if block.role[..out.len()].contains(&role::ABSENT) {
                    let absent = Vec::from_iter(
                        (0..out.len() as u32)
                            .filter(|&row| block.role[row as usize] == role::ABSENT),
                    );
                    for rows in absent.chunks(TILE) {
                        let labels = self.model.label_tile(&block.rows, rows, work)?;
                        rows.iter().zip(labels).for_each(|(&row, label)| out[row as usize] = label);
                    }
                }
                Ok(())
            })
        })
    }
}

/// Measures each row against its prototype.
#[derive(Serialize, Deserialize)]
pub(crate) struct Finish {
    points: Matrix,
    square_grid: Grid,
    /// Makes whole numbers of weights.
    per_weight: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Cluster {
    distances: Histogram,
    /// Its row with the highest hash, in input units. Under a curve there is none, since rows that
    /// differ can then share a hash.
    member: Vec<f64>,
    hash: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    clusters: Vec<Cluster>,
    cost: Total,
    squares: Sums,
}

impl Pass for Finish {
    const NAME: &str = "finish";
    type Reply = Totals;

    fn run(&self, block: &mut Block, work: &mut Workspace, totals: &mut Totals) -> Result<()> {
        totals.clusters.resize(self.points.len(), Cluster::default());
        let (reader, mut distances) = (block.rows, [0.0; TILE]);
        for rows in block.with_role(role::MEMBER).chunks(TILE) {
            let (mut labels, weights) = (block.labels(rows), reader.weights(rows));
            reader.batches(rows, &mut work.exact, |first, batch| {
                // The move rule ignores gains within rounding, but labels must equal predictions.
                for (lane, values) in (first..).zip(batch.rows()) {
                    let row = rows[lane] as usize;
                    if block.stay_high[row] >= block.join_low[row] {
                        labels[lane] =
                            distance::nearest(values, &self.points, 0..self.points.len()) as u32;
                        block.label[row] = labels[lane];
                    }
                }
                distance::to_labelled(
                    batch,
                    &labels[first..],
                    &self.points,
                    &mut distances[first..],
                );
                add_squares(&mut totals.squares, &self.square_grid, batch, &weights[first..]);
            });
            totals.cost.add(&distances[..rows.len()], &weights);
            for (lane, &row) in rows.iter().enumerate() {
                let cluster = &mut totals.clusters[labels[lane] as usize];
                let weight = (weights[lane] * self.per_weight) as i64;
                cluster.distances.add(distances[lane], weight.max(1) as u64);
                let hash = block.hash[row as usize];
                if hash > cluster.hash && reader.space.curve == Curve::None {
                    (cluster.member, cluster.hash) = (reader.input(row), hash);
                }
            }
        }
        Ok(())
    }

    fn merge(&self, into: &mut Totals, other: Totals) {
        into.clusters.resize(self.points.len(), Cluster::default());
        for (ours, theirs) in into.clusters.iter_mut().zip(other.clusters) {
            ours.distances.merge(&theirs.distances);
            if theirs.hash > ours.hash {
                (ours.member, ours.hash) = (theirs.member, theirs.hash);
            }
        }
        into.cost.merge(&other.cost);
        into.squares.merge(&other.squares, 1);
    }
}
