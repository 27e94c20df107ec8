//! Ingesting from Rust.

use lance_nd::Table;
use lance_nd::ingest::{IngestOptions, Key, OnDuplicate, ingest};

/// A classic file with one scalar, the int32 `n`, as the format's specification lays it out.
fn file_with(n: u32) -> Vec<u8> {
    let (magic, name) = (*b"CDF\x01", *b"n\0\0\0");
    let header = [
        0,
        0,
        0,
        0,
        0,
        11,
        1,
        1,
        u32::from_be_bytes(name),
        0,
        0,
        0,
        4,
        4,
        64,
    ];
    let words = header.into_iter().chain([n]).flat_map(u32::to_be_bytes);
    magic.into_iter().chain(words).collect()
}

#[tokio::test]
async fn a_folder_becomes_a_table() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    for (name, n) in [("D1.nc", 1), ("R1.nc", 10), ("R2.nc", 100), ("meta.nc", 0)] {
        std::fs::write(folder.path().join(name), file_with(n))?;
    }
    std::fs::write(folder.path().join("R3.nc"), &file_with(0)[..66])?;
    let dac = folder.path().to_string_lossy();
    let uri = format!("{dac}/argo.lance");

    let mut options = IngestOptions::default();
    options.include = vec!["[RD]*.nc".into()];
    options.key = Key::Pattern("^[RD](.*)".into());
    options.on_duplicate = OnDuplicate::First;
    let report = ingest([dac], uri.as_str(), options).await?;
    for (path, reason) in &report.failed {
        eprintln!("failed: {path}: {reason}");
    }

    assert_eq!(
        (report.added, report.skipped, report.version),
        (2, 2, Some(1))
    );
    let reasons = Vec::from_iter(report.failed.values());
    assert_eq!(
        reasons,
        ["the NetCDF file is truncated: it has 66 of 68 bytes"]
    );
    let sources = Table::open(uri).await?.sources().await?;
    assert_eq!(
        Vec::from_iter(sources.iter().map(|it| &it.0)),
        ["1.nc", "2.nc"]
    );
    Ok(())
}
