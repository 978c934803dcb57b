//! The CPU back end, for the CPU entry.

use bytemuck::cast_slice;
use serde::Deserialize;

use crate::api::{Breakers, Dtype, Error, Layout, Output};
use crate::bridge::Span;
use crate::bridge::pools::{self, Change, Read, Started};
use crate::bridge::replies::Reply;
use crate::bridge::requests::Requests;
use crate::bridge::{Entry, Kept};
use crate::cpu::{Batch, Sampler, Sequences};

/// JavaScript chooses the id of whatever is kept.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    /// The reply's words are the batch's tokens and then its output.
    Sample(Requests, Box<Arrays>),
    Breakers(u32, Vec<Span>),
    /// A count and a capacity.
    Pool(u32, u32, u32),
    Change(u32, Change),
    Read(u32, Read),
    Forget(u32),
}

/// The arguments of [`Batch`]'s methods. JavaScript leaves out what it can, since a key costs a step 1% of its time.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrays {
    logits: (Span, Layout),
    masks: Option<(Span, u32)>,
    /// With whether they are probabilities.
    draft_rows: Option<((Span, Layout), bool)>,
    draft_tokens: Option<Span>,
    scored_tokens: Option<Span>,
    tokens: Option<Span>,
    token_layout: Option<(u32, u32)>,
    fallback_token: Option<u32>,
    output: Option<(Output, Span)>,
}

#[derive(Default)]
pub struct Core {
    sampler: Sampler,
    breakers: Kept<Breakers>,
    pools: Kept<Sequences>,
}

impl Entry for Core {
    type Call = Call;

    /// `settings` are those of a batch's requests.
    fn call(&mut self, call: Call, settings: &str, words: &[u32]) -> Result<Reply, Error> {
        match call {
            Call::Sample(sent, arrays) => return self.sample(&sent, &arrays, settings, words),
            Call::Breakers(id, entries) => {
                let set = Breakers::new(entries.iter().map(|entry| entry.of(words)))?;
                self.breakers.insert(id, set);
            }
            Call::Pool(id, count, capacity) => {
                let pool = Sequences::new(count, capacity)?;
                self.pools.insert(id, pool);
            }
            Call::Change(id, asked) => return change(self.pool(id)?, asked, words).map(Reply::of),
            Call::Read(id, Read::Sequences(reads, most_tokens)) => {
                return self.pool(id)?.read(&pools::starts(&reads), most_tokens).map(Reply::of);
            }
            Call::Read(id, Read::Searches(handles)) => {
                return self.pool(id)?.read_searches(&pools::searches(&handles)).map(Reply::of);
            }
            Call::Forget(id) => drop((self.breakers.remove(&id), self.pools.remove(&id))),
        }
        Ok(Reply::of(()))
    }
}

impl Core {
    fn pool(&mut self, id: u32) -> Result<&mut Sequences, Error> {
        self.pools.get_mut(&id).ok_or(Error::StaleSequence)
    }

    fn sample(&mut self, sent: &Requests, arrays: &Arrays, settings: &str, words: &[u32]) -> Result<Reply, Error> {
        let (logits, layout) = (arrays.logits.0.of(words), arrays.logits.1);
        let (requests, lent) = (sent.read(layout.vocab, settings, words, &self.breakers)?, sent.lent(words));
        let mut batch = match layout.dtype {
            Dtype::F32 => Batch::new::<f32>(cast_slice(logits), layout, &requests),
            Dtype::F16 | Dtype::Bf16 => Batch::new::<u16>(cast_slice(logits), layout, &requests),
        };
        batch = arrays.add_sources(batch.lent(&lent), words);
        if let Some(pool) = sent.pool(&self.pools)? {
            batch = batch.sequences(pool);
        }

        // What the batch does not write keeps the caller's values.
        let [tokens, output] = [arrays.tokens, arrays.output.map(|(_, span)| span)]
            .map(|span| span.map_or(&[][..], |span| span.of(words)));
        let mut written = [tokens, output].concat();
        let (tokens, output) = written.split_at_mut(tokens.len());
        if arrays.tokens.is_some() {
            batch = batch.tokens(tokens);
        }
        if let Some((kind, _)) = arrays.output {
            batch = batch.output(kind, bytemuck::cast_slice_mut(output));
        }
        let reply = Reply::of(self.sampler.run(batch)?);
        Ok(Reply { words: written, ..reply })
    }
}

impl Arrays {
    fn add_sources<'a>(&self, mut batch: Batch<'a>, words: &'a [u32]) -> Batch<'a> {
        if let Some((masks, words_per_mask)) = self.masks {
            batch = batch.masks(masks.of(words), words_per_mask);
        }
        if let Some(((span, layout), are_probabilities)) = self.draft_rows {
            let rows = span.of(words);
            batch = match (layout.dtype, are_probabilities) {
                (Dtype::F32, false) => batch.draft_logits::<f32>(cast_slice(rows), layout),
                (Dtype::F32, true) => batch.draft_probabilities::<f32>(cast_slice(rows), layout),
                (_, false) => batch.draft_logits::<u16>(cast_slice(rows), layout),
                (_, true) => batch.draft_probabilities::<u16>(cast_slice(rows), layout),
            };
        }
        if let Some(tokens) = self.draft_tokens {
            batch = batch.draft_tokens(tokens.of(words));
        }
        if let Some(tokens) = self.scored_tokens {
            batch = batch.scored_tokens(tokens.of(words));
        }
        if let Some((slots, most_drafts)) = self.token_layout {
            batch = batch.token_layout(slots, most_drafts);
        }
        batch.fallback_token(self.fallback_token.unwrap_or(0))
    }
}

fn change(pool: &mut Sequences, change: Change, words: &[u32]) -> Result<Started, Error> {
    match change {
        Change::Create(prompt, output) => {
            return Ok(Started::Sequence(pool.create(prompt.of(words), output.of(words))?.into()));
        }
        Change::Fork(parent) => return Ok(Started::Sequence(pool.fork(parent.into())?.into())),
        Change::CreateSearch(prompt, beams) => {
            return Ok(Started::Search(pool.create_search(prompt.of(words), beams)?.into()));
        }
        Change::Append(own, tokens) => pool.append(own.into(), tokens.of(words))?,
        Change::AppendPrompt(own, tokens) => pool.append_prompt(own.into(), tokens.of(words))?,
        Change::Truncate(own, length) => pool.truncate(own.into(), length)?,
        Change::TakeBack(own) => pool.take_back(own.into())?,
        Change::Release(own) => pool.release(own.into())?,
        Change::ReleaseSearch(own) => pool.release_search(own.into())?,
    }
    Ok(Started::Nothing)
}
