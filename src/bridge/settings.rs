//! The settings reader and the stop-string matcher, for the settings entry.

use bytemuck::cast_slice;
use serde::Deserialize;

use crate::api::{Error, Request, Stage, StopStrings};
use crate::bridge::Span;
use crate::bridge::replies::{Reply, object};
use crate::bridge::{Entry, Kept};
use crate::settings::{Config, Reader, Settings};

/// JavaScript chooses the id of whatever is kept.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    /// The call's text is the file.
    Read(u32, ReadAs),
    /// The config and the vocabulary. The call's text is the overrides.
    Request(u32, u32),
    /// A config's matcher, and that config.
    StopsOf(u32, u32),
    /// With `min_tokens`.
    Stops(u32, Vec<String>, u32),
    /// A token, and its length in bytes.
    Push(u32, Span, usize),
    Flush(u32),
    Forget(u32),
}

#[derive(Deserialize)]
pub struct ReadAs {
    engine: Option<String>,
    untrusted: bool,
    handling: Vec<String>,
    /// The bytes of all tokens, and where each ends.
    tokens: Option<(Span, Span)>,
}

#[derive(Default)]
pub struct Core {
    configs: Kept<Config>,
    matchers: Kept<StopStrings>,
}

/// JavaScript forgets only what it can no longer name.
const KEPT: &str = "the id is in use";

impl Entry for Core {
    type Call = Call;

    fn call(&mut self, call: Call, text: &str, words: &[u32]) -> Result<Reply, Error> {
        Ok(match call {
            Call::Read(id, how) => {
                let config = how.read(text, words)?;
                described(self.configs.entry(id).or_insert(config))
            }
            Call::Request(id, vocab) => Reply::of(request(&self.configs[&id], text, vocab)?),
            Call::StopsOf(id, config) => self.keep(id, self.configs.get(&config).expect(KEPT).stop_strings()?),
            Call::Stops(id, strings, least) => self.keep(id, StopStrings::new(strings)?.min_tokens(least)),
            Call::Push(id, token, length) => {
                let emitted = self.matchers.get_mut(&id).expect(KEPT).push(&cast_slice(token.of(words))[..length]);
                Reply::of(object! { text: emitted.text, stop: emitted.stop })
            }
            Call::Flush(id) => Reply::of(self.matchers.get_mut(&id).expect(KEPT).flush()),
            Call::Forget(id) => {
                drop((self.configs.remove(&id), self.matchers.remove(&id)));
                Reply::of(())
            }
        })
    }
}

impl Core {
    /// Replies whether it is empty.
    fn keep(&mut self, id: u32, matcher: StopStrings) -> Reply {
        Reply::of(self.matchers.entry(id).or_insert(matcher).is_empty())
    }
}

impl ReadAs {
    fn read(self, text: &str, words: &[u32]) -> Result<Config, Error> {
        let reader = match (self.engine.map(|name| name.parse()).transpose()?, self.untrusted) {
            (engine, false) => Reader::new(engine),
            (Some(engine), true) => Reader::untrusted(engine),
            (None, true) => return Err(Error::argument("engine", "missing", "given for an untrusted body")),
        };
        let config = reader.handling(self.handling).read(text)?;
        let Some((bytes, ends)) = self.tokens else { return Ok(config) };
        let (bytes, ends): (&[u8], _) = (cast_slice(bytes.of(words)), ends.of(words));
        let starts = std::iter::once(&0).chain(ends);
        Ok(config.spelled(&Vec::from_iter(starts.zip(ends).map(|(&start, &end)| &bytes[start as usize..end as usize]))))
    }
}

fn described(config: &Config) -> Reply {
    let passed_over = config.passed_over().iter().map(|own| object! { key: &own.key, nearest: own.nearest });
    Reply::of(object! {
        engine: config.engine().name(),
        warnings: config.warnings(),
        passed_over: Vec::from_iter(passed_over),
    })
}

/// It is validated here, where an error can still spell a key as the file does.
fn request(config: &Config, overrides: &str, vocab: u32) -> Result<Request, Error> {
    let read = config.request(&[&Settings::from_json(overrides)?], vocab);
    let valid = read.and_then(|request| request.clone().seed(0).validate(vocab).map(|()| request));
    let valid = valid.map(|mut request| {
        // The default order is left unsaid, so that a caller may add `temperatureLast`.
        request.order.take_if(|order| order == Stage::ALL);
        // A search holds its own prompt.
        if request.beams > 0 { request.prompt([]) } else { request }
    });
    valid.map_err(|error| match error {
        Error::InvalidRequest { field, value, expected, .. } => Error::argument(field, value, expected),
        other => other,
    })
}
