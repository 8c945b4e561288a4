//! The interactive shell, as its user sees it.

use std::os::unix::fs::PermissionsExt;

use crate::process::machine_allows;
use crate::sandbox::Sandbox;
use crate::terminal::{CTRL_C, CTRL_D, CTRL_R, Terminal, UP};

const ENDLESS_SUM: &str = "SELECT sum(n % 7) FROM range(1000000000000) t(n);\r";

#[track_caller]
fn assert_shows(screen: &str, text: &str) {
    assert!(screen.contains(text), "no {text:?} on:\n{screen}");
}

#[test]
fn statement_takes_several_lines_and_earlier_ones_can_be_edited() {
    let mut shell = Terminal::open(&Sandbox::new());
    shell.press("SELECT 1\r");
    shell.wait_for("-- go on, or end with ;");
    shell.press("+ length(';\r");
    shell.wait_for("-- a quote is still open");
    // Up twice, to the end of that line, one more digit, and back down.
    let screen = shell.press_until_prompt(&format!("') AS n;{UP}{UP}\x050\x1b[B\x1b[B\x05\r"));
    assert_shows(&screen, "howdah> SELECT 10\n+ length(';\n') AS n;\n┌");
    assert_shows(&screen, "│ 12 │");
}

#[test]
fn pasted_statements_all_run() {
    let mut shell = Terminal::open(&Sandbox::new());
    let screen = shell.enter("\x1b[200~SELECT\t20 + 1;\rSELECT 20 + 2; -- done\r\x1b[201~");
    assert_shows(&screen, " 21 │");
    assert_shows(&screen, " 22 │");
}

#[test]
fn history_is_private_and_is_recalled_and_searched_in_the_next_run() {
    let sandbox = Sandbox::new();
    let mut first = Terminal::open(&sandbox);
    first.enter("SELECT 600 + 6 AS earlier;");
    first.enter("SELECT 40\r+ 2;");
    assert_eq!(first.leave(CTRL_D), 0);
    let file = sandbox.home().join("data/howdah/history").metadata().unwrap();
    assert_eq!(file.permissions().mode() & 0o077, 0);

    let mut second = Terminal::open(&sandbox);
    assert_shows(&second.enter(UP), " 42 │");
    assert_shows(&second.enter(&format!("{CTRL_R}earl")), " 606 │");
}

