//! The three types of MessagePack in which scripts take their arguments. Lua unpacks these much faster than it reads ARGV.

pub(crate) struct Packer<'a>(pub(super) &'a mut Vec<u8>);

impl Packer<'_> {
    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.header(0xdb, bytes.len()).0.extend_from_slice(bytes);
        self
    }

    pub fn number(&mut self, number: usize) -> &mut Self {
        self.header(0xce, number)
    }

    /// Its items must follow.
    pub fn array(&mut self, items: usize) -> &mut Self {
        self.header(0xdd, items)
    }

    fn header(&mut self, kind: u8, number: usize) -> &mut Self {
        self.0.push(kind);
        self.0.extend_from_slice(&(number as u32).to_be_bytes());
        self
    }
}
