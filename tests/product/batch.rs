//! The command line, and scripts from arguments, files and standard input.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;

use crate::process::{Process, comes_true};
use crate::sandbox::Sandbox;

#[test]
fn init_file_runs_first_and_files_share_its_session() {
    let sandbox = Sandbox::new();
    sandbox.write("init.sql", "CREATE DATABASE IF NOT EXISTS d; USE d");
    sandbox.write("1.sql", "CREATE TABLE t AS SELECT 1 AS n");
    sandbox.write("2.sql", "SELECT n FROM d.t");
    assert_eq!(sandbox.call(&["-f", "1.sql", "2.sql", "-i", "init.sql"]).success(), "n\n1\n");
    assert_eq!(sandbox.call(&["-e", "SELECT n FROM t", "-i", "init.sql"]).success(), "n\n1\n");
}

#[test]
fn statement_on_stdin_runs_and_is_flushed_as_it_arrives() {
    for arguments in [&["--format=jsonl"][..], &["--format=jsonl", "-f", "-"]] {
        let sandbox = Sandbox::new();
        let mut session = sandbox.start(arguments);
        session.send("SELECT 1 AS n; SELECT\n");
        assert_eq!(session.line(), r#"{"n":1}"#);
        session.send("2 AS n;\n");
        assert_eq!(session.line(), r#"{"n":2}"#);
        session.send("SELECT 3 AS n");
        assert_eq!(session.finish().success(), "{\"n\":3}\n");
    }
}

#[test]
fn script_stops_at_its_first_error_unless_forced() {
    let (sandbox, script) = (Sandbox::new(), "SELECT 1 AS a; SELECT oops; SELECT 2 AS b");
    assert_eq!(sandbox.call(&["-e", script, "-e", "SELECT 3"]).failure(1, "oops"), "a\n1\n");
    assert_eq!(sandbox.call(&["--force", "-e", script]).failure(1, "oops"), "a\n1\nb\n2\n");
}

#[test]
fn error_is_written_before_the_next_statement_runs() {
    let merged = Sandbox::new().under(&["sh", "-c", "exec \"$@\" 2>&1", "sh"]);
    let output =
        merged.call(&["--force", "-e", "SELECT 1 AS a; SELECT oops; SELECT 2 AS b"]).stdout;
    assert!(output.starts_with("a\n1\nerror") && output.ends_with("\nb\n2\n"), "{output}");
}

#[test]
fn wrong_call_has_status_2_and_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("first.sql", "SELECT 1");
    for (arguments, cause) in [
        (&["--nonsense"][..], "--nonsense"),
        (&["--format", "xml"], "xml"),
        (&["--hivevar", "name"], "NAME=VALUE"),
        (&["--set", "reducer=1"], "did you mean reducers?"),
        (&["--set", "threads=0"], "threads takes a number"),
        (&["-f", "missing.sql"], "cannot open missing.sql"),
        (&["-f", "."], "cannot open .: it is a folder"),
        (&["-e", "SELECT 1", "-f", "first.sql"], "cannot be used with"),
    ] {
        let arguments = [&["-i", "first.sql"], arguments].concat();
        assert_eq!(sandbox.call(&arguments).failure(2, cause), "");
    }
}

#[test]
fn warehouse_is_the_option_else_the_variable_else_in_the_data_folder() {
    let sandbox = Sandbox::new();
    let has_catalog = |dir: &str| sandbox.home().join(dir).join("catalog.db").exists();
    sandbox.call(&["--warehouse", "chosen"]).success();
    assert!(has_catalog("chosen") && !has_catalog("warehouse"));
    sandbox.call(&[]).success();
    assert!(has_catalog("warehouse") && !has_catalog("data/howdah/warehouse"));
    Process::start(sandbox.command(&[]).env_remove("HOWDAH_WAREHOUSE")).finish().success();
    assert!(has_catalog("data/howdah/warehouse"));
}

#[test]
fn variables_are_filled_in_except_in_comments() {
    let script = "SET hivevar:m = ${n} + 1; -- ${unset}
                  SELECT ${hivevar:n} AS n, ${m} AS m, '${text}' AS text";
    let arguments = ["--hivevar", "n=4", "--hivevar", "text=a=b;${n}", "-e", script];
    assert_eq!(Sandbox::new().call(&arguments).success(), "n,m,text\n4,5,a=b;${n}\n");
}

#[test]
fn comments_quoted_semicolons_crlf_and_a_bom_are_fine() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "windows.sql",
        "\u{feff}-- it's; a comment\r\nSELECT 'a;b' AS \"c;d\", -- so; is this\r\n\
         /* and;\r\nthis */ '--' AS e;;\r\n-- the end",
    );
    assert_eq!(sandbox.call(&["-f", "windows.sql"]).success(), "c;d,e\na;b,--\n");
}

