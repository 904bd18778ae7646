//! The best clusters of one feature, which are intervals of its sorted values.
//!
//! With a penalty for each cluster in place of their number, dynamic programming finds them in linear time
//! (Wilber; Grønlund and others). The penalty is then searched for, first on runs of values.

use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::runtime::{Executor, memory};
use crate::sampling::Sample;

/// The penalty is first sought on runs of this many values, if that leaves as many for each cluster.
const RUN: usize = 32;

/// A value and its weight.
type Point = (f64, f64);

/// The optimal centres of a sample, or all its rows if it has no more.
pub(super) fn optimal_centres(sample: &Sample, k: usize, executor: &Executor) -> Result<Matrix> {
    let mut points =
        memory::collect(sample.rows.rows().zip(&sample.weights).map(|(row, &w)| (row[0], w)));
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (cuts, _) = optimal_cuts(&points, k, executor)?;
    Ok(Matrix::from_rows(1, cuts.windows(2).map(|ends| [pooled(&points[ends[0]..ends[1]]).0])))
}

/// The ends of the clusters, from 0 on, and a penalty that gives them.
fn optimal_cuts(points: &[Point], k: usize, executor: &Executor) -> Result<(Vec<usize>, f64)> {
    let whole = cost(points, &[0, points.len()]);
    if points.len() <= k || k == 1 {
        return Ok((
            if k == 1 { vec![0, points.len()] } else { Vec::from_iter(0..=points.len()) },
            whole,
        ));
    }
    // The cost of k clusters falls about as 1/k², and so the penalty as 1/k³.
    let mut penalty = match points.len() > RUN * RUN * k {
        true => optimal_cuts(&memory::collect(points.chunks(RUN).map(pooled)), k, executor)?.1,
        false => 2.0 * whole / (k * k * k) as f64,
    };
    let (mut few, mut many) = (vec![0, points.len()], memory::collect(0..points.len() + 1));
    let (mut is_bracketed, mut boldness) = ([false; 2], 3);
    loop {
        let cuts = penalised_cuts(points, penalty, executor)?;
        let found = cuts.len() - 1;
        if found == k {
            return Ok((cuts, penalty));
        } else if is_bracketed == [true; 2] && !(few.len()..many.len() - 1).contains(&found) {
            return Ok((spliced(&few, &many, k), penalty));
        }
        is_bracketed[usize::from(found > k)] = true;
        *(if found > k { &mut many } else { &mut few }) = cuts;
        if is_bracketed == [true; 2] {
            // At this penalty the two are equally good. If none between is better, all between are as good.
            penalty = (cost(points, &few) - cost(points, &many)) / (many.len() - few.len()) as f64;
        } else if !penalty.is_normal() || (found > k && penalty >= 2.0 * whole) {
            // Only rounding keeps the extreme penalties from giving the extreme numbers of clusters.
            return Ok((spliced(&few, &many, k), penalty));
        } else {
            penalty =
                (0..boldness).fold(penalty, |p, _| p * found as f64 / k as f64).min(2.0 * whole);
            boldness *= 2;
        }
    }
}

/// The clusters with the least sum of squares and penalties.
fn penalised_cuts(points: &[Point], penalty: f64, executor: &Executor) -> Result<Vec<usize>> {
    let mut cuts = vec![0];
    // No cluster spans a gap that costs more than the penalty. Cutting there keeps far values out of the sums.
    let spans = |a: &Point, b: &Point| (b.0 - a.0).powi(2) * a.1 * b.1 <= penalty * (a.1 + b.1);
    for run in points.chunk_by(spans) {
        executor.check()?;
        // The weight, sum and squares before each point.
        let (middle, mut sums) = (run[run.len() / 2].0, memory::filled(run.len() + 1, [0.0; 3]));
        for (at, &(value, weight)) in run.iter().enumerate() {
            let ([total, sum, squares], offset) = (sums[at], value - middle);
            sums[at + 1] =
                [total + weight, sum + weight * offset, squares + weight * offset * offset];
        }
        let with_cluster = |best: &[(usize, f64)], start: usize, end: usize| {
            let [weight, sum, squares] = [0, 1, 2].map(|part| sums[end][part] - sums[start][part]);
            best[start].1 + penalty + (squares - sum * sum / weight).max(0.0)
        };
        memory::check_room(3 * size_of::<(usize, f64)>() * sums.len())?;
        let best = smawk::online_column_minima(0.0, sums.len(), with_cluster);
        let (before, first) = (cuts.len(), cuts[cuts.len() - 1]);
        let ends = std::iter::successors(Some(run.len()), |&end| {
            Some(best[end].0).filter(|&start| start > 0)
        });
        cuts.extend(ends.map(|end| first + end));
        cuts[before..].reverse();
    }
    Ok(cuts)
}

/// `k` clusters that begin as `many` and end as `few`, from where one of the first lies within one of the second.
fn spliced(few: &[usize], many: &[usize], k: usize) -> Vec<usize> {
    let extra = k + 1 - few.len();
    let at = (1..few.len()).find(|&at| many[at + extra] <= few[at]).unwrap_or(few.len() - 1);
    [&many[..at + extra], &few[at..]].concat()
}

/// The mean and the total weight.
fn pooled(points: &[Point]) -> Point {
    let (first, weight) = (points[0].0, points.iter().map(|point| point.1).sum::<f64>());
    (first + points.iter().map(|(value, w)| (value - first) * w).sum::<f64>() / weight, weight)
}

fn cost(points: &[Point], cuts: &[usize]) -> f64 {
    let of_cluster = |ends: &[usize]| {
        let (mean, _) = pooled(&points[ends[0]..ends[1]]);
        points[ends[0]..ends[1]].iter().map(|(value, w)| (value - mean).powi(2) * w).sum::<f64>()
    };
    cuts.windows(2).map(of_cluster).sum()
}
