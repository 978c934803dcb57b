//! The decode loop.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::Device;
use burn::tensor::wgpu::WgpuSetup;
use logit_sampler::wgpu_30::Sampler;
use logit_sampler::{Finish, Request};

use crate::files::{ModelFiles, parse_file};
use crate::grammar::Grammar;
use crate::model::Model;
use crate::sampling::{Drawn, OnCpu, OnGpu, SampleOn, Sampling};
use crate::spellings::Spellings;
use crate::text::Text;

/// Text to continue, and how.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub text: String,
    /// The output ends with the token that completes one of these.
    pub stop: Vec<String>,
    /// It needs `max_tokens`. The engine sets the row, the step, the mask, DRY's breakers and the stop sequences, and
    /// adds the model's stop token.
    pub request: Request,
}

/// What holds for a whole batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    pub sample_on: SampleOn,
    /// A JSON schema that every output follows.
    pub schema: Option<&'a serde_json::Value>,
    /// Times each draw. That takes a wait for the model before it, and for the tokens after it.
    pub timed: bool,
}

/// One prompt's output so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    pub tokens: Vec<u32>,
    pub finish: Option<Finish>,
}

/// A finished batch.
#[derive(Debug)]
pub struct Generation {
    pub completions: Vec<Completion>,
    /// If timed, each step's time from finished logits until both the device and the host have the tokens.
    pub sampling_times: Vec<Duration>,
}

/// A model and a sampler on one device.
pub struct Engine {
    pub(crate) device: Device,
    pub(crate) setup: WgpuSetup,
    pub(crate) model: Model,
    pub(crate) sampler: Sampler,
    text: Text,
}

impl Engine {
    /// Opens burn's default wgpu device, which a process can do once, and loads the model there.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let text = parse_file(&files.tokenizer, Text::parse)?;
        let (device, setup) = Device::wgpu_options().init_with_setup().context("cannot open a GPU")?;
        let sampler = Sampler::new(&setup.device, &setup.queue);
        Ok(Self { model: Model::load(files, &device)?, device, setup, sampler, text })
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    pub fn adapter_name(&self) -> String {
        self.setup.adapter.get_info().name
    }

    /// Continues the prompts as one batch, and calls `on_step` whenever they have grown.
    pub fn generate(
        &mut self,
        prompts: &[Prompt],
        options: Options<'_>,
        mut on_step: impl FnMut(&Text, &[Completion]) -> Result<()>,
    ) -> Result<Generation> {
        let prompts = &self.with_token_rules(prompts)?;
        let (prompt_tokens, steps) = self.admit(prompts)?;
        let stop_token = self.model.config.eos_token_id;
        let grammar = options.schema.map(|schema| Grammar::new(schema, &self.text, stop_token)).transpose()?;
        let mut grammars = vec![grammar; prompts.len()];
        let capacity = prompt_tokens.iter().map(Vec::len).max().unwrap_or(0) + steps;
        let mut sampling: Box<dyn Sampling> = match options.sample_on {
            SampleOn::Gpu => Box::new(OnGpu::new(&self.setup, &mut self.sampler, &prompt_tokens, capacity)?),
            SampleOn::Cpu => Box::new(OnCpu::new(&prompt_tokens, capacity)?),
        };
        let mut completions = vec![Completion::default(); prompts.len()];
        let mut sampling_times = Vec::new();

        let (mut logits, mut cache) = self.model.prefill(&prompt_tokens, steps);
        for step in 0..steps {
            let requests = requests(prompts, &mut grammars, stop_token)?;
            let mut forward = |tokens| (step + 1 < steps).then(|| self.model.forward(tokens, &mut cache));
            let (drawn, next_logits) = if options.timed {
                self.device.sync()?;
                let start = Instant::now();
                let (tokens, pending) = sampling.draw(logits, requests)?;
                let drawn = pending()?;
                self.device.sync()?;
                sampling_times.push(start.elapsed());
                (drawn, forward(tokens))
            } else {
                // The next forward pass is queued before the host knows its tokens, so the GPU
                // works on while the host prints them and computes the next masks.
                let (tokens, pending) = sampling.draw(logits, requests)?;
                let next_logits = forward(tokens);
                self.device.flush()?;
                (pending()?, next_logits)
            };

            for ((completion, grammar), drawn) in completions.iter_mut().zip(&mut grammars).zip(drawn) {
                record(drawn, completion, grammar)?;
            }
            on_step(&self.text, &completions)?;
            match next_logits {
                Some(next) if completions.iter().any(|completion| completion.finish.is_none()) => logits = next,
                _ => break,
            }
        }
        Ok(Generation { completions, sampling_times })
    }

