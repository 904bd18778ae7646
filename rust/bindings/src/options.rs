//! Options from their Python names, which the Python side has checked.

use crate::job::exception;
use crate::model::Model;
use crate::record::Kind;
use equiclust_core::{Archetypes, Feature, Fuzzy, Init, Method, Missing, Nash, Scale, SizeLimits};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn unknown<T>(name: &str) -> PyResult<T> {
    Err(PyValueError::new_err(format!("unknown option value {name:?}")))
}

pub fn scale(name: Option<&str>) -> PyResult<Scale> {
    match name {
        None => Ok(Scale::None),
        Some("standard") => Ok(Scale::Standard),
        Some("robust") => Ok(Scale::Robust),
        Some("log") => Ok(Scale::Log),
        Some("share") => Ok(Scale::Share),
        Some("unit") => Ok(Scale::Unit),
        Some("auto") => Ok(Scale::Auto),
        Some(name) => unknown(name),
    }
}

/// The Python side's `Scaling`: one scale for all features, or else each one's scale and weight.
#[derive(FromPyObject)]
pub struct Scaling(Option<String>, Vec<(Option<String>, f64)>);

impl Scaling {
    pub fn parse(&self) -> PyResult<(Scale, Vec<Feature>)> {
        let feature = |(name, weight): &(Option<String>, f64)| {
            Ok(Feature { scale: scale(name.as_deref())?, weight: *weight })
        };
        Ok((scale(self.0.as_deref())?, self.1.iter().map(feature).collect::<PyResult<_>>()?))
    }
}

/// From the scale, what to do with gaps, and whether a row's label is its largest weight in a mix.
pub fn kind((scaling, gaps, by_weight): (Option<String>, String, bool)) -> PyResult<Kind> {
    Ok(Kind {
        transform: scale(scaling.as_deref())?.transform(),
        missing: missing(&gaps)?,
        by_weight,
    })
}

fn missing(name: &str) -> PyResult<Missing> {
    match name {
        "skip" => Ok(Missing::Skip),
        "error" => Ok(Missing::Error),
        "partial" => Ok(Missing::Partial),
        name => unknown(name),
    }
}

fn owned<T: Clone>(values: &[T]) -> PyResult<Vec<T>> {
    equiclust_core::check_room(size_of_val(values)).map_err(exception)?;
    Ok(values.to_vec())
}

#[derive(FromPyObject)]
enum Start<'py> {
    Points(PyReadonlyArray1<'py, f64>),
    Labels(PyReadonlyArray1<'py, u32>),
    Model(PyRef<'py, Model>),
    Named(String),
}

/// The attributes of the Python side's `Settings` that the core needs.
#[derive(FromPyObject)]
struct Settings<'py> {
    method: Description,
    n_clusters: usize,
    init: Option<Start<'py>>,
    missing: String,
    max_iter: Option<usize>,
    random_state: u64,
    repeats: usize,
    /// The options that only this method has, by name.
    own: Bound<'py, PyAny>,
}

/// The attribute of the Python side's `Method` that the core needs.
#[derive(FromPyObject)]
struct Description {
    name: String,
}

fn method(name: &str, own: &Bound<PyAny>) -> PyResult<Method> {
    let number = |option: &str| own.get_item(option)?.extract::<f64>();
    let restarts = || own.get_item("n_init")?.extract::<usize>();
    let fuzziness = || match own.get_item("fuzziness")?.eq("auto")? {
        true => Ok(None),
        false => number("fuzziness").map(Some),
    };
    Ok(match name {
        "KMaxoids" => Method::Maxoids { restarts: restarts()?, trim: number("trim")? },
        "KMedoids" => Method::Medoids { restarts: restarts()? },
        "Archetypes" => Method::Archetypes(Archetypes {
            real_rows: own.get_item("real_rows")?.extract()?,
            trim: number("trim")?,
            restarts: restarts()?,
            tolerance: number("tol")?,
        }),
        "FuzzyCMeans" => Method::Fuzzy(Fuzzy {
            fuzziness: fuzziness()?,
            tolerance: number("tol")?,
            restarts: restarts()?,
        }),
        "NashKMeans" => Method::Nash(match own.get_item("algorithm")?.extract::<&str>()? {
            "auto" | "lloyd" | "elkan" => {
                Nash::Auto { effort: number("effort")?, tolerance: number("tol")? }
            }
            "s-ibrc" => Nash::Sequential,
            "fs-ibrc" => Nash::FuzzySequential { fuzziness: fuzziness()? },
            name => return unknown(name),
        }),
        name => return unknown(name),
    })
}

/// The options of a fit, converted once for any number of groups.
#[pyclass(frozen, module = "equiclust._core")]
pub struct Options(pub equiclust_core::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(settings: Settings, scaling: Scaling) -> PyResult<Self> {
        let (scale, features) = scaling.parse()?;
        let method = method(&settings.method.name, &settings.own)?;
        let share =
            |name: &str| settings.own.call_method1("get", (name,))?.extract::<Option<f64>>();
        let size_limits = match (share("min_share")?, share("max_share")?) {
            (None, None) => None,
            (least, most) => {
                Some(SizeLimits { least: least.unwrap_or(0.0), most: most.unwrap_or(1.0) })
            }
        };
        let init = match settings.init {
            None => None,
            Some(Start::Points(points)) => Some(Init::Points(owned(points.as_slice()?)?)),
            Some(Start::Labels(labels)) => Some(Init::Labels(owned(labels.as_slice()?)?)),
            Some(Start::Named(name)) if name == "random" => Some(Init::Random),
            Some(Start::Named(name)) => return unknown(&name),
            Some(Start::Model(model)) => Some(Init::Model(Box::new(model.0.clone()))),
        };
        Ok(Options(equiclust_core::Options {
            method,
            clusters: settings.n_clusters,
            init,
            scale,
            features,
            missing: missing(&settings.missing)?,
            size_limits,
            max_iter: settings.max_iter,
            repeats: settings.repeats,
            seed: settings.random_state,
        }))
    }
}
