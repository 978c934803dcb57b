//! Constrains output to a JSON schema, through llguidance.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{JsonCompileOptions, Matcher, ParserFactory};
use logit_sampler::Mask;
use serde_json::Value;

use crate::Text;

/// How far one output has come through a schema. A clone goes on by itself.
#[derive(Clone)]
pub struct Grammar(Matcher);

impl Grammar {
    pub fn new(schema: &Value, text: &Text, stop_token: u32) -> Result<Self> {
        let tokens = text.token_bytes()?;
        let trie = TokTrie::from(&TokRxInfo::new(tokens.len().try_into()?, stop_token), &tokens);
        let vocabulary: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new_simple(&vocabulary)?;

        // Given free white space, a small model may write nothing else.
        let layout = JsonCompileOptions {
            item_separator: ", ".into(),
            key_separator: ": ".into(),
            whitespace_flexible: false,
            ..Default::default()
        };
        let mut schema = schema.clone();
        if schema.is_object() && schema.get("x-guidance").is_none() {
            layout.apply_to(&mut schema);
        }
        let parser = factory.quiet().create_parser(TopLevelGrammar::from_json_schema(schema)).map_err(one_line)?;
        Ok(Self(Matcher::new(Ok(parser))))
    }

    /// The tokens that may come next. Once the value is complete, that is only the stop token.
    pub fn mask(&mut self) -> Result<Mask> {
        Ok(Mask::Words(self.0.compute_mask_or_eos().map_err(one_line)?.as_slice().to_vec()))
    }

    pub fn accept(&mut self, token: u32) -> Result<()> {
        self.0.consume_token(token).map_err(one_line)
    }
}

/// llguidance follows the cause of an error with a dump of its state.
fn one_line(error: anyhow::Error) -> anyhow::Error {
    anyhow!("cannot follow the schema: {}", error.to_string().lines().next().unwrap_or_default())
}
