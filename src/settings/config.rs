use super::dialects::own_key;
use super::entries::{Entries, some_tokens};
use super::value::{Field, Value};
use super::{PassedOver, Reader, Settings, llama_cpp, transformers, unsupported};
use crate::{Breakers, Engine, Error, Request, Stage, StopStrings};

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

fn is_ids(value: &Value) -> bool {
    matches!(value, Value::List(items) if items.iter().all(|item| matches!(item, Value::Whole(_))))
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

    /// A matcher for its `stop` or `stop_strings`, which no request can hold.
    ///
    /// # Errors
    ///
    /// If they are not text, and as [`StopStrings::new`].
    pub fn stop_strings(&self) -> Result<StopStrings, Error> {
        let texts = |field: Field<'_>| {
            if let Value::List(_) = field.value { field.list(Field::text) } else { Ok(vec![field.text()?]) }
        };
        StopStrings::new(self.entries.read("stop", 0, texts)?.into_iter().flatten().filter(|text| !text.is_empty()))
    }

    /// The engine's defaults, then the file, then each of `overrides`. Give the prompt among those,
    /// since some of an engine's lengths and positions count it. The request then holds for the whole output.
    ///
    /// # Errors
    ///
    /// As [`Settings::apply`], or if the settings together are beyond this crate. For an untrusted body,
    /// also as [`Request::validate`], but that it may lack a seed.
    pub fn request(&self, overrides: &[&Settings], vocab: u32) -> Result<Request, Error> {
        let defaults = match self.engine {
            Engine::Transformers => transformers::defaults(),
            Engine::LlamaCpp => llama_cpp::defaults(),
            Engine::Ollama => Request::new(0).temperature(0.8).top_k(40).top_p(0.9).penalty_window(64),
            Engine::OpenAi | Engine::Vllm | Engine::SgLang => Request::new(0),
        };
        let mut request = defaults.like(self.engine);
        self.apply_common_keys(&mut request, vocab)?;
        match self.engine {
            Engine::Transformers => transformers::interpret(&self.entries, &mut request, vocab)?,
            Engine::LlamaCpp => llama_cpp::interpret(&self.entries, &mut request)?,
            Engine::Ollama => llama_cpp::clamp(&mut request),
            Engine::Vllm if request.temperature > 0.0 => request.temperature = request.temperature.max(0.01),
            Engine::SgLang if (0.0..1e-6).contains(&request.temperature) => request.temperature = 0.0,
            Engine::OpenAi | Engine::Vllm | Engine::SgLang => {}
        }
        transformers::follow_beams(&self.entries, &mut request, vocab, overrides)?;
        if !self.is_trusted && request.beams > 0 && !overrides.iter().any(|settings| settings.has("beams")) {
            return Err(unsupported("num_beams", request.beams, "a client's request cannot start a search"));
        }
        add_unlisted_stages(&mut request);
        overrides.iter().try_for_each(|settings| settings.apply(&mut request, vocab))?;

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
        let is_set = |key: &str| overrides.iter().any(|settings| settings.has(key));
        transformers::follow_history(&self.entries, &mut request, vocab, is_set)?;
        if self.engine == Engine::LlamaCpp {
            llama_cpp::follow_history(&self.entries, &mut request)?;
        }
        if !self.is_trusted {
            request.clone().seed(0).validate(vocab)?;
        }
        Ok(request)
    }

    #[allow(dead_code, reason = "only the program asks")]
    pub(crate) fn beams(&self) -> u32 {
        transformers::beams(&self.entries).ok().flatten().unwrap_or(0)
    }

    fn apply_common_keys(&self, request: &mut Request, vocab: u32) -> Result<(), Error> {
        let entries = &self.entries;
        let no_logprobs = matches!(entries.field("logprobs", vocab), Some(Field { value: Value::Bool(false), .. }));
        let mut known: Vec<_> = entries.0.iter().filter_map(|(name, value)| Some((own_key(name)?, value))).collect();
        // An engine's own name for a setting goes after OpenAI's, and so wins.
        known.sort_by_key(|&((key, name), _)| (key, name != key.name()));
        for ((key, name), value) in known {
            let is_passed_over = match key.name() {
                "prompt" | "output" => !is_ids(value),
                "top_logprobs" => no_logprobs,
                // `follow_beams` reads them.
                "length_penalty" | "early_stopping" => true,
                _ => false,
            };
            // These two take any negative count as no limit.
            let is_lenient = matches!(self.engine, Engine::LlamaCpp | Engine::Ollama)
                && matches!(key.name(), "top_k" | "max_tokens");
            let value =
                if is_lenient && value.whole().is_some_and(|count| count < 0) { &Value::Whole(-1) } else { value };
            if !is_passed_over {
                key.set(request, Field { name, value, vocab })?;
            }
        }
        if let Some(count @ 1..) =
            entries.read("n_probs", vocab, |field| field.count(crate::limits::MAX_TOP_LOGPROBS))?
        {
            request.top_logprobs = Some(count);
        }
        if let Some(mode) = entries.read("mirostat", vocab, Field::real)? {
            request.mirostat_tau = (mode == 2.0).then(|| request.mirostat_tau.unwrap_or(5.0));
        }
        let ends =
            entries.read("eos_token_id", vocab, some_tokens)?.filter(|_| entries.is("ignore_eos", true) != Ok(true));
        request
            .stop_tokens
            .extend(ends.into_iter().chain(entries.read("stop_token_ids", vocab, some_tokens)?).flatten());
        Ok(())
    }
}
