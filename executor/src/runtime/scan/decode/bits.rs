//! Parquet's two bit-packed encodings: runs of dictionary codes or levels, and deltas of integers.

use parquet::errors::{ParquetError, Result};

use crate::bitwise::padded;

/// What is left of a page.
struct Cursor<'a>(&'a [u8]);

fn cut_short() -> ParquetError {
    ParquetError::EOF("a page ends in the middle of its values".to_owned())
}

impl<'a> Cursor<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(cut_short)
    }

    fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.bytes(1)?[0];
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Ok(value)
    }

    fn zigzag(&mut self) -> Result<i64> {
        self.varint().map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }
}

/// The value at `index` among those of up to 32 bits each in `packed`.
#[inline]
fn extract(packed: &[u8], width: usize, index: usize) -> u32 {
    let bit = index * width;
    ((u64::from_le_bytes(padded(&packed[bit / 8..])) >> (bit % 8)) & ((1 << width) - 1)) as u32
}

/// Fills `out`, whose length is a multiple of 8, with what `map` makes of each packed value.
/// `packed` may go on past them.
#[inline]
fn unpack<T>(packed: &[u8], width: usize, out: &mut [T], mut map: impl FnMut(u64) -> T) {
    /// With the width known, every shift is a constant and no load needs a bounds check.
    #[inline]
    fn fixed<const WIDTH: usize, T>(packed: &[u8], out: &mut [T], map: &mut impl FnMut(u64) -> T) {
        for (group, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let (rest, spare);
            rest = &packed[group * WIDTH..];
            let bytes: &[u8; 40] = match rest.first_chunk() {
                Some(bytes) => bytes,
                None => {
                    spare = padded(rest);
                    &spare
                }
            };
            for (at, out) in out.iter_mut().enumerate() {
                let word = u64::from_le_bytes(padded(&bytes[at * WIDTH / 8..]));
                *out = map((word >> (at * WIDTH % 8)) & ((1 << WIDTH) - 1));
            }
        }
    }
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => fixed::<$width, T>(packed, out, &mut map),)*
                _ => {
                    for (at, out) in out.iter_mut().enumerate() {
                        let word = u128::from_le_bytes(padded(&packed[at * width / 8..]));
                        *out = map(((word >> (at * width % 8)) & ((1 << width) - 1)) as u64);
                    }
                }
            }
        };
    }
    by_width!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
}

enum Run<'a> {
    Repeated(u32),
    /// The bytes from its start to the end of the page.
    Packed(&'a [u8]),
}

/// Calls `visit` with the first index, the length and the content of each run, up to `count` values.
#[inline]
fn each_run<'a>(
    bytes: &'a [u8],
    width: usize,
    count: usize,
    mut visit: impl FnMut(usize, usize, Run<'a>),
) -> Result<()> {
    let (mut cursor, mut start) = (Cursor(bytes), 0);
    while start < count {
        let header = cursor.varint()? as usize;
        let (length, run) = if header & 1 == 1 {
            let (groups, rest) = (header >> 1, cursor.0);
            cursor.bytes(groups * width)?;
            (groups * 8, Run::Packed(rest))
        } else {
            (
                header >> 1,
                Run::Repeated(u32::from_le_bytes(padded(cursor.bytes(width.div_ceil(8))?))),
            )
        };
        visit(start, length.min(count - start), run);
        start += length;
    }
    Ok(())
}

/// Of `count` values in runs, the `picks`, or all.
pub(super) fn runs(
    bytes: &[u8],
    width: usize,
    count: usize,
    picks: Option<&[u32]>,
) -> Result<Vec<u32>> {
    let Some(mut picks) = picks else {
        let mut values = vec![0; count + 8];
        each_run(bytes, width, count, |start, length, run| match run {
            Run::Repeated(value) => values[start..start + length].fill(value),
            Run::Packed(packed) => unpack(
                packed,
                width,
                &mut values[start..start + length.next_multiple_of(8)],
                |value| value as u32,
            ),
        })?;
        values.truncate(count);
        return Ok(values);
    };
    // Picking a value costs several times what unpacking it in a group does.
    if picks.len() * 2 > count {
        let all = runs(bytes, width, count, None)?;
        return Ok(picks.iter().map(|pick| all[*pick as usize]).collect());
    }
    let mut values = Vec::with_capacity(picks.len());
    each_run(
        bytes,
        width,
        picks.last().map_or(0, |last| *last as usize + 1),
        |start, length, run| {
            let inside;
            (inside, picks) = picks.split_at(
                picks[..length.min(picks.len())]
                    .partition_point(|pick| (*pick as usize) < start + length),
            );
            match run {
                Run::Repeated(value) => values.resize(values.len() + inside.len(), value),
                Run::Packed(packed) => values.extend(
                    inside.iter().map(|pick| extract(packed, width, *pick as usize - start)),
                ),
            }
        },
    )?;
    Ok(values)
}

/// Whether `count` levels of one bit are a single run of ones.
pub(super) fn are_all_set(bytes: &[u8], count: usize) -> bool {
    let mut cursor = Cursor(bytes);
    cursor.varint().is_ok_and(|header| header == (count as u64) << 1)
        && cursor.0.first() == Some(&1)
}

/// The first `count` integers of a page of deltas. Those of 32 bits are right in their low half.
pub(super) fn deltas(bytes: &[u8], count: usize) -> Result<Vec<i64>> {
    let mut cursor = Cursor(bytes);
    let (block_length, parts, _total) =
        (cursor.varint()? as usize, cursor.varint()? as usize, cursor.varint()?);
    let part_length = block_length
        .checked_div(parts)
        .filter(|length| *length > 0 && length % 8 == 0)
        .ok_or_else(cut_short)?;
    let mut last = cursor.zigzag()?;
    let mut values = vec![0; count + part_length];
    values[0] = last;
    let mut filled = 1;
    while filled < count {
        let least = cursor.zigzag()?;
        for width in cursor.bytes(parts)?.iter().map(|width| usize::from(*width)) {
            if filled >= count {
                break;
            }
            let (packed, mut running) = (cursor.0, last);
            cursor.bytes(part_length * width / 8)?;
            unpack(packed, width, &mut values[filled..filled + part_length], move |delta| {
                running = running.wrapping_add(least.wrapping_add(delta as i64));
                running
            });
            filled += part_length;
            last = values[filled - 1];
        }
    }
    values.truncate(count);
    Ok(values)
}
