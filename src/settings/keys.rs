//! The keys of a request file, and the field that each sets.

use super::entries::some_tokens;
use super::value::{Field, Value};
use crate::api::TokenIds;
use crate::limits::{MAX_BEAMS, MAX_DRAFTS, MAX_REPEAT_LENGTH, MAX_TOP_LOGPROBS};
use crate::{Breakers, Draft, EarlyStopping, Engine, Error, Mask, Request, Scored, Stage};

/// `plain` keys set the field of their name to what a function makes of the value.
macro_rules! keys {
    (plain { $($($plain:ident),+ => $read:expr;)* } other { $($other:ident => $set:expr;)* }) => {
        /// They apply in this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(non_camel_case_types, reason = "as a file spells them")]
        pub enum Key {
            $($other,)*
            $($($plain,)+)*
            /// The field that turns on the stage at this place of `Stage::ALL`, unless it is listed above.
            stage(usize),
        }

        impl Key {
            const LISTED: &[Self] = &[$(Self::$other,)* $($(Self::$plain,)+)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$other => stringify!($other),)*
                    $($(Self::$plain => stringify!($plain),)+)*
                    Self::stage(place) => Stage::ALL[place].field(),
                }
            }

            pub fn set(self, request: &mut Request, field: Field<'_>) -> Result<(), Error> {
                match self {
                    $($(Self::$plain => request.$plain = read(field, $read)?,)+)*
                    $(Self::$other => change(request, field, $set)?,)*
                    Self::stage(place) => Stage::ALL[place].set(request, field.real()?),
                }
                Ok(())
            }
        }
    };
}

// These two give the closures below their types.
fn read<'a, T>(field: Field<'a>, read: impl Fn(Field<'a>) -> Result<T, Error>) -> Result<T, Error> {
    read(field)
}

