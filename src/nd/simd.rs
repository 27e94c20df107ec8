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

/// The highest bit of each byte, the first in the lowest place. Compilers do not find this instruction.
#[inline(always)]
pub(crate) fn top_bits(bytes: &[u8; 64]) -> u64 {
    let mut bits = 0;
    #[cfg(target_arch = "x86_64")]
    for (index, sixteen) in bytes.as_chunks::<16>().0.iter().enumerate() {
        // SAFETY: every such processor has SSE2.
        let own = unsafe { std::arch::x86_64::_mm_movemask_epi8(bytemuck::cast(*sixteen)) };
        bits |= (own as u64) << (16 * index);
    }
    #[cfg(not(target_arch = "x86_64"))]
    for (index, eight) in bytes.as_chunks::<8>().0.iter().enumerate() {
        // The product gathers the low bit of each byte in the top byte.
        let low = u64::from_le_bytes(*eight) >> 7 & 0x0101_0101_0101_0101;
        bits |= low.wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index);
    }
    bits
}
