//! The GL instruments: what each one is, where it comes from, and how readings add up.

use std::ops::{BitOr, Index, IndexMut};

/// Where an instrument's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GlSource {
    /// The layer works it out from the program's calls.
    Calls,
    /// The kernel's clocks.
    Clock,
    /// Pipeline statistics queries.
    Statistics,
    /// Occlusion queries.
    Occlusion,
    /// Timestamp queries.
    Timestamps,
    /// The driver's account of video memory.
    MemoryInfo,
    /// Only a chip's own performance counters have it.
    Hardware,
}

/// How the readings of two intervals make that of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Joining {
    Sum,
    First,
    Last,
    Least,
    Most,
    /// It is worked out again from others.
    Derived,
}

/// What is known of an instrument.
pub struct Description {
    /// Which one it is.
    pub id: Instrument,
    /// Its name in `counters`.
    pub name: &'static str,
    /// `count`, `bytes`, `ns`, or `ratio`.
    pub unit: &'static str,
    /// An amount is a sum, and any other is a level.
    pub joining: Joining,
    /// Where it comes from.
    pub source: GlSource,
    /// What it measures.
    pub doc: &'static str,
}

macro_rules! instruments {
    ($($id:ident $name:literal $unit:ident $joining:ident $source:ident $doc:literal;)*) => {
        /// An index into [`INSTRUMENTS`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Instrument { $(#[doc = $doc] $id),* }

        /// Every instrument.
        pub const INSTRUMENTS: &[Description] = &[$(Description {
            id: Instrument::$id,
            name: concat!("gl.", $name),
            unit: stringify!($unit),
            joining: Joining::$joining,
            source: GlSource::$source,
            doc: $doc,
        }),*];
    };
}

instruments! {
    BytesSent "bytes_sent" bytes Sum Calls "Data given to GL: images, buffers, vertices, indices, uniforms and matrices.";
    BytesRead "bytes_read" bytes Sum Calls "Data read back: pixels, images and buffers.";
    DrawCalls "draw_calls" count Sum Calls "Draw calls and glBegin blocks.";
    ApiVertices "api_vertices" count Sum Calls "Vertices as the calls state them. Null after an indirect draw.";
    ApiPrimitives "api_primitives" count Sum Calls "Primitives as the calls state them; a quad is one.";
    Vertices "vertices" count Sum Statistics "Vertices, as the driver counts them.";
    Primitives "primitives" count Sum Statistics "Primitives, as the driver counts them.";
    ClipInput "clip_input" count Sum Statistics "Primitives into clipping.";
    ClipOutput "clip_output" count Sum Statistics "Primitives out of clipping.";
    MatrixOperations "matrix_operations" count Sum Calls "Loads, products, pushes and pops of matrices, and matrix uniforms.";
    DrawPixels "draw_pixels" count Sum Calls "glDrawPixels commands.";
    Bitmaps "bitmaps" count Sum Calls "glBitmap commands.";
    ReadPixels "read_pixels" count Sum Calls "glReadPixels commands.";
    CopyPixels "copy_pixels" count Sum Calls "glCopyPixels commands.";
    MakeCurrent "make_current" count Sum Calls "MakeCurrent calls.";
    Swaps "swaps" count Sum Calls "Buffer swaps.";
    Fragments "fragments" count Sum Statistics "Fragments generated: runs of the fragment shader.";
    SamplesPassed "samples_passed" count Sum Occlusion "Samples that passed the depth test.";
    ViewportPixels "viewport_pixels" count Most Calls "The area of the largest viewport drawn to, on the window if any was.";
    DepthComplexity "depth_complexity" ratio Derived Statistics "Fragments for each pixel of that viewport in a frame.";
    TriangleSize "triangle_size" ratio Derived Statistics "Fragments for each primitive out of clipping.";
    TextureBinds "texture_binds" count Sum Calls "Texture binds.";
    TexImages "tex_images" count Sum Calls "TexImage commands, compressed ones too.";
    TexSubImages "tex_sub_images" count Sum Calls "TexSubImage commands.";
    CopyTexImages "copy_tex_images" count Sum Calls "CopyTexImage commands.";
    CopyTexSubImages "copy_tex_sub_images" count Sum Calls "CopyTexSubImage commands.";
    GetTexImages "get_tex_images" count Sum Calls "GetTexImage commands.";
    TextureBytes "texture_bytes" bytes Sum Calls "Data uploaded to textures, from buffers too.";
    TextureMemoryStart "texture_memory_start" bytes First Calls "The size of all textures by their formats, at the start.";
    TextureMemoryEnd "texture_memory_end" bytes Last Calls "The same at the end.";
    TextureMemoryMin "texture_memory_min" bytes Least Calls "Its least.";
    TextureMemoryMax "texture_memory_max" bytes Most Calls "Its most.";
    CpuTime "cpu_time" ns Sum Clock "CPU time of the thread that the context was current in.";
    GpuTime "gpu_time" ns Sum Timestamps "GPU time from the first draw to the end of the last.";
    WallTime "wall_time" ns Sum Clock "The length of the interval.";
    Evictions "evictions" count Sum MemoryInfo "Texture manager: evictions from video memory, for any program.";
    EvictedBytes "evicted_bytes" bytes Sum MemoryInfo "Texture manager: their size.";
    TriviallyAccepted "trivially_accepted" count Sum Hardware "Primitives that needed no clipping.";
    TriviallyRejected "trivially_rejected" count Sum Hardware "Primitives wholly outside the view.";
    FaceCulled "face_culled" count Sum Hardware "Primitives that faced away.";
    GeometryTime "geometry_time" ns Sum Hardware "GPU time before rasterization.";
    RasterTime "raster_time" ns Sum Hardware "GPU time from rasterization on.";
}

