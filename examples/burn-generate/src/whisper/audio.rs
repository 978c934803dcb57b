//! From a WAV file to the log-mel spectrogram that Whisper hears.

use std::f32::consts::TAU;

use anyhow::{Result, ensure};

const RATE: usize = 16_000;
const WINDOW: usize = 400;
const HOP: usize = 160;
const BINS: usize = WINDOW / 2 + 1;
pub const BANDS: usize = 80;
/// Whisper always hears 30 seconds.
pub const FRAMES: usize = 3000;

pub fn read_wav(bytes: &[u8]) -> Result<Vec<f32>> {
    let reader = hound::WavReader::new(bytes)?;
    let hound::WavSpec { channels, sample_rate, bits_per_sample, .. } = reader.spec();
    ensure!(
        (channels, sample_rate as usize, bits_per_sample) == (1, RATE, 16),
        "it has {channels} channels of {bits_per_sample} bits at {sample_rate} Hz, but must have one of 16 at {RATE}"
    );
    ensure!(reader.len() as usize <= FRAMES * HOP, "it is over 30 seconds long");
    reader.into_samples::<i16>().map(|sample| Ok(f32::from(sample?) / 32_768.0)).collect()
}

/// `[BANDS, FRAMES]`, with silence after the samples.
pub fn log_mel(samples: &[f32]) -> Vec<f32> {
    let (filters, mut energies) = (filters(), vec![0.0; BANDS * FRAMES]);
    for frame in 0..FRAMES.min((samples.len() + WINDOW / 2).div_ceil(HOP)) {
        let powers = powers(samples, frame * HOP);
        for (band, filter) in filters.iter().enumerate() {
            energies[band * FRAMES + frame] =
                filter.iter().zip(&powers).map(|(share, power)| share * power).sum::<f32>();
        }
    }
    let logs = Vec::from_iter(energies.into_iter().map(|energy| energy.max(1e-10).log10()));
    let quietest = logs.iter().copied().fold(f32::MIN, f32::max) - 8.0;
    logs.into_iter().map(|log| (log.max(quietest) + 4.0) / 4.0).collect()
}

/// The power spectrum of a Hann window around `centre`. The start of the sound is mirrored.
fn powers(samples: &[f32], centre: usize) -> [f32; BINS] {
    let turns: [(f32, f32); WINDOW] = std::array::from_fn(|step| (TAU * step as f32 / WINDOW as f32).sin_cos());
    let sample = |step: usize| samples.get((centre + step).abs_diff(WINDOW / 2)).copied().unwrap_or(0.0);
    let windowed: [f32; WINDOW] = std::array::from_fn(|step| sample(step) * (1.0 - turns[step].1) / 2.0);
    std::array::from_fn(|bin| {
        let terms = windowed.iter().enumerate().map(|(step, value)| (value, turns[bin * step % WINDOW]));
        let (odd, even) =
            terms.fold((0.0, 0.0), |(odd, even), (value, (sin, cos))| (odd + value * sin, even + value * cos));
        odd * odd + even * even
    })
}

/// Triangles of equal area, evenly spaced on Slaney's scale: linear up to 1 kHz, and logarithmic above.
fn filters() -> Vec<[f32; BINS]> {
    let (knee, growth, nyquist) = (15.0, 6.4f32.ln() / 27.0, RATE as f32 / 2.0);
    let highest = knee + (nyquist / 1000.0).ln() / growth;
    let corner = |nth: usize| match highest * nth as f32 / (BANDS + 1) as f32 {
        mel if mel < knee => 1000.0 * mel / knee,
        mel => 1000.0 * (growth * (mel - knee)).exp(),
    };
    let triangle = |band: usize| {
        let [low, peak, high] = [band, band + 1, band + 2].map(corner);
        std::array::from_fn(|bin| {
            let hertz = nyquist * bin as f32 / (BINS - 1) as f32;
            ((hertz - low) / (peak - low)).min((high - hertz) / (high - peak)).max(0.0) * 2.0 / (high - low)
        })
    };
    (0..BANDS).map(triangle).collect()
}
