//! The bytes of each token, from a `tokenizer.json`. Showing tokens needs none of a tokenizer's rules
//! for splitting text, and unlike its decoder this keeps a token that is part of a character.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use logit_sampler::limits::MAX_VOCAB;
use serde::Deserialize;

use crate::text;

#[derive(Deserialize)]
struct File {
    model: Model,
    #[serde(default)]
    added_tokens: Vec<Added>,
    decoder: Option<Decoder>,
}

#[derive(Deserialize)]
struct Model {
    vocab: Vocab,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a vocabulary of token: id, or of [token, score]")]
enum Vocab {
    Ids(HashMap<String, u32>),
    Scores(Vec<(String, f64)>),
}

#[derive(Deserialize)]
struct Added {
    id: u32,
    content: String,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Decoder {
    ByteLevel,
    ByteFallback,
    Metaspace {
        replacement: String,
    },
    Replace {
        pattern: HashMap<String, String>,
        content: String,
    },
    Sequence {
        decoders: Vec<Decoder>,
    },
    WordPiece {
        prefix: String,
        #[serde(default)]
        cleanup: bool,
    },
    #[serde(rename = "BPEDecoder")]
    EndOfWord {
        suffix: String,
    },
    /// The rest join tokens, or trim the whole text.
    #[serde(other)]
    Other,
}

/// WordPiece's clean-up leaves no space before these.
const ATTACHED: [&str; 9] = [".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"];

/// A byte-level vocabulary keeps the visible Latin-1 characters, and numbers the other bytes from 256.
fn byte_of(character: char) -> Option<u8> {
    let is_visible = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    match u8::try_from(character) {
        Ok(byte) => Some(byte).filter(is_visible),
        Err(_) => (0..=u8::MAX).filter(|byte| !is_visible(byte)).nth(character as usize - 256),
    }
}

impl Decoder {
    fn decode(&self, token: Vec<u8>) -> Vec<u8> {
        let Ok(text) = str::from_utf8(&token) else { return token };
        let decoded = match self {
            Self::ByteLevel => text.chars().map(byte_of).collect(),
            Self::ByteFallback => {
                let digits = text.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>'));
                digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()).map(|byte| vec![byte])
            }
            Self::Metaspace { replacement } => Some(text.replace(replacement, " ").into()),
            Self::Replace { pattern, content } => pattern.get("String").map(|from| text.replace(from, content).into()),
            Self::Sequence { decoders } => return decoders.iter().fold(token, |token, decoder| decoder.decode(token)),
            Self::WordPiece { prefix, cleanup } => {
                let is_attached = *cleanup && ATTACHED.iter().any(|start| text.starts_with(start));
                let word = if is_attached { text.to_owned() } else { format!(" {text}") };
                Some(text.strip_prefix(prefix).map_or(word, str::to_owned).into())
            }
            Self::EndOfWord { suffix } => Some(text.replace(suffix, " ").into()),
            Self::Other => None,
        };
        decoded.unwrap_or(token)
    }
}

/// By id. An id that no token has is empty.
pub fn read(path: &Path) -> Result<Vec<Vec<u8>>> {
    let name = text::name_of(path);
    let file: File =
        serde_json::from_str(&text::read(path)?).with_context(|| format!("{name} is not a tokenizer.json"))?;
    let listed: Vec<(String, u32)> = match file.model.vocab {
        Vocab::Ids(ids) => ids.into_iter().collect(),
        Vocab::Scores(scores) => scores.into_iter().map(|(token, _)| token).zip(0..).collect(),
    };
    let decoder = file.decoder.unwrap_or(Decoder::Other);
    let listed = listed.into_iter().map(|(token, id)| (decoder.decode(token.into()), id));
    // An added token is its own text.
    let added = file.added_tokens.into_iter().map(|added| (added.content.into_bytes(), added.id));
    let mut tokens = Vec::new();
    for (bytes, id) in listed.chain(added) {
        ensure!(id < MAX_VOCAB, "{name} has a token with the id {id}, over the limit of {}", MAX_VOCAB - 1);
        tokens.resize(tokens.len().max(id as usize + 1), Vec::new());
        tokens[id as usize] = bytes;
    }
    Ok(tokens)
}