fn change<T>(
    request: &mut Request,
    field: Field<'_>,
    set: fn(&mut Request, Field<'_>) -> Result<T, Error>,
) -> Result<(), Error> {
    set(request, field).map(drop)
}

keys! {
    plain {
        dynatemp_range, dynatemp_exponent, xtc_threshold, mirostat_eta, repetition_penalty, frequency_penalty,
        presence_penalty, dry_multiplier, dry_base, length_penalty => Field::real;
        mirostat_tau, mirostat_mu, guidance_scale => |field| field.real().map(Some);
        top_n_sigma => |field| field.real().map(|n| if n == -1.0 { 0.0 } else { n });
        keep_ties, temperature_last, final_logprobs, edited_logprobs, auto_step, renormalize => Field::flag;
        top_k => |field| field.limit().map(|k| k.unwrap_or(0));
        penalty_window, dry_window, max_tokens, thinking_budget, max_initial_timestamp => Field::limit;
        row => row;
        beams => |field| field.count(MAX_BEAMS);
        early_stopping => early_stopping;
        guidance_row => |field| row(field).map(Some);
        timestamp_begin, timestamp_eot => |field| field.token().map(Some);
        forced_tokens, banned_tokens => |field| field.list(tokens_at);
        min_tokens, stream => |field| field.count(u32::MAX);
        dry_allowed_length, no_repeat_ngram_size => |field| field.count(MAX_REPEAT_LENGTH);
        top_logprobs => |field| field.count(MAX_TOP_LOGPROBS).map(Some);
        drafting => |field| field.count(MAX_DRAFTS - 1).map(Some);
        step => |field| field.whole(0..=u64::MAX.into(), "").map(|step| step as u64);
        uniform => |field| field.double().map(Some);
        xtc_uniforms => |field| field.list(Field::double);
        output, stop_tokens, thinking_end => Field::tokens;
        prompt, thinking_start => |field| field.list(Field::any_id);
        score => |field| field.tokens().map(|tokens| Some(Scored::new(tokens)));
        logit_bias => logit_bias;
        sequence_bias => |field| field.list(sequence_bias);
        bad_words_ids => Field::patterns;
        stop_sequences => |field| field.list(Field::tokens);
        dry_breakers => |field| Breakers::new(field.patterns()?).map(Some);
    }
    other {
        order => order;
        seed => seed;
        logprobs => logprobs;
        xtc_uniform => |request, field| field.double().map(|uniform| request.xtc_uniforms = vec![uniform]);
        allowed => |request, field| mask(field).map(|mask| request.mask = Some(mask));
        draft_tokens => |request, field| field.tokens().map(|tokens| draft(request).tokens = TokenIds::Host(tokens));
        draft_row => |request, field| row(field).map(|row| draft(request).row = Some(row));
        draft_uniforms => |request, field| field.list(Field::double).map(|uniforms| draft(request).uniforms = uniforms);
        draft_parents => |request, field| field.list(Field::limit).map(|parents| draft(request).parents = parents);
        draft_allowed => |request, field| field.list(mask).map(|masks| draft(request).masks = masks);
    }
}

impl Key {
    fn all() -> impl Iterator<Item = Self> {
        Self::LISTED.iter().copied().chain((0..Stage::ALL.len()).map(Self::stage))
    }

    pub fn find(name: &str) -> Option<Self> {
        match name {
            "repeat_penalty" => Some(Self::repetition_penalty),
            "repeat_last_n" => Some(Self::penalty_window),
            _ => Self::all().find(|key| key.name() == name),
        }
    }

    pub fn named(name: &str) -> Result<Self, Error> {
        Self::find(name).ok_or_else(|| {
            // A sort of strings would add a kilobyte to the npm package.
            let after = |last: &&str| Self::all().map(Self::name).filter(|name| name > last).min();
            let names = Vec::from_iter(std::iter::successors(after(&""), after));
            Error::argument("a key", Value::Text(name.to_owned()), format!("one of {}", names.join(", ")))
        })
    }
}

fn row(field: Field<'_>) -> Result<u32, Error> {
    let row = field.value.whole().and_then(|row| row.try_into().ok());
    row.ok_or_else(|| field.wrong("a whole number of at least 0, and below the number of rows"))
}

fn tokens_at(entry: Field<'_>) -> Result<(u32, Vec<u32>), Error> {
    let (position, tokens) = entry.pair("[position, id] or [position, ids]")?;
    Ok((position.count(u32::MAX)?, some_tokens(tokens)?))
}

fn early_stopping(field: Field<'_>) -> Result<EarlyStopping, Error> {
    match field.value {
        Value::Text(word) if word == "never" => Ok(EarlyStopping::Never),
        _ => match field.flag() {
            Ok(true) => Ok(EarlyStopping::Always),
            Ok(false) => Ok(EarlyStopping::Heuristic),
            Err(_) => Err(field.wrong("true, false or \"never\"")),
        },
    }
}

fn mask(field: Field<'_>) -> Result<Mask, Error> {
    field.tokens().map(Mask::allowing)
}

fn draft(request: &mut Request) -> &mut Draft {
    request.draft.get_or_insert_with(|| Draft::new([]))
}

fn seed(request: &mut Request, field: Field<'_>) -> Result<(), Error> {
    let seed = field.whole(i64::MIN.into()..=u64::MAX.into(), ", where -1 is random")?;
    request.seed = (seed != -1).then_some(seed as u64);
    request.uniform = None;
    Ok(())
}

/// OpenAI's chats say `true` and then `top_logprobs`, and its completions give the count here.
fn logprobs(request: &mut Request, field: Field<'_>) -> Result<(), Error> {
    request.top_logprobs = match field.value {
        Value::Bool(wanted) => wanted.then(|| request.top_logprobs.unwrap_or(0)),
        _ => Some(field.count(MAX_TOP_LOGPROBS)?),
    };
    Ok(())
}

fn order(request: &mut Request, field: Field<'_>) -> Result<(), Error> {
    let engines = Vec::from_iter(Engine::ALL.iter().map(|engine| engine.name())).join(", ");
    let stage = |name: &str| {
        name.trim().parse::<Stage>().map_err(|error| match error {
            Error::InvalidArgument { name, value, expected } => {
                Error::argument(name, value, format!("{expected}; or the whole order may be one of {engines}"))
            }
            other => other,
        })
    };
    let stages: Result<Vec<Stage>, Error> = match field.value {
        Value::Text(text) => match text.parse() {
            Ok(engine) => {
                *request = std::mem::take(request).like(engine);
                return Ok(());
            }
            Err(_) => text.split(',').map(stage).collect(),
        },
        Value::List(names) => names
            .iter()
            .map(|name| if let Value::Text(name) = name { stage(name) } else { stage(&name.to_string()) })
            .collect(),
        _ => Err(field.wrong("an engine's name or a list of stages")),
    };
    request.order = Some(stages?);
    Ok(())
}

pub fn logit_bias(field: Field<'_>) -> Result<Vec<(u32, f32)>, Error> {
    match field.value {
        Value::Object(entries) => entries
            .iter()
            .map(|(id, bias)| Ok((field.part(&Value::Text(id.clone()), Field::token)?, field.part(bias, Field::bias)?)))
            .collect(),
        Value::List(_) => field.list(listed_bias),
        _ => Err(field.wrong("an object of id: value, or a list of [id, value]")),
    }
}

/// llama.cpp reports each as an object, in which a ban has become null.
fn listed_bias(entry: Field<'_>) -> Result<(u32, f32), Error> {
    match entry.member("token").zip(entry.member("bias")) {
        Some((token, Field { value: Value::Null, .. })) => Ok((token.token()?, f32::NEG_INFINITY)),
        members => {
            let (token, bias) = members.map_or_else(|| entry.pair("[id, value]"), Ok)?;
            Ok((token.token()?, bias.bias()?))
        }
    }
}

fn sequence_bias(entry: Field<'_>) -> Result<(Vec<u32>, f32), Error> {
    let (ids, bias) = entry.pair("[ids, value]")?;
    Ok((ids.list(Field::any_id)?, bias.bias()?))
}
