//! The module `logit_sampler._native`. Requests and results cross in their serialised form.

mod array;
mod batches;
mod device;
mod json;
mod logits;
mod model;
mod outputs;

use logit_sampler::Error;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::batches::{Sampler, sample};
    #[pymodule_export]
    use super::model::{Admitted, Model, StopStrings};
    #[pymodule_export]
    use super::outputs::{Generation, Search};
}

fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Timeout(_) => PyTimeoutError::new_err(message),
        Error::NoAdapter | Error::Refused { .. } | Error::DeviceLost | Error::NeverRan => {
            PyRuntimeError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}

/// For a call that has only one request, and so need not number it.
fn unnumbered(error: Error) -> PyErr {
    match error {
        Error::InvalidRequest { field, value, expected, .. } => wrong(field, value, expected),
        other => exception(other),
    }
}

fn wrong(name: &str, value: impl std::fmt::Display, expected: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("{name} is {value}, but must be {expected}"))
}
