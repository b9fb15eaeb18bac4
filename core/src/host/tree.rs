//! A machine described as a directory, for unit tests.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use super::Host;

pub(crate) struct Tree(tempfile::TempDir);

impl Tree {
    /// With eth0, and nothing else.
    pub fn new() -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        tree.write("/sys/class/net/eth0/addresses", "10.0.0.1/24");
        tree
    }

    pub fn host(&self) -> Host {
        Host::rooted(self.0.path())
    }

    fn place(&self, path: &str) -> PathBuf {
        let file = self.0.path().join(path.trim_start_matches('/'));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        file
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.place(path), text).unwrap();
    }

    pub fn script(&self, path: &str, text: &str) {
        self.write(path, text);
        fs::set_permissions(self.place(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// One that anyone may write to.
    pub fn shared_directory(&self, path: &str) {
        fs::create_dir(self.place(path)).unwrap();
        fs::set_permissions(self.place(path), fs::Permissions::from_mode(0o1777)).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        symlink(target, self.place(path)).unwrap();
    }

    /// An ELF file that needs these others of the tree, and holds `text` as a string.
    pub fn elf(&self, path: &str, needs: &[&str], text: &str) {
        let name = path.rsplit('/').next().unwrap();
        self.write("/source.c", &format!("const char text[] = \"{text}\";"));
        let status = Command::new("cc")
            .args(["-shared", "-Wl,--no-as-needed", "-lc"])
            .arg(format!("-Wl,-soname,{name}"))
            .arg("-o")
            .arg(self.place(path))
            .arg(self.place("/source.c"))
            .args(needs.iter().map(|library| self.place(library)))
            .status();
        assert!(status.unwrap().success());
    }

    /// An adapter with one active port, whose verbs node anyone may open.
    pub fn adapter(&self, name: &str, node_type: &str) {
        let adapter = format!("/sys/class/infiniband/{name}");
        self.write(&format!("{adapter}/node_type"), node_type);
        self.write(&format!("{adapter}/ports/1/state"), "4: ACTIVE");
        self.write(&format!("/sys/class/infiniband_verbs/{name}/ibdev"), name);
        let node = format!("/dev/infiniband/{name}");
        self.write(&node, "");
        fs::set_permissions(self.place(&node), fs::Permissions::from_mode(0o666)).unwrap();
    }
}
