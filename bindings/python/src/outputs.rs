//! Objects that keep an output as it grows.

use std::slice;

use logit_sampler::Request;
use logit_sampler::limits::MAX_VOCAB;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::device::{Device, Job, Pool};
use crate::json::{self, Objects};
use crate::logits::{self, Logits};
use crate::{unnumbered, wrong};

/// One output as it grows. It keeps the history, the step, the sampler's state and the finish.
///
/// The keywords are the keys of a `Request`, such as `prompt`. It can be copied and pickled.
#[pyclass(module = "logit_sampler")]
pub struct Generation {
    own: logit_sampler::Generation,
    device: Device,
}

#[pymethods]
impl Generation {
    #[new]
    #[pyo3(signature = (*, device = "cpu", **request))]
    fn new(device: &str, request: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let request = json::request(request.map(Bound::as_any), 0, MAX_VOCAB)?;
        let own = logit_sampler::Generation::new(request, &[]).map_err(unnumbered)?;
        Ok(Self { own, device: Device::named(device, false)? })
    }

    /// Draws the next token from one row. `mask` is 32-bit words, as llguidance and xgrammar fill them.
    #[pyo3(signature = (logits, mask = None))]
    fn sample(&mut self, logits: &Bound<'_, PyAny>, mask: Option<&Bound<'_, PyAny>>) -> PyResult<u32> {
        let (py, logits, request) = (logits.py(), Logits::of(logits, "logits")?, self.own.request());
        if logits.layout.rows > 1 && request.row == 0 && request.guidance_row.is_none() {
            return Err(wrong("the number of rows", logits.layout.rows, "1: give the last position's"));
        }
        let masks = mask.map(|mask| logits::masks(mask, "mask", 1)).transpose()?.unwrap_or_default();
        let job = Job { masks: &masks, ..Job::new(logits.rows(), slice::from_ref(request)) };
        let sample = self.device.run(py, &job, unnumbered)?.remove(0);
        self.own.accept(sample).map_err(unnumbered)
    }

    /// Adds tokens that were not drawn, until a stop rule ends the output. Returns how many it took.
    fn force(&mut self, tokens: Vec<u32>) -> usize {
        self.own.force(&tokens)
    }

    /// Undoes the latest draw, as when a grammar rejects it. A retry under a mask is then unbiased.
    fn take_back(&mut self) -> PyResult<()> {
        self.own.take_back().map(drop).map_err(unnumbered)
    }

    /// Goes back to how it was made, with the same seed.
    fn reset(&mut self) {
        self.own.reset();
    }

    /// The tokens after the prompt.
    #[getter]
    fn output(&self) -> &[u32] {
        self.own.output()
    }

    /// Why it takes no more tokens, if so.
    #[getter]
    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        json::to_python(py, self.own.finish(), Objects::WithAttributes)
    }

    /// The sample that it has just drawn, with its probability and any logprobs.
    #[getter]
    fn latest<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        json::to_python(py, self.own.latest(), Objects::WithAttributes)
    }

    fn __getstate__(&self) -> PyResult<(&'static str, String)> {
        let saved = serde_json::to_string(&self.own).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok((self.device.name(), saved))
    }

    fn __setstate__(&mut self, state: (String, String)) -> PyResult<()> {
        let (device, saved) = state;
        let own = serde_json::from_str(&saved).map_err(|error| PyValueError::new_err(error.to_string()))?;
        *self = Self { own, device: Device::named(&device, false)? };
        Ok(())
    }
}

/// A beam search, as in transformers. The keywords are the keys of a `Request`, with `beams` and `max_tokens`.
#[pyclass(module = "logit_sampler")]
pub struct Search {
    request: Request,
    search: logit_sampler::Search,
    pool: Pool,
    device: Device,
}

#[pymethods]
impl Search {
    #[new]
    #[pyo3(signature = (*, device = "cpu", **request))]
    fn new(py: Python<'_>, device: &str, request: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let (device, request) =
            (Device::named(device, false)?, json::request(request.map(Bound::as_any), 0, MAX_VOCAB)?);
        if request.beams == 0 {
            return Err(wrong("beams", 0, "at least 1"));
        }
        request.validate(MAX_VOCAB).map_err(unnumbered)?;
        let (prompt, most_tokens) = (logit_sampler::inspect::prompt_of(&request), request.max_tokens.unwrap_or(0));
        let (pool, search) =
            py.detach(|| device.start_search(prompt, request.beams, most_tokens)).map_err(unnumbered)?;
        Ok(Self { request: request.prompt([]).search(search), search, pool, device })
    }

    /// Takes a row for each beam. At first only the first is alive.
    ///
    /// For each of the sample's `beams`, give row `index` of your cache that of `parent`, and feed it `token`. Once the
    /// sample has a `finish`, the search is done.
    fn step<'py>(&mut self, logits: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, logits) = (logits.py(), Logits::of(logits, "logits")?);
        let job = Job { pool: Some(&self.pool), ..Job::new(logits.rows(), slice::from_ref(&self.request)) };
        json::to_python(py, &self.device.run(py, &job, unnumbered)?[0], Objects::WithAttributes)
    }

    /// The outputs that have ended so far, best first.
    fn hypotheses<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let update = py.detach(|| self.pool.read(self.search)).map_err(unnumbered)?;
        json::to_python(py, update.hypotheses, Objects::WithAttributes)
    }
}
