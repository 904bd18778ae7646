//! What to fit.

use crate::error::{Error, Result};
use crate::limits;
use crate::methods::archetypes::Archetypes;
use crate::methods::fuzzy::Fuzzy;
use crate::methods::kmeans::Nash;
pub use crate::methods::prepared::Feature;
use crate::methods::prepared::Preparation;
use crate::methods::size_limits::SizeLimits;
use crate::model::Model;
use crate::table::{Missing, Scale};

/// A method and its own options.
#[derive(Clone, Debug)]
pub enum Method {
    /// Prototypes are extreme rows.
    Maxoids {
        /// The number of starts.
        restarts: usize,
        /// The share of the rows, the most isolated, that may not be prototypes.
        trim: f64,
    },
    /// Prototypes are the rows nearest their clusters' means.
    Medoids {
        /// The number of starts.
        restarts: usize,
    },
    /// Prototypes are means, and no row gains by moving.
    Nash(Nash),
    /// Prototypes are means weighted by memberships.
    Fuzzy(Fuzzy),
    /// Prototypes are convex mixes of rows, and rows are near to convex mixes of prototypes.
    Archetypes(Archetypes),
}

/// Where to start, in place of a search for prototypes.
#[derive(Clone, Debug)]
pub enum Init {
    /// Row-major prototypes in input units.
    Points(Vec<f64>),
    /// Distinct rows, drawn by the seed.
    Random,
    /// One label per row, for [`Method::Nash`].
    Labels(Vec<u32>),
    /// An earlier model, whose scaling and numbering are kept.
    Model(Box<Model>),
}

/// All the options of a fit.
#[derive(Clone, Debug)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// The number of clusters. A table with fewer distinct rows gets fewer.
    pub clusters: usize,
    /// A start.
    pub init: Option<Init>,
    /// The scaling to learn.
    pub scale: Scale,
    /// Each feature's own scale and weight, in place of `scale`, or none.
    pub features: Vec<Feature>,
    /// What to do with incomplete rows.
    pub missing: Missing,
    /// Limits on the clusters' sizes, for [`Nash::Auto`].
    pub size_limits: Option<SizeLimits>,
    /// A limit on each run's iterations over all rows.
    pub max_iter: Option<usize>,
    /// How many whole fits to make, each with its own seed. The best is kept.
    pub repeats: usize,
    /// With the same seed, the same rows give the same clusters.
    pub seed: u64,
}

impl Options {
    /// No start, no scaling, no limit and seed 0.
    pub fn new(method: Method, clusters: usize) -> Options {
        Options {
            method,
            clusters,
            init: None,
            scale: Scale::None,
            features: Vec::new(),
            missing: Missing::Partial,
            size_limits: None,
            max_iter: None,
            repeats: 1,
            seed: 0,
        }
    }

    pub(crate) fn preparation(&self) -> Preparation<'_> {
        Preparation {
            clusters: self.clusters,
            scale: self.scale,
            features: &self.features,
            scaled_as: if let Some(Init::Model(model)) = &self.init {
                Some(&model.space)
            } else {
                None
            },
            missing: self.missing,
            seed: self.seed,
            max_iter: self.max_iter.unwrap_or(usize::MAX),
        }
    }

    /// Refuses options that cannot work on a table of this shape.
    pub(crate) fn check(&self, rows: u64, width: usize) -> Result<()> {
        limits::check(rows, width, self.clusters)?;
        if self.max_iter == Some(0) {
            return Err(Error::Invalid("max_iter must be at least 1".into()));
        }
        if matches!(self.method, Method::Archetypes(_)) && self.clusters > limits::MAX_ARCHETYPES {
            return Err(Error::Invalid(format!(
                "{} archetypes is past the limit of {}; use fewer",
                self.clusters,
                limits::MAX_ARCHETYPES
            )));
        }
        if let Some(size_limits) = self.size_limits {
            if !matches!(self.method, Method::Nash(Nash::Auto { .. })) {
                return Err(Error::Invalid(
                    "min_share and max_share need algorithm=\"auto\"".into(),
                ));
            }
            size_limits.check(self.clusters)?;
        }
        let is_usable = |feature: &Feature| {
            feature.weight > 0.0
                && feature.weight.is_finite()
                && !feature.scale.transform().is_spherical()
        };
        if !self.features.is_empty()
            && (self.features.len() != width || !self.features.iter().all(is_usable))
        {
            return Err(Error::Invalid(format!(
                "each of {width} features needs a scale of columns and a positive weight"
            )));
        }
        let usable = |fuzziness: Option<f64>| {
            fuzziness.is_none_or(|m| m > 1.0 && m <= limits::MAX_FUZZINESS)
        };
        let in_range = match self.method {
            Method::Maxoids { restarts, trim } => restarts > 0 && (0.0..1.0).contains(&trim),
            Method::Medoids { restarts } => restarts > 0,
            Method::Archetypes(Archetypes { restarts, trim, tolerance, .. }) => {
                restarts > 0 && (0.0..1.0).contains(&trim) && tolerance >= 0.0
            }
            Method::Nash(Nash::Auto { effort, tolerance }) => {
                (0.0..=limits::MAX_EFFORT).contains(&effort) && tolerance >= 0.0
            }
            Method::Nash(Nash::Sequential) => true,
            Method::Nash(Nash::FuzzySequential { fuzziness }) => usable(fuzziness),
            Method::Fuzzy(Fuzzy { fuzziness, tolerance, restarts }) => {
                usable(fuzziness) && tolerance >= 0.0 && restarts > 0
            }
        };
        let start_fits = match &self.init {
            None | Some(Init::Random) => true,
            Some(Init::Points(values)) => values.len() == self.clusters * width,
            Some(Init::Labels(labels)) => {
                labels.len() as u64 == rows && matches!(self.method, Method::Nash(_))
            }
            Some(Init::Model(model)) => {
                (model.clusters(), model.space.width) == (self.clusters, width)
            }
        };
        match (in_range, start_fits) {
            (false, _) => {
                Err(Error::Invalid(format!("an option is out of range in {:?}", self.method)))
            }
            (_, false) => Err(Error::Invalid(format!(
                "init must hold {} prototypes of {width} features or, for NashKMeans, {rows} labels",
                self.clusters
            ))),
            _ => Ok(()),
        }
    }
}
