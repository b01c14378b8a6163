//! Users' scripts, on an embedded Lua 5.1 that has Redis's `redis.call` and `redis.pcall`.

use std::cell::RefCell;

use mlua::{Lua, LuaOptions, LuaString, StdLib, Value, Variadic};

use super::keyspace::{Outcome, lacks, parse, refused, text};
use crate::backend::data::RedisValue;
use crate::backend::memory::store::Records;

/// A table that contains itself would never end.
const DEEPEST_REPLY: usize = 64;

/// Takes the arguments of `EVAL`.
pub(super) fn eval(records: &mut Records, arguments: &[&[u8]]) -> Outcome {
    let [source, key_count, rest @ ..] = arguments else {
        return Err(lacks("EVAL"));
    };
    let (keys, arguments) = rest
        .split_at_checked(parse(key_count)?)
        .ok_or_else(|| lacks("EVAL"))?;
    // Lua takes a first line with `#!` only from a file.
    let start = if source.starts_with(b"#!") {
        &b"--"[..]
    } else {
        b""
    };
    run(records, &[start, source].concat(), keys, arguments)
        .map_err(|error| refused(&error.to_string()))
}

fn run(
    records: &mut Records,
    source: &[u8],
    keys: &[&[u8]],
    arguments: &[&[u8]],
) -> mlua::Result<RedisValue> {
    let lua = Lua::new_with(
        StdLib::STRING | StdLib::TABLE | StdLib::MATH,
        LuaOptions::default(),
    )?;
    for (name, values) in [("KEYS", keys), ("ARGV", arguments)] {
        let values: mlua::Result<Vec<_>> = values.iter().map(|it| lua.create_string(it)).collect();
        lua.globals().set(name, values?)?;
    }
    let records = RefCell::new(records);
    lua.scope(|scope| {
        let send = scope.create_function(|lua, (name, words): (String, Variadic<LuaString>)| {
            let (name, words) = (
                name.to_uppercase(),
                Vec::from_iter(words.iter().map(LuaString::as_bytes)),
            );
            let words = Vec::from_iter(words.iter().map(|it| &**it));
            let table_with =
                |field, value| lua.create_table_from([(field, value)]).map(Value::Table);
            match records.borrow_mut().send(&name, &words) {
                Ok(reply @ RedisValue::Bytes(_)) if matches!(&*name, "SET" | "SETEX" | "TYPE") => {
                    table_with("ok", to_lua(lua, reply)?)
                }
                Ok(reply) => to_lua(lua, reply),
                Err(failure) => table_with("err", to_lua(lua, text(failure.to_string()))?),
            }
        })?;
        lua.load(include_str!("../../../../lua/data/memory_api.lua"))
            .call::<()>(send)?;
        from_lua(lua.load(source).set_name("@user_script").call(())?, 0)
    })
}

fn to_lua(lua: &Lua, value: RedisValue) -> mlua::Result<Value> {
    Ok(match value {
        RedisValue::Nil => Value::Boolean(false),
        RedisValue::Integer(number) => Value::Number(number as f64),
        RedisValue::Bytes(bytes) => Value::String(lua.create_string(bytes)?),
        RedisValue::List(items) => {
            let items: mlua::Result<Vec<_>> = items.into_iter().map(|it| to_lua(lua, it)).collect();
            Value::Table(lua.create_sequence_from(items?)?)
        }
    })
}

fn from_lua(value: Value, depth: usize) -> mlua::Result<RedisValue> {
    Ok(match value {
        Value::Boolean(true) => RedisValue::Integer(1),
        Value::Integer(number) => RedisValue::Integer(number),
        Value::Number(number) => RedisValue::Integer(number as i64),
        Value::String(string) => text(string.as_bytes()),
        Value::Table(_) if depth == DEEPEST_REPLY => {
            return Err(mlua::Error::runtime("the reply is too deep"));
        }
        Value::Table(table) => match table.raw_get::<Option<LuaString>>("ok")? {
            Some(status) => text(status.as_bytes()),
            None => {
                let items = table.sequence_values().map(|it| from_lua(it?, depth + 1));
                RedisValue::List(items.collect::<mlua::Result<_>>()?)
            }
        },
        _ => RedisValue::Nil,
    })
}
