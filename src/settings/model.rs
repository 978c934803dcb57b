//! One object for a model, which admits each client's body.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

use super::dialects::REPLY_KEYS;
use super::entries::Entries;
use super::value::Value;
use super::{Config, Reader, Settings, llama_cpp};
use crate::api::error::at_most;
use crate::api::layout::validate_vocab;
use crate::limits::MAX_HISTORY;
use crate::{Breakers, Engine, Error, Request, Scored, StopStrings};

/// OpenAI's limit on `n`.
const MOST_OUTPUTS: u32 = 128;

/// A model as a server offers it. Build it once, and let it [`admit`](Self::admit) each client's body.
///
/// ```
/// use logit_sampler::Engine;
/// use logit_sampler::settings::Model;
///
/// let model = Model::new(Engine::Vllm, r#"{"eos_token_id": 2, "top_p": 0.8, "temperature": 0.6}"#, ["a", "b", "</s>"])?;
/// let admitted = model.admit(r#"{"temperature": 1.2, "n": 2, "stop_token_ids": [1]}"#, &[0, 0])?;
/// let [first, second] = &admitted.requests[..] else { panic!() };
/// assert_eq!((first.temperature, first.top_p, &first.stop_tokens[..], second.stream), (1.2, 0.8, &[2, 1][..], 1));
/// # Ok::<(), logit_sampler::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Model {
    reader: Reader,
    file: Arc<Entries>,
    warnings: Vec<String>,
    tokens: Vec<Vec<u8>>,
    /// Those of the engine's default texts, if it has DRY.
    breakers: Option<Breakers>,
    overrides: Settings,
    capacity: u32,
}

/// All that a decode loop needs for one client.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Admitted {
    /// One for each output, seeded and on a stream of its own. Give each a row, and a sequence made from the prompt.
    pub requests: Vec<Request>,
    /// Give each output a clone, and its samples to [`StopStrings::push_sample`].
    pub stop_strings: StopStrings,
    /// Whether the reply is to start with the prompt.
    pub echoes: bool,
    /// What was passed over, for this client.
    pub warnings: Vec<String>,
}

impl Model {
    /// `engine` is the server that the clients take you for. `tokens` are the bytes of each token by id, as many as a
    /// row has logits.
    ///
    /// # Errors
    ///
    /// As [`Reader::read`], or if the file's settings are invalid.
    pub fn new(
        engine: Engine,
        generation_config: &str,
        tokens: impl IntoIterator<Item = impl Into<Vec<u8>>>,
    ) -> Result<Self, Error> {
        let tokens = Vec::from_iter(tokens.into_iter().map(Into::into));
        validate_vocab(tokens.len())?;
        let Config { mut entries, mut warnings, .. } = Reader::of_model().read(generation_config)?;
        for (_, beams) in entries.own.extract_if(.., |(name, _)| name == "num_beams") {
            warnings
                .extend((beams.whole() > Some(1)).then(|| "num_beams is passed over: a client gets no search".into()));
        }
        let none = Entries { own: Vec::new(), beneath: None };
        let model = Self {
            reader: Reader::untrusted(engine).handling(REPLY_KEYS).handling(["stop", "stop_strings"]),
            file: entries.into(),
            warnings,
            breakers: (engine == Engine::LlamaCpp).then(|| llama_cpp::breakers(&none, &tokens)).transpose()?,
            tokens,
            overrides: Settings::default(),
            capacity: MAX_HISTORY,
        };
        // A fault of the file's must not become every client's.
        model.admit("{}", &[0; 8]).map(|_| model)
    }

    /// Names keys that you act on yourself, such as `response_format`. They are not used, refused or reported.
    #[must_use]
    pub fn handling(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { reader: self.reader.handling(keys), ..self }
    }

    /// Settings of your own that go over every body's, such as the model's `thinking_start` and `thinking_end`.
    #[must_use]
    pub fn overrides(self, overrides: Settings) -> Self {
        Self { overrides, ..self }
    }

    /// That of your pool of sequences. A prompt that leaves no room in it is refused.
    #[must_use]
    pub fn capacity(self, capacity: u32) -> Self {
        Self { capacity: capacity.min(MAX_HISTORY), ..self }
    }

    /// What was passed over in the model's file.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The bytes of each token, by id.
    pub fn tokens(&self) -> &[Vec<u8>] {
        &self.tokens
    }

    /// Reads a client's body over the model's settings. What it admits never fails a batch.
    ///
    /// # Errors
    ///
    /// Whatever is wrong with this body or this prompt, in words for the client.
    pub fn admit(&self, body: &str, prompt: &[u32]) -> Result<Admitted, Error> {
        self.admit_value(Value::parse(body)?, prompt)
    }

    /// As [`admit`](Self::admit), for a body that is parsed already, such as a `&serde_json::Value`.
    ///
    /// # Errors
    ///
    /// As [`admit`](Self::admit).
    pub fn admit_parsed<'de>(&self, body: impl Deserializer<'de>, prompt: &[u32]) -> Result<Admitted, Error> {
        self.admit_value(Value::deserialize(body).map_err(|error| Error::argument("the body", error, "JSON"))?, prompt)
    }

    fn admit_value(&self, body: Value, prompt: &[u32]) -> Result<Admitted, Error> {
        at_most("tokens of the prompt", prompt.len() as u64, self.capacity.saturating_sub(1).into())?;
        let mut config = self.reader.read_value(body)?;
        config.entries.beneath = Some(self.file.clone());
        let entries = &config.entries;
        let has_dry = entries.field("dry_multiplier", 0).is_some_and(|field| field.value.real() > Some(0.0));
        config.dry_breakers = match has_dry && entries.field("dry_sequence_breakers", 0).is_some() {
            true => Some(llama_cpp::breakers(entries, &self.tokens)),
            false => self.breakers.clone().map(Ok),
        };
        let mut first = config.request_after(prompt, &[&self.overrides], self.tokens.len() as u32)?;
        first.seed.get_or_insert_with(|| RandomState::new().hash_one(()));
        let stop_strings = config.stop_strings()?.min_tokens(first.min_tokens);
        let mut requests = vec![first; entries.outputs(MOST_OUTPUTS)? as usize];
        requests.iter_mut().zip(0..).for_each(|(request, stream)| request.stream = stream);
        Ok(Admitted { requests, stop_strings, echoes: entries.is("echo", true)?, warnings: config.warnings })
    }
}

impl Admitted {
    /// If the client asks for the prompt's logprobs, a request for each of its tokens but the first. That on row i scores
    /// token i + 1, and lists the top logprobs there.
    pub fn prompt_requests(&self, prompt: &[u32]) -> impl Iterator<Item = Request> {
        let count = self.requests[0].top_logprobs.filter(|_| self.echoes);
        let scoring = move |(row, &token)| Some(Request::greedy(row).score(Scored::new([token])).top_logprobs(count?));
        (0..).zip(prompt.iter().skip(1)).map_while(scoring)
    }
}
