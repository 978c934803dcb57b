use super::dialects::own_key;
use super::entries::Entries;
use super::value::{Field, Value};
use super::{PassedOver, Reader, Settings, llama_cpp, servers, transformers, unsupported};
use crate::{Breakers, Engine, Error, Generation, Request, Stage, StopStrings};

/// Another engine's settings: a `generation_config.json`, or the body of a request to a server. Its
/// requests have that engine's order, defaults and meaning.
#[derive(Clone, Debug)]
pub struct Config {
    pub(super) engine: Engine,
    pub(super) entries: Entries,
    pub(super) is_trusted: bool,
    /// An error matters only to a request that has DRY on.
    pub(super) dry_breakers: Option<Result<Breakers, Error>>,
    pub(super) passed_over: Vec<PassedOver>,
    pub(super) warnings: Vec<String>,
}

/// A prompt as ids, which may be the only row of a batch. `None` if it is text.
fn as_ids(value: &Value) -> Option<&Value> {
    let Value::List(items) = value else { return None };
    match &items[..] {
        [row @ Value::List(_)] => as_ids(row),
        _ => items.iter().all(|item| !matches!(item, Value::Text(_) | Value::Object(_))).then_some(value),
    }
}

/// An engine always has an order, so that is where a file's `temperature_last` must act.
fn move_temperature_last(request: &mut Request) {
    if let Some(order) = request.order.as_mut().filter(|_| request.temperature_last) {
        order.sort_by_key(|&stage| stage == Stage::Temperature);
        request.temperature_last = false;
    }
}

/// A file may turn on a filter that its engine lacks, which then comes last.
fn add_unlisted_stages(request: &mut Request) {
    let on = Vec::from_iter(Stage::ALL.iter().filter(|stage| stage.is_on(request, u32::MAX)));
    if let Some(order) = &mut request.order {
        order.extend(Vec::from_iter(on.into_iter().filter(|stage| !order.contains(stage))));
    }
}

impl Config {
    /// Reads a file as that engine would. With no engine, it is the one that knows the most of the keys.
    /// A key is used, refused, known not to concern sampling, or [passed over](Self::passed_over) with a warning.
    /// For a client's body, use [`Reader::untrusted`].
    ///
    /// # Errors
    ///
    /// As [`Reader::read`].
    pub fn from_json(text: &str, engine: Option<Engine>) -> Result<Self, Error> {
        Reader::new(engine).read(text)
    }

    /// Gives the bytes of each token, by id, from which llama.cpp's DRY breakers come.
    #[must_use]
    pub fn spelled(self, tokens: &[impl AsRef<[u8]>]) -> Self {
        let dry_breakers = (self.engine == Engine::LlamaCpp).then(|| llama_cpp::breakers(&self.entries, tokens));
        Self { dry_breakers, ..self }
    }

    /// Puts a model's `generation_config.json` beneath it, as a server does: over the engine's defaults, and under its
    /// own keys. The model's end tokens add to its stop tokens, and the model's warnings to its own.
    ///
    /// # Errors
    ///
    /// As [`Reader::read`].
    pub fn above(mut self, generation_config: &str) -> Result<Self, Error> {
        let model = Reader::of_model().read(generation_config)?;
        self.warnings.extend(model.warnings.iter().map(|warning| format!("in the model's file, {warning}")));
        self.entries.beneath = Some(model.entries.into());
        Ok(self)
    }

    /// Whose file it is taken to be.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// What was guessed or passed over, that a person would want to know.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The keys that the warnings name as passed over, and any past the first 32 too.
    pub fn passed_over(&self) -> &[PassedOver] {
        &self.passed_over
    }

