//! What the machine lets this process have.

use sysinfo::System;

/// The memory of the machine, or of the container if that has less.
pub(crate) fn memory_bytes() -> Option<usize> {
    let mut system = System::new();
    system.refresh_memory();
    // Asking for the container's limit would panic where the machine's memory is unknown.
    let machine = Some(system.total_memory()).filter(|bytes| *bytes > 0)?;
    let container = system.cgroup_limits().map(|limits| limits.total_memory);
    container.unwrap_or(machine).try_into().ok()
}

/// The limit that `ulimit -v` sets. An allocation beyond it would end the process.
#[cfg(feature = "netcdf")]
pub(crate) fn address_space() -> Option<u64> {
    #[cfg(all(unix, target_pointer_width = "64"))]
    {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the call only writes to `limit`.
        if unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) } == 0 {
            return Some(limit.rlim_cur);
        }
    }
    None
}
