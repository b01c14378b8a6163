//! The fault proxy with rules for single Redis commands.

use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;

use harness::proxy::{Fault, Protocol, Proxy, Trap};
use parking_lot::Mutex;

/// A command's name and arguments.
pub type Command = Vec<String>;

/// A [`Proxy`] that reads commands. A *word* is a command's name or one whole argument.
pub struct Tap {
    proxy: Proxy,
    rules: Arc<SharedRules>,
}

#[derive(Default)]
struct Rules {
    seen: Vec<Command>,
    traps: Vec<(&'static str, Trap)>,
    errors: Vec<(&'static str, &'static str)>,
    check_slots: bool,
    forbidden: Vec<&'static str>,
    /// Goes in front of each script.
    prelude: Option<&'static str>,
    /// The bytes of each of `seen`.
    requests: Vec<Vec<u8>>,
}

impl Tap {
    pub fn start(servers: &[SocketAddr]) -> Self {
        let rules = Arc::new(SharedRules::default());
        let proxy = Proxy::speaking(servers, rules.clone());
        Self { proxy, rules }
    }

    /// Sets a fault for the next command that has this word.
    pub fn on_next(&self, word: &'static str, fault: Fault) -> Trap {
        let trap = Trap::new(fault);
        self.rules.0.lock().traps.push((word, trap.clone()));
        trap
    }

    /// Answers the next command that has this word with an error, in place of running it.
    pub fn fail_next(&self, word: &'static str, error: &'static str) {
        self.rules.0.lock().errors.push((word, error));
    }

    /// From now on refuses scripts whose keys are in several hash slots, as the proxy of a cluster does.
    pub fn check_slots(&self) {
        self.rules.0.lock().check_slots = true;
    }

