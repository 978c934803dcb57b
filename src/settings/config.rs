use super::dialects::{is_setting, lacked, likeliest_engines, own_key};
use super::entries::{Entries, some_tokens};
use super::keys::Key;
use super::llama_cpp::unsupported;
use super::value::{Field, Value};
use super::{Settings, llama_cpp, transformers};
use crate::{Breakers, Engine, Error, Request};

/// Another engine's settings: a `generation_config.json`, or the body of a request to an OpenAI, vLLM
/// or llama.cpp server. Its requests have that engine's order, defaults and meaning.
#[derive(Clone, Debug)]
pub struct Config {
    engine: Engine,
    entries: Entries,
    /// An error matters only to a request that has DRY on.
    dry_breakers: Option<Result<Breakers, Error>>,
    warnings: Vec<String>,
}

fn is_ids(value: &Value) -> bool {
    matches!(value, Value::List(items) if items.iter().all(|item| matches!(item, Value::Whole(_))))
}

impl Config {
    /// Reads a file as that engine would. With no engine, it is the one that knows the most of the keys.
    /// Keys that do not concern sampling are passed over.
    ///
    /// # Errors
    ///
    /// [`Error::Syntax`], or a key that asks for what this crate lacks, such as a grammar.
    pub fn from_json(text: &str, engine: Option<Engine>) -> Result<Self, Error> {
        let entries = Entries::parse(text)?;
        for (name, value) in &entries.0 {
            if let Some(off) = lacked(name, value) {
                return Err(Error::Unsupported {
                    key: name.clone(),
                    value: value.to_string(),
                    remedy: format!("it must be {off}"),
                });
            }
        }
        let likeliest = engine.map_or_else(|| likeliest_engines(&entries.0), |engine| vec![engine]);
        let mut config = Self { engine: likeliest[0], entries, dry_breakers: None, warnings: Vec::new() };
        if config.engine != Engine::OpenAi && likeliest.len() > 1 {
            config.warnings.push(format!("its keys also fit {}, whose defaults differ", likeliest[1]));
        }
        let has = |name: &'static str| config.entries.field(name, 0).is_some();
        if config.engine == Engine::Transformers
            && !has("do_sample")
            && ["temperature", "top_k", "top_p"].into_iter().any(has)
        {
            config.warnings.push("without do_sample it is greedy".to_owned());
        }
        let stops = config.entries.field("stop", 0).or(config.entries.field("stop_strings", 0));
        if let Some(stops) = stops.filter(|stops| *stops.value != Value::List(Vec::new())) {
            config.warnings.push(format!("{} is text, which is passed over: stop_sequences takes ids", stops.name));
        }
        for (name, value) in &config.entries.0 {
            if matches!(value, Value::Object(inner) if inner.iter().any(|(name, _)| is_setting(name))) {
                config.warnings.push(format!("the settings inside {} are passed over", Value::Text(name.clone())));
            }
        }
        if config.warnings.is_empty() && !config.entries.0.iter().any(|(name, _)| is_setting(name)) {
            config.warnings.push("it has no setting for sampling, so the defaults hold".to_owned());
        }
        Ok(config)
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

    /// The engine's defaults, then the file, then each of `overrides`. Give the prompt among those,
    /// since some of an engine's lengths and positions count it. The request then holds for the whole output.
    ///
    /// # Errors
    ///
    /// As [`Settings::apply`], or if the settings together are beyond this crate.
    pub fn request(&self, overrides: &[&Settings], vocab: u32) -> Result<Request, Error> {
        let defaults = match self.engine {
            Engine::Transformers => transformers::defaults(),
            Engine::LlamaCpp => llama_cpp::defaults(),
            Engine::OpenAi | Engine::Vllm => Request::new(0),
        };
        let mut request = defaults.like(self.engine);
        self.apply_common_keys(&mut request, vocab)?;
        match self.engine {
            Engine::Transformers => transformers::interpret(&self.entries, &mut request, vocab)?,
            Engine::LlamaCpp => llama_cpp::interpret(&self.entries, &mut request)?,
            // It takes so low a temperature as none.
            Engine::Vllm if (0.0..1e-5).contains(&request.temperature) => request.temperature = 0.0,
            Engine::OpenAi | Engine::Vllm => {}
        }
        transformers::follow_beams(&self.entries, &mut request, vocab, overrides)?;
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
        let is_set = |key: Key| overrides.iter().any(|settings| settings.has(key));
        transformers::follow_history(&self.entries, &mut request, vocab, is_set)?;
        if self.engine == Engine::LlamaCpp {
            llama_cpp::follow_history(&self.entries, &mut request)?;
        }
        Ok(request)
    }

    fn apply_common_keys(&self, request: &mut Request, vocab: u32) -> Result<(), Error> {
        let entries = &self.entries;
        let no_logprobs = matches!(entries.field("logprobs", vocab), Some(Field { value: Value::Bool(false), .. }));
        let mut known: Vec<_> = entries.0.iter().filter_map(|(name, value)| Some((own_key(name)?, value))).collect();
        // An engine's own name for a setting goes after OpenAI's, and so wins.
        known.sort_by_key(|&((key, name), _)| (key, name != key.name()));
        for ((key, name), value) in known {
            let is_passed_over = match key {
                Key::prompt | Key::output => !is_ids(value),
                Key::top_logprobs => no_logprobs,
                // `follow_beams` reads them.
                Key::length_penalty | Key::early_stopping => true,
                _ => false,
            };
            if !is_passed_over {
                key.set(request, Field { name, value, vocab })?;
            }
        }
        if let Some(count @ 1..) =
            entries.read("n_probs", vocab, |field| field.count(crate::limits::MAX_TOP_LOGPROBS))?
        {
            request.top_logprobs = Some(count);
        }
        if entries.is("do_sample", false)? {
            request.temperature = 0.0;
        }
        let ends =
            entries.read("eos_token_id", vocab, some_tokens)?.filter(|_| entries.is("ignore_eos", true) != Ok(true));
        request
            .stop_tokens
            .extend(ends.into_iter().chain(entries.read("stop_token_ids", vocab, some_tokens)?).flatten());
        Ok(())
    }
}
