//! What the footer of a data file says.
//!
//! A query uses few of the leaves of a wide file, and Lance's parser decodes and checks them all.
//! In a footer that a checksum shows to be as we wrote it, each is decoded when it is first used.

use std::collections::HashMap;
use std::iter::Peekable;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use lance_core::datatypes::{Field as LanceField, Schema as LanceSchema};
use lance_encoding::decoder::{ColumnInfo, PageInfo};
use lance_encoding::format::pb21;
use lance_file::format::{MAGIC, pb, pbfile};
use lance_file::reader::CachedFileMetadata;
use lance_file::version::ConcreteFileVersion;
use prost::Message;

use crate::table::store::FILE_VERSION;

/// Three positions, two counts, the version and Lance's mark.
const FIXED_BYTES: usize = 40;
/// The position and the size of a buffer, in a table of them.
const ENTRY_BYTES: u64 = 16;

pub(super) struct FileMetadata {
    pub num_rows: u64,
    /// Of its fields, only the names, ids and children are sure to be there.
    pub file_schema: Arc<LanceSchema>,
    pub column_infos: Columns,
    version: ConcreteFileVersion,
    file_bytes: u64,
}

/// The pages of each leaf.
pub(super) struct Columns {
    encoded: Vec<Bytes>,
    decoded: Vec<OnceLock<Option<Arc<ColumnInfo>>>>,
}

impl Columns {
    /// `None` if there is no such leaf, or it cannot be decoded.
    pub fn get(&self, index: usize) -> Option<&Arc<ColumnInfo>> {
        let decode = || column(index as u32, self.encoded.get(index)?).map(Arc::new);
        self.decoded.get(index)?.get_or_init(decode).as_ref()
    }
}

impl From<CachedFileMetadata> for FileMetadata {
    fn from(parsed: CachedFileMetadata) -> Self {
        let columns = parsed.column_infos.into_iter();
        Self {
            num_rows: parsed.num_rows,
            file_schema: parsed.file_schema,
            column_infos: Columns {
                encoded: Vec::new(),
                decoded: columns.map(|column| Some(column).into()).collect(),
            },
            version: parsed.version,
            file_bytes: parsed.file_size_bytes,
        }
    }
}

impl FileMetadata {
    /// From the checked `tail` of one of our files. `None` leaves it to Lance's parser.
    pub fn in_tail(tail: &Bytes, file_bytes: u64) -> Option<Self> {
        let tail_start = file_bytes.checked_sub(tail.len() as u64)?;
        let part = |position: u64, size: u64| {
            let start = usize::try_from(position.checked_sub(tail_start)?).ok()?;
            let end = start.checked_add(size.try_into().ok()?)?;
            (end <= tail.len()).then(|| tail.slice(start..end))
        };
        let buffer = |table: u64, number: u32| {
            let position = table.checked_add(u64::from(number) * ENTRY_BYTES)?;
            let mut entry = part(position, ENTRY_BYTES)?;
            part(entry.get_u64_le(), entry.get_u64_le())
        };
        let mut fixed = tail.last_chunk::<FIXED_BYTES>()?.as_slice();
        let [_, column_table, buffer_table] = [(); 3].map(|()| fixed.get_u64_le());
        let [_, columns] = [(); 2].map(|()| fixed.get_u32_le());
        let version = (fixed.get_u16_le(), fixed.get_u16_le());
        if version != FILE_VERSION.to_standard_footer_numbers() || fixed != MAGIC {
            return None;
        }
        let Descriptor { schema, rows } = Message::decode(buffer(buffer_table, 0)?).ok()?;
        let Outline { fields, metadata } = schema?;
        let mut listed = fields.into_iter().peekable();
        let fields = children(&mut listed, -1);
        let encoded = (0..columns).map(|index| buffer(column_table, index));
        let encoded: Vec<_> = encoded.collect::<Option<_>>()?;
        listed.next().is_none().then(|| Self {
            num_rows: rows,
            file_schema: Arc::new(LanceSchema { fields, metadata }),
            column_infos: Columns {
                decoded: encoded.iter().map(|_| OnceLock::new()).collect(),
                encoded,
            },
            version: FILE_VERSION,
            file_bytes,
        })
    }

