//! What JavaScript can ask for, and what is kept for it between calls.

use serde::Deserialize;

use crate::api::{Breakers, Error, Reservation, Sequence, SmallMap};
use crate::batch::{Batch, Handle, Span};
use crate::kernels::{Kernel, Switches, Variant};
use crate::plan::results::{Decoder, next_stamp};
use crate::plan::sequences::{Slots, decode_read};
use crate::plan::{DeviceLimits, Plan, plan, reservation};
use crate::replies::{self, Reply, SampleReply};

/// JavaScript chooses the id of whatever is kept.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Call {
    /// The arguments of `DeviceLimits::new`.
    Open(u64, u32, u32, bool),
    /// Keeps the means to decode its results, if there is an id.
    Plan(Batch, Option<u32>),
    /// The kernels for requests like these or, if there are none, for all.
    Kernels(Batch),
    Source(usize),
    Decode(u32),
    Breakers(u32, Vec<Span>),
    /// A count and a capacity.
    Pool(u32, u32, u32),
    Change(u32, Change),
    Forget(u32),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Change {
    Create(Span, Span),
    Fork(Handle),
    Append(Handle, Span),
    AppendPrompt(Handle, Span),
    Truncate(Handle, u32),
    Release(Handle),
    /// The id of its decoder, where each read starts, and the most tokens.
    Read(u32, Vec<(Handle, u32)>, u32),
}

/// Results that are yet to be decoded.
enum Pending {
    Samples(Decoder),
    Updates { stride: usize, stamp: u32 },
}

#[derive(Default)]
struct Kernels {
    /// A kernel's id is its place here.
    known: Vec<Variant>,
    /// They stand in for the variants that they cover.
    warmed: Vec<Variant>,
}

impl Kernels {
    fn id_of(&mut self, variant: Variant) -> usize {
        self.known.iter().position(|&known| known == variant).unwrap_or_else(|| {
            self.known.push(variant);
            self.known.len() - 1
        })
    }

    fn id_to_run(&mut self, variant: Variant) -> usize {
        let is_known = self.known.contains(&variant);
        self.id_of(if is_known { variant } else { variant.or_covering(self.warmed.iter().copied()) })
    }

    fn id_to_warm(&mut self, variant: Variant) -> usize {
        if !self.warmed.contains(&variant) {
            self.warmed.push(variant);
        }
        self.id_of(variant)
    }

    fn planned(&mut self, plan: Plan<'_>, started: Option<Sequence>) -> Reply {
        let ids = Vec::from_iter(plan.dispatches.iter().map(|dispatch| self.id_to_run(dispatch.variant)));
        replies::plan(plan, &ids, started)
    }
}

pub struct Core {
    limits: DeviceLimits,
    stamp: u32,
    kernels: Kernels,
    decoders: SmallMap<u32, Pending>,
    breakers: SmallMap<u32, Breakers>,
    pools: SmallMap<u32, Slots>,
}

impl Default for Core {
    fn default() -> Self {
        let (kernels, decoders, breakers, pools) = Default::default();
        Self { limits: DeviceLimits::DEFAULT, stamp: 0, kernels, decoders, breakers, pools }
    }
}

