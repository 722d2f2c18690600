//! A table's file as a log of JSON lines, one for each row.
//!
//! An export's default ids are hashed from these lines, so their spelling never changes. Nulls are
//! left out: a column that the table gains later changes no id.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

use crate::json::{push_string, push_value};
use crate::row::Value;
use crate::warehouse::format::read::read_rows;
use crate::warehouse::layout::Layout;

const CHUNK: usize = 128 << 10;

pub struct Lines {
    pub layout: Layout,
    pub zone: TimeZone,
    /// The name that each column has in a line. One with none is left out.
    pub members: Vec<Option<String>>,
    /// Begins every line: the members that are null whatever the row holds, each followed by a comma.
    pub opening: &'static str,
    /// How many rows at the start of each file are only its header.
    pub header: usize,
}

/// `None` is the proper end, so that a thread that dies is not taken for one.
type Chunk = Result<Option<Vec<u8>>>;

impl Lines {
    /// The file's reader pushes rows and a log's reader pulls bytes, so a thread stands between them.
    /// It ends with the file, or when the result is dropped.
    pub fn read(self: &Arc<Self>, name: &str, input: Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>> {
        let (lines, name, (sender, chunks)) = (self.clone(), name.to_owned(), sync_channel(2));
        let work = move || _ = sender.send(lines.send(&name, input, &sender).map(|()| None));
        std::thread::Builder::new().name("table".to_owned()).spawn(work).context("cannot start a thread")?;
        Ok(Box::new(Pipe { chunks: Some(chunks), chunk: Cursor::default() }))
    }

    fn send(&self, name: &str, input: Box<dyn Read + Send>, sender: &SyncSender<Chunk>) -> Result<()> {
        let send = |chunk| sender.send(Ok(Some(chunk))).ok().context("nobody reads on");
        let (mut chunk, mut header) = (Vec::new(), 0..self.header);
        read_rows(name, input, &self.layout, &self.zone, &mut |values| {
            if header.next().is_none() {
                self.push(values, &mut chunk);
            }
            if chunk.len() < CHUNK { Ok(()) } else { send(std::mem::take(&mut chunk)) }
        })?;
        send(chunk)
    }

    fn push(&self, values: &[Value], out: &mut Vec<u8>) {
        out.push(b'{');
        out.extend_from_slice(self.opening.as_bytes());
        for (member, value) in self.members.iter().zip(values) {
            if let Some(name) = member.as_ref().filter(|_| *value != Value::Null) {
                push_string(out, name);
                out.push(b':');
                push_value(out, *value);
                out.push(b',');
            }
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(b"}\n");
    }
}

struct Pipe {
    /// `None` after the end.
    chunks: Option<Receiver<Chunk>>,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(chunks) = &self.chunks
            && self.chunk.position() == self.chunk.get_ref().len() as u64
        {
            match chunks.recv().context("its reader has stopped").flatten() {
                Ok(Some(chunk)) => self.chunk = Cursor::new(chunk),
                Ok(None) => self.chunks = None,
                Err(error) => return Err(io::Error::other(format!("{error:#}"))),
            }
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::warehouse::layout::{Column, Format, TextRules};

    #[test]
    fn the_spelling_of_a_line_is_pinned() {
        let columns = [("a", "string"), ("b", "int"), ("c", "double"), ("d", "boolean"), ("e", "timestamp")];
        let columns =
            columns.map(|(name, kind)| Column { name: name.into(), hive_type: kind.into() }).to_vec();
        let lines = Arc::new(Lines {
            members: columns.iter().map(|column| Some(column.name.clone())).collect(),
            layout: Layout {
                format: Format::Text,
                columns,
                partition_keys: vec![],
                text: TextRules::default(),
            },
            zone: TimeZone::get("Asia/Shanghai").unwrap(),
            opening: "",
            header: 0,
        });
        let file = "\"x\\n\t7\t0.5\ttrue\t2026-03-14 18:05:00.25\n\\N\n";
        assert_eq!(
            io::read_to_string(lines.read("file", Box::new(file.as_bytes())).unwrap()).unwrap(),
            "{\"a\":\"\\\"x\\n\",\"b\":7,\"c\":0.5,\"d\":true,\"e\":\"2026-03-14T18:05:00.250+08:00\"}\n{}\n"
        );
    }
}
