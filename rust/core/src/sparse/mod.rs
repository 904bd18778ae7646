//! k-means and k-maxoids on sparse rows, which stay sparse.
//!
//! The dense methods centre every row and screen it in tiles, and neither suits rows of a few values among many
//! features. So this shares only the executor and the move rule with them. The `players` are the distinct `rows`.
//! They play the `game` on their `products` with the clusters' sums, from a start that `breathing` finds.

mod breathing;
mod game;
mod maxoids;
mod model;
mod players;
mod products;
mod real;
mod rows;
mod summary;

use crate::error::{Error, Result};
use crate::methods::kmeans::Nash;
use crate::options::{Init, Method, Options};
use crate::random::Rng;
use crate::runtime::{Executor, memory};
use game::Game;
pub use model::SparseModel;
use players::Players;
pub use players::SparseTable;
pub use rows::{SparseInput, SparseRows, SparseSpace, Stored};
use summary::Found;
pub use summary::SparseFit;

/// In `f32`, rounding may keep a few rows moving for ever.
const MOST_ROUGH_SWEEPS: usize = 32;

/// Fits sparse rows, and writes their labels. `start` has prototypes in input units, in place of the options' own.
pub fn fit_sparse(
    table: SparseTable,
    options: &Options,
    start: Option<SparseInput>,
    executor: &Executor,
    labels: &mut [u32],
) -> Result<SparseFit> {
    crate::limits::check(table.input.rows() as u64, 1, options.clusters)?;
    memory::catch(|| {
        let players = Players::new(table, options.scale.transform(), None, options.seed, executor)?;
        if players.len() == 0 {
            return Err(if players.members.is_empty() {
                Error::NoRows { empty_column: None }
            } else {
                Error::NoDirection
            });
        }
        let is_given = start.is_some() || matches!(options.init, Some(Init::Labels(_)));
        let start = start.map(|start| start.entered(players.space)).transpose();
        let start = start.map_err(|_| {
            Error::Invalid(
                "init has a value that this scale cannot take, or is too far from the rows".into(),
            )
        })?;
        let run = Run { players: &players, options, start, executor };
        let runs = match options.method {
            Method::Maxoids { restarts, .. } if !is_given && options.init.is_none() => restarts,
            _ => options.repeats,
        };
        let mut best = run.once(0)?;
        for repeat in 1..runs {
            best = Some(run.once(repeat)?).filter(|other| other.0 < best.0).unwrap_or(best);
        }
        summary::describe(table, players, best.1, is_given, executor, labels)
    })
}

struct Run<'a> {
    players: &'a Players,
    options: &'a Options,
    /// In working space.
    start: Option<SparseRows>,
    executor: &'a Executor<'a>,
}

impl Run<'_> {
    /// Returns the sum of squares too.
    fn once(&self, repeat: usize) -> Result<(f64, Found)> {
        let Run { players, options, executor, .. } = *self;
        let (rng, max_iter) =
            (&mut Rng::new(options.seed, repeat), options.max_iter.unwrap_or(usize::MAX));
        let mut candidates =
            Vec::from_iter((0..players.len()).filter(|&row| players.candidates[row].is_some()));
        let k = options.clusters.min(candidates.len());
        if k == 0 {
            return Err(Error::NoCandidates);
        }
        let first = rng.below(candidates.len());
        candidates.rotate_left(first);
        let start = match (&self.start, &options.init) {
            (Some(start), _) => Some(start.select(0..k)),
            (None, Some(Init::Random)) => {
                Some(players.rows.select(candidates[..k].iter().copied()))
            }
            _ => None,
        };
        let Method::Nash(Nash::Auto { effort, tolerance }) = options.method else {
            let mut rows = match start {
                Some(start) => maxoids::nearest_rows(players, &candidates, &start, executor)?,
                None => maxoids::seeds(players, &candidates, k, rng, executor)?,
            };
            let (cost, progress) = maxoids::k_maxoids(players, &mut rows, max_iter, executor)?;
            return Ok((
                cost,
                Found {
                    points: players.rows.select(rows.iter().copied()),
                    rows: Some(rows),
                    progress,
                },
            ));
        };
        // As with dense rows, going to the nearest of the given centres is the first iteration.
        let (labels, before) = match (start, &options.init) {
            (Some(start), _) => {
                let model = SparseModel::of(start, players.space, players.width);
                (model.of_players(players, executor, |_, label, _| label as u32)?, 1)
            }
            (None, Some(Init::Labels(given))) => (self.labels_of_players(given, k)?, 0),
            _ => {
                let labels = breathing::search::<f32>(players, k, effort, rng, executor)?;
                let mut rough = Game::<f32>::new(players, labels, k, executor);
                if rough.is_cancelled() {
                    drop(rough);
                    (breathing::search::<f64>(players, k, effort, rng, executor)?, 0)
                } else {
                    let progress = rough.play(tolerance, (max_iter - 1).min(MOST_ROUGH_SWEEPS))?;
                    (rough.labels, progress.iterations)
                }
            }
        };
        let mut game = Game::<f64>::new(players, labels, k, executor);
        let (mut progress, cost) = (game.play(tolerance, max_iter - before)?, game.cost());
        progress.iterations += before;
        let labels = { game }.labels;
        Ok((cost, Found { points: players.centres(&labels, k, executor)?, rows: None, progress }))
    }

    /// Copies start together, in the first of their clusters.
    fn labels_of_players(&self, given: &[u32], clusters: usize) -> Result<Vec<u32>> {
        let mut labels = memory::filled(self.players.len(), clusters as u32 - 1);
        for member in &self.players.members {
            let (Some(player), label) = (member.player, given[member.position as usize]) else {
                continue;
            };
            if label == crate::NO_LABEL {
                return Err(Error::Invalid(format!(
                    "init has no label for row {}, which takes part in the fit",
                    member.position
                )));
            }
            labels[player as usize] = labels[player as usize].min(label);
        }
        Ok(labels)
    }
}
