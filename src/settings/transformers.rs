//! What a `generation_config.json` means beyond its plain keys.

use super::entries::{Entries, some_tokens};
use super::keys::Key;
use super::value::{Field, Value};
use super::{Settings, unsupported};
use crate::{Error, Request, Stage};

pub fn defaults() -> Request {
    Request::new(0).top_k(50)
}

pub fn interpret(entries: &Entries, request: &mut Request, vocab: u32) -> Result<(), Error> {
    if !entries.is("do_sample", true)? {
        request.temperature = 0.0;
    }
    let ends = entries.read("eos_token_id", vocab, some_tokens)?.unwrap_or_default();
    request.bad_words_ids.retain(|ids| !matches!(ids[..], [token] if ends.contains(&token)));
    Ok(())
}

/// One beam is no search.
pub fn beams(entries: &Entries) -> Result<Option<u32>, Error> {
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

/// Its lengths count the prompt, and some of its rules hold at one position only. `is_set` says what
/// the caller has overridden.
pub fn follow_history(
    entries: &Entries,
    request: &mut Request,
    vocab: u32,
    is_set: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    // A decoder starts from that token, even if the caller gives none.
    let prompt = (request.prompt.len() as u32).max(entries.field("decoder_start_token_id", vocab).is_some().into());
    let beyond_prompt = |whole: &'static str, new: &'static str, key: &str| {
        let length = entries.read(whole, vocab, |field| field.count(u32::MAX))?;
        let holds = !is_set(key) && entries.field(new, vocab).is_none();
        Ok::<_, Error>(length.filter(|_| holds).map(|length| length.saturating_sub(prompt)))
    };
    request.min_tokens = beyond_prompt("min_length", "min_new_tokens", "min_tokens")?.unwrap_or(request.min_tokens);
    request.max_tokens = beyond_prompt("max_length", "max_new_tokens", "max_tokens")?.or(request.max_tokens);

    let forced_first = forced_at_the_start(entries, prompt, vocab)?;
    follow_timestamps(entries, request, vocab)?;
    if request.timestamp_begin.is_some() && !forced_first.is_empty() {
        return Err(unsupported("forced_decoder_ids", "past the prompt beside timestamps", "give them as the prompt"));
    }
    let first_free = forced_first.iter().map(|(position, _)| position + 1).max().unwrap_or(0);
    let last = request.max_tokens.and_then(|most| most.checked_sub(1));
    let forced_last = last.zip(entries.read("forced_eos_token_id", vocab, some_tokens)?);
    add_positions(&mut request.forced_tokens, forced_last.into_iter().chain(forced_first));
    let banned_first = entries.read("begin_suppress_tokens", vocab, Field::tokens)?;
    add_positions(&mut request.banned_tokens, banned_first.map(|tokens| (first_free, tokens)));

    let suppressed = entries.read("suppress_tokens", vocab, Field::tokens)?.into_iter().flatten();
    request.bad_words_ids.extend(suppressed.map(|token| vec![token]));
    Ok(())
}

type AtPosition = (u32, Vec<u32>);

/// The first entry for a position stands.
fn add_positions(entries: &mut Vec<AtPosition>, more: impl IntoIterator<Item = AtPosition>) {
    for (position, tokens) in more {
        if !tokens.is_empty() && entries.iter().all(|(taken, _)| *taken != position) {
            entries.push((position, tokens));
        }
    }
}

/// The file counts positions from the start of the prompt, which may hold some of them already.
fn forced_at_the_start(entries: &Entries, prompt: u32, vocab: u32) -> Result<Vec<AtPosition>, Error> {
    let entry = |entry: Field<'_>| {
        let (position, token) = entry.pair("[position, id]")?;
        let left_to_the_model = *token.value == Value::Null;
        Ok((position.count(u32::MAX - 1)?, if left_to_the_model { Vec::new() } else { vec![token.token()?] }))
    };
    let listed = entries.read("forced_decoder_ids", vocab, |field| field.list(entry))?.unwrap_or_default();
    let first = entries.read("forced_bos_token_id", vocab, some_tokens)?.map(|tokens| (1, tokens));
    Ok(listed.into_iter().chain(first).filter_map(|(at, tokens)| Some((at.checked_sub(prompt)?, tokens))).collect())
}

/// Whisper's rules are on if the file or the caller says so, and the file gives their other numbers.
fn follow_timestamps(entries: &Entries, request: &mut Request, vocab: u32) -> Result<(), Error> {
    if entries.is("return_timestamps", true)? && request.timestamp_begin.is_none() {
        let none = entries.read("no_timestamps_token_id", vocab, Field::token)?;
        let missing = || unsupported("return_timestamps", true, "give no_timestamps_token_id too");
        request.timestamp_begin = Some(none.ok_or_else(missing)? + 1);
    }
    if request.timestamp_begin.is_some() {
        let ends = entries.read("eos_token_id", vocab, some_tokens)?.unwrap_or_default();
        request.timestamp_eot = request.timestamp_eot.or(ends.first().copied());
        let latest = entries.read("max_initial_timestamp_index", vocab, Field::limit)?.flatten();
        request.max_initial_timestamp = request.max_initial_timestamp.or(latest);
    }
    Ok(())
}
