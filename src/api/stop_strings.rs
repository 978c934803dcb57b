use super::error::{Error, at_most};
use super::{Finish, Sample};

/// Bytes in one stop string.
const LONGEST: u64 = 1024;
const MOST_STRINGS: usize = 256;

/// Finds stop strings in an output as it streams, however its tokens divide it.
///
/// Keep one for each output, and give it each token's bytes. It holds back whatever may still
/// become a stop string, and any character that is not yet whole.
///
/// ```
/// use logit_sampler::StopStrings;
///
/// let mut stops = StopStrings::new(["Paris"])?;
/// assert_eq!(stops.push(b"It is Pa").text, "It is ");
/// assert_eq!(stops.push(b"u or P").text, "Pau or ");
/// let last = stops.push(b"aris, France");
/// assert_eq!((last.text.as_str(), last.stop), ("", Some(0)));
/// # Ok::<(), logit_sampler::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StopStrings {
    strings: Vec<String>,
    held: Vec<u8>,
    stop: Option<usize>,
    /// How many more tokens cannot end the output.
    too_early: u32,
    keeps_match: bool,
}

/// What a token adds to an output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Emitted {
    /// The text that can be shown now. It lacks the string that ends the output, unless that is to be kept. Bytes that are no UTF-8 become U+FFFD.
    pub text: String,
    /// The index of the string that has ended the output. That is the first to be complete or, of
    /// several that end together, the longest. Later tokens add nothing.
    pub stop: Option<usize>,
}

impl StopStrings {
    /// A matcher for these strings, of which there may be none.
    ///
    /// # Errors
    ///
    /// If a string is empty or over 1,024 bytes long, or there are over 256.
    pub fn new(strings: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, Error> {
        let strings: Vec<String> = strings.into_iter().take(MOST_STRINGS + 1).map(Into::into).collect();
        at_most("stop strings", strings.len() as u64, MOST_STRINGS as u64)?;
        for string in &strings {
            at_most("bytes of a stop string", string.len() as u64, LONGEST)?;
            if string.is_empty() {
                return Err(Error::argument("a stop string", "empty", "at least one character"));
            }
        }
        Ok(Self { strings, held: Vec::new(), stop: None, too_early: 0, keeps_match: false })
    }

    /// Passes over a string that ends within the next so many tokens, as a request does its stop sequences.
    #[must_use]
    pub fn min_tokens(self, min_tokens: u32) -> Self {
        Self { too_early: min_tokens, ..self }
    }

    /// Gives out the string that ends the output too.
    #[must_use]
    pub fn keeping_match(self, keeps_match: bool) -> Self {
        Self { keeps_match, ..self }
    }

    /// Whether it has no string to look for.
    pub fn is_empty(&self) -> bool {
        self.strings.is_empty()
    }

    /// Takes the bytes of the next token.
    pub fn push(&mut self, token: &[u8]) -> Emitted {
        let token = if self.stop.is_some() { &[] } else { token };
        let may_end = self.too_early == 0;
        self.too_early = self.too_early.saturating_sub(1);
        for &byte in token {
            self.held.push(byte);
            let complete = self.strings.iter().enumerate().filter(|(_, string)| self.held.ends_with(string.as_bytes()));
            if let Some((index, string)) =
                complete.min_by_key(|(_, string)| std::cmp::Reverse(string.len())).filter(|_| may_end)
            {
                self.held.truncate(self.held.len() - if self.keeps_match { 0 } else { string.len() });
                self.stop = Some(index);
                return Emitted { text: self.flush(), stop: self.stop };
            }
        }
        let may_stop =
            |start: &usize| self.strings.iter().any(|string| string.as_bytes().starts_with(&self.held[*start..]));
        let doubtful = (0..self.held.len()).find(may_stop).unwrap_or(self.held.len());
        Emitted { text: self.take(doubtful.min(self.whole_characters())), stop: self.stop }
    }

    /// Takes all of a sample's tokens, whose bytes `tokens` has by id. If one completes a string, the sample is cut
    /// back to end on that token, with [`Finish::Stop`]. Once a sample has a finish, nothing is held back.
    pub fn push_sample(&mut self, sample: &mut Sample, tokens: &[impl AsRef<[u8]>]) -> Emitted {
        let mut text = String::new();
        let ends = |token: u32| {
            text += &self.push(tokens.get(token as usize).map_or(&[], AsRef::as_ref)).text;
            self.stop.is_some()
        };
        let last = sample.tokens().position(ends);
        if let Some(last) = last {
            sample.end_on(last, Finish::Stop);
        }
        text.extend(sample.finish.map(|_| self.flush()));
        Emitted { text, stop: self.stop }
    }

    /// The ways in which one more token completes a string after this output, as a request's `stop_sequences`.
    /// Given those of each beam at each step, a search ends its beams on the strings.
    pub fn sequences_after(&self, output: &[u32], tokens: &[impl AsRef<[u8]>]) -> Vec<Vec<u32>> {
        let bytes_of = |token: u32| tokens.get(token as usize).map_or(&[][..], AsRef::as_ref);
        // The fewest last tokens whose text ends with this.
        let spelling = |start: &[u8]| {
            let (mut left, mut first) = (start, output.len());
            while !left.is_empty() {
                first = first.checked_sub(1)?;
                let own = bytes_of(output[first]);
                left = if own.ends_with(left) { &[] } else { left.strip_suffix(own)? };
            }
            Some(&output[first..])
        };
        let mut sequences = Vec::new();
        for string in self.strings.iter().map(String::as_bytes) {
            for (cut, before) in (0..string.len()).filter_map(|cut| Some((cut, spelling(&string[..cut])?))) {
                let completes = |&token: &u32| match cut {
                    0 => bytes_of(token).windows(string.len()).any(|part| part == string),
                    _ => bytes_of(token).starts_with(&string[cut..]),
                };
                sequences.extend((0..tokens.len() as u32).filter(completes).map(|token| [before, &[token]].concat()));
            }
        }
        sequences
    }

    /// The text that it still holds, for when the output has ended in another way.
    pub fn flush(&mut self) -> String {
        self.take(self.held.len())
    }

    /// The bytes that it holds, less the start of a character at their end.
    fn whole_characters(&self) -> usize {
        let rest = self.held.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let may_go_on = str::from_utf8(rest).is_err_and(|error| error.error_len().is_none());
        self.held.len() - if may_go_on { rest.len() } else { 0 }
    }

    fn take(&mut self, bytes: usize) -> String {
        String::from_utf8_lossy(self.held.drain(..bytes).as_slice()).into_owned()
    }
}
