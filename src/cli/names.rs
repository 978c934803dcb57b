//! Statuses and tokens, as they are printed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use logit_sampler::Status;
use serde::Serialize;

use crate::{text, tokenizer};

/// Characters of a token's name in a table or a plot.
const LONGEST_NAME: usize = 40;

/// Of a status or a finish, as JSON has it.
pub fn name_of(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn has_failed(status: Status) -> bool {
    matches!(status, Status::Nan | Status::Empty)
}

#[derive(clap::Args)]
#[group(id = "names", multiple = false)]
pub struct Arguments {
    /// Show tokens as text, by this tokenizer.json
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    /// Or by these names, in order of id
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    labels: Vec<String>,
    /// Or by those in a file, one name a line
    #[arg(long, value_name = "FILE")]
    labels_file: Option<PathBuf>,
}

pub enum Names {
    Labels(Vec<String>),
    Spellings(Vec<Vec<u8>>),
}

/// A token in JSON, with its label or its text if it has one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Token {
    pub token: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// Only for a token that holds part of a character, whose `text` has escapes.
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Vec<u8>>,
}

pub fn id_alone<S: serde::Serializer>(token: &Option<Token>, serializer: S) -> Result<S::Ok, S::Error> {
    token.as_ref().and_then(|token| token.token).serialize(serializer)
}

impl Names {
    pub const NONE: Self = Self::Labels(Vec::new());

    pub fn from_tokenizer(path: &Path, vocab: u32) -> Result<Self> {
        let (tokens, vocab) = (tokenizer::read(path)?, vocab as usize);
        // Models pad their vocabularies a little.
        if tokens.len().abs_diff(vocab) > vocab / 50 {
            text::warn(format_args!("{} has {} tokens, and a row has {vocab}", text::name_of(path), tokens.len()));
        }
        Ok(Self::Spellings(tokens))
    }

    pub fn new(arguments: &Arguments, vocab: u32) -> Result<Self> {
        if let Some(path) = &arguments.tokenizer {
            return Self::from_tokenizer(path, vocab);
        }
        let (source, labels) = match &arguments.labels_file {
            Some(path) => (text::name_of(path), text::read(path)?.lines().map(str::to_owned).collect()),
            None if arguments.labels.is_empty() => return Ok(Self::NONE),
            None => ("--labels".to_owned(), arguments.labels.clone()),
        };
        if labels.len() != vocab as usize {
            text::warn(format_args!("{source} has {} labels, and a row has {vocab} tokens", labels.len()));
        }
        Ok(Self::Labels(labels))
    }

    pub fn spellings(&self) -> Option<&[Vec<u8>]> {
        if let Self::Spellings(tokens) = self { Some(tokens) } else { None }
    }

    pub fn token(&self, id: u32) -> Token {
        let (label, text) = match self {
            Self::Labels(labels) => (labels.get(id as usize).cloned(), None),
            Self::Spellings(tokens) => {
                (None, tokens.get(id as usize).map(|bytes| text::with_bytes_escaped(bytes, str::to_owned)))
            }
        };
        let bytes =
            self.spellings().and_then(|tokens| tokens.get(id as usize)).filter(|bytes| str::from_utf8(bytes).is_err());
        Token { token: Some(id), label, text, bytes: bytes.cloned() }
    }

    /// The id and its name. Text is quoted, so that its spaces show.
    pub fn shown(&self, token: &Token) -> String {
        let Some(id) = token.token else { return "-".to_owned() };
        let name = match self {
            Self::Labels(labels) => labels.get(id as usize).map(|label| text::visible(label)),
            Self::Spellings(tokens) => tokens.get(id as usize).map(|bytes| quoted(bytes)),
        };
        match name {
            Some(name) if name.chars().count() > LONGEST_NAME => format!("{id} {name:.LONGEST_NAME$}…"),
            Some(name) => format!("{id} {name}"),
            None => id.to_string(),
        }
    }
}

fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", text::with_bytes_escaped(bytes, |text| text::visible(&text.replace('\\', "\\\\"))))
}
