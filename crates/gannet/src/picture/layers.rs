//! The order of some layering rules, bottom row lowest, with forbidden imports as red arrows.

use gannet_build::Result;
use gannet_layers::{Diagram, Violation};

use super::{Canvas, text_width};

const MARGIN: f64 = 24.0;
const NODE_HEIGHT: f64 = 24.0;
const ROW_HEIGHT: f64 = 72.0;
/// The space on each side of a name, and between two nodes.
const PADDING: f64 = 10.0;
const GAP: f64 = 16.0;
const LEGEND: &str =
    "Grey: may import what is below. Red: a forbidden import. Dashed box: in no rule.";
const STYLE: &str = ".node{fill:#dfe9f8;fill-opacity:.6;stroke:#6b86ad}.unnamed{fill:#fff;stroke-dasharray:4 3}\
    .guilty{stroke:#cf222e;stroke-width:2}.allowed{stroke:#aab2bb}\
    .forbidden{stroke:#cf222e;stroke-width:2;marker-end:url(#head)}";
const ARROWHEAD: &str = r##"<marker id="head" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="5" markerHeight="5" orient="auto"><polygon points="0,0 10,5 0,10" fill="#cf222e"/></marker>"##;

/// The middle of a node's box, and its width.
#[derive(Clone, Copy, Default)]
struct Node {
    x: f64,
    y: f64,
    width: f64,
}

pub fn draw(diagram: &Diagram<'_>, path: &str) -> Result<()> {
    let (nodes, width) = place(diagram);
    let height = ROW_HEIGHT * diagram.rows.len() as f64 + 2.0 * MARGIN;
    let mut canvas = Canvas::new(width, height, STYLE);
    canvas.element(format_args!("{ARROWHEAD}"));
    canvas.text((width / 2.0, height - 12.0), "middle", LEGEND);
    for &(upper, lower) in &diagram.allowed {
        line(&mut canvas, "allowed", nodes[upper], nodes[lower], 0.0);
    }
    let mut is_guilty = vec![false; nodes.len()];
    for (&(from, to), violations) in &diagram.forbidden {
        is_guilty[from] = true;
        let title = Vec::from_iter(violations.iter().map(describe)).join("\n");
        canvas.titled(&title, |canvas| line(canvas, "forbidden", nodes[from], nodes[to], 0.3));
    }
    for (index, (&Node { x, y, width }, name)) in nodes.iter().zip(&diagram.names).enumerate() {
        let unnamed = if index >= diagram.defined { " unnamed" } else { "" };
        let guilty = if is_guilty[index] { " guilty" } else { "" };
        let (left, top) = (x - width / 2.0, y - NODE_HEIGHT / 2.0);
        canvas.element(format_args!(
            r#"<rect class="node{unnamed}{guilty}" x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{NODE_HEIGHT}" rx="4"/>"#
        ));
        canvas.text((x, y + 4.0), "middle", name);
    }
    canvas.save(path)
}

fn describe(Violation { importer, imported, location }: &Violation<'_>) -> String {
    let file = location.file.as_str().rsplit('/').next().unwrap_or_default();
    format!("{importer} imports {imported} at {file}:{}", location.line)
}

/// Centres each row. Gives the nodes, and the width of the picture.
fn place(diagram: &Diagram<'_>) -> (Vec<Node>, f64) {
    let width_of = |node: usize| text_width(diagram.names[node]) + 2.0 * PADDING;
    let row_width = |row: &Vec<usize>| row.iter().map(|&it| width_of(it) + GAP).sum::<f64>() - GAP;
    let width =
        diagram.rows.iter().map(row_width).fold(text_width(LEGEND), f64::max) + 2.0 * MARGIN;
    let mut nodes = vec![Node::default(); diagram.names.len()];
    for (depth, row) in diagram.rows.iter().rev().enumerate() {
        let (mut left, y) =
            ((width - row_width(row)) / 2.0, MARGIN + ROW_HEIGHT * (depth as f64 + 0.4));
        for &node in row {
            nodes[node] = Node { x: left + width_of(node) / 2.0, y, width: width_of(node) };
            left += width_of(node) + GAP;
        }
    }
    (nodes, width)
}

/// A curve between the sides of two nodes that face each other, or over the top within one row.
/// Its ends are `shift` of a node's width off the middle, so that it hides no other.
fn line(canvas: &mut Canvas, class: &str, from: Node, to: Node, shift: f64) {
    let (leaves, arrives) =
        (if to.y > from.y { 1.0 } else { -1.0 }, if to.y < from.y { 1.0 } else { -1.0 });
    let (x1, x2) = (from.x + shift * from.width, to.x + shift * to.width);
    let (y1, y2) = (from.y + leaves * NODE_HEIGHT / 2.0, to.y + arrives * NODE_HEIGHT / 2.0);
    let reach = ((y2 - y1).abs() / 2.0).max(28.0);
    let (pull1, pull2) = (y1 + leaves * reach, y2 + arrives * reach);
    // A line that skips rows bows out, or it would run behind a column of nodes.
    let bow = if (y2 - y1).abs() > ROW_HEIGHT && shift > 0.0 {
        from.width.max(to.width) / 2.0
    } else {
        0.0
    };
    let (bow1, bow2) = (x1 + bow, x2 + bow);
    canvas.element(format_args!(
        r#"<path class="{class}" d="M{x1:.1} {y1:.1}C{bow1:.1} {pull1:.1} {bow2:.1} {pull2:.1} {x2:.1} {y2:.1}"/>"#
    ));
}
