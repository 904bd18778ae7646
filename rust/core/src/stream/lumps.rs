//! Which cell each new row goes to.
//!
//! The rows that are nearest to one cell are a lump. A lump that is large and loose is cut in two, and one that
//! lies far from its cell becomes a new cell. Both are judged against what merging two cells costs.

use super::batch::Chunk;
use super::cells::{Cells, ward_cost};
use crate::error::Result;
use crate::kernel::algebra::{add_scaled, approach, dot};
use crate::kernel::distance::squared;
use crate::kernel::matrix::Matrix;
use crate::nearest::Depth;
use crate::runtime::Executor;

/// A cut is tried if this share of the lump's sum of squares, and one feature's share, would pay for it.
const USUAL_GAIN: f64 = 0.05;

/// The steps of 2-means that find a cut.
const CUT_STEPS: usize = 3;

/// Points that differ by less than this share of their squared length differ by rounding.
const ROUNDING: f64 = 1e-24;

struct Lump {
    rows: Vec<usize>,
    mean: Vec<f64>,
    weight: f64,
}

/// Rows with no gaps, and their weights.
#[derive(Clone, Copy)]
struct Points<'a>(&'a Matrix, &'a [f64]);

impl Lump {
    fn of(rows: Vec<usize>, Points(values, weights): Points) -> Lump {
        let (mut mean, mut weight) = (vec![0.0; values[0].len()], 0.0);
        for &row in &rows {
            weight += weights[row];
            approach(&mut mean, &values[row], weights[row] / weight);
        }
        Lump { rows, mean, weight }
    }

    fn pays(&self, (point, weight): (&[f64], f64), bar: f64) -> bool {
        ward_cost((&self.mean, self.weight), (point, weight)) > bar
            && squared(&self.mean, point) > ROUNDING * dot(point, point)
    }

    /// Its halves, if they gain more than this.
    fn cut(&self, points: Points, bar: f64) -> Option<[Lump; 2]> {
        let Points(values, weights) = points;
        let distances =
            Vec::from_iter(self.rows.iter().map(|&row| (squared(&values[row], &self.mean), row)));
        let error: f64 = distances.iter().map(|&(distance, row)| distance * weights[row]).sum();
        if error * (USUAL_GAIN + (values.width() as f64).recip()) <= bar {
            return None;
        }
        let farthest = distances.iter().max_by(|a, b| a.0.total_cmp(&b.0))?.1;
        let (mut direction, mut middle, mut halves) =
            (values[farthest].to_vec(), self.mean.clone(), None);
        add_scaled(&mut direction, &self.mean, -1.0);
        for _ in 0..CUT_STEPS {
            let level = dot(&middle, &direction);
            let (near, far): (Vec<_>, Vec<_>) =
                self.rows.iter().partition(|&&row| dot(&values[row], &direction) > level);
            if near.is_empty() || far.is_empty() {
                break;
            }
            let [near, far] = halves.insert([near, far].map(|rows| Lump::of(rows, points)));
            (direction, middle) = (near.mean.clone(), near.mean.clone());
            add_scaled(&mut direction, &far.mean, -1.0);
            approach(&mut middle, &far.mean, 0.5);
        }
        halves.filter(|[near, far]| near.pays((&far.mean, far.weight), bar))
    }
}

/// Each row's cell. New cells are added, with no rows yet, and up to `wanted` of them whatever they cost.
pub(super) fn place(
    chunk: &Chunk,
    cells: &mut Cells,
    wanted: usize,
    executor: &Executor,
) -> Result<Vec<usize>> {
    // As under Hartigan's rule a light cell is cheaper to join, or a new one would never grow.
    let usual = chunk.weights.iter().sum::<f64>() / chunk.weights.len() as f64;
    let found = cells.cheapest(
        &chunk.packed,
        |weight| (usual / weight).min(1.0),
        Depth::Cheapest,
        executor,
    )?;
    let (mut labels, sample, old) = (
        Vec::from_iter(found.iter().map(|two| two[0] as usize)),
        &chunk.packed.sample,
        cells.all.len(),
    );
    let filled = sample.gaps.exist().then(|| {
        let mut rows = sample.rows.clone();
        for (row, &cell) in rows.rows_mut().zip(&labels) {
            row.iter_mut()
                .zip(&cells.all[cell].point)
                .filter(|(value, _)| value.is_nan())
                .for_each(|(value, own)| *value = *own);
        }
        rows
    });
    let (points, mut members) =
        (Points(filled.as_ref().unwrap_or(&sample.rows), &chunk.weights), vec![Vec::new(); old]);
    labels.iter().enumerate().for_each(|(row, &cell)| members[cell].push(row));
    let whole = members.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    let mut lumps = std::collections::VecDeque::from_iter(
        whole.map(|(home, rows)| (home, Lump::of(rows, points))),
    );
    while let Some((home, lump)) = lumps.pop_front() {
        executor.check()?;
        let is_short = cells.all.len() + lumps.len() < 2 * wanted && old < wanted;
        // A light cell is taken to weigh as much as the lump, or both halves of one could join it.
        let bar = if is_short { 0.0 } else { cells.merge_cost };
        if let Some(halves) = lump.cut(points, bar) {
            lumps.extend(halves.map(|half| (home, half)));
        } else if lump.pays((&cells.all[home].point, cells.all[home].weight.max(lump.weight)), bar)
        {
            lump.rows.iter().for_each(|&row| labels[row] = cells.all.len());
            cells.all.push(cells.all[home].empty(&lump.mean, cells.all[home].cluster));
        }
    }
    Ok(labels)
}