    /// Turns what is said in text into what the sampler knows, which is tokens.
    pub(crate) fn with_token_rules(&self, prompts: &[Prompt]) -> Result<Vec<Prompt>> {
        let mut prompts = prompts.to_vec();
        if prompts.iter().all(|prompt| prompt.stop.is_empty() && prompt.request.dry_multiplier == 0.0) {
            return Ok(prompts);
        }
        let spellings = Spellings::new(self.text.token_bytes()?);
        let breakers = spellings.dry_breakers()?;
        for prompt in &mut prompts {
            prompt.request.dry_breakers = Some(breakers.clone());
            for stop in &prompt.stop {
                prompt.request.stop_sequences.extend(spellings.stop_sequences(&self.text, stop)?);
            }
        }
        Ok(prompts)
    }

    /// Checks the prompts before the model spends time on them. Gives their tokens, and the most steps that any needs.
    pub(crate) fn admit(&self, prompts: &[Prompt]) -> Result<(Vec<Vec<u32>>, usize)> {
        ensure!(!prompts.is_empty(), "there are no prompts");
        let config = &self.model.config;
        let (mut all_tokens, mut steps) = (Vec::new(), 0);
        for (number, Prompt { text, request, .. }) in (1..).zip(prompts) {
            let tokens = self.text.encode(text)?;
            let most = request.max_tokens.unwrap_or(0) as usize;
            let length = tokens.len() + most;
            ensure!(!tokens.is_empty(), "prompt {number} is empty");
            ensure!(most > 0, "prompt {number}: max_tokens must be at least 1");
            ensure!(
                length <= config.context,
                "prompt {number} needs {length} tokens, but the context holds {}",
                config.context
            );
            if let Err(error) = request.clone().prompt(tokens.clone()).validate(config.vocab_size.try_into()?) {
                bail!("prompt {number}: {}", error.to_string().trim_start_matches("request 0: "));
            }
            all_tokens.push(tokens);
            steps = steps.max(most);
        }
        Ok((all_tokens, steps))
    }
}

fn requests(prompts: &[Prompt], grammars: &mut [Option<Grammar>], stop: u32) -> Result<Vec<Request>> {
    let request = |(row, (prompt, grammar)): (u32, (&Prompt, &mut Option<Grammar>))| {
        let mut request = prompt.request.clone().row(row).auto_step(true);
        request.stop_tokens.push(stop);
        request.mask = grammar.as_mut().map(Grammar::mask).transpose()?;
        Ok(request)
    };
    (0..).zip(prompts.iter().zip(grammars)).map(request).collect()
}

fn record(drawn: Drawn, completion: &mut Completion, grammar: &mut Option<Grammar>) -> Result<()> {
    completion.tokens.extend(drawn.token);
    completion.finish = drawn.finish;
    match (drawn.finish, drawn.token, &mut *grammar) {
        (Some(Finish::Nan), ..) => bail!("the model gave a NaN logit"),
        (Some(Finish::Empty), ..) => bail!("no token is allowed"),
        (Some(_), ..) => *grammar = None,
        (None, Some(token), Some(grammar)) => grammar.accept(token)?,
        (None, ..) => {}
    }
    Ok(())
}
