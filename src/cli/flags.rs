//! A flag for each key of a request. The flags become JSON, so that the library reads both.

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Switch,
    One(&'static str),
    /// Between commas. The flag may be repeated too.
    Many(&'static str),
    /// The flag is repeated for each entry, whose ids are between commas.
    Entries(&'static str),
    /// The flag is repeated for each position, whose ids follow it.
    Positions,
}

use Shape::*;

#[rustfmt::skip]
const FLAGS: &[(&str, Shape, &str)] = &[
    ("row", One("N"), "Only this row [default: every row]"),
    ("guidance_row", One("N"), "The unconditional row u. The request's own row c becomes u + scale (c - u)"),
    ("guidance_scale", One("G"), "That scale; 1 is off"),
    ("order", One("STAGES"), "The stages in order, such as top_k,min_p,temperature; or an engine's name"),
    ("temperature", One("T"), "0 is greedy [default: 1]"),
    ("dynatemp_range", One("R"), "Let the temperature move this far either way, with the entropy"),
    ("dynatemp_exponent", One("E"), "The power of the normalised entropy that moves it [default: 1]"),
    ("top_k", One("K"), "Keep the k likeliest tokens; 0 or -1 is off"),
    ("top_p", One("P"), "Keep the fewest tokens whose probability reaches p"),
    ("min_p", One("P"), "Keep tokens at least this likely, relative to the likeliest"),
    ("top_a", One("A"), "Keep tokens whose probability reaches a times the square of the highest"),
    ("top_h", One("H"), "Of the first 100 tokens, keep those that make up at most this share of their entropy"),
    ("keep_ties", Switch, "Top-k also keeps tokens that equal the k-th"),
    ("temperature_last", Switch, "Move the temperature to the end of the default order"),
    ("top_n_sigma", One("N"), "Keep logits within n standard deviations of the highest; 0 or -1 is off"),
    ("typical_p", One("P"), "Keep the most typical tokens, up to this probability"),
    ("epsilon_cutoff", One("P"), "Drop tokens less likely than this"),
    ("eta_cutoff", One("ETA"), "Drop tokens less likely than min(eta, sqrt(eta) exp(-entropy))"),
    ("xtc_probability", One("P"), "How often to drop all but the last of the tokens that reach --xtc-threshold"),
    ("xtc_threshold", One("P"), "The probability from which XTC drops tokens [default: 0.1]"),
    ("xtc_uniform", One("U"), "The uniform that decides whether XTC applies [default: from the seed]"),
    ("mirostat_tau", One("BITS"), "Turn on mirostat 2, with this target surprise"),
    ("mirostat_eta", One("ETA"), "How fast mu follows the surprise [default: 0.1]"),
    ("mirostat_mu", One("BITS"), "The mu that the last draw reported [default: twice tau]"),
    ("uniform", One("U"), "The draw's uniform, in [0, 1)"),
    ("seed", One("N"), "Makes the draw repeatable [default: -1, which is random]"),
    ("step", One("N"), "Each step of a seed is an independent draw [default: 0]"),
    ("auto_step", Switch, "Add the length of --output to the step"),
    ("stream", One("N"), "Each stream of a seed is independent too [default: 0]"),
    ("allowed", Many("IDS"), "Allow only these tokens"),
    ("logit_bias", Many("ID:VALUE"), "Add to a token's logit; -inf bans it"),
    ("sequence_bias", Entries("IDS:VALUE"), "Add to the last of these tokens if the history ends with the others"),
    ("bad_words_ids", Entries("IDS"), "Ban the last of these tokens if the history ends with the others"),
    ("prompt", Many("IDS"), "The prompt, which may hold ids outside the vocabulary"),
    ("output", Many("IDS"), "The output so far"),
    ("repetition_penalty", One("X"), "Divide a seen token's positive logit by this, or multiply a negative one"),
    ("frequency_penalty", One("X"), "Subtract this for each time that a token was output"),
    ("presence_penalty", One("X"), "Subtract this if a token was output"),
    ("penalty_window", One("N"), "Penalise only the last N tokens; -1 is all of them"),
    ("dry_multiplier", One("X"), "Subtract X base^(length - allowed) from a token that extends a repetition"),
    ("dry_base", One("BASE"), "DRY's base [default: 1.75]"),
    ("dry_allowed_length", One("N"), "The shortest repetition that DRY penalises [default: 2]"),
    ("dry_window", One("N"), "DRY looks at the last N tokens; -1 is all of them"),
    ("dry_breakers", Entries("IDS"), "No repetition reaches back past these tokens"),
    ("no_repeat_ngram_size", One("N"), "Ban each token that would repeat an n-gram"),
    ("banned_tokens", Positions, "Ban these tokens while the output is this long"),
    ("forced_tokens", Positions, "Force this token, or one of these, while the output is this long"),
    ("thinking_budget", One("N"), "Force --thinking-end once N tokens follow --thinking-start; -1 is never"),
    ("thinking_start", Many("IDS"), "The marker that opens the thinking"),
    ("thinking_end", Many("IDS"), "The marker that closes it"),
    ("timestamp_begin", One("ID"), "Follow Whisper's rules, with timestamps from this id on"),
    ("timestamp_eot", One("ID"), "The end of text, below which the ids are text"),
    ("max_initial_timestamp", One("N"), "The first token is at most N ids past --timestamp-begin"),
    ("stop_tokens", Many("IDS"), "Finish on any of these tokens"),
    ("stop_sequences", Entries("IDS"), "Finish when the output ends with these tokens"),
    ("min_tokens", One("N"), "Do not stop before the output has N tokens"),
    ("max_tokens", One("N"), "Finish once the output has N tokens; -1 is never"),
    ("score", Many("IDS"), "Report the logprob and rank of these tokens"),
    ("top_logprobs", One("N"), "Report the token's logprob and rank, and the top N logprobs"),
    ("final_logprobs", Switch, "Take logprobs from the final distribution, not from the raw logits"),
    ("edited_logprobs", Switch, "Take them from the logits after the edits, and before the temperature and filters"),
    ("draft_tokens", Many("IDS"), "Verify these drafts; n of them read n + 1 rows"),
    ("draft_parents", Many("NTHS"), "They are a tree: for each, the earlier one that it follows, or -1"),
    ("draft_row", One("N"), "The first of their n rows in --draft-logits or --draft-probabilities"),
    ("draft_uniforms", Many("US"), "The uniforms that accept the drafts [default: from the seed]"),
    ("draft_allowed", Entries("IDS"), "Allow only these tokens at one of the n + 1 positions"),
    ("xtc_uniforms", Many("US"), "XTC's uniform for each of those positions"),
    ("drafting", One("N"), "Draw as a draft model does at this position"),
    ("beams", One("N"), "For `search`: the number of beams"),
    ("length_penalty", One("X"), "A hypothesis's score is divided by its length to this power [default: 1]"),
    ("early_stopping", One("WHEN"), "true, false or never, as in transformers [default: false]"),
    ("renormalize", Switch, "Take a second log-softmax of each beam's row, after the edits"),
];

/// The flags that were given, as a request file would have them.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub Map<String, Value>);

fn argument(&(key, shape, help): &(&'static str, Shape, &'static str)) -> Arg {
    let flag = Arg::new(key).long(&*key.replace('_', "-").leak()).help(help).help_heading("Request");
    let flag = match key {
        "temperature" => flag.short('t'),
        "top_k" => flag.short('k'),
        "top_p" => flag.short('p'),
        "uniform" => flag.short('u'),
        "repetition_penalty" => flag.alias("repeat-penalty"),
        "penalty_window" => flag.alias("repeat-last-n"),
        _ => flag,
    };
    match shape {
        Switch => flag.action(ArgAction::SetTrue),
        One(name) => flag.value_name(name).allow_hyphen_values(true),
        Many(name) => flag.value_name(name).action(ArgAction::Append).allow_hyphen_values(true),
        Positions => argument(&(key, Entries("POSITION:IDS"), help)),
        Entries(name) => flag
            .value_name(name)
            .action(ArgAction::Append)
            .allow_hyphen_values(true)
            .help(format!("{help}; repeatable")),
    }
}

/// A list may be empty, or in the brackets that Python prints.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let list = list.trim();
    let bare = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list);
    bare.split(',').filter(|_| !bare.is_empty())
}

/// Numbers stay text. What lacks its `:VALUE` is left for the library to refuse.
fn value(shape: Shape, matches: &ArgMatches, key: &str) -> Option<Value> {
    let ids = |text: &str| if let Entries(_) = shape { items(text).collect() } else { json!(text) };
    let entry =
        |text: &str| text.split_once([':', '=']).map_or_else(|| ids(text), |(own, value)| json!([ids(own), value]));
    match shape {
        Switch => matches.get_flag(key).then_some(json!(true)),
        One(_) => matches.get_one::<String>(key).map(|text| json!(text)),
        Many(_) => Some(matches.get_many::<String>(key)?.flat_map(|list| items(list)).map(entry).collect()),
        Positions => {
            let at = |text: &String| {
                text.split_once([':', '='])
                    .map_or(json!(text), |(position, ids)| json!([position, Vec::from_iter(items(ids))]))
            };
            Some(matches.get_many::<String>(key)?.map(at).collect())
        }
        Entries(_) => Some(matches.get_many::<String>(key)?.map(|text| entry(text)).collect()),
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            FLAGS.iter().filter_map(|&(key, shape, _)| Some((key.to_owned(), value(shape, matches, key)?))).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| self.0.extend(flags.0))
    }
}
