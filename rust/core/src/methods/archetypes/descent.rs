//! The alternation of Cutler and Breiman, with momentum: solve the mixtures, then move the archetypes.

use super::hull::{Blends, Hulls};
use super::level::Level;
use super::mixing::Mixed;
use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::matrix::Matrix;
use crate::methods::Progress;
use crate::tuning::momentum;

/// The most steps that take a given start to the nearest points of the rows' hull.
const STEPS_TO_HULL: usize = 32;

/// How fast rows inside the archetypes' hull lose their hold on them in good steps. A bad step gives
/// back that of two.
const LOOSENING: f64 = 4.0;

/// With momentum, one small gain may be the turn of a swing. So many in a row end a descent.
const PATIENCE: usize = 3;

/// Keeps a target finite where all an archetype's rows are inside the hull.
const LEAST_HOLD: f64 = 1e-9;

/// When a descent ends.
#[derive(Clone, Copy)]
pub(super) struct Stopping {
    /// A step that lowers the error by no more than this is negligible.
    pub least_gain: f64,
    pub max_iter: usize,
}

/// Archetypes, their error on some level, and how they got there.
pub(super) struct Descent {
    pub blends: Blends,
    pub error: f64,
    pub progress: Progress,
}

/// A step is kept only if it lowers the error.
pub(super) fn descend(
    level: &mut impl Level,
    mut blends: Blends,
    limits: Stopping,
) -> Result<Descent> {
    let mut mixed = level.mix(&blends.points)?;
    let (mut last_fitted, mut hold) = (blends.points.clone(), 1.0);
    let (mut iterations, mut good_steps, mut negligible) = (0, 0, 0);
    let mut last_gain = f64::INFINITY;
    while negligible < PATIENCE && iterations < limits.max_iter {
        iterations += 1;
        let hulls = Hulls::around(&blends, &mixed, level)?;
        let fitted = hulls.fit(&blends, &mixed, hold, level)?;
        let before = mixed.error;
        let mut step = match good_steps {
            0 => fitted.clone(),
            _ => hulls.extrapolate(&fitted, &last_fitted, momentum(good_steps as f64)),
        };
        let mut next = level.mix(&step.points)?;
        last_fitted = fitted.points;
        (good_steps, hold) = (good_steps + 1, (hold / LOOSENING).max(LEAST_HOLD));
        if next.error >= before && iterations > 1 {
            // The plain step cannot overshoot.
            step = hulls.fit(&blends, &mixed, 1.0, level)?;
            next = level.mix(&step.points)?;
            last_fitted = step.points.clone();
            (good_steps, hold) = (0, (hold * LOOSENING * LOOSENING * LOOSENING).min(1.0));
        }
        if next.error < before {
            (blends, mixed) = (step, next);
        }
        let gain = before - mixed.error;
        negligible = match gain {
            0.0 => PATIENCE,
            // While the hold loosens, small gains lead to large ones.
            _ if gain > limits.least_gain.min(last_gain * LOOSENING.sqrt()) => 0,
            _ => negligible + 1,
        };
        last_gain = gain;
    }
    let progress = Progress { iterations, converged: negligible >= PATIENCE };
    Ok(Descent { blends, error: mixed.error, progress })
}

/// Takes archetypes to the points of the rows' hull that are nearest to `targets`.
pub(super) fn approach(
    level: &mut impl Level,
    mut blends: Blends,
    targets: &Matrix,
) -> Result<Blends> {
    // That is the fit to one row at each target, which is all of one archetype.
    let mut gram = Matrix::zeros(targets.len(), targets.len());
    (0..targets.len()).for_each(|archetype| gram[archetype][archetype] = 1.0);
    for _ in 0..STEPS_TO_HULL {
        let mut pulls = targets.clone();
        add_scaled(pulls.values_mut(), blends.points.values(), -1.0);
        let mixed = Mixed { error: 0.0, outer: gram.clone(), inner: gram.clone(), pulls };
        let next = Hulls::around(&blends, &mixed, level)?.fit(&blends, &mixed, 0.0, level)?;
        if next.points.values() == blends.points.values() {
            break;
        }
        blends = next;
    }
    Ok(blends)
}
