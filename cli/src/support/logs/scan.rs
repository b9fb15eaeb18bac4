//! Finding the patterns in a block.
//!
//! Matching needs cleaned text, and cleaning is slower than reading. So past a log's first few megabytes only the
//! surroundings of something that looks like an anchor are cleaned.

use std::ops::Range;

use ucx_check_core::internal::text::escape;

use super::catalogue::Catalogue;
use super::clean::Flow;
use super::hosts;
use super::pattern::{Captures, MIN_ANCHOR};
use super::source::{Block, CONTEXT, cut_before};
use super::tally::{Evidence, Position, Tally};

/// So much of each log is cleaned whole, which covers every mail and most jobs.
const THOROUGH: u64 = 4 << 20;
/// The most raw text that can lie between an anchor's start and a piece of it.
const REACH: usize = 512;

pub struct Scanner<'c> {
    catalogue: &'c Catalogue,
    flow: Flow,
    captures: Captures<'c>,
    /// The last block was full of matches, so looking for them first would only add to the work.
    dense: bool,
    pub tally: Tally,
}

impl<'c> Scanner<'c> {
    pub fn new(catalogue: &'c Catalogue) -> Self {
        Self {
            catalogue,
            flow: Flow::default(),
            captures: vec![],
            dense: false,
            tally: Tally::new(catalogue.patterns.len()),
        }
    }

    pub fn scan(&mut self, file: usize, block: &Block) {
        let bytes = block.bytes();
        let whole =
            self.dense || block.offset < THOROUGH || memchr::memchr2(0x1b, 0, bytes).is_some();
        let regions = if whole {
            vec![block.own.clone()]
        } else {
            self.regions(block)
        };
        let (mut line, mut counted, mut matches) = (block.line, block.own.start, 0);
        for region in regions {
            line += memchr::memchr_iter(b'\n', bytes.get(counted..region.start).unwrap_or_default())
                .count() as u64;
            counted = region.start;
            let offset = block.offset + (region.start - block.own.start) as u64;
            matches += self.search(bytes, region, Position { file, offset }, line);
        }
        self.dense = matches > bytes.len() / CONTEXT / 2;
    }

    /// The parts of a block in which an anchor may start, in order and apart.
    fn regions(&self, block: &Block) -> Vec<Range<usize>> {
        let (bytes, own) = (block.bytes(), &block.own);
        let mut regions: Vec<Range<usize>> = Vec::new();
        self.catalogue.partial.scan(bytes, |pattern, offset, at| {
            let covered = at < own.start || regions.last().is_some_and(|last| at < last.end);
            if covered
                || !self
                    .catalogue
                    .patterns
                    .get(pattern)
                    .is_some_and(|p| resembles(p.anchor(), offset, bytes, at))
            {
                return;
            }
            let start = cut_before(bytes, at.saturating_sub(REACH)).max(own.start);
            let end = cut_before(bytes, (at + CONTEXT / 2 + 1).min(bytes.len()))
                .max(at + 1)
                .min(own.end);
            match regions.last_mut() {
                Some(last) if start <= last.end + CONTEXT => last.end = end.max(last.end),
                _ if start < end => regions.push(start..end),
                _ => {}
            }
        });
        regions
    }

