//! Cases about beam searches and trees of drafts, over whole generations of a made-up model.

use super::inputs::*;
use super::judging::{aligned, brief};
use super::{Batch, Failure, Outcome, Suite};
use crate::table::Table;
use crate::{Draft, Dtype, EarlyStopping, Finish, Mask, Request, Sample, SearchUpdate, Status, reference};

const VOCAB: u32 = 1100;
const PROMPT: [u32; 3] = [550, 0, 110];

/// The logits after an output. Ten tokens far apart are likely, so that they recur and outputs end.
/// Some models have an odd row at their third step.
fn model(seed: u32, output: &[u32]) -> Vec<f32> {
    let random = &mut Random::new(
        output.iter().fold(seed.into(), |hash: u64, &token| Random::new(hash ^ u64::from(token)).bits()),
    );
    let mut row = Vec::from_iter((0..VOCAB).map(|id| 3.0 * random.bell() + if id % 110 == 0 { 19.0 } else { 11.0 }));
    match (seed % 16, output.len()) {
        (11..=13, 2) => row[7] = f32::NAN,
        (14, 2) => (row[330], row[331]) = (f32::INFINITY, f32::INFINITY),
        (15, 2) => row.fill(f32::NEG_INFINITY),
        _ => {}
    }
    row
}

fn with_rules(random: &mut Random, mut request: Request) -> Request {
    for _ in 0..random.below(4) {
        request = match random.below(9) {
            0 | 1 => request.repetition_penalty(1.4).frequency_penalty(0.3).logit_bias([(220, 2.5)]),
            2 => request.presence_penalty(0.7).penalty_window(4),
            3 => request.no_repeat_ngram_size(2).min_tokens(3),
            4 => request.dry_multiplier(0.8).dry_allowed_length(1),
            5 => request.forced_tokens([(1, vec![5]), (4, vec![440])]).banned_tokens([(0, vec![0, 110])]),
            6 => request.mask(Mask::allowing((0..VOCAB).filter(|id| id % 3 != 1))),
            7 => request.timestamp_begin(800).timestamp_eot(660),
            _ => request.stop_sequences([vec![110, 220], vec![330], vec![0, 0, 440]]).min_tokens(2),
        };
    }
    request
}

fn any_search(random: &mut Random) -> Request {
    let stopping = random.pick(&[EarlyStopping::Heuristic, EarlyStopping::Always, EarlyStopping::Never]);
    let search = Request::new(0).beams(random.pick(&[1, 2, 3, 4, 4, 7, 16])).max_tokens(random.pick(&[1, 5, 12]));
    let search = search.length_penalty(random.pick(&[1.0, 0.0, 2.0, -0.5])).early_stopping(stopping);
    let stops = [660, 990, 0].into_iter().take(random.below(4) as usize);
    let search = search.stop_tokens(stops).renormalize(random.one_in(4));
    with_rules(random, search)
}

fn agree(expected: &SearchUpdate, got: &SearchUpdate) -> bool {
    let mut pairs = expected.hypotheses.iter().zip(&got.hypotheses);
    (expected.status, expected.finish, expected.hypotheses.len()) == (got.status, got.finish, got.hypotheses.len())
        && pairs.all(|(a, b)| (&a.tokens, a.finish) == (&b.tokens, b.finish) && (a.score - b.score).abs() <= 1e-3)
}

/// A tree that may hold some of `truth`, among other tokens. Also each row's drafts.
fn any_tree(random: &mut Random, truth: &[u32]) -> (Draft, Vec<Vec<u32>>) {
    let (mut paths, mut parents) = (vec![Vec::new()], Vec::new());
    for _ in 0..=random.skewed(24) {
        let before = paths.len() - 1 - random.skewed(paths.len() as u32) as usize;
        let right = truth.get(paths[before].len()).filter(|_| !random.one_in(3));
        paths.push([paths[before].clone(), vec![right.copied().unwrap_or(110 * random.below(10))]].concat());
        parents.push((before as u32).checked_sub(1));
    }
    (Draft::new(Vec::from_iter(paths.iter().filter_map(|path| path.last().copied()))).parents(parents), paths)
}

