"""Philox against the words that cuRAND and at::philox_engine give."""

import pytest
import torch

from .module import Module

WORDS = [
    (0, 0, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    (42, 0, 1, [0x02933769, 0x2051E913, 0x3B68B038, 0xB62C409C]),
    (42, 1, 0, [0xFCDB2127, 0x53BA6CFD, 0x838F5A6E, 0x744E06FB]),
    (0x0123456789ABCDEF, 2**32 + 5, 2**33 + 7, [0xF0B660EF, 0xBD105B8C, 0x4EEADE4A, 0x5D02071D]),
]


# Only a target that fuses the slice reaches the last block without all those before it.
@pytest.mark.parametrize(
    ("seed", "offset", "block", "words", "target"),
    [(*row, target) for row in WORDS for target in ("cpu", "cuda-sim")]
    + [(*row, "reference") for row in WORDS[:-1]],
)
def test_known_words(seed: int, offset: int, block: int, words: list[int], target: str) -> None:
    whole = f"tensor<{4 * block + 4}xf32>"
    text = f"""func.func @main(%seed: tensor<i64>) -> tensor<4xf32> {{
      %like = nvprims.full(0.0 : f32) : {whole}
      %all = nvprims.philox_rand_like %like, %seed offset {offset} : {whole}
      %last = nvprims.slice %all[{4 * block}] [4] [1] : {whole} -> tensor<4xf32>
      %scale = nvprims.full(16777216.0 : f32) : tensor<4xf32>
      %r = nvprims.mul %last, %scale : tensor<4xf32>
      return %r : tensor<4xf32>
    }}"""
    actual = torch.empty(4)
    Module(text, target).run([torch.tensor(seed)], [actual])
    assert actual.tolist() == [word >> 8 for word in words]
