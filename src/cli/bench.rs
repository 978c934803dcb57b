//! `bench`: a sweep of cases, each checked and then timed beside the floor.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use logit_sampler::bench::{Case, CpuRig, Measurement, Rig, Workload, real_rows};
use logit_sampler::limits::{MAX_REQUESTS, MAX_VOCAB};
use logit_sampler::{Dtype, Layout, Request, inspect};
use serde::Serialize;

use crate::adapters::{self, BackEnd, Description};
use crate::names::Names;
use crate::requests::{self, Requests};
use crate::{logits, plots, text};

#[derive(clap::Args)]
#[command(after_help = "With no workload, size, logits or settings of yours, it sweeps the first eight workloads \
                        over batches of 1 and 64, vocabularies of 32,000 and 151,936, and f32 and f16. \
                        Then it takes three over a codebook's shape, 1,024 x 2,048, and timestamps and guidance \
                        over the shapes of Whisper and MusicGen.")]
pub struct Arguments {
    /// What to ask of each row [default: your settings, or else all]
    #[arg(long, value_delimiter = ',', value_parser = one_of(&Workload::ALL, |workload| workload.name()))]
    workload: Vec<Workload>,
    /// Requests in a step [default: 64, or 16 when speculative]
    #[arg(long, value_delimiter = ',', value_parser = value_parser!(u32).range(1..=i64::from(MAX_REQUESTS)))]
    batch: Vec<u32>,
    /// Rows are cut or stretched to this length [default: 151936, or the file's]
    #[arg(long, value_delimiter = ',', value_parser = value_parser!(u32).range(1..=i64::from(MAX_VOCAB)))]
    vocab: Vec<u32>,
    /// The type of the logits [default: f32, or the file's]
    #[arg(long, value_delimiter = ',', value_parser = one_of(&[Dtype::F32, Dtype::F16, Dtype::Bf16], |dtype| dtype.to_string().leak()))]
    dtype: Vec<Dtype>,
    /// Take the rows from a .npy, .npz or .safetensors file, repeated to fill the batch
    #[arg(long, value_name = "FILE")]
    logits: Option<String>,
    #[command(flatten)]
    choice: logits::Choice,
    /// How long to time each case
    #[arg(long, value_name = "MS", default_value_t = 100)]
    time: u32,
    /// Threads that share a batch on the CPU back end [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Also time each dispatch on its own, on a GPU
    #[arg(long)]
    profile: bool,
    /// Print one JSON object for each case, in place of the table
    #[arg(long)]
    json: bool,
    /// Write those JSON lines to a file
    #[arg(long, value_name = "FILE")]
    jsonl: Option<PathBuf>,
    /// Write a plot of each case's time over the floor
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// The tokenizer.json from which llama.cpp's DRY breakers come
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    #[command(flatten)]
    settings: requests::Arguments,
}

fn one_of<T: Copy + Send + Sync + 'static>(
    values: &'static [T],
    name: fn(&T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |chosen: String| *values.iter().find(|value| name(value) == chosen).expect("a possible value");
    PossibleValuesParser::new(values.iter().map(name)).map(find)
}

impl Arguments {
    /// `file` is the vocabulary and type of the user's logits.
    fn cases(&self, file: Option<(u32, Dtype)>) -> Vec<Case> {
        fn or<T: Clone>(given: &[T], default: &[T]) -> Vec<T> {
            if given.is_empty() { default } else { given }.to_vec()
        }
        let own = self.settings.are_given().then_some(Workload::Settings);
        let sweeps = file.is_none()
            && own.is_none()
            && self.workload.is_empty()
            && self.batch.is_empty()
            && self.vocab.is_empty()
            && self.dtype.is_empty();
        let (vocab, dtype) = file.unwrap_or((151_936, Dtype::F32));
        let (workloads, batches, vocabs, dtypes) = match sweeps {
            true => (Workload::ALL[..8].to_vec(), vec![1, 64], vec![32_000, vocab], vec![dtype, Dtype::F16]),
            false => (
                or(&Vec::from_iter(self.workload.iter().copied().chain(own)), &Workload::ALL),
                or(&self.batch, &[64]),
                or(&self.vocab, &[vocab]),
                or(&self.dtype, &[dtype]),
            ),
        };
        let mut cases = Vec::new();
        for &dtype in &dtypes {
            for &vocab in &vocabs {
                for &batch in &batches {
                    let batch_of =
                        |workload| if workload == Workload::Speculative && self.batch.is_empty() { 16 } else { batch };
                    cases.extend(workloads.iter().map(|&workload| Case {
                        workload,
                        batch: batch_of(workload),
                        vocab,
                        dtype,
                    }));
                }
            }
        }
        if sweeps {
            let codebook = |workload| Case { workload, batch: 1024, vocab: 2048, dtype };
            cases.extend([Workload::TopKTopP, Workload::TopP, Workload::WideTopK].map(codebook));
            let whisper = Case { workload: Workload::Timestamps, batch: 16, vocab: 51_865, dtype };
            cases.extend([whisper, Case { batch: 32, ..codebook(Workload::Guidance) }]);
        }
        cases
    }
}

