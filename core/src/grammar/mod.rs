//! Other programs' little languages. Each list of devices has its own rules, and they differ in ways that matter.

pub(crate) mod exercise;
pub(crate) mod nccl;
pub(crate) mod ompi;
#[cfg(test)]
mod properties;
pub(crate) mod srun;
pub(crate) mod ucx;

/// The value of `key` in a file of `key = value` lines. The last one counts, as in UCX and Open MPI.
pub(crate) fn value_in_file<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.trim_start_matches('\u{feff}')
        .lines()
        .rev()
        .find_map(|line| {
            let line = line.trim();
            let rest = match line.strip_prefix("--mca").or(line.strip_prefix("-mca")) {
                Some(rest) => rest
                    .trim_start()
                    .strip_prefix(key)?
                    .strip_prefix([' ', '\t'])?,
                None => line.strip_prefix(key)?.trim_start().strip_prefix('=')?,
            };
            Some(rest.split(" #").next()?.trim().trim_matches(['"', '\'']))
        })
}

#[cfg(test)]
mod tests {
    use super::value_in_file;

    #[test]
    fn parameter_files_read_as_people_save_them() {
        let text = "\u{feff}pml = ob1\r\n# btl = tcp\r\npml_ucx_tls=any # why\r\n\tpml\t=\t\"^ucx\"\r\n--mca osc sm\n";
        assert_eq!(value_in_file(text, "pml"), Some("^ucx"));
        assert_eq!(value_in_file(text, "pml_ucx_tls"), Some("any"));
        assert_eq!(value_in_file(text, "osc"), Some("sm"));
        assert_eq!(value_in_file(text, "btl"), None);
    }
}
