//! The token sequences that stand for some text: DRY's breakers, and stop strings.

use anyhow::{Result, ensure};
use logit_sampler::Breakers;
use logit_sampler::limits::MAX_STOP_SEQUENCES;

use crate::text::Text;

/// llama.cpp's.
const BREAKERS: &[u8] = b"\n:\"*";

/// The bytes of each token.
pub struct Spellings(Vec<Vec<u8>>);

impl Spellings {
    pub fn new(token_bytes: Vec<Vec<u8>>) -> Self {
        Self(token_bytes)
    }

    fn tokens_that(&self, fits: impl Fn(&[u8]) -> bool) -> impl Iterator<Item = u32> {
        (0..).zip(&self.0).filter(move |(_, bytes)| fits(bytes)).map(|(token, _)| token)
    }

    pub fn dry_breakers(&self) -> Result<Breakers> {
        Ok(Breakers::new(
            self.tokens_that(|bytes| bytes.iter().any(|byte| BREAKERS.contains(byte))).map(|token| [token]),
        )?)
    }

    /// The string as the tokenizer spells it, alone and after a space, and each token that holds all of it.
    pub fn stop_sequences(&self, text: &Text, stop: &str) -> Result<Vec<Vec<u32>>> {
        ensure!(!stop.is_empty(), "a stop string is empty");
        let holding = self.tokens_that(|bytes| bytes.windows(stop.len()).any(|part| part == stop.as_bytes()));
        let mut sequences = vec![text.encode(stop)?, text.encode(&format!(" {stop}"))?];
        sequences.extend(holding.map(|token| vec![token]));
        let count = sequences.len();
        ensure!(
            count <= MAX_STOP_SEQUENCES as usize,
            "the stop string {stop:?} is too short: it has {count} spellings"
        );
        Ok(sequences)
    }
}
