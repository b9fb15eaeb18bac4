//! `no-internet`, which shows once a download has failed.

use super::catalogue::Manual;
use crate::model::finding::Scope;
use crate::model::signature::{Form, Signature};

pub(super) const MANUAL: Manual = Manual {
    title: "The job could not reach a server on the internet",
    scope: Scope::Job,
    cause: "Many sites give compute nodes no way to the internet, or only one through a proxy. A program that \
        downloads a model, data or a package then fails, though it works on the login node. An outage gives the \
        same errors.",
    user: "download it beforehand on a login node and give the job the local path, or use the site's proxy",
    admin: "document whether compute nodes can reach the internet, and through which proxy",
    confirm: "srun --label curl -sI --max-time 10 https://HOST",
    by_stack: &[],
};

const HOST: Form = Form::new("the job could not connect to {host}")
    .confirm("srun --label curl -sI --max-time 10 https://{host}");

const HUB: Form = Form::new("the job could not reach the Hugging Face Hub, and the files are not in its cache")
    .user(
        "download them on a login node with the same HF_HOME, then set HF_HUB_OFFLINE=1 in the job; or use the \
        site's proxy",
    );

const WANDB: Form = Form::new("the job could not reach Weights & Biases")
    .user("set WANDB_MODE=offline in the job, and run `wandb sync` on a login node afterwards");

/// The server or a proxy has answered, so there is a way to it.
const ANSWERED: &[&str] = &[
    "401 Client Error",
    "403 Client Error",
    "404 Client Error",
    "429 Client Error",
];

pub(super) const SIGNATURES: &[Signature] = &[
    // urllib3. A job's own servers rarely listen on the port of HTTPS
    Signature::symptom("HTTPSConnectionPool(host='{host}', port=443): Max retries exceeded")
        .unless(&[
            "(Caused by SSLError",
            "(Caused by ProxyError",
            "(Caused by ResponseError",
        ])
        .means(&HOST),
    Signature::symptom("<urlopen error [Errno 101] Network is unreachable"),
    Signature::symptom("<urlopen error [Errno -2] Name or service not known"),
    Signature::symptom("<urlopen error [Errno -3] Temporary failure in name resolution"),
    Signature::symptom("<urlopen error [Errno 110] Connection timed out"),
    // Hugging Face and Weights & Biases
    Signature::cause("We couldn't connect to 'https://huggingface.co'")
        .unless(ANSWERED)
        .means(&HUB),
    Signature::symptom("LocalEntryNotFoundError")
        .unless(ANSWERED)
        .means(&HUB),
    Signature::symptom("ConnectionError: Couldn't reach")
        .unless(ANSWERED)
        .means(&HUB),
    Signature::symptom("Network error (Connect*entering retry loop").means(&WANDB),
    Signature::symptom("Network is unreachable' thrown while requesting").means(&HUB),
    // pip, conda, curl, git, wget and Apptainer
    Signature::symptom("after connection broken by 'NewConnectionError")
        .with(&["No matching distribution found for"]),
    Signature::symptom("HTTP 000 CONNECTION FAILED for url"),
    Signature::symptom("Could not resolve host: {host}").means(&HOST),
    Signature::symptom("Failed to connect to {host} port 443").means(&HOST),
    Signature::symptom("wget: unable to resolve host address {host}").means(&HOST),
    Signature::symptom(":443... failed: Network is unreachable"),
    Signature::symptom(":443... failed: Connection timed out"),
    Signature::symptom("dial tcp {_}:443: i/o timeout"),
    Signature::symptom("dial tcp {_}:443: connect: network is unreachable"),
];
