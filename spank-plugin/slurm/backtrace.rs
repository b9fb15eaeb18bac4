//! Keeps the standard library's backtrace printer out of the plugin.
//!
//! No panic of ours prints a backtrace, yet the printer's readers of DWARF and zlib would be a sixth
//! of the file, mapped into every slurmstepd. All of it hangs on one function of the unwinder. With
//! this empty one in its place, the optimiser drops the rest. Unwinding does not use it.

use std::ffi::{c_int, c_void};

/// `_URC_END_OF_STACK`.
const END_OF_STACK: c_int = 5;

// It must not be exported, where it could stand in for another library's.
std::arch::global_asm!(".hidden _Unwind_Backtrace");

// SAFETY: It has the signature of the function that it replaces, and only this library calls it.
#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace(_each_frame: *const c_void, _data: *mut c_void) -> c_int {
    END_OF_STACK
}
