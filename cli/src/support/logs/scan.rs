//! Finding the patterns in a block.
//!
//! Matching needs cleaned text, and cleaning is slower than reading. So past a log's first few
//! megabytes only what the sieve lets through is cleaned.

use std::ops::Range;

use super::catalogue::{Catalogue, Entry, Use};
use super::clean::Flow;
use super::evidence::{self, Evidence};
use super::pattern::Capture;
use super::records::Record;
use super::source::{Block, CONTEXT, cut_before};
use super::tally::{Position, Tally};
use super::{hosts, sieve, traceback};

/// So much of each log is cleaned whole, which covers every mail and most jobs.
const THOROUGH: u64 = 4 << 20;

pub struct Scanner<'c> {
    catalogue: &'c Catalogue,
    flow: Flow,
    /// The last block was full of matches, so sieving first would only add to the work.
    dense: bool,
    pub tally: Tally,
}

/// A part of a flow.
struct Part {
    text: Range<usize>,
    /// The line breaks of the flow before it.
    lines_before: usize,
}

/// A cleaned region between its neighbours, and where it is in the logs.
struct Region<'f> {
    flow: &'f Flow,
    /// Its part of the flow.
    own: Part,
    start: Position,
    /// The line breaks of the log before its start.
    lines_before: u64,
}

impl<'c> Scanner<'c> {
    pub fn new(catalogue: &'c Catalogue) -> Self {
        Self {
            catalogue,
            flow: Flow::default(),
            dense: false,
            tally: Tally::new(catalogue.entries.len()),
        }
    }

    pub fn scan(&mut self, file: usize, block: &Block) {
        let bytes = block.bytes();
        let whole =
            self.dense || block.offset < THOROUGH || memchr::memchr2(0x1b, 0, bytes).is_some();
        let parts = if whole {
            vec![block.own.clone()]
        } else {
            sieve::regions(self.catalogue, block)
        };
        let (mut lines_before, mut counted, mut matches) = (block.line, block.own.start, 0);
        for part in parts {
            let skipped = bytes.get(counted..part.start).unwrap_or_default();
            lines_before += memchr::memchr_iter(b'\n', skipped).count() as u64;
            counted = part.start;
            let offset = block.offset + (part.start - block.own.start) as u64;
            let region = Region {
                own: clean(&mut self.flow, bytes, part),
                flow: &self.flow,
                start: Position { file, offset },
                lines_before,
            };
            matches += region.search(self.catalogue, &mut self.tally);
        }
        self.dense = matches > bytes.len() / CONTEXT / 2;
    }
}

/// Fills `flow` with a part of `bytes` and its surroundings, and says where in it the part is.
fn clean(flow: &mut Flow, bytes: &[u8], part: Range<usize>) -> Part {
    let before = cut_before(bytes, part.start.saturating_sub(CONTEXT / 2))..part.start;
    let after = part.end..bytes.len().min(part.end + CONTEXT);
    flow.clear();
    push(flow, bytes, before);
    let start = flow.text.len();
    let lines_before = flow.lines_before(start);
    push(flow, bytes, part);
    let text = start..flow.text.len();
    push(flow, bytes, after);
    flow.finish();
    Part { text, lines_before }
}

fn push(flow: &mut Flow, bytes: &[u8], piece: Range<usize>) {
    let previous = piece.start.checked_sub(1);
    let at_line_start = previous.is_none_or(|last| bytes.get(last) == Some(&b'\n'));
    flow.push(bytes.get(piece).unwrap_or_default(), at_line_start);
}

impl<'f> Region<'f> {
    /// Tallies the matches whose anchors start in it, and counts them.
    fn search(&self, catalogue: &Catalogue, tally: &mut Tally) -> usize {
        let (text, mut recent, mut matches) = (&self.flow.lower, hosts::Recent::default(), 0);
        catalogue.exact.scan(text, |index, offset, piece| {
            let Some((entry, at)) = catalogue.entries.get(index).zip(piece.checked_sub(offset))
            else {
                return;
            };
            let rest = text.get(at..).unwrap_or_default();
            if !self.own.text.contains(&at) || !rest.starts_with(entry.pattern.anchor()) {
                return;
            }
            let Some(found) = entry.pattern.around(text, at) else {
                return;
            };
            matches += 1;
            let node = match entry.usage {
                Use::Record => return self.read_record(at, tally),
                Use::Traceback => return self.read_traceback(&found, tally),
                Use::Count => None,
                Use::Locate => self
                    .captured_node(entry, at)
                    .or_else(|| hosts::node_of(self.flow, &found, &mut recent)),
            };
            tally.add(index, self.position(at), node, || {
                self.evidence(&found, &entry.pattern.captures(text, at))
            });
        });
        matches
    }

    fn read_record(&self, at: usize, tally: &mut Tally) {
        if let Some(record) = self.flow.text.get(at..).and_then(Record::parse) {
            tally.add_record(&record);
        }
    }

    fn read_traceback(&self, start: &Range<usize>, tally: &mut Tally) {
        if let Some(exception) = traceback::last_exception(self.flow, start) {
            let at = self.position(exception.place.start);
            tally.add_exception(exception.is_own, at, || {
                self.evidence(&exception.place, &[])
            });
        }
    }

    fn captured_node(&self, entry: &Entry, at: usize) -> Option<&'f [u8]> {
        if !entry.captures_node {
            return None;
        }
        let mut captures = entry.pattern.captures(&self.flow.lower, at).into_iter();
        let place = captures.find(|capture| capture.name == "node")?.place;
        let node = evidence::trim(self.flow.text.get(place)?);
        Some(node).filter(|node| node.contains(&b'[') || hosts::name(node).is_some())
    }

    fn position(&self, at: usize) -> Position {
        Position {
            offset: self.start.offset + (at - self.own.text.start) as u64,
            ..self.start
        }
    }

    fn evidence(&self, found: &Range<usize>, captures: &[Capture<'_>]) -> Evidence {
        let line = self.lines_before + 1 + self.flow.lines_before(found.start) as u64;
        Evidence {
            line: line.saturating_sub(self.own.lines_before as u64),
            text: evidence::excerpt(self.flow, found),
            values: evidence::values(self.flow, captures),
        }
    }
}
