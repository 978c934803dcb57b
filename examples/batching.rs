//! A server in small: clients' bodies join and leave 32 slots, and some follow a JSON schema through llguidance. A
//! fixed table of logits stands in for the model, whose tokens are single bytes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use logit_sampler::settings::Model;
use logit_sampler::wgpu::util::{BufferInitDescriptor, DeviceExt};
use logit_sampler::*;
use serde_json::{Value, json};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

const GENERATION_CONFIG: &str = r#"{"eos_token_id": 127, "temperature": 0.9, "top_k": 100, "max_new_tokens": 40}"#;
const END: u32 = 127;
const SLOTS: u32 = 32;
const CAPACITY: u32 = 64;
const LAYOUT: Layout = Layout::new(Dtype::F32, 8, 128);

/// One output of one client.
#[derive(Clone)]
struct Task {
    id: usize,
    prompt: Vec<u32>,
    request: Request,
    stops: StopStrings,
    grammar: Option<Matcher>,
}

/// A step that is submitted, and the task and slot of each of its samples.
type InFlight = (Readback<Vec<Sample>>, Vec<(usize, usize)>);

struct Server {
    model: Model,
    grammars: ParserFactory,
    gpu: Gpu,
    sampler: Sampler,
    sequences: Sequences,
    logits: wgpu::Buffer,
    slots: Vec<Option<Task>>,
    /// The requests of the slots that are taken.
    roster: Roster,
}

impl Server {
    fn new() -> Fallible<Self> {
        let tokens = (0..128).map(|byte| [byte]);
        let model =
            Model::new(Engine::Vllm, GENERATION_CONFIG, tokens)?.handling(["response_format"]).capacity(CAPACITY);
        let trie = TokTrie::from(&TokRxInfo::new(LAYOUT.vocab, END), model.tokens());
        let mut grammars = ParserFactory::new_simple(&(Arc::new(ApproximateTokEnv::new(trie)) as TokEnv))?;
        grammars.quiet();

        let gpu = pollster::block_on(Gpu::open())?;
        let mut sampler = Sampler::new(&gpu.device, &gpu.queue);
        let features = [Stage::TopK, Stage::TopP, Stage::MinP].map(Feature::Filter).into_iter().chain([Feature::Edits]);
        sampler.reserve_for(&Reservation::new(Dtype::F32, LAYOUT.vocab, SLOTS).features(features).history(CAPACITY))?;
        let mut sequences = Sequences::with_kernels(sampler.kernels(), SLOTS, CAPACITY)?;
        sequences.reserve(2 * SLOTS, 0)?;

        let logit = |index: u32| 3.0 * seeded_uniform(0, index.into(), Purpose::Draw, 0) as f32;
        let logits: Vec<u8> = (0..LAYOUT.rows * LAYOUT.vocab).map(logit).flat_map(f32::to_le_bytes).collect();
        let usage = wgpu::BufferUsages::STORAGE;
        let logits = gpu.device.create_buffer_init(&BufferInitDescriptor { label: None, contents: &logits, usage });
        let (slots, roster) = (vec![None; SLOTS as usize], Roster::default());
        Ok(Self { model, grammars, gpu, sampler, sequences, logits, slots, roster })
    }

    /// Adds a task for each output that the body asks for. An error is this client's alone.
    fn admit(&self, body: &Value, tasks: &mut Vec<Task>) -> Fallible<()> {
        let prompt = Vec::from_iter(body["prompt"].as_str().unwrap_or_default().bytes().map(u32::from));
        let admitted = self.model.admit_parsed(body, &prompt)?;
        let schema =
            body.pointer("/response_format/json_schema/schema").cloned().map(TopLevelGrammar::from_json_schema);
        let parser = schema.map(|schema| self.grammars.create_parser(schema)).transpose()?;
        let grammar = parser.map(|parser| Matcher::new(Ok(parser)));
        for request in admitted.requests {
            let (prompt, stops) = (prompt.clone(), admitted.stop_strings.clone());
            tasks.push(Task { id: tasks.len(), prompt, request, stops, grammar: grammar.clone() });
        }
        Ok(())
    }

    /// Fills the free slots, and submits a step for all that are taken.
    fn submit(&mut self, waiting: &mut VecDeque<Task>) -> Fallible<InFlight> {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        for (slot, place) in (0..).zip(&mut self.slots).filter(|(_, place)| place.is_none()) {
            let Some(task) = waiting.pop_front() else { break };
            let sequence = self.sequences.create(&mut encoder, &task.prompt, &[])?;
            // A real model would read its last token at `slot`, and write row `slot`.
            let row = task.prompt.len() as u32 % LAYOUT.rows;
            self.roster.requests_mut().push(task.request.clone().row(row).slot(slot).sequence(sequence));
            *place = Some(task);
        }
        let (mut owners, mut masks) = (Vec::new(), Vec::new());
        for slot in self.roster.requests().iter().filter_map(|request| Some(request.slot? as usize)) {
            let task = self.slots[slot].as_mut().ok_or("a request has no task")?;
            owners.push((task.id, slot));
            masks.push(task.grammar.as_mut().map(Matcher::compute_mask_or_eos).transpose()?);
        }
        let lent =
            masks.iter().map(|mask| mask.as_ref().map_or(Lent::default(), |own| Lent::default().mask(own.as_slice())));
        // With nothing lent, the roster keeps its plan.
        let lent = Vec::from_iter(lent.filter(|_| self.follows_a_grammar()));
        let batch = Batch::of_roster(&self.logits, LAYOUT, &self.roster).sequences(&self.sequences).lent(&lent);
        let readback = self.sampler.encode(&mut encoder, &batch)?.read_back(&mut encoder)?;
        self.gpu.queue.submit([encoder.finish()]);
        Ok((readback, owners))
    }

