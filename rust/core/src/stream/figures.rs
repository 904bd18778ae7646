//! What a fit says of its rows, kept up over batches.

use super::batch::{Batch, Chunk};
use super::cells::{Cell, Cells, LEAST_WEIGHT};
use super::maxoids::Maxoids;
use crate::error::Result;
use crate::kernel::distance::squared;
use crate::kernel::matrix::{Matrix, padded};
use crate::kernel::simd::dispatch;
use crate::model::radius::{Shells, typical_distance};
use crate::model::{Fit, Model, NO_LABEL, Output, WorkingMoments};
use crate::nearest::Depth;
use crate::runtime::{Executor, memory};
use crate::table::{Space, Sphere, Transform};

/// The weight of all rows in a histogram of distances.
const WHOLE: f64 = (1u64 << 52) as f64;

/// What a [`Fit`] says of its rows. What it lacks is empty.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct Earlier<'a> {
    pub sizes: &'a [f64],
    /// Each cluster's.
    pub weights: &'a [f64],
    pub left_out: u64,
    pub iterations: usize,
    pub positions: Option<&'a [f64]>,
    pub centres: &'a [f64],
    pub means: &'a [f64],
    pub presence: &'a [f64],
    pub null_counts: &'a [f64],
    pub overall_mean: &'a [f64],
    pub overall_deviation: &'a [f64],
    pub working_means: &'a [f64],
    pub working_deviation: &'a [f64],
    pub mean_shares: &'a [f64],
    pub radii: &'a [f64],
    pub distance_quantiles: &'a [f64],
}

/// A cell sums its rows in working space. Under a transform it also sums the input, and under `Share` the shares.
const WORKING: usize = 0;
const INPUT: usize = 1;
const SHARES: usize = 2;

#[derive(Clone)]
pub(super) struct Figures {
    /// What makes a row weigh about 1.
    pub weight_unit: f64,
    pub rows_seen: u64,
    pub batches: usize,
    views: usize,
    /// Centres and scales the input, for its sums.
    input: Space,
    /// As a cell's sums, for the squares of all rows.
    squares: Vec<f64>,
    null_counts: Vec<u64>,
    left_out: u64,
    /// The distances of each cluster's rows, and of all, from the prototypes that they had when they came.
    shells: Vec<Shells>,
    all_shells: Shells<6>,
    shell_weight: f64,
}

