//! Holds the public API and the seeded tokens to those of release 2ba8ddf. Lines are only ever added.

#![allow(clippy::type_complexity, clippy::extra_unused_lifetimes)]

use std::error::Error as StdError;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::time::Duration;

use logit_sampler::reference::{self, Distribution, DraftRows, Mismatch};
use logit_sampler::wgpu::{Adapter, Buffer, CommandEncoder, ComputePass, Device, Queue};
use logit_sampler::*;

type Fallible<T> = Result<T, Error>;

/// Each field has its type, and a setter of its name.
macro_rules! settable {
    ($owner:ty: $($field:ident: $type:ty $(= $argument:ty)?),*) => {$(
        let _: fn($owner) -> $type = |owner| owner.$field;
        settable!(@setter $owner, $field, $($argument,)? $type);
    )*};
    (@setter $owner:ty, $field:ident, $argument:ty $(, $type:ty)?) => {
        let _: fn($owner, $argument) -> $owner = <$owner>::$field;
    };
}

macro_rules! readable {
    ($owner:ty: $($field:ident: $type:ty),*) => { $(let _: fn($owner) -> $type = |owner| owner.$field;)* };
}

/// It only has to compile.
#[allow(dead_code)]
fn values() {
    const _: Request = Request::new(0).temperature(0.5).top_k(1);
    const _: Layout = Layout::new(Dtype::F32, 1, 1).offset(0).row_stride(Dtype::Bf16.size());
    settable!(Request:
        row: u32, repetition_penalty: f32, frequency_penalty: f32, presence_penalty: f32, temperature: f32,
        temperature_last: bool, top_n_sigma: f32, top_k: u32, keep_ties: bool, top_p: f32, min_p: f32, typical_p: f32,
        epsilon_cutoff: f32, eta_cutoff: f32, xtc_probability: f32, xtc_threshold: f32, step: u64, min_tokens: u32,
        final_logprobs: bool, mask: Option<Mask> = Mask, penalty_window: Option<u32> = u32, uniform: Option<f64> = f64,
        seed: Option<u64> = u64, drafting: Option<u32> = u32, sequence: Option<Sequence> = Sequence,
        max_tokens: Option<u32> = u32, top_logprobs: Option<u32> = u32, draft: Option<Draft> = Draft,
        logit_bias: Vec<(u32, f32)>, xtc_uniforms: Vec<f64>, prompt: Vec<u32>, output: Vec<u32>, stop_tokens: Vec<u32>
    );
    settable!(Draft: row: Option<u32> = u32, uniforms: Vec<f64>, masks: Vec<Mask>);
    settable!(Layout: offset: u64, row_stride: u64);
    readable!(Layout: dtype: Dtype, rows: u32, vocab: u32);
    readable!(Sample: status: Status, token: Option<u32>, prob: f32, kept: u32, finish: Option<Finish>);
    readable!(Sample: logprobs: Option<Logprobs>, accepted: Vec<Sample>);
    readable!(Logprobs: logprob: f32, rank: u32, top: Vec<(u32, f32)>);
    readable!(SequenceUpdate: tokens: Vec<u32>, logprobs: Vec<Option<f32>>, length: u32, finish: Option<Finish>, status: Status);
    readable!(Distribution: status: Status, logits: Vec<f32>, kept: Vec<u32>, probabilities: Vec<f64>);

    let _: fn(u32) -> Request = Request::greedy;
    let _: fn(Request, &mut dyn rand::Rng) -> Request = |request, rng| request.rng(rng);
    let _: fn(&Request, u32) -> Fallible<()> = Request::validate;
    let _: fn(&Sample) -> Vec<u32> = |sample| sample.tokens().collect();
    let _: fn(Output, u32) -> u64 = Output::values_per_request;
    let _: fn(u64, u64, Purpose, u32) -> f64 = seeded_uniform;
    let _: fn(&[f32], &Request) -> Fallible<Distribution> = reference::distribution;
    let _: fn(&[f32], &Request) -> Fallible<Sample> = reference::sample;
    let _: fn(&[&[f32]], DraftRows<'_>, &Request) -> Fallible<Sample> = reference::verify;
    let _: fn(&[f32], &Request, &Sample) -> Result<(), Mismatch> = reference::judge;
    let _ =
        ([Draft::new([0]), Draft::in_buffer(0, 1, 1)], [Mask::Words(vec![0u32]), Mask::Row(0), Mask::allowing(0..1)]);
    let _ = [Output::ScaledLogits, Output::Softmax, Output::MaskedLogits, Output::Probabilities, Output::SortedTopK(1)];
    let _ = [DraftRows::None, DraftRows::Logits(&[]), DraftRows::Probabilities(&[])];
    let _ = [Error::StaleSequence, Error::NoAdapter, Error::DeviceLost, Error::NeverSubmitted, Error::NeverRan];
    let _ = |error: Error| match error {
        Error::InvalidRequest { request, field, value, expected, .. } => format!("{request}{field}{value}{expected}"),
        Error::InvalidArgument { name, value, expected, .. } => format!("{name}{value}{expected}"),
        Error::TooLarge { what, size, limit, .. } => format!("{what}{size}{limit}"),
        Error::BufferTooSmall { buffer, size, needed, .. } => format!("{buffer}{size}{needed}"),
        Error::MissingUsage { buffer, .. } => buffer.to_owned(),
        Error::NoFreeSequence { slots, .. } => slots.to_string(),
        Error::OutOfMemory { bytes, .. } => bytes.to_string(),
        Error::Refused { what, message, .. } => format!("{what}{message}"),
        Error::Timeout(duration) => duration.as_secs().to_string(),
        _ => String::new(),
    };

    fn owned<T: Clone + Debug + PartialEq + Send + Sync + std::panic::UnwindSafe>() {}
    fn plain<T: Copy + Debug + Eq + Send + Sync>() {}
    fn key<T: Hash + Display, U: Hash, V: Default, E: StdError, F: StdError + Eq>() {}
    owned::<(Request, Draft, Mask, Sample, Logprobs, SequenceUpdate, Distribution, Error, Mismatch)>();
    plain::<(Dtype, Layout, Output, Status, Finish, Purpose, Sequence, Stats)>();
    key::<Dtype, Sequence, Request, Error, Mismatch>();
}

/// It only has to compile.
#[allow(dead_code)]
async fn gpu_types<'a>(adapter: Adapter, mut readback: Readback<Vec<Sample>>, mut suite: check::Suite) {
    let _: (Vec<Adapter>, Fallible<Gpu>) = (Gpu::adapters().await, Gpu::open().await);
    let _: [Fallible<wgpu_31::Gpu>; 2] = [Gpu::open_named("").await, Gpu::on(adapter).await];
    readable!(Gpu: adapter: Adapter, device: Device, queue: Queue);
    readable!(Stats: pipelines: u64, buffers: u64, bytes: u64);

    let _: fn(&'a Buffer, Layout, &'a [Request]) -> Batch<'a> = Batch::new;
    let _: [fn(Batch<'a>, &'a Buffer, u64) -> Batch<'a>; 2] = [Batch::tokens, Batch::draft_tokens];
    let _: [fn(Batch<'a>, &'a Buffer, Layout) -> Batch<'a>; 2] = [Batch::draft_logits, Batch::draft_probabilities];
    let _: fn(Batch<'a>, Output, &'a Buffer, u64) -> Batch<'a> = Batch::output;
    let _: fn(Batch<'a>, u32) -> Batch<'a> = Batch::fallback_token;
    let _: fn(Batch<'a>, &'a Buffer, u64, u32) -> Batch<'a> = Batch::masks;
    let _: fn(Batch<'a>, &'a Sequences) -> Batch<'a> = Batch::sequences;
    let _: fn(&Batch<'a>) -> Batch<'a> = |batch| *batch;

    let _: (fn(&Device, &Queue) -> Sampler, fn() -> Fallible<Sampler>) = (Sampler::new, Sampler::open);
    let _: fn(&mut Sampler, &[f32], usize, &[Request]) -> Fallible<Vec<Sample>> = Sampler::sample;
    let _: fn(&mut Sampler, &mut CommandEncoder, &Batch<'_>) -> Fallible<Step> = Sampler::encode;
    let _: fn(&mut Sampler, &Batch<'_>) -> Fallible<Step> = Sampler::prepare;
    let _: fn(&mut Sampler, &Batch<'_>, usize) -> Fallible<()> = Sampler::reserve;
    let _: fn(&Sampler) -> Stats = Sampler::stats;

    let _: fn(&Step, &mut ComputePass<'_>) = Step::record;
    let _: fn(&Step, &mut CommandEncoder) -> Fallible<Readback<Vec<Sample>>> = Step::read_back;
    let _: (fn(&Step) -> (&Buffer, u64), fn(&Step) -> &Buffer) = (Step::tokens, Step::results);
    let _: (fn(&Step) -> usize, fn(&Step) -> u64) = (Step::dispatches, Step::scratch_bytes);
    let _: (Fallible<Option<Vec<Sample>>>, Fallible<Vec<Sample>>) = (readback.try_get(), readback.wait(Duration::ZERO));
    let _: Fallible<Vec<Sample>> = readback.await;

    let _: fn(&Device, &Queue, u32, u32) -> Fallible<Sequences> = Sequences::new;
    let _: fn(&mut Sequences, &mut CommandEncoder, &[u32], &[u32]) -> Fallible<Sequence> = Sequences::create;
    let _: fn(&mut Sequences, &mut CommandEncoder, Sequence) -> Fallible<Sequence> = Sequences::fork;
    let _: fn(&mut Sequences, &mut CommandEncoder, Sequence, &[u32]) -> Fallible<()> = Sequences::append;
    let _: fn(&mut Sequences, &mut CommandEncoder, Sequence, u32) -> Fallible<()> = Sequences::truncate;
    let _: fn(&mut Sequences, Sequence) -> Fallible<()> = Sequences::release;
    let _: fn(&mut Sequences, &mut CommandEncoder, &[(Sequence, u32)], u32) -> Fallible<Readback<Vec<SequenceUpdate>>> =
        Sequences::read;

    let _: fn(&Device, &Queue) -> check::Suite = check::Suite::new;
    let _: Result<(), check::Failure> = suite.run("").await;
}

#[test]
fn numbers_and_names_stand() {
    use limits::*;
    let statuses =
        [Status::Ok, Status::Nan, Status::Empty, Status::Finished, Status::Stale].map(|status| status as u32);
    let finishes = [Finish::Stop, Finish::Length, Finish::Full, Finish::Nan, Finish::Empty].map(|finish| finish as u32);
    assert_eq!([statuses, finishes], [[1, 2, 3, 4, 5]; 2]);
    let limits = [MAX_VOCAB, MAX_REQUESTS, MAX_HISTORY, MAX_STOP_TOKENS, MAX_TOP_LOGPROBS, MAX_SORTED, MAX_DRAFTS];
    assert!(limits.iter().zip([1 << 20, 1 << 20, 1 << 20, 256, 128, 1024, 64]).all(|(&now, then)| now >= then));
    let cases = "paper-examples routes-f32 routes-f16 routes-bf16 odd-rows extreme-values tile-edges largest-vocabulary \
        other-filters masks-and-penalties logprobs step-outputs sequences speculation past-the-binding-limit \
        repeatability draw-statistics speculation-statistics";
    assert!(cases.split(' ').all(|name| check::cases().any(|case| case == name)));
}

/// What that release drew from the seventh row of `data/gpt2.npy`.
#[test]
fn seeded_tokens_stand() {
    let plain = || Request::new(0).seed(2026).step(6);
    let (requests, tokens): (Vec<Request>, Vec<u32>) = [
        (plain().temperature(0.8), 1793),
        (plain().top_k(50).top_p(0.9).temperature(1.3), 406),
        (plain().top_k(5).keep_ties(true), 399),
        (plain().top_k(1000).temperature(2.0), 8799),
        (plain().top_p(0.95).temperature(1.5), 13695),
        (plain().top_p(0.9).temperature(2.0).temperature_last(true), 12670),
        (plain().min_p(0.01), 3813),
        (plain().top_n_sigma(3.0).temperature(2.0), 17175),
        (plain().typical_p(0.8), 7381),
        (plain().epsilon_cutoff(3e-4), 2365),
        (plain().eta_cutoff(3e-4), 6102),
        (plain().xtc_probability(0.5).xtc_threshold(0.02), 6544),
        (
            plain()
                .prompt([11, 13, 262])
                .output([290, 290])
                .repetition_penalty(1.3)
                .frequency_penalty(0.5)
                .logit_bias([(287, 2.0)]),
            6544,
        ),
    ]
    .into_iter()
    .unzip();
    let row = &bench::real_rows()[12];
    let samples = Sampler::open().unwrap().sample(row, row.len(), &requests).unwrap();
    assert_eq!(Vec::from_iter(samples.iter().flat_map(Sample::tokens)), tokens);
}