    /// From now on answers that these commands do not exist.
    pub fn forbid(&self, names: &[&'static str]) {
        self.rules.0.lock().forbidden.extend(names);
    }

    /// From now on fails a script's commands on keys that it has not declared, as some servers do.
    pub fn check_declarations(&self) {
        self.rules.0.lock().prelude = Some(include_str!("declared_keys.lua"));
    }

    /// From now on fails a script's commands that Redis 5 lacks.
    pub fn act_as_redis_5(&self) {
        self.rules.0.lock().prelude = Some(include_str!("redis_5.lua"));
    }

    /// The bytes of the last of `commands` that has this word, for sending it again.
    pub fn last_request(&self, word: &str) -> Vec<u8> {
        let rules = self.rules.0.lock();
        let index = rules.seen.iter().rposition(|seen| has(seen, word));
        rules.requests[index.unwrap_or_else(|| panic!("no command had {word}"))].clone()
    }

    /// The commands since the last `forget`, also those that met a fault.
    pub fn commands(&self) -> Vec<Command> {
        self.rules.0.lock().seen.clone()
    }

    /// How many of `commands` have this word.
    pub fn count(&self, word: &str) -> usize {
        let rules = self.rules.0.lock();
        rules.seen.iter().filter(|seen| has(seen, word)).count()
    }

    /// The most keys that one script among `commands` had.
    pub fn largest_batch(&self) -> usize {
        let rules = self.rules.0.lock();
        let sizes = rules.seen.iter().map(|seen| script_keys(seen).len());
        sizes.max().unwrap_or(0)
    }

    pub fn forget(&self) {
        let mut rules = self.rules.0.lock();
        rules.seen.clear();
        rules.requests.clear();
    }
}

impl Deref for Tap {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        &self.proxy
    }
}

#[derive(Default)]
struct SharedRules(Mutex<Rules>);

impl Protocol for SharedRules {
    fn next_request(&self, input: &mut Vec<u8>) -> Option<(Vec<u8>, Option<Trap>)> {
        let (command, length) = parse(input)?;
        let rest = input.split_off(length);
        let mut request = std::mem::replace(input, rest);
        let mut rules = self.0.lock();
        rules.requests.push(request.clone());
        if let Some(prelude) = rules.prelude {
            request = with_prelude(prelude, &command, request);
        }
        let trap = take_rule(&mut rules.traps, &command);
        let crosses_slots = rules.check_slots && crosses_slots(script_keys(&command));
        let forbidden = rules.forbidden.contains(&&*command[0].to_uppercase());
        let error = take_rule(&mut rules.errors, &command)
            .or(forbidden.then_some("ERR unknown command"))
            .or(crosses_slots.then_some("CROSSSLOT Keys in request don't hash to the same slot"));
        if let Some(error) = error {
            // The server gives the error itself, which keeps it in order with the other replies.
            let mut eval = redis::cmd("EVAL");
            eval.arg("return {err = ARGV[1]}").arg(0).arg(error);
            request = eval.get_packed_command();
        }
        rules.seen.push(command);
        Some((request, trap))
    }
}

/// Puts a check in front of a script's text. A digest is changed to one that no script has.
fn with_prelude(prelude: &str, command: &Command, mut request: Vec<u8>) -> Vec<u8> {
    let script = match command[0].as_str() {
        "EVAL" => [prelude, include_str!("checked_calls.lua"), &command[1]].concat(),
        "EVALSHA" => "0".repeat(40),
        _ => return request,
    };
    let bulk = |text: &str| format!("${}\r\n{text}\r\n", text.len()).into_bytes();
    let start = request.iter().position(|&byte| byte == b'$').unwrap() + bulk(&command[0]).len();
    request.splice(start..start + bulk(&command[1]).len(), bulk(&script));
    request
}

fn has(command: &Command, word: &str) -> bool {
    command.iter().any(|part| part == word)
}

fn take_rule<T>(rules: &mut Vec<(&str, T)>, command: &Command) -> Option<T> {
    let index = rules.iter().position(|(word, _)| has(command, word))?;
    Some(rules.remove(index).1)
}

/// The first command and its length in bytes, if it is complete.
fn parse(input: &[u8]) -> Option<(Command, usize)> {
    let mut at = 0;
    let parts = header(input, &mut at, b'*')?;
    let mut command = Vec::with_capacity(parts);
    for _ in 0..parts {
        let length = header(input, &mut at, b'$')?;
        let with_line_end = input.get(at..at + length + 2)?;
        let words = unpack(&with_line_end[..length]).into_iter();
        command.extend(words.map(|word| String::from_utf8_lossy(word).into_owned()));
        at += length + 2;
    }
    Some((command, at))
}

/// The lock script's arguments are one sequence of MessagePack strings.
fn unpack(part: &[u8]) -> Vec<&[u8]> {
    let (mut words, mut rest) = (Vec::new(), part);
    while let [0xdb, 0, 0, high, low, tail @ ..] = rest
        && let Some((word, tail)) = tail.split_at_checked(u16::from_be_bytes([*high, *low]).into())
    {
        words.push(word);
        rest = tail;
    }
    if words.is_empty() { vec![part] } else { words }
}

/// Reads a line such as `*3` or `$5`.
fn header(input: &[u8], at: &mut usize, kind: u8) -> Option<usize> {
    let rest = &input[*at..];
    let end = rest.iter().position(|&byte| byte == b'\n')?;
    assert_eq!(rest[0], kind, "a command is an array of bulk strings");
    *at += end + 1;
    Some(str::from_utf8(&rest[1..end - 1]).unwrap().parse().unwrap())
}

fn script_keys(command: &Command) -> &[String] {
    match command[0].as_str() {
        "EVAL" | "EVALSHA" => &command[3..][..command[2].parse().unwrap()],
        _ => &[],
    }
}

fn crosses_slots(keys: &[String]) -> bool {
    keys.windows(2).any(|pair| slot(&pair[0]) != slot(&pair[1]))
}

/// CRC-16/XMODEM of the key's hash tag, or of all of it if it has none.
fn slot(key: &str) -> u16 {
    let tag = key
        .split_once('{')
        .and_then(|(_, rest)| rest.split_once('}'))
        .map(|(tag, _)| tag)
        .filter(|tag| !tag.is_empty());
    let mut crc = 0_u16;
    for byte in tag.unwrap_or(key).bytes() {
        crc ^= u16::from(byte) << 8;
        for _ in 0..8 {
            crc = (crc << 1) ^ if crc & 0x8000 == 0 { 0 } else { 0x1021 };
        }
    }
    crc % 16384
}

#[test]
fn slots_are_those_of_a_redis_cluster() {
    assert_eq!(slot("123456789"), 0x31C3);
    assert_eq!(slot("a{123456789}b"), 0x31C3);
    assert_ne!(slot("{}a"), slot("{}b"));
}
