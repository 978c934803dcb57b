use super::memory::{Role, create};
use super::readback::Decode;
use super::step::{Runner, Source, Work};
use super::{Kernels, Readback, Stats, device_limits, wgpu};
use crate::kernels::{Kernel, Switches, Variant};
use crate::plan::searches::decode_searches;
use crate::plan::sequences::{Slots, decode_read};
use crate::plan::{Plan, Resource};
use crate::{Error, Search, SearchUpdate, Sequence, SequenceUpdate};

/// A pool of histories that live on the GPU, so that many steps can be recorded with no readback
/// between them.
///
/// A request that names a [`Sequence`] takes its penalties from it and appends its token to it.
/// The changes below take effect in encoder order, among those steps.
#[derive(Debug)]
pub struct Sequences {
    runner: Runner,
    pub(super) slots: Slots,
    pub(super) buffer: wgpu::Buffer,
}

impl Sequences {
    /// Room for `count` sequences of up to `capacity` tokens, at 8 bytes a token. A sequence that
    /// fills its room finishes with [`Finish::Full`](crate::Finish::Full).
    ///
    /// # Errors
    ///
    /// If either number is zero or past its limit, or if memory runs out.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, count: u32, capacity: u32) -> Result<Self, Error> {
        Self::with_kernels(&Kernels::new(device, queue), count, capacity)
    }

    /// As [`new`](Self::new), on the device of these kernels, which it shares with a sampler or another pool.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_kernels(kernels: &Kernels, count: u32, capacity: u32) -> Result<Self, Error> {
        let slots = Slots::new(count, capacity, device_limits(&kernels.device))?;
        let buffer = create(&kernels.device, Role::Sequences, slots.bytes())?;
        Ok(Self { runner: Runner::new(kernels.clone()), slots, buffer })
    }

    /// Compiles and runs the pool's kernel, and creates the buffers for this many changes and reads
    /// in flight, of up to `most_tokens` from each sequence. It submits and, outside a browser, blocks.
    ///
    /// # Errors
    ///
    /// If memory runs out, or the device is lost.
    pub fn reserve(&mut self, in_flight: u32, most_tokens: u32) -> Result<(), Error> {
        let (upload, results) = self.slots.largest_plan(most_tokens);
        self.runner.reserve(upload, results, in_flight)?;
        self.warm()
    }

    pub(super) fn warm(&self) -> Result<(), Error> {
        self.runner.kernels.warm_variants(&[Variant::new(Kernel::Sequence, None, Switches::NONE)], |_, _| ())
    }

    /// Gives back the buffers of changes and reads that are done.
    pub fn trim(&mut self) {
        self.runner.trim();
    }

    /// What the pool has created so far, beside the buffer of the sequences themselves.
    pub fn stats(&self) -> Stats {
        self.runner.stats()
    }

    /// Starts a sequence from its prompt and whatever it has output already. If that ends as a
    /// request's stop rules say, the request finds it finished.
    ///
    /// If `encoder` is dropped, the sequence gives [`Status::Stale`](crate::Status::Stale) until
    /// it is released.
    ///
    /// # Errors
    ///
    /// If every slot is taken, or the tokens exceed the capacity.
    pub fn create(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        prompt: &[u32],
        output: &[u32],
    ) -> Result<Sequence, Error> {
        let started = self.slots.create(prompt, output)?;
        self.start(encoder, started)
    }

    /// Starts a sequence as a copy of `parent`, with its sampler state and its count of steps. Give each
    /// fork a `stream` of its own, or those that share a seed draw alike.
    ///
    /// # Errors
    ///
    /// If every slot is taken. [`Error::StaleSequence`] if `parent` was released or is another pool's.
    pub fn fork(&mut self, encoder: &mut wgpu::CommandEncoder, parent: Sequence) -> Result<Sequence, Error> {
        let started = self.slots.fork(parent)?;
        self.start(encoder, started)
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
    pub fn append(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        sequence: Sequence,
        tokens: &[u32],
    ) -> Result<(), Error> {
        self.load(&self.slots.plan_append(sequence, tokens)?).map(|work| work.encode(encoder))
    }

    /// Adds tokens to the prompt: the next part of a long one, or a chat's next turn. What the
    /// sequence has output becomes prompt too, so its stop rules start afresh and it goes on if it
    /// had finished. If the tokens do not all fit, none is added and it finishes as full.
    ///
    /// # Errors
    ///
    /// As [`append`](Self::append).
    pub fn append_prompt(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        sequence: Sequence,
        tokens: &[u32],
    ) -> Result<(), Error> {
        self.load(&self.slots.plan_append_prompt(sequence, tokens)?).map(|work| work.encode(encoder))
    }

    /// Undoes the latest step on a sequence, as when a grammar rejects its token: the tokens, the sampler state and the
    /// finish. The next draw has fresh uniforms, so that a retry under a mask is unbiased.
    ///
    /// # Errors
    ///
    /// If the sequence's latest change was no draw. [`Error::StaleSequence`] if it was released or is another pool's.
    pub fn take_back(&mut self, encoder: &mut wgpu::CommandEncoder, sequence: Sequence) -> Result<(), Error> {
        let plan = self.slots.plan_take_back(sequence)?;
        self.load(&plan).map(|work| work.encode(encoder))
    }

    /// Cuts a sequence back to `length` tokens, prompt included, and lets it go on if it had
    /// finished. Its sampler state starts afresh. A sequence that is shorter is left alone.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if the sequence was released or is another pool's.
    pub fn truncate(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        sequence: Sequence,
        length: u32,
    ) -> Result<(), Error> {
        self.load(&self.slots.plan_truncate(sequence, length)?).map(|work| work.encode(encoder))
    }

    /// Frees a sequence's slot for the next `create` or `fork`. Work that is recorded before
    /// that still sees the sequence.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if the sequence was released or is another pool's.
    pub fn release(&mut self, sequence: Sequence) -> Result<(), Error> {
        self.slots.release(sequence)
    }

    /// Reads up to `most_tokens` of each sequence, from the position beside it on.
    ///
    /// Reading consumes nothing, so a readback that is lost can be asked for again.
    ///
    /// # Errors
    ///
    /// If the results would be too large for one binding. [`Error::StaleSequence`] if a sequence was
    /// released or is another pool's.
    pub fn read(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        reads: &[(Sequence, u32)],
        most_tokens: u32,
    ) -> Result<Readback<Vec<SequenceUpdate>>, Error> {
        let stamp = self.runner.stamp();
        let (plan, stride) = self.slots.plan_read(reads, most_tokens, stamp)?;
        let decode = move |words: &[u32]| words.chunks_exact(stride).map(|read| decode_read(read, stamp)).collect();
        self.read_back(encoder, &plan, Box::new(decode))
    }

    /// Starts a beam search from its prompt. It takes two sequences for each beam, whose capacity must
    /// hold the prompt and `max_tokens`.
    ///
    /// # Errors
    ///
    /// If too few slots are free, the prompt exceeds the capacity, or the beams are 0 or past the limit.
    pub fn create_search(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        prompt: &[u32],
        beams: u32,
    ) -> Result<Search, Error> {
        let search = self.slots.take_search(prompt.len(), beams)?;
        match self.slots.plan_search(search, prompt).and_then(|plan| self.load(&plan)) {
            Ok(work) => {
                work.encode(encoder);
                Ok(search)
            }
            Err(error) => self.slots.release_search(search).and(Err(error)),
        }
    }

    /// Reads each search's hypotheses so far, and whether it is done. A step's readback says the latter too, in far less.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if a search was released or is another pool's.
    pub fn read_searches(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        searches: &[Search],
    ) -> Result<Readback<Vec<SearchUpdate>>, Error> {
        let (stamp, searches) = (self.runner.stamp(), searches.to_vec());
        let (plan, stride) = self.slots.plan_read_searches(&searches, stamp)?;
        self.read_back(encoder, &plan, Box::new(move |words| decode_searches(&searches, words, stride, stamp)))
    }

    /// Frees a search's slots. Work that is recorded before that still sees the search.
    ///
    /// # Errors
    ///
    /// [`Error::StaleSequence`] if a search was released or is another pool's.
    pub fn release_search(&mut self, search: Search) -> Result<(), Error> {
        self.slots.release_search(search)
    }

    fn read_back<T>(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        plan: &Plan,
        decode: Decode<T>,
    ) -> Result<Readback<T>, Error> {
        let work = self.load(plan)?;
        let staging = work.staging()?;
        work.encode(encoder);
        Ok(work.read_back(encoder, staging, decode))
    }

    fn start(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        (sequence, plan): (Sequence, Plan),
    ) -> Result<Sequence, Error> {
        match self.load(&plan) {
            Ok(work) => {
                work.encode(encoder);
                Ok(sequence)
            }
            Err(error) => self.slots.release(sequence).and(Err(error)),
        }
    }

    fn load(&mut self, plan: &Plan) -> Result<Work, Error> {
        let mut places = [None; Resource::COUNT];
        places[Resource::Sequences as usize] = Some((&self.buffer, 0));
        self.runner.load(plan, Source::Host(&|_| unreachable!("a pool's plans borrow nothing")), &[], places)
    }
}
