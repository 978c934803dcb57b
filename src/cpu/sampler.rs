use std::sync::{Mutex, PoisonError};

use super::passes::Level;
use super::tokens::write_tokens;
use super::worker::Worker;
use super::{Batch, Logit, dtype_of};
use crate::api::Marks;
use crate::api::layout::validate_vocab;
use crate::plan::Inputs;
use crate::{Error, Layout, Request, Sample, Status};

/// Turns batches of logits into tokens, on the CPU.
///
/// It keeps its working memory, 44 bytes for each token of the vocabulary on each thread.
/// Once it has met its largest vocabulary and longest history, a step allocates only its samples.
#[derive(Debug)]
pub struct Sampler {
    pub(crate) level: Level,
    #[cfg(feature = "rayon")]
    parallel: bool,
    workers: Vec<Worker>,
    marks: Marks,
}

impl Default for Sampler {
    fn default() -> Self {
        Self::new()
    }
}

impl Sampler {
    /// A sampler that works on the caller's thread, with the best vector instructions that the processor has.
    pub fn new() -> Self {
        Self {
            level: Level::new(),
            #[cfg(feature = "rayon")]
            parallel: false,
            workers: Vec::new(),
            marks: Marks::default(),
        }
    }

    /// Shares each batch's requests among the threads of the rayon pool that it is run in.
    #[cfg(feature = "rayon")]
    #[must_use]
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// The vector instructions that it uses, such as `AVX2` or `NEON`.
    pub fn instruction_set(&self) -> &'static str {
        match self.level {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            level if level.as_avx2().is_some() => "AVX2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            level if level.as_sse4_2().is_some() => "SSE4.2",
            level if level.is_fallback() => "scalar",
            _ if cfg!(target_family = "wasm") => "WebAssembly SIMD",
            _ => "NEON",
        }
    }

    /// Samples from rows of `vocab` logits each.
    ///
    /// # Errors
    ///
    /// If `logits` is not a whole number of rows, and as [`run`](Self::run).
    pub fn sample(&mut self, logits: &[f32], vocab: usize, requests: &[Request]) -> Result<Vec<Sample>, Error> {
        self.run(Batch::new(logits, Layout::of_whole_rows(logits, vocab)?, requests))
    }

    /// Gives a sample for each request, in order.
    ///
    /// # Errors
    ///
    /// If a request, a layout or a slice is wrong or too large. Nothing is written then, and no sequence changes.
    pub fn run(&mut self, Batch { sources, tokens, output }: Batch<'_>) -> Result<Vec<Sample>, Error> {
        let inputs = sources.inputs;
        sources.validate_slices()?;
        inputs.parts().try_for_each(|part| part.validate(&[], &mut self.marks).map(drop))?;

        let (level, vocab) = (self.level, inputs.logits.layout.vocab);
        let mut samples = vec![Sample::without_token(Status::Ok, None); inputs.requests.len()];
        let values_each = inputs.output_kind().map_or(1, |output| output.values_per_request(vocab) as usize);
        let values = output.chunks_mut(values_each).chain(std::iter::repeat_with(Default::default));
        // A flat row costs far more than a peaked one, so each thread claims one request at a time.
        let waiting = Mutex::new(samples.iter_mut().zip(values).enumerate());
        let claim = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.on_each_thread(inputs.requests.len(), vocab, |worker| {
            while let Some((index, (sample, values))) = claim() {
                *sample = worker.run(level, &sources, index, values);
            }
        });

        inputs.count_steps();
        if let Some(tokens) = tokens {
            write_tokens(&Inputs { output: None, ..inputs }, &samples, tokens);
        }
        Ok(samples)
    }

    /// With no list of samples to allocate, and with room for all the history that the request has room for.
    pub(crate) fn sample_one<T: Logit>(&mut self, row: &[T], request: &Request) -> Result<Sample, Error> {
        let layout = Layout::new(dtype_of::<T>()?, 1, validate_vocab(row.len())?);
        let Batch { sources, .. } = Batch::new(row, layout, std::slice::from_ref(request));
        sources.inputs.validate(&[], &mut self.marks)?;
        let level = self.level;
        let worker = &mut self.workers(1, layout.vocab)[0];
        worker.reserve_history(request.prompt.len() + request.output.capacity());
        Ok(worker.run(level, &sources, 0, &mut []))
    }

    /// About how much memory it keeps. The parts that no request has needed take no pages.
    pub fn working_bytes(&self) -> u64 {
        self.workers.iter().map(|worker| Worker::BYTES_PER_TOKEN * u64::from(worker.vocab)).sum()
    }

    /// Gives back its working memory.
    pub fn trim(&mut self) {
        (self.workers, self.marks) = Default::default();
    }

    fn on_each_thread(&mut self, requests: usize, vocab: u32, work: impl Fn(&mut Worker) + Send + Sync) {
        #[cfg(feature = "rayon")]
        if self.parallel && requests > 1 {
            use rayon::prelude::*;
            return self.workers(requests.min(rayon::current_num_threads()), vocab).par_iter_mut().for_each(work);
        }
        self.workers(requests.min(1), vocab).iter_mut().for_each(work);
    }

    fn workers(&mut self, count: usize, vocab: u32) -> &mut [Worker] {
        self.workers.retain(|worker| worker.vocab >= vocab);
        self.workers.resize_with(self.workers.len().max(count), || Worker::new(vocab));
        &mut self.workers[..count]
    }
}
