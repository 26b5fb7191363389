//! Sizes that are kept to, and what is refused.

use skink_columnar::{Compression, MAX_COLUMNS, Options, Writer, parse_size};
use skink_value::{Code, DocBuf, doc, error};

use crate::harness::{Kept, assert_same, documents, footer, read, try_write, write};

fn refusal(documents: &[DocBuf], options: Options) -> String {
    try_write(documents, options).unwrap_err().message().into()
}

fn keyed(count: usize) -> Vec<DocBuf> {
    (0..count)
        .map(|user| doc! { "stats": doc! { "by_user": DocBuf::new().push(format!("u{user}"), 1).clone() } })
        .collect()
}

#[test]
fn names_used_as_data_are_refused_with_their_path() {
    assert_eq!(footer(&write(&keyed(MAX_COLUMNS), Options::default())).row_group(0).num_columns(), MAX_COLUMNS);
    let documents = [keyed(MAX_COLUMNS), documents("{innocent: 1}")].concat();
    let message = refusal(&documents, Options::default());
    assert!(message.contains("more than 10000 columns: 'stats.by_user' has 10000 different field names"), "{message}");
}

#[test]
fn names_that_no_column_can_have_are_refused() {
    let named = |name: &[u8]| [doc! { "in": DocBuf::new().push(name, 1).clone() }];
    assert!(refusal(&documents("{a: [{b: 1, c: 2, b: null}]}"), Options::default()).contains("'a[].b' twice"));
    assert!(refusal(&named(b"\xff"), Options::default()).contains("is not UTF-8"));
    assert!(refusal(&named(&[b'x'; 1022]), Options::default()).contains("longer than 1024 bytes"));
}

#[test]
fn a_writer_that_has_failed_writes_nothing() {
    let (mut writer, mut kept) = (Writer::new(Options::default(), &std::env::temp_dir()).unwrap(), Kept::default());
    assert!(writer.push(&doc! { "a": 1, "a": 2 }).is_err());
    assert!(writer.push(&doc! { "b": 1 }).is_err());
    assert!(writer.finish(&mut kept, &mut |_| Ok(())).is_err());
    assert!(kept.0.is_empty());
}

#[test]
fn writing_can_be_stopped() {
    let mut writer = Writer::new(Options::default(), &std::env::temp_dir()).unwrap();
    writer.push(&doc! { "a": 1, "b": 2 }).unwrap();
    let mut stop_halfway = |share: f64| if share < 0.5 { Ok(()) } else { Err(error!(Interrupted, "stop")) };
    assert_eq!(writer.finish(&mut Kept::default(), &mut stop_halfway).unwrap_err().code(), Code::Interrupted);
}

#[test]
fn files_and_row_groups_keep_to_their_sizes_and_share_a_schema() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut rows: Vec<_> =
        (0..5000).map(|_| doc! { "n": random.i64(..), "text": format!("{:040}", random.u128(..)) }).collect();
    rows.push(doc! { "late": 1 });
    let (max_file_size, max_row_group_size) = (Some(50_000), Some(10_000));
    let options =
        Options { compression: Compression::Uncompressed, max_file_size, max_row_group_size, widens_numbers: false };
    let files = try_write(&rows, options).unwrap();
    assert_same(&files.iter().flat_map(read).collect::<Vec<_>>(), &rows, "split");
    for (place, file) in files.iter().enumerate() {
        let (size, footer) = (file.metadata().unwrap().len(), footer(file));
        assert!(size <= 50_000 && (size > 35_000 || place + 1 == files.len()), "{size}");
        assert_eq!(footer.file_metadata().schema_descr().num_columns(), 3);
        assert!(footer.row_groups().iter().all(|group| group.total_byte_size() <= 10_000));
    }
}

#[test]
fn a_footer_is_not_let_grow_without_bound() {
    let options = Options { max_row_group_size: Some(1000), ..Options::default() };
    assert!(refusal(&keyed(2000), options).contains("a file of 2000 columns may have 50 row groups"));
}

#[test]
fn sizes_are_read_as_atlas_reads_them() {
    assert_eq!(
        ["200MB", "1.5KiB", "1GiB", "77"].map(|text| parse_size(text).unwrap()),
        [200_000_000, 1536, 1 << 30, 77]
    );
    assert!(["", "big", "-1MB", "1 parsec"].iter().all(|text| parse_size(text).is_err()));
    assert!(refusal(&[], Options { max_file_size: Some(0), ..Options::default() }).contains("at least 1KB"));
    assert!(refusal(&[], Options { max_row_group_size: Some(2 << 30), ..Options::default() }).contains("to 1GiB"));
}
