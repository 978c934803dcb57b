//! The cases record work on buffers, as a GPU needs. Here each call takes effect at once.

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Suite;
use super::cases::Outcome;
use crate::{Dtype, Error, Layout, Output, Request, Sample, Search, SearchUpdate, Sequence, SequenceUpdate, cpu};

pub struct Buffer(RefCell<Vec<u32>>);

pub struct Encoder;

pub struct Step(Vec<Sample>);

impl Step {
    pub fn read_back(self, _: &mut Encoder) -> Outcome<Vec<Sample>> {
        Ok(self.0)
    }
}

pub struct Sequences(cpu::Sequences);

impl Sequences {
    pub fn create(&mut self, _: &mut Encoder, prompt: &[u32], output: &[u32]) -> Result<Sequence, Error> {
        self.0.create(prompt, output)
    }

    pub fn create_search(&mut self, _: &mut Encoder, prompt: &[u32], beams: u32) -> Result<Search, Error> {
        self.0.create_search(prompt, beams)
    }

    pub fn read_searches(&mut self, _: &mut Encoder, searches: &[Search]) -> Result<Vec<SearchUpdate>, Error> {
        self.0.read_searches(searches)
    }

    pub fn append(&mut self, _: &mut Encoder, sequence: Sequence, tokens: &[u32]) -> Result<(), Error> {
        self.0.append(sequence, tokens)
    }

    pub fn take_back(&mut self, _: &mut Encoder, sequence: Sequence) -> Result<(), Error> {
        self.0.take_back(sequence)
    }

    pub fn fork(&mut self, _: &mut Encoder, parent: Sequence) -> Result<Sequence, Error> {
        self.0.fork(parent)
    }

    pub fn read(
        &mut self,
        _: &mut Encoder,
        reads: &[(Sequence, u32)],
        most: u32,
    ) -> Result<Vec<SequenceUpdate>, Error> {
        self.0.read(reads, most)
    }
}

/// A buffer from a byte on.
#[derive(Clone, Copy)]
struct Place<'a>(&'a Buffer, u64);

