//! Transcribes English with timestamps. One request, read once from the model's own
//! `generation_config.json`, holds every rule for the whole output.

mod audio;
mod network;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use burn::tensor::wgpu::WgpuSetup;
use burn::tensor::{Device, Int, Tensor, TensorData, s};
use logit_sampler::settings::{Config, Settings};
use logit_sampler::wgpu_30::{Sampler, Sequences};
use logit_sampler::{Engine, Request, Sample};
use serde_json::{Value, json};

use crate::files::{ModelFiles, hub_file, parse_file};
use crate::glue;
use crate::model::Weights;
use crate::text::Text;
use network::{Decoder, Encoder, Shape};

const MODEL: &str = "openai/whisper-tiny";
const SECONDS_PER_TIMESTAMP: f64 = 0.02;

/// The first draw waits behind the encoder, which is slow on a software adapter.
const PATIENCE: Duration = Duration::from_secs(3600);

pub struct Whisper {
    device: Device,
    setup: WgpuSetup,
    encoder: Encoder,
    decoder: Decoder,
    text: Text,
    /// What every step asks, with its prompt.
    pub request: Request,
}

/// One step of a transcription.
pub struct Step {
    /// They stay on the GPU unless the caller reads them.
    pub logits: Tensor<2>,
    pub sample: Sample,
}

fn request(generation_config: &[u8], shape: Shape, max_tokens: u32) -> Result<Request> {
    let file: Value = serde_json::from_slice(generation_config)?;
    let prompt = [&file["decoder_start_token_id"], &file["lang_to_id"]["<|en|>"], &file["task_to_id"]["transcribe"]];
    let most = shape.max_target_positions - prompt.len();
    ensure!((1..=most).contains(&(max_tokens as usize)), "max_tokens is {max_tokens}, but must be from 1 to {most}");
    let no_timestamps = file["no_timestamps_token_id"].as_u64().context("there is no no_timestamps_token_id")?;
    let ours = json!({
        "prompt": prompt, "timestamp_begin": no_timestamps + 1, "max_tokens": max_tokens,
        "top_logprobs": 0, "edited_logprobs": true,
    });
    let config = Config::from_json(str::from_utf8(generation_config)?, Some(Engine::Transformers))?;
    Ok(config.request(&[&serde_json::from_value::<Settings>(ours)?], shape.vocab_size.try_into()?)?)
}

impl Whisper {
    /// Downloads the model if need be, and opens burn's default wgpu device, which a process can do once.
    pub fn load(max_tokens: u32) -> Result<Self> {
        let files = ModelFiles::from_hub(MODEL)?;
        let shape: Shape = parse_file(&files.config, |json| Ok(serde_json::from_slice(json)?))?;
        let request = parse_file(&hub_file(MODEL, "generation_config.json")?, |json| request(json, shape, max_tokens))?;
        let (device, setup) = Device::wgpu_options().init_with_setup().context("cannot open a GPU")?;
        let (encoder, decoder) = parse_file(&files.weights, |bytes| {
            let weights = Weights::parse(bytes, &device)?;
            Ok((Encoder::load(&weights, shape)?, Decoder::load(&weights, shape)?))
        })?;
        Ok(Self { text: parse_file(&files.tokenizer, Text::parse)?, device, setup, encoder, decoder, request })
    }

    pub fn transcribe(&self, wav: &Path) -> Result<Vec<Step>> {
        let sound = self.decoder.listen(&self.encoder.forward(audio::log_mel(&parse_file(wav, audio::read_wav)?)));
        let (prompt, WgpuSetup { device, queue, .. }) = (&self.request.prompt, &self.setup);
        let capacity = prompt.len() + self.request.max_tokens.unwrap_or(0) as usize;
        let padded = Vec::from_iter(prompt.iter().copied().chain(std::iter::repeat(0)).take(capacity));
        let mut tokens = Tensor::<2, Int>::from_data(TensorData::new(padded, [1, capacity]), &self.device);

        let mut sampler = Sampler::new(device, queue);
        let mut pool = Sequences::with_kernels(sampler.kernels(), 1, capacity.try_into()?)?;
        let mut encoder = device.create_command_encoder(&Default::default());
        let requests = [self.request.clone().prompt([]).sequence(pool.create(&mut encoder, prompt, &[])?)];
        queue.submit([encoder.finish()]);

        // No step waits for the host, which follows one behind only to see when the output has ended.
        let (mut steps, mut in_flight) = (Vec::<Step>::new(), None);
        for length in prompt.len()..=capacity {
            let mut next = None;
            if length < capacity {
                let logits = self.decoder.forward(tokens.clone(), length, &sound);
                let (token, readback) = glue::sample(&self.setup, &mut sampler, &pool, logits.clone(), &requests)?;
                tokens = tokens.slice_assign(s![.., length..length + 1], token);
                next = Some((logits, readback));
            }
            if let Some((logits, mut readback)) = std::mem::replace(&mut in_flight, next) {
                steps.push(Step { logits, sample: readback.wait(PATIENCE)?.remove(0) });
            }
            if steps.last().is_some_and(|step| step.sample.finish.is_some()) {
                break;
            }
        }
        Ok(steps)
    }

    /// The text, with each timestamp in seconds between brackets.
    pub fn show(&self, tokens: &[u32]) -> Result<String> {
        let seconds =
            |token: u32| Some(f64::from(token.checked_sub(self.request.timestamp_begin?)?) * SECONDS_PER_TIMESTAMP);
        let piece = |run: &[u32]| seconds(run[0]).map_or_else(|| self.text.decode(run), |at| Ok(format!("[{at:.2}]")));
        tokens.chunk_by(|&a, &b| seconds(a).or(seconds(b)).is_none()).map(piece).collect()
    }
}
