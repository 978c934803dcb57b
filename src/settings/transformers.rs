//! What a `generation_config.json` means beyond its plain keys.

use super::entries::{Entries, some_tokens};
use super::keys::Key;
use super::value::Field;
use crate::{Error, Mask, Request};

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

/// Its lengths count the prompt, and some of its rules hold at one position only. `is_set` says what
/// the caller has overridden.
pub fn follow_history(
    entries: &Entries,
    request: &mut Request,
    vocab: u32,
    is_set: impl Fn(Key) -> bool,
) -> Result<(), Error> {
    let (prompt, output) = (request.prompt.len() as u32, request.output.len() as u32);
    let beyond_prompt = |whole: &'static str, new: &'static str, key: Key| {
        let length = entries.read(whole, vocab, |field| field.count(u32::MAX))?;
        let holds = !is_set(key) && entries.field(new, vocab).is_none();
        Ok::<_, Error>(length.filter(|_| holds).map(|length| length.saturating_sub(prompt)))
    };
    request.min_tokens = beyond_prompt("min_length", "min_new_tokens", Key::min_tokens)?.unwrap_or(request.min_tokens);
    request.max_tokens = beyond_prompt("max_length", "max_new_tokens", Key::max_tokens)?.or(request.max_tokens);

    let forced_first = entries.read("forced_bos_token_id", vocab, some_tokens)?;
    let begins_at = u32::from(prompt == 1 && forced_first.is_some());
    let forced_last = entries.read("forced_eos_token_id", vocab, some_tokens)?;
    let forced_last = forced_last.filter(|_| request.max_tokens == Some(output + 1));
    if let Some(forced) = forced_last.or(forced_first.filter(|_| prompt + output == 1)) {
        request.min_tokens = request.min_tokens.min(output);
        request.mask = Some(Mask::allowing(forced));
    }
    let at_first = entries.read("begin_suppress_tokens", vocab, Field::tokens)?.filter(|_| output == begins_at);
    let suppressed = entries.read("suppress_tokens", vocab, Field::tokens)?.into_iter().chain(at_first).flatten();
    request.bad_words_ids.extend(suppressed.map(|token| vec![token]));
    Ok(())
}
