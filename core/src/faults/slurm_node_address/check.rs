//! The check for `slurm-node-address` before a launch.

use std::net::IpAddr;

use crate::host::Resolution;
use crate::model::finding::{FixKind, Observation, Outlook, Usage};
use crate::model::hostlist::{Hostlist, fold};
use crate::model::text::{escape, quote};
use crate::{Host, Repair, Scope};

pub(super) const DESCRIPTION: &str = "srun checks up to 16 of the job's nodes, and all of them once one is bad. A bad entry that the step needs \
    is pointed at the node's name if that resolves, or else at the controller's NodeAddr. Otherwise the step is \
    refused at once. From Slurm 23.11, cloud nodes' addresses come signed from the controller; they are \
    checked, and cannot be repaired.";

/// How many nodes a healthy launch looks at.
const SAMPLE: u64 = 16;

/// The address families that Slurm's configuration allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Families {
    /// The default.
    V4,
    /// `EnableIPv6` and `DisableIPv4`.
    V6,
    /// `EnableIPv6`.
    Both,
}

impl Families {
    pub(crate) fn allow(self, address: IpAddr) -> bool {
        self == Self::Both || (self == Self::V4) == address.is_ipv4()
    }
}

/// What srun's table holds for a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A name or an address, which srun will resolve.
    Text(String),
    /// An address that the controller sent ready-made, and that is empty.
    Empty,
    /// Nothing.
    Missing,
    /// Its address comes with the step, past the table.
    Dynamic,
    /// A ready-made address that is good, or an entry that cannot be read.
    Trusted,
}

/// The controller's record of a step.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Its nodes.
    pub nodes: Hostlist,
    /// Those for which the step carries an empty address.
    pub unaddressed: Vec<String>,
}

/// srun's table, and the controller behind it.
pub trait AddressBook {
    /// Costs no request, and no look-up.
    fn entry(&self, node: &str) -> Entry;
    /// Costs one request.
    fn layout(&self) -> Option<Layout>;
    /// Each node's NodeAddr, as the controller has it. Costs requests.
    fn node_addresses(&self, nodes: &[&str]) -> Vec<Option<String>>;
}

/// What srun knows about its step without asking.
#[derive(Clone, Debug)]
pub struct StepFacts {
    /// The job's nodes, of which the step may use only some.
    pub candidates: Hostlist,
    /// The step uses all of them.
    pub uses_all: bool,
    /// `TreeWidth`: srun contacts no more nodes than this, and they forward to the rest.
    pub tree_width: u64,
    /// Messages follow the network's topology, so srun may contact fewer.
    pub routed: bool,
    /// The step's daemons contact one another.
    pub pmix: bool,
    /// The families that Slurm would resolve a name in.
    pub families: Families,
    /// This Slurm can add a node to its table.
    pub can_add: bool,
    /// The `ClusterName` that srun read.
    pub cluster: String,
}

struct Bad {
    node: String,
    entry: Entry,
    /// The name service may yet answer.
    in_doubt: bool,
}

pub(crate) fn in_srun(host: &Host, book: &dyn AddressBook, step: &StepFacts) -> Vec<Observation> {
    let flaw = |node: String| {
        let entry = book.entry(&node);
        let in_doubt = match &entry {
            Entry::Trusted => return None,
            Entry::Text(text) => match host.resolve(text, step.families) {
                Resolution::Found(_) => return None,
                resolution => resolution == Resolution::Unknown,
            },
            _ => false,
        };
        Some(Bad {
            node,
            entry,
            in_doubt,
        })
    };
    let Some(first) = step.candidates.sample(SAMPLE).find_map(flaw) else {
        return vec![];
    };
    let known = (step.uses_all && first.entry != Entry::Dynamic).then(|| Layout {
        nodes: step.candidates.clone(),
        unaddressed: vec![],
    });
    let Some(layout) = known.or_else(|| book.layout()) else {
        log::info!(
            "{} may have no address, and the controller did not say which nodes the step uses",
            quote(&first.node)
        );
        return vec![];
    };
    // One dynamic node takes the whole step past the table.
    if layout
        .nodes
        .iter()
        .any(|node| book.entry(&node) == Entry::Dynamic)
    {
        let message = "the controller has no address for it, so the step carries an empty one (address family 0)";
        let unaddressed: Vec<_> = layout
            .unaddressed
            .iter()
            .filter(|node| layout.nodes.contains(node))
            .collect();
        let admin = "make the name resolve on the controller, or run scontrol update NodeName=NODE NodeAddr=ADDRESS";
        return (!unaddressed.is_empty())
            .then(|| observe(&unaddressed, Outlook::Certain, message.into(), admin))
            .into_iter()
            .collect();
    }
    let bad: Vec<_> = layout.nodes.iter().filter_map(flaw).collect();
    judge(host, book, step, &layout.nodes, &bad)
}

