//! Finding any of several hundred phrases at the speed of finding one.
//!
//! A phrase of 15 bytes covers one whole aligned 8-byte word of the text, wherever it starts. So only those words
//! are looked at, each with one probe of a bit set that holds every 8-byte piece of the phrases.

use super::pattern::MIN_ANCHOR;

const GRAM: usize = 8;
const BITS: u32 = 19;
/// Clears the bits that tell upper from lower case, and a blank from a line break.
const FOLD: u64 = 0xd5d5_d5d5_d5d5_d5d5;

#[derive(Clone, Copy)]
struct Piece {
    gram: u64,
    phrase: u32,
    offset: u32,
}

pub struct Index {
    present: Box<[u64; 1 << (BITS - 6)]>,
    /// Sorted by slot.
    pieces: Vec<Piece>,
    /// Where each group of 64 slots starts in `pieces`.
    starts: Vec<u32>,
}

fn slot(gram: u64) -> usize {
    (gram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize
}

fn gram(bytes: &[u8]) -> u64 {
    bytes.try_into().map_or(0, u64::from_le_bytes) & FOLD
}

impl Index {
    /// Reports each occurrence exactly once.
    pub fn exact<'a>(phrases: impl Iterator<Item = &'a [u8]>) -> Self {
        // Any 15 bytes would do. Those with the fewest blanks and vowels are the least like ordinary text.
        let plainness = |window: &[u8]| window.iter().filter(|byte| b" etaoin".contains(byte)).count();
        Self::of(phrases, |phrase| {
            let start = phrase
                .windows(MIN_ANCHOR)
                .enumerate()
                .min_by_key(|(_, window)| plainness(window))
                .map_or(0, |(at, _)| at);
            start..start + GRAM
        })
    }

    /// Reports an occurrence of any 15 bytes of a phrase, perhaps several times.
    pub fn partial<'a>(phrases: impl Iterator<Item = &'a [u8]>) -> Self {
        Self::of(phrases, |phrase| 0..phrase.len())
    }

    fn of<'a>(phrases: impl Iterator<Item = &'a [u8]>, offsets: impl Fn(&[u8]) -> std::ops::Range<usize>) -> Self {
        let mut pieces = Vec::new();
        for (phrase, text) in (0..).zip(phrases) {
            let piece = |offset: usize| {
                Some(Piece { gram: gram(text.get(offset..offset + GRAM)?), phrase, offset: offset as u32 })
            };
            pieces.extend(offsets(text).filter_map(piece));
        }
        pieces.sort_unstable_by_key(|piece| slot(piece.gram));
        let mut present = Box::new([0; 1 << (BITS - 6)]);
        for slot in pieces.iter().map(|piece| slot(piece.gram)) {
            present.get_mut(slot >> 6).into_iter().for_each(|word| *word |= 1 << (slot & 63));
        }
        let start = |group: usize| pieces.partition_point(|piece| slot(piece.gram) >> 6 < group) as u32;
        Self { starts: (0..=present.len()).map(start).collect(), present, pieces }
    }

    /// Calls `hit(phrase, offset, at)` where the 8 bytes at `at` look like those at `offset` of a phrase.
    pub fn scan(&self, text: &[u8], mut hit: impl FnMut(usize, usize, usize)) {
        for (index, word) in text.chunks_exact(GRAM).enumerate() {
            let (gram, slot) = (gram(word), slot(gram(word)));
            if self.present.get(slot >> 6).is_some_and(|bits| bits >> (slot & 63) & 1 == 1) {
                for piece in self.group(slot >> 6).iter().filter(|piece| piece.gram == gram) {
                    hit(piece.phrase as usize, piece.offset as usize, index * GRAM);
                }
            }
        }
    }

    fn group(&self, group: usize) -> &[Piece] {
        let bound = |group: usize| self.starts.get(group).map_or(0, |&start| start as usize);
        self.pieces.get(bound(group)..bound(group + 1)).unwrap_or_default()
    }
}
