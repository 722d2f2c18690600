//! Values that may be written in a short or a long way.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A string, number or boolean, as text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Scalar(pub String);

impl TryFrom<toml::Value> for Scalar {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Float(number) => Ok(Self(number.to_string())),
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(format!("found {value}, expected a string, a number or a boolean"))
            }
            other => Ok(Self(other.to_string())),
        }
    }
}

/// A list, in which a lone item needs no brackets.
#[derive(Clone, Debug)]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    /// Each item with its dotted key below `key`, as the user wrote it.
    pub fn keyed(&self, key: &str) -> impl Iterator<Item = (String, &T)> {
        self.iter().enumerate().map(move |(index, item)| match self {
            Self::One(_) => (key.to_owned(), item),
            Self::Many(_) => (format!("{key}.{index}"), item),
        })
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T> std::ops::Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

// These visitors stand in for untagged enums, which would lose the item's own message and line.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("one item or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Self::Many)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(Self::One)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        T::deserialize(text.into_deserializer()).map(Self::One)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self, E> {
        T::deserialize(number.into_deserializer()).map(Self::One)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self, E> {
        T::deserialize(number.into_deserializer()).map(Self::One)
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Self, E> {
        T::deserialize(truth.into_deserializer()).map(Self::One)
    }
}

/// A table that may be shortened to the string value of its main key.
#[derive(Clone, Debug)]
pub struct Short<T>(pub T);

pub trait MainKey {
    const MAIN_KEY: &str;
}

impl<'de, T: Deserialize<'de> + MainKey> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ShortVisitor(PhantomData)).map(Self)
    }
}

struct ShortVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de> + MainKey> Visitor<'de> for ShortVisitor<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a string, or a table with `{}`", T::MAIN_KEY)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::deserialize(de::value::MapDeserializer::new([(T::MAIN_KEY, text)].into_iter()))
    }
}