    /// Tallies the matches whose anchors start in `region`, and counts them.
    fn search(
        &mut self,
        bytes: &[u8],
        region: Range<usize>,
        position: Position,
        line: u64,
    ) -> usize {
        let Self {
            catalogue,
            flow,
            captures,
            tally,
            ..
        } = self;
        let before = cut_before(bytes, region.start.saturating_sub(CONTEXT / 2))..region.start;
        let after = region.end..bytes.len().min(region.end + CONTEXT);
        flow.clear();
        let [start, end, _] = [before, region, after].map(|part| {
            let at_line_start = part
                .start
                .checked_sub(1)
                .is_none_or(|last| bytes.get(last) == Some(&b'\n'));
            flow.push(bytes.get(part).unwrap_or_default(), at_line_start);
            (flow.text.len(), flow.lines_before(flow.text.len()))
        });
        flow.finish();

        let (flow, mut recent, mut matches) = (&*flow, hosts::Recent::default(), 0);
        catalogue.exact.scan(&flow.lower, |index, offset, at| {
            let Some((pattern, at)) = catalogue.patterns.get(index).zip(at.checked_sub(offset))
            else {
                return;
            };
            if !(start.0..end.0).contains(&at)
                || !flow
                    .lower
                    .get(at..)
                    .is_some_and(|text| text.starts_with(pattern.anchor()))
            {
                return;
            }
            let Some(found) = pattern.around(&flow.lower, at, captures) else {
                return;
            };
            matches += 1;
            let value = |name: &str| {
                flow.text
                    .get(captures.iter().find(|(own, _)| *own == name)?.1.clone())
            };
            if index == catalogue.record {
                return tally.add_record(&|name| {
                    value(name)
                        .map(|text| escape(text, 200))
                        .unwrap_or_default()
                });
            }
            let position = Position {
                offset: position.offset + (at - start.0) as u64,
                ..position
            };
            let node = value("node")
                .map(trim)
                .filter(|node| node.contains(&b'[') || hosts::name(node).is_some());
            tally.add(
                index,
                position,
                node.or_else(|| hosts::node_of(flow, &found, &mut recent)),
                || Evidence {
                    line: (line + 1 + flow.lines_before(found.start) as u64)
                        .saturating_sub(start.1 as u64),
                    text: excerpt(flow, &found),
                    values: values(flow, captures),
                },
            );
        });
        matches
    }
}

/// Whether raw text around `at` is the anchor, or a long piece of it that ends where cleaning would change something.
fn resembles(anchor: &[u8], offset: usize, bytes: &[u8], at: usize) -> bool {
    let same = |(wanted, seen): &(&u8, &u8)| **wanted == (**seen).max(b' ').to_ascii_lowercase();
    let (Some((head, tail)), Some((behind, ahead))) =
        (anchor.split_at_checked(offset), bytes.split_at_checked(at))
    else {
        return false;
    };
    let right = tail.iter().zip(ahead).take_while(same).count();
    let left = head
        .iter()
        .rev()
        .zip(behind.iter().rev())
        .take_while(same)
        .count();
    let untidy = |range: Range<usize>| {
        let near = bytes
            .get(range.start..range.end.min(bytes.len()))
            .unwrap_or_default();
        near.iter().any(|&byte| byte < b' ') || near.windows(2).any(|pair| pair == b"  ")
    };
    left + right >= MIN_ANCHOR
        && (right == tail.len() || untidy((at + right).saturating_sub(1)..at + right + 1))
        && (left == head.len() || untidy((at - left).saturating_sub(24)..at - left + 1))
}

fn trim(mut word: &[u8]) -> &[u8] {
    while let [b'\'' | b'"' | b'`' | b'(', rest @ ..]
    | [rest @ .., b'\'' | b'"' | b',' | b'.' | b':' | b';' | b')'] = word
    {
        word = rest;
    }
    word
}

fn values(flow: &Flow, captures: &Captures<'_>) -> Vec<(String, String)> {
    let shown = captures
        .iter()
        .rev()
        .filter(|(name, _)| !matches!(*name, "_" | "node"));
    let value = |(name, place): &(&str, Range<usize>)| {
        let unit = [(" kbytes", " KiB"), (" bytes", " B")]
            .into_iter()
            .find(|(word, _)| {
                flow.lower
                    .get(place.end..)
                    .is_some_and(|after| after.starts_with(word.as_bytes()))
            });
        Some((
            (*name).to_owned(),
            escape(trim(flow.text.get(place.clone())?), 100) + unit.map_or("", |(_, unit)| unit),
        ))
    };
    shown.filter_map(value).collect()
}

/// The message with the rest of its line, or as much of a long line as helps.
fn excerpt(flow: &Flow, found: &Range<usize>) -> String {
    let (first, last) = (
        flow.line_at(found.start),
        flow.line_at(found.end.saturating_sub(1)),
    );
    let start = first.start.max(found.start.saturating_sub(100));
    let end = last.end.min(found.end + 80);
    let mut text = flow.text.get(start..end).unwrap_or_default();
    if start > first.start {
        let before = text
            .iter()
            .take(found.start - start)
            .position(|&byte| byte == b' ');
        text = text
            .get(before.unwrap_or(found.start - start)..)
            .unwrap_or(text);
    }
    let dots = |cut: bool| if cut { "..." } else { "" };
    format!(
        "{}{}{}",
        dots(start > first.start),
        escape(text.trim_ascii(), 300),
        dots(end < last.end)
    )
}