#[derive(Serialize)]
struct Line {
    workload: &'static str,
    batch: u32,
    vocab: u32,
    dtype: String,
    median_us: f64,
    p10_us: f64,
    p90_us: f64,
    floor_us: f64,
    floor_p10_us: f64,
    floor_p90_us: f64,
    ratio: f64,
    chained_us: f64,
    chained_floor_us: f64,
    chained_ratio: f64,
    clock: &'static str,
    host_us: f64,
    host_p10_us: f64,
    host_p90_us: f64,
    encode_us: f64,
    warm_encode_us: f64,
    roster_encode_us: f64,
    warm_roster_encode_us: f64,
    tokens_per_second: f64,
    dispatches: usize,
    scratch_bytes: u64,
    steps: usize,
    #[serde(flatten)]
    adapter: Description,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    profile: Vec<(String, f64)>,
}

impl Line {
    fn new(case: Case, measured: Measurement, profile: Vec<(String, f64)>, adapter: Description) -> Self {
        let Measurement {
            time, floor, host, encode, warm_encode, steps, dispatches, scratch_bytes, on_gpu_clock, ..
        } = measured;
        let round = |value: f64| (value * 100.0).round() / 100.0;
        Self {
            workload: case.workload.name(),
            batch: case.batch,
            vocab: case.vocab,
            dtype: case.dtype.to_string(),
            median_us: round(time.median),
            p10_us: round(time.low),
            p90_us: round(time.high),
            floor_us: round(floor.median),
            floor_p10_us: round(floor.low),
            floor_p90_us: round(floor.high),
            ratio: round(time.median / floor.median),
            chained_us: round(measured.chained.median),
            chained_floor_us: round(measured.chained_floor.median),
            chained_ratio: round(measured.chained.median / measured.chained_floor.median),
            clock: if on_gpu_clock { "gpu" } else { "host" },
            host_us: round(host.median),
            host_p10_us: round(host.low),
            host_p90_us: round(host.high),
            encode_us: round(encode.median),
            warm_encode_us: round(warm_encode.median),
            roster_encode_us: round(measured.roster_encode.median),
            warm_roster_encode_us: round(measured.warm_roster_encode.median),
            tokens_per_second: (f64::from(case.batch) * 1e6 / host.median).round(),
            dispatches,
            scratch_bytes,
            steps,
            adapter,
            profile,
        }
    }

    fn bar(&self) -> plots::Bar {
        let label = format!("{}, {} x {} {}", self.workload, self.batch, self.vocab, self.dtype);
        plots::Bar { label, low: self.p10_us / self.floor_us, median: self.ratio, high: self.p90_us / self.floor_us }
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.workload.to_owned(),
            self.dtype.clone(),
            self.vocab.to_string(),
            self.batch.to_string(),
            format!("{:.1}", self.median_us),
            format!("{:.0}-{:.0}", self.p10_us, self.p90_us),
            format!("{:.1}", self.floor_us),
            format!("{:.2}x", self.ratio),
            format!("{:.1}", self.chained_us),
            format!("{:.2}x", self.chained_ratio),
            format!("{:.0}", self.host_us),
            format!("{:.0} ({:.0})", self.encode_us, self.warm_encode_us),
            format!("{:.0} ({:.0})", self.roster_encode_us, self.warm_roster_encode_us),
            self.dispatches.to_string(),
            self.scratch_bytes.div_ceil(1024).to_string(),
            self.tokens_per_second.to_string(),
        ]
    }
}

fn create(path: Option<&Path>) -> Result<Option<File>> {
    path.map(|path| File::create(path).with_context(|| format!("cannot write {}", path.display()))).transpose()
}

/// The user's settings, which must suit the smallest vocabulary.
fn own_requests(arguments: &Arguments, cases: &[Case], rows: u32) -> Result<Vec<Request>> {
    let own = || cases.iter().filter(|case| case.workload == Workload::Settings);
    let (Some(vocab), Some(batch)) = (own().map(|case| case.vocab).min(), own().map(|case| case.batch).max()) else {
        return Ok(Vec::new());
    };
    let names = arguments.tokenizer.as_ref().map_or(Ok(Names::NONE), |path| Names::from_tokenizer(path, vocab))?;
    let requests = Requests::new(&arguments.settings, Layout::new(Dtype::F32, rows, vocab), None, &names)?;
    ensure!(!requests.has_beams, "beams make a search, which `cargo bench --bench search` times: give --beams 0");
    let requests = requests.iter().take(batch as usize).map(|entry| Ok(entry?.0)).collect::<Result<Vec<_>>>()?;
    ensure!(!requests.is_empty(), "there is no request to time");
    ensure!(
        requests.iter().all(|request| inspect::drafts(request) == 0),
        "to time draft tokens, use --workload speculative"
    );
    Ok(requests)
}

