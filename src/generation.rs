//! One object for one sequence.

use std::hash::{BuildHasher, RandomState};
use std::mem::take;

use crate::api::intersect;
use crate::api::limits::MAX_VOCAB;
use crate::api::validate::Rules;
#[cfg(feature = "cpu")]
use crate::cpu;
use crate::{Error, Finish, Mask, Request, Sample, SamplerState, Status};

/// Room is made for so many tokens of output at first, unless `max_tokens` is less.
const ROOM: u32 = 1 << 14;

/// One output as it grows. It takes a row of logits and gives the next token, and keeps the history, the step, the
/// sampler state and the finish.
///
/// `sample` takes a slice, with the feature `cpu`. A GPU sampler's `next_token` takes a buffer. Or put its
/// [`request`](Self::request) in any batch, and [`accept`](Self::accept) the sample.
///
/// With the `serde` feature it can be saved and resumed, and then draws what it would have.
///
/// ```
/// # #[cfg(feature = "cpu")] {
/// use logit_sampler::{Finish, Generation, Request};
///
/// let mut generation = Generation::new(Request::new(0).top_p(0.9).max_tokens(3).seed(1), &[464, 3290])?;
/// while generation.finish().is_none() {
///     let logits = vec![0.0f32; 50_257]; // from the model
///     generation.sample(&logits)?;
/// }
/// assert_eq!((generation.output().len(), generation.finish()), (3, Some(Finish::Length)));
/// # }
/// # Ok::<(), logit_sampler::Error>(())
/// ```
#[derive(Debug)]
pub struct Generation {
    /// For the next token.
    request: Request,
    start: Point,
    /// Before the latest draw, while that can be taken back.
    undo: Option<Point>,
    latest: Option<Sample>,
    /// The request's own, while it holds a step's mask.
    own_mask: Option<Option<Mask>>,
    spare_words: Vec<u32>,
    #[cfg(feature = "cpu")]
    sampler: cpu::Sampler,
    #[cfg(feature = "cpu")]
    processed: Vec<f32>,
}

/// All of a request that drawing changes.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(deny_unknown_fields))]
struct Point {
    output_length: usize,
    state: Option<SamplerState>,
    attempt: u32,
}

impl Point {
    fn of(request: &Request) -> Self {
        Self { output_length: request.output.len(), state: request.state, attempt: request.attempt }
    }
}

impl Generation {
    /// The prompt goes after any that the request has. Without a seed it takes a random one.
    ///
    /// # Errors
    ///
    /// If the request is invalid for every vocabulary, or has what serves only one step or a batch: a uniform, drafts,
    /// beams, a pool's sequence or a mask in a buffer.
    pub fn new(mut request: Request, prompt: &[u32]) -> Result<Self, Error> {
        for (field, is_given) in [
            ("uniform", request.uniform.is_some()),
            ("xtc_uniforms", !request.xtc_uniforms.is_empty()),
            ("draft", request.draft.is_some() || request.drafting.is_some()),
            ("beams", request.beams > 0),
            ("sequence", request.sequence.is_some()),
            ("mask", !matches!(request.mask, None | Some(Mask::Words(_)))),
        ] {
            Rules(0).require(!is_given, field, "given", "absent for a generation")?;
        }
        request.prompt.extend(prompt);
        request.seed.get_or_insert_with(|| RandomState::new().hash_one(()));
        request.auto_step = true;
        request.validate(MAX_VOCAB)?;
        Ok(Self::resumed(Point::of(&request), None, request))
    }

    fn resumed(start: Point, undo: Option<Point>, mut request: Request) -> Self {
        request.output.reserve(request.max_tokens.unwrap_or(ROOM).min(ROOM) as usize);
        Self {
            request,
            start,
            undo,
            latest: None,
            own_mask: None,
            spare_words: Vec::new(),
            #[cfg(feature = "cpu")]
            sampler: cpu::Sampler::new(),
            #[cfg(feature = "cpu")]
            processed: Vec::new(),
        }
    }

    /// Draws the next token from one row, on the CPU. Once warm, it allocates only for logprobs.
    ///
    /// # Errors
    ///
    /// If the request does not fit the row, and as [`accept`](Self::accept).
    #[cfg(feature = "cpu")]
    pub fn sample<T: cpu::Logit>(&mut self, logits: &[T]) -> Result<u32, Error> {
        let sample = self.sampler.sample_one(logits, &self.request)?;
        self.accept(sample)
    }

    /// As [`sample`](Self::sample), on a copy of the row that `process` has changed. The request's masks, bans and
    /// penalties come after it, and raw logprobs are those of the copy.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    #[cfg(feature = "cpu")]
    pub fn sample_with<T: Copy + Into<f32> + cpu::Logit>(
        &mut self,
        logits: &[T],
        process: impl FnOnce(&mut [f32]),
    ) -> Result<u32, Error> {
        cpu::dtype_of::<T>()?;
        self.processed.clear();
        self.processed.extend(logits.iter().map(|&logit| logit.into()));
        process(&mut self.processed);
        let sample = self.sampler.sample_one(&self.processed, &self.request)?;
        self.accept(sample)
    }