impl Instrument {
    /// The one with this name, with or without `gl.`.
    pub fn named(name: &str) -> Option<Self> {
        INSTRUMENTS.iter().find(|known| known.name == name || &known.name[3..] == name).map(|known| known.id)
    }

    /// What is known of it.
    pub fn description(self) -> &'static Description {
        &INSTRUMENTS[self as usize]
    }
}

/// Some instruments, as a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstrumentSet(pub u64);

impl InstrumentSet {
    /// Every one.
    pub const ALL: Self = Self((1 << INSTRUMENTS.len()) - 1);

    /// Whether it has this one.
    #[inline]
    pub fn has(self, instrument: Instrument) -> bool {
        self.0 >> instrument as u32 & 1 != 0
    }

    /// With `others` put in, or taken out.
    pub fn with(self, others: Self, is_in: bool) -> Self {
        Self(if is_in { self.0 | others.0 } else { self.0 & !others.0 })
    }

    /// With those that its derived ones are worked out from.
    pub fn with_inputs(self) -> Self {
        let is_derived = self.has(Instrument::DepthComplexity) || self.has(Instrument::TriangleSize);
        self.with(
            [Instrument::Fragments, Instrument::ClipOutput].into_iter().filter(|_| is_derived).collect(),
            true,
        )
    }

    /// Its members.
    pub fn iter(self) -> impl Iterator<Item = &'static Description> {
        INSTRUMENTS.iter().filter(move |known| self.has(known.id))
    }
}

impl BitOr for InstrumentSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other, true)
    }
}

impl FromIterator<Instrument> for InstrumentSet {
    fn from_iter<I: IntoIterator<Item = Instrument>>(instruments: I) -> Self {
        Self(instruments.into_iter().fold(0, |bits, instrument| bits | 1 << instrument as u32))
    }
}

/// A reading of each instrument. What was not measured is NaN, which stays so through sums.
#[derive(Clone, Debug, PartialEq)]
pub struct Values(pub [f64; INSTRUMENTS.len()]);

impl Default for Values {
    fn default() -> Self {
        Self([0.0; _])
    }
}

impl Index<Instrument> for Values {
    type Output = f64;

    #[inline]
    fn index(&self, instrument: Instrument) -> &f64 {
        &self.0[instrument as usize]
    }
}

impl IndexMut<Instrument> for Values {
    #[inline]
    fn index_mut(&mut self, instrument: Instrument) -> &mut f64 {
        &mut self.0[instrument as usize]
    }
}

impl Values {
    /// Works out the derived instruments.
    pub fn derive(&mut self) {
        use Instrument::*;
        let ratio = |above: f64, below: f64| if below > 0.0 { above / below } else { f64::NAN };
        self[DepthComplexity] = ratio(self[Fragments], self[ViewportPixels] * self[Swaps].max(1.0));
        self[TriangleSize] = ratio(self[Fragments], self[ClipOutput]);
    }

    /// Makes those that are not in a set unknown.
    pub fn keep(&mut self, kept: InstrumentSet) {
        InstrumentSet::ALL.with(kept, false).iter().for_each(|other| self[other.id] = f64::NAN);
    }

    /// Takes in the readings of the next interval, and starts with them if there are none yet.
    pub fn join(sum: &mut Option<Self>, later: &Self) {
        let Some(sum) = sum else { return *sum = Some(later.clone()) };
        for known in INSTRUMENTS {
            let (ours, theirs) = (sum[known.id], later[known.id]);
            sum[known.id] = match known.joining {
                Joining::Sum => ours + theirs,
                Joining::First | Joining::Derived => ours,
                Joining::Last => theirs,
                Joining::Least => ours.min(theirs),
                Joining::Most => ours.max(theirs),
            };
        }
        sum.derive();
    }
}

/// What a GL context can do.
pub struct Driver {
    /// Whether it is OpenGL ES.
    pub is_es: bool,
    /// Major and minor.
    pub version: (u32, u32),
    /// The names of its extensions.
    pub extensions: Vec<String>,
}

impl Driver {
    /// From the string that `GL_VERSION` gives, with no extensions yet.
    pub fn of_version(text: &str) -> Self {
        let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        Self { is_es: text.starts_with("OpenGL ES"), version, extensions: Vec::new() }
    }

    /// Whether it has what a source needs.
    pub fn has(&self, source: GlSource) -> bool {
        let offers = |name: &str| self.extensions.iter().any(|extension| extension == name);
        let is_at_least = |version| !self.is_es && self.version >= version;
        match source {
            GlSource::Calls | GlSource::Clock => true,
            GlSource::Statistics => is_at_least((4, 6)) || offers("GL_ARB_pipeline_statistics_query"),
            GlSource::Occlusion => is_at_least((1, 5)),
            GlSource::Timestamps if self.is_es => offers("GL_EXT_disjoint_timer_query"),
            GlSource::Timestamps => is_at_least((3, 3)) || offers("GL_ARB_timer_query"),
            GlSource::MemoryInfo => offers("GL_NVX_gpu_memory_info"),
            GlSource::Hardware => false,
        }
    }
}

impl GlSource {
    /// What it is, for a person.
    pub fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Calls => "the program's calls",
            Self::Clock => "the kernel's clocks",
            Self::Statistics => "GL_ARB_pipeline_statistics_query",
            Self::Occlusion => "GL_SAMPLES_PASSED queries",
            Self::Timestamps => "GL_ARB_timer_query or GL_EXT_disjoint_timer_query",
            Self::MemoryInfo => "GL_NVX_gpu_memory_info",
            Self::Hardware => return None,
        })
    }
}
