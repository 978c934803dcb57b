//! What a request to llama.cpp's server means beyond its plain keys.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use super::entries::Entries;
use super::unsupported;
use super::value::{Field, Value};
use crate::api::error::at_most;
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
    AdaptiveP,
}

/// Each has a name and a letter.
const LINKS: [(&str, char, Link); 10] = [
    ("penalties", 'e', Link::Penalties),
    ("dry", 'd', Link::Dry),
    ("top_n_sigma", 's', Link::Stage(Stage::TopNSigma)),
    ("top_k", 'k', Link::Stage(Stage::TopK)),
    ("typ_p", 'y', Link::Stage(Stage::TypicalP)),
    ("top_p", 'p', Link::Stage(Stage::TopP)),
    ("min_p", 'm', Link::Stage(Stage::MinP)),
    ("xtc", 'x', Link::Stage(Stage::Xtc)),
    ("temperature", 't', Link::Stage(Stage::Temperature)),
    ("adaptive_p", 'a', Link::AdaptiveP),
];

/// The name in `LINKS` for any that the server takes, without its underscores.
fn usual_name(word: &Value) -> Option<String> {
    let Value::Text(word) = word else { return None };
    let word = word.replace(['-', '_'], "").to_ascii_lowercase();
    Some(match word.as_str() {
        "nucleus" => "topp".to_owned(),
        "temp" => "temperature".to_owned(),
        "typ" | "typical" | "typicalp" => "typp".to_owned(),
        _ => word,
    })
}

fn link(word: &Value) -> Option<Link> {
    let usual = usual_name(word)?;
    LINKS.iter().find(|(name, ..)| usual == name.replace('_', "")).map(|&(.., link)| link)
}

/// Text has a letter for each.
fn words_of(field: Field<'_>) -> Result<Vec<Value>, Error> {
    let names = LINKS.iter().map(|&(name, letter, _)| (name, letter)).chain([("infill", 'i')]);
    let word = |letter: char| names.clone().find(|own| own.1 == letter).map_or(letter.into(), |own| own.0.to_owned());
    match field.value {
        Value::Text(letters) => Ok(letters.chars().map(word).map(Value::Text).collect()),
        _ => field.list(|entry| entry.text().map(Value::Text)),
    }
}

/// The server skips a name that it does not know.
pub fn skipped_samplers(entries: &Entries) -> impl Iterator<Item = Value> {
    entries.read("samplers", 0, words_of).into_iter().flatten().flatten().filter(|word| link(word).is_none())
}

/// The server's default chain has no adaptive-p, so a target alone does nothing.
pub fn lacks_adaptive_p(entries: &Entries) -> bool {
    !entries.read("samplers", 0, chain).into_iter().flatten().flatten().any(|link| link == Link::AdaptiveP)
}

fn chain(field: Field<'_>) -> Result<Vec<Link>, Error> {
    let words = words_of(field)?;
    if words.iter().filter_map(usual_name).any(|name| name == "infill") {
        return Err(unsupported("samplers", "given infill", "leave it out"));
    }
    Ok(words.iter().filter_map(link).collect())
}

/// It and Ollama take a setting beyond its range as the nearest within.
pub fn clamp(request: &mut Request) {
    for off_if_negative in [&mut request.temperature, &mut request.top_n_sigma, &mut request.dynatemp_range] {
        *off_if_negative = off_if_negative.clamp(0.0, f32::INFINITY);
    }
    let Request { top_p, min_p, typical_p, xtc_probability, xtc_threshold, .. } = request;
    [top_p, min_p, typical_p, xtc_probability, xtc_threshold]
        .into_iter()
        .for_each(|share| *share = share.clamp(0.0, 1.0));
}