fn judge(
    host: &Host,
    book: &dyn AddressBook,
    step: &StepFacts,
    nodes: &Hostlist,
    bad: &[Bad],
) -> Vec<Observation> {
    let resolves = |text: &str| matches!(host.resolve(text, step.families), Resolution::Found(_));
    let editable = |bad: &Bad| bad.entry != Entry::Missing || step.can_add;
    let is_own_name = |bad: &Bad| matches!(&bad.entry, Entry::Text(text) if *text == bad.node);
    let (by_name, rest): (Vec<_>, Vec<_>) = bad
        .iter()
        .partition(|bad| editable(bad) && !is_own_name(bad) && resolves(&bad.node));
    let mut cured: Vec<_> = by_name
        .into_iter()
        .map(|bad| (bad, bad.node.clone()))
        .collect();

    // An address that only srun has is no help to a slurmd that forwards, or to PMIx, which would hang.
    let routed = step.routed && nodes.len() > 1;
    let wide = nodes.len() > step.tree_width || routed;
    let obstacle = match () {
        () if routed => Some("the launch is routed by topology"),
        () if wide => Some("the step is wider than TreeWidth"),
        () if step.pmix && nodes.len() > 1 => Some("PMIx needs the nodes to find each other"),
        () => None,
    };
    let names: Vec<_> = rest.iter().map(|bad| bad.node.as_str()).collect();
    let mut addresses = if obstacle.is_none() && !names.is_empty() {
        book.node_addresses(&names)
    } else {
        vec![]
    }
    .into_iter();
    let mut left = Vec::new();
    for bad in rest {
        match addresses
            .next()
            .flatten()
            .filter(|address| editable(bad) && resolves(address))
        {
            Some(address) => cured.push((bad, address)),
            None => left.push(bad),
        }
    }

    let mut found = Vec::new();
    if let Some((example, address)) = cured.first() {
        let (cause, admin) = cause(host, step, example);
        let seen = observe(
            &cured.iter().map(|(bad, _)| &bad.node).collect::<Vec<_>>(),
            Outlook::Certain,
            cause,
            &admin,
        );
        let repairs = cured.iter().map(|(bad, address)| Repair::SetNodeAddress {
            node: bad.node.clone(),
            address: address.clone(),
        });
        found.push(seen.fix(
            FixKind::Complete,
            format!("gave srun the address {}", quote(address)),
            repairs.collect(),
        ));
    }
    if let Some(example) = left.first() {
        let (mut cause, admin) = cause(host, step, example);
        cause
            .extend(obstacle.map(|obstacle| {
                format!("; an address for srun alone would not do, as {obstacle}")
            }));
        // Of a wide step, srun is sure to contact only the first node; the rest may be reached through others.
        let contacted = |bad: &&&Bad| !wide || nodes.get(0).is_some_and(|first| first == bad.node);
        let mut seen = observe(
            &left.iter().map(|bad| &bad.node).collect::<Vec<_>>(),
            Outlook::Certain,
            cause,
            &admin,
        );
        match left.iter().filter(contacted).map(|bad| bad.in_doubt).min() {
            None => (seen.outlook, seen.usage) = (Outlook::Risky, Usage::Opaque),
            Some(true) => seen.outlook = Outlook::Likely,
            Some(false) => {}
        }
        found.push(seen);
    }
    found
}

fn observe(nodes: &[&String], outlook: Outlook, message: String, admin: &str) -> Observation {
    let nodes = escape(fold(nodes).as_bytes(), 200);
    let seen = Observation::new(Scope::Site, outlook, Usage::Seen, message)
        .remedy(format!("resubmit with --exclude={nodes}"), admin);
    Observation {
        nodes: Some(nodes),
        ..seen
    }
}

/// The cause, and the administrator's cure.
fn cause(host: &Host, step: &StepFacts, bad: &Bad) -> (String, String) {
    let (node, here) = (quote(&bad.node), quote(host.short_name()));
    let Entry::Text(text) = &bad.entry else {
        return match bad.entry {
            Entry::Empty => (
                format!(
                    "the controller sent an empty address (family 0) for {node}, as it does when srun's ClusterName ({}) is not its own",
                    quote(&step.cluster)
                ),
                format!(
                    "give {here} the controller's ClusterName, and make {node} resolve on the controller"
                ),
            ),
            _ => (
                format!("{node} is not in the slurm.conf of {here}"),
                format!("give {here} the controller's slurm.conf"),
            ),
        };
    };
    let name = quote(text);
    match (host.resolve(text, Families::Both), step.families) {
        (Resolution::Found(_), Families::V4) => (
            format!("{name} has only an IPv6 address on {here}, and Slurm's EnableIPv6 is off"),
            format!("give {name} an IPv4 address, or set CommunicationParameters=EnableIPv6"),
        ),
        (Resolution::Found(_), Families::V6) => (
            format!("{name} has only an IPv4 address on {here}, and Slurm's DisableIPv4 is on"),
            format!("give {name} an IPv6 address"),
        ),
        _ => (
            format!(
                "the name {name} does not resolve on {here} ({})",
                if bad.in_doubt {
                    "no answer"
                } else {
                    "no such name"
                }
            ),
            format!("add {name} to DNS or to /etc/hosts on every host, or set the node's NodeAddr"),
        ),
    }
}
