//! A step of beam search beside ordinary requests on the same rows, and late in a long search beside early.

use std::error::Error;
use std::time::{Duration, Instant};

use logit_sampler::bench::{Spread, Workload, real_rows, stretch};
use logit_sampler::table::Table;
use logit_sampler::{Batch, Dtype, Gpu, Layout, Request, Sampler, Sequences, wgpu};

const SEARCHES: u32 = 16;
const BEAMS: u32 = 4;
const ROWS: u32 = SEARCHES * BEAMS;
const LONGEST: u32 = 1100;

type Failure = Box<dyn Error + Send + Sync>;

struct Decoder {
    gpu: Gpu,
    sampler: Sampler,
    pool: Sequences,
    logits: wgpu::Buffer,
    layout: Layout,
    requests: Vec<Request>,
    steps: u32,
}

impl Decoder {
    /// With no `search`, it draws as `top-k-top-p` does, with five logprobs.
    fn new(gpu: &Gpu, vocab: u32, search: Option<Request>) -> Result<Self, Failure> {
        let (table, sampler) =
            (Table::new(Dtype::F32, stretch(&real_rows(), vocab)), Sampler::new(&gpu.device, &gpu.queue));
        let mut pool = Sequences::with_kernels(sampler.kernels(), 2 * ROWS, LONGEST)?;
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let requests = match search {
            None => (0..ROWS).map(|row| Workload::TopKTopP.request(row, vocab).top_logprobs(5)).collect(),
            Some(request) => (0..SEARCHES)
                .map(|nth| Ok(request.clone().row(nth * BEAMS).search(pool.create_search(&mut encoder, &[], BEAMS)?)))
                .collect::<Result<_, Failure>>()?,
        };
        gpu.queue.submit([encoder.finish()]);
        let layout = Layout::new(Dtype::F32, ROWS, vocab);
        let logits = table.upload(gpu, Layout::new(Dtype::F32, ROWS + 16, vocab))?;
        Ok(Self { gpu: gpu.clone(), sampler, pool, logits, layout, requests, steps: 0 })
    }

    /// In seconds, until the host has the results. Each step reads other rows.
    fn step(&mut self) -> Result<f64, Failure> {
        self.steps += 1;
        let layout = self.layout.offset(u64::from(self.steps * 7 % 16 * self.layout.vocab));
        let (start, mut encoder) = (Instant::now(), self.gpu.device.create_command_encoder(&Default::default()));
        let batch = Batch::new(&self.logits, layout, &self.requests).sequences(&self.pool);
        let mut readback = self.sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        let samples = readback.wait(Duration::from_secs(600))?;
        let has_ended = samples.iter().any(|sample| sample.finish.is_some());
        if has_ended {
            Err("a search has ended, so its time would mean nothing".into())
        } else {
            Ok(start.elapsed().as_secs_f64())
        }
    }

    fn after(mut self, steps: u32) -> Result<Self, Failure> {
        (0..steps).try_for_each(|_| self.step().map(drop)).map(|()| self)
    }
}

/// They take turns, so that both meet the same machine.
fn ratio(mut own: Decoder, mut other: Decoder) -> Result<f64, Failure> {
    let ratios = (0..41).map(|_| Ok(own.step()? / other.step()?));
    Ok(Spread::of(ratios.collect::<Result<Vec<_>, Failure>>()?).median)
}

fn main() -> Result<(), Failure> {
    let gpu = pollster::block_on(Gpu::open())?;
    let plain = Request::new(0).max_tokens(LONGEST).stop_tokens([2047]).min_tokens(LONGEST);
    for (name, search) in [
        ("no edits", Request::new(0).max_tokens(LONGEST)),
        ("min_tokens and n-gram 3", plain.clone().no_repeat_ngram_size(3)),
        ("min_tokens and a repetition penalty", plain.repetition_penalty(1.2)),
    ] {
        let [own, other] = [Some(search), None].map(|search| Decoder::new(&gpu, 151_936, search)?.after(20));
        println!("16 searches of 4 beams with {name}: {:.2}x 64 requests with logprobs", ratio(own?, other?)?);
    }
    // Short rows, so that the histories' share is large.
    let [late, early] =
        [1000, 100].map(|length| Decoder::new(&gpu, 2048, Some(Request::new(0).max_tokens(LONGEST)))?.after(length));
    println!("a step after 1,000 tokens: {:.2}x one after 100", ratio(late?, early?)?);
    Ok(())
}