    fn follows_a_grammar(&self) -> bool {
        self.slots.iter().flatten().any(|task| task.grammar.is_some())
    }

    /// Hands out a step's text, and frees the slots of the tasks that have finished.
    fn collect(&mut self, (mut readback, owners): InFlight, replies: &mut [String]) -> Fallible<()> {
        for (mut sample, (id, slot)) in readback.wait(Duration::from_secs(60))?.into_iter().zip(owners) {
            // The step after its last names it too, by when the slot may be another's.
            let Some(task) = self.slots[slot].as_mut().filter(|task| task.id == id) else { continue };
            replies[id] += &task.stops.push_sample(&mut sample, &self.model.tokens()[..END as usize]).text;
            if sample.finish.is_some() {
                for left in self.roster.requests_mut().extract_if(.., |request| request.slot == Some(slot as u32)) {
                    left.sequence.map_or(Ok(()), |sequence| self.sequences.release(sequence))?;
                }
                self.slots[slot] = None;
            } else if let Some((grammar, token)) = task.grammar.as_mut().zip(sample.token) {
                grammar.consume_token(token)?;
            }
        }
        Ok(())
    }

    /// Each task's reply, by its id, and how long each step took.
    fn serve(&mut self, tasks: &[Task]) -> Fallible<(Vec<String>, Vec<Duration>)> {
        let mut replies = vec![String::new(); tasks.iter().map(|task| task.id + 1).max().unwrap_or(0)];
        let (mut waiting, mut in_flight, mut times) = (VecDeque::from(tasks.to_vec()), VecDeque::new(), Vec::new());
        while !waiting.is_empty() || !self.roster.requests().is_empty() {
            let start = Instant::now();
            in_flight.push_back(self.submit(&mut waiting)?);
            // A grammar needs the last token for its next mask. Without one, a step stays in flight.
            let staying = usize::from(!self.follows_a_grammar()).min(in_flight.len());
            in_flight.drain(..in_flight.len() - staying).try_for_each(|step| self.collect(step, &mut replies))?;
            times.push(start.elapsed());
        }
        in_flight.into_iter().try_for_each(|step| self.collect(step, &mut replies))?;
        Ok((replies, times))
    }
}

/// The early clients include some with a schema.
fn bodies(count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(|client| {
        let schema = json!({"json_schema": {"schema": {"enum": ["cat", "dog", [1, 2]], "x-guidance": {"whitespace_flexible": false}}}});
        let mut body = match client % 5 {
            0 => json!({"temperature": 0, "repetition_penalty": 1.3, "max_tokens": 4 + client % 23}),
            1 => json!({"top_p": 0.9, "n": 3, "stop": ["e", "t"]}),
            2 => json!({"min_p": 0.05, "frequency_penalty": 0.5, "allowed_token_ids": Vec::from_iter(97..123)}),
            3 if client < 20 => json!({"response_format": schema}),
            _ => json!({"top_p": if client == 4 { 1.5 } else { 0.95 }}),
        };
        (body["prompt"], body["seed"]) = (json!(&"Name a cat."[client % 9..]), json!(client));
        body
    })
}

fn main() -> Fallible<()> {
    let (mut server, mut tasks) = (Server::new()?, Vec::new());
    for (client, body) in bodies(200).enumerate() {
        server.admit(&body, &mut tasks).unwrap_or_else(|error| println!("client {client} is refused: {error}"));
    }
    let (replies, mut times) = server.serve(&tasks)?;
    times.sort();
    let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
    println!("{} replies in {} steps: median {median:.1?}, worst {worst:.1?}", replies.len(), times.len());
    Ok(())
}

#[test]
fn each_client_gets_the_reply_that_it_would_get_alone() {
    let (mut server, mut tasks) = (Server::new().unwrap(), Vec::new());
    assert_eq!(bodies(50).filter(|body| server.admit(body, &mut tasks).is_err()).count(), 1);
    let reserved = (server.sampler.stats(), server.sequences.stats());
    let (together, _) = server.serve(&tasks).unwrap();
    assert_eq!((server.sampler.stats(), server.sequences.stats()), reserved);
    for task in tasks {
        let reply = &together[task.id];
        assert!(task.grammar.is_none() || [r#""cat""#, r#""dog""#, "[1,2]"].contains(&reply.as_str()), "{reply}");
        assert!(task.stops.is_empty() || !reply.contains(['e', 't']), "{reply}");
        assert!(
            task.request.mask.is_none() || (reply.len() == 40 && reply.bytes().all(|byte| byte.is_ascii_lowercase()))
        );
        assert_eq!(&server.serve(std::slice::from_ref(&task)).unwrap().0[task.id], reply);
    }
}
