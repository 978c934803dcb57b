//! The benchmark's plot: a bar for each case's time over the floor.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::adapters::Description;

const WIDTH: i32 = 860;
const LABELS: i32 = 290;
const TOP: i32 = 76;
const ROW: i32 = 22;
const BAR: RGBColor = RGBColor(70, 120, 180);

/// A case, and its times over the floor.
pub struct Bar {
    pub label: String,
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

pub fn svg(bars: &[Bar], adapter: &Description) -> Result<String> {
    let bottom = TOP + ROW * bars.len() as i32;
    let widest = bars.iter().map(|bar| bar.high).fold(1.0, f64::max);
    let x = |ratio: f64| LABELS + (ratio / widest * f64::from(WIDTH - LABELS - 70)) as i32;
    let font = |size: i32, side: HPos| TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center));

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, bottom as u32 + 36)).into_drawing_area();
    area.fill(&WHITE)?;
    area.draw(&Text::new(
        "Time over the floor: median, with the 10th to 90th percentile",
        (12, 22),
        font(21, HPos::Left),
    ))?;
    area.draw(&Text::new(adapter.to_string(), (12, 48), font(15, HPos::Left)))?;
    for (bar, top) in bars.iter().zip((TOP..).step_by(ROW as usize)) {
        let (middle, low, high) = (top + ROW / 2, x(bar.low), x(bar.high));
        area.draw(&Text::new(bar.label.as_str(), (LABELS - 8, middle), font(16, HPos::Right)))?;
        area.draw(&Rectangle::new([(LABELS, top + 3), (x(bar.median), top + ROW - 3)], BAR.filled()))?;
        area.draw(&PathElement::new([(low, middle), (high, middle)], BLACK))?;
        area.draw(&Text::new(format!("{:.2}x", bar.median), (high + 6, middle), font(16, HPos::Left)))?;
    }
    area.draw(&PathElement::new([(x(1.0), TOP - 4), (x(1.0), bottom + 4)], RED))?;
    area.draw(&Text::new("floor", (x(1.0), bottom + 16), font(16, HPos::Center)))?;
    area.present()?;
    drop(area);
    Ok(svg)
}
