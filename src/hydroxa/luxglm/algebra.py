"""Compiled arithmetic on vectors of 2 entries and symmetric 2 x 2 matrices, held in tuples."""

import math
from typing import NamedTuple

from hydroxa.core.arrays import FloatArray
from hydroxa.runtime.jit import compile_inline

type Vector = tuple[float, float]
type Triple = tuple[float, float, float]
type Symmetric = Triple  # the entries (0, 0), (0, 1) and (1, 1)

ZERO_VECTOR = (0.0, 0.0)
ZERO_MATRIX = (0.0, 0.0, 0.0)
UNPACKED_INDICES = [[0, 1], [1, 2]]  # indexing the last axis of packed entries with this gives 2 x 2 matrices


class LongProduct(NamedTuple):
    """The number factor * exp(log_scale). It multiplies many terms without overflow, and with few logarithms."""

    factor: float
    log_scale: float


@compile_inline
def get_vector(vectors: FloatArray, index: int) -> Vector:
    return vectors[index, 0], vectors[index, 1]


@compile_inline
def set_vector(vectors: FloatArray, index: int, vector: Vector) -> None:
    vectors[index, 0] = vector[0]
    vectors[index, 1] = vector[1]


@compile_inline
def get_triple(triples: FloatArray, index: int) -> Triple:
    """A row of an array with 3 columns: a symmetric matrix, or one value for each state."""
    return triples[index, 0], triples[index, 1], triples[index, 2]


@compile_inline
def set_triple(triples: FloatArray, index: int, triple: Triple) -> None:
    triples[index, 0] = triple[0]
    triples[index, 1] = triple[1]
    triples[index, 2] = triple[2]


@compile_inline
def add_scaled_vector(total: Vector, scale: float, term: Vector) -> Vector:
    return total[0] + scale * term[0], total[1] + scale * term[1]


@compile_inline
def add_scaled_triple(total: Triple, scale: float, term: Triple) -> Triple:
    return total[0] + scale * term[0], total[1] + scale * term[1], total[2] + scale * term[2]


@compile_inline
def dot(left: Vector, right: Vector) -> float:
    return left[0] * right[0] + left[1] * right[1]


@compile_inline
def multiply_vector(matrix: Symmetric, vector: Vector) -> Vector:
    return matrix[0] * vector[0] + matrix[1] * vector[1], matrix[1] * vector[0] + matrix[2] * vector[1]


@compile_inline
def compute_quadratic_form(matrix: Symmetric, vector: Vector) -> float:
    """vector′·matrix·vector."""
    return dot(vector, multiply_vector(matrix, vector))


@compile_inline
def transform_matrix(matrix: Symmetric, column_0: Vector, column_1: Vector) -> Symmetric:
    """A′·matrix·A, where A has the two columns."""
    product_1 = multiply_vector(matrix, column_1)
    return compute_quadratic_form(matrix, column_0), dot(column_0, product_1), dot(column_1, product_1)


@compile_inline
def multiply_both_sides(outer: Symmetric, inner: Symmetric) -> Symmetric:
    """outer·inner·outer."""
    return transform_matrix(inner, (outer[0], outer[1]), (outer[1], outer[2]))


@compile_inline
def compute_outer_product(vector: Vector) -> Symmetric:
    return vector[0] * vector[0], vector[0] * vector[1], vector[1] * vector[1]


@compile_inline
def compute_determinant(matrix: Symmetric) -> float:
    return matrix[0] * matrix[2] - matrix[1] * matrix[1]


@compile_inline
def invert_matrix(matrix: Symmetric) -> Symmetric:
    scale = 1 / compute_determinant(matrix)
    return matrix[2] * scale, -matrix[1] * scale, matrix[0] * scale


@compile_inline
def multiply_product(product: LongProduct, term: float) -> LongProduct:
    factor = product.factor * term
    if 1e-100 < factor < 1e100:
        return LongProduct(factor, product.log_scale)
    return LongProduct(1.0, product.log_scale + math.log(factor))


@compile_inline
def compute_log_product(product: LongProduct) -> float:
    return math.log(product.factor) + product.log_scale
