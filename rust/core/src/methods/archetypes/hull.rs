//! Archetypes as convex mixes of a few active rows, and moving them within the rows' hull.
//!
//! As in Wolfe's method, an archetype keeps the rows that have a weight in it, and adds those that lie
//! farthest in the direction that it is pulled. It then moves to the point of their hull that is nearest
//! to its target.

use super::leading_rows::Ranking;
use super::level::Level;
use super::mixing::Mixed;
use crate::error::Result;
use crate::kernel::algebra::add_scaled;
use crate::kernel::matrix::Matrix;
use crate::methods::exemplar::Prototypes;
use crate::methods::exemplar::best_row::BestRow;
use crate::nearest::mixture::Mixer;
use std::sync::Arc;

/// How often each archetype is moved for the same mixtures.
const SWEEPS: usize = 2;

/// The rows that an archetype may newly draw on in a step. More take fewer steps, and slower ones.
const NEW_ROWS: usize = 8;

/// A smaller weight is rounding, which on a very far row would still move the archetype.
const LEAST_WEIGHT: f64 = 1e-12;

/// A row and its weight in an archetype.
pub(super) type Part = (Arc<BestRow>, f64);

/// Archetypes, each with the rows that it is mixed from.
#[derive(Clone)]
pub(super) struct Blends {
    pub points: Matrix,
    pub parts: Vec<Vec<Part>>,
}

impl Blends {
    /// Each archetype is one of these rows.
    pub fn of(rows: &Prototypes) -> Blends {
        let whole = |(values, &hash): (&[f64], &u64)| {
            vec![(Arc::new(BestRow { score: 0.0, hash, values: values.to_vec() }), 1.0)]
        };
        Blends {
            points: rows.points.clone(),
            parts: rows.points.rows().zip(&rows.hashes).map(whole).collect(),
        }
    }

    /// Each archetype's main row alone, if all have one with over half their weight.
    pub fn leading_parts(&self) -> Option<Blends> {
        let mut rows = self.rows();
        for (archetype, parts) in self.parts.iter().enumerate() {
            rows.replace(archetype, &parts.iter().find(|(_, weight)| *weight > 0.5)?.0);
        }
        Some(Blends::of(&rows))
    }

    /// Makes an archetype the mix of these parts. A target whose squared distances overflow has none.
    pub fn set(&mut self, archetype: usize, parts: Vec<Part>) {
        let Some((first, _)) = parts.first() else { return };
        // Where the rows agree, differences from one of them leave their value exact.
        let point = &mut self.points[archetype];
        point.copy_from_slice(&first.values);
        for (row, weight) in &parts[1..] {
            for ((value, other), first) in point.iter_mut().zip(&row.values).zip(&first.values) {
                *value += weight * (other - first);
            }
        }
        self.parts[archetype] = parts;
    }

    /// The reverse of `of`.
    pub fn rows(&self) -> Prototypes {
        Prototypes {
            points: self.points.clone(),
            hashes: self.parts.iter().map(|parts| parts[0].0.hash).collect(),
        }
    }
}

/// For each archetype, the rows that it may draw on in one step.
pub(super) struct Hulls(Vec<(Vec<Arc<BestRow>>, Mixer)>);

impl Hulls {
    /// The rows of `blends`, and those farthest along each archetype's pull.
    pub fn around(blends: &Blends, mixed: &Mixed, level: &mut impl Level) -> Result<Hulls> {
        let leaders = level.leading_rows(mixed.pulls.clone(), Ranking::Along, NEW_ROWS)?;
        let hull = |(parts, leaders): (&Vec<Part>, Vec<BestRow>)| {
            let active = parts.iter().map(|(row, _)| Arc::clone(row));
            let mut rows = Vec::from_iter(active.chain(leaders.into_iter().map(Arc::new)));
            rows.sort_by_key(|row| row.hash);
            rows.dedup_by_key(|row| row.hash);
            let values =
                Matrix::from_rows(blends.points.width(), rows.iter().map(|row| &row.values));
            (rows, Mixer::new(&values))
        };
        Ok(Hulls(blends.parts.iter().zip(leaders).map(hull).collect()))
    }

    /// Moves each archetype in turn to where it best fits the mixtures that it had in `start`.
    pub fn fit(
        &self,
        start: &Blends,
        mixed: &Mixed,
        hold: f64,
        level: &impl Level,
    ) -> Result<Blends> {
        let mut blends = start.clone();
        for archetype in (0..SWEEPS).flat_map(|_| 0..self.0.len()) {
            level.executor().check()?;
            let target = mixed.target(archetype, hold, &start.points, &blends.points);
            self.project(&mut blends, archetype, &target);
        }
        Ok(blends)
    }

    /// Carries on past `blends`, by this share of the step that they have made since `before`.
    pub fn extrapolate(&self, blends: &Blends, before: &Matrix, momentum: f64) -> Blends {
        let mut ahead = blends.clone();
        for (archetype, (point, before)) in blends.points.rows().zip(before.rows()).enumerate() {
            let mut target = point.to_vec();
            add_scaled(&mut target, point, momentum);
            add_scaled(&mut target, before, -momentum);
            self.project(&mut ahead, archetype, &target);
        }
        ahead
    }

    fn project(&self, blends: &mut Blends, archetype: usize, target: &[f64]) {
        let (rows, mixer) = &self.0[archetype];
        let mut solver = mixer.solver();
        let parts = solver.solve(target).parts().filter(|&(_, weight)| weight > LEAST_WEIGHT);
        let parts = Vec::from_iter(parts.map(|(row, weight)| (Arc::clone(&rows[row]), weight)));
        blends.set(archetype, parts);
    }
}
