//! What a body means to vLLM, SGLang and Ollama beyond its plain keys, and how every engine ends an output.

use super::entries::{Entries, some_tokens};
use super::{llama_cpp, unsupported};
use crate::api::fields::Class;
use crate::api::validate::Rules;
use crate::limits::MAX_BEAMS;
use crate::{Engine, Error, Mask, Request};

pub fn interpret(engine: Engine, entries: &Entries, request: &mut Request) -> Result<(), Error> {
    match engine {
        Engine::Ollama => {
            llama_cpp::clamp(request);
            request.mirostat_tau.take_if(|_| entries.field("mirostat", 0).is_none());
        }
        Engine::Vllm => {
            request.logit_bias.iter_mut().for_each(|(_, bias)| *bias = bias.clamp(-100.0, 100.0));
            if request.temperature > 0.0 {
                request.temperature = request.temperature.max(0.01);
            }
        }
        Engine::SgLang if (0.0..1e-6).contains(&request.temperature) => request.temperature = 0.0,
        _ => {}
    }
    if entries.is("use_beam_search", true)? {
        // The search goes by raw logprobs.
        let is_edit = |class: Class, name: &str| class == Class::Edit && name != "mask";
        let edit = Request::FIELDS.iter().find(|own| is_edit(own.traits.class, own.name) && !(own.is_default)(request));
        edit.map_or(Ok(()), |edit| Err(unsupported(edit.name, "given", "vLLM's search passes over it")))?;
        (request.beams, request.temperature) = (entries.outputs(MAX_BEAMS)?, 0.0);
    }
    Ok(())
}

/// The model's end tokens, and the body's own.
pub fn add_stop_tokens(engine: Engine, entries: &Entries, request: &mut Request, vocab: u32) -> Result<(), Error> {
    let ends = entries.end_tokens(vocab)?;
    let given = entries.read("stop_token_ids", vocab, some_tokens)?.unwrap_or_default();
    if !entries.is("ignore_eos", true)? {
        request.stop_tokens.extend(ends.into_iter().chain(given));
        return Ok(());
    }
    match engine {
        Engine::LlamaCpp if ends.is_empty() => {
            return Err(unsupported(
                "ignore_eos",
                true,
                "give the model's file, or ban its end tokens with logit_bias",
            ));
        }
        Engine::LlamaCpp => {
            request.logit_bias.retain(|(token, _)| !ends.contains(token));
            let ends = std::collections::BTreeSet::from_iter(ends);
            request.logit_bias.extend(ends.into_iter().map(|token| (token, f32::NEG_INFINITY)));
        }
        Engine::SgLang => {
            request.early_bans.extend(ends.into_iter().chain(given));
            return Ok(());
        }
        Engine::Vllm => request.early_bans.extend(ends),
        _ => {}
    }
    request.stop_tokens.extend(given);
    Ok(())
}

/// Says what the engine means by the settings that are on in the end.
pub fn settle(
    engine: Engine,
    entries: &Entries,
    request: &mut Request,
    vocab: u32,
    is_overridden: impl Fn(&str) -> bool,
) {
    let is_left = |key: &'static str| !is_overridden(key) && entries.field(key, 0).is_none();
    let subtracts = request.frequency_penalty != 0.0 || request.presence_penalty != 0.0;
    let scales = request.repetition_penalty != 1.0;
    match engine {
        Engine::LlamaCpp | Engine::Ollama => {
            request.frequency_counts_prompt |= subtracts && is_left("frequency_counts_prompt");
            if request.dynatemp_range > 0.0 && is_left("dynatemp_tokens") {
                request.dynatemp_tokens = llama_cpp::listed_at_the_temperature(request, vocab);
            }
        }
        Engine::SgLang => {
            request.repetition_skips_prompt |= scales && is_left("repetition_skips_prompt");
            request.repetition_last |= scales && subtracts && is_left("repetition_last");
            request.bias_last |= scales && !request.logit_bias.is_empty() && is_left("bias_last");
            if request.top_logprobs.is_some() && ["final_logprobs", "edited_logprobs"].into_iter().all(is_left) {
                request.edited_logprobs = true;
                request.logprobs_temperature = if request.temperature > 0.0 { request.temperature } else { 1.0 };
            }
        }
        _ => {}
    }
}

/// A client's request is valid, and can give a token.
pub fn must_be_servable(request: &mut Request, vocab: u32) -> Result<(), Error> {
    let rules = Rules(0);
    let allows_none = matches!(&request.mask, Some(Mask::Words(words)) if words.iter().all(|&word| word == 0));
    rules.require(!allows_none, "allowed_token_ids", "empty", "given a token, or absent")?;
    let (least, most) = (request.min_tokens, request.max_tokens.unwrap_or(u32::MAX));
    rules.require(least <= most, "min_tokens", least, format_args!("at most max_tokens, {most}"))?;
    // The server is to give it a seed.
    let seed = request.seed.replace(0);
    let outcome = request.validate(vocab);
    request.seed = seed;
    outcome
}
