//! SVG plots. plotters escapes their text.

mod explanation;
mod ratios;

use anyhow::Result;
pub use explanation::explanation;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
pub use ratios::{Bar, ratios};

const WIDTH: i32 = 860;
const ROW: i32 = 22;
const BAR: RGBColor = RGBColor(70, 120, 180);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn font(size: i32, side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center))
}

fn svg(height: i32, draw: impl FnOnce(&Area<'_>) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    draw(&area)?;
    area.present()?;
    drop(area);
    Ok(svg)
}
