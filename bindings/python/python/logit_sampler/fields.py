# Generated from src/api/request.rs by tests/generated.rs.
# fmt: off

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import NDArray

Ids: TypeAlias = Sequence[int] | NDArray[Any]
Stage: TypeAlias = Literal["temperature", "top_n_sigma", "top_h", "top_k", "top_p", "min_p", "top_a", "typical_p", "epsilon_cutoff", "eta_cutoff", "xtc"]
Engine: TypeAlias = Literal["transformers", "llama.cpp", "vllm", "openai", "ollama", "sglang"]


class Request(TypedDict, total=False):
    """The keys of a request, in the order in which they apply. `None` is as good as absent.

    row: The row of logits. Several requests may name one row.
    guidance_row: The unconditional row u of the same logits. Before every edit, the request's own row c becomes u + `guidance_scale` × (c − u). With drafts, both rows move on together.
    guidance_scale: Any finite value, given together with `guidance_row`. One is off.
    logit_bias: (token, value) pairs to add to the logits. Negative infinity bans the token.
    sequence_bias: (ids, value) pairs. If the history ends with all but the last id, the value is added to that last token. Entries add up, and a single id always applies.
    bad_words_ids: As `sequence_bias`, but the last id is banned.
    repetition_penalty: For each distinct token of the history, divides a positive logit and multiplies any other. The default is 1.
    frequency_penalty: Subtracted from a logit once for each time that its token was output.
    presence_penalty: Subtracted from a logit if its token was output at all.
    repetition_skips_prompt: The repetition penalty sees only the output, as in SGLang.
    frequency_counts_prompt: The frequency and presence penalties count the prompt too, as in llama.cpp.
    repetition_last: The repetition penalty comes after those two, as in SGLang.
    bias_last: `logit_bias` comes after the three penalties, as in SGLang.
    penalty_window: Limits the penalties to this many of the latest tokens of prompt and output.
    dry_multiplier: DRY subtracts multiplier × base^(length − allowed) from a token that would extend a repetition of that length. Zero is off.
    dry_base: DRY's base, which is at least 1. The default is 1.75.
    dry_allowed_length: The shortest repetition that DRY penalises. The default is 2.
    dry_window: Limits DRY to this many of the latest tokens of prompt and output.
    dry_breakers: No repetition reaches back past one of these.
    no_repeat_ngram_size: Bans each token that would complete an n-gram which the history holds. Zero is off.
    banned_tokens: (position, tokens) pairs. The tokens are banned while the output is that long.
    timestamp_begin: Turns on Whisper's rules for timestamps, which are the ids from this one on.
    timestamp_eot: The end of text, given together with `timestamp_begin`. The ids below it are text.
    max_initial_timestamp: The first token is at most this many ids past `timestamp_begin`.
    thinking_budget: Once this many tokens follow a `thinking_start` that no `thinking_end` has closed, that is forced.
    thinking_start: The ids that open a model's thinking, in the prompt or the output.
    thinking_end: The ids that close it.
    forced_tokens: (position, tokens) pairs. While the output is that long, the tokens are equally likely and no other is possible, whatever the row and the edits say.
    forced_keep_logits: Where several tokens are forced, they keep the model's own logits, as when Whisper picks a language.
    order: The order of the temperature and the filters, which must list each of them that is on.
    temperature: Divides the logits. Zero is greedy: the highest logit, and among equals the lowest id. The default is 1.
    temperature_last: Moves the temperature to the end of the default order, so that the filters see 1.
    dynatemp_range: Lets the temperature move this far either way: down where one token is certain, and up where all are alike. Zero is off.
    dynatemp_exponent: The power of the normalised entropy that moves it. The default is 1.
    dynatemp_tokens: The entropy is normalised as if there were this many tokens, where that is more than there are.
    top_n_sigma: Keeps the logits within this many standard deviations of the highest. Zero is off.
    top_h: Of the 100 likeliest tokens, keeps the most whose terms of the entropy stay within this share of it. Zero is off.
    top_k: Keeps this many of the likeliest tokens. Zero is off.
    keep_ties: Top-k also keeps every token that equals the k-th, as in transformers and vLLM. So do the epsilon and eta cutoffs, where only the first token would stay.
    top_p: Keeps the fewest likeliest tokens whose probability reaches this. One is off. The default is 1.
    min_p: Keeps the tokens at least this likely, relative to the likeliest. Zero is off.
    top_a: Keeps the tokens whose probability reaches this times the square of the highest. Zero is off.
    typical_p: Keeps the tokens whose surprise is nearest the entropy, up to this probability. One is off. The default is 1.
    epsilon_cutoff: Drops the tokens less likely than this, but never the first. Zero is off.
    eta_cutoff: Drops those under min(eta, sqrt(eta) exp(-entropy)), but never the first. Zero is off.
    xtc_probability: How often to drop all but the last of the tokens that reach `xtc_threshold`. Zero is off.
    xtc_threshold: The probability from which XTC drops tokens. The default is 0.1.
    min_keep: Top-p, min-p and typical-p keep at least this many of the tokens that reach them, and XTC does nothing if fewer would remain.
    mirostat_tau: Turns on mirostat 2, after every other stage, with this target surprise in bits.
    mirostat_eta: How fast mu follows the surprise. The default is 0.1.
    mirostat_mu: Keeps the tokens at least 2^-mu likely. It starts at 2 × tau. A mu in `state`, or that of a sequence which has drawn under mirostat, goes before this.
    adaptive_target: Turns on adaptive-p in place of the plain draw. It favours the kept tokens whose probability is near an aim, and moves that so that the drawn tokens' probabilities average this.
    adaptive_decay: How much of that average is left after each draw. The default is 0.9.
    uniform: The draw's uniform, in [0, 1).
    xtc_uniforms: The uniforms that decide whether XTC applies: one, and one more for each draft token.
    seed: Makes the draw repeatable.
    stream: One seed gives independent uniforms in each stream. Give one to each row that shares the seed in a step, such as an audio model's codebooks or the completions of one prompt.
    step: Your own count of the steps, in place of the history's. One seed gives independent uniforms at each step.
    fixed_step: Makes a `step` of 0 count as given.
    auto_step: Adds the history's count to a given `step`.
    attempt: How many draws of this step were thrown away, as when a grammar rejects one. Each attempt has uniforms of its own.
    drafting: Marks this as a draft model's draw for that position, so that it may share its seed and step with the request that verifies it. It sees the earlier drafts on its sequence, and its token joins them. Only a read of a fork shows them.
    prompt: The prompt. It may hold ids outside the vocabulary, which no rule changes.
    start_token: Stands for the prompt if that is empty and no pool holds the history, as a decoder's first token does.
    output: The tokens generated so far, for the edits and the stop rules.
    state: What the last sample or a read of a sequence reported, for mirostat or adaptive-p to go on from. Once a sequence has drawn under either, its own goes before this.
    stop_tokens: Drawing one of these finishes the sequence.
    stop_sequences: So does an output that ends with one of these. The prompt never counts.
    min_tokens: Until this many tokens have been output, stop sequences are passed over, and stop tokens are banned unless the mask allows nothing else.
    early_bans: Until then these are banned too, though they stop nothing.
    max_tokens: The sequence finishes once this many tokens have been output.
    top_logprobs: Asks for the drawn token's logprob and rank, and for this many of the top logprobs.
    final_logprobs: Takes logprobs from the final distribution, not from the raw logits.
    edited_logprobs: Takes them from the logits after every edit, and before the temperature and the filters.
    logprobs_temperature: The temperature of `edited_logprobs`. The default is 1.
    score: Asks for the logprobs and ranks of these tokens, under the raw logits.
    beams: Searches with this many beams, in place of a draw. The request then has as many rows from `row` on, and as many slots. It needs `max_tokens`, and can have edits but no filters. Zero is off.
    length_penalty: A hypothesis's score is divided by its length to this power. The default is 1.
    early_stopping: When a search that has all its hypotheses is done, as in transformers.
    renormalize: Takes a second log-softmax of each beam's row, after the edits.
    allowed: Allow only these tokens.
    xtc_uniform: The uniform that decides whether XTC applies, in place of the seed's.
    draft_tokens: Verify these drafts; n of them read n + 1 rows.
    draft_parents: They are a tree: for each, the earlier one that it follows, or -1.
    draft_row: The first of their n rows in the draft model's logits or probabilities.
    draft_uniforms: The uniforms that accept the drafts, in place of the seed's.
    draft_allowed: The tokens that are allowed at each of the n + 1 positions.
    """

    row: int | None
    """The row of logits. Several requests may name one row."""
    guidance_row: int | None
    """The unconditional row u of the same logits. Before every edit, the request's own row c becomes u + `guidance_scale` × (c − u). With drafts, both rows move on together."""
    guidance_scale: float | None
    """Any finite value, given together with `guidance_row`. One is off."""
    logit_bias: Mapping[int, float] | Sequence[tuple[int, float]] | None
    """(token, value) pairs to add to the logits. Negative infinity bans the token."""
    sequence_bias: Sequence[tuple[Ids, float]] | None
    """(ids, value) pairs. If the history ends with all but the last id, the value is added to that last token. Entries add up, and a single id always applies."""
    bad_words_ids: Sequence[Ids] | None
    """As `sequence_bias`, but the last id is banned."""
    repetition_penalty: float | None
    """For each distinct token of the history, divides a positive logit and multiplies any other. The default is 1."""
    frequency_penalty: float | None
    """Subtracted from a logit once for each time that its token was output."""
    presence_penalty: float | None
    """Subtracted from a logit if its token was output at all."""
    repetition_skips_prompt: bool | None
    """The repetition penalty sees only the output, as in SGLang."""
    frequency_counts_prompt: bool | None
    """The frequency and presence penalties count the prompt too, as in llama.cpp."""
    repetition_last: bool | None
    """The repetition penalty comes after those two, as in SGLang."""
    bias_last: bool | None
    """`logit_bias` comes after the three penalties, as in SGLang."""
    penalty_window: int | None
    """Limits the penalties to this many of the latest tokens of prompt and output."""
    dry_multiplier: float | None
    """DRY subtracts multiplier × base^(length − allowed) from a token that would extend a repetition of that length. Zero is off."""
    dry_base: float | None
    """DRY's base, which is at least 1. The default is 1.75."""
    dry_allowed_length: int | None
    """The shortest repetition that DRY penalises. The default is 2."""
    dry_window: int | None
    """Limits DRY to this many of the latest tokens of prompt and output."""
    dry_breakers: Sequence[Ids] | None
    """No repetition reaches back past one of these."""
    no_repeat_ngram_size: int | None
    """Bans each token that would complete an n-gram which the history holds. Zero is off."""
    banned_tokens: Sequence[tuple[int, int | Ids]] | None
    """(position, tokens) pairs. The tokens are banned while the output is that long."""
    timestamp_begin: int | None
    """Turns on Whisper's rules for timestamps, which are the ids from this one on."""
    timestamp_eot: int | None
    """The end of text, given together with `timestamp_begin`. The ids below it are text."""
    max_initial_timestamp: int | None
    """The first token is at most this many ids past `timestamp_begin`."""
    thinking_budget: int | None
    """Once this many tokens follow a `thinking_start` that no `thinking_end` has closed, that is forced."""
    thinking_start: Ids | None
    """The ids that open a model's thinking, in the prompt or the output."""
    thinking_end: Ids | None
    """The ids that close it."""
    forced_tokens: Sequence[tuple[int, int | Ids]] | None
    """(position, tokens) pairs. While the output is that long, the tokens are equally likely and no other is possible, whatever the row and the edits say."""
    forced_keep_logits: bool | None
    """Where several tokens are forced, they keep the model's own logits, as when Whisper picks a language."""
    order: Engine | Sequence[Stage] | None
    """The order of the temperature and the filters, which must list each of them that is on."""
    temperature: float | None
    """Divides the logits. Zero is greedy: the highest logit, and among equals the lowest id. The default is 1."""
    temperature_last: bool | None
    """Moves the temperature to the end of the default order, so that the filters see 1."""
    dynatemp_range: float | None
    """Lets the temperature move this far either way: down where one token is certain, and up where all are alike. Zero is off."""
    dynatemp_exponent: float | None
    """The power of the normalised entropy that moves it. The default is 1."""
    dynatemp_tokens: int | None
    """The entropy is normalised as if there were this many tokens, where that is more than there are."""
    top_n_sigma: float | None
    """Keeps the logits within this many standard deviations of the highest. Zero is off."""
    top_h: float | None
    """Of the 100 likeliest tokens, keeps the most whose terms of the entropy stay within this share of it. Zero is off."""
    top_k: int | None
    """Keeps this many of the likeliest tokens. Zero is off."""
    keep_ties: bool | None
    """Top-k also keeps every token that equals the k-th, as in transformers and vLLM. So do the epsilon and eta cutoffs, where only the first token would stay."""
    top_p: float | None
    """Keeps the fewest likeliest tokens whose probability reaches this. One is off. The default is 1."""
    min_p: float | None
    """Keeps the tokens at least this likely, relative to the likeliest. Zero is off."""
    top_a: float | None
    """Keeps the tokens whose probability reaches this times the square of the highest. Zero is off."""
    typical_p: float | None
    """Keeps the tokens whose surprise is nearest the entropy, up to this probability. One is off. The default is 1."""
    epsilon_cutoff: float | None
    """Drops the tokens less likely than this, but never the first. Zero is off."""
    eta_cutoff: float | None
    """Drops those under min(eta, sqrt(eta) exp(-entropy)), but never the first. Zero is off."""
    xtc_probability: float | None
    """How often to drop all but the last of the tokens that reach `xtc_threshold`. Zero is off."""
    xtc_threshold: float | None
    """The probability from which XTC drops tokens. The default is 0.1."""
    min_keep: int | None
    """Top-p, min-p and typical-p keep at least this many of the tokens that reach them, and XTC does nothing if fewer would remain."""
    mirostat_tau: float | None
    """Turns on mirostat 2, after every other stage, with this target surprise in bits."""
    mirostat_eta: float | None
    """How fast mu follows the surprise. The default is 0.1."""
    mirostat_mu: float | None
    """Keeps the tokens at least 2^-mu likely. It starts at 2 × tau. A mu in `state`, or that of a sequence which has drawn under mirostat, goes before this."""
    adaptive_target: float | None
    """Turns on adaptive-p in place of the plain draw. It favours the kept tokens whose probability is near an aim, and moves that so that the drawn tokens' probabilities average this."""
    adaptive_decay: float | None
    """How much of that average is left after each draw. The default is 0.9."""
    uniform: float | None
    """The draw's uniform, in [0, 1)."""
    xtc_uniforms: Sequence[float] | None
    """The uniforms that decide whether XTC applies: one, and one more for each draft token."""
    seed: int | None
    """Makes the draw repeatable."""
    stream: int | None
    """One seed gives independent uniforms in each stream. Give one to each row that shares the seed in a step, such as an audio model's codebooks or the completions of one prompt."""
    step: int | None
    """Your own count of the steps, in place of the history's. One seed gives independent uniforms at each step."""
    fixed_step: bool | None
    """Makes a `step` of 0 count as given."""
    auto_step: bool | None
    """Adds the history's count to a given `step`."""
    attempt: int | None
    """How many draws of this step were thrown away, as when a grammar rejects one. Each attempt has uniforms of its own."""
    drafting: int | None
    """Marks this as a draft model's draw for that position, so that it may share its seed and step with the request that verifies it. It sees the earlier drafts on its sequence, and its token joins them. Only a read of a fork shows them."""
    prompt: Ids | None
    """The prompt. It may hold ids outside the vocabulary, which no rule changes."""
    start_token: int | None
    """Stands for the prompt if that is empty and no pool holds the history, as a decoder's first token does."""
    output: Ids | None
    """The tokens generated so far, for the edits and the stop rules."""
    state: Sequence[float | None] | None
    """What the last sample or a read of a sequence reported, for mirostat or adaptive-p to go on from. Once a sequence has drawn under either, its own goes before this."""
    stop_tokens: Ids | None
    """Drawing one of these finishes the sequence."""
    stop_sequences: Sequence[Ids] | None
    """So does an output that ends with one of these. The prompt never counts."""
    min_tokens: int | None
    """Until this many tokens have been output, stop sequences are passed over, and stop tokens are banned unless the mask allows nothing else."""
    early_bans: Ids | None
    """Until then these are banned too, though they stop nothing."""
    max_tokens: int | None
    """The sequence finishes once this many tokens have been output."""
    top_logprobs: int | None
    """Asks for the drawn token's logprob and rank, and for this many of the top logprobs."""
    final_logprobs: bool | None
    """Takes logprobs from the final distribution, not from the raw logits."""
    edited_logprobs: bool | None
    """Takes them from the logits after every edit, and before the temperature and the filters."""
    logprobs_temperature: float | None
    """The temperature of `edited_logprobs`. The default is 1."""
    score: Ids | None
    """Asks for the logprobs and ranks of these tokens, under the raw logits."""
    beams: int | None
    """Searches with this many beams, in place of a draw. The request then has as many rows from `row` on, and as many slots. It needs `max_tokens`, and can have edits but no filters. Zero is off."""
    length_penalty: float | None
    """A hypothesis's score is divided by its length to this power. The default is 1."""
    early_stopping: bool | Literal["never"] | None
    """When a search that has all its hypotheses is done, as in transformers."""
    renormalize: bool | None
    """Takes a second log-softmax of each beam's row, after the edits."""
    allowed: Any | None
    """Allow only these tokens."""
    xtc_uniform: Any | None
    """The uniform that decides whether XTC applies, in place of the seed's."""
    draft_tokens: Any | None
    """Verify these drafts; n of them read n + 1 rows."""
    draft_parents: Any | None
    """They are a tree: for each, the earlier one that it follows, or -1."""
    draft_row: Any | None
    """The first of their n rows in the draft model's logits or probabilities."""
    draft_uniforms: Any | None
    """The uniforms that accept the drafts, in place of the seed's."""
    draft_allowed: Any | None
    """The tokens that are allowed at each of the n + 1 positions."""
