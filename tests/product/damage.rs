//! Stored data that is damaged, or from a newer build, is refused and never misread.

use std::fs;
use std::path::PathBuf;

use crate::sandbox::Sandbox;
use crate::seeded;

const FLIPS_ANYWHERE: usize = 150;

/// The footer and the checksums are a small part of a block, and decide how all of it is read.
const FLIPS_IN_TAIL: usize = 150;
const TAIL_BYTES: usize = 800;

fn largest_block(sandbox: &Sandbox) -> (String, PathBuf) {
    let row =
        sandbox.rows("SELECT block_id, file FROM system.replicas ORDER BY bytes DESC LIMIT 1");
    let (id, file) = row[0].split_once(',').unwrap();
    (id.to_owned(), file.into())
}

#[test]
fn flipped_bit_is_an_error_that_names_the_block_or_else_harmless() {
    let sandbox = Sandbox::with_table(2000, "1MB");
    let (id, file) = largest_block(&sandbox);
    let intact = fs::read(&file).unwrap();
    let queries = ["SELECT * FROM t", "SELECT n FROM t WHERE n % 100 = 7"];
    let answers = queries.map(|sql| sandbox.run(sql));

    let bits = intact.len() * 8;
    let anywhere = seeded::below(bits).take(FLIPS_ANYWHERE);
    let in_tail = seeded::below(TAIL_BYTES * 8).take(FLIPS_IN_TAIL).map(|back| bits - 1 - back);
    for (flip, bit) in anywhere.chain(in_tail).chain([0, bits - 1]).enumerate() {
        let mut damaged = intact.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        fs::write(&file, damaged).unwrap();
        let query = usize::from(flip % 4 == 3);
        let read = sandbox.call(&["-e", queries[query]]);
        // Only a query that skips a column can miss the damage.
        if read.status.success() && query == 1 {
            assert_eq!(read.stdout, answers[query], "bit {bit}");
        } else {
            let rows = read.failure(1, &format!("cannot read block {id}"));
            assert!(answers[query].starts_with(&rows), "bit {bit} gave a wrong row");
        }
    }
}

#[test]
fn shortened_swapped_or_missing_block_is_named_and_its_table_can_be_dropped() {
    let sandbox = Sandbox::with_table(2000, "30KB");
    let (id, file) = largest_block(&sandbox);
    let other = sandbox.blocks_on_disk().into_iter().find(|other| *other != file).unwrap();
    let intact = fs::read(&file).unwrap();
    for damaged in [&intact[..intact.len() - 1], &[], &fs::read(other).unwrap()] {
        fs::write(&file, damaged).unwrap();
        sandbox.fails("SELECT * FROM t", &id);
    }
    fs::remove_file(&file).unwrap();
    sandbox.fails("SELECT * FROM t", &id);
    sandbox.run("DROP TABLE t");
    sandbox.assert_no_leftovers();
}

#[test]
fn newer_stored_format_is_refused_by_name() {
    let sandbox = Sandbox::with_table(10, "1MB");
    let path = sandbox.warehouse().join("blocks/VERSION");
    let ours = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("format 999\n{}", ours.split_once('\n').unwrap().1)).unwrap();
    sandbox.fails("DROP TABLE t", "has stored format 999");
    fs::write(&path, ours).unwrap();
    assert_eq!(sandbox.number("SELECT sum(n) FROM t"), 45);
}

#[test]
fn lost_catalog_does_not_cost_the_blocks() {
    let sandbox = Sandbox::with_table(10, "1MB");
    let blocks = sandbox.blocks_on_disk();
    fs::remove_file(sandbox.warehouse().join("catalog.db")).unwrap();
    sandbox.fails("SELECT 1", "the catalog is missing");
    assert_eq!(sandbox.blocks_on_disk(), blocks);
}