    /// The metadata for Lance's reader, as of a file that has only these `leaves`, in this order.
    pub fn for_lance(&self, leaves: &[u32]) -> Option<CachedFileMetadata> {
        let columns = leaves.iter();
        let columns = columns.map(|leaf| self.column_infos.get(*leaf as usize).cloned());
        let (major_version, minor_version) = self.version.to_standard_footer_numbers();
        Some(CachedFileMetadata {
            file_schema: self.file_schema.clone(),
            column_infos: columns.collect::<Option<_>>()?,
            num_rows: self.num_rows,
            major_version,
            minor_version,
            version: self.version,
            file_size_bytes: self.file_bytes,
            // Reading rows takes none of these.
            column_metadatas: Vec::new(),
            file_buffers: Vec::new(),
            num_data_bytes: 0,
            num_column_metadata_bytes: 0,
            num_global_buffer_bytes: 0,
            num_footer_bytes: 0,
            retained_global_buffers: Default::default(),
        })
    }
}

/// Lance's message `FileDescriptor`. It and the next two have only the fields that we use.
#[derive(Message)]
struct Descriptor {
    #[prost(message, optional, tag = "1")]
    schema: Option<Outline>,
    #[prost(uint64, tag = "2")]
    rows: u64,
}

#[derive(Message)]
struct Outline {
    #[prost(message, repeated, tag = "1")]
    fields: Vec<Named>,
    #[prost(map = "string, string", tag = "5")]
    metadata: HashMap<String, String>,
}

#[derive(Message)]
struct Named {
    #[prost(string, tag = "2")]
    name: String,
    #[prost(int32, tag = "3")]
    id: i32,
    #[prost(int32, tag = "4")]
    parent_id: i32,
}

/// Protobuf's `Any`, without the name of the type.
#[derive(Message)]
struct Envelope {
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

/// Takes the fields below `parent` from a list in which each field is followed by its children.
fn children(listed: &mut Peekable<impl Iterator<Item = Named>>, parent: i32) -> Vec<LanceField> {
    let mut fields = Vec::new();
    while let Some(Named { name, id, .. }) = listed.next_if(|field| field.parent_id == parent) {
        fields.push(LanceField {
            name,
            id,
            parent_id: parent,
            children: children(listed, id),
            ..LanceField::from(&pb::Field::default())
        });
    }
    fields.shrink_to_fit();
    fields
}

fn column(index: u32, encoded: &[u8]) -> Option<ColumnInfo> {
    let column = pbfile::ColumnMetadata::decode(encoded).ok()?;
    let pages = column.pages.into_iter().map(|page| {
        let buffers = page.buffer_offsets.into_iter().zip(page.buffer_sizes);
        Some(PageInfo {
            num_rows: page.length,
            priority: page.priority,
            encoding: unwrapped::<pb21::PageLayout>(page.encoding?)?.into(),
            buffer_offsets_and_sizes: buffers.collect(),
        })
    });
    let buffers = column.buffer_offsets.into_iter().zip(column.buffer_sizes);
    Some(ColumnInfo::new(
        index,
        pages.collect::<Option<_>>()?,
        buffers.collect(),
        unwrapped(column.encoding?)?,
    ))
}

fn unwrapped<M: Message + Default>(encoding: pbfile::Encoding) -> Option<M> {
    let pbfile::encoding::Location::Direct(direct) = encoding.location? else {
        return None;
    };
    let envelope = Envelope::decode(Bytes::from(direct.encoding)).ok()?;
    M::decode(envelope.value).ok()
}

#[cfg(test)]
impl Columns {
    /// How many leaves are decoded so far.
    pub fn count_decoded(&self) -> usize {
        self.decoded.iter().filter_map(OnceLock::get).count()
    }
}