/// Checks and times a case, and profiles it if asked.
type Measure = Box<dyn FnMut(Case) -> Result<(Measurement, Vec<(String, f64)>), Box<dyn Error + Send + Sync>>>;

fn rig(
    arguments: &Arguments,
    back_end: BackEnd,
    rows: Vec<Vec<f32>>,
    own: Vec<Request>,
) -> Result<(Description, Measure)> {
    let (time, profiles) = (Duration::from_millis(arguments.time.into()), arguments.profile);
    let BackEnd::Gpu(gpu) = back_end else {
        ensure!(!profiles, "--profile times dispatches, and the CPU back end has none");
        let threads = rayon::ThreadPoolBuilder::new().num_threads(arguments.threads.unwrap_or(1).into());
        threads.use_current_thread().build_global()?;
        let mut rig = CpuRig::new(rows).with_settings(own);
        let measure = move |case| Ok((rig.load(case).and_then(|()| rig.measure(time))?, Vec::new()));
        return Ok((Description::of_cpu(), Box::new(measure)));
    };
    ensure!(arguments.threads.is_none(), "--threads needs --adapter cpu");
    let mut rig = Rig::new(&gpu, rows).with_settings(own);
    let measure = move |case| {
        let measured = rig.load(case).and_then(|()| rig.measure(time))?;
        Ok((measured, if profiles { rig.profile()? } else { Vec::new() }))
    };
    Ok((Description::of(&gpu.adapter), Box::new(measure)))
}

pub fn run(arguments: &Arguments, adapter: Option<&str>, out: &mut dyn Write) -> Result<()> {
    ensure!(
        arguments.logits.is_some() || !arguments.choice.is_given(),
        "--tensor, --position and --bits-of need --logits"
    );
    let file = arguments.logits.as_ref().map(|path| logits::read(path, &arguments.choice, None)).transpose()?;
    let cases = arguments.cases(file.as_ref().map(|table| (table.layout().vocab, table.dtype)));
    let rows = file.map_or_else(real_rows, |table| table.rows);
    let own = own_requests(arguments, &cases, rows.len() as u32)?;
    let (description, mut measure) = rig(arguments, adapters::open(adapter)?, rows, own)?;
    // A path that cannot be written should not cost a whole sweep.
    let (mut jsonl, svg) = (create(arguments.jsonl.as_deref())?, create(arguments.svg.as_deref())?);

    let progress = text::progress(cases.len())?;
    let mut lines = Vec::new();
    for case in progress.wrap_iter(cases.into_iter()) {
        progress.set_message(format!("{} {} x {} {}", case.workload.name(), case.batch, case.vocab, case.dtype));
        let (measured, profile) = measure(case).map_err(|error| anyhow!(error))?;
        let line = Line::new(case, measured, profile, description.clone());
        if arguments.json {
            progress.suspend(|| text::json_line(out, &line))?;
        }
        jsonl.iter_mut().try_for_each(|file| text::json_line(file, &line))?;
        lines.push(line);
    }

    if let Some(mut file) = svg {
        file.write_all(plots::ratios(&Vec::from_iter(lines.iter().map(Line::bar)), &description)?.as_bytes())?;
    }
    if arguments.json { Ok(()) } else { print_table(out, &lines, &description) }
}

fn print_table(out: &mut dyn Write, lines: &[Line], description: &Description) -> Result<()> {
    let clock = if lines.iter().all(|line| line.clock == "gpu") {
        "GPU timestamps"
    } else {
        "the host's clock where there were no timestamps"
    };
    writeln!(
        out,
        "{description}\nMedians in microseconds. Time and floor are from {clock}, and so is a step's\n\
         time when chained with others in one submit. To host is from the call to the tokens.\n"
    )?;
    let headings = [
        "workload",
        "dtype",
        "vocab",
        "batch",
        "time",
        "p10-p90",
        "floor",
        "ratio",
        "chained",
        "ratio",
        "to host",
        "encode (warm)",
        "roster (warm)",
        "dispatches",
        "scratch KiB",
        "tokens/s",
    ];
    text::table(out, 2, &headings, &lines.iter().map(Line::cells).collect::<Vec<_>>())?;
    for line in lines.iter().filter(|line| !line.profile.is_empty()) {
        writeln!(out, "\n{} {} x {} {}", line.workload, line.batch, line.vocab, line.dtype)?;
        let cells = |(kernel, time): &(String, f64)| {
            vec![kernel.clone(), format!("{time:.1}"), format!("{:.2}x", time / line.floor_us)]
        };
        text::table(out, 1, &["kernel", "time", "ratio"], &line.profile.iter().map(cells).collect::<Vec<_>>())?;
    }
    Ok(())
}
