"""The nd-arrow classes of `lance_nd`, under the name that programs import them by."""

from lance_nd._lance_nd import NdArray, NdColumn, NdFormatError, NdRecordBatch, encode_batches

__all__ = ["NdArray", "NdColumn", "NdFormatError", "NdRecordBatch", "encode_batches"]
