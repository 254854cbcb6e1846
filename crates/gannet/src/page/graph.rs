//! Draws a function's control-flow graph. Each block lies below all that lead forward to it.

use std::collections::HashMap;
use std::fmt::Write;

use gannet_build::Stage;

/// The distance between neighbouring blocks, and half a block's size, in pixels.
const STEP: (i32, i32) = (58, 36);
const HALF: (i32, i32) = (19, 9);
/// Room for the edges that curve around the blocks.
const MARGIN: i32 = 60;

pub fn draw(stage: &Stage) -> String {
    let index: HashMap<u32, usize> = stage.blocks.iter().map(|block| block.id).zip(0..).collect();
    let successors = |from: usize| stage.blocks[from].successors.iter().map(|id| index[id]);
    let mut ranks = vec![0; stage.blocks.len()];
    let (mut widths, mut centres) = (Vec::<i32>::new(), Vec::new());
    for from in 0..ranks.len() {
        let rank = ranks[from];
        successors(from).filter(|&to| to > from).for_each(|to| ranks[to] = ranks[to].max(rank + 1));
        widths.resize(widths.len().max(rank + 1), 0);
        centres.push((MARGIN + STEP.0 * widths[rank], STEP.1 / 2 + STEP.1 * rank as i32));
        widths[rank] += 1;
    }
    let width = 2 * MARGIN + STEP.0 * (widths.iter().max().unwrap_or(&1) - 1);
    let mut svg = format!("<svg width=\"{width}\" height=\"{}\">\n", STEP.1 * widths.len() as i32);
    for (from, &start) in centres.iter().enumerate() {
        successors(from).for_each(|to| svg += &edge(start, centres[to]));
    }
    for (block, (x, y)) in stage.blocks.iter().zip(centres) {
        let (id, class) = (block.id, if block.cold { "cold" } else { "hot" });
        _ = writeln!(
            svg,
            "<g class=\"{class}\" data-block=\"{id}\"><rect x=\"{}\" y=\"{}\" width=\"{}\" \
             height=\"{}\" rx=\"4\"/><text x=\"{x}\" y=\"{}\">b{id}</text></g>",
            x - HALF.0,
            y - HALF.1,
            2 * HALF.0,
            2 * HALF.1,
            y + 4,
        );
    }
    svg + "</svg>\n"
}

/// An edge to the next row is straight. Longer ones curve to the right, and those that go back to the left.
fn edge((x, y): (i32, i32), (to_x, to_y): (i32, i32)) -> String {
    let bulge = (12 + (to_y - y).abs() / 8).min(MARGIN - HALF.0 + 8);
    let (class, path) = if to_y - y == STEP.1 {
        ("", format!("M{x} {}L{to_x} {}", y + HALF.1, to_y - HALF.1))
    } else {
        let side = if to_y > y { 1 } else { -1 };
        let (x, to_x, bulge) = (x + side * HALF.0, to_x + side * HALF.0, side * bulge);
        let (y, to_y) = (y + 4, to_y - 4);
        let path = format!("M{x} {y}C{} {y} {} {to_y} {to_x} {to_y}", x + bulge, to_x + bulge);
        (if side < 0 { "back" } else { "" }, path)
    };
    format!("<path class=\"{class}\" d=\"{path}\"/>\n")
}