pub fn interpret(entries: &Entries, request: &mut Request) -> Result<(), Error> {
    // The server has no such key, and its default chain ends with the temperature.
    request.temperature_last = false;
    request.seed = request.seed.filter(|&seed| seed != u64::from(u32::MAX));
    clamp(request);
    if request.dry_base < 1.0 {
        request.dry_base = defaults().dry_base;
    }
    let adapts = !lacks_adaptive_p(entries);
    request.adaptive_target = request.adaptive_target.filter(|&target| adapts && target >= 0.0).map(|own| own.min(1.0));
    request.adaptive_decay = request.adaptive_decay.clamp(0.0, 0.99);
    let mut biases = BTreeMap::new();
    request.logit_bias.iter().for_each(|&(token, bias)| *biases.entry(token).or_insert(0.0) += bias);
    request.logit_bias = biases.into_iter().collect();

    // Mirostat takes the place of the whole chain, but for a fixed temperature.
    let has_mirostat = entries.read("mirostat", 0, Field::real)? == Some(2.0);
    request.mirostat_tau.take_if(|_| !has_mirostat);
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
            // The server moves it to the end.
            Link::AdaptiveP => None,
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
            Link::Stage(stage) => stage.turn_off(request),
            Link::AdaptiveP => request.adaptive_target = None,
        }
    }
}

/// Every token whose text holds a breaker, and every one that ends in the start of one, with the tokens of its rest.
pub fn breakers(entries: &Entries, tokens: &[impl AsRef<[u8]>]) -> Result<Breakers, Error> {
    // Each takes a pass over the vocabulary. The server cuts them to this length too.
    const MOST: u64 = 256;
    const LONGEST: usize = 40;
    let given = entries.read("dry_sequence_breakers", 0, |field| field.list(Field::text))?;
    let texts = given.unwrap_or_else(|| ["\n", ":", "\"", "*"].map(str::to_owned).into());
    at_most("entries of dry_sequence_breakers", texts.len() as u64, MOST)?;

    let (mut sequences, ids) = (Vec::new(), LazyCell::new(|| tokens.iter().map(AsRef::as_ref).zip(0..).collect()));
    for breaker in texts.iter().map(|text| &text.as_bytes()[..text.len().min(LONGEST)]).filter(|text| !text.is_empty())
    {
        let rests =
            Vec::from_iter((1..breaker.len()).filter_map(|cut| Some((&breaker[..cut], spell(&breaker[cut..], &ids)?))));
        for (id, token) in (0..).zip(tokens.iter().map(AsRef::as_ref)) {
            if token.windows(breaker.len()).any(|part| part == breaker) {
                sequences.push(vec![id]);
            } else {
                let begun = rests.iter().filter(|(start, _)| token.ends_with(start));
                sequences.extend(begun.map(|(_, rest)| [&[id], rest.as_slice()].concat()));
            }
        }
    }
    sequences.sort_unstable();
    sequences.dedup();
    Breakers::new(sequences)
}

/// The text as the longest token that fits, again and again.
fn spell(mut text: &[u8], ids: &HashMap<&[u8], u32>) -> Option<Vec<u32>> {
    let mut spelled = Vec::new();
    while !text.is_empty() {
        let (length, id) = (1..=text.len()).rev().find_map(|length| Some((length, *ids.get(&text[..length])?)))?;
        spelled.push(id);
        text = &text[length..];
    }
    Some(spelled)
}

/// They are text, which means nothing without the tokens' bytes.
pub fn must_have_breakers(entries: &Entries, request: &Request, has_history: bool) -> Result<(), Error> {
    let breakers = entries.field("dry_sequence_breakers", 0);
    let has_breakers = breakers.is_none_or(|given| *given.value != Value::List(Vec::new()));
    if has_history && has_breakers && request.dry_reach() > 0 && request.dry_breakers.is_none() {
        let value = breakers.map_or("its default text", |_| "text");
        return Err(unsupported("dry_sequence_breakers", value, "give the tokenizer, or dry_breakers as ids"));
    }
    Ok(())
}

/// Top-n-sigma and the bans leave their tokens in its list, where a dynamic temperature counts them. Top-k cuts the list
/// to its length. After another filter the list is the survivors, for which this gives zero, or as long as `min_keep`.
pub fn listed_at_the_temperature(request: &Request, vocab: u32) -> u32 {
    let earlier = request.stages_given(vocab, false).take_while(|&stage| stage != Stage::Temperature);
    earlier.fold(vocab, |listed, stage| match stage {
        Stage::TopNSigma => listed,
        Stage::TopK => listed.min(request.top_k),
        Stage::TopP | Stage::MinP | Stage::TypicalP => listed.min(request.min_keep),
        _ => 0,
    })
}
