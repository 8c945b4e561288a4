//! What a writer's blocks hold, and how large they get.

use std::fs::{self, File};

use arrow::array::*;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{Int32Type, IntervalDayTime};
use arrow_schema::{DataType, Field, TimeUnit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use proptest::prelude::*;

use super::*;
use crate::block_bounds;
use crate::fixture::*;

/// Writes the arrays, and checks that they come back from blocks of at most the given size.
fn round_trip(fixture: &Fixture, arrays: &[ArrayRef], block_size_bytes: u64) -> Written {
    let written = fixture.write_arrays(arrays, block_size_bytes).unwrap();
    for block in written.blocks() {
        let on_disk = fs::metadata(fixture.datanode().path(block.file.id)).unwrap().len();
        assert_eq!(on_disk, block.file.bytes);
        assert!(on_disk <= block_size_bytes, "{on_disk} bytes");
    }
    let batches = fixture.read(written.blocks());
    let read = concat_batches(&batches[0].schema(), &batches).unwrap();
    for (read, array) in read.columns().iter().zip(arrays) {
        assert!(read == array, "{} came back changed", array.data_type());
    }
    assert_eq!(written.rows(), arrays[0].len() as u64);
    written
}

fn start(fixture: &Fixture, column: Column, block_size_bytes: u64) -> BlockWriter {
    fixture
        .datanode()
        .writer(fixture.snapshot().write_id(), 0, &[column], block_size_bytes)
        .unwrap()
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

#[test]
fn every_storable_type_comes_back_unchanged() {
    use DataType::*;
    let numbers = Int32Array::from(vec![Some(7), None, Some(0)]);
    let zoned = Timestamp(TimeUnit::Nanosecond, Some("+02:00".into()));
    let mut types = vec![Boolean, Int8, Int16, Int64, UInt8, UInt32, UInt64, Float16, Float32];
    types.extend([Float64, Date32, Date64, Time32(TimeUnit::Second), zoned, Utf8, Utf8View]);
    types.extend([Timestamp(TimeUnit::Second, None), Duration(TimeUnit::Microsecond), Binary]);
    types.extend([Decimal128(5, 2), Decimal128(15, 2), Decimal128(38, 9), Decimal256(50, 3)]);
    types.extend([Decimal64(12, 1), Interval(arrow_schema::IntervalUnit::YearMonth)]);
    types.push(nested_lists(16));
    let mut arrays = Vec::from_iter(types.iter().map(|it| cast(&numbers, it).unwrap()));

    let mut map = MapBuilder::new(None, StringViewBuilder::new(), Int32Builder::new());
    map.keys().append_value("a key that is not inlined");
    map.values().append_null();
    [true, false, true].into_iter().for_each(|is_valid| map.append(is_valid).unwrap());
    let pairs = [Some([Some(1), None]), None, Some([Some(3), Some(4)])];
    let fields = [("n", Arc::new(numbers) as ArrayRef), ("b", noise(1, [0, 9, 99]))];
    arrays.extend::<[ArrayRef; 6]>([
        Arc::new(map.finish()),
        Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(pairs, 2)),
        Arc::new(StructArray::try_from(fields.to_vec()).unwrap()),
        Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(-1, -5); 3])),
        Arc::new(Float64Array::from(vec![f64::NAN, -0.0, f64::NEG_INFINITY])),
        integers([i64::MIN, i64::MAX, 0]),
    ]);
    round_trip(&Fixture::new(), &arrays, 1 << 20);
}

#[test]
fn dictionary_keeps_both_zeros_and_nan() {
    let values = [0.0, -0.0, f64::NAN].into_iter().cycle().take(300);
    round_trip(&Fixture::new(), &[Arc::new(Float64Array::from_iter_values(values))], 1 << 20);
}

#[test]
fn blocks_never_exceed_their_size() {
    let fixture = Fixture::new();
    let lengths = prop::collection::vec(prop_oneof![9 => 0..40usize, 1 => 0..2_000usize], 1..300);
    proptest!(seeded(24), |(lengths in lengths, columns in 1..5u64, size in 14_000..60_000u64)| {
        let mut arrays = Vec::from_iter((0..columns).map(|seed| noise(seed, lengths.clone())));
        arrays.push(integers(0..lengths.len() as i64));
        round_trip(&fixture, &arrays, size);
    });
}

#[test]
fn footer_of_a_wide_table_counts_towards_the_size() {
    let arrays = Vec::from_iter((0..150).map(|seed| noise(seed, [70; 40])));
    assert!(round_trip(&Fixture::new(), &arrays, 200_000).blocks.len() > 2);
}

#[test]
fn rows_that_do_not_compress_still_fill_their_blocks() {
    let written = round_trip(&Fixture::new(), &[noise(1, [1_000; 3_500])], 1 << 20);
    assert_eq!(written.blocks.len(), 4);
}

#[test]
fn row_that_cannot_fit_is_an_error_and_leaves_no_file() {
    let fixture = Fixture::new();
    let lengths = [3_000, 3_000, 3_000, 3_000, 20_000];
    let error = message(fixture.write_arrays(&[noise(1, lengths)], 10_000));
    assert!(error.ends_with("and block_size is 10000; raise block_size"), "{error}");
    assert_eq!((fixture.block_files(), fixture.datanode().pending().unwrap()), (0, vec![]));
    assert!(message(fixture.write_arrays(&[integers([1])], 0)).contains("block_size is 0"));
}

