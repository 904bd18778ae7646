//! The description of a sparse clustering.

use super::model::SparseModel;
use super::players::{Member, Players, SparseTable, by_cluster};
use super::rows::{OwnRow, Row, SparseRows, SparseSpace};
use crate::error::Result;
use crate::methods::Progress;
use crate::model::radius::{Shells, typical_distance};
use crate::runtime::{Executor, memory};
use crate::table::Transform;

/// The weight of all rows in a histogram of distances.
const WHOLE: f64 = (1u64 << 60) as f64;

/// The fields of a [`crate::Fit`] by name, with the matrices and the values for each feature as sparse rows.
#[derive(Default)]
#[expect(missing_docs)]
pub struct SparseFit {
    pub figures: Vec<(&'static str, Vec<f64>)>,
    pub matrices: Vec<(&'static str, SparseRows)>,
}

/// What a method found.
pub(super) struct Found {
    pub points: SparseRows,
    /// The players that they are, if any.
    pub rows: Option<Vec<usize>>,
    pub progress: Progress,
}

/// Also writes each row's label. Clusters are numbered by falling weight, unless they keep their order.
pub(super) fn describe(
    table: SparseTable,
    players: Players,
    found: Found,
    keeps_order: bool,
    executor: &Executor,
    labels: &mut [u32],
) -> Result<SparseFit> {
    let (Found { points, rows, progress }, space, width) = (found, players.space, players.width);
    let (model, mut distances) =
        (SparseModel::of(points, space, width), memory::zeros(labels.len()));
    model.measure(table.input, executor, &mut distances, labels)?;
    let (k, members) = (model.clusters(), &players.members);
    let mut weights = vec![0.0; k];
    members
        .iter()
        .for_each(|member| weights[labels[member.position as usize] as usize] += member.weight);
    let (mut order, mut numbers, total) =
        (Vec::from_iter(0..k), vec![0; k], members.iter().map(|member| member.weight).sum::<f64>());
    if !keeps_order {
        order.sort_by(|&a, &b| {
            weights[b].total_cmp(&weights[a]).then(model.ranks[a].cmp(&model.ranks[b]))
        });
    }
    (0..).zip(&order).for_each(|(number, &cluster)| numbers[cluster] = number);
    labels.iter_mut().for_each(|label| *label = numbers[*label as usize]);
    let mut fit = SparseFit::default();
    fit.matrices.push(("points", { model }.points.select(order.iter().copied())));

    let (mut shells, mut all_shells, mut cost) =
        (vec![Shells::<2>::default(); k], Shells::<6>::default(), 0.0);
    for member in members {
        let (squared, weight) = (
            (distances[member.position as usize] * space.unit).powi(2),
            (WHOLE * member.weight / total) as u64 + 1,
        );
        shells[labels[member.position as usize] as usize].add(squared, weight);
        all_shells.add(squared, weight);
        cost += member.weight * squared;
    }
    let reported = |distance: f64| distance / space.unit;
    fit.figures = vec![
        ("unit", vec![space.unit]),
        ("sizes", shells.iter().map(|shells| shells.rows() as f64).collect()),
        ("shares", order.iter().map(|&cluster| weights[cluster] / total).collect()),
        ("radii", shells.iter().map(|shells| reported(shells.radius())).collect()),
        ("typical_distance", vec![reported(typical_distance(shells.iter()))]),
        ("distance_quantiles", all_shells.quantiles().into_iter().map(reported).collect()),
        ("inertia", vec![reported(reported(cost)) * players.heaviest]),
        ("iterations", vec![progress.iterations as f64]),
        ("converged", vec![progress.converged.into()]),
        ("left_out", vec![0.0]),
        ("distinct_rows", vec![players.weights.len() as f64]),
    ];
    fit.figures.extend(table.weights.map(|_| ("weight", vec![total * players.heaviest])));
    if let Some(rows) = rows {
        let positions =
            Vec::from_iter(order.iter().filter_map(|&cluster| players.candidates[rows[cluster]]));
        let (mut centres, mut row) = (SparseRows::default(), OwnRow::default());
        for &position in &positions {
            table.input.read(position as usize, Transform::None, &mut row)?;
            centres.push(row.view());
        }
        fit.matrices.push(("centres", centres));
        fit.figures.push(("positions", positions.into_iter().map(f64::from).collect()));
    }

    // Each cluster's mean, the overall mean, and the overall deviation, of the rows as `view` gives them.
    let places = by_cluster(members.iter().map(|member| labels[member.position as usize]), k);
    let moments = |view: SparseSpace, is_squared: bool| -> Result<[SparseRows; 3]> {
        let read = |member: Member, row: &mut OwnRow| {
            // The players lie in the members' order, so they are quicker to read than the input.
            match member.player.filter(|_| view == space) {
                Some(player) => row.copy(players.rows.row(player as usize)),
                None => {
                    table.input.read(member.position as usize, Transform::None, row)?;
                    view.enter(&mut row.values);
                }
            }
            row.values.iter_mut().filter(|_| is_squared).for_each(|value| *value *= *value);
            Result::Ok(())
        };
        let means = SparseRows::sums((k, width), executor, |cluster, sum| {
            let mut row = OwnRow::default();
            places[cluster].iter().map(|&place| members[place as usize]).try_for_each(|member| {
                read(member, &mut row)
                    .map(|()| sum.add(row.view(), member.weight / weights[order[cluster]]))
            })
        })?;
        let mean = SparseRows::sums((1, width), executor, |_, sum| {
            means
                .rows()
                .zip(&order)
                .for_each(|(mean, &cluster)| sum.add(mean, weights[cluster] / total));
            Ok(())
        })?;
        let mut deviation = SparseRows::sums((1, width), executor, |_, sum| {
            let mut row = OwnRow::default();
            for member in members {
                read(*member, &mut row)?;
                row.values.iter_mut().for_each(|value| *value *= *value);
                sum.add(row.view(), member.weight / total);
            }
            sum.add(
                Row {
                    values: &Vec::from_iter(mean.values.iter().map(|mean| mean * mean)),
                    ..mean.row(0)
                },
                -1.0,
            );
            Ok(())
        })?;
        deviation.values.iter_mut().for_each(|variance| *variance = variance.max(0.0).sqrt());
        Ok([means, mean, deviation])
    };
    let mut input =
        moments(SparseSpace { transform: Transform::None, unit: players.input_unit }, false)?;
    input
        .iter_mut()
        .flat_map(|rows| &mut rows.values)
        .for_each(|value| *value /= players.input_unit);
    fit.matrices.extend(["means", "overall_mean", "overall_deviation"].into_iter().zip(input));
    if space.transform.is_spherical() {
        let [mut means, mean, deviation] = moments(space, false)?;
        means.push(mean.row(0));
        fit.matrices.extend([("working_means", means), ("working_deviation", deviation)]);
    }
    if space.transform == Transform::Share {
        let [mut means, mean, _] = moments(space, true)?;
        means.push(mean.row(0));
        fit.matrices.push(("mean_shares", means));
    }
    Ok(fit)
}
