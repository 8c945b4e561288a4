//! The type that holds every JSON value seen in one place.

use arrow_schema::{DataType, Field};
use serde_json::value::RawValue;

use super::value::{Keys, Object, Value};
use crate::files::text::values::Guess;

/// An object with more keys than this is a map keyed by data, and would make absurd columns.
pub(super) const KEYS_MAX: usize = 2000;

/// What lies deeper is kept as JSON text, which bounds the recursion.
const DEPTH_MAX: usize = 16;

enum Shape {
    Scalar(Guess),
    List(Box<Shape>),
    Struct(Members),
}

impl Shape {
    const UNKNOWN: Shape = Shape::Scalar(Guess::ANY);
    /// Holds anything: a string as itself, and any other value as JSON.
    const TEXT: Shape = Shape::Scalar(Guess::TEXT);

    fn observe(&mut self, raw: &RawValue, depth: usize) -> Result<(), String> {
        let value = Value::parse(raw)?;
        if matches!(self, Shape::Scalar(Guess::ANY)) && depth < DEPTH_MAX {
            match value {
                Value::Array(_) => *self = Shape::List(Box::new(Shape::UNKNOWN)),
                Value::Object(_) => *self = Shape::Struct(Members::default()),
                _ => {}
            }
        }
        match (&mut *self, value) {
            (_, Value::Null) | (Shape::Scalar(Guess::TEXT), _) => {}
            (Shape::Scalar(guess), Value::Literal(text)) => guess.merge(Guess::of(text)),
            (Shape::Scalar(guess), Value::String(text)) => guess.merge(Guess::of_string(&text)),
            (Shape::List(item), Value::Array(values)) => {
                values.into_iter().try_for_each(|value| item.observe(value, depth + 1))?;
            }
            (Shape::Struct(members), Value::Object(object)) if !members.has_too_many_keys() => {
                members.observe(&object, depth + 1)?;
            }
            _ => *self = Shape::TEXT,
        }
        Ok(())
    }

    fn merge(&mut self, other: &Shape) {
        if matches!(self, Shape::Scalar(Guess::ANY)) {
            match other {
                Shape::List(_) => *self = Shape::List(Box::new(Shape::UNKNOWN)),
                Shape::Struct(_) => *self = Shape::Struct(Members::default()),
                Shape::Scalar(_) => {}
            }
        }
        match (&mut *self, other) {
            (_, Shape::Scalar(Guess::ANY)) => {}
            (Shape::Scalar(guess), Shape::Scalar(other)) => guess.merge(*other),
            (Shape::List(item), Shape::List(other)) => item.merge(other),
            (Shape::Struct(members), Shape::Struct(other)) if !members.has_too_many_keys() => {
                members.merge(other);
            }
            _ => *self = Shape::TEXT,
        }
    }

    /// `None` for text.
    fn data_type(&self) -> Option<DataType> {
        match self {
            Shape::Scalar(guess) => guess.data_type(),
            Shape::List(item) => {
                Some(DataType::new_list(item.data_type().unwrap_or(DataType::Utf8), true))
            }
            // Parquet cannot store a struct without fields.
            Shape::Struct(members) if members.shapes.is_empty() || members.has_too_many_keys() => {
                None
            }
            Shape::Struct(members) => {
                Some(DataType::Struct(members.fields(&DataType::Utf8).collect()))
            }
        }
    }
}

/// The shape under each key of some objects.
#[derive(Default)]
pub(super) struct Members {
    keys: Keys,
    shapes: Vec<Shape>,
    /// For each key, the number of the last object that had it, to catch a repeat.
    last_seen: Vec<u64>,
    objects: u64,
}

impl Members {
    pub fn observe(&mut self, object: &Object, depth: usize) -> Result<(), String> {
        self.objects += 1;
        for (position, (key, value)) in object.0.iter().enumerate() {
            let number = self.number(key, position);
            if std::mem::replace(&mut self.last_seen[number], self.objects) == self.objects {
                return Err(format!("key \"{key}\" is twice in one object"));
            }
            self.shapes[number].observe(value, depth)?;
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Members) {
        for (position, (key, shape)) in other.keys.names.iter().zip(&other.shapes).enumerate() {
            let number = self.number(key, position);
            self.shapes[number].merge(shape);
        }
    }

    fn number(&mut self, key: &str, likely: usize) -> usize {
        self.keys.find(key, likely).unwrap_or_else(|| {
            self.shapes.push(Shape::UNKNOWN);
            self.last_seen.push(0);
            self.keys.add(key)
        })
    }

    pub fn has_too_many_keys(&self) -> bool {
        self.shapes.len() > KEYS_MAX
    }

    /// A field named after each key, with `text` as the type of text.
    pub fn fields(&self, text: &DataType) -> impl Iterator<Item = Field> {
        (self.keys.names.iter().zip(&self.shapes)).map(|(key, shape)| {
            Field::new(key, shape.data_type().unwrap_or_else(|| text.clone()), true)
        })
    }
}