impl Place<'_> {
    /// A case may write the buffer that it reads, so the batch gets copies.
    fn copy(self) -> Vec<u32> {
        self.0.0.borrow()[self.1 as usize / 4..].to_vec()
    }

    fn write(self, bytes: &[u8]) {
        cast_slice_mut(&mut self.0.0.borrow_mut())[self.1 as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    logits: (&'a Buffer, Layout),
    requests: &'a [Request],
    lent: &'a [crate::Lent<'a>],
    fallback_token: u32,
    pool: Option<&'a Sequences>,
    tokens: Option<Place<'a>>,
    output: Option<(Output, Place<'a>)>,
    masks: Option<(Place<'a>, u32)>,
    /// With whether they are probabilities.
    draft_rows: Option<(&'a Buffer, Layout, bool)>,
    draft_tokens: Option<Place<'a>>,
    scored_tokens: Option<Place<'a>>,
}

impl<'a> Batch<'a> {
    pub fn new(logits: &'a Buffer, layout: Layout, requests: &'a [Request]) -> Self {
        let (logits, fallback_token) = ((logits, layout), 0);
        let (pool, tokens, output, masks, draft_rows, draft_tokens, scored_tokens) = Default::default();
        Self {
            lent: &[],
            logits,
            requests,
            fallback_token,
            pool,
            tokens,
            output,
            masks,
            draft_rows,
            draft_tokens,
            scored_tokens,
        }
    }

    pub fn fallback_token(self, fallback_token: u32) -> Self {
        Self { fallback_token, ..self }
    }

    pub fn lent(self, lent: &'a [crate::Lent<'a>]) -> Self {
        Self { lent, ..self }
    }

    pub fn sequences(self, pool: &'a Sequences) -> Self {
        Self { pool: Some(pool), ..self }
    }

    pub fn tokens(self, buffer: &'a Buffer, offset: u64) -> Self {
        Self { tokens: Some(Place(buffer, offset)), ..self }
    }

    pub fn output(self, output: Output, buffer: &'a Buffer, offset: u64) -> Self {
        Self { output: Some((output, Place(buffer, offset))), ..self }
    }

    pub fn masks(self, buffer: &'a Buffer, offset: u64, words_per_mask: u32) -> Self {
        Self { masks: Some((Place(buffer, offset), words_per_mask)), ..self }
    }

    pub fn draft_logits(self, buffer: &'a Buffer, layout: Layout) -> Self {
        Self { draft_rows: Some((buffer, layout, false)), ..self }
    }

    pub fn draft_probabilities(self, buffer: &'a Buffer, layout: Layout) -> Self {
        Self { draft_rows: Some((buffer, layout, true)), ..self }
    }

    pub fn draft_tokens(self, buffer: &'a Buffer, offset: u64) -> Self {
        Self { draft_tokens: Some(Place(buffer, offset)), ..self }
    }

    pub fn scored_tokens(self, buffer: &'a Buffer, offset: u64) -> Self {
        Self { scored_tokens: Some(Place(buffer, offset)), ..self }
    }
}

impl Suite {
    pub(super) fn buffer(&self, contents: &[u8]) -> Buffer {
        Buffer(bytemuck::pod_collect_to_vec(contents).into())
    }

    pub(super) fn empty(&self, size: u64) -> Buffer {
        Buffer(vec![0; size as usize / 4].into())
    }

    pub(super) fn write(&self, buffer: &Buffer, offset: u64, contents: &[u8]) {
        Place(buffer, offset).write(contents);
    }

    pub(super) fn binding_bytes(&self) -> u64 {
        u64::MAX
    }

    pub(super) fn pool(&self, count: u32, capacity: u32) -> Outcome<Sequences> {
        Ok(Sequences(cpu::Sequences::new(count, capacity)?))
    }

    pub(super) fn encoder(&self) -> Encoder {
        Encoder
    }

    pub(super) fn submit_without_waiting(&self, _: Encoder) {}

    pub(super) async fn submit<T>(&mut self, _: Encoder, results: T) -> Outcome<T> {
        Ok(results)
    }

    pub(super) async fn download(&mut self, buffer: &Buffer) -> Outcome<Vec<u32>> {
        Ok(Place(buffer, 0).copy())
    }

    pub(super) fn encode(&mut self, _: &mut Encoder, batch: &Batch<'_>) -> Outcome<Step> {
        let (logits, layout) = (batch.logits.0.0.borrow(), batch.logits.1);
        let draft_rows = batch.draft_rows.map(|(buffer, ..)| buffer.0.borrow());
        let places = [batch.tokens, batch.output.map(|output| output.1), batch.masks.map(|masks| masks.0)];
        let copy = |place: Option<Place<'_>>| place.map(Place::copy).unwrap_or_default();
        let [mut tokens, mut values, masks] = places.map(copy);
        let [draft_tokens, scored_tokens] = [batch.draft_tokens, batch.scored_tokens].map(copy);

        let mut own = match layout.dtype {
            Dtype::F32 => cpu::Batch::new::<f32>(cast_slice(&logits), layout, batch.requests),
            _ => cpu::Batch::new::<u16>(cast_slice(&logits), layout, batch.requests),
        };
        own = own.fallback_token(batch.fallback_token).draft_tokens(&draft_tokens).scored_tokens(&scored_tokens);
        own = own.lent(batch.lent).masks(&masks, batch.masks.map_or(0, |masks| masks.1));
        if let Some(pool) = batch.pool {
            own = own.sequences(&pool.0);
        }
        if batch.tokens.is_some() {
            own = own.tokens(&mut tokens);
        }
        if let Some((output, _)) = batch.output {
            own = own.output(output, cast_slice_mut(&mut values));
        }
        if let Some((rows, (_, layout, are_probabilities))) = draft_rows.as_deref().zip(batch.draft_rows) {
            own = match (are_probabilities, layout.dtype) {
                (true, _) => own.draft_probabilities::<f32>(cast_slice(rows), layout),
                (false, Dtype::F32) => own.draft_logits::<f32>(cast_slice(rows), layout),
                (false, _) => own.draft_logits::<u16>(cast_slice(rows), layout),
            };
        }

        let samples = self.sampler.run(own)?;
        for (place, written) in places.into_iter().zip([tokens, values]) {
            place.inspect(|place| place.write(cast_slice(&written)));
        }
        Ok(Step(samples))
    }
}
