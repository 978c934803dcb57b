//! Calls that keep nothing from one step to the next.

use std::hash::{BuildHasher, RandomState};

use logit_sampler::{Request, Status, inspect};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::device::{Device, Job};
use crate::json::{self, Objects};
use crate::logits::{self, Logits};
use crate::{exception, unnumbered, wrong};

/// A drafter must share its seed with its verifier, and a request that only scores would draw if it had one.
fn seeded(mut request: Request) -> Request {
    if request.drafting.is_none() && (request.score.is_none() || request.top_logprobs.is_some()) {
        request.seed.get_or_insert_with(|| RandomState::new().hash_one(()));
    }
    request
}

/// Draws a token from a row of logits, or one from each row, as an array.
///
/// The keywords are the keys of a `Request`. Three dimensions mean each sequence's last position. Without a seed the
/// draw is random. With one it is the same at every call: in a loop, give `step` too, or use a `Generation`.
#[pyfunction]
#[pyo3(signature = (logits, *, device = "cpu", **request))]
pub fn sample<'py>(
    logits: &Bound<'py, PyAny>,
    device: &str,
    request: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    /// So many copies of the request exist at a time.
    const AT_A_TIME: usize = 256;
    let (py, device, logits) = (logits.py(), Device::named(device, false)?, Logits::of(logits, "logits")?);
    let first = seeded(json::request(request.map(Bound::as_any), u32::MAX, logits.layout.vocab)?);
    for (key, is_given) in [
        ("top_logprobs", first.top_logprobs.is_some()),
        ("score", first.score.is_some()),
        ("draft_tokens", first.draft.is_some()),
        ("beams", first.beams > 0),
    ] {
        if is_given {
            return Err(wrong(key, "given", "left to a Sampler or a Search, since `sample` gives only a token"));
        }
    }
    let names_a_row = first.row != u32::MAX;
    let rows = if names_a_row { first.row..first.row + 1 } else { 0..logits.layout.rows };
    let for_row = |row: u32| first.clone().row(row).stream(first.stream.wrapping_add(row - rows.start));

    let mut tokens = Vec::new();
    for start in rows.clone().step_by(AT_A_TIME) {
        let requests = Vec::from_iter((start..rows.end).take(AT_A_TIME).map(for_row));
        for (row, sample) in (start..).zip(device.run(py, &Job::new(logits.rows(), &requests), unnumbered)?) {
            let cause = match sample.status {
                Status::Nan => "it holds a NaN",
                Status::Empty => "every token is banned or -inf",
                _ => "the output has finished",
            };
            tokens.push(sample.token.ok_or_else(|| PyValueError::new_err(format!("row {row} has no token: {cause}")))?);
        }
    }
    if names_a_row || logits.is_one_row() {
        return tokens[0].into_bound_py_any(py);
    }
    py.import("numpy")?.call_method1("array", (tokens, "int64"))
}

/// Runs batches in which each row has a request of its own. With `parallel`, the CPU's threads share them.
#[pyclass(frozen, module = "logit_sampler")]
pub struct Sampler(Device);

#[pymethods]
impl Sampler {
    #[new]
    #[pyo3(signature = (device = "cpu", *, parallel = false))]
    fn new(device: &str, parallel: bool) -> PyResult<Self> {
        Device::named(device, parallel).map(Self)
    }

    /// Gives a sample for each request. A row that cannot be sampled has a `status` that says why.
    ///
    /// Unless a request names its `row`, it takes the next: one, and one more for each of its `draft_tokens`.
    /// `masks` has a row of 32-bit words for each request, as llguidance and xgrammar fill them.
    #[pyo3(signature = (logits, requests, *, masks = None, draft_logits = None, draft_probabilities = None))]
    fn run<'py>(
        &self,
        logits: &Bound<'py, PyAny>,
        requests: &Bound<'py, PyAny>,
        masks: Option<&Bound<'py, PyAny>>,
        draft_logits: Option<&Bound<'py, PyAny>>,
        draft_probabilities: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if draft_logits.is_some() && draft_probabilities.is_some() {
            return Err(wrong("draft_probabilities", "given", "absent beside draft_logits"));
        }
        let (py, logits) = (logits.py(), Logits::of(logits, "logits")?);
        let draft_logits = draft_logits.map(|rows| Logits::of(rows, "draft_logits")).transpose()?;
        let draft_probabilities =
            draft_probabilities.map(|rows| Logits::of(rows, "draft_probabilities")).transpose()?;
        let has_draft_rows = draft_logits.is_some() || draft_probabilities.is_some();

        let (mut list, mut next_row, mut next_draft_row) = (Vec::new(), 0, 0);
        for keys in requests.try_iter()?.take(logit_sampler::limits::MAX_REQUESTS as usize + 1) {
            let numbered = |error: PyErr| {
                PyErr::from_type(error.get_type(py), format!("request {}: {}", list.len(), error.value(py)))
            };
            let mut request = json::request(Some(&keys?), next_row, logits.layout.vocab).map_err(numbered)?;
            if let Some(draft) = request.draft.as_mut().filter(|_| has_draft_rows) {
                draft.row.get_or_insert(next_draft_row);
            }
            next_row = next_row.saturating_add(1 + inspect::drafts(&request));
            next_draft_row = next_draft_row.saturating_add(inspect::drafts(&request));
            list.push(seeded(request));
        }
        let masks = masks.map(|masks| logits::masks(masks, "masks", list.len())).transpose()?.unwrap_or_default();
        let job = Job {
            masks: &masks,
            draft_logits: draft_logits.as_ref().map(Logits::rows),
            draft_probabilities: draft_probabilities.as_ref().map(Logits::rows),
            ..Job::new(logits.rows(), &list)
        };
        json::to_python(py, self.0.run(py, &job, exception)?, Objects::WithAttributes)
    }
}
