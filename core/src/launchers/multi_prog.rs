//! The file of srun's `--multi-prog`.

use std::ffi::OsString;

/// srun takes no longer one.
const MAX_FILE: usize = 60_000;
const MAX_COMMANDS: usize = 16;

/// The different commands that it gives the tasks, each with `arguments` added, and with `unknown`
/// for a task's own number. `None` if it has too many, or quoting.
pub(crate) fn commands(
    file: &str,
    arguments: &[OsString],
    unknown: char,
) -> Option<Vec<Vec<OsString>>> {
    if file.len() > MAX_FILE {
        return None;
    }
    let unknown = unknown.to_string();
    let mut commands = Vec::new();
    for line in file.lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.contains(['\'', '"', '\\', '#']) {
            return None;
        }
        let line = line.replace("%t", &unknown).replace("%o", &unknown);
        let mut command: Vec<_> = line.split_whitespace().skip(1).map(Into::into).collect();
        command.first()?;
        command.extend_from_slice(arguments);
        if !commands.contains(&command) {
            commands.push(command);
        }
        if commands.len() > MAX_COMMANDS {
            return None;
        }
    }
    Some(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_different_command_is_listed_once() {
        let read = |file: &str| {
            let all = commands(file, &["x".into()], '?')?;
            let lines: Vec<_> = all.iter().map(|words| words.join(" ".as_ref())).collect();
            lines.join("|".as_ref()).into_string().ok()
        };
        let file = "# ranks\r\n0 ./a\r\n\r\n 1-3\tenv X=%t b\n4,5 ./a\n";
        assert_eq!(read(file).as_deref(), Some("./a x|env X=? b x"));
        let many: String = (0..99).map(|rank| format!("{rank} a {rank}\n")).collect();
        for file in ["0", "* sh -c 'a; b'", &many] {
            assert_eq!(read(file), None, "{file}");
        }
    }
}
