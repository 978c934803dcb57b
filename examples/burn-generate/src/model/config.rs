//! The model's dimensions.

use anyhow::{Result, ensure};
use serde::Deserialize;

/// The fields of `config.json` that the model depends on.
#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub query_heads: usize,
    #[serde(rename = "num_key_value_heads")]
    pub key_heads: usize,
    #[serde(rename = "max_position_embeddings")]
    pub context: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f64,
    pub eos_token_id: u32,
    model_type: String,
    tie_word_embeddings: bool,
    rope_scaling: Option<serde_json::Value>,
}

impl Config {
    /// Refuses a model that would load and then give nonsense.
    pub fn parse(json: &[u8]) -> Result<Self> {
        let config: Self = serde_json::from_slice(json)?;
        let Self { hidden_size, query_heads, key_heads, .. } = config;
        ensure!(config.model_type == "llama", "model_type is {}, but must be llama", config.model_type);
        ensure!(config.tie_word_embeddings, "tie_word_embeddings is false, but must be true");
        ensure!(config.rope_scaling.is_none(), "rope_scaling is set, but must be null");
        ensure!(
            query_heads > 0 && query_heads.is_multiple_of(key_heads) && hidden_size.is_multiple_of(2 * query_heads),
            "a width of {hidden_size} does not split into {query_heads} query heads over {key_heads} key heads"
        );
        Ok(config)
    }

    pub fn head_size(&self) -> usize {
        self.hidden_size / self.query_heads
    }

    /// How many query heads share each key head.
    pub fn group_size(&self) -> usize {
        self.query_heads / self.key_heads
    }
}
