//! A fitted model, and what it says about rows.

mod distances;
pub(crate) mod echoes;
mod exemplars;
pub(crate) mod finish;
mod measure;
mod members;
mod output;
mod predict;
mod prototypes;
pub(crate) mod radius;
pub(crate) mod relabel;
mod silhouette;
pub(crate) mod summary;

use crate::error::{Error, Result};
use crate::kernel::centres::PackedCentres;
use crate::kernel::distance::Columns;
use crate::kernel::gaps::Gaps;
use crate::kernel::matrix::Matrix;
use crate::limits::MAX_MIXED;
use crate::nearest::Rule;
use crate::nearest::mixture::Mixer;
use crate::nearest::priced::PricedCentres;
use crate::runtime::memory;
use crate::table::{Missing, Space};
use std::sync::{Arc, OnceLock};

pub use exemplars::Exemplars;
pub use measure::Measure;
pub use members::WorkingMoments;
pub use output::Output;
pub use predict::NO_LABEL;
pub use prototypes::Component;
pub use radius::{OUTLIER_FACTOR, percentile};
pub use summary::Fit;

/// All that is needed to label rows.
#[derive(Clone)]
pub struct Model {
    pub(crate) space: Space,
    pub(crate) missing: Missing,
    /// Whether a row with a refused value gets no label, where it would be an error.
    lenient: bool,
    pub(crate) rule: Rule,
    centres: Arc<PackedCentres>,
    mixer: Arc<OnceLock<Mixer>>,
    priced: Arc<OnceLock<PricedCentres>>,
    /// The prototypes, stored by column, and their squared lengths.
    columns: Arc<OnceLock<(Vec<Columns>, Vec<f64>)>>,
}

/// Leaves out the caches, so that equal models print alike.
impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        (&self.space, self.missing, self.lenient, &self.rule, self.points()).fmt(f)
    }
}

impl Model {
    /// A model from its space and its row-major prototypes in that space.
    pub fn new(space: Space, points: &[f64], rule: Rule, missing: Missing) -> Result<Model> {
        let width = space.width;
        crate::limits::check(0, width, points.len() / width.max(1))?;
        if !points.len().is_multiple_of(width) {
            return Err(Error::Invalid(format!("each prototype must have {width} values")));
        }
        if matches!(&rule, Rule::Priced(prices) if prices.len() * width != points.len()) {
            return Err(Error::Invalid("each prototype must have one price".into()));
        }
        memory::catch(|| Ok(Model::of(space, &Matrix::from_flat(width, points), rule, missing)))
    }

    fn of(space: Space, points: &Matrix, rule: Rule, missing: Missing) -> Model {
        let space = Space { gaps: Gaps::None, ..space };
        let centres =
            Arc::new(PackedCentres::for_gathering(points, PackedCentres::bytes_pay(points)));
        Model {
            space,
            centres,
            rule,
            missing,
            lenient: false,
            mixer: Arc::default(),
            priced: Arc::default(),
            columns: Arc::default(),
        }
    }

    /// A model of the nearest of other points, in the same space.
    pub(crate) fn with_points(&self, points: &Matrix) -> Model {
        Model::of(self.space.clone(), points, Rule::Nearest, self.missing)
    }

    /// The same model, but a row that it cannot score gets [`NO_LABEL`] and is no error.
    pub fn lenient(self) -> Model {
        Model { lenient: true, ..self }
    }

    /// The working space.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The prototypes in working space.
    pub fn points(&self) -> &Matrix {
        &self.centres.points
    }

    /// What each prototype adds to a squared distance in working space, under size limits that bind.
    pub fn prices(&self) -> Option<&[f64]> {
        if let Rule::Priced(prices) = &self.rule { Some(prices) } else { None }
    }

    /// The same in another space with the same scaling.
    pub(crate) fn prices_in(&self, space: &Space) -> Option<Vec<f64>> {
        let stretch = space.unit / self.space.unit;
        Some(self.prices()?.iter().map(|price| price * stretch * stretch).collect())
    }

    /// Row-major rows in input units, as they lie in the scaled space.
    pub fn scaled(&self, values: &[f64]) -> Result<Vec<f64>> {
        let mut scaled = memory::catch(|| Ok(self.entered(values).to_flat()))?;
        scaled.iter_mut().for_each(|value| *value /= self.space.unit);
        Ok(scaled)
    }

    /// Row-major points of the working space, in input units.
    pub fn in_input_units(&self, points: &[f64]) -> Result<Vec<f64>> {
        memory::catch(|| {
            let points = Matrix::from_flat(self.space.width, points);
            Ok(self.space.to_input(&points, &Matrix::zeros(points.len(), points.width())).to_flat())
        })
    }

    fn entered(&self, values: &[f64]) -> Matrix {
        let mut rows = Matrix::from_flat(self.space.width, values);
        self.space.enter(&mut rows);
        rows
    }

    fn mixer(&self) -> &Mixer {
        self.mixer.get_or_init(|| Mixer::new(self.points()))
    }

    /// Refuses a model that is too large to mix.
    pub(crate) fn check_mixable(&self) -> Result<()> {
        if self.clusters() > MAX_MIXED {
            return Err(Error::Invalid(format!(
                "a mixture takes at most {MAX_MIXED} clusters; fit fewer"
            )));
        }
        Ok(())
    }

    /// The number of clusters.
    pub fn clusters(&self) -> usize {
        self.points().len()
    }
}
