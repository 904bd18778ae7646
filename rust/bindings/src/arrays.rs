//! NumPy arrays, borrowed as the core's sources.

use equiclust_core::{Panel, Source, Values};
use numpy::{
    Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

macro_rules! numbers {
    ($($variant:ident: $type:ty),*) => {
        /// A contiguous array of one or two dimensions, in C or Fortran order.
        enum Numbers<'py> {
            $($variant(PyReadonlyArrayDyn<'py, $type>)),*
        }

        impl<'py> Numbers<'py> {
            fn new(array: &Bound<'py, PyAny>) -> PyResult<Self> {
                $(if let Ok(array) = array.cast::<PyArrayDyn<$type>>() && array.is_contiguous() {
                    return Ok(Numbers::$variant(array.try_readonly()?));
                })*
                Err(PyTypeError::new_err("expected a contiguous array of numbers"))
            }

            fn add_panels<'a>(&'a self, panels: &mut Vec<Panel<'a>>) -> PyResult<()> {
                match self {
                    $(Numbers::$variant(array) => add_panels(array, panels)),*
                }
            }
        }
    };
}

numbers!(F64: f64, F32: f32, F16: half::f16, I64: i64, I32: i32, I16: i16, I8: i8, U64: u64, U32: u32, U16: u16, U8: u8);

/// One panel for an array in C order, and one per column for an array in Fortran order.
///
/// The columns are cut here because each borrow of a view is checked against all the others of
/// the same array, which for a view per column is quadratic in the width.
fn add_panels<'a, T: Element>(
    array: &'a PyReadonlyArrayDyn<T>,
    panels: &mut Vec<Panel<'a>>,
) -> PyResult<()>
where
    &'a [T]: Into<Values<'a>>,
{
    let values = array.as_slice()?;
    if array.is_c_contiguous() {
        let width = array.shape().get(1).copied().unwrap_or(1);
        panels.push(Panel::numbers(values, width));
    } else {
        let columns = values.chunks_exact(array.shape()[0]);
        panels.extend(columns.map(|column| Panel::numbers(column, 1)));
    }
    Ok(())
}

/// The Python side's `Part`: a run of rows.
#[derive(FromPyObject)]
pub struct Part<'py>(
    usize,
    #[pyo3(from_py_with = panels)] Vec<Features<'py>>,
    Option<PyReadonlyArray1<'py, f64>>,
    Option<PyReadonlyArray1<'py, u8>>,
);

impl Part<'_> {
    pub fn rows(&self) -> usize {
        self.0
    }
}

enum Features<'py> {
    Numbers(Numbers<'py>),
    /// The Python side's `Levels`: each row's level, and how many there are.
    Category(PyReadonlyArray1<'py, f32>, usize),
}

fn panels<'py>(panels: &Bound<'py, PyAny>) -> PyResult<Vec<Features<'py>>> {
    let features = |panel: Bound<'py, PyAny>| match panel.is_instance_of::<PyTuple>() {
        true => panel.extract().map(|(levels, count)| Features::Category(levels, count)),
        false => Numbers::new(&panel).map(Features::Numbers),
    };
    panels.try_iter()?.map(|panel| features(panel?)).collect()
}

pub fn sources<'a>(parts: &'a [Part]) -> PyResult<Vec<Source<'a>>> {
    let source = |Part(len, arrays, weights, eligible): &'a Part| {
        let mut panels = Vec::new();
        for array in arrays {
            match *array {
                Features::Numbers(ref numbers) => numbers.add_panels(&mut panels)?,
                Features::Category(ref levels, width) => {
                    panels.push(Panel {
                        values: levels.as_slice()?.into(),
                        width,
                        is_category: true,
                    });
                }
            }
        }
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let eligible = eligible.as_ref().map(|eligible| eligible.as_slice()).transpose()?;
        Source::new(*len, panels, weights, eligible)
            .map_err(|error| PyValueError::new_err(error.to_string()))
    };
    parts.iter().map(source).collect()
}

pub fn total_len(parts: &[Part]) -> usize {
    parts.iter().map(Part::rows).sum()
}

/// An output array. NumPy allocates it, so running out of memory raises `MemoryError`.
pub fn output<T: Element>(py: Python<'_>, len: usize) -> PyResult<Array<'_, T>> {
    static EMPTY: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    Ok(EMPTY.import(py, "numpy", "empty")?.call1((len, T::get_dtype(py)))?.cast_into()?)
}

/// An output array that holds these runs of values, end to end.
pub fn joined<'py, 'a, T: Element + Copy + 'a>(
    py: Python<'py>,
    runs: impl Iterator<Item = &'a [T]> + Clone,
) -> PyResult<Array<'py, T>> {
    let array = output(py, runs.clone().map(<[T]>::len).sum())?;
    let mut writer = array.readwrite();
    let mut rest = writer.as_slice_mut()?;
    runs.for_each(|run| rest.split_off_mut(..run.len()).unwrap_or_default().copy_from_slice(run));
    Ok(array)
}

/// An output array that holds these values.
pub fn copied<'py, T: Element + Copy>(py: Python<'py>, values: &[T]) -> PyResult<Array<'py, T>> {
    joined(py, std::iter::once(values))
}

/// The parts' features as one flat row-major array, of `f32` if `narrow` and else of `f64`.
#[pyfunction]
pub fn row_major<'py>(
    py: Python<'py>,
    parts: Vec<Part<'py>>,
    narrow: bool,
) -> PyResult<Bound<'py, PyAny>> {
    fn fill<'py, T: Element + Send>(
        py: Python<'py>,
        sources: &[Source],
        convert: impl Fn(f64) -> T + Sync,
    ) -> PyResult<Bound<'py, PyAny>> {
        let values =
            output::<T>(py, sources.iter().map(|source| source.len() * source.width()).sum())?;
        let mut writer = values.readwrite();
        let mut out = writer.as_slice_mut()?;
        py.detach(|| {
            sources
                .iter()
                .for_each(|source| out = source.copy_to(std::mem::take(&mut out), &convert))
        });
        Ok(values.into_any())
    }
    let sources = sources(&parts)?;
    if narrow {
        fill(py, &sources, |value| value as f32)
    } else {
        fill(py, &sources, |value| value)
    }
}
