//! Between text and tokens.

use anyhow::{Error, Result};
use tokenizers::Tokenizer;

/// Wraps a user's message in SmolLM2's chat template.
///
/// The model's own template also adds a system message. It is left out, as it is longer than most prompts.
pub fn chat(message: &str) -> String {
    format!("<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n")
}

/// A model's tokenizer.
pub struct Text(Tokenizer);

impl Text {
    pub(crate) fn parse(json: &[u8]) -> Result<Self> {
        Tokenizer::from_bytes(json).map(Self).map_err(Error::from_boxed)
    }

    /// The tokens of `text`, with none added.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, false).map_err(Error::from_boxed)?.get_ids().to_vec())
    }

    /// The text of `tokens`, without the special ones.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.0.decode(tokens, true).map_err(Error::from_boxed)
    }

    /// The bytes of each token, as llguidance wants them.
    pub(crate) fn token_bytes(&self) -> Result<Vec<Vec<u8>>> {
        llguidance::token_bytes_from_tokenizer_json(&serde_json::to_value(&self.0)?)
    }
}
