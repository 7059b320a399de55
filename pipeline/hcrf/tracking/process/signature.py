"""A logged model's signature, from the Arrow types of a row and of its labels."""

from typing import Any

import pyarrow as pa
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, Schema
from mlflow.types.schema import Array, Object, Property

from hcrf.tracking.process.internals import leave_input_unchecked


def signature_of(row: pa.DataType, labelled: pa.Schema) -> ModelSignature:
    outputs = [ColSpec(_converted(column.type), column.name, required=False) for column in labelled]
    signature = ModelSignature(Schema([ColSpec(_converted(row))]), Schema(outputs))
    leave_input_unchecked(signature)
    return signature


def _converted(kind: pa.DataType) -> Any:
    if pa.types.is_struct(kind):
        return Object([Property(each.name, _converted(each.type), required=False) for each in kind])
    if pa.types.is_nested(kind):
        return Array(_converted(kind.value_type))
    if pa.types.is_integer(kind):
        return DataType.long
    if pa.types.is_floating(kind):
        return DataType.double
    return DataType.boolean if pa.types.is_boolean(kind) else DataType.string
