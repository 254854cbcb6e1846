//! Minimum mutator utilization against the size of the window, on a logarithmic axis.

use gannet_build::Result;
use gannet_trace::Utilization;

use super::{Canvas, text_width};
use crate::duration;

/// The axis starts at this power of ten nanoseconds.
const FIRST_DECADE: u32 = 3;
const POINTS_IN_A_DECADE: u32 = 16;
/// The edges of the plot.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 690.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 340.0;
const LEGEND_LINE: f64 = 18.0;
/// Okabe and Ito's colours, which people with colour blindness can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

/// The curve of one trace.
pub struct Curve<'a> {
    label: &'a str,
    /// Each window's length, and its minimum.
    points: Vec<(u64, f64)>,
}

impl<'a> Curve<'a> {
    /// Samples the windows up to the whole trace.
    pub fn new(label: &'a str, utilization: &Utilization) -> Self {
        let exponent = |index| f64::from(index) / f64::from(POINTS_IN_A_DECADE);
        let lengths =
            (FIRST_DECADE * POINTS_IN_A_DECADE..).map(|it| 10_f64.powf(exponent(it)) as u64);
        let whole = utilization.duration().max(10_u64.pow(FIRST_DECADE));
        let lengths = lengths.take_while(|&length| length < whole).chain([whole]);
        Self { label, points: lengths.map(|it| (it, utilization.worst(it).utilization)).collect() }
    }
}

pub fn draw(curves: &[Curve<'_>], path: &str) -> Result<()> {
    let longest = curves.iter().flat_map(|curve| &curve.points).map(|point| point.0).max();
    let last_decade = (longest.unwrap_or(1).ilog10() + 1).max(FIRST_DECADE + 1);
    let x = |length: u64| {
        let decades = (length as f64).log10() - f64::from(FIRST_DECADE);
        LEFT + (RIGHT - LEFT) * decades / f64::from(last_decade - FIRST_DECADE)
    };
    let widest = curves.iter().map(|curve| text_width(curve.label)).fold(0.0, f64::max);
    let height = BOTTOM + 60.0 + LEGEND_LINE * curves.len() as f64;
    let style = ".grid{stroke:#d8dee4}.curve{stroke-width:2;stroke-linejoin:round}";
    let mut canvas = Canvas::new(RIGHT.max(LEFT + widest + 32.0) + 30.0, height, style);
    canvas.text((LEFT, TOP - 16.0), "start", "Minimum mutator utilization");
    canvas.text(((LEFT + RIGHT) / 2.0, BOTTOM + 40.0), "middle", "Window");
    for share in (0..=5).map(|fifths| f64::from(fifths) / 5.0) {
        canvas.element(format_args!(r#"<path class="grid" d="M{LEFT} {:.1}H{RIGHT}"/>"#, y(share)));
        canvas.text((LEFT - 8.0, y(share) + 4.0), "end", &format!("{share:.1}"));
    }
    for length in (FIRST_DECADE..=last_decade).filter_map(|decade| 10_u64.checked_pow(decade)) {
        canvas
            .element(format_args!(r#"<path class="grid" d="M{:.1} {TOP}V{BOTTOM}"/>"#, x(length)));
        canvas.text((x(length), BOTTOM + 18.0), "middle", &duration::show(length));
    }
    for (index, curve) in curves.iter().enumerate() {
        let (colour, dash) = (COLOURS[index % COLOURS.len()], index / COLOURS.len() * 4);
        let pen = format!(r#"class="curve" stroke="{colour}" stroke-dasharray="{dash}""#);
        let points =
            curve.points.iter().map(|&(at, share)| format!("{:.1} {:.1}", x(at), y(share)));
        let (points, line) = (Vec::from_iter(points), BOTTOM + 60.0 + LEGEND_LINE * index as f64);
        canvas.element(format_args!(r#"<path {pen} d="M{}"/>"#, points.join("L")));
        canvas.element(format_args!(r#"<path {pen} d="M{LEFT} {line}h24"/>"#));
        canvas.text((LEFT + 32.0, line + 4.0), "start", curve.label);
    }
    canvas.save(path)
}

fn y(share: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * share
}
