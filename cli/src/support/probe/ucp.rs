//! The child of `--probe`: it loads UCX, and tells on standard output how far it got.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::io::Write;
use std::process::ExitCode;
use std::ptr::{null, null_mut};

use libloading::Library;

use super::MARK;

type Handle = *mut c_void;
/// `ucs_status_t`, a packed enumeration.
type Status = i8;
/// Each of UCP's parameter structures starts with a mask of the fields that are set, and UCX reads
/// no others.
type Parameters = [u64; 32];

type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
type StatusString = unsafe extern "C" fn(i32) -> *const c_char;
type ConfigRead = unsafe extern "C" fn(*const c_char, *const c_char, *mut Handle) -> Status;
type Init = unsafe extern "C" fn(c_uint, c_uint, *const Parameters, Handle, *mut Handle) -> Status;
type PrintInfo = unsafe extern "C" fn(Handle, *mut libc::FILE);
/// Makes something in a context.
type Create = unsafe extern "C" fn(Handle, *const Parameters, *mut Handle) -> Status;

const PARAM_FIELD_FEATURES: u64 = 1;
const FEATURE_TAG: u64 = 1;
const FEATURE_RMA: u64 = 2;
const MEM_MAP_FIELDS_ADDRESS_AND_LENGTH: u64 = 3;
const BUFFER: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
enum UcpError {
    #[error(transparent)]
    Loader(#[from] libloading::Error),
    /// In UCX's own words.
    #[error("{0}")]
    Status(String),
}

fn parameters(fields: &[u64]) -> Parameters {
    std::array::from_fn(|index| fields.get(index).copied().unwrap_or(0))
}

fn say(what: &str) {
    let _ = writeln!(std::io::stdout(), "\n{MARK}{what}");
}

pub fn main() -> ExitCode {
    say("stage loading the library");
    // SAFETY: loading UCX runs its constructors. This process exists to find out what they do.
    let result = match unsafe { Library::new("libucp.so.0") } {
        Ok(library) => exercise(Box::leak(Box::new(library))).map(|()| "done"),
        // The loader tells in no other way that it is this file which is missing.
        Err(error) if error.to_string().starts_with("libucp.so.0: cannot open") => Ok("absent"),
        Err(error) => Err(error.into()),
    };
    match result {
        Ok(ending) => say(ending),
        Err(why) => say(&format!("failed {why}")),
    }
    // SAFETY: flushing every C stream takes no pointer, and `_exit` is always safe. UCX's own
    // teardown is left out, since it can hang where the job would have run.
    unsafe {
        libc::fflush(null_mut());
        libc::_exit(0)
    }
}

fn check(status: Status, describe: StatusString) -> Result<(), UcpError> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: it returns a static string for any value.
    let words = unsafe { CStr::from_ptr(describe(status.into())) };
    Err(UcpError::Status(words.to_string_lossy().into_owned()))
}

fn exercise(library: &'static Library) -> Result<(), UcpError> {
    macro_rules! function {
        ($name:literal: $signature:ty) => {
            // SAFETY: the signature is that of ucp.h, whose ABI has been stable since UCX 1.0.
            *unsafe { library.get::<$signature>($name) }?
        };
    }
    let version = function!(b"ucp_get_version": GetVersion);
    let describe = function!(b"ucs_status_string": StatusString);
    let read = function!(b"ucp_config_read": ConfigRead);
    let init = function!(b"ucp_init_version": Init);
    let print = function!(b"ucp_context_print_info": PrintInfo);
    let create = function!(b"ucp_worker_create": Create);
    let map = function!(b"ucp_mem_map": Create);

    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: three valid places to write.
    unsafe { version(&raw mut major, &raw mut minor, &raw mut patch) };
    say(&format!("version {major}.{minor}.{patch}"));

    say("stage opening a context");
    let (mut config, mut context, mut worker, mut memory) =
        (null_mut(), null_mut(), null_mut(), null_mut());
    // SAFETY: both names may be null, and the handle is a valid place to write.
    let status = unsafe { read(null(), null(), &raw mut config) };
    check(status, describe)?;
    let features = parameters(&[PARAM_FIELD_FEATURES, FEATURE_TAG | FEATURE_RMA]);
    // SAFETY: the parameters and the configuration are valid, and the version is the library's own.
    let status = unsafe { init(major, minor, &raw const features, config, &raw mut context) };
    check(status, describe)?;
    // SAFETY: the context is open, and the stream is checked and then left open, since it
    // shares descriptor 1.
    unsafe {
        let stream = libc::fdopen(libc::STDOUT_FILENO, c"w".as_ptr());
        if !stream.is_null() {
            print(context, stream);
            libc::fflush(stream);
        }
    }

    say("stage creating a worker");
    // SAFETY: the context is open, and an empty mask asks for the defaults.
    let status = unsafe { create(context, &parameters(&[]), &raw mut worker) };
    check(status, describe)?;

    say("stage registering memory");
    let buffer = Vec::leak(vec![1u8; BUFFER]);
    let region = parameters(&[
        MEM_MAP_FIELDS_ADDRESS_AND_LENGTH,
        buffer.as_mut_ptr() as u64,
        BUFFER as u64,
    ]);
    // SAFETY: the buffer is never freed, so it outlives its registration.
    let status = unsafe { map(context, &raw const region, &raw mut memory) };
    check(status, describe)
}
