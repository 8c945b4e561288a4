//! Expressions in a form that can be sent to another node.

use datafusion::logical_expr::Expr;
use datafusion_proto::bytes::Serializeable;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::functions;

/// A fully typed expression over a step's input. It travels in datafusion-proto's logical form, with
/// functions by name; arithmetic is among the functions, so its overflow check travels too.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar(pub Expr);

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_bytes().map_err(ser::Error::custom)?.to_vec().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        let expr = Expr::from_bytes_with_ctx(&bytes, functions::decoding_context());
        expr.map(Scalar).map_err(de::Error::custom)
    }
}