impl Figures {
    /// With a cell for each cluster.
    pub fn resume(model: &Model, earlier: &Earlier) -> (Figures, Cells) {
        let (space, k, width, stride) =
            (&model.space, model.clusters(), model.space.width, padded(model.space.width));
        let (rows, weight): (f64, f64) = (earlier.sizes.iter().sum(), earlier.weights.iter().sum());
        let weight_unit = if weight > 0.0 { rows / weight } else { 1.0 };
        let inverse = |(&deviation, mean): (&f64, &f64)| {
            if deviation.is_normal() { deviation.recip() } else { mean.abs().max(1.0).recip() }
        };
        let factors =
            Vec::from_iter(earlier.overall_deviation.iter().zip(earlier.overall_mean).map(inverse));
        let input = Space::new(Transform::None, earlier.overall_mean, &factors, 1.0);
        let entered = |space: &Space| {
            let mut means = Matrix::from_flat(width, earlier.means);
            space.enter(&mut means);
            means
        };
        let scaled = |factors: &[f64]| {
            Vec::from_iter(earlier.overall_deviation.iter().zip(factors).map(|(a, b)| a * b))
        };
        let or_points = |flat: &[f64]| {
            if flat.is_empty() { model.points().clone() } else { Matrix::from_flat(width, flat) }
        };
        let mut views = vec![
            (or_points(earlier.working_means), earlier.working_deviation.to_vec()),
            (entered(&input), scaled(&factors)),
        ];
        match space.transform {
            Transform::None => views = vec![(entered(space), scaled(space.factor()))],
            Transform::Share if earlier.mean_shares.is_empty() => {
                views.push((Matrix::from_flat(width, earlier.centres), Vec::new()))
            }
            Transform::Share => views.push((or_points(earlier.mean_shares), Vec::new())),
            _ => {}
        }
        // Rows with no direction count in the means, but not in the centres.
        if let Some(sphere) = Sphere::of(space)
            .filter(|_| earlier.positions.is_none() && !earlier.presence.is_empty())
        {
            views[WORKING].0 = sphere.shortened_like(model.points(), &views[WORKING].0);
        }
        let presence = if space.transform.is_spherical() { &[] } else { earlier.presence };
        let cell = |cluster: usize| {
            let weight = (earlier.weights[cluster] * weight_unit).max(LEAST_WEIGHT);
            let shares = presence.chunks(width).nth(cluster).unwrap_or_default();
            let mut lacking = Vec::from_iter(shares.iter().map(|share| weight * (1.0 - share)));
            lacking.resize(padded(lacking.len()), 0.0);
            let (point, rows) = (views[WORKING].0[cluster].to_vec(), earlier.sizes[cluster] as u64);
            let mut cell = Cell { point, sums: Vec::new(), lacking, weight, rows, cluster };
            let means = views.iter().flat_map(|view| view.0[cluster].iter().enumerate());
            cell.sums = means.map(|(feature, mean)| mean * cell.present(feature)).collect();
            cell
        };
        let cells = Cells { all: (0..k).map(cell).collect(), width, merge_cost: 0.0 };
        let (all, mut squares) = (pooled(&cells.all), vec![0.0; views.len() * stride]);
        for (place, square) in squares.iter_mut().enumerate() {
            let (present, deviation) = (
                all.present(place % stride),
                views[place / stride].1.get(place % stride).unwrap_or(&0.0),
            );
            *square = present * deviation * deviation
                + all.sums[place].powi(2) / present.max(LEAST_WEIGHT);
        }

        let (mut shells, mut all_shells) = (vec![Shells::default(); k], Shells::default());
        let working = |distance: &f64| (distance * space.unit).powi(2);
        for ((shells, radius), own) in
            shells.iter_mut().zip(earlier.radii).zip(earlier.weights).filter(|_| weight > 0.0)
        {
            // Two rows, since one could be taken for a stray.
            (0..2)
                .for_each(|_| shells.add(working(radius), (WHOLE * own / weight / 2.0) as u64 + 1));
        }
        for quantile in earlier.distance_quantiles {
            all_shells
                .add(working(quantile), (WHOLE / earlier.distance_quantiles.len() as f64) as u64);
        }
        let last = earlier
            .positions
            .unwrap_or_default()
            .iter()
            .fold(-1.0, |last, position| position.max(last));
        let figures = Figures {
            weight_unit,
            rows_seen: (rows as u64 + earlier.left_out).max((last + 1.0) as u64),
            batches: earlier.iterations,
            views: views.len(),
            input,
            squares,
            null_counts: (0..width)
                .map(|feature| *earlier.null_counts.get(feature).unwrap_or(&0.0) as u64)
                .collect(),
            left_out: earlier.left_out,
            shells,
            all_shells,
            shell_weight: rows,
        };
        (figures, cells)
    }

    pub fn forget(&mut self, decay: f64) {
        self.squares.iter_mut().for_each(|square| *square *= 1.0 - decay);
        self.shell_weight *= 1.0 - decay;
    }

