//! srun's table of node addresses, and the controller's view of it.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::time::Instant;

use ucx_check_core::internal::addresses::{AddressBook, Entry, Layout};
use ucx_check_core::internal::hostlist::Hostlist;

use super::{borrow, sys};

/// Up to this many nodes are asked for one by one; for more, one request for all is cheaper.
const SINGLE_REQUESTS: usize = 4;

/// The table, for one step. Slurm guards it with a lock of its own, so any thread may use it.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    job: u32,
    step: u32,
    /// After this srun has gone on with its launch, and must have Slurm to itself.
    expiry: Instant,
}

/// Gathers the strings that a call of the shim hands to its sink.
pub(super) fn gather<T>(
    call: impl FnOnce(sys::ucx_shim_sink, *mut c_void) -> T,
) -> (T, Vec<String>) {
    unsafe extern "C" fn sink(context: *mut c_void, text: *const c_char) {
        // SAFETY: `context` is the vector below, which nothing else touches during the call; `text` is null or a
        // string that is valid now.
        let (strings, text) = unsafe { (&mut *context.cast::<Vec<String>>(), borrow(text)) };
        strings.push(text.unwrap_or_default().to_string_lossy().into_owned());
    }
    let mut strings: Vec<String> = Vec::new();
    (call(Some(sink), (&raw mut strings).cast()), strings)
}

impl Table {
    pub fn of(job: u32, step: u32, expiry: Instant) -> Self {
        Self { job, step, expiry }
    }

    fn is_open(&self) -> bool {
        Instant::now() < self.expiry
    }

    /// Says whether it could.
    pub fn set_address(node: &str, address: &str) -> bool {
        let (Ok(node), Ok(address)) = (CString::new(node), CString::new(address)) else {
            return false;
        };
        // SAFETY: both strings outlive the call; Slurm copies them and writes to neither.
        unsafe { sys::ucx_shim_set_address(node.as_ptr().cast_mut(), address.as_ptr().cast_mut()) }
    }

    /// Each node's name and then its NodeAddr: of one node, or of all.
    fn load(&self, node: Option<CString>) -> Vec<String> {
        if !self.is_open() {
            return vec![];
        }
        let name = node
            .as_ref()
            .map_or(null_mut(), |node| node.as_ptr().cast_mut());
        // SAFETY: the name is null or outlives the call, and the sink and its context are `gather`'s.
        gather(|sink, context| unsafe { sys::ucx_shim_node_addresses(name, sink, context) }).1
    }
}

impl AddressBook for Table {
    fn entry(&self, node: &str) -> Entry {
        let (Ok(node), true) = (CString::new(node), self.is_open()) else {
            return Entry::Trusted;
        };
        // SAFETY: the name outlives the call, and the sink and its context are `gather`'s.
        let (kind, mut text) = gather(|sink, context| unsafe {
            sys::ucx_shim_table_entry(node.as_ptr(), sink, context)
        });
        match kind {
            sys::UCX_SHIM_TEXT => text.pop().map_or(Entry::Trusted, Entry::Text),
            sys::UCX_SHIM_EMPTY => Entry::Empty,
            sys::UCX_SHIM_MISSING => Entry::Missing,
            sys::UCX_SHIM_DYNAMIC => Entry::Dynamic,
            _ => Entry::Trusted,
        }
    }

    fn layout(&self) -> Option<Layout> {
        if !self.is_open() {
            return None;
        }
        // SAFETY: the sink and its context are `gather`'s.
        let ((), strings) = gather(|sink, context| unsafe {
            sys::ucx_shim_step_layout(self.job, self.step, sink, context)
        });
        let mut strings = strings.into_iter();
        let nodes = strings.next()?.parse().ok()?;
        let carried: Hostlist = strings
            .next()
            .and_then(|list| list.parse().ok())
            .unwrap_or_default();
        let unaddressed = carried
            .iter()
            .zip(strings)
            .filter(|(_, addressed)| addressed == "0");
        Some(Layout {
            nodes,
            unaddressed: unaddressed.map(|(node, _)| node).collect(),
        })
    }

    fn node_addresses(&self, nodes: &[&str]) -> Vec<Option<String>> {
        let strings: Vec<String> = match nodes.len() {
            ..=SINGLE_REQUESTS => nodes
                .iter()
                .flat_map(|&node| self.load(CString::new(node).ok()))
                .collect(),
            _ => self.load(None),
        };
        let pairs = strings
            .chunks_exact(2)
            .filter_map(|pair| Some((pair.first()?.as_str(), pair.get(1)?)));
        let known: HashMap<_, _> = pairs.filter(|(_, address)| !address.is_empty()).collect();
        nodes
            .iter()
            .map(|node| known.get(node).map(|&address| address.clone()))
            .collect()
    }
}
