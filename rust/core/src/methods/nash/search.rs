//! The plan of the search: which rows it plays on, for how long, and which result goes on.

use super::game::{Board, look_work};
use super::swaps::{Budget, explore};
use crate::error::Result;
use crate::kernel::matrix::Matrix;
use crate::methods::context::{Context, SAMPLE_VALUES};
use crate::methods::seeding::{Seeder, greedy_trials};
use crate::random::Rng;
use crate::rows::Table;
use crate::rows::cells::{CELL_FEATURES, compress};
use crate::rows::projection::{leading_directions, lift};

/// A table of up to this many rows is searched whole, which is what finds its very best clustering.
const WHOLE_ROWS: usize = 6144;

/// A chain's work at effort 1, in the units of `Game::work`. A table that is searched whole has
/// nothing else to spend time on. A larger one gets the cost of one pass over it, but at least
/// `LEAST_WORK`, and at most that of `MOST_PASSES` over its largest board.
const WHOLE_WORK: u64 = 60_000_000;
const LEAST_WORK: u64 = 10_000_000;
const MOST_PASSES: u64 = 12;

/// The rows that cells are made from, at effort 1 and at most.
const CELL_ROWS: std::ops::Range<f64> = 65_536.0..262_144.0;

/// How many times larger the board is on which the chains' results are compared.
const FINAL_BOOST: f64 = 4.0;

/// The rows that principal directions are learnt from.
const GLIMPSE_ROWS: usize = 512;

/// Directions are found in `f32`. A value over 2¹² times the spacing of the rows, such as a no-data
/// code, would drown all directions but its own.
const PROJECTED_BITS: i32 = 12;

/// Centres from which all rows are close to a good equilibrium.
///
/// Independent chains swap centres on each board but the last, and the best of their results on the last board wins.
/// Their number depends on the effort alone, so the result does not depend on the threads.
pub(super) fn search(table: &mut Table, context: &Context, effort: f64) -> Result<Matrix> {
    let (clusters, width, rows) = (context.clusters, table.width(), context.census.rows as usize);
    let (boards, basis, work) =
        if context.pilot.complete || rows <= WHOLE_ROWS.min(SAMPLE_VALUES / width) {
            (vec![Board::new(context.pilot.everything(table)?)], None, WHOLE_WORK)
        } else {
            let (boards, basis) = sampled_boards(table, context, effort.max(1.0))?;
            let last = &boards[boards.len() - 1].sample.rows;
            let most = MOST_PASSES * look_work(last.len(), last.width(), clusters);
            (boards, basis, look_work(rows, width, clusters).min(most).max(LEAST_WORK))
        };

    let (team, seed, first) = (table.team, context.seed, &boards[0]);
    let chains = if effort > 0.0 { 2 * effort.sqrt().ceil() as usize } else { 1 };
    let share = 2.0 * effort / chains as f64;
    let budget = |board: &Board, searched: bool| Budget {
        searched,
        work: (share * work as f64) as u64 / (boards.len() as u64 - 1).max(1),
        failures: (share * patience(board.len(), clusters)) as usize,
    };
    let seeder = Seeder::new(&first.sample);
    let results = team.map(chains, first.len() * clusters > 1000, |chain| {
        let mut rng = Rng::new(seed, chain);
        let seeds = seeder.seed(clusters, greedy_trials(clusters), &mut rng, team)?;
        let mut result = explore(
            first,
            &first.sample.rows.select(&seeds),
            budget(first, false),
            &mut rng,
            team,
        )?;
        for (level, board) in boards.iter().enumerate().skip(1) {
            let budget = if level + 1 < boards.len() { budget(board, true) } else { Budget::NONE };
            result = explore(board, &result.1, budget, &mut rng, team)?;
        }
        Ok(result)
    })?;
    let best = results.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1;
    Ok(basis.map(|basis| lift(&best, &basis)).unwrap_or(best))
}

/// How many swaps in a row may fail. There are about k² different swaps to try. A tiny problem has
/// few equilibria, and often comes by the thousand as the groups of a frame, so it gets far fewer.
fn patience(rows: usize, clusters: usize) -> f64 {
    let (size, k) = ((rows as f64 / 100.0).max(1.0), clusters as f64);
    f64::min(10.0 * k + 2.0 * k * k, size * size * (0.5 + k.powi(4) / 56.0))
}

/// Boards of rising size that stand for a large table, and the directions they are projected on.
fn sampled_boards(
    table: &mut Table,
    context: &Context,
    effort: f64,
) -> Result<(Vec<Board>, Option<Matrix>)> {
    let (clusters, width) = (context.clusters, table.width());
    let size = (48 * clusters).max(2048);
    let design = context.design(table, &context.pilot, size)?;
    if width <= CELL_FEATURES {
        let boost = ((CELL_ROWS.start * effort).min(CELL_ROWS.end) / size as f64).max(1.0);
        let sample = design.draw(table, boost, None)?.sample(boost);
        let cells = ((24 * clusters).max(1024) as f64 * effort.sqrt()) as usize;
        return Ok((
            compress(&sample, &[cells, 8 * cells]).into_iter().map(Board::new).collect(),
            None,
        ));
    }

    let (rank, mut basis) = (clusters.clamp(32, 48), None);
    if width > 2 * rank && context.extent.spacing_bits(&table.space) <= PROJECTED_BITS {
        let boost = GLIMPSE_ROWS.min(SAMPLE_VALUES / width) as f64 / size as f64;
        let glimpse = design.draw(table, boost, None)?.sample(boost);
        basis = Some(leading_directions(&glimpse.rows, rank)).filter(|basis| !basis.is_empty());
    }
    let room = (SAMPLE_VALUES / 2 / basis.as_ref().map_or(width, Matrix::len)) as f64 / size as f64;
    // Swaps are cheap on a small board. A long table can also afford a larger one, whose lower
    // noise tells close clusterings apart.
    let long = (context.census.rows as f64 / 64.0).min(16_384.0) / size as f64;
    let mut boosts = vec![effort.sqrt().min(room.max(0.5))];
    for boost in
        [long * effort.sqrt(), FINAL_BOOST.max(2.0 * long) * effort].map(|boost| boost.min(room))
    {
        if boost >= 2.0 * boosts[boosts.len() - 1] {
            boosts.push(boost);
        }
    }
    let draw = design.draw(table, boosts[boosts.len() - 1], basis.as_ref())?;
    Ok((boosts.into_iter().map(|boost| Board::new(draw.sample(boost))).collect(), basis))
}