    /// Adds rows to their cells.
    pub fn add(&mut self, chunk: &Chunk, labels: &[usize], cells: &mut Cells, space: &Space) {
        let (working, mut others) = (&chunk.packed.sample.rows, Vec::new());
        if self.views > INPUT {
            others.push(chunk.input(&chunk.positions));
            self.input.enter(&mut others[0]);
        }
        if self.views > SHARES {
            others.push(space.leave(working));
            others[1].values_mut().iter_mut().for_each(|root| *root *= *root);
        }
        let stride = working[0].len();
        for (view, rows) in [working].into_iter().chain(&others).enumerate() {
            let squares = &mut self.squares[view * stride..][..stride];
            dispatch!(_s => for ((row, weight), &label) in rows.rows().zip(&chunk.weights).zip(labels) {
                for ((sum, square), &value) in cells.all[label].sums[view * stride..].iter_mut().zip(&mut *squares).zip(row) {
                    let value = if value.is_nan() { 0.0 } else { value };
                    *sum += weight * value;
                    *square += weight * value * value;
                }
            });
        }
        for ((row, weight), &label) in working.rows().zip(&chunk.weights).zip(labels) {
            let cell = &mut cells.all[label];
            (cell.weight, cell.rows) = (cell.weight + weight, cell.rows + 1);
            if chunk.packed.sample.gaps.exist() {
                cell.lacking.resize(stride, 0.0);
                cell.lacking
                    .iter_mut()
                    .zip(row)
                    .filter(|(_, value)| value.is_nan())
                    .for_each(|(lacking, _)| *lacking += weight);
            }
        }
        let mut touched = labels.to_vec();
        touched.sort_unstable();
        touched.dedup();
        touched.into_iter().for_each(|cell| cells.all[cell].recentre());
    }

    /// Labels the batch, and counts its distances and the rows that took no part.
    pub fn count(
        &mut self,
        batch: &Batch,
        model: &Model,
        cells: &mut Cells,
        executor: &Executor,
        labels: &mut [u32],
    ) -> Result<()> {
        let mut found = memory::filled(labels.len(), (NO_LABEL, 0.0));
        model.each_tile(
            batch.sources,
            executor,
            1,
            Output::by_row(&mut found, 1),
            |reader, rows, work, out| {
                let labels = model.label_tile(reader, rows, work, Depth::Cheapest)?;
                reader.exact(rows, &mut work.exact);
                for ((row, label), out) in work
                    .exact
                    .rows()
                    .zip(labels)
                    .zip(out)
                    .filter(|((_, label), _)| *label != NO_LABEL)
                {
                    let point = &model.points()[label as usize];
                    let is_whole = crate::kernel::convert::all_within(row, f64::MAX);
                    *out = (
                        label,
                        if is_whole {
                            squared(row, point)
                        } else {
                            model.space.partial_distance(row, point)
                        },
                    );
                }
                Ok(())
            },
        )?;
        labels.iter_mut().zip(&found).for_each(|(label, found)| *label = found.0);

        let mut homes = vec![0; model.clusters()];
        cells.all.iter().enumerate().for_each(|(place, cell)| homes[cell.cluster] = place);
        for &row in &batch.bystanders {
            match homes.get(labels[row] as usize) {
                Some(&home) => cells.all[home].rows += 1,
                None => self.left_out += 1,
            }
        }
        let total = cells.weight();
        let kept = std::mem::replace(&mut self.shell_weight, total) / total;
        self.shells.resize(model.clusters(), Shells::default());
        self.shells.iter_mut().for_each(|shells| shells.scale(kept));
        self.all_shells.scale(kept);
        for &(_, row) in &batch.members {
            let ((label, distance), weight) =
                (found[row], (WHOLE * batch.weights[row] * self.weight_unit / total) as u64 + 1);
            self.shells[label as usize].add(distance, weight);
            self.all_shells.add(distance, weight);
        }
        self.null_counts
            .iter_mut()
            .zip(&batch.null_counts)
            .for_each(|(count, more)| *count += more);
        (self.rows_seen, self.batches) = (self.rows_seen + labels.len() as u64, self.batches + 1);
        Ok(())
    }

