//! A request as a request file would give it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Settings;
use super::value::Value;
use crate::api::TokenIds;
use crate::api::fields::Place;
use crate::limits::MAX_VOCAB;
use crate::{Draft, EarlyStopping, Mask, Request};

/// It has a key for each field that is not at its default. A request that names a slot, a buffer or a pool's
/// sequence cannot be written.
impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut copy, mut entries) = (self.clone(), Vec::new());
        for field in Self::FIELDS.iter().filter(|field| !(field.is_default)(self)) {
            let written = match (field.place)(&mut copy) {
                Place::Mask(mask) => mask.as_ref().and_then(allowed).map(|ids| vec![("allowed", ids)]),
                Place::Draft(draft) => draft.as_ref().and_then(draft_entries),
                place => value_of(place).filter(|_| field.traits.has_key).map(|value| vec![(field.name, value)]),
            };
            let refusal = || ser::Error::custom(format_args!("no request file can hold this {}", field.name));
            entries.extend(written.ok_or_else(refusal)?);
        }
        serializer.collect_map(entries)
    }
}

/// It takes the keys of a request file, in any format that describes itself.
impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut request = Self::new(0);
        Settings::deserialize(deserializer)?.set_each(&mut request, MAX_VOCAB).map_err(de::Error::custom)?;
        Ok(request)
    }
}

fn value_of(place: Place<'_>) -> Option<Value> {
    let ids = |ids: &Vec<u32>| list(ids, whole);
    let pair = |first: Value, second: Value| Value::List(vec![first, second]);
    Some(match place {
        Place::Flag(&mut flag) => Value::Bool(flag),
        Place::Real(own) => real(own),
        Place::OptionalReal(own) => real(own.as_ref()?),
        Place::Whole(own) => whole(own),
        Place::OptionalWhole(own) => whole(own.as_ref()?),
        Place::Step(own) => whole(own),
        Place::Seed(own) => whole(own.as_ref()?),
        Place::Uniform(own) => Value::Real((*own)?),
        Place::Uniforms(own) => list(own, |&u| Value::Real(u)),
        Place::Ids(own) => ids(own),
        Place::IdLists(own) => list(own, ids),
        Place::Biases(own) => list(own, |(token, bias)| pair(whole(token), real(bias))),
        Place::SequenceBiases(own) => list(own, |(pattern, bias)| pair(ids(pattern), real(bias))),
        Place::ByPosition(own) => list(own, |(position, tokens)| pair(whole(position), ids(tokens))),
        Place::Order(own) => list(own.as_ref()?, |stage| Value::Text(stage.name().to_owned())),
        Place::EarlyStopping(EarlyStopping::Never) => Value::Text("never".to_owned()),
        Place::EarlyStopping(own) => Value::Bool(*own == EarlyStopping::Always),
        Place::State(own) => list(&own.as_ref()?.0, |word| word.as_ref().map_or(Value::Null, real)),
        Place::Breakers(own) => list(&own.as_ref()?.0.sequences, ids),
        Place::Scored(own) => on_host(&own.as_ref()?.0)?,
        Place::Mask(_) | Place::Masks(_) | Place::Draft(_) | Place::Sequence(_) | Place::Search(_) => return None,
    })
}

fn draft_entries(Draft { tokens, row, uniforms, masks, parents }: &Draft) -> Option<Vec<(&'static str, Value)>> {
    let others = [
        ("draft_row", row.as_ref().map_or(Value::Null, whole)),
        ("draft_uniforms", list(uniforms, |&u| Value::Real(u))),
        ("draft_allowed", Value::List(masks.iter().map(allowed).collect::<Option<_>>()?)),
        ("draft_parents", list(parents, |parent| Value::Whole(parent.map_or(-1, i128::from)))),
    ];
    let given = others.into_iter().filter(|(_, value)| *value != Value::Null && *value != Value::List(Vec::new()));
    Some([("draft_tokens", on_host(tokens)?)].into_iter().chain(given).collect())
}

fn allowed(mask: &Mask) -> Option<Value> {
    let Mask::Words(words) = mask else { return None };
    let ids = (0..32 * words.len()).filter(|id| (words[id / 32] >> (id % 32)) & 1 == 1);
    Some(Value::List(ids.map(|id| Value::Whole(id as i128)).collect()))
}

fn on_host(ids: &TokenIds) -> Option<Value> {
    if let TokenIds::Host(ids) = ids { Some(list(ids, whole)) } else { None }
}

fn list<T>(items: &[T], value_of: impl Fn(&T) -> Value) -> Value {
    Value::List(items.iter().map(value_of).collect())
}

/// Many parsers would round one past 2^53, so that is text.
fn whole<T: Copy + Into<i128>>(number: &T) -> Value {
    let number = (*number).into();
    if number < 1 << 53 { Value::Whole(number) } else { Value::Text(number.to_string()) }
}

/// With the fewest digits that give the f32 back. JSON has no infinity, so that is text.
fn real(number: &f32) -> Value {
    let text = number.to_string();
    text.parse().ok().filter(|_| number.is_finite()).map_or(Value::Text(text), Value::Real)
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Whole(number) => i64::try_from(*number).map_err(ser::Error::custom)?.serialize(serializer),
            Self::Real(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}