    /// A matcher for its `stop` or `stop_strings`, which no request can hold. It heeds the file's least length.
    ///
    /// # Errors
    ///
    /// If they are not text, and as [`StopStrings::new`].
    pub fn stop_strings(&self) -> Result<StopStrings, Error> {
        let entries = &self.entries;
        let texts = |field: Field<'_>| {
            if let Value::List(_) = field.value { field.list(Field::text) } else { Ok(vec![field.text()?]) }
        };
        let stops =
            StopStrings::new(entries.read("stop", 0, texts)?.into_iter().flatten().filter(|text| !text.is_empty()))?;
        let least = entries.field("min_tokens", 0).or(entries.field("min_new_tokens", 0));
        let least = least.map_or(Ok(0), |field| field.count(u32::MAX))?;
        Ok(stops.min_tokens(least).keeping_match(entries.is("include_stop_str_in_output", true)?))
    }

    /// The engine's defaults, then the file, then each of `overrides`. Give the prompt among those,
    /// since some of an engine's lengths and positions count it. The request then holds for the whole output.
    ///
    /// # Errors
    ///
    /// As [`Settings::apply`], or if the settings together are beyond this crate. For an untrusted body,
    /// also as [`Request::validate`], but that it may lack a seed.
    pub fn request(&self, overrides: &[&Settings], vocab: u32) -> Result<Request, Error> {
        self.request_after(&[], overrides, vocab)
    }

    /// A [`Generation`] with its request, for this prompt.
    ///
    /// # Errors
    ///
    /// As [`request`](Self::request) and [`Generation::new`].
    pub fn generation(&self, prompt: &[u32], vocab: u32) -> Result<Generation, Error> {
        Generation::new(self.request_after(prompt, &[], vocab)?, prompt)
    }

    /// `prompt` counts beside the request's own, but is left for the caller to keep.
    pub(super) fn request_after(&self, prompt: &[u32], overrides: &[&Settings], vocab: u32) -> Result<Request, Error> {
        let (entries, engine) = (&self.entries, self.engine);
        let is_overridden = |key: &str| overrides.iter().any(|settings| settings.has(key));
        let mut request = self.own_request(vocab)?;
        transformers::follow_beams(entries, &mut request, vocab, overrides)?;
        if !self.is_trusted && request.beams > 0 && !is_overridden("beams") {
            return Err(unsupported("num_beams", request.beams, "a client's request cannot start a search"));
        }
        add_unlisted_stages(&mut request);
        overrides.iter().try_for_each(|settings| settings.apply(&mut request, vocab))?;
        if !is_overridden("order") {
            move_temperature_last(&mut request);
        }

        request.guidance_scale.take_if(|scale| *scale == 1.0 && request.guidance_row.is_none());
        if let Some(scale) = request.guidance_scale.filter(|_| request.guidance_row.is_none()) {
            return Err(unsupported("guidance_scale", scale, "give the unconditional row as guidance_row"));
        }
        if let Some(budget) = request.thinking_budget.filter(|_| request.thinking_end.is_empty()) {
            return Err(unsupported("thinking_budget", budget, "give the model's thinking_start and thinking_end"));
        }
        if request.dry_reach() > 0 && request.dry_breakers.is_none() {
            request.dry_breakers = self.dry_breakers.clone().transpose()?;
        }
        let prompt_length = (prompt.len() + request.prompt.len()) as u32;
        let is_given =
            |key: &str| entries.own.iter().any(|(name, _)| own_key(name).is_some_and(|(own, _)| own.name() == key));
        transformers::follow_history(entries, &mut request, prompt_length, vocab, |key| {
            is_overridden(key) || is_given(key)
        })?;
        let has_history = prompt_length > 0 || !request.output.is_empty() || !self.is_trusted;
        match engine {
            Engine::Transformers => transformers::settle(&request)?,
            Engine::LlamaCpp => llama_cpp::must_have_breakers(entries, &request, has_history)?,
            _ => {}
        }
        servers::settle(engine, entries, &mut request, vocab, is_overridden);
        if !self.is_trusted {
            servers::must_be_servable(&mut request, vocab)?;
        }
        Ok(request)
    }

    /// The defaults, the model's file and its own.
    fn own_request(&self, vocab: u32) -> Result<Request, Error> {
        let (entries, engine) = (&self.entries, self.engine);
        let defaults = match engine {
            Engine::Transformers => transformers::defaults(),
            Engine::LlamaCpp => llama_cpp::defaults(),
            Engine::Ollama => Request::new(0).temperature(0.8).top_k(40).top_p(0.9).penalty_window(64),
            Engine::OpenAi | Engine::Vllm | Engine::SgLang => Request::new(0),
        };
        let mut request = defaults.like(engine);
        if let Some(model) = &entries.beneath {
            apply_common_keys(model, Engine::Transformers, &mut request, vocab)?;
            // A server samples unless the model says otherwise.
            transformers::interpret(model, &mut request, !model.is("do_sample", false)?, vocab)?;
        }
        apply_common_keys(entries, engine, &mut request, vocab)?;
        match engine {
            Engine::Transformers => {
                transformers::interpret(entries, &mut request, entries.is("do_sample", true)?, vocab)?
            }
            Engine::LlamaCpp => llama_cpp::interpret(entries, &mut request)?,
            _ => servers::interpret(engine, entries, &mut request)?,
        }
        servers::add_stop_tokens(engine, entries, &mut request, vocab)?;
        Ok(request)
    }
}

fn apply_common_keys(entries: &Entries, engine: Engine, request: &mut Request, vocab: u32) -> Result<(), Error> {
    let no_logprobs = matches!(entries.field("logprobs", vocab), Some(Field { value: Value::Bool(false), .. }));
    let mut known: Vec<_> = entries.own.iter().filter_map(|(name, value)| Some((own_key(name)?, value))).collect();
    // An engine's own name for a setting goes after OpenAI's, and so wins.
    known.sort_by_key(|&((key, name), _)| (key, name != key.name()));
    for ((key, name), value) in known {
        // These two take any negative count as no limit.
        let is_lenient = matches!(engine, Engine::LlamaCpp | Engine::Ollama);
        let value = match key.name() {
            "prompt" | "output" => as_ids(value),
            "top_logprobs" if no_logprobs => None,
            // `follow_beams` reads them.
            "length_penalty" | "early_stopping" => None,
            "top_k" | "max_tokens" if is_lenient && value.whole().is_some_and(|count| count < 0) => {
                Some(&Value::Whole(-1))
            }
            _ => Some(value),
        };
        value.map_or(Ok(()), |value| key.set(request, Field { name, value, vocab }))?;
    }
    if let Some(count @ 1..) = entries.read("n_probs", vocab, |field| field.count(crate::limits::MAX_TOP_LOGPROBS))? {
        request.top_logprobs = Some(count);
    }
    if let Some(mode) = entries.read("mirostat", vocab, Field::real)? {
        request.mirostat_tau = (mode == 2.0).then(|| request.mirostat_tau.unwrap_or(5.0));
    }
    Ok(())
}