#[test]
fn large_row_that_compresses_fits() {
    let text = StringViewArray::from(vec!["a".repeat(100_000)]);
    round_trip(&Fixture::new(), &[Arc::new(text)], 10_000);
}

#[test]
fn other_tools_read_a_block_with_its_ids_and_chosen_encodings() {
    let fixture = Fixture::new();
    let rows = ROW_GROUP_ROWS_MAX as i64 + 1_000;
    let (distinct, repeated) = (integers(0..rows), integers((0..rows).map(|row| row % 7)));
    let as_text = |array| cast(array, &DataType::Utf8View).unwrap();
    let arrays = [as_text(&distinct), as_text(&repeated), distinct.clone(), repeated.clone()];
    let written = fixture.write_arrays(&arrays, 64 << 20).unwrap();
    assert_eq!(written.blocks[0].row_groups, [ROW_GROUP_ROWS_MAX as u32, 1_000]);
    let bounds = block_bounds(written.blocks(), &column(2, DataType::Int64)).unwrap();
    assert_eq!([bounds.min, bounds.max], [integers([0]), integers([rows - 1])]);

    let plain_file = File::open(fixture.datanode().path(written.blocks[0].file.id)).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(plain_file).unwrap();
    for (id, chunk) in (0..).zip(reader.metadata().row_group(0).columns()) {
        assert_eq!(chunk.column_descr().self_type().get_basic_info().id(), id);
        assert_eq!(chunk.encodings().any(|it| it == Encoding::RLE_DICTIONARY), id % 2 == 1);
        let codec = if id == 0 { Compression::LZ4_RAW } else { Compression::UNCOMPRESSED };
        assert_eq!(chunk.compression(), codec);
        assert!(chunk.statistics().is_some());
    }
    let read: usize = reader.build().unwrap().map(|batch| batch.unwrap().num_rows()).sum();
    assert_eq!(read as i64, rows);
}

#[test]
fn small_batches_share_a_row_group() {
    let fixture = Fixture::new();
    let mut writer = start(&fixture, column(0, DataType::Int64), 1 << 20);
    (0..100).for_each(|value| writer.write(&batch(&[integers([value])])).unwrap());
    assert_eq!(writer.memory_bytes(), 800);
    assert_eq!(writer.finish().unwrap().blocks[0].row_groups, [100]);
}

#[test]
fn no_rows_make_no_block() {
    let fixture = Fixture::new();
    assert_eq!(fixture.write_arrays(&[integers([])], 1 << 20).unwrap().blocks, []);
    assert_eq!(fixture.block_files(), 0);
}

#[test]
fn null_in_a_not_null_column_fails_the_whole_attempt() {
    let fixture = Fixture::new();
    let mut writer =
        start(&fixture, Column { nullable: false, ..column(4, DataType::Int64) }, 9_999);
    writer.write(&batch(&[integers([1])])).unwrap();
    let error = message(writer.write(&batch(&[Arc::new(Int64Array::new_null(1))])));
    assert_eq!(error, "cannot write NULL to column c4, which is NOT NULL");
    assert!(writer.finish().is_err());
}

#[test]
fn decimal_beyond_its_precision_is_refused() {
    let array = Decimal128Array::from(vec![1 << 32]).with_precision_and_scale(9, 2).unwrap();
    let error = message(Fixture::new().write_arrays(&[Arc::new(array)], 1 << 20));
    assert!(error.contains("too many digits"), "{error}");
}

#[test]
fn inner_fields_may_be_named_otherwise_but_types_must_match() {
    let fixture = Fixture::new();
    let elements = DataType::List(Arc::new(Field::new("element", DataType::Int32, true)));
    let lists = cast(&Int32Array::from(vec![1]), &nested_lists(1)).unwrap();
    let mut writer = start(&fixture, column(0, elements.clone()), 1 << 20);
    writer.write(&batch(&[lists])).unwrap();
    assert_eq!(fixture.read(writer.finish().unwrap().blocks())[0].column(0).data_type(), &elements);

    let mut writer = start(&fixture, column(0, DataType::Int32), 1 << 20);
    assert!(message(writer.write(&batch(&[integers([1])]))).ends_with("c0 is Int32, not Int64"));
}

#[test]
fn reused_attempt_number_harms_no_block() {
    let fixture = Fixture::new();
    let snapshot = fixture.snapshot();
    let first = fixture.write(&snapshot, 0, &[1]);
    let columns = [column(0, DataType::Int64)];
    let mut second = fixture.datanode().writer(snapshot.write_id(), 0, &columns, 1 << 20).unwrap();
    second.write(&batch(&[integers([2])])).unwrap();
    assert!(message(second.finish()).starts_with("cannot create block"));
    assert_eq!(fixture.read(first.blocks())[0].column(0), &integers([1]));
}

#[test]
fn report_survives_postcard() {
    let written = Fixture::new().write_arrays(&[integers([1]), noise(1, [9])], 1 << 20).unwrap();
    let sent = postcard::to_stdvec(&written).unwrap();
    assert_eq!(postcard::from_bytes::<Written>(&sent).unwrap(), written);
}
