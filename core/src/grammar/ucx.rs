//! `UCX_TLS` and `UCX_NET_DEVICES`.

/// A UCX release's minor number: 13 for 1.13.1. `None` where it is not known.
pub(crate) type Release = Option<u32>;

const VERBS: [&str; 7] = [
    "rc_verbs", "rc_mlx5", "dc_mlx5", "ud_verbs", "ud_mlx5", "gga_mlx5", "srd",
];
const SHARED_MEMORY: [&str; 5] = ["posix", "sysv", "xpmem", "knem", "cma"];
/// Known to reach no other node.
const LOCAL: [&str; 23] = [
    "self",
    "posix",
    "sysv",
    "xpmem",
    "knem",
    "cma",
    "cuda",
    "cuda_copy",
    "cuda_ipc",
    "gdr_copy",
    "rocm",
    "rocm_copy",
    "rocm_ipc",
    "rocm_gdr",
    "ze",
    "ze_copy",
    "ze_ipc",
    "ze_gdr",
    "gaudi",
    "gaudi_gdr",
    "cm",
    "rdmacm",
    "sockcm",
];

/// The transports that an alias stands for, less those that only help to set up connections.
fn expansion(alias: &str) -> &'static [&'static str] {
    match alias {
        "mm" => &["posix", "sysv", "xpmem"],
        "sm" | "shm" => &SHARED_MEMORY,
        "ib" => &VERBS,
        "rc" => &["rc_verbs", "rc_mlx5"],
        "rc_v" => &["rc_verbs"],
        "rc_x" => &["rc_mlx5"],
        "ud" => &["ud_verbs", "ud_mlx5"],
        "ud_v" => &["ud_verbs"],
        "ud_x" => &["ud_mlx5"],
        "dc" | "dc_x" => &["dc_mlx5"],
        "gga" => &["gga_mlx5"],
        _ => &[],
    }
}

fn is_known(name: &str) -> bool {
    matches!(name, "tcp" | "all")
        || LOCAL.contains(&name)
        || VERBS.contains(&name)
        || !expansion(name).is_empty()
}

/// A value of `UCX_TLS`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Transports {
    #[default]
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Transports {
    /// Blanks are part of a name, as they are for UCX.
    pub fn parse(value: &str, release: Release) -> Self {
        let items = |list: &str| {
            list.split(',')
                .filter(|item| !item.is_empty())
                .take(128)
                .map(String::from)
                .collect()
        };
        let old = release.is_some_and(|minor| minor <= 10);
        match value.strip_prefix('^').filter(|_| !old) {
            _ if value == "all" || (old && value.split(',').any(|item| item == "all")) => Self::All,
            Some("all") => Self::All,
            Some(list) => Self::Except(items(list)),
            None => Self::Only(items(value)),
        }
    }

    /// Whether a transport may carry data.
    pub fn allow(&self, transport: &str) -> bool {
        let names = |item: &String| match item.strip_prefix('\\') {
            Some(exact) => exact == transport,
            None => item == transport || expansion(item).contains(&transport),
        };
        match self {
            Self::All => true,
            Self::Only(items) => items.iter().any(names),
            Self::Except(items) => !items.iter().any(names),
        }
    }

    /// Whether any transport of an RDMA adapter is allowed; `mlx5` adds those that only its driver has.
    pub fn allow_verbs(&self, mlx5: bool) -> bool {
        VERBS
            .iter()
            .any(|transport| (mlx5 || !transport.ends_with("mlx5")) && self.allow(transport))
    }

    /// Whether `rc_verbs` or `rc_mlx5` is named bare, with nothing that could set up its connections.
    pub fn lack_a_helper(&self) -> bool {
        let Self::Only(items) = self else {
            return false;
        };
        let bare = |item: &String| matches!(item.trim_start_matches('\\'), "rc_verbs" | "rc_mlx5");
        let local = |item: &String| {
            LOCAL.contains(&item.as_str()) || matches!(item.as_str(), "sm" | "shm" | "mm")
        };
        items.iter().any(bare) && items.iter().all(|item| bare(item) || local(item))
    }

    /// Whether anything is allowed that works without a network.
    pub fn allow_local(&self, gpu: bool) -> bool {
        let for_gpu = |item: &String| {
            ["cuda", "gdr", "rocm", "ze", "gaudi"]
                .iter()
                .any(|kind| item.starts_with(kind))
        };
        self.allow("self")
            // cma and knem only copy memory, and can carry no message.
            || expansion("mm").iter().any(|transport| self.allow(transport))
            || (gpu && matches!(self, Self::Only(items) if items.iter().any(for_gpu)))
    }

    /// Whether it asks for a name that a newer or a vendor's UCX may know. A known name in the wrong case, or with
    /// a stray blank or caret, is a slip and not such a name.
    pub fn has_unknown_name(&self) -> bool {
        let Self::Only(items) = self else {
            return false;
        };
        let tidy = |item: &String| {
            item.trim()
                .trim_start_matches(['\\', '^'])
                .trim_end_matches(":aux")
                .to_lowercase()
        };
        items.iter().any(|item| !is_known(&tidy(item)))
    }
}

/// A value of `UCX_NET_DEVICES`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Devices {
    /// `None` is `all`.
    list: Option<String>,
    release: Release,
}

impl Devices {
    pub fn parse(value: &str, release: Release) -> Self {
        Self {
            list: (!value.split(',').any(|item| item == "all")).then(|| value.to_owned()),
            release,
        }
    }

    /// Whether it selects `eth0` or `mlx5_0:1`. In an unknown release, whether any release would.
    pub fn allow(&self, device: &str) -> bool {
        let Some(list) = &self.list else { return true };
        let since = |minor| self.release.is_none_or(|release| release >= minor);
        let adapter = device.split_once(':').map(|(adapter, _)| adapter);
        let names = |item: &str| {
            let is = |name: &str| item == name || (since(22) && in_range(item, name));
            is(device) || (since(21) && adapter.is_some_and(is))
        };
        match list.strip_prefix('^').filter(|_| since(21)) {
            Some(denied) => !denied.split(',').any(names),
            None => list.split(',').any(names),
        }
    }
}

/// `mlx5_[0-2]:1` against `mlx5_1:1`.
fn in_range(pattern: &str, name: &str) -> bool {
    let test = || {
        let (before, rest) = pattern.split_once('[')?;
        let (range, after) = rest.split_once(']')?;
        let (first, last) = range.split_once('-')?;
        let number: u32 = name
            .strip_prefix(before)?
            .strip_suffix(after)?
            .parse()
            .ok()?;
        Some((first.parse().ok()?..=last.parse().ok()?).contains(&number))
    };
    test().unwrap_or(false)
}
