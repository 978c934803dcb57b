//! The keys of a request file. Most are the names of fields, which are read by their types.

use std::collections::BTreeSet;
use std::mem::take;

use super::entries::some_tokens;
use super::value::{Field, Value};
use crate::api::TokenIds;
use crate::api::fields::{Place, Range, Traits};
use crate::limits::MAX_TOP_LOGPROBS;
use crate::{Breakers, Draft, EarlyStopping, Engine, Error, Mask, Request, SamplerState, Scored, Stage};

type Setter = fn(&mut Request, Field<'_>) -> Result<(), Error>;

/// The keys that do more or less than to set a field of their name. They apply first.
const OTHER_KEYS: &[(&str, Setter)] = &[
    ("order", order),
    ("seed", seed),
    ("step", |request, field| {
        field.whole(0..=u64::MAX.into(), "").map(|step| *request = take(request).step(step as u64))
    }),
    ("auto_step", |request, field| field.flag().map(|flag| *request = take(request).auto_step(flag))),
    ("logprobs", logprobs),
    ("xtc_uniform", |request, field| field.double().map(|uniform| request.xtc_uniforms = vec![uniform])),
    ("allowed", |request, field| mask(field).map(|mask| request.mask = Some(mask))),
    ("draft_tokens", |request, field| field.tokens().map(|tokens| draft(request).tokens = TokenIds::Host(tokens))),
    ("draft_row", |request, field| row(field).map(|row| draft(request).row = Some(row))),
    ("draft_uniforms", |request, field| field.list(Field::double).map(|list| draft(request).uniforms = list)),
    ("draft_parents", |request, field| field.list(Field::limit).map(|parents| draft(request).parents = parents)),
    ("draft_allowed", |request, field| field.list(mask).map(|masks| draft(request).masks = masks)),
];

/// Keys apply in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// Its place in `OTHER_KEYS`.
    Other(usize),
    /// Its place in `Request::FIELDS`.
    Field(usize),
}

impl Key {
    fn all() -> impl Iterator<Item = Self> {
        let fields = (0..Request::FIELDS.len()).filter(|&place| Request::FIELDS[place].traits.has_key);
        (0..OTHER_KEYS.len()).map(Self::Other).chain(fields.map(Self::Field))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Other(place) => OTHER_KEYS[place].0,
            Self::Field(place) => Request::FIELDS[place].name,
        }
    }

    pub fn find(name: &str) -> Option<Self> {
        let name = match name {
            "repeat_penalty" => "repetition_penalty",
            "repeat_last_n" => "penalty_window",
            _ => name,
        };
        Self::all().find(|key| key.name() == name)
    }

    pub fn named(name: &str) -> Result<Self, Error> {
        Self::find(name).ok_or_else(|| {
            let names = Vec::from_iter(BTreeSet::from_iter(Self::all().map(Self::name)));
            Error::argument("a key", Value::Text(name.to_owned()), format!("one of {}", names.join(", ")))
        })
    }

    pub fn set(self, request: &mut Request, field: Field<'_>) -> Result<(), Error> {
        match self {
            Self::Other(place) => OTHER_KEYS[place].1(request, field),
            Self::Field(place) => {
                let declared = &Request::FIELDS[place];
                if declared.traits.minus_one_is_off && field.value.real() == Some(-1.0) {
                    declared.reset(request);
                    return Ok(());
                }
                read_into((declared.place)(request), declared.traits, field)
            }
        }
    }
}

/// Reals are left for validation, but a whole number must be in range before it is narrowed.
fn read_into(place: Place<'_>, traits: Traits, field: Field<'_>) -> Result<(), Error> {
    let whole = || match traits.range {
        Range::Row => row(field),
        Range::Token => field.token(),
        Range::Count(most) => field.count(most),
        _ if traits.minus_one_is_off => field.limit().map(|limit| limit.unwrap_or(0)),
        _ => field.count(u32::MAX),
    };
    let ids = |list: Field<'_>| if traits.range == Range::Token { list.tokens() } else { list.list(Field::any_id) };
    match place {
        Place::Flag(own) => *own = field.flag()?,
        Place::Real(own) => *own = field.real()?,
        Place::OptionalReal(own) => *own = Some(field.real()?),
        Place::Whole(own) => *own = whole()?,
        Place::OptionalWhole(own) => *own = Some(whole()?),
        Place::Uniform(own) => *own = Some(field.double()?),
        Place::Uniforms(own) => *own = field.list(Field::double)?,
        Place::Ids(own) => *own = ids(field)?,
        Place::IdLists(own) => *own = field.list(ids)?,
        Place::Biases(own) => *own = logit_bias(field)?,
        Place::SequenceBiases(own) => *own = field.list(sequence_bias)?,
        Place::ByPosition(own) => *own = field.list(tokens_at)?,
        Place::EarlyStopping(own) => *own = early_stopping(field)?,
        Place::State(own) => *own = Some(state(field)?),
        Place::Breakers(own) => *own = Some(Breakers::new(field.patterns()?)?),
        Place::Scored(own) => *own = Some(Scored::new(field.tokens()?)),
        _ => unreachable!("{} is among the other keys, or has none", field.name),
    }
    Ok(())
}

/// On the command line a word that is unset is the text `null`.
fn state(field: Field<'_>) -> Result<SamplerState, Error> {
    let word = |word: Field<'_>| match word.value {
        Value::Null => Ok(None),
        Value::Text(text) if text.trim() == "null" => Ok(None),
        _ => word.real().map(Some),
    };
    field.list(word)?.try_into().map(SamplerState).map_err(|_| field.wrong("as a sample reported it"))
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
                *request = take(request).like(engine);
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
