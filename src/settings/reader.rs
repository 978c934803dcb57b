//! Sorts a file's keys into those that are used, refused, idle or named in a warning.

use std::collections::HashSet;
use std::fmt;

use super::dialects::{REPLY_KEYS, is_common, is_idle, is_wrapper, lacked, samples_by, sampling_keys, usual_name};
use super::entries::Entries;
use super::llama_cpp::{lacks_adaptive_p, skipped_samplers};
use super::value::Value;
use super::{Config, guess, unsupported};
use crate::{Engine, Error};

/// Later keys that are passed over get no warning of their own, and no search for a near one.
const MOST_NAMED: usize = 32;

/// How to read another engine's settings.
///
/// ```
/// use logit_sampler::Engine;
/// use logit_sampler::settings::Reader;
///
/// let reader = Reader::untrusted(Engine::OpenAi).handling(["response_format"]);
/// let body = reader.read(r#"{"top_p": 0.9, "row": 7, "response_format": {"type": "json_object"}}"#)?;
/// assert_eq!((body.request(&[], 50_257)?.row, body.passed_over()[0].key.as_str()), (0, "row"));
/// # Ok::<(), logit_sampler::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reader {
    engine: Option<Engine>,
    is_trusted: bool,
    is_beneath: bool,
    handled: Vec<String>,
}

/// A key that was neither used nor refused, and is not known to leave sampling alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassedOver {
    /// After those of the objects that it lies in, with dots between.
    pub key: String,
    /// The key that was perhaps meant.
    pub nearest: Option<&'static str>,
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is passed over", format!("{:.80}", self.key))?;
        self.nearest.map_or(Ok(()), |nearest| write!(f, ": the nearest key is {nearest}"))
    }
}

/// What reading has come to so far.
#[derive(Default)]
struct Sorted {
    used: Vec<(String, Value)>,
    passed_over: Vec<PassedOver>,
    warnings: Vec<String>,
}

impl Reader {
    /// For files of your own, in which the keys of a request file count too. With no engine, it guesses one.
    pub fn new(engine: Option<Engine>) -> Self {
        Self { engine, is_trusted: true, is_beneath: false, handled: Vec::new() }
    }

    /// For a server's clients, as a [`Model`](super::Model) uses it. Only the engine's public keys count, and none of them names a row, a history, a draft or
    /// a search. [`Config::request`] then also validates, so a bad body fails before it can reach a batch.
    pub fn untrusted(engine: Engine) -> Self {
        Self { is_trusted: false, ..Self::new(Some(engine)) }
    }

    /// A server samples, whether or not the file says `do_sample`.
    pub(super) fn of_model() -> Self {
        Self { is_beneath: true, ..Self::new(Some(Engine::Transformers)).handling(["stop", "stop_strings"]) }
    }

    /// Names keys that you act on yourself. They are not used, refused or reported.
    #[must_use]
    pub fn handling(mut self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.handled.extend(keys.into_iter().map(Into::into));
        self
    }

    /// Reads one JSON object.
    ///
    /// # Errors
    ///
    /// [`Error::Syntax`], or a key by which the engine would do what this crate cannot, such as follow a grammar.
    pub fn read(&self, text: &str) -> Result<Config, Error> {
        self.read_value(Value::parse(text)?)
    }

    pub(super) fn read_value(&self, value: Value) -> Result<Config, Error> {
        let object = value.into_entries("a config")?;
        let Some(engine) = self.engine else { return guess::read(&object, |engine| self.read_as(engine, &object)) };
        self.read_as(engine, &object)
    }

