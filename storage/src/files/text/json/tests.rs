//! JSON Lines files: every key and value is kept, or the file is refused with the cause.

use std::sync::Arc;

use super::KEYS_MAX;
use crate::files::testing::{Folder, columns, rows};

fn file(lines: &[&str]) -> Folder {
    Folder::with(&[("f.json", lines.join("\n"))])
}

#[track_caller]
fn show(lines: &[&str]) -> Vec<String> {
    file(lines).show("f.json")
}

#[test]
fn scalars_get_their_types_and_strings_stay_strings() {
    assert_eq!(
        show(&[
            r#"{"n": 1, "b": true, "d": "2024-01-31", "s": "12", "t": "true", "e": "", "z": null}"#
        ]),
        [
            "n Int64|b Boolean|d Date32|s text|t text|e text|z text",
            "1|true|2024-01-31|12|true||NULL"
        ]
    );
    assert_eq!(show(&[r#"{"\u00e9": "a\n\ud83d\ude00"}"#]), ["é text", "a\n😀"]);
}

#[test]
fn later_values_widen_their_column_without_loss() {
    assert_eq!(
        show(&[
            r#"{"f": 2, "big": 1, "any": 1.50, "late": null}"#,
            r#"{"f": 0.75, "big": 123456789012345678901234567890, "any": "x"}"#,
            r#"{"any": {"k": [1]}, "late": [true]}"#,
        ]),
        [
            "f Float64|big Decimal128(38, 0)|any text|late List(Boolean)",
            "2.0|1|1.50|NULL",
            "0.75|123456789012345678901234567890|x|NULL",
            r#"NULL|NULL|{"k": [1]}|[true]"#,
        ]
    );
}

#[test]
fn nested_values_become_lists_and_structs() {
    assert_eq!(
        show(&[
            r#"{"o": {"x": 1}, "l": [], "none": {}}"#,
            r#"{"o": null, "l": [{"s": "a"}, null]}"#,
            r#"{"o": {"y": [1, 2.5], "x": 2}}"#,
        ]),
        [
            r#"o Struct("x": Int64, "y": List(Float64))|l List(Struct("s": Utf8))|none text"#,
            "{x: 1, y: NULL}|[]|{}",
            "NULL|[{s: a}, NULL]|NULL",
            "{x: 2, y: [1.0, 2.5]}|NULL|NULL",
        ]
    );
}

#[test]
fn keys_of_every_file_become_columns_with_unique_names() {
    let folder = Folder::with(&[
        ("a.json", "{\"code\": 200}\r\n\r\n{}\r\n"),
        ("b.jsonl", "\u{FEFF}{\"Code\": 7, \"\": 3, \"code\": 503}"),
        ("c.ndjson", ""),
    ]);
    assert_eq!(
        folder.show("*"),
        ["code Int64|Code_1 Int64|C2 Int64", "200|NULL|NULL", "NULL|NULL|NULL", "503|7|3"]
    );
    let table = folder.open("b.jsonl");
    assert_eq!(rows(&table, &Arc::new(table.schema().project(&[2, 0]).unwrap())), ["503|7"]);
}

#[test]
fn values_too_deep_or_with_too_many_keys_are_kept_as_json() {
    let deep = format!("{{\"a\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let folder = file(&[&deep]);
    let table = folder.open("f.json");
    assert!(rows(&table, &table.schema())[0] == deep[6..deep.len() - 1]);

    let objects: Vec<_> = (0..=KEYS_MAX).map(|key| format!("{{\"{key}\": 1}}")).collect();
    let nested: String = objects.iter().map(|object| format!("{{\"m\": {object}}}\n")).collect();
    let folder = file(&[&nested]);
    let table = folder.open("f.json");
    assert_eq!(
        (columns(&table), rows(&table, &table.schema())),
        ("m text".into(), objects.clone())
    );
    file(&[&objects.join("\n")]).assert_refused("f.json", "more than 2000 different keys");
}

#[test]
fn broken_line_is_refused_with_its_number_and_cause() {
    let cases = [
        (r#"{"a": 1, "b"#, "line 3: bad JSON at column 11 (\"b\"): EOF while parsing a string"),
        (r#"{"a": 1} {"a": 2}"#, "trailing characters"),
        (r#"{"a": NaN}"#, "line 3: bad JSON at column 7 (\"NaN}\"): expected value"),
        (r#"[{"a": 1}]"#, "line 3: a JSON array of rows is not supported"),
        ("7", "expected an object; each line must hold one whole JSON object"),
        (r#"{"a": 1, "a": 2}"#, "line 3: key \"a\" is twice in one object"),
        (r#"{"a": "\ud83d"}"#, "line 3: bad JSON"),
    ];
    for (line, words) in cases {
        file(&[r#"{"a": 0}"#, "", line]).assert_refused("f.json", words);
    }
}
