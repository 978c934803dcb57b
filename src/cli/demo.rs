//! `demo`: sampling explained on seven tokens, with every figure computed by the sampler.

use std::io::Write;

use anyhow::Result;
use logit_sampler::table::Table;
use logit_sampler::{Dtype, Output, Request};

use crate::draws::Histogram;
use crate::names::Names;
use crate::session::Session;
use crate::{adapters, text};

const TOKENS: [&str; 7] = ["friends", "world", "halford", "flamengo", "band", "god", "group"];
const LOGITS: [f32; 7] = [1.188, -1.497, -1.239, 1.029, 2.144, -2.293, 1.869];

/// Prints the tokens with some logits and their probabilities.
fn show(out: &mut dyn Write, heading: &str, logits: &[f32], probabilities: &[f32]) -> Result<()> {
    let row = |id: usize| {
        vec![
            TOKENS[id].to_owned(),
            format!("{:.3}", logits[id]),
            format!("{:.4}", probabilities[id]),
            text::bar(probabilities[id].into()),
        ]
    };
    text::table(out, 1, &["token", heading, "prob", ""], &(0..TOKENS.len()).map(row).collect::<Vec<_>>())?;
    Ok(writeln!(out)?)
}

pub fn run(adapter: Option<&str>, out: &mut dyn Write) -> Result<()> {
    let back_end = adapters::open(adapter)?;
    let mut session = Session::new(&back_end, &Table::new(Dtype::F32, vec![LOGITS.to_vec()]))?;
    let (plain, labels) = (Request::new(0), Names::Labels(TOKENS.map(str::to_owned).into()));
    let named =
        |token: Option<u32>| token.map_or_else(|| "nothing".to_owned(), |token| labels.shown(&labels.token(token)));

    writeln!(out, "1. Softmax\nA model gives each token a logit. Softmax turns them into probabilities.\n")?;
    show(out, "logit", &LOGITS, &session.output(Output::Softmax, &plain)?)?;

    let samples = session.sample(&[Request::greedy(0), plain.clone().uniform(0.3745)])?;
    writeln!(out, "2. Greedy\nTemperature 0 always takes the highest logit: {}.\n", named(samples[0].token))?;

    writeln!(out, "3. Draws\nA draw adds up the probabilities until they pass a uniform number u.")?;
    writeln!(
        out,
        "u = 0.3745 gives {}. A seed gives the same u every time, and a new one each step.\n",
        named(samples[1].token)
    )?;
    Histogram::new(&mut session, &LOGITS, &plain.clone().seed(42), 1000, &labels)?.0.print(out, &labels)?;

    writeln!(
        out,
        "4. Temperature\nDividing the logits by T sharpens the distribution below 1, and flattens it above.\n"
    )?;
    for temperature in [0.5, 1.42, 2.0] {
        let request = plain.clone().temperature(temperature);
        let scaled = session.output(Output::ScaledLogits, &request)?;
        show(out, &format!("logit / {temperature}"), &scaled, &session.output(Output::Softmax, &request)?)?;
    }

    let top_two = plain.clone().top_k(2);
    let sorted = session.output(Output::SortedTopK(2), &plain)?;
    writeln!(
        out,
        "5. Top-k\nThe top 2 logits are {:.3} and {:.3}, at ids {} and {}. The rest become -inf.\n",
        sorted[0],
        sorted[1],
        sorted[2].to_bits(),
        sorted[3].to_bits()
    )?;
    let masked = session.output(Output::MaskedLogits, &top_two)?;
    show(out, "masked", &masked, &session.output(Output::Probabilities, &top_two)?)?;

    writeln!(out, "Masking with 0 would not do: exp(0) is 1, so the dropped tokens could still be drawn.\n")?;
    let zeroed: Vec<f32> = masked.iter().map(|&logit| if logit.is_finite() { logit } else { 0.0 }).collect();
    let mut wrong = Session::new(&back_end, &Table::new(Dtype::F32, vec![zeroed.clone()]))?;
    show(out, "zeroed", &zeroed, &wrong.output(Output::Softmax, &plain)?)?;

    let nucleus = plain.top_p(0.9);
    writeln!(out, "6. Top-p\nTop-p 0.9 keeps the fewest likeliest tokens whose probabilities reach 0.9.\n")?;
    show(
        out,
        "masked",
        &session.output(Output::MaskedLogits, &nucleus)?,
        &session.output(Output::Probabilities, &nucleus)?,
    )
}
