//! How results serialise where serde's own way will not do.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// JSON has no infinity, so that is `"-inf"` or `"inf"`.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Real {
    Finite(f32),
    Infinite(Infinity),
}

#[derive(Serialize, Deserialize)]
enum Infinity {
    #[serde(rename = "-inf")]
    Negative,
    #[serde(rename = "inf")]
    Positive,
}

impl Real {
    fn of(value: f32) -> Self {
        match value {
            f32::NEG_INFINITY => Self::Infinite(Infinity::Negative),
            f32::INFINITY => Self::Infinite(Infinity::Positive),
            _ => Self::Finite(value),
        }
    }

    fn value(self) -> f32 {
        match self {
            Self::Finite(value) => value,
            Self::Infinite(Infinity::Negative) => f32::NEG_INFINITY,
            Self::Infinite(Infinity::Positive) => f32::INFINITY,
        }
    }
}

pub mod real {
    use super::*;

    pub fn serialize<S: Serializer>(value: &f32, serializer: S) -> Result<S::Ok, S::Error> {
        Real::of(*value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f32, D::Error> {
        Real::deserialize(deserializer).map(Real::value)
    }
}

pub mod reals {
    use super::*;

    pub fn serialize<S: Serializer>(values: &[Option<f32>], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(|value| value.map(Real::of)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Option<f32>>, D::Error> {
        Ok(Vec::<Option<Real>>::deserialize(deserializer)?.into_iter().map(|value| value.map(Real::value)).collect())
    }
}

/// Each pair is an object.
pub mod top {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Entry {
        token: u32,
        logprob: Real,
    }

    pub fn serialize<S: Serializer>(top: &[(u32, f32)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(top.iter().map(|&(token, logprob)| Entry { token, logprob: Real::of(logprob) }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(u32, f32)>, D::Error> {
        Ok(Vec::<Entry>::deserialize(deserializer)?.into_iter().map(|own| (own.token, own.logprob.value())).collect())
    }
}
