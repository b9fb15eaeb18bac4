//! `UCX_TLS` and `UCX_NET_DEVICES`.

/// A UCX release's minor number: 13 for 1.13.1. `None` where it is not known.
pub(crate) type Release = Option<u32>;

const VERBS: [&str; 7] = [
    "rc_verbs", "rc_mlx5", "dc_mlx5", "ud_verbs", "ud_mlx5", "gga_mlx5", "srd",
];
const SHARED_MEMORY: [&str; 5] = ["posix", "sysv", "xpmem", "knem", "cma"];
/// Known to reach no other node.
const LOCAL: &str = "self posix sysv xpmem knem cma cuda cuda_copy cuda_ipc gdr_copy rocm \
    rocm_copy rocm_ipc rocm_gdr ze ze_copy ze_ipc ze_gdr gaudi gaudi_gdr cm rdmacm sockcm";
const GPU_PREFIXES: [&str; 5] = ["cuda", "gdr", "rocm", "ze", "gaudi"];
const MAX_ITEMS: usize = 128;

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

fn is_local(name: &str) -> bool {
    matches!(name, "sm" | "shm" | "mm") || LOCAL.split(' ').any(|local| local == name)
}

fn is_for_gpus(name: &str) -> bool {
    GPU_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A known name in the wrong case, or with a stray blank or caret, counts as known.
fn is_known(item: &str) -> bool {
    let bare = item
        .trim()
        .trim_start_matches(['\\', '^'])
        .trim_end_matches(":aux");
    let name = bare.to_ascii_lowercase();
    matches!(name.as_str(), "tcp" | "all")
        || is_local(&name)
        || VERBS.contains(&name.as_str())
        || !expansion(&name).is_empty()
}

/// After a backslash, an item is no alias.
fn names(item: &str, transport: &str) -> bool {
    match item.strip_prefix('\\') {
        Some(exact) => exact == transport,
        None => item == transport || expansion(item).contains(&transport),
    }
}

fn is_bare_rc(item: &str) -> bool {
    matches!(item.trim_start_matches('\\'), "rc_verbs" | "rc_mlx5")
}

fn items(list: &str) -> Vec<String> {
    let items = list.split(',').filter(|item| !item.is_empty());
    items.take(MAX_ITEMS).map(String::from).collect()
}

/// A value of `UCX_TLS`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Transports {
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Transports {
    /// Blanks are part of a name, as they are for UCX.
    pub fn parse(value: &str, release: Release) -> Self {
        // Up to 1.10 there is no negation, and `all` may stand among other names.
        if release.is_some_and(|minor| minor <= 10) {
            if value.split(',').any(|item| item == "all") {
                return Self::All;
            }
            return Self::Only(items(value));
        }
        if value == "all" || value == "^all" {
            return Self::All;
        }
        match value.strip_prefix('^') {
            Some(list) => Self::Except(items(list)),
            None => Self::Only(items(value)),
        }
    }

    /// Whether a transport may carry data.
    pub fn allow(&self, transport: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(items) => items.iter().any(|item| names(item, transport)),
            Self::Except(items) => !items.iter().any(|item| names(item, transport)),
        }
    }

    /// The items of a list that is not negated.
    fn asked_for(&self) -> impl Iterator<Item = &str> + Clone {
        let items: &[String] = match self {
            Self::Only(items) => items,
            Self::All | Self::Except(_) => &[],
        };
        items.iter().map(String::as_str)
    }

    /// Whether any transport of an RDMA adapter is allowed; `mlx5` adds those that only its driver has.
    pub fn allow_verbs(&self, mlx5: bool) -> bool {
        VERBS
            .iter()
            .any(|transport| (mlx5 || !transport.ends_with("mlx5")) && self.allow(transport))
    }

    /// Whether `rc_verbs` or `rc_mlx5` is named bare, with nothing that could set up its connections.
    pub fn lack_a_helper(&self) -> bool {
        self.asked_for().any(is_bare_rc)
            && self
                .asked_for()
                .all(|item| is_bare_rc(item) || is_local(item))
    }

    /// Whether anything is allowed that works without a network.
    pub fn allow_local(&self, gpu: bool) -> bool {
        self.allow("self")
            // cma and knem only copy memory, and can carry no message.
            || expansion("mm").iter().any(|transport| self.allow(transport))
            || (gpu && self.asked_for().any(is_for_gpus))
    }

    /// Whether it asks for a name that a newer or a vendor's UCX may know.
    pub fn has_unknown_name(&self) -> bool {
        !self.asked_for().all(is_known)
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
        if value.split(',').any(|item| item == "all") {
            return Self::default();
        }
        let list = Some(value.to_owned());
        Self { list, release }
    }

    /// Whether it selects `eth0` or `mlx5_0:1`. In an unknown release, whether any release would.
    pub fn allow(&self, device: &str) -> bool {
        let Some(list) = &self.list else { return true };
        match list.strip_prefix('^') {
            Some(denied) if self.is_at_least(21) => !self.lists(denied, device),
            _ => self.lists(list, device),
        }
    }

    fn is_at_least(&self, minor: u32) -> bool {
        self.release.is_none_or(|release| release >= minor)
    }

    fn lists(&self, list: &str, device: &str) -> bool {
        // From 1.21 an adapter's name stands for each of its ports.
        let adapter = device.split(':').next().filter(|_| self.is_at_least(21));
        let names = [device, adapter.unwrap_or(device)];
        list.split(',')
            .any(|item| names.iter().any(|name| self.matches(item, name)))
    }

    fn matches(&self, item: &str, name: &str) -> bool {
        item == name || (self.is_at_least(22) && in_range(item, name) == Some(true))
    }
}

/// `mlx5_[0-2]:1` against `mlx5_1:1`; `None` where the forms differ.
fn in_range(pattern: &str, name: &str) -> Option<bool> {
    let (before, rest) = pattern.split_once('[')?;
    let (range, after) = rest.split_once(']')?;
    let (first, last) = range.split_once('-')?;
    let number: u32 = name
        .strip_prefix(before)?
        .strip_suffix(after)?
        .parse()
        .ok()?;
    Some((first.parse().ok()?..=last.parse().ok()?).contains(&number))
}
