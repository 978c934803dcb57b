//! What a server needs beside the sampler.

use logit_sampler::{Request, settings};
use pyo3::prelude::*;

use crate::json::{self, Objects};
use crate::{exception, unnumbered};

/// A model as a server offers it. `engine` is the server that the clients take you for, and `tokens` are the bytes of
/// each token by id. `handling` names keys that you act on yourself, such as `response_format`.
#[pyclass(frozen, module = "logit_sampler")]
pub struct Model(settings::Model);

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (engine, generation_config, tokens, *, handling = Vec::new()))]
    fn new(
        engine: &str,
        generation_config: &Bound<'_, PyAny>,
        tokens: Vec<Vec<u8>>,
        handling: Vec<String>,
    ) -> PyResult<Self> {
        let (engine, file) = (engine.parse().map_err(exception)?, json::document(generation_config)?);
        Ok(Self(settings::Model::new(engine, &file, tokens).map_err(unnumbered)?.handling(handling)))
    }

    /// Reads a client's body over the model's settings. A `ValueError` is in words for that client.
    fn admit(&self, body: &Bound<'_, PyAny>, prompt: Vec<u32>) -> PyResult<Admitted> {
        let text = json::document(body)?;
        let own = body.py().detach(|| self.0.admit(&text, &prompt)).map_err(unnumbered)?;
        Ok(Admitted { own, prompt })
    }

    /// What was passed over in the model's file.
    #[getter]
    fn warnings(&self) -> &[String] {
        self.0.warnings()
    }
}

/// All that a decode loop needs for one client.
#[pyclass(frozen, module = "logit_sampler")]
pub struct Admitted {
    own: settings::Admitted,
    prompt: Vec<u32>,
}

#[pymethods]
impl Admitted {
    /// One for each output, with the prompt and a seed, for `Generation(**request)` or a `Sampler`.
    #[getter]
    fn requests<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let with_prompt = |request: &Request| request.clone().prompt(self.prompt.iter().copied());
        json::to_python(py, Vec::from_iter(self.own.requests.iter().map(with_prompt)), Objects::AsDicts)
    }

    /// Whether the reply is to start with the prompt.
    #[getter]
    fn echoes(&self) -> bool {
        self.own.echoes
    }

    /// What was passed over, for this client.
    #[getter]
    fn warnings(&self) -> &[String] {
        &self.own.warnings
    }

    /// A new matcher of the client's stop strings, for one output.
    fn stop_strings(&self) -> StopStrings {
        StopStrings(self.own.stop_strings.clone())
    }
}

/// Finds stop strings in one output as it streams, however its tokens divide it.
#[pyclass(module = "logit_sampler")]
pub struct StopStrings(logit_sampler::StopStrings);

#[pymethods]
impl StopStrings {
    #[new]
    fn new(strings: Vec<String>) -> PyResult<Self> {
        logit_sampler::StopStrings::new(strings).map(Self).map_err(exception)
    }

    /// Takes a token's bytes. Gives the text that can be shown now, and the index of any string that has ended the output.
    fn push(&mut self, token: &[u8]) -> (String, Option<usize>) {
        let emitted = self.0.push(token);
        (emitted.text, emitted.stop)
    }

    /// The text that it still holds, for when the output has ended in another way.
    fn flush(&mut self) -> String {
        self.0.flush()
    }
}
