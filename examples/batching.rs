//! Continuous batching: requests join and leave 32 slots, and each step is submitted before the one
//! before it is read. A fixed table of logits stands in for the model, and a token spells its own id.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use logit_sampler::wgpu::util::{BufferInitDescriptor, DeviceExt};
use logit_sampler::*;

const VOCAB: u32 = 32_000;
const SLOTS: u32 = 32;
const CAPACITY: u32 = 64;
/// It spans two tokens.
const STOP: &str = "7 1";
const LAYOUT: Layout = Layout::new(Dtype::F32, 8, VOCAB);

/// What a client asks for.
#[derive(Clone)]
struct Task {
    id: usize,
    prompt: Vec<u32>,
    request: Request,
    stops: StopStrings,
}

/// What a client gets.
#[derive(Clone, Debug, Default, PartialEq)]
struct Reply {
    tokens: Vec<u32>,
    text: String,
}

/// A step that is submitted, and the task and slot of each of its samples.
type InFlight = (Readback<Vec<Sample>>, Vec<(usize, usize)>);

struct Server {
    gpu: Gpu,
    sampler: Sampler,
    sequences: Sequences,
    logits: wgpu::Buffer,
    slots: Vec<Option<Task>>,
    /// The requests of the slots that are taken.
    roster: Roster,
}

impl Server {
    fn new() -> Result<Self, Error> {
        let gpu = pollster::block_on(Gpu::open())?;
        let mut sampler = Sampler::new(&gpu.device, &gpu.queue);
        let filters = [Stage::TopK, Stage::TopP, Stage::MinP].map(Feature::Filter);
        let features = filters.into_iter().chain([Feature::Edits]);
        sampler.reserve_for(&Reservation::new(Dtype::F32, VOCAB, SLOTS).features(features).history(CAPACITY))?;
        let mut sequences = Sequences::with_kernels(sampler.kernels(), SLOTS, CAPACITY)?;
        sequences.reserve(2 * SLOTS, 0)?;

        let logit = |index: u32| -2.0 * seeded_uniform(0, index.into(), Purpose::Draw, 0).max(1e-9).ln() as f32;
        let logits: Vec<u8> = (0..LAYOUT.rows * VOCAB).map(logit).flat_map(f32::to_le_bytes).collect();
        let usage = wgpu::BufferUsages::STORAGE;
        let logits = gpu.device.create_buffer_init(&BufferInitDescriptor { label: None, contents: &logits, usage });
        Ok(Self { gpu, sampler, sequences, logits, slots: vec![None; SLOTS as usize], roster: Roster::default() })
    }

    /// Fills the free slots, and submits a step for all that are taken.
    fn submit(&mut self, waiting: &mut VecDeque<Task>) -> Result<InFlight, Error> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        for (slot, place) in (0..).zip(&mut self.slots).filter(|(_, place)| place.is_none()) {
            let Some(task) = waiting.pop_front() else { break };
            let sequence = self.sequences.create(&mut encoder, &task.prompt, &[])?;
            // A real model would read its last token at `slot`, and write row `slot`.
            let row = task.id as u32 % LAYOUT.rows;
            self.roster.requests_mut().push(task.request.clone().row(row).slot(slot).sequence(sequence));
            *place = Some(task);
        }
        let slots = self.roster.requests().iter().filter_map(|request| Some(request.slot? as usize));
        let owners = slots.filter_map(|slot| Some((self.slots[slot].as_ref()?.id, slot))).collect();
        let batch = Batch::of_roster(&self.logits, LAYOUT, &self.roster).sequences(&self.sequences);
        let readback = self.sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        Ok((readback, owners))
    }

    /// Hands out a step's text, and frees the slots of the tasks that have finished.
    fn collect(&mut self, (mut readback, owners): InFlight, replies: &mut [Reply]) -> Result<(), Error> {
        for (sample, (id, slot)) in readback.wait(Duration::from_secs(60))?.into_iter().zip(owners) {
            // The step after its last names it too, by when the slot may be another's.
            let Some(task) = self.slots[slot].as_mut().filter(|task| task.id == id) else { continue };
            let emitted = task.stops.push(sample.token.map(|token| format!(" {token}")).unwrap_or_default().as_bytes());
            replies[id].tokens.extend(sample.token);
            replies[id].text += &emitted.text;
            if emitted.stop.is_some() || sample.finish.is_some() {
                replies[id].text += &task.stops.flush();
                for left in self.roster.requests_mut().extract_if(.., |request| request.slot == Some(slot as u32)) {
                    left.sequence.map_or(Ok(()), |sequence| self.sequences.release(sequence))?;
                }
                self.slots[slot] = None;
            }
        }
        Ok(())
    }

    /// Each task's reply, by its id, and how long each step took.
    fn serve(&mut self, tasks: &[Task]) -> Result<(Vec<Reply>, Vec<Duration>), Error> {
        let mut replies = vec![Reply::default(); tasks.iter().map(|task| task.id + 1).max().unwrap_or(0)];
        let (mut waiting, mut times) = (VecDeque::from(tasks.to_vec()), Vec::new());
        let mut in_flight = self.submit(&mut waiting)?;
        while !in_flight.1.is_empty() || !waiting.is_empty() {
            let start = Instant::now();
            let next = self.submit(&mut waiting)?;
            self.collect(std::mem::replace(&mut in_flight, next), &mut replies)?;
            times.push(start.elapsed());
        }
        Ok((replies, times))
    }
}

fn tasks(count: usize) -> Result<Vec<Task>, Error> {
    let task = |id: usize| {
        let plain = Request::new(0).seed(id as u64).auto_step(true).max_tokens(4 + 7 * id as u32 % 23);
        let request = match id % 5 {
            0 => plain.temperature(0.0).repetition_penalty(1.3),
            1 => plain.temperature(0.7).top_k(50).top_p(0.9),
            2 => plain.top_p(0.95),
            3 => plain.top_k(200).frequency_penalty(0.5),
            _ => plain.min_p(0.05),
        };
        Ok(Task { id, prompt: vec![id as u32; 1 + id % 9], request, stops: StopStrings::new([STOP])? })
    };
    (0..count).map(task).collect()
}

fn main() -> Result<(), Error> {
    let (replies, mut times) = Server::new()?.serve(&tasks(200)?)?;
    times.sort();
    let tokens: usize = replies.iter().map(|reply| reply.tokens.len()).sum();
    println!(
        "{tokens} tokens in {} steps: median {:.1?}, worst {:.1?}",
        times.len(),
        times[times.len() / 2],
        times[times.len() - 1]
    );
    Ok(())
}

#[test]
fn each_request_gets_the_tokens_that_it_would_get_alone() {
    let (mut server, tasks) = (Server::new().unwrap(), tasks(70).unwrap());
    let reserved = (server.sampler.stats(), server.sequences.stats());
    let (together, _) = server.serve(&tasks).unwrap();
    assert_eq!((server.sampler.stats(), server.sequences.stats()), reserved);
    let mut stopped = 0;
    for task in tasks {
        let Reply { tokens, text } = &together[task.id];
        let spelled = String::from_iter(tokens.iter().map(|token| format!(" {token}")));
        assert_eq!(spelled.split(STOP).next(), Some(text.as_str()));
        assert!(tokens.len() as u32 == task.request.max_tokens.unwrap() || spelled.contains(STOP));
        stopped += usize::from(spelled.contains(STOP));
        assert_eq!(server.serve(std::slice::from_ref(&task)).unwrap().0[task.id], together[task.id]);
    }
    assert!((5..65).contains(&stopped), "{stopped}");
}
