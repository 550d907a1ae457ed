//! Marks between two axes. Plots and timelines make one, and it is drawn as SVG or as text.

mod axis;
mod drawing;
mod text;

pub use axis::Axis;

pub type Colour = [u8; 3];

/// A place in the area between the axes: from 0 to 1 rightwards, and upwards.
pub type Point = (f64, f64);

/// Neighbours differ in lightness too, for eyes that confuse hues.
pub const PALETTE: [Colour; 10] = [
    [36, 107, 196],
    [238, 134, 32],
    [40, 156, 112],
    [208, 58, 62],
    [137, 96, 190],
    [150, 104, 70],
    [224, 120, 180],
    [58, 180, 204],
    [168, 168, 44],
    [140, 146, 154],
];
pub const GREY: Colour = PALETTE[9];
pub const INK: Colour = [36, 41, 47];

#[derive(Clone)]
pub enum Shape {
    Line(Vec<Point>),
    Dot(Point),
    /// By two opposite corners.
    Box(Point, Point),
    /// What is between two lines that have the same places across.
    Band {
        lower: Vec<Point>,
        upper: Vec<Point>,
    },
    /// Text that starts at the point, and has this much of the width.
    Label(Point, f64, String),
}

#[derive(Clone)]
pub struct Mark {
    pub shape: Shape,
    pub colour: Colour,
    pub opacity: f64,
}

impl Shape {
    pub fn coloured(self, colour: Colour) -> Mark {
        Mark { shape: self, colour, opacity: 1.0 }
    }
}

impl Mark {
    pub fn moved(mut self, to: impl Fn(Point) -> Point) -> Self {
        let shift = |point: &mut Point| *point = to(*point);
        match &mut self.shape {
            Shape::Line(points) => points.iter_mut().for_each(shift),
            Shape::Band { lower, upper } => lower.iter_mut().chain(upper).for_each(shift),
            Shape::Box(from, to) => [from, to].into_iter().for_each(shift),
            Shape::Dot(point) | Shape::Label(point, ..) => shift(point),
        }
        self
    }
}

pub struct Chart {
    pub title: String,
    /// What was left out or summed.
    pub notes: Vec<String>,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
    pub legend: Vec<(String, Colour)>,
    /// In pixels.
    pub size: (u32, u32),
}

impl Chart {
    /// With the axes changed over, so that long names run across. What was leftmost is at the top.
    pub fn turned(mut self) -> Self {
        self.marks = self.marks.into_iter().map(|mark| mark.moved(|(x, y)| (y, 1.0 - x))).collect();
        Self { x: self.y, y: self.x.reversed(), ..self }
    }
}

/// Of points in order across, those that a line so many pixels wide needs: the first, lowest,
/// highest and last of each column. So no spike is lost.
pub fn thinned(points: &[Point], columns: u32) -> Vec<Point> {
    let column = |point: &Point| (point.0 * f64::from(columns)) as i64;
    let needed = |points: &[Point]| {
        let height = |a: &usize, b: &usize| points[*a].1.total_cmp(&points[*b].1);
        let (lowest, highest) = ((0..points.len()).min_by(height), (0..points.len()).max_by(height));
        let mut kept: Vec<_> =
            [Some(0), lowest, highest, Some(points.len() - 1)].into_iter().flatten().collect();
        kept.sort_unstable();
        kept.dedup();
        kept.into_iter().map(|index| points[index]).collect::<Vec<_>>()
    };
    points.chunk_by(|a, b| column(a) == column(b)).flat_map(needed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_the_extremes_of_every_column() {
        let mut random = fastrand::Rng::with_seed(5);
        let points: Vec<Point> = (0..20_000).map(|at| (f64::from(at) / 20_000.0, random.f64())).collect();
        let kept = thinned(&points, 50);
        let extremes = |points: &[Point], column| {
            let heights =
                points.iter().filter(|point| (point.0 * 50.0) as i32 == column).map(|point| point.1);
            (heights.clone().reduce(f64::min), heights.reduce(f64::max))
        };
        assert!(kept.len() <= 200 && kept.is_sorted_by(|a, b| a.0 < b.0));
        (0..50).for_each(|column| assert_eq!(extremes(&kept, column), extremes(&points, column)));
    }
}
