//! A request's settings, as flags or as one line of a requests file.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use logit_sampler::limits::MAX_REQUESTS;
use logit_sampler::{Breakers, Error, Layout, Mask, Request, Scored};
use serde::Deserialize;

use crate::numbers::{Bias, Biases, Ids, Real, SequenceBias, Whole};
use crate::order::Order;
use crate::text;

#[derive(Clone, Debug, Default, clap::Args, Deserialize)]
#[command(next_help_heading = "Request", allow_negative_numbers = true)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Sample only this row [default: every row]
    #[arg(long)]
    row: Option<Whole>,
    /// The stages in order, such as top_k,min_p,temperature; or transformers, llama.cpp or vllm
    #[arg(long, value_name = "STAGES")]
    order: Option<Order>,
    /// 0 is greedy [default: 1]
    #[arg(long, short)]
    temperature: Option<Real>,
    /// Let the temperature move this far either way, with the entropy
    #[arg(long)]
    dynatemp_range: Option<Real>,
    /// The power of the normalised entropy that moves it [default: 1]
    #[arg(long)]
    dynatemp_exponent: Option<Real>,
    /// Keep the k likeliest tokens; 0 or -1 is off
    #[arg(long, short = 'k')]
    top_k: Option<Whole>,
    /// Keep the fewest tokens whose probability reaches p
    #[arg(long, short = 'p')]
    top_p: Option<Real>,
    /// Keep tokens at least this likely, relative to the likeliest
    #[arg(long)]
    min_p: Option<Real>,
    /// Top-k also keeps tokens that equal the k-th
    #[arg(long, num_args = 0, default_missing_value = "true")]
    keep_ties: Option<bool>,
    /// Move the temperature to the end of the default order
    #[arg(long, num_args = 0, default_missing_value = "true")]
    temperature_last: Option<bool>,
    /// Keep logits within n standard deviations of the highest
    #[arg(long)]
    top_n_sigma: Option<Real>,
    /// Keep the most typical tokens, up to this probability
    #[arg(long)]
    typical_p: Option<Real>,
    /// Drop tokens less likely than this
    #[arg(long)]
    epsilon_cutoff: Option<Real>,
    /// Drop tokens less likely than min(eta, sqrt(eta) exp(-entropy))
    #[arg(long)]
    eta_cutoff: Option<Real>,
    /// How often to drop all but the last of the tokens that reach --xtc-threshold
    #[arg(long)]
    xtc_probability: Option<Real>,
    /// The probability from which XTC drops tokens [default: 0.1]
    #[arg(long)]
    xtc_threshold: Option<Real>,
    /// The uniform that decides whether XTC applies [default: from the seed]
    #[arg(long)]
    xtc_uniform: Option<Real>,
    /// Turn on mirostat 2, with this target surprise in bits
    #[arg(long)]
    mirostat_tau: Option<Real>,
    /// How fast mu follows the surprise [default: 0.1]
    #[arg(long)]
    mirostat_eta: Option<Real>,
    /// The mu that the last draw reported [default: twice tau]
    #[arg(long)]
    mirostat_mu: Option<Real>,
    /// The draw's uniform, in [0, 1)
    #[arg(long, short)]
    uniform: Option<Real>,
    /// Makes the draw repeatable [default: random]
    #[arg(long)]
    seed: Option<Whole>,
    /// Each step of a seed is an independent draw [default: 0]
    #[arg(long)]
    step: Option<Whole>,
    /// Allow only these tokens
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    allowed: Option<Vec<Whole>>,
    /// Add to a token's logit; -inf bans it
    #[arg(long, value_name = "ID:VALUE", value_delimiter = ',')]
    #[serde(default, deserialize_with = "Biases::read")]
    logit_bias: Option<Vec<Bias>>,
    /// Add to the last of these tokens if the history ends with the others; may be repeated
    #[arg(long, value_name = "IDS:VALUE", allow_hyphen_values = true)]
    sequence_bias: Option<Vec<SequenceBias>>,
    /// Ban the last of these tokens if the history ends with the others; may be repeated
    #[arg(long, value_name = "IDS", allow_hyphen_values = true)]
    bad_words_ids: Option<Vec<Ids>>,
    /// The prompt, which may hold ids outside the vocabulary
    #[arg(long, value_name = "IDS", value_delimiter = ',', allow_hyphen_values = true)]
    prompt: Option<Vec<Whole>>,
    /// The output so far
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    output: Option<Vec<Whole>>,
    /// Divide a seen token's positive logit by this, or multiply a negative one
    #[arg(long)]
    repetition_penalty: Option<Real>,
    /// Subtract this for each time that a token was output
    #[arg(long)]
    frequency_penalty: Option<Real>,
    /// Subtract this if a token was output
    #[arg(long)]
    presence_penalty: Option<Real>,
    /// Penalise only the last N tokens; -1 is all of them
    #[arg(long, value_name = "N")]
    penalty_window: Option<Whole>,
    /// Subtract multiplier x base^(length - allowed) from a token that extends a repetition
    #[arg(long)]
    dry_multiplier: Option<Real>,
    /// DRY's base [default: 1.75]
    #[arg(long)]
    dry_base: Option<Real>,
    /// The shortest repetition that DRY penalises [default: 2]
    #[arg(long, value_name = "N")]
    dry_allowed_length: Option<Whole>,
    /// DRY looks at the last N tokens; -1 is all of them
    #[arg(long, value_name = "N")]
    dry_window: Option<Whole>,
    /// No repetition reaches back past these tokens; may be repeated
    #[arg(long, value_name = "IDS", allow_hyphen_values = true)]
    dry_breakers: Option<Vec<Ids>>,
    /// Ban each token that would repeat an n-gram
    #[arg(long, value_name = "N")]
    no_repeat_ngram_size: Option<Whole>,
    /// Finish on any of these tokens
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    stop_tokens: Option<Vec<Whole>>,
    /// Finish when the output ends with these tokens; may be repeated
    #[arg(long, value_name = "IDS")]
    stop_sequences: Option<Vec<Ids>>,
    /// Do not stop before the output has N tokens
    #[arg(long, value_name = "N")]
    min_tokens: Option<Whole>,
    /// Finish once the output has N tokens; -1 is never
    #[arg(long, value_name = "N")]
    max_tokens: Option<Whole>,
    /// Report the logprob and rank of these tokens
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    score: Option<Vec<Whole>>,
    /// Report the token's logprob and rank, and the top N logprobs
    #[arg(long, value_name = "N")]
    top_logprobs: Option<Whole>,
    /// Take logprobs from the final distribution, not from the raw logits
    #[arg(long, num_args = 0, default_missing_value = "true")]
    final_logprobs: Option<bool>,
}