#[test]
fn tab_completes_keywords_tables_columns_settings_and_paths() {
    let sandbox = Sandbox::new();
    let mut shell = Terminal::open(&sandbox);
    // Made by another process, after the shell has started.
    sandbox.run(r#"CREATE TABLE elephants (tusk_length INT, "trunk size" INT, mahout STRING)"#);
    sandbox.write("herds.csv", "");
    for (typed, completed) in [
        ("SELE\t", "SELECT"),
        ("expl\t", "explain"),
        ("SELECT * FROM ele\t", "SELECT * FROM elephants"),
        ("SELECT * FROM system.rep\t", "SELECT * FROM system.replicas"),
        ("SELECT tus\t", "SELECT tusk_length"),
        ("SELECT trun\t", "SELECT \"trunk size\""),
        ("SELECT * FROM elephants e WHERE e.ma\t", "SELECT * FROM elephants e WHERE e.mahout"),
        ("SHOW ta\t", "SHOW tables"),
        ("SHOW D\t", "SHOW DATABASES"),
        ("SET memo\t", "SET memory_limit"),
        ("SELECT * FROM 'her\t", "SELECT * FROM 'herds.csv"),
    ] {
        let screen = shell.press_until_prompt(&format!("\x0c{typed}{CTRL_C}"));
        assert_eq!(screen, format!("howdah> {completed}\nhowdah>"));
    }
}

#[test]
fn keywords_strings_and_numbers_have_colours_unless_no_color_is_set() {
    let line = "SELECT 'from', 12, name";
    let colours = |variables| {
        let mut shell = Terminal::open_with(&Sandbox::new(), 80, variables);
        shell.press_until_prompt(&format!("\x0c{line}{CTRL_C}"));
        let column = |word| ("howdah> ".len() + line.find(word).unwrap()) as u16;
        ["name", "SELECT", "from", "12"]
            .map(|word| shell.screen().cell(0, column(word)).unwrap().fgcolor())
    };
    let seen = colours(&[]);
    assert_eq!(seen[0], vt100::Color::Default);
    assert!((1..seen.len()).all(|at| !seen[..at].contains(&seen[at])), "{seen:?}");
    assert_eq!(colours(&[("NO_COLOR", "1")]), [vt100::Color::Default; 4]);
}

#[test]
fn narrow_terminal_cuts_text_but_not_numbers() {
    let mut shell = Terminal::open_with(&Sandbox::new(), 40, &[]);
    let screen = shell.enter("SELECT 1234567890123456 AS n, repeat('象x', 40) AS text;");
    let grid = [
        "┌──────────────────┬───────────────────┐",
        "│                n │ text              │",
        "├──────────────────┼───────────────────┤",
        "│ 1234567890123456 │ 象x象x象x象x象x…  │",
        "└──────────────────┴───────────────────┘",
    ];
    assert_shows(&screen, &grid.join("\n"));
}

#[test]
fn row_too_wide_for_a_grid_has_a_line_for_each_column() {
    let mut shell = Terminal::open_with(&Sandbox::new(), 30, &[]);
    let screen = shell.enter("SELECT 1234567890123456 AS n, DATE '2024-01-31' AS day;");
    assert_shows(&screen, "── row 1 ──\nn   │ 1234567890123456\nday │ 2024-01-31\n");
}

#[test]
fn only_a_result_longer_than_the_screen_goes_to_the_pager() {
    let sandbox = Sandbox::new();
    let pagers = [("HOWDAH_PAGER", "cat > paged"), ("PAGER", "false")];
    let mut shell = Terminal::open_with(&sandbox, 80, &pagers);
    let paged = || std::fs::read_to_string(sandbox.home().join("paged"));
    assert_shows(&shell.enter("SELECT * FROM range(5);"), " 4 │");
    assert!(paged().is_err());
    assert!(!shell.enter("SELECT * FROM range(500);").contains('│'));
    assert_eq!(paged().unwrap().lines().count(), 504);
}

#[test]
fn leaving_less_ends_the_query() {
    if !machine_allows(&["less", "--version"]) {
        return;
    }
    let mut shell = Terminal::open(&Sandbox::new());
    shell.press("SELECT * FROM range(10000000000);\r");
    shell.wait_for(" 19 │\n:");
    shell.press(" ");
    shell.wait_for(" 42 │\n:");
    assert!(!shell.press_until_prompt("q").contains("error"));
    assert_shows(&shell.enter("SELECT 40 + 2;"), " 42 │");
}

#[test]
fn missing_pager_is_an_error_that_names_the_variable() {
    let mut shell = Terminal::open_with(&Sandbox::new(), 80, &[("PAGER", "no-such-pager")]);
    assert_shows(&shell.enter("SELECT * FROM range(500);"), "HOWDAH_PAGER or PAGER");
}

#[test]
fn progress_counts_map_tasks_as_they_end() {
    let mut shell = Terminal::open(&Sandbox::new());
    shell.press("SELECT * FROM range(10000000000) t(n) WHERE n = 1 OR n % 7 = 9;\r");
    // The one row is held back in case a pager is needed, and progress goes on meanwhile.
    let maps_done = || {
        let screen = shell.text();
        let (_, counts) = screen.split_once("  map ").filter(|_| screen.contains("  reduce "))?;
        counts.split_once('/')?.0.parse::<usize>().ok()
    };
    let mut seen = std::collections::BTreeSet::new();
    shell.wait_until("three counts", || {
        seen.extend(maps_done());
        seen.len() >= 3
    });
}

#[test]
fn ctrl_c_cancels_the_query_erases_its_progress_and_keeps_the_session() {
    let mut shell = Terminal::open_with(&Sandbox::new(), 64, &[]);
    shell.enter("CREATE DATABASE d; USE d;");
    shell.press(&format!("\x0c{ENDLESS_SUM}"));
    shell.wait_for("reduce 0/");
    assert_eq!(
        shell.press_until_prompt(CTRL_C),
        format!("howdah:d> {}\nerror: the query was cancelled\nhowdah:d>", ENDLESS_SUM.trim_end())
    );
    assert_shows(
        &shell.enter("SELECT state FROM system.jobs WHERE sql LIKE '% sum%';"),
        "cancelled",
    );
    assert_eq!(shell.leave("exit\r"), 0);
}

#[test]
fn each_statement_ends_with_its_count_and_time() {
    let mut shell = Terminal::open(&Sandbox::new());
    for (sql, summary) in [
        ("CREATE TABLE t (n BIGINT);", "OK"),
        ("INSERT INTO t SELECT * FROM range(1500);", "1,500 rows written"),
        ("SELECT count(*) FROM t;", "1 row"),
    ] {
        let screen = shell.enter(sql);
        let (_, time) = screen.split_once(&format!("\n{summary} (")).expect(&screen);
        time.strip_suffix(" s)\nhowdah>").expect(&screen).parse::<f64>().unwrap();
    }
}

#[test]
fn help_format_and_quit_need_no_semicolon() {
    let mut shell = Terminal::open(&Sandbox::new());
    assert_shows(&shell.enter("help"), "Statements end with ;");
    assert_shows(&shell.enter("format xml"), "error: format takes");
    shell.enter("format jsonl");
    assert_shows(&shell.enter("SELECT 1 AS n;"), "\n{\"n\":1}\n");
    assert_eq!(shell.leave("quit\r"), 0);
}

#[test]
fn control_characters_never_reach_the_terminal_raw() {
    // Each is followed by a mark, which tells it from the shell's own colours and line ends.
    const CONTROLS: [char; 7] = ['\x1b', '\x07', '\x08', '\r', '\x7f', '\u{9b}', '\u{202e}'];
    let text: String = CONTROLS.iter().map(|control| format!("{control}Z")).collect();
    let sandbox = Sandbox::new();
    sandbox.run(&format!(
        "CREATE TABLE t AS SELECT '{text}' AS \"name{text}\", '{text}' AS s, ['{text}'] AS list;
         CREATE VIEW \"view{text}\" AS SELECT 1"
    ));
    sandbox.write(&format!("file{text}"), "");

    let mut shell = Terminal::open_with(&sandbox, 300, &[]);
    for format in ["table", "csv", "tsv", "jsonl"] {
        shell.enter(&format!("format {format}"));
        for sql in [
            "SELECT * FROM t;",
            "DESCRIBE t;",
            "SHOW TABLES;",
            "EXPLAIN SELECT * FROM t;",
            "SELECT CAST(s AS INT) FROM t;",
            "SELECT * FROM 'file*';",
        ] {
            assert_shows(&shell.enter(sql), "202e");
        }
    }
    for typed in ["SELECT nam", "SELECT * FROM vie", "SELECT * FROM 'fil"] {
        shell.press_until_prompt(&format!("{typed}\t\t{CTRL_C}"));
    }
    let sent = shell.bytes();
    for control in CONTROLS {
        assert!(!sent.contains(&format!("{control}Z")), "{control:?} was sent raw");
    }
}
