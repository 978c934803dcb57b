//! Requests from JSON: this crate's own keys, or another engine's file. The `serde` feature adds it.
//!
//! ```
//! use logit_sampler::settings::{Config, Settings};
//!
//! let request = Settings::from_json(r#"{"temperature": 0.7, "top_p": 0.9, "seed": 1}"#)?.request(50_257)?;
//! assert_eq!(request.top_p, 0.9);
//!
//! // A model's generation_config.json, under what a user asked for.
//! let config = Config::from_json(r#"{"do_sample": true, "eos_token_id": 2, "top_p": 0.8}"#, None)?;
//! let request = config.request(&[&Settings::from_json(r#"{"seed": 7}"#)?], 50_257)?;
//! assert_eq!((request.top_k, request.top_p, request.seed), (50, 0.8, Some(7)));
//! # Ok::<(), logit_sampler::Error>(())
//! ```
//!
//! A server admits its clients' bodies through a [`Model`]. The keys are the fields of [`Request`], and `docs/engines.md`
//! says what each engine's mean. A request that is left without a seed or a uniform needs one before it is drawn.

mod config;
mod dialects;
mod entries;
mod guess;
mod keys;
mod llama_cpp;
mod model;
mod reader;
mod servers;
mod transformers;
mod value;
mod whisper;
mod writer;

pub use config::Config;
use keys::Key;
pub use model::{Admitted, Model};
pub use reader::{PassedOver, Reader};
use serde::de::{Deserialize, Deserializer, Error as _};
use value::{Field, Value};

use crate::{Error, Request, Stage};

impl Stage {
    fn turn_off(self, request: &mut Request) {
        self.set(request, self.setting(Request::default_ref()));
    }
}

fn unsupported(key: &str, value: impl ToString, remedy: &str) -> Error {
    Error::Unsupported { key: key.to_owned(), value: value.to_string(), remedy: remedy.to_owned() }
}

/// Some of a request's fields, by the keys of a request file.
///
/// Its own parser also takes Python's `-Infinity`. It implements [`Deserialize`] for any format that
/// describes itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// In the order in which they apply.
    entries: Vec<(Key, Value)>,
}

impl Settings {
    /// Reads one JSON object.
    ///
    /// # Errors
    ///
    /// [`Error::Syntax`], or a key that is unknown or comes twice.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        Self::from_value(Value::parse(text)?)
    }

    /// Reads a JSON array, and gives each of its objects or what is wrong with it.
    ///
    /// # Errors
    ///
    /// If the text is no JSON array.
    pub fn from_json_array(text: &str) -> Result<impl ExactSizeIterator<Item = Result<Self, Error>>, Error> {
        match Value::parse(text)? {
            Value::List(items) => Ok(items.into_iter().map(Self::from_value)),
            other => Err(Error::argument("the list of requests", other, "a JSON array")),
        }
    }

    fn from_value(value: Value) -> Result<Self, Error> {
        let mut settings = Self::default();
        for (name, value) in value.into_entries("a request")? {
            settings.add(Key::named(&name)?, value)?;
        }
        Ok(settings)
    }

    /// `null` is as good as absent.
    fn add(&mut self, key: Key, value: Value) -> Result<(), Error> {
        match self.entries.binary_search_by_key(&key, |&(key, _)| key) {
            _ if value == Value::Null => {}
            Ok(_) => return Err(Error::argument(key.name(), "given twice", "given once")),
            Err(place) => self.entries.insert(place, (key, value)),
        }
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        debug_assert!(Key::find(name).is_some());
        self.entries.iter().any(|(key, _)| key.name() == name)
    }

    /// Whether they set nothing.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Overwrites the fields that they set, and leaves the rest.
    ///
    /// # Errors
    ///
    /// If a value is of the wrong kind, or a count or an id is out of range. [`Request::validate`]
    /// checks the rest.
    pub fn apply(&self, request: &mut Request, vocab: u32) -> Result<(), Error> {
        if self.has("uniform") && self.has("seed") {
            return Err(Error::argument("the draw", "given a uniform and a seed", "given uniform or seed, not both"));
        }
        self.set_each(request, vocab)
    }

    fn set_each(&self, request: &mut Request, vocab: u32) -> Result<(), Error> {
        self.entries.iter().try_for_each(|(key, value)| key.set(request, Field { name: key.name(), value, vocab }))
    }

    /// A request with these settings, and every other field at its default.
    ///
    /// # Errors
    ///
    /// As [`apply`](Self::apply).
    pub fn request(&self, vocab: u32) -> Result<Request, Error> {
        let mut request = Request::new(0);
        self.apply(&mut request, vocab).map(|()| request)
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_value(Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