fn ids(field: &str, ids: &[Whole]) -> Result<Vec<u32>> {
    ids.iter().map(|id| id.to(field)).collect()
}

fn any_ids(field: &str, ids: &[Whole]) -> Result<Vec<u32>> {
    ids.iter().map(|id| id.any_id(field)).collect()
}

fn sequences(entries: &[Ids], field: &str) -> Result<Vec<Vec<u32>>> {
    entries.iter().map(|ids| any_ids(field, &ids.0)).collect()
}

impl Settings {
    /// Overwrites what is set here, and leaves the rest.
    fn apply(&self, request: &mut Request, vocab: u32) -> Result<()> {
        macro_rules! set {
            ($convert:expr; $($field:ident),*) => {
                $(if let Some(value) = &self.$field {
                    request.$field = $convert(value, stringify!($field))?;
                })*
            };
        }
        match &self.order {
            Some(Order::Of(engine)) => *request = std::mem::take(request).like(*engine),
            Some(Order::Listed(stages)) => request.order = Some(stages.clone()),
            None => {}
        }
        set!(|value: &Real, _| anyhow::Ok(value.0 as f32);
            temperature, top_p, min_p, top_n_sigma, typical_p, epsilon_cutoff, eta_cutoff,
            xtc_probability, xtc_threshold, repetition_penalty, frequency_penalty, presence_penalty,
            dynatemp_range, dynatemp_exponent, mirostat_eta, dry_multiplier, dry_base);
        set!(|value: &Real, _| anyhow::Ok(Some(value.0 as f32)); mirostat_tau, mirostat_mu);
        set!(|value: &bool, _| anyhow::Ok(*value); keep_ties, temperature_last, final_logprobs);
        set!(Whole::to; row, step, dry_allowed_length, no_repeat_ngram_size, min_tokens);
        set!(|value: &Whole, field| value.to(field).map(Some); seed, top_logprobs);
        set!(|value: &Whole, field| value.limit(field).map(|k| k.unwrap_or(0)); top_k);
        set!(Whole::limit; penalty_window, dry_window, max_tokens);
        set!(|value: &Vec<Whole>, field| ids(field, value); output, stop_tokens);
        set!(|value: &Vec<Whole>, field| any_ids(field, value); prompt);
        set!(|value: &Vec<Whole>, field| ids(field, value).map(|ids| Some(Scored::new(ids))); score);
        set!(sequences; bad_words_ids, stop_sequences);
        set!(|value, field| anyhow::Ok(Some(Breakers::new(sequences(value, field)?)?)); dry_breakers);
        if let Some(biases) = &self.sequence_bias {
            let entry =
                |SequenceBias(ids, value): &SequenceBias| Ok((any_ids("sequence_bias", &ids.0)?, value.0 as f32));
            request.sequence_bias = biases.iter().map(entry).collect::<Result<_>>()?;
        }

        ensure!(self.uniform.is_none() || self.seed.is_none(), "give uniform or seed, not both");
        if self.uniform.is_some() || self.seed.is_some() {
            request.uniform = self.uniform.map(|uniform| uniform.0);
        }
        if let Some(uniform) = self.xtc_uniform {
            request.xtc_uniforms = vec![uniform.0];
        }
        if let Some(biases) = &self.logit_bias {
            request.logit_bias = biases
                .iter()
                .map(|Bias(id, value)| Ok((id.to("a logit_bias token")?, value.0 as f32)))
                .collect::<Result<_>>()?;
        }
        if let Some(allowed) = &self.allowed {
            let allowed = ids("allowed", allowed)?;
            if let Some(id) = allowed.iter().find(|&&id| id >= vocab) {
                bail!("an allowed token is {id}, but must be below the vocabulary, {vocab}");
            }
            request.mask = Some(Mask::allowing(allowed));
        }
        Ok(())
    }

