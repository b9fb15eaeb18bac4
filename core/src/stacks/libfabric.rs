//! libfabric, through which Intel MPI talks, and other MPIs may.

use super::{Flaw, OnTcp, Stack, Stacks};
use crate::model::observation::{Likelihood, Usage};
use crate::model::text::quote;

/// Intel MPI fails if either leaves it no provider.
const PROVIDERS: [&str; 2] = ["FI_PROVIDER", "I_MPI_OFI_PROVIDER"];
const TCP_INTERFACE: &str = "FI_TCP_IFACE";
const VERBS_INTERFACE: &str = "FI_VERBS_IFACE";
/// Providers that need an adapter. `mlx`, `ucx` and `psm3` can be made to work without one.
const OF_ADAPTERS: &str = "cxi efa gni opx psm psm2 usnic verbs";
const OF_ONE_NODE: &str = "shm sm2";

pub(super) struct Libfabric;

impl Stack for Libfabric {
    fn name(&self) -> &'static str {
        "libfabric"
    }

    fn owns(&self, library: &str) -> bool {
        library == "libfabric"
    }

    fn usage(&self, stacks: &Stacks<'_>) -> Usage {
        stacks.libfabric_usage()
    }

    fn is_told_to_use_tcp(&self, stacks: &Stacks<'_>) -> bool {
        let mut lists = PROVIDERS.iter().filter_map(|name| stacks.env().text(name));
        lists.any(|list| names_only(&list, &["tcp sockets net", OF_ONE_NODE]))
    }

    fn why_on_tcp(&self, stacks: &Stacks<'_>) -> Option<OnTcp> {
        (self.usage(stacks) == Usage::Seen).then_some(OnTcp {
            why: "libfabric has chosen no provider for the adapter",
            advice: "set FI_PROVIDER to one that `srun fi_info -l` lists for it, such as verbs",
        })
    }

    fn device_flaws(&self, stacks: &Stacks<'_>) -> Vec<Flaw> {
        let flaws = [self.flaw_of_tcp(stacks), self.flaw_of_verbs(stacks)];
        flaws.into_iter().flatten().collect()
    }

    fn transport_flaw(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        PROVIDERS
            .iter()
            .find_map(|variable| self.flaw_of_providers(stacks, variable))
    }
}

impl Libfabric {
    fn flaw_of_providers(&self, stacks: &Stacks<'_>, variable: &str) -> Option<Flaw> {
        let list = stacks.env().text(variable)?;
        let needs_an_adapter = names_only(&list, &[OF_ADAPTERS]);
        let stays_here =
            stacks.workload.spans_nodes() && names_only(&list, &[OF_ADAPTERS, OF_ONE_NODE]);
        let is_local = names_only(&list, &[OF_ONE_NODE]);
        if !(needs_an_adapter || stays_here) || !(is_local || stacks.node.lacks_a_fabric()) {
            return None;
        }
        let effect = match needs_an_adapter {
            true => "leaves libfabric no provider, since there is no adapter",
            false if stacks.crosses_nodes() => "prevents libfabric from reaching the other nodes",
            false => return None,
        };
        let is_another_mpis = stacks.mpi().is_some_and(|mpi| mpi.name() != "Intel MPI");
        if variable.starts_with("I_MPI_") && is_another_mpis {
            return None;
        }
        Some(Flaw {
            what: format!("{variable}={} {effect}", quote(&*list)),
            variable: Some(variable.into()),
            advice: format!(
                "unset {variable}, or name a provider that `fi_info -l` lists on every node"
            ),
            likelihood: Likelihood::Certain,
            usage: self.usage(stacks),
            varies_by_node: !is_local,
            may_crash: true,
        })
    }

    /// It is one name, never a list. Most releases pass over one that matches nothing.
    fn flaw_of_tcp(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        let name = stacks.env().text(TCP_INTERFACE)?;
        if !stacks.workload.spans_nodes() || !stacks.node.lacks_a_fabric() {
            return None;
        }
        let (likelihood, effect) = match &*name {
            "lo" if stacks.crosses_nodes() => {
                (Likelihood::Likely, "leaves libfabric only loopback")
            }
            name if matches_none(stacks, name) => (Likelihood::Risky, "names no interface"),
            _ => return None,
        };
        let usage = self.usage(stacks);
        Some(Flaw::of_devices(
            TCP_INTERFACE,
            &name,
            effect,
            likelihood,
            usage,
        ))
    }

    fn flaw_of_verbs(&self, stacks: &Stacks<'_>) -> Option<Flaw> {
        let list = stacks.env().text(VERBS_INTERFACE)?;
        let is_unmatched = list.split(',').all(|name| matches_none(stacks, name));
        if !is_unmatched || !stacks.workload.spans_nodes() || stacks.node.adapters().is_empty() {
            return None;
        }
        let effect = "names no IP interface, such as ib0, so libfabric cannot connect over verbs";
        let usage = self.usage(stacks);
        Some(Flaw::of_devices(
            VERBS_INTERFACE,
            &list,
            effect,
            Likelihood::Likely,
            usage,
        ))
    }
}

/// Some releases take a name as a prefix.
fn matches_none(stacks: &Stacks<'_>, name: &str) -> bool {
    let interfaces = stacks.node.all_interfaces();
    interfaces.is_some_and(|all| !all.iter().any(|one| one.name.starts_with(name)))
}

/// Whether a list selects only providers of these kinds. In `verbs;ofi_rxm` the first is the one
/// that talks. A negated list selects others too.
pub(super) fn names_only(list: &str, kinds: &[&str]) -> bool {
    let is_among = |item: &str| {
        let name = item.split(';').next().unwrap_or_default();
        let mut known = kinds.iter().flat_map(|kind| kind.split(' '));
        known.any(|known| known.eq_ignore_ascii_case(name))
    };
    list.split(',').all(is_among)
}
