//! Numbers as people write them in flags and in JSON: `50.0` for 50, and `"-inf"`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

#[derive(Clone, Copy, Debug)]
pub struct Real(pub f64);

impl FromStr for Real {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().parse().map(Self).map_err(|_| format!("{text} is not a number"))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Whole(i128);

impl FromStr for Whole {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Beyond 2^53 a float may not be the number that was meant.
        let exact = |real: &f64| real.fract() == 0.0 && real.abs() < 2f64.powi(53);
        let text = text.trim();
        let whole = text.parse().ok().or_else(|| text.parse().ok().filter(exact).map(|real| real as i128));
        whole.map(Self).ok_or_else(|| format!("{text} is not a whole number"))
    }
}

impl Whole {
    pub fn to<T: TryFrom<i128>>(&self, field: &str) -> Result<T> {
        let bits = 8 * size_of::<T>();
        T::try_from(self.0)
            .ok()
            .with_context(|| format!("{field} is {}, but must be at least 0 and below 2^{bits}", self.0))
    }

    /// An id of a prompt or a pattern. A negative one, such as an image patch's, is in no vocabulary.
    pub fn any_id(&self, field: &str) -> Result<u32> {
        i32::try_from(self.0).map(i32::cast_unsigned).or_else(|_| self.to(field))
    }

    /// A count of which -1 means no limit.
    pub fn limit(&self, field: &str) -> Result<Option<u32>> {
        anyhow::ensure!(self.0 >= -1, "{field} is {}, but must be at least 0, or -1 for off", self.0);
        Ok((self.0 >= 0).then(|| self.0.try_into().unwrap_or(u32::MAX)))
    }
}

fn number_or_string<'de, T: FromStr<Err = String>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
    .map_err(de::Error::custom)
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_or_string(deserializer)
    }
}

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        number_or_string(deserializer)
    }
}

/// A sequence of ids: `1,2,3` as a flag, and a list in JSON.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Ids(pub Vec<Whole>);

impl FromStr for Ids {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// `1,2,3:-0.5` as a flag, and `[[1, 2, 3], -0.5]` in JSON.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct SequenceBias(pub Ids, pub Real);

impl FromStr for SequenceBias {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (ids, value) = text.split_once([':', '=']).ok_or("a sequence bias is IDS:VALUE")?;
        Ok(Self(ids.parse()?, value.parse()?))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Bias(pub Whole, pub Real);

impl FromStr for Bias {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (id, value) = text.split_once([':', '=']).ok_or("a bias is ID:VALUE")?;
        Ok(Self(id.parse()?, value.parse()?))
    }
}

/// Reads an object of id: value, and keeps an id that occurs twice so that it can be refused.
pub struct Biases;

impl Biases {
    pub fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Bias>>, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for Biases {
    type Value = Option<Vec<Bias>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of id: value")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut biases = Vec::new();
        while let Some((id, value)) = map.next_entry()? {
            biases.push(Bias(id, value));
        }
        Ok(Some(biases))
    }
}

/// Writes negative infinity as `"-inf"`.
#[derive(Clone, Copy, Debug)]
pub struct Logprob(pub f32);

impl serde::Serialize for Logprob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 == f32::NEG_INFINITY { serializer.serialize_str("-inf") } else { serializer.serialize_f32(self.0) }
    }
}
