//! Whose file it is, by its keys.

use super::Config;
use super::dialects::{is_common, is_idle, is_wrapper, samples_by};
use super::value::Value;
use crate::limits::MAX_VOCAB;
use crate::{Engine, Error, Request, Stage};

/// Those with the fewest defaults of their own come first.
const ENGINES: [Engine; 6] =
    [Engine::OpenAi, Engine::Vllm, Engine::LlamaCpp, Engine::Transformers, Engine::SgLang, Engine::Ollama];

fn keys_of<'a>(object: &'a [(String, Value)], keys: &mut Vec<&'a str>) {
    for (name, value) in object.iter().filter(|(_, value)| *value != Value::Null) {
        keys.push(name);
        if let (true, Value::Object(inner)) = (is_wrapper(name), value) {
            keys_of(inner, keys);
        }
    }
}

/// Reads it as the engine that knows the most of its keys, and warns if a rival's reading would draw otherwise.
pub fn read(object: &[(String, Value)], read_as: impl Fn(Engine) -> Result<Config, Error>) -> Result<Config, Error> {
    let mut keys = Vec::new();
    keys_of(object, &mut keys);
    let knows = |engine: Engine, key: &str| samples_by(engine, key) || is_idle(engine, key);
    // A key that a file may use with any engine says the least.
    let telling = |engine: Engine| keys.iter().filter(|key| knows(engine, key) && !is_common(key)).count();
    let fit = |&engine: &Engine| (telling(engine), keys.iter().filter(|key| knows(engine, key)).count());
    let best = ENGINES.into_iter().rev().max_by_key(fit).unwrap_or(ENGINES[0]);
    let mut config = read_as(best)?;

    let is_rival = |&other: &Engine| {
        telling(other) == telling(best) || keys.iter().any(|key| knows(other, key) && !knows(best, key))
    };
    let own = outcome(&config);
    let differs = |&other: &Engine| other != best && read_as(other).ok().as_ref().and_then(outcome) != own;
    if let Some(rival) = ENGINES.into_iter().filter(is_rival).filter(differs).rev().max_by_key(fit) {
        config.warnings.insert(0, format!("its keys also fit {rival}, whose defaults differ"));
    }
    Ok(config)
}

/// Its request, less what changes no draw.
fn outcome(config: &Config) -> Option<Request> {
    let mut request = config.request(&[], MAX_VOCAB).ok()?;
    if request.is_greedy() {
        for stage in [Stage::TopK, Stage::TopP, Stage::MinP] {
            stage.turn_off(&mut request);
        }
    }
    Some(Request {
        order: Some(request.stages_given(MAX_VOCAB, true).collect()),
        early_bans: Vec::from_iter(request.early_bans.iter().copied().filter(|_| request.min_tokens > 0)),
        keep_ties: request.keep_ties && request.top_k > 0,
        penalty_window: Some(request.penalty_reach()),
        dry_window: Some(request.dry_reach()),
        ..request
    })
}