#[test]
fn statements_without_rows_print_nothing() {
    let script = "CREATE DATABASE d; USE d; SET reducers = 2; CREATE TABLE t AS SELECT 1 AS n;
                  INSERT INTO t VALUES (2); CREATE VIEW v AS SELECT * FROM t; DROP VIEW v";
    assert_eq!(Sandbox::new().run(script), "");
}

#[test]
fn error_shows_file_line_column_and_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "report.sql",
        "CREATE TABLE sales (amount INT);\r\n\r\nSELECT 'é',\r\n  'é', ${long}, amuont FROM sales;",
    );
    let ended = sandbox.call(&["--hivevar", "long=1 +\n 2", "-f", "report.sql"]);
    let expected = [
        "error: report.sql:4:17: there is no column amuont",
        "    'é', ${long}, amuont FROM sales",
        "                  ^",
        "hint: did you mean amount?",
    ];
    assert_eq!(ended.stderr.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn each_kind_of_misspelt_name_has_its_place_and_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.run("CREATE TABLE sales (amount INT)");
    for (sql, place, suggestion) in [
        ("SELEC 1", "sql:1:1:", "SELECT"),
        ("SELECT 1;\n  SELECT * FROM sale", "sql:2:17:", "sales"),
        ("SELECT 1; SELECT lenght('a')", "sql:1:18:", "length"),
        ("SELECT ${yaer}", "sql:1:8:", "year"),
    ] {
        let ended = sandbox.call(&["--hivevar", "year=2026", "-e", sql]);
        assert!(ended.stderr.ends_with(&format!("did you mean {suggestion}?\n")), "{ended:?}");
        ended.failure(1, place);
    }
}

#[test]
fn unfinished_or_undecodable_script_is_an_error_at_its_line() {
    let sandbox = Sandbox::new();
    for line in [&b"SELECT 'open;"[..], b"/* open; SELECT 2;", b"SELECT '\xff';"] {
        let mut session = sandbox.start(&[]);
        session.send([b"SELECT 1 AS n;\n", line].concat());
        assert_eq!(session.finish().failure(1, "stdin:2:"), "n\n1\n");
    }
}

fn assert_ends_when_the_reader_closes(rows: i64) {
    // Should the rows pile up rather than stream, these limits end the test early.
    let sandbox = Sandbox::new().set("memory_limit=256MB").with_file_size_limit(64 << 20);
    let mut query = sandbox.start(&["-e", &format!("SELECT * FROM range({rows}) AS numbers(n)")]);
    assert_eq!([query.line(), query.line(), query.line()], ["n", "0", "1"]);
    query.close_stdout();
    query.finish().success();
}

#[test]
fn huge_result_ends_with_status_0_when_its_reader_closes() {
    assert_ends_when_the_reader_closes(10_000_000_000);
}

#[test]
fn endless_result_ends_with_status_0_when_its_reader_closes() {
    assert_ends_when_the_reader_closes(i64::MAX);
}

#[test]
fn rows_that_cannot_be_written_are_an_error() {
    let sandbox = Sandbox::new().under(&["sh", "-c", "exec \"$@\" >/dev/full", "sh"]);
    sandbox.fails("SELECT 1", "cannot write the rows: No space left on device");
}

#[test]
fn interrupt_ends_a_script_that_waits_for_input() {
    let sandbox = Sandbox::new();
    let mut session = sandbox.start(&[]);
    session.send("SELECT 1;\n");
    session.line();
    // The first may come while that statement is still ending.
    assert!(comes_true(|| {
        session.signal(Signal::SIGINT);
        session.has_ended()
    }));
    assert_eq!(session.finish().status.signal(), Some(Signal::SIGINT as i32));
}

#[test]
fn tour_runs_and_can_be_run_again() {
    let sandbox = Sandbox::new();
    let tour = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/tour.sql");
    let output = sandbox.call(&["-f", tour]).success();
    assert!(output.starts_with("city,sales,revenue\nJaipur,19234,482127.15\n"), "{output}");
    assert!(["map", "combine", "reduce"].iter().all(|word| output.contains(word)), "{output}");
    assert_eq!(sandbox.call(&["-f", tour]).success(), output);
}