    /// These settings over those of the flags, with a random seed unless either has one.
    fn request(&self, flags: &Request, layout: Layout) -> Result<Request> {
        let mut request = flags.clone().rng(&mut rand::rng());
        request.seed = flags.seed.or(request.seed);
        self.apply(&mut request, layout.vocab)?;
        ensure!(
            request.row < layout.rows,
            "row is {}, but must be below {}, the number of rows",
            request.row,
            layout.rows
        );
        match request.validate(layout.vocab) {
            Err(Error::InvalidRequest { field, value, expected, .. }) => {
                bail!("{field} is {value}, but must be {expected}")
            }
            outcome => Ok(outcome.map(|()| request)?),
        }
    }

    fn alone(&self, layout: Layout) -> Result<Request> {
        let mut request = Request::new(0);
        self.apply(&mut request, layout.vocab).map(|()| request)
    }

    /// One request for each row, or for the row that was named.
    pub fn for_rows(&self, layout: Layout) -> Result<Vec<Request>> {
        let rows = if self.row.is_some() { 1 } else { layout.rows };
        let mut flags = self.alone(layout)?;
        let request = |row: u32| {
            flags.row = if self.row.is_some() { flags.row } else { row };
            Self::default().request(&flags, layout)
        };
        (0..rows).map(request).collect()
    }

    /// One request for each line of a file. These settings fill in what a line leaves out.
    pub fn for_file(&self, path: &Path, layout: Layout) -> Result<Vec<Request>> {
        let flags = self.alone(layout)?;
        Self::default().request(&flags, layout)?;
        let text = text::read(path)?;
        let lines = || (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let count = lines().count();
        ensure!(
            count <= MAX_REQUESTS as usize,
            "{} has {count} requests, over the limit of {MAX_REQUESTS}",
            path.display()
        );
        let request = |line: &str| parse_line(line)?.request(&flags, layout);
        lines()
            .map(|(number, line): (u32, _)| request(line).with_context(|| format!("{}, line {number}", path.display())))
            .collect()
    }
}

fn parse_line(line: &str) -> Result<Settings> {
    // Python writes a ban as a bare -Infinity, which is not JSON.
    let line = &line.trim().replace(": -Infinity", ": \"-inf\"");
    ensure!(line.starts_with('{'), "each line must be one JSON object");
    let mut reader = serde_json::Deserializer::from_str(line);
    // The reader's own position would call every line the first.
    let reason = |error: &serde_json::Error| error.to_string().replace(" at line 1 column", " at column");
    let settings = serde_path_to_error::deserialize(&mut reader).map_err(|error| match error.inner().is_data() {
        true => anyhow!("{}: {}", error.path(), reason(error.inner())),
        false => anyhow!("each line must be one JSON object: {}", reason(error.inner())),
    })?;
    reader.end().map_err(|error| anyhow!("each line must be one JSON object: {}", reason(&error)))?;
    Ok(settings)
}
