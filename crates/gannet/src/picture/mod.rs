//! Pictures, as self-contained SVG files.

pub mod curves;
pub mod layers;

use std::fmt::Write;

use gannet_build::{Context, Result};
use unicode_width::UnicodeWidthStr;

/// The width of one column of the font, in pixels.
const COLUMN: f64 = 7.3;
const STYLE: &str =
    "text{font:12px 'DejaVu Sans Mono',Menlo,monospace;fill:#1f2328}path{fill:none}";

/// A picture under construction. Users' text goes in only through [`Self::text`] and [`Self::titled`].
struct Canvas(String);

impl Canvas {
    fn new(width: f64, height: f64, style: &str) -> Self {
        Self(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\">\n<style>{STYLE}{style}</style>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
        ))
    }

    fn element(&mut self, markup: std::fmt::Arguments<'_>) {
        _ = writeln!(self.0, "{markup}");
    }

    /// Text whose baseline is at `y`. `anchor` is `start`, `middle` or `end`.
    fn text(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) {
        let text = escaped(text);
        _ = writeln!(self.0, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#);
    }

    /// Draws something that shows `title` under the pointer.
    fn titled(&mut self, title: &str, draw: impl FnOnce(&mut Self)) {
        _ = writeln!(self.0, "<g><title>{}</title>", escaped(title));
        draw(self);
        self.0 += "</g>\n";
    }

    fn save(self, path: &str) -> Result<()> {
        std::fs::write(path, self.0 + "</svg>\n").cannot("write", path)
    }
}

fn text_width(text: &str) -> f64 {
    text.width() as f64 * COLUMN
}

/// `text` as XML's character data, which cannot hold most control characters in any form.
pub fn escaped(text: &str) -> String {
    let is_forbidden =
        |it: char| it.is_control() && it != '\n' || matches!(it, '\u{fffe}' | '\u{ffff}');
    let text = text.replace(is_forbidden, "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
