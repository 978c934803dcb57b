//! Validation, planning, shaders and decoding, for the GPU entry.

mod kernels;
mod rosters;

use std::sync::Arc;

use kernels::Kernels;
use rosters::{News, Roster};
use serde::Deserialize;

use crate::api::{Breakers, Error, Reservation, Search};
use crate::bridge::Span;
use crate::bridge::pools::{self, Change, Read, Started};
use crate::bridge::replies::Reply;
use crate::bridge::requests::Requests;
use crate::bridge::{Entry, Kept};
use crate::kernels::{Kernel, Switches, Variant};
use crate::plan::results::{Decoder, next_stamp};
use crate::plan::searches::decode_searches;
use crate::plan::sequences::{Slots, decode_read};
use crate::plan::{DeviceLimits, Inputs, Planner, reservation};

/// JavaScript chooses the id of whatever is kept.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    /// The arguments of `DeviceLimits::new`.
    Open(u64, u32, u32, bool),
    /// Keeps the means to decode its results, if there is an id.
    Plan(Batch, Option<u32>),
    /// Keeps requests for a vocabulary.
    Enroll(u32, Requests, u32),
    /// As `Plan`, for those.
    Step(u32, News, Inputs<'static>, Option<u32>),
    /// The kernels for requests like these or, if there are none, for all.
    Kernels(Batch),
    Source(usize),
    Decode(u32),
    Breakers(u32, Vec<Span>),
    /// A count and a capacity.
    Pool(u32, u32, u32),
    Change(u32, Change),
    /// The pool, and the id of the decoder.
    Read(u32, Read, u32),
    Forget(u32),
}

