//! The benchmark's plot: a bar for each case's time over the floor.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::{BAR, ROW, WIDTH, font, svg};
use crate::adapters::Description;

const LABELS: i32 = 290;
const TOP: i32 = 76;

/// A case, and its times over the floor.
pub struct Bar {
    pub label: String,
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

pub fn ratios(bars: &[Bar], adapter: &Description) -> Result<String> {
    let bottom = TOP + ROW * bars.len() as i32;
    let widest = bars.iter().map(|bar| bar.high).fold(1.0, f64::max);
    let x = |ratio: f64| LABELS + (ratio / widest * f64::from(WIDTH - LABELS - 70)) as i32;
    svg(bottom + 36, |area| {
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
        Ok(())
    })
}
