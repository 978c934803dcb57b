//! What a `generation_config.json` means beyond its plain keys.

use std::collections::HashSet;

use super::entries::{Entries, some_tokens};
use super::keys::Key;
use super::value::{Field, Value};
use super::whisper::AtPosition;
use super::{Settings, unsupported, whisper};
use crate::api::error::at_most;
use crate::limits::MAX_POSITIONS;
use crate::{Error, Request, Stage};

pub fn defaults() -> Request {
    Request::new(0).top_k(50)
}

pub fn interpret(entries: &Entries, request: &mut Request, samples: bool, vocab: u32) -> Result<(), Error> {
    if !samples {
        request.temperature = 0.0;
    }
    for cutoff in [&mut request.epsilon_cutoff, &mut request.eta_cutoff].into_iter().filter(|cutoff| **cutoff >= 1.0) {
        *cutoff = 0.0;
    }
    let ends = entries.end_tokens(vocab)?;
    request.bad_words_ids.retain(|ids| !matches!(ids[..], [token] if ends.contains(&token)));
    // It makes a dictionary of them, so the last of each stands.
    let mut seen = HashSet::new();
    request.sequence_bias.reverse();
    request.sequence_bias.retain(|(ids, _)| seen.insert(ids.clone()));
    request.sequence_bias.reverse();
    Ok(())
}

/// One beam is no search.
fn beams(entries: &Entries) -> Result<Option<u32>, Error> {
    Ok(entries.read("num_beams", 0, |field| field.count(u32::MAX))?.filter(|&beams| beams > 1))
}

/// A file's settings for a search count only if there is one, and its filters only if it samples.
pub fn follow_beams(
    entries: &Entries,
    request: &mut Request,
    vocab: u32,
    overrides: &[&Settings],
) -> Result<(), Error> {
    let own = beams(entries)?;
    let mut asked = Request::new(0).beams(own.unwrap_or(request.beams));
    overrides
        .iter()
        .filter(|settings| settings.has("beams"))
        .try_for_each(|settings| settings.apply(&mut asked, vocab))?;
    request.beams = asked.beams;
    if request.beams == 0 {
        return Ok(());
    }
    if entries.is("do_sample", true)? {
        return Err(unsupported("do_sample", true, "a beam search does not sample, so it must be false"));
    }
    for key in ["length_penalty", "early_stopping"] {
        entries.field(key, vocab).map_or(Ok(()), |field| Key::named(key)?.set(request, field))?;
    }
    request.renormalize |= entries.is("renormalize_logits", true)?;
    if request.temperature == 0.0 {
        let filters = Stage::ALL.iter().filter(|&&stage| stage != Stage::Temperature);
        filters.for_each(|stage| stage.turn_off(request));
    }
    Ok(())
}

/// Its guidance works on logprobs or comes last, and a repetition penalty tells either from ours.
pub fn settle(request: &Request) -> Result<(), Error> {
    match request.guidance().filter(|_| request.repetition_penalty != 1.0) {
        Some((_, scale)) => Err(unsupported("guidance_scale", scale, "turn it or repetition_penalty off")),
        None => Ok(()),
    }
}

/// Its lengths count the prompt, and some of its rules hold at one position only. `is_set` says which of our keys
/// the file or the caller has given.
pub fn follow_history(
    entries: &Entries,
    request: &mut Request,
    prompt: u32,
    vocab: u32,
    is_set: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    // A decoder starts from that token, even if the caller gives none.
    let start = entries.read("decoder_start_token_id", vocab, Field::any_id)?;
    request.start_token = request.start_token.or(start.filter(|_| prompt == 0));
    let prompt = prompt.max(request.start_token.is_some().into());
    let beyond_prompt = |whole: &'static str, new: &'static str, key: &str| {
        let length = entries.read(whole, vocab, |field| field.count(u32::MAX))?;
        let holds = length.is_some() && !is_set(key) && entries.field(new, vocab).is_none();
        Ok::<_, Error>(length.filter(|_| holds).map(|length| length.saturating_sub(prompt)))
    };
    request.min_tokens = beyond_prompt("min_length", "min_new_tokens", "min_tokens")?.unwrap_or(request.min_tokens);
    request.max_tokens = beyond_prompt("max_length", "max_new_tokens", "max_tokens")?.or(request.max_tokens);

    whisper::follow_timestamps(entries, request, vocab)?;
    let mut opening = listed_opening(entries, vocab)?;
    whisper::open(entries, request.timestamp_begin.is_some(), &mut opening, vocab)?;
    // The file counts positions from the start of the prompt, which may hold some of them already.
    let opening =
        Vec::from_iter(opening.into_iter().filter_map(|(at, tokens)| Some((at.checked_sub(prompt)?, tokens))));
    if request.timestamp_begin.is_some() && !opening.is_empty() {
        return Err(unsupported("forced_decoder_ids", "past the prompt beside timestamps", "give them as the prompt"));
    }
    if entries.field("lang_to_id", 0).is_some() && opening.iter().any(|(_, tokens)| tokens.len() > 1) {
        if request.beams > 0 {
            return Err(unsupported("language", "missing", "a search needs it, in the file or the prompt"));
        }
        request.forced_keep_logits = true;
    }
    let first_free = opening.iter().map(|(position, _)| position + 1).max().unwrap_or(0);
    let last = request.max_tokens.and_then(|most| most.checked_sub(1));
    let forced_last = last.zip(entries.read("forced_eos_token_id", vocab, some_tokens)?);
    add_positions(&mut request.forced_tokens, forced_last.into_iter().chain(opening));
    let banned_first = entries.read("begin_suppress_tokens", vocab, Field::tokens)?;
    add_positions(&mut request.banned_tokens, banned_first.map(|tokens| (first_free, tokens)));

    let suppressed = entries.read("suppress_tokens", vocab, Field::tokens)?.into_iter().flatten();
    request.bad_words_ids.extend(suppressed.map(|token| vec![token]));
    Ok(())
}

/// The first entry for a position stands.
fn add_positions(entries: &mut Vec<AtPosition>, more: impl IntoIterator<Item = AtPosition>) {
    for (position, tokens) in more {
        if !tokens.is_empty() && entries.iter().all(|(taken, _)| *taken != position) {
            entries.push((position, tokens));
        }
    }
}

/// A position with no token is left to the model.
fn listed_opening(entries: &Entries, vocab: u32) -> Result<Vec<AtPosition>, Error> {
    let entry = |entry: Field<'_>| {
        let (position, token) = entry.pair("[position, id]")?;
        let tokens = if *token.value == Value::Null { Vec::new() } else { vec![token.token()?] };
        Ok((position.count(u32::MAX - 3)?, tokens))
    };
    let mut listed = entries.read("forced_decoder_ids", vocab, |field| field.list(entry))?.unwrap_or_default();
    at_most("entries of forced_decoder_ids", listed.len() as u64, MAX_POSITIONS.into())?;
    listed.extend(entries.read("forced_bos_token_id", vocab, some_tokens)?.map(|tokens| (1, tokens)));
    Ok(listed)
}
