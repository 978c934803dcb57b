use std::sync::{Mutex, MutexGuard, PoisonError};

use super::batch::NO_LIMITS;
use super::beams::Standing;
use super::history::History;
use crate::api::error::at_most;
use crate::limits::MAX_REQUESTS;
use crate::plan::sequences::Slots;
use crate::{
    Error, Finish, Hypothesis, Request, Sample, SamplerState, Search, SearchUpdate, Sequence, SequenceUpdate, Status,
};

/// A pool of histories, with the methods of the GPU's.
///
/// A request that names a [`Sequence`] takes its penalties from it and appends its token to it.
/// A sequence keeps its tokens' counts, so a step's penalties cost its distinct tokens and not its length.
#[derive(Debug)]
pub struct Sequences {
    pub(super) slots: Slots,
    /// A batch only borrows its pool, and its threads extend different sequences.
    states: Vec<Mutex<State>>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub history: History,
    /// One for each token, drafts included.
    logprobs: Vec<Option<f32>>,
    pub finish: Option<Finish>,
    pub carried: SamplerState,
    /// The tokens from here on were appended, and no request's stop rules have seen them.
    judged: usize,
    earlier: Earlier,
    /// These two are for a member of a search.
    pub standing: Option<Standing>,
    pub tags: Vec<u8>,
}

/// A sequence before its latest draw.
#[derive(Clone, Copy, Debug, Default)]
struct Earlier {
    length: usize,
    finish: Option<Finish>,
    carried: SamplerState,
}

impl Sequences {
    /// Room for `count` sequences of up to `capacity` tokens. Each takes 29 bytes a token while it
    /// lives. A sequence that fills its room finishes with [`Finish::Full`].
    ///
    /// # Errors
    ///
    /// If either number is zero or past its limit.
    pub fn new(count: u32, capacity: u32) -> Result<Self, Error> {
        at_most("sequences in a pool", count.into(), MAX_REQUESTS.into())?;
        let slots = Slots::new(count, capacity, NO_LIMITS)?;
        Ok(Self { slots, states: (0..count).map(|_| Mutex::default()).collect() })
    }

    /// Starts a sequence from its prompt and whatever it has output already. If that ends as a
    /// request's stop rules say, the request finds it finished.
    ///
    /// # Errors
    ///
    /// If every slot is taken, the tokens exceed the capacity, or memory runs out.
    pub fn create(&mut self, prompt: &[u32], output: &[u32]) -> Result<Sequence, Error> {
        self.slots.must_hold(prompt.len() + output.len())?;
        let mut state = self.empty_state()?;
        state.extend(prompt);
        state.history.close_prompt();
        state.extend(output);
        state.judged = prompt.len() + output.len();
        self.start(state, false, output.len() as u64)
    }

    /// Starts a sequence as a copy of `parent`, with its sampler state and its count of steps. Give each
    /// fork a `stream` of its own, or those that share a seed draw alike.
    ///
    /// # Errors
    ///
    /// If every slot is taken, or memory runs out. [`Error::StaleSequence`] if `parent` was released
    /// or is another pool's.
    pub fn fork(&mut self, parent: Sequence) -> Result<Sequence, Error> {
        let (mut child, original) = (self.empty_state()?, self.state(parent)?);
        child.history.copy_from(&original.history);
        child.logprobs.extend(&original.logprobs[..child.history.tokens().len()]);
        (child.finish, child.carried, child.judged) = (original.finish, original.carried, original.judged);
        drop(original);
        self.start(child, true, self.slots.steps_taken(parent))
    }

    /// Adds tokens to the output of a sequence that has not finished, such as those that a grammar
    /// forces. If they do not all fit, none is added and the sequence finishes as full.
    ///
    /// The next step holds them to its request's stop rules. It cuts the output where those end it, and draws nothing.
    ///
    /// # Errors
    ///
    /// If the tokens alone exceed the capacity. [`Error::StaleSequence`] if the sequence was released
    /// or is another pool's.
    pub fn append(&mut self, sequence: Sequence, tokens: &[u32]) -> Result<(), Error> {
        self.slots.must_hold(tokens.len())?;
        let mut state = self.state(sequence)?;
        self.slots.count_change(sequence, tokens.len());
        if state.finish.is_none() {
            state.extend_within(self.capacity(), tokens);
        }
        Ok(())
    }

