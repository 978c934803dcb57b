use std::fmt;
use std::str::FromStr;

use super::{Error, Request};

/// Declares each stage with its number, which never changes, its name, and the field that turns it on.
/// They stand in the default order.
macro_rules! stages {
    ($($stage:ident = $number:literal: $name:literal, $field:ident;)*) => {
        /// A filter or the temperature, as an entry of [`Request::order`](Request#structfield.order).
        ///
        /// Each works on the renormalised survivors of those before it. The stages before
        /// [`Temperature`](Self::Temperature) see a temperature of 1.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Stage {
            $(#[doc = concat!("`", $name, "`: see [`", stringify!($field), "`](Request#structfield.", stringify!($field), ").")] $stage = $number),*
        }

        impl Stage {
            /// Every stage, in the default order.
            pub const ALL: &[Self] = &[$(Self::$stage),*];

            /// What a request file calls it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$stage => $name),* }
            }

            pub(crate) fn field(self) -> &'static str {
                match self { $(Self::$stage => stringify!($field)),* }
            }

            /// The value of its field.
            pub(crate) fn setting(self, request: &Request) -> f32 {
                match self {
                    $(Self::$stage => request.$field as f32),*
                }
            }

            pub(crate) fn set(self, request: &mut Request, value: f32) {
                match self { $(Self::$stage => request.$field = value as _),* }
            }
        }
    };
}

stages! {
    Temperature = 0: "temperature", temperature;
    TopNSigma = 1: "top_n_sigma", top_n_sigma;
    TopH = 9: "top_h", top_h;
    TopK = 2: "top_k", top_k;
    TopP = 3: "top_p", top_p;
    MinP = 4: "min_p", min_p;
    TopA = 10: "top_a", top_a;
    TypicalP = 5: "typical_p", typical_p;
    EpsilonCutoff = 6: "epsilon_cutoff", epsilon_cutoff;
    EtaCutoff = 7: "eta_cutoff", eta_cutoff;
    Xtc = 8: "xtc", xtc_probability;
}

/// A value reaches a threshold if it is this share of it, so that round examples come out as on paper.
pub(crate) const REACH: f64 = 1.0 - 1e-6;

impl Stage {
    /// Top-h looks no further.
    pub(crate) const TOP_H_TOKENS: u32 = 100;

    pub(crate) fn heeds_min_keep(self) -> bool {
        matches!(self, Self::TopP | Self::MinP | Self::TypicalP | Self::Xtc)
    }

    #[inline]
    pub(crate) fn is_on(self, request: &Request, vocab: u32) -> bool {
        let (value, off) = (self.setting(request), self.setting(Request::default_ref()));
        match self {
            Self::TopK => (1..vocab).contains(&request.top_k),
            Self::Temperature => value != off || request.dynatemp_range > 0.0,
            _ => value != off,
        }
    }
}

/// An engine whose sampling [`Request::like`] can match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// `transformers`: Hugging Face's `generate`.
    Transformers,
    /// `llama.cpp`: its default chain of samplers.
    LlamaCpp,
    /// `vllm`.
    Vllm,
    /// `openai`: the temperature, and then top-p.
    OpenAi,
    /// `ollama`, which runs GGUF models on llama.cpp's chain.
    Ollama,
    /// `sglang`. Its top-k and top-p both see the whole row, which comes to top-p first.
    SgLang,
}

impl Engine {
    /// Every engine.
    pub const ALL: &[Self] =
        &[Self::Transformers, Self::LlamaCpp, Self::Vllm, Self::OpenAi, Self::Ollama, Self::SgLang];

    /// What a request file calls it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Transformers => "transformers",
            Self::LlamaCpp => "llama.cpp",
            Self::Vllm => "vllm",
            Self::OpenAi => "openai",
            Self::Ollama => "ollama",
            Self::SgLang => "sglang",
        }
    }

    /// The order of its stages.
    pub const fn order(self) -> &'static [Stage] {
        use Stage::*;
        match self {
            Self::Transformers | Self::OpenAi => Stage::ALL,
            Self::LlamaCpp | Self::Ollama => &[TopNSigma, TopK, TypicalP, TopP, MinP, Xtc, Temperature],
            Self::Vllm => &[Temperature, MinP, TopK, TopP],
            Self::SgLang => &[Temperature, TopP, TopK, MinP],
        }
    }
}

macro_rules! named {
    ($($type:ty: $what:literal),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self, Error> {
                Self::ALL.iter().copied().find(|known| known.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
                    let names: Vec<_> = Self::ALL.iter().map(|known| known.name()).collect();
                    Error::argument($what, format!("{name:?}"), format!("one of {}", names.join(", ")))
                })
            }
        }
    )*};
}

named!(Stage: "a stage of the order", Engine: "the engine");

impl Request {
    /// Takes that engine's order and its way with ties, so that its settings give its distribution.
    ///
    /// ```
    /// use logit_sampler::{Engine, Request};
    ///
    /// let request = Request::new(0).like(Engine::LlamaCpp).top_k(40).min_p(0.05).temperature(0.8).seed(1);
    /// # assert_eq!(request.validate(100), Ok(()));
    /// ```
    #[must_use]
    pub fn like(self, engine: Engine) -> Self {
        self.order(engine.order().iter().copied()).keep_ties(matches!(engine, Engine::Transformers | Engine::Vllm))
    }

    /// Sets [`order`](#structfield.order).
    #[must_use]
    pub fn order(self, order: impl IntoIterator<Item = Stage>) -> Self {
        Self { order: Some(Vec::from_iter(order)), ..self }
    }

    /// The stages that are on, in their order, for the position after this many drafts.
    pub(crate) fn stages(&self, vocab: u32, position: u32) -> impl Iterator<Item = Stage> + Clone {
        self.stages_given(vocab, self.uniforms().xtc_applies(position))
    }

    pub(crate) fn stages_given(&self, vocab: u32, xtc_applies: bool) -> impl Iterator<Item = Stage> + Clone {
        let listed = self.order.as_deref().unwrap_or(Stage::ALL);
        let (late, early) = listed.split_at(usize::from(self.temperature_last && self.order.is_none()));
        let is_on = move |stage: &Stage| stage.is_on(self, vocab) && (*stage != Stage::Xtc || xtc_applies);
        early.iter().chain(late).copied().filter(is_on)
    }
}
