//! A box in an array: a range along each axis.

use std::ops::Range;

/// The number of its elements, or `u64::MAX`.
pub fn count(region: &[Range<u64>]) -> u64 {
    let lengths = region.iter().map(|range| range.end - range.start);
    lengths.fold(1, u64::saturating_mul)
}

/// The stretches that it covers, in C order, where an element takes `width` and a step along each
/// axis its stride.
pub fn runs(
    region: &[Range<u64>],
    strides: &[u64],
    width: u64,
) -> impl Iterator<Item = Range<u64>> + use<> {
    let axes = region.iter().zip(strides);
    let first: u64 = axes.clone().map(|(range, step)| range.start * step).sum();
    let mut outer: Vec<_> = axes.map(|(it, step)| (it.end - it.start, *step)).collect();
    let mut length = width;
    while let Some((steps, _)) = outer.pop_if(|(_, stride)| *stride == length) {
        length *= steps;
    }
    let runs: u64 = match count(region) {
        0 => 0,
        _ => outer.iter().map(|(steps, _)| steps).product(),
    };
    (0..runs).map(move |mut number| {
        let mut start = first;
        for (steps, stride) in outer.iter().rev() {
            start += number % steps * stride;
            number /= steps;
        }
        start..start + length
    })
}
