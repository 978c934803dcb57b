//! Settings, which are read once.

use std::ffi::{CString, c_char};

use logit_sampler::settings::{self, Config};
use logit_sampler::{Error, Generation};

use crate::boundary::*;

/// A request's keys, or another engine's.
#[derive(Clone)]
pub struct Settings {
    source: Source,
    warnings: CString,
}

#[derive(Clone)]
enum Source {
    Own(settings::Settings),
    Engine(Config),
}

impl Settings {
    pub fn generation(&self, prompt: &[u32], vocab: u32) -> Result<Generation, Error> {
        match &self.source {
            Source::Own(settings) => Generation::new(settings.request(vocab)?, prompt),
            Source::Engine(config) => config.generation(prompt, vocab),
        }
    }
}

/// Reads a JSON object. With a null `engine` it has a request's keys. Otherwise it is read as that engine would, with
/// its defaults: "llama.cpp", "transformers", "openai", "vllm", "sglang" or "ollama".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn logit_settings_new(
    json: *const c_char,
    engine: *const c_char,
    settings: Option<&mut *mut Settings>,
) -> Code {
    guarded(|| {
        // SAFETY: the caller's.
        let (json, place) = (unsafe { text("json", json) }?, required("settings", settings)?);
        let (source, warnings) = if engine.is_null() {
            (Source::Own(settings::Settings::from_json(json)?), Vec::new())
        } else {
            // SAFETY: the caller's.
            let config = Config::from_json(json, Some(unsafe { text("engine", engine) }?.parse()?))?;
            let stops = (!config.stop_strings()?.is_empty()).then(|| "stop strings are left to you".to_owned());
            let warnings = config.warnings().iter().cloned().chain(stops).collect();
            (Source::Engine(config), warnings)
        };
        *place = Box::into_raw(Box::new(Settings { source, warnings: terminated(&warnings.join("\n")) }));
        Ok(())
    })
}

/// A line for each of another engine's keys that was passed over, or the empty string. It lives as long as they do.
#[unsafe(no_mangle)]
pub extern "C" fn logit_settings_warnings(settings: Option<&Settings>) -> *const c_char {
    settings.map_or(c"", |settings| &settings.warnings).as_ptr()
}

/// Gives the bytes of each of `count` tokens, one after another, and how many each has. llama.cpp's DRY needs them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn logit_settings_spell(
    settings: Option<&mut Settings>,
    bytes: *const c_char,
    lengths: *const u32,
    count: usize,
) -> Code {
    guarded(|| {
        // SAFETY: the caller's.
        let lengths = unsafe { list("lengths", lengths, count) }?.iter().map(|&length| length as usize);
        // SAFETY: the caller's.
        let mut rest = unsafe { list("bytes", bytes.cast::<u8>(), lengths.clone().sum()) }?;
        let tokens = Vec::from_iter(lengths.filter_map(|length| rest.split_off(..length)));
        if let Source::Engine(config) = &mut required("settings", settings)?.source {
            *config = config.clone().spelled(&tokens);
        }
        Ok(())
    })
}

/// Null gives null.
#[unsafe(no_mangle)]
pub extern "C" fn logit_settings_clone(settings: Option<&Settings>) -> Option<Box<Settings>> {
    settings.cloned().map(Box::new)
}

/// It may be null.
#[unsafe(no_mangle)]
pub extern "C" fn logit_settings_free(settings: Option<Box<Settings>>) {
    drop(settings);
}