#[derive(Deserialize)]
pub struct Batch(Requests, Inputs<'static>);

/// Results that are yet to be decoded.
enum Pending {
    Samples(Arc<Decoder>, u32),
    Sequences { stride: usize, stamp: u32 },
    Searches { searches: Vec<Search>, stride: usize, stamp: u32 },
}

#[derive(Default)]
struct Steps {
    stamp: u32,
    kernels: Kernels,
    decoders: Kept<Pending>,
}

impl Steps {
    /// The next step of a plan. It keeps the means to decode its results, if there is an id.
    fn take(&mut self, planner: &mut Planner, inputs: &Inputs<'_>, is_uploaded: bool, decoder: Option<u32>) -> Reply {
        self.stamp = next_stamp(self.stamp);
        planner.fill_in(inputs, self.stamp);
        inputs.count_steps();
        if let Some(id) = decoder {
            self.decoders.insert(id, Pending::Samples(planner.decoder.clone(), self.stamp));
        }
        let lent = |loan: &_| inputs.lent_words(loan);
        self.kernels.planned(&planner.plan, (!is_uploaded).then_some(&lent), Started::Nothing)
    }
}

#[derive(Default)]
pub struct Core {
    limits: DeviceLimits,
    steps: Steps,
    planner: Planner,
    rosters: Kept<Roster>,
    breakers: Kept<Breakers>,
    pools: Kept<Slots>,
}

impl Entry for Core {
    type Call = Call;

    /// `settings` are those of a batch's requests.
    fn call(&mut self, call: Call, settings: &str, words: &[u32]) -> Result<Reply, Error> {
        match call {
            Call::Open(bytes, alignment, workgroups, is_software) => {
                self.limits = DeviceLimits::new(bytes, alignment, workgroups, is_software);
            }
            Call::Plan(Batch(sent, inputs), decoder) => {
                let requests = &sent.read(inputs.logits.layout.vocab, settings, words, &self.breakers)?;
                let (lent, sequences) = (&sent.lent(words), sent.pool(&self.pools)?);
                let inputs = Inputs { requests, lent, sequences, limits: self.limits, ..inputs };
                self.planner.plan(&inputs)?;
                return Ok(self.steps.take(&mut self.planner, &inputs, false, decoder));
            }
            Call::Enroll(id, sent, vocab) => {
                let roster = Roster::new(&sent, vocab, settings, words, &self.breakers)?;
                self.rosters.insert(id, roster);
            }
            Call::Step(id, news, inputs, decoder) => {
                let roster =
                    self.rosters.get_mut(&id).ok_or_else(|| Error::argument("the roster", "destroyed", "alive"))?;
                let is_uploaded = roster.take(news)?;
                let Roster { requests, planner, pool, .. } = roster;
                let sequences = pool.map(|id| self.pools.get(&id).ok_or(Error::StaleSequence)).transpose()?;
                let inputs = Inputs { requests, sequences, limits: self.limits, ..inputs };
                let is_uploaded = is_uploaded && planner.serves(&inputs)?;
                if !is_uploaded {
                    planner.plan(&inputs)?;
                }
                return Ok(self.steps.take(planner, &inputs, is_uploaded, decoder));
            }
            Call::Kernels(Batch(sent, inputs)) => {
                let requests = &sent.read(inputs.logits.layout.vocab, settings, words, &self.breakers)?;
                let (lent, sequences) = (&sent.lent(words), sent.pool(&self.pools)?);
                let like =
                    reservation::reservation_like(&Inputs { requests, lent, sequences, limits: self.limits, ..inputs });
                let wanted = if requests.is_empty() { Reservation::new(like.dtype, like.vocab, 1) } else { like };
                let for_pools = Variant::new(Kernel::Sequence, None, Switches::NONE);
                let variants = reservation::variants(&wanted).into_iter().chain([for_pools]);
                return Ok(Reply::of(Vec::from_iter(variants.map(|variant| self.steps.kernels.id_to_warm(variant)))));
            }
            Call::Source(id) => return Ok(self.steps.kernels.source(id)),
            Call::Decode(id) => return decode(self.steps.decoders.remove(&id).ok_or(Error::NeverRan)?, words),
            Call::Breakers(id, entries) => {
                let set = Breakers::new(entries.iter().map(|entry| entry.of(words)))?;
                self.breakers.insert(id, set);
            }
            Call::Pool(id, count, capacity) => {
                let slots = Slots::new(count, capacity, self.limits)?;
                return Ok(Reply::of(self.pools.entry(id).or_insert(slots).bytes()));
            }
            Call::Change(pool, change) => return self.change(pool, change, words),
            Call::Read(pool, read, decoder) => return self.read(pool, read, decoder),
            Call::Forget(id) => drop((
                self.steps.decoders.remove(&id),
                self.rosters.remove(&id),
                self.breakers.remove(&id),
                self.pools.remove(&id),
            )),
        }
        Ok(Reply::of(()))
    }
}

impl Core {
    fn change(&mut self, pool: u32, change: Change, words: &[u32]) -> Result<Reply, Error> {
        let slots = self.pools.get_mut(&pool).ok_or(Error::StaleSequence)?;
        let (plan, started) = match change {
            Change::Create(prompt, output) => {
                let (sequence, plan) = slots.create(prompt.of(words), output.of(words))?;
                (plan, Started::Sequence(sequence.into()))
            }
            Change::Fork(parent) => {
                let (sequence, plan) = slots.fork(parent.into())?;
                (plan, Started::Sequence(sequence.into()))
            }
            Change::Append(own, tokens) => (slots.plan_append(own.into(), tokens.of(words))?, Started::Nothing),
            Change::AppendPrompt(own, tokens) => {
                (slots.plan_append_prompt(own.into(), tokens.of(words))?, Started::Nothing)
            }
            Change::Truncate(own, length) => (slots.plan_truncate(own.into(), length)?, Started::Nothing),
            Change::TakeBack(own) => (slots.plan_take_back(own.into())?, Started::Nothing),
            Change::Release(own) => return slots.release(own.into()).map(Reply::of),
            Change::CreateSearch(prompt, beams) => {
                let search = slots.take_search(prompt.of(words).len(), beams)?;
                (slots.plan_search(search, prompt.of(words))?, Started::Search(search.into()))
            }
            Change::ReleaseSearch(own) => return slots.release_search(own.into()).map(Reply::of),
        };
        Ok(self.steps.kernels.planned_for_pool(&plan, started))
    }

    fn read(&mut self, pool: u32, read: Read, decoder: u32) -> Result<Reply, Error> {
        self.steps.stamp = next_stamp(self.steps.stamp);
        let (slots, stamp) = (self.pools.get(&pool).ok_or(Error::StaleSequence)?, self.steps.stamp);
        let (plan, pending) = match read {
            Read::Sequences(reads, most_tokens) => {
                let (plan, stride) = slots.plan_read(&pools::starts(&reads), most_tokens, stamp)?;
                (plan, Pending::Sequences { stride, stamp })
            }
            Read::Searches(handles) => {
                let searches = pools::searches(&handles);
                let (plan, stride) = slots.plan_read_searches(&searches, stamp)?;
                (plan, Pending::Searches { searches, stride, stamp })
            }
        };
        self.steps.decoders.insert(decoder, pending);
        Ok(self.steps.kernels.planned_for_pool(&plan, Started::Nothing))
    }
}

fn decode(pending: Pending, words: &[u32]) -> Result<Reply, Error> {
    Ok(match pending {
        Pending::Samples(decoder, stamp) => Reply::of(decoder.decode(words, stamp)?),
        Pending::Sequences { stride, stamp } => {
            let updates = words.chunks_exact(stride).map(|read| decode_read(read, stamp));
            Reply::of(updates.collect::<Result<Vec<_>, _>>()?)
        }
        Pending::Searches { searches, stride, stamp } => Reply::of(decode_searches(&searches, words, stride, stamp)?),
    })
}
