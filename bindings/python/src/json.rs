//! Between Python's values and JSON.

use std::fmt::Write;

use logit_sampler::Request;
use logit_sampler::settings::Settings;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PySequence, PySet, PyString};
use pyo3::{IntoPyObjectExt, intern};
use serde_json::Value;

use crate::unnumbered;

const DEEPEST: usize = 32;
const LONGEST: usize = 64 << 20;

/// Infinities and NaN are spelled as the crate's parser takes them.
pub fn text_of(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let mut text = String::with_capacity(256);
    write_value(value, "the value", 0, &mut text).map(|()| text)
}

fn write_value(value: &Bound<'_, PyAny>, key: &str, depth: usize, text: &mut String) -> PyResult<()> {
    if depth > DEEPEST || text.len() > LONGEST {
        return Err(PyValueError::new_err(format!("{key} is too long, or nested too deeply")));
    }
    let _ = if value.is_none() {
        write!(text, "null")
    } else if let Ok(flag) = value.cast::<PyBool>() {
        write!(text, "{}", flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        let too_large = |_| PyValueError::new_err(format!("{key} is too large"));
        write!(text, "{}", value.extract::<i128>().map_err(too_large)?)
    } else if let Ok(real) = value.cast::<PyFloat>() {
        match real.value() {
            f64::INFINITY => write!(text, "Infinity"),
            f64::NEG_INFINITY => write!(text, "-Infinity"),
            other => write!(text, "{other:?}"),
        }
    } else if let Ok(string) = value.cast::<PyString>() {
        write!(text, "{}", Value::from(string.to_str()?))
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        text.push('{');
        for item in mapping.items()? {
            let (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
            let name = name.str()?;
            let _ = write!(text, "{}:", Value::from(name.to_str()?));
            write_value(&value, if depth == 0 { name.to_str()? } else { key }, depth + 1, text)?;
            text.push(',');
        }
        write!(text, "}}")
    } else if value.cast::<PySequence>().is_ok()
        || value.is_instance_of::<PySet>()
        || value.is_instance_of::<PyFrozenSet>()
    {
        text.push('[');
        for item in value.try_iter()? {
            write_value(&item?, key, depth + 1, text)?;
            text.push(',');
        }
        write!(text, "]")
    } else if let Some(to_list) = value.getattr_opt(intern!(value.py(), "tolist"))? {
        // The arrays and the scalars of NumPy and PyTorch.
        return write_value(&to_list.call0()?, key, depth + 1, text);
    } else {
        return Err(PyTypeError::new_err(format!("{key} cannot be of type {}", value.get_type().name()?)));
    };
    Ok(())
}

/// Text is taken to be JSON already.
pub fn document(value: &Bound<'_, PyAny>) -> PyResult<String> {
    if value.is_instance_of::<PyString>() { value.extract() } else { text_of(value) }
}

pub fn request(keys: Option<&Bound<'_, PyAny>>, row: u32, vocab: u32) -> PyResult<Request> {
    let mut request = Request::new(row);
    if let Some(keys) = keys {
        let settings = Settings::from_json(&text_of(keys)?).map_err(unnumbered)?;
        settings.apply(&mut request, vocab).map_err(unnumbered)?;
    }
    Ok(request)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Objects {
    AsDicts,
    WithAttributes,
}

pub fn to_python<'py>(py: Python<'py>, value: impl serde::Serialize, objects: Objects) -> PyResult<Bound<'py, PyAny>> {
    converted(py, &serde_json::to_value(value).map_err(|error| PyValueError::new_err(error.to_string()))?, objects)
}

fn converted<'py>(py: Python<'py>, value: &Value, objects: Objects) -> PyResult<Bound<'py, PyAny>> {
    static NAMESPACE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(number) if number.is_f64() => number.as_f64().into_bound_py_any(py),
        Value::Number(number) => number.as_i128().into_bound_py_any(py),
        // What JSON has no number for is text.
        Value::String(text) if text.ends_with("inf") => text.parse::<f64>()?.into_bound_py_any(py),
        Value::String(text) => {
            text.parse::<u64>().map_or_else(|_| text.into_bound_py_any(py), |whole| whole.into_bound_py_any(py))
        }
        Value::Array(items) => {
            let items: PyResult<Vec<_>> = items.iter().map(|item| converted(py, item, objects)).collect();
            PyList::new(py, items?).map(Bound::into_any)
        }
        Value::Object(entries) => {
            let dict = PyDict::new(py);
            entries.iter().try_for_each(|(key, value)| dict.set_item(key, converted(py, value, objects)?))?;
            match objects {
                Objects::AsDicts => Ok(dict.into_any()),
                Objects::WithAttributes => NAMESPACE.import(py, "types", "SimpleNamespace")?.call((), Some(&dict)),
            }
        }
    }
}
