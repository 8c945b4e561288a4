//! How a block's columns are laid out, encoded and compressed. Nothing here is part of the stored
//! format, since every block describes itself.

use parquet::basic::{Compression, Encoding, Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::schema::types::ColumnDescriptor;

use crate::statistics::ColumnProfile;

pub(super) const ROW_GROUP_ROWS_MAX: usize = 128 << 10;
/// Counted before encoding. It bounds a writer's memory, and makes row groups of wide rows shorter.
pub(super) const ROW_GROUP_BYTES_MAX: usize = 48 << 20;
/// Longer strings are cut to this in statistics, the upper bound rounded up.
pub(super) const BOUND_BYTES_MAX: usize = 64;

/// As many as a scan looks at in one go, so that it can skip a page in which it wants no row.
const PAGE_ROWS: usize = 8192;

/// A dictionary of no more strings is too small to be worth compressing.
const SMALL_DICTIONARY_VALUES_MAX: u64 = 1024;

/// How often each value must occur, on average, for a dictionary to pay.
const STRING_REPEATS_MIN: u64 = 4;
const NUMBER_REPEATS_MIN: u64 = 8;

/// What holds for all columns.
pub(super) fn shared() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::LZ4_RAW)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(Some(BOUND_BYTES_MAX))
        .set_dictionary_enabled(false)
        .set_data_page_row_count_limit(PAGE_ROWS)
        // A dictionary is chosen with the whole row group in view, so it never has to fall back.
        .set_dictionary_page_size_limit(ROW_GROUP_BYTES_MAX)
}

/// Adds the choice for one column of one row group, from the values that it has there.
pub(super) fn choose(
    properties: WriterPropertiesBuilder,
    leaf: &ColumnDescriptor,
    profile: &ColumnProfile,
) -> WriterPropertiesBuilder {
    let path = leaf.path().clone();
    let repeats = profile.values() / profile.distinct().max(1);
    // Packed bits are read in place, and LZ4 would find little in them.
    let packed = |properties: WriterPropertiesBuilder| {
        properties.set_column_compression(path.clone(), Compression::UNCOMPRESSED)
    };
    let coded = |properties: WriterPropertiesBuilder| {
        properties.set_column_dictionary_enabled(path.clone(), true)
    };
    match leaf.physical_type() {
        Type::BOOLEAN => properties,
        Type::BYTE_ARRAY if repeats < STRING_REPEATS_MIN => properties,
        Type::BYTE_ARRAY if profile.distinct() > SMALL_DICTIONARY_VALUES_MAX => coded(properties),
        Type::BYTE_ARRAY => packed(coded(properties)),
        _ if repeats >= NUMBER_REPEATS_MIN => packed(coded(properties)),
        // Keys and amounts use few of their bits.
        Type::INT32 | Type::INT64 => {
            packed(properties.set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED))
        }
        _ => properties,
    }
}
