"""Results under schedules that a user writes."""

import re

import numpy
import nvprims
from nvprims._calling import native

SUM = """func.func @main(%x: tensor<524288xf32>) -> tensor<f32> {
  %y = nvprims.sum %x dims [0] : tensor<524288xf32> -> tensor<f32>
  return %y : tensor<f32>
}"""


def test_few_long_segments_sum_as_closely_as_many():
    kernels = native.transform(SUM, "nvprims-kernel-pipeline")
    x = numpy.full(524288, 0.496, "f4")

    def find_error(splits):
        given = f"schedule<row_reduction, lanes = 1, split = true, splits = {splits}>"
        total = nvprims.compile(re.sub(r"schedule<.*?>", given, kernels))(x)
        return abs(float(total) / x.sum(dtype="f8") - 1)

    many = find_error(32)
    assert many < 128 * 2**-24
    assert find_error(2) < 1.5 * many