impl Suite {
    /// The searches share each batch with an ordinary request, and go on past their ends.
    pub(super) async fn beam_search(&mut self) -> Outcome {
        const STEPS: u32 = 13;
        let random = &mut Random::new(30);
        let settings = Vec::from_iter((0..64).map(|_| any_search(random)));
        let rows = 1 + settings.iter().map(|search| search.beams).sum::<u32>();
        let (mut pool, mut encoder) = (self.pool(2 * rows, 16)?, self.encoder());
        let (mut requests, mut seeds) = (vec![Request::greedy(0)], vec![0]);
        for (seed, request) in (0..).zip(&settings) {
            let search = pool.create_search(&mut encoder, &PROMPT, request.beams)?;
            requests.push(request.clone().row(seeds.len() as u32).search(search));
            seeds.extend((0..request.beams).map(|_| seed));
        }
        self.submit_without_waiting(encoder);

        // As an engine would, it knows each row's history only from the tokens and their origins.
        let (mut outputs, written) = (vec![Vec::new(); rows as usize], self.empty(8 * u64::from(rows)));
        let mut finishes = vec![None; requests.len()];
        for _ in 0..STEPS {
            let table =
                Table::new(Dtype::F32, seeds.iter().zip(&outputs).map(|(&seed, output)| model(seed, output)).collect());
            let logits = self.buffer(&table.bytes(aligned(&table)));
            let batch = Batch::new(&logits, aligned(&table), &requests).sequences(&pool).tokens(&written, 0);
            let samples = self.run_batch(&batch).await?;
            let words = self.download(&written).await?;
            let (tokens, origins) = words.split_at(rows as usize);
            let plain = reference::sample(&table.rows[0], &requests[0])?.token;
            expect!((plain, 0) == (Some(tokens[0]), origins[0]), "the ordinary request wrote {}", tokens[0]);
            for ((request, sample), finish) in requests.iter().zip(&samples).zip(&mut finishes) {
                let is_over = sample.status == Status::Finished && sample.finish == *finish && sample.beams.is_empty();
                expect!(finish.is_none() || is_over, "{} went on as {sample:?}", brief(request));
                *finish = sample.finish;
                for beam in &sample.beams {
                    let slot = (request.row + beam.index) as usize;
                    let wrote = (tokens[slot], origins[slot] - request.row);
                    expect!(wrote == (beam.token, beam.parent), "{} wrote {wrote:?} for {beam:?}", brief(request));
                }
            }
            let extend = |(&token, &origin): (&u32, &u32)| [outputs[origin as usize].clone(), vec![token]].concat();
            outputs = tokens.iter().zip(origins).map(extend).collect();
        }

        let (searches, mut encoder) =
            (Vec::from_iter(requests.iter().filter_map(|request| request.search)), self.encoder());
        let readback = pool.read_searches(&mut encoder, &searches)?;
        let updates = self.submit(encoder, readback).await?;
        for ((seed, request), got) in (0..).zip(settings).zip(&updates) {
            let expected = reference::search(&request.clone().prompt(PROMPT), |output| model(seed, output))?;
            expect!(agree(&expected, got), "on model {seed}, {} gave {got:?}, not {expected:?}", brief(&request));
        }
        for finish in [Finish::Stop, Finish::Length, Finish::Nan, Finish::Empty] {
            expect!(updates.iter().any(|update| update.finish == Some(finish)), "no search ended as {finish:?}");
        }
        Ok(())
    }

