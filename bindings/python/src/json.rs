//! Between Python's values and JSON.

use logit_sampler::Request;
use logit_sampler::settings::Settings;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PySequence, PySet, PyString};
use pyo3::{IntoPyObjectExt, intern};
use serde::Deserialize;
use serde_json::{Map, Number, Value};

use crate::unnumbered;

const DEEPEST: usize = 32;
/// In bytes, of which a value counts for eight beside its text.
const LONGEST: usize = 64 << 20;

fn to_json(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    json_of(value, "the value", 0, &mut 0)
}

/// `key` is the request's key that it lies under, and `size` is that of all the values so far.
fn json_of(value: &Bound<'_, PyAny>, key: &str, depth: usize, size: &mut usize) -> PyResult<Value> {
    *size += 8;
    if depth > DEEPEST || *size > LONGEST {
        return Err(PyValueError::new_err(format!("{key} is too long, or nested too deeply")));
    }
    if value.is_none() {
        Ok(Value::Null)
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Ok(flag.is_true().into())
    } else if value.is_instance_of::<PyInt>() {
        let whole = value.extract::<i64>().map(Value::from).or_else(|_| value.extract::<u64>().map(Value::from));
        whole.map_err(|_| PyValueError::new_err(format!("{key} is too large")))
    } else if let Ok(real) = value.cast::<PyFloat>() {
        // What JSON has no number for is text.
        Ok(Number::from_f64(real.value()).map_or_else(|| real.value().to_string().into(), Value::Number))
    } else if let Ok(string) = value.cast::<PyString>() {
        let text = string.to_str()?;
        *size += text.len();
        Ok(text.into())
    } else if let Ok(mapping) = value.cast::<PyMapping>() {
        let items = mapping.items()?;
        let mut object = Map::with_capacity(items.len());
        for item in items {
            let (name, member): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
            let name = name.str()?;
            let name = name.to_str()?;
            *size += name.len();
            let member = json_of(&member, if depth == 0 { name } else { key }, depth + 1, size)?;
            if object.insert(name.to_owned(), member).is_some() {
                return Err(PyValueError::new_err(format!("{key} has {name} twice")));
            }
        }
        Ok(object.into())
    } else if value.cast::<PySequence>().is_ok()
        || value.is_instance_of::<PySet>()
        || value.is_instance_of::<PyFrozenSet>()
    {
        value.try_iter()?.map(|item| json_of(&item?, key, depth + 1, size)).collect()
    } else if let Some(to_list) = value.getattr_opt(intern!(value.py(), "tolist"))? {
        // The arrays and the scalars of NumPy and PyTorch.
        json_of(&to_list.call0()?, key, depth + 1, size)
    } else {
        Err(PyTypeError::new_err(format!("{key} cannot be of type {}", value.get_type().name()?)))
    }
}

/// Text is taken to be JSON already.
pub fn document(value: &Bound<'_, PyAny>) -> PyResult<String> {
    if value.is_instance_of::<PyString>() { value.extract() } else { Ok(to_json(value)?.to_string()) }
}

pub fn request(keys: Option<&Bound<'_, PyAny>>, row: u32, vocab: u32) -> PyResult<Request> {
    let mut request = Request::new(row);
    if let Some(keys) = keys {
        // An unknown or repeated key is a `TypeError`, as Python's own keywords are.
        let settings = Settings::deserialize(&to_json(keys)?).map_err(|error| PyTypeError::new_err(error.to_string()));
        settings?.apply(&mut request, vocab).map_err(unnumbered)?;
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
