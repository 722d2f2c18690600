//! The Parquet type of each Hive type, as Hive itself writes it, and the settings of a file.

use std::sync::Arc;

use anyhow::Result;
use parquet::basic::{self, ConvertedType, GzipLevel, Repetition, Type as Physical, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::{ColumnPath, Type};

use crate::config::warehouse::Compression;
use crate::refuse;
use crate::warehouse::format::codec::{GZIP_LEVEL, ZSTD_LEVEL};
use crate::warehouse::format::types::ColumnType;
use crate::warehouse::layout::Column;

/// Hive takes INT96 for an instant in UTC, as Spark does, only if this begins with `parquet-mr`.
/// Otherwise it shows UTC's clock reading as local time, and the two disagree.
const CREATED_BY: &str =
    concat!("parquet-mr compatible logferry version ", env!("CARGO_PKG_VERSION"), " (build release)");

/// Bounds what a column holds uncompressed, and how long it tries a dictionary on values that never repeat.
const PAGE: usize = 128 << 10;

/// Arrays, maps and structs are left out, and so read as null.
pub fn message(columns: &[Column]) -> Result<Type> {
    let mut fields = Vec::new();
    for column in columns {
        let typed = |physical, meaning| {
            Type::primitive_type_builder(&column.name, physical).with_converted_type(meaning)
        };
        let field = match ColumnType::of(column) {
            ColumnType::String => typed(Physical::BYTE_ARRAY, ConvertedType::UTF8),
            ColumnType::Binary => typed(Physical::BYTE_ARRAY, ConvertedType::NONE),
            ColumnType::Int { bits: 8 } => typed(Physical::INT32, ConvertedType::INT_8),
            ColumnType::Int { bits: 16 } => typed(Physical::INT32, ConvertedType::INT_16),
            ColumnType::Int { bits: 32 } => typed(Physical::INT32, ConvertedType::NONE),
            ColumnType::Int { .. } => typed(Physical::INT64, ConvertedType::NONE),
            ColumnType::Float => typed(Physical::FLOAT, ConvertedType::NONE),
            ColumnType::Double => typed(Physical::DOUBLE, ConvertedType::NONE),
            ColumnType::Boolean => typed(Physical::BOOLEAN, ConvertedType::NONE),
            ColumnType::Timestamp => typed(Physical::INT96, ConvertedType::NONE),
            ColumnType::Date => typed(Physical::INT32, ConvertedType::DATE),
            ColumnType::Decimal { precision, scale } => {
                typed(Physical::FIXED_LEN_BYTE_ARRAY, ConvertedType::DECIMAL)
                    .with_length(decimal_length(precision) as i32)
                    .with_precision(precision.into())
                    .with_scale(scale.into())
            }
            ColumnType::Other => continue,
        };
        fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
    }
    if fields.is_empty() {
        refuse!("the Parquet table has no column of a simple type, such as string or bigint");
    }
    Ok(Type::group_type_builder("hive_schema").with_fields(fields).build()?)
}

/// The fewest bytes that hold `precision` digits and a sign.
pub fn decimal_length(precision: u8) -> usize {
    (10_u128.pow(precision.into()).ilog2() as usize + 2).div_ceil(8)
}

pub fn properties(columns: &[Column], compression: Compression) -> Result<WriterProperties> {
    let mut builder = WriterProperties::builder()
        .set_created_by(CREATED_BY.to_owned())
        .set_compression(match compression {
            Compression::None => basic::Compression::UNCOMPRESSED,
            Compression::Gzip => basic::Compression::GZIP(GzipLevel::try_new(GZIP_LEVEL)?),
            Compression::Snappy => basic::Compression::SNAPPY,
            Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?),
        })
        .set_data_page_size_limit(PAGE)
        .set_dictionary_page_size_limit(PAGE)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    // The least and greatest of a log's strings rule out no row group, and INT96 has no agreed order.
    for column in columns {
        if matches!(ColumnType::of(column), ColumnType::Int { .. } | ColumnType::Date) {
            let path = ColumnPath::from(column.name.as_str());
            builder = builder.set_column_statistics_enabled(path, EnabledStatistics::Chunk);
        }
    }
    Ok(builder.build())
}
