//! A request's order: an engine's name, or a list of stages.

use std::str::FromStr;

use logit_sampler::{Engine, Stage};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Names")]
pub enum Order {
    Of(Engine),
    Listed(Vec<Stage>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an engine's name or a list of stages")]
enum Names {
    Joined(String),
    Listed(Vec<String>),
}

impl Order {
    fn listed<'a>(names: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let engines = Engine::ALL.iter().map(|engine| engine.name()).collect::<Vec<_>>().join(", ");
        let stages = names.map(|name| name.trim().parse()).collect::<Result<_, _>>();
        stages.map(Self::Listed).map_err(|error| format!("{error}; or the whole order may be one of {engines}"))
    }
}

impl FromStr for Order {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Of).or_else(|_| Self::listed(text.split(',')))
    }
}

impl TryFrom<Names> for Order {
    type Error = String;

    fn try_from(names: Names) -> Result<Self, String> {
        match names {
            Names::Joined(text) => text.parse(),
            Names::Listed(names) => Self::listed(names.iter().map(String::as_str)),
        }
    }
}