    /// The next draw may take only what these words of a [`Mask`] allow, beside any other mask.
    pub fn mask(&mut self, words: &[u32]) -> &mut Self {
        if self.own_mask.is_none() {
            let mut copy = take(&mut self.spare_words);
            copy.clear();
            copy.extend(if let Some(Mask::Words(own)) = &self.request.mask { own } else { words });
            self.own_mask = Some(self.request.mask.replace(Mask::Words(copy)));
        }
        if let Some(Mask::Words(allowed)) = &mut self.request.mask {
            intersect(allowed, words);
        }
        self
    }

    /// The request for the next token, with its history.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Takes what a batch gave for its [`request`](Self::request), and returns the token.
    ///
    /// # Errors
    ///
    /// [`Error::NoToken`] if it had finished, or the row has failed. Only the step's mask is lost then.
    pub fn accept(&mut self, sample: Sample) -> Result<u32, Error> {
        self.drop_mask();
        let token = sample.token.filter(|_| self.finish().is_none());
        let token =
            token.ok_or(Error::NoToken { status: self.finish().map_or(sample.status, |_| Status::Finished) })?;
        self.undo = Some(Point::of(&self.request));
        self.request.output.push(token);
        (self.request.state, self.request.attempt) = (sample.state, 0);
        self.latest = Some(sample);
        Ok(token)
    }

    /// Undoes the latest draw, as when a grammar rejects its token. The next draw has fresh uniforms, so that a retry
    /// under a mask is unbiased.
    ///
    /// # Errors
    ///
    /// If its latest change was no draw.
    pub fn take_back(&mut self) -> Result<&mut Self, Error> {
        let undo = self.undo.ok_or_else(|| Error::argument("the latest change", "no draw", "one, to take it back"))?;
        self.return_to(Point { attempt: undo.attempt.wrapping_add(1), ..undo });
        Ok(self)
    }

    /// Adds tokens that were not drawn, such as those that a grammar forces, until a stop rule ends the output.
    /// Returns how many it took.
    pub fn force(&mut self, tokens: &[u32]) -> usize {
        self.return_to(Point { attempt: 0, ..Point::of(&self.request) });
        let mut taken = 0;
        while taken < tokens.len() && self.finish().is_none() {
            self.request.output.push(tokens[taken]);
            taken += 1;
        }
        taken
    }

    /// Goes back to how it was made, with the same seed.
    pub fn reset(&mut self) {
        self.return_to(self.start);
    }

    /// The tokens after the prompt.
    pub fn output(&self) -> &[u32] {
        &self.request.output
    }

    /// Why it takes no more tokens, if so.
    pub fn finish(&self) -> Option<Finish> {
        self.request.finish_after(self.output(), self.output().len())
    }

    /// The probability and any logprobs of the token that it has just drawn.
    pub fn latest(&self) -> Option<&Sample> {
        self.latest.as_ref()
    }

    fn return_to(&mut self, point: Point) {
        self.drop_mask();
        self.request.output.truncate(point.output_length);
        (self.request.state, self.request.attempt) = (point.state, point.attempt);
        (self.undo, self.latest) = (None, None);
    }

    fn drop_mask(&mut self) {
        if let Some(Mask::Words(words)) =
            self.own_mask.take().and_then(|own| std::mem::replace(&mut self.request.mask, own))
        {
            self.spare_words = words;
        }
    }
}

/// The copy draws the same tokens from the same rows.
impl Clone for Generation {
    fn clone(&self) -> Self {
        let copy = Self::resumed(self.start, self.undo, self.request.clone());
        Self { latest: self.latest.clone(), own_mask: self.own_mask.clone(), ..copy }
    }
}

#[cfg(feature = "serde")]
mod saved {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    use super::{Generation, Point, Request};

    const VERSION: u32 = 1;

    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Saved {
        version: u32,
        request: Request,
        start: Point,
        undo: Option<Point>,
    }

    /// A mask for the next step is not saved, and neither is the latest sample.
    impl Serialize for Generation {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mask = self.own_mask.as_ref().unwrap_or(&self.request.mask).clone();
            let request = Request { mask, ..self.request.clone() };
            Saved { version: VERSION, request, start: self.start, undo: self.undo }.serialize(serializer)
        }
    }

    impl<'de> Deserialize<'de> for Generation {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let Saved { version, request, start, undo } = Saved::deserialize(deserializer)?;
            if version != VERSION {
                return Err(de::Error::custom(format_args!(
                    "its version is {version}, and this release reads {VERSION}"
                )));
            }
            Ok(Self { start, undo, ..Self::new(request, &[]).map_err(de::Error::custom)? })
        }
    }
}