    fn read_as(&self, engine: Engine, object: &[(String, Value)]) -> Result<Config, Error> {
        let mut sorted = Sorted::default();
        self.sort(engine, object, "", &mut sorted)?;
        let Sorted { used, passed_over, mut warnings } = sorted;
        let entries = Entries { own: used, beneath: None };

        let has = |name: &'static str| entries.field(name, 0).is_some();
        if engine == Engine::Transformers
            && !self.is_beneath
            && !has("do_sample")
            && ["temperature", "top_k", "top_p"].into_iter().any(has)
        {
            warnings.push("without do_sample it is greedy".to_owned());
        }
        let is_unheeded = |name: &'static str| !self.handled.iter().any(|own| own == name);
        let asks_for_more =
            entries.outputs(u32::MAX).is_ok_and(|count| count > 1) && entries.is("use_beam_search", true) != Ok(true);
        if asks_for_more && is_unheeded("n") {
            warnings.push("n asks for several outputs, and a request is one: give each a stream of its own".to_owned());
        }
        if entries.is("echo", true) == Ok(true) && has("logprobs") && is_unheeded("echo") {
            warnings
                .push("echo asks for the prompt's logprobs too, which no request holds: score its tokens".to_owned());
        }
        if matches!(engine, Engine::Ollama) && has("mirostat_tau") && !has("mirostat") {
            warnings.push("mirostat_tau does nothing unless mirostat is 2".to_owned());
        }
        let has_target = entries.field("adaptive_target", 0).is_some_and(|field| field.value.real() >= Some(0.0));
        if engine == Engine::LlamaCpp && has_target && lacks_adaptive_p(&entries) {
            warnings.push("adaptive_target does nothing unless samplers lists adaptive_p".to_owned());
        }
        warnings.extend(
            skipped_samplers(&entries).map(|name| format!("samplers lists {name}, which is skipped")).take(MOST_NAMED),
        );
        warnings.extend(passed_over.iter().take(MOST_NAMED).map(PassedOver::to_string));
        if passed_over.len() > MOST_NAMED {
            warnings.push(format!("{} more keys are passed over", passed_over.len() - MOST_NAMED));
        }
        Ok(Config { engine, entries, is_trusted: self.is_trusted, dry_breakers: None, passed_over, warnings })
    }

    fn sort(&self, engine: Engine, object: &[(String, Value)], path: &str, sorted: &mut Sorted) -> Result<(), Error> {
        let mut seen = HashSet::with_capacity(object.len());
        for (name, value) in object.iter().filter(|(_, value)| *value != Value::Null) {
            if !seen.insert(name) {
                return Err(Error::argument("a key", format!("{:?} twice", format!("{path}{name:.80}")), "given once"));
            }
            let (is_public, is_handled) = (samples_by(engine, name), self.handled.contains(name));
            let is_used = is_public || (self.is_trusted && is_common(name));
            match value {
                // The caller gets these from the config, whether or not it says that it does.
                _ if is_used && usual_name(name) == "stop" => {
                    let is_unheeded = !is_handled && *value != Value::List(Vec::new());
                    sorted.warnings.extend(
                        is_unheeded
                            .then(|| format!("{name} is text, which no request holds: match it with `stop_strings`")),
                    );
                    sorted.used.push(("stop".to_owned(), value.clone()));
                }
                _ if REPLY_KEYS.contains(&usual_name(name)) && is_idle(engine, name) => {
                    sorted.used.push((usual_name(name).to_owned(), value.clone()))
                }
                _ if is_handled => {}
                Value::Object(inner) if is_wrapper(name) && (is_public || self.is_trusted) => {
                    self.sort(engine, inner, &format!("{path}{name}."), sorted)?
                }
                _ if is_used && !is_wrapper(name) => {
                    lacked(name, value)
                        .map_or(Ok(()), |off| Err(unsupported(name, value, &format!("it must be {off}"))))?;
                    sorted.used.push((usual_name(name).to_owned(), value.clone()));
                }
                _ if is_idle(engine, name) => {}
                _ => pass_over(engine, path, (name, value), &mut sorted.passed_over),
            }
        }
        Ok(())
    }
}

fn pass_over(engine: Engine, path: &str, (name, value): (&str, &Value), passed_over: &mut Vec<PassedOver>) {
    // A long path would be copied for each key under it.
    let key = format!("{path:.200}{name}");
    match value {
        Value::Object(inner) if !inner.is_empty() => {
            let path = format!("{key:.199}.");
            inner.iter().for_each(|(name, value)| pass_over(engine, &path, (name, value), passed_over))
        }
        _ => {
            let nearest = (passed_over.len() < MOST_NAMED).then(|| nearest(engine, name)).flatten();
            passed_over.push(PassedOver { key, nearest });
        }
    }
}

/// Among the keys that a file for this engine may use. Another engine's own key is no slip for one of them.
fn nearest(engine: Engine, name: &str) -> Option<&'static str> {
    let every_key = || Engine::ALL.iter().flat_map(|&other| sampling_keys(other));
    let letters = |key: &str| format!("{key:.40}").replace(['_', '-', ' '], "").to_ascii_lowercase();
    let own = letters(name);
    let likeness = |known: &str| (100.0 * strsim::jaro_winkler(&own, &letters(known))) as u32;
    let usable = every_key().filter(|known| samples_by(engine, known) || is_common(known));
    usable
        .max_by_key(|known| likeness(known))
        .filter(|known| likeness(known) >= 82 && every_key().all(|any| any != name))
}