    /// Adds tokens to the prompt: the next part of a long one, or a chat's next turn. What the
    /// sequence has output becomes prompt too, so its stop rules start afresh and it goes on if it
    /// had finished. If the tokens do not all fit, none is added and it finishes as full.
    ///
    /// # Errors
    ///
    /// As [`append`](Self::append).
    pub fn append_prompt(&mut self, sequence: Sequence, tokens: &[u32]) -> Result<(), Error> {
        self.slots.must_hold(tokens.len())?;
        let mut state = self.state(sequence)?;
        self.slots.count_change(sequence, 0);
        state.extend_within(self.capacity(), tokens);
        if state.finish.is_none() {
            state.history.close_prompt();
        }
        Ok(())
    }

    /// Undoes the latest step on a sequence, as when a grammar rejects its token: the tokens, the sampler state and the
    /// finish. The next draw has fresh uniforms, so that a retry under a mask is unbiased.
    ///
    /// # Errors
    ///
    /// If the sequence's latest change was no draw. [`Error::StaleSequence`] if it was released or is another pool's.
    pub fn take_back(&mut self, sequence: Sequence) -> Result<(), Error> {
        self.slots.take_back(sequence)?;
        let state = &mut *self.state(sequence)?;
        let Earlier { length, finish, carried } = state.earlier;
        state.cut(length);
        (state.finish, state.carried) = (finish, carried);
        Ok(())
    }

    /// Cuts a sequence back to `length` tokens, prompt included, and lets it go on if it had
    /// finished. Its sampler state starts afresh. A sequence that is shorter is left alone.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if the sequence was released or is another pool's.
    pub fn truncate(&mut self, sequence: Sequence, length: u32) -> Result<(), Error> {
        let mut state = self.state(sequence)?;
        self.slots.count_change(sequence, 0);
        if length as usize <= state.history.with_drafts().len() {
            state.cut(length as usize);
            (state.finish, state.carried) = Default::default();
        }
        Ok(())
    }

    /// Frees a sequence's slot and its memory.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if the sequence was released or is another pool's.
    pub fn release(&mut self, sequence: Sequence) -> Result<(), Error> {
        *self.state(sequence)? = State::default();
        self.slots.release(sequence)
    }

    /// Reads up to `most_tokens` of each sequence, from the position beside it on.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if a sequence was released or is another pool's.
    pub fn read(&self, reads: &[(Sequence, u32)], most_tokens: u32) -> Result<Vec<SequenceUpdate>, Error> {
        let read = |&(sequence, from): &(Sequence, u32)| {
            let State { history, logprobs, finish, carried, .. } = &*self.state(sequence)?;
            let tokens = if sequence.is_fork { history.with_drafts() } else { history.tokens() };
            let [start, end] = [from, from.saturating_add(most_tokens)].map(|at| tokens.len().min(at as usize));
            Ok(SequenceUpdate {
                tokens: tokens[start..end].to_vec(),
                logprobs: logprobs[start..end].to_vec(),
                length: tokens.len() as u32,
                finish: *finish,
                state: carried.if_any(),
                status: Status::Ok,
            })
        };
        reads.iter().map(read).collect()
    }

    /// Starts a beam search from its prompt. It takes two sequences for each beam, whose capacity must
    /// hold the prompt and `max_tokens`.
    ///
    /// # Errors
    ///
    /// If too few slots are free, the prompt exceeds the capacity, or the beams are 0 or past the limit.
    pub fn create_search(&mut self, prompt: &[u32], beams: u32) -> Result<Search, Error> {
        let search = self.slots.take_search(prompt.len(), beams)?;
        let created = self.slots.members(search).try_for_each(|member| {
            let mut state = State { tags: Vec::with_capacity(search.room as usize), ..self.empty_state()? };
            state.extend(prompt);
            state.history.close_prompt();
            state.standing = (member == search.lead).then_some(Standing { score: 0.0, place: 0 });
            *self.state(member)? = state;
            Ok(())
        });
        created.map(|()| search).or_else(|error| self.release_search(search).and(Err(error)))
    }