    pub fn describe(&self, model: &Model, cells: &Cells, maxoids: Option<&Maxoids>) -> Fit {
        let (space, points, width) = (&model.space, model.points(), cells.width);
        let mut clusters = cells.by_cluster(points);
        let (k, all) = (clusters.len(), pooled(&clusters));
        let mut inertia: f64 = self.squares[..width].iter().sum();
        for (cluster, point) in clusters.iter().zip(points.rows()) {
            let terms = point.iter().zip(&cluster.sums).enumerate();
            inertia += terms
                .map(|(feature, (value, sum))| {
                    value * (cluster.present(feature) * value - 2.0 * sum)
                })
                .sum::<f64>();
        }
        let deviation = |view: usize| {
            let first = view * all.point.len();
            let of_feature = |feature: usize| {
                let present = all.present(feature).max(LEAST_WEIGHT);
                (self.squares[first + feature] / present
                    - (all.sums[first + feature] / present).powi(2))
                .max(0.0)
                .sqrt()
            };
            Vec::from_iter((0..width).map(of_feature))
        };
        clusters.push(all.clone());
        // Each cluster's mean, and then that of all rows.
        let means = |view: usize| {
            let mut means = Matrix::zeros(k + 1, width);
            clusters
                .iter()
                .zip(means.rows_mut())
                .for_each(|(cluster, mean)| cluster.write_mean(view, mean));
            means
        };
        let (view, input) =
            if self.views > INPUT { (INPUT, &self.input) } else { (WORKING, space) };
        let mut input_means = input.leave(&means(view)).to_flat();
        let overall_mean = input_means.split_off(k * width);
        let clusters = &clusters[..k];
        let presence = |cluster: &'_ Cell| {
            Vec::from_iter(
                (0..width)
                    .map(|feature| cluster.present(feature) / cluster.weight.max(LEAST_WEIGHT)),
            )
        };
        Fit {
            centres: maxoids.map_or_else(
                || space.to_input(points, &Matrix::from_flat(width, &input_means)).to_flat(),
                |maxoids| maxoids.rows.concat(),
            ),
            positions: maxoids.map(|maxoids| maxoids.positions().to_vec()),
            sizes: clusters.iter().map(|cluster| cluster.rows).collect(),
            shares: clusters.iter().map(|cluster| cluster.weight / all.weight).collect(),
            radii: self.shells.iter().map(|shells| shells.radius() / space.unit).collect(),
            typical_distance: typical_distance([&self.all_shells].into_iter()).max(0.0)
                / space.unit,
            distance_quantiles: self
                .all_shells
                .quantiles()
                .iter()
                .map(|distance| distance / space.unit)
                .collect(),
            means: input_means,
            presence: (!all.lacking.is_empty())
                .then(|| clusters.iter().flat_map(presence).collect()),
            null_counts: self.null_counts.clone(),
            left_out: self.left_out,
            echoes: Vec::new(),
            overall_mean,
            overall_deviation: deviation(view)
                .iter()
                .zip(input.factor())
                .map(|(deviation, factor)| deviation / factor)
                .collect(),
            working: (self.views > INPUT).then(|| WorkingMoments {
                means: means(WORKING).to_flat(),
                deviation: deviation(WORKING),
                shares: (self.views > SHARES).then(|| means(SHARES).to_flat()),
            }),
            inertia: inertia.max(0.0) / space.unit / space.unit / self.weight_unit,
            weight: Some(all.weight / self.weight_unit),
            iterations: self.batches,
            converged: true,
            distinct_rows: k,
            model: model.clone(),
            objective: None,
            fuzziness: None,
            safer_fuzziness: None,
            components: None,
            explained_variance: None,
            agreeing: Vec::new(),
            inherited: Vec::new(),
            numbers: Vec::new(),
        }
    }
}

fn pooled(cells: &[Cell]) -> Cell {
    let mut all = cells[0].empty(&cells[0].point, 0);
    cells.iter().for_each(|cell| all.absorb(cell));
    all
}
