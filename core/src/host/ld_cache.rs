//! glibc's /etc/ld.so.cache.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Starts the table that every glibc since 2.2 reads. An older one may stand before it.
const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const COUNT_AT: usize = 20;
const HEADER: usize = 48;
const ENTRY: usize = 24;
/// Within an entry. The two strings are offsets from the header's start.
const NAME_AT: usize = 4;
const PATH_AT: usize = 8;

/// The paths of a library, in the order in which the loader tries them.
pub(super) fn paths(cache: &[u8], name: &str) -> Vec<PathBuf> {
    entries_for(cache, name).unwrap_or_default()
}

fn entries_for(cache: &[u8], name: &str) -> Option<Vec<PathBuf>> {
    let table = cache.get(memchr::memmem::find(cache, MAGIC)?..)?;
    let count = number(table, COUNT_AT)?;
    let mut paths = Vec::new();
    for entry in table.get(HEADER..)?.chunks_exact(ENTRY).take(count) {
        if string(table, number(entry, NAME_AT)?)? == name.as_bytes() {
            let path = string(table, number(entry, PATH_AT)?)?;
            paths.push(OsStr::from_bytes(path).into());
        }
    }
    Some(paths)
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    let word = bytes.get(at..)?.first_chunk()?;
    usize::try_from(u32::from_ne_bytes(*word)).ok()
}

fn string(table: &[u8], at: usize) -> Option<&[u8]> {
    Some(
        CStr::from_bytes_until_nul(table.get(at..)?)
            .ok()?
            .to_bytes(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::tree::Tree;

    #[test]
    fn the_order_is_that_of_ld_so_conf_in_each_format() {
        let tree = Tree::new();
        tree.elf("/a/libmpi.so.40", &[], "");
        tree.elf("/b/libmpi.so.40", &[], "");
        let root = tree.host().locate("/");
        for format in ["new", "compat"] {
            for [first, second] in [["/a", "/b"], ["/b", "/a"]] {
                tree.write("/etc/ld.so.conf", &format!("{first}\n{second}\n"));
                let ldconfig = std::process::Command::new("/sbin/ldconfig")
                    .args(["-i", "-X", "-c", format, "-r"])
                    .arg(&root)
                    .status();
                assert!(ldconfig.unwrap().success());
                let cache = std::fs::read(root.join("etc/ld.so.cache")).unwrap();
                let expected = [first, second].map(|lib| PathBuf::from(lib).join("libmpi.so.40"));
                assert_eq!(paths(&cache, "libmpi.so.40"), expected);
                assert_eq!(paths(&cache, "mpi.so.40"), [] as [PathBuf; 0]);
                assert_eq!(paths(&cache[..60], "libmpi.so.40"), [] as [PathBuf; 0]);
            }
        }
    }
}
