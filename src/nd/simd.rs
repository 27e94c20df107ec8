//! Runs a kernel with the widest vector instructions that the processor offers.

/// Calls `kernel`, compiled for AVX2 where the processor has it.
///
/// Only code that is inlined into `kernel` benefits, so mark the closure `#[inline(always)]`.
#[inline]
pub(crate) fn vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: the processor supports AVX2, as checked above.
        return unsafe { with_avx2(kernel) };
    }
    kernel()
}
