//! JSON values as people write them: `50.0` or `"50"` for 50, and `"-inf"` or `-Infinity`.

use std::fmt;
use std::ops::RangeInclusive;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::Error;

/// Unlike serde_json's, it holds infinities, and keeps a key that comes twice so that it can be refused.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Whole(i128),
    Real(f64),
    Text(String),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
}

impl Value {
    /// JSON5 is JSON with, among other things, `-Infinity`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        json5::from_str(text.trim_start_matches('\u{feff}')).map_err(|error: json5::Error| {
            let at = error.position().unwrap_or_else(|| json5::Position::from_offset(text.len(), text));
            let message = error
                .to_string()
                .trim_end_matches(&format!(" at {at}"))
                .replace("EOF parsing", "it ends before a whole");
            Error::Syntax { line: at.line + 1, column: at.column + 1, message }
        })
    }

    pub fn into_entries(self, what: &'static str) -> Result<Vec<(String, Self)>, Error> {
        match self {
            Self::Object(entries) => Ok(entries),
            other => Err(Error::argument(what, other, "one JSON object")),
        }
    }

    pub fn member(&self, name: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    pub fn real(&self) -> Option<f64> {
        match self {
            Self::Whole(whole) => Some(*whole as f64),
            Self::Real(real) => Some(*real),
            Self::Text(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    pub fn whole(&self) -> Option<i128> {
        let written_whole = match self {
            Self::Whole(whole) => Some(*whole),
            Self::Text(text) => text.trim().parse().ok(),
            _ => None,
        };
        // Beyond 2^53 a float may not be the number that was meant.
        let is_exact = |real: &f64| real.fract() == 0.0 && real.abs() < (1u64 << 53) as f64;
        written_whole.or_else(|| self.real().filter(is_exact).map(|real| real as i128))
    }
}

/// Short enough for a line of an error.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Whole(value) => value.fmt(f),
            Self::Real(value) => write!(f, "{value:?}"),
            Self::Text(text) if self.real().is_some() => write!(f, "{text:.40}"),
            Self::Text(text) => write!(f, "{:?}", format!("{text:.40}")),
            Self::List(items) => write!(f, "a list of {}", items.len()),
            Self::Object(_) => f.write_str("an object"),
        }
    }
}

/// A value with what its errors need.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: &'static str,
    pub value: &'a Value,
    pub vocab: u32,
}

impl<'a> Field<'a> {
    pub fn wrong(self, expected: impl ToString) -> Error {
        Error::argument(self.name, self.value, expected)
    }

    pub fn flag(self) -> Result<bool, Error> {
        if let Value::Bool(flag) = self.value { Ok(*flag) } else { Err(self.wrong("true or false")) }
    }

    pub fn text(self) -> Result<String, Error> {
        if let Value::Text(text) = self.value { Ok(text.clone()) } else { Err(self.wrong("text")) }
    }

    pub fn double(self) -> Result<f64, Error> {
        self.value.real().ok_or_else(|| self.wrong("a number"))
    }

    pub fn real(self) -> Result<f32, Error> {
        self.double().map(|real| real as f32)
    }

    /// `false` is a ban.
    pub fn bias(self) -> Result<f32, Error> {
        if *self.value == Value::Bool(false) { Ok(f32::NEG_INFINITY) } else { self.real() }
    }

    pub fn whole(self, range: RangeInclusive<i128>, remark: &str) -> Result<i128, Error> {
        let expected = || format!("a whole number from {} to {}{remark}", range.start(), range.end());
        self.value.whole().filter(|whole| range.contains(whole)).ok_or_else(|| self.wrong(expected()))
    }

    pub fn count(self, most: u32) -> Result<u32, Error> {
        self.whole(0..=most.into(), "").map(|count| count as u32)
    }

    /// A count of which -1 means no limit.
    pub fn limit(self) -> Result<Option<u32>, Error> {
        let count = self.value.whole().filter(|&count| count >= -1);
        let count = count.ok_or_else(|| self.wrong("a whole number of at least 0, or -1 for no limit"))?;
        Ok((count >= 0).then(|| count.try_into().unwrap_or(u32::MAX)))
    }

    pub fn token(self) -> Result<u32, Error> {
        self.whole(0..=i128::from(self.vocab) - 1, ", the last token").map(|token| token as u32)
    }

    /// An id of a prompt or a pattern. A negative one, such as an image patch's, is in no vocabulary.
    pub fn any_id(self) -> Result<u32, Error> {
        self.whole(i32::MIN.into()..=u32::MAX.into(), "").map(|id| id as u32)
    }

    /// Reads a part of the value. Its error says that it is about a part.
    pub fn part<'b, T>(self, value: &'b Value, read: impl Fn(Field<'b>) -> Result<T, Error>) -> Result<T, Error> {
        read(Field { name: self.name, value, vocab: self.vocab }).map_err(|error| match error {
            Error::InvalidArgument { name, value, expected } if !value.starts_with("given ") => {
                Error::argument(name, format!("given {value}"), format!("given {expected}"))
            }
            other => other,
        })
    }

    pub fn list<T>(self, read: impl Fn(Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let Value::List(items) = self.value else { return Err(self.wrong("a list")) };
        items.iter().map(|item| self.part(item, &read)).collect()
    }

    pub fn tokens(self) -> Result<Vec<u32>, Error> {
        self.list(Self::token)
    }

    pub fn patterns(self) -> Result<Vec<Vec<u32>>, Error> {
        self.list(|entry| entry.list(Self::any_id))
    }

    pub fn member(self, name: &str) -> Option<Self> {
        self.value.member(name).map(|value| Self { value, ..self })
    }

    pub fn pair(self, expected: &str) -> Result<(Self, Self), Error> {
        match self.value {
            Value::List(pair) if pair.len() == 2 => {
                Ok((Self { value: &pair[0], ..self }, Self { value: &pair[1], ..self }))
            }
            _ => Err(self.wrong(expected)),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Nested(0).deserialize(deserializer)
    }
}

/// Reads a value that lies this deep. The limit keeps the parser within its stack.
#[derive(Clone, Copy)]
struct Nested(u32);

const DEEPEST: u32 = 100;

impl<'de> DeserializeSeed<'de> for Nested {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.0 > DEEPEST {
            return Err(de::Error::custom(format_args!("it is nested more than {DEEPEST} deep")));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_plain {
    ($($method:ident($type:ty) => $value:expr),* $(,)?) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> { Ok($value(value)) })*
    };
}

impl<'de> Visitor<'de> for Nested {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_plain! {
        visit_bool(bool) => Value::Bool,
        visit_i64(i64) => |whole: i64| Value::Whole(whole.into()),
        visit_u64(u64) => |whole: u64| Value::Whole(whole.into()),
        visit_i128(i128) => Value::Whole,
        visit_u128(u128) => |whole: u128| Value::Real(whole as f64),
        visit_f64(f64) => Value::Real,
        visit_str(&str) => |text: &str| Value::Text(text.to_owned()),
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let next = || list.next_element_seed(Self(self.0 + 1)).transpose();
        std::iter::from_fn(next).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let next = || object.next_entry_seed(std::marker::PhantomData, Self(self.0 + 1)).transpose();
        std::iter::from_fn(next).collect::<Result<_, _>>().map(Value::Object)
    }
}
