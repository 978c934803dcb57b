//! What a serving loop pays on the host: start-up, encoding and waiting.

use std::hint::black_box;
use std::time::{Duration, Instant};

use logit_sampler::bench::{Spread, Workload, real_rows, stretch};
use logit_sampler::table::Table;
use logit_sampler::{Batch, Dtype, Error, Gpu, Lent, Mask, Request, Reservation, Sampler, wgpu};

const VOCAB: u32 = 151_936;
const PATIENCE: Duration = Duration::from_secs(60);

fn median_micros(count: usize, mut action: impl FnMut() -> Result<Duration, Error>) -> Result<f64, Error> {
    let times = (0..count).map(|_| action().map(|time| time.as_secs_f64() * 1e6));
    Ok(Spread::of(times.collect::<Result<Vec<_>, _>>()?).median)
}

/// The time that this thread has run for, where the system tells.
fn thread_seconds() -> Option<f64> {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(statistics.split(' ').next()?.parse::<f64>().ok()? / 1e9)
}

fn lists_of(request: &Request) -> [&[u32]; 3] {
    let Some(Mask::Words(mask)) = &request.mask else { unreachable!("the workload has one") };
    [mask, &request.prompt, &request.output]
}

fn main() -> Result<(), Error> {
    let gpu = pollster::block_on(Gpu::open())?;
    let mut sampler = Sampler::new(&gpu.device, &gpu.queue);
    let new_encoder = || gpu.device.create_command_encoder(&Default::default());
    let start = Instant::now();
    sampler.reserve_for(&Reservation::new(Dtype::F32, VOCAB, 64))?;
    println!("reserving everything: {} kernels in {:.1?}", sampler.stats().pipelines, start.elapsed());

    let table = Table::new(Dtype::F32, stretch(&real_rows(), VOCAB));
    let (logits, layout) = (table.upload(&gpu, table.layout())?, table.layout());
    let batch_of =
        |workload: Workload| Vec::from_iter((0..64).map(|index| workload.request(index, VOCAB).row(index % 16)));
    let settle = || {
        gpu.queue.submit([]);
        let _ = gpu.device.poll(wgpu::PollType::wait_indefinitely());
    };
    let mut encode = |batch: &Batch<'_>| {
        median_micros(201, || {
            let (mut encoder, start) = (new_encoder(), Instant::now());
            let time = sampler.encode(&mut encoder, batch).map(|_| start.elapsed());
            drop(encoder);
            settle();
            time
        })
    };
    println!(
        "encoding 64 plain requests: {:.0} µs",
        encode(&Batch::new(&logits, layout, &batch_of(Workload::TopKTopP)))?
    );
    let serving = batch_of(Workload::Serving);
    let lend = |[mask, prompt, output]: [_; 3]| Lent::default().mask(mask).prompt(prompt).output(output);
    let lent = Vec::from_iter(serving.iter().map(lists_of).map(lend));
    let mut copied = Vec::new();
    let copy = median_micros(201, || {
        copied.clear();
        let start = Instant::now();
        serving.iter().flat_map(lists_of).for_each(|list| copied.extend_from_slice(list));
        black_box(&copied);
        Ok(start.elapsed())
    })?;
    let destination = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: size_of_val(copied.as_slice()) as u64,
        usage: wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let write = median_micros(201, || {
        let start = Instant::now();
        gpu.queue.write_buffer(&destination, 0, bytemuck::cast_slice(&copied));
        let time = start.elapsed();
        settle();
        Ok(time)
    })?;
    let encoding = encode(&Batch::new(&logits, layout, &serving).lent(&lent))?;
    println!(
        "encoding 64 serving requests: {encoding:.0} µs, {:.1}x a copy of their lists and {:.1}x a write_buffer of them",
        encoding / copy,
        encoding / write
    );

    let one = [Request::greedy(0)];
    let mut each_of = |steps: u32| {
        let (mut encoder, start) = (new_encoder(), Instant::now());
        (0..steps).try_for_each(|_| sampler.encode(&mut encoder, &Batch::new(&logits, layout, &one)).map(drop))?;
        drop(encoder);
        gpu.queue.submit([]);
        sampler.trim();
        Ok::<_, Error>(start.elapsed().as_secs_f64() / f64::from(steps))
    };
    let (few, many) = (each_of(2_000)?, each_of(32_000)?);
    println!("encoding and trimming a step among 32,000 in flight: {:.2}x one among 2,000", many / few);

    let mut submit = |requests: &[Request]| {
        let mut encoder = new_encoder();
        let readback = sampler.encode(&mut encoder, &Batch::new(&logits, layout, requests))?.read_back(&mut encoder)?;
        gpu.queue.submit([encoder.finish()]);
        Ok::<_, Error>(readback)
    };
    let slow = batch_of(Workload::WideTopP);
    let mut readback = submit(&[slow.as_slice(); 8].concat())?;
    let (start, ran_before) = (Instant::now(), thread_seconds());
    readback.wait(PATIENCE)?;
    if let Some((before, after)) = ran_before.zip(thread_seconds()) {
        println!("waiting: {:.1}% of a core", 100.0 * (after - before) / start.elapsed().as_secs_f64());
    }
    let mut times: [Vec<f64>; 3] = Default::default();
    for way in (0..3).cycle().take(900) {
        let (mut readback, start) = (submit(&one)?, Instant::now());
        match way {
            0 => drop(gpu.device.poll(wgpu::PollType::wait_indefinitely())),
            1 => drop(readback.wait(PATIENCE)?),
            _ => drop(pollster::block_on(readback)?),
        }
        times[way].push(start.elapsed().as_secs_f64() * 1e6);
    }
    let [polled, waited, awaited] = times.map(|times| Spread::of(times).median);
    println!("over a blocking poll: wait adds {:.0} µs, and await {:.0} µs", waited - polled, awaited - polled);
    Ok(())
}