    /// Reads each search's hypotheses so far, and whether it is done.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if a search was released or is another pool's.
    pub fn read_searches(&self, searches: &[Search]) -> Result<Vec<SearchUpdate>, Error> {
        let read = |&search: &Search| {
            let (finish, mut found) = (self.state(search.lead)?.finish, vec![None; search.beams as usize]);
            for member in self.slots.members(search).skip(search.beams as usize) {
                let state = self.state(member)?;
                if let Some((Standing { score, place }, finish)) = state.standing.zip(state.finish) {
                    found[place as usize] =
                        Some(Hypothesis { tokens: state.history.output().to_vec(), score: score as f32, finish });
                }
            }
            Ok(SearchUpdate::new(finish, found.into_iter().flatten().collect()))
        };
        searches.iter().map(read).collect()
    }

    /// Frees a search's slots and their memory.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if a search was released or is another pool's.
    pub fn release_search(&mut self, search: Search) -> Result<(), Error> {
        self.slots.validate(search.lead)?;
        Vec::from_iter(self.slots.members(search)).into_iter().try_for_each(|member| self.release(member))
    }

    pub(super) fn capacity(&self) -> usize {
        self.slots.capacity() as usize
    }

    pub(super) fn state(&self, sequence: Sequence) -> Result<MutexGuard<'_, State>, Error> {
        self.slots.validate(sequence)?;
        Ok(self.states[sequence.slot as usize].lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// With all the memory that it can come to need, so that no step allocates.
    fn empty_state(&self) -> Result<State, Error> {
        let (room, mut logprobs) = (self.capacity(), Vec::new());
        let history = logprobs.try_reserve_exact(room).ok().and_then(|()| History::lasting(room));
        Ok(State {
            history: history.ok_or(Error::OutOfMemory { bytes: 29 * room as u64 })?,
            logprobs,
            ..State::default()
        })
    }

    fn start(&mut self, state: State, is_fork: bool, steps_taken: u64) -> Result<Sequence, Error> {
        let sequence = self.slots.take(is_fork, steps_taken)?;
        *self.state(sequence)? = state;
        Ok(sequence)
    }
}

impl State {
    /// Any drafts are dropped.
    fn extend(&mut self, tokens: &[u32]) {
        self.logprobs.truncate(self.history.tokens().len());
        self.history.extend(tokens);
        self.logprobs.resize(self.history.tokens().len(), None);
    }

    fn extend_within(&mut self, capacity: usize, tokens: &[u32]) {
        let fits = self.history.tokens().len() + tokens.len() <= capacity;
        self.extend(if fits { tokens } else { &[] });
        self.finish = (!fits).then_some(Finish::Full);
    }

    fn cut(&mut self, length: usize) {
        self.history.end_at(length);
        self.extend(&[]);
        self.judged = self.judged.min(length);
    }

    /// Ends it at the first of its appended tokens that a stop rule ends on.
    pub fn prepare_to_draw(&mut self, request: &Request) {
        let (whole, prompt) = (self.history.tokens().len(), self.history.prompt_length());
        let stops =
            |&length: &usize| request.finish_after(&self.history.tokens()[prompt..length], length - prompt).is_some();
        if let Some(length) = (self.judged.max(prompt)..whole).find(stops) {
            self.cut(length);
        }
        self.earlier = Earlier { length: self.history.tokens().len(), finish: self.finish, carried: self.carried };
    }

    /// For a draw that extends it.
    pub fn close_draw(&mut self, finish: Option<Finish>) {
        (self.finish, self.judged) = (finish, self.history.tokens().len());
    }

    /// Takes note of a sample whose tokens have just ended the history.
    pub fn record(&mut self, sample: &Sample) {
        self.history.drop_drafts();
        self.logprobs.truncate(self.history.tokens().len() - sample.tokens().count());
        let emitted = sample.accepted.iter().chain([sample]).filter(|sample| sample.token.is_some());
        self.logprobs.extend(emitted.map(|sample| sample.logprobs.as_ref().map(|logprobs| logprobs.logprob)));
        self.carried = sample.state.unwrap_or_default().or(self.carried);
    }
}
