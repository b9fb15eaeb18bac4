//! `NCCL_SOCKET_IFNAME` and `NCCL_IB_HCA`: an optional `^`, an optional `=`, then `name[:port]` items.

/// Whether a list selects a device. Without `=`, names are prefixes: `mlx5_1` matches `mlx5_10` too.
pub(crate) fn selects(list: &str, name: &str, port: Option<&str>) -> bool {
    let (negated, list) = list
        .strip_prefix('^')
        .map_or((false, list), |rest| (true, rest));
    let (exact, list) = list
        .strip_prefix('=')
        .map_or((false, list), |rest| (true, rest));
    let mut items = list.split(',').filter(|item| !item.is_empty()).peekable();
    let matches = |item: &str| {
        let mut fields = item.split(':');
        let wanted = fields.next().unwrap_or_default();
        (if exact {
            name == wanted
        } else {
            name.starts_with(wanted)
        }) && fields
            .next()
            .zip(port)
            .is_none_or(|(wanted, port)| wanted.is_empty() || wanted == port)
    };
    (items.peek().is_none() || items.any(matches)) != negated
}
