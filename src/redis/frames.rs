//! Reading the parts of a reply.

use fred::types::Resp3Frame;

pub(super) fn number(frame: &Resp3Frame) -> Option<i64> {
    match frame {
        Resp3Frame::Number { data, .. } => Some(*data),
        _ => text(frame)?.parse().ok(),
    }
}

pub(super) fn text(frame: &Resp3Frame) -> Option<&str> {
    str::from_utf8(bytes(frame)?).ok()
}

pub(super) fn bytes(frame: &Resp3Frame) -> Option<&[u8]> {
    match frame {
        Resp3Frame::BlobString { data, .. } | Resp3Frame::SimpleString { data, .. } => Some(data),
        _ => None,
    }
}

/// None, if it is not a list.
pub(super) fn items(frame: &Resp3Frame) -> &[Resp3Frame] {
    match frame {
        Resp3Frame::Array { data, .. } => data,
        _ => &[],
    }
}

/// The reply to `INFO`. It has no fields if the server refuses the command.
pub(super) struct Info(pub Resp3Frame);

impl Info {
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = text(&self.0).unwrap_or("").lines();
        lines.filter_map(|line| line.split_once(':'))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields()
            .find(|field| field.0 == name)
            .map(|field| field.1)
    }
}
