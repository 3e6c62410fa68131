"""A pretrained model, compiled ahead of time and run from C."""

import subprocess

import nvprims
import timm
import torch
from harness import ROOT, TOOLS, relative_error


def test_c_program_runs_resnet18_at_two_batch_sizes(tmp_path):
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    library, program, runtime = (
        tmp_path / "resnet18.so",
        tmp_path / "classify",
        TOOLS.parent / "lib",
    )
    batch = {0: torch.export.Dim("batch")}
    nvprims.aot_compile(model, (torch.randn(2, 3, 224, 224),), library, dynamic_shapes=(batch,))
    flags = [f"-I{ROOT}/include", f"-L{runtime}", f"-Wl,-rpath,{runtime}", "-lNVPrimsRuntime"]
    source = ROOT / "docs" / "examples" / "classify.c"
    subprocess.run(["clang-22", source, *flags, "-o", program], check=True)

    for size in (1, 3):
        images = torch.randn(size, 3, 224, 224)
        command = [program, library, str(size)]
        output = subprocess.check_output(command, input=images.numpy().tobytes())
        logits = torch.frombuffer(bytearray(output), dtype=torch.float32).view(size, -1)
        with torch.no_grad():
            assert relative_error(logits, model(images)) < 1e-4
