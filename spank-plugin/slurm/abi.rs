//! The symbols that Slurm looks up, and the option callback. Every way in from C is here.
#![allow(non_upper_case_globals)]

use std::ffi::{c_char, c_int};

use super::{Spank, borrow, sys};
use crate::boundary::guard;
use crate::{Hook, dispatch, options};

/// Part of the names of the variables that carry our options, so queued jobs depend on it.
#[unsafe(no_mangle)]
static plugin_name: [u8; 10] = *b"ucx-check\0";
#[unsafe(no_mangle)]
static plugin_type: [u8; 6] = *b"spank\0";
#[unsafe(no_mangle)]
static plugin_version: u32 = sys::SLURM_VERSION_NUMBER;
#[unsafe(no_mangle)]
static spank_plugin_version: u32 = 1;

macro_rules! hooks {
    ($($symbol:ident => $hook:ident,)*) => {$(
        /// # Safety
        /// Only Slurm calls it, with a handle and `count` strings that are valid during the call.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol(handle: sys::spank_t, count: c_int, arguments: *mut *mut c_char) -> c_int {
            // SAFETY: the caller's promise, and the value does not outlive the call.
            let spank = unsafe { Spank::new(handle, count, arguments) };
            guard(Hook::$hook.name(), || dispatch(Hook::$hook, &spank));
            0
        }
    )*};
}

hooks! {
    slurm_spank_init => Init,
    slurm_spank_init_post_opt => InitPostOpt,
    slurm_spank_local_user_init => LocalUserInit,
    slurm_spank_task_init_privileged => TaskInitPrivileged,
    slurm_spank_task_init => TaskInit,
    slurm_spank_task_exit => TaskExit,
}

/// # Safety
/// Only Slurm calls it, with a value that is null or a string that is valid during the call.
pub(super) unsafe extern "C" fn option_given(
    index: c_int,
    value: *const c_char,
    remote: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let value = unsafe { borrow(value) };
    let take = || {
        options::take(
            usize::try_from(index).unwrap_or(usize::MAX),
            value.map(|v| v.to_string_lossy()).as_deref(),
            remote != 0,
        )
    };
    if guard("an option", take).unwrap_or(true) {
        0
    } else {
        -1
    }
}
