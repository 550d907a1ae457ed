//! Reads the fields of a binary file, in its byte order.

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [u8],
    pub is_big_endian: bool,
}

macro_rules! numbers {
    ($($kind:ident)*) => {$(
        #[inline]
        pub fn $kind(&mut self) -> Option<$kind> {
            let bytes = *self.take(size_of::<$kind>())?.first_chunk()?;
            Some(if self.is_big_endian { $kind::from_be_bytes(bytes) } else { $kind::from_le_bytes(bytes) })
        }
    )*};
}

impl<'a> Cursor<'a> {
    numbers!(u8 u16 u32 i32 u64 i64);

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    /// The same order over other bytes.
    #[inline]
    pub fn over<'b>(&self, rest: &'b [u8]) -> Cursor<'b> {
        Cursor { rest, is_big_endian: self.is_big_endian }
    }

    /// The next bytes, as a cursor of their own.
    #[inline]
    pub fn part(&mut self, length: usize) -> Option<Self> {
        self.take(length).map(|rest| Self { rest, ..*self })
    }

    /// Text that is padded with zeroes to a length.
    pub fn text(&mut self, length: usize) -> Option<String> {
        Some(self.part(length)?.terminated())
    }

    /// Text up to a zero, or to the end.
    pub fn terminated(&mut self) -> String {
        let length = memchr::memchr(0, self.rest).unwrap_or(self.rest.len());
        let text = String::from_utf8_lossy(&self.rest[..length]).into();
        self.rest = self.rest.get(length + 1..).unwrap_or_default();
        text
    }
}
