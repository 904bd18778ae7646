//! The description of a clustering: its model, its prototypes in input units, and its figures.

use super::echoes::echoes;
use super::finish::{Finish, Totals};
use super::members::{InputMoments, WorkingMoments};
use super::prototypes::{Component, components, prototypes_in_input};
use super::relabel::Relabel;
use super::{Model, NO_LABEL, radius};
use crate::error::Result;
use crate::kernel::TILE;
use crate::kernel::distance::{nearest, squared};
use crate::kernel::matrix::{Matrix, by_coordinates};
use crate::kernel::sums::Sums;
use crate::methods::prepared::Prepared;
use crate::methods::{Clustering, PrototypeKind};
use crate::nearest::{Depth, Rule};
use crate::runtime::memory;
use crate::stats::moments::MomentSums;
use crate::table::{Missing, Reader, Table, Transform, role};

/// The deviations only rank features, and this many digits of a square fit in one integer.
const DEVIATION_BITS: i32 = 40;

/// A model and what it found in its training rows.
///
/// Clusters are numbered by falling weight, ties by their prototypes' coordinates, unless the fit was
/// given a start. Matrices are row-major and in input units. Distances are in the scaled space.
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
    /// The distances to the prototypes within which evenly rising shares of the weight lie, from none to all.
    pub distance_quantiles: Vec<f64>,
    /// Each cluster's mean.
    pub means: Vec<f64>,
    /// If rows with gaps took part, the share of each cluster's weight that has a value in each feature.
    /// Where that is 0, the cluster's mean says nothing.
    pub presence: Option<Vec<f64>>,
    /// Per feature, how many rows with a weight have no value.
    pub null_counts: Vec<u64>,
    /// How many rows with a weight have no label.
    pub left_out: u64,
    /// Each feature's mean.
    pub overall_mean: Vec<f64>,
    /// Each feature's standard deviation.
    pub overall_deviation: Vec<f64>,
    /// If some features nearly repeat others, the first feature of each one's set.
    pub echoes: Vec<u64>,
    /// Under a transform, the same in working space.
    pub working: Option<WorkingMoments>,
    /// The weighted sum of squared distances to the prototypes.
    pub inertia: f64,
    /// The objective of fuzzy c-means.
    pub objective: Option<f64>,
    /// The exponent that fuzzy c-means used.
    pub fuzziness: Option<f64>,
    /// If the fuzzy centres collapsed, an exponent at which they stay apart.
    pub safer_fuzziness: Option<f64>,
    /// The rows that archetypes are mixed from, by cluster and then by falling weight.
    pub components: Option<Vec<Component>>,
    /// The share of the variance that the rows' mixtures of the archetypes explain.
    pub explained_variance: Option<f64>,
    /// If the fit started from a model, the rows of each cluster that that model labels the same.
    pub agreeing: Vec<u64>,
    /// If it has fewer clusters than that model, the number that each has there.
    pub inherited: Vec<u32>,
    /// The weight of all rows, unless they have no weights.
    pub weight: Option<f64>,
    /// Iterations over the rows.
    pub iterations: usize,
    /// Whether the fit ended before `max_iter` stopped it.
    pub converged: bool,
    /// The number of distinct rows, counted up to the number of clusters asked for.
    pub distinct_rows: usize,
    /// The final number of each cluster, by the label that the table's rows carry. There are none once
    /// another fit has relabelled them.
    pub(crate) numbers: Vec<u32>,
}

/// How the clusters are numbered.
pub(crate) enum Numbering {
    ByWeight,
    AsStarted,
    /// As an earlier model with these points and this rule numbers them.
    Inherited(Matrix, Rule),
}

