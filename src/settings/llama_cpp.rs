//! What a request to llama.cpp's server means beyond its plain keys.

use std::collections::BTreeMap;

use super::entries::Entries;
use super::value::{Field, Value};
use crate::{Breakers, Error, Request, Stage};

pub fn defaults() -> Request {
    Request::new(0).temperature(0.8).top_k(40).top_p(0.95).min_p(0.05).penalty_window(64).dry_window(64)
}

/// An entry of its `samplers`.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    Penalties,
    Dry,
    Stage(Stage),
}

/// Each has a name and a letter.
const LINKS: [(&str, char, Link); 9] = [
    ("penalties", 'e', Link::Penalties),
    ("dry", 'd', Link::Dry),
    ("top_n_sigma", 's', Link::Stage(Stage::TopNSigma)),
    ("top_k", 'k', Link::Stage(Stage::TopK)),
    ("typ_p", 'y', Link::Stage(Stage::TypicalP)),
    ("top_p", 'p', Link::Stage(Stage::TopP)),
    ("min_p", 'm', Link::Stage(Stage::MinP)),
    ("xtc", 'x', Link::Stage(Stage::Xtc)),
    ("temperature", 't', Link::Stage(Stage::Temperature)),
];

pub fn unsupported(key: &str, value: impl ToString, remedy: &str) -> Error {
    Error::Unsupported { key: key.to_owned(), value: value.to_string(), remedy: remedy.to_owned() }
}

/// The name in `LINKS` for any that the server takes.
fn usual_name(word: &Value) -> Option<String> {
    let Value::Text(word) = word else { return None };
    let word = word.replace('-', "_");
    Some(match word.as_str() {
        "nucleus" => "top_p".to_owned(),
        "temp" => "temperature".to_owned(),
        "typ" | "typical" | "typical_p" => "typ_p".to_owned(),
        _ => word,
    })
}

fn chain(field: Field<'_>) -> Result<Vec<Link>, Error> {
    let link = |word: &Value| {
        let is_named =
            |usual: String| LINKS.iter().find(|(name, letter, _)| usual == *name || usual.chars().eq([*letter]));
        let found = usual_name(word).and_then(is_named);
        let names = || LINKS.map(|(name, ..)| name).join(", ");
        found
            .map(|&(.., link)| link)
            .ok_or_else(|| unsupported("samplers", format!("given {word}"), &format!("it may list {}", names())))
    };
    match field.value {
        Value::Text(letters) => letters.chars().map(|letter| link(&Value::Text(letter.into()))).collect(),
        _ => field.list(|entry| link(entry.value)),
    }
}

pub fn interpret(entries: &Entries, request: &mut Request) -> Result<(), Error> {
    if entries.is("ignore_eos", true)? {
        return Err(unsupported("ignore_eos", true, "ban the model's end tokens with logit_bias"));
    }
    request.seed = request.seed.filter(|&seed| seed != u64::from(u32::MAX));
    for off_if_negative in [&mut request.temperature, &mut request.top_n_sigma] {
        *off_if_negative = off_if_negative.clamp(0.0, f32::INFINITY);
    }
    if request.dry_base < 1.0 {
        request.dry_base = defaults().dry_base;
    }
    let mut biases = BTreeMap::new();
    request.logit_bias.iter().for_each(|&(token, bias)| *biases.entry(token).or_insert(0.0) += bias);
    request.logit_bias = biases.into_iter().collect();

    // Mirostat takes the place of the whole chain, but for a fixed temperature.
    let has_mirostat = entries.read("mirostat", 0, Field::real)? == Some(2.0);
    request.mirostat_tau = has_mirostat.then(|| request.mirostat_tau.unwrap_or(5.0));
    if has_mirostat {
        request.dynatemp_range = 0.0;
        keep_only(&[Link::Stage(Stage::Temperature)], request);
    } else if let Some(chain) = entries.read("samplers", 0, chain)? {
        keep_only(&chain, request);
        let stages = chain.iter().filter_map(|link| if let Link::Stage(stage) = link { Some(*stage) } else { None });
        // Those that it leaves out are off, until a caller turns one on.
        let others = Stage::ALL.iter().copied().filter(|&stage| !chain.contains(&Link::Stage(stage)));
        request.order = Some(stages.chain(others).collect());
        let place = |link: &Link| match *link {
            Link::Penalties => (request.penalty_reach() > 0).then_some(0),
            Link::Dry => (request.dry_reach() > 0).then_some(1),
            Link::Stage(stage) => stage.is_on(request, u32::MAX).then_some(2),
        };
        if !chain.iter().filter_map(place).is_sorted() {
            return Err(unsupported("samplers", "in that order", "penalties must come first, and then dry"));
        }
    }
    Ok(())
}

fn keep_only(chain: &[Link], request: &mut Request) {
    for (.., link) in LINKS.iter().filter(|(.., link)| !chain.contains(link)) {
        match *link {
            Link::Penalties => {
                (request.repetition_penalty, request.frequency_penalty, request.presence_penalty) = (1.0, 0.0, 0.0)
            }
            Link::Dry => request.dry_multiplier = 0.0,
            Link::Stage(Stage::Temperature) => (request.temperature, request.dynatemp_range) = (1.0, 0.0),
            Link::Stage(stage) => stage.set(request, stage.setting(request).off),
        }
    }
}

/// Every token whose text holds one of the breakers.
pub fn breakers(entries: &Entries, tokens: &[impl AsRef<[u8]>]) -> Result<Breakers, Error> {
    let one_character = |entry: Field<'_>| match entry.value {
        Value::Text(text) if text.chars().count() == 1 => Ok(text.clone()),
        other => {
            Err(unsupported(entry.name, format!("given {other}"), "each must be one character; dry_breakers takes ids"))
        }
    };
    let given = entries.read("dry_sequence_breakers", 0, |field| field.list(one_character))?;
    let breakers = given.unwrap_or_else(|| ["\n", ":", "\"", "*"].map(str::to_owned).into());
    let holds = |token: &[u8], breaker: &String| token.windows(breaker.len()).any(|part| part == breaker.as_bytes());
    let breaking = (0..).zip(tokens).filter(|(_, token)| breakers.iter().any(|breaker| holds(token.as_ref(), breaker)));
    Breakers::new(breaking.map(|(id, _)| [id]))
}

pub fn follow_history(entries: &Entries, request: &mut Request) -> Result<(), Error> {
    let has_history = !request.prompt.is_empty() || !request.output.is_empty();
    let breakers = entries.field("dry_sequence_breakers", 0);
    let has_breakers = breakers.is_none_or(|given| *given.value != Value::List(Vec::new()));
    if has_history && has_breakers && request.dry_reach() > 0 && request.dry_breakers.is_none() {
        let value = breakers.map_or("its default text", |_| "text");
        return Err(unsupported("dry_sequence_breakers", value, "give the tokenizer, or dry_breakers as ids"));
    }
    // Its frequency and presence count the prompt, as ours do the output.
    if !request.prompt.is_empty() && (request.frequency_penalty != 0.0 || request.presence_penalty != 0.0) {
        if !request.stop_tokens.is_empty() || !request.stop_sequences.is_empty() {
            return Err(unsupported(
                "prompt",
                "penalised beside stop rules",
                "give it as output, or drop the stop rules",
            ));
        }
        request.max_tokens = request.max_tokens.map(|most| most.saturating_add(request.prompt.len() as u32));
        request.output.splice(..0, std::mem::take(&mut request.prompt));
    }
    Ok(())
}
