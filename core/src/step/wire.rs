//! Words as bytes, for a process that has looked to answer the one that waits. Each word ends with a
//! NUL, which none can hold: they are C strings or escaped text.

use std::str::Split;

const END: &str = "end";

#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
}

impl Writer {
    pub fn put(&mut self, words: &[&str]) {
        for word in words {
            self.bytes.extend(word.bytes().filter(|&byte| byte != 0));
            self.bytes.push(0);
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.put(&[END]);
        self.bytes
    }
}

pub struct Reader<'a> {
    words: Split<'a, char>,
}

impl<'a> Reader<'a> {
    /// `None` for bytes that are cut short.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let text = std::str::from_utf8(bytes).ok()?;
        let text = text.strip_suffix('\0')?.strip_suffix(END)?;
        Some(Self {
            words: text.split('\0'),
        })
    }

    /// The first word of the next item; empty after the last.
    pub fn tag(&mut self) -> Option<&'a str> {
        self.words.next()
    }

    pub fn take<const N: usize>(&mut self) -> Option<[&'a str; N]> {
        let mut words = [""; N];
        for word in &mut words {
            *word = self.words.next()?;
        }
        Some(words)
    }
}