impl Fit {
    pub(crate) fn describe(
        table: &mut Table,
        prepared: &mut Prepared,
        clustering: Clustering,
        missing: Missing,
        numbering: Numbering,
    ) -> Result<Fit> {
        let Clustering { points, mut sums, kind, rule, progress } = clustering;
        if prepared.stats.bystanders.rows > 0 {
            table.run(&Relabel::bystanders(points.clone(), rule.clone()))?;
            prepared.admit_bystanders(table)?;
            sums = prepared.sums_by_label(table, points.len())?;
        }
        let space = table.space.clone();
        let total_weight = prepared.stats.total_weight();
        let weights =
            Vec::from_iter((0..points.len()).map(|cluster| sums.weight(&prepared.format, cluster)));
        let presence = prepared.stats.has_gaps().then(|| presence(&sums, prepared, &weights));

        let moments = prepared.extent.moments(&space, DEVIATION_BITS, points.len());
        let finish = Finish::new(&points, &moments, &prepared.stats, &space);
        let Totals { clusters, distances: all_distances, cost, squares } = table.run(&finish)?;
        debug_assert_eq!(
            clusters.iter().map(|c| c.distances.rows()).sum::<u64>(),
            prepared.stats.members.rows
        );
        prepared.extent.check_range(&space, (cost.value() / total_weight).sqrt())?;
        let sums = MomentSums { sums, squares };
        let input = InputMoments::find(table, prepared, &moments, &sums, &points, &clusters)?;
        let (centres, positions) = prototypes_in_input(table, &points, &kind, &input.means)?;

        let (mut order, mut agreeing, mut inherited) =
            (Vec::from_iter(0..points.len()), Vec::new(), Vec::new());
        match numbering {
            Numbering::AsStarted => {}
            Numbering::ByWeight => order.sort_by(|&a, &b| {
                weights[b]
                    .total_cmp(&weights[a])
                    .then_with(|| by_coordinates(&points[a], &points[b]))
            }),
            Numbering::Inherited(earlier, rule) => {
                let (numbers, has_all) =
                    (nearest_numbers(&points, &earlier), points.len() == earlier.len());
                order.sort_by_key(|&cluster| numbers[cluster]);
                inherited
                    .extend(order.iter().map(|&cluster| numbers[cluster]).filter(|_| !has_all));
                let counts = table.run(&Relabel::agreeing(earlier, rule, numbers))?;
                agreeing.extend(order.iter().map(|&cluster| counts[cluster]));
            }
        }
        let working = (space.transform != Transform::None)
            .then(|| WorkingMoments::find(table, prepared, (&moments, &sums), &points, &order))
            .transpose()?;
        let mut numbers = vec![0; order.len()];
        (0..).zip(&order).for_each(|(number, &cluster)| numbers[cluster] = number);
        let distances = || order.iter().map(|&cluster| &clusters[cluster].distances);
        let typical_distance = radius::typical_distance(clusters.iter().map(|c| &c.distances));
        let fuzzy = if let PrototypeKind::FuzzyMean(outcome) = kind { Some(outcome) } else { None };
        let archetypes =
            if let PrototypeKind::Archetype(outcome) = &kind { Some(outcome) } else { None };
        Ok(Fit {
            centres: centres.select(&order).to_flat(),
            positions: positions.map(|positions| order.iter().map(|&c| positions[c]).collect()),
            sizes: distances().map(|distances| distances.rows()).collect(),
            shares: order.iter().map(|&cluster| weights[cluster] / total_weight).collect(),
            radii: distances().map(|distances| distances.radius() / space.unit).collect(),
            typical_distance: typical_distance / space.unit,
            distance_quantiles: all_distances
                .quantiles()
                .iter()
                .map(|distance| distance / space.unit)
                .collect(),
            means: input.means.select(&order).to_flat(),
            presence: presence.map(|presence| presence.select(&order).to_flat()),
            null_counts: prepared.stats.missing.clone(),
            left_out: prepared.stats.left_out,
            overall_mean: input.overall_mean,
            overall_deviation: input.overall_deviation,
            echoes: echoes(table, prepared)?,
            working,
            inertia: space.reported_cost(cost.value()),
            objective: fuzzy.map(|outcome| space.reported_cost(outcome.objective)),
            fuzziness: fuzzy.map(|outcome| outcome.fuzziness),
            safer_fuzziness: fuzzy.and_then(|outcome| outcome.safer_fuzziness),
            model: Model::of(
                space.clone(),
                &points.select(&order),
                rule.reordered(&order),
                missing,
            ),
            components: archetypes.map(|outcome| components(table, outcome, &order)).transpose()?,
            explained_variance: archetypes.map(|outcome| outcome.explained_variance),
            agreeing,
            inherited,
            weight: table.weighted.then(|| total_weight / space.weight_unit),
            iterations: progress.iterations,
            converged: progress.converged,
            distinct_rows: prepared.clusters,
            numbers,
        })
    }

    /// What the method minimises.
    pub fn error(&self) -> f64 {
        self.objective
            .or(self.explained_variance.map(|explained| -explained))
            .unwrap_or(self.inertia)
    }

    pub(crate) fn forget_table(&mut self) {
        self.numbers.clear();
    }

    /// Writes each row's label, or [`NO_LABEL`], from the local table that was just fitted.
    pub fn labels(&self, table: &mut Table, out: &mut [u32]) -> Result<()> {
        table.check_len(out.len())?;
        memory::catch(|| {
            table.walk(None, |block, work| {
                let out = &mut out[block.rows.position as usize..][..block.rows.source.len()];
                for (out, &label) in out.iter_mut().zip(block.label.iter()) {
                    *out = self.numbers.get(label as usize).copied().unwrap_or(NO_LABEL);
                }
                let is_stale = self.numbers.is_empty();
                if !is_stale && !block.role[..out.len()].contains(&role::ABSENT) {
                    return Ok(());
                }
                // Rows that took no part, or carry another fit's label, are labelled as new rows are.
                let absent = (0..out.len() as u32)
                    .filter(|&row| is_stale || block.role[row as usize] == role::ABSENT);
                let reader = Reader { space: &self.model.space, f32_rows: None, ..block.rows };
                for rows in Vec::from_iter(absent).chunks(TILE) {
                    let labels = self.model.label_tile(&reader, rows, work, Depth::Cheapest)?;
                    rows.iter().zip(labels).for_each(|(&row, label)| out[row as usize] = label);
                }
                Ok(())
            })
        })
    }
}

fn presence(sums: &Sums, prepared: &Prepared, weights: &[f64]) -> Matrix {
    let mut presence = sums.column_weights(&prepared.format, weights.len());
    for (row, weight) in presence.rows_mut().zip(weights).filter(|(_, weight)| **weight > 0.0) {
        row.iter_mut().for_each(|present| *present /= weight);
    }
    presence
}

/// Each cluster keeps the number that it started with. If there are fewer now, as when a few rows each have
/// their own, the nearest pairs match first.
fn nearest_numbers(points: &Matrix, earlier: &Matrix) -> Vec<u32> {
    let mut numbers = Vec::from_iter(0..points.len() as u32);
    if points.len() < earlier.len() {
        let mut free = Vec::from_iter(0..earlier.len());
        let mut turns = Vec::from_iter(points.rows().enumerate().map(|(cluster, point)| {
            (squared(point, &earlier[nearest(point, earlier, 0..earlier.len())]), cluster)
        }));
        turns.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, cluster) in turns {
            let number = nearest(&points[cluster], earlier, free.iter().copied());
            free.retain(|&other| other != number);
            numbers[cluster] = number as u32;
        }
    }
    numbers
}
