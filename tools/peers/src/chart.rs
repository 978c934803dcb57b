//! A dot for each contender's time, on a logarithmic scale.

use std::path::Path;

use anyhow::Result;
use logit_sampler::bench::Case;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::race::Times;
use crate::report::name_of;

const WIDTH: i32 = 860;
const LABELS: i32 = 220;
const TOP: i32 = 84;
const ROW: i32 = 34;
const COLORS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(204, 121, 167), RGBColor(110, 110, 110)];

fn font(side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 16)).pos(Pos::new(side, VPos::Center))
}

/// Ours, then each peer's.
fn medians(times: &Times) -> impl Iterator<Item = Option<f64>> {
    [Some(times.ours)].into_iter().chain(times.peers.iter().copied()).map(|time| Some(time?.median))
}

pub fn write(path: &Path, peers: &[&str], results: &[(Case, Times)]) -> Result<()> {
    let decades = || results.iter().flat_map(|(_, times)| medians(times)).flatten().map(f64::log10);
    let (first, last) = (decades().fold(f64::MAX, f64::min).floor(), decades().fold(0.0, f64::max) + 0.1);
    let x = |decade: f64| LABELS + ((decade - first) / (last - first) * f64::from(WIDTH - LABELS - 40)) as i32;
    let bottom = TOP + ROW * results.len() as i32;

    let area = SVGBackend::new(path, (WIDTH as u32, bottom as u32 + 32)).into_drawing_area();
    area.fill(&WHITE)?;
    area.draw(&Text::new("Microseconds a step on the CPU: further left is faster", (12, 20), font(HPos::Left)))?;
    for ((name, color), left) in ["logit-sampler"].iter().chain(peers).zip(COLORS).zip((LABELS..).step_by(150)) {
        area.draw(&Circle::new((left, 52), 7, color.filled()))?;
        area.draw(&Text::new(*name, (left + 14, 52), font(HPos::Left)))?;
    }
    for decade in (first as i32..=last as i32).map(f64::from) {
        area.draw(&PathElement::new([(x(decade), TOP - 8), (x(decade), bottom)], BLACK.mix(0.25)))?;
        area.draw(&Text::new(10f64.powf(decade).to_string(), (x(decade), bottom + 16), font(HPos::Center)))?;
    }
    for ((case, times), middle) in results.iter().zip((TOP + ROW / 2..).step_by(ROW as usize)) {
        area.draw(&Text::new(name_of(*case), (LABELS - 16, middle), font(HPos::Right)))?;
        area.draw(&PathElement::new([(LABELS, middle), (x(last), middle)], BLACK.mix(0.1)))?;
        for (median, color) in medians(times).zip(COLORS) {
            median.map(|median| area.draw(&Circle::new((x(median.log10()), middle), 7, color.filled()))).transpose()?;
        }
    }
    Ok(area.present()?)
}