impl Core {
    pub fn call(&mut self, text: &str, words: &[u32]) -> Result<Reply, Error> {
        let mut lines = text.lines();
        let call = json5::from_str(lines.next().unwrap_or_default());
        match call.map_err(|error| Error::argument("the call", error, "as the types have it"))? {
            Call::Open(bytes, alignment, workgroups, is_software) => {
                self.limits = DeviceLimits::new(bytes, alignment, workgroups, is_software);
            }
            Call::Plan(batch, decoder) => {
                let (requests, lent) = (batch.requests(lines, words, &self.breakers)?, batch.lent(words));
                self.stamp = next_stamp(self.stamp);
                let inputs = batch.inputs(&requests, &lent, pool_of(&batch, &self.pools)?, self.limits);
                let (plan, samples) = plan(&inputs, self.stamp)?;
                inputs.count_steps();
                if let Some(id) = decoder {
                    self.decoders.get_or_insert_with(id, || Pending::Samples(samples));
                }
                return Ok(self.kernels.planned(plan, None));
            }
            Call::Kernels(batch) => {
                let (requests, lent) = (batch.requests(lines, words, &self.breakers)?, batch.lent(words));
                let inputs = batch.inputs(&requests, &lent, pool_of(&batch, &self.pools)?, self.limits);
                let like = reservation::reservation_like(&inputs);
                let wanted = if requests.is_empty() { Reservation::new(like.dtype, like.vocab, 1) } else { like };
                let variants = reservation::variants(&wanted).into_iter().chain([Variant::new(
                    Kernel::Sequence,
                    None,
                    Switches::NONE,
                )]);
                return Ok(Reply::of(Vec::from_iter(variants.map(|variant| self.kernels.id_to_warm(variant)))));
            }
            Call::Source(id) => return Ok(replies::kernel(self.kernels.known[id])),
            Call::Decode(id) => return decode(self.decoders.remove(id).ok_or(Error::NeverRan)?, words),
            Call::Breakers(id, entries) => {
                let set = Breakers::new(entries.iter().map(|entry| entry.of(words)))?;
                self.breakers.get_or_insert_with(id, || set);
            }
            Call::Pool(id, count, capacity) => {
                let slots = Slots::new(count, capacity, self.limits)?;
                return Ok(Reply::of(self.pools.get_or_insert_with(id, || slots).bytes()));
            }
            Call::Change(pool, change) => return self.change(pool, change, words),
            Call::Forget(id) => drop((self.decoders.remove(id), self.breakers.remove(id), self.pools.remove(id))),
        }
        Ok(Reply::of(()))
    }

    fn change(&mut self, pool: u32, change: Change, words: &[u32]) -> Result<Reply, Error> {
        let slots = self.pools.get_mut(pool).ok_or(Error::StaleSequence)?;
        let (plan, started) = match change {
            Change::Create(prompt, output) => {
                let (sequence, plan) = slots.create(prompt.of(words), output.of(words))?;
                (plan, Some(sequence))
            }
            Change::Fork(parent) => slots.fork(parent.into()).map(|(sequence, plan)| (plan, Some(sequence)))?,
            Change::Append(own, tokens) => (slots.plan_append(own.into(), tokens.of(words))?, None),
            Change::AppendPrompt(own, tokens) => (slots.plan_append_prompt(own.into(), tokens.of(words))?, None),
            Change::Truncate(own, length) => (slots.plan_truncate(own.into(), length)?, None),
            Change::Release(own) => return slots.release(own.into()).map(Reply::of),
            Change::Read(decoder, reads, most_tokens) => {
                self.stamp = next_stamp(self.stamp);
                let reads = Vec::from_iter(reads.into_iter().map(|(own, from)| (own.into(), from)));
                let (plan, stride) = slots.plan_read(&reads, most_tokens, self.stamp)?;
                self.decoders.get_or_insert_with(decoder, || Pending::Updates { stride, stamp: self.stamp });
                (plan, None)
            }
        };
        Ok(self.kernels.planned(plan, started))
    }
}

fn pool_of<'a>(batch: &Batch, pools: &'a SmallMap<u32, Slots>) -> Result<Option<&'a Slots>, Error> {
    batch.pool.map(|id| pools.get(id).ok_or(Error::StaleSequence)).transpose()
}

fn decode(decoder: Pending, words: &[u32]) -> Result<Reply, Error> {
    Ok(match decoder {
        Pending::Samples(decoder) => Reply::of(Vec::from_iter(decoder.decode(words)?.iter().map(SampleReply))),
        Pending::Updates { stride, stamp } => {
            let updates = words.chunks_exact(stride).map(|read| decode_read(read, stamp).map(replies::update));
            Reply::of(updates.collect::<Result<Vec<_>, _>>()?)
        }
    })
}