    /// Whatever the trees, a seeded output is that of the same request without them.
    pub(super) async fn trees(&mut self) -> Outcome {
        let random = &mut Random::new(31);
        let any = |seed: u32| {
            let request = Request::new(0).top_k(8).temperature(random.pick(&[0.0, 0.8])).xtc_probability(0.3);
            let request = request.seed(seed.into()).stop_tokens([990]).max_tokens(14).top_logprobs(2);
            with_rules(random, request)
        };
        let settings = Vec::from_iter((0..32).map(any));
        let expected = self.generate(&settings, |_, _| None).await?.0;
        let tree = |index: usize, length: usize| {
            Some(any_tree(random, &Vec::from_iter(expected[index][length..].iter().filter_map(|sample| sample.token))))
        };
        let (got, steps) = self.generate(&settings, tree).await?;
        for ((request, expected), got) in settings.iter().zip(&expected).zip(&got) {
            expect!(got == expected, "with trees, {} gave {got:?}, not {expected:?}", brief(request));
        }
        let drawn: usize = got.iter().map(Vec::len).sum();
        expect!(2 * steps < drawn + 32, "{drawn} tokens took {steps} steps");
        Ok(())
    }

    /// Each request's samples until it ends, and the steps that they all took. Half keep a sequence.
    async fn generate(
        &mut self,
        settings: &[Request],
        mut tree: impl FnMut(usize, usize) -> Option<(Draft, Vec<Vec<u32>>)>,
    ) -> Outcome<(Vec<Vec<Sample>>, usize)> {
        let (mut pool, mut encoder) = (self.pool(settings.len() as u32, 64)?, self.encoder());
        let sequences =
            settings.iter().map(|_| pool.create(&mut encoder, &PROMPT, &[])).collect::<Result<Vec<_>, _>>()?;
        self.submit_without_waiting(encoder);
        let (mut drawn, mut steps) = (vec![Vec::<Sample>::new(); settings.len()], 0);
        let mut live = Vec::from_iter(0..settings.len());
        while !live.is_empty() {
            let (mut rows, mut requests) = (Vec::new(), Vec::new());
            for &index in &live {
                let output = Vec::from_iter(drawn[index].iter().filter_map(|sample| sample.token));
                let (draft, paths) = tree(index, output.len()).unzip();
                let request = Request { draft, ..settings[index].clone().row(rows.len() as u32) };
                let after = |path: Vec<u32>| model(index as u32, &[output.clone(), path].concat());
                rows.extend(paths.unwrap_or(vec![Vec::new()]).into_iter().map(after));
                requests.push(match index % 2 {
                    0 => request.sequence(sequences[index]).step(output.len() as u64),
                    _ => request.prompt(PROMPT).output(output).auto_step(true),
                });
            }
            let table = Table::new(Dtype::F32, rows);
            let (slots, width) =
                (live.len(), requests.iter().map(Request::draft_count).max().unwrap_or(0) as usize + 1);
            let (logits, written) =
                (self.buffer(&table.bytes(aligned(&table))), self.empty((8 * slots * (1 + width)) as u64));
            let batch = Batch::new(&logits, aligned(&table), &requests).sequences(&pool).tokens(&written, 0);
            let samples = self.run_batch(&batch).await?;
            let words = self.download(&written).await?;
            for (slot, (request, mut sample)) in requests.iter().zip(samples).enumerate() {
                if let Some(draft) = &request.draft {
                    let origins = &words[slots * (2 + width) + slot * width..][..sample.tokens().count()];
                    let is_path = origins.iter().zip(sample.positions()).all(|(&row, own)| row == request.row + own);
                    let is_linked =
                        sample.positions().zip(&sample.path).all(|(own, &node)| draft.position_before(node) == own);
                    expect!(is_path && is_linked, "{} wrote {origins:?} for {sample:?}", brief(request));
                }
                drawn[live[slot]].append(&mut sample.accepted);
                drawn[live[slot]].push(Sample { path: Vec::new(), ..sample });
            }
            steps += live.len();
            live.retain(|&index| drawn[index].last().is_some_and(|last| last.token.is_some() && last.finish.is_none()));
        }
        Ok((drawn, steps))
    }
}
