//! `explain`'s plot: the tokens left after each stage, and the leading tokens before and after.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{BAR, ROW, WIDTH, font, svg};
use crate::explanation::Explanation;
use crate::names::Names;
use crate::text::probability;

const LABELS: i32 = 250;
const LONGEST_BAR: i32 = WIDTH - LABELS - 310;
const BEFORE: RGBColor = RGBColor(175, 180, 188);

pub fn explanation(explanation: &Explanation, names: &Names) -> Result<String> {
    let Explanation { stages, tokens, drawn, .. } = explanation;
    let stages_top = 76;
    let tokens_top = stages_top + ROW * stages.len() as i32 + 46;
    svg(tokens_top + ROW * tokens.len() as i32 + 14, |area| {
        let heading = |text: &str, top: i32| area.draw(&Text::new(text, (12, top - 16), font(17, HPos::Left)));
        let bar = |share: f64, (top, bottom): (i32, i32), colour: RGBColor| {
            let end = LABELS + (share * f64::from(LONGEST_BAR)).round() as i32;
            area.draw(&Rectangle::new([(LABELS, top), (end, bottom)], colour.filled()))
        };
        let captions = |left: String, right: String, top: i32| {
            area.draw(&Text::new(left, (LABELS - 8, top + ROW / 2), font(16, HPos::Right)))?;
            area.draw(&Text::new(right, (LABELS + LONGEST_BAR + 10, top + ROW / 2), font(16, HPos::Left)))
        };
        area.draw(&Text::new(explanation.title(names), (12, 22), font(21, HPos::Left)))?;

        heading("Tokens left after each stage, on a log scale", stages_top)?;
        let most = stages.iter().map(|stage| stage.kept).fold(1, u32::max);
        for (stage, top) in stages.iter().zip((stages_top..).step_by(ROW as usize)) {
            bar(f64::from(stage.kept).ln_1p() / f64::from(most).ln_1p(), (top + 3, top + ROW - 3), BAR)?;
            let mass = stage.raw_mass.map_or(String::new(), |mass| format!(", raw mass {}", probability(mass)));
            let entropy = stage.entropy.map_or(String::new(), |entropy| format!(", entropy {entropy:.2}"));
            captions(stage.stage.to_owned(), format!("{}{mass}{entropy}", stage.kept), top)?;
        }

        heading("Probability before (grey) and after (blue)", tokens_top)?;
        let most =
            tokens.iter().map(|fate| fate.after.max(fate.before.unwrap_or(0.0))).fold(f32::MIN_POSITIVE, f32::max);
        for (fate, top) in tokens.iter().zip((tokens_top..).step_by(ROW as usize)) {
            bar((fate.before.unwrap_or(0.0) / most).into(), (top + 2, top + ROW / 2), BEFORE)?;
            bar((fate.after / most).into(), (top + ROW / 2, top + ROW - 2), BAR)?;
            let before = fate.before.map_or("none".to_owned(), |before| probability(before.into()));
            let after = match fate.removed_by {
                Some(stage) => format!(", removed by {stage}"),
                None if fate.token.token == drawn.token => format!(" to {}, drawn", probability(fate.after.into())),
                None => format!(" to {}", probability(fate.after.into())),
            };
            // SVG would fold a run of spaces into one.
            captions(names.shown(&fate.token).replace(' ', "\u{a0}"), before + &after, top)?;
        }
        Ok(())
    })
}
